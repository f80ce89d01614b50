/* Runs of linalg operations, as nests, for whichever back end makes code of them. */
#ifndef KW_COMPILER_GRAPH_RUNS_H
#define KW_COMPILER_GRAPH_RUNS_H

#include "compiler/graph/read.h"
#include "compiler/unit.h"

/* An attribute. Neighbours that have the same value of it make a run with nothing else in it. */
#define KW_OWN_RUN "kw.run"

typedef struct kw_nest_run {
    kw_unit *unit;
    MlirSymbolTable symbols;
    kw_builder *site; /* where its code goes */
    kw_nests *nests;
} kw_nest_run;

typedef struct kw_run_consumer {
    void (*replace)(const kw_nest_run *run); /* fuses, plans and emits */
    size_t longest_run;
    double fewest_points; /* a run of nests no larger than this is left as it is */

    /* A run stays, for the calls in which its arrays turn out to overlap. With this, a run of one
     * operation fails in those calls instead. */
    bool refuses_overlap;

    /* A long run is cut there, and so never between a weight's transposition and its use. */
    bool cuts_after_products;

    bool reads_tables;       /* it takes GATHER nodes */
    bool leaves_block_moves; /* a run that only fills and copies blocks of memory stays as it is */
} kw_run_consumer;

/* The analyses compare each nest of a run with the others. */
enum { KW_LONGEST_RUN = 256 };

void kw_replace_runs(kw_unit *unit, const kw_run_consumer *consumer);

#endif
