/* A tile of f16 or bf16 whose subgroups each keep a block of it, as cooperative matrices of f32.
 *
 * The size of a subgroup and the shape of a matrix are specialization constants, so one kernel
 * serves every device. Its loops over matrices have constant bounds for the driver, which is asked
 * to unroll them.
 *
 * A slab lies as its operand does in memory, since a matrix can be loaded by rows or by columns.
 * Which thread holds which element of a matrix is the driver's secret, so the sums pass through
 * workgroup memory on their way to the epilogue.
 *
 * MLIR can say little of this but in SPIR-V's own operations. */
#include "compiler/gpu/kernels/gemm.h"

enum {
    PADDING = 2, /* quads after a slab's row, for the banks. Rows must be aligned to 16 bytes. */
    MOST_BLOCK_SUMS = 64 / KW_FEWEST_MATRIX_SUMS, /* matrices; a thread has up to 64 sums */
    MOST_BLOCK_COLUMNS = 8,
};

enum { M, N, K };        /* the sides of a product */
enum { LHS, RHS, SUMS }; /* the uses of a matrix. An operand has the number of its own side. */

/* A subgroup's part of the tile. */
typedef struct block {
    MlirValue subgroup_size, shape[3];
    MlirValue corner[2]; /* in the tile */
    MlirValue counts[2]; /* of matrices, down it and along it */
} block;

static MlirType half_of(const kw_gemm_kernel *k) {
    return k->plan->group.first->nodes.items[k->plan->halves[0]].type;
}

/* Subgroups stand in a square, or in a grid twice as high as it is wide. */
static block find_block(const kw_gemm_kernel *k) {
    kw_builder *b = k->b;
    block own = {kw_build_specialization(b, KW_SUBGROUP_SIZE)};
    for (int i = M; i <= K; i++)
        own.shape[i] =
            kw_build_specialization(b, KW_MATRIX_SHAPES + 3 * kw_matrix_type_of(half_of(k)) + i);
    MlirValue all = kw_over(b, kw_build_index(b, k->tile->threads), own.subgroup_size);
    MlirValue wide = kw_build_index(b, 1), subgroup = kw_build_builtin(b, "gpu.subgroup_id");
    for (int64_t side = 2; side * side * KW_SHORTEST_MATRIX_SIDE <= k->tile->threads; side *= 2)
        wide =
            kw_select(b, kw_compare_to(b, "uge", all, side * side), kw_build_index(b, side), wide);
    for (int i = M; i <= N; i++) {
        MlirValue side =
            kw_over(b, kw_build_index(b, k->tile->side), i ? wide : kw_over(b, all, wide));
        own.corner[i] = kw_times(b, (i ? kw_modulo : kw_over)(b, subgroup, wide), side);
        own.counts[i] = kw_over(b, side, own.shape[i]);
    }
    return own;
}

/* The sizes are replaced: see kw_specialize_matrices. */
static const char *spell_matrix(const kw_gemm_kernel *k, int use) {
    const char *half = mlirTypeIsABF16(half_of(k)) ? "bf16" : "f16";
    return kw_arena_format(k->origin->arena, "!spirv.coopmatrix<16x16x%s, Subgroup, Matrix%s>",
                           use == SUMS ? "f32" : half, (const char *[]){"A", "B", "Acc"}[use]);
}

static MlirValue as_word(kw_builder *b, MlirValue index) {
    return kw_convert(b, "arith.index_cast", kw_int_type(b, 32), index);
}

static MlirValue build_shared(kw_builder *b, const char *name, const char *element, int count) {
    MlirType type =
        kw_parse_type(b->context, "!spirv.ptr<!spirv.array<%d x %s>, Workgroup>", count, element);
    return KW_BUILD_VALUE(
        b, "spirv.Undef", .results = KW_TYPES(type),
        .attributes = {{KW_DECLARED, mlirStringAttrGet(b->context, kw_ref(name))}});
}

static MlirValue shared_element(kw_builder *b, MlirValue array, const char *element,
                                MlirValue index) {
    return kw_build_typed(b, "spirv.AccessChain",
                          kw_parse_type(b->context, "!spirv.ptr<%s, Workgroup>", element),
                          KW_VALUES(array, as_word(b, index)));
}

/* Under Vulkan's memory model, a barrier orders only the accesses that say this. */
static MlirAttribute shared_access(kw_builder *b) {
    return kw_parse_attribute(b->context, "#spirv.memory_access<NonPrivatePointer>");
}

