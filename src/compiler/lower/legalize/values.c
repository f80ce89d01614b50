#include "compiler/lower/legalize/values.h"

#include <math.h>

kw_arena *kw_scratch(void) {
    static kw_arena arena;
    return &arena;
}

static const struct {
    const char *name;
    double identity; /* but for the signed extremes, where it depends on the width */
} combiners[] = {
    [KW_RMW_ADDF] = {"arith.addf", -0.0},
    [KW_RMW_ADDI] = {"arith.addi", 0},
    [KW_RMW_ANDI] = {"arith.andi", -1},
    [KW_RMW_ASSIGN] = {NULL, 0},
    [KW_RMW_MAXIMUMF] = {"arith.maximumf", -INFINITY},
    [KW_RMW_MAXNUMF] = {"arith.maxnumf", NAN},
    [KW_RMW_MAXS] = {"arith.maxsi"},
    [KW_RMW_MAXU] = {"arith.maxui", 0},
    [KW_RMW_MINIMUMF] = {"arith.minimumf", INFINITY},
    [KW_RMW_MINNUMF] = {"arith.minnumf", NAN},
    [KW_RMW_MINS] = {"arith.minsi"},
    [KW_RMW_MINU] = {"arith.minui", -1},
    [KW_RMW_MULF] = {"arith.mulf", 1},
    [KW_RMW_MULI] = {"arith.muli", 1},
    [KW_RMW_ORI] = {"arith.ori", 0},
    [KW_RMW_XORI] = {"arith.xori", 0},
};

MlirValue kw_emit_combine(kw_builder *b, kw_atomic_kind kind, MlirValue total, MlirValue term) {
    return kind == KW_RMW_ASSIGN ? term : kw_apply(b, combiners[kind].name, total, term);
}

MlirValue kw_emit_identity(kw_builder *b, kw_atomic_kind kind, MlirType type) {
    if (mlirTypeIsAFloat(kw_element_of(type)))
        return kw_build_float(b, type, combiners[kind].identity);
    if (kind != KW_RMW_MAXS && kind != KW_RMW_MINS)
        return kw_build_int(b, type, (int64_t)combiners[kind].identity);
    MlirValue least = kw_apply(b, "arith.shli", kw_build_int(b, type, 1),
                               kw_build_int(b, type, kw_element_bits(type) - 1));
    return kind == KW_RMW_MAXS ? least
                               : kw_apply(b, "arith.xori", least, kw_build_int(b, type, -1));
}

MlirValue kw_emit_cast(kw_builder *b, const char *cast, MlirType element, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (mlirTypeEqual(kw_element_of(type), element))
        return value;
    return kw_build_typed(b, cast, kw_type_like(type, element), KW_VALUES(value));
}

MlirValue kw_emit_reshape(kw_builder *b, MlirType type, MlirValue vector) {
    if (mlirTypeEqual(mlirValueGetType(vector), type))
        return vector;
    return kw_build_typed(b, "vector.shape_cast", type, KW_VALUES(vector));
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

unsigned kw_element_bits(MlirType type) {
    MlirType element = kw_element_of(type);
    return mlirTypeIsAFloat(element)     ? mlirFloatTypeGetWidth(element)
           : mlirTypeIsAInteger(element) ? mlirIntegerTypeGetWidth(element)
                                         : 64;
}

int64_t kw_vector_lanes(MlirType vector) {
    int64_t lanes = 1;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(vector); i++)
        lanes *= mlirShapedTypeGetDimSize(vector, i);
    return lanes;
}
