/* Nests that run better on a CPU in another form. */
#ifndef KW_COMPILER_PLAN_REWRITE_H
#define KW_COMPILER_PLAN_REWRITE_H

#include "compiler/plan/gemm.h"

/* Fuses the run's nests, and rewrites them. */
void kw_fuse_for_cpu(const kw_nest_run *run, const kw_machine *machine);

/* Changes a nest so that it uses a temporary, allocated at `b`, and returns the nest that fills or
 * empties that; or NULL if it changes nothing. */
typedef kw_nest *kw_rewrite(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                            kw_nest *nest);

/* split.c: cuts a long reduction that has few results into parts, whose results a new nest joins.
 * The number of parts follows from the sizes, so the threads do not change the order of the terms.
 */
kw_rewrite kw_split_reduction;

/* How such a nest's parts share its longest reduction. */
typedef struct kw_split {
    int dim;
    int64_t grain;
} kw_split;

kw_split kw_plan_split(const kw_nest *nest);

/* Narrows the ranges, which have one index along the parts, to that part's share. */
void kw_narrow_to_part(kw_builder *b, const kw_nest *nest, kw_split split, kw_loop_range *ranges);

#endif
