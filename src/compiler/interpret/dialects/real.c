/* Floating-point arithmetic, of `arith` and `math`. Each result is computed in double precision and
 * rounded once to its type, which is exact for the basic operations of every narrower one. */
#include "compiler/interpret/interval.h"

static double add(double a, double b) {
    return a + b;
}

static double subtract(double a, double b) {
    return a - b;
}

static double multiply(double a, double b) {
    return a * b;
}

static double divide(double a, double b) {
    return a / b;
}

static double negate(double a) {
    return -a;
}

static double reciprocal_root(double a) {
    return 1 / sqrt(a);
}

/* The manual's figures, and one more for the C library that stands in for the true value. */
static double ulps_allowed(const kwi_lane *lane) {
    bool on_gpu = lane->in->run->allowed.on_gpu;
    if (lane->operation->accuracy == KWI_QUOTIENT)
        return on_gpu ? 3 : 0;
    if (lane->operation->accuracy != KWI_LIBRARY)
        return 0;
    if (on_gpu && lane->in->flags & KWI_APPROXIMATE) /* the driver's own exponential */
        return 17 + 2 * fmin(kwi_magnitude(lane->x[0]), 128);
    return on_gpu ? 17 : 5;
}

/* No bound holds for every regrouping. This one gives each step twice the error of rounding the
 * largest number in it. */
static void allow_fast_math(const kwi_lane *lane) {
    unsigned flags = lane->in->flags;
    kwi_cell *result = lane->result;
    double largest = kwi_magnitude(result);
    bool has_nan = kwi_may_be_nan(result), has_infinity = isinf(largest);
    for (int i = 0; i < lane->arity; i++) {
        has_nan |= kwi_may_be_nan(lane->x[i]);
        has_infinity |= isinf(kwi_magnitude(lane->x[i]));
        if (lane->operation->binary == add || lane->operation->binary == subtract)
            largest = fmax(largest, kwi_magnitude(lane->x[i]));
    }
    if (flags & KWI_APPROXIMATE && lane->operation->accuracy != KWI_EXACT && !has_infinity)
        kwi_widen(lane->to, result, 2 * kwi_ulp(lane->to, largest));
    if (flags & KWI_NO_SIGNED_ZEROS && result->real == 0)
        kwi_admit(result, 0);
    if ((flags & KWI_NO_NANS && has_nan) || (flags & KWI_NO_INFINITIES && has_infinity))
        result->state |= KWI_POISON;
}

/* C fixes the results that are zero, infinite or NaN at zero, infinity or NaN. */
static bool is_fixed_by_c(const kwi_lane *lane) {
    bool special = false;
    for (int i = 0; i < lane->arity; i++)
        special |= lane->x[i]->real == 0 || !isfinite(lane->x[i]->real);
    return special && !(lane->result->state & KWI_LOOSE) &&
           (lane->result->real == 0 || !isfinite(lane->result->real));
}

static void allow_for_compiler(const kwi_lane *lane) {
    kwi_cell *result = lane->result;
    if (isnan(result->real) && lane->operation->accuracy != KWI_EXACT)
        kwi_admit(result, NAN); /* whose sign and payload are open */
    double ulps = ulps_allowed(lane);
    if (ulps && !is_fixed_by_c(lane))
        kwi_widen_by_ulps(lane->to, result, ulps);
    if (lane->in->run->allowed.on_gpu)
        *result = kwi_maybe_flushed(lane->in->run, lane->to, result);
    if (lane->in->flags & KWI_FAST_MATH)
        allow_fast_math(lane);
}

static double from_table(const kwi_lane *lane, const double *x) {
    const kwi_operation *row = lane->operation;
    double value = row->unary ? row->unary(x[0]) : row->binary(x[0], x[1]);
    return row->accuracy == KWI_EXACT ? value : kwi_round(lane->to, value);
}

static void real(const kwi_lane *lane) {
    const kwi_cell *a = lane->x[0], *b = lane->x[lane->arity - 1];
    if ((a->state | b->state) & KWI_LOOSE || lane->in->run->allowed.on_gpu)
        kwi_apply_real(lane, from_table);
    else
        lane->result->real = from_table(lane, (double[]){a->real, b->real});
    if (lane->in->run->allowed.reorders)
        allow_for_compiler(lane);
}

static void product(const kwi_lane *lane) {
    real(lane);
    if (!lane->in->run->allowed.reorders)
        return;
    double a = lane->x[0]->real, b = lane->x[1]->real, rounded = lane->result->real;
    bool lost = lane->to->bits < 64
                    ? a * b != rounded
                    : fma(a, b, -rounded) != 0 || (a && b && fabs(rounded) < 0x1p-900);
    if (lane->result->state & KWI_LOOSE || (lost && isfinite(a) && isfinite(b)))
        lane->result->state |= KWI_ROUNDED;
}

