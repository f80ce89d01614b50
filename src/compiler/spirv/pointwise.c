/* Groups with nothing to reduce. Each thread takes a few points, and loads for all of them before
 * it stores, since memory is only kept busy by many loads in flight. */
#include "compiler/spirv/group.h"

enum {
    POINTS = 4,             /* of each thread */
    FEW_POINTS = 64 * 1024, /* below this, more threads are better than more points each */
    SQUARE = 32,
};

/* A workgroup takes a run of the output. */
static kw_grid open_runs(kw_builder *b, const kw_group *group, kw_spot **spots, int count) {
    kw_line line = kw_line_along(b, group->first, group->rows, group->first->outputs[0].access);
    int run = count * KW_GROUP_THREADS;
    kw_grid grid =
        kw_open_grid(b, KW_NESTS_MODULE, kw_pieces_of(b, line.length, run), KW_GROUP_THREADS);
    MlirValue first = kw_plus(b, kw_scaled(b, grid.group, run), grid.thread);
    for (int i = 0; i < count; i++)
        kw_spot_move(b, spots[i], &line,
                     kw_bound(b, kw_shifted(b, first, i * KW_GROUP_THREADS), line.length, run));
    return grid;
}

/* A workgroup takes a square, for a load that runs `across` the output. Its threads then use the
 * whole of each line of the cache that they fetch. */
static kw_grid open_squares(kw_builder *b, const kw_group *group, int across, kw_spot **spots) {
    const kw_nest *nest = group->first;
    const kw_access *output = nest->outputs[0].access;
    kw_line down = kw_line_along(b, nest, KW_DIM(across), output);
    kw_line along = kw_line_along(b, nest, group->rows & ~KW_DIM(across), output);
    kw_index width = kw_pieces_of(b, along.length, SQUARE);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE,
                                kw_product_of(b, width, kw_pieces_of(b, down.length, SQUARE)),
                                KW_GROUP_THREADS);
    MlirValue side = kw_build_index(b, SQUARE), squares = kw_index_of(b, width);
    MlirValue x = kw_plus(b, kw_scaled(b, kw_modulo(b, grid.group, squares), SQUARE),
                          kw_modulo(b, grid.thread, side));
    MlirValue y = kw_plus(b, kw_scaled(b, kw_over(b, grid.group, squares), SQUARE),
                          kw_scaled(b, kw_over(b, grid.thread, side), POINTS));
    for (int i = 0; i < POINTS; i++) {
        kw_spot_move(b, spots[i], &along, kw_bound(b, x, along.length, SQUARE));
        kw_spot_move(b, spots[i], &down, kw_bound(b, kw_shifted(b, y, i), down.length, SQUARE));
    }
    return grid;
}

/* The dimension along which the main load is contiguous, if the output is not; or KW_NONE. */
static int transposed_dim(const kw_group *group) {
    const kw_nest *nest = group->first;
    const kw_access *load = kw_largest_load(nest, nest->outputs[0].value);
    if (!load || kw_access_dims(load) != group->rows || !group->rows)
        return KW_NONE;
    int dim = kw_fastest_dim(load);
    bool transposes = dim != kw_fastest_dim(nest->outputs[0].access);
    return transposes && kw_estimate_of(nest->extents[dim]) >= SQUARE / 2 ? dim : KW_NONE;
}

void kw_launch_pointwise(kw_arena *arena, kw_builder *b, const kw_group *group) {
    _Static_assert(SQUARE * SQUARE == POINTS * KW_GROUP_THREADS, "a square is a workgroup's");
    bool few = kw_nest_volume(group->first, group->rows) < FEW_POINTS;
    KW_EACH_DIM (dim, group->rows)
        few &= kw_is_known(group->first->extents[dim]);
    int count = few ? 1 : POINTS, across = few ? KW_NONE : transposed_dim(group);
    kw_spot *spots[POINTS];
    for (int i = 0; i < count; i++)
        spots[i] = kw_spot_like(arena, NULL);

    kw_grid grid = across == KW_NONE ? open_runs(b, group, spots, count)
                                     : open_squares(b, group, across, spots);
    for (int i = 0; i < count; i++)
        kw_finish_phase(b, group, spots[i], 0);
    for (int i = 0; i < count; i++)
        kw_store_row(b, group, spots[i]);
    kw_close_grid(b, &grid);
}
