/* Groups with nothing to reduce. Each thread takes a few points, and loads for all of them before
 * it stores, since memory is only kept busy by many loads in flight. */
#include "compiler/gpu/kernels/kernels.h"

/* A workgroup takes a run of the output. */
static kw_grid open_runs(kw_builder *b, const kw_kernel_plan *plan, kw_gpu_point **points) {
    int run = plan->points * KW_GROUP_THREADS;
    kw_index length = plan->rows.length;
    kw_grid grid =
        kw_open_grid(b, KW_NESTS_MODULE, kw_ceil_divide(b, length, run), KW_GROUP_THREADS);
    MlirValue first = kw_plus(b, kw_scaled(b, grid.group, run), grid.thread);
    for (int i = 0; i < plan->points; i++)
        kw_point_move(b, points[i], &plan->rows,
                      kw_clamp_index(b, kw_shifted(b, first, i * KW_GROUP_THREADS), length, run));
    return grid;
}

/* A workgroup takes a square, for a load that runs across the output. Its threads then use the
 * whole of each line of the cache that they fetch. */
static kw_grid open_squares(kw_builder *b, const kw_kernel_plan *plan, kw_gpu_point **points) {
    _Static_assert(KW_SQUARE * KW_SQUARE == KW_MOST_POINTS * KW_GROUP_THREADS, "a workgroup's");
    const kw_flat_dims *along = &plan->rows, *down = &plan->columns;
    kw_index width = kw_ceil_divide(b, along->length, KW_SQUARE);
    kw_index groups = kw_multiply(b, width, kw_ceil_divide(b, down->length, KW_SQUARE));
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, groups, KW_GROUP_THREADS);
    MlirValue side = kw_build_index(b, KW_SQUARE), squares = kw_as_index(b, width);
    MlirValue x = kw_plus(b, kw_scaled(b, kw_modulo(b, grid.group, squares), KW_SQUARE),
                          kw_modulo(b, grid.thread, side));
    MlirValue y = kw_plus(b, kw_scaled(b, kw_over(b, grid.group, squares), KW_SQUARE),
                          kw_scaled(b, kw_over(b, grid.thread, side), plan->points));
    for (int i = 0; i < plan->points; i++) {
        kw_point_move(b, points[i], along, kw_clamp_index(b, x, along->length, KW_SQUARE));
        kw_point_move(b, points[i], down,
                      kw_clamp_index(b, kw_shifted(b, y, i), down->length, KW_SQUARE));
    }
    return grid;
}

void kw_launch_pointwise(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kw_gpu_point *points[KW_MOST_POINTS] = {0};
    for (int i = 0; i < plan->points; i++)
        points[i] = kw_point_like(origin);
    kw_grid grid = (plan->columns.count ? open_squares : open_runs)(b, plan, points);
    for (int i = 0; i < plan->points; i++)
        kw_finish_phase(b, points[i], 0);
    for (int i = 0; i < plan->points; i++)
        kw_store_row(b, points[i]);
    kw_close_grid(b, &grid);
}
