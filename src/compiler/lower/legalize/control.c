/* Loops, switches and scopes. */
#include "compiler/ir/control.h"
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/LLVM.h>

/* Whether the distance between the bounds, or the step past the last round, may not fit the type.
 * Unless a constant says so, an `index` is left to kw_legalize_last_step, so that the checks and
 * the schedules still read its loop. */
static bool may_wrap(MlirOperation loop, bool is_unsigned) {
    unsigned bits = kw_element_bits(kw_operand_type(loop, 0));
    if (bits > 64)
        return false;
    int64_t most = (int64_t)((UINT64_C(1) << (bits - 1)) - 1), lower = 0, upper = 0, step = 1;
    bool knows_lower = kw_constant_int(kw_operand(loop, 0), &lower);
    bool knows_upper = kw_constant_int(kw_operand(loop, 1), &upper);
    bool knows_step = kw_constant_int(kw_operand(loop, 2), &step);
    if (step <= 0 || (is_unsigned && (lower < 0 || upper < 0)) ||
        (knows_lower && knows_upper && (__int128)upper - lower > most))
        return true;
    if (knows_upper && knows_step)
        return (__int128)upper - 1 + step > most;
    if (mlirTypeIsAIndex(kw_operand_type(loop, 0)))
        return step > INT32_MAX || upper > most / 2;
    return !knows_step || step > 1;
}

/* Has one of a loop's `rank` dimensions count its rounds from zero, and work out its own variable
 * from the count. */
static void count_rounds(kw_builder *b, MlirOperation op, intptr_t dimension, intptr_t rank) {
    bool is_unsigned = kw_attribute(op, "unsignedCmp").ptr;
    MlirType type = kw_operand_type(op, 0), index = mlirIndexTypeGet(b->context);
    MlirValue lower = kw_operand(op, dimension), upper = kw_operand(op, rank + dimension),
              step = kw_operand(op, 2 * rank + dimension);
    MlirValue zero = kw_build_index(b, 0), one = kw_build_index(b, 1);
    MlirValue runs = kw_build_compare(b, is_unsigned ? "ult" : "slt", lower, upper);
    MlirValue span =
        kw_emit_cast(b, "arith.index_castui", index, kw_apply(b, "arith.subi", upper, lower));
    MlirValue divisor = kw_select(b, runs, kw_emit_cast(b, "arith.index_castui", index, step), one);
    MlirValue rounds = kw_apply(b, "arith.ceildivui", span, divisor);
    mlirOperationSetOperand(op, dimension, zero);
    mlirOperationSetOperand(op, rank + dimension, kw_select(b, runs, rounds, zero));
    mlirOperationSetOperand(op, 2 * rank + dimension, one);
    mlirOperationRemoveAttributeByName(op, kw_ref("unsignedCmp"));

    MlirValue round = mlirBlockGetArgument(kw_body(op), dimension);
    kw_builder body = kw_build_at_start(kw_body(op), b->location);
    MlirValue moved = kw_apply(&body, "arith.muli", step, step);
    mlirValueReplaceAllUsesOfWith(round, kw_apply(&body, "arith.addi", lower, moved));
    mlirValueSetType(round, index);
    body = kw_build_before(kw_definer(moved));
    mlirOperationSetOperand(kw_definer(moved), 0,
                            kw_emit_cast(&body, "arith.index_cast", type, round));
}

void kw_legalize_wrapping_loop(kw_builder *b, MlirOperation op) {
    if (may_wrap(op, kw_attribute(op, "unsignedCmp").ptr))
        count_rounds(b, op, 0, 1);
}

/* Sizes, and what is no larger than one, are far below the end of `index`. */
static bool is_moderate(MlirValue value) {
    int64_t number;
    if (kw_constant_int(value, &number))
        return number <= INT64_MAX / 4;
    MlirOperation op = kw_definer(value);
    if (kw_op_is(op, "arith.index_cast arith.index_castui"))
        return kw_element_bits(kw_operand_type(op, 0)) <= 32;
    return kw_op_is(op, "memref.dim");
}

