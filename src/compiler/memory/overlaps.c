/* The source's own operations that would let one buffer be written under another name. */
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/ir/types.h"
#include "compiler/memory/memory.h"

static MlirValue build_buffer_like(kw_builder *b, MlirValue shaped, MlirAttribute space) {
    MlirType type = mlirValueGetType(shaped);
    return kw_build_empty(b, kw_memref_like(type, kw_element_of(type), space), shaped);
}

/* To MLIR `to_buffer` is pure, so two that are written would be merged, and their loads folded.
 * Of a tensor that was just read from a memref, it is that memref, as MLIR defines it. */
static void separate_from_tensor(const kw_call_graph *graph, MlirOperation op) {
    MlirValue tensor = kw_operand(op, 0), old = mlirOperationGetResult(op, 0);
    MlirType type = mlirValueGetType(old);
    MlirOperation read = kw_definer(tensor);
    if (kw_op_is(read, "bufferization.to_tensor") &&
        mlirTypeEqual(kw_operand_type(read, 0), type)) {
        kw_replace(op, KW_VALUES(kw_operand(read, 0)));
        return;
    }
    kw_flow flow = kw_follow(graph, old);
    bool changes = flow.freed || (flow.written && !kw_attribute(op, "read_only").ptr);
    kw_flow_destroy(&flow);
    kw_builder b = kw_build_before(op);
    MlirAttribute yes = mlirUnitAttrGet(b.context);
    if (!changes) {
        kw_set_attribute(op, "read_only", yes);
        return;
    }
    bool may_be_written =
        kw_op_is(read, "bufferization.to_tensor") && kw_attribute(read, "writable").ptr;
    if (may_be_written || !mlirTypeIsAMemRef(type) || kw_is_sparse(mlirValueGetType(tensor)))
        return;
    MlirValue buffer = build_buffer_like(&b, tensor, mlirMemRefTypeGetMemorySpace(type));
    KW_BUILD(&b, "bufferization.materialize_in_destination", KW_VALUES(tensor, buffer),
             .attributes = {{"writable", yes}});
    if (!mlirTypeEqual(mlirValueGetType(buffer), type))
        buffer = kw_build_typed(&b, "memref.cast", type, KW_VALUES(buffer));
    kw_replace(op, KW_VALUES(buffer));
}

/* Two slices of one memref, with unit strides, that constants keep apart in some dimension. */
static bool are_disjoint(MlirOperation x, MlirOperation y) {
    if (!kw_op_is(x, "memref.subview") || !kw_op_is(y, "memref.subview") ||
        !mlirValueEqual(kw_operand(x, 0), kw_operand(y, 0)))
        return false;
    for (intptr_t dim = 0; dim < mlirShapedTypeGetRank(kw_operand_type(x, 0)); dim++) {
        int64_t start[2], size[2];
        bool known = true;
        for (size_t i = 0; i < 2; i++) {
            start[i] = mlirDenseI64ArrayGetElement(kw_attribute(i ? y : x, "static_offsets"), dim);
            size[i] = mlirDenseI64ArrayGetElement(kw_attribute(i ? y : x, "static_sizes"), dim);
            known &=
                start[i] >= 0 && size[i] >= 0 &&
                mlirDenseI64ArrayGetElement(kw_attribute(i ? y : x, "static_strides"), dim) == 1;
        }
        if (known && (start[0] - start[1] >= size[1] || start[1] - start[0] >= size[0]))
            return true;
    }
    return false;
}

static void read_first(MlirOperation copy) {
    kw_builder b = kw_build_before(copy);
    MlirValue between = build_buffer_like(&b, kw_operand(copy, 0), (MlirAttribute){0});
    KW_BUILD(&b, "memref.copy", KW_VALUES(kw_operand(copy, 0), between));
    mlirOperationSetOperand(copy, 0, between);
}

/* Views of one buffer have one aligned pointer. */
static void read_first_if_shared(MlirOperation copy) {
    kw_builder b = kw_build_before(copy);
    MlirValue addresses[2];
    for (intptr_t i = 0; i < 2; i++)
        addresses[i] = kw_build_typed(&b, "memref.extract_aligned_pointer_as_index",
                                      mlirIndexTypeGet(b.context), KW_VALUES(kw_operand(copy, i)));
    MlirValue shared = kw_build_compare(&b, "eq", addresses[0], addresses[1]);
    MlirOperation branch = KW_BUILD(&b, "scf.if", KW_VALUES(shared), .regions = 2);
    for (intptr_t i = 0; i < 2; i++) {
        kw_builder arm = kw_build_at_end(kw_add_block(branch, i, (kw_types){0}), b.location);
        kw_build_insert(&arm, mlirOperationClone(copy));
        KW_BUILD(&arm, "scf.yield");
    }
    read_first(mlirBlockGetFirstOperation(kw_body(branch)));
    mlirOperationDestroy(copy);
}

/* Whether a buffer enters the module at this view root. */
static bool is_origin(const kw_call_graph *graph, MlirValue root) {
    return kw_is_argument(root)
               ? kw_callers(graph, kw_owner(root))->count == 0
               : kw_op_is(kw_definer(root), "memref.alloc memref.alloca memref.get_global");
}

/* A copy between two views of one buffer reads all before it writes any. */
static void separate_copy(const kw_call_graph *graph, MlirOperation op) {
    MlirValue from = kw_operand(op, 0), to = kw_operand(op, 1);
    MlirValue x = kw_view_root(from), y = kw_view_root(to);
    if (mlirValueEqual(from, to) || !mlirTypeIsAMemRef(mlirValueGetType(from)) ||
        kw_runs_on_device(op) || are_disjoint(kw_definer(from), kw_definer(to)))
        return;
    if (kw_is_same_buffer(x, y))
        read_first(op);
    else if (kw_may_overlap(x, y) && !(is_origin(graph, x) && is_origin(graph, y)))
        read_first_if_shared(op);
}

kw_error *kw_separate_buffers(kw_unit *unit) {
    kw_call_graph graph = kw_call_graph_of(unit->module);
    KW_EACH_UNDER (op, unit->module, "bufferization.to_buffer memref.copy") {
        if (kw_op_is(*op, "memref.copy"))
            separate_copy(&graph, *op);
        else
            separate_from_tensor(&graph, *op);
    }
    return NULL;
}
