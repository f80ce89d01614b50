/* What loops tell of the values inside them. */
#ifndef KW_COMPILER_CHECKS_LOOPS_H
#define KW_COMPILER_CHECKS_LOOPS_H

#include "compiler/checks/symbolic.h"

#define KW_LOOPS "scf.for scf.parallel scf.forall scf.while affine.for affine.parallel"

/* For a block's argument. Unknown unless it is a loop's variable, or a counter beside it. */
kw_linear kw_read_loop_variable(kw_symbolic *s, MlirValue value);

kw_linear kw_read_linalg_index(kw_symbolic *s, MlirValue value, MlirOperation op);

/* The first operand of a linalg operation, and its dimension, that `loop` indexes on its own. */
bool kw_find_loop_extent(MlirOperation linalg, intptr_t loop, MlirValue *shaped,
                         intptr_t *dimension);

/* The earliest array that is known to have the same sizes, through the loops that carry it. */
MlirValue kw_trace_shape(MlirValue shaped);

#endif
