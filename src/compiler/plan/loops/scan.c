/* Makes loops that visit a group's points. A loop's bounds come from the hull of what it holds, and
 * may take in more; the guard of each statement is exact. */
#include "compiler/plan/loops/group.h"

#include "compiler/plan/band.h"

#include <isl/constraint.h>

enum { INSTRUCTIONS_PER_CYCLE = 4 };

isl_set *kw_project(const kw_part *part, kw_dims dims) {
    isl_set *points = KW_SHARE(part->points);
    for (int i = part->statement->scope->depth - 1; i >= 0; i--)
        if (!(dims & KW_DIM(i)))
            points = kw_forget(points, kw_part_loop(part, i)->counter);
    return points;
}

/* All the points, and maybe more, with no integer divisions. */
static isl_set *shadow_of(const kw_loop_group *g) {
    isl_set *all = kw_nowhere(g->plan->model->isl);
    KW_EACH (part, &g->parts)
        all = kw_join(all, isl_set_remove_divs(KW_SHARE(kw_where_it_runs(part))));
    return isl_set_remove_divs(all);
}

static isl_set *loosely_forget(isl_set *set, isl_id *variable) {
    return isl_set_remove_divs(isl_set_coalesce(isl_set_remove_divs(kw_forget(set, variable))));
}

kw_loop_plan *kw_new_node(const kw_loop_group *g, int kind, isl_set *points) {
    kw_loop_plan *node = kw_arena_alloc(g->plan->model->arena, 1, sizeof *node);
    node->kind = kind;
    if (points && isl_set_is_subset(g->context, points) != isl_bool_true)
        node->guard = isl_set_compute_divs(
            isl_set_gist(isl_set_coalesce(KW_SHARE(points)), KW_SHARE(g->context)));
    return node;
}

kw_loop_plan *kw_plan_statement(const kw_loop_group *g, const kw_part *part) {
    kw_loop_plan *node = kw_new_node(g, KW_PLAN_STATEMENT, kw_where_it_runs(part));
    node->statement = part->statement;
    memcpy(node->values, part->values, sizeof node->values);
    return node;
}

kw_loop_plan *kw_append_plan(const kw_loop_group *g, kw_loop_plan *sequence, kw_loop_plan *item) {
    if (!sequence)
        sequence = kw_new_node(g, KW_PLAN_SEQUENCE, NULL);
    kw_loop_plan **end = &sequence->body;
    while (*end)
        end = &(*end)->next;
    *end = item;
    return sequence;
}

static void add_bound(kw_bounds *bounds, isl_constraint *constraint, isl_id *variable) {
    isl_pw_aff *excess = isl_pw_aff_from_aff(isl_constraint_get_aff(constraint));
    int64_t factor = kw_coefficient(excess, variable);
    if (!factor)
        return;
    isl_pw_aff *rest = kw_formula_sum(excess, -factor, kw_formula_variable(variable));
    isl_pw_aff *limit =
        isl_pw_aff_div(rest, kw_formula_constant(isl_id_get_ctx(variable), -factor));
    bool both = isl_constraint_is_equality(constraint) == isl_bool_true;
    if (both || factor > 0)
        bounds->lower.items[bounds->lower.count++] = isl_pw_aff_ceil(KW_SHARE(limit));
    if (both || factor < 0)
        bounds->upper.items[bounds->upper.count++] = isl_pw_aff_floor(KW_SHARE(limit));
}

