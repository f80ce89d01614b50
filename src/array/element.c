#include "array/element.h"

#include "runtime/helpers/half.h"

const kw_element_info kw_elements[KW_ELEMENT_COUNT] = {
    [KW_BOOL] = {"bool", KW_LOGICAL, 1, 1},        [KW_I8] = {"int8", KW_SIGNED, 1, 1},
    [KW_I16] = {"int16", KW_SIGNED, 2, 2},         [KW_I32] = {"int32", KW_SIGNED, 4, 4},
    [KW_I64] = {"int64", KW_SIGNED, 8, 8},         [KW_U8] = {"uint8", KW_UNSIGNED, 1, 1},
    [KW_U16] = {"uint16", KW_UNSIGNED, 2, 2},      [KW_U32] = {"uint32", KW_UNSIGNED, 4, 4},
    [KW_U64] = {"uint64", KW_UNSIGNED, 8, 8},      [KW_F16] = {"float16", KW_REAL, 2, 2},
    [KW_BF16] = {"bfloat16", KW_REAL, 2, 2},       [KW_F32] = {"float32", KW_REAL, 4, 4},
    [KW_F64] = {"float64", KW_REAL, 8, 8},         [KW_C64] = {"complex64", KW_COMPLEX, 8, 4},
    [KW_C128] = {"complex128", KW_COMPLEX, 16, 8},
};

size_t kw_element_size(kw_element element) {
    return (unsigned)element < KW_ELEMENT_COUNT ? kw_elements[element].size : 0;
}

const char *kw_element_name(kw_element element) {
    return (unsigned)element < KW_ELEMENT_COUNT ? kw_elements[element].name : "unknown elements";
}

/* Our machines are little-endian, so a narrow integer is the start of a wide one. */
kw_scalar kw_scalar_from_real(kw_element element, double real) {
    kw_scalar scalar = {element, .c128 = {0}};
    if (element == KW_F16)
        scalar.u16 = kw_rt_f16_from_double(real);
    else if (element == KW_BF16)
        scalar.u16 = kw_rt_bf16_from_double(real);
    else if (element == KW_F32 || element == KW_C64)
        scalar.f32 = (float)real;
    else if (element == KW_F64 || element == KW_C128)
        scalar.f64 = real;
    else if (element == KW_BOOL)
        scalar.boolean = real != 0;
    else
        scalar.u64 = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    return scalar;
}

double kw_scalar_real(const kw_scalar *scalar) {
    switch (scalar->element) {
    case KW_BOOL:
        return scalar->u8 != 0;
    case KW_U8:
        return scalar->u8;
    case KW_U16:
        return scalar->u16;
    case KW_U32:
        return scalar->u32;
    case KW_U64:
        return (double)scalar->u64;
    case KW_I8:
        return scalar->i8;
    case KW_I16:
        return scalar->i16;
    case KW_I32:
        return scalar->i32;
    case KW_I64:
        return (double)scalar->i64;
    case KW_F16:
        return kw_rt_f16_to_float(scalar->u16);
    case KW_BF16:
        return kw_rt_bf16_to_float(scalar->u16);
    case KW_F32:
    case KW_C64:
        return scalar->f32;
    default:
        return scalar->f64;
    }
}