static void build_barrier(kw_builder *b, const char *among) {
    MlirAttribute scope = kw_parse_attribute(b->context, "#spirv.scope<%s>", among);
    MlirAttribute semantics = kw_parse_attribute(
        b->context,
        "#spirv.memory_semantics<AcquireRelease|WorkgroupMemory|MakeAvailable|MakeVisible>");
    KW_BUILD(b, "spirv.ControlBarrier",
             .attributes = {{"execution_scope", scope},
                            {"memory_scope", scope},
                            {"memory_semantics", semantics}});
}

static void barrier(kw_builder *b) {
    build_barrier(b, "Workgroup");
}

static MlirAttribute layout_of(kw_builder *b, bool by_rows) {
    return kw_parse_attribute(b->context, "#spirv.coop_matrix_layout_khr<%s>",
                              by_rows ? "RowMajor" : "ColumnMajor");
}

/* A thread's array of matrices. It is in registers once the loops that index it are unrolled. */
static MlirValue build_matrices(const kw_gemm_kernel *k, int use, int count) {
    kw_builder *b = k->b;
    MlirType type = kw_parse_type(b->context, "!spirv.ptr<!spirv.array<%d x %s>, Function>", count,
                                  spell_matrix(k, use));
    MlirAttribute storage = kw_parse_attribute(b->context, "#spirv.storage_class<Function>");
    return KW_BUILD_VALUE(b, "spirv.Variable", .results = KW_TYPES(type),
                          .attributes = {{"storage_class", storage}});
}

static MlirType matrix_type(const kw_gemm_kernel *k, int use) {
    return kw_parse_type(k->b->context, "%s", spell_matrix(k, use));
}

static MlirValue matrix_in(const kw_gemm_kernel *k, MlirValue array, int use, MlirValue index,
                           int loops) {
    kw_builder *b = k->b;
    MlirType type = kw_parse_type(b->context, "!spirv.ptr<%s, Function>", spell_matrix(k, use));
    return KW_BUILD_VALUE(b, "spirv.AccessChain", KW_VALUES(array, as_word(b, index)),
                          KW_TYPES(type), {{KW_UNROLLS, kw_integer(b, 32, loops)}});
}

static MlirValue read_matrix(const kw_gemm_kernel *k, int use, MlirValue pointer) {
    return kw_build_typed(k->b, "spirv.Load", matrix_type(k, use), KW_VALUES(pointer));
}

static kw_scope open_count(kw_builder *b, MlirValue end) {
    return kw_open_index_loop(b, (kw_index){.value = end}, kw_known(1), KW_NOTHING);
}

#define HALF_QUAD "vector<2xi32>"
#define SUM_QUAD "vector<4xf32>"

/* Quads in a row of the operand's slab. */
static int slots_of(const kw_gemm_kernel *k, int operand) {
    return (k->operands[operand].along_k ? k->tile->k : k->tile->side) / KW_QUAD;
}

static MlirValue place_in_slab(const kw_gemm_kernel *k, int operand, MlirValue row,
                               MlirValue slot) {
    kw_builder *b = k->b;
    return shared_element(b, k->operands[operand].slab, HALF_QUAD,
                          kw_plus(b, kw_scaled(b, row, slots_of(k, operand) + PADDING), slot));
}

/* Where in a slab the `nth` quad that this thread brings goes. */
static void find_in_slab(const kw_gemm_kernel *k, int operand, int nth, MlirValue *row,
                         MlirValue *slot) {
    kw_builder *b = k->b;
    MlirValue slots = kw_build_index(b, slots_of(k, operand));
    *slot = kw_modulo(b, k->thread, slots);
    *row = kw_shifted(b, kw_over(b, k->thread, slots),
                      (int64_t)nth * (k->tile->threads / slots_of(k, operand)));
}

/* The points at `first` and after it along `fast`, whose place along `slow` is `position`. */
static void take_neighbours(const kw_gemm_kernel *k, const kw_flat_dims *slow, MlirValue position,
                            const kw_flat_dims *fast, MlirValue first, kw_gpu_point **points) {
    kw_builder *b = k->b;
    const kw_flat_dims *along_k = &k->plan->k;
    kw_gpu_point *from = kw_point_like(k->origin);
    kw_point_move(b, from, slow,
                  kw_clamp_index(b, position, slow->length,
                                 slow == along_k ? kw_gemm_k_step(k) : k->tile->side));
    kw_take_share(b, from, fast,
                  (kw_line_share){first, kw_build_index(b, 0), kw_known(1),
                                  fast == along_k ? kw_gemm_k_step(k) : k->tile->side},
                  (kw_gpu_points){points, KW_QUAD});
}

