/* An access that the compiler itself wrote, and keeps in bounds by construction, has this
 * attribute and gets no check. The interpreter checks it all the same. */
#ifndef KW_COMPILER_IMPORT_IN_BOUNDS_H
#define KW_COMPILER_IMPORT_IN_BOUNDS_H

#include "compiler/ir/ops.h"

#define KW_IN_BOUNDS "kw.in_bounds"

static inline void kw_mark_in_bounds(MlirOperation access) {
    kw_set_attribute(access, KW_IN_BOUNDS, mlirUnitAttrGet(mlirOperationGetContext(access)));
}

#endif
