/* Exponentials and logarithms, and the functions that are made of them. */
#include "compiler/math/functions.h"

#include "compiler/math/double_word.h"

static const struct format {
    double smallest_normal;
    double exp_range[2]; /* outside which the result is 0 or infinite */
    double ln2[2];       /* the first part is short enough to multiply by an exponent exactly */
    double tanh_is_1, erf_is_1;
} formats[2] = {
    {FLT_MIN, {-104, 89}, {0x1.62e4p-1, 0x1.7f7d1cp-20}, 10, 4},
    {DBL_MIN, {-746, 710}, {0x1.62e42feep-1, 0x1.a39ef35793c76p-33}, 20, 6},
};

/* e^r 2^n, where n has twice the bias. Two factors reach subnormal and infinite results, which the
 * exponent of one could not hold. */
static kw_lanes scaled_exp(context m, kw_lanes r, rounded n) {
    kw_lanes one = kw_real(m, 1);
    kw_lanes y =
        multiply_add(m, multiply_add(m, evaluate(m, kw_exp_polynomials, r), r, one), r, one);
    if (kw_fills_avx512(m))
        return kw_scale(m, y, n.value);
    kw_lanes half = on_bits(m, n.bits, LLVMLShr, 1);
    y = multiply(m, y, power_of_two(m, half));
    return multiply(m, y, power_of_two(m, LLVMBuildSub(m->builder, n.bits, half, "")));
}

/* Intel's cores take a hundred cycles over a product that underflows, and masks make many such
 * arguments. So they are clamped to where both of those factors are plain zeros, or left out. */
static kw_lanes exp_argument(context m, kw_lanes x, double unit) {
    const struct format *f = &formats[m->wide];
    double high = f->exp_range[1] * unit;
    return kw_fills_avx512(m) ? at_most(m, x, high)
                              : clamp(m, x, -2.0 * exponent_bias(m) * M_LN2 * unit, high);
}

static kw_lanes unless_vanishing(context m, kw_lanes x, double unit, kw_lanes y) {
    if (!kw_fills_avx512(m))
        return y;
    return choose(m, is(m, x, LLVMRealUGE, formats[m->wide].exp_range[0] * unit), y, kw_real(m, 0));
}

static kw_lanes build_exp(context m, const kw_lanes *operands) {
    const struct format *f = &formats[m->wide];
    kw_lanes x = exp_argument(m, operands[0], 1);
    rounded n = round_product(m, x, M_LOG2E, 2 * exponent_bias(m));
    return unless_vanishing(m, x, 1, scaled_exp(m, reduce(m, x, n.value, f->ln2, 2), n));
}

/* 2^(x + small) */
static kw_lanes exp2_plus(context m, kw_lanes x, kw_lanes small) {
    x = exp_argument(m, x, M_LOG2E);
    rounded n = round_product(m, x, 1, 2 * exponent_bias(m));
    kw_lanes r = multiply(m, add(m, subtract(m, x, n.value), small), kw_real(m, M_LN2));
    return unless_vanishing(m, x, M_LOG2E, scaled_exp(m, r, n));
}

static kw_lanes build_exp2(context m, const kw_lanes *operands) {
    return exp2_plus(m, operands[0], kw_real(m, -0.0));
}

/* (e^x - 1) / 2^halvings, for an x that keeps the scale a normal number. */
static kw_lanes bounded_expm1(context m, kw_lanes x, unsigned halvings) {
    const struct format *f = &formats[m->wide];
    rounded n = round_product(m, x, M_LOG2E, exponent_bias(m) - halvings);
    kw_lanes r = reduce(m, x, n.value, f->ln2, 2), scale = power_of_two(m, n.bits);
    kw_lanes near = multiply_add(m, multiply(m, r, r), evaluate(m, kw_exp_polynomials, r), r);
    return multiply_add(m, scale, near, subtract(m, scale, kw_real(m, 1.0 / (1 << halvings))));
}

static kw_lanes build_expm1(context m, const kw_lanes *operands) {
    kw_lanes half = bounded_expm1(m, clamp(m, operands[0], -40, formats[m->wide].exp_range[1]), 1);
    return with_sign_of(m, add(m, half, half), operands[0]);
}

/* (e^|x| - 1) / 4, which is finite wherever sinh and cosh are. */
static kw_lanes quarter_growth(context m, kw_lanes x) {
    return bounded_expm1(m, at_most(m, magnitude(m, x), formats[m->wide].exp_range[1] + 0.7), 2);
}

static kw_lanes build_sinh(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0], q = quarter_growth(m, x);
    kw_lanes rest = divide(m, q, add(m, q, kw_real(m, 0.25)));
    kw_lanes y = multiply_add(m, rest, kw_real(m, 0.5), add(m, q, q));
    return choose(m, is(m, magnitude(m, x), LLVMRealOLT, 1e-9), x, with_sign_of(m, y, x));
}

