/* Groups that reduce their columns. A row is shared among some threads, its lanes, which each take
 * every so many columns and then join their results through workgroup memory, in an order that is
 * the same on every run.
 *
 * A short row stays in registers from phase to phase, so softmax reads and writes memory once. A
 * long one is walked by a loop in each phase. And when rows are too few to fill a device, each is
 * split among workgroups, whose partial results a second launch joins. */
#include "compiler/graph/match.h"
#include "compiler/spirv/group.h"

enum {
    ENOUGH_THREADS = 128 * 1024, /* to keep a large GPU busy */
    COLUMNS_A_LANE = 16,         /* that repay the joining of the lanes */
    MOST_HELD = 32,              /* columns that a lane keeps in registers */
    UNROLLING = 8,
    WARP = 32,
    RADIX = 16, /* partial results that one thread joins */
    DYNAMIC_COLUMNS = 4096,
    LONG_ROW = 32 * 1024,
};

typedef struct plan {
    int lanes;
    bool lanes_adjoin; /* neighbouring threads are of one row, and not of neighbouring rows */
    int splits;
} plan;

typedef enum role { WHOLE, PARTIAL, JOINING } role;

typedef struct kernel {
    kw_arena *arena;
    kw_builder *b;
    const kw_group *group;
    plan plan;
    role role;
    kw_line rows, columns;
    MlirValue partials[KW_MAX_OUTPUTS]; /* unless the role is WHOLE */

    int rows_a_group;
    MlirValue thread, lane, split, row_number;
    kw_spot *row;
    kw_spot *held[MOST_HELD];
    int held_count; /* 0 when the columns are walked by loops */
} kernel;

static int reduction_count(const kw_phase *phase) {
    int count = 0;
    while (count < phase->output_count && phase->outputs[count].start != KW_NONE)
        count++;
    return count;
}

static bool is_reorderable(const kw_nest *nest) {
    bool any = false, all = true;
    for (int i = 0; i < nest->output_count; i++) {
        any |= nest->outputs[i].start != KW_NONE;
        all &= nest->outputs[i].start == KW_NONE || nest->outputs[i].combiner;
    }
    return !any || all;
}

static bool is_static(const kw_nest *nest, kw_dims dims) {
    KW_EACH_DIM (dim, dims)
        if (!kw_is_known(nest->extents[dim]))
            return false;
    return true;
}

static plan make_plan(const kw_nest *nest, double columns, bool reorderable) {
    kw_dims row_dims = kw_nest_dims(nest) & ~nest->reductions;
    const kw_access *load = kw_largest_load(nest, nest->outputs[0].value);
    double rows =
        is_static(nest, row_dims) ? kw_nest_volume(nest, row_dims) : ENOUGH_THREADS / 256.0;
    plan p = {1, !load || (nest->reductions & KW_DIM(kw_fastest_dim(load))) || rows < WARP / 4.0,
              1};
    if (!reorderable)
        return p;
    int most =
        p.lanes_adjoin ? KW_GROUP_THREADS : KW_GROUP_THREADS / (rows < WARP ? WARP / 4 : WARP);
    if (p.lanes_adjoin && columns >= WARP)
        for (p.lanes = WARP / 4; p.lanes < most && p.lanes * COLUMNS_A_LANE < columns;)
            p.lanes *= 2;
    while (p.lanes < most && rows * p.lanes < ENOUGH_THREADS && p.lanes * UNROLLING < columns)
        p.lanes *= 2;
    return p;
}

static double likely_columns(const kw_nest *nest) {
    return is_static(nest, nest->reductions) ? kw_nest_volume(nest, nest->reductions)
                                             : DYNAMIC_COLUMNS;
}

