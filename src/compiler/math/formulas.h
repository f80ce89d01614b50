/* The words in which the math functions are written.
 *
 * Each function moves its argument into a short interval, evaluates a polynomial there, and moves
 * the result back. f32 and f64 share the code and differ in their constants. NaN needs no test of
 * its own: the clamps let it through, and it reaches the result by a multiplication. */
#ifndef KW_COMPILER_MATH_FORMULAS_H
#define KW_COMPILER_MATH_FORMULAS_H

#include "compiler/math/lanes.h"
#include "compiler/math/polynomials.h"

#include <float.h>
#include <math.h>

typedef const kw_lane_builder *context;

static inline unsigned fraction_bits(context m) {
    return m->wide ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1;
}

static inline unsigned exponent_bias(context m) {
    return (m->wide ? DBL_MAX_EXP : FLT_MAX_EXP) - 1;
}

static inline kw_lanes add(context m, kw_lanes a, kw_lanes b) {
    return LLVMBuildFAdd(m->builder, a, b, "");
}

static inline kw_lanes subtract(context m, kw_lanes a, kw_lanes b) {
    return LLVMBuildFSub(m->builder, a, b, "");
}

static inline kw_lanes multiply(context m, kw_lanes a, kw_lanes b) {
    return LLVMBuildFMul(m->builder, a, b, "");
}

static inline kw_lanes divide(context m, kw_lanes a, kw_lanes b) {
    return LLVMBuildFDiv(m->builder, a, b, "");
}

static inline kw_lanes multiply_add(context m, kw_lanes a, kw_lanes b, kw_lanes c) {
    return kw_intrinsic(m, "llvm.fmuladd", (kw_lanes[]){a, b, c});
}

static inline kw_lanes negate(context m, kw_lanes x) {
    return LLVMBuildFNeg(m->builder, x, "");
}

static inline kw_lanes square_root(context m, kw_lanes x) {
    return kw_intrinsic(m, "llvm.sqrt", &x);
}

static inline kw_lanes magnitude(context m, kw_lanes x) {
    return kw_intrinsic(m, "llvm.fabs", &x);
}

static inline kw_lanes with_sign_of(context m, kw_lanes x, kw_lanes sign) {
    return kw_intrinsic(m, "llvm.copysign", (kw_lanes[]){x, sign});
}

static inline kw_lanes is(context m, kw_lanes x, LLVMRealPredicate predicate, double value) {
    return LLVMBuildFCmp(m->builder, predicate, x, kw_real(m, value), "");
}

static inline kw_lanes choose(context m, kw_lanes condition, kw_lanes yes, kw_lanes no) {
    return LLVMBuildSelect(m->builder, condition, yes, no, "");
}

static inline kw_lanes at_most(context m, kw_lanes x, double limit) {
    return choose(m, is(m, x, LLVMRealOGT, limit), kw_real(m, limit), x);
}

static inline kw_lanes clamp(context m, kw_lanes x, double low, double high) {
    return at_most(m, choose(m, is(m, x, LLVMRealOLT, low), kw_real(m, low), x), high);
}

static inline kw_lanes bits_of(context m, kw_lanes x) {
    return LLVMBuildBitCast(m->builder, x, m->whole, "");
}

static inline kw_lanes from_bits(context m, kw_lanes bits) {
    return LLVMBuildBitCast(m->builder, bits, m->real, "");
}

static inline kw_lanes on_bits(context m, kw_lanes bits, LLVMOpcode operation, uint64_t constant) {
    return LLVMBuildBinOp(m->builder, operation, bits, kw_whole(m, constant), "");
}

static inline kw_lanes combine(context m, kw_lanes a, LLVMOpcode operation, kw_lanes b) {
    return LLVMBuildBinOp(m->builder, operation, a, b, "");
}

static inline kw_lanes bits_are(context m, kw_lanes bits, LLVMIntPredicate predicate,
                                uint64_t constant) {
    return LLVMBuildICmp(m->builder, predicate, bits, kw_whole(m, constant), "");
}

static inline kw_lanes power_of_two(context m, kw_lanes biased_exponent) {
    return from_bits(m, on_bits(m, biased_exponent, LLVMShl, fraction_bits(m)));
}

static inline kw_lanes horner(context m, const kw_polynomial *p, kw_lanes x) {
    kw_lanes sum = kw_real(m, p->coefficients[p->count - 1]);
    for (int i = p->count - 2; i >= 0; i--)
        sum = multiply_add(m, sum, x, kw_real(m, p->coefficients[i]));
    return sum;
}

static inline kw_lanes evaluate(context m, const kw_polynomial both[2], kw_lanes x) {
    return horner(m, &both[m->wide], x);
}

/* A number rounded to an integer, both as a float and, plus an offset, in the low bits. */
typedef struct rounded {
    kw_lanes value, bits;
} rounded;

/* Adding a constant whose last bit is worth 1 pushes the fraction off the end. */
static inline rounded round_product(context m, kw_lanes x, double factor, unsigned offset) {
    kw_lanes shifter = kw_real(m, ldexp(1.5, fraction_bits(m)) + offset);
    kw_lanes shifted = multiply_add(m, x, kw_real(m, factor), shifter);
    return (rounded){subtract(m, shifted, shifter), bits_of(m, shifted)};
}

/* x - n c, for a constant in several parts. */
static inline kw_lanes reduce(context m, kw_lanes x, kw_lanes n, const double *parts,
                              size_t count) {
    for (size_t i = 0; i < count; i++)
        x = multiply_add(m, n, kw_real(m, -parts[i]), x);
    return x;
}

#endif
