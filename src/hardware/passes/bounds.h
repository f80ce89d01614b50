/* What a block's ports and dependencies would each allow if nothing else held it up. No run of the
 * simulator can beat either, and they cost far less than one. */
#ifndef KW_HARDWARE_PASSES_BOUNDS_H
#define KW_HARDWARE_PASSES_BOUNDS_H

#include "base/arena.h"

#include <kernwright/predict.h>

typedef struct kw_port_bound {
    double cycles;
    uint64_t units; /* the fewest that are this busy */
} kw_port_bound;

/* Leaves out the uses that only the `ignored` units can serve. */
kw_port_bound kw_bound_ports(const kw_block *block, uint64_t ignored);

typedef struct kw_chain_bound {
    double cycles;
    kw_chain_link *links;
    size_t length;
    uint32_t depth; /* the cycles of the longest path through one iteration */
} kw_chain_bound;

kw_chain_bound kw_bound_chain(const kw_block *block, kw_arena *arena);

#endif