static MlirValue fetch(const kw_gemm_kernel *k, int operand, int nth, MlirValue start) {
    kw_builder *b = k->b;
    const kw_gemm_operand *f = &k->operands[operand];
    MlirValue row, slot, lanes[KW_QUAD];
    find_in_slab(k, operand, nth, &row, &slot);
    MlirValue first = kw_scaled(b, slot, KW_QUAD);
    kw_gpu_point *points[KW_QUAD];
    if (f->along_k)
        take_neighbours(k, f->line, kw_plus(b, f->corner, row), &k->plan->k,
                        kw_plus(b, start, first), points);
    else
        take_neighbours(k, &k->plan->k, kw_plus(b, start, row), f->line,
                        kw_plus(b, f->corner, first), points);
    for (int lane = 0; lane < KW_QUAD; lane++)
        lanes[lane] = kw_select(b, kw_predicate_value(b, points[lane]->inside),
                                kw_point_value(b, points[lane], 0, k->plan->halves[operand]),
                                kw_gemm_padding(b, half_of(k), operand));
    return kw_convert(b, "vector.bitcast", kw_parse_type(b->context, HALF_QUAD),
                      kw_build_quad(b, lanes));
}

static void deposit(const kw_gemm_kernel *k, int operand, int nth, MlirValue quad) {
    MlirValue row, slot;
    find_in_slab(k, operand, nth, &row, &slot);
    KW_BUILD(k->b, "spirv.Store", KW_VALUES(place_in_slab(k, operand, row, slot), quad),
             .attributes = {{"memory_access", shared_access(k->b)}});
}

/* The block's `nth` matrix of an operand, from this step of K on. */
static MlirValue load_matrix(const kw_gemm_kernel *k, const block *own, int operand, MlirValue nth,
                             MlirValue level) {
    kw_builder *b = k->b;
    bool along_k = k->operands[operand].along_k;
    MlirValue position = kw_plus(b, own->corner[operand], kw_times(b, nth, own->shape[operand]));
    MlirValue slot = kw_over(b, along_k ? level : position, kw_build_index(b, KW_QUAD));
    MlirValue first = place_in_slab(k, operand, along_k ? position : level, slot);
    MlirValue stride = kw_build_int(b, kw_int_type(b, 32), slots_of(k, operand) + PADDING);
    return KW_BUILD_VALUE(b, "spirv.KHR.CooperativeMatrixLoad", KW_VALUES(first, stride),
                          KW_TYPES(matrix_type(k, operand)),
                          {{"matrix_layout", layout_of(b, along_k == (operand == LHS))},
                           {"memory_operand", shared_access(b)}});
}

static void multiply(const kw_gemm_kernel *k, kw_carried sums) {
    (void)sums;
    kw_builder *b = k->b;
    const block own = find_block(k);
    kw_scope steps =
        kw_open_index_loop(b, kw_known(k->tile->k), (kw_index){.value = own.shape[K]}, KW_NOTHING);
    kw_scope columns = open_count(b, own.counts[N]);
    MlirValue rhs = load_matrix(k, &own, RHS, columns.index.value, steps.index.value);
    KW_BUILD(b, "spirv.Store",
             KW_VALUES(matrix_in(k, k->rhs_matrices, RHS, columns.index.value, 1), rhs));
    kw_close(b, &columns);

    kw_scope rows = open_count(b, own.counts[M]);
    MlirValue lhs = load_matrix(k, &own, LHS, rows.index.value, steps.index.value);
    columns = open_count(b, own.counts[N]);
    rhs = read_matrix(k, RHS, matrix_in(k, k->rhs_matrices, RHS, columns.index.value, 1));
    MlirValue nth = kw_plus(b, kw_times(b, rows.index.value, own.counts[N]), columns.index.value);
    MlirValue sum = matrix_in(k, k->sum_matrices, SUMS, nth, 2);
    MlirValue more = kw_build_same(b, "spirv.KHR.CooperativeMatrixMulAdd",
                                   KW_VALUES(lhs, rhs, read_matrix(k, SUMS, sum)));
    KW_BUILD(b, "spirv.Store", KW_VALUES(sum, more));
    kw_close(b, &columns);
    kw_close(b, &rows);
    kw_close(b, &steps);
}

