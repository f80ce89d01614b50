#include "compiler/import/scalarize.h"

#include "compiler/ir/ops.h"

bool kw_is_scalar_tensor(MlirType type) {
    return mlirTypeIsARankedTensor(type) && mlirShapedTypeGetRank(type) == 0;
}

/* Null unless the element is known without reading the tensor. */
static MlirValue find_element(kw_builder *b, MlirValue tensor) {
    MlirOperation origin = kw_definer(tensor);
    if (kw_op_is(origin, "tensor.from_elements"))
        return kw_operand(origin, 0);
    bool is_number = kw_op_is(origin, "arith.constant") && kw_bits_of(kw_lane_type(tensor));
    MlirAttribute element = is_number ? kw_constant_element(tensor) : mlirAttributeGetNull();
    return element.ptr && (mlirAttributeIsAInteger(element) || mlirAttributeIsAFloat(element))
               ? kw_constant(b, element)
               : (MlirValue){0};
}

MlirValue kw_unwrap_scalar(kw_builder *b, MlirValue tensor) {
    MlirValue element = find_element(b, tensor);
    return element.ptr
               ? element
               : kw_build_typed(b, "tensor.extract", kw_lane_type(tensor), KW_VALUES(tensor));
}

MlirValue kw_wrap_scalar(kw_builder *b, MlirValue scalar) {
    MlirType type =
        mlirRankedTensorTypeGet(0, NULL, mlirValueGetType(scalar), mlirAttributeGetNull());
    return kw_build_typed(b, "tensor.from_elements", type, KW_VALUES(scalar));
}

static bool has_loops(MlirType operand) {
    return mlirTypeIsAShaped(operand) && !kw_is_scalar_tensor(operand);
}

static void inline_body(MlirOperation linalg) {
    kw_builder b = kw_build_before(linalg);
    MlirBlock body = kw_body(linalg);
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++) {
        MlirValue argument = mlirBlockGetArgument(body, i), operand = kw_operand(linalg, i);
        if (!mlirValueGetFirstUse(argument).ptr)
            continue;
        bool is_tensor = kw_is_scalar_tensor(mlirValueGetType(operand));
        mlirValueReplaceAllUsesOfWith(argument,
                                      is_tensor ? kw_unwrap_scalar(&b, operand) : operand);
    }
    MlirOperation yield = kw_inline_block(&b, body, (kw_values){0});
    for (intptr_t i = 0; i < mlirOperationGetNumResults(linalg); i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(linalg, i),
                                      kw_wrap_scalar(&b, kw_operand(yield, i)));
    mlirOperationDestroy(linalg);
}

/* The scalar that a generic with no inputs gives every element of a static tensor, or null. */
static MlirValue find_broadcast(MlirValue tensor) {
    MlirOperation op = kw_definer(tensor);
    if (!kw_op_is(op, "linalg.generic") || mlirOperationGetNumOperands(op) != 1 ||
        !mlirShapedTypeHasStaticShape(mlirValueGetType(tensor)) ||
        !mlirAffineMapIsPermutation(kw_indexing_map(op, 0)))
        return (MlirValue){0};
    MlirOperation only = mlirBlockGetFirstOperation(kw_body(op));
    return kw_op_is(only, "linalg.yield") && !kw_is_inside(kw_operand(only, 0), op)
               ? kw_operand(only, 0)
               : (MlirValue){0};
}

/* An input may go if the last output gives every loop the same static extent. */
static bool is_elementwise(MlirOperation generic) {
    intptr_t last = mlirOperationGetNumOperands(generic) - 1;
    return mlirOperationGetNumResults(generic) &&
           mlirShapedTypeHasStaticShape(kw_operand_type(generic, last)) &&
           mlirAffineMapIsPermutation(kw_indexing_map(generic, last));
}

/* A body takes the scalar itself. Storing it for the body to load would stand between two
 * operations, and keep them from fusing. */
