#include "compiler/plan/gpu.h"

#include "compiler/graph/fuse.h"

enum {
    NARROW_BYTES = 32,           /* as for kw_is_gemm */
    FEW_POINTS = 64 * 1024,      /* below this, more threads are better than more points each */
    ENOUGH_THREADS = 128 * 1024, /* to keep a large GPU busy */
    COLUMNS_A_LANE = 16,         /* that repay the joining of the lanes */
    WARP = 32,
    DYNAMIC_COLUMNS = 4096,
    LONG_ROW = 32 * 1024,
    NEVER = -1,
};

/* Largest first. The first that suits is taken, and the last suits everything. */
static const struct tiling {
    int side, quads, k; /* as in kw_gpu_tile, for 32-bit elements */
    int fewest_tiles;   /* that fill a large GPU */
    bool for_software; /* however few: that device's time goes to loads, and two quads halve them */
} tilings[] = {{16, 2, 8, 192, true}, {16, 1, 16, 96}, {8, 2, 16, NEVER, true}, {8, 1, 32, 0}};

/* A dimension that the access does not depend on counts as the slowest. */
static uint64_t stride_along(const kw_access *access, int dim) {
    return (uint64_t)(access ? llabs(kw_access_stride(access, dim, NULL)) : 0) - 1;
}

/* In the order of `guide`'s strides, so that neighbouring threads touch neighbouring elements. */
static kw_flat_dims flatten(kw_builder *b, const kw_nest *nest, kw_dims dims,
                            const kw_access *guide) {
    kw_flat_dims flat = {.length = kw_known(1)};
    KW_EACH_DIM (dim, dims) {
        int slot = flat.count++;
        for (; slot && stride_along(guide, flat.dims[slot - 1]) < stride_along(guide, dim); slot--)
            flat.dims[slot] = flat.dims[slot - 1];
        flat.dims[slot] = dim;
        flat.length = kw_multiply(b, flat.length, nest->extents[dim]);
    }
    return flat;
}

static int fastest_dim(const kw_access *access) {
    int fastest = 0;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        if (stride_along(access, dim) < stride_along(access, fastest))
            fastest = dim;
    return fastest;
}

/* The load with the most elements among those that `node` needs, or NULL. */
static const kw_access *largest_load(const kw_nest *nest, int node) {
    kw_accesses loads = kw_node_loads(nest, node);
    const kw_access *largest = NULL;
    KW_EACH (load, &loads)
        if (!largest || kw_nest_volume(nest, kw_access_dims(*load)) >
                            kw_nest_volume(nest, kw_access_dims(largest)))
            largest = *load;
    return largest;
}

/* The dimension along which the main load is contiguous, if the output is not; or KW_NONE. */
static int transposed_dim(const kw_group *group) {
    const kw_nest *nest = group->first;
    const kw_access *load = largest_load(nest, nest->outputs[0].value);
    if (!load || kw_access_dims(load) != group->rows || !group->rows)
        return KW_NONE;
    int dim = fastest_dim(load);
    bool transposes = dim != fastest_dim(nest->outputs[0].access);
    return transposes && kw_estimate_of(nest->extents[dim]) >= KW_SQUARE / 2 ? dim : KW_NONE;
}

static void plan_pointwise(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    bool few = !kw_nest_may_exceed(nest, p->group.rows, FEW_POINTS);
    int across = few ? KW_NONE : transposed_dim(&p->group);
    kw_dims columns = across == KW_NONE ? 0 : KW_DIM(across);
    p->points = few ? 1 : KW_MOST_POINTS;
    p->columns = flatten(b, nest, columns, NULL);
    p->rows = flatten(b, nest, p->group.rows & ~columns, nest->outputs[0].access);
}

static bool is_reorderable(const kw_nest *nest) {
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].start != KW_NONE && !nest->outputs[i].combiner)
            return false;
    return true;
}

static double volume_or(const kw_nest *nest, kw_dims dims, double dynamic) {
    return kw_nest_is_static(nest, dims) ? kw_nest_volume(nest, dims) : dynamic;
}

static kw_row_lanes choose_lanes(const kw_nest *nest, bool reorderable) {
    const kw_access *load = largest_load(nest, nest->outputs[0].value);
    double rows = volume_or(nest, ~nest->reductions, ENOUGH_THREADS / 256.0);
    double columns = volume_or(nest, nest->reductions, DYNAMIC_COLUMNS);
    bool adjoin = !load || (nest->reductions & KW_DIM(fastest_dim(load))) || rows < WARP / 4.0;
    if (!reorderable)
        return (kw_row_lanes){1, adjoin};
    int lanes = 1, most = KW_GROUP_THREADS / (adjoin ? 1 : rows < WARP ? WARP / 4 : WARP);
    if (adjoin && columns >= WARP)
        for (lanes = WARP / 4; lanes < most && lanes * COLUMNS_A_LANE < columns;)
            lanes *= 2;
    while (lanes < most && rows * lanes < ENOUGH_THREADS && lanes * KW_UNROLLED_COLUMNS < columns)
        lanes *= 2;
    return (kw_row_lanes){lanes, adjoin};
}

/* Rows that are too few to fill a device are each shared among workgroups. */
static int count_splits(const kw_nest *nest) {
    if (!is_reorderable(nest) || !kw_nest_is_static(nest, ~nest->reductions))
        return 1;
    int lanes = choose_lanes(nest, true).count, splits = 2;
    double threads = kw_nest_volume(nest, ~nest->reductions) * lanes;
    double columns = volume_or(nest, nest->reductions, 1e9);
    if (threads >= ENOUGH_THREADS / 8.0 || columns * KW_GROUP_THREADS / lanes < LONG_ROW)
        return 1;
    while (threads * splits < 2 * ENOUGH_THREADS && splits * lanes * COLUMNS_A_LANE < columns)
        splits *= 2;
    return splits;
}