static kw_lanes build_cosh(context m, const kw_lanes *operands) {
    kw_lanes quarter = add(m, quarter_growth(m, operands[0]), kw_real(m, 0.25));
    return multiply_add(m, quarter, kw_real(m, 2), divide(m, kw_real(m, 0.125), quarter));
}

static kw_lanes build_tanh(context m, const kw_lanes *operands) {
    kw_lanes x = at_most(m, magnitude(m, operands[0]), formats[m->wide].tanh_is_1);
    kw_lanes grown = bounded_expm1(m, add(m, x, x), 0);
    return with_sign_of(m, divide(m, grown, add(m, grown, kw_real(m, 2))), operands[0]);
}

static kw_lanes build_erf(context m, const kw_lanes *operands) {
    kw_lanes x = at_most(m, magnitude(m, operands[0]), formats[m->wide].erf_is_1);
    kw_lanes minus_x = negate(m, x);
    kw_lanes log_erfc = multiply_add(m, minus_x, evaluate(m, kw_erf_polynomials, x), minus_x);
    return with_sign_of(m, bounded_expm1(m, log_erfc, 0), operands[0]);
}

/* Where erf is near 1, Laplace's continued fraction keeps the digits that 1 - erf would lose. Each
 * round takes two of its terms. */
static kw_lanes build_erfc(context m, const kw_lanes *operands) {
    kw_lanes x = at_most(m, operands[0], 30);
    double_word square = two_product(m, x, x);
    kw_lanes rest = kw_real(m, 0);
    for (int k = m->wide ? 110 : 22; k > 0; k--)
        rest = divide(m, kw_real(m, k * (k - 0.5)),
                      subtract(m, add(m, square.high, kw_real(m, 2 * k + 0.5)), rest));
    kw_lanes ratio = divide(m, multiply(m, x, kw_real(m, M_2_SQRTPI / 2)),
                            subtract(m, add(m, square.high, kw_real(m, 0.5)), rest));
    ratio = multiply_add(m, ratio, negate(m, square.low), ratio);
    kw_lanes tail = multiply(m, ratio, build_exp(m, (kw_lanes[]){negate(m, square.high)}));
    return choose(m, is(m, x, LLVMRealOGT, 1), tail, subtract(m, kw_real(m, 1), build_erf(m, &x)));
}

/* A positive x as 2^exponent (1 + rest), or its logarithm as that of 2^exponent, plus `rest`. */
typedef struct split_log {
    kw_lanes exponent, rest;
} split_log;

static split_log split_bits(context m, kw_lanes x) {
    const struct format *f = &formats[m->wide];
    double unit = ldexp(1, fraction_bits(m));
    uint64_t one = (uint64_t)exponent_bias(m) << fraction_bits(m), gap = (2 - M_SQRT2) * unit;
    kw_lanes tiny = is(m, x, LLVMRealOLT, f->smallest_normal);
    x = multiply(m, x, choose(m, tiny, kw_real(m, unit), kw_real(m, 1)));

    /* Adding the gap between 1 and the root of 1/2 makes the exponent change at that root. */
    kw_lanes bits = on_bits(m, bits_of(m, x), LLVMAdd, gap);
    kw_lanes near_1 = on_bits(m, on_bits(m, bits, LLVMAnd, (uint64_t)unit - 1), LLVMAdd, one - gap);
    kw_lanes field = LLVMBuildOr(m->builder, on_bits(m, bits, LLVMLShr, fraction_bits(m)),
                                 bits_of(m, kw_real(m, unit)), "");
    kw_lanes offset = choose(m, tiny, kw_real(m, unit + exponent_bias(m) + fraction_bits(m)),
                             kw_real(m, unit + exponent_bias(m)));
    return (split_log){subtract(m, from_bits(m, field), offset),
                       subtract(m, from_bits(m, near_1), kw_real(m, 1))};
}

static split_log split_near_1(context m, kw_lanes x) {
    if (!kw_fills_avx512(m))
        return split_bits(m, x);
    kw_lanes one = kw_real(m, 1), exponent = kw_exponent(m, x), near = kw_significand(m, x);
    kw_lanes high = is(m, near, LLVMRealOGT, M_SQRT2);
    return (split_log){choose(m, high, add(m, exponent, one), exponent),
                       subtract(m, choose(m, high, multiply(m, near, kw_real(m, 0.5)), near), one)};
}

/* With s = d / (2 + d), 2s is d - s d, which leaves the largest term exact. */
static split_log log_parts(context m, kw_lanes x) {
    split_log parts = split_near_1(m, x);
    kw_lanes d = parts.rest, s = divide(m, d, add(m, d, kw_real(m, 2))), z = multiply(m, s, s);
    kw_lanes tail = multiply_add(m, z, evaluate(m, kw_log_polynomials, z), negate(m, d));
    return (split_log){parts.exponent, multiply_add(m, s, tail, d)};
}

