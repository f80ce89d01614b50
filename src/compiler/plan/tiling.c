/* A band wants some number of tiles: enough for each to fit in cache if it has several stages, and
 * enough to keep its threads evenly busy. They are cut from its outermost shared loop inwards. */
#include "compiler/plan/band.h"

enum {
    VECTOR_TILE_BYTES = 4 << 10,
    MANY_PER_WORKER = 16,
    FEW_PER_WORKER = 2, /* tiles */
    PLENTY_OF_TILES = 48,
    MANY_ROWS = 32,
};

static kw_index volume(kw_builder *b, const kw_nest *nest, kw_dims dims) {
    kw_index product = kw_known(1);
    KW_EACH_DIM (dim, dims)
        product = kw_multiply(b, product, nest->extents[dim]);
    return product;
}

typedef struct demand {
    kw_index cycles;
    kw_index bytes; /* of the largest array that one stage may pass to another */
    bool has_gemm;
    bool packs_both;        /* some GEMM's time goes largely to packing, which every tile repeats */
    bool wants_large_tiles; /* each packs for itself, or reads only its own stretch of every row */
} demand;

/* A matvec waits for memory, which serves long streams best. */
static void add_stream(kw_builder *b, const kw_stage *stage, demand *total) {
    enum { BYTES_PER_CYCLE = 8 };
    const kw_node *stream = &stage->nest->nodes.items[stage->matvec->stream];
    kw_index bytes = kw_multiply(b, volume(b, stage->nest, ~stage->nest->reductions | stream->dims),
                                 kw_known(kw_bytes_of(stream->type)));
    total->cycles = kw_add(b, total->cycles, kw_divide(b, bytes, kw_known(BYTES_PER_CYCLE)));
    total->has_gemm = total->wants_large_tiles = true;
}

static void add_demand(kw_builder *b, const kw_machine *machine, const kw_stage *stage,
                       demand *total) {
    const kw_nest *nest = stage->nest;
    if (stage->matvec) {
        add_stream(b, stage, total);
        return;
    }
    bool gemm = stage->gemm || stage->winograd;
    int64_t bytes = 1, instructions = nest->output_count;
    KW_EACH (node, &nest->nodes) {
        bytes = KW_MAX(bytes, node->access ? kw_bytes_of(node->type) : 1);
        instructions += kw_node_cost(node);
        int last = node->access ? kw_access_last_dim(node->access) : KW_NONE;
        total->wants_large_tiles |=
            gemm || (last != KW_NONE && !(nest->reductions & KW_DIM(last)) &&
                     kw_nest_volume(nest, node->dims & nest->reductions) > MANY_ROWS);
    }
    bytes = KW_MAX(bytes, kw_bytes_of(nest->outputs[0].access->view->element));

    /* Two instructions on whole vectors start in each cycle. */
    kw_index work =
        kw_multiply(b, volume(b, nest, ~nest->parts), kw_known((gemm ? 1 : instructions) * bytes));
    total->cycles =
        kw_add(b, total->cycles, kw_divide(b, work, kw_known(machine->vector_bits / 4)));
    kw_index points = volume(b, nest, gemm || nest->window.found ? ~nest->reductions : KW_ALL_DIMS);
    total->bytes = kw_max(b, total->bytes, kw_multiply(b, points, kw_known(bytes)));
    total->has_gemm |= gemm;
    total->packs_both |= gemm && (stage->winograd || kw_uses_amx(stage->gemm));
}

kw_index kw_useful_workers(kw_builder *b, kw_index cycles) {
    return kw_max(b, kw_divide(b, cycles, kw_known(KW_CYCLES_PER_WORKER)), kw_known(1));
}

/* Asking takes time that a tiny call would feel. */
kw_index kw_count_workers(kw_builder *b, kw_index cycles) {
    kw_index useful = kw_useful_workers(b, cycles);
    if (kw_is_known(useful))
        return kw_is(useful, 1) ? useful
                                : kw_min(b, useful, kw_ask_runtime(b, "kw_rt_threads", 64));
    MlirValue workers;
    kw_scope choice = kw_open_choice(b, kw_less(b, kw_known(1), useful), kw_int_type(b, 64),
                                     (kw_carried){&workers, 1});
    workers = kw_min(b, useful, kw_ask_runtime(b, "kw_rt_threads", 64)).value;
    kw_otherwise(b, &choice);
    workers = useful.value;
    kw_close(b, &choice);
    return (kw_index){.value = workers};
}

