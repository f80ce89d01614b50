/* Circular functions and their inverses. */
#include "compiler/math/functions.h"

#include "compiler/math/formulas.h"

static const struct format {
    double pi[3];
    double largest_angle; /* that those parts reduce accurately */
} formats[2] = {
    {{0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49}, 0x1p17},
    {{0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109}, 0x1p23},
};

/* r + r^3 P(r^2) */
static kw_lanes odd_series(context m, const kw_polynomial both[2], kw_lanes r) {
    kw_lanes z = multiply(m, r, r);
    return multiply_add(m, multiply(m, r, z), evaluate(m, both, z), r);
}

/* sin(x - turns pi), negated where `parity` is odd. */
static kw_lanes reduced_sin(context m, kw_lanes x, kw_lanes turns, kw_lanes parity) {
    kw_lanes y = odd_series(m, kw_sin_polynomials, reduce(m, x, turns, formats[m->wide].pi, 3));
    kw_lanes sign = on_bits(m, parity, LLVMShl, m->wide ? 63 : 31);
    return from_bits(m, LLVMBuildXor(m->builder, bits_of(m, y), sign, ""));
}

/* Reducing a huge angle takes hundreds of bits of pi, so libm does those. Each lane's result still
 * depends on that lane alone. */
static kw_lanes unless_huge(context m, kw_lanes x, kw_lanes y, const char *exact) {
    LLVMBuilderRef b = m->builder;
    kw_lanes huge = is(m, magnitude(m, x), LLVMRealOGT, formats[m->wide].largest_angle);
    LLVMContextRef llvm = LLVMGetModuleContext(m->module);
    LLVMBasicBlockRef usual = LLVMGetInsertBlock(b);
    LLVMBasicBlockRef rare =
        LLVMAppendBasicBlockInContext(llvm, LLVMGetBasicBlockParent(usual), "huge");
    LLVMBasicBlockRef done =
        LLVMAppendBasicBlockInContext(llvm, LLVMGetBasicBlockParent(usual), "done");
    kw_lanes any = kw_intrinsic(m, "llvm.vector.reduce.or", &huge);
    LLVMBuildCondBr(
        b, kw_intrinsic(m, "llvm.expect", (kw_lanes[]){any, LLVMConstNull(LLVMTypeOf(any))}), rare,
        done);
    LLVMPositionBuilderAtEnd(b, rare);
    kw_lanes mended = choose(m, huge, kw_intrinsic(m, exact, &x), y);
    LLVMBuildBr(b, done);
    LLVMPositionBuilderAtEnd(b, done);
    kw_lanes result = LLVMBuildPhi(b, m->real, "");
    LLVMAddIncoming(result, (kw_lanes[]){y, mended}, (LLVMBasicBlockRef[]){usual, rare}, 2);
    return result;
}

static unsigned word_bits(context m) {
    return m->wide ? 64 : 32;
}

/* The `nth` word of 1 / pi, of which two come before the binary point. */
static kw_lanes word_of_inverse_pi(context m, unsigned nth) {
    static const uint64_t bits[] = {
        0x517cc1b727220a94, 0xfe13abe8fa9a6ee0, 0x6db14acc9e21c820, 0xff28b1d5ef5de2b0,
        0xdb92371d2126e970, 0x0324977504e8c90e, 0x7f0ef58e5894d39f, 0x74411afa975da242,
        0x74ce38135a2fbf20, 0x9cc8eb1cc1a99cfa, 0x4e422fc5defc941d, 0x8ffc4bffef02cc07,
        0xf79788c5ad05368f, 0xb69b3f6793e584db, 0xa7a31fb34f2ff516, 0xba93dd63f5f2f8bd,
        0x9e839cfbc5294975, 0x35fdafd88fc6ae84, 0x2b0198237e3db5d5,
    };
    if (nth < 2)
        return kw_whole(m, 0);
    nth -= 2;
    return kw_whole(m, m->wide ? bits[nth] : (uint32_t)(bits[nth / 2] >> (nth % 2 ? 0 : 32)));
}

/* Three words of 1 / pi, from the bit `offset` on. A device may have no fast table, so each bit of
 * the offset chooses whether the words move up. */
static void window_of_inverse_pi(context m, kw_lanes offset, kw_lanes window[3]) {
    enum { MOST_WORDS = 21 };
    unsigned width = word_bits(m), count = m->wide ? MOST_WORDS : 9;
    kw_lanes words[MOST_WORDS];
    for (unsigned i = 0; i < count; i++)
        words[i] = word_of_inverse_pi(m, i);
    for (unsigned step = m->wide ? 16 : 4; step; step /= 2) {
        kw_lanes moves = bits_are(m, on_bits(m, offset, LLVMAnd, step * width), LLVMIntNE, 0);
        for (unsigned i = 0; i < step + 3 && i + step < count; i++)
            words[i] = choose(m, moves, words[i + step], words[i]);
    }
    kw_lanes up = on_bits(m, offset, LLVMAnd, width - 1), down = on_bits(m, up, LLVMXor, width - 1);
    for (unsigned i = 0; i < 3; i++)
        window[i] = combine(m, combine(m, words[i], LLVMShl, up), LLVMOr,
                            combine(m, on_bits(m, words[i + 1], LLVMLShr, 1), LLVMLShr, down));
}

