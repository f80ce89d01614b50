/* Replaces the `math` dialect, lane by lane: with one instruction where Vulkan has one that is
 * exact enough, and otherwise with arithmetic. */
#include "compiler/gpu/legalize/kernel.h"

#include <float.h>
#include <math.h>

static const struct {
    const char *names, *instruction;
    bool is_rough; /* only --fast-math takes it, and only for f32 */
} instructions[] = {
    {"math.absf", "spirv.GL.FAbs"},     {"math.absi", "spirv.GL.SAbs"},
    {"math.floor", "spirv.GL.Floor"},   {"math.ceil", "spirv.GL.Ceil"},
    {"math.sqrt", "spirv.GL.Sqrt"},     {"math.rsqrt", "spirv.GL.InverseSqrt"},
    {"math.exp", "spirv.GL.Exp", true}, {"math.fma vector.fma", "spirv.GL.Fma", true},
};

/* The low bits of a pattern, as a constant of `like`'s type. */
static MlirValue pattern(kw_builder *b, MlirValue like, uint64_t bits) {
    MlirType type = mlirValueGetType(like);
    unsigned spare = 64 - kw_bits_of(type);
    return kw_build_int(b, type, (int64_t)(bits << spare) >> spare);
}

/* Vulkan counts bits only in integers of 32. This adds neighbouring fields of 1, 2, 4... bits. */
static MlirValue count_ones(kw_builder *b, const MlirValue *operands) {
    MlirValue x = operands[0];
    for (unsigned width = 1; width < kw_bits_of(mlirValueGetType(x)); width *= 2) {
        MlirValue mask = pattern(b, x, UINT64_MAX / (((uint64_t)1 << width) + 1));
        MlirValue high = kw_apply(b, "arith.shrui", x, pattern(b, x, width));
        x = kw_plus(b, kw_apply(b, "arith.andi", x, mask), kw_apply(b, "arith.andi", high, mask));
    }
    return x;
}

static MlirValue count_leading_zeros(kw_builder *b, const MlirValue *operands) {
    MlirValue x = operands[0];
    for (unsigned width = 1; width < kw_bits_of(mlirValueGetType(x)); width *= 2)
        x = kw_apply(b, "arith.ori", x, kw_apply(b, "arith.shrui", x, pattern(b, x, width)));
    x = kw_apply(b, "arith.xori", x, pattern(b, x, UINT64_MAX));
    return count_ones(b, &x);
}

static MlirValue count_trailing_zeros(kw_builder *b, const MlirValue *operands) {
    MlirValue x = operands[0], ones = pattern(b, x, UINT64_MAX);
    x = kw_apply(b, "arith.andi", kw_apply(b, "arith.xori", x, ones), kw_plus(b, x, ones));
    return count_ones(b, &x);
}

/* By squaring. A negative power is 0, except of 1 and -1, where its bits give the answer anyway. */
static MlirValue integer_power(kw_builder *b, const MlirValue *operands) {
    MlirValue x = operands[0], n = operands[1], zero = pattern(b, x, 0), one = pattern(b, x, 1);
    MlirValue power = one, square = x;
    for (unsigned bit = 0; bit < kw_bits_of(mlirValueGetType(x)); bit++) {
        MlirValue set = kw_apply(b, "arith.andi", n, pattern(b, n, (uint64_t)1 << bit));
        power =
            kw_select(b, kw_build_compare(b, "ne", set, zero), kw_times(b, power, square), power);
        square = kw_times(b, square, square);
    }
    MlirValue shrinks = kw_build_compare(b, "ugt", kw_plus(b, x, one), pattern(b, x, 2));
    return kw_select(b, kw_apply(b, "arith.andi", kw_build_compare(b, "slt", n, zero), shrinks),
                     zero, power);
}

/* The exponent's last bit gives the sign, and a large one loses it on the way to a float. */
static MlirValue whole_power(kw_builder *b, MlirValue x, MlirValue n) {
    MlirValue size = kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(x));
    MlirValue y = kw_convert(b, "arith.sitofp", mlirValueGetType(x), n);
    MlirValue power = kw_build_formula(b, "powf", KW_VALUES(size, y));
    MlirValue odd = kw_convert(b, "arith.trunci", kw_int_type(b, 1), n);
    return kw_select(b, odd, kw_build_formula(b, "copysign", KW_VALUES(power, x)), power);
}

