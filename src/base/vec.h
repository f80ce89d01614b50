/* Growable arrays of any type. A zeroed one is empty.
 *
 *     KW_VEC(int) primes = {0};
 *     kw_vec_push(&primes, 2);
 *     KW_EACH (prime, &primes)
 *         use(*prime);
 *     kw_vec_destroy(&primes);
 */
#ifndef KW_BASE_VEC_H
#define KW_BASE_VEC_H

#include "base/memory.h"

#include <string.h>

#define KW_VEC(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

#define kw_vec_reserve(vec, total)                                                                 \
    ((vec)->items = kw_vec_grow((vec)->items, &(vec)->capacity, (total), sizeof *(vec)->items))

/* The item must not itself change the array. It may be a compound literal, commas and all. */
#define kw_vec_push(vec, ...)                                                                      \
    (kw_vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__),            \
     (void)(vec)->count++)

#define kw_vec_destroy(vec) (free((vec)->items), *(vec) = (__typeof__(*(vec))){0})

/* Points `item` at each element of anything that has `items` and `count`. */
#define KW_EACH(item, vec)                                                                         \
    for (__typeof__ (*(vec)->items)(*(item)) = (vec)->items;                                       \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* The same over an array that a call has just made, which is freed however the loop ends. */
#define KW_EACH_OF(item, call)                                                                     \
    for (__typeof__(call) item##_all __attribute__((cleanup(kw_vec_release))) = (call),            \
                                     *item##_once = &item##_all;                                   \
         item##_once; item##_once = NULL)                                                          \
        KW_EACH (item, &item##_all)

static inline void kw_vec_release(void *vec) {
    void *items;
    memcpy(&items, vec, sizeof items);
    free(items);
}

typedef KW_VEC(const char *) kw_strings;

__attribute__((returns_nonnull)) void *kw_vec_grow(void *items, size_t *capacity, size_t total,
                                                   size_t item_size);

#endif