kw_bounds kw_find_bounds(const kw_loop_group *g, isl_set *points, isl_id *variable,
                         isl_set **context) {
    isl_ctx *isl = g->plan->model->isl;
    isl_basic_set *hull = isl_basic_set_remove_divs(isl_set_simple_hull(KW_SHARE(points)));
    isl_basic_set *known = isl_set_plain_unshifted_simple_hull(KW_SHARE(*context));
    known = isl_basic_set_align_params(known, isl_basic_set_get_space(hull));
    hull = isl_basic_set_align_params(hull, isl_basic_set_get_space(known));
    known = isl_basic_set_align_params(known, isl_basic_set_get_space(hull));
    isl_constraint_list *all = isl_basic_set_get_constraint_list(
        isl_basic_set_remove_divs(isl_basic_set_gist(hull, known)));
    int count = KW_MAX(isl_constraint_list_size(all), 0);
    kw_bounds bounds = {{kw_arena_alloc(g->plan->model->arena, count + 1, sizeof(isl_pw_aff *))},
                        {kw_arena_alloc(g->plan->model->arena, count + 1, sizeof(isl_pw_aff *))}};
    for (int i = 0; i < count; i++)
        add_bound(&bounds, isl_constraint_list_get_at(all, i), variable);

    isl_pw_aff *value = kw_formula_variable(variable);
    KW_EACH (bound, &bounds.lower)
        *context = kw_meet(*context, kw_where_at_most(*bound, value));
    KW_EACH (bound, &bounds.upper)
        *context = kw_meet(*context, kw_where_at_most(value, *bound));
    if (bounds.lower.count && bounds.upper.count)
        return bounds;

    /* The pieces of a set may each be bounded, though no one formula bounds them all. */
    isl_multi_id *tuple = isl_multi_id_from_id_list(isl_space_set_alloc(isl, 0, 1),
                                                    isl_id_list_from_id(KW_SHARE(variable)));
    isl_set *values = isl_set_unbind_params(KW_SHARE(points), tuple);
    if (!bounds.lower.count)
        bounds.lower.items[bounds.lower.count++] = isl_set_dim_min(KW_SHARE(values), 0);
    if (!bounds.upper.count)
        bounds.upper.items[bounds.upper.count++] = isl_set_dim_max(KW_SHARE(values), 0);
    return bounds;
}

static isl_id *new_counter(const kw_loop_group *g) {
    const kw_loop_model *model = g->plan->model;
    return isl_id_alloc(model->isl, kw_arena_format(model->arena, "c%d", g->plan->counters++),
                        NULL);
}

/* Opens a loop over the values that `counter` has in `shadow`, and narrows the group's context. */
static kw_loop_plan *open_loop(kw_loop_group *g, isl_set *shadow, isl_id *counter) {
    isl_set *needed = loosely_forget(shadow, counter);
    kw_loop_plan *loop = kw_new_node(g, KW_PLAN_LOOP, needed);

    loop->counter = counter;
    loop->compact = g->tiled;
    if (loop->guard)
        g->context = isl_set_coalesce(kw_meet(g->context, loop->guard));
    loop->bounds = kw_find_bounds(g, shadow, counter, &g->context);
    return loop;
}

static bool lengthens_inner_loops(const kw_part *part, kw_dims dims) {
    int64_t growth = 0;
    KW_EACH_DIM (dim, dims)
        KW_EACH_DIM (inner, kw_open_dims(part))
            if (inner > dim && kw_is_linear(kw_part_loop(part, inner)->span))
                growth += kw_coefficient(kw_part_loop(part, inner)->span,
                                         kw_part_loop(part, dim)->counter);
    return growth > 0;
}

kw_opened_loop kw_scan_source(const kw_loop_group *g, int depth) {
    return kw_scan_uniformly(g, depth, NULL);
}

kw_opened_loop kw_scan_uniformly(const kw_loop_group *g, int depth, isl_id *lanes) {
    kw_loop_group inside = kw_subgroup(g, ~(kw_part_set)0);
    isl_id *counter = new_counter(g);
    const kw_source_loop *source = kw_part_loop(g->parts.items, depth);
    KW_EACH (part, &inside.parts)
        kw_settle(part, kw_formula_variable(source->counter), kw_formula_variable(counter));
    size_t kept = 0;
    KW_EACH (edge, &inside.edges) {
        unsigned signs = kw_edge_signs(edge, depth);
        if (!(signs & KW_ZERO))
            continue;
        if (signs != KW_ZERO)
            edge->pairs =
                isl_map_equate(KW_SHARE(edge->pairs), isl_dim_in, depth, isl_dim_out, depth);
        edge->signs[depth] = KW_ZERO;
        inside.edges.items[kept++] = *edge;
    }
    inside.edges.count = kept;
    isl_set *shadow = shadow_of(&inside);
    kw_loop_plan *loop =
        open_loop(&inside, lanes ? loosely_forget(shadow, lanes) : shadow, counter);
    loop->location = mlirOperationGetLocation(source->op);
    return (kw_opened_loop){loop, inside,
                            lengthens_inner_loops(kw_heaviest_part(g), KW_DIM(depth))};
}

