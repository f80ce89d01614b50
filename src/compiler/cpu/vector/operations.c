/* An operation is cloned with vector types, except where LLVM would make slow code of that. */
#include "compiler/cpu/vector/frame.h"

#include "compiler/ir/require.h"

/* LLVM mends a lopsided maximum with three blends. Two facts are cheaper: a maximum is negative
 * only if all its terms are, and a mask of all ones is a NaN, which the instruction then keeps. */
MlirValue kw_keep_extreme(kw_builder *b, bool maximum, MlirValue running, MlirValue term) {
    MlirType type = mlirValueGetType(term);
    MlirType whole = kw_integers_like(type, 0);
    MlirValue beats = kw_build_compare(b, maximum ? "ogt" : "olt", term, running);
    MlirValue best = kw_select(b, beats, term, running);
    best = kw_convert(b, "arith.bitcast", whole, best);

    int64_t magnitude = INT64_MAX >> (64 - kw_bits_of(kw_element_of(type)));
    MlirValue sign = kw_convert(b, "arith.bitcast", whole, term);
    MlirValue mask = kw_build_int(b, whole, maximum ? magnitude : ~magnitude);
    sign = kw_apply(b, maximum ? "arith.ori" : "arith.andi", sign, mask);
    best = kw_apply(b, maximum ? "arith.andi" : "arith.ori", best, sign);

    MlirValue unordered = kw_build_compare(b, "uno", term, term);
    unordered = kw_convert(b, "arith.extsi", whole, unordered);
    best = kw_apply(b, "arith.ori", best, unordered);
    return kw_convert(b, "arith.bitcast", type, best);
}

bool kw_repays_reciprocal(const kw_machine *machine, MlirType element, kw_lane_span lanes) {
    int bytes = kw_bytes_of(element);
    return machine->slow_division && bytes >= 4 && 8 * bytes * lanes.width >= machine->vector_bits;
}

static kw_predicate is_within(kw_builder *b, MlirValue x, double limit) {
    MlirType type = mlirValueGetType(x);
    MlirValue above = kw_build_compare(b, "ogt", x, kw_build_float(b, type, 1 / limit)),
              below = kw_build_compare(b, "olt", x, kw_build_float(b, type, limit));
    return kw_when(kw_apply(b, "arith.andi", above, below));
}

/* With r the rounded reciprocal, q = x r and then q - (q d - x) r is the rounded quotient, unless a
 * step overflows or underflows. */
MlirValue kw_divide_by_scalar(kw_builder *b, MlirValue dividends, MlirValue divisor) {
    MlirType type = mlirValueGetType(dividends);
    int width = (int)mlirShapedTypeGetDimSize(type, 0);
    MlirValue size = kw_build_same(b, "math.absf", KW_VALUES(dividends));
    MlirValue zero = kw_build_compare(b, "oeq", dividends, kw_zeros(b, type));
    MlirValue usual = kw_apply(b, "arith.ori", zero, is_within(b, size, 0x1p70).value);
    kw_predicate safe = kw_both(b, is_within(b, divisor, 0x1p40), kw_all_lanes(b, usual));

    MlirValue one = kw_build_float(b, mlirValueGetType(divisor), 1), quotients;
    MlirValue r = kw_splat(b, kw_apply(b, "arith.divf", one, divisor), width);
    MlirValue d = kw_splat(b, divisor, width);
    kw_scope choice = kw_open_choice(b, safe, type, (kw_carried){&quotients, 1});
    MlirValue q = kw_apply(b, "arith.mulf", dividends, r);
    MlirValue excess = kw_build_same(
        b, "llvm.intr.fma", KW_VALUES(q, d, kw_build_same(b, "arith.negf", KW_VALUES(dividends))));
    quotients = kw_build_same(b, "llvm.intr.fma",
                              KW_VALUES(kw_build_same(b, "arith.negf", KW_VALUES(excess)), r, q));
    kw_otherwise(b, &choice);
    quotients = kw_apply(b, "arith.divf", dividends, d);
    kw_close(b, &choice);
    return quotients;
}

