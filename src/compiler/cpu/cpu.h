/* Fast code for linalg, chosen from each operation's structure and the target's features.
 *
 *     linalg on memrefs ──read──> nests ──fuse──> fewer nests ──band──> bands ──launch──> code
 *
 * A nest (nest.h) is a box of loops around a graph of scalar operations. Fusion (fuse.c) merges
 * nests so that values stay in registers, and a few are rewritten (rewrite.h). A band (band.h) is a
 * row of nests that share parallel loops, and so can run tile by tile, on many threads, with their
 * temporaries in cache. Within a tile, a nest that is a contraction becomes a packed matrix product
 * (product.c), and any other a sweep of vectors (sweep.c). What cannot be read stays linalg, and
 * later becomes plain loops. */
#ifndef KW_COMPILER_CPU_CPU_H
#define KW_COMPILER_CPU_CPU_H

#include "compiler/unit.h"

/* Before bufferization: takes away the reshapes that would keep operations from fusing. */
kw_error *kw_schedule_reshapes(kw_unit *unit);

/* And then: gives each result a buffer of its own, for fusion to take away. */
kw_error *kw_schedule_tensors(kw_unit *unit);

/* After bufferization, for any device: makes sums of f16 and bf16 accumulate in f32. */
kw_error *kw_widen_half_sums(kw_unit *unit);

/* After that and the checks of sizes, and before buffers are freed. */
kw_error *kw_schedule_buffers(kw_unit *unit);

/* Once all is loops: runs each outermost `scf.parallel` of the source on the pool. */
kw_error *kw_schedule_parallel_loops(kw_unit *unit);

#endif
