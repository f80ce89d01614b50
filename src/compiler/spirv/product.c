/* Contractions, as tiled products of matrices. All the dimensions that only the left factor has are
 * taken as one, and likewise the right's and the reductions, so a convolution is a product too.
 *
 * A workgroup computes a square tile of the result, and each thread a few rows and columns of it in
 * registers. The factors pass through workgroup memory a slab at a time, and the next slab is on
 * its way to registers while this one is multiplied.
 *
 * A slab holds vectors of four, since reading those is what makes the inner loop fast. The four are
 * a quarter of a tile apart, not adjacent. So neighbouring threads still touch neighbouring
 * elements of the arrays, one at a time, and no shape, stride or alignment is a special case. */
#include "compiler/spirv/group.h"
#include "compiler/spirv/layout.h"

enum { QUAD = KW_MAX_LANES, MOST_QUADS = 2, MOST_FETCHED = 4, UNROLLING = 4, NEVER = -1 };

/* Largest first. A tile's side is `side` * `quads` * QUAD. */
static const struct tiling {
    int side;          /* of the square of threads */
    int quads;         /* that a thread has of the rows, and of the columns */
    int depth;         /* of a slab of 32-bit elements */
    int fewest_tiles;  /* that fill a large GPU */
    bool for_software; /* however few: that device's time goes to loads, and two quads halve them */
} tilings[] = {
    {16, 2, 8, 192, true},
    {16, 1, 16, 96},
    {8, 2, 16, NEVER, true},
    {8, 1, 32, 0},
};

typedef struct factor {
    int node;
    kw_line line;     /* the dimensions that it alone has */
    bool deep;        /* it is contiguous along the depth */
    MlirValue corner; /* of the tile, along `line` */
    MlirValue own;    /* this thread's first quad in a row of the slab */
    MlirValue slab;
} factor;

typedef struct kernel {
    kw_arena *arena;
    kw_builder *b;
    const kw_group *group;
    MlirType type, quad;
    factor factors[2];
    kw_line batch, depth;

    int side, quads, slab_depth;
    int slots;   /* quads in a row of a slab */
    int fetched; /* quads of a slab that each thread brings */
    MlirValue thread;
    kw_spot *origin;
} kernel;

/* What the main loop carries. */
typedef struct state {
    MlirValue items[QUAD * MOST_QUADS * MOST_QUADS + 2 * MOST_FETCHED];
    size_t count;
    MlirValue *sums, *incoming;
} state;

static int tile_side(const struct tiling *tiling) {
    return tiling->side * tiling->quads * QUAD;
}

static MlirValue zero(const kernel *k, MlirType type) {
    return mlirTypeIsAFloat(k->type) ? kw_build_float(k->b, type, 0) : kw_build_int(k->b, type, 0);
}

/* One more than is needed, so that a column of a slab lies in different banks. */
static int row_pitch(const kernel *k) {
    return k->slots + 1;
}

/* Where in a slab this thread's `nth` quad goes. */
static void find_cell(const kernel *k, const factor *f, int nth, MlirValue *level,
                      MlirValue *slot) {
    kw_builder *b = k->b;
    int fast = f->deep ? k->slab_depth : k->slots;
    MlirValue divisor = kw_build_index(b, fast);
    *(f->deep ? level : slot) = kw_modulo(b, k->thread, divisor);
    *(f->deep ? slot : level) =
        kw_shifted(b, kw_over(b, k->thread, divisor), nth * (k->side * k->side / fast));
}

static kw_bounded position_in(const kernel *k, const factor *f, MlirValue slot, int lane) {
    MlirValue index = kw_shifted(k->b, kw_plus(k->b, f->corner, slot), lane * k->slots);
    return kw_bound(k->b, index, f->line.length, k->slots * QUAD);
}

