/* Loops whose rounds depend on their neighbours.
 *
 * Sweeps that a loop repeats are tiled over time, so that an array passes through the caches once
 * for many steps. The tiles are diamonds, and all those of one height are independent:
 *
 *     time  \  /\  /\  /
 *            \/  \/  \/
 *            /\  /\  /\    the outermost axis
 */
#include "compiler/plan/loops/group.h"

#include <isl/ilp.h>

enum {
    STEEPEST_SKEW = 6,
    FEWEST_STEPS = 4,
    SHORT_SWEEP = 1000, /* elements, which take no longer than a diamond's bounds */
    DYNAMIC_ROW = 128,  /* elements, in an array of three axes */
    SKEWED_ROWS = 8,
    FEW_REFERENCES = 6,
    SLOW_RECURRENCE = 8, /* instructions; twice as many if they are on integers */
};

static bool least_distance(const kw_loop_group *g, const kw_loop_dependence *edge,
                           const kw_row *row, int64_t *least) {
    isl_val *value =
        isl_set_dim_min_val(isl_set_project_out_all_params(kw_distances(g, edge, row)), 0);
    if (isl_val_is_int(value) != isl_bool_true)
        return false;
    *least = kw_small_integer(value);
    return llabs(*least) <= STEEPEST_SKEW || *least > 0;
}

/* The least shifts that make no distance negative, with `skew` added for each step of time. */
static bool find_shifts(const kw_loop_group *g, int time, const int64_t *least, int64_t skew,
                        int64_t *shifts) {
    memset(shifts, 0, g->parts.count * sizeof *shifts);
    for (size_t round = 0; round <= g->parts.count; round++) {
        bool changed = false;
        KW_EACH (edge, &g->edges) {
            int64_t needed = shifts[edge->from] - least[edge - g->edges.items] -
                             (kw_edge_signs(edge, time) == KW_POSITIVE ? skew : 0);
            changed |= shifts[edge->to] < needed;
            shifts[edge->to] = KW_MAX(shifts[edge->to], needed);
        }
        if (!changed)
            return true;
    }
    return false;
}

/* A row that follows the stores along an axis, forwards or backwards, and leans with time so that
 * no distance along it is negative. */
static bool find_leaning_row(const kw_loop_group *g, int time, int axis, int direction,
                             kw_row *row) {
    for (size_t i = 0; i < g->parts.count; i++)
        row->of[i] =
            kw_formula_scale(g->parts.items[i].statement->store->subscripts[axis], direction);
    int64_t *least = kw_arena_alloc(g->plan->model->arena, g->edges.count, sizeof *least);
    KW_EACH (edge, &g->edges)
        if (!least_distance(g, edge, row, &least[edge - g->edges.items]))
            return false;
    int64_t shifts[KW_MAX_STATEMENTS], skew = 0;
    while (!find_shifts(g, time, least, skew, shifts))
        if (++skew > STEEPEST_SKEW)
            return false;
    isl_pw_aff *step = kw_formula_variable(kw_part_loop(g->parts.items, time)->counter);
    for (size_t i = 0; i < g->parts.count; i++)
        row->of[i] = kw_formula_offset(kw_formula_sum(row->of[i], skew, step), shifts[i]);
    return true;
}

/* Whether every part writes arrays of one rank, at places that do not move with time. */
static bool are_sweeps(const kw_loop_group *g, int time) {
    const kw_part *heaviest = kw_heaviest_part(g);
    KW_EACH (part, &g->parts) {
        const kw_array_ref *store = part->statement->store;
        if (!store || !store->linear || !heaviest->statement->store || store->steps[time] ||
            part->values[time] ||
            store->array->view.rank != heaviest->statement->store->array->view.rank)
            return false;
    }
    const kw_array_ref *store = heaviest->statement->store;
    int rank = store->array->view.rank;
    return rank >= 1 && rank <= 3 && __builtin_popcount(kw_open_dims(heaviest)) == rank + 1 &&
           llabs(store->steps[heaviest->statement->scope->depth - 1]) == 1 &&
           store->array->view.axes[rank - 1].stride == 1;
}

/* How many bytes the written arrays hold for each point of the grid. */
static int64_t bytes_per_point(const kw_loop_group *g) {
    int64_t bytes = 0;
    KW_EACH (array, &g->plan->model->arrays) {
        bool written = false;
        KW_EACH (part, &g->parts)
            written |= part->statement->store->array == *array;
        bytes += written ? kw_bytes_of((*array)->view.element) : 0;
    }
    return KW_MAX(bytes, 1);
}

