/* How a band is cut into tiles, and how many threads run them. */
#ifndef KW_COMPILER_PLAN_TILING_H
#define KW_COMPILER_PLAN_TILING_H

#include "compiler/plan/band.h"

/* Less work than this does not repay a thread's wakening. */
enum { KW_CYCLES_PER_WORKER = 12000 };

/* How many threads to give work of about so many cycles. */
kw_index kw_count_workers(kw_builder *b, kw_index cycles);

typedef struct kw_tiling {
    kw_index workers, tiles;
    struct kw_tiled_loop {
        kw_index size, count; /* of its tiles */
        int64_t grain;        /* 0 for a loop that is left whole */
        bool evenly;          /* they differ by a grain at most, and `size` is the longest */
    } loops[KW_MAX_DIMS];
} kw_tiling;

/* The band's extents are values at `b`, and so is the answer. */
kw_tiling kw_tile_band(kw_builder *b, const kw_machine *machine, const kw_band *band);

#endif
