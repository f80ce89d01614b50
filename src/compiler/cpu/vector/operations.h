/* The source's scalar operations, on vectors. */
#ifndef KW_COMPILER_CPU_VECTOR_OPERATIONS_H
#define KW_COMPILER_CPU_VECTOR_OPERATIONS_H

#include "compiler/cpu/vector/places.h"

/* The value of an APPLY node, from those of its operands, which it may overwrite. */
MlirValue kw_apply_node(kw_builder *b, const kw_node *node, MlirValue *operands,
                        kw_lane_span lanes);

/* One step of a reduction by `maximumf` or `minimumf`, for a machine with a lopsided maximum. */
MlirValue kw_keep_extreme(kw_builder *b, bool maximum, MlirValue running, MlirValue term);

/* The very quotients of a vector and a scalar, where multiplications are the faster way to them. */
bool kw_repays_reciprocal(const kw_machine *machine, MlirType element, kw_lane_span lanes);
MlirValue kw_divide_by_scalar(kw_builder *b, MlirValue dividends, MlirValue divisor);

#endif
