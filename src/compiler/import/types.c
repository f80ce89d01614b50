#include "compiler/import/dialects.h"

typedef MlirType conversion(MlirType);

static MlirType convert_type(MlirType type, conversion *convert);

static MlirType convert_function(MlirType type, conversion *convert) {
    intptr_t inputs = mlirFunctionTypeGetNumInputs(type),
             results = mlirFunctionTypeGetNumResults(type);
    MlirType *types = kw_alloc(inputs + results, sizeof *types);
    for (intptr_t i = 0; i < inputs + results; i++)
        types[i] = convert_type(i < inputs ? mlirFunctionTypeGetInput(type, i)
                                           : mlirFunctionTypeGetResult(type, i - inputs),
                                convert);
    type = mlirFunctionTypeGet(mlirTypeGetContext(type), inputs, types, results, types + inputs);
    free(types);
    return type;
}

static MlirType convert_type(MlirType type, conversion *convert) {
    if (mlirTypeIsAFunction(type))
        return convert_function(type, convert);
    if (!mlirTypeIsATensor(type))
        return convert(type);
    MlirType element = convert(kw_element_of(type));
    if (mlirTypeEqual(element, kw_element_of(type)))
        return type;
    if (!mlirShapedTypeHasRank(type))
        return mlirUnrankedTensorTypeGet(element);
    intptr_t rank = mlirShapedTypeGetRank(type);
    int64_t *shape = kw_alloc(rank, sizeof *shape);
    for (intptr_t i = 0; i < rank; i++)
        shape[i] = mlirShapedTypeGetDimSize(type, i);
    type = mlirRankedTensorTypeGet(rank, shape, element, mlirRankedTensorTypeGetEncoding(type));
    free(shape);
    return type;
}

static void convert_value(MlirValue value, conversion *convert) {
    mlirValueSetType(value, convert_type(mlirValueGetType(value), convert));
}

static void convert_operation(MlirOperation op, conversion *convert) {
    static const char *const type_attributes[] = {"function_type", "type"};
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        convert_value(mlirOperationGetResult(op, i), convert);
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++) {
        MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, i));
        for (; block.ptr; block = mlirBlockGetNextInRegion(block))
            for (intptr_t j = 0; j < mlirBlockGetNumArguments(block); j++)
                convert_value(mlirBlockGetArgument(block, j), convert);
    }
    for (size_t i = 0; i < KW_COUNT(type_attributes); i++) {
        MlirAttribute attribute = kw_attribute(op, type_attributes[i]);
        if (attribute.ptr && mlirAttributeIsAType(attribute))
            mlirOperationSetAttributeByName(
                op, kw_ref(type_attributes[i]),
                mlirTypeAttrGet(convert_type(mlirTypeAttrGetValue(attribute), convert)));
    }
}

void kw_convert_types(MlirOperation module, MlirType (*convert)(MlirType)) {
    kw_op_list ops = kw_collect(module, NULL);
    KW_EACH (op, &ops)
        convert_operation(*op, convert);
    kw_vec_destroy(&ops);
}
