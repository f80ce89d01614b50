/* Joining the values of the threads that share a row, its lanes. */
#ifndef KW_COMPILER_GPU_KERNELS_LANES_H
#define KW_COMPILER_GPU_KERNELS_LANES_H

#include "compiler/gpu/grid.h"

/* What each lane has of a reduction: a value for each output, or what an argmax keeps. */
typedef struct kw_partial {
    MlirValue items[KW_MAX_OUTPUTS];
    size_t count;
} kw_partial;

typedef struct kw_lane_join {
    MlirValue thread; /* from kw_number_by_subgroups */
    kw_index count;   /* a power of two; from KW_FEWEST_LANES to a workgroup if it is dynamic */
    int apart;        /* threads from one lane to the next */

    /* Joins `other` into `own`. It must give the same for either order. */
    void (*join)(kw_builder *b, const kw_nest *nest, kw_partial *own, const kw_partial *other);
    const kw_nest *nest;
} kw_lane_join;

/* The thread's number in its workgroup, such that those of a subgroup are consecutive. */
MlirValue kw_number_by_subgroups(kw_builder *b, const kw_grid *grid);

/* Gives every lane the join of all, in an order that is the same on every run. */
void kw_join_lanes(kw_builder *b, const kw_lane_join *lanes, kw_partial *values);

#endif