static int count_splits(const kw_nest *nest) {
    kw_dims row_dims = kw_nest_dims(nest) & ~nest->reductions;
    if (!is_reorderable(nest) || !is_static(nest, row_dims))
        return 1;
    plan p = make_plan(nest, likely_columns(nest), true);
    double threads = kw_nest_volume(nest, row_dims) * p.lanes;
    double columns = is_static(nest, nest->reductions) ? likely_columns(nest) : 1e9;
    if (threads >= ENOUGH_THREADS / 8.0 || columns * KW_GROUP_THREADS / p.lanes < LONG_ROW)
        return 1;
    int splits = 2;
    while (threads * splits < 2 * ENOUGH_THREADS && splits * p.lanes * COLUMNS_A_LANE < columns)
        splits *= 2;
    return splits;
}

bool kw_needs_splitting(const kw_nest *nest) {
    return count_splits(nest) > 1;
}

static MlirValue combine(const kernel *k, int phase, int output, MlirValue x, MlirValue y) {
    const kw_combiner *combiner = k->group->phases[phase].nest->outputs[output].combiner;
    return kw_build_same(k->b, combiner->name, KW_VALUES(x, y));
}

static MlirValue lane_is_below(const kernel *k, int bound) {
    return kw_build_compare(k->b, "ult", k->lane, kw_build_index(k->b, bound));
}

/* A reduction's start must count once, unless counting it again changes nothing. */
static MlirValue first_value(const kernel *k, int phase, int output) {
    const kw_phase *own = &k->group->phases[phase];
    MlirValue start = kw_spot_value(k->b, k->group, k->row, phase, own->outputs[output].start);
    const kw_combiner *combiner = own->nest->outputs[output].combiner;
    if ((k->plan.lanes == 1 && k->role != PARTIAL) || combiner->idempotent)
        return start;
    MlirType type = mlirValueGetType(start);
    MlirValue identity = mlirTypeIsAFloat(type)
                             ? kw_build_float(k->b, type, combiner->identity)
                             : kw_build_int(k->b, type, (int64_t)combiner->identity);
    return k->role == PARTIAL ? identity : kw_select(k->b, lane_is_below(k, 1), start, identity);
}

static MlirValue partial_index(const kernel *k, MlirValue split) {
    return kw_plus(k->b, kw_scaled(k->b, k->row_number, k->plan.splits), split);
}

/* The lane's `nth` column from `base` on, in a walk that takes `step` columns at a time. */
static kw_spot *column(const kernel *k, MlirValue base, int nth, int64_t step) {
    kw_spot *spot = kw_spot_like(k->arena, k->row);
    spot->row = k->row;
    MlirValue index = kw_plus(k->b, base, kw_shifted(k->b, k->lane, nth * k->plan.lanes));
    kw_bounded position = kw_bound(k->b, index, k->columns.length, step);
    kw_spot_move(k->b, spot, &k->columns, position);
    if (k->role == JOINING)
        spot->at[0] = position.index;
    return spot;
}

/* Takes these columns into the `running` values, and stores what the phase has for each. */
static void visit(const kernel *k, int phase, kw_spot *const *spots, int count,
                  MlirValue *running) {
    kw_builder *b = k->b;
    const kw_phase *own = &k->group->phases[phase];
    int reductions = reduction_count(own);
    for (kw_spot *const *spot = spots; spot < spots + count; spot++) {
        memcpy((*spot)->running, running, sizeof(*spot)->running);
        for (int i = 0; i < reductions; i++) {
            MlirValue next =
                k->role != JOINING
                    ? kw_spot_value(b, k->group, *spot, phase, own->outputs[i].value)
                    : combine(k, phase, i, running[i],
                              kw_load_flat(b, k->partials[i], partial_index(k, (*spot)->at[0])));
            running[i] = kw_select(b, kw_predicate_value(b, (*spot)->inside), next, running[i]);
        }
        for (int i = reductions; i < own->output_count && k->role != JOINING; i++)
            kw_spot_value(b, k->group, *spot, phase, own->outputs[i].value);
    }
    for (kw_spot *const *spot = spots; spot < spots + count; spot++)
        for (int i = reductions; i < own->output_count && k->role != JOINING; i++)
            if (own->stored[i])
                kw_spot_store(b, *spot, own->outputs[i].access,
                              kw_spot_value(b, k->group, *spot, phase, own->outputs[i].value));
}

