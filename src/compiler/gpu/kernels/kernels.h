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
} kw_gpu_point;

/* A new point with the place of `from`, and none of its values. */
kw_gpu_point *kw_point_like(const kw_gpu_point *from);

void kw_point_move(kw_builder *b, kw_gpu_point *point, const kw_flat_dims *line,
                   kw_bounded position);

/* A node's value. What an earlier phase wrote is not loaded, but taken from that phase. */
MlirValue kw_point_value(kw_builder *b, kw_gpu_point *point, int phase, int number);

/* Stores, if the point is inside the box. */
void kw_point_store(kw_builder *b, const kw_gpu_point *point, const kw_access *access,
                    MlirValue value);

/* Computes the outputs of a phase that has no columns. */
void kw_finish_phase(kw_builder *b, kw_gpu_point *row, int phase);

/* Stores all that the row has finished. */
void kw_store_row(kw_builder *b, const kw_gpu_point *row);

/* Each makes the launches of one kind of plan. `origin` has no place yet. */
typedef void kw_launcher(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin);
kw_launcher kw_launch_pointwise, kw_launch_reduction, kw_launch_gemm;

/* loops.c: makes a launch of each outermost `scf.parallel` whose body a kernel can hold, with a
 * thread for each of its points. */
void kw_launch_parallel_loops(kw_unit *unit);

/* Warns of each loop over arrays that is left to the CPU. */
void kw_report_host_loops(kw_unit *unit);

#endif