/* A small whole power is a few products, and exact where they are. */
static MlirValue real_power(kw_builder *b, const MlirValue *operands) {
    MlirValue x = operands[0], y = operands[1], plain = y;
    plain = kw_look_through(plain, "arith.extf");
    double n = 0;
    int64_t whole;
    if (!kw_constant_float(plain, &n) && kw_constant_int(plain, &whole))
        n = (double)whole;
    if (n >= 1 && n <= 8 && n == floor(n)) {
        MlirValue product = x;
        for (int i = 1; i < (int)n; i++)
            product = kw_apply(b, "arith.mulf", product, x);
        return product;
    }
    return mlirTypeIsAFloat(mlirValueGetType(y)) ? kw_build_formula(b, "powf", KW_VALUES(x, y))
                                                 : whole_power(b, x, y);
}

static int fraction_bits(MlirType type) {
    return (mlirTypeIsAF64(type) ? DBL_MANT_DIG : FLT_MANT_DIG) - 1;
}

/* Vulkan lets its own round twice, so the kernel tries whether this device's does. */
static MlirValue fused_multiply_add(kw_builder *b, const MlirValue *operands) {
    MlirType type = mlirValueGetType(operands[0]);
    MlirValue fuses = kw_build_fusing_test(b, type), result;
    kw_scope choice = kw_open_choice(b, kw_when(fuses), type, (kw_carried){&result, 1});
    result = kw_build_exact(b, "spirv.GL.Fma", (kw_values){operands, 3});
    kw_otherwise(b, &choice);
    result = kw_build_formula(b, "fma", (kw_values){operands, 3});
    kw_close(b, &choice);
    return result;
}

static MlirValue size_is(kw_builder *b, MlirValue x, const char *predicate, double bound) {
    return kw_build_compare(b, predicate, kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(x)),
                            kw_build_float(b, mlirValueGetType(x), bound));
}

/* Vulkan's own is x - y trunc(x / y), which is far out when the quotient is large or nearly whole.
 * This divides the significands as integers, a few bits a round, so subnormal numbers are right
 * even where arithmetic would flush them. */
static MlirValue real_remainder(kw_builder *b, const MlirValue *operands) {
    MlirType type = mlirValueGetType(operands[0]), bits = kw_integers_like(type, 0);
    int fraction = fraction_bits(type), spare = kw_bits_of(type) - fraction - 1;
    int64_t unit = (int64_t)1 << fraction, infinity = (((int64_t)1 << spare) - 1) * unit;
    MlirValue one = kw_build_int(b, bits, 1), sizes[2], exponents[2], significands[2];
    for (int i = 0; i < 2; i++) {
        sizes[i] =
            kw_with_number(b, "arith.andi", kw_convert(b, "arith.bitcast", bits, operands[i]),
                           infinity + (unit - 1));
        MlirValue field = kw_with_number(b, "arith.shrui", sizes[i], fraction);
        exponents[i] = kw_minus(b, kw_apply(b, "arith.maxui", field, one), one);
        significands[i] =
            kw_minus(b, sizes[i], kw_with_number(b, "arith.shli", exponents[i], fraction));
    }
    MlirValue divisor = kw_apply(b, "arith.maxui", significands[1], one);
    MlirValue gap = kw_with_number(b, "arith.maxsi", kw_minus(b, exponents[0], exponents[1]), 0);
    MlirValue rest = kw_apply(b, "arith.remui", significands[0], divisor);
    kw_scope loop = kw_open_for(b, gap, kw_build_int(b, bits, spare), (kw_carried){&rest, 1});
    MlirValue shift = kw_with_number(b, "arith.minui", kw_minus(b, gap, loop.index.value), spare);
    rest = kw_apply(b, "arith.remui", kw_apply(b, "arith.shli", rest, shift), divisor);
    kw_close(b, &loop);

    MlirValue lift = kw_with_number(b, "arith.subi", count_leading_zeros(b, &rest), spare);
    lift = kw_apply(b, "arith.minui", lift, exponents[1]);
    MlirValue size =
        kw_plus(b, kw_apply(b, "arith.shli", rest, lift),
                kw_with_number(b, "arith.shli", kw_minus(b, exponents[1], lift), fraction));
    size = kw_select(b, kw_build_compare(b, "ult", rest, one), rest, size);
    size = kw_select(b, kw_build_compare(b, "ult", sizes[0], sizes[1]), sizes[0], size);
    MlirValue limit = kw_build_int(b, bits, infinity);
    MlirValue defined = kw_apply(b, "arith.andi", kw_build_compare(b, "ult", sizes[0], limit),
                                 kw_build_compare(b, "ult", kw_minus(b, sizes[1], one), limit));
    MlirValue result = kw_convert(b, "arith.bitcast", type, size);
    return kw_select(b, defined, kw_build_formula(b, "copysign", KW_VALUES(result, operands[0])),
                     kw_build_float(b, type, NAN));
}

