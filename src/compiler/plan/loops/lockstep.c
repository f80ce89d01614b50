/* Chooses a loop whose rounds run side by side, one in each lane of a vector, and makes it the
 * innermost. Whatever loops and branches its statements hold then run in lockstep. */
#include "compiler/plan/loops/group.h"

#include <math.h>

enum { MOST_LANES = 64, FEW_LANES = 8, STRIP_VECTORS = 32, FEWEST_STRIPS = 4, SHORTEST_LOOP = 4 };

/* What a statement would take with its lanes along one loop. */
typedef struct estimate {
    const kw_loop_model *model;
    const kw_statement *statement;
    int dim, lanes;
    kw_map varying;
    double cycles;
    int carried; /* the most vectors that an inner loop carries */
    bool scatters;
} estimate;

static bool can_widen(MlirOperation op) {
    int64_t step;
    if (kw_op_is(op, "arith. math."))
        return (size_t)mlirOperationGetNumOperands(op) <= KW_COUNT(((kw_node){0}).operands);
    /* A lane's counter could step past its type, unless it goes up by 1. */
    if (kw_op_is(op, "scf.for") && !(kw_constant_int(kw_operand(op, 2), &step) && step == 1))
        for (intptr_t i = 0; i < 3; i++)
            if (!kw_is_invariant(kw_operand(op, i)))
                return false;
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            if (!can_widen(inner))
                return false;
    return true;
}

/* Of the values that a vector would hold. Subscripts stay scalars. */
static int widest_bits(const kw_loop_model *model, MlirOperation op) {
    int bits = kw_op_is(op, "memref.store") ? (int)kw_bits_of(kw_operand_type(op, 0)) : 8;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirType type = kw_result_type(op, i);
        const kw_affine_form *form = kw_map_get(&model->forms, mlirOperationGetResult(op, i).ptr);
        if (!mlirTypeIsAIndex(type) && !(form && form->formula))
            bits = KW_MAX(bits, KW_MAX((int)kw_bits_of(type), mlirTypeIsAFloat(type) ? 32 : 8));
    }
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block) {
            int more = widest_bits(model, inner);
            bits = KW_MAX(bits, more);
        }
    return bits;
}

/* 0 if the group cannot run in lockstep. */
static int count_lanes(const kw_loop_group *g) {
    int lanes = MOST_LANES;
    KW_EACH (part, &g->parts)
        KW_EACH (op, &part->statement->ops) {
            if (!can_widen(*op))
                return 0;
            int bits = widest_bits(g->plan->model, *op);
            while (lanes * bits > g->plan->machine->vector_bits)
                lanes /= 2;
        }

    /* LLVM often finds that what is computed from narrow elements needs fewer bits than it has. */
    int stored_bits = 8;
    KW_EACH (part, &g->parts)
        KW_EACH (r, &part->statement->references)
            stored_bits = KW_MAX(stored_bits, (int)kw_bits_of((*r)->array->view.element));
    return 2 * lanes * stored_bits <= g->plan->machine->vector_bits ? 2 * lanes : lanes;
}

static double access_cycles(estimate *e, const kw_array_ref *r, bool masked) {
    bool varies = r->writes;
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(r->op); i++)
        varies |= kw_map_get(&e->varying, kw_operand(r->op, i).ptr) != NULL;
    if (!varies)
        return 0.5;
    if (r->linear && (r->steps[e->dim] == 1 || (r->steps[e->dim] == -1 && !masked)))
        return masked ? 2 : 1;
    e->scatters = true;
    return e->lanes * (masked || !r->linear ? 2.5 : r->writes ? 1 : 0.6);
}

static void add_cycles(estimate *e, MlirOperation op, bool masked) {
    const kw_array_ref *reference = kw_map_get(&e->model->accesses, op.ptr);
    double rounds = fmax(kw_scope_of(e->model, op)->rounds / e->statement->scope->rounds, 1);
    e->cycles += rounds * (reference ? access_cycles(e, reference, masked)
                                     : kw_op_cost(op) * (masked ? 1 : 0.5));
    if (!mlirOperationGetNumRegions(op))
        return;
    e->carried = KW_MAX(e->carried, (int)mlirOperationGetNumResults(op));
    masked |= kw_diverges(op, &e->varying);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            add_cycles(e, inner, masked);
}

