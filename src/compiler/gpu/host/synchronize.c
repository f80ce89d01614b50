/* The runtime is told of accesses before the largest operation around them that launches nothing,
 * so a host loop costs one call and not one for each element. */
#include "compiler/gpu/host/synchronize.h"

#include "bridge/mlir.h"
#include "compiler/gpu/terms.h"
#include "compiler/graph/view.h"
#include "compiler/ir/flow.h"
#include "vulkan/abi.h"

#define VIEWS KW_VIEW_OPS " memref.memory_space_cast"

typedef struct synchronizer {
    kw_call_graph graph;
    kw_map host_only;     /* allocations that no kernel can see */
    kw_map read, written; /* notified in this block since anything was last launched */
} synchronizer;

kw_footprint kw_build_footprint(kw_builder *b, MlirValue memref) {
    MlirType type = mlirValueGetType(memref), index = mlirIndexTypeGet(b->context);
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t bytes = kw_stored_size(kw_element_of(type));
    MlirOperation metadata = kw_build_metadata(b, memref);
    kw_footprint print = {0};
    for (intptr_t i = 0; i < 2 * rank; i++)
        print.extents[i] = mlirOperationGetResult(metadata, 2 + i);
    print.extents[2 * rank] = mlirOperationGetResult(metadata, 1);

    MlirValue zero = kw_build_index(b, 0), before = zero, after = kw_build_index(b, 1);
    MlirValue one = print.count = after;
    for (intptr_t i = 0; i < rank; i++) {
        MlirValue span = kw_times(b, kw_shifted(b, print.extents[i], -1), print.extents[rank + i]);
        before = kw_minus(b, before, kw_apply(b, "arith.minsi", span, zero));
        after = kw_plus(b, after, kw_apply(b, "arith.maxsi", span, zero));
        print.count = kw_times(b, print.count, print.extents[i]);
    }
    MlirValue base =
        kw_build_typed(b, "memref.extract_aligned_pointer_as_index", index, KW_VALUES(memref));
    print.first = kw_plus(b, base, kw_scaled(b, print.extents[2 * rank], bytes));
    print.data = kw_minus(b, print.first, kw_scaled(b, before, bytes));
    MlirValue filled = kw_apply(b, "arith.minui", print.count, one);
    print.size = kw_times(b, filled, kw_scaled(b, kw_plus(b, before, after), bytes));
    return print;
}

static void notify(const synchronizer *a, kw_builder b, kw_vk_event event, MlirValue memref) {
    while (!mlirTypeIsAMemRef(mlirValueGetType(memref)) && kw_op_is(kw_definer(memref), VIEWS))
        memref = kw_operand(kw_definer(memref), 0);
    MlirType type = mlirValueGetType(memref);
    kw_extents extents;
    if (!kw_extents_of(type, &extents) || !kw_stored_size(kw_element_of(type)) ||
        kw_map_get(&a->host_only, kw_look_through(memref, VIEWS).ptr))
        return;
    kw_footprint print = kw_build_footprint(&b, memref);
    kw_build_call(&b, "kw_vk_announce",
                  KW_VALUES(kw_build_index(&b, event), print.data, print.size), (kw_types){0});
}

static bool is_host_only(MlirValue memref) {
    KW_EACH_USE (use, memref) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        bool stays = kw_op_is(user, VIEWS) ? is_host_only(mlirOperationGetResult(user, 0))
                     : kw_op_is(user, "memref.store affine.store")
                         ? mlirOpOperandGetOperandNumber(use) != 0
                         : kw_op_is(user, "memref.load memref.dim memref.dealloc memref.copy "
                                          "affine.load vector. linalg.");
        if (!stays)
            return false;
    }
    return true;
}

/* Whether the unranked memref goes anywhere but to functions defined elsewhere. The runtime can be
 * told nothing of it once its cast is out of sight. */
static bool travels_unranked(const synchronizer *a, MlirValue unranked) {
    KW_EACH_USE (use, unranked) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (!kw_op_is(user, "func.call") || kw_callee(&a->graph, user).ptr)
            return true;
    }
    return false;
}

/* For what begins or ends at `op` itself. */
static void synchronize_lifetime(synchronizer *a, MlirOperation op, MlirSymbolTable symbols) {
    MlirValue result =
        mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
    MlirValue first = mlirOperationGetNumOperands(op) ? kw_operand(op, 0) : (MlirValue){0};
    if (kw_op_is(op, "memref.alloc memref.alloca")) {
        notify(a, kw_build_after(op), KW_VK_ALLOCATED, result);
    } else if (kw_op_is(op, "memref.dealloc memref.realloc")) {
        notify(a, kw_build_before(op), KW_VK_FREED, first);
    } else if (kw_op_is(op, "memref.get_global")) {
        MlirOperation global = kw_named_by(symbols, op, "name");
        if (kw_attribute(global, "constant").ptr)
            notify(a, kw_build_after(op), KW_VK_CONSTANT, result);
    } else if (kw_op_is(op, "memref.cast")) {
        if (!mlirTypeIsAMemRef(mlirValueGetType(first)))
            notify(a, kw_build_after(op), KW_VK_EXPOSED, result);
        else if (!mlirTypeIsAMemRef(mlirValueGetType(result)) && travels_unranked(a, result))
            notify(a, kw_build_before(op), KW_VK_EXPOSED, first);
    } else if (kw_op_is(op, "memref.extract_aligned_pointer_as_index")) {
        if (kw_takes_address(op))
            notify(a, kw_build_before(op), KW_VK_EXPOSED, kw_look_through(first, VIEWS));
    } else if (first.ptr && kw_is_memref(mlirValueGetType(first)) &&
               kw_op_is(op, "memref.store affine.store builtin.unrealized_conversion_cast ptr.")) {
        notify(a, kw_build_before(op), KW_VK_EXPOSED, first);
    }
}