kw_loop_plan *kw_plan_diamonds(const kw_loop_group *g) {
    const kw_part *heaviest = kw_heaviest_part(g);
    int time = __builtin_ctz(kw_open_dims(heaviest) | KW_DIM(KW_MAX_DEPTH));
    if (g->tiled || time >= kw_group_depth(g) || heaviest->trips[time] < FEWEST_STEPS ||
        !are_sweeps(g, time) || (kw_signs_along(g, time) & ~KW_ZERO) != KW_POSITIVE)
        return NULL;
    const kw_memref_view *grid = &heaviest->statement->store->array->view;
    int64_t bytes = bytes_per_point(g), room = g->plan->machine->block_bytes / bytes;
    int innermost = heaviest->statement->scope->depth - 1;
    double points = kw_part_work(heaviest) / heaviest->statement->cost / heaviest->trips[time];
    if (kw_part_loop(heaviest, innermost)->bounded && points < 2.0 * (double)room)
        return NULL;
    kw_row rows[3];
    if (!find_leaning_row(g, time, 0, 1, &rows[0]) || !find_leaning_row(g, time, 0, -1, &rows[1]) ||
        (grid->rank > 1 && !find_leaning_row(g, time, 1, 1, &rows[2])))
        return NULL;

    if (grid->rank == 1)
        kw_expect_long(g, heaviest, innermost, SHORT_SWEEP);
    int64_t width = grid->rank == 1 ? room / 2 : grid->rank == 2 ? 32 : 16;
    isl_pw_aff *indexes[2];
    kw_opened_loop outer = kw_scan_wavefronts(g, rows, (int64_t[]){width, width}, indexes);
    kw_opened_loop inner = {outer.loop->body, outer.inside};
    if (grid->rank > 1) {
        kw_index row = grid->rank == 3 ? grid->axes[2].size : kw_known(1);
        int64_t length = room / width / (kw_is_known(row) ? KW_MAX(row.constant, 1) : DYNAMIC_ROW);
        kw_opened_loop across = kw_scan_tiles(&inner.inside, &rows[2], KW_MAX(length, 8), NULL);
        inner.loop->body = across.loop;
        inner = across;
    }
    kw_opened_loop steps = kw_scan_source(&inner.inside, time);
    inner.loop->body = steps.loop;
    steps.loop->body = kw_plan_group(&steps.inside);
    g->plan->gains = true;
    kw_note_loop(g, steps.loop->location,
                 "this loop's sweeps are tiled over time, in diamonds %d wide", (int)width);
    return outer.loop;
}

/* Whether every dependence between different rounds goes forwards along the row. */
static bool separates_rounds(const kw_loop_group *g, const kw_row *row, int outer, int inner) {
    KW_EACH (edge, &g->edges)
        if ((kw_edge_signs(edge, outer) | kw_edge_signs(edge, inner)) != KW_ZERO &&
            kw_signs_of(kw_distances(g, edge, row)) & ~KW_POSITIVE)
            return false;
    return true;
}

static bool is_slow_recurrence(const kw_statement *s) {
    bool floats = false;
    KW_EACH (r, &s->references)
        floats |= (*r)->writes && mlirTypeIsAFloat((*r)->array->view.element);
    /* Integers wait little, and not at all across a branch that is predicted. */
    return floats ? s->cost >= SLOW_RECURRENCE : s->store && s->cost >= 2 * SLOW_RECURRENCE;
}

/* Whether all the rows' addresses could stay in registers. Static strides take none. */
static bool has_few_addresses(const kw_statement *s) {
    bool dynamic = false;
    KW_EACH (r, &s->references)
        dynamic |= (*r)->array->view.rank && !(*r)->array->view.axes[0].stride;
    return !dynamic || s->references.count <= FEW_REFERENCES;
}

/* A sweep in place waits for each element before it can start the next. Several rows, each a little
 * behind the last, do not wait for each other. */
kw_loop_plan *kw_plan_skewed(const kw_loop_group *g) {
    const kw_part *heaviest = kw_heaviest_part(g);
    kw_dims open = kw_open_dims(heaviest);
    if (g->tiled || __builtin_popcount(open) != 2 || !kw_is_perfect(g) ||
        heaviest->statement->has_long_loop || !is_slow_recurrence(heaviest->statement))
        return NULL;
    int outer = __builtin_ctz(open), inner = __builtin_ctz(open & (open - 1));
    if (KW_MIN(heaviest->trips[outer], heaviest->trips[inner] / 8) < SKEWED_ROWS ||
        kw_is_parallel(g, outer))
        return NULL;
    kw_row rows = kw_source_row(g, outer), front = kw_source_row(g, inner);
    for (int skew = 0; !separates_rounds(g, &front, outer, inner); skew++) {
        if (skew == STEEPEST_SKEW / 2)
            return NULL;
        for (size_t i = 0; i < g->parts.count; i++)
            front.of[i] = kw_formula_sum(front.of[i], 1, rows.of[i]);
    }
    kw_opened_loop strips = kw_scan_tiles(g, &rows, SKEWED_ROWS, NULL);
    strips.inside.tiled = strips.inside.threaded = true;
    kw_opened_loop fronts = kw_scan_tiles(&strips.inside, &front, 1, NULL);
    kw_opened_loop each = kw_scan_source(&fronts.inside, outer);
    each.loop->usual_rounds = has_few_addresses(heaviest->statement) ? SKEWED_ROWS : 0;
    strips.loop->body = fronts.loop;
    fronts.loop->body = each.loop;
    KW_EACH (part, &each.inside.parts) {
        if (!part->values[inner])
            kw_settle(part, front.of[0], kw_formula_variable(fronts.loop->counter));
        each.loop->body = kw_append_plan(g, each.loop->body, kw_plan_statement(&each.inside, part));
    }
    g->plan->gains = true;
    kw_note_loop(g, each.loop->location,
                 "this loop runs %d rounds side by side, each behind the last", SKEWED_ROWS);
    return strips.loop;
}
