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

void kw_scalarize(MlirOperation root) {
    KW_EACH_UNDER (op, root, "linalg.generic linalg.map linalg.fill")
        if (mlirOperationGetNumResults(*op) && !kw_any_operand(*op, has_loops))
            inline_body(*op);
    KW_EACH_UNDER (read, root, "tensor.extract") {
        kw_builder b = kw_build_before(*read);
        MlirValue element = mlirOperationGetNumOperands(*read) == 1
                                ? find_element(&b, kw_operand(*read, 0))
                                : (MlirValue){0};
        if (element.ptr)
            kw_replace(*read, KW_VALUES(element));
    }
    KW_EACH_UNDER (op, root, "tensor.from_elements tensor.empty arith.constant")
        if (kw_is_scalar_tensor(kw_result_type(*op, 0)) &&
            !mlirValueGetFirstUse(mlirOperationGetResult(*op, 0)).ptr)
            mlirOperationDestroy(*op);
}
