/* Groups that reduce their columns. A row is shared among some threads, its lanes, which each take
 * every so many columns and then join their results through workgroup memory, in an order that is
 * the same on every run.
 *
 * A short row stays in registers from phase to phase, so softmax reads and writes memory once. A
 * long one is walked by a loop in each phase. And when rows are too few to fill a device, each is
 * split among workgroups, whose partial results a second launch joins. */
#include "compiler/gpu/kernels/kernels.h"
#include "compiler/graph/match.h"

enum { RADIX = 16 }; /* partial results that one thread joins */

typedef enum role { WHOLE, PARTIAL, JOINING } role;

typedef struct kernel {
    const kw_gpu_point *start;
    kw_builder *b;
    const kw_kernel_plan *plan;
    const kw_group *group;
    role role;
    kw_row_lanes lanes;
    kw_flat_dims columns;
    MlirValue partials[KW_MAX_OUTPUTS]; /* unless the role is WHOLE */

    int rows_a_group;
    MlirValue thread, lane, split, row_number;
    kw_gpu_point *row;
    kw_gpu_point *held[KW_MOST_HELD];
} kernel;

static int reduction_count(const kw_group_phase *phase) {
    int count = 0;
    while (count < phase->output_count && phase->outputs[count].start != KW_NONE)
        count++;
    return count;
}

static MlirValue combine(const kernel *k, int phase, int output, MlirValue x, MlirValue y) {
    const kw_combiner *combiner = k->group->phases[phase].nest->outputs[output].combiner;
    return kw_apply(k->b, combiner->name, x, y);
}

static MlirValue lane_is_below(const kernel *k, int bound) {
    return kw_compare_to(k->b, "ult", k->lane, bound);
}

/* A reduction's start must count once, unless counting it again changes nothing. */
static MlirValue first_value(const kernel *k, int phase, int output) {
    const kw_group_phase *own = &k->group->phases[phase];
    MlirValue start = kw_point_value(k->b, k->row, phase, own->outputs[output].start);
    const kw_combiner *combiner = own->nest->outputs[output].combiner;
    if ((k->lanes.count == 1 && k->role != PARTIAL) || combiner->idempotent)
        return start;
    MlirValue identity = kw_constant(k->b, kw_identity(combiner, mlirValueGetType(start)));
    return k->role == PARTIAL ? identity : kw_select(k->b, lane_is_below(k, 1), start, identity);
}

static MlirValue partial_index(const kernel *k, MlirValue split) {
    return kw_plus(k->b, kw_scaled(k->b, k->row_number, k->plan->splits), split);
}

/* The lane's `nth` column from `base` on, in a walk that takes `step` columns at a time. */
static kw_gpu_point *column(const kernel *k, MlirValue base, int nth, int64_t step) {
    kw_gpu_point *point = kw_point_like(k->row);
    point->row = k->row;
    MlirValue index = kw_plus(k->b, base, kw_shifted(k->b, k->lane, nth * k->lanes.count));
    kw_bounded position = kw_clamp_index(k->b, index, k->columns.length, step);
    kw_point_move(k->b, point, &k->columns, position);
    if (k->role == JOINING)
        point->at[0] = position.index;
    return point;
}

/* Takes these columns into the `running` values, and stores what the phase has for each. */
static void visit(const kernel *k, int phase, kw_gpu_point *const *points, int count,
                  MlirValue *running) {
    kw_builder *b = k->b;
    const kw_group_phase *own = &k->group->phases[phase];
    int reductions = reduction_count(own);
    for (kw_gpu_point *const *point = points; point < points + count; point++) {
        memcpy((*point)->running, running, sizeof(*point)->running);
        for (int i = 0; i < reductions; i++) {
            MlirValue next =
                k->role != JOINING
                    ? kw_point_value(b, *point, phase, own->outputs[i].value)
                    : combine(k, phase, i, running[i],
                              kw_load_flat(b, k->partials[i], partial_index(k, (*point)->at[0])));
            running[i] = kw_select(b, kw_predicate_value(b, (*point)->inside), next, running[i]);
        }
        for (int i = reductions; i < own->output_count && k->role != JOINING; i++)
            kw_point_value(b, *point, phase, own->outputs[i].value);
    }
    for (kw_gpu_point *const *point = points; point < points + count; point++)
        for (int i = reductions; i < own->output_count && k->role != JOINING; i++)
            if (own->stored[i])
                kw_point_store(b, *point, own->outputs[i].access,
                               kw_point_value(b, *point, phase, own->outputs[i].value));
}

static void walk(const kernel *k, int phase, kw_carried running) {
    kw_builder *b = k->b;
    int64_t run = (int64_t)k->lanes.count * KW_UNROLLED_COLUMNS;
    int64_t step = run * (k->role == PARTIAL ? k->plan->splits : 1);
    kw_scope loop = kw_open_index_loop(b, k->columns.length, step, running);
    MlirValue base = loop.index.value;
    if (k->role == PARTIAL)
        base = kw_plus(b, base, kw_scaled(b, k->split, run));
    kw_gpu_point *points[KW_UNROLLED_COLUMNS];
    for (int i = 0; i < KW_UNROLLED_COLUMNS; i++)
        points[i] = column(k, base, i, step);
    visit(k, phase, points, KW_UNROLLED_COLUMNS, running.items);
    kw_close(b, &loop);
}

