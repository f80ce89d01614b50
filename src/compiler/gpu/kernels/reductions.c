/* Groups that reduce their columns. A row is shared among some threads, its lanes, which each take
 * every so many columns and then join their results (lanes.h).
 *
 * A short row stays in registers from phase to phase, so softmax reads and writes memory once. A
 * long one is walked by a loop in each phase. And when rows are too few to fill a device, each is
 * split among workgroups, whose partial results a second launch joins. */
#include "compiler/gpu/kernels/kernels.h"
#include "compiler/gpu/kernels/lanes.h"
#include "compiler/graph/match.h"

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

    MlirValue thread, lane, split, row_number;
    kw_gpu_point *row;
    kw_gpu_point *held[KW_MOST_HELD];
} kernel;

/* The lanes of an argmax only find its winning column. They keep these: the winner, its column plus
 * one, with 0 for the start, and the best output itself if that tells the zeros apart. */
enum { TERM, PLACE, BEST };

static bool is_shared(const kernel *k) {
    return !kw_is(k->lanes.count, 1) || k->role != WHOLE;
}

static int splits_of(const kernel *k) {
    return k->role == PARTIAL ? k->plan->splits : 1;
}

static bool searches(const kernel *k, int phase) {
    return k->group->phases[phase].nest->argmax.ordering && is_shared(k);
}

static MlirValue is_nan(kw_builder *b, MlirValue x) {
    return mlirTypeIsAFloat(mlirValueGetType(x)) ? kw_build_compare(b, "uno", x, x)
                                                 : kw_predicate_value(b, kw_known(0));
}

/* A NaN wins here whatever the source says, so that the end of the search learns of it. */
static void join_winners(kw_builder *b, const kw_nest *nest, kw_partial *own,
                         const kw_partial *other) {
    const kw_argmax *argmax = &nest->argmax;
    MlirValue follows = kw_build_compare(b, "ugt", other->items[PLACE], own->items[PLACE]);
    MlirValue later = kw_select(b, follows, other->items[TERM], own->items[TERM]);
    MlirValue earlier = kw_select(b, follows, own->items[TERM], other->items[TERM]);
    MlirValue later_wins =
        kw_apply(b, "arith.ori", is_nan(b, later),
                 kw_build_compare(b, argmax->ordering->predicate, later, earlier));
    MlirValue stays = kw_apply(b, "arith.xori", follows, later_wins);
    for (int i = TERM; i <= PLACE; i++)
        own->items[i] = kw_select(b, stays, own->items[i], other->items[i]);
    if (argmax->tells_zeros)
        own->items[BEST] =
            kw_apply(b, kw_op_name(nest->nodes.items[nest->outputs[argmax->best].value].op),
                     own->items[BEST], other->items[BEST]);
}

static void join_partials(kw_builder *b, const kw_nest *nest, kw_partial *own,
                          const kw_partial *other) {
    if (nest->argmax.ordering) {
        join_winners(b, nest, own, other);
        return;
    }
    for (size_t i = 0; i < own->count; i++)
        own->items[i] =
            kw_apply(b, nest->outputs[i].combiner->name, own->items[i], other->items[i]);
}

static kw_partial contender(const kw_argmax *argmax, MlirValue term, MlirValue place) {
    return (kw_partial){{term, place, term}, argmax->tells_zeros ? BEST + 1 : PLACE + 1};
}

static MlirValue is_first_lane(const kernel *k) {
    return kw_compare_to(k->b, "eq", k->lane, 0);
}

static kw_partial starts_of(const kernel *k, int phase) {
    const kw_group_phase *own = &k->group->phases[phase];
    kw_partial starts = {.count = kw_reduction_count(own)};
    for (size_t i = 0; i < starts.count; i++)
        starts.items[i] = kw_point_value(k->b, k->row, phase, own->outputs[i].start);
    return starts;
}

/* A reduction's start must count once, unless counting it again changes nothing. */
static kw_partial first_values(const kernel *k, int phase) {
    kw_builder *b = k->b;
    const kw_nest *nest = k->group->phases[phase].nest;
    kw_partial values = starts_of(k, phase);
    if (searches(k, phase))
        return contender(&nest->argmax, values.items[nest->argmax.best],
                         kw_build_int(b, kw_int_type(b, 32), 0));
    for (size_t i = 0; i < values.count && is_shared(k); i++) {
        const kw_combiner *combiner = nest->outputs[i].combiner;
        if (combiner->idempotent)
            continue;
        MlirValue start = values.items[i];
        MlirValue identity = kw_constant(b, kw_identity(combiner, mlirValueGetType(start)));
        values.items[i] =
            k->role == PARTIAL ? identity : kw_select(b, is_first_lane(k), start, identity);
    }
    return values;
}

static MlirValue partial_index(const kernel *k, MlirValue split) {
    return kw_plus(k->b, kw_scaled(k->b, k->row_number, k->plan->splits), split);
}

