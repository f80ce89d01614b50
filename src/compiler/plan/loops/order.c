/* Separates a group's parts as far as the dependences allow, and tries the strategies on each
 * piece. Where none applies, the outermost loop stays as it is and its body is the next group. */
#include "compiler/plan/loops/group.h"

static kw_loop_strategy plan_split;
static kw_loop_plan *keep_loop(const kw_loop_group *g, int depth);

static kw_loop_strategy *const strategies[] = {
    kw_plan_box, kw_plan_blocks, kw_plan_diamonds, plan_split, kw_plan_lockstep, kw_plan_skewed,
};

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
static kw_loop_plan *plan_split(const kw_loop_group *g) {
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
        if (outer != dim && !(kw_signs_along(g, outer) & ~KW_ZERO))
            return keep_loop(g, outer);
        kw_note_loop(g, mlirOperationGetLocation(kw_part_loop(whole, dim)->op),
                     "this loop is split at the round that writes what line %u loads",
                     kw_op_location((*load)->op).line);
        return kw_plan_group(&split);
    }
    return NULL;
}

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

static kw_loop_plan *keep_loop(const kw_loop_group *g, int depth) {
    kw_opened_loop opened = kw_scan_source(g, depth);
    if (!(kw_signs_along(g, depth) & ~KW_ZERO))
        kw_offer_to_threads(g, &opened);
    else if (!g->tiled)
        note_dependence(g, depth, opened.loop->location);
    opened.loop->body = kw_plan_group(&opened.inside);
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
        if (open & KW_DIM(depth) || kw_signs_along(g, depth) & ~KW_ZERO)
            return keep_loop(g, depth);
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
        dims |= kw_signs_along(&some, dim) & ~KW_ZERO ? 0 : KW_DIM(dim);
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
    KW_EACH (part, &both.parts)
        if (may_be_reducing_box(part) ||
            isl_set_is_equal(part->points, both.parts.items->points) != isl_bool_true)
            return false;
    kw_dims dims = parallel_dims(g, x | y);
    return dims == parallel_dims(g, x) && dims == parallel_dims(g, y);
}

kw_loop_plan *kw_plan_group(const kw_loop_group *g) {
    kw_loop_plan *sequence = kw_new_node(g, KW_PLAN_SEQUENCE, NULL);
    kw_part_set components[KW_MAX_STATEMENTS];
    size_t count = kw_find_components(g, components);
    for (size_t i = 0; i < count && !kw_isl_gave_up(g->plan->model->isl); i++) {
        kw_part_set parts = components[i];
        while (i + 1 < count && stay_together(g, parts, components[i + 1]))
            parts |= components[++i];
        kw_loop_group together = kw_subgroup(g, parts);
        kw_append_plan(g, sequence, plan_together(&together));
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
