#include "compiler/plan/gpu.h"

#include "compiler/graph/fuse.h"

enum {
    FEW_POINTS = 64 * 1024,      /* below this, more threads are better than more points each */
    ENOUGH_THREADS = 128 * 1024, /* to keep a large GPU busy */
    FEW_THREADS = ENOUGH_THREADS / 8,
    COLUMNS_A_LANE = 16, /* that repay the joining of the lanes */
    WARP = 32,
    DYNAMIC_COLUMNS = 4096,
    LONG_ROW = 32 * 1024,
    WORKGROUP_MEMORY = 16 * 1024, /* that Vulkan promises */
    SOFTWARE_ARRAY = 128 << 20,   /* bytes, at most, on the device that cuts loops short */
    NEVER = -1,
};

/* Largest first. The first that suits is taken, and the last suits everything. */
static const struct tiling {
    int side, threads, k; /* as in kw_gpu_tile, for 32-bit elements */
    int fewest_tiles;     /* that fill a large GPU; with 0, a result of any shape will do */
    bool for_software;    /* however few: that device's time goes to loads, which these halve */
    bool on_matrices;
} tilings[] = {
    {128, KW_MATRIX_THREADS, KW_MATRIX_SLAB, 96, .on_matrices = true},
    {64, KW_MATRIX_THREADS / 2, KW_MATRIX_SLAB, 0, .on_matrices = true},
    {128, 256, 8, 192, .for_software = true},
    {64, 256, 16, 96},
    {64, 64, 16, NEVER, .for_software = true},
    {32, 64, 32, 0},
};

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

/* Quads must not straddle the ends of the line's last dimension, and some array must gain. */
static void choose_quads(const kw_group *group, kw_flat_dims *line) {
    kw_index extent = group->first->extents[line->dims[KW_MAX(line->count - 1, 0)]];
    if (kw_is_known(extent) && extent.constant % KW_QUAD)
        return;
    for (int i = 0; i < group->phase_count; i++)
        KW_EACH_ACCESS (access, group->phases[i].nest)
            line->in_quads |= kw_moves_quads(group, line, *access);
}

static bool is_transposed(const kw_group *group, const kw_access *load) {
    return load && group->rows && !(group->rows & ~kw_access_dims(load)) &&
           fastest_dim(load) != fastest_dim(group->first->outputs[0].access);
}

/* The dimension along which the main load is contiguous, if the output is not; or KW_NONE. */
static int transposed_dim(const kw_group *group) {
    const kw_nest *nest = group->first;
    const kw_access *load = largest_load(nest, nest->outputs[0].value);
    if (!is_transposed(group, load))
        return KW_NONE;
    int dim = fastest_dim(load);
    return kw_estimate_of(nest->extents[dim]) >= KW_SQUARE / 2 ? dim : KW_NONE;
}

static void choose_staged(kw_kernel_plan *p, int across) {
    const kw_nest *nest = p->group.first;
    int room = WORKGROUP_MEMORY / (KW_SQUARE * (KW_SQUARE + 1));
    KW_EACH (node, &nest->nodes) {
        if (!is_transposed(&p->group, node->access) || fastest_dim(node->access) != across ||
            p->staged_count == KW_MAX_STAGED || kw_bytes_of(node->type) > room)
            continue;
        room -= kw_bytes_of(node->type);
        p->staged[p->staged_count++] = (int)(node - nest->nodes.items);
    }
}

static bool has_narrow_arrays(const kw_nest *nest) {
    bool narrow = true;
    KW_EACH_ACCESS (access, nest)
        narrow &= kw_bytes_of((*access)->view->element) <= 2;
    return narrow;
}

/* How many of a thread's loops' rounds one point may take. */
static int64_t repeats_a_point(const kw_group *group) {
    int64_t repeats = 0;
    for (int i = 0; i < group->phase_count; i++)
        KW_EACH (node, &group->phases[i].nest->nodes)
            repeats += kw_op_is(node->op, "arith.remf") ? KW_REMAINDER_REPEATS : 0;
    return repeats;
}

