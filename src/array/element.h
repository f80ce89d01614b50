/* What each element type is, and words for the shapes of arrays. */
#ifndef KW_ARRAY_ELEMENT_H
#define KW_ARRAY_ELEMENT_H

#include "base/text.h"

#include <kernwright/value.h>

/* The letters are NumPy's. */
typedef enum kw_element_family {
    KW_LOGICAL = 'b',
    KW_SIGNED = 'i',
    KW_UNSIGNED = 'u',
    KW_REAL = 'f',
    KW_COMPLEX = 'c',
} kw_element_family;

typedef struct kw_element_info {
    const char *name;
    kw_element_family family;
    uint8_t size, alignment;
} kw_element_info;

extern const kw_element_info kw_elements[KW_ELEMENT_COUNT];

static inline bool kw_element_is_integer(kw_element element) {
    return kw_elements[element].family == KW_SIGNED || kw_elements[element].family == KW_UNSIGNED;
}

/* Whether data of this element can be passed as `type` with no conversion. */
static inline bool kw_element_fits(kw_element element, const kw_type *type) {
    return element == type->element ||
           (type->signless && (unsigned)element < KW_ELEMENT_COUNT &&
            kw_element_is_integer(element) && kw_element_is_integer(type->element) &&
            kw_elements[element].size == kw_elements[type->element].size);
}

/* All of a scalar's forms begin here. */
#define KW_SCALAR_BYTES(scalar) (&(scalar)->c128)

/* Fills a dense array evenly: integers from `low` to `high`, and reals from `low` up to `high`. The
 * bounds have the array's element type; of a complex one, their real parts count. */
void kw_array_randomize_between(const kw_array *array, uint64_t seed, kw_scalar low,
                                kw_scalar high);

/* Appends "512x64 float64", or "0-d float64". */
void kw_array_describe(const kw_array *array, kw_text *text);

/* The size of a dense array of this shape. False if a size is negative, or the whole too large. */
bool kw_shape_bytes(kw_element element, int32_t rank, const int64_t *shape, size_t *bytes);

/* SplitMix64, from which random elements are drawn. */
static inline uint64_t kw_next_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

#endif