static bool may_launch(const synchronizer *a, MlirOperation op) {
    return kw_op_is(op, "gpu.launch_func func.call_indirect") ||
           (kw_op_is(op, "func.call") && kw_callee(&a->graph, op).ptr);
}

/* Whether synchronizing must happen inside `op`: it may launch, or it gets arrays from elsewhere
 * than its surroundings. */
static bool is_busy(const synchronizer *a, MlirOperation op) {
    bool busy = may_launch(a, op);
    KW_EACH_UNDER (child, op, "gpu.launch_func func.call func.call_indirect memref.load")
        busy |= may_launch(a, *child) ||
                (mlirOperationGetNumResults(*child) && kw_is_memref(kw_result_type(*child, 0)));
    return busy;
}

/* Tells the runtime, before `outer`, what `op`, in it or itself, does to its operands. */
static void synchronize_operands(synchronizer *a, MlirOperation op, MlirOperation outer) {
    if (kw_op_is(op, VIEWS " memref.dim memref.rank memref.dealloc "
                           "memref.extract_aligned_pointer_as_index"))
        return;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue memref = kw_operand(op, i);
        if (!kw_is_memref(mlirValueGetType(memref)))
            continue;
        bool prints = kw_span_starts_with(kw_string_attribute(op, "callee"), "printMemref");
        bool hands_on = kw_op_is(op, "scf. affine.for affine.yield arith.select");
        bool writes = hands_on || (!prints && kw_bridge_may_write(op, memref));
        while (kw_is_inside(memref, outer) && kw_op_is(kw_definer(memref), VIEWS))
            memref = kw_operand(kw_definer(memref), 0);
        if (!kw_is_inside(memref, outer) && !kw_map_get(&a->written, memref.ptr) &&
            kw_map_add(writes ? &a->written : &a->read, memref.ptr))
            notify(a, kw_build_before(outer), writes ? KW_VK_WRITTEN : KW_VK_READ, memref);
    }
}

static void forget_notified(synchronizer *a) {
    kw_map_destroy(&a->read);
    kw_map_destroy(&a->written);
}

static void synchronize_accesses_in(synchronizer *a, MlirOperation holder);

static void synchronize_accesses(synchronizer *a, MlirBlock block) {
    forget_notified(a);
    KW_EACH_OP (op, block) {
        bool has_regions = mlirOperationGetNumRegions(op) > 0;
        if (may_launch(a, op) || (has_regions && is_busy(a, op))) {
            synchronize_accesses_in(a, op);
            forget_notified(a);
        } else if (op.ptr != mlirBlockGetTerminator(block).ptr && !kw_op_is(op, "arith.select")) {
            KW_EACH_UNDER (child, op, NULL)
                if (child->ptr != op.ptr)
                    synchronize_operands(a, *child, op);
            synchronize_operands(a, op, op);
        }
    }
}

static void synchronize_accesses_in(synchronizer *a, MlirOperation holder) {
    KW_EACH_BLOCK (block, holder)
        synchronize_accesses(a, block);
}

static void synchronize_results(const synchronizer *a, MlirOperation function) {
    KW_EACH_UNDER (ret, function, "func.return")
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*ret); i++)
            if (kw_is_memref(kw_operand_type(*ret, i)))
                notify(a, kw_build_before(*ret), KW_VK_RETURNED, kw_operand(*ret, i));
}

static void synchronize_function(kw_unit *unit, synchronizer *a, MlirOperation function,
                                 MlirSymbolTable symbols) {
    kw_op_list ops = kw_collect(function, "memref. affine.store ptr. "
                                          "builtin.unrealized_conversion_cast");
    KW_EACH (op, &ops) {
        /* A global is then known outside every loop that touches it. */
        MlirOperation start = mlirBlockGetFirstOperation(kw_body(function));
        if (kw_op_is(*op, "memref.get_global") && op->ptr != start.ptr)
            mlirOperationMoveBefore(*op, start);
        if (kw_op_is(*op, "memref.alloc memref.alloca") &&
            is_host_only(mlirOperationGetResult(*op, 0)))
            kw_map_add(&a->host_only, mlirOperationGetResult(*op, 0).ptr);
    }
    synchronize_accesses_in(a, function);
    KW_EACH (op, &ops)
        synchronize_lifetime(a, *op, symbols);
    if (kw_find_entry(unit, kw_string_attribute(function, "sym_name")))
        synchronize_results(a, function);
    kw_vec_destroy(&ops);
}

kw_error *kw_synchronize_host(kw_unit *unit) {
    synchronizer a = {kw_call_graph_of(unit->module)};
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func") && kw_body(op).ptr)
            synchronize_function(unit, &a, op, symbols);
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
