/* Operations on types that their lowerings lack. Each is done on another type, between
 * conversions. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* Gives a value of the type to work on, or the value itself if it has such a type. */
typedef MlirValue conversion(kw_builder *b, MlirValue value);

static void convert_operands(kw_builder *b, MlirOperation op, conversion *convert) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        mlirOperationSetOperand(op, i, convert(b, kw_operand(op, i)));
}

/* The result takes `type`, and its users get it back through the operation `cast`. */
static void retype(MlirValue result, MlirType type, const char *cast) {
    kw_builder b = kw_build_after(kw_definer(result));
    MlirOperation back = KW_BUILD(&b, cast, KW_VALUES(result), KW_TYPES(mlirValueGetType(result)));
    mlirValueSetType(result, type);
    mlirValueReplaceAllUsesExcept(result, mlirOperationGetResult(back, 0), 1, &back);
}

static MlirValue to_i64(kw_builder *b, MlirValue value) {
    if (!mlirTypeIsAIndex(kw_element_of(mlirValueGetType(value))))
        return value;
    return kw_emit_cast(b, "arith.index_cast", kw_int_type(b, 64), value);
}

void kw_legalize_index_math(kw_builder *b, MlirOperation op) {
    convert_operands(b, op, to_i64);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirType type = kw_result_type(op, i);
        if (mlirTypeIsAIndex(kw_element_of(type)))
            retype(mlirOperationGetResult(op, i), kw_type_like(type, kw_int_type(b, 64)),
                   "arith.index_cast");
    }
}

static MlirValue to_f32(kw_builder *b, MlirValue value) {
    if (!kw_is_tiny_float(mlirValueGetType(value)))
        return value;
    return kw_emit_cast(b, "arith.extf", mlirF32TypeGet(b->context), value);
}

void kw_legalize_tiny_float_math(kw_builder *b, MlirOperation op) {
    convert_operands(b, op, to_f32);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (kw_is_tiny_float(kw_result_type(op, i)))
            retype(mlirOperationGetResult(op, i), kw_operand_type(op, 0), "arith.truncf");
}

static MlirValue to_flat(kw_builder *b, MlirValue value) {
    return mlirTypeIsAVector(mlirValueGetType(value)) ? kw_emit_flatten(b, value) : value;
}

/* These are lowered for vectors of one dimension alone. All their vectors have one shape. */
void kw_legalize_vector_rank(kw_builder *b, MlirOperation op) {
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    MlirType type = kw_operand_type(op, last);
    if (!mlirTypeIsAVector(type) || mlirShapedTypeGetRank(type) == 1)
        return;
    convert_operands(b, op, to_flat);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (mlirTypeIsAVector(kw_result_type(op, i)))
            retype(mlirOperationGetResult(op, i),
                   kw_type_like(kw_operand_type(op, last), kw_element_of(kw_result_type(op, i))),
                   "vector.shape_cast");
}
