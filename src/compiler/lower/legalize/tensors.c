/* Operations on tensors, ahead of bufferization. */
#include "compiler/lower/legalize/legalize.h"

#include <mlir-c/AffineMap.h>

void kw_legalize_tensor_bitcast(kw_builder *b, kw_arena *, MlirOperation op) {
    kw_replace(op, KW_VALUES(kw_build_typed(b, "arith.bitcast", kw_result_type(op, 0),
                                            KW_VALUES(kw_operand(op, 0)))));
}

/* Lifting branches into loops makes these, for paths on which a tensor has no value yet. */
void kw_legalize_tensor_poison(kw_builder *b, kw_arena *, MlirOperation op) {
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

/* Softmax decomposes on tensors alone. The result is copied out, so the buffers may overlap. */
void kw_legalize_buffer_softmax(kw_builder *b, kw_arena *, MlirOperation op) {
    MlirType buffer = kw_operand_type(op, 0);
    if (!kw_is_memref(buffer))
        return;
    KW_VEC(int64_t) shape = {0};
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(buffer); i++)
        kw_vec_push(&shape, mlirShapedTypeGetDimSize(buffer, i));
    MlirType type = mlirRankedTensorTypeGet(shape.count, shape.items, kw_element_of(buffer),
                                            mlirAttributeGetNull());
    MlirAttribute yes = mlirUnitAttrGet(b->context);
    MlirValue input = KW_BUILD_VALUE(b, "bufferization.to_tensor", KW_VALUES(kw_operand(op, 0)),
                                     KW_TYPES(type), {{"restrict", yes}});
    MlirValue empty = kw_build_empty(b, type, kw_operand(op, 0));
    MlirValue result = KW_BUILD_VALUE(b, "linalg.softmax", KW_VALUES(input, empty), KW_TYPES(type),
                                      {{"dimension", kw_attribute(op, "dimension")}});
    KW_BUILD(b, "bufferization.materialize_in_destination", KW_VALUES(result, kw_operand(op, 1)),
             .attributes = {{"writable", yes}});
    mlirOperationDestroy(op);
    kw_vec_destroy(&shape);
}

static MlirValue copy_of(kw_builder *b, MlirValue tensor) {
    MlirAttribute segments = mlirDenseI32ArrayGet(b->context, 3, (int32_t[]){0, 1, 0});
    return KW_BUILD_VALUE(b, "bufferization.alloc_tensor", KW_VALUES(tensor),
                          KW_TYPES(mlirValueGetType(tensor)), {{"operandSegmentSizes", segments}});
}

/* Bufferization takes only a buffer that nothing else aliases, so any other is copied at once. */
void kw_legalize_to_tensor(kw_builder *b, kw_arena *, MlirOperation op) {
    if (kw_attribute(op, "restrict").ptr || !mlirTypeIsARankedTensor(kw_result_type(op, 0)))
        return;
    MlirType type = kw_result_type(op, 0);
    MlirValue view = KW_BUILD_VALUE(b, kw_op_name(op), KW_VALUES(kw_operand(op, 0)), KW_TYPES(type),
                                    {{"restrict", mlirUnitAttrGet(b->context)}});
    kw_replace(op, KW_VALUES(copy_of(b, view)));
}

/* Bufferization gives an operation a fresh buffer, with nothing copied to it, if it believes that
 * all of the destination is overwritten. An explicit copy keeps what is not. */
static void keep_destination(kw_builder *b, MlirOperation op, intptr_t operand) {
    MlirValue destination = kw_operand(op, operand);
    if (!kw_op_is(kw_definer(destination), "tensor.empty") &&
        !kw_is_sparse(mlirValueGetType(destination)))
        mlirOperationSetOperand(op, operand, copy_of(b, destination));
}

/* It believes so of every `outs` operand that the body does not read, whatever its map. */
void kw_legalize_partial_generic(kw_builder *b, kw_arena *, MlirOperation op) {
    MlirAttribute maps = kw_attribute(op, "indexing_maps");
    intptr_t count = mlirOperationGetNumOperands(op);
    for (intptr_t i = count - mlirOperationGetNumResults(op); i < count; i++) {
        MlirAffineMap map = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
        bool one_to_one = mlirAffineMapGetNumResults(map) == mlirAffineMapGetNumDims(map) &&
                          mlirAffineMapIsPermutation(map);
        if (!one_to_one && !mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(op), i)).ptr)
            keep_destination(b, op, i);
    }
}

/* And of a write at the origin whose vector's leading sizes cover the tensor's, whatever its mask,
 * rank or permutation. */
void kw_legalize_partial_transfer(kw_builder *b, kw_arena *, MlirOperation op) {
    MlirType vector = kw_operand_type(op, 0), tensor = kw_operand_type(op, 1);
    if (!mlirTypeIsARankedTensor(tensor) ||
        kw_op_is(mlirOperationGetParentOperation(op), "vector.mask"))
        return;
    intptr_t rank = mlirShapedTypeGetRank(tensor);
    for (intptr_t i = 0; i < rank; i++) {
        int64_t index, size = mlirShapedTypeGetDimSize(tensor, i);
        if (!kw_constant_int(kw_operand(op, 2 + i), &index) || index != 0 ||
            mlirShapedTypeIsDynamicSize(size) ||
            (i < mlirShapedTypeGetRank(vector) && size > mlirShapedTypeGetDimSize(vector, i)))
            return;
    }
    bool masked = mlirOperationGetNumOperands(op) > 2 + rank;
    if (masked || rank != mlirShapedTypeGetRank(vector) ||
        !mlirAffineMapIsMinorIdentity(
            mlirAffineMapAttrGetValue(kw_attribute(op, "permutation_map"))))
        keep_destination(b, op, 1);
}