static kw_lanes high_word_of_product(context m, kw_lanes a, kw_lanes b) {
    unsigned half = word_bits(m) / 2;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    kw_lanes a0 = on_bits(m, a, LLVMAnd, mask), a1 = on_bits(m, a, LLVMLShr, half);
    kw_lanes b0 = on_bits(m, b, LLVMAnd, mask), b1 = on_bits(m, b, LLVMLShr, half);
    kw_lanes first = combine(m, combine(m, a1, LLVMMul, b0), LLVMAdd,
                             on_bits(m, combine(m, a0, LLVMMul, b0), LLVMLShr, half));
    kw_lanes second =
        combine(m, combine(m, a0, LLVMMul, b1), LLVMAdd, on_bits(m, first, LLVMAnd, mask));
    kw_lanes carries =
        combine(m, on_bits(m, first, LLVMLShr, half), LLVMAdd, on_bits(m, second, LLVMLShr, half));
    return combine(m, combine(m, a1, LLVMMul, b1), LLVMAdd, carries);
}

/* An angle as a fraction of the whole circle, in two words of fixed point. */
typedef struct phase {
    kw_lanes high, low;
} phase;

/* Payne and Hanek's reduction of |x|: the bits of 1 / pi before the window would add only whole
 * circles, and those after it too little. A tiny x is taken for a less tiny one. */
static phase phase_of(context m, kw_lanes x) {
    uint64_t unit = (uint64_t)1 << fraction_bits(m);
    unsigned least = exponent_bias(m) + fraction_bits(m) + 1 - 2 * word_bits(m);
    kw_lanes bits = bits_of(m, magnitude(m, x)), window[3];
    kw_lanes significand = on_bits(m, on_bits(m, bits, LLVMAnd, unit - 1), LLVMAdd, unit);
    kw_lanes offset = on_bits(m, on_bits(m, bits, LLVMLShr, fraction_bits(m)), LLVMSub, least);
    window_of_inverse_pi(m, choose(m, bits_are(m, offset, LLVMIntSLT, 0), kw_whole(m, 0), offset),
                         window);

    kw_lanes middle = combine(m, significand, LLVMMul, window[1]);
    kw_lanes low = combine(m, middle, LLVMAdd, high_word_of_product(m, significand, window[2]));
    kw_lanes high = combine(m, combine(m, significand, LLVMMul, window[0]), LLVMAdd,
                            high_word_of_product(m, significand, window[1]));
    kw_lanes carries = LLVMBuildICmp(m->builder, LLVMIntULT, low, middle, "");
    return (phase){choose(m, carries, on_bits(m, high, LLVMAdd, 1), high), low};
}

/* sin(|x| + quarters pi / 2). Folding the phase into the first quarter leaves two positive words,
 * whose sum cancels nothing. */
static kw_lanes sin_by_phase(context m, kw_lanes x, uint64_t quarters) {
    unsigned width = word_bits(m);
    uint64_t quarter = (uint64_t)1 << (width - 2);
    phase p = phase_of(m, x);
    p.high = on_bits(m, p.high, LLVMAdd, quarters * quarter);
    kw_lanes falling = on_bits(m, on_bits(m, p.high, LLVMShl, 1), LLVMAShr, width - 1);
    kw_lanes high = on_bits(m, combine(m, p.high, LLVMXor, falling), LLVMAnd, quarter - 1);
    kw_lanes low = on_bits(m, combine(m, p.low, LLVMXor, falling), LLVMLShr, 1);
    kw_lanes steps = multiply_add(m, LLVMBuildSIToFP(m->builder, low, m->real, ""),
                                  kw_real(m, ldexp(2, -(int)width)),
                                  LLVMBuildSIToFP(m->builder, high, m->real, ""));
    kw_lanes r = multiply(m, steps, kw_real(m, M_PI_2 / (double)quarter));
    kw_lanes y = at_most(m, odd_series(m, kw_sin_polynomials, r), 1);
    y = choose(m, is(m, r, LLVMRealOGE, M_PI_2 - ldexp(1, -(int)fraction_bits(m) / 2 - 1)),
               kw_real(m, 1), y);
    y = choose(m, bits_are(m, p.high, LLVMIntSLT, 0), negate(m, y), y);
    return choose(m, is(m, magnitude(m, x), LLVMRealOLT, INFINITY), y, kw_real(m, NAN));
}

static kw_lanes device_sin(context m, kw_lanes x) {
    kw_lanes y = sin_by_phase(m, x, 0);
    y = choose(m, is(m, x, LLVMRealOLT, 0), negate(m, y), y);
    return choose(m, is(m, magnitude(m, x), LLVMRealOLT, 0x1p-27), x, y);
}

