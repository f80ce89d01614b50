/* Frees the buffers that lowering allocates, and leaves the source's own as the source has them.
 *
 * Nearly every buffer dies in the block that made it, and is freed after its last use. One that a
 * loop or a branch hands on has an owner only at run time; MLIR's ownership analysis serves those,
 * where the module suits it, and carried.c elsewhere. The runtime frees whatever is left when the
 * call ends (abi.h), except for "lasting" buffers, which the kernel may have kept for a later call.
 */
#include "compiler/ir/build.h"
#include "compiler/ir/flow.h"
#include "compiler/ir/passes.h"
#include "compiler/memory/carried.h"
#include "compiler/memory/memory.h"

/* A location is all that survives from an allocation to the call that it becomes. */
#define LASTING "lasting"

#define TASKS "async. omp."

enum { LARGEST_ON_STACK = 128 /* elements */ };

static bool is_manual(MlirOperation op) {
    return kw_attribute(op, KW_MANUAL).ptr;
}

static void set_manual(MlirOperation op) {
    mlirOperationSetAttributeByName(op, kw_ref(KW_MANUAL),
                                    mlirUnitAttrGet(mlirOperationGetContext(op)));
}

static bool returns_memref(MlirOperation function) {
    MlirType type = mlirTypeAttrGetValue(kw_attribute(function, "function_type"));
    for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(type); i++)
        if (kw_is_memref(mlirFunctionTypeGetResult(type, i)))
            return true;
    return false;
}

kw_error *kw_mark_own_buffers(kw_unit *unit) {
    kw_op_list ops =
        kw_collect(unit->module, "memref.alloc memref.dealloc memref.realloc func.func "
                                 "memref.extract_aligned_pointer_as_index "
                                 "builtin.unrealized_conversion_cast "
                                 "bufferization.dealloc_tensor");
    KW_EACH (op, &ops) {
        if (kw_op_is(*op, "bufferization.dealloc_tensor")) {
            /* Which buffer a dense tensor gets is our choice, and so is when that is freed. */
            if (!kw_is_sparse(kw_operand_type(*op, 0)))
                mlirOperationDestroy(*op);
        } else if (kw_op_is(*op, "memref.alloc memref.dealloc")) {
            set_manual(*op);
        } else if (!kw_op_is(*op, "func.func") || returns_memref(*op)) {
            unit->manages_memory = true;
            unit->takes_addresses |= !kw_op_is(*op, "func.func memref.realloc");
        }
    }
    kw_vec_destroy(&ops);
    return NULL;
}

typedef struct burial {
    MlirValue buffer;
    MlirOperation last_use;
} burial;

typedef struct analysis {
    kw_unit *unit;
    kw_call_graph graph;
    kw_map visited;  /* functions */
    kw_map returned; /* from a use in a `func.return` to the one buffer that it alone passes on */
    KW_VEC(burial) burials;
    kw_map loose;   /* buffers that leave their block, and that nothing frees */
    bool undecided; /* some buffer's owner is known only at run time */
    bool has_tasks;
} analysis;

static bool may_outlive_call(const analysis *a, const kw_flow *flow, bool manual) {
    return flow->stored || (manual && flow->foreign) ||
           (flow->addressed && a->unit->takes_addresses);
}

/* The buffer that `value` certainly is, or is a view of. */
static MlirValue origin_of(MlirValue value) {
    while (kw_op_is(kw_definer(value), "memref.cast memref.expand_shape memref.collapse_shape"))
        value = mlirOperationGetOperand(kw_definer(value), 0);
    return value;
}

/* Whether an entry certainly returns the buffer that `op` makes, to a caller who then owns it. */
static bool is_result(const kw_unit *unit, MlirOperation op) {
    MlirOperation end = mlirBlockGetTerminator(mlirOperationGetBlock(op));
    if (!kw_op_is(end, "func.return") ||
        !kw_find_entry(unit, kw_string_attribute(mlirOperationGetParentOperation(end), "sym_name")))
        return false;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
        if (kw_definer(origin_of(mlirOperationGetOperand(end, i))).ptr == op.ptr)
            return true;
    return false;
}

static void mark_lasting(MlirOperation op) {
    MlirLocation location = mlirOperationGetLocation(op);
    mlirOperationSetLocation(
        op, mlirLocationNameGet(mlirLocationGetContext(location), kw_ref(LASTING), location));
}

