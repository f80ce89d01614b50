/* A padded copy of an array is a fill, and then a copy into its middle. Sweeps can do without it,
 * by reading the original and testing their indexes. */
#ifndef KW_COMPILER_GRAPH_PADDING_H
#define KW_COMPILER_GRAPH_PADDING_H

#include "compiler/graph/nest.h"
#include "compiler/plan/machine.h"

/* Takes out each such pair of nests whose readers can all do that. */
void kw_forward_padding(kw_arena *arena, const kw_machine *machine, kw_nests *nests);

#endif
