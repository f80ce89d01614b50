/* Making types from others, and changing those in a module. */
#ifndef KW_COMPILER_IR_TYPES_H
#define KW_COMPILER_IR_TYPES_H

#include "compiler/ir/inspect.h"

/* A tensor, or a memref of plain layout, in the shape of `like`. The attribute may be null. */
MlirType kw_tensor_like(MlirType like, MlirType element, MlirAttribute encoding);
MlirType kw_memref_like(MlirType like, MlirType element, MlirAttribute space);

/* It is given tensors' elements and all other types but functions', and returns those that it does
 * not change. */
typedef MlirType kw_type_conversion(MlirType);

MlirType kw_convert_type(MlirType type, kw_type_conversion *convert);

/* Changes the type of every value, function and global. */
void kw_convert_types(MlirOperation module, kw_type_conversion *convert);

#endif
