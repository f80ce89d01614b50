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
    KW_MOST_POINTS = 8,      /* of a thread, in a pointwise kernel */
    KW_SQUARE = 32,          /* the side of a workgroup's points, in one that transposes */
    KW_MOST_HELD = 32,       /* columns that a lane keeps in registers */
    KW_UNROLLED_COLUMNS = 8, /* that it takes at once otherwise */
    KW_FEWEST_LANES = 8,     /* of a row whose length is dynamic */
};

/* Mesa's software device leaves every loop of a kernel, in silence, once they have repeated 65,535
 * times between them. */
enum {
    KW_SAFE_REPEATS = 60000,    /* which leaves room for its own loops */
    KW_REMAINDER_REPEATS = 200, /* of the loop in an `arith.remf`, for the largest quotient */
};

enum { KW_MAX_PHASES = 8, KW_MAX_TILINGS = 8, KW_MAX_STAGED = 3 };

/* Some of a nest's outputs: those of its epilogue, or else the others. */
typedef struct kw_group_phase {
    kw_nest *nest;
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
 * has columns can. Dimensions that run through all their memory as one become one. */
kw_group kw_gather_group(const kw_nest_run *run, kw_builder *b, size_t *next, bool extend,
                         bool rows_only);

/* Some dimensions, walked as one. The last changes fastest. */
typedef struct kw_flat_dims {
    int dims[KW_MAX_DIMS], count;
    kw_index length;
    bool in_quads; /* threads take KW_QUAD neighbours each, if the launch is KW_ALIGNED */
} kw_flat_dims;

/* Whether each such quad is an aligned run of this array. Its dynamic strides are taken to suit. */
bool kw_moves_quads(const kw_group *group, const kw_flat_dims *line, const kw_access *access);

/* How a row is shared among threads, its lanes. */
typedef struct kw_row_lanes {
    kw_index count; /* a power of two */
    bool adjoin;    /* neighbouring threads are of one row, and not of neighbouring rows */
    int held;       /* columns that each keeps in registers; 0 when loops walk them */
} kw_row_lanes;

typedef struct kw_gpu_tile {
    int side, threads;
    int k;              /* of a slab in workgroup memory */
    bool on_matrices;   /* it is multiplied as cooperative matrices */
    int splits;         /* workgroups that share its K; a second launch adds up more than one */
    kw_index k_a_split; /* a multiple of `k`, unless it is all of K */
    kw_index count;     /* of such tiles in the result */
    kw_predicate suits; /* the first that does is launched */
} kw_gpu_tile;

typedef struct kw_kernel_plan {
    enum { KW_POINTWISE, KW_REDUCTION, KW_TILED_GEMM } kind;
    kw_group group;
    kw_predicate on_host; /* the device would cut the kernel's loops short */

    kw_flat_dims rows, columns; /* a pointwise kernel has columns only if it transposes */
    int points;                 /* of each of its threads */
    int staged[KW_MAX_STAGED], staged_count; /* the loads that workgroup memory transposes */

    kw_row_lanes lanes;    /* of a reduction's row, where it is not split */
    kw_predicate is_split; /* rows are so few that each is shared among `splits` workgroups */
    int splits;
    kw_row_lanes part_lanes, joining; /* of a split, and of the second launch that joins those */

    kw_flat_dims batch, k;
    bool along_k[2]; /* whether the LHS, and the RHS, is contiguous so */
    int halves[2];   /* the nodes of f16 or bf16 that they extend, for tiles on matrices */
    kw_gpu_tile tiles[KW_MAX_TILINGS];
    int tile_count;
} kw_kernel_plan;

static inline kw_matrix_type kw_matrix_type_of(MlirType half) {
    return mlirTypeIsABF16(half) ? KW_MATRIX_BF16 : KW_MATRIX_F16;
}

void kw_fuse_for_gpu(const kw_nest_run *run);

/* For the nests from `*next` on. What depends on dynamic sizes or the device is a value at `b`. */
kw_kernel_plan kw_plan_kernel(const kw_nest_run *run, kw_builder *b, size_t *next);

/* In host code: whether the device is a CPU. */
static inline kw_predicate kw_is_software(kw_builder *b) {
    return kw_ask_runtime(b, "kw_vk_is_software", 1);
}

#endif
