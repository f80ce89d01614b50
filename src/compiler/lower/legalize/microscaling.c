/* The OCP's microscaling formats: f4E2M1FN for values, and f8E8M0FNU for their scales. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

enum { FRACTION_BITS = 23, F32_BIAS = 127, F4_SIGN = 8 };

/* MLIR expands these in a pass that also turns every maximumf and minimumf into a comparison. */
void kw_legalize_scaling(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0), scale = kw_operand(op, 1);
    MlirType result = kw_element_of(kw_result_type(op, 0));
    if (kw_element_bits(mlirValueGetType(scale)) >= 16)
        scale = kw_emit_cast(b, "arith.truncf", mlirFloat8E8M0FNUTypeGet(b->context), scale);
    if (kw_op_is(op, "arith.scaling_extf")) {
        x = kw_apply(b, "arith.mulf", kw_emit_cast(b, "arith.extf", result, x),
                     kw_emit_cast(b, "arith.extf", result, scale));
        kw_replace(op, KW_VALUES(x));
        return;
    }
    scale = kw_emit_cast(b, "arith.extf", kw_element_of(mlirValueGetType(x)), scale);
    x = kw_emit_cast(b, "arith.truncf", result, kw_apply(b, "arith.divf", x, scale));
    if (kw_attribute(op, "roundingmode").ptr)
        kw_set_attribute(kw_definer(x), "roundingmode", kw_attribute(op, "roundingmode"));
    kw_replace(op, KW_VALUES(x));
}

/* Gives `otherwise`, or `bits` where `code` is `special`. */
static MlirValue except(kw_builder *b, MlirValue code, int64_t special, int64_t bits,
                        MlirValue otherwise) {
    MlirType type = mlirValueGetType(code);
    return kw_select(b, kw_build_compare(b, "eq", code, kw_build_int(b, type, special)),
                     kw_build_int(b, type, bits), otherwise);
}

/* Codes, and the bits of an f32, are i32. */
static MlirValue decode_scale(kw_builder *b, MlirValue code) {
    MlirValue bits = kw_with_number(b, "arith.shli", code, FRACTION_BITS);
    return except(b, code, 0, 1 << (FRACTION_BITS - 1),
                  except(b, code, UINT8_MAX, INT32_MAX, bits));
}

static MlirValue encode_scale(kw_builder *b, MlirValue bits) {
    return kw_with_number(b, "arith.shrui", bits, FRACTION_BITS);
}

static MlirValue decode_f4(kw_builder *b, MlirValue code) {
    MlirValue size = kw_with_number(b, "arith.andi", code, F4_SIGN - 1);
    MlirValue bits =
        kw_with_number(b, "arith.shli", kw_with_number(b, "arith.addi", size, 2 * (F32_BIAS - 1)),
                       FRACTION_BITS - 1);
    bits = except(b, size, 0, 0, except(b, size, 1, (F32_BIAS - 1) << FRACTION_BITS, bits));
    MlirValue sign =
        kw_with_number(b, "arith.shli", kw_with_number(b, "arith.andi", code, F4_SIGN), 28);
    return kw_apply(b, "arith.ori", bits, sign);
}

/* The code counts the midpoints that the magnitude has passed. A tie goes to the even code. */
static MlirValue encode_f4(kw_builder *b, MlirValue x) {
    static const double midpoints[] = {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5};
    MlirType type = mlirValueGetType(x), i32 = kw_int_type(b, 32);
    MlirValue size = kw_build_same(b, "math.absf", KW_VALUES(x));
    MlirValue bits = kw_emit_cast(b, "arith.bitcast", kw_int_type(b, kw_element_bits(type)), x);
    MlirValue negative =
        kw_build_compare(b, "slt", bits, kw_build_int(b, mlirValueGetType(bits), 0));
    MlirValue code =
        kw_with_number(b, "arith.muli", kw_emit_cast(b, "arith.extui", i32, negative), F4_SIGN);
    for (size_t i = 0; i < KW_COUNT(midpoints); i++) {
        MlirValue passed =
            kw_build_compare(b, i % 2 ? "uge" : "ugt", size, kw_build_float(b, type, midpoints[i]));
        code = kw_apply(b, "arith.addi", code, kw_emit_cast(b, "arith.extui", i32, passed));
    }
    return code;
}

static MlirValue resize(kw_builder *b, MlirType element, MlirValue x) {
    bool widens = kw_element_bits(mlirValueGetType(x)) < kw_element_bits(element);
    return kw_emit_cast(b, widens ? "arith.extf" : "arith.truncf", element, x);
}

static bool is_microscaled(MlirType element) {
    return mlirTypeIsAFloat4E2M1FN(element) || mlirTypeIsAFloat8E8M0FNU(element);
}

/* MLIR's expansion rounds ties of f4 upwards, and takes the least scale for zero. */
void kw_legalize_microscaled_cast(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0);
    MlirType from = kw_element_of(mlirValueGetType(x)), to = kw_element_of(kw_result_type(op, 0));
    if (!is_microscaled(from) && !is_microscaled(to))
        return;
    MlirType f32 = mlirF32TypeGet(b->context), i32 = kw_int_type(b, 32);
    if (is_microscaled(from)) {
        x = kw_emit_cast(b, "arith.bitcast", kw_int_type(b, kw_element_bits(from)), x);
        x = kw_emit_cast(b, "arith.extui", i32, x);
        x = mlirTypeIsAFloat4E2M1FN(from) ? decode_f4(b, x) : decode_scale(b, x);
        x = kw_emit_cast(b, "arith.bitcast", f32, x);
    }
    if (!is_microscaled(to)) {
        kw_replace(op, KW_VALUES(resize(b, to, x)));
        return;
    }
    if (kw_element_bits(mlirValueGetType(x)) < 32 || !mlirTypeIsAFloat4E2M1FN(to))
        x = resize(b, f32, x);
    x = mlirTypeIsAFloat4E2M1FN(to) ? encode_f4(b, x)
                                    : encode_scale(b, kw_emit_cast(b, "arith.bitcast", i32, x));
    x = kw_emit_cast(b, "arith.trunci", kw_int_type(b, kw_element_bits(to)), x);
    kw_replace(op, KW_VALUES(kw_emit_cast(b, "arith.bitcast", to, x)));
}
