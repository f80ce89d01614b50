#include "compiler/import/scalars.h"

#include "compiler/import/importer.h"

#include <math.h>

bool kw_is_unsigned_type(MlirType type) {
    type = kw_element_of(type);
    return mlirTypeIsAInteger(type) && mlirIntegerTypeIsUnsigned(type);
}

MlirType kw_signless_type(MlirType scalar) {
    return mlirTypeIsAInteger(scalar)
               ? mlirIntegerTypeGet(mlirTypeGetContext(scalar), kw_element_bits(scalar))
               : scalar;
}

MlirType kw_working_type(MlirType scalar) {
    return mlirTypeIsAFloat(scalar) && kw_element_bits(scalar) < 32
               ? mlirF32TypeGet(mlirTypeGetContext(scalar))
               : scalar;
}

MlirValue kw_change_sign(kw_builder *b, MlirValue x, MlirType type) {
    return kw_convert(b, "builtin.unrealized_conversion_cast", type, x);
}

MlirValue kw_convert_scalar(kw_builder *b, MlirValue x, bool is_unsigned, MlirType type) {
    MlirType from = mlirValueGetType(x);
    if (mlirTypeEqual(from, type))
        return x;
    bool narrows = kw_element_bits(type) < kw_element_bits(from);
    if (mlirTypeIsAFloat(from)) {
        if (kw_element_bits(type) != kw_element_bits(from))
            return kw_convert(b, narrows ? "arith.truncf" : "arith.extf", type, x);
        x = kw_convert(b, "arith.extf", mlirF32TypeGet(b->context), x);
        return kw_convert(b, "arith.truncf", type, x);
    }
    is_unsigned |= kw_element_bits(from) == 1;
    if (mlirTypeIsAFloat(type))
        return kw_convert(b, is_unsigned ? "arith.uitofp" : "arith.sitofp", type, x);
    const char *extend = is_unsigned ? "arith.extui" : "arith.extsi";
    return kw_convert(b, narrows ? "arith.trunci" : extend, kw_type_like(from, type), x);
}

kw_integer_range kw_range_of_width(unsigned width, bool is_unsigned) {
    long double count = ldexpl(1, (int)KW_MIN(width, 64));
    return is_unsigned ? (kw_integer_range){0, count - 1}
                       : (kw_integer_range){-count / 2, count / 2 - 1};
}

static MlirValue build_bound(kw_builder *b, MlirType type, long double bound) {
    return kw_build_int(b, type, bound < 0 ? (int64_t)bound : (int64_t)(uint64_t)bound);
}

MlirValue kw_clamp_integer(kw_builder *b, MlirValue x, kw_integer_range range) {
    MlirType type = mlirValueGetType(x);
    x = KW_OP(b, "arith.maxsi", x, build_bound(b, type, range.least));
    return KW_OP(b, "arith.minsi", x, build_bound(b, type, range.most));
}

/* The float of `type` that is nearest to `bound` on the side of `inside`. */
static double inner_bound(MlirType type, long double bound, long double inside) {
    bool single = mlirTypeIsAF32(type);
    double rounded = single ? (float)bound : (double)bound;
    if (inside > bound ? rounded >= bound : rounded <= bound)
        return rounded;
    return single ? nexttowardf((float)rounded, inside) : nexttoward(rounded, inside);
}

MlirValue kw_round_to_integer(kw_builder *b, MlirValue x, kw_integer_range range, MlirType type) {
    MlirType real = kw_working_type(mlirValueGetType(x));
    x = KW_OP(b, "math.roundeven", kw_convert_scalar(b, x, false, real));
    double least = inner_bound(real, range.least, range.most),
           most = inner_bound(real, range.most, range.least);
    MlirValue low = kw_build_float(b, real, least), high = kw_build_float(b, real, most);
    MlirValue held = KW_OP(b, "arith.select", kw_build_compare(b, "ogt", x, low), x, low);
    held = KW_OP(b, "arith.select", kw_build_compare(b, "olt", held, high), held, high);
    MlirValue whole = kw_convert(b, range.least < 0 ? "arith.fptosi" : "arith.fptoui", type, held);

    /* A bound such as 2^31 - 1 is no float. */
    if (least != range.least)
        whole = KW_OP(b, "arith.select", kw_build_compare(b, "ult", x, low),
                      build_bound(b, type, range.least), whole);
    if (most != range.most)
        whole = KW_OP(b, "arith.select", kw_build_compare(b, "ogt", x, high),
                      build_bound(b, type, range.most), whole);
    return whole;
}

MlirValue kw_apply_scale(kw_builder *b, MlirValue value, MlirValue multiplier, MlirValue shift,
                         bool rounds_twice) {
    MlirType i64 = kw_int_type(b, 64);
    MlirValue bits = kw_convert_scalar(b, shift, true, i64);
    MlirType wide = mlirValueGetType(bits);
    MlirValue zero = kw_build_int(b, wide, 0), one = kw_build_int(b, wide, 1);
    MlirValue half = KW_OP(b, "arith.shrui", KW_OP(b, "arith.shli", one, bits), one);
    if (rounds_twice) {
        MlirValue rises =
            kw_build_compare(b, "sge", value, kw_build_int(b, mlirValueGetType(value), 0));
        MlirValue away = KW_OP(b, "arith.select", rises, kw_build_int(b, wide, 1 << 30),
                               kw_build_int(b, wide, -(1 << 30)));
        MlirValue applies =
            kw_build_compare(b, "ugt", shift, kw_build_int(b, mlirValueGetType(shift), 31));
        half = KW_OP(b, "arith.addi", half, KW_OP(b, "arith.select", applies, away, zero));
    }
    MlirValue product = KW_OP(b, "arith.muli", kw_convert_scalar(b, value, false, i64),
                              kw_convert_scalar(b, multiplier, false, i64));
    return KW_OP(b, "arith.shrsi", KW_OP(b, "arith.addi", product, half), bits);
}
