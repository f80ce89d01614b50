/* Operations on tensors, ahead of bufferization. */
#include "compiler/ir/ops.h"
#include "compiler/ir/types.h"
#include "compiler/lower/legalize/legalize.h"

#include <mlir-c/AffineMap.h>

void kw_legalize_tensor_bitcast(kw_builder *b, MlirOperation op) {
    kw_replace(op, KW_VALUES(kw_build_typed(b, "arith.bitcast", kw_result_type(op, 0),
                                            KW_VALUES(kw_operand(op, 0)))));
}

/* Lifting branches into loops makes these, for paths on which a tensor has no value yet. */
void kw_legalize_tensor_poison(kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    if (!mlirTypeIsARankedTensor(type))
        return;
    kw_value_list sizes = {0};
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        if (mlirShapedTypeIsDynamicDim(type, i))
            kw_vec_push(&sizes, kw_build_index(b, 0));
    kw_replace(op, KW_VALUES(kw_build_typed(b, "tensor.empty", type,
                                            (kw_values){sizes.items, sizes.count})));
    kw_vec_destroy(&sizes);
}

/* A dynamic size times a static 0 is dynamic in a tensor's type, but MLIR makes it 0 in a buffer's.
 */
void kw_legalize_empty_collapse(kw_builder *b, MlirOperation op) {
    MlirType source = kw_operand_type(op, 0), type = kw_result_type(op, 0);
    bool is_empty = false;
    for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(source); axis++)
        is_empty |= mlirShapedTypeGetDimSize(source, axis) == 0;
    if (!is_empty || kw_is_sparse(type))
        return;
    kw_value_list sizes = {0};
    for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); axis++) {
        if (mlirShapedTypeIsStaticDim(type, axis))
            continue;
        MlirAttribute group = mlirArrayAttrGetElement(kw_attribute(op, "reassociation"), axis);
        MlirValue size = kw_build_index(b, 1);
        for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); i++) {
            int64_t part = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i));
            size = kw_apply(b, "arith.muli", size, kw_build_dim(b, kw_operand(op, 0), part));
        }
        kw_vec_push(&sizes, size);
    }
    kw_replace(op, KW_VALUES(kw_build_typed(b, "tensor.empty", type,
                                            (kw_values){sizes.items, sizes.count})));
    kw_vec_destroy(&sizes);
}

/* Softmax decomposes on tensors alone. The result is copied out, so the buffers may overlap. */
void kw_legalize_buffer_softmax(kw_builder *b, MlirOperation op) {
    MlirType buffer = kw_operand_type(op, 0);
    if (!kw_is_memref(buffer))
        return;
    MlirType type = kw_tensor_like(buffer, kw_element_of(buffer), (MlirAttribute){0});
    MlirAttribute yes = mlirUnitAttrGet(b->context);
    MlirValue input = KW_BUILD_VALUE(b, "bufferization.to_tensor", KW_VALUES(kw_operand(op, 0)),
                                     KW_TYPES(type), {{"restrict", yes}});
    MlirValue empty = kw_build_empty(b, type, kw_operand(op, 0));
    MlirValue result = KW_BUILD_VALUE(b, "linalg.softmax", KW_VALUES(input, empty), KW_TYPES(type),
                                      {{"dimension", kw_attribute(op, "dimension")}});
    KW_BUILD(b, "bufferization.materialize_in_destination", KW_VALUES(result, kw_operand(op, 1)),
             .attributes = {{"writable", yes}});
    mlirOperationDestroy(op);
}

/* One condition chooses a whole tensor, with its sizes. MLIR would choose element by element. */
void kw_legalize_tensor_select(kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    if (!mlirTypeIsATensor(type) || mlirShapedTypeHasStaticShape(type) ||
        mlirTypeIsAShaped(kw_operand_type(op, 0)))
        return;
    MlirOperation branch =
        KW_BUILD(b, "scf.if", KW_VALUES(kw_operand(op, 0)), KW_TYPES(type), .regions = 2);
    for (intptr_t i = 0; i < 2; i++) {
        kw_builder arm = kw_build_at_end(kw_add_block(branch, i, (kw_types){0}), b->location);
        KW_BUILD(&arm, "scf.yield", KW_VALUES(kw_operand(op, 1 + i)));
    }
    kw_replace(op, KW_VALUES(mlirOperationGetResult(branch, 0)));
}

/* `cse` takes an inner operation's index for that of the one around it, unless they differ. */
void kw_legalize_nested_index(kw_builder *b, MlirOperation op) {
    int64_t depth = 0;
    for (MlirOperation outer = op; (outer = kw_enclosing(outer, "linalg.")).ptr;)
        depth++;
    if (depth > 1)
        kw_set_attribute(op, "depth", mlirIntegerAttrGet(mlirIndexTypeGet(b->context), depth));
}
