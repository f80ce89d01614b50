#include "compiler/ir/ops.h"
#include "compiler/shapes/shapes.h"
#include "compiler/shapes/sizes.h"

/* Only integers that were worked out here, so that a function's other arithmetic stays as it is. */
static void unify_operands(kw_sizes *s, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue operand = kw_operand(op, i);
        if (kw_map_get(&s->integers, operand.ptr))
            mlirOperationSetOperand(
                op, i, kw_build_monomial(s, kw_integer_of(s, operand), mlirValueGetType(operand)));
    }
}

static MlirValue improve(kw_sizes *s, MlirOperation op) {
    if (kw_op_is(op, "tensor.reshape"))
        return kw_regroup_reshape(s, op);
    return kw_op_is(op, "linalg.generic") ? kw_map_broadcast(s, op) : (MlirValue){0};
}

/* Reads what `improve` has built. */
static void read_replacement(kw_sizes *s, MlirValue value, MlirValue source) {
    MlirOperation op = kw_definer(value);
    if (mlirValueEqual(value, source))
        return;
    if (!kw_op_is(op, "linalg.generic"))
        read_replacement(s, kw_operand(op, 0), source);
    kw_sizes_read(s, op);
}

static bool has_use(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (mlirValueGetFirstUse(mlirOperationGetResult(op, i)).ptr)
            return true;
    return false;
}

static void unify_in(kw_unit *unit, MlirBlock block) {
    kw_sizes s = {unit, .may_require = true};
    kw_op_list needless = {0}; /* once they have no use */
    KW_EACH_OP (op, block) {
        s.b = kw_build_before(op);
        MlirValue better = improve(&s, op);
        if (better.ptr) {
            read_replacement(&s, better, kw_operand(op, 0));
            mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, 0), better);
            kw_vec_push(&needless, op);
            continue;
        }
        bool holds =
            kw_op_is(op, "cf.assert") && kw_monomial_is(kw_integer_of(&s, kw_operand(op, 0)), 1);
        if (!kw_op_is(op, "cf.assert affine."))
            unify_operands(&s, op);
        kw_sizes_read(&s, op);
        const kw_monomial *found = mlirOperationGetNumResults(op) == 1
                                       ? kw_map_get(&s.integers, mlirOperationGetResult(op, 0).ptr)
                                       : NULL;
        const kw_unknown *own = found ? kw_sole_unknown(*found) : NULL;
        if (holds || kw_op_is(op, "tensor.from_elements") ||
            (found && !(own && kw_definer(own->value).ptr == op.ptr)))
            kw_vec_push(&needless, op);
    }
    while (needless.count)
        if (!has_use(needless.items[--needless.count]))
            mlirOperationDestroy(needless.items[needless.count]);
    kw_vec_destroy(&needless);
    kw_sizes_destroy(&s);
}

kw_error *kw_unify_sizes(kw_unit *unit) {
    KW_EACH_OP (function, kw_body(unit->module))
        if (kw_op_is(function, "func.func") && kw_contains(function, "tensor.dim tensor.reshape"))
            unify_in(unit, kw_body(function));
    return NULL;
}
