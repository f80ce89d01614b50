/* How a band is cut into tiles, and how many threads run them. */
#ifndef KW_COMPILER_PLAN_TILING_H
#define KW_COMPILER_PLAN_TILING_H

#include "compiler/plan/band.h"

/* Less work than this does not repay a thread's wakening. */
enum { KW_CYCLES_PER_WORKER = 12000 };

/* How many threads work of about so many cycles could use, and how many of those the call has. */
kw_index kw_useful_workers(kw_builder *b, kw_index cycles);
kw_index kw_count_workers(kw_builder *b, kw_index cycles);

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
