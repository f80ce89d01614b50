/* Arithmetic on floats. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <math.h>

void kw_legalize_clampf(kw_builder *b, MlirOperation op) {
    MlirValue capped = kw_apply(b, "arith.minimumf", kw_operand(op, 0), kw_operand(op, 2));
    kw_replace(op, KW_VALUES(kw_apply(b, "arith.maximumf", capped, kw_operand(op, 1))));
}

static MlirValue magnitude(kw_builder *b, MlirValue x) {
    return kw_build_same(b, "math.absf", KW_VALUES(x));
}

static MlirValue bits_of(kw_builder *b, MlirValue x) {
    MlirType integer = kw_int_type(b, kw_element_bits(mlirValueGetType(x)));
    return kw_emit_cast(b, "arith.bitcast", integer, x);
}

/* The float that lies `steps` further from zero. */
static MlirValue neighbour(kw_builder *b, MlirValue x, int steps) {
    MlirValue bits = bits_of(b, x);
    bits = kw_apply(b, "arith.addi", bits, kw_build_int(b, mlirValueGetType(bits), steps));
    return kw_emit_cast(b, "arith.bitcast", kw_element_of(mlirValueGetType(x)), bits);
}

/* LLVM takes a rounding mode as a promise about the CPU's state, and rounds to the nearest. So the
 * nearest value is found first, and moved by one step where it lies on the wrong side. */
void kw_legalize_rounding_mode(kw_builder *b, MlirOperation op) {
    MlirAttribute attribute = kw_attribute(op, "roundingmode");
    if (!attribute.ptr)
        return;
    kw_rounding_mode mode = mlirIntegerAttrGetValueInt(attribute);
    MlirValue x = kw_operand(op, 0);
    MlirType wide = kw_element_of(mlirValueGetType(x));
    MlirValue nearest = kw_build_typed(b, "arith.truncf", kw_result_type(op, 0), KW_VALUES(x));
    MlirValue back = kw_emit_cast(b, "arith.extf", wide, nearest), result = nearest;
    if (mode == KW_TO_NEAREST_AWAY) {
        MlirValue outer = neighbour(b, nearest, 1);
        MlirValue below = kw_apply(b, "arith.subf", x, back);
        MlirValue above = kw_apply(b, "arith.subf", kw_emit_cast(b, "arith.extf", wide, outer), x);
        result = kw_select(b, kw_build_compare(b, "oeq", below, above), outer, nearest);
    } else if (mode != KW_TO_NEAREST_EVEN) {
        MlirValue too_far = kw_build_compare(b, "ogt", magnitude(b, back), magnitude(b, x));
        MlirValue wrong = mode == KW_TOWARD_ZERO
                              ? too_far
                              : kw_build_compare(b, mode == KW_UPWARD ? "olt" : "ogt", back, x);
        MlirValue other =
            kw_select(b, too_far, neighbour(b, nearest, -1), neighbour(b, nearest, 1));
        result = kw_select(b, wrong, other, nearest);
    }
    kw_replace(op, KW_VALUES(result));
}

/* The least normal float has the lowest bit of infinity's exponent, and no other. */
static MlirValue least_normal(kw_builder *b, MlirValue infinity) {
    MlirValue bits = bits_of(b, infinity);
    MlirValue negated = kw_apply(b, "arith.subi", kw_build_int(b, mlirValueGetType(bits), 0), bits);
    return kw_emit_cast(b, "arith.bitcast", kw_element_of(mlirValueGetType(infinity)),
                        kw_apply(b, "arith.andi", bits, negated));
}

void kw_legalize_float_class(kw_builder *b, MlirOperation op) {
    MlirValue size = magnitude(b, kw_operand(op, 0));
    MlirValue infinity = kw_build_float(b, kw_operand_type(op, 0), INFINITY);
    if (kw_op_is(op, "math.isinf")) {
        kw_replace(op, KW_VALUES(kw_build_compare(b, "oeq", size, infinity)));
        return;
    }
    MlirValue large = kw_build_compare(b, "oge", size, least_normal(b, infinity));
    MlirValue finite = kw_build_compare(b, "olt", size, infinity);
    kw_replace(op, KW_VALUES(kw_apply(b, "arith.andi", large, finite)));
}

