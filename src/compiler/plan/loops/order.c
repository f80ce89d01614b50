/* Separates a group's parts as far as the dependences allow, and tries the strategies on each
 * piece. Where none applies, the outermost loop stays as it is and its body is the next group. */
#include "compiler/plan/loops/group.h"

/* Whether each round of a loop takes every reference to a neighbour at most, and the store to one.
 */
static bool follows_rows(const kw_statement *s, int dim) {
    KW_EACH (r, &s->references)
        if (!(*r)->linear || llabs((*r)->steps[dim]) > 1)
            return false;
    return s->store->steps[dim];
}

/* A table that is filled diagonal by diagonal has its rows along the outermost loop. The next loop
 * goes around that one instead, backwards if the dependences ask for it. */
static kw_loop_plan *plan_interchanged(const kw_loop_group *g) {
    const kw_part *heaviest = kw_heaviest_part(g);
    kw_dims open = kw_open_dims(heaviest);
    if (g->tiled || __builtin_popcount(open) != 3 || !heaviest->statement->accumulates)
        return NULL;
    int outer = __builtin_ctz(open), next = __builtin_ctz(open & (open - 1));
    if (next >= kw_group_depth(g) || !follows_rows(heaviest->statement, outer) ||
        follows_rows(heaviest->statement, next) || kw_is_parallel(g, outer) ||
        kw_moves_along(heaviest->statement->store, 31 - __builtin_clz(open)))
        return NULL;
    KW_EACH (part, &g->parts)
        if (part->values[next])
            return NULL;
    unsigned signs = kw_signs_along(g, next);
    if (!(signs & KW_NEGATIVE) == !(signs & KW_POSITIVE))
        return NULL;
    kw_row row = kw_source_row(g, next);
    for (size_t i = 0; signs & KW_NEGATIVE && i < g->parts.count; i++)
        row.of[i] = kw_formula_scale(row.of[i], -1);
    kw_opened_loop opened = kw_scan_tiles(g, &row, 1, NULL);
    kw_note_loop(g, opened.loop->location, "this loop goes outside the one around it%s",
                 signs & KW_NEGATIVE ? ", and runs backwards" : "");
    opened.loop->body = kw_plan_group(&opened.inside);
    return opened.loop;
}

static kw_loop_strategy *const strategies[] = {
    kw_plan_box,     kw_plan_blocks,    kw_plan_diamonds, kw_plan_crossing,
    kw_plan_margins, plan_interchanged, kw_plan_lockstep, kw_plan_skewed,
};

static const char *verb_of(const kw_array_ref *reference) {
    return reference->writes ? "store" : "load";
}

/* Names a dependence that the loop carries; one between two lines says more than one within one. */
static void note_dependence(const kw_loop_group *g, int depth, MlirLocation loop) {
    const kw_loop_dependence *cause = NULL;
    KW_EACH (edge, &g->edges)
        if (kw_edge_signs(edge, depth) != KW_ZERO &&
            (!cause || (cause->sink->writes && !edge->sink->writes)))
            cause = edge;
    if (!cause)
        return;
    const kw_statement *sink = g->parts.items[cause->to].statement;
    const kw_array_ref *later = cause->sink;
    KW_EACH (load, &sink->references)
        if (later == sink->store && kw_same_element(*load, later))
            later = *load;
    kw_note_loop(g, loop,
                 "this loop keeps its order: the %s at line %u depends on an earlier round's %s at "
                 "line %u",
                 verb_of(later), kw_op_location(later->op).line, verb_of(cause->source),
                 kw_op_location(cause->source->op).line);
}

/* LLVM cannot tell that the other loads from an array miss the element that a loop sums in. */
static bool sums_in_one_element(const kw_loop_group *g, int depth) {
    const kw_statement *s = g->parts.items->statement;
    if (g->parts.count != 1 || kw_open_dims(g->parts.items) != KW_DIM(depth) || !s->accumulates ||
        kw_moves_along(s->store, depth) || depth != s->scope->depth - 1)
        return false;
    KW_EACH (edge, &g->edges)
        if (edge->source != edge->sink)
            return false;
    return g->edges.count;
}

kw_loop_plan *kw_keep_loop(const kw_loop_group *g, int depth) {
    kw_opened_loop opened = kw_scan_source(g, depth);
    if (kw_is_parallel(g, depth))
        kw_offer_to_threads(g, &opened);
    else if (!g->tiled)
        note_dependence(g, depth, opened.loop->location);
    opened.loop->body = kw_plan_group(&opened.inside);
    const kw_loop_plan *first = opened.loop->body->body;
    if (sums_in_one_element(g, depth) && first && first->kind == KW_PLAN_STATEMENT &&
        !first->guard) {
        opened.loop->running = first;
        g->plan->gains = true;
    }
    return opened.loop;
}

static kw_loop_plan *plan_together(const kw_loop_group *g) {
    kw_dims open = 0;
    KW_EACH (part, &g->parts)
        open |= kw_open_dims(part);
    kw_loop_plan *plan = NULL;
    for (size_t i = 0; open && i < KW_COUNT(strategies); i++) {
        kw_region_plan before = *g->plan;
        if ((plan = strategies[i](g)))
            return plan;
        g->plan->gains = before.gains;
        g->plan->too_short = before.too_short;
        g->plan->notes.count = before.notes.count;
    }
    for (int depth = 0; depth < kw_group_depth(g); depth++)
        if (open & KW_DIM(depth) || !kw_is_parallel(g, depth))
            return kw_keep_loop(g, depth);
    if (g->parts.count == 1)
        return kw_plan_statement(g, g->parts.items);
    for (size_t i = 0; i < g->parts.count; i++) {
        kw_loop_group one = kw_subgroup(g, KW_PART(i));
        plan = kw_append_plan(g, plan, kw_plan_group(&one));
    }
    return plan;
}

