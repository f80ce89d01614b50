/* The order in which a region's statements run: a tree of loops, whose leaves are statements and
 * boxes. A box is a nest like any other, so the rest of plan/ chooses its tiles, vectors and
 * threads. The work here is to find those boxes, and an order for what is left around them. */
#ifndef KW_COMPILER_PLAN_LOOPS_PLAN_H
#define KW_COMPILER_PLAN_LOOPS_PLAN_H

#include "compiler/graph/loops/model.h"
#include "compiler/plan/machine.h"

enum { KW_MAX_LOCKSTEP_VECTORS = 4 };

typedef struct kw_formulas {
    isl_pw_aff **items;
    size_t count;
} kw_formulas;

/* From the greatest of `lower` to the least of `upper`, both included. */
typedef struct kw_bounds {
    kw_formulas lower, upper;
} kw_bounds;

typedef struct kw_loop_plan {
    enum { KW_PLAN_SEQUENCE, KW_PLAN_LOOP, KW_PLAN_STATEMENT, KW_PLAN_BOX } kind;
    isl_set *guard; /* it runs only here; NULL for always */
    struct kw_loop_plan *body, *next;

    /* A loop. */
    MlirLocation location;
    isl_id *counter;
    kw_bounds bounds;
    bool threads;
    bool compact;       /* LLVM is to neither unroll nor vectorize it */
    int lanes, vectors; /* of rounds that run in lockstep, or 0 */
    bool loads_once;    /* the loads that the loops inside it would repeat come before those */

    /* A statement's counters are `values`. In a box, those that are NULL run through `sides`. */
    const kw_statement *statement;
    isl_pw_aff *values[KW_MAX_DEPTH];
    kw_bounds sides[KW_MAX_DEPTH];
} kw_loop_plan;

typedef struct kw_region_plan {
    const kw_loop_model *model;
    const kw_machine *machine;
    kw_loop_plan *root;
    bool gains;            /* over the source's own order, as LLVM compiles that */
    KW_VEC(kw_note) notes; /* what became of each loop */
    int counters;
} kw_region_plan;

kw_region_plan kw_plan_region(const kw_loop_model *model, const kw_machine *machine);

#endif
