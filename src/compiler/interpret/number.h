/* The interpreter's numbers: integers of up to 128 bits, and floating point no wider than a
 * double. */
#ifndef KW_COMPILER_INTERPRET_NUMBER_H
#define KW_COMPILER_INTERPRET_NUMBER_H

#include "bridge/enums.h"

#include <mlir-c/IR.h>

#include <math.h>

typedef unsigned __int128 kwi_uint;
typedef __int128 kwi_int;

/* What a floating-point format does with its last encodings. */
typedef enum kwi_specials {
    KWI_IEEE,          /* infinities and NaNs */
    KWI_NAN_AT_TOP,    /* all ones is NaN */
    KWI_NAN_FOR_ZERO,  /* negative zero is NaN */
    KWI_ALL_FINITE,    /* nothing; overflow saturates */
    KWI_POWERS_OF_TWO, /* it has no sign, zero or fraction, and all ones is NaN */
} kwi_specials;

typedef struct kwi_format {
    int bits;
    int precision; /* bits of significand, with the hidden one; 0 for an integer */
    int min_exponent;
    kwi_specials specials;
    double largest;
    bool is_unsigned; /* only printing cares */
} kwi_format;

extern const kwi_format kwi_f32, kwi_f64, kwi_e8m0, kwi_i64;

/* False for a type that is neither of those above. */
bool kwi_format_of(MlirType type, kwi_format *format);

/* What it takes in memory. */
int kwi_format_bytes(const kwi_format *format);

enum {
    /* A correct compiler may give any number from `low` to `high`, or any integer. */
    KWI_LOOSE = 1,
    KWI_MAY_BE_NAN = 2, /* or NaN; it comes with KWI_LOOSE */
    KWI_ROUNDED = 4,    /* a product that lost digits, which a fused sum would keep */
    KWI_UNWRITTEN = 8,  /* memory that nothing has written */
    KWI_GARBAGE = 16,   /* read from such memory, or computed from that */
    KWI_POISON = 32,
    KWI_UNDEFINED = KWI_UNWRITTEN | KWI_GARBAGE | KWI_POISON,
};

/* One number, in a value or in memory. A complex number is two. */
typedef struct kwi_cell {
    union {
        kwi_uint integer; /* with zeros above its width */
        struct {
            double real, low;
        };
        void *pointer; /* a function, or a memref that is kept in memory */
    };
    double high;
    uint32_t state;
    uint32_t origin; /* the instruction that computed it, or made it undefined */
} kwi_cell;

static inline kwi_uint kwi_wrap(const kwi_format *format, kwi_uint value) {
    return value << (128 - format->bits) >> (128 - format->bits);
}

static inline kwi_int kwi_signed(const kwi_format *format, kwi_uint value) {
    return (kwi_int)(value << (128 - format->bits)) >> (128 - format->bits);
}

double kwi_round_by(const kwi_format *format, double value, kw_rounding_mode rounding);

static inline double kwi_round(const kwi_format *format, double value) {
    if (format->bits >= 32)
        return format->bits == 32 ? (float)value : value;
    return kwi_round_by(format, value, KW_TO_NEAREST_EVEN);
}

double kwi_round_integer(const kwi_format *format, kwi_uint magnitude, bool negative);

/* The distance between the format's numbers at `value`. */
double kwi_ulp(const kwi_format *format, double value);

/* Between a number and its encoding. A NaN keeps its payload. */
kwi_uint kwi_encode(const kwi_format *format, const kwi_cell *cell);
kwi_cell kwi_decode(const kwi_format *format, kwi_uint bits);

/* The same from memory, where it is little-endian. */
kwi_cell kwi_decode_bytes(const kwi_format *format, const void *bytes, size_t size);

#endif
