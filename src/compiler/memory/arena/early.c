#include "compiler/memory/arena/early.h"

#include "compiler/ir/index.h"
#include "compiler/ir/ops.h"

#define HARMLESS                                                                                   \
    "arith.constant arith.addi arith.subi arith.muli arith.minsi arith.maxsi arith.minui "         \
    "arith.maxui arith.andi arith.ori arith.xori arith.cmpi arith.select arith.index_cast "        \
    "arith.index_castui arith.extsi arith.extui arith.trunci scf.if scf.yield"

enum { DEEPEST = 256 };

static const char yes, no;

static bool has_positive_divisor(MlirOperation division) {
    int64_t divisor;
    return kw_constant_int(kw_operand(division, 1), &divisor) && divisor > 0;
}

/* A flag such as `nsw` makes poison of a result that the program might never have used. */
static bool promises_no_overflow(MlirOperation op) {
    MlirAttribute flags = kw_attribute(op, "overflowFlags");
    return flags.ptr && !mlirAttributeEqual(flags, kw_parse_attribute(mlirOperationGetContext(op),
                                                                      "#arith.overflow<none>"));
}

static bool is_harmless(MlirOperation op) {
    if (kw_op_is(op, KW_DIVISIONS))
        return has_positive_divisor(op) || kw_attribute(op, KW_POSITIVE_DIVISOR).ptr;
    if (kw_op_is(op, "memref.dim"))
        return mlirTypeIsAMemRef(kw_operand_type(op, 0)) &&
               kw_constant_int(kw_operand(op, 1), &(int64_t){0});
    return kw_op_is(op, HARMLESS) && !promises_no_overflow(op);
}

/* The value is in scope somewhere in the block of `start`. */
static bool is_at_hand(const kw_early *early, MlirValue value) {
    if (kw_map_get(&early->given, value.ptr))
        return true;
    if (!early->start.ptr)
        return false;
    MlirOperation op = kw_ancestor_in(kw_owner(value), mlirOperationGetBlock(early->start));
    return !op.ptr || mlirOperationIsBeforeInBlock(op, early->start);
}

/* `op`, and all that its regions hold. */
static kw_op_list with_contents(MlirOperation op) {
    kw_op_list ops = kw_collect(op, NULL);
    kw_vec_push(&ops, op);
    return ops;
}

static bool can_compute(kw_early *early, MlirValue value, int depth) {
    MlirOperation op = kw_definer(value);
    if (is_at_hand(early, value))
        return true;
    if (!op.ptr || depth == DEEPEST)
        return false;
    const char *verdict = kw_map_get(&early->verdicts, op.ptr);
    if (verdict)
        return verdict == &yes;
    bool can = true;
    KW_EACH_OF (part, with_contents(op)) {
        can = can && is_harmless(*part);
        for (intptr_t i = 0; can && i < mlirOperationGetNumOperands(*part); i++)
            can = kw_is_inside(kw_operand(*part, i), op) ||
                  can_compute(early, kw_operand(*part, i), depth + 1);
    }
    kw_map_put(&early->verdicts, op.ptr, (void *)(can ? &yes : &no));
    return can;
}

bool kw_early_can_compute(kw_early *early, MlirValue value) {
    return can_compute(early, value, 0);
}

/* Here the checks that keep a divisor positive may not yet have run. */
static void guard_divisor(MlirOperation division) {
    kw_builder b = kw_build_before(division);
    mlirOperationSetOperand(division, 1,
                            kw_with_number(&b, "arith.maxui", kw_operand(division, 1), 1));
}

MlirValue kw_early_compute(kw_early *early, MlirValue value) {
    if (is_at_hand(early, value)) {
        MlirValue given = {kw_map_get(&early->given, value.ptr)};
        return given.ptr ? given : value;
    }
    MlirOperation op = kw_definer(value), copy = mlirOperationClone(op);
    kw_op_list originals = with_contents(op), parts = with_contents(copy);
    for (size_t part = 0; part < parts.count; part++)
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(parts.items[part]); i++)
            if (!kw_is_inside(kw_operand(originals.items[part], i), op))
                mlirOperationSetOperand(parts.items[part], i,
                                        kw_early_compute(early, kw_operand(parts.items[part], i)));
    kw_build_insert(&early->b, copy);
    KW_EACH (part, &parts)
        if (kw_attribute(*part, KW_POSITIVE_DIVISOR).ptr)
            guard_divisor(*part);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        kw_map_put(&early->given, mlirOperationGetResult(op, i).ptr,
                   (void *)mlirOperationGetResult(copy, i).ptr);
    kw_vec_destroy(&originals);
    kw_vec_destroy(&parts);
    return kw_early_compute(early, value);
}

void kw_early_destroy(kw_early *early) {
    kw_map_destroy(&early->given);
    kw_map_destroy(&early->verdicts);
}
