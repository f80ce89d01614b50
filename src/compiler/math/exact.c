/* Functions with one right answer, for which a CPU has instructions and a device may not. */
#include "compiler/math/functions.h"

#include "compiler/math/double_word.h"

static kw_lanes build_copysign(context m, const kw_lanes *operands) {
    return with_sign_of(m, operands[0], operands[1]);
}

static kw_lanes build_trunc(context m, const kw_lanes *operands) {
    return kw_intrinsic(m, "llvm.trunc", (kw_lanes[]){operands[0]});
}

static kw_lanes build_round(context m, const kw_lanes *operands) {
    kw_lanes x = magnitude(m, operands[0]), whole = build_trunc(m, &x);
    kw_lanes up = is(m, subtract(m, x, whole), LLVMRealOGE, 0.5);
    return with_sign_of(m, choose(m, up, add(m, whole, kw_real(m, 1)), whole), operands[0]);
}

/* Adding a constant whose last bit is worth 1 pushes the fraction off the end. */
static kw_lanes build_roundeven(context m, const kw_lanes *operands) {
    double unit = ldexp(1, fraction_bits(m));
    kw_lanes x = magnitude(m, operands[0]);
    kw_lanes whole = subtract(m, add(m, x, kw_real(m, unit)), kw_real(m, unit));
    return with_sign_of(m, choose(m, is(m, x, LLVMRealOLT, unit), whole, x), operands[0]);
}

static kw_lanes clamp_bits(context m, kw_lanes bits, int64_t limit) {
    kw_lanes high = kw_whole(m, limit), low = combine(m, kw_whole(m, 0), LLVMSub, high);
    bits = choose(m, LLVMBuildICmp(m->builder, LLVMIntSGT, bits, high, ""), high, bits);
    return choose(m, LLVMBuildICmp(m->builder, LLVMIntSLT, bits, low, ""), low, bits);
}

static kw_lanes scale(context m, kw_lanes x, kw_lanes exponent) {
    return multiply(m, x, power_of_two(m, on_bits(m, exponent, LLVMAdd, exponent_bias(m))));
}

/* A finite x other than zero, as a significand whose size is from 1 up to 2, and an integer. */
typedef struct normalized {
    kw_lanes significand, exponent;
} normalized;

static normalized normalize(context m, kw_lanes x) {
    unsigned fraction = fraction_bits(m), bias = exponent_bias(m);
    kw_lanes tiny = is(m, magnitude(m, x), LLVMRealOLT, ldexp(2, -(int)bias));
    kw_lanes bits = bits_of(m, choose(m, tiny, multiply(m, x, kw_real(m, ldexp(1, fraction))), x));
    kw_lanes field = on_bits(m, on_bits(m, bits, LLVMLShr, fraction), LLVMAnd, 2 * bias + 1);
    kw_lanes exponent = on_bits(m, field, LLVMSub, bias);
    return (normalized){
        from_bits(m, combine(m, bits, LLVMSub, on_bits(m, exponent, LLVMShl, fraction))),
        choose(m, tiny, on_bits(m, exponent, LLVMSub, fraction), exponent)};
}

/* Of the two neighbours of an inexact sum, the one whose last bit is set. A later, coarser rounding
 * then sees no false tie. */
static kw_lanes round_to_odd(context m, double_word sum) {
    kw_lanes bits = bits_of(m, sum.high);
    kw_lanes overshot = bits_are(m, combine(m, bits, LLVMXor, bits_of(m, sum.low)), LLVMIntSLT, 0);
    kw_lanes odd = on_bits(m, choose(m, overshot, on_bits(m, bits, LLVMSub, 1), bits), LLVMOr, 1);
    return choose(m, is(m, sum.low, LLVMRealOEQ, 0), sum.high, from_bits(m, odd));
}

static kw_lanes is_ordinary(context m, kw_lanes x) {
    return combine(m, is(m, x, LLVMRealONE, 0), LLVMAnd,
                   is(m, magnitude(m, x), LLVMRealOLT, INFINITY));
}

/* Boldo and Melquiond's emulation, on operands that are scaled to where nothing overflows. An
 * addend far below the product counts only by its sign, and one far above it is the result. */
static kw_lanes build_fma(context m, const kw_lanes *operands) {
    unsigned far = 2 * fraction_bits(m) + 8;
    normalized a = normalize(m, operands[0]), b = normalize(m, operands[1]);
    normalized c = normalize(m, operands[2]);
    kw_lanes exponent = combine(m, a.exponent, LLVMAdd, b.exponent);
    kw_lanes gap = combine(m, c.exponent, LLVMSub, exponent);

    double_word product = two_product(m, a.significand, b.significand);
    double_word sum = two_sum(m, product.high, scale(m, c.significand, clamp_bits(m, gap, far)));
    kw_lanes y = add(m, sum.high, round_to_odd(m, two_sum(m, sum.low, product.low)));
    exponent = clamp_bits(m, exponent, 2 * exponent_bias(m) - 2);
    kw_lanes half = on_bits(m, exponent, LLVMAShr, 1);
    y = scale(m, scale(m, y, half), combine(m, exponent, LLVMSub, half));
    y = choose(m, bits_are(m, gap, LLVMIntSGE, far), operands[2], y);

    kw_lanes plain = multiply(m, operands[0], operands[1]);
    y = choose(m, is_ordinary(m, operands[2]), y,
               choose(m, is(m, operands[2], LLVMRealOEQ, 0), plain, operands[2]));
    return choose(m, combine(m, is_ordinary(m, operands[0]), LLVMAnd, is_ordinary(m, operands[1])),
                  y, add(m, plain, operands[2]));
}

const kw_math_function kw_exact_functions[] = {
    {"copysign", build_copysign, KW_MATH_DEVICE_ONLY},
    {"trunc", build_trunc, KW_MATH_DEVICE_ONLY},
    {"round", build_round, KW_MATH_DEVICE_ONLY},
    {"roundeven", build_roundeven, KW_MATH_DEVICE_ONLY},
    {"fma", build_fma, KW_MATH_DEVICE_ONLY},
    {NULL},
};