/* LLVM would round with a call for each lane. */
static MlirValue round_to_bf16(kw_builder *b, MlirValue x) {
    return kw_round_to_bf16(b, x, kw_build_compare(b, "uno", x, x));
}

/* Whether the node gives a bf16 by rounding what it would give as an f32. */
static bool rounds_to_bf16(const kw_node *node) {
    return mlirTypeIsABF16(node->type) &&
           kw_op_is(node->op, "math. arith.addf arith.subf arith.mulf arith.divf "
                              "arith.maximumf arith.minimumf arith.maxnumf arith.minnumf");
}

/* Repeats a check of an index, for the lanes in use. Indexes that were widened are tested as they
 * came, which takes fewer instructions and lets LLVM gather with them. */
static void check_index(kw_builder *b, MlirOperation check, MlirValue index, MlirValue limit,
                        kw_lane_span lanes) {
    MlirType scalar = kw_lane_type(index);
    if (lanes.width) {
        MlirOperation cast = kw_definer(index);
        if (kw_op_is(cast, "arith.index_cast") &&
            kw_bits_of(kw_lane_type(kw_operand(cast, 0))) <= 64)
            index = kw_operand(cast, 0);
        if (!kw_is_full(lanes))
            index = kw_select(b, kw_lane_mask(b, lanes), index,
                              kw_build_int(b, mlirValueGetType(index), 0));
        index = kw_reduce_lanes(b, "arith.maxui", index);
        if (!mlirTypeIsAIndex(mlirValueGetType(index)))
            index = kw_convert(b, "arith.index_cast", scalar, index);
        limit = kw_lane(b, limit, 0);
    }
    int64_t site;
    kw_constant_int(kw_operand(check, KW_REQUIRE_SITE), &site);
    kw_build_call(
        b, KW_REQUIRE,
        KW_VALUES(kw_build_compare(b, "ult", index, limit), kw_build_index(b, site), index, limit),
        (kw_types){0});
}

void kw_mask_divisor(kw_builder *b, MlirValue *operands, MlirValue mask) {
    operands[1] =
        kw_select(b, mask, operands[1], kw_build_int(b, mlirValueGetType(operands[1]), 1));
}

MlirValue kw_apply_node(kw_builder *b, const kw_node *node, MlirValue *operands,
                        kw_lane_span lanes) {
    if (kw_is_requirement(node->op)) {
        check_index(b, node->op, operands[0], operands[1], lanes);
        return operands[0];
    }
    if (kw_node_divides(node) && !kw_is_full(lanes))
        kw_mask_divisor(b, operands, kw_lane_mask(b, lanes));
    MlirType f32 = mlirF32TypeGet(b->context), first = kw_lane_type(operands[0]);
    if (kw_op_is(node->op, "arith.truncf") && mlirTypeIsABF16(node->type) &&
        mlirTypeIsAF32(first) && !kw_attribute(node->op, "roundingmode").ptr)
        return round_to_bf16(b, operands[0]);
    if (kw_op_is(node->op, "arith.extf") && mlirTypeIsABF16(first) && mlirTypeIsAF32(node->type))
        return kw_widen_bf16(b, operands[0]);
    bool widened = rounds_to_bf16(node);
    for (int i = 0; widened && i < node->operand_count; i++)
        if (mlirTypeIsABF16(kw_lane_type(operands[i])))
            operands[i] = kw_widen_bf16(b, operands[i]);

    MlirOperation clone = mlirOperationClone(node->op);
    mlirOperationSetOperands(clone, node->operand_count, operands);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(clone); i++)
        mlirValueSetType(mlirOperationGetResult(clone, i),
                         kw_vector_of(widened ? f32 : kw_result_type(clone, i), lanes.width));
    kw_build_insert(b, clone);
    MlirValue result = mlirOperationGetResult(clone, node->which);
    return widened ? round_to_bf16(b, result) : result;
}