/* Settles a buffer that its block owns: it is freed there, or returned to the caller. */
static void settle(analysis *a, MlirValue buffer, const kw_flow *flow) {
    MlirOperation last = kw_definer(buffer), function = kw_enclosing(last, "func.func");
    MlirBlock block = mlirOperationGetBlock(last);
    MlirOperation end = mlirBlockGetTerminator(block);
    MlirOpOperand exit = {0};
    size_t exits = 0;
    KW_EACH (use, &flow->uses) {
        MlirOperation user = mlirOpOperandGetOwner(*use), here = kw_ancestor_in(user, block);
        if (kw_enclosing(user, "func.func").ptr != function.ptr)
            continue;
        if (!here.ptr || here.ptr == end.ptr) {
            exit = *use;
            exits++;
        } else if (mlirOperationIsBeforeInBlock(last, here)) {
            last = here;
        }
    }

    if (exits == 0 && end.ptr)
        kw_vec_push(&a->burials, (burial){buffer, flow->addressed ? end : last});
    else if (exits == 1 && kw_op_is(mlirOpOperandGetOwner(exit), "func.return") &&
             mlirValueEqual(origin_of(mlirOpOperandGetValue(exit)), buffer))
        kw_map_put(&a->returned, exit.ptr, (void *)buffer.ptr);
    else
        a->undecided |= kw_map_add(&a->loose, buffer.ptr);
}

/* A task may use a buffer at any later time, on another thread. */
static bool reaches_other_task(MlirValue buffer, const kw_flow *flow) {
    MlirOperation own = kw_enclosing(kw_definer(buffer), TASKS);
    KW_EACH (use, &flow->uses) {
        MlirOperation task = kw_enclosing(mlirOpOperandGetOwner(*use), TASKS);
        if (task.ptr && task.ptr != own.ptr)
            return true;
    }
    return flow->stored;
}

static void examine(analysis *a, MlirValue buffer, bool manual) {
    kw_flow flow = kw_follow(&a->graph, buffer);
    if (a->has_tasks && reaches_other_task(buffer, &flow)) {
        /* The call waits for its tasks, and then frees it. */
    } else if (may_outlive_call(a, &flow, manual)) {
        MlirOperation maker = kw_definer(buffer);
        if (kw_op_is(maker, "memref.") && (flow.stored || !is_result(a->unit, maker)))
            mark_lasting(maker);
        a->unit->manages_memory = true;
    } else if (!manual && !flow.freed) {
        settle(a, buffer, &flow);
    }
    free(flow.uses.items);
}

static bool passes_ownership(const analysis *a, MlirOperation ret, intptr_t position) {
    KW_EACH_USE (use, mlirOperationGetOperand(ret, position))
        if (mlirOpOperandGetOwner(use).ptr == ret.ptr &&
            mlirOpOperandGetOperandNumber(use) == position)
            return kw_map_get(&a->returned, use.ptr);
    return false;
}

static bool returns_new_buffer(analysis *a, MlirOperation function, intptr_t position) {
    kw_op_list returns = kw_collect(function, "func.return");
    size_t passing = 0, count = returns.count;
    KW_EACH (ret, &returns)
        passing += passes_ownership(a, *ret, position);
    kw_vec_destroy(&returns);
    a->undecided |= passing && passing < count;
    return passing && passing == count;
}

/* Callees come first, since a caller owns the new buffers that they return. */
static void examine_function(analysis *a, MlirOperation function) {
    if (kw_attribute(function, KW_BORROWS).ptr || !kw_map_add(&a->visited, function.ptr))
        return;
    kw_op_list ops = kw_collect(function, "memref.alloc memref.realloc func.call");
    KW_EACH (op, &ops) {
        if (!kw_op_is(*op, "func.call")) {
            examine(a, mlirOperationGetResult(*op, 0),
                    is_manual(*op) || kw_op_is(*op, "memref.realloc"));
            continue;
        }
        MlirOperation callee = kw_callee(&a->graph, *op);
        for (intptr_t i = 0; callee.ptr && i < mlirOperationGetNumResults(*op); i++) {
            if (!kw_is_memref(kw_result_type(*op, i)))
                continue;
            examine_function(a, callee);
            if (returns_new_buffer(a, callee, i))
                examine(a, mlirOperationGetResult(*op, i), false);
        }
    }
    kw_vec_destroy(&ops);
}