void kw_legalize_last_step(kw_builder *b, MlirOperation op) {
    intptr_t rank = kw_op_is(op, "scf.for") ? 1 : mlirBlockGetNumArguments(kw_body(op));
    for (intptr_t i = 0; i < rank && mlirTypeIsAIndex(kw_operand_type(op, 0)); i++) {
        MlirValue upper = kw_operand(op, rank + i), step = kw_operand(op, 2 * rank + i);
        int64_t length = 0;
        if (!(kw_constant_int(step, &length) && length == 1) &&
            !(is_moderate(upper) && is_moderate(step)))
            count_rounds(b, op, i, rank);
    }
}

/* Runs an `scf.parallel` in order from `dimension` inwards, and updates `totals`. */
static void serialize_reduction(kw_builder *b, MlirOperation parallel, intptr_t dimension,
                                MlirValue *totals) {
    size_t count = mlirOperationGetNumResults(parallel);
    MlirBlock body = kw_body(parallel);
    intptr_t rank = mlirBlockGetNumArguments(body);
    if (dimension == rank) {
        MlirOperation reduce = kw_inline_block(b, body, (kw_values){0});
        for (size_t i = 0; i < count; i++) {
            MlirBlock combiner = kw_first_block(reduce, i);
            totals[i] = kw_operand(
                kw_inline_block(b, combiner, KW_VALUES(totals[i], kw_operand(reduce, i))), 0);
        }
        return;
    }
    kw_scope loop =
        kw_open_for(b, kw_operand(parallel, rank + dimension),
                    kw_operand(parallel, 2 * rank + dimension), (kw_carried){totals, count});
    mlirOperationSetOperand(loop.op, 0, kw_operand(parallel, dimension));
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(body, dimension), loop.index.value);
    serialize_reduction(b, parallel, dimension + 1, totals);
    kw_close(b, &loop);
}

/* MLIR cannot give buffers to the tensors that `scf.reduce` combines. */
void kw_legalize_tensor_reduction(kw_builder *b, MlirOperation op) {
    size_t count = mlirOperationGetNumResults(op);
    MlirValue *totals = kw_arena_alloc(kw_scratch(), count, sizeof *totals);
    bool has_tensor = false;
    for (size_t i = 0; i < count; i++) {
        totals[i] = kw_operand(op, mlirOperationGetNumOperands(op) - count + i);
        has_tensor |= mlirTypeIsATensor(kw_result_type(op, i));
    }
    if (!has_tensor)
        return;
    serialize_reduction(b, op, 0, totals);
    kw_replace(op, (kw_values){totals, count});
}

/* The next number from `*next` on that is none of the cases. */
static int64_t unused_case(MlirAttribute cases, int64_t *next) {
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(cases); i++)
        if (mlirDenseI64ArrayGetElement(cases, i) == *next) {
            ++*next;
            i = -1;
        }
    return (*next)++;
}

/* MLIR switches on the low 32 bits, so each larger value is first given a small number. */
void kw_legalize_index_switch(kw_builder *b, MlirOperation op) {
    MlirAttribute cases = kw_attribute(op, "cases");
    intptr_t count = mlirDenseArrayGetNumElements(cases);
    int64_t *numbers = kw_arena_alloc(kw_scratch(), count, sizeof *numbers), next = INT32_MIN;
    MlirValue given = kw_operand(op, 0);
    MlirValue low = kw_emit_cast(b, "arith.index_cast", kw_int_type(b, 32), given);
    MlirValue fits = kw_build_compare(
        b, "eq", given, kw_emit_cast(b, "arith.index_cast", mlirValueGetType(given), low));
    int64_t otherwise = unused_case(cases, &next);
    MlirValue chosen = kw_select(b, fits, given, kw_build_index(b, otherwise));
    for (intptr_t i = 0; i < count; i++) {
        int64_t value = numbers[i] = mlirDenseI64ArrayGetElement(cases, i);
        if (value == (int32_t)value)
            continue;
        MlirValue number = kw_build_index(b, numbers[i] = unused_case(cases, &next));
        MlirValue taken = kw_build_compare(b, "eq", given, number);
        MlirValue meant = kw_build_compare(b, "eq", given, kw_build_index(b, value));
        chosen = kw_select(b, taken, kw_build_index(b, otherwise), chosen);
        chosen = kw_select(b, meant, number, chosen);
    }
    mlirOperationSetOperand(op, 0, chosen);
    kw_set_attribute(op, "cases", mlirDenseI64ArrayGet(b->context, count, numbers));
}

