/* Cuts a loop's range where its rounds change character, so that each piece can run in vectors. */
#include "compiler/plan/loops/group.h"

enum { WIDEST_MARGIN = 8 };

/* The gap between a store and a load, if they differ along one axis alone and only the store moves
 * along that. */
static isl_pw_aff *find_crossing(const kw_part *part, const kw_array_ref *load) {
    const kw_array_ref *store = part->statement->store;
    if (load->array != store->array || !load->linear)
        return NULL;
    isl_pw_aff *crossing = NULL;
    for (int axis = 0; axis < load->array->view.rank; axis++) {
        isl_pw_aff *gap = kw_formula_sum(store->subscripts[axis], -1, load->subscripts[axis]);
        int64_t constant;
        if (kw_is_constant_formula(gap, &constant) && constant == 0)
            continue;
        if (crossing || kw_formula_dims(part, load->subscripts[axis]) ||
            __builtin_popcount(kw_formula_dims(part, gap)) != 1)
            return NULL;
        crossing = gap;
    }
    return crossing;
}

/* A loop that only once writes what all its rounds read has independent rounds before that one, and
 * after it. */
kw_loop_plan *kw_plan_crossing(const kw_loop_group *g) {
    const kw_part *whole = g->parts.items;
    const kw_statement *s = whole->statement;
    if (g->parts.count != 1 || g->tiled || !s->store || !s->store->linear || !g->edges.count)
        return NULL;
    isl_pw_aff *zero = kw_formula_constant(g->plan->model->isl, 0);
    KW_EACH (load, &s->references) {
        isl_pw_aff *gap = find_crossing(whole, *load);
        if (!gap)
            continue;
        kw_part parts[] = {*whole, *whole, *whole};
        parts[0].points = kw_meet(whole->points, kw_where_at_most(kw_formula_offset(gap, 1), zero));
        kw_settle(&parts[1], gap, zero);
        parts[2].points =
            kw_meet(whole->points, kw_where_at_most(zero, kw_formula_offset(gap, -1)));
        if (kw_is_void(parts[0].points) || kw_is_void(parts[1].points) ||
            kw_is_void(parts[2].points))
            continue;
        kw_loop_group split = kw_regroup(g, parts, (int[]){0, 0, 0}, KW_COUNT(parts));
        kw_part_set components[KW_COUNT(parts)];
        if (kw_find_components(&split, components) < KW_COUNT(parts))
            continue;
        /* Whole rows stay together, in one thread's cache. */
        int dim = __builtin_ctz(kw_formula_dims(whole, gap)),
            outer = __builtin_ctz(kw_open_dims(whole));
        if (outer != dim && kw_is_parallel(g, outer))
            return kw_keep_loop(g, outer);
        kw_note_loop(g, mlirOperationGetLocation(kw_part_loop(whole, dim)->op),
                     "this loop is split at the round that writes what line %u loads",
                     kw_op_location((*load)->op).line);
        return kw_plan_group(&split);
    }
    return NULL;
}

/* The rounds that all the parts have, and whether those are all that any has. */
typedef struct interior {
    isl_pw_aff *first, *last;
    bool whole;
} interior;

/* Moves a bound inwards to `other`, if that is further in. False if the two are not close. */
static bool tighten(interior *in, isl_pw_aff **bound, kw_formulas other, int inwards) {
    int64_t gap = 0;
    if (other.count != 1 ||
        (*bound && !kw_is_constant_formula(kw_formula_sum(other.items[0], -1, *bound), &gap)))
        return false;
    in->whole &= gap == 0;
    if (!*bound || gap * inwards > 0)
        *bound = other.items[0];
    return llabs(gap) <= WIDEST_MARGIN;
}

static bool find_interior(const kw_loop_group *g, interior *in) {
    kw_dims open = kw_open_dims(g->parts.items);
    if (g->parts.count < 2 || __builtin_popcount(open) != 1 || !kw_is_perfect(g) ||
        !kw_is_parallel(g, __builtin_ctz(open)))
        return false;
    *in = (interior){.whole = true};
    KW_EACH (part, &g->parts) {
        isl_set *context = g->context;
        kw_bounds bounds =
            kw_find_bounds(g, isl_set_remove_divs(kw_project(part, open)),
                           kw_part_loop(part, __builtin_ctz(open))->counter, &context);
        if (!tighten(in, &in->first, bounds.lower, 1) || !tighten(in, &in->last, bounds.upper, -1))
            return false;
    }
    return true;
}

bool kw_differ_at_margins(const kw_loop_group *g) {
    return find_interior(g, &(interior){0});
}

/* The instances that lie in a set. */
static kw_loop_group within(const kw_loop_group *g, isl_set *points) {
    kw_part parts[KW_MAX_STATEMENTS];
    int origins[KW_MAX_STATEMENTS];
    size_t count = 0;
    KW_EACH (part, &g->parts) {
        origins[count] = (int)(part - g->parts.items);
        parts[count] = *part;
        parts[count].points = kw_meet(part->points, points);
        count += !kw_is_void(parts[count].points);
    }
    return kw_regroup(g, parts, origins, count);
}

/* A stencil that tests for the edges of its grid needs no tests between them. */
kw_loop_plan *kw_plan_margins(const kw_loop_group *g) {
    interior in;
    if (!find_interior(g, &in) || in.whole)
        return NULL;
    int dim = __builtin_ctz(kw_open_dims(g->parts.items));
    isl_pw_aff *round = kw_formula_variable(kw_part_loop(g->parts.items, dim)->counter);
    isl_set *later = kw_where_at_most(in.first, round);
    isl_set *pieces[] = {kw_where_at_most(kw_formula_offset(round, 1), in.first),
                         kw_meet(later, kw_where_at_most(round, in.last)),
                         kw_meet(later, kw_where_at_most(kw_formula_offset(in.last, 1), round))};
    kw_loop_plan *sequence = NULL;
    for (size_t i = 0; i < KW_COUNT(pieces); i++) {
        kw_loop_group piece = within(g, pieces[i]);
        if (!piece.parts.count)
            continue;
        kw_loop_plan *plan = i == 1 ? kw_plan_lockstep(&piece) : NULL;
        piece.tiled = piece.threaded = true;
        sequence = kw_append_plan(g, sequence, plan ? plan : kw_keep_loop(&piece, dim));
    }
    return sequence;
}