/* LLVM's x86 back end cannot select these for f80 and f128. Of two equal values, one may be -0. */
void kw_legalize_wide_extremum(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0), y = kw_operand(op, 1);
    if (kw_element_bits(mlirValueGetType(x)) <= 64)
        return;
    bool maximum = kw_op_is(op, "arith.maximumf");
    MlirValue bits =
        kw_apply(b, maximum ? "arith.andi" : "arith.ori", bits_of(b, x), bits_of(b, y));
    MlirValue tie = kw_emit_cast(b, "arith.bitcast", kw_element_of(mlirValueGetType(x)), bits);
    MlirValue result = kw_select(b, kw_build_compare(b, maximum ? "ogt" : "olt", x, y), x, y);
    result = kw_select(b, kw_build_compare(b, "oeq", x, y), tie, result);
    kw_replace(op, KW_VALUES(kw_select(b, kw_build_compare(b, "uno", x, x), x, result)));
}

/* LLVM converts an integer to bf16 through f32, and so rounds twice. The first rounding becomes
 * exact if the low bits of a large integer are gathered into one. */
void kw_legalize_integer_to_bf16(kw_builder *b, MlirOperation op) {
    enum { F32_DIGITS = 24, KEPT_DIGITS = 10 };
    MlirValue x = kw_operand(op, 0);
    MlirType type = mlirValueGetType(x);
    unsigned bits = kw_element_bits(type);
    if (!mlirTypeIsABF16(kw_element_of(kw_result_type(op, 0))) || bits <= F32_DIGITS)
        return;
    MlirValue size = kw_op_is(op, "arith.sitofp") ? kw_build_same(b, "math.absi", KW_VALUES(x)) : x;
    MlirValue one = kw_build_int(b, type, 1), low = kw_build_int(b, type, 0);
    for (unsigned from = F32_DIGITS; from < bits; from += F32_DIGITS - KEPT_DIGITS - 1) {
        MlirValue bound = kw_apply(b, "arith.shli", one, kw_build_int(b, type, from));
        MlirValue unit = kw_apply(b, "arith.shli", one, kw_build_int(b, type, from - KEPT_DIGITS));
        low = kw_select(b, kw_build_compare(b, "uge", size, bound),
                        kw_apply(b, "arith.subi", unit, one), low);
    }
    /* Adding `low` to the low bits carries into the next one unless they are all zero. */
    MlirValue sticky = kw_apply(b, "arith.addi", kw_apply(b, "arith.andi", x, low), low);
    MlirValue both = kw_apply(b, "arith.ori", kw_apply(b, "arith.ori", x, sticky), low);
    mlirOperationSetOperand(op, 0, kw_apply(b, "arith.xori", both, low));
}

/* LLVM computes a bf16 fma in f32, which loses a tiny addend that would have broken a tie. One
 * that is raised to a little under the product's last digit breaks it the same way. */
void kw_legalize_bf16_fma(kw_builder *b, MlirOperation op) {
    MlirType narrow = kw_result_type(op, 0);
    if (!mlirTypeIsABF16(kw_element_of(narrow)))
        return;
    MlirType wide = kw_type_like(narrow, mlirF32TypeGet(b->context));
    MlirValue x[3];
    for (size_t i = 0; i < KW_COUNT(x); i++)
        x[i] = kw_build_typed(b, "arith.extf", wide, KW_VALUES(kw_operand(op, (intptr_t)i)));
    MlirValue product = magnitude(b, kw_apply(b, "arith.mulf", x[0], x[1]));
    MlirValue least = kw_apply(b, "arith.mulf", product, kw_build_float(b, wide, 0x1p-20));
    MlirValue tiny =
        kw_apply(b, "arith.andi", kw_build_compare(b, "olt", magnitude(b, x[2]), least),
                 kw_build_compare(b, "one", x[2], kw_build_float(b, wide, 0)));
    MlirValue finite = kw_build_compare(b, "olt", least, kw_build_float(b, wide, INFINITY));
    x[2] = kw_select(b, kw_apply(b, "arith.andi", tiny, finite),
                     kw_apply(b, "math.copysign", least, x[2]), x[2]);
    MlirValue sum = kw_build_same(b, "math.fma", (kw_values){x, KW_COUNT(x)});
    kw_replace(op, KW_VALUES(kw_build_typed(b, "arith.truncf", narrow, KW_VALUES(sum))));
}
