/* Merging nests that run one after another into fewer with the same effect. Views with different
 * roots must not share memory. `narrow_bytes` is as for kw_is_gemm. */
#ifndef KW_COMPILER_GRAPH_FUSE_H
#define KW_COMPILER_GRAPH_FUSE_H

#include "compiler/graph/match.h"

/* A padded copy of an array is a fill, and then a copy into its middle. Takes out each such pair
 * whose readers can all test their indexes instead, given masks on elements of `masked_bytes`. */
void kw_forward_padding(kw_arena *arena, int narrow_bytes, int masked_bytes, kw_nests *nests);

/* Fuses all but the epilogues of GEMMs, and drops the stores that nothing reads.  */
void kw_fuse_elementwise(kw_arena *arena, int narrow_bytes, kw_nests *nests);
void kw_attach_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests);

/* The same for windows, which finish each vector of results while it is in a register. */
void kw_attach_window_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests);

#endif
