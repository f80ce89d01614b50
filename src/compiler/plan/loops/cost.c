#include "compiler/plan/loops/cost.h"

#include <math.h>

enum { MOST_LANES = 64 };

/* Cycles for each instruction: of scalar code, of a chain of floats, and of code that LLVM has
 * vectorized, times its lanes. */
static const double FLOWING = 0.25, WAITING = 0.7, VECTORIZED = 0.7;

typedef struct estimate {
    const kw_loop_group *g;
    const kw_statement *statement;
    kw_map varying;
    kw_lockstep_cost cost;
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

int kw_count_lanes(const kw_loop_group *g) {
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

bool kw_can_be_innermost(const kw_loop_group *g, int dim) {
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

static const kw_array_ref *reference_of(const estimate *e, MlirOperation op) {
    return kw_map_get(&e->g->plan->model->accesses, op.ptr);
}

/* How often `op` runs in an instance of the statement. */
static double rounds_of(const estimate *e, MlirOperation op) {
    return fmax(kw_scope_of(e->g->plan->model, op)->rounds / e->statement->scope->rounds, 1);
}

/* NULL unless `op` is a loop with affine bounds. */
static const kw_source_loop *affine_loop(const estimate *e, MlirOperation op) {
    const kw_loop_scope *inside = kw_map_get(&e->g->plan->model->scopes, kw_body(op).ptr);
    const kw_source_loop *loop = inside->loops[inside->depth - 1];
    return loop->op.ptr == op.ptr ? loop : NULL;
}

static double access_cycles(estimate *e, const kw_array_ref *r, bool masked) {
    bool varies = r->writes;
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(r->op); i++)
        varies |= kw_map_get(&e->varying, kw_operand(r->op, i).ptr) != NULL;
    int64_t step = r->linear ? r->steps[e->cost.dim] : 0;
    if (!varies)
        return 0.5;
    if (step == 1 || (step == -1 && !masked))
        return masked ? 2 : 1;
    KW_EACH (member, &e->cost.streams)
        if (member->op.ptr == r->op.ptr)
            return 2;
    e->cost.scatters = true;
    return e->cost.lanes * (masked || !r->linear ? 2.5 : r->writes ? 1.5 : 0.7);
}

static void add_cycles(estimate *e, MlirOperation op, bool masked) {
    const kw_array_ref *reference = reference_of(e, op);
    e->cost.cycles += rounds_of(e, op) * (reference ? access_cycles(e, reference, masked)
                                                    : kw_op_cost(op) * (masked ? 1 : 0.5));
    if (!mlirOperationGetNumRegions(op))
        return;
    e->cost.carried = KW_MAX(e->cost.carried, (int)mlirOperationGetNumResults(op));
    masked |= kw_diverges(op, &e->varying);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            add_cycles(e, inner, masked);
}

static void find_inner_streams(estimate *e, MlirOperation op) {
    if (!mlirOperationGetNumRegions(op) || kw_diverges(op, &e->varying))
        return;
    if (affine_loop(e, op))
        kw_find_streams(e->g, e->cost.dim, affine_loop(e, op), &e->cost.streams);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            find_inner_streams(e, inner);
}

/* Streams may also follow the innermost open loop, if the lanes can go around that. */
static void find_streams(estimate *e) {
    const kw_loop_group *g = e->g;
    int innermost = g->parts.items->statement->scope->depth - 1;
    bool around = innermost != e->cost.dim && kw_open_dims(g->parts.items) & KW_DIM(innermost) &&
                  !g->tiled && kw_is_parallel(g, e->cost.dim);
    KW_EACH (part, &g->parts) {
        around &= !part->statement->has_long_loop;
        KW_EACH (op, &part->statement->ops)
            find_inner_streams(e, *op);
    }
    if (around && !e->cost.streams.count) {
        const kw_source_loop *loop = kw_part_loop(g->parts.items, innermost);
        if (!kw_diverges(loop->op, &e->varying))
            kw_find_streams(g, e->cost.dim, loop, &e->cost.streams);
        e->cost.stream_dim = e->cost.streams.count ? innermost : KW_NONE;
    }
}

kw_lockstep_cost kw_cost_in_lockstep(const kw_loop_group *g, int dim, int lanes) {
    estimate e = {g, .cost = {dim, lanes, .stream_dim = KW_NONE}};
    const kw_part *first = g->parts.items;
    kw_find_varying(mlirBlockGetArgument(kw_body(kw_part_loop(first, dim)->op), 0), &e.varying);
    find_streams(&e);
    if (e.cost.streams.count)
        e.cost.lanes = KW_MIN(lanes, KW_STREAM_LANES);
    KW_EACH (part, &g->parts) {
        e.statement = part->statement;
        KW_EACH (op, &part->statement->ops)
            add_cycles(&e, *op, false);
    }
    kw_map_destroy(&e.varying);
    e.cost.cycles =
        (e.cost.cycles + 1) * ceil(first->trips[dim] / e.cost.lanes) / first->trips[dim];
    return e.cost;
}

/* Whether what a loop carries is only summed up, in any order. */
static bool is_plain_reduction(const estimate *e, MlirValue carried) {
    if (!kw_has_one_use(carried))
        return false;
    MlirOperation step = mlirOpOperandGetOwner(mlirValueGetFirstUse(carried));
    return kw_op_is(step, "arith.") && kw_has_one_use(mlirOperationGetResult(step, 0)) &&
           !kw_keeps_order(e->g->plan->model->region->unit, step);
}

/* The cycles for each instruction in a loop that a statement holds. */
static double inner_rate(const estimate *e, MlirOperation loop) {
    bool vectorized = kw_op_is(loop, "scf.for") && affine_loop(e, loop) &&
                      !kw_contains(loop, "scf.for scf.while"),
         waits = kw_op_is(loop, "scf.while");
    for (intptr_t i = 0; kw_op_is(loop, "scf.for") && i < mlirOperationGetNumResults(loop); i++) {
        bool plain = is_plain_reduction(e, mlirBlockGetArgument(kw_body(loop), 1 + i));
        vectorized &= plain;
        waits |= !plain && mlirTypeIsAFloat(kw_result_type(loop, i));
    }
    KW_EACH_UNDER (op, loop, "memref.load memref.store") {
        const kw_array_ref *r = reference_of(e, *op);
        vectorized &= r->linear && llabs(r->steps[r->scope->depth - 1]) <= 1;
    }
    bool fills = vectorized && affine_loop(e, loop)->trips >= e->cost.lanes;
    return fills ? VECTORIZED / e->cost.lanes : waits ? WAITING : FLOWING;
}

static double cycles_as_written(const estimate *e, MlirOperation op, double rate) {
    double cycles = rate * rounds_of(e, op) * (reference_of(e, op) ? 1 : kw_op_cost(op));
    if (kw_op_is(op, "scf.for scf.while"))
        rate = inner_rate(e, op);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            cycles += cycles_as_written(e, inner, rate);
    return cycles;
}

double kw_cost_as_written(const kw_loop_group *g, int lanes) {
    int innermost = 31 - __builtin_clz(kw_open_dims(g->parts.items));
    bool waits = !kw_can_be_innermost(g, innermost), floats = false, interleaves = false,
         jumps = false;
    double cycles = 0;
    KW_EACH (part, &g->parts)
        KW_EACH (r, &part->statement->references) {
            int64_t step = (*r)->linear ? (*r)->steps[innermost] : KW_LINE;
            floats |= (*r)->writes && mlirTypeIsAFloat((*r)->array->view.element);
            interleaves |= kw_is_interleaved_step(step);
            jumps |= part->statement->has_long_loop ||
                     (llabs(step) > 1 && !kw_is_interleaved_step(step));
        }
    double rate = waits                   ? (floats ? WAITING : FLOWING)
                  : interleaves && !jumps ? VECTORIZED / lanes
                                          : FLOWING;
    KW_EACH (part, &g->parts) {
        estimate e = {g, part->statement, .cost.lanes = lanes};
        KW_EACH (op, &part->statement->ops)
            cycles += cycles_as_written(&e, *op, rate);
    }
    return cycles + rate;
}
