/* Contractions, as tiled GEMMs. All the dimensions that only the LHS has are taken as one, and
 * likewise the RHS's and the reductions, K, so a convolution is a GEMM too.
 *
 * A workgroup computes a square tile of the result, and each thread a few rows and columns of it in
 * registers. The operands pass through workgroup memory a slab at a time, and the next slab is on
 * its way to registers while this one is multiplied.
 *
 * A slab holds vectors of four, since reading those is what makes the inner loop fast. The four are
 * a quarter of a tile apart, not adjacent. So neighbouring threads still touch neighbouring
 * elements of the arrays, one at a time, and no shape, stride or alignment is a special case. */
#include "compiler/gpu/kernels/kernels.h"

enum { QUAD = KW_QUAD, MOST_QUADS = 2, MOST_FETCHED = 4, UNROLLING = 4 };

typedef struct operand {
    int node;
    kw_flat_dims line; /* the dimensions that it alone has */
    bool along_k;      /* it is contiguous along K */
    MlirValue corner;  /* of the tile, along `line` */
    MlirValue own;     /* this thread's first quad in a row of the slab */
    MlirValue slab;
} operand;

typedef struct kernel {
    const kw_gpu_point *start;
    kw_builder *b;
    const kw_kernel_plan *plan;
    MlirType type, quad;
    operand operands[2];

    int side, quads, slab_k;
    int slots;   /* quads in a row of a slab */
    int fetched; /* quads of a slab that each thread brings */
    MlirValue thread;
    kw_gpu_point *origin;
} kernel;

/* What the main loop carries. */
typedef struct state {
    MlirValue items[QUAD * MOST_QUADS * MOST_QUADS + 2 * MOST_FETCHED];
    size_t count;
    MlirValue *sums, *incoming;
} state;

/* One more than is needed, so that a column of a slab lies in different banks. */
static int row_pitch(const kernel *k) {
    return k->slots + 1;
}

/* Where in a slab this thread's `nth` quad goes. */
static void find_in_slab(const kernel *k, const operand *f, int nth, MlirValue *level,
                         MlirValue *slot) {
    kw_builder *b = k->b;
    int fast = f->along_k ? k->slab_k : k->slots;
    MlirValue divisor = kw_build_index(b, fast);
    *(f->along_k ? level : slot) = kw_modulo(b, k->thread, divisor);
    *(f->along_k ? slot : level) =
        kw_shifted(b, kw_over(b, k->thread, divisor), nth * (k->side * k->side / fast));
}

static kw_bounded position_in(const kernel *k, const operand *f, MlirValue slot, int lane) {
    MlirValue index = kw_shifted(k->b, kw_plus(k->b, f->corner, slot), lane * k->slots);
    return kw_clamp_index(k->b, index, f->line.length, k->slots * QUAD);
}

/* Loads this thread's share of the slabs that begin at `start`. Past the end of K is zero. */
static void fetch(const kernel *k, MlirValue start, MlirValue *incoming) {
    kw_builder *b = k->b;
    for (const operand *f = k->operands; f < k->operands + 2; f++) {
        for (int nth = 0; nth < k->fetched; nth++) {
            MlirValue level, slot, lanes[QUAD];
            find_in_slab(k, f, nth, &level, &slot);
            kw_bounded within =
                kw_clamp_index(b, kw_plus(b, start, level), k->plan->k.length, k->slab_k);
            for (int lane = 0; lane < QUAD; lane++) {
                kw_gpu_point *point = kw_point_like(k->origin);
                kw_point_move(b, point, &f->line, position_in(k, f, slot, lane));
                kw_point_move(b, point, &k->plan->k, within);
                lanes[lane] = kw_select(b, kw_predicate_value(b, within.inside),
                                        kw_point_value(b, point, 0, f->node), kw_zeros(b, k->type));
            }
            *incoming++ =
                kw_build_typed(b, "vector.from_elements", k->quad, (kw_values){lanes, QUAD});
        }
    }
}

static void fetch_first(const kernel *k, MlirValue *incoming) {
    kw_builder *b = k->b;
    kw_carried quads = {incoming, 2 * k->fetched};
    MlirValue start = kw_build_index(b, 0);
    MlirValue any = kw_build_compare(b, "ne", kw_as_index(b, k->plan->k.length), start);
    kw_scope choice = kw_open_choice(b, kw_when(any), k->quad, quads);
    fetch(k, start, incoming);
    kw_otherwise(b, &choice);
    KW_EACH (quad, &quads)
        *quad = kw_zeros(b, k->quad);
    kw_close(b, &choice);
}

static void deposit(const kernel *k, const MlirValue *incoming) {
    for (const operand *f = k->operands; f < k->operands + 2; f++) {
        for (int nth = 0; nth < k->fetched; nth++) {
            MlirValue level, slot;
            find_in_slab(k, f, nth, &level, &slot);
            kw_store_flat(k->b, *incoming++, f->slab,
                          kw_plus(k->b, kw_scaled(k->b, level, row_pitch(k)), slot));
        }
    }
}

static MlirValue multiply_add(const kernel *k, MlirValue scalar, MlirValue quad, MlirValue sum) {
    kw_builder *b = k->b;
    MlirValue spread = kw_build_typed(b, "vector.broadcast", k->quad, KW_VALUES(scalar));
    if (mlirTypeIsAFloat(k->type))
        return kw_build_same(b, "vector.fma", KW_VALUES(spread, quad, sum));
    return kw_plus(b, kw_times(b, spread, quad), sum);
}

