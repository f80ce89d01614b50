/* Rewrites the control flow that MLIR's conversion gets wrong, or lacks. */
#include "compiler/gpu/legalize/kernel.h"

enum { LOW, HIGH, STEP, CARRIED }; /* the operands of `scf.for` */

static void move_blocks(MlirOperation from, intptr_t source, MlirOperation to, intptr_t target) {
    mlirRegionTakeBody(mlirOperationGetRegion(to, target), mlirOperationGetRegion(from, source));
}

/* The cases from `first` on, as a chain of `scf.if`. Region 0 is the default. */
static MlirOperation build_cases(kw_builder *b, MlirOperation op, kw_types results,
                                 intptr_t first) {
    MlirAttribute cases = kw_attribute(op, "cases");
    intptr_t count = mlirDenseArrayGetNumElements(cases);
    MlirValue chosen =
        kw_compare_to(b, "eq", kw_operand(op, 0), mlirDenseI64ArrayGetElement(cases, first));
    MlirOperation branch = KW_BUILD(b, "scf.if", KW_VALUES(chosen), results, .regions = 2);
    move_blocks(op, 1 + first, branch, 0);
    if (first + 1 == count) {
        move_blocks(op, 0, branch, 1);
        return branch;
    }
    kw_builder inside = kw_build_at_end(kw_add_block(branch, 1, (kw_types){0}), b->location);
    MlirOperation rest = build_cases(&inside, op, results, first + 1);
    MlirValue values[results.count + 1];
    for (size_t i = 0; i < results.count; i++)
        values[i] = mlirOperationGetResult(rest, i);
    KW_BUILD(&inside, "scf.yield", {values, results.count});
    return branch;
}

static void lower_switch(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    size_t count = mlirOperationGetNumResults(op);
    MlirType types[count + 1];
    MlirValue values[count + 1];
    for (size_t i = 0; i < count; i++)
        types[i] = kw_result_type(op, i);
    bool has_cases = mlirOperationGetNumRegions(op) > 1;
    MlirOperation giver = has_cases ? build_cases(&b, op, (kw_types){types, count}, 0)
                                    : kw_inline_block(&b, kw_body(op), (kw_values){0});
    for (size_t i = 0; i < count; i++)
        values[i] = (has_cases ? mlirOperationGetResult : mlirOperationGetOperand)(giver, i);
    kw_replace(op, (kw_values){values, count});
}

kw_error *kw_kernel_lower_switches(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, "scf.index_switch")
        lower_switch(*op);
    return NULL;
}

/* The step after the last round may wrap around, so the loop counts its rounds instead. */
static void count_rounds(MlirOperation loop, MlirValue runs) {
    kw_builder b = kw_build_before(loop);
    MlirValue low = kw_operand(loop, LOW), step = kw_operand(loop, STEP);
    MlirValue zero = kw_build_int(&b, mlirValueGetType(low), 0);
    MlirValue span = kw_with_number(&b, "arith.subi", kw_minus(&b, kw_operand(loop, HIGH), low), 1);
    MlirValue rounds = kw_with_number(&b, "arith.addi", kw_apply(&b, "arith.divui", span, step), 1);
    mlirOperationSetOperand(loop, LOW, zero);
    mlirOperationSetOperand(loop, HIGH, kw_select(&b, runs, rounds, zero));
    mlirOperationSetOperand(loop, STEP, kw_build_int(&b, mlirValueGetType(low), 1));
    kw_set_attribute(loop, "unsignedCmp", mlirUnitAttrGet(b.context));

    b = kw_build_at_start(kw_body(loop), b.location);
    MlirValue round = mlirBlockGetArgument(kw_body(loop), 0), distance = kw_times(&b, round, step);
    mlirValueReplaceAllUsesExcept(round, kw_plus(&b, low, distance), 1,
                                  (MlirOperation[]){kw_definer(distance)});
}

/* MLIR's conversion leaves the results of a loop undefined when it runs no rounds. */
static void legalize_loop(const kw_gpu_kernel *kernel, MlirOperation loop) {
    kw_builder b = kw_build_before(loop);
    const char *below = kw_attribute(loop, "unsignedCmp").ptr ? "ult" : "slt";
    MlirValue runs = kw_build_compare(&b, below, kw_operand(loop, LOW), kw_operand(loop, HIGH));
    int64_t step;
    if (kernel->origin != KW_FROM_NESTS &&
        !(kw_constant_int(kw_operand(loop, STEP), &step) && step == 1))
        count_rounds(loop, runs);
    b = kw_build_after(loop);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(loop); i++) {
        MlirValue result = mlirOperationGetResult(loop, i);
        MlirValue defined = kw_select(&b, runs, result, kw_operand(loop, CARRIED + i));
        mlirValueReplaceAllUsesExcept(result, defined, 1, (MlirOperation[]){kw_definer(defined)});
    }
}

kw_error *kw_kernel_legalize_loops(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (loop, kernel->function, "scf.for")
        legalize_loop(kernel, *loop);
    return NULL;
}