static bool fits_stack(MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    if (!kw_op_is(op, "memref.alloc") || mlirOperationGetNumOperands(op) ||
        mlirTypeIsAVector(kw_element_of(type)) ||
        mlirOperationGetBlock(op).ptr != kw_body(kw_enclosing(op, "func.func")).ptr)
        return false;
    double count = 1;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        count *= mlirShapedTypeGetDimSize(type, i);
    return count <= LARGEST_ON_STACK;
}

static void bury(burial dead) {
    MlirOperation maker = kw_definer(dead.buffer);
    MlirOperation end = mlirBlockGetTerminator(mlirOperationGetBlock(maker));
    kw_builder b =
        dead.last_use.ptr == end.ptr ? kw_build_before(end) : kw_build_after(dead.last_use);
    if (!fits_stack(maker)) {
        KW_BUILD(&b, "memref.dealloc", .operands = KW_VALUES(dead.buffer));
        return;
    }
    b = kw_build_before(maker);
    MlirAttribute alignment = kw_attribute(maker, "alignment");
    MlirValue local = KW_BUILD_VALUE(
        &b, "memref.alloca", .results = KW_TYPES(mlirValueGetType(dead.buffer)),
        .attributes = {{"operandSegmentSizes", mlirDenseI32ArrayGet(b.context, 2, (int32_t[2]){0})},
                       {alignment.ptr ? "alignment" : NULL, alignment}});
    kw_replace(maker, KW_VALUES(local));
}

/* MLIR's analysis refuses some modules half way through, so it works on a copy. */
static bool try_ownership_analysis(kw_unit *unit) {
    MlirOperation copy = mlirOperationClone(unit->module);
    kw_error *refusal = kw_run_passes(unit, copy, "buffer-deallocation-pipeline");
    mlirOperationDestroy(refusal ? copy : unit->module);
    if (!refusal)
        unit->module = copy;
    kw_error_destroy(refusal);
    return !refusal;
}

/* A task may free the source's buffers, or make its own, on a thread that is no part of the call.
 */
static void untrack_buffers_of_tasks(kw_unit *unit) {
    kw_op_list allocations = kw_collect(unit->module, "memref.alloc memref.realloc");
    KW_EACH (op, &allocations)
        if ((is_manual(*op) && !is_result(unit, *op)) || kw_enclosing(*op, TASKS).ptr)
            mark_lasting(*op);
    kw_vec_destroy(&allocations);
    unit->manages_memory = true;
}

kw_error *kw_free_buffers(kw_unit *unit) {
    analysis a = {unit, kw_call_graph_of(unit->module),
                  .has_tasks = kw_contains(unit->module, TASKS)};
    if (a.has_tasks)
        untrack_buffers_of_tasks(unit);
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func"))
            examine_function(&a, op);
    if (a.undecided && !unit->manages_memory && try_ownership_analysis(unit))
        return NULL;
    kw_free_carried_buffers(unit->module, &a.loose);
    KW_EACH (dead, &a.burials)
        bury(*dead);
    return NULL;
}

static bool is_lasting(MlirLocation location) {
    return mlirLocationIsAName(location) &&
           kw_span_is(kw_span_of_ref(mlirIdentifierStr(mlirLocationNameGetName(location))),
                      LASTING);
}

/* Gives lasting allocations a callee of their own, which codegen/guards.c knows. */
kw_error *kw_name_allocators(kw_unit *unit) {
    MlirAttribute name = mlirStringAttrGet(unit->context, kw_ref(KW_ALLOCATE_LASTING));
    bool declared = false;
    kw_op_list calls = kw_collect(unit->module, "llvm.call");
    KW_EACH (call, &calls) {
        if (!kw_span_is(kw_string_attribute(*call, "callee"), KW_ALLOCATE) ||
            !is_lasting(mlirOperationGetLocation(*call)))
            continue;
        mlirOperationSetAttributeByName(
            *call, kw_ref("callee"),
            mlirFlatSymbolRefAttrGet(unit->context, kw_ref(KW_ALLOCATE_LASTING)));
        if (declared)
            continue;
        declared = true;
        kw_builder b = kw_build_at_start(kw_body(unit->module), mlirOperationGetLocation(*call));
        MlirType type = kw_parse_type(b.context, "!llvm.func<ptr (i64)>");
        KW_BUILD(&b, "llvm.func", .regions = 1,
                 .attributes = {{"sym_name", name}, {"function_type", mlirTypeAttrGet(type)}});
    }
    kw_vec_destroy(&calls);
    return NULL;
}