/* Of the outermost loop that the row follows in the heaviest part. */
static MlirLocation locate_row(const kw_loop_group *g, const kw_row *row) {
    const kw_part *part = kw_heaviest_part(g);
    kw_dims dims = kw_formula_dims(part, row->of[part - g->parts.items]);
    return mlirOperationGetLocation(dims ? kw_part_loop(part, __builtin_ctz(dims))->op
                                         : part->statement->ops.items[0]);
}

kw_opened_loop kw_scan_tiles(const kw_loop_group *g, const kw_row *row, int64_t size,
                             isl_pw_aff **index) {
    isl_id *counter = new_counter(g);
    kw_loop_group inside = kw_confine(g, row, size, kw_formula_variable(counter));
    kw_loop_plan *loop = open_loop(&inside, shadow_of(&inside), counter);
    loop->location = locate_row(g, row);
    loop->compact = true;
    if (index)
        *index = kw_formula_variable(counter);
    const kw_part *part = kw_heaviest_part(g);
    kw_dims dims = kw_formula_dims(part, row->of[part - g->parts.items]);
    return (kw_opened_loop){loop, inside, lengthens_inner_loops(part, dims)};
}

kw_opened_loop kw_scan_wavefronts(const kw_loop_group *g, const kw_row rows[2],
                                  const int64_t sizes[2], isl_pw_aff *indexes[2]) {
    isl_id *front = new_counter(g), *tile = new_counter(g);
    indexes[0] = kw_formula_variable(tile);
    indexes[1] = kw_formula_sum(kw_formula_variable(front), -1, indexes[0]);
    kw_loop_group inside = kw_confine(g, &rows[0], sizes[0], indexes[0]);
    inside = kw_confine(&inside, &rows[1], sizes[1], indexes[1]);
    inside.tiled = true;
    isl_set *shadow = shadow_of(&inside);
    kw_loop_plan *outer = open_loop(&inside, loosely_forget(shadow, tile), front);
    kw_opened_loop inner = {outer->body = open_loop(&inside, shadow, tile)};
    inner.inside = inside;
    outer->location = inner.loop->location = locate_row(g, &rows[0]);
    kw_offer_to_threads(g, &inner);
    /* A diagonal has few tiles, and each is more work than it seems while its box is a call. */
    inner.loop->worker_cycles = KW_CYCLES_PER_WORKER / 4;
    return (kw_opened_loop){outer, inner.inside};
}

bool kw_could_use_threads(const kw_loop_group *g) {
    /* Each call decides for a loop of dynamic length, which costs little if no other repeats it. */
    const kw_part *part = kw_heaviest_part(g);
    bool may_be_long = kw_open_dims(part) & KW_DIM(0) && !kw_part_loop(part, 0)->bounded &&
                       kw_part_work(part) >= g->plan->work / 2;
    return !g->threaded &&
           (may_be_long || kw_group_work(g) >= 2 * KW_CYCLES_PER_WORKER * INSTRUCTIONS_PER_CYCLE);
}

void kw_offer_to_threads(const kw_loop_group *g, kw_opened_loop *opened) {
    if (!kw_could_use_threads(g))
        return;
    opened->loop->threads = opened->inside.threaded = g->plan->gains = true;
    opened->loop->worker_cycles = KW_CYCLES_PER_WORKER;
    /* Threads finish together if the short rounds are the last to be taken. */
    opened->loop->backwards = opened->grows;
    kw_note_loop(g, opened->loop->location, "this loop's work is shared among threads");
}

void kw_expect_long(const kw_loop_group *g, const kw_part *part, int dim, int rounds) {
    const kw_statement *s = part->statement;
    const kw_source_loop *loop = kw_part_loop(part, dim);
    if (loop->bounded || !kw_is_linear(loop->span) ||
        s->cost * s->scope->rounds < g->plan->work / 8)
        return;
    for (int i = 0; i < dim; i++)
        if (kw_coefficient(loop->span, kw_part_loop(part, i)->counter))
            return;
    isl_pw_aff *most = kw_formula_constant(g->plan->model->isl, rounds);
    g->plan->too_short = kw_join(g->plan->too_short, kw_where_at_most(loop->span, most));
}

void kw_note_loop(const kw_loop_group *g, MlirLocation loop, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_note note = {kw_arena_string(g->plan->model->arena, kw_text_span(&text)),
                    kw_location_of(loop)};
    kw_text_destroy(&text);
    KW_EACH (known, &g->plan->notes)
        if (known->location.line == note.location.line && strcmp(known->text, note.text) == 0)
            return;
    kw_vec_push(&g->plan->notes, note);
}
