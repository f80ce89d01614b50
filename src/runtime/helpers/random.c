/* MLIR's random numbers, shuffle and sort. A seeded program must draw here what it draws under
 * mlir-runner, so the generator is MT19937, and ranges and shuffles use its output as libstdc++
 * does. */
#include "runtime/helpers/memref.h"
#include "runtime/symbols.h"

#include <stdlib.h>

enum { STATE_WORDS = 624, TWIST_DISTANCE = 397 };

typedef struct twister {
    uint32_t state[STATE_WORDS];
    uint32_t next;
} twister;

static twister *twister_create(uint64_t seed) {
    twister *random = calloc(1, sizeof *random);
    for (uint32_t i = 0, word = seed; random && i < STATE_WORDS; i++) {
        random->state[i] = word;
        word = 1812433253U * (word ^ word >> 30) + i + 1;
    }
    return random;
}

static void twister_destroy(twister *random) {
    free(random);
}

static uint32_t draw_word(twister *random) {
    uint32_t *state = random->state, i = random->next;
    random->next = (i + 1) % STATE_WORDS;
    uint32_t joined = (state[i] & 0x80000000) | (state[random->next] & 0x7fffffff);
    state[i] = state[(i + TWIST_DISTANCE) % STATE_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908b0df;

    uint32_t word = state[i] ^ state[i] >> 11;
    word ^= word << 7 & 0x9d2c5680;
    word ^= word << 15 & 0xefc60000;
    return word ^ word >> 18;
}

/* From 0 to `most`, inclusive: Lemire's multiplication within a word, and rejection beyond. */
static uint64_t draw(twister *random, uint64_t most) {
    uint64_t drawn;
    if (most > UINT32_MAX) {
        do {
            drawn = draw(random, most >> 32) << 32;
            drawn += draw_word(random);
        } while (drawn > most);
        return drawn;
    }
    uint64_t range = most + 1, biased = (1ULL << 32) % range;
    do
        drawn = draw_word(random) * range;
    while ((uint32_t)drawn < biased);
    return drawn >> 32;
}

static void insert(uint64_t *order, uint64_t value, uint64_t place) {
    order[value] = order[place];
    order[place] = value;
}

/* Fills the array with a permutation. Where one word is enough, it places two values at a time. */
static void shuffle(kw_rt_memref *array, twister *random) {
    uint64_t *order = (uint64_t *)kw_rt_memref_data(array, sizeof *order);
    uint64_t count = array->extents[0];
    if (count)
        order[0] = 0;
    for (uint64_t i = 1; i < count; i++) {
        if (count > UINT16_MAX || (count - i) % 2) {
            insert(order, i, draw(random, i));
        } else {
            uint64_t both = draw(random, (i + 1) * (i + 2) - 1);
            insert(order, i, both / (i + 2));
            insert(order, i + 1, both % (i + 2));
            i++;
        }
    }
}

#define DEFINE_SORT(T)                                                                             \
    static int compare_##T(const void *a, const void *b) {                                         \
        return (*(const T *)a > *(const T *)b) - (*(const T *)a < *(const T *)b);                  \
    }                                                                                              \
    static void sort_##T(uint64_t count, kw_rt_memref *array) {                                    \
        qsort(kw_rt_memref_data(array, sizeof(T)), count, sizeof(T), compare_##T);                 \
    }

DEFINE_SORT(int64_t)
DEFINE_SORT(float)
DEFINE_SORT(double)

#define HELPERS(X)                                                                                 \
    X(rtsrand, twister_create)                                                                     \
    X(rtrand, draw)                                                                                \
    X(rtdrand, twister_destroy)                                                                    \
    X(_mlir_ciface_shuffle, shuffle)                                                               \
    X(_mlir_ciface_stdSortI64, sort_int64_t)                                                       \
    X(_mlir_ciface_stdSortF32, sort_float)                                                         \
    X(_mlir_ciface_stdSortF64, sort_double)
KW_RT_HELPERS(kw_rt_random_helpers, HELPERS)
