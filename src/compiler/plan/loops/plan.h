/* The order in which a region's statements run: a tree of loops, whose leaves are statements and
 * boxes. A box is a nest like any other, so the rest of plan/ chooses its tiles, vectors and
 * threads. The work here is to find those boxes, and an order for what is left around them. */
#ifndef KW_COMPILER_PLAN_LOOPS_PLAN_H
#define KW_COMPILER_PLAN_LOOPS_PLAN_H

#include "compiler/graph/loops/model.h"
#include "compiler/plan/machine.h"

enum {
    KW_MAX_LOCKSTEP_VECTORS = 4,
    KW_STREAM_LANES = 8,
    KW_MAX_STREAMS = 12,
    KW_MAX_SHIFTED_ROWS = 12
};

/* A stream is the references that walk together along one row for each lane; see streams.c. */
typedef struct kw_stream_member {
    MlirOperation op;
    int stream, direction;
    int ahead;  /* of the stream's stores, or its first load, in elements */
    bool leads; /* no load is further ahead */
} kw_stream_member;

typedef KW_VEC(kw_stream_member) kw_streams;

/* Loads that lie a few elements apart in one row, along which the lanes run; see streams.c. */
typedef struct kw_shifted_load {
    MlirOperation op;
    int row;
    int ahead, reach; /* in elements from the row's first load: of this one, and of its last */
} kw_shifted_load;

typedef KW_VEC(kw_shifted_load) kw_shifted_loads;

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
    int worker_cycles;  /* the least work that repays each of those */
    bool backwards;     /* its threads take the last rounds first */
    bool compact;       /* LLVM is to neither unroll nor vectorize it */
    int usual_rounds;   /* for which it has an unrolled version, or 0 */
    int lanes, vectors; /* of rounds that run in lockstep, or 0 */
    bool loads_once;    /* the loads that the loops inside it would repeat come before those */

    kw_streams streams;                 /* along the loops inside it */
    const struct kw_loop_plan *aligned; /* a statement whose vectors are stored at whole lines */
    const struct kw_loop_plan *running; /* its one statement, whose element stays in a register */

    /* A statement's counters are `values`. In a box, those that are NULL run through `sides`. */
    const kw_statement *statement;
    isl_pw_aff *values[KW_MAX_DEPTH];
    kw_bounds sides[KW_MAX_DEPTH];
    kw_shifted_loads shifted;
} kw_loop_plan;

typedef struct kw_region_plan {
    const kw_loop_model *model;
    const kw_machine *machine;
    kw_loop_plan *root;
    bool gains;            /* over the source's own order, as LLVM compiles that */
    isl_set *too_short;    /* the calls in which its vectors would be mostly empty */
    KW_VEC(kw_note) notes; /* what became of each loop */
    double work;           /* about how many instructions the region takes */
    int counters;          /* how many loops it has opened */
} kw_region_plan;

kw_region_plan kw_plan_region(const kw_loop_model *model, const kw_machine *machine);

#endif
