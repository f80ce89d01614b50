/* The code of a kernel's plan (plan/gpu.h). */
#ifndef KW_COMPILER_GPU_KERNELS_KERNELS_H
#define KW_COMPILER_GPU_KERNELS_KERNELS_H

#include "compiler/gpu/gpu.h"
#include "compiler/gpu/grid.h"

/* A point of the group's box, with the values that have been computed there. */
typedef struct kw_gpu_point {
    kw_arena *arena;
    const kw_group *group;
    const struct kw_gpu_point *row; /* the same point without its column, or NULL if this is that */
    MlirValue at[KW_MAX_DIMS];
    kw_predicate inside;
    MlirValue running[KW_MAX_OUTPUTS];
    MlirValue finished[KW_MAX_PHASES][KW_MAX_OUTPUTS]; /* a row's outputs */
    MlirValue nodes[KW_MAX_PHASES][KW_MAX_NODES];
    const struct kw_point_quad *quad; /* the neighbours that it loads and stores with, if any */
} kw_gpu_point;

typedef struct kw_gpu_points {
    kw_gpu_point **items;
    size_t count;
} kw_gpu_points;

/* A new point with the place of `from`, and none of its values. */
kw_gpu_point *kw_point_like(const kw_gpu_point *from);

/* The same, for a column that can see what `row` has finished. */
kw_gpu_point *kw_point_in_row(const kw_gpu_point *row);

void kw_point_move(kw_builder *b, kw_gpu_point *point, const kw_flat_dims *line,
                   kw_bounded position);

/* One thread's share of the run of a line that begins at `base`. It has every so many positions of
 * the run, or else a quad of them, so that either way neighbouring threads touch neighbours. */
typedef struct kw_line_share {
    MlirValue base, thread;
    kw_index threads;
    int64_t step; /* as for kw_clamp_index */
} kw_line_share;

/* Makes the points of a share, from `from`: KW_QUAD of them, or fewer if the line is not in quads.
 */
void kw_take_share(kw_builder *b, const kw_gpu_point *from, const kw_flat_dims *line,
                   kw_line_share share, kw_gpu_points points);

/* In host code, before a launch that takes shares of this line: tells the runtime of the dynamic
 * sizes and strides that its quads depend on. */
void kw_note_strides(kw_builder *b, const kw_group *group, const kw_flat_dims *line);

/* A node's value. What an earlier phase wrote is not loaded, but taken from that phase. */
MlirValue kw_point_value(kw_builder *b, kw_gpu_point *point, int phase, int number);

/* The outputs of a phase that reduce come first. */
int kw_reduction_count(const kw_group_phase *phase);

/* Takes a column into a phase's `running` values, if it is inside the box. */
void kw_reduce_column(kw_builder *b, kw_gpu_point *column, int phase, MlirValue *running);

/* Stores the other outputs of a phase that has columns. It loads for all before it stores. */
void kw_store_columns(kw_builder *b, kw_gpu_points columns, int phase);

/* Computes the outputs of a phase that has no columns. */
void kw_finish_phase(kw_builder *b, kw_gpu_point *row, int phase);

/* Stores all that these rows have finished. */
void kw_store_rows(kw_builder *b, kw_gpu_points rows);

/* Each makes the launches of one kind of plan. `origin` has no place yet. */
typedef void kw_launcher(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin);
kw_launcher kw_launch_pointwise, kw_launch_reduction, kw_launch_gemm;

/* serial.c: any plan's group, as plain loops on the host. */
kw_launcher kw_run_serially;

#define KW_STAND_IN "kw.stand_in" /* marks the host's loop for what is also a kernel */

/* loops.c: makes a launch of each outermost `scf.parallel` whose body a kernel can hold, with a
 * thread for each of its points. */
void kw_launch_parallel_loops(kw_unit *unit);

/* Warns of each loop over arrays that is left to the CPU. */
void kw_report_host_loops(kw_unit *unit);

#endif
