/* Operations on vectors that touch no memory. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* Only a vector's last dimension takes a dynamic position. For another, every static position is
 * tried, and the right one selected. */
void kw_legalize_dynamic_position(kw_builder *b, MlirOperation op) {
    intptr_t first_dynamic = kw_op_is(op, "vector.insert") ? 2 : 1;
    if (mlirOperationGetNumOperands(op) == first_dynamic)
        return;
    MlirType vector = kw_operand_type(op, first_dynamic - 1);
    MlirAttribute given = kw_attribute(op, "static_position");
    KW_VEC(int64_t) position = {0};
    intptr_t dimension = -1;
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(given); i++) {
        kw_vec_push(&position, mlirDenseI64ArrayGetElement(given, i));
        if (dimension < 0 && mlirShapedTypeIsDynamicSize(position.items[i]))
            dimension = i;
    }
    kw_value_list operands = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (i != first_dynamic)
            kw_vec_push(&operands, kw_operand(op, i));

    MlirValue chosen = {0};
    bool outer = dimension >= 0 && dimension < mlirShapedTypeGetRank(vector) - 1;
    for (int64_t i = 0; outer && i < mlirShapedTypeGetDimSize(vector, dimension); i++) {
        position.items[dimension] = i;
        MlirValue here =
            kw_build_compare(b, "eq", kw_operand(op, first_dynamic), kw_build_index(b, i));
        MlirOperation tried = KW_BUILD(
            b, kw_op_name(op), {operands.items, operands.count}, KW_TYPES(kw_result_type(op, 0)),
            {{"static_position",
              mlirDenseI64ArrayGet(b->context, position.count, position.items)}});
        MlirValue value = mlirOperationGetResult(tried, 0);
        chosen = kw_select(b, here, value, chosen.ptr ? chosen : value);
        kw_legalize_dynamic_position((kw_builder[]){kw_build_before(tried)}, tried);
    }
    if (chosen.ptr)
        kw_replace(op, KW_VALUES(chosen));
    kw_vec_destroy(&position);
    kw_vec_destroy(&operands);
}

static bool is_power_of_two(unsigned bits) {
    return (bits & (bits - 1)) == 0;
}

/* Bits `first` to `first + width` of a flat vector of integers. */
static MlirValue bit_field(kw_builder *b, MlirValue vector, int64_t first, unsigned width) {
    unsigned lane_width = kw_element_bits(mlirValueGetType(vector));
    MlirType wide = kw_int_type(b, KW_MAX(width, lane_width));
    MlirValue field = kw_build_int(b, wide, 0);
    for (int64_t lane = first / lane_width; lane * lane_width < first + width; lane++) {
        int64_t shift = lane * lane_width - first;
        MlirValue part = kw_emit_cast(b, "arith.extui", wide, kw_lane(b, vector, lane));
        part = kw_apply(b, shift < 0 ? "arith.shrui" : "arith.shli", part,
                        kw_build_int(b, wide, llabs(shift)));
        field = kw_apply(b, "arith.ori", field, part);
    }
    return kw_emit_cast(b, "arith.trunci", kw_int_type(b, width), field);
}

/* LLVM folds a bitcast of constants as if one element's width divided the other's. */
void kw_legalize_odd_bitcast(kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0), element = kw_element_of(type);
    unsigned from = kw_element_bits(kw_operand_type(op, 0)), to = kw_element_bits(type);
    if (from == to || (is_power_of_two(from) && is_power_of_two(to)) ||
        mlirVectorTypeIsScalable(type))
        return;
    MlirValue source = kw_emit_cast(b, "arith.bitcast", kw_int_type(b, from),
                                    kw_emit_flatten(b, kw_operand(op, 0)));
    int64_t count = kw_vector_lanes(type);
    MlirValue *lanes = kw_arena_alloc(kw_scratch(), count, sizeof *lanes);
    for (int64_t i = 0; i < count; i++)
        lanes[i] = kw_emit_cast(b, "arith.bitcast", element, bit_field(b, source, i * to, to));
    kw_replace(
        op, KW_VALUES(kw_build_typed(b, "vector.from_elements", type, (kw_values){lanes, count})));
}

/* A mask's last bound is compared with its lanes in 32 bits, so it must fit them. */
void kw_legalize_mask_bounds(kw_builder *b, MlirOperation op) {
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    MlirValue bound = kw_operand(op, last);
    int64_t known;
    if (kw_constant_int(bound, &known) && known == (int32_t)known)
        return;
    bound = kw_apply(b, "arith.maxsi", bound, kw_build_index(b, 0));
    bound = kw_apply(b, "arith.minsi", bound, kw_build_index(b, INT32_MAX));
    mlirOperationSetOperand(op, last, bound);
}

/* MLIR promises one rounding, but leaves LLVM free to multiply and add apart. */
void kw_legalize_fma(kw_builder *b, MlirOperation op) {
    kw_values operands = KW_VALUES(kw_operand(op, 0), kw_operand(op, 1), kw_operand(op, 2));
    kw_replace(op, KW_VALUES(kw_build_same(b, "math.fma", operands)));
}