static void multiply_level(const kernel *k, MlirValue level, MlirValue *sum) {
    kw_builder *b = k->b;
    MlirValue quads[2][MOST_QUADS] = {0};
    for (int i = 0; i < 2; i++) {
        const operand *f = &k->operands[i];
        MlirValue first = kw_plus(b, kw_scaled(b, level, row_pitch(k)), f->own);
        for (int nth = 0; nth < k->quads; nth++)
            quads[i][nth] = kw_load_flat(b, f->slab, kw_shifted(b, first, nth * k->side));
    }
    for (int row = 0; row < k->quads * QUAD; row++) {
        MlirValue lhs = kw_lane(b, quads[0][row / QUAD], row % QUAD);
        for (int nth = 0; nth < k->quads; nth++, sum++)
            *sum = multiply_add(k, lhs, quads[1][nth], *sum);
    }
}

/* Unrolling all of this would take the software device seconds to compile. */
static void multiply_slabs(const kernel *k, kw_carried sums) {
    kw_scope loop = kw_open_index_loop(k->b, kw_known(k->slab_k), UNROLLING, sums);
    for (int i = 0; i < UNROLLING; i++)
        multiply_level(k, kw_shifted(k->b, loop.index.value, i), sums.items);
    kw_close(k->b, &loop);
}

static void finish(const kernel *k, const MlirValue *sums) {
    kw_builder *b = k->b;
    const kw_group *group = &k->plan->group;
    int count = k->quads * QUAD;
    for (int row = 0; row < count; row++) {
        kw_gpu_point *points[MOST_QUADS * QUAD];
        for (int column = 0; column < count; column++) {
            kw_gpu_point *point = points[column] = kw_point_like(k->origin);
            for (int i = 0; i < 2; i++) {
                const operand *f = &k->operands[i];
                int nth = i ? column : row;
                MlirValue slot = kw_shifted(b, f->own, nth / QUAD * k->side);
                kw_point_move(b, point, &f->line, position_in(k, f, slot, nth % QUAD));
            }
            MlirValue sum = kw_lane(b, sums[row * k->quads + column / QUAD], column % QUAD);
            MlirValue start = kw_point_value(b, point, 0, group->first->outputs[0].start);
            point->finished[0][0] =
                kw_apply(b, mlirTypeIsAFloat(k->type) ? "arith.addf" : "arith.addi", start, sum);
            for (int phase = 1; phase < group->phase_count; phase++)
                kw_finish_phase(b, point, phase);
        }
        for (int column = 0; column < count; column++)
            kw_store_row(b, points[column]);
    }
}

static void place_thread(kernel *k, const kw_grid *grid) {
    kw_builder *b = k->b;
    MlirValue rest = grid->group, side = kw_build_index(b, k->side);
    k->thread = grid->thread;
    for (operand *f = k->operands + 1; f >= k->operands; f--) {
        MlirValue tiles = kw_as_index(b, kw_ceil_divide(b, f->line.length, k->slots * QUAD));
        f->corner = kw_scaled(b, kw_modulo(b, rest, tiles), k->slots * QUAD);
        f->own = (f == k->operands ? kw_over : kw_modulo)(b, grid->thread, side);
        f->slab = kw_build_shared(b, k->quad, k->slab_k * row_pitch(k));
        rest = kw_over(b, rest, tiles);
    }
    k->origin = kw_point_like(k->start);
    kw_point_move(b, k->origin, &k->plan->batch, (kw_bounded){rest, kw_known(1)});
}

static void launch(kernel *k, const kw_gpu_tile *tile) {
    kw_builder *b = k->b;
    k->side = tile->side;
    k->quads = tile->quads;
    k->slots = k->side * k->quads;
    k->slab_k = tile->k;
    k->fetched = k->slab_k * k->slots / (k->side * k->side);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, tile->count, k->side * k->side);
    place_thread(k, &grid);

    state s = {0};
    s.sums = s.items;
    for (int i = 0; i < k->quads * k->quads * QUAD; i++)
        s.items[s.count++] = kw_zeros(b, k->quad);
    s.incoming = s.items + s.count;
    s.count += 2 * k->fetched;
    fetch_first(k, s.incoming);

    kw_scope loop =
        kw_open_index_loop(b, k->plan->k.length, k->slab_k, (kw_carried){s.items, s.count});
    deposit(k, s.incoming);
    KW_BUILD(b, "gpu.barrier");
    /* The last round fetches its own slab again, which is cheaper than a branch. */
    MlirValue next = kw_shifted(b, loop.index.value, k->slab_k);
    MlirValue more = kw_build_compare(b, "ult", next, kw_as_index(b, k->plan->k.length));
    fetch(k, kw_select(b, more, next, loop.index.value), s.incoming);
    multiply_slabs(k, (kw_carried){s.sums, s.incoming - s.sums});
    KW_BUILD(b, "gpu.barrier");
    kw_close(b, &loop);

    finish(k, s.sums);
    kw_close_grid(b, &grid);
}

void kw_launch_gemm(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    const kw_contraction *c = &plan->group.first->contraction;
    kernel k = {origin, b, plan, c->type, kw_vector_of(c->type, QUAD)};
    k.operands[0] = (operand){c->lhs, plan->rows, plan->along_k[0]};
    k.operands[1] = (operand){c->rhs, plan->columns, plan->along_k[1]};
    kw_scope choices[KW_COUNT(plan->tiles)];
    for (int i = 0; i < plan->tile_count; i++) {
        choices[i] = kw_open_if(b, plan->tiles[i].suits);
        launch(&k, &plan->tiles[i]);
        if (i + 1 < plan->tile_count)
            kw_otherwise(b, &choices[i]);
    }
    kw_close_all(b, choices, plan->tile_count);
}
