#include "compiler/lower/legalize/values.h"

kw_arena *kw_scratch(void) {
    static kw_arena arena;
    return &arena;
}

MlirValue kw_emit_cast(kw_builder *b, const char *cast, MlirType element, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (mlirTypeEqual(kw_element_of(type), element))
        return value;
    return kw_build_typed(b, cast, kw_type_like(type, element), KW_VALUES(value));
}

MlirValue kw_emit_reshape(kw_builder *b, MlirType type, MlirValue vector) {
    return kw_convert(b, "vector.shape_cast", type, vector);
}

MlirValue kw_emit_flatten(kw_builder *b, MlirValue vector) {
    MlirType type = mlirValueGetType(vector);
    int64_t lanes = kw_vector_lanes(type);
    bool scalable = mlirVectorTypeIsScalable(type);
    return kw_emit_reshape(b, mlirVectorTypeGetScalable(1, &lanes, &scalable, kw_element_of(type)),
                           vector);
}

MlirValue kw_emit_transpose(kw_builder *b, MlirValue vector, const int64_t *permutation) {
    MlirType from = mlirValueGetType(vector);
    intptr_t rank = mlirShapedTypeGetRank(from);
    int64_t *shape = kw_alloc(rank, sizeof *shape);
    for (intptr_t i = 0; i < rank; i++)
        shape[i] = mlirShapedTypeGetDimSize(from, permutation[i]);
    MlirType to = mlirVectorTypeGet(rank, shape, kw_element_of(from));
    free(shape);
    return KW_BUILD_VALUE(b, "vector.transpose", KW_VALUES(vector), KW_TYPES(to),
                          {{"permutation", mlirDenseI64ArrayGet(b->context, rank, permutation)}});
}

int64_t kw_vector_lanes(MlirType vector) {
    int64_t lanes = 1;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(vector); i++)
        lanes *= mlirShapedTypeGetDimSize(vector, i);
    return lanes;
}
