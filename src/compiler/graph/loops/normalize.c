#include "compiler/graph/loops/region.h"

#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"

static const struct {
    const char *index, *arith;
} spellings[] = {
    {"index.add", "arith.addi"},
    {"index.sub", "arith.subi"},
    {"index.mul", "arith.muli"},
    {"index.casts", "arith.index_cast"},
};

static void convert_to_arith(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    size_t count = mlirOperationGetNumOperands(op);
    if (!count) {
        kw_replace(op, KW_VALUES(kw_build_index(&b, kw_int_attribute(op, "value"))));
        return;
    }
    MlirValue operands[] = {kw_operand(op, 0), kw_operand(op, count - 1)};
    size_t row = 0;
    while (row + 1 < KW_COUNT(spellings) && !kw_op_is(op, spellings[row].index))
        row++;
    kw_replace(op, KW_VALUES(kw_build_typed(&b, spellings[row].arith, kw_result_type(op, 0),
                                            (kw_values){operands, count})));
}

static MlirValue reduce(kw_builder *b, MlirBlock combiner, MlirValue total, MlirValue term) {
    kw_allow_any_order(combiner);
    return kw_operand(kw_inline_block(b, combiner, KW_VALUES(total, term)), 0);
}

static void serialize(kw_arena *arena, MlirOperation loop) {
    size_t rank = mlirBlockGetNumArguments(kw_body(loop)), count = mlirOperationGetNumResults(loop);
    MlirValue *totals = kw_arena_alloc(arena, count, sizeof *totals),
              *indexes = kw_arena_alloc(arena, rank, sizeof *indexes);
    kw_scope *loops = kw_arena_alloc(arena, rank, sizeof *loops);
    for (size_t i = 0; i < count; i++)
        totals[i] = kw_operand(loop, 3 * rank + i);
    kw_builder b = kw_build_before(loop);
    for (size_t i = 0; i < rank; i++) {
        loops[i] = kw_open_for(&b, kw_operand(loop, rank + i), kw_operand(loop, 2 * rank + i),
                               (kw_carried){totals, count});
        mlirOperationSetOperand(loops[i].op, 0, kw_operand(loop, i));
        if (!count)
            kw_set_attribute(loops[i].op, KW_INDEPENDENT, mlirUnitAttrGet(b.context));
        indexes[i] = loops[i].index.value;
    }
    MlirOperation end = kw_inline_block(&b, kw_body(loop), (kw_values){indexes, rank});
    for (size_t i = 0; i < count; i++)
        totals[i] = reduce(&b, kw_first_block(end, i), totals[i], kw_operand(end, i));
    kw_close_all(&b, loops, (int)rank);
    kw_replace(loop, (kw_values){totals, count});
}

/* Whether a load is from an array that the loops only read. One that they read only under a
 * condition may be absent, as Fortran's optional arguments are. */
static bool reads_constant_array(MlirOperation load) {
    bool present = false;
    KW_EACH_USE (use, kw_operand(load, 0)) {
        MlirOperation op = mlirOpOperandGetOwner(use);
        if (!kw_op_is(op, "memref.load memref.dim"))
            return false;
        present |= kw_op_is(op, "memref.load") && !kw_enclosing(op, "scf.if scf.while").ptr;
    }
    return present;
}

static void hoist_invariants(MlirOperation op, MlirOperation before) {
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            hoist_invariants(inner, before);
    bool loads = kw_op_is(op, "memref.load"), invariant = loads || kw_is_speculable(op);
    for (intptr_t i = 0; invariant && i < mlirOperationGetNumOperands(op); i++)
        invariant = kw_is_invariant(kw_operand(op, i));
    if (invariant && (!loads || reads_constant_array(op)))
        mlirOperationMoveBefore(op, before);
}

/* Gives the first loop, if any is left. */
static MlirOperation hoist_all_invariants(MlirOperation function) {
    MlirOperation first = {0};
    KW_EACH_OP (op, kw_body(function)) {
        if (!first.ptr && mlirOperationGetNumRegions(op))
            first = op;
        if (first.ptr)
            hoist_invariants(op, first);
    }
    return first;
}

kw_error *kw_normalize_region(const kw_loop_region *region) {
    MlirOperation function = region->function;
    KW_EACH_UNDER (call, function, "func.call")
        if (!kw_is_requirement(*call))
            kw_inline_call(*call,
                           mlirOperationClone(kw_named_by(region->symbols, *call, "callee")));
    if (kw_contains(function, "affine."))
        KW_TRY(kw_run_passes(region->unit, function, "lower-affine"));
    if (kw_contains(function, "scf.forall"))
        KW_TRY(kw_run_passes(region->unit, function, "scf-forall-to-parallel"));
    KW_EACH_UNDER (op, function, "index.")
        convert_to_arith(*op);
    KW_EACH_UNDER (loop, function, "scf.parallel")
        serialize(&region->unit->arena, *loop);

    hoist_all_invariants(function);
    KW_TRY(kw_run_passes(region->unit, function, "cse"));
    if (kw_merge_accesses(function))
        KW_TRY(kw_run_passes(region->unit, function, "cse"));
    kw_recognize_extremes(function);
    MlirOperation first = hoist_all_invariants(function);
    if (!first.ptr || !kw_delinearize(first))
        return NULL;
    hoist_all_invariants(function);
    return kw_run_passes(region->unit, function, "cse");
}