/* Lifting a switch to `scf` cuts its value to an index, so it switches on the case's number. */
void kw_legalize_wide_switch(kw_builder *b, MlirOperation op) {
    MlirValue given = kw_operand(op, 0);
    MlirType type = mlirValueGetType(given), i64 = kw_int_type(b, 64);
    MlirAttribute cases = kw_attribute(op, "case_values");
    if (!cases.ptr || kw_element_bits(type) <= 64)
        return;
    int64_t count = mlirElementsAttrGetNumElements(cases);
    int64_t *numbers = kw_arena_alloc(kw_scratch(), count, sizeof *numbers);
    MlirValue chosen = kw_build_int(b, i64, count);
    for (int64_t i = 0; i < count; i++) {
        MlirValue value = KW_BUILD_VALUE(
            b, "arith.constant", .results = KW_TYPES(type),
            .attributes = {{"value", mlirElementsAttrGetValue(cases, 1, &(uint64_t){i})}});
        chosen = kw_select(b, kw_build_compare(b, "eq", given, value),
                           kw_build_int(b, i64, numbers[i] = i), chosen);
    }
    mlirOperationSetOperand(op, 0, chosen);
    kw_set_attribute(
        op, "case_values",
        mlirDenseElementsAttrInt64Get(mlirVectorTypeGet(1, &count, i64), count, numbers));
}

/* MLIR's lowering leaves the types of a scope's results unconverted. */
void kw_legalize_alloca_scope(kw_builder *b, MlirOperation op) {
    size_t count = mlirOperationGetNumResults(op);
    if (count == 0)
        return;
    mlirContextGetOrLoadDialect(b->context, kw_ref("llvm"));
    MlirValue top = KW_BUILD_VALUE(b, "llvm.intr.stacksave",
                                   .results = KW_TYPES(mlirLLVMPointerTypeGet(b->context, 0)));
    MlirOperation end = kw_inline_block(b, kw_body(op), (kw_values){0});
    KW_BUILD(b, "llvm.intr.stackrestore", KW_VALUES(top));
    MlirValue *results = kw_arena_alloc(kw_scratch(), count, sizeof *results);
    for (size_t i = 0; i < count; i++)
        results[i] = kw_operand(end, i);
    kw_replace(op, (kw_values){results, count});
}

static kw_atomic_kind kind_of(MlirOperation parallel, intptr_t result) {
    return mlirIntegerAttrGetValueInt(
        mlirArrayAttrGetElement(kw_attribute(parallel, "reductions"), result));
}

/* The part of a map of bounds that belongs to one dimension. */
static MlirAttribute bound_of(MlirAffineMap all, MlirAttribute groups, intptr_t dimension) {
    intptr_t first = 0, count = mlirDenseElementsAttrGetInt32Value(groups, dimension);
    for (intptr_t i = 0; i < dimension; i++)
        first += mlirDenseElementsAttrGetInt32Value(groups, i);
    intptr_t *results = kw_arena_alloc(kw_scratch(), count, sizeof *results);
    for (intptr_t i = 0; i < count; i++)
        results[i] = first + i;
    return mlirAffineMapAttrGet(mlirAffineMapGetSubMap(all, count, results));
}

