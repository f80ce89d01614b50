/* Groups with nothing to reduce. Each thread takes a few points, and loads for all of them before
 * it stores, since memory is only kept busy by many loads in flight. */
#include "compiler/gpu/kernels/kernels.h"

/* A workgroup takes a run of the output. */
static kw_grid open_runs(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin,
                         kw_gpu_point **points) {
    int run = plan->points * KW_GROUP_THREADS;
    kw_note_strides(b, &plan->group, &plan->rows);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, kw_ceil_divide(b, plan->rows.length, run),
                                KW_GROUP_THREADS);
    for (int i = 0; i < plan->points; i += KW_QUAD) {
        MlirValue base = kw_shifted(b, kw_scaled(b, grid.group, run), i * KW_GROUP_THREADS);
        kw_take_share(b, origin, &plan->rows,
                      (kw_line_share){base, grid.thread, kw_known(KW_GROUP_THREADS), run},
                      (kw_gpu_points){points + i, KW_MIN(plan->points, KW_QUAD)});
    }
    return grid;
}

typedef struct square {
    const kw_kernel_plan *plan;
    const kw_gpu_point *origin;
    MlirValue corner[2]; /* along the output, and down it */
} square;

static kw_gpu_point *point_in(kw_builder *b, const square *s, MlirValue along, MlirValue down) {
    kw_gpu_point *point = kw_point_like(s->origin);
    for (int i = 0; i < 2; i++) {
        const kw_flat_dims *line = i ? &s->plan->columns : &s->plan->rows;
        MlirValue index = kw_plus(b, s->corner[i], i ? down : along);
        kw_point_move(b, point, line, kw_clamp_index(b, index, line->length, KW_SQUARE));
    }
    return point;
}

/* One more than the side, so that a column lies in different banks. */
static MlirValue place_in_square(kw_builder *b, MlirValue along, MlirValue down) {
    return kw_plus(b, kw_scaled(b, along, KW_SQUARE + 1), down);
}

/* A workgroup takes a square, for loads that run across the output. Neighbouring threads first go
 * down the square to load those, and then along it to store. */
static kw_grid open_squares(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin,
                            kw_gpu_point **points) {
    _Static_assert(KW_SQUARE * KW_SQUARE == KW_QUAD * KW_GROUP_THREADS, "a workgroup's");
    kw_index width = kw_ceil_divide(b, plan->rows.length, KW_SQUARE);
    kw_index groups = kw_multiply(b, width, kw_ceil_divide(b, plan->columns.length, KW_SQUARE));
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, groups, KW_GROUP_THREADS);
    MlirValue side = kw_build_index(b, KW_SQUARE), squares = kw_as_index(b, width);
    const square s = {plan,
                      origin,
                      {kw_scaled(b, kw_modulo(b, grid.group, squares), KW_SQUARE),
                       kw_scaled(b, kw_over(b, grid.group, squares), KW_SQUARE)}};
    MlirValue fast = kw_modulo(b, grid.thread, side), slow[KW_QUAD], shared[KW_MAX_STAGED];
    for (int j = 0; j < plan->staged_count; j++)
        shared[j] = kw_build_shared(b, plan->group.first->nodes.items[plan->staged[j]].type,
                                    (int64_t)KW_SQUARE * (KW_SQUARE + 1));
    for (int i = 0; i < KW_QUAD; i++) {
        slow[i] = kw_shifted(b, kw_over(b, grid.thread, side), i * (KW_SQUARE / KW_QUAD));
        kw_gpu_point *mirrored = point_in(b, &s, slow[i], fast);
        for (int j = 0; j < plan->staged_count; j++)
            kw_store_flat(b, kw_point_value(b, mirrored, 0, plan->staged[j]), shared[j],
                          place_in_square(b, slow[i], fast));
    }
    KW_BUILD(b, "gpu.barrier");
    for (int i = 0; i < KW_QUAD; i++) {
        points[i] = point_in(b, &s, fast, slow[i]);
        for (int j = 0; j < plan->staged_count; j++)
            points[i]->nodes[0][plan->staged[j]] =
                kw_load_flat(b, shared[j], place_in_square(b, fast, slow[i]));
    }
    return grid;
}

void kw_launch_pointwise(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kw_gpu_point *points[KW_MOST_POINTS] = {0};
    kw_grid grid = (plan->columns.count ? open_squares : open_runs)(b, plan, origin, points);
    for (int i = 0; i < plan->points; i++)
        kw_finish_phase(b, points[i], 0);
    kw_store_rows(b, (kw_gpu_points){points, plan->points});
    kw_close_grid(b, &grid);
}
