/* Bufferization writes one result over another wherever it can, and copies a destination that two
 * operations share. Fusion does better with a buffer for each result, which it then takes away. */
#include "compiler/graph/graph.h"

#include "compiler/graph/read.h"

#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

static MlirValue empty_like(kw_builder *b, MlirValue tensor) {
    return kw_build_empty(b, mlirValueGetType(tensor), tensor);
}

/* A slice of a larger tensor, or a value that a loop carries, is chosen on purpose. */
static bool is_incidental(MlirValue destination, MlirOperation user) {
    while (kw_op_is(kw_definer(destination), "linalg.") &&
           mlirOperationGetNumResults(kw_definer(destination)) == 1) {
        MlirOperation op = kw_definer(destination);
        destination = kw_operand(op, mlirOperationGetNumOperands(op) - 1);
    }
    MlirOperation origin = kw_definer(destination);
    if (origin.ptr)
        return kw_op_is(origin,
                        "tensor.empty arith.constant tensor.expand_shape tensor.collapse_shape");
    return mlirBlockArgumentGetOwner(destination).ptr ==
           kw_body(kw_enclosing(user, "func.func")).ptr;
}

/* One that is far from its user may be in another run, where it cannot fuse. */
static bool is_own_start(MlirOperation start, MlirOperation user) {
    if (!kw_has_one_use(mlirOperationGetResult(start, 0)))
        return false;
    if (!kw_op_is(kw_definer(kw_operand(start, 1)), "tensor.empty"))
        return true;
    MlirOperation next = mlirOperationGetNextInBlock(start);
    while (next.ptr && !kw_op_is(next, "linalg."))
        next = mlirOperationGetNextInBlock(next);
    return next.ptr == user.ptr ||
           mlirOperationGetBlock(start).ptr != mlirOperationGetBlock(user).ptr;
}

static void renew_destination(MlirOperation op, intptr_t operand) {
    MlirValue destination = kw_operand(op, operand);
    MlirOperation origin = kw_definer(destination);
    kw_builder b = kw_build_before(op);
    if (kw_op_is(origin, "tensor.empty")
            ? !kw_has_one_use(destination)
            : kw_linalg_overwrites(op, operand) && is_incidental(destination, op)) {
        mlirOperationSetOperand(op, operand, empty_like(&b, destination));
    } else if (kw_op_is(origin, "linalg.fill linalg.broadcast") && !is_own_start(origin, op)) {
        MlirOperation again = mlirOperationClone(origin);
        mlirOperationSetOperand(again, 1, empty_like(&b, kw_operand(origin, 1)));
        kw_build_insert(&b, again);
        mlirOperationSetOperand(op, operand, mlirOperationGetResult(again, 0));
        if (!mlirValueGetFirstUse(destination).ptr)
            mlirOperationDestroy(origin);
    }
}

kw_error *kw_schedule_tensors(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "linalg.") {
        intptr_t operands = mlirOperationGetNumOperands(*op),
                 results = mlirOperationGetNumResults(*op);
        if (!mlirLinalgGetIndexingMapsAttribute(*op).ptr || !kw_enclosing(*op, "func.func").ptr)
            continue;
        for (intptr_t i = operands - results; i < operands; i++)
            renew_destination(*op, i);
    }
    return NULL;
}