static bool has_width(const kwi_cell *x) {
    return kwi_low(x) < kwi_high(x);
}

/* It jumps wherever the quotient passes an integer. */
static void remainder_of(const kwi_lane *lane) {
    real(lane);
    const kwi_cell *a = lane->x[0], *b = lane->x[1];
    if (has_width(b) || (has_width(a) && !(fabs(a->high - a->low -
                                                (fmod(a->high, b->real) - fmod(a->low, b->real))) <
                                           fabs(b->real) / 2)))
        kwi_admit_anything(lane->result);
}

/* A negative base has a power only at integers. */
static void power(const kwi_lane *lane) {
    real(lane);
    if (has_width(lane->x[1]) && kwi_low(lane->x[0]) <= 0)
        kwi_admit_anything(lane->result);
}

/* Sine and cosine change no faster than their argument. */
static void wave(const kwi_lane *lane) {
    real(lane);
    if (has_width(lane->x[0]))
        kwi_widen(lane->to, lane->result, fmin(lane->x[0]->high - lane->x[0]->low, 2));
}

static void tangent(const kwi_lane *lane) {
    real(lane);
    const kwi_cell *x = lane->x[0];
    if (has_width(x) && !(x->high - x->low < 1 && tan(x->low) <= tan(x->high)))
        kwi_admit_anything(lane->result);
}

static void sine_and_cosine(const kwi_lane *lane) {
    *lane->result =
        kwi_compute(lane->in, kwi_find_operation("math.sin"), lane->to, lane->x[0], NULL);
    *lane->second =
        kwi_compute(lane->in, kwi_find_operation("math.cos"), lane->to, lane->x[0], NULL);
}

static double larger_number(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : fmaximum(a, b);
}

static double smaller_number(double a, double b) {
    return isnan(a) ? b : isnan(b) ? a : fminimum(a, b);
}

/* Of two zeros, either is right. So is NaN for a signalling NaN, as IEEE 754-2008 has it. */
static void extreme_number(const kwi_lane *lane) {
    real(lane);
    double a = lane->x[0]->real, b = lane->x[1]->real;
    if (lane->in->run->allowed.reorders && a == 0 && b == 0 && signbit(a) != signbit(b))
        kwi_admit(lane->result, 0);
    if (lane->in->run->allowed.reorders && (issignaling(a) || issignaling(b)))
        kwi_admit(lane->result, NAN);
}

static void copy_sign(const kwi_lane *lane) {
    real(lane);
    if (lane->x[1]->state & KWI_MAY_BE_NAN) {
        kwi_admit(lane->result, kwi_magnitude(lane->result));
        kwi_admit(lane->result, -kwi_magnitude(lane->result));
    }
}

static double clamped(const kwi_lane *lane, const double *x) {
    (void)lane;
    return fmaximum(fminimum(x[0], x[2]), x[1]);
}

static void clamp(const kwi_lane *lane) {
    kwi_apply_real(lane, clamped);
    if (lane->in->run->allowed.reorders)
        allow_for_compiler(lane);
}

/* The product of narrower numbers is exact. Their sum is rounded to odd, to be rounded again. */
static double fused(const kwi_lane *lane, const double *x) {
    if (lane->to->bits == 64)
        return fma(x[0], x[1], x[2]);
    double p = x[0] * x[1], sum = p + x[2], part = sum - p;
    double error = (p - (sum - part)) + (x[2] - part);
    if (isfinite(sum) && error != 0 && !(kwi_encode(&kwi_f64, &(kwi_cell){.real = sum}) & 1))
        sum = nextafter(sum, copysign(INFINITY, error));
    return kwi_round(lane->to, sum);
}

static void multiply_add(const kwi_lane *lane) {
    kwi_apply_real(lane, fused);
    const kwi_instr *in = lane->in;
    if (in->run->allowed.on_gpu && in->flags & KWI_APPROXIMATE) {
        kwi_cell p =
            kwi_compute(in, kwi_find_operation("arith.mulf"), lane->to, lane->x[0], lane->x[1]);
        kwi_cell twice =
            kwi_compute(in, kwi_find_operation("arith.addf"), lane->to, &p, lane->x[2]);
        kwi_admit_all_of(lane->result, &twice);
    }
    if (in->run->allowed.reorders)
        allow_for_compiler(lane);
}

