/* A sum of f16 or bf16 stops growing once its terms are under half a unit in its last place, which
 * for bf16 is after 256 ones. Each such output of a linalg operation therefore gathers in a
 * temporary of f32, and is rounded once. Fusion takes the temporary away where it can. */
#include "compiler/graph/graph.h"

#include "compiler/graph/generic.h"
#include "compiler/graph/read.h"
#include "compiler/ir/types.h"

static bool is_used_elsewhere_in(MlirOperation op, MlirValue memref) {
    int uses = 0;
    KW_EACH_USE (use, memref)
        uses += kw_ancestor_in(mlirOpOperandGetOwner(use), mlirOperationGetBlock(op)).ptr == op.ptr;
    return uses > 1;
}

/* Whether some loop adds to the same element of this operand again. */
static bool is_reduced(MlirOperation op, intptr_t operand) {
    MlirAffineMap map = kw_indexing_map(op, operand);
    return !mlirAffineMapIsPermutation(map) && mlirAffineMapGetNumDims(map) > 0;
}

/* The `arith.addf` that alone takes `running` and alone gives `yielded`, or null. */
static MlirOperation find_sum(MlirValue running, MlirValue yielded) {
    MlirType type = mlirValueGetType(running);
    MlirOperation sum = kw_definer(yielded);
    bool found = kw_is_half(type) && kw_has_one_use(running) && kw_op_is(sum, "arith.addf") &&
                 kw_has_one_use(yielded) &&
                 mlirOpOperandGetOwner(mlirValueGetFirstUse(running)).ptr == sum.ptr;
    return found ? sum : (MlirOperation){0};
}

/* A product of two halves is exact in f32. */
static MlirValue widen_term(kw_builder *b, MlirValue term, MlirType f32) {
    MlirOperation product = kw_definer(term);
    if (!kw_op_is(product, "arith.mulf"))
        return kw_convert(b, "arith.extf", f32, term);
    MlirValue lhs = kw_convert(b, "arith.extf", f32, kw_operand(product, 0));
    MlirValue rhs = kw_convert(b, "arith.extf", f32, kw_operand(product, 1));
    return kw_apply(b, "arith.mulf", lhs, rhs);
}

static void widen_body(MlirOperation sum, MlirValue running, MlirType f32) {
    kw_builder b = kw_build_before(sum);
    intptr_t side = kw_operand(sum, 0).ptr == running.ptr;
    mlirOperationSetOperand(sum, side, widen_term(&b, kw_operand(sum, side), f32));
    mlirValueSetType(running, f32);
    mlirValueSetType(mlirOperationGetResult(sum, 0), f32);
}

/* Copies one memref to another of the same shape, through the operation `cast`. */
static void convert(kw_builder *b, const char *cast, MlirValue from, MlirValue to) {
    MlirAffineMap map = mlirAffineMapMultiDimIdentityGet(b->context, kw_rank_of(from));
    kw_builder inside = kw_build_in_generic(
        kw_build_generic(b, KW_VALUES(from, to), (MlirAffineMap[]){map, map}, 1));
    MlirValue element = mlirBlockGetArgument(inside.block, 0);
    KW_BUILD(&inside, "linalg.yield",
             KW_VALUES(kw_convert(&inside, cast, kw_lane_type(to), element)));
}

static void widen_sums(MlirOperation op) {
    MlirBlock body = kw_body(op);
    MlirOperation yield = mlirBlockGetTerminator(body);
    intptr_t outputs = mlirOperationGetNumOperands(yield);
    intptr_t first = mlirOperationGetNumOperands(op) - outputs;
    for (intptr_t i = first; i < mlirBlockGetNumArguments(body); i++) {
        MlirValue running = mlirBlockGetArgument(body, i), result = kw_operand(op, i);
        MlirOperation sum = find_sum(running, kw_operand(yield, i - first));
        if (!sum.ptr || !is_reduced(op, i) || is_used_elsewhere_in(op, result))
            continue;
        kw_builder before = kw_build_before(op), after = kw_build_after(op);
        MlirType f32 = mlirF32TypeGet(before.context);
        MlirType type = kw_memref_like(mlirValueGetType(result), f32, (MlirAttribute){0});
        MlirValue wide = kw_build_empty(&before, type, result);
        convert(&before, "arith.extf", result, wide);
        mlirOperationSetOperand(op, i, wide);
        widen_body(sum, running, f32);
        convert(&after, "arith.truncf", wide, result);
    }
}

kw_error *kw_widen_half_sums(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "linalg.")
        if (kw_is_nest_op(*op) && kw_can_outline(unit->module, *op))
            widen_sums(*op);
    return NULL;
}