static void walk(const kernel *k, int phase, kw_carried running) {
    kw_builder *b = k->b;
    int64_t run = (int64_t)k->plan.lanes * UNROLLING;
    int64_t step = run * (k->role == PARTIAL ? k->plan.splits : 1);
    kw_scope loop = kw_open_index_loop(b, k->columns.length, step, running);
    MlirValue base = loop.index.value;
    if (k->role == PARTIAL)
        base = kw_plus(b, base, kw_scaled(b, k->split, run));
    kw_spot *spots[UNROLLING];
    for (int i = 0; i < UNROLLING; i++)
        spots[i] = column(k, base, i, step);
    visit(k, phase, spots, UNROLLING, running.items);
    kw_close(b, &loop);
}

/* Joins `count` lanes' values, `apart` lanes from each other and from the thread `first`. */
static MlirValue gather(const kernel *k, int phase, int output, MlirValue shared, MlirValue first,
                        int count, int apart) {
    int64_t distance = (int64_t)apart * (k->plan.lanes_adjoin ? 1 : k->rows_a_group);
    MlirValue values[RADIX];
    for (int i = 0; i < count; i++)
        values[i] = kw_load_flat(k->b, shared, kw_shifted(k->b, first, i * distance));
    for (; count > 1; count /= 2)
        for (int i = 0; i < count / 2; i++)
            values[i] = combine(k, phase, output, values[2 * i], values[2 * i + 1]);
    return values[0];
}

/* Gives every lane the whole row's values. Many lanes first narrow down to a few. */
static void join_lanes(const kernel *k, int phase, kw_carried values) {
    kw_builder *b = k->b;
    int lanes = k->plan.lanes;
    if (lanes == 1 || !values.count)
        return;
    MlirValue shared[KW_MAX_OUTPUTS];
    for (size_t i = 0; i < values.count; i++) {
        shared[i] = kw_build_shared(b, mlirValueGetType(values.items[i]), KW_GROUP_THREADS);
        kw_store_flat(b, values.items[i], shared[i], k->thread);
    }
    KW_BUILD(b, "gpu.barrier");
    int few = lanes <= RADIX / 2 ? lanes : KW_MAX(lanes / RADIX, 4);
    if (few < lanes) {
        kw_scope narrowing = kw_open_if(b, (kw_predicate){.value = lane_is_below(k, few)});
        for (size_t i = 0; i < values.count; i++)
            kw_store_flat(b, gather(k, phase, i, shared[i], k->thread, lanes / few, few), shared[i],
                          k->thread);
        kw_close(b, &narrowing);
        KW_BUILD(b, "gpu.barrier");
    }
    MlirValue leader =
        kw_minus(b, k->thread, kw_scaled(b, k->lane, k->plan.lanes_adjoin ? 1 : k->rows_a_group));
    for (size_t i = 0; i < values.count; i++)
        values.items[i] = gather(k, phase, i, shared[i], leader, few, 1);
}

static void sweep(const kernel *k, int phase) {
    MlirValue running[KW_MAX_OUTPUTS] = {0};
    kw_carried values = {running, reduction_count(&k->group->phases[phase])};
    for (size_t i = 0; i < values.count; i++)
        running[i] = first_value(k, phase, i);
    if (k->held_count)
        visit(k, phase, k->held, k->held_count, running);
    else
        walk(k, phase, values);
    join_lanes(k, phase, values);
    memcpy(k->row->finished[phase], running, sizeof running);
}

