/* Puts each wait of a task where the lowering to coroutines can take it. */
#include "compiler/cpu/launch/functions.h"
#include "compiler/ir/ops.h"
#include "compiler/lower/steps.h"

#include <mlir-c/Dialect/LLVM.h>

/* A task that begins by awaiting its operands only captures them, as it does any other value. */
kw_error *kw_await_dependencies(kw_unit *unit) {
    KW_EACH_UNDER (task, unit->module, "async.execute") {
        kw_builder b = kw_build_at_start(kw_body(*task), mlirOperationGetLocation(*task));
        for (intptr_t i = 0; i < kw_segment_size(*task, 0); i++)
            KW_BUILD(&b, "async.await", KW_VALUES(kw_operand(*task, i)));
        for (intptr_t i = kw_segment_size(*task, 0); i < mlirOperationGetNumOperands(*task); i++) {
            MlirValue argument = mlirBlockGetArgument(b.block, 0);
            mlirValueReplaceAllUsesOfWith(
                argument, kw_build_typed(&b, "async.await", mlirValueGetType(argument),
                                         KW_VALUES(kw_operand(*task, i))));
            mlirBlockEraseArgument(b.block, 0);
        }
        mlirOperationSetOperands(*task, 0, NULL);
        kw_set_attribute(*task, "operandSegmentSizes",
                         mlirDenseI32ArrayGet(b.context, 2, (int32_t[]){0, 0}));
    }
    return NULL;
}

/* MLIR can lower only a token as a group's member, and to the runtime a value is one too. */
kw_error *kw_group_values_as_tokens(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "async.add_to_group async.runtime.add_to_group") {
        kw_builder b = kw_build_before(*op);
        mlirOperationSetOperand(*op, 0,
                                kw_build_typed(&b, "builtin.unrealized_conversion_cast",
                                               kw_parse_type(b.context, "!async.token"),
                                               KW_VALUES(kw_operand(*op, 0))));
    }
    return NULL;
}

static bool may_be_stack_memory(MlirType type) {
    return kw_is_memref(type) || mlirTypeIsALLVMPointerType(type);
}

static bool needs_function(MlirOperation op) {
    return !kw_op_is(op, "async.execute") && kw_contains(op, "async. cf.assert") &&
           !(kw_any_result(op, may_be_stack_memory) && kw_contains(op, KW_STACK_ALLOCATIONS));
}

/* A coroutine cannot be suspended inside a region, such as a loop's. In a plain function the same
 * wait blocks its thread instead, and the runtime starts another. */
kw_error *kw_outline_nested_awaits(kw_unit *unit) {
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_UNDER (coroutine, unit->module, "async.execute async.func")
        KW_EACH_BLOCK (block, *coroutine)
            KW_EACH_OP (op, block)
                if (needs_function(op))
                    kw_move_to_function(symbols, &(kw_op_list){.items = &op, .count = 1});
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