/* The subgroup's threads finish the quads of one matrix, which are in `staged` from `first` on. */
static void finish_matrix(const kw_gemm_kernel *k, const block *own, const MlirValue corner[2],
                          MlirValue staged, MlirValue first) {
    kw_builder *b = k->b;
    MlirValue slots = kw_over(b, own->shape[N], kw_build_index(b, KW_QUAD));
    kw_index quads = {.value = kw_times(b, own->shape[M], slots)};
    kw_scope loop =
        kw_open_index_loop(b, quads, (kw_index){.value = own->subgroup_size}, KW_NOTHING);
    MlirValue nth = kw_plus(b, loop.index.value, kw_build_builtin(b, "gpu.lane_id"));
    kw_scope guard = kw_open_if(b, kw_when(kw_build_compare(b, "ult", nth, quads.value)));
    MlirValue sums = KW_BUILD_VALUE(
        b, "spirv.Load", KW_VALUES(shared_element(b, staged, SUM_QUAD, kw_plus(b, first, nth))),
        KW_TYPES(kw_parse_type(b->context, SUM_QUAD)), {{"memory_access", shared_access(b)}});
    kw_gpu_point *points[KW_QUAD];
    take_neighbours(k, k->operands[LHS].line, kw_plus(b, corner[M], kw_over(b, nth, slots)),
                    k->operands[RHS].line,
                    kw_plus(b, corner[N], kw_scaled(b, kw_modulo(b, nth, slots), KW_QUAD)), points);
    kw_gemm_finish(k, points, sums);
    kw_close(b, &guard);
    kw_close(b, &loop);
}

static void finish(const kw_gemm_kernel *k, const block *own) {
    enum { QUADS_A_THREAD = KW_MOST_MATRIX_SUMS / KW_QUAD };
    kw_builder *b = k->b;
    MlirValue staged = build_shared(b, "sums", SUM_QUAD, k->tile->threads * QUADS_A_THREAD);
    MlirValue first = kw_times(b, kw_build_builtin(b, "gpu.subgroup_id"),
                               kw_scaled(b, own->subgroup_size, QUADS_A_THREAD));
    MlirValue stride = as_word(b, kw_over(b, own->shape[N], kw_build_index(b, KW_QUAD)));
    kw_scope loop = open_count(b, kw_times(b, own->counts[M], own->counts[N]));
    MlirValue sums = read_matrix(k, SUMS, matrix_in(k, k->sum_matrices, SUMS, loop.index.value, 1));
    KW_BUILD(b, "spirv.KHR.CooperativeMatrixStore",
             KW_VALUES(shared_element(b, staged, SUM_QUAD, first), sums, stride),
             .attributes = {{"matrix_layout", layout_of(b, true)},
                            {"memory_operand", shared_access(b)}});
    build_barrier(b, "Subgroup");
    MlirValue corner[2];
    for (int i = M; i <= N; i++) {
        MlirValue nth = (i ? kw_modulo : kw_over)(b, loop.index.value, own->counts[N]);
        corner[i] = kw_plus(b, kw_plus(b, k->operands[i].corner, own->corner[i]),
                            kw_times(b, nth, own->shape[i]));
    }
    finish_matrix(k, own, corner, staged, first);
    build_barrier(b, "Subgroup");
    kw_close(b, &loop);
}

void kw_gemm_with_matrices(kw_gemm_kernel *k) {
    kw_builder *b = k->b;
    for (int i = M; i <= N; i++) {
        int rows = k->operands[i].along_k ? k->tile->side : k->tile->k;
        k->operands[i].slab =
            build_shared(b, i ? "rhs" : "lhs", HALF_QUAD, rows * (slots_of(k, i) + PADDING));
    }
    k->sum_matrices = build_matrices(k, SUMS, MOST_BLOCK_SUMS);
    k->rhs_matrices = build_matrices(k, RHS, MOST_BLOCK_COLUMNS);

    const block own = find_block(k);
    MlirValue zeros = kw_build_typed(b, "spirv.CompositeConstruct", matrix_type(k, SUMS),
                                     KW_VALUES(kw_gemm_padding(b, mlirF32TypeGet(b->context), 0)));
    kw_scope loop = open_count(b, kw_times(b, own.counts[M], own.counts[N]));
    KW_BUILD(b, "spirv.Store",
             KW_VALUES(matrix_in(k, k->sum_matrices, SUMS, loop.index.value, 1), zeros));
    kw_close(b, &loop);

    MlirType quad = kw_parse_type(b->context, HALF_QUAD);
    kw_gemm_walk_k(k, &(kw_gemm_steps){fetch, deposit, barrier, multiply, quad}, KW_NOTHING);
    finish(k, &own);
}