/* Each plan_ function gives the most rounds that all of one thread's loops may take. */
static kw_index plan_pointwise(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    bool few = !kw_nest_may_exceed(nest, p->group.rows, FEW_POINTS);
    int across = few ? KW_NONE : transposed_dim(&p->group);
    kw_dims columns = across == KW_NONE ? 0 : KW_DIM(across);
    p->points = few ? 1 : !columns && has_narrow_arrays(nest) ? 2 * KW_QUAD : KW_QUAD;
    p->columns = flatten(b, nest, columns, NULL);
    p->rows = flatten(b, nest, p->group.rows & ~columns, nest->outputs[0].access);
    if (columns)
        choose_staged(p, across);
    else if (!few)
        choose_quads(&p->group, &p->rows);
    return kw_known(p->points * repeats_a_point(&p->group));
}

static bool is_reorderable(const kw_nest *nest) {
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].start != KW_NONE && !nest->outputs[i].combiner)
            return nest->argmax.ordering != NULL;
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
        return (kw_row_lanes){kw_known(1), adjoin};
    int lanes = 1, most = KW_GROUP_THREADS / (adjoin ? 1 : rows < WARP ? WARP / 4 : WARP);
    if (adjoin && columns >= WARP)
        for (lanes = WARP / 4; lanes < most && lanes * COLUMNS_A_LANE < columns;)
            lanes *= 2;
    while (lanes < most && rows * lanes < ENOUGH_THREADS && lanes * KW_UNROLLED_COLUMNS < columns)
        lanes *= 2;
    return (kw_row_lanes){kw_known(lanes), adjoin};
}

/* Rows that are too few to fill a device are each shared among workgroups. */
static int count_splits(const kw_nest *nest) {
    if (!is_reorderable(nest) || !kw_nest_is_static(nest, ~nest->reductions))
        return 1;
    int lanes = (int)choose_lanes(nest, true).count.constant, splits = 2;
    double threads = kw_nest_volume(nest, ~nest->reductions) * lanes;
    double columns = volume_or(nest, nest->reductions, 1e9);
    if (threads >= FEW_THREADS || columns * KW_GROUP_THREADS / lanes < LONG_ROW)
        return 1;
    while (threads * splits < 2 * ENOUGH_THREADS && splits * lanes * COLUMNS_A_LANE < columns)
        splits *= 2;
    return splits;
}

/* As kw_choose, which would make i64s of two constants. */
static kw_index choose_index(kw_builder *b, kw_predicate condition, kw_index yes, kw_index no) {
    if (kw_is_known(condition))
        return condition.constant ? yes : no;
    return kw_choose(b, condition, (kw_index){.value = kw_as_index(b, yes)}, no);
}

/* The fewest that take the whole row in one round, so that later phases find it in the cache. */
static kw_index count_dynamic_lanes(kw_builder *b, kw_index columns) {
    kw_index lanes = kw_known(KW_FEWEST_LANES);
    for (int64_t fewer = KW_FEWEST_LANES; fewer < KW_GROUP_THREADS; fewer *= 2)
        lanes = choose_index(b, kw_less(b, kw_known(fewer * KW_UNROLLED_COLUMNS), columns),
                             kw_known(2 * fewer), lanes);
    return lanes;
}

static kw_index count_row_repeats(kw_builder *b, const kw_kernel_plan *p, kw_predicate is_split,
                                  kw_index columns) {
    int64_t a_point = repeats_a_point(&p->group), walks = 0, replays = 0;
    for (const kw_group_phase *phase = p->group.phases;
         phase < p->group.phases + p->group.phase_count; phase++) {
        const kw_argmax *argmax = &phase->nest->argmax;
        walks += phase->has_columns;
        /* A row that holds a NaN is searched again, in order. */
        replays +=
            argmax->ordering && mlirTypeIsAFloat(phase->nest->nodes.items[argmax->term].type);
    }
    /* A row long enough to matter has all the lanes that it may. */
    kw_index rounds =
        kw_ceil_divide(b, columns, p->part_lanes.count.constant * KW_UNROLLED_COLUMNS);
    rounds = choose_index(b, is_split, kw_ceil_divide(b, rounds, p->splits), rounds);
    return kw_add(b, kw_multiply(b, rounds, kw_known(walks * (1 + KW_UNROLLED_COLUMNS * a_point))),
                  kw_multiply(b, columns, kw_known(replays * (1 + a_point))));
}

