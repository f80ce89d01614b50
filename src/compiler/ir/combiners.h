/* The ways in which reductions and atomic updates combine two values. */
#ifndef KW_COMPILER_IR_COMBINERS_H
#define KW_COMPILER_IR_COMBINERS_H

#include "bridge/enums.h"
#include "compiler/ir/ops.h"

/* Of a reduction in the vector or gpu dialect. One that names no kind is taken as a sum. */
kw_atomic_kind kw_reduction_kind(MlirOperation op);

/* "arith.addf" */
const char *kw_combiner_name(kw_atomic_kind kind);

MlirValue kw_emit_combine(kw_builder *b, kw_atomic_kind kind, MlirValue total, MlirValue term);

/* The value of `type` that `kind` combines with any other to give that other. */
MlirValue kw_emit_identity(kw_builder *b, kw_atomic_kind kind, MlirType type);

#endif