/* Joins `count` lanes' values, `apart` lanes from each other and from the thread `first`. */
static MlirValue gather(const kernel *k, int phase, int output, MlirValue shared, MlirValue first,
                        int count, int apart) {
    int64_t distance = (int64_t)apart * (k->lanes.adjoin ? 1 : k->rows_a_group);
    MlirValue values[RADIX] = {0};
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
    int lanes = k->lanes.count;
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
        kw_scope narrowing = kw_open_if(b, kw_when(lane_is_below(k, few)));
        for (size_t i = 0; i < values.count; i++)
            kw_store_flat(b, gather(k, phase, i, shared[i], k->thread, lanes / few, few), shared[i],
                          k->thread);
        kw_close(b, &narrowing);
        KW_BUILD(b, "gpu.barrier");
    }
    MlirValue leader =
        kw_minus(b, k->thread, kw_scaled(b, k->lane, k->lanes.adjoin ? 1 : k->rows_a_group));
    for (size_t i = 0; i < values.count; i++)
        values.items[i] = gather(k, phase, i, shared[i], leader, few, 1);
}

static void run_phase(const kernel *k, int phase) {
    MlirValue running[KW_MAX_OUTPUTS] = {0};
    kw_carried values = {running, reduction_count(&k->group->phases[phase])};
    for (size_t i = 0; i < values.count; i++)
        running[i] = first_value(k, phase, i);
    if (k->lanes.held)
        visit(k, phase, k->held, k->lanes.held, running);
    else
        walk(k, phase, values);
    join_lanes(k, phase, values);
    memcpy(k->row->finished[phase], running, sizeof running);
}

static void place_thread(kernel *k, const kw_grid *grid) {
    kw_builder *b = k->b;
    int lanes = k->lanes.count;
    MlirValue fast = kw_build_index(b, k->lanes.adjoin ? lanes : k->rows_a_group);
    MlirValue low = kw_modulo(b, grid->thread, fast), high = kw_over(b, grid->thread, fast);
    MlirValue splits = kw_build_index(b, k->role == PARTIAL ? k->plan->splits : 1);
    k->thread = grid->thread;
    k->lane = k->lanes.adjoin ? low : high;
    k->split = kw_modulo(b, grid->group, splits);
    MlirValue first_row = kw_scaled(b, kw_over(b, grid->group, splits), k->rows_a_group);
    kw_bounded row = kw_clamp_index(b, kw_plus(b, first_row, k->lanes.adjoin ? high : low),
                                    k->plan->rows.length, k->rows_a_group);
    k->row_number = row.index;
    k->row = kw_point_like(k->start);
    kw_point_move(b, k->row, &k->plan->rows, row);

    for (int i = 0; i < k->lanes.held; i++)
        k->held[i] = column(k, kw_build_index(b, 0), i, i + 1 < k->lanes.held ? 1 : lanes);
}

static void launch(kernel *k) {
    kw_builder *b = k->b;
    const kw_group *group = k->group;
    k->rows_a_group = KW_GROUP_THREADS / k->lanes.count;
    kw_index groups = kw_multiply(b, kw_ceil_divide(b, k->plan->rows.length, k->rows_a_group),
                                  kw_known(k->role == PARTIAL ? k->plan->splits : 1));
    kw_grid grid = kw_open_grid(b, KW_NESTS_MODULE, groups, KW_GROUP_THREADS);
    place_thread(k, &grid);
    for (int phase = 0; phase < (k->role == PARTIAL ? 1 : group->phase_count); phase++)
        if (group->phases[phase].has_columns)
            run_phase(k, phase);
        else
            kw_finish_phase(b, k->row, phase);

    kw_scope leader = kw_open_if(b, kw_both(b, k->row->inside, kw_when(lane_is_below(k, 1))));
    if (k->role == PARTIAL)
        for (int i = 0; i < reduction_count(group->phases); i++)
            kw_store_flat(b, k->row->finished[0][i], k->partials[i], partial_index(k, k->split));
    else
        kw_store_row(b, k->row);
    kw_close(b, &leader);
    kw_close_grid(b, &grid);
}

static void launch_split(kernel *k) {
    kw_builder *b = k->b;
    int64_t count = k->plan->rows.length.constant * k->plan->splits;
    for (int i = 0; i < reduction_count(k->group->phases); i++) {
        MlirType element = k->group->first->outputs[i].access->view->element;
        MlirType type = mlirMemRefTypeContiguousGet(element, 1, &count, (MlirAttribute){0});
        k->partials[i] = kw_build_alloc(b, "memref.alloc", type);
    }
    launch(k);

    k->role = JOINING;
    k->columns = (kw_flat_dims){.length = kw_known(k->plan->splits)};
    k->lanes = k->plan->joining;
    launch(k);
}

void kw_launch_reduction(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kernel k = {
        origin,       b, plan, &plan->group, plan->splits > 1 ? PARTIAL : WHOLE, plan->lanes,
        plan->columns};
    (k.role == PARTIAL ? launch_split : launch)(&k);
}
