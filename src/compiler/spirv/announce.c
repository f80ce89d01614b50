/* Accesses are announced before the largest operation around them that launches nothing, so a host
 * loop costs one call and not one for each element. */
#include "compiler/spirv/announce.h"

#include "bridge/mlir.h"
#include "compiler/graph/view.h"
#include "compiler/ir/flow.h"
#include "compiler/spirv/terms.h"
#include "vulkan/abi.h"

#define VIEWS KW_VIEW_OPS " memref.memory_space_cast"

typedef struct announcer {
    kw_call_graph graph;
    kw_map host_only;     /* allocations that no kernel can see */
    kw_map read, written; /* announced in this block since anything was last launched */
} announcer;

kw_footprint kw_build_footprint(kw_builder *b, MlirValue memref) {
    MlirType type = mlirValueGetType(memref), index = mlirIndexTypeGet(b->context);
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t bytes = kw_stored_size(kw_element_of(type));
    MlirType results[2 + 2 * KW_MAX_RANK] = {mlirMemRefTypeContiguousGet(
        kw_element_of(type), 0, NULL, mlirMemRefTypeGetMemorySpace(type))};
    for (intptr_t i = 1; i < 2 + 2 * rank; i++)
        results[i] = index;
    MlirOperation metadata =
        KW_BUILD(b, "memref.extract_strided_metadata", .operands = KW_VALUES(memref),
                 .results = {results, 2 + 2 * rank});
    kw_footprint print = {0};
    for (intptr_t i = 0; i < 2 * rank; i++)
        print.extents[i] = mlirOperationGetResult(metadata, 2 + i);
    print.extents[2 * rank] = mlirOperationGetResult(metadata, 1);

    MlirValue zero = kw_build_index(b, 0), before = zero, after = kw_build_index(b, 1);
    MlirValue one = print.count = after;
    for (intptr_t i = 0; i < rank; i++) {
        MlirValue span = kw_times(b, kw_shifted(b, print.extents[i], -1), print.extents[rank + i]);
        before = kw_minus(b, before, kw_build_same(b, "arith.minsi", KW_VALUES(span, zero)));
        after = kw_plus(b, after, kw_build_same(b, "arith.maxsi", KW_VALUES(span, zero)));
        print.count = kw_times(b, print.count, print.extents[i]);
    }
    MlirValue base =
        kw_build_typed(b, "memref.extract_aligned_pointer_as_index", index, KW_VALUES(memref));
    print.first = kw_plus(b, base, kw_scaled(b, print.extents[2 * rank], bytes));
    print.data = kw_minus(b, print.first, kw_scaled(b, before, bytes));
    MlirValue filled = kw_build_same(b, "arith.minui", KW_VALUES(print.count, one));
    print.size = kw_times(b, filled, kw_scaled(b, kw_plus(b, before, after), bytes));
    return print;
}

static MlirValue root_of(MlirValue memref) {
    while (kw_op_is(kw_definer(memref), VIEWS))
        memref = mlirOperationGetOperand(kw_definer(memref), 0);
    return memref;
}

static void announce(const announcer *a, kw_builder b, kw_vk_event event, MlirValue memref) {
    while (!mlirTypeIsAMemRef(mlirValueGetType(memref)) && kw_op_is(kw_definer(memref), VIEWS))
        memref = mlirOperationGetOperand(kw_definer(memref), 0);
    MlirType type = mlirValueGetType(memref);
    kw_extents extents;
    if (!kw_extents_of(type, &extents) || !kw_stored_size(kw_element_of(type)) ||
        kw_map_get(&a->host_only, root_of(memref).ptr))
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

/* Whether the unranked memref goes anywhere but to functions defined elsewhere. Nothing can be
 * announced of it once its cast is out of sight. */
static bool travels_unranked(const announcer *a, MlirValue unranked) {
    KW_EACH_USE (use, unranked) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (!kw_op_is(user, "func.call") || kw_callee(&a->graph, user).ptr)
            return true;
    }
    return false;
}

/* Announces what begins or ends at `op` itself. */
static void announce_lifetime(announcer *a, MlirOperation op, MlirSymbolTable symbols) {
    MlirValue result =
        mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
    MlirValue first =
        mlirOperationGetNumOperands(op) ? mlirOperationGetOperand(op, 0) : (MlirValue){0};
    if (kw_op_is(op, "memref.alloc memref.alloca")) {
        announce(a, kw_build_after(op), KW_VK_ALLOCATED, result);
    } else if (kw_op_is(op, "memref.dealloc memref.realloc")) {
        announce(a, kw_build_before(op), KW_VK_FREED, first);
    } else if (kw_op_is(op, "memref.get_global")) {
        kw_span name = kw_string_attribute(op, "name");
        MlirOperation global =
            mlirSymbolTableLookup(symbols, (MlirStringRef){name.data, name.size});
        if (kw_attribute(global, "constant").ptr)
            announce(a, kw_build_after(op), KW_VK_CONSTANT, result);
    } else if (kw_op_is(op, "memref.cast")) {
        if (!mlirTypeIsAMemRef(mlirValueGetType(first)))
            announce(a, kw_build_after(op), KW_VK_EXPOSED, result);
        else if (!mlirTypeIsAMemRef(mlirValueGetType(result)) && travels_unranked(a, result))
            announce(a, kw_build_before(op), KW_VK_EXPOSED, first);
    } else if (kw_op_is(op, "memref.extract_aligned_pointer_as_index")) {
        if (kw_takes_address(op))
            announce(a, kw_build_before(op), KW_VK_EXPOSED, root_of(first));
    } else if (first.ptr && kw_is_memref(mlirValueGetType(first)) &&
               kw_op_is(op, "memref.store affine.store builtin.unrealized_conversion_cast ptr.")) {
        announce(a, kw_build_before(op), KW_VK_EXPOSED, first);
    }
}

