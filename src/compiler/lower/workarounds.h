/* What stands between a program and the known faults of MLIR's rewrites. */
#ifndef KW_COMPILER_LOWER_WORKAROUNDS_H
#define KW_COMPILER_LOWER_WORKAROUNDS_H

#include "compiler/unit.h"

/* From now on no pass or builder applies a folder or pattern where it is known to be wrong. */
void kw_block_faulty_rewrites(void);

/* Runs the user's own pipeline on the module as mlir-opt would, with nothing blocked. */
kw_error *kw_run_stock_passes(kw_unit *unit, const char *pipeline);

/* The places in the lowering at which workarounds are due. */
typedef enum kw_phase {
    KW_PHASE_NONE,
    KW_PHASE_SOURCE,    /* before any pass */
    KW_PHASE_IMPORTED,  /* the first for passes, which would fold unchecked accesses and TOSA */
    KW_PHASE_TENSORS,   /* once branches between blocks carry no tensors */
    KW_PHASE_ELEMENTS,  /* once arithmetic is on scalars and vectors alone */
    KW_PHASE_TRANSFERS, /* just before transfers are unrolled, once `vector.mask` is gone */
    KW_PHASE_LOOPS,     /* once linalg is loops, and transfers have one dimension */
    KW_PHASE_COUNTERS,  /* all loops are scf's, and their checks have been hoisted */
    KW_PHASE_LLVM,      /* in the LLVM dialect */
} kw_phase;

/* Replaces or refuses the operations under `root` that MLIR would go wrong on from here. */
kw_error *kw_legalize(kw_unit *unit, MlirOperation root, kw_phase phase);

/* The same, for `only` these operations, as for kw_op_is. */
kw_error *kw_legalize_some(kw_unit *unit, MlirOperation root, kw_phase phase, const char *only);

#endif