/* Its cycles are for each point. */
static estimate estimate_along(const kw_loop_group *g, int dim, int lanes) {
    estimate e = {g->plan->model, .dim = dim, lanes};
    const kw_part *first = g->parts.items;
    kw_find_varying(mlirBlockGetArgument(kw_body(kw_part_loop(first, dim)->op), 0), &e.varying);
    KW_EACH (part, &g->parts) {
        e.statement = part->statement;
        KW_EACH (op, &part->statement->ops)
            add_cycles(&e, *op, false);
    }
    kw_map_destroy(&e.varying);
    e.cycles = (e.cycles + 1) * ceil(first->trips[dim] / lanes) / first->trips[dim];
    return e;
}

/* Whether the rounds of a loop are independent once all the other open loops are outside it. */
static bool can_be_innermost(const kw_loop_group *g, int dim) {
    kw_dims others = kw_open_dims(g->parts.items) & ~KW_DIM(dim);
    KW_EACH (edge, &g->edges) {
        unsigned signs = KW_ZERO;
        KW_EACH_DIM (other, others)
            if (signs & KW_ZERO && (signs = kw_edge_signs(edge, other)) & KW_NEGATIVE)
                return false;
        if (signs & KW_ZERO && kw_edge_signs(edge, dim) != KW_ZERO)
            return false;
    }
    return true;
}

static double scalar_cycles(const kw_loop_group *g) {
    int innermost = 31 - __builtin_clz(kw_open_dims(g->parts.items));
    bool waits = !can_be_innermost(g, innermost);
    double cycles = 1;
    KW_EACH (part, &g->parts) {
        const kw_statement *s = part->statement;
        cycles += s->cost * (waits || s->has_long_loop ? 0.7 : 0.35);
        KW_EACH (reference, &s->references)
            cycles +=
                llabs((*reference)->steps[innermost]) > KW_LINE && !s->has_long_loop ? 0.3 : 0;
    }
    return cycles;
}

static bool is_parallel(const kw_loop_group *g, int dim) {
    return !(kw_signs_along(g, dim) & ~KW_ZERO);
}

/* How many of the lanes' rounds to take through all the other loops at a time, or 0 for all. That
 * keeps what they touch in cache, or else gives threads something to share. */
static int64_t choose_strip(const kw_loop_group *g, const estimate *e, int vectors) {
    const kw_part *part = kw_heaviest_part(g);
    kw_dims others = kw_open_dims(part) & ~KW_DIM(e->dim);
    int64_t group = (int64_t)e->lanes * vectors;
    if (g->tiled || !is_parallel(g, e->dim) || part->trips[e->dim] <= (double)group)
        return 0;
    if (part->statement->has_long_loop || (others && e->scatters))
        return group;
    if ((others && is_parallel(g, __builtin_ctz(others))) || !kw_could_use_threads(g))
        return 0;
    double groups = ceil(part->trips[e->dim] / (double)(FEWEST_STRIPS * group));
    return group * (int64_t)fmin(groups, others ? STRIP_VECTORS : 8 * STRIP_VECTORS);
}

/* Where each step waits for the last, several vectors fill each other's waits. */
static int count_vectors(const kw_loop_group *g, const estimate *e) {
    const kw_part *part = kw_heaviest_part(g);
    if (!part->statement->has_long_loop)
        return e->scatters && g->edges.count && !g->tiled && e->lanes <= FEW_LANES ? 2 : 1;
    if (e->scatters)
        return e->lanes <= FEW_LANES ? 2 : 1;
    bool crowded = 4 * KW_MAX_LOCKSTEP_VECTORS * e->carried > g->plan->machine->registers;
    return crowded ? 2 : KW_MAX_LOCKSTEP_VECTORS;
}