/* It may be computed by multiplying, with one rounding for each factor, and then dividing. */
static void integer_power(const kwi_lane *lane) {
    kwi_int n = kwi_signed(&lane->in->operands[1]->type->format, lane->x[1]->integer);
    double exponent = (double)KW_MAX(KW_MIN(n, (1LL << 52) + (n & 1)), -(1LL << 52) - (n & 1));
    kwi_cell *result = lane->result;
    *result = kwi_compute(lane->in, kwi_find_operation("math.powf"), lane->to, lane->x[0],
                          &(kwi_cell){.real = exponent});
    if (lane->x[1]->state & KWI_LOOSE)
        kwi_admit_anything(result);
    if (!(result->state & KWI_LOOSE))
        return;
    kwi_widen_by_ulps(lane->to, result, 2 * fabs(exponent));
    if (n < 0 && kwi_magnitude(result) < 2 / lane->to->largest)
        kwi_admit(result, 0);
}

/* A predicate of `arith.cmpf` is the set of relations for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, ORDERED = LESS | EQUAL | GREATER };

static void compare(const kwi_lane *lane) {
    static const unsigned predicates[] = {[KW_F_FALSE] = 0,
                                          [KW_F_OEQ] = EQUAL,
                                          [KW_F_OGT] = GREATER,
                                          [KW_F_OGE] = GREATER | EQUAL,
                                          [KW_F_OLT] = LESS,
                                          [KW_F_OLE] = LESS | EQUAL,
                                          [KW_F_ONE] = LESS | GREATER,
                                          [KW_F_ORD] = ORDERED,
                                          [KW_F_UEQ] = UNORDERED | EQUAL,
                                          [KW_F_UGT] = UNORDERED | GREATER,
                                          [KW_F_UGE] = UNORDERED | GREATER | EQUAL,
                                          [KW_F_ULT] = UNORDERED | LESS,
                                          [KW_F_ULE] = UNORDERED | LESS | EQUAL,
                                          [KW_F_UNE] = UNORDERED | LESS | GREATER,
                                          [KW_F_UNO] = UNORDERED,
                                          [KW_F_TRUE] = UNORDERED | ORDERED};
    unsigned holds = predicates[lane->in->attributes[0]->items[0]];
    kwi_cell a = kwi_maybe_flushed(lane->in->run, lane->from, lane->x[0]);
    kwi_cell b = kwi_maybe_flushed(lane->in->run, lane->from, lane->x[1]);
    unsigned relation = a.real < b.real    ? LESS
                        : a.real == b.real ? EQUAL
                        : a.real > b.real  ? GREATER
                                           : UNORDERED;
    lane->result->integer = (holds & relation) != 0;

    unsigned possible = kwi_may_be_nan(&a) || kwi_may_be_nan(&b) ? UNORDERED : 0;
    if (kwi_low(&a) <= kwi_high(&a) && kwi_low(&b) <= kwi_high(&b))
        possible |= (kwi_low(&a) < kwi_high(&b) ? LESS : 0) |
                    (kwi_high(&a) > kwi_low(&b) ? GREATER : 0) |
                    (kwi_low(&a) <= kwi_high(&b) && kwi_low(&b) <= kwi_high(&a) ? EQUAL : 0);
    if (possible & holds && possible & ~holds)
        lane->result->state = KWI_LOOSE;
    if ((lane->in->flags & KWI_NO_NANS && possible & UNORDERED) ||
        (lane->in->flags & KWI_NO_INFINITIES && isinf(kwi_magnitude(&a) + kwi_magnitude(&b))))
        lane->result->state = KWI_POISON;
}

enum { IS_NAN = 1, IS_INFINITE = 2, IS_NORMAL = 4, IS_SMALL = 8 };

static double is_of_class(const kwi_lane *lane, const double *x) {
    int class = isnan(*x)                                        ? IS_NAN
                : isinf(*x)                                      ? IS_INFINITE
                : fabs(*x) >= ldexp(1, lane->from->min_exponent) ? IS_NORMAL
                                                                 : IS_SMALL;
    return (class & lane->operation->variant) != 0;
}

static void classify(const kwi_lane *lane) {
    kwi_apply_real(lane, is_of_class);
    kwi_cell answer = *lane->result;
    bool spans_classes = has_width(lane->x[0]) && isinf(kwi_magnitude(lane->x[0]));
    lane->result->integer = answer.real != 0;
    lane->result->state = has_width(&answer) || spans_classes ? KWI_LOOSE : 0;
    if (lane->in->flags & (KWI_NO_NANS | KWI_NO_INFINITIES) && !isfinite(lane->x[0]->real))
        lane->result->state = KWI_POISON;
}

#define UNARY(function, how) .formula = real, .unary = (function), .accuracy = (how)
#define BINARY(function, how) .formula = real, .binary = (function), .accuracy = (how)

const kwi_operation kwi_real_operations[] = {
    {"arith.addf", BINARY(add, KWI_IEEE_RULES)},
    {"arith.subf", BINARY(subtract, KWI_IEEE_RULES)},
    {"arith.mulf", .formula = product, .binary = multiply, .accuracy = KWI_IEEE_RULES},
    {"arith.divf", BINARY(divide, KWI_QUOTIENT)},
    {"arith.remf", .formula = remainder_of, .binary = fmod, .accuracy = KWI_IEEE_RULES},
    {"arith.negf", UNARY(negate, KWI_EXACT)},
    {"arith.maximumf", BINARY(fmaximum, KWI_IEEE_RULES)},
    {"arith.minimumf", BINARY(fminimum, KWI_IEEE_RULES)},
    {"arith.maxnumf", .formula = extreme_number, .binary = larger_number,
     .accuracy = KWI_IEEE_RULES},
    {"arith.minnumf", .formula = extreme_number, .binary = smaller_number,
     .accuracy = KWI_IEEE_RULES},
    {"arith.cmpf", .attributes = "predicate", .formula = compare},

    {"math.absf", UNARY(fabs, KWI_EXACT)},
    {"math.copysign", .formula = copy_sign, .binary = copysign},
    {"math.clampf", .formula = clamp, .accuracy = KWI_IEEE_RULES},
    {"math.fma", .formula = multiply_add, .accuracy = KWI_IEEE_RULES},
    {"vector.fma", .formula = multiply_add, .accuracy = KWI_IEEE_RULES},
    {"math.ceil", UNARY(ceil, KWI_IEEE_RULES)},
    {"math.floor", UNARY(floor, KWI_IEEE_RULES)},
    {"math.trunc", UNARY(trunc, KWI_IEEE_RULES)},
    {"math.round", UNARY(round, KWI_IEEE_RULES)},
    {"math.roundeven", UNARY(roundeven, KWI_IEEE_RULES)},
    {"math.sqrt", UNARY(sqrt, KWI_QUOTIENT)},
    {"math.rsqrt", UNARY(reciprocal_root, KWI_LIBRARY)},
    {"math.cbrt", UNARY(cbrt, KWI_LIBRARY)},
    {"math.powf", .formula = power, .binary = pow, .accuracy = KWI_LIBRARY},
    {"math.fpowi", .formula = integer_power},
    {"math.exp", UNARY(exp, KWI_LIBRARY)},
    {"math.exp2", UNARY(exp2, KWI_LIBRARY)},
    {"math.expm1", UNARY(expm1, KWI_LIBRARY)},
    {"math.log", UNARY(log, KWI_LIBRARY)},
    {"math.log2", UNARY(log2, KWI_LIBRARY)},
    {"math.log10", UNARY(log10, KWI_LIBRARY)},
    {"math.log1p", UNARY(log1p, KWI_LIBRARY)},
    {"math.erf", UNARY(erf, KWI_LIBRARY)},
    {"math.erfc", UNARY(erfc, KWI_LIBRARY)},
    {"math.sin", .formula = wave, .unary = sin, .accuracy = KWI_LIBRARY},
    {"math.cos", .formula = wave, .unary = cos, .accuracy = KWI_LIBRARY},
    {"math.tan", .formula = tangent, .unary = tan, .accuracy = KWI_LIBRARY},
    {"math.sincos", .formula = sine_and_cosine},
    {"math.asin", UNARY(asin, KWI_LIBRARY)},
    {"math.acos", UNARY(acos, KWI_LIBRARY)},
    {"math.atan", UNARY(atan, KWI_LIBRARY)},
    {"math.atan2", BINARY(atan2, KWI_LIBRARY)},
    {"math.sinh", UNARY(sinh, KWI_LIBRARY)},
    {"math.cosh", UNARY(cosh, KWI_LIBRARY)},
    {"math.tanh", UNARY(tanh, KWI_LIBRARY)},
    {"math.asinh", UNARY(asinh, KWI_LIBRARY)},
    {"math.acosh", UNARY(acosh, KWI_LIBRARY)},
    {"math.atanh", UNARY(atanh, KWI_LIBRARY)},
    {"math.isnan", .formula = classify, .variant = IS_NAN},
    {"math.isinf", .formula = classify, .variant = IS_INFINITE},
    {"math.isfinite", .formula = classify, .variant = IS_NORMAL | IS_SMALL},
    {"math.isnormal", .formula = classify, .variant = IS_NORMAL},
    {0},
};
