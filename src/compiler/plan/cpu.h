/* The plan for a CPU: all that is chosen about a band, as data that cpu/ writes code from.
 *
 *     nests ──rewrite.c──> nests ──band.h──> bands ──> tiles and threads (tiling.c), buffers, and
 *                                                      for each nest a gemm.h or a vector.h
 *
 * What follows from a dynamic size, or from the number of threads, is a value in the launcher. */
#ifndef KW_COMPILER_PLAN_CPU_H
#define KW_COMPILER_PLAN_CPU_H

#include "compiler/plan/band.h"

typedef struct kw_buffer_plan {
    const kw_memref_view *view;
    bool in_scratch;        /* it is a temporary of this band alone, and shrinks to a tile */
    kw_layout layout;       /* in scratch memory, its address is an offset */
    int loops[KW_MAX_DIMS]; /* and this is the shared loop along each axis, or KW_NONE */
    const kw_stage *writer; /* whose ranges of those it holds */
} kw_buffer_plan;

/* How the parts of a nest share its longest reduction. */
typedef struct kw_split {
    int dim;
    int64_t grain;
} kw_split;

typedef struct kw_stage_plan {
    kw_addressing *loads, stores[KW_MAX_OUTPUTS];
    kw_split split;      /* if the nest has parts */
    int argmax_lanes;    /* if not 0, vectors so wide find the winner, and `loop` runs on that */
    kw_vector_loop loop; /* unless the stage is a GEMM */
} kw_stage_plan;

typedef struct kw_band_plan {
    const kw_machine *machine;
    kw_band band;
    kw_tiling tiling;
    KW_VEC(kw_buffer_plan) buffers;
    kw_index scratch_bytes; /* for each worker: first what GEMMs pack, and then the temporaries */
    bool scratch_on_stack;
    kw_stage_plan *stages;
} kw_band_plan;

/* The band's extents are values at `b`. */
kw_band_plan kw_plan_band(const kw_nest_run *run, const kw_machine *machine, kw_builder *b,
                          kw_band band);

/* Sets a stage's `loads` and `stores`, and adds to the plan the buffers that it lacks. */
void kw_plan_accesses(kw_arena *arena, kw_band_plan *plan, const kw_nest *nest, kw_stage_plan *own);

static inline bool kw_fits_stack(kw_index scratch_bytes) {
    return kw_is_known(scratch_bytes) && scratch_bytes.constant <= 32 << 10;
}

/* NULL if the band does not use the view. */
kw_buffer_plan *kw_find_buffer(const kw_band_plan *plan, const kw_memref_view *view);

/* Whether a row has no terms, or too many for an argmax's lanes to number. */
kw_predicate kw_argmax_gives_up(kw_builder *b, kw_index count, int lanes);

/* rewrite.c: fuses the run's nests, and rewrites them. */
void kw_fuse_for_cpu(const kw_nest_run *run, const kw_machine *machine);

/* Changes a nest so that it uses a temporary, allocated at `b`, and returns the nest that fills or
 * empties that; or NULL if it changes nothing. */
typedef kw_nest *kw_rewrite(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                            kw_nest *nest);

/* split.c: cuts a long reduction that has few results into parts, whose results a new nest joins.
 * The number of parts follows from the sizes, so threads do not change the order of terms. */
kw_rewrite kw_split_reduction;

/* products/precision.c: with `--precision bf16`, rounds a convolution's image beforehand. */
kw_rewrite kw_round_image;

kw_split kw_plan_split(const kw_nest *nest);

/* Narrows the ranges, which have one index along the parts, to that part's share. */
void kw_narrow_to_part(kw_builder *b, const kw_nest *nest, kw_split split, kw_loop_range *ranges);

#endif
