#include "compiler/interpret/number.h"

#include "base/memory.h"

#include <mlir-c/BuiltinTypes.h>

#include <float.h>
#include <string.h>

enum { FRACTION_BITS = DBL_MANT_DIG - 1 };

const kwi_format kwi_f32 = {32, 24, -126, KWI_IEEE, FLT_MAX};
const kwi_format kwi_f64 = {64, 53, -1022, KWI_IEEE, DBL_MAX};
const kwi_format kwi_e8m0 = {8, 1, -127, KWI_POWERS_OF_TWO, 0x1p127};
const kwi_format kwi_i64 = {64};

static const struct {
    bool (*is)(MlirType type);
    const kwi_format *format;
} floats[] = {
    {mlirTypeIsAF32, &kwi_f32},
    {mlirTypeIsAF64, &kwi_f64},
    {mlirTypeIsAF16, &(kwi_format){16, 11, -14, KWI_IEEE, 65504}},
    {mlirTypeIsABF16, &(kwi_format){16, 8, -126, KWI_IEEE, 0x1.fep127}},
    {mlirTypeIsATF32, &(kwi_format){19, 11, -126, KWI_IEEE, 0x1.ffcp127}},
    {mlirTypeIsAFloat8E5M2, &(kwi_format){8, 3, -14, KWI_IEEE, 57344}},
    {mlirTypeIsAFloat8E4M3, &(kwi_format){8, 4, -6, KWI_IEEE, 240}},
    {mlirTypeIsAFloat8E3M4, &(kwi_format){8, 5, -2, KWI_IEEE, 15.5}},
    {mlirTypeIsAFloat8E4M3FN, &(kwi_format){8, 4, -6, KWI_NAN_AT_TOP, 448}},
    {mlirTypeIsAFloat8E5M2FNUZ, &(kwi_format){8, 3, -15, KWI_NAN_FOR_ZERO, 57344}},
    {mlirTypeIsAFloat8E4M3FNUZ, &(kwi_format){8, 4, -7, KWI_NAN_FOR_ZERO, 240}},
    {mlirTypeIsAFloat8E4M3B11FNUZ, &(kwi_format){8, 4, -10, KWI_NAN_FOR_ZERO, 30}},
    {mlirTypeIsAFloat8E8M0FNU, &kwi_e8m0},
    {mlirTypeIsAFloat6E3M2FN, &(kwi_format){6, 3, -2, KWI_ALL_FINITE, 28}},
    {mlirTypeIsAFloat6E2M3FN, &(kwi_format){6, 4, 0, KWI_ALL_FINITE, 7.5}},
    {mlirTypeIsAFloat4E2M1FN, &(kwi_format){4, 2, 0, KWI_ALL_FINITE, 6}},
};

bool kwi_format_of(MlirType type, kwi_format *format) {
    if (mlirTypeIsAIndex(type)) {
        *format = (kwi_format){64, .is_unsigned = true};
        return true;
    }
    if (mlirTypeIsAInteger(type)) {
        unsigned bits = mlirIntegerTypeGetWidth(type);
        *format = (kwi_format){bits, .is_unsigned = bits == 1 || mlirIntegerTypeIsUnsigned(type)};
        return bits >= 1 && bits <= 128;
    }
    for (size_t i = 0; i < KW_COUNT(floats); i++) {
        if (floats[i].is(type)) {
            *format = *floats[i].format;
            return true;
        }
    }
    return false;
}

