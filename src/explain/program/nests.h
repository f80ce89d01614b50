/* Which loops of a sampled function get an entry in the report, and the time that each stands for.
 *
 * An entry stands for a loop with all the loops inside it, so that the first of a function has
 * about the share that any profiler gives the function. */
#ifndef KW_EXPLAIN_PROGRAM_NESTS_H
#define KW_EXPLAIN_PROGRAM_NESTS_H

#include "explain/code/graph.h"

/* A cycle, or the whole function. */
typedef struct kw_sampled_nest {
    bool has_entry;
    bool is_sum;            /* of a function's loops, with little time of its own */
    const kw_cycle *extent; /* it or one around it, whose time is `share`; NULL for the function */
    double share;
    double own_share;     /* in its own code, and that of the cycles inside it that have no entry */
    uint32_t small_loops; /* the number of those that took time */
} kw_sampled_nest;

/* One for each cycle, and then one for the function. The array is for free(). */
kw_sampled_nest *kw_find_sampled_nests(const kw_cfg *graph);

#endif
