/* The software device is a CPU too, so the host takes over a group whose loops it would cut short.
 * Each reduction takes its terms in the source's order. */
#include "compiler/gpu/kernels/kernels.h"

/* Moves the point into a loop over each of `dims`, and gives how many those are. */
static int open_loops(kw_builder *b, kw_gpu_point *point, kw_dims dims, kw_carried carried,
                      kw_scope *loops) {
    int count = 0;
    KW_EACH_DIM (dim, dims) {
        MlirValue end = kw_as_index(b, point->group->first->extents[dim]);
        loops[count] = kw_open_for(b, end, kw_build_index(b, 1), carried);
        kw_set_attribute(loops[count].op, KW_STAND_IN, mlirUnitAttrGet(b->context));
        point->at[dim] = loops[count++].index.value;
    }
    return count;
}

static void walk_columns(kw_builder *b, kw_gpu_point *row, int phase) {
    const kw_group_phase *own = &row->group->phases[phase];
    MlirValue running[KW_MAX_OUTPUTS] = {0};
    kw_carried values = {running, kw_reduction_count(own)};
    for (size_t i = 0; i < values.count; i++)
        running[i] = kw_point_value(b, row, phase, own->outputs[i].start);

    kw_gpu_point *column = kw_point_in_row(row);
    kw_scope loops[KW_MAX_DIMS];
    int count = open_loops(b, column, row->group->columns, values, loops);
    kw_reduce_column(b, column, phase, running);
    kw_store_columns(b, (kw_gpu_points){&column, 1}, phase);
    kw_close_all(b, loops, count);
    memcpy(row->finished[phase], running, sizeof running);
}

void kw_run_serially(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kw_gpu_point *row = kw_point_like(origin);
    kw_scope loops[KW_MAX_DIMS];
    int count = open_loops(b, row, plan->group.rows, KW_NOTHING, loops);
    for (int phase = 0; phase < plan->group.phase_count; phase++)
        (plan->group.phases[phase].has_columns ? walk_columns : kw_finish_phase)(b, row, phase);
    kw_store_rows(b, (kw_gpu_points){&row, 1});
    kw_close_all(b, loops, count);
}
