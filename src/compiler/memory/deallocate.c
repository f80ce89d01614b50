/* Writes the frees and reference counts that ownership.c plans. The runtime frees whatever is left
 * when a call ends or fails (runtime/abi.h). */
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"
#include "compiler/memory/memory.h"
#include "compiler/memory/ownership.h"
#include "compiler/memory/results.h"
#include "compiler/memory/tasks/futures.h"

enum { LARGEST_ON_STACK = 128 /* elements */ };

/* The aligned pointer serves unless a `memref.view` moves it, and the interpreter can follow it. */
static MlirValue address_of(kw_builder *b, const kw_ownership *plan, MlirValue buffer) {
    MlirType index = mlirIndexTypeGet(b->context);
    if (!plan->has_shifted_views)
        return kw_build_typed(b, "memref.extract_aligned_pointer_as_index", index,
                              KW_VALUES(buffer));
    MlirValue address = kw_build_typed(b, "llvm.ptrtoint", kw_int_type(b, 64),
                                       KW_VALUES(kw_build_allocated_pointer(b, buffer)));
    return kw_build_typed(b, "arith.index_cast", index, KW_VALUES(address));
}

/* Gives whether that was the last reference. */
static MlirValue build_release(kw_builder *b, const kw_ownership *plan, MlirValue buffer) {
    MlirOperation call = kw_build_call(b, "kw_rt_release", KW_VALUES(address_of(b, plan, buffer)),
                                       KW_TYPES(kw_int_type(b, 1)));
    return mlirOperationGetResult(call, 0);
}

static void free_if_last(kw_builder *b, const kw_ownership *plan, MlirValue buffer) {
    MlirOperation branch =
        KW_BUILD(b, "scf.if", KW_VALUES(build_release(b, plan, buffer)), .regions = 2);
    kw_builder then = kw_build_at_end(kw_add_block(branch, 0, (kw_types){0}), b->location);
    KW_BUILD(&then, "memref.dealloc", KW_VALUES(buffer));
    KW_BUILD(&then, "scf.yield");
}

/* References are counted by address, so a memref that stands for no value yet needs a definite one.
 */
static void replace_poison(MlirOperation module) {
    KW_EACH_UNDER (op, module, "ub.poison") {
        MlirType type = kw_result_type(*op, 0), ranked = type;
        if (!kw_is_memref(type) || kw_runs_on_device(*op))
            continue;
        if (!mlirTypeIsAMemRef(type))
            ranked = kw_scalar_memref_like(type);
        kw_builder b = kw_build_before(*op);
        MlirValue null =
            kw_build_typed(&b, "llvm.mlir.zero", kw_descriptor_type(ranked), (kw_values){0});
        null = kw_build_typed(&b, "builtin.unrealized_conversion_cast", ranked, KW_VALUES(null));
        if (!mlirTypeIsAMemRef(type))
            null = kw_build_typed(&b, "memref.cast", type, KW_VALUES(null));
        kw_replace(*op, KW_VALUES(null));
    }
}

/* The operation of a function's first block that is `op`, or that runs it on the same thread and
 * one round at a time; or else null. One place on the stack then serves every round. */
static MlirOperation sequential_ancestor(MlirOperation op) {
    while (kw_op_is(mlirOperationGetParentOperation(op), KW_SEQUENTIAL))
        op = mlirOperationGetParentOperation(op);
    MlirOperation function = mlirOperationGetParentOperation(op);
    return kw_op_is(function, "func.func") && mlirOperationGetBlock(op).ptr == kw_body(function).ptr
               ? op
               : (MlirOperation){0};
}

static bool fits_stack(const kw_flow *flow) {
    MlirOperation op = kw_definer(flow->aliases.items[0]);
    MlirType type = kw_result_type(op, 0);
    if (flow->forwarded || mlirOperationGetNumOperands(op) || !kw_has_plain_layout(type) ||
        mlirTypeIsAVector(kw_element_of(type)) || !sequential_ancestor(op).ptr)
        return false;
    KW_EACH (use, &flow->uses)
        if (kw_enclosing(mlirOpOperandGetOwner(*use), "async.execute omp.task").ptr)
            return false;
    double count = 1;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        count *= mlirShapedTypeGetDimSize(type, i);
    return count <= LARGEST_ON_STACK;
}

static void move_to_stack(MlirOperation op) {
    kw_builder b = kw_build_before(sequential_ancestor(op));
    b.location = mlirOperationGetLocation(op);
    MlirAttribute alignment = kw_attribute(op, "alignment");
    MlirValue local = KW_BUILD_VALUE(
        &b, "memref.alloca", .results = KW_TYPES(kw_result_type(op, 0)),
        .attributes = {KW_SEGMENTS(&b, 0, 0), {alignment.ptr ? "alignment" : NULL, alignment}});
    kw_replace(op, KW_VALUES(local));
}

static void move_small_buffers_to_stack(kw_flow_list *managed) {
    size_t left = 0;
    KW_EACH (flow, managed) {
        if (fits_stack(flow)) {
            move_to_stack(kw_definer(flow->aliases.items[0]));
            kw_flow_destroy(flow);
        } else {
            managed->items[left++] = *flow;
        }
    }
    managed->count = left;
}

/* Moves an entry's body to a function of its own, for its callers in the module. Gives the entry's
 * new `func.return`. */