static bool may_launch(const announcer *a, MlirOperation op) {
    return kw_op_is(op, "gpu.launch_func func.call_indirect") ||
           (kw_op_is(op, "func.call") && kw_callee(&a->graph, op).ptr);
}

/* Whether announcing must happen inside `op`: it may launch, or it gets arrays from elsewhere than
 * its surroundings. */
static bool is_busy(const announcer *a, MlirOperation op) {
    kw_op_list inner = kw_collect(op, "gpu.launch_func func.call func.call_indirect memref.load");
    bool busy = may_launch(a, op);
    KW_EACH (child, &inner)
        busy |= may_launch(a, *child) ||
                (mlirOperationGetNumResults(*child) && kw_is_memref(kw_result_type(*child, 0)));
    kw_vec_destroy(&inner);
    return busy;
}

static bool is_inside(MlirValue value, MlirOperation op) {
    MlirOperation at = kw_definer(value);
    if (!at.ptr)
        at = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
    return kw_ancestor_in(at, mlirOperationGetBlock(op)).ptr == op.ptr;
}

/* Announces before `outer` what `op`, which is it or is inside it, does to its operands. */
static void announce_operands(announcer *a, MlirOperation op, MlirOperation outer) {
    if (kw_op_is(op, VIEWS " memref.dim memref.rank memref.dealloc "
                           "memref.extract_aligned_pointer_as_index"))
        return;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue memref = mlirOperationGetOperand(op, i);
        if (!kw_is_memref(mlirValueGetType(memref)))
            continue;
        bool prints = kw_span_starts_with(kw_string_attribute(op, "callee"), "printMemref");
        bool hands_on = kw_op_is(op, "scf. affine.for affine.yield arith.select");
        bool writes = hands_on || (!prints && kw_bridge_may_write(op, memref));
        while (is_inside(memref, outer) && kw_op_is(kw_definer(memref), VIEWS))
            memref = mlirOperationGetOperand(kw_definer(memref), 0);
        if (!is_inside(memref, outer) && !kw_map_get(&a->written, memref.ptr) &&
            kw_map_add(writes ? &a->written : &a->read, memref.ptr))
            announce(a, kw_build_before(outer), writes ? KW_VK_WRITTEN : KW_VK_READ, memref);
    }
}

static void forget_announced(announcer *a) {
    kw_map_destroy(&a->read);
    kw_map_destroy(&a->written);
}

static void announce_accesses_in(announcer *a, MlirOperation holder);

static void announce_accesses(announcer *a, MlirBlock block) {
    forget_announced(a);
    KW_EACH_OP (op, block) {
        bool has_regions = mlirOperationGetNumRegions(op) > 0;
        if (may_launch(a, op) || (has_regions && is_busy(a, op))) {
            announce_accesses_in(a, op);
            forget_announced(a);
        } else if (op.ptr != mlirBlockGetTerminator(block).ptr && !kw_op_is(op, "arith.select")) {
            kw_op_list inner = kw_collect(op, NULL);
            KW_EACH (child, &inner)
                if (child->ptr != op.ptr)
                    announce_operands(a, *child, op);
            announce_operands(a, op, op);
            kw_vec_destroy(&inner);
        }
    }
}

static void announce_accesses_in(announcer *a, MlirOperation holder) {
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(holder); i++) {
        MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(holder, i));
        for (; block.ptr; block = mlirBlockGetNextInRegion(block))
            announce_accesses(a, block);
    }
}

static void announce_results(const announcer *a, MlirOperation function) {
    kw_op_list returns = kw_collect(function, "func.return");
    KW_EACH (ret, &returns)
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*ret); i++)
            if (kw_is_memref(kw_operand_type(*ret, i)))
                announce(a, kw_build_before(*ret), KW_VK_RETURNED,
                         mlirOperationGetOperand(*ret, i));
    kw_vec_destroy(&returns);
}

static void announce_function(kw_unit *unit, announcer *a, MlirOperation function,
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
    announce_accesses_in(a, function);
    KW_EACH (op, &ops)
        announce_lifetime(a, *op, symbols);
    if (kw_find_entry(unit, kw_string_attribute(function, "sym_name")))
        announce_results(a, function);
    kw_vec_destroy(&ops);
}

kw_error *kw_announce_arrays(kw_unit *unit) {
    announcer a = {kw_call_graph_of(unit->module)};
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func") && kw_body(op).ptr)
            announce_function(unit, &a, op, symbols);
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
