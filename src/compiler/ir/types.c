#include "compiler/ir/types.h"

static intptr_t read_shape(MlirType type, int64_t **shape) {
    intptr_t rank = mlirShapedTypeGetRank(type);
    *shape = kw_alloc(rank, sizeof **shape);
    for (intptr_t i = 0; i < rank; i++)
        (*shape)[i] = mlirShapedTypeGetDimSize(type, i);
    return rank;
}

MlirType kw_tensor_like(MlirType like, MlirType element, MlirAttribute encoding) {
    int64_t *shape;
    intptr_t rank = read_shape(like, &shape);
    MlirType type = mlirRankedTensorTypeGet(rank, shape, element, encoding);
    free(shape);
    return type;
}

MlirType kw_memref_like(MlirType like, MlirType element, MlirAttribute space) {
    int64_t *shape;
    intptr_t rank = read_shape(like, &shape);
    MlirType type = mlirMemRefTypeContiguousGet(element, rank, shape, space);
    free(shape);
    return type;
}

static MlirType convert_function(MlirType type, kw_type_conversion *convert) {
    intptr_t inputs = mlirFunctionTypeGetNumInputs(type),
             results = mlirFunctionTypeGetNumResults(type);
    MlirType *types = kw_alloc(inputs + results, sizeof *types);
    for (intptr_t i = 0; i < inputs + results; i++)
        types[i] = kw_convert_type(i < inputs ? mlirFunctionTypeGetInput(type, i)
                                              : mlirFunctionTypeGetResult(type, i - inputs),
                                   convert);
    type = mlirFunctionTypeGet(mlirTypeGetContext(type), inputs, types, results, types + inputs);
    free(types);
    return type;
}

MlirType kw_convert_type(MlirType type, kw_type_conversion *convert) {
    if (mlirTypeIsAFunction(type))
        return convert_function(type, convert);
    if (!mlirTypeIsATensor(type))
        return convert(type);
    MlirType element = convert(kw_element_of(type));
    if (mlirTypeEqual(element, kw_element_of(type)))
        return type;
    if (!mlirShapedTypeHasRank(type))
        return mlirUnrankedTensorTypeGet(element);
    return kw_tensor_like(type, element, mlirRankedTensorTypeGetEncoding(type));
}

void kw_convert_types(MlirOperation module, kw_type_conversion *convert) {
    static const char *const type_attributes[] = {"function_type", "type"};
    KW_EACH_UNDER (op, module, NULL) {
        KW_EACH_OF (value, kw_defined_values(*op))
            mlirValueSetType(*value, kw_convert_type(mlirValueGetType(*value), convert));
        for (size_t i = 0; i < KW_COUNT(type_attributes); i++) {
            MlirAttribute old = kw_attribute(*op, type_attributes[i]);
            if (old.ptr && mlirAttributeIsAType(old))
                mlirOperationSetAttributeByName(
                    *op, kw_ref(type_attributes[i]),
                    mlirTypeAttrGet(kw_convert_type(mlirTypeAttrGetValue(old), convert)));
        }
    }
}