static void capture_scalars(MlirOperation generic) {
    kw_builder b = kw_build_before(generic);
    intptr_t count = mlirOperationGetNumOperands(generic), inputs = kw_segment_size(generic, 0),
             kept = 0;
    MlirValue operands[count + 1];
    MlirAttribute maps[count + 1];
    for (intptr_t i = 0; i < count; i++) {
        MlirValue operand = kw_operand(generic, i), element = {0};
        if (i < inputs && inputs < count && kw_is_scalar_tensor(mlirValueGetType(operand)))
            element = find_element(&b, operand);
        else if (i < inputs && is_elementwise(generic) &&
                 mlirAffineMapIsPermutation(kw_indexing_map(generic, i)))
            element = find_broadcast(operand);
        if (element.ptr) {
            mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(kw_body(generic), kept), element);
            mlirBlockEraseArgument(kw_body(generic), kept);
            continue;
        }
        operands[kept] = operand;
        maps[kept++] = mlirArrayAttrGetElement(kw_attribute(generic, "indexing_maps"), i);
    }
    if (kept == count)
        return;
    int32_t segments[] = {(int32_t)(inputs - count + kept), (int32_t)(count - inputs)};
    mlirOperationSetOperands(generic, kept, operands);
    kw_set_attribute(generic, "indexing_maps", mlirArrayAttrGet(b.context, kept, maps));
    kw_set_attribute(generic, "operandSegmentSizes", mlirDenseI32ArrayGet(b.context, 2, segments));
}

static bool is_static_slice(MlirOperation op) {
    return kw_op_is(op, "tensor.extract_slice") && mlirOperationGetNumOperands(op) == 1 &&
           mlirShapedTypeHasStaticShape(kw_operand_type(op, 0));
}

/* One element is read where its tensor is made, and not through a slice where it is used: a load
 * between two operations keeps them from fusing too. What comes from a buffer may be filled later.
 */
static void read_early(MlirOperation read) {
    MlirValue source = kw_look_through(kw_operand(read, 0), "tensor.collapse_shape");
    MlirOperation slice = kw_definer(source);
    bool is_sliced = is_static_slice(slice);
    source = is_sliced ? kw_operand(slice, 0) : kw_operand(read, 0);
    MlirOperation origin = kw_definer(source);
    MlirBlock block = mlirOperationGetBlock(read);
    bool is_here =
        !kw_op_is(origin, "bufferization.") &&
        (origin.ptr ? mlirOperationGetBlock(origin) : mlirBlockArgumentGetOwner(source)).ptr ==
            block.ptr;
    if (!is_here)
        return;
    kw_builder b = origin.ptr ? kw_build_after(origin)
                              : kw_build_at_start(block, mlirOperationGetLocation(read));
    b.location = mlirOperationGetLocation(read);
    intptr_t rank = kw_rank_of(source);
    MlirValue operands[1 + rank];
    operands[0] = source;
    for (intptr_t i = 0; i < rank; i++)
        operands[1 + i] = kw_build_index(
            &b, mlirDenseI64ArrayGetElement(kw_attribute(slice, "static_offsets"), i));
    kw_replace(read, KW_VALUES(kw_build_typed(&b, "tensor.extract", kw_result_type(read, 0),
                                              (kw_values){operands, 1 + rank})));
}

static void erase_unused(MlirOperation root) {
    kw_op_list ops =
        kw_collect(root, "linalg.generic tensor.from_elements tensor.empty arith.constant");
    while (ops.count) {
        MlirOperation op = ops.items[--ops.count];
        MlirValue result =
            mlirOperationGetNumResults(op) == 1 ? mlirOperationGetResult(op, 0) : (MlirValue){0};
        if (result.ptr && !mlirValueGetFirstUse(result).ptr &&
            (kw_op_is(op, "linalg.generic") ? find_broadcast(result).ptr != NULL
                                            : kw_is_scalar_tensor(mlirValueGetType(result))))
            mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
}

void kw_scalarize(MlirOperation root) {
    KW_EACH_UNDER (op, root, "linalg.generic linalg.map linalg.fill")
        if (mlirOperationGetNumResults(*op) && !kw_any_operand(*op, has_loops))
            inline_body(*op);
        else if (kw_op_is(*op, "linalg.generic"))
            capture_scalars(*op);
    KW_EACH_UNDER (read, root, "tensor.extract") {
        if (mlirOperationGetNumOperands(*read) != 1)
            continue;
        kw_builder b = kw_build_before(*read);
        MlirValue element = find_element(&b, kw_operand(*read, 0));
        if (element.ptr)
            kw_replace(*read, KW_VALUES(element));
        else
            read_early(*read);
    }
    erase_unused(root);
}