static kw_dims parallel_dims(const kw_loop_group *g, kw_part_set parts) {
    kw_loop_group some = kw_subgroup(g, parts);
    kw_dims dims = 0;
    KW_EACH_DIM (dim, kw_open_dims(some.parts.items))
        dims |= kw_is_parallel(&some, dim) ? KW_DIM(dim) : 0;
    return dims;
}

static bool may_be_reducing_box(const kw_part *part) {
    kw_dims open = kw_open_dims(part);
    bool reduces = false;
    KW_EACH_DIM (dim, part->statement->accumulates && __builtin_popcount(open) > 1 ? open : 0)
        reduces |= !part->statement->store->steps[dim];
    return reduces;
}

/* Statements of one body stay together, and share its loads, unless one would hold another back. */
static bool stay_together(const kw_loop_group *g, kw_part_set x, kw_part_set y) {
    kw_loop_group both = kw_subgroup(g, x | y);
    if (!kw_open_dims(both.parts.items) || !kw_is_perfect(&both))
        return false;
    KW_EACH (part, &both.parts) {
        if (may_be_reducing_box(part))
            return false;
        if (isl_set_is_equal(part->points, both.parts.items->points) != isl_bool_true)
            return kw_differ_at_margins(&both);
    }
    kw_dims dims = parallel_dims(g, x | y);
    return dims == parallel_dims(g, x) && dims == parallel_dims(g, y);
}

/* Whether the parts each go once through rows of their arrays, all of whose elements are
 * independent. */
static bool passes_over_rows(const kw_loop_group *g, kw_part_set parts) {
    kw_loop_group some = kw_subgroup(g, parts);
    KW_EACH (part, &some.parts) {
        if (__builtin_popcount(kw_open_dims(part)) < 2 || part->statement->has_long_loop)
            return false;
        KW_EACH (r, &part->statement->references)
            if (!(*r)->linear || llabs((*r)->steps[part->statement->scope->depth - 1]) > 1)
                return false;
    }
    return kw_is_perfect(&some) && parallel_dims(g, parts) == kw_open_dims(some.parts.items);
}

/* An outer loop that such passes share, and whose rounds are independent, keeps each row in cache
 * from one to the next. Gives its depth, or KW_NONE. */
static int find_row_loop(const kw_loop_group *g, kw_part_set parts) {
    kw_loop_group all = kw_subgroup(g, parts);
    int depth = __builtin_ctz(kw_open_dims(all.parts.items));
    if (depth >= kw_group_depth(&all))
        return KW_NONE;
    for (int i = 0; i <= depth; i++)
        if (!kw_is_parallel(&all, i))
            return KW_NONE;
    return depth;
}

/* Joins the components from `*next` on that stay together. */
static kw_part_set take_body(const kw_loop_group *g, const kw_part_set *components, size_t count,
                             size_t *next) {
    kw_part_set parts = components[(*next)++];
    while (*next < count && stay_together(g, parts, components[*next]))
        parts |= components[(*next)++];
    return parts;
}

kw_loop_plan *kw_plan_group(const kw_loop_group *g) {
    kw_loop_plan *sequence = kw_new_node(g, KW_PLAN_SEQUENCE, NULL);
    kw_part_set components[KW_MAX_STATEMENTS];
    size_t found = kw_find_components(g, components), count = 0;
    for (size_t next = 0; next < found;) {
        kw_part_set body = take_body(g, components, found, &next);
        components[count++] = body;
    }
    for (size_t i = 0; i < count && !kw_isl_gave_up(g->plan->model->isl); i++) {
        kw_part_set parts = components[i];
        int rows = KW_NONE;
        for (; i + 1 < count && !g->tiled && passes_over_rows(g, components[i]) &&
               passes_over_rows(g, components[i + 1]);
             i++) {
            int depth = find_row_loop(g, parts | components[i + 1]);
            if (depth == KW_NONE)
                break;
            rows = depth;
            parts |= components[i + 1];
        }
        kw_loop_group together = kw_subgroup(g, parts);
        kw_append_plan(g, sequence,
                       rows == KW_NONE ? plan_together(&together) : kw_keep_loop(&together, rows));
    }
    return sequence;
}

kw_region_plan kw_plan_region(const kw_loop_model *model, const kw_machine *machine) {
    kw_region_plan plan = {model, machine};
    kw_part parts[KW_MAX_STATEMENTS];
    for (size_t i = 0; i < model->statements.count; i++) {
        const kw_statement *s = model->statements.items[i];
        parts[i] = (kw_part){s, s->scope->points};
        for (int depth = 0; depth < s->scope->depth; depth++)
            parts[i].trips[depth] = s->scope->loops[depth]->trips;
    }
    kw_loop_group all = {&plan,
                         {parts, model->statements.count},
                         {model->dependences.items, model->dependences.count},
                         kw_everywhere(model->isl)};
    plan.too_short = kw_nowhere(model->isl);
    plan.work = kw_group_work(&all);
    plan.root = kw_plan_group(&all);
    return plan;
}