static kw_index wanted_tiles(kw_builder *b, const kw_machine *machine, const kw_band *band,
                             const demand *need, kw_index workers) {
    kw_index for_cache = kw_known(1);
    if (band->stages.count > 1) {
        int64_t room = band->halo.span  ? machine->block_bytes / 2
                       : need->has_gemm ? machine->block_bytes
                                        : VECTOR_TILE_BYTES;
        for_cache = kw_max(b, kw_ceil_divide(b, need->bytes, room), for_cache);
        if (room == VECTOR_TILE_BYTES || for_cache.constant >= PLENTY_OF_TILES)
            return for_cache;
    }
    int64_t each = need->wants_large_tiles ? FEW_PER_WORKER : MANY_PER_WORKER;
    /* One loop divides evenly, and leaves nothing to balance. */
    if ((need->wants_large_tiles && band->shared == 1) || need->packs_both)
        each = 1;
    kw_index for_threads = kw_choose(b, kw_equal(b, workers, kw_known(1)), workers,
                                     kw_multiply(b, workers, kw_known(each)));
    return kw_max(b, for_cache, for_threads);
}

/* Three large tiles would take two workers as long as four. */
static kw_index in_whole_rounds(kw_builder *b, kw_index tiles, kw_index workers) {
    kw_index rounded = kw_multiply(b, kw_divide(b, tiles, workers), workers);
    return kw_choose(b, kw_less(b, tiles, workers), tiles, rounded);
}

kw_tiling kw_tile_band(kw_builder *b, const kw_machine *machine, const kw_band *band) {
    demand need = {0};
    KW_EACH (stage, &band->stages)
        add_demand(b, machine, stage, &need);
    kw_tiling tiling = {band->shared ? kw_count_workers(b, need.cycles) : kw_known(1), kw_known(1),
                        need.cycles};
    kw_index wanted = wanted_tiles(b, machine, band, &need, tiling.workers), one = kw_known(1);

    /* A loop that is left whole keeps its static extent, which makes for better code. */
    int64_t assured = 1;
    for (int i = 0; i < band->shared; i++) {
        kw_index extent = kw_band_extent(band, i);
        kw_cut cut = kw_band_cut(band, i);
        kw_index most = kw_max(b, kw_divide(b, extent, kw_known(cut.least)), one);
        kw_index cuts = kw_is(most, 1) || kw_is(wanted, 1) ? one : kw_min(b, wanted, most);
        if (need.wants_large_tiles && cut.least > 1 && !kw_is(cuts, 1))
            cuts = in_whole_rounds(b, cuts, tiling.workers);
        struct kw_tiled_loop *loop = &tiling.loops[i];
        *loop = (struct kw_tiled_loop){extent, one};
        if (kw_is(cuts, 1) || (band->stages.count == 1 && assured >= PLENTY_OF_TILES))
            continue;
        loop->grain = cut.grain;
        loop->size = kw_align_up(b, kw_max(b, kw_divide_up(b, extent, cuts), one), cut.grain);
        loop->evenly = need.wants_large_tiles && !kw_is_known(cuts);
        loop->count = loop->evenly ? kw_min(b, cuts, kw_ceil_divide(b, extent, cut.grain))
                                   : kw_divide_up(b, extent, loop->size);
        tiling.tiles = kw_multiply(b, tiling.tiles, loop->count);
        wanted = kw_divide_up(b, wanted, cuts);
        assured *= kw_is_known(most) ? most.constant : 1;
    }
    if (kw_is(tiling.tiles, 1))
        tiling.workers = one;
    else if (!kw_is(tiling.workers, 1))
        tiling.workers = kw_min(b, tiling.workers, tiling.tiles);
    return tiling;
}

kw_loop_range kw_tile_range(kw_builder *b, const struct kw_tiled_loop *loop, kw_index extent,
                            kw_index position) {
    if (!loop->grain)
        return kw_whole_range(extent);
    if (loop->evenly) {
        kw_index grain = kw_known(loop->grain), grains = kw_divide_up(b, extent, grain), ends[2];
        for (int i = 0; i < 2; i++) {
            kw_index before = kw_multiply(b, kw_add(b, position, kw_known(i)), grains);
            ends[i] = kw_min(b, kw_multiply(b, kw_divide(b, before, loop->count), grain), extent);
        }
        return (kw_loop_range){ends[0], kw_subtract(b, ends[1], ends[0]), loop->grain,
                               kw_estimate_of(extent)};
    }
    kw_index start = kw_multiply(b, position, loop->size);
    bool known = kw_is_known(loop->size);
    bool even = known && kw_is_known(extent) && extent.constant % loop->size.constant == 0;
    return (kw_loop_range){start,
                           even ? loop->size : kw_min(b, loop->size, kw_subtract(b, extent, start)),
                           loop->grain, known ? loop->size.constant : kw_estimate_of(extent)};
}