/* Where the rows are dynamic, the call decides. The second launch can only finish rows. */
static void split_dynamic_rows(kw_builder *b, kw_kernel_plan *p) {
    enum { SPLITS = 128 };
    for (int i = 1; i < p->group.phase_count; i++)
        if (p->group.phases[i].has_columns)
            return;
    int64_t lanes = p->part_lanes.count.constant;
    p->is_split = kw_less(b, kw_known(2 * lanes * SPLITS), p->columns.length);
    if (kw_is(p->is_split, 0))
        return;
    p->is_split =
        kw_both(b, p->is_split, kw_less(b, p->rows.length, kw_known(FEW_THREADS / lanes)));
    p->splits = SPLITS;
}

static bool holds_whole_rows(const kw_group *group, const kw_access *load) {
    kw_dims lacking = group->columns;
    for (int axis = 0; load && load->view->dense && axis < load->view->rank; axis++)
        if (load->subscripts[axis].whole != KW_NONE)
            lacking &= ~KW_DIM(load->subscripts[axis].whole);
    return load && !lacking;
}

static kw_index plan_reduction(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    bool reorderable = true;
    for (int i = 0; i < p->group.phase_count; i++)
        reorderable &= is_reorderable(p->group.phases[i].nest);
    p->lanes = p->part_lanes = choose_lanes(nest, reorderable);

    /* The terms of a reduction that cannot be reordered come in the order of the source's loops. */
    const kw_access *load = largest_load(nest, nest->outputs[0].value);
    p->rows = flatten(b, nest, p->group.rows, p->lanes.adjoin ? nest->outputs[0].access : load);
    p->columns = flatten(b, nest, p->group.columns, reorderable ? load : NULL);
    kw_index columns = p->columns.length;
    if (p->lanes.adjoin &&
        (!kw_is_known(columns) || columns.constant >= KW_QUAD * p->lanes.count.constant))
        choose_quads(&p->group, &p->columns);

    p->is_split = kw_known(p->splits > 1);
    if (reorderable && !kw_is_known(p->rows.length))
        split_dynamic_rows(b, p);
    int joining = KW_MIN(p->splits, KW_GROUP_THREADS);
    p->joining = (kw_row_lanes){kw_known(joining), true, p->splits / joining};

    if (kw_is_known(columns)) {
        kw_index each = kw_ceil_divide(NULL, columns, p->lanes.count.constant);
        each = kw_align_up(NULL, each, p->columns.in_quads ? KW_QUAD : 1);
        p->lanes.held = each.constant <= KW_MOST_HELD ? (int)each.constant : 0;
    } else if (p->lanes.adjoin && reorderable && !kw_is(p->is_split, 1)) {
        p->lanes.count = count_dynamic_lanes(b, columns);
    }
    /* A row that lies in one array is no longer than that can be, which often saves a test. */
    if (!kw_is_known(columns) && holds_whole_rows(&p->group, load)) {
        kw_index longest = kw_known(SOFTWARE_ARRAY / kw_bytes_of(load->view->element));
        kw_index most = count_row_repeats(NULL, p, kw_known(0), longest);
        if (most.constant <= KW_SAFE_REPEATS)
            return most;
    }
    return count_row_repeats(b, p, p->is_split, columns);
}

/* The dimensions that only the RHS has. */
static kw_dims column_dims(const kw_nest *nest) {
    return kw_nest_dims(nest) & ~nest->reductions & ~nest->contraction.row_dims &
           ~nest->nodes.items[nest->contraction.lhs].dims;
}

/* A tile that is nearly all padding wastes more than it saves, the more so beside long dot
 * products. So does a long K with too few tiles to share out. */
static bool repays_tiles(const kw_nest *nest) {
    enum { FEWEST_COLUMNS = 4, NARROW = 8, LONG = 64 };
    if (!nest->contraction.found)
        return false;
    double columns = kw_nest_volume(nest, column_dims(nest));
    double k = kw_nest_volume(nest, nest->reductions);
    return columns >= FEWEST_COLUMNS && (columns > NARROW || k < 2 * LONG) &&
           k <= LONG * kw_nest_volume(nest, ~nest->reductions);
}

