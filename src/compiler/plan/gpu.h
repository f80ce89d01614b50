/* The plan for a Vulkan device: which nests make one kernel, and how its threads share the work.
 * Nothing here knows the host, so a source gives the same kernels wherever it is compiled.
 *
 * A group's nests have their dimensions named alike. Each covers the same `rows`, and either all of
 * the same `columns` or none of them. Only the columns are ever reduced, and a row depends on no
 * other, so the threads of a row can pass values from nest to nest without going through memory.
 * Softmax is one group, and so is a GEMM with its epilogue. */
#ifndef KW_COMPILER_PLAN_GPU_H
#define KW_COMPILER_PLAN_GPU_H

#include "compiler/graph/runs.h"
#include "format/offload.h"

enum {
    KW_GROUP_THREADS = 256,  /* Vulkan promises half, but every device with 1.2 allows these */
    KW_MOST_POINTS = 4,      /* of a thread, in a pointwise kernel */
    KW_SQUARE = 32,          /* the side of a workgroup's points, in one that transposes */
    KW_MOST_HELD = 32,       /* columns that a lane keeps in registers */
    KW_UNROLLED_COLUMNS = 8, /* that it takes at once otherwise */
};

enum { KW_MAX_PHASES = 8, KW_MAX_TILINGS = 8 };

/* Some of a nest's outputs: those of its epilogue, or else the others. */
typedef struct kw_group_phase {
    const kw_nest *nest;
    const kw_output *outputs;
    int output_count;
    bool has_columns;
    bool stored[KW_MAX_OUTPUTS]; /* something after the group may read that output */
} kw_group_phase;

typedef struct kw_group {
    const kw_nest *first; /* it has all the dimensions */
    kw_dims rows, columns;
    kw_group_phase phases[KW_MAX_PHASES];
    int phase_count;
} kw_group;

/* group.c: takes the nest at `*next`, and as many more as can join it. With `rows_only`, none that
 * has columns can. */
kw_group kw_gather_group(kw_arena *arena, const kw_nests *nests, size_t *next, bool extend,
                         bool rows_only);

/* Some dimensions, walked as one. The last changes fastest. */
typedef struct kw_flat_dims {
    int dims[KW_MAX_DIMS], count;
    kw_index length;
} kw_flat_dims;

/* How a row is shared among threads, its lanes. */
typedef struct kw_row_lanes {
    int count;
    bool adjoin; /* neighbouring threads are of one row, and not of neighbouring rows */
    int held;    /* columns that each keeps in registers; 0 when loops walk them */
} kw_row_lanes;

typedef struct kw_gpu_tile {
    int side;           /* of the square of threads; the tile's is `side` * `quads` * KW_QUAD */
    int quads;          /* that a thread has of the rows, and of the columns */
    int k;              /* of a slab in workgroup memory */
    kw_index count;     /* of such tiles in the result */
    kw_predicate suits; /* the first that does is launched */
} kw_gpu_tile;

typedef struct kw_kernel_plan {
    enum { KW_POINTWISE, KW_REDUCTION, KW_TILED_GEMM } kind;
    kw_group group;
    kw_flat_dims rows, columns; /* a pointwise kernel has columns only if it transposes */
    int points;                 /* of each of its threads */

    int splits;                  /* workgroups that share a reduction's row */
    kw_row_lanes lanes, joining; /* the latter in a second launch, which joins the splits */

    kw_flat_dims batch, k;
    bool along_k[2]; /* whether the LHS, and the RHS, is contiguous so */
    kw_gpu_tile tiles[KW_MAX_TILINGS];
    int tile_count;
} kw_kernel_plan;

void kw_fuse_for_gpu(const kw_nest_run *run);

/* For the nests from `*next` on. What depends on dynamic sizes or the device is a value at `b`. */
kw_kernel_plan kw_plan_kernel(const kw_nest_run *run, kw_builder *b, size_t *next);

/* In host code: whether the device is a CPU. */
static inline kw_predicate kw_is_software(kw_builder *b) {
    return kw_ask_runtime(b, "kw_vk_is_software", 1);
}

#endif
