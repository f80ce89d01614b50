#include "compiler/memory/effects.h"

#include "compiler/ir/types.h"

#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/SparseTensor.h>

/* Operations with one result, and the operand that they write it over. */
static const struct {
    const char *names;
    intptr_t destination;
} writers[] = {
    {"vector.scatter sparse_tensor.reorder_coo", 0},
    {"tensor.insert tensor.insert_slice vector.transfer_write "
     "bufferization.materialize_in_destination",
     1},
    {"sparse_tensor.compress", 4},
};

/* The first of the operands that `op` writes its results over, in their order; or -1. */
static intptr_t first_destination(MlirOperation op) {
    if (kw_op_is(op, "linalg."))
        return mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op);
    if (kw_op_is(op, "sparse_tensor.disassemble"))
        return 1;
    for (size_t i = 0; i < KW_COUNT(writers); i++)
        if (kw_op_is(op, writers[i].names))
            return writers[i].destination;
    return -1;
}

MlirValue kw_result_over(MlirOperation op, intptr_t operand) {
    intptr_t first = first_destination(op);
    if (first < 0 || operand < first || operand - first >= mlirOperationGetNumResults(op))
        return (MlirValue){0};
    return mlirOperationGetResult(op, operand - first);
}

intptr_t kw_destination_of(MlirValue result) {
    MlirOperation op = kw_definer(result);
    if (!op.ptr)
        return -1;
    intptr_t first = kw_op_is(op, "scf.for scf.forall")
                         ? mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op)
                         : first_destination(op);
    return first < 0 ? -1 : first + mlirOpResultGetResultNumber(result);
}

bool kw_is_reshape(MlirOperation op) {
    return kw_op_is(op, "tensor.cast tensor.expand_shape tensor.collapse_shape tensor.reshape "
                        "sparse_tensor.load sparse_tensor.reinterpret_map");
}

static bool transfer_overwrites(MlirOperation op) {
    MlirType vector = kw_operand_type(op, 0), tensor = kw_operand_type(op, 1);
    intptr_t rank = mlirShapedTypeGetRank(tensor);
    if (mlirOperationGetNumOperands(op) != 2 + rank || mlirShapedTypeGetRank(vector) != rank ||
        kw_op_is(mlirOperationGetParentOperation(op), "vector.mask") ||
        !mlirAffineMapIsIdentity(kw_map_attribute(op, "permutation_map")))
        return false;
    for (intptr_t i = 0; i < rank; i++) {
        int64_t index;
        if (!kw_constant_int(kw_operand(op, 2 + i), &index) || index != 0 ||
            mlirShapedTypeGetDimSize(vector, i) != mlirShapedTypeGetDimSize(tensor, i))
            return false;
    }
    return true;
}

bool kw_reads_elements(MlirOperation op, intptr_t operand) {
    if (kw_op_is(op, "tensor.dim tensor.rank sparse_tensor.lvl"))
        return false;
    /* A sparse tensor's structure is part of its buffers. */
    if (kw_is_sparse(kw_operand_type(op, operand)))
        return true;
    if (operand == 0 && (kw_is_reshape(op) || kw_op_is(op, "tensor.extract_slice")))
        return kw_has_reader(mlirOperationGetResult(op, 0));
    if (!kw_result_over(op, operand).ptr)
        return true;
    if (kw_op_is(op, "vector.transfer_write"))
        return !transfer_overwrites(op);
    return !kw_op_is(op, "bufferization.materialize_in_destination") &&
           !kw_linalg_overwrites(op, operand);
}

bool kw_has_reader(MlirValue tensor) {
    KW_EACH_USE (use, tensor)
        if (kw_reads_elements(mlirOpOperandGetOwner(use), mlirOpOperandGetOperandNumber(use)))
            return true;
    return false;
}

