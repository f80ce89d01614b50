/* Rewrites the arithmetic that MLIR's conversion or a driver gets wrong, or lacks, into operations
 * that both get right. */
#include "compiler/gpu/legalize/kernel.h"

#include <math.h>

static MlirValue negated_if(kw_builder *b, MlirValue condition, MlirValue x) {
    return kw_select(b, condition, kw_minus(b, kw_build_int(b, mlirValueGetType(x), 0), x), x);
}

/* As an unsigned number, which the least integer has too. */
static MlirValue magnitude(kw_builder *b, MlirValue x) {
    return negated_if(b, kw_compare_to(b, "slt", x, 0), x);
}

static void finish(MlirOperation op, MlirValue result) {
    kw_replace(op, KW_VALUES(result));
}

/* Vulkan leaves it undefined for negative operands, and MLIR's stand-in fails for the least. */
static void signed_remainder(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0);
    MlirValue rest = kw_apply(b, "arith.remui", magnitude(b, x), magnitude(b, kw_operand(op, 1)));
    finish(op, negated_if(b, kw_compare_to(b, "slt", x, 0), rest));
}

static void rounded_quotient(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0), y = kw_operand(op, 1);
    bool is_signed = !kw_op_is(op, "arith.ceildivui"), down = kw_op_is(op, "arith.floordivsi");
    MlirValue quotient = kw_apply(b, is_signed ? "arith.divsi" : "arith.divui", x, y);
    MlirValue moves = kw_build_compare(b, "ne", kw_times(b, quotient, y), x);
    if (is_signed)
        moves =
            kw_apply(b, "arith.andi", moves,
                     kw_compare_to(b, down ? "slt" : "sge", kw_apply(b, "arith.xori", x, y), 0));
    finish(op,
           kw_select(b, moves, kw_with_number(b, "arith.addi", quotient, down ? -1 : 1), quotient));
}

/* Drivers have these instructions only for 32 bits. */
static void extended_product(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0), y = kw_operand(op, 1), halves[2][2];
    unsigned half = kw_bits_of(kw_lane_type(x)) / 2;
    int64_t mask = ((int64_t)1 << half) - 1;
    if (half == 16)
        return;
    for (int i = 0; i < 2; i++) {
        halves[i][0] = kw_with_number(b, "arith.andi", i ? y : x, mask);
        halves[i][1] = kw_with_number(b, "arith.shrui", i ? y : x, half);
    }
    MlirValue carried =
        kw_with_number(b, "arith.shrui", kw_times(b, halves[0][0], halves[1][0]), half);
    MlirValue high = kw_times(b, halves[0][1], halves[1][1]);
    for (int i = 0; i < 2; i++) {
        MlirValue sum = kw_plus(b, kw_times(b, halves[0][i], halves[1][1 - i]), carried);
        high = kw_plus(b, high, kw_with_number(b, "arith.shrui", sum, half));
        carried = kw_with_number(b, "arith.andi", sum, mask);
    }
    for (int i = 0; i < 2 && kw_op_is(op, "arith.mulsi_extended"); i++)
        high =
            kw_select(b, kw_compare_to(b, "slt", i ? y : x, 0), kw_minus(b, high, i ? x : y), high);
    kw_replace(op, KW_VALUES(kw_times(b, x, y), high));
}

static void extended_sum(kw_builder *b, MlirOperation op) {
    MlirValue sum = kw_plus(b, kw_operand(op, 0), kw_operand(op, 1));
    kw_replace(op, KW_VALUES(sum, kw_build_compare(b, "ult", sum, kw_operand(op, 0))));
}

/* MLIR extends an i1 without its sign, and narrows to one by comparing with zero. */
static void cast_of_bit(kw_builder *b, MlirOperation op) {
    MlirValue x = kw_operand(op, 0);
    MlirType to = kw_result_type(op, 0), words = kw_integers_like(to, 32);
    if (kw_bits_of(kw_element_of(to)) == 1)
        finish(op, kw_convert(b, "arith.trunci", to, kw_convert(b, kw_op_name(op), words, x)));
    else if (kw_bits_of(kw_lane_type(x)) == 1)
        finish(op, kw_select(b, x, kw_build_int(b, to, kw_op_is(op, "arith.index_cast") ? -1 : 1),
                             kw_build_int(b, to, 0)));
}

