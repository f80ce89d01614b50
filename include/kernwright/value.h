/* What goes into a checked call and comes out of it.
 *
 *     kw_value nine = {KW_VALUE_SCALAR, .scalar = {KW_I32, .i32 = 9}};
 *     kw_value matrix = {KW_VALUE_ARRAY, .array = kw_array_view(KW_F32, 2, shape, data)};
 */
#ifndef KERNWRIGHT_VALUE_H
#define KERNWRIGHT_VALUE_H

#include <kernwright/array.h>

typedef struct kw_scalar {
    kw_element element;
    union {
        bool boolean;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16; /* also the bits of an f16 or a bf16 */
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
        float c64[2];
        double c128[2];
    };
} kw_scalar;

/* The nearest value of a floating-point or complex element. Others need a value that fits. */
KW_API kw_scalar kw_scalar_from_real(kw_element element, double real);

/* The value, or its real part, as the nearest double. */
KW_API double kw_scalar_real(const kw_scalar *scalar);

typedef enum kw_value_kind { KW_VALUE_SCALAR, KW_VALUE_ARRAY, KW_VALUE_POINTER } kw_value_kind;

typedef struct kw_value {
    kw_value_kind kind;
    union {
        kw_scalar scalar;
        kw_array array;
        void *pointer;
    };
    const char *name; /* what messages call it, such as its file; may be NULL */
} kw_value;

/* Makes a value for an argument of `type` from a number ("3", "-1.5e3", "true", "1+2j"), the path
 * of a .npy file, "random", "random:512x64" or, with a range, "random:512x64:0..999". `text` must
 * outlive the value, whose name it is. */
KW_API kw_error *kw_value_parse(const char *text, const kw_type *type, uint64_t seed,
                                kw_value *value);

/* The same for one argument of a function, which its errors then name. A NULL `text` means random
 * values, which differ from those of the other arguments. */
KW_API kw_error *kw_argument_parse(const kw_signature *entry, size_t index, const char *text,
                                   uint64_t seed, kw_value *value);

/* A scalar as mlir-runner prints it, or an array as nested lists; for free(). An array of more
 * than `limit` elements is shortened to its corners. */
KW_API char *kw_value_format(const kw_value *value, size_t limit);

/* Frees an array that the value owns. */
KW_API void kw_value_destroy(kw_value *value);

#endif
