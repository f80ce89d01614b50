/*     s = 0                            c[i] = 0
 *     for k: s = s + f(i, k)     =>    for k: c[i] = c[i] + f(i, k)
 *     c[i] = g(s)                      c[i] = g(c[i])
 *
 * Nothing can tell the two apart, provided that nothing else touches c[i] meanwhile. */
#include "compiler/graph/loops/model.h"

enum { SHORTEST_LOOP = 12, LONGEST_CHAIN = 8 };

/* The store that a value's only use leads to, through arithmetic in the same block. */
static const kw_array_ref *find_home(const kw_loop_model *model, MlirValue value) {
    MlirBlock block = mlirOperationGetBlock(kw_definer(value));
    for (int i = 0; i < LONGEST_CHAIN && kw_has_one_use(value); i++) {
        MlirOpOperand use = mlirValueGetFirstUse(value);
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (mlirOperationGetBlock(user).ptr != block.ptr)
            break;
        if (kw_op_is(user, "memref.store") && mlirOpOperandGetOperandNumber(use) == 0)
            return kw_map_get(&model->accesses, user.ptr);
        if (!kw_op_is(user, "arith. math.") || mlirOperationGetNumResults(user) != 1)
            break;
        value = mlirOperationGetResult(user, 0);
    }
    return NULL;
}

/* Whether any other reference, from `first` up to the home itself, may touch its element. */
static bool is_disturbed(const kw_loop_model *model, const kw_array_ref *home,
                         MlirOperation first) {
    KW_EACH (other, &model->references) {
        MlirOperation at = kw_ancestor_in((*other)->op, mlirOperationGetBlock(first));
        if (at.ptr && !mlirOperationIsBeforeInBlock(at, first) &&
            mlirOperationIsBeforeInBlock(at, home->op) &&
            kw_may_collide(home, *other, home->scope->depth))
            return true;
    }
    return false;
}

/* Whether `value` is what the home already holds when the loop begins. */
static bool is_held(const kw_loop_model *model, const kw_array_ref *home, MlirValue value) {
    MlirOperation op = kw_definer(value);
    const kw_array_ref *load = op.ptr ? kw_map_get(&model->accesses, op.ptr) : NULL;
    return load && load->scope == home->scope && kw_same_element(load, home) &&
           !is_disturbed(model, home, mlirOperationGetNextInBlock(op));
}

MlirValue kw_load_stored(kw_builder b, MlirOperation store) {
    MlirValue operands[1 + KW_MAX_DIMS];
    size_t count = mlirOperationGetNumOperands(store) - 1;
    for (size_t i = 0; i < count; i++)
        operands[i] = kw_operand(store, 1 + i);
    return kw_build_typed(&b, "memref.load", kw_operand_type(store, 0),
                          (kw_values){operands, count});
}

void kw_store_again(kw_builder b, MlirOperation store, MlirValue value) {
    MlirOperation copy = mlirOperationClone(store);
    mlirOperationSetOperand(copy, 0, value);
    kw_build_insert(&b, copy);
}

static void rewrite(MlirOperation loop, MlirOperation store, bool held) {
    MlirBlock body = kw_body(loop);
    MlirValue result = mlirOperationGetResult(loop, 0);
    kw_builder b = kw_build_before(loop);
    if (!held)
        kw_store_again(b, store, kw_operand(loop, 3));
    kw_scope plain = kw_open_for(&b, kw_operand(loop, 1), kw_operand(loop, 2), KW_NOTHING);
    mlirOperationSetOperand(plain.op, 0, kw_operand(loop, 0));
    MlirValue total = kw_load_stored(b, store);
    kw_store_again(b, store,
                   kw_operand(kw_inline_block(&b, body, KW_VALUES(plain.index.value, total)), 0));
    kw_close(&b, &plain);
    if (kw_operand(store, 0).ptr == result.ptr)
        mlirOperationDestroy(store);
    else
        mlirValueReplaceAllUsesOfWith(result, kw_load_stored(b, store));
    mlirOperationDestroy(loop);
}

/* A short loop does better with its total in a register, and its neighbours beside it. */
static bool is_worth_freeing(const kw_loop_model *model, MlirOperation loop) {
    const kw_loop_scope *outside = kw_scope_of(model, loop),
                        *inside = kw_map_get(&model->scopes, kw_body(loop).ptr);
    if (mlirOperationGetNumResults(loop) != 1 || inside->depth == outside->depth ||
        kw_contains(loop, "scf.while scf.if memref.store"))
        return false;
    double rounds = 0;
    KW_EACH_UNDER (load, loop, "memref.load")
        rounds = KW_MAX(rounds, kw_scope_of(model, *load)->rounds / outside->rounds);
    return rounds >= SHORTEST_LOOP;
}

static bool store_accumulator(const kw_loop_model *model, MlirOperation loop) {
    const kw_array_ref *home = find_home(model, mlirOperationGetResult(loop, 0));
    if (!home || !home->linear ||
        !mlirTypeEqual(home->array->view.element, kw_result_type(loop, 0)) ||
        is_disturbed(model, home, loop))
        return false;
    for (intptr_t i = 2; i < mlirOperationGetNumOperands(home->op); i++)
        if (!kw_move_before(kw_operand(home->op, i), loop))
            return false;
    rewrite(loop, home->op, is_held(model, home, kw_operand(loop, 3)));
    return true;
}

static bool reload(const kw_loop_model *model, const kw_array_ref *store) {
    MlirValue value = kw_operand(store->op, 0);
    MlirBlock block = mlirOperationGetBlock(store->op);
    if (!store->linear || !mlirTypeIsAFloat(mlirValueGetType(value)) || kw_is_invariant(value) ||
        !kw_op_is(kw_definer(value), "arith. math. scf.for"))
        return false;
    KW_EACH_USE (use, value) {
        MlirOperation user = mlirOpOperandGetOwner(use), loop = kw_ancestor_in(user, block);
        if (!kw_op_is(loop, "scf.for") || loop.ptr == user.ptr ||
            !mlirOperationIsBeforeInBlock(store->op, loop) || kw_is_overwritten(model, store, loop))
            continue;
        mlirOperationSetOperand(user, mlirOpOperandGetOperandNumber(use),
                                kw_load_stored(kw_build_before(loop), store->op));
        reload(model, store);
        return true;
    }
    return false;
}

/* The value would tie the store and the loop into one statement, as the factor of a row does in
 * Gaussian elimination. */
bool kw_reload_stored(const kw_loop_model *model) {
    bool changed = false;
    KW_EACH (r, &model->references)
        changed |= (*r)->writes && reload(model, *r);
    return changed;
}

bool kw_store_accumulators(const kw_loop_model *model) {
    KW_EACH_UNDER (loop, model->region->function, "scf.for")
        if (is_worth_freeing(model, *loop) && store_accumulator(model, *loop))
            return true;
    return false;
}