/* Whether the device multiplies the operands as matrices. Their products are exact in f32. */
static kw_predicate find_halves(kw_builder *b, kw_kernel_plan *p) {
    const kw_nest *nest = p->group.first;
    const kw_node *nodes = nest->nodes.items;
    for (int i = 0; i < 2; i++) {
        const kw_node *operand = &nodes[i ? nest->contraction.rhs : nest->contraction.lhs];
        if (!kw_op_is(operand->op, "arith.extf") || !mlirTypeIsAF32(operand->type))
            return kw_known(0);
        p->halves[i] = operand->operands[0];
    }
    MlirType half = nodes[p->halves[0]].type;
    if (!kw_is_half(half) || !mlirTypeEqual(half, nodes[p->halves[1]].type))
        return kw_known(0);
    MlirOperation call = kw_build_call(b, "kw_vk_has_matrices",
                                       KW_VALUES(kw_build_index(b, kw_matrix_type_of(half))),
                                       KW_TYPES(kw_int_type(b, 1)));
    return kw_when(mlirOperationGetResult(call, 0));
}

/* Tiles that are too few to fill a device share out their K, if that repays a second launch. */
static void choose_splits(const kw_kernel_plan *p, const struct tiling *t, kw_gpu_tile *tile) {
    enum { SHORTEST_PART = 128, LONGEST_PART = 32 * 1024, MOST_SPLITS = 32, SMALL_SIDE = 64 };
    kw_index k = p->k.length;
    tile->splits = 1;
    tile->k_a_split = k;
    if (!kw_is_known(k) || !kw_is_known(tile->count) || k.constant < 3 * (int64_t)SHORTEST_PART)
        return;
    int64_t wanted = ENOUGH_THREADS / 2 / (tile->count.constant * t->threads);
    if (t->side > SMALL_SIDE || t->for_software)
        wanted = 1;
    wanted = KW_MAX(KW_MIN(wanted, k.constant / SHORTEST_PART), 1 + k.constant / LONGEST_PART);
    if (wanted == 1)
        return;
    tile->k_a_split =
        kw_align_up(NULL, kw_ceil_divide(NULL, k, KW_MIN(wanted, MOST_SPLITS)), tile->k);
    tile->splits = (int)kw_divide_up(NULL, k, tile->k_a_split).constant;
}

/* Each thread keeps a square of sums. */
static bool has_many_sums(const struct tiling *t) {
    return t->side * t->side > t->threads * KW_QUAD * KW_QUAD;
}

/* Whether the tiles lie mostly inside the result, and so many workgroups fill a device. */
static kw_predicate suits_device(kw_builder *b, const kw_kernel_plan *p, const struct tiling *t,
                                 kw_index groups, bool software) {
    if (!t->fewest_tiles)
        return kw_known(1);
    /* On a GPU, so many sums of 64 bits would not fit in a thread's registers. */
    bool spills = kw_bytes_of(p->group.first->contraction.type) == 8 && has_many_sums(t);
    kw_predicate fills = software && t->for_software ? kw_known(1)
                         : t->fewest_tiles == NEVER || spills
                             ? kw_known(0)
                             : kw_less(b, kw_known(t->fewest_tiles - 1), groups);
    kw_index half = kw_known(t->side / 2);
    return kw_both(
        b, fills,
        kw_both(b, kw_less(b, half, p->rows.length), kw_less(b, half, p->columns.length)));
}

static kw_gpu_tile tile_of(kw_builder *b, const kw_kernel_plan *p, const struct tiling *t) {
    bool wide = kw_bytes_of(p->group.first->contraction.type) == 8;
    kw_index count = kw_multiply(b, kw_ceil_divide(b, p->rows.length, t->side),
                                 kw_ceil_divide(b, p->columns.length, t->side));
    kw_gpu_tile tile = {t->side, t->threads, wide && t->k > 8 ? t->k / 2 : t->k, t->on_matrices,
                        .count = kw_multiply(b, p->batch.length, count)};
    choose_splits(p, t, &tile);
    return tile;
}