bool kw_is_elementwise(MlirOperation op, intptr_t input, intptr_t output) {
    if (!mlirTypeEqual(kw_operand_type(op, input), kw_operand_type(op, output)))
        return false;
    if (kw_op_is(op, "bufferization.materialize_in_destination"))
        return true;
    if (kw_any_operand(op, kw_is_sparse))
        return false;
    MlirAffineMap from = kw_indexing_map(op, input), to = kw_indexing_map(op, output);
    return from.ptr && to.ptr && mlirAffineMapIsIdentity(from) && mlirAffineMapIsIdentity(to);
}

bool kw_restores_slice(MlirOperation insertion, MlirOperation extraction) {
    static const char *const lists[] = {"static_offsets", "static_sizes", "static_strides"};
    if (!kw_op_is(insertion, KW_SLICE_INSERTIONS) ||
        !kw_op_is(extraction, "tensor.extract_slice") ||
        !mlirValueEqual(kw_operand(insertion, 1), kw_operand(extraction, 0)))
        return false;
    for (size_t i = 0; i < KW_COUNT(lists); i++)
        if (!mlirAttributeEqual(kw_attribute(insertion, lists[i]),
                                kw_attribute(extraction, lists[i])))
            return false;
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(extraction); i++)
        if (!kw_same_int(kw_operand(extraction, i), kw_operand(insertion, i + 1)))
            return false;
    return true;
}

bool kw_may_repeat_elements(MlirOperation op) {
    if (!kw_op_is(op, "tensor.extract_slice"))
        return false;
    MlirAttribute sizes = kw_attribute(op, "static_sizes"),
                  strides = kw_attribute(op, "static_strides");
    intptr_t last = mlirOperationGetNumOperands(op);
    for (intptr_t i = mlirDenseArrayGetNumElements(strides); i--;) {
        int64_t stride = mlirDenseI64ArrayGetElement(strides, i);
        if (mlirShapedTypeIsDynamicStrideOrOffset(stride) &&
            !kw_constant_int(kw_operand(op, --last), &stride))
            stride = 0;
        if (stride == 0 && mlirDenseI64ArrayGetElement(sizes, i) != 1)
            return true;
    }
    return false;
}

bool kw_is_allocation(MlirOperation op) {
    return kw_op_is(op, "tensor.empty") ||
           (kw_op_is(op, "bufferization.alloc_tensor") && !kw_segment_size(op, 1));
}

MlirValue kw_build_converted(kw_builder *b, MlirValue tensor, MlirType type) {
    return kw_build_typed(b, "sparse_tensor.convert", type, KW_VALUES(tensor));
}

MlirType kw_dense_type(MlirType sparse) {
    return kw_tensor_like(sparse, kw_element_of(sparse), (MlirAttribute){0});
}

MlirAffineMap kw_level_map(MlirType sparse) {
    return mlirSparseTensorEncodingAttrGetDimToLvl(mlirRankedTensorTypeGetEncoding(sparse));
}

MlirValue kw_build_tensor_copy(kw_builder *b, MlirValue tensor) {
    MlirType type = mlirValueGetType(tensor);
    /* MLIR copies only a sparse tensor whose levels are its dimensions. */
    if (kw_is_sparse(type) && !mlirAffineMapIsIdentity(kw_level_map(type)))
        return kw_build_converted(b, kw_build_converted(b, tensor, kw_dense_type(type)), type);
    if (mlirTypeIsARankedTensor(type)) {
        MlirAttribute segments = mlirDenseI32ArrayGet(b->context, 3, (int32_t[]){0, 1, 0});
        return KW_BUILD_VALUE(b, "bufferization.alloc_tensor", KW_VALUES(tensor), KW_TYPES(type),
                              {{"operandSegmentSizes", segments}});
    }
    if (!kw_op_is(kw_definer(tensor), "tensor.cast"))
        return (MlirValue){0};
    MlirValue ranked = kw_build_tensor_copy(b, kw_operand(kw_definer(tensor), 0));
    return ranked.ptr ? kw_build_typed(b, "tensor.cast", type, KW_VALUES(ranked)) : ranked;
}