static void plan_reduction(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    bool reorderable = true;
    for (int i = 0; i < p->group.phase_count; i++)
        reorderable &= is_reorderable(p->group.phases[i].nest);
    p->lanes = choose_lanes(nest, reorderable);
    p->joining = (kw_row_lanes){KW_MIN(p->splits, KW_GROUP_THREADS), true};

    /* The terms of a reduction that cannot be reordered come in the order of the source's loops. */
    const kw_access *load = largest_load(nest, nest->outputs[0].value);
    p->rows = flatten(b, nest, p->group.rows, p->lanes.adjoin ? nest->outputs[0].access : load);
    p->columns = flatten(b, nest, p->group.columns, reorderable ? load : NULL);

    kw_row_lanes *last = p->splits > 1 ? &p->joining : &p->lanes;
    kw_index columns = p->splits > 1 ? kw_known(p->splits) : p->columns.length;
    kw_index each = kw_ceil_divide(NULL, columns, last->count);
    last->held = kw_is_known(each) && each.constant <= KW_MOST_HELD ? (int)each.constant : 0;
}

/* The dimensions that only the RHS has. */
static kw_dims column_dims(const kw_nest *nest) {
    return kw_nest_dims(nest) & ~nest->reductions & ~nest->contraction.row_dims &
           ~nest->nodes.items[nest->contraction.lhs].dims;
}

/* A tile that is nearly all padding wastes more than it saves, and so does a long K with too few
 * tiles to share out. */
static bool repays_tiles(const kw_nest *nest) {
    enum { FEWEST_COLUMNS = 4, LONG = 64 };
    return kw_is_gemm(nest, NARROW_BYTES) &&
           kw_nest_volume(nest, column_dims(nest)) >= FEWEST_COLUMNS &&
           kw_nest_volume(nest, nest->reductions) <= LONG * kw_nest_volume(nest, ~nest->reductions);
}

/* The largest that lie mostly inside the result and are enough to fill the device. */
static void choose_tiles(kw_builder *b, kw_kernel_plan *p) {
    _Static_assert(KW_COUNT(tilings) <= KW_MAX_TILINGS, "raise KW_MAX_TILINGS");
    bool wide = kw_bytes_of(p->group.first->contraction.type) == 8;
    kw_predicate software = kw_is_software(b), suits = kw_known(0);
    for (const struct tiling *t = tilings; !kw_is(suits, 1); t++) {
        kw_index side = kw_known(t->side * t->quads * KW_QUAD), count = p->batch.length;
        kw_predicate inside = kw_known(1);
        for (int i = 0; i < 2; i++) {
            kw_index length = i ? p->columns.length : p->rows.length;
            inside = kw_both(b, inside, kw_less(b, kw_known(side.constant / 2), length));
            count = kw_multiply(b, count, kw_divide_up(b, length, side));
        }
        /* On a GPU, so many sums of 64 bits would not fit in a thread's registers. */
        bool never = t->fewest_tiles == NEVER || (wide && t->quads > 1);
        suits = never ? kw_known(0) : kw_less(b, kw_known(t->fewest_tiles - 1), count);
        suits = kw_both(b, inside, t->for_software ? kw_either(b, suits, software) : suits);
        if (t == &tilings[KW_COUNT(tilings) - 1])
            suits = kw_known(1);
        if (t->for_software && kw_is(inside, 1))
            software = kw_known(0);
        int k = wide && t->k * t->quads > t->side ? t->k / 2 : t->k;
        if (!kw_is(suits, 0))
            p->tiles[p->tile_count++] = (kw_gpu_tile){t->side, t->quads, k, count, suits};
    }
}

static void plan_gemm(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    const kw_contraction *c = &nest->contraction;
    const kw_access *result = nest->outputs[0].access;
    p->batch = flatten(b, nest, p->group.rows & ~c->row_dims & ~column_dims(nest), result);
    p->k = flatten(b, nest, nest->reductions, largest_load(nest, c->lhs));
    p->rows = flatten(b, nest, c->row_dims, result);
    p->columns = flatten(b, nest, column_dims(nest), result);
    for (int i = 0; i < 2; i++) {
        const kw_access *load = largest_load(nest, i ? c->rhs : c->lhs);
        p->along_k[i] = load && (nest->reductions & KW_DIM(fastest_dim(load)));
    }
    choose_tiles(b, p);
}

void kw_fuse_for_gpu(const kw_nest_run *run) {
    kw_fuse_elementwise(&run->unit->arena, NARROW_BYTES, run->nests);
    kw_attach_epilogues(&run->unit->arena, NARROW_BYTES, run->nests);
}

kw_kernel_plan kw_plan_kernel(const kw_nest_run *run, kw_builder *b, size_t *next) {
    const kw_nest *nest = run->nests->items[*next];
    kw_kernel_plan p = {!nest->reductions    ? KW_POINTWISE
                        : repays_tiles(nest) ? KW_TILED_GEMM
                                             : KW_REDUCTION};
    p.splits = p.kind == KW_REDUCTION ? count_splits(nest) : 1;
    p.group =
        kw_gather_group(&run->unit->arena, run->nests, next, p.kind == KW_REDUCTION, p.splits > 1);
    (p.kind == KW_POINTWISE   ? plan_pointwise
     : p.kind == KW_REDUCTION ? plan_reduction
                              : plan_gemm)(b, &p);
    return p;
}