/* Keeps each tiling that a GPU or a software device may come to. */
static void choose_tiles(kw_builder *b, kw_kernel_plan *p) {
    _Static_assert(KW_COUNT(tilings) <= KW_MAX_TILINGS, "raise KW_MAX_TILINGS");
    kw_predicate software = kw_is_software(b), matrices = find_halves(b, p);
    bool gpu_is_open = true, software_is_open = true;
    for (const struct tiling *t = tilings; gpu_is_open || software_is_open; t++) {
        kw_gpu_tile tile = tile_of(b, p, t);
        kw_index groups = kw_multiply(b, tile.count, kw_known(tile.splits));
        kw_predicate on_gpu = suits_device(b, p, t, groups, false);
        kw_predicate on_software = suits_device(b, p, t, tile.count, true);
        on_gpu = gpu_is_open ? on_gpu : on_software;
        on_software = software_is_open ? on_software : on_gpu;
        bool always = kw_is(on_gpu, 1) && kw_is(on_software, 1);
        tile.suits = always ? kw_known(1)
                            : kw_either(b, kw_both(b, software, on_software),
                                        kw_both(b, kw_not(b, software), on_gpu));
        if (t->on_matrices) {
            tile.suits = kw_both(b, tile.suits, matrices);
            matrices = always ? kw_known(0) : matrices;
        } else {
            gpu_is_open &= !kw_is(on_gpu, 1);
            software_is_open &= !kw_is(on_software, 1);
        }
        if (!kw_is(tile.suits, 0))
            p->tiles[p->tile_count++] = tile;
    }
}

static kw_index plan_gemm(kw_builder *b, kw_kernel_plan *p) {
    enum { MOST_SUMS = 64 };
    const kw_nest *nest = p->group.first;
    const kw_contraction *c = &nest->contraction;
    const kw_access *result = nest->outputs[0].access;
    p->batch = flatten(b, nest, p->group.rows & ~c->row_dims & ~column_dims(nest), result);
    p->k = flatten(b, nest, p->group.columns, largest_load(nest, c->lhs));
    p->rows = flatten(b, nest, p->group.rows & c->row_dims, result);
    p->columns = flatten(b, nest, column_dims(nest), result);
    for (int i = 0; i < 2; i++) {
        const kw_access *load = largest_load(nest, i ? c->rhs : c->lhs);
        p->along_k[i] = load && (nest->reductions & KW_DIM(fastest_dim(load)));
    }
    choose_quads(&p->group, &p->k);
    choose_quads(&p->group, &p->rows);
    choose_quads(&p->group, &p->columns);
    choose_tiles(b, p);

    /* Each step of K takes at most half a round, and two points. */
    kw_index k = p->tiles[0].k_a_split;
    for (int i = 1; i < p->tile_count && kw_is_known(k); i++)
        k = kw_max(NULL, k, p->tiles[i].k_a_split);
    kw_index points = kw_add(b, kw_add(b, k, k), kw_known(2 * (int64_t)MOST_SUMS));
    return kw_add(b, kw_ceil_divide(b, k, 2),
                  kw_multiply(b, points, kw_known(repeats_a_point(&p->group))));
}

static bool wants_padded_copy(const void *context, const kw_nest *reader) {
    (void)context;
    (void)reader;
    return false;
}

/* Every contraction is given its epilogue, which a reduction kernel can take too. */
void kw_fuse_for_gpu(const kw_nest_run *run) {
    kw_arena *arena = &run->unit->arena;
    kw_forward_padding(
        arena, &(kw_padding_rules){.wants_copy = wants_padded_copy, .tests_each_element = true},
        run->nests);
    kw_fuse_elementwise(arena, 0, run->nests);
    kw_attach_epilogues(arena, 0, run->nests);
}

kw_kernel_plan kw_plan_kernel(const kw_nest_run *run, kw_builder *b, size_t *next) {
    const kw_nest *nest = run->nests->items[*next];
    kw_kernel_plan p = {!nest->reductions    ? KW_POINTWISE
                        : repays_tiles(nest) ? KW_TILED_GEMM
                                             : KW_REDUCTION};
    p.splits = p.kind == KW_REDUCTION ? count_splits(nest) : 1;
    p.group = kw_gather_group(run, b, next, p.kind == KW_REDUCTION, p.splits > 1);
    kw_index repeats = (p.kind == KW_POINTWISE   ? plan_pointwise
                        : p.kind == KW_REDUCTION ? plan_reduction
                                                 : plan_gemm)(b, &p);
    p.on_host = kw_less(b, kw_known(KW_SAFE_REPEATS), repeats);
    if (!kw_is(p.on_host, 0))
        p.on_host = kw_both(b, p.on_host, kw_is_software(b));
    return p;
}
