/* Conversions of f16 and bf16, which LLVM calls on CPUs that have no instruction for them. */
#include "runtime/helpers/half.h"

#include "runtime/symbols.h"

#include <stdbool.h>
#include <string.h>

enum { F16_FRACTION = 10, BF16_FRACTION = 7, DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

/* Both ABIs pass a half in the low bits of a floating-point register, where a float would be. */
typedef union single {
    float value;
    uint32_t bits;
} single;

static uint16_t narrow(double value, int fraction_bits) {
    const uint64_t hidden_bit = 1ULL << DOUBLE_FRACTION;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int top_exponent = (1 << (15 - fraction_bits)) - 1, shift = DOUBLE_FRACTION - fraction_bits;
    unsigned sign = bits >> 48 & 0x8000, infinity = top_exponent << fraction_bits;
    uint64_t fraction = bits & (hidden_bit - 1);
    if (value != value)
        return sign | infinity | 1U << (fraction_bits - 1) | fraction >> shift;

    int exponent = (int)(bits >> DOUBLE_FRACTION & 0x7ff) - DOUBLE_BIAS + top_exponent / 2;
    if (exponent >= top_exponent)
        return sign | infinity;
    if (exponent < 1) {
        shift += 1 - exponent;
        exponent = 1;
    }
    if (shift > DOUBLE_FRACTION + 1)
        return sign;
    /* The hidden bit, and any carry out of the fraction, add themselves to the exponent. */
    uint64_t digits = hidden_bit | fraction;
    digits = (digits + (1ULL << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
    return sign | (((exponent - 1) << fraction_bits) + digits);
}

uint16_t kw_rt_f16_from_double(double value) {
    return narrow(value, F16_FRACTION);
}

uint16_t kw_rt_bf16_from_double(double value) {
    return narrow(value, BF16_FRACTION);
}

float kw_rt_f16_to_float(uint16_t bits) {
    uint32_t magnitude = bits & 0x7fff;
    single wide = {.bits = magnitude << 13};
    if (magnitude >= 0x7c00)
        wide.bits |= 0x7f800000;
    else if (magnitude >= 0x400)
        wide.bits += (127 - 15) << 23;
    else
        wide.value = (float)magnitude * 0x1p-24F;
    wide.bits |= (uint32_t)(bits & 0x8000) << 16;
    return wide.value;
}

float kw_rt_bf16_to_float(uint16_t bits) {
    return (single){.bits = (uint32_t)bits << 16}.value;
}

static float extend_f16(float half) {
    return kw_rt_f16_to_float((single){half}.bits);
}

static double extend_f16_to_double(float half) {
    return extend_f16(half);
}

static float extend_bf16(float half) {
    return kw_rt_bf16_to_float((single){half}.bits);
}

static float double_to_f16(double value) {
    return (single){.bits = kw_rt_f16_from_double(value)}.value;
}

static float double_to_bf16(double value) {
    return (single){.bits = kw_rt_bf16_from_double(value)}.value;
}

static float float_to_f16(float value) {
    return double_to_f16(value);
}

static float float_to_bf16(float value) {
    return double_to_bf16(value);
}

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* Rounds to odd, so that a second rounding, to far fewer bits, gives what one alone would. It works
 * on bits, since arithmetic on a quad would need libgcc. Magnitudes are clamped to a range that
 * takes in both 16-bit formats. */
static double round_to_odd(uint16_t sign_and_exponent, uint64_t fraction, bool inexact) {
    enum { WIDE_BIAS = 16383, WIDE_TOP = 0x7fff, DOUBLE_TOP = 0x7ff, REACH = 200 };
    enum { DROPPED = 64 - DOUBLE_FRACTION };
    int exponent = sign_and_exponent & WIDE_TOP, power = exponent - WIDE_BIAS;
    power = power < -REACH ? -REACH : power > REACH ? REACH : power;
    uint64_t biased = exponent == WIDE_TOP ? DOUBLE_TOP : power + DOUBLE_BIAS;
    uint64_t bits = (uint64_t)(sign_and_exponent >> 15) << 63 | biased << DOUBLE_FRACTION |
                    fraction >> DROPPED | (inexact || fraction << DOUBLE_FRACTION != 0);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double quad_to_double(quad value) {
    uint64_t words[2];
    memcpy(words, &value, sizeof words);
    return round_to_odd(words[1] >> 48, words[1] << 16 | words[0] >> 48, words[0] << 16 != 0);
}

static float quad_to_f16(quad value) {
    return double_to_f16(quad_to_double(value));
}

static float quad_to_bf16(quad value) {
    return double_to_bf16(quad_to_double(value));
}

#ifdef __x86_64__
/* The x87's format stores the bit before the point. */
static float extended_to_bf16(long double value) {
    uint64_t words[2];
    memcpy(words, &value, sizeof words);
    return double_to_bf16(round_to_odd(words[1], words[0] << 1, false));
}
#define X87_HELPERS(X) X(__truncxfbf2, extended_to_bf16)
#else
#define X87_HELPERS(X)
#endif

/* Older names, which pass a half as an integer. */
static uint16_t float_to_f16_bits(float value) {
    return kw_rt_f16_from_double(value);
}

#define HELPERS(X)                                                                                 \
    X(__extendhfsf2, extend_f16)                                                                   \
    X(__extendhfdf2, extend_f16_to_double)                                                         \
    X(__extendbfsf2, extend_bf16)                                                                  \
    X(__truncsfhf2, float_to_f16)                                                                  \
    X(__truncdfhf2, double_to_f16)                                                                 \
    X(__truncsfbf2, float_to_bf16)                                                                 \
    X(__truncdfbf2, double_to_bf16)                                                                \
    X(__trunctfhf2, quad_to_f16)                                                                   \
    X(__trunctfbf2, quad_to_bf16)                                                                  \
    X(__gnu_f2h_ieee, float_to_f16_bits)                                                           \
    X(__gnu_h2f_ieee, kw_rt_f16_to_float)                                                          \
    X87_HELPERS(X)
KW_RT_HELPERS(kw_rt_half_helpers, HELPERS)