static MlirOperation separate_from_callers(kw_unit *unit, const kw_call_graph *graph,
                                           MlirOperation entry) {
    kw_builder b = kw_build_after(entry);
    MlirAttribute signature = kw_attribute(entry, "function_type");
    const char *name = kw_arena_format(&unit->arena, "%.*s.body",
                                       KW_SPAN_ARGS(kw_string_attribute(entry, "sym_name")));
    MlirAttribute callee = mlirFlatSymbolRefAttrGet(b.context, kw_ref(name));
    MlirOperation inner =
        KW_BUILD(&b, "func.func", .regions = 1,
                 .attributes = {{"sym_name", mlirStringAttrGet(b.context, kw_ref(name))},
                                {"sym_visibility", mlirStringAttrGet(b.context, kw_ref("private"))},
                                {"function_type", signature}});
    mlirRegionTakeBody(mlirOperationGetRegion(inner, 0), mlirOperationGetRegion(entry, 0));
    KW_EACH (call, kw_callers(graph, entry))
        kw_set_attribute(*call, "callee", callee);

    MlirType type = mlirTypeAttrGetValue(signature);
    b = kw_build_at_end(kw_add_block(entry, 0, (kw_types){0}), b.location);
    size_t inputs = mlirFunctionTypeGetNumInputs(type),
           outputs = mlirFunctionTypeGetNumResults(type);
    MlirValue *values = kw_arena_alloc(&unit->arena, inputs + outputs, sizeof *values);
    MlirType *types = kw_arena_alloc(&unit->arena, outputs, sizeof *types);
    for (size_t i = 0; i < inputs; i++)
        values[i] = mlirBlockAddArgument(b.block, mlirFunctionTypeGetInput(type, i), b.location);
    for (size_t i = 0; i < outputs; i++)
        types[i] = mlirFunctionTypeGetResult(type, i);
    MlirOperation call =
        KW_BUILD(&b, "func.call", {values, inputs}, {types, outputs}, {{"callee", callee}});
    for (size_t i = 0; i < outputs; i++)
        values[i] = mlirOperationGetResult(call, i);
    return KW_BUILD(&b, "func.return", {values, outputs});
}

/* An entry's caller counts no references. It is left the first one of each new buffer. */
static void uncount_results(kw_unit *unit, const kw_call_graph *graph, const kw_ownership *plan,
                            MlirOperation entry) {
    kw_op_list returns = kw_collect(entry, "func.return");
    KW_VEC(intptr_t) positions = {0};
    for (intptr_t i = 0; returns.count && i < mlirOperationGetNumOperands(returns.items[0]); i++) {
        bool counted = false;
        KW_EACH (ret, &returns)
            counted |= kw_map_get(&plan->counted, kw_operand(*ret, i).ptr) != NULL;
        if (counted && kw_returns_reference(plan, entry, i))
            kw_vec_push(&positions, i);
    }
    if (positions.count && kw_callers(graph, entry)->count) {
        returns.items[0] = separate_from_callers(unit, graph, entry);
        returns.count = 1;
    }
    KW_EACH (ret, &returns) {
        kw_builder b = kw_build_before(*ret);
        KW_EACH (position, &positions)
            build_release(&b, plan, kw_operand(*ret, *position));
    }
    kw_vec_destroy(&positions);
    kw_vec_destroy(&returns);
}

/* These run their regions any number of times, so they cannot hold one reference. OpenMP allows any
 * task to run at once. */
static void wait_for_loops_of_tasks(const kw_flow_list *managed) {
    KW_EACH (flow, managed)
        KW_EACH (use, &flow->uses) {
            MlirOperation task = mlirOpOperandGetOwner(*use);
            while ((task = kw_enclosing(task, "omp.taskloop omp.target")).ptr) {
                mlirOperationRemoveAttributeByName(task, kw_ref("nogroup"));
                mlirOperationRemoveAttributeByName(task, kw_ref("nowait"));
            }
        }
}

kw_error *kw_free_buffers(kw_unit *unit) {
    if (kw_contains(unit->module, "bufferization."))
        KW_TRY(kw_run_passes(unit, unit->module,
                             "bufferization-lower-deallocations, convert-bufferization-to-memref"));
    if (kw_contains(unit->module, "memref.realloc"))
        KW_TRY(kw_run_passes(unit, unit->module, "expand-realloc"));

    kw_call_graph graph = kw_call_graph_of(unit->module);
    kw_bypass_returned_arguments(unit, &graph);
    kw_flow_list managed = kw_find_managed_buffers(unit, &graph);
    wait_for_loops_of_tasks(&managed);
    move_small_buffers_to_stack(&managed);
    if (managed.count == 0)
        return NULL;
    replace_poison(unit->module);
    kw_ownership plan = kw_plan_ownership(unit->module, &graph, &managed, kw_is_memref);
    KW_EACH (retain, &plan.retains) {
        kw_builder b = kw_build_before(retain->before);
        kw_build_call(&b, "kw_rt_retain", KW_VALUES(address_of(&b, &plan, retain->object)),
                      (kw_types){0});
        if (kw_op_is(kw_definer(retain->object), "async.await"))
            kw_keep_alive(&b, kw_operand(kw_definer(retain->object), 0));
    }
    KW_EACH (release, &plan.releases) {
        kw_builder b = kw_build_before(release->before);
        if (kw_map_get(&plan.counted, release->object.ptr))
            free_if_last(&b, &plan, release->object);
        else
            KW_BUILD(&b, "memref.dealloc", KW_VALUES(release->object));
    }
    kw_build_adoptions(&plan, plan.has_shifted_views ? KW_RT_HOLDS_ALLOCATED_POINTER
                                                     : KW_RT_HOLDS_ALIGNED_POINTER);
    /* A task that is still running would take its own reference to a result for the last. */
    if (kw_contains(unit->module, "async.execute async.call omp.task"))
        return NULL;
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func") && kw_find_entry(unit, kw_string_attribute(op, "sym_name")))
            uncount_results(unit, &graph, &plan, op);
    return NULL;
}
