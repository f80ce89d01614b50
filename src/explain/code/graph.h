/* A function's control-flow graph, its loops, and the way that an iteration takes through each. */
#ifndef KW_EXPLAIN_GRAPH_H
#define KW_EXPLAIN_GRAPH_H

#include "explain/code/listing.h"

typedef KW_VEC(struct kw_basic_block *) kw_basic_blocks;

/* A loop of the graph. */
typedef struct kw_cycle {
    struct kw_basic_block *header;
    struct kw_cycle *parent;
    kw_basic_blocks latches;    /* the nodes that lead back to the header */
    uint32_t depth;             /* 1 with no parent */
    size_t inner_count;         /* of cycles inside it, at any depth */
    size_t number, last_number; /* it and those cycles have the numbers between these */
    uint64_t iterations;        /* in a run; 0 if unknown */
    double trips;               /* likewise, each time that it is entered */
} kw_cycle;

/* A basic block. */
typedef struct kw_basic_block {
    const kw_code_step *items;
    size_t count;
    kw_basic_blocks successors, predecessors;
    kw_cycle *cycle;                 /* the innermost that it is in, or NULL */
    uint32_t entered, left;          /* when the depth-first search did so, from 1 */
    double best;                     /* while a path is sought: the worth of the best to here */
    struct kw_basic_block *previous; /* and the node before this one on it */
} kw_basic_block;

typedef struct kw_cfg {
    KW_VEC(kw_basic_block) nodes; /* in order of address */
    KW_VEC(kw_cycle) cycles;      /* the inner before the outer */
    kw_basic_blocks order;        /* as the search left them: only back edges lead forwards */
} kw_cfg;

/* The graph needs the listing. */
void kw_cfg_build(const kw_listing *listing, kw_cfg *graph);
void kw_cfg_destroy(kw_cfg *graph);

/* Whether the node is in the cycle, or in one inside it. */
bool kw_cycle_holds(const kw_cycle *cycle, const kw_basic_block *node);

double kw_node_share(const kw_basic_block *node);

typedef struct kw_path {
    KW_VEC(const kw_code_step *) steps;
    bool has_rivals; /* an iteration could go another way */
    double share;    /* of all the cycle's own nodes, on it or not */
} kw_path;

/* From the header to a latch, less the cycles inside: the usual way if the steps have shares, and
 * otherwise the longest that avoids calls. */
kw_path kw_cycle_path(const kw_cfg *graph, const kw_cycle *cycle);

/* The nodes that are in no cycle and took time, in order of address; or else the first step. */
kw_path kw_straight_path(const kw_cfg *graph);

#endif
