/* A dynamic program often starts each element from its neighbour, and then takes the best of many
 * terms. Those would have to wait for the neighbour. But the order in which integers join a minimum
 * or a maximum changes nothing, so the loop can go first:
 *
 *     c[j] = f(c[j - 1])                         c[j] = the least integer
 *     for k: c[j] = max(c[j], g(j, k))    =>     for k: c[j] = max(c[j], g(j, k))
 *                                                c[j] = max(c[j], f(c[j - 1]))
 */
#include "compiler/graph/loops/model.h"

#include "compiler/ir/combiners.h"

typedef struct extreme {
    const kw_loop_model *model;
    MlirOperation loop;
    const kw_array_ref *home; /* the loop's store */
    kw_atomic_kind kind;
    MlirOperation first; /* of the block's operations that touch that element */
    bool starts;         /* and it is a store of a first value */
} extreme;

/* Whether `store` joins a term to what `load` gave, and nothing else sees either value. */
static bool is_update(const extreme *x, const kw_array_ref *load, const kw_array_ref *store) {
    MlirValue old = mlirOperationGetResult(load->op, 0), joined = kw_operand(store->op, 0);
    MlirOperation step = kw_definer(joined);
    return kw_op_is(step, kw_combiner_name(x->kind)) && kw_has_one_use(old) &&
           kw_has_one_use(joined) &&
           (kw_operand(step, 0).ptr == old.ptr || kw_operand(step, 1).ptr == old.ptr);
}

/* Whether all that touches the element, from `from` to the loop's end, is such updates, but for a
 * first value. Sets `first` and `starts`. */
static bool only_updates(extreme *x, MlirOperation from) {
    const kw_array_ref *load = NULL;
    KW_EACH (each, &x->model->references) {
        const kw_array_ref *r = *each;
        MlirOperation at = kw_ancestor_in(r->op, mlirOperationGetBlock(from));
        if (!at.ptr || mlirOperationIsBeforeInBlock(at, from) ||
            mlirOperationIsBeforeInBlock(x->loop, at))
            continue;
        if (!kw_same_element(r, x->home)) {
            if (kw_may_collide(r, x->home, x->home->scope->depth - 1))
                return false;
            continue;
        }
        bool starts = !x->first.ptr && r->writes && at.ptr == r->op.ptr;
        if (r->writes ? !starts && !(load && is_update(x, load, r)) : load != NULL)
            return false;
        x->starts |= starts;
        x->first = x->first.ptr ? x->first : at;
        load = r->writes ? NULL : r;
    }
    return !load;
}

/* Whether `op` is or holds a loop, or a store to another element. */
static bool is_barrier(const extreme *x, MlirOperation op) {
    KW_EACH (r, &x->model->references)
        if ((*r)->writes && kw_ancestor_in((*r)->op, mlirOperationGetBlock(op)).ptr == op.ptr &&
            !kw_same_element(*r, x->home))
            return true;
    return kw_op_is(op, "scf.for scf.while") || kw_contains(op, "scf.for scf.while");
}

/* Whether a value loads what the loop has left in another element. */
static bool waits(const extreme *x, MlirValue value, kw_map *seen) {
    MlirOperation op = kw_definer(value);
    if (!op.ptr || kw_is_invariant(value) || !kw_map_add(seen, op.ptr))
        return false;
    const kw_array_ref *load = kw_map_get(&x->model->accesses, op.ptr);
    if (load)
        return !kw_same_element(load, x->home) && kw_may_collide(load, x->home, 0);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (waits(x, kw_operand(op, i), seen))
            return true;
    return false;
}

static bool is_held_back(const extreme *x) {
    kw_map seen = {0};
    bool held = false;
    for (MlirOperation op = x->first; op.ptr != x->loop.ptr; op = mlirOperationGetNextInBlock(op))
        held |= kw_op_is(op, "memref.store") && waits(x, kw_operand(op, 0), &seen);
    kw_map_destroy(&seen);
    return held;
}

/* Moves what `op`, which is or is in the loop, takes from outside that. */
static bool move_operands(const extreme *x, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (!kw_is_inside(kw_operand(op, i), x->loop) &&
            !kw_move_before(kw_operand(op, i), x->first))
            return false;
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            if (!move_operands(x, inner))
                return false;
    return true;
}

/* Whether the loop has one store, of a minimum or maximum, to an element that it does not move. */
static bool find_home(extreme *x) {
    const kw_loop_scope *inside = kw_map_get(&x->model->scopes, kw_body(x->loop).ptr);
    if (mlirOperationGetNumResults(x->loop) || inside->depth < 2 ||
        inside->depth == kw_scope_of(x->model, x->loop)->depth ||
        kw_contains(x->loop, "scf.for scf.if scf.while"))
        return false;
    KW_EACH (r, &x->model->references)
        if ((*r)->writes && (*r)->scope == inside) {
            if (x->home)
                return false;
            x->home = *r;
        }
    if (!x->home || kw_moves_along(x->home, inside->depth - 1))
        return false;
    MlirOperation step = kw_definer(kw_operand(x->home->op, 0));
    x->kind = kw_op_is(step, "arith.maxsi") ? KW_RMW_MAXS : KW_RMW_MINS;
    return kw_op_is(step, kw_combiner_name(x->kind)) && !mlirTypeIsAIndex(kw_result_type(step, 0));
}

static bool advance(extreme x) {
    if (!find_home(&x))
        return false;
    MlirOperation from = mlirBlockGetFirstOperation(mlirOperationGetBlock(x.loop));
    for (MlirOperation op = from; op.ptr != x.loop.ptr; op = mlirOperationGetNextInBlock(op))
        from = is_barrier(&x, op) ? mlirOperationGetNextInBlock(op) : from;
    if (!only_updates(&x, from) || !is_held_back(&x) || !move_operands(&x, x.loop))
        return false;
    mlirOperationMoveBefore(x.loop, x.first);
    if (x.starts) {
        kw_builder before = kw_build_before(x.loop), after = kw_build_before(x.first);
        MlirValue value = kw_operand(x.first, 0);
        kw_store_again(before, x.first, kw_emit_identity(&before, x.kind, mlirValueGetType(value)));
        mlirOperationSetOperand(
            x.first, 0, kw_emit_combine(&after, x.kind, kw_load_stored(after, x.first), value));
    }
    return true;
}

bool kw_advance_extremes(const kw_loop_model *model) {
    KW_EACH_UNDER (loop, model->region->function, "scf.for")
        if (advance((extreme){model, *loop}))
            return true;
    return false;
}
