#ifndef KW_COMPILER_GRAPH_FUSE_H
#define KW_COMPILER_GRAPH_FUSE_H

#include "compiler/graph/nest.h"
#include "compiler/plan/machine.h"

/* Merges nests that run one after another into fewer with the same effect, and drops the stores
 * that nothing reads. Views with different roots must not share memory. */
void kw_fuse(kw_arena *arena, const kw_machine *machine, kw_nests *nests);

/* Its two halves: all but the epilogues of contractions, which may be done again, and then those.
 */
void kw_fuse_elementwise(kw_arena *arena, const kw_machine *machine, kw_nests *nests);
void kw_attach_epilogues(kw_arena *arena, const kw_machine *machine, kw_nests *nests);

#endif
