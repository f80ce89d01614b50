/* The part of a nest's box that some loops cover, and how they step through each array. The plan
 * and the emitters narrow their ranges with the same functions, the plan with a NULL builder. */
#ifndef KW_COMPILER_PLAN_DOMAIN_H
#define KW_COMPILER_PLAN_DOMAIN_H

#include "compiler/graph/match.h"
#include "compiler/plan/machine.h"

typedef struct kw_loop_range {
    kw_index start, count;
    int64_t grain;  /* `count` is a multiple of this, unless the range reaches the extent's end */
    int64_t likely; /* an estimate of `count`, which does not depend on the number of threads */
} kw_loop_range;

typedef struct kw_addressing {
    MlirType element;
    kw_index strides[KW_MAX_DIMS]; /* in elements, by dimension */
    int64_t likely[KW_MAX_DIMS];   /* the same, with estimates for those that are dynamic */
    bool streams; /* it may be too large for the second cache, and is not read through a window */
    bool padded;  /* a contiguous vector may be stored whole, whatever its lanes in use */
} kw_addressing;

typedef struct kw_domain {
    const kw_machine *machine;
    const kw_nest *nest;
    const kw_addressing *loads, *stores; /* by node, and by output */
    kw_loop_range ranges[KW_MAX_DIMS];
} kw_domain;

static inline kw_loop_range kw_whole_range(kw_index extent) {
    return (kw_loop_range){kw_known(0), extent, 1, kw_estimate_of(extent)};
}

static inline kw_loop_range kw_one_index(kw_index index) {
    return (kw_loop_range){index, kw_known(1), 1, 1};
}

/* What is left of a range after all whole steps, whenever that is not 0; -1 if it is not known. */
int64_t kw_leftover(const kw_loop_range *range, kw_index extent, int step);

/* Narrows a range to its block at `start`. `size` is a multiple of `grain`. With `at_least_once`,
 * an empty range has one empty block. */
void kw_narrow_to_block(kw_builder *b, kw_loop_range *range, kw_index extent, kw_index start,
                        kw_index size, int64_t grain, bool at_least_once);

/* Narrows a domain to any one index along `dims`, or to any block along `dim`. */
void kw_domain_fix(kw_domain *domain, kw_dims dims);
void kw_domain_block(kw_domain *domain, int dim, kw_index size, int64_t grain, bool at_least_once);

/* The access's stride along each dimension, from its view's along each axis. */
void kw_dim_strides(kw_builder *b, const kw_access *access, const kw_layout *layout,
                    kw_index *strides);

#endif
