/* What stands between a program and the known faults of MLIR's rewrites. */
#ifndef KW_COMPILER_LOWER_WORKAROUNDS_H
#define KW_COMPILER_LOWER_WORKAROUNDS_H

#include "compiler/unit.h"

/* From now on no pass or builder applies a folder or pattern where it is known to be wrong. */
void kw_block_faulty_rewrites(void);

/* Runs the user's own pipeline on the module as mlir-opt would, with nothing blocked. */
kw_error *kw_run_stock_passes(kw_unit *unit, const char *pipeline);

#endif