static void place_thread(kernel *k, const kw_grid *grid) {
    kw_builder *b = k->b;
    int lanes = k->plan.lanes;
    MlirValue fast = kw_build_index(b, k->plan.lanes_adjoin ? lanes : k->rows_a_group);
    MlirValue low = kw_modulo(b, grid->thread, fast), high = kw_over(b, grid->thread, fast);
    MlirValue splits = kw_build_index(b, k->role == PARTIAL ? k->plan.splits : 1);
    k->thread = grid->thread;
    k->lane = k->plan.lanes_adjoin ? low : high;
    k->split = kw_modulo(b, grid->group, splits);
    MlirValue first_row = kw_scaled(b, kw_over(b, grid->group, splits), k->rows_a_group);
    kw_bounded row = kw_bound(b, kw_plus(b, first_row, k->plan.lanes_adjoin ? high : low),
                              k->rows.length, k->rows_a_group);
    k->row_number = row.index;
    k->row = kw_spot_like(k->arena, NULL);
    kw_spot_move(b, k->row, &k->rows, row);

    kw_index each = kw_pieces_of(b, k->columns.length, lanes);
    bool holds = k->role != PARTIAL && kw_is_known(each) && each.constant <= MOST_HELD;
    k->held_count = holds ? (int)each.constant : 0;
    for (int i = 0; i < k->held_count; i++)
        k->held[i] = column(k, kw_build_index(b, 0), i, i + 1 < k->held_count ? 1 : lanes);
}

static void launch(kernel *k) {
    kw_builder *b = k->b;
    const kw_group *group = k->group;
    k->rows_a_group = KW_GROUP_THREADS / k->plan.lanes;
    kw_index groups = kw_product_of(b, kw_pieces_of(b, k->rows.length, k->rows_a_group),
                                    kw_known(k->role == PARTIAL ? k->plan.splits : 1));
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, groups, KW_GROUP_THREADS);
    place_thread(k, &grid);
    for (int phase = 0; phase < (k->role == PARTIAL ? 1 : group->phase_count); phase++)
        if (group->phases[phase].sweeps)
            sweep(k, phase);
        else
            kw_finish_phase(b, group, k->row, phase);

    kw_scope leader =
        kw_open_if(b, kw_both(b, k->row->inside, (kw_predicate){.value = lane_is_below(k, 1)}));
    if (k->role == PARTIAL)
        for (int i = 0; i < reduction_count(group->phases); i++)
            kw_store_flat(b, k->row->finished[0][i], k->partials[i], partial_index(k, k->split));
    else
        kw_store_row(b, group, k->row);
    kw_close(b, &leader);
    kw_close_grid(b, &grid);
}

static void launch_split(kernel *k) {
    kw_builder *b = k->b;
    int64_t count = k->rows.length.constant * k->plan.splits;
    for (int i = 0; i < reduction_count(k->group->phases); i++) {
        MlirType element = k->group->first->outputs[i].access->view->element;
        k->partials[i] = KW_BUILD_VALUE(
            b, "memref.alloc",
            .results =
                KW_TYPES(mlirMemRefTypeContiguousGet(element, 1, &count, (MlirAttribute){0})),
            .attributes = {
                {"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 2, (int[2]){0})}});
    }
    k->role = PARTIAL;
    launch(k);

    k->role = JOINING;
    k->columns = (kw_line){.length = kw_known(k->plan.splits)};
    k->plan.lanes = KW_MIN(k->plan.splits, KW_GROUP_THREADS);
    k->plan.lanes_adjoin = true;
    launch(k);
}

void kw_launch_reductions(kw_arena *arena, kw_builder *b, const kw_group *group) {
    const kw_nest *nest = group->first;
    bool reorderable = true;
    for (int i = 0; i < group->phase_count; i++)
        reorderable &= is_reorderable(group->phases[i].nest);
    kernel k = {arena, b, group, make_plan(nest, likely_columns(nest), reorderable)};
    k.plan.splits = count_splits(nest);

    /* The terms of a reduction that cannot be reordered come in the order of the source's loops. */
    const kw_access *load = kw_largest_load(nest, nest->outputs[0].value);
    k.rows =
        kw_line_along(b, nest, group->rows, k.plan.lanes_adjoin ? nest->outputs[0].access : load);
    k.columns = kw_line_along(b, nest, group->columns, reorderable ? load : NULL);
    (k.plan.splits > 1 ? launch_split : launch)(&k);
}