/* What a search finds at one column, or what the first launch left for one split. */
static kw_partial partial_at(const kernel *k, int phase, kw_gpu_point *point, size_t count) {
    kw_builder *b = k->b;
    MlirValue at = point->at[k->columns.dims[0]];
    if (k->role != JOINING) {
        const kw_argmax *argmax = &k->group->phases[phase].nest->argmax;
        return contender(
            argmax, kw_point_value(b, point, phase, argmax->term),
            kw_convert(b, "arith.index_cast", kw_int_type(b, 32), kw_shifted(b, at, 1)));
    }
    kw_partial left = {.count = count};
    for (size_t i = 0; i < count; i++)
        left.items[i] = kw_load_flat(b, k->partials[i], partial_index(k, at));
    return left;
}

/* Takes these columns into the `running` values, and stores what the phase has for each. A column
 * past the end repeats one inside, which does a search no harm. */
static void visit(const kernel *k, int phase, kw_gpu_points points, kw_partial *running) {
    KW_EACH (point, &points) {
        if (k->role != JOINING && !searches(k, phase)) {
            kw_reduce_column(k->b, *point, phase, running->items);
            continue;
        }
        const kw_partial other = partial_at(k, phase, *point, running->count);
        join_partials(k->b, k->group->phases[phase].nest, running, &other);
    }
    if (k->role != JOINING)
        kw_store_columns(k->b, points, phase);
}

/* The lane's next columns from `base` on, in a walk that takes `step` columns at a time. */
static void take_columns(const kernel *k, MlirValue base, int64_t step, kw_gpu_points points) {
    kw_take_share(k->b, kw_point_in_row(k->row), &k->columns,
                  (kw_line_share){base, k->lane, k->lanes.count, step}, points);
}

static MlirValue times_lanes(const kernel *k, int64_t count) {
    return kw_as_index(k->b, kw_multiply(k->b, k->lanes.count, kw_known(count)));
}

static void walk(const kernel *k, int phase, kw_partial *running) {
    kw_builder *b = k->b;
    int64_t each = (int64_t)KW_UNROLLED_COLUMNS * splits_of(k);
    kw_index step = kw_multiply(b, k->lanes.count, kw_known(each));
    kw_scope loop = kw_open_index_loop(b, k->columns.length, step,
                                       (kw_carried){running->items, running->count});
    MlirValue base =
        kw_plus(b, loop.index.value, kw_times(b, k->split, times_lanes(k, KW_UNROLLED_COLUMNS)));
    kw_gpu_point *points[KW_UNROLLED_COLUMNS];
    for (int i = 0; i < KW_UNROLLED_COLUMNS; i += KW_QUAD)
        take_columns(k, kw_plus(b, base, times_lanes(k, i)), kw_estimate_of(step),
                     (kw_gpu_points){points + i, KW_QUAD});
    visit(k, phase, (kw_gpu_points){points, KW_UNROLLED_COLUMNS}, running);
    kw_close(b, &loop);
}

/* Takes the source's own step at the winning column, which gives all its outputs. Sources differ in
 * what a NaN does to those after it, so a row that holds one takes every step. */
static kw_partial finish_search(const kernel *k, int phase, const kw_partial *found) {
    kw_builder *b = k->b;
    const kw_argmax *argmax = &k->group->phases[phase].nest->argmax;
    MlirValue winner = found->items[TERM];
    MlirValue in_order = is_nan(b, winner), zero = kw_build_index(b, 0);
    if (argmax->keeps_last_zero) /* this comparison holds for a NaN too */
        in_order =
            kw_build_compare(b, "ueq", winner, kw_build_float(b, mlirValueGetType(winner), 0));
    MlirValue place =
        kw_convert(b, "arith.index_castui", mlirValueGetType(zero), found->items[PLACE]);
    MlirValue first = kw_select(b, in_order, zero, kw_shifted(b, place, -1));
    MlirValue count = kw_select(b, in_order, kw_as_index(b, k->plan->columns.length),
                                kw_with_number(b, "arith.minui", place, 1));

    kw_partial values = starts_of(k, phase);
    kw_scope loop = kw_open_index_loop(b, (kw_index){.value = count}, kw_known(1),
                                       (kw_carried){values.items, values.count});
    kw_gpu_point *point = kw_point_in_row(k->row);
    point->at[argmax->dim] = kw_plus(b, first, loop.index.value);
    kw_reduce_column(b, point, phase, values.items);
    kw_close(b, &loop);
    /* A later phase may write over the columns that other lanes are still reading. */
    if (phase + 1 < k->group->phase_count)
        KW_BUILD(b, "gpu.barrier");
    if (argmax->tells_zeros)
        values.items[argmax->best] =
            kw_select(b, in_order, values.items[argmax->best], found->items[BEST]);
    return values;
}

static kw_partial reduce_row(kernel *k, int phase) {
    kw_partial values = first_values(k, phase);
    if (k->lanes.held)
        visit(k, phase, (kw_gpu_points){k->held, k->lanes.held}, &values);
    else
        walk(k, phase, &values);
    int apart = k->lanes.adjoin ? 1 : KW_GROUP_THREADS / (int)k->lanes.count.constant;
    kw_join_lanes(k->b,
                  &(kw_lane_join){k->thread, k->lanes.count, apart, join_partials,
                                  k->group->phases[phase].nest},
                  &values);
    return values;
}

