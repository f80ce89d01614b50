#include "compiler/memory/arena/scratch.h"

#include "compiler/ir/index.h"
#include "compiler/ir/ops.h"
#include "compiler/memory/arena/early.h"

#define THREADS "kw_rt_threads"

MlirOperation kw_release_in_block(MlirOperation allocation) {
    KW_EACH_USE (use, mlirOperationGetResult(allocation, 0)) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (kw_op_is(user, "memref.dealloc") &&
            mlirOperationGetBlock(user).ptr == mlirOperationGetBlock(allocation).ptr)
            return user;
    }
    return (MlirOperation){0};
}

static MlirValue add_parameter(MlirOperation function, MlirType type) {
    MlirBlock body = kw_body(function);
    MlirValue added = mlirBlockAddArgument(body, type, mlirOperationGetLocation(function));
    KW_VEC(MlirType) types = {0};
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
        kw_vec_push(&types, mlirValueGetType(mlirBlockGetArgument(body, i)));
    type = mlirFunctionTypeGet(mlirTypeGetContext(type), types.count, types.items, 0, NULL);
    kw_set_attribute(function, "function_type", mlirTypeAttrGet(type));
    kw_vec_destroy(&types);
    return added;
}

/* The size of the memory and the use of it must go by one count of threads. So each caller asks
 * once, at its start, and `counts` remembers the answer. */
static void pass_thread_count(MlirOperation function, const kw_op_list *calls, kw_map *counts) {
    MlirValue parameter = {0};
    KW_EACH_UNDER (call, function, "func.call") {
        if (!kw_span_is(kw_string_attribute(*call, "callee"), THREADS))
            continue;
        if (!parameter.ptr)
            parameter = add_parameter(function, kw_result_type(*call, 0));
        kw_replace(*call, KW_VALUES(parameter));
    }
    for (size_t i = 0; parameter.ptr && i < calls->count; i++) {
        MlirOperation caller = kw_enclosing(calls->items[i], "func.func");
        kw_builder b = kw_build_at_start(kw_body(caller), mlirOperationGetLocation(caller));
        if (!kw_map_get(counts, caller.ptr))
            kw_map_put(counts, caller.ptr, (void *)kw_ask_runtime(&b, THREADS, 64).value.ptr);
        kw_add_operand(calls->items[i], (MlirValue){kw_map_get(counts, caller.ptr)});
    }
}

/* False if the size needs more than the call's operands. */
static bool allocate_around(MlirOperation call, MlirOperation allocation) {
    MlirBlock body = mlirOperationGetBlock(allocation);
    kw_early early = {kw_build_before(call)};
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
        kw_map_put(&early.given, mlirBlockGetArgument(body, i).ptr,
                   (void *)kw_operand(call, i).ptr);
    bool known = true;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(allocation); i++)
        known &= kw_early_can_compute(&early, kw_operand(allocation, i));
    if (known) {
        MlirOperation copy = mlirOperationClone(allocation);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(copy); i++)
            mlirOperationSetOperand(copy, i, kw_early_compute(&early, kw_operand(copy, i)));
        mlirOperationSetLocation(copy, early.b.location);
        kw_build_insert(&early.b, copy);
        kw_add_operand(call, mlirOperationGetResult(copy, 0));
        kw_builder after = kw_build_after(call);
        KW_BUILD(&after, "memref.dealloc", KW_VALUES(mlirOperationGetResult(copy, 0)));
    }
    kw_early_destroy(&early);
    return known;
}

static void move_out_of(MlirOperation function, const kw_op_list *calls, kw_map *counts) {
    kw_op_list own = {0};
    KW_EACH_OP (op, kw_body(function))
        if (kw_op_is(op, "memref.alloc") && kw_release_in_block(op).ptr)
            kw_vec_push(&own, op);
    if (own.count)
        pass_thread_count(function, calls, counts);
    KW_EACH (allocation, &own) {
        bool moved = true;
        KW_EACH (call, calls)
            moved = moved && allocate_around(*call, *allocation);
        if (!moved)
            continue;
        mlirOperationDestroy(kw_release_in_block(*allocation));
        kw_replace(*allocation, KW_VALUES(add_parameter(function, kw_result_type(*allocation, 0))));
    }
    kw_vec_destroy(&own);
}

/* Whether the call is in a loop, or beside temporaries. If not, no arena would take the memory. */
static bool may_get_arena(MlirOperation call) {
    return kw_enclosing(call, "scf.for scf.while").ptr ||
           kw_contains(kw_enclosing(call, "func.func"), "memref.dealloc");
}

void kw_move_scratch_to_callers(MlirOperation module, const kw_call_graph *graph) {
    kw_map fixed = {0}, counts = {0}; /* `fixed` has the names of those that the runtime calls */
    KW_EACH_UNDER (reference, module, "func.constant")
        kw_map_add(&fixed, kw_string_attribute(*reference, "value").data);
    KW_EACH_OP (function, kw_body(module)) {
        if (!kw_attribute(function, KW_BORROWS).ptr ||
            kw_map_get(&fixed, kw_string_attribute(function, "sym_name").data) ||
            mlirFunctionTypeGetNumResults(
                mlirTypeAttrGetValue(kw_attribute(function, "function_type"))))
            continue;
        const kw_op_list *calls = kw_callers(graph, function);
        if (calls->count && (calls->count > 1 || may_get_arena(calls->items[0])))
            move_out_of(function, calls, &counts);
    }
    kw_map_destroy(&fixed);
    kw_map_destroy(&counts);
}
