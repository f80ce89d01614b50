/* A batch norm takes a square root of each channel's variance at every pixel. A vector loop lifts
 * such work out only if it is the same in all lanes. Where it is not, it becomes an operation of
 * its own on the smaller operand, which for a constant runs once. */
#include "compiler/graph/graph.h"

#include "compiler/graph/generic.h"

enum { FEWEST_REPEATS = 16, DEEPEST = 4 /* steps between the operand and the costly one */ };

#define COSTLY "arith.divf math.sqrt math.rsqrt math.exp math.log math.powf math.tanh"

/* Whether the value depends on no element but that of one input, which it notes. */
static bool has_one_source(MlirOperation op, MlirValue value, int depth, intptr_t *input) {
    if (!kw_is_inside(value, op))
        return true;
    MlirOperation step = kw_definer(value);
    if (!step.ptr) {
        intptr_t number = mlirBlockArgumentGetArgNumber(value);
        *input = *input == KW_NONE ? number : *input;
        return *input == number && number < mlirOperationGetNumOperands(op) - 1;
    }
    bool alone = depth < DEEPEST && mlirOperationGetNumResults(step) == 1;
    for (intptr_t i = 0; alone && i < mlirOperationGetNumOperands(step); i++)
        alone = has_one_source(op, kw_operand(step, i), depth + 1, input);
    return alone;
}

static bool is_repeated_in_lanes(MlirOperation op, intptr_t input) {
    intptr_t output = mlirOperationGetNumOperands(op) - 1;
    MlirAffineMap map = kw_indexing_map(op, output);
    MlirType type = kw_operand_type(op, output);
    kw_dims own = kw_loops_of(kw_indexing_map(op, input)), last = 0;
    double repeats = 1;
    for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); axis++) {
        int64_t size = mlirShapedTypeGetDimSize(type, axis);
        last = kw_loops_in(mlirAffineMapGetResult(map, axis));
        repeats *= last & own ? 1 : size < 0 ? FEWEST_REPEATS : (double)size;
    }
    return (last & own) && repeats >= FEWEST_REPEATS;
}

static MlirValue copy_steps(kw_builder *b, MlirOperation op, MlirValue value) {
    if (!kw_is_inside(value, op))
        return value;
    if (!kw_definer(value).ptr)
        return mlirBlockGetArgument(b->block, 0);
    MlirOperation step = mlirOperationClone(kw_definer(value));
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(step); i++)
        mlirOperationSetOperand(step, i, copy_steps(b, op, kw_operand(step, i)));
    kw_build_insert(b, step);
    return mlirOperationGetResult(step, 0);
}

/* Whether everything that is computed from the value goes through `step`. */
static bool leads_only_to(MlirValue value, MlirOperation step, int depth) {
    MlirOpOperand use = mlirValueGetFirstUse(value);
    if (!kw_has_one_use(value) || depth > DEEPEST)
        return false;
    MlirOperation user = mlirOpOperandGetOwner(use);
    return user.ptr == step.ptr ||
           (mlirOperationGetNumResults(user) == 1 &&
            leads_only_to(mlirOperationGetResult(user, 0), step, depth + 1));
}

/* The new operation's result takes the input's place. */
static void lift(MlirOperation op, MlirOperation step, intptr_t input) {
    kw_builder b = kw_build_before(op);
    MlirValue source = kw_operand(op, input), value = mlirOperationGetResult(step, 0);
    MlirAffineMap map = mlirAffineMapMultiDimIdentityGet(b.context, kw_rank_of(source));
    MlirOperation lifted = kw_build_generic(
        &b, KW_VALUES(source, kw_build_empty(&b, mlirValueGetType(source), source)),
        (MlirAffineMap[]){map, map}, 1);
    kw_builder body = kw_build_in_generic(lifted);
    KW_BUILD(&body, "linalg.yield", KW_VALUES(copy_steps(&body, op, value)));
    mlirOperationSetOperand(op, input, mlirOperationGetResult(lifted, 0));
    kw_replace(step, KW_VALUES(mlirBlockGetArgument(kw_body(op), input)));
}

kw_error *kw_lift_invariants(kw_unit *unit) {
    KW_EACH_UNDER (step, unit->module, COSTLY) {
        MlirOperation op = mlirOperationGetParentOperation(*step);
        MlirValue value = mlirOperationGetResult(*step, 0);
        intptr_t input = KW_NONE;
        if (!kw_op_is(op, "linalg.generic") || !kw_is_plain_linalg(op) ||
            mlirOperationGetNumResults(op) != 1 || !has_one_source(op, value, 0, &input) ||
            input == KW_NONE || !is_repeated_in_lanes(op, input) || !kw_only_computes(op))
            continue;
        MlirValue element = mlirBlockGetArgument(kw_body(op), input);
        if (leads_only_to(element, *step, 0) &&
            mlirTypeEqual(mlirValueGetType(element), mlirValueGetType(value)))
            lift(op, *step, input);
    }
    return NULL;
}
