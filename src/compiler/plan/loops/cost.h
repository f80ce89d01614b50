/* About how many cycles a point of a group takes, as LLVM would compile it and in lockstep. The
 * group's parts all have the same loops. */
#ifndef KW_COMPILER_PLAN_LOOPS_COST_H
#define KW_COMPILER_PLAN_LOOPS_COST_H

#include "compiler/plan/loops/group.h"

typedef struct kw_lockstep_cost {
    int dim, lanes;
    double cycles;
    int carried;   /* the most values that an inner loop carries */
    bool scatters; /* some vectors move lane by lane */
    kw_streams streams;
    int stream_dim; /* the open loop that the streams follow; KW_NONE for a statement's own */
} kw_lockstep_cost;

/* The most lanes that a vector has for these statements; 0 if they cannot run in lockstep. */
int kw_count_lanes(const kw_loop_group *g);

kw_lockstep_cost kw_cost_in_lockstep(const kw_loop_group *g, int dim, int lanes);
double kw_cost_as_written(const kw_loop_group *g, int lanes);

/* Whether the rounds of a loop are independent once all the other open loops are outside it. */
bool kw_can_be_innermost(const kw_loop_group *g, int dim);

/* Whether LLVM would load and shuffle whole vectors, as for the colours of a pixel. */
static inline bool kw_is_interleaved_step(int64_t step) {
    return step >= 2 && step <= 8;
}

/* streams.c: those of the references that the loop at `inner`, inside the lanes', moves along
 * rows. */
void kw_find_streams(const kw_loop_group *g, int lane_dim, const kw_source_loop *inner,
                     kw_streams *streams);

/* streams.c: those of a statement's loads that had better be cut from the same vectors. */
kw_shifted_loads kw_find_shifted_loads(const kw_statement *s, const kw_lockstep_cost *e);

#endif
