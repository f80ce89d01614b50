/* Which values differ between the rounds of a loop. The others are uniform: rounds that run in
 * lockstep compute them once, and take the same way at a branch on them. */
#include "compiler/graph/loops/model.h"

static void vary_results(MlirOperation op, kw_map *varying) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        kw_find_varying(mlirOperationGetResult(op, i), varying);
}

/* What a loop carries at this position of its inits and of its `scf.yield`. */
static void vary_carried(MlirOperation loop, intptr_t which, kw_map *varying) {
    bool counts = kw_op_is(loop, "scf.for");
    kw_find_varying(mlirBlockGetArgument(kw_body(loop), counts + which), varying);
    if (counts)
        kw_find_varying(mlirOperationGetResult(loop, which), varying);
}

static void vary_user(MlirOperation op, intptr_t operand, kw_map *varying) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    if (kw_op_is(op, "scf.for") && operand < 3) {
        if (operand != 1)
            kw_find_varying(mlirBlockGetArgument(kw_body(op), 0), varying);
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            vary_carried(op, i, varying);
    } else if (kw_op_is(op, "scf.for scf.while")) {
        vary_carried(op, kw_op_is(op, "scf.for") ? operand - 3 : operand, varying);
    } else if (kw_op_is(op, "scf.condition") && operand == 0) {
        vary_results(parent, varying);
    } else if (kw_op_is(op, "scf.condition")) {
        kw_find_varying(mlirBlockGetArgument(kw_first_block(parent, 1), operand - 1), varying);
        kw_find_varying(mlirOperationGetResult(parent, operand - 1), varying);
    } else if (kw_op_is(op, "scf.yield") && kw_op_is(parent, "scf.if")) {
        kw_find_varying(mlirOperationGetResult(parent, operand), varying);
    } else if (kw_op_is(op, "scf.yield")) {
        vary_carried(parent, operand, varying);
    } else {
        vary_results(op, varying);
    }
}

void kw_find_varying(MlirValue value, kw_map *varying) {
    if (kw_map_add(varying, value.ptr))
        KW_EACH_USE (use, value)
            vary_user(mlirOpOperandGetOwner(use), mlirOpOperandGetOperandNumber(use), varying);
}

bool kw_diverges(MlirOperation op, const kw_map *varying) {
    if (kw_op_is(op, "scf.while"))
        op = mlirBlockGetTerminator(kw_body(op));
    bool diverges = false;
    for (intptr_t i = 0; i < (kw_op_is(op, "scf.for") ? 3 : 1); i++)
        diverges |= kw_map_get(varying, kw_operand(op, i).ptr) != NULL;
    return diverges;
}
