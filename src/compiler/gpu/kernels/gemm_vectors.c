/* A tile whose threads stand in a square, and each keep a few rows and columns of it in registers.
 *
 * A slab has a row for each step of K, and holds vectors of four, since reading those is what makes
 * the inner loop fast. The four are a share (kernels.h) of the tile's side. */
#include "compiler/gpu/kernels/gemm.h"

enum { MOST_QUADS = 2, UNROLLING = 4 };

static MlirType type_of(const kw_gemm_kernel *k) {
    return k->plan->group.first->contraction.type;
}

/* Quads in a row of a slab. */
static int slots_of(const kw_gemm_kernel *k) {
    return k->tile->side / KW_QUAD;
}

/* Threads along a side of their square. */
static int side_of(const kw_gemm_kernel *k) {
    return 1 << __builtin_ctz(k->tile->threads) / 2;
}

/* The quads that a thread has of the rows, and of the columns. */
static int quads_of(const kw_gemm_kernel *k) {
    return slots_of(k) / side_of(k);
}

/* A row has one more than is needed, so that a column of a slab lies in different banks. */
static MlirValue place_in_slab(const kw_gemm_kernel *k, MlirValue level, MlirValue slot) {
    return kw_plus(k->b, kw_scaled(k->b, level, slots_of(k) + 1), slot);
}

/* The slot of the thread's `nth` quad of rows, or of columns. */
static MlirValue own_slot(const kw_gemm_kernel *k, int operand, int nth) {
    kw_builder *b = k->b;
    MlirValue first = (operand ? kw_modulo : kw_over)(b, k->thread, kw_build_index(b, side_of(k)));
    return kw_shifted(b, first, (int64_t)nth * side_of(k));
}

/* Where in a slab the `nth` quad that this thread brings goes. */
static void find_in_slab(const kw_gemm_kernel *k, int operand, int nth, MlirValue *level,
                         MlirValue *slot) {
    kw_builder *b = k->b;
    bool along_k = k->operands[operand].along_k;
    int fast = along_k ? k->tile->k : slots_of(k);
    MlirValue divisor = kw_build_index(b, fast);
    *(along_k ? level : slot) = kw_modulo(b, k->thread, divisor);
    *(along_k ? slot : level) =
        kw_shifted(b, kw_over(b, k->thread, divisor), (int64_t)nth * (k->tile->threads / fast));
}

static void take_slot(const kw_gemm_kernel *k, const kw_gpu_point *from, int operand,
                      MlirValue slot, kw_gpu_point **points) {
    const kw_gemm_operand *f = &k->operands[operand];
    kw_take_share(k->b, from, f->line,
                  (kw_line_share){f->corner, slot, kw_known(slots_of(k)), k->tile->side},
                  (kw_gpu_points){points, KW_QUAD});
}

static MlirValue fetch(const kw_gemm_kernel *k, int operand, int nth, MlirValue start) {
    kw_builder *b = k->b;
    const kw_contraction *c = &k->plan->group.first->contraction;
    MlirValue level, slot, lanes[KW_QUAD];
    find_in_slab(k, operand, nth, &level, &slot);
    kw_bounded within =
        kw_clamp_index(b, kw_plus(b, start, level), k->plan->k.length, kw_gemm_k_step(k));
    kw_gpu_point *step = kw_point_like(k->origin), *points[KW_QUAD];
    kw_point_move(b, step, &k->plan->k, within);
    take_slot(k, step, operand, slot, points);
    for (int lane = 0; lane < KW_QUAD; lane++)
        lanes[lane] = kw_select(b, kw_predicate_value(b, within.inside),
                                kw_point_value(b, points[lane], 0, operand ? c->rhs : c->lhs),
                                kw_gemm_padding(b, c->type, operand));
    return kw_build_quad(b, lanes);
}

static void deposit(const kw_gemm_kernel *k, int operand, int nth, MlirValue quad) {
    MlirValue level, slot;
    find_in_slab(k, operand, nth, &level, &slot);
    kw_store_flat(k->b, quad, k->operands[operand].slab, place_in_slab(k, level, slot));
}

static void barrier(kw_builder *b) {
    KW_BUILD(b, "gpu.barrier");
}

static MlirValue multiply_add(kw_builder *b, MlirValue scalar, MlirValue quad, MlirValue sum) {
    MlirValue spread = kw_convert(b, "vector.broadcast", mlirValueGetType(quad), scalar);
    if (mlirTypeIsAFloat(mlirValueGetType(scalar)))
        return kw_build_same(b, "vector.fma", KW_VALUES(spread, quad, sum));
    return kw_plus(b, kw_times(b, spread, quad), sum);
}

static void multiply_level(const kw_gemm_kernel *k, MlirValue level, MlirValue *sum) {
    kw_builder *b = k->b;
    MlirValue quads[2][MOST_QUADS] = {0};
    for (int i = 0; i < 2; i++)
        for (int nth = 0; nth < quads_of(k); nth++)
            quads[i][nth] =
                kw_load_flat(b, k->operands[i].slab, place_in_slab(k, level, own_slot(k, i, nth)));
    for (int row = 0; row < quads_of(k) * KW_QUAD; row++) {
        MlirValue lhs = kw_lane(b, quads[0][row / KW_QUAD], row % KW_QUAD);
        for (int nth = 0; nth < quads_of(k); nth++, sum++)
            *sum = multiply_add(b, lhs, quads[1][nth], *sum);
    }
}

/* Unrolling all of this would take the software device seconds to compile. */
static void multiply(const kw_gemm_kernel *k, kw_carried sums) {
    kw_scope loop = kw_open_index_loop(k->b, kw_known(k->tile->k), kw_known(UNROLLING), sums);
    for (int i = 0; i < UNROLLING; i++)
        multiply_level(k, kw_shifted(k->b, loop.index.value, i), sums.items);
    kw_close(k->b, &loop);
}

static void finish(const kw_gemm_kernel *k, const MlirValue *sums) {
    for (int down = 0; down < quads_of(k); down++) {
        kw_gpu_point *rows[KW_QUAD], *points[KW_QUAD];
        take_slot(k, k->origin, 0, own_slot(k, 0, down), rows);
        for (int row = 0; row < KW_QUAD; row++) {
            for (int along = 0; along < quads_of(k); along++) {
                take_slot(k, rows[row], 1, own_slot(k, 1, along), points);
                kw_gemm_finish(k, points, *sums++);
            }
        }
    }
}

void kw_gemm_with_vectors(kw_gemm_kernel *k) {
    MlirType quad = kw_vector_of(type_of(k), KW_QUAD);
    for (int i = 0; i < 2; i++)
        k->operands[i].slab = kw_build_shared(k->b, quad, (int64_t)k->tile->k * (slots_of(k) + 1));
    MlirValue items[KW_QUAD * MOST_QUADS * MOST_QUADS];
    kw_carried sums = {items, (size_t)KW_QUAD * quads_of(k) * quads_of(k)};
    KW_EACH (sum, &sums)
        *sum = kw_gemm_padding(k->b, quad, 0);
    kw_gemm_walk_k(k, &(kw_gemm_steps){fetch, deposit, barrier, multiply, quad}, sums);
    finish(k, items);
}