static MlirValue is_nan(kw_builder *b, const MlirValue *operands) {
    return kw_build_compare(b, "uno", operands[0], operands[0]);
}

static MlirValue is_infinite(kw_builder *b, const MlirValue *operands) {
    return size_is(b, operands[0], "oeq", INFINITY);
}

static MlirValue is_finite(kw_builder *b, const MlirValue *operands) {
    return size_is(b, operands[0], "olt", INFINITY);
}

static const struct {
    const char *names;
    MlirValue (*build)(kw_builder *b, const MlirValue *operands);
} formulas[] = {
    {"math.ctpop", count_ones},           {"math.ctlz", count_leading_zeros},
    {"math.cttz", count_trailing_zeros},  {"math.ipowi", integer_power},
    {"math.powf math.fpowi", real_power}, {"math.fma vector.fma", fused_multiply_add},
    {"arith.remf", real_remainder},       {"math.isnan", is_nan},
    {"math.isinf", is_infinite},          {"math.isfinite", is_finite},
};

/* Null if there is no way. */
static MlirValue build_scalar(const kw_gpu_kernel *kernel, kw_builder *b, MlirOperation op,
                              intptr_t result, kw_values operands) {
    bool may_be_rough =
        kernel->unit->options->fast_math && mlirTypeIsAF32(mlirValueGetType(operands.items[0]));
    for (size_t i = 0; i < KW_COUNT(instructions); i++)
        if (kw_op_is(op, instructions[i].names) && (may_be_rough || !instructions[i].is_rough))
            return kw_build_same(b, instructions[i].instruction, operands);
    for (size_t i = 0; i < KW_COUNT(formulas); i++)
        if (kw_op_is(op, formulas[i].names))
            return formulas[i].build(b, operands.items);
    const char *name =
        kw_op_is(op, "math.sincos") ? (result ? "cos" : "sin") : kw_op_name(op) + strlen("math.");
    return kw_build_formula(b, name, operands);
}

/* The formulas for integers need to know their width. */
static MlirValue build_lane(const kw_gpu_kernel *kernel, kw_builder *b, MlirOperation op,
                            intptr_t result, MlirValue *operands) {
    MlirType type = kw_element_of(kw_result_type(op, result));
    size_t arity = mlirOperationGetNumOperands(op);
    if (!mlirTypeIsAIndex(type))
        return build_scalar(kernel, b, op, result, (kw_values){operands, arity});
    for (size_t i = 0; i < arity; i++)
        operands[i] = kw_convert(b, "arith.index_cast", kw_integers_like(type, 0), operands[i]);
    return kw_convert(b, "arith.index_cast", type,
                      build_scalar(kernel, b, op, result, (kw_values){operands, arity}));
}

static MlirValue build_result(const kw_gpu_kernel *kernel, MlirOperation op, intptr_t result) {
    kw_builder b = kw_build_before(op);
    MlirType type = kw_result_type(op, result);
    bool is_vector = mlirTypeIsAVector(type);
    int64_t count = !is_vector                         ? 1
                    : mlirShapedTypeGetRank(type) == 1 ? mlirShapedTypeGetDimSize(type, 0)
                                                       : 0;
    if (!count || count > KW_MAX_LANES)
        return (MlirValue){0};
    MlirValue lanes[KW_MAX_LANES], operands[3] = {0};
    intptr_t arity = mlirOperationGetNumOperands(op);
    for (int64_t lane = 0; lane < count; lane++) {
        for (intptr_t i = 0; i < arity; i++) {
            MlirValue operand = kw_operand(op, i);
            operands[i] = is_vector ? kw_lane(&b, operand, lane) : operand;
        }
        if (!(lanes[lane] = build_lane(kernel, &b, op, result, operands)).ptr)
            return (MlirValue){0};
    }
    return is_vector ? kw_build_typed(&b, "vector.from_elements", type, (kw_values){lanes, count})
                     : lanes[0];
}

kw_error *kw_kernel_expand_math(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, KW_MATH_OPS) {
        /* A nest's own sums of products may be rounded either way. */
        if (kernel->origin == KW_FROM_NESTS && kw_op_is(*op, "vector.fma"))
            continue;
        kw_widen(*op, kw_is_half);
        MlirValue results[2];
        intptr_t count = mlirOperationGetNumResults(*op);
        for (intptr_t i = 0; i < count; i++)
            if (!(results[i] = build_result(kernel, *op, i)).ptr)
                return kw_kernel_refuse(*op, "hold this %s", kw_op_name(*op));
        kw_replace(*op, (kw_values){results, count});
    }
    return NULL;
}