/* An `affine.for` over one dimension of `parallel`, which carries `totals`. Its body is empty. */
static MlirOperation build_loop(kw_builder *b, MlirOperation parallel, intptr_t dimension,
                                kw_values totals) {
    MlirAffineMap lower = kw_map_attribute(parallel, "lowerBoundsMap");
    MlirAffineMap upper = kw_map_attribute(parallel, "upperBoundsMap");
    size_t bounds = mlirOperationGetNumOperands(parallel);
    MlirValue *operands = kw_arena_alloc(kw_scratch(), bounds + totals.count, sizeof *operands);
    MlirType *types = kw_arena_alloc(kw_scratch(), 1 + totals.count, sizeof *types);
    types[0] = mlirIndexTypeGet(b->context);
    for (size_t i = 0; i < bounds; i++)
        operands[i] = kw_operand(parallel, i);
    for (size_t i = 0; i < totals.count; i++)
        types[1 + i] = mlirValueGetType(operands[bounds + i] = totals.items[i]);
    int64_t step = mlirIntegerAttrGetValueInt(
        mlirArrayAttrGetElement(kw_attribute(parallel, "steps"), dimension));
    MlirOperation loop = KW_BUILD(
        b, "affine.for", {operands, bounds + totals.count}, {types + 1, totals.count},
        {{"lowerBoundMap", bound_of(lower, kw_attribute(parallel, "lowerBoundsGroups"), dimension)},
         {"upperBoundMap", bound_of(upper, kw_attribute(parallel, "upperBoundsGroups"), dimension)},
         {"step", mlirIntegerAttrGet(types[0], step)},
         KW_SEGMENTS(b, mlirAffineMapGetNumInputs(lower), mlirAffineMapGetNumInputs(upper),
                     totals.count)},
        .regions = 1);
    kw_add_block(loop, 0, (kw_types){types, 1 + totals.count});
    return loop;
}

/* Runs `parallel` in order from `dimension` inwards, and updates `totals`. */
static void serialize(kw_builder *b, MlirOperation parallel, intptr_t dimension,
                      MlirValue *totals) {
    size_t count = mlirOperationGetNumResults(parallel);
    MlirBlock body = kw_body(parallel);
    if (dimension == mlirBlockGetNumArguments(body)) {
        MlirOperation yield = kw_inline_block(b, body, (kw_values){0});
        for (size_t i = 0; i < count; i++)
            totals[i] = kw_emit_combine(b, kind_of(parallel, i), totals[i], kw_operand(yield, i));
        return;
    }
    MlirOperation loop = build_loop(b, parallel, dimension, (kw_values){totals, count});
    kw_builder inner = kw_build_at_end(kw_body(loop), b->location);
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(body, dimension),
                                  mlirBlockGetArgument(inner.block, 0));
    for (size_t i = 0; i < count; i++)
        totals[i] = mlirBlockGetArgument(inner.block, 1 + i);
    serialize(&inner, parallel, dimension + 1, totals);
    KW_BUILD(&inner, "affine.yield", {totals, count});
    for (size_t i = 0; i < count; i++)
        totals[i] = mlirOperationGetResult(loop, i);
}

/* MLIR knows no starting value for `assign`, or for most reductions of anything but a scalar of
 * fixed width. */
void kw_legalize_affine_reduction(kw_builder *b, MlirOperation op) {
    size_t count = mlirOperationGetNumResults(op);
    bool supported = true;
    for (size_t i = 0; i < count; i++) {
        MlirType type = kw_result_type(op, i);
        supported &=
            kind_of(op, i) != KW_RMW_ASSIGN && (mlirTypeIsAInteger(type) || mlirTypeIsAFloat(type));
    }
    if (supported)
        return;
    MlirValue *totals = kw_arena_alloc(kw_scratch(), count, sizeof *totals);
    for (size_t i = 0; i < count; i++) {
        MlirType type = kw_result_type(op, i), element = kw_element_of(type);
        bool is_number =
            (mlirTypeIsAVector(type) || !mlirTypeIsAShaped(type)) && !mlirTypeIsAComplex(element);
        totals[i] = is_number ? kw_emit_identity(b, kind_of(op, i), type)
                              : KW_BUILD_VALUE(b, "ub.poison", .results = KW_TYPES(type));
    }
    serialize(b, op, 0, totals);
    kw_replace(op, (kw_values){totals, count});
}