/* Vulkan's own choose either zero, and anything beside a NaN. */
static void extremum(kw_builder *b, MlirOperation op) {
    kw_widen(op, mlirTypeIsAF16);
    MlirValue x = kw_operand(op, 0), y = kw_operand(op, 1);
    bool greatest = kw_op_is(op, "arith.maximumf arith.maxnumf");
    MlirValue loser = kw_op_is(op, "arith.maximumf arith.minimumf") ? x : y;
    MlirValue wins = kw_apply(b, "arith.ori", kw_build_compare(b, greatest ? "ogt" : "olt", x, y),
                              kw_build_compare(b, "une", loser, loser));
    MlirValue wins_tie = kw_apply(b, "arith.andi", kw_build_compare(b, "oeq", x, y),
                                  kw_build_sign_test(b, greatest ? y : x));
    finish(op, kw_select(b, kw_apply(b, "arith.ori", wins, wins_tie), x, y));
}

/* A device may multiply by the divisor's reciprocal, which must then be a normal number. */
static void quotient(kw_builder *b, MlirOperation op) {
    if (mlirTypeIsAF16(kw_element_of(kw_result_type(op, 0)))) {
        kw_widen(op, mlirTypeIsAF16);
        return;
    }
    MlirType type = kw_result_type(op, 0);
    double limit = mlirTypeIsAF64(kw_element_of(type)) ? 0x1p1022 : 0x1p126, known = 0;
    if (kw_constant_float(kw_operand(op, 1), &known) && fabs(known) <= limit &&
        fabs(known) >= 1 / limit)
        return;
    MlirValue size = kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(kw_operand(op, 1)));
    MlirValue factor =
        kw_select(b, kw_build_compare(b, "ogt", size, kw_build_float(b, type, limit)),
                  kw_build_float(b, type, 0.25), kw_build_float(b, type, 1));
    factor = kw_select(b, kw_build_compare(b, "olt", size, kw_build_float(b, type, 1 / limit)),
                       kw_build_float(b, type, 0x1p60), factor);
    for (intptr_t i = 0; i < 2; i++)
        mlirOperationSetOperand(
            op, i, kw_build_exact(b, "spirv.FMul", KW_VALUES(kw_operand(op, i), factor)));
}

static void constant_comparison(kw_builder *b, MlirOperation op) {
    int64_t predicate = kw_int_attribute(op, "predicate");
    if (predicate == KW_F_FALSE || predicate == KW_F_TRUE)
        finish(op, kw_build_int(b, kw_result_type(op, 0), predicate == KW_F_TRUE));
}

static const struct {
    const char *names;
    void (*rewrite)(kw_builder *b, MlirOperation op);
} rules[] = {
    {"arith.remsi", signed_remainder},
    {"arith.ceildivsi arith.ceildivui arith.floordivsi", rounded_quotient},
    {"arith.mului_extended arith.mulsi_extended", extended_product},
    {"arith.addui_extended", extended_sum},
    {"arith.index_cast arith.index_castui", cast_of_bit},
    {"arith.maximumf arith.minimumf arith.maxnumf arith.minnumf", extremum},
    {"arith.divf", quotient},
    {"arith.cmpf", constant_comparison},
};

static bool has_one_lane(MlirType type) {
    MlirType lane;
    return kw_parts_of(type, &lane) == 1;
}

/* MLIR converts such a vector to a scalar, and then takes it for a type that it has narrowed. */
static void unwrap_single_lanes(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (has_one_lane(kw_operand_type(op, i)))
            mlirOperationSetOperand(op, i, kw_lane(&b, kw_operand(op, i), 0));
    b = kw_build_after(op);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirValue result = mlirOperationGetResult(op, i);
        MlirType type = mlirValueGetType(result);
        mlirValueSetType(result, kw_element_of(type));
        MlirValue wrapped = kw_build_typed(&b, "vector.broadcast", type, KW_VALUES(result));
        mlirValueReplaceAllUsesExcept(result, wrapped, 1, (MlirOperation[]){kw_definer(wrapped)});
    }
}