/* AVX-512's parts of a number already give them. */
static kw_lanes with_log_limits(context m, kw_lanes x, kw_lanes y) {
    if (kw_fills_avx512(m))
        return y;
    y = choose(m, is(m, x, LLVMRealOEQ, INFINITY), x, y);
    y = choose(m, is(m, x, LLVMRealULT, 0), kw_real(m, NAN), y);
    return choose(m, is(m, x, LLVMRealOEQ, 0), kw_real(m, -INFINITY), y);
}

/* log(x) + small */
static kw_lanes log_plus(context m, kw_lanes x, kw_lanes small) {
    const double *ln2 = formats[m->wide].ln2;
    split_log parts = log_parts(m, x);
    kw_lanes low = multiply_add(m, parts.exponent, kw_real(m, ln2[1]), add(m, parts.rest, small));
    return with_log_limits(m, x, multiply_add(m, parts.exponent, kw_real(m, ln2[0]), low));
}

static kw_lanes build_log(context m, const kw_lanes *operands) {
    return log_plus(m, operands[0], kw_real(m, -0.0));
}

static kw_lanes build_log2(context m, const kw_lanes *operands) {
    split_log parts = log_parts(m, operands[0]);
    return with_log_limits(m, operands[0],
                           multiply_add(m, parts.rest, kw_real(m, M_LOG2E), parts.exponent));
}

static kw_lanes build_log10(context m, const kw_lanes *operands) {
    return multiply(m, build_log(m, operands), kw_real(m, M_LOG10E));
}

/* What 1 + x lost to rounding comes back through the derivative, unless the sum is 0 or infinite.
 */
static kw_lanes build_log1p(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0], one = kw_real(m, 1), sum = add(m, x, one);
    kw_lanes lost = subtract(m, x, subtract(m, sum, one));
    kw_lanes small = divide(m, lost, sum);
    small = choose(m, LLVMBuildFCmp(m->builder, LLVMRealORD, small, small, ""), small, one);
    return with_sign_of(m, log_plus(m, sum, small), x);
}

/* log(1 + near), or for a huge x, whose square could overflow, log(2x). */
static kw_lanes log1p_or_doubled(context m, kw_lanes x, kw_lanes near) {
    kw_lanes huge = is(m, x, LLVMRealOGT, 1e9);
    near = choose(m, huge, subtract(m, x, kw_real(m, 1)), near);
    return add(m, build_log1p(m, &near), choose(m, huge, kw_real(m, M_LN2), kw_real(m, 0)));
}

static kw_lanes build_asinh(context m, const kw_lanes *operands) {
    kw_lanes x = magnitude(m, operands[0]), one = kw_real(m, 1);
    kw_lanes ratio = divide(m, x, add(m, square_root(m, multiply_add(m, x, x, one)), one));
    return with_sign_of(m, log1p_or_doubled(m, x, multiply_add(m, x, ratio, x)), operands[0]);
}

static kw_lanes build_acosh(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0], t = subtract(m, x, kw_real(m, 1));
    kw_lanes near = add(m, t, square_root(m, multiply_add(m, t, t, add(m, t, t))));
    return choose(m, is(m, t, LLVMRealOLT, 0), kw_real(m, NAN), log1p_or_doubled(m, x, near));
}

static kw_lanes build_atanh(context m, const kw_lanes *operands) {
    kw_lanes x = magnitude(m, operands[0]);
    kw_lanes ratio = divide(m, add(m, x, x), subtract(m, kw_real(m, 1), x));
    return with_sign_of(m, multiply(m, build_log1p(m, &ratio), kw_real(m, 0.5)), operands[0]);
}

/* One step of Newton's method gives back what the exponential made of the logarithm's error. */
static kw_lanes build_cbrt(context m, const kw_lanes *operands) {
    kw_lanes x = magnitude(m, operands[0]), third = kw_real(m, 1.0 / 3);
    kw_lanes y = build_exp2(m, (kw_lanes[]){multiply(m, build_log2(m, &x), third)});
    kw_lanes better = multiply_add(m, subtract(m, divide(m, x, multiply(m, y, y)), y), third, y);
    return with_sign_of(m, choose(m, is(m, better, LLVMRealOGT, 0), better, x), operands[0]);
}

