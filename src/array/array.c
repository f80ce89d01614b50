#include "array/element.h"

#include "base/error.h"
#include "base/memory.h"
#include "runtime/copy/copy.h"
#include "runtime/heap.h"

#include <inttypes.h>

enum { CACHE_LINE = 64 };

void kw_array_describe(const kw_array *array, kw_text *text) {
    for (int32_t i = 0; i < array->rank; i++)
        kw_text_printf(text, "%s%" PRId64, i ? "x" : "", array->shape[i]);
    kw_text_printf(text, "%s %s", array->rank ? "" : "0-d", kw_element_name(array->element));
}

static void set_dense_strides(kw_array *array) {
    uint64_t stride = 1;
    for (int32_t i = array->rank; i-- > 0;) {
        array->strides[i] = (int64_t)stride;
        stride *= array->shape[i];
    }
}

bool kw_shape_bytes(kw_element element, int32_t rank, const int64_t *shape, size_t *bytes) {
    ptrdiff_t size = kw_elements[element].size;
    bool empty = false;
    for (int32_t i = 0; i < rank; i++) {
        empty |= shape[i] == 0;
        if (shape[i] < 0 || __builtin_mul_overflow(size, KW_MAX(shape[i], 1), &size))
            return false;
    }
    *bytes = empty ? 0 : size;
    return true;
}

kw_array kw_array_view(kw_element element, int32_t rank, const int64_t *shape, void *data) {
    kw_array array = {element, rank, data};
    if (rank > KW_MAX_RANK)
        return array; /* which a call refuses */
    for (int32_t i = 0; i < rank; i++)
        array.shape[i] = shape[i];
    set_dense_strides(&array);
    return array;
}

kw_error *kw_array_create(kw_element element, int32_t rank, const int64_t *shape, kw_array *array) {
    if ((unsigned)element >= KW_ELEMENT_COUNT || (unsigned)rank > KW_MAX_RANK)
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "an array needs a known element type and at most %d dimensions",
                               KW_MAX_RANK);
    *array = kw_array_view(element, rank, shape, NULL);
    size_t bytes;
    if (kw_shape_bytes(element, rank, array->shape, &bytes))
        array->memory = kw_rt_malloc(bytes + CACHE_LINE);
    if (array->memory) {
        array->data = (char *)array->memory + -(uintptr_t)array->memory % CACHE_LINE;
        return NULL;
    }
    kw_text what = {0};
    kw_array_describe(array, &what);
    kw_error *error = kw_error_create(KW_ERROR_LIMIT, "cannot allocate an array of %s", what.data);
    kw_text_destroy(&what);
    return error;
}

void kw_array_destroy(kw_array *array) {
    kw_rt_recycle(array->memory);
    array->memory = array->data = NULL;
}

void kw_value_destroy(kw_value *value) {
    if (value->kind == KW_VALUE_ARRAY)
        kw_array_destroy(&value->array);
}

int64_t kw_array_count(const kw_array *array) {
    uint64_t count = 1;
    for (int32_t i = 0; i < array->rank; i++)
        count *= array->shape[i];
    return (int64_t)count;
}

bool kw_array_is_dense(const kw_array *array) {
    uint64_t stride = 1;
    for (int32_t i = array->rank; i-- > 0; stride *= array->shape[i])
        if (array->shape[i] != 1 && array->strides[i] != (int64_t)stride)
            return kw_array_count(array) == 0;
    return true;
}

void kw_array_copy(const kw_array *from, const kw_array *to) {
    kw_rt_copy(kw_element_size(from->element), from->rank, from->shape, from->data, from->strides,
               to->data, to->strides);
}

kw_error *kw_array_clone(const kw_array *array, kw_array *clone) {
    kw_array copy;
    KW_TRY(kw_array_create(array->element, array->rank, array->shape, &copy));
    kw_array_copy(array, &copy);
    *clone = copy;
    return NULL;
}

/* One of the multiples of 2^-digits in [-1, 1), so that narrowing does not round it. */
static double random_real(uint64_t *state, int digits) {
    return (double)((int64_t)kw_next_random(state) >> (63 - digits)) / (double)(1ULL << digits);
}

void kw_array_randomize(const kw_array *array, uint64_t seed) {
    kw_element element = array->element;
    int64_t count = kw_array_count(array) * (kw_elements[element].family == KW_COMPLEX ? 2 : 1);
    uint64_t state = kw_next_random(&seed);
    size_t size = kw_elements[element].size;
    for (int64_t i = 0; i < count; i++) {
        if (element == KW_F32 || element == KW_C64) {
            ((float *)array->data)[i] = (float)random_real(&state, 24);
        } else if (element == KW_F64 || element == KW_C128) {
            ((double *)array->data)[i] = random_real(&state, 53);
        } else if (kw_elements[element].family == KW_REAL) {
            double real = random_real(&state, element == KW_F16 ? 11 : 8);
            ((uint16_t *)array->data)[i] = kw_scalar_from_real(element, real).u16;
        } else {
            uint64_t bits = kw_next_random(&state),
                     value = element == KW_BOOL ? bits & 1 : 1 + bits % 9;
            memcpy((char *)array->data + i * size, &value, size);
        }
    }
}

void kw_array_randomize_between(const kw_array *array, uint64_t seed, kw_scalar low,
                                kw_scalar high) {
    kw_element_family family = kw_elements[array->element].family;
    kw_element part = array->element == KW_C64    ? KW_F32
                      : array->element == KW_C128 ? KW_F64
                                                  : array->element;
    int64_t count = kw_array_count(array) * (family == KW_COMPLEX ? 2 : 1);
    uint64_t state = kw_next_random(&seed), span = high.u64 - low.u64 + 1;
    double least = kw_scalar_real(&low), bound = kw_scalar_real(&high);
    size_t size = kw_elements[part].size;
    for (int64_t i = 0; i < count; i++) {
        kw_scalar number = {part};
        if (family == KW_REAL || family == KW_COMPLEX) {
            double share = (random_real(&state, 52) + 1) / 2;
            number = kw_scalar_from_real(part, least * (1 - share) + bound * share);
            if (kw_scalar_real(&number) >= bound || kw_scalar_real(&number) < least)
                number = kw_scalar_from_real(part, least); /* it was rounded out of the range */
        } else {
            number.u64 = span ? low.u64 + kw_next_random(&state) % span : kw_next_random(&state);
        }
        memcpy((char *)array->data + i * size, &number.u64, size);
    }
}