/* Loads this thread's share of the slabs that begin at `start`. Past the depth's end is zero. */
static void fetch(const kernel *k, MlirValue start, MlirValue *incoming) {
    kw_builder *b = k->b;
    for (const factor *f = k->factors; f < k->factors + 2; f++) {
        for (int nth = 0; nth < k->fetched; nth++) {
            MlirValue level, slot, lanes[QUAD];
            find_cell(k, f, nth, &level, &slot);
            kw_bounded deep = kw_bound(b, kw_plus(b, start, level), k->depth.length, k->slab_depth);
            for (int lane = 0; lane < QUAD; lane++) {
                kw_spot *spot = kw_spot_like(k->arena, k->origin);
                kw_spot_move(b, spot, &f->line, position_in(k, f, slot, lane));
                kw_spot_move(b, spot, &k->depth, deep);
                lanes[lane] =
                    kw_select(b, kw_predicate_value(b, deep.inside),
                              kw_spot_value(b, k->group, spot, 0, f->node), zero(k, k->type));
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
    MlirValue any = kw_build_compare(b, "ne", kw_index_of(b, k->depth.length), start);
    kw_scope choice = kw_open_choice(b, (kw_predicate){.value = any}, k->quad, quads);
    fetch(k, start, incoming);
    kw_otherwise(b, &choice);
    KW_EACH (quad, &quads)
        *quad = zero(k, k->quad);
    kw_close(b, &choice);
}

static void deposit(const kernel *k, const MlirValue *incoming) {
    for (const factor *f = k->factors; f < k->factors + 2; f++) {
        for (int nth = 0; nth < k->fetched; nth++) {
            MlirValue level, slot;
            find_cell(k, f, nth, &level, &slot);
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
        const factor *f = &k->factors[i];
        MlirValue first = kw_plus(b, kw_scaled(b, level, row_pitch(k)), f->own);
        for (int nth = 0; nth < k->quads; nth++)
            quads[i][nth] = kw_load_flat(b, f->slab, kw_shifted(b, first, nth * k->side));
    }
    for (int row = 0; row < k->quads * QUAD; row++) {
        MlirValue left = kw_lane(b, quads[0][row / QUAD], row % QUAD);
        for (int nth = 0; nth < k->quads; nth++, sum++)
            *sum = multiply_add(k, left, quads[1][nth], *sum);
    }
}

/* Unrolling all of this would take the software device seconds to compile. */
static void multiply_slabs(const kernel *k, kw_carried sums) {
    kw_scope loop = kw_open_index_loop(k->b, kw_known(k->slab_depth), UNROLLING, sums);
    for (int i = 0; i < UNROLLING; i++)
        multiply_level(k, kw_shifted(k->b, loop.index.value, i), sums.items);
    kw_close(k->b, &loop);
}

static void finish(const kernel *k, const MlirValue *sums) {
    kw_builder *b = k->b;
    const kw_group *group = k->group;
    int count = k->quads * QUAD;
    for (int row = 0; row < count; row++) {
        kw_spot *spots[MOST_QUADS * QUAD];
        for (int column = 0; column < count; column++) {
            kw_spot *spot = spots[column] = kw_spot_like(k->arena, k->origin);
            for (int i = 0; i < 2; i++) {
                const factor *f = &k->factors[i];
                int nth = i ? column : row;
                MlirValue slot = kw_shifted(b, f->own, nth / QUAD * k->side);
                kw_spot_move(b, spot, &f->line, position_in(k, f, slot, nth % QUAD));
            }
            MlirValue sum = kw_lane(b, sums[row * k->quads + column / QUAD], column % QUAD);
            MlirValue start = kw_spot_value(b, group, spot, 0, group->first->outputs[0].start);
            spot->finished[0][0] = kw_build_same(
                b, mlirTypeIsAFloat(k->type) ? "arith.addf" : "arith.addi", KW_VALUES(start, sum));
            for (int phase = 1; phase < group->phase_count; phase++)
                kw_finish_phase(b, group, spot, phase);
        }
        for (int column = 0; column < count; column++)
            kw_store_row(b, group, spots[column]);
    }
}

static kw_index count_tiles(const kernel *k, const struct tiling *tiling) {
    kw_index tiles = k->batch.length;
    for (const factor *f = k->factors; f < k->factors + 2; f++)
        tiles = kw_product_of(k->b, tiles, kw_pieces_of(k->b, f->line.length, tile_side(tiling)));
    return tiles;
}

static void place_thread(kernel *k, const kw_grid *grid) {
    kw_builder *b = k->b;
    MlirValue rest = grid->group, side = kw_build_index(b, k->side);
    k->thread = grid->thread;
    for (factor *f = k->factors + 1; f >= k->factors; f--) {
        MlirValue tiles = kw_index_of(b, kw_pieces_of(b, f->line.length, k->slots * QUAD));
        f->corner = kw_scaled(b, kw_modulo(b, rest, tiles), k->slots * QUAD);
        f->own = (f == k->factors ? kw_over : kw_modulo)(b, grid->thread, side);
        f->slab = kw_build_shared(b, k->quad, k->slab_depth * row_pitch(k));
        rest = kw_over(b, rest, tiles);
    }
    k->origin = kw_spot_like(k->arena, NULL);
    kw_spot_move(b, k->origin, &k->batch, (kw_bounded){rest, kw_known(1)});
}

static void launch(kernel *k, const struct tiling *tiling) {
    kw_builder *b = k->b;
    k->side = tiling->side;
    k->quads = tiling->quads;
    k->slots = k->side * k->quads;
    k->slab_depth = tiling->depth;
    if (kw_bits_of(k->type) == 64 && k->slab_depth * k->slots > k->side * k->side)
        k->slab_depth /= 2;
    k->fetched = k->slab_depth * k->slots / (k->side * k->side);
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, count_tiles(k, tiling), k->side * k->side);
    place_thread(k, &grid);

    state s = {0};
    s.sums = s.items;
    for (int i = 0; i < k->quads * k->quads * QUAD; i++)
        s.items[s.count++] = zero(k, k->quad);
    s.incoming = s.items + s.count;
    s.count += 2 * k->fetched;
    fetch_first(k, s.incoming);

    kw_scope loop =
        kw_open_index_loop(b, k->depth.length, k->slab_depth, (kw_carried){s.items, s.count});
    deposit(k, s.incoming);
    KW_BUILD(b, "gpu.barrier");
    /* The last round fetches its own slab again, which is cheaper than a branch. */
    MlirValue next = kw_shifted(b, loop.index.value, k->slab_depth);
    MlirValue more = kw_build_compare(b, "ult", next, kw_index_of(b, k->depth.length));
    fetch(k, kw_select(b, more, next, loop.index.value), s.incoming);
    multiply_slabs(k, (kw_carried){s.sums, s.incoming - s.sums});
    KW_BUILD(b, "gpu.barrier");
    kw_close(b, &loop);

    finish(k, s.sums);
    kw_close_grid(b, &grid);
}

static kw_predicate exceeds(const kernel *k, kw_index number, int64_t bound) {
    return kw_less(k->b, kw_known(bound), kw_index_from(k->b, kw_index_of(k->b, number)));
}

/* Takes the largest tiles that lie mostly inside the result and are enough to fill the device.
 * What is not known now is decided as the program runs. */
static void launch_best(kernel *k, const struct tiling *tiling, kw_predicate software) {
    kw_builder *b = k->b;
    if (tiling == &tilings[KW_COUNT(tilings) - 1]) {
        launch(k, tiling);
        return;
    }
    kw_predicate inside = kw_known(1);
    for (const factor *f = k->factors; f < k->factors + 2; f++)
        inside = kw_both(b, inside, exceeds(k, f->line.length, tile_side(tiling) / 2));
    /* On a GPU, so many sums of 64 bits would not fit in a thread's registers. */
    bool spills = kw_bits_of(k->type) == 64 && tiling->quads > 1;
    kw_predicate enough = tiling->fewest_tiles == NEVER || spills
                              ? kw_known(0)
                              : exceeds(k, count_tiles(k, tiling), tiling->fewest_tiles - 1);
    kw_predicate suits =
        kw_both(b, inside, tiling->for_software ? kw_either(b, enough, software) : enough);
    if (kw_is_known(suits)) {
        suits.constant ? launch(k, tiling) : launch_best(k, tiling + 1, software);
        return;
    }
    kw_scope choice = kw_open_if(b, suits);
    launch(k, tiling);
    kw_otherwise(b, &choice);
    launch_best(k, tiling + 1, tiling->for_software && kw_is(inside, 1) ? kw_known(0) : software);
    kw_close(b, &choice);
}

/* The dimensions that only the right factor has. */
static kw_dims column_dims(const kw_nest *nest, const kw_contraction *contraction) {
    return kw_nest_dims(nest) & ~nest->reductions & ~contraction->row_dims &
           ~nest->nodes.items[contraction->lhs].dims;
}

/* A tile that is nearly all padding wastes more than it saves, and so does a deep product with too
 * few tiles to share out. */
bool kw_repays_tiles(const kw_nest *nest, const kw_contraction *contraction) {
    enum { FEWEST_COLUMNS = 4, DEEP = 64 };
    double results = kw_nest_volume(nest, kw_nest_dims(nest) & ~nest->reductions);
    return kw_nest_volume(nest, column_dims(nest, contraction)) >= FEWEST_COLUMNS &&
           kw_nest_volume(nest, nest->reductions) <= DEEP * results;
}

void kw_launch_product(kw_arena *arena, kw_builder *b, const kw_group *group,
                       const kw_contraction *contraction) {
    const kw_nest *nest = group->first;
    const kw_access *result = nest->outputs[0].access;
    kernel k = {arena,
                b,
                group,
                contraction->type,
                mlirVectorTypeGet(1, (int64_t[]){QUAD}, contraction->type),
                {{contraction->lhs}, {contraction->rhs}}};
    kw_dims left_only = contraction->row_dims;
    kw_dims right_only = column_dims(nest, contraction);
    k.batch = kw_line_along(b, nest, group->rows & ~left_only & ~right_only, result);
    k.depth = kw_line_along(b, nest, group->columns, kw_largest_load(nest, contraction->lhs));
    for (factor *f = k.factors; f < k.factors + 2; f++) {
        const kw_access *load = kw_largest_load(nest, f->node);
        f->line = kw_line_along(b, nest, f == k.factors ? left_only : right_only, result);
        f->deep = load && (group->columns & KW_DIM(kw_fastest_dim(load)));
    }
    launch_best(&k, tilings, kw_is_software(b));
}