static kw_lanes build_sin(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0];
    if (m->on_device)
        return device_sin(m, x);
    rounded n = round_product(m, x, M_1_PI, 0);
    kw_lanes y = choose(m, is(m, x, LLVMRealOEQ, 0), x, reduced_sin(m, x, n.value, n.bits));
    return unless_huge(m, x, y, "llvm.sin");
}

static kw_lanes build_cos(context m, const kw_lanes *operands) {
    if (m->on_device)
        return sin_by_phase(m, operands[0], 1);
    kw_lanes x = magnitude(m, operands[0]);
    rounded n = round_product(m, add(m, x, kw_real(m, M_PI_2)), M_1_PI, 0);
    return unless_huge(m, x, reduced_sin(m, x, subtract(m, n.value, kw_real(m, 0.5)), n.bits),
                       "llvm.cos");
}

static kw_lanes build_tan(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0];
    if (m->on_device)
        return divide(m, device_sin(m, x), sin_by_phase(m, x, 1));
    rounded n = round_product(m, x, M_2_PI, 0);
    kw_lanes r = reduce(m, x, multiply(m, n.value, kw_real(m, 0.5)), formats[m->wide].pi, 3);
    kw_lanes y = odd_series(m, kw_tan_polynomials, r);
    kw_lanes odd =
        LLVMBuildICmp(m->builder, LLVMIntNE, on_bits(m, n.bits, LLVMAnd, 1), kw_whole(m, 0), "");
    y = choose(m, odd, divide(m, kw_real(m, -1), y), y);
    return unless_huge(m, x, choose(m, is(m, x, LLVMRealOEQ, 0), x, y), "llvm.tan");
}

/* turns pi - angle, where `condition` holds, and elsewhere the angle. */
static kw_lanes reflect(context m, kw_lanes condition, double turns, kw_lanes angle) {
    const double *pi = formats[m->wide].pi;
    kw_lanes rest = subtract(m, kw_real(m, turns * pi[1]), angle);
    return choose(m, condition, add(m, rest, kw_real(m, turns * pi[0])), angle);
}

static kw_lanes build_atan(context m, const kw_lanes *operands) {
    kw_lanes x = magnitude(m, operands[0]), steep = is(m, x, LLVMRealOGT, 1);
    kw_lanes slope = choose(m, steep, divide(m, kw_real(m, 1), x), x);
    return with_sign_of(m, reflect(m, steep, 0.5, odd_series(m, kw_atan_polynomials, slope)),
                        operands[0]);
}

static kw_lanes build_atan2(context m, const kw_lanes *operands) {
    LLVMBuilderRef b = m->builder;
    kw_lanes y = magnitude(m, operands[0]), x = magnitude(m, operands[1]);
    kw_lanes steep = LLVMBuildFCmp(b, LLVMRealOGT, y, x, "");
    kw_lanes slope = divide(m, choose(m, steep, x, y), choose(m, steep, y, x));
    kw_lanes diagonal = choose(m, is(m, x, LLVMRealOEQ, 0), x, kw_real(m, 1));
    slope = choose(m, LLVMBuildFCmp(b, LLVMRealOEQ, y, x, ""), diagonal, slope);
    kw_lanes angle = reflect(m, steep, 0.5, odd_series(m, kw_atan_polynomials, slope));
    kw_lanes backwards = LLVMBuildICmp(b, LLVMIntSLT, bits_of(m, operands[1]), kw_whole(m, 0), "");
    return with_sign_of(m, reflect(m, backwards, 1, angle), operands[0]);
}

/* asin |x| where `far` does not hold, and acos |x| where it does. */
static kw_lanes nearer_arc(context m, kw_lanes x, kw_lanes far) {
    kw_lanes size = magnitude(m, x);
    kw_lanes half_chord = square_root(m, multiply_add(m, size, kw_real(m, -0.5), kw_real(m, 0.5)));
    kw_lanes arc = odd_series(m, kw_asin_polynomials, choose(m, far, half_chord, size));
    return choose(m, far, add(m, arc, arc), arc);
}

static kw_lanes build_asin(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0], far = is(m, magnitude(m, x), LLVMRealOGT, 0.5);
    return with_sign_of(m, reflect(m, far, 0.5, nearer_arc(m, x, far)), x);
}

static kw_lanes build_acos(context m, const kw_lanes *operands) {
    kw_lanes x = operands[0], far = is(m, magnitude(m, x), LLVMRealOGT, 0.5);
    kw_lanes arc = reflect(m, LLVMBuildNot(m->builder, far, ""), 0.5, nearer_arc(m, x, far));
    return reflect(m, is(m, x, LLVMRealOLT, 0), 1, arc);
}

const kw_math_function kw_trigonometry[] = {
    {"sin", build_sin, KW_MATH_BRANCHES | KW_MATH_NEEDS_FMA},
    {"cos", build_cos, KW_MATH_BRANCHES | KW_MATH_NEEDS_FMA},
    {"tan", build_tan, KW_MATH_BRANCHES | KW_MATH_NEEDS_FMA},
    {"asin", build_asin},
    {"acos", build_acos},
    {"atan", build_atan},
    {"atan2", build_atan2},
    {NULL},
};