static void hold_columns(kernel *k) {
    int64_t lanes = k->lanes.count.constant;
    for (int i = 0; i < k->lanes.held; i += KW_QUAD) {
        int count = KW_MIN(k->lanes.held - i, KW_QUAD);
        bool may_pass_end = (i + count) * lanes > k->columns.length.constant;
        take_columns(k, times_lanes(k, i), may_pass_end ? (i + count) * lanes : 1,
                     (kw_gpu_points){k->held + i, count});
    }
}

static kw_grid open_rows(kernel *k) {
    kw_builder *b = k->b;
    kw_index rows_a_group = kw_divide(b, kw_known(KW_GROUP_THREADS), k->lanes.count);
    kw_index splits = kw_known(splits_of(k));
    kw_note_strides(b, k->group, &k->columns);
    kw_grid grid =
        kw_open_grid(b, KW_NESTS_MODULE,
                     kw_multiply(b, kw_divide_up(b, k->plan->rows.length, rows_a_group), splits),
                     KW_GROUP_THREADS);

    k->thread = kw_is(k->lanes.count, 1) ? grid.thread : kw_number_by_subgroups(b, &grid);
    MlirValue fast = kw_as_index(b, k->lanes.adjoin ? k->lanes.count : rows_a_group);
    MlirValue low = kw_modulo(b, k->thread, fast), high = kw_over(b, k->thread, fast);
    k->lane = k->lanes.adjoin ? low : high;
    k->split = kw_modulo(b, grid.group, kw_as_index(b, splits));
    MlirValue first_row =
        kw_times(b, kw_over(b, grid.group, kw_as_index(b, splits)), kw_as_index(b, rows_a_group));
    kw_bounded row = kw_clamp_index(
        b, kw_plus(b, first_row, k->lanes.adjoin ? high : low), k->plan->rows.length,
        kw_is_known(rows_a_group) ? rows_a_group.constant : KW_GROUP_THREADS / KW_FEWEST_LANES);
    k->row_number = row.index;
    k->row = kw_point_like(k->start);
    kw_point_move(b, k->row, &k->plan->rows, row);
    hold_columns(k);
    return grid;
}

static kw_scope open_leader(const kernel *k) {
    return kw_open_if(k->b, kw_both(k->b, k->row->inside, kw_when(is_first_lane(k))));
}

static void launch_parts(kernel *k) {
    kw_builder *b = k->b;
    kw_grid grid = open_rows(k);
    const kw_partial values = reduce_row(k, 0);
    kw_builder host = kw_build_before(kw_enclosing(kw_owner(k->lane), "gpu.launch"));
    MlirValue count = kw_scaled(&host, kw_as_index(&host, k->plan->rows.length), k->plan->splits);
    kw_scope leader = open_leader(k);
    for (size_t i = 0; i < values.count; i++) {
        k->partials[i] = kw_allocate_flat(&host, mlirValueGetType(values.items[i]), count);
        kw_store_flat(b, values.items[i], k->partials[i], partial_index(k, k->split));
    }
    kw_close(b, &leader);
    kw_close_grid(b, &grid);
}

static void launch_rows(kernel *k) {
    kw_builder *b = k->b;
    kw_grid grid = open_rows(k);
    for (int phase = 0; phase < k->group->phase_count; phase++) {
        if (!k->group->phases[phase].has_columns) {
            kw_finish_phase(b, k->row, phase);
            continue;
        }
        kw_partial values = reduce_row(k, phase);
        if (searches(k, phase))
            values = finish_search(k, phase, &values);
        memcpy(k->row->finished[phase], values.items, values.count * sizeof *values.items);
    }
    kw_scope leader = open_leader(k);
    kw_store_rows(b, (kw_gpu_points){&k->row, 1});
    kw_close(b, &leader);
    kw_close_grid(b, &grid);
}

static void launch_split(kernel k) {
    k.role = PARTIAL;
    k.lanes = k.plan->part_lanes;
    launch_parts(&k);
    k.role = JOINING;
    k.lanes = k.plan->joining;
    k.columns = (kw_flat_dims){{k.columns.dims[0]}, 1, kw_known(k.plan->splits)};
    launch_rows(&k);
}

void kw_launch_reduction(kw_builder *b, const kw_kernel_plan *plan, const kw_gpu_point *origin) {
    kernel k = {origin, b, plan, &plan->group, WHOLE, plan->lanes, plan->columns};
    kw_scope choice = {0};
    if (!kw_is(plan->is_split, 0)) {
        choice = kw_open_if(b, plan->is_split);
        launch_split(k);
        if (!choice.op.ptr)
            return;
        kw_otherwise(b, &choice);
    }
    launch_rows(&k);
    kw_close(b, &choice);
}
