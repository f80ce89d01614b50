/* Merging nests that run one after another into fewer with the same effect. Views with different
 * roots must not share memory. `narrow_bytes` is as for kw_is_gemm. */
#ifndef KW_COMPILER_GRAPH_FUSE_H
#define KW_COMPILER_GRAPH_FUSE_H

#include "compiler/graph/match.h"

typedef struct kw_padding_rules {
    int masked_bytes; /* the smallest element that loads can mask, or 0 */
    bool (*wants_copy)(const void *context, const kw_nest *reader);
    const void *context;
    bool tests_each_element; /* its loads need no masks */
} kw_padding_rules;

/* A padded copy of an array is a fill, and then a copy into its middle. Takes out each such pair
 * whose readers can all test their indexes instead. */
void kw_forward_padding(kw_arena *arena, const kw_padding_rules *rules, kw_nests *nests);

/* Fuses all but the epilogues of GEMMs, and drops the stores that nothing reads.  */
void kw_fuse_elementwise(kw_arena *arena, int narrow_bytes, kw_nests *nests);
void kw_attach_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests);

/* The same for windows, which finish each vector of results while it is in a register. */
void kw_attach_window_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests);

/* layouts/placement.c: puts a temporary that is copied into a slice there in the first place. */
void kw_place_parts(kw_arena *arena, kw_nests *nests);

#endif
