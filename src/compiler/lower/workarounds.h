/* What stands between a program and the known faults of MLIR's rewrites. */
#ifndef KW_COMPILER_LOWER_WORKAROUNDS_H
#define KW_COMPILER_LOWER_WORKAROUNDS_H

#include "compiler/unit.h"

/* From now on no pass or builder applies a folder or pattern where it is known to be wrong. */
void kw_block_faulty_rewrites(void);

/* Runs the user's own pipeline on the module as mlir-opt would, with nothing blocked. */
kw_error *kw_run_stock_passes(kw_unit *unit, const char *pipeline);

/* Each replaces the operations that MLIR would go wrong on from its place in the lowering. */
kw_step kw_legalize_source;   /* before any pass */
kw_step kw_legalize_tensors;  /* once the front ends' dialects are gone */
kw_step kw_legalize_elements; /* once arithmetic is on scalars and vectors alone */
kw_step kw_legalize_loops;    /* once linalg is loops, and transfers have one dimension */
kw_step kw_legalize_llvm;     /* in the LLVM dialect */

#endif
