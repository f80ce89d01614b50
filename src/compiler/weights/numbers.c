#include "compiler/weights/numbers.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

typedef uint8_t digits16 __attribute__((vector_size(16)));
typedef uint16_t pairs8 __attribute__((vector_size(16)));
typedef uint8_t bytes8 __attribute__((vector_size(8)));

/* Sets the lanes of `wrong` that hold no digit. */
static bytes8 read_sixteen(digits16 text, digits16 *wrong) {
    digits16 is_letter = (digits16)((digits16)((text | 0x20) - 'a') < 6);
    *wrong |= ~(is_letter | (digits16)((digits16)(text - '0') < 10));
    pairs8 pairs = (pairs8)((text & 15) + (is_letter & 9));
    return __builtin_convertvector((pairs << 4 | pairs >> 8) & 0xFF, bytes8);
}

bool kw_read_hex(const char *digits, size_t size, char *bytes) {
    digits16 text, wrong = {0};
    size_t done = 0;
    for (; done + sizeof(bytes8) <= size; done += sizeof(bytes8)) {
        memcpy(&text, digits + 2 * done, sizeof text);
        bytes8 some = read_sixteen(text, &wrong);
        memcpy(bytes + done, &some, sizeof some);
    }
    text = (digits16){0} + '0';
    memcpy(&text, digits + 2 * done, 2 * (size - done));
    bytes8 last = read_sixteen(text, &wrong);
    memcpy(bytes + done, &last, size - done);
    uint64_t halves[2];
    memcpy(halves, &wrong, sizeof halves);
    return !(halves[0] | halves[1]);
}

typedef struct reader {
    const char *next;
    char *out;
    const kw_slot *slot;
    unsigned bits;     /* of a number, which may be a part of an element */
    int fraction_bits; /* of a float whose decimals this reads, or 0 */
    bool is_float, is_complex, may_be_negative, may_fill_bits;
} reader;

static bool skip(reader *r, char mark) {
    while (*r->next == ' ' || *r->next == '\n' || *r->next == '\t' || *r->next == '\r')
        r->next++;
    bool found = *r->next == mark;
    r->next += found;
    return found;
}

/* An integer and a power of ten that are both exact give a rightly rounded product or quotient. */
static bool read_decimal(reader *r, double *value) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const char *start = r->next, *at = start, *point = NULL;
    uint64_t digits = 0;
    for (; (unsigned)(*at - '0') < 10 || (*at == '.' && !point); at++)
        if (*at == '.')
            point = at;
        else
            digits = 10 * digits + (*at - '0');
    if (!point)
        return false;
    bool is_exact = at - start <= 16;
    long exponent = point + 1 - at;
    char *end = (char *)at;
    if ((*at | 0x20) == 'e' && isdigit((unsigned char)at[1 + (at[1] == '-' || at[1] == '+')]))
        is_exact &= !__builtin_add_overflow(exponent, strtol(at + 1, &end, 10), &exponent);
    r->next = end;
    if (is_exact && exponent > -(long)KW_COUNT(tens) && exponent < (long)KW_COUNT(tens))
        *value = exponent < 0 ? (double)digits / tens[-exponent] : (double)digits * tens[exponent];
    else
        *value = strtod(start, NULL);
    return isfinite(*value);
}

/* As MLIR does, this rounds the nearest double, which is not negative. */
static uint64_t bits_of_float(const reader *r, double value) {
    if (r->bits > 16) {
        union {
            double f64;
            float f32;
            uint64_t bits;
        } number = {.bits = 0};
        if (r->bits == 64)
            number.f64 = value;
        else
            number.f32 = (float)value;
        return number.bits;
    }
    int bias = (1 << (14 - r->fraction_bits)) - 1;
    int exponent = KW_MAX(value ? ilogb(value) : -bias, 1 - bias);
    uint64_t bits = ((uint64_t)(exponent + bias - 1) << r->fraction_bits) +
                    (uint64_t)nearbyint(ldexp(value, r->fraction_bits - exponent));
    return KW_MIN(bits, (uint64_t)(2 * bias + 1) << r->fraction_bits);
}

static bool read_integer(reader *r, bool negative, bool in_hex, uint64_t *bits) {
    char *end;
    errno = 0;
    *bits = strtoull(r->next, &end, in_hex ? 16 : 10);
    r->next = end;
    uint64_t most = UINT64_MAX >> (64 - r->bits);
    bool fits = negative ? r->may_be_negative && *bits && *bits - 1 <= most / 2
                         : *bits <= (r->may_fill_bits ? most : most / 2);
    *bits = negative ? -*bits : *bits;
    return fits && !errno;
}

static bool read_bits(reader *r, uint64_t *bits) {
    bool negative = skip(r, '-'), in_hex = r->next[0] == '0' && r->next[1] == 'x';
    if (!isdigit((unsigned char)*r->next)) {
        *bits = *r->next == 't';
        const char *word = *bits ? "true" : "false";
        bool found = r->bits == 1 && !negative && strncmp(r->next, word, strlen(word)) == 0;
        r->next += found ? strlen(word) : 0;
        return found;
    }
    if (!r->is_float || in_hex)
        return read_integer(r, negative, in_hex, bits);
    double value;
    if (!r->fraction_bits || !read_decimal(r, &value))
        return false;
    *bits = bits_of_float(r, value) | (uint64_t)negative << (r->bits - 1);
    return true;
}

static bool read_number(reader *r) {
    uint64_t bits = 0;
    bool read = read_bits(r, &bits);
    r->out = mempcpy(r->out, &bits, (r->bits + 7) / 8);
    return read;
}

static bool read_list(reader *r, size_t axis) {
    if (axis == r->slot->shape.count)
        return r->is_complex ? skip(r, '(') && read_number(r) && skip(r, ',') && read_number(r) &&
                                   skip(r, ')')
                             : read_number(r);
    for (int64_t i = 0; i < r->slot->shape.items[axis]; i++)
        if (!skip(r, i ? ',' : '[') || !read_list(r, axis + 1))
            return false;
    return skip(r, ']');
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the reader writes `bytes` */
bool kw_read_lists(kw_span text, const kw_slot *slot, MlirType element, char *bytes) {
    reader r = {text.data, bytes, slot, .is_complex = mlirTypeIsAComplex(element)};
    MlirType type = r.is_complex ? mlirComplexTypeGetElementType(element) : element;
    r.bits = kw_bits_of(type);
    r.is_float = mlirTypeIsAFloat(type);
    r.fraction_bits = mlirTypeIsABF16(type)  ? 7
                      : mlirTypeIsAF16(type) ? 10
                      : mlirTypeIsAF32(type) ? 23
                      : mlirTypeIsAF64(type) ? 52
                                             : 0;
    bool is_integer = mlirTypeIsAInteger(type);
    r.may_be_negative = !r.is_float && !(is_integer && mlirIntegerTypeIsUnsigned(type));
    r.may_fill_bits = r.is_float || (is_integer && !mlirIntegerTypeIsSigned(type));
    return read_list(&r, 0) && skip(&r, '>') && r.next == text.data + text.size + 1;
}
