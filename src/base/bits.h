/* Sets of up to 64 things, as masks. */
#ifndef KW_BASE_BITS_H
#define KW_BASE_BITS_H

#include <stdint.h>

#define KW_RARELY(condition) __builtin_expect(!!(condition), 0)

/* For the steps that every instruction takes, which the compiler finds too long to inline. */
#define KW_INLINE static inline __attribute__((always_inline))

/* Sets `number` to each bit of the mask as it is at the start, lowest first. */
#define KW_EACH_BIT(number, mask)                                                                  \
    for (uint64_t number##_rest = (mask), (number);                                                \
         number##_rest && ((number) = kw_lowest_bit(number##_rest), true);                         \
         number##_rest &= number##_rest - 1)

static inline uint64_t kw_bit(unsigned number) {
    return UINT64_C(1) << number;
}

/* These two need a mask that is not empty. */
static inline unsigned kw_lowest_bit(uint64_t mask) {
    return __builtin_ctzll(mask);
}

static inline unsigned kw_highest_bit(uint64_t mask) {
    return 63 ^ __builtin_clzll(mask);
}

/* The masks here hold few bits, and the baseline x86-64 has no instruction for this. */
static inline unsigned kw_count_bits(uint64_t mask) {
    unsigned count = 0;
    for (; mask; mask &= mask - 1)
        count++;
    return count;
}

static inline uint64_t kw_power_of_two_above(uint64_t value) {
    return kw_bit(kw_highest_bit(value | 1) + 1);
}

#endif
