/* Runs of linalg operations, as fused nests, for whichever device generates code from them. */
#ifndef KW_COMPILER_GRAPH_RUNS_H
#define KW_COMPILER_GRAPH_RUNS_H

#include "compiler/graph/read.h"
#include "compiler/plan/machine.h"

typedef struct kw_generator {
    /* Puts at `site` the code for a run's nests. */
    void (*generate)(kw_unit *unit, const kw_machine *machine, const kw_nest_reader *reader,
                     kw_builder *site, const kw_nests *nests);
    size_t longest_run;
    double fewest_points; /* a run of nests no larger than this is left as it is */

    /* A run stays, for the calls in which its arrays turn out to overlap. With this, a run of one
     * operation fails in those calls instead. */
    bool refuses_overlap;

    bool reads_tables; /* it takes GATHER nodes */

    /* Used in place of kw_fuse, if it is set. It may allocate at `site`. */
    void (*fuse)(kw_arena *arena, const kw_machine *machine, kw_builder *site, kw_nests *nests);

    bool leaves_block_moves; /* a run that only fills and copies blocks of memory stays as it is */
} kw_generator;

void kw_replace_runs(kw_unit *unit, const kw_generator *generator);

#endif