kw_error *kw_kernel_legalize_arithmetic(kw_gpu_kernel *kernel) {
    MlirAttribute may_wrap = kw_parse_attribute(kernel->unit->context, "#arith.overflow<none>");
    KW_EACH_UNDER (op, kernel->function, "arith.") {
        /* As decorations, these would need an extension, and be false of a narrowed index. */
        if (kw_attribute(*op, "overflowFlags").ptr)
            kw_set_attribute(*op, "overflowFlags", may_wrap);
        if (has_one_lane(kw_result_type(*op, 0)) && !kw_op_is(*op, "arith.constant"))
            unwrap_single_lanes(*op);
        size_t row = 0;
        while (row < KW_COUNT(rules) && !kw_op_is(*op, rules[row].names))
            row++;
        kw_builder b = kw_build_before(*op);
        if (row < KW_COUNT(rules))
            rules[row].rewrite(&b, *op);
    }
    return NULL;
}

MlirValue kw_build_opaque(kw_builder *b, MlirValue x) {
    MlirType index = mlirIndexTypeGet(b->context);
    MlirValue layers =
        KW_BUILD_VALUE(b, "gpu.grid_dim", .results = KW_TYPES(index),
                       .attributes = {{"dimension", kw_axis_attribute(b->context, 2)}});
    MlirType type = mlirValueGetType(x);
    MlirValue never = mlirTypeIsAFloat(kw_element_of(type)) ? kw_build_float(b, type, 3)
                                                            : kw_build_int(b, type, 3);
    return kw_select(b, kw_compare_to(b, "ne", layers, -1), x, never);
}

static void hide_result(MlirOperation op) {
    kw_builder b = kw_build_after(op);
    MlirValue value = mlirOperationGetResult(op, 0), hidden = kw_build_opaque(&b, value);
    mlirValueReplaceAllUsesExcept(value, hidden, 1, (MlirOperation[]){kw_definer(hidden)});
}

static bool may_fold_to_zero(MlirOperation op) {
    double value = 0;
    return mlirTypeIsAFloat(kw_element_of(kw_result_type(op, 0))) &&
           (!kw_constant_float(mlirOperationGetResult(op, 0), &value) || value == 0);
}

/* Mesa 22's software device takes 0 x and 0 / x for 0, x + 0 for x, and 1 / 0 for undefined,
 * wherever it can see that an operand is zero. */
static void hide_zeros(MlirOperation function) {
    KW_EACH_UNDER (op, function, "arith.constant arith.sitofp arith.uitofp") {
        if (may_fold_to_zero(*op))
            hide_result(*op);
    }
}

/* With AVX-512, it also mixes up the operands when it merges a change of a float's sign, further
 * operations on its bits and a choice into one instruction. */
static void hide_sign_changes(MlirOperation function) {
    KW_EACH_UNDER (op, function, "arith.bitcast") {
        kw_builder b = kw_build_before(*op);
        if (kw_op_is(kw_definer(kw_operand(*op, 0)), "math.absf arith.negf"))
            mlirOperationSetOperand(*op, 0, kw_build_opaque(&b, kw_operand(*op, 0)));
    }
}

/* And it wrongly narrows a signed 64-bit comparison between an extended number and a constant. */
static void hide_extensions(const kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, "arith.extsi arith.index_cast") {
        MlirType types[] = {kw_element_of(kw_operand_type(*op, 0)),
                            kw_element_of(kw_result_type(*op, 0))};
        bool is_wide[2];
        for (size_t i = 0; i < 2; i++)
            is_wide[i] =
                mlirTypeIsAIndex(types[i]) ? kernel->wide_indexes : kw_bits_of(types[i]) == 64;
        if (!is_wide[0] && is_wide[1])
            hide_result(*op);
    }
}

kw_error *kw_kernel_hide_from_driver(kw_gpu_kernel *kernel) {
    if (!kernel->unit->options->fast_math)
        hide_zeros(kernel->function);
    hide_sign_changes(kernel->function);
    hide_extensions(kernel);
    return NULL;
}
