/* Front ends load an element each time that the source names it, and spell a maximum as a branch:
 *
 *     if (a[k] + b[k] > c[i]) c[i] = a[k] + b[k]      =>      c[i] = max(a[k] + b[k], c[i])
 *
 * The second form is a statement with one store, which can be part of a box. */
#include "compiler/graph/loops/region.h"

#include "compiler/ir/require.h"

enum { CHEAP_ARMS = 4 /* instructions */ };

/* The load among `loads` that has the very memref and indexes of a load or store, or null. */
static MlirOperation find_load(const kw_op_list *loads, MlirOperation access) {
    intptr_t first = kw_op_is(access, "memref.store");
    KW_EACH (load, loads) {
        bool same = true;
        for (intptr_t i = 0; same && i < mlirOperationGetNumOperands(*load); i++)
            same = kw_operand(*load, i).ptr == kw_operand(access, first + i).ptr;
        if (same)
            return *load;
    }
    return (MlirOperation){0};
}

/* For a branch that only stores to an element that its condition has compared, that store. All that
 * it loads has to be among `loads`. Narrow elements might not keep their bits on the way back. */
static MlirOperation find_conditional_store(const kw_op_list *loads, MlirOperation branch) {
    MlirOperation none = {0}, store = none, test = kw_definer(kw_operand(branch, 0));
    MlirBlock otherwise = kw_first_block(branch, 1);
    if (mlirOperationGetNumResults(branch) || !kw_op_is(test, "arith.cmpi arith.cmpf") ||
        (otherwise.ptr && !kw_op_is(mlirBlockGetFirstOperation(otherwise), "scf.yield")))
        return none;
    KW_EACH_OP (op, kw_body(branch)) {
        if (kw_is_speculable(op) || kw_op_is(op, "scf.yield"))
            continue;
        if (store.ptr || !kw_op_is(op, "memref.load memref.store") || !find_load(loads, op).ptr)
            return none;
        store = kw_op_is(op, "memref.store") ? op : none;
    }
    if (!store.ptr || kw_bits_of(kw_operand_type(store, 0)) < 32)
        return none;
    MlirValue old = mlirOperationGetResult(find_load(loads, store), 0);
    return kw_operand(test, 0).ptr == old.ptr || kw_operand(test, 1).ptr == old.ptr ? store : none;
}

static bool merge_load(const kw_op_list *loads, MlirOperation load) {
    MlirOperation earlier = find_load(loads, load);
    if (earlier.ptr)
        kw_replace(load, KW_VALUES(mlirOperationGetResult(earlier, 0)));
    return earlier.ptr;
}

static bool convert_branch(const kw_op_list *loads, MlirOperation branch) {
    MlirOperation store = find_conditional_store(loads, branch);
    if (!store.ptr)
        return false;
    KW_EACH_OP (op, kw_body(branch))
        if (!kw_op_is(op, "scf.yield") && !(kw_op_is(op, "memref.load") && merge_load(loads, op)))
            mlirOperationMoveBefore(op, branch);
    kw_builder b = kw_build_before(store);
    mlirOperationSetOperand(store, 0,
                            kw_select(&b, kw_operand(branch, 0), kw_operand(store, 0),
                                      mlirOperationGetResult(find_load(loads, store), 0)));
    mlirOperationDestroy(branch);
    return true;
}

/* A branch that only computes a little, as one that sets a variable does, becomes selections. */
static bool select_results(MlirOperation branch) {
    int cost = 0;
    KW_EACH_BLOCK (block, branch)
        KW_EACH_OP (op, block) {
            if (!kw_is_speculable(op) && !kw_op_is(op, "scf.yield"))
                return false;
            cost += kw_op_cost(op);
        }
    if (cost > CHEAP_ARMS || !mlirOperationGetNumResults(branch))
        return false;
    KW_EACH_BLOCK (block, branch)
        KW_EACH_OP (op, block)
            if (!kw_op_is(op, "scf.yield"))
                mlirOperationMoveBefore(op, branch);
    kw_builder b = kw_build_before(branch);
    MlirOperation yes = mlirBlockGetTerminator(kw_first_block(branch, 0)),
                  no = mlirBlockGetTerminator(kw_first_block(branch, 1));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(branch); i++)
        mlirValueReplaceAllUsesOfWith(
            mlirOperationGetResult(branch, i),
            kw_select(&b, kw_operand(branch, 0), kw_operand(yes, i), kw_operand(no, i)));
    mlirOperationDestroy(branch);
    return true;
}

bool kw_merge_accesses(MlirOperation parent) {
    bool changed = false;
    KW_EACH_BLOCK (block, parent) {
        kw_op_list loads = {0}; /* since the last store */
        KW_EACH_OP (op, block) {
            if (kw_op_is(op, "memref.load")) {
                if (merge_load(&loads, op))
                    changed = true;
                else
                    kw_vec_push(&loads, op);
            } else if (kw_op_is(op, "memref.store") || mlirOperationGetNumRegions(op)) {
                changed |= (kw_op_is(op, "scf.if") &&
                            (convert_branch(&loads, op) || select_results(op))) ||
                           kw_merge_accesses(op);
                loads.count = 0;
            }
        }
        kw_vec_destroy(&loads);
    }
    return changed;
}

void kw_recognize_extremes(MlirOperation function) {
    KW_EACH_UNDER (select, function, "arith.select") {
        MlirOperation test = kw_definer(kw_operand(*select, 0));
        if (!kw_op_is(test, "arith.cmpi"))
            continue;
        kw_cmpi_predicate predicate = kw_cmpi_predicate_of(test);
        MlirValue x = kw_operand(*select, 1), y = kw_operand(*select, 2);
        bool greater = predicate == KW_SGT || predicate == KW_SGE,
             mirrored = kw_operand(test, 0).ptr == y.ptr;
        if ((!greater && predicate != KW_SLT && predicate != KW_SLE) ||
            kw_operand(test, mirrored).ptr != x.ptr || kw_operand(test, !mirrored).ptr != y.ptr)
            continue;
        kw_builder b = kw_build_before(*select);
        kw_replace(*select, KW_VALUES(kw_apply(
                                &b, greater != mirrored ? "arith.maxsi" : "arith.minsi", x, y)));
        if (!mlirValueGetFirstUse(mlirOperationGetResult(test, 0)).ptr)
            mlirOperationDestroy(test);
    }
}
