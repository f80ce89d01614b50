/* Bands: neighbouring nests that share some parallel loops, and whose tiles along those depend on
 * no other tile. A tile runs all the nests in turn, so what they pass on stays in cache, and tiles
 * run on any thread. Softmax is one band over its rows. */
#ifndef KW_COMPILER_PLAN_BAND_H
#define KW_COMPILER_PLAN_BAND_H

#include "compiler/plan/conv/winograd.h"
#include "compiler/plan/products/matvec.h"

typedef struct kw_stage {
    kw_nest *nest;
    kw_gemm *gemm;               /* NULL for a vector loop */
    int dims[KW_MAX_DIMS];       /* which of the nest's dimensions each shared loop is */
    kw_matvec *matvec;           /* set once the band is complete, if it is to run as one */
    const kw_winograd *winograd; /* if it is to run as one, in a band of its own */
} kw_stage;

/* Where a band's second stage reads the first one's results through a window, each tile computes
 * all the rows that its windows reach. Neighbouring tiles so compute a few rows twice. */
typedef struct kw_halo {
    int loop;
    int64_t offset, stride, span; /* of the window at each index; `span` is 0 if there is no halo */
} kw_halo;

typedef struct kw_band {
    KW_VEC(kw_stage) stages;
    int shared; /* loops, in the order in which they are best cut */
    kw_halo halo;
    struct kw_attention_plan *attention; /* if the stages are those of one, and so run as one */
} kw_band;

/* The longest band that is worth making of the nests from `first` on. */
kw_band kw_gather_band(kw_arena *arena, const kw_machine *machine, const kw_nests *nests,
                       size_t first);

/* Whether any nest but the band's own uses the view. */
bool kw_is_used_outside(const kw_nests *nests, const kw_band *band, const kw_memref_view *view);

/* Joins loops that together walk all arrays as one would. The extents are values at `b`. */
void kw_band_collapse(kw_builder *b, kw_band *band);

/* Whether `inner`'s index could run on through all of `outer`, which would then stay 0. */
bool kw_can_collapse(const kw_nest *nest, int outer, int inner);

/* Tiles along a shared loop are multiples of `grain`, and should be no shorter than `least`. */
typedef struct kw_cut {
    int64_t grain, least;
} kw_cut;

kw_cut kw_band_cut(const kw_band *band, int loop);

static inline kw_index kw_band_extent(const kw_band *band, int loop) {
    const kw_stage *last = &band->stages.items[band->stages.count - 1];
    return last->nest->extents[last->dims[loop]];
}

/* What a stage covers of a shared loop in one tile, and the most that it does in any. */
kw_loop_range kw_stage_range(kw_builder *b, const kw_band *band, const kw_stage *stage, int loop,
                             kw_loop_range tile);
kw_index kw_stage_size(kw_builder *b, const kw_band *band, const kw_stage *stage, int loop,
                       kw_index tile);

/* halo.c: the band of the nests at `first` and after it, if a halo pays; or else an empty one. */
kw_band kw_halo_band(const kw_machine *machine, const kw_nests *nests, size_t first);

/* The shared loop that is `dim` of a stage, or KW_NONE. */
int kw_band_loop(const kw_band *band, const kw_stage *stage, int dim);

/* tiling.c: how many threads work of about so many cycles could use, and how many of those the call
 * has. */
kw_index kw_useful_workers(kw_builder *b, kw_index cycles);
kw_index kw_count_workers(kw_builder *b, kw_index cycles);

/* Less work than this does not repay a thread's wakening. */
enum { KW_CYCLES_PER_WORKER = 12000 };

typedef struct kw_tiling {
    kw_index workers, tiles, cycles;
    struct kw_tiled_loop {
        kw_index size, count; /* of its tiles */
        int64_t grain;        /* 0 for a loop that is left whole */
        bool evenly;          /* they differ by a grain at most, and `size` is the longest */
    } loops[KW_MAX_DIMS];
} kw_tiling;

/* The band's extents are values at `b`, and so is the answer. */
kw_tiling kw_tile_band(kw_builder *b, const kw_machine *machine, const kw_band *band);

/* The range of one of a loop's tiles. */
kw_loop_range kw_tile_range(kw_builder *b, const struct kw_tiled_loop *loop, kw_index extent,
                            kw_index position);

#endif