static void put_in_lockstep(const kw_loop_group *g, kw_loop_plan *loop, int lanes, int vectors) {
    loop->lanes = lanes;
    loop->vectors = vectors;
    g->plan->gains = true;
    if (!g->tiled)
        kw_note_loop(g, loop->location, "this loop runs %d rounds at a time, in vectors",
                     lanes * vectors);
}

/* In a tile, a vector that is loaded lane by lane is better kept while another loop goes round. */
static kw_loop_plan *keep_scattered_loads(const kw_loop_group *g, const estimate *e) {
    const kw_part *part = g->parts.items;
    kw_dims others = kw_open_dims(part) & ~KW_DIM(e->dim);
    if (!g->tiled || g->parts.count != 1 || g->edges.count || !part->statement->store ||
        __builtin_popcount(others) != 1)
        return NULL;
    bool repeated = false;
    KW_EACH (r, &part->statement->references)
        repeated |= llabs((*r)->steps[e->dim]) > 1 && !(*r)->steps[__builtin_ctz(others)];
    if (!repeated)
        return NULL;
    kw_opened_loop lanes = kw_scan_source(g, e->dim);
    if (isl_set_is_subset(lanes.inside.context, kw_where_it_runs(lanes.inside.parts.items)) !=
        isl_bool_true)
        return NULL;
    kw_opened_loop inner =
        kw_scan_uniformly(&lanes.inside, __builtin_ctz(others), lanes.loop->counter);
    lanes.loop->body = inner.loop;
    lanes.loop->loads_once = true;
    inner.loop->body = kw_plan_statement(&inner.inside, inner.inside.parts.items);
    put_in_lockstep(g, lanes.loop, e->lanes, 1);
    return lanes.loop;
}

static kw_loop_plan *make_loops(const kw_loop_group *g, const estimate *e) {
    int vectors = count_vectors(g, e);
    kw_loop_plan *plan = NULL, **slot = &plan;
    kw_loop_group inside = *g;
    int64_t strip = choose_strip(g, e, vectors);
    if (strip) {
        kw_row row = kw_source_row(g, e->dim);
        kw_opened_loop strips = kw_scan_tiles(g, &row, strip, NULL);
        kw_offer_to_threads(g, &strips);
        inside = strips.inside;
        slot = &(*slot = strips.loop)->body;
    }
    KW_EACH_DIM (dim, kw_open_dims(g->parts.items) & ~KW_DIM(e->dim)) {
        kw_opened_loop outer = kw_scan_source(&inside, dim);
        if (is_parallel(&inside, dim))
            kw_offer_to_threads(&inside, &outer);
        outer.loop->compact = true;
        inside = outer.inside;
        slot = &(*slot = outer.loop)->body;
    }
    kw_opened_loop lanes = kw_scan_source(&inside, e->dim);
    *slot = lanes.loop;
    put_in_lockstep(g, lanes.loop, e->lanes, vectors);
    KW_EACH (part, &lanes.inside.parts)
        lanes.loop->body =
            kw_append_plan(g, lanes.loop->body, kw_plan_statement(&lanes.inside, part));
    return plan;
}

kw_loop_plan *kw_plan_lockstep(const kw_loop_group *g) {
    int lanes = kw_is_perfect(g) ? count_lanes(g) : 0;
    if (lanes < 2)
        return NULL;
    estimate best = {.dim = KW_NONE, .cycles = scalar_cycles(g)};
    KW_EACH_DIM (dim, kw_open_dims(g->parts.items)) {
        if (g->parts.items->trips[dim] < SHORTEST_LOOP || !can_be_innermost(g, dim))
            continue;
        estimate e = estimate_along(g, dim, lanes);
        best = e.cycles <= best.cycles ? e : best;
    }
    if (best.dim == KW_NONE)
        return NULL;
    kw_loop_plan *plan = keep_scattered_loads(g, &best);
    return plan ? plan : make_loops(g, &best);
}
