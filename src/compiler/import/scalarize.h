/* StableHLO has no scalars, so what is converted from it computes on tensors of rank 0. */
#ifndef KW_COMPILER_IMPORT_SCALARIZE_H
#define KW_COMPILER_IMPORT_SCALARIZE_H

#include "compiler/ir/build.h"

bool kw_is_scalar_tensor(MlirType type);

/* The element of a tensor of rank 0, without reading it where the tensor was made from a scalar. */
MlirValue kw_unwrap_scalar(kw_builder *b, MlirValue tensor);
MlirValue kw_wrap_scalar(kw_builder *b, MlirValue scalar);

/* Makes the linalg on such tensors under `root` into arithmetic on their elements. */
void kw_scalarize(MlirOperation root);

#endif
