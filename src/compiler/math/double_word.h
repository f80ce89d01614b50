/* Numbers of twice the precision, as the unevaluated sum of two floats. Nothing here needs an FMA,
 * and nothing guards against overflow or underflow. */
#ifndef KW_COMPILER_MATH_DOUBLE_WORD_H
#define KW_COMPILER_MATH_DOUBLE_WORD_H

#include "compiler/math/formulas.h"

typedef struct double_word {
    kw_lanes high, low;
} double_word;

/* `tail` is what a double cannot hold of the constant. */
static inline double_word double_word_constant(context m, double value, double tail) {
    double high = m->wide ? value : (float)value;
    return (double_word){kw_real(m, high), kw_real(m, value - high + tail)};
}

/* Knuth's exact sum. */
static inline double_word two_sum(context m, kw_lanes a, kw_lanes b) {
    kw_lanes sum = add(m, a, b), of_b = subtract(m, sum, a), of_a = subtract(m, sum, of_b);
    return (double_word){sum, add(m, subtract(m, a, of_a), subtract(m, b, of_b))};
}

/* Two parts that are short enough to multiply exactly. */
static inline double_word split_in_halves(context m, kw_lanes x) {
    uint64_t half = (uint64_t)1 << fraction_bits(m) / 2;
    uint64_t mask = (m->wide ? UINT64_MAX : UINT32_MAX) & ~(2 * half - 1);
    kw_lanes high =
        from_bits(m, on_bits(m, on_bits(m, bits_of(m, x), LLVMAdd, half), LLVMAnd, mask));
    return (double_word){high, subtract(m, x, high)};
}

/* The exact product: Dekker's, where there is no FMA. */
static inline double_word two_product(context m, kw_lanes a, kw_lanes b) {
    kw_lanes product = multiply(m, a, b);
    if (m->has_fma)
        return (double_word){product,
                             kw_intrinsic(m, "llvm.fma", (kw_lanes[]){a, b, negate(m, product)})};
    double_word x = split_in_halves(m, a), y = split_in_halves(m, b);
    kw_lanes lost = multiply_add(m, x.high, y.high, negate(m, product));
    lost = multiply_add(m, x.low, y.high, multiply_add(m, x.high, y.low, lost));
    return (double_word){product, multiply_add(m, x.low, y.low, lost)};
}

static inline double_word double_word_add(context m, double_word a, kw_lanes b) {
    double_word sum = two_sum(m, a.high, b);
    return (double_word){sum.high, add(m, sum.low, a.low)};
}

static inline double_word double_word_multiply(context m, double_word a, double_word b) {
    double_word product = two_product(m, a.high, b.high);
    kw_lanes low = multiply_add(m, a.high, b.low, multiply_add(m, a.low, b.high, product.low));
    return (double_word){product.high, low};
}

#endif