int kwi_format_bytes(const kwi_format *format) {
    int bytes = 1;
    while (8 * bytes < format->bits)
        bytes *= 2;
    return bytes;
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int exponent_in(const kwi_format *format, double value) {
    int exponent = (int)(bits_of(KW_MIN(fabs(value), format->largest)) >> FRACTION_BITS) - 1023;
    return KW_MAX(exponent, format->min_exponent);
}

double kwi_ulp(const kwi_format *format, double value) {
    int exponent = exponent_in(format, value) - format->precision + 1;
    return exponent > -1023 ? from_bits((uint64_t)(exponent + 1023) << FRACTION_BITS)
                            : ldexp(1, exponent);
}

static double overflow(const kwi_format *format, double value, kw_rounding_mode rounding) {
    bool stays_finite =
        rounding == KW_TOWARD_ZERO || rounding == (value < 0 ? KW_UPWARD : KW_DOWNWARD);
    if (format->specials == KWI_ALL_FINITE || (stays_finite && isfinite(value)))
        return copysign(format->largest, value);
    return copysign(format->specials == KWI_IEEE ? INFINITY : NAN, value);
}

double kwi_round_by(const kwi_format *format, double value, kw_rounding_mode rounding) {
    static double (*const to_integer[])(double) = {[KW_TO_NEAREST_EVEN] = roundeven,
                                                   [KW_DOWNWARD] = floor,
                                                   [KW_UPWARD] = ceil,
                                                   [KW_TOWARD_ZERO] = trunc,
                                                   [KW_TO_NEAREST_AWAY] = round};
    if (isnan(value))
        return format->specials == KWI_ALL_FINITE ? 0 : value;
    if (format->specials == KWI_POWERS_OF_TWO) /* a scale is its source's exponent */
        return fabs(value) >= 0x1p128 ? NAN : ldexp(1, exponent_in(format, value));
    double ulp = kwi_ulp(format, value), rounded = to_integer[rounding](value / ulp) * ulp;
    if (fabs(rounded) > format->largest)
        return overflow(format, value, rounding);
    return rounded == 0 && format->specials == KWI_NAN_FOR_ZERO ? 0 : rounded;
}

/* Rounding to odd on the way keeps the second rounding from meeting a false tie. */
double kwi_round_integer(const kwi_format *format, kwi_uint magnitude, bool negative) {
    int shift = 0;
    for (; format->bits < 64 && magnitude >> DBL_MANT_DIG; shift++)
        magnitude = magnitude >> 1 | (magnitude & 1);
    double value = ldexp((double)magnitude, shift);
    return kwi_round(format, negative ? -value : value);
}

static uint64_t encode_nan(const kwi_format *format, double value, uint64_t sign) {
    int fraction_bits = format->precision - 1;
    uint64_t ones = (1ULL << (format->bits - 1)) - 1, fraction = (1ULL << fraction_bits) - 1;
    if (format->specials != KWI_IEEE)
        return format->specials == KWI_NAN_FOR_ZERO ? ones + 1 : sign | ones;
    uint64_t payload = bits_of(value) >> (FRACTION_BITS - fraction_bits) & fraction;
    return sign | (ones & ~fraction) | (payload || isinf(value) ? payload : (fraction + 1) / 2);
}

kwi_uint kwi_encode(const kwi_format *format, const kwi_cell *cell) {
    if (!format->precision)
        return cell->integer;
    double value = cell->real;
    if (format->bits == 64)
        return bits_of(value);
    int exponent = exponent_in(format, value);
    if (format->specials == KWI_POWERS_OF_TWO)
        return isnan(value) ? 255 : exponent - format->min_exponent;
    uint64_t sign = bits_of(value) >> 63 << (format->bits - 1);
    if (!isfinite(value))
        return encode_nan(format, value, sign);
    uint64_t significand = (uint64_t)(fabs(value) / kwi_ulp(format, value));
    return sign |
           (((uint64_t)(exponent - format->min_exponent) << (format->precision - 1)) + significand);
}

static double decode_float(const kwi_format *format, uint64_t bits) {
    if (format->bits == 64)
        return from_bits(bits);
    if (format->specials == KWI_POWERS_OF_TWO)
        return bits == 255 ? NAN : ldexp(1, (int)bits + format->min_exponent);
    int fraction_bits = format->precision - 1;
    uint64_t sign = bits >> (format->bits - 1), hidden = 1ULL << fraction_bits;
    uint64_t fraction = bits & (hidden - 1);
    int field = (int)((bits ^ sign << (format->bits - 1)) >> fraction_bits);
    double magnitude = ldexp((double)(field ? hidden + fraction : fraction),
                             KW_MAX(field - 1, 0) + format->min_exponent - fraction_bits);
    if (magnitude > format->largest)
        return from_bits(sign << 63 | bits_of(INFINITY) |
                         fraction << (FRACTION_BITS - fraction_bits));
    if (magnitude == 0 && sign && format->specials == KWI_NAN_FOR_ZERO)
        return NAN;
    return sign ? -magnitude : magnitude;
}

kwi_cell kwi_decode(const kwi_format *format, kwi_uint bits) {
    bits = kwi_wrap(format, bits);
    return format->precision ? (kwi_cell){.real = decode_float(format, (uint64_t)bits)}
                             : (kwi_cell){.integer = bits};
}

kwi_cell kwi_decode_bytes(const kwi_format *format, const void *bytes, size_t size) {
    kwi_uint bits = 0;
    memcpy(&bits, bytes, size);
    return kwi_decode(format, bits);
}