/* log2(1 + d), from the series s (2 + 2 s^2 / 3 + 2 s^4 / 5...) of s = d / (2 + d). */
static double_word precise_log2(context m, kw_lanes d) {
    double_word below = two_sum(m, d, kw_real(m, 2)), s = {divide(m, d, below.high)};
    double_word back = two_product(m, s.high, below.high);
    kw_lanes excess =
        multiply_add(m, s.high, below.low, add(m, subtract(m, back.high, d), back.low));
    /* 1 / (2 + d) is (1 - s) / 2. */
    s.low = multiply(m, excess, multiply_add(m, s.high, kw_real(m, 0.5), kw_real(m, -0.5)));

    kw_polynomial series = {m->wide ? 11 : 5};
    for (int i = 0; i < series.count; i++)
        series.coefficients[i] = 2.0 / (2 * i + 5);
    double_word z = double_word_multiply(m, s, s);
    double_word sum = double_word_add(m, double_word_constant(m, 2.0 / 3, 0x1p-53 / 3),
                                      multiply(m, z.high, horner(m, &series, z.high)));
    sum = double_word_add(m, double_word_multiply(m, z, sum), kw_real(m, 2));
    return double_word_multiply(m, double_word_multiply(m, s, sum),
                                double_word_constant(m, M_LOG2E, 2.0355273740931033e-17));
}

/* The product of y and the logarithm needs about ten more bits than the result has. */
static kw_lanes power_in_double_words(context m, kw_lanes x, kw_lanes y) {
    split_log parts = split_near_1(m, x);
    double_word logarithm = double_word_add(m, precise_log2(m, parts.rest), parts.exponent);
    double_word product = double_word_multiply(m, logarithm, (double_word){y, kw_real(m, 0)});
    kw_lanes high = multiply(m, y, with_log_limits(m, x, logarithm.high));
    kw_lanes matters = is(m, magnitude(m, product.low), LLVMRealOLT, 0x1p-8);
    return exp2_plus(m, high, choose(m, matters, product.low, kw_real(m, 0)));
}

/* For an f32, f64 has those bits. */
static kw_lanes power_in_f64(context m, kw_lanes x, kw_lanes y) {
    LLVMBuilderRef b = m->builder;
    kw_lane_builder wide = kw_lane_builder_for(m->module, b, m->real, true);
    split_log parts = split_near_1(m, x);
    kw_lanes d = LLVMBuildFPExt(b, parts.rest, wide.real, "");
    kw_lanes exponent = LLVMBuildFPExt(b, with_log_limits(m, x, parts.exponent), wide.real, "");
    kw_lanes logarithm = multiply_add(&wide, evaluate(&wide, kw_log2_polynomials, d), d, exponent);
    kw_lanes product = multiply(&wide, LLVMBuildFPExt(b, y, wide.real, ""), logarithm);
    product = clamp(&wide, product, -1000, 1000);
    kw_lanes high = LLVMBuildFPTrunc(b, product, m->real, "");
    kw_lanes low = subtract(&wide, product, LLVMBuildFPExt(b, high, wide.real, ""));
    return exp2_plus(m, high, LLVMBuildFPTrunc(b, low, m->real, ""));
}

static kw_lanes build_powf(context m, const kw_lanes *operands) {
    LLVMBuilderRef b = m->builder;
    kw_lanes x = operands[0], y = operands[1], size = magnitude(m, x);
    kw_lanes power = (m->on_device || m->wide ? power_in_double_words : power_in_f64)(m, size, y);
    kw_lanes trivial = LLVMBuildOr(b, is(m, size, LLVMRealOEQ, 1), is(m, y, LLVMRealOEQ, 0), "");
    power = choose(m, trivial, kw_real(m, 1), power);

    kw_lanes half = multiply(m, y, kw_real(m, 0.5));
    kw_lanes fraction = magnitude(m, subtract(m, half, kw_intrinsic(m, "llvm.trunc", &half)));
    power = choose(m, is(m, fraction, LLVMRealOEQ, 0.5), with_sign_of(m, power, x), power);
    kw_lanes negative =
        LLVMBuildAnd(b, is(m, x, LLVMRealOLT, 0), is(m, x, LLVMRealOGT, -INFINITY), "");
    kw_lanes fractional = LLVMBuildFCmp(b, LLVMRealUNE, y, kw_intrinsic(m, "llvm.trunc", &y), "");
    return choose(m, LLVMBuildAnd(b, negative, fractional, ""), kw_real(m, NAN), power);
}

const kw_math_function kw_exponentials[] = {
    {"exp", build_exp},
    {"exp2", build_exp2},
    {"expm1", build_expm1, KW_MATH_ALWAYS},
    {"sinh", build_sinh},
    {"cosh", build_cosh},
    {"tanh", build_tanh},
    {"erf", build_erf},
    {"erfc", build_erfc, KW_MATH_DEVICE_ONLY},
    {"log", build_log},
    {"log2", build_log2},
    {"log10", build_log10},
    {"log1p", build_log1p},
    {"asinh", build_asinh},
    {"acosh", build_acosh},
    {"atanh", build_atanh},
    {"cbrt", build_cbrt},
    {"powf", build_powf, KW_MATH_F64_NEEDS_FMA},
    {NULL},
};
