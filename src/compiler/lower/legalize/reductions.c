/* Reductions of vectors. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

/* A lane that is masked off takes the identity, and the reduction leaves its mask. */
void kw_legalize_masked_reduction(kw_builder *b, MlirOperation op) {
    MlirOperation reduction = mlirBlockGetFirstOperation(kw_body(op));
    if (!kw_op_is(reduction, "vector.reduction vector.multi_reduction"))
        return;
    MlirValue identity =
        kw_emit_identity(b, kw_reduction_kind(reduction), kw_operand_type(reduction, 0));
    mlirOperationSetOperand(reduction, 0,
                            kw_select(b, kw_operand(op, 0), kw_operand(reduction, 0), identity));
    mlirOperationMoveBefore(reduction, op);
    kw_replace(op, KW_VALUES(mlirOperationGetResult(reduction, 0)));
}

/* MLIR starts a sum that has no accumulator at +0, and so never gives -0. */
void kw_legalize_sum_of_floats(kw_builder *b, MlirOperation op) {
    if (mlirOperationGetNumOperands(op) > 1 || kw_reduction_kind(op) != KW_RMW_ADDF)
        return;
    MlirValue start = kw_emit_identity(b, KW_RMW_ADDF, kw_result_type(op, 0));
    mlirOperationSetOperands(op, 2, (MlirValue[]){kw_operand(op, 0), start});
}

/* With no dimension to reduce, each element still meets its accumulator. */
void kw_legalize_empty_reduction(kw_builder *b, MlirOperation op) {
    if (mlirDenseArrayGetNumElements(kw_attribute(op, "reduction_dims")) == 0)
        kw_replace(op, KW_VALUES(kw_emit_combine(b, kw_reduction_kind(op), kw_operand(op, 1),
                                                 kw_operand(op, 0))));
}

/* A contraction's loops, in the order of its result's dimensions and then its reductions. */
typedef struct loops {
    intptr_t count, parallel;
    int64_t *order; /* each one's number in the indexing maps */
    int64_t *sizes; /* by that number */
} loops;

static MlirAffineMap map_of(MlirOperation contraction, intptr_t operand) {
    return mlirAffineMapAttrGetValue(
        mlirArrayAttrGetElement(kw_attribute(contraction, "indexing_maps"), operand));
}

/* The result of `map` that is `loop`, or -1. */
static intptr_t axis_of(MlirAffineMap map, int64_t loop) {
    intptr_t axis = mlirAffineMapGetNumResults(map) - 1;
    while (axis >= 0 && mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, axis)) != loop)
        axis--;
    return axis;
}

static loops loops_of(MlirOperation op) {
    MlirAffineMap result = map_of(op, 2);
    loops l = {mlirAffineMapGetNumDims(result), mlirAffineMapGetNumResults(result)};
    l.order = kw_arena_alloc(kw_scratch(), l.count, sizeof *l.order);
    l.sizes = kw_arena_alloc(kw_scratch(), l.count, sizeof *l.sizes);
    for (intptr_t loop = 0, next = l.parallel; loop < l.count; loop++) {
        intptr_t axis = axis_of(result, loop), operand = axis_of(map_of(op, 0), loop) < 0;
        l.order[axis < 0 ? next++ : axis] = loop;
        l.sizes[loop] = mlirShapedTypeGetDimSize(kw_operand_type(op, operand),
                                                 axis_of(map_of(op, operand), loop));
    }
    return l;
}

/* Gives a vector that `map` indexes one dimension for each loop. */
static MlirValue spread(kw_builder *b, const loops *l, MlirValue vector, MlirAffineMap map) {
    int64_t *before = kw_arena_alloc(kw_scratch(), 2 * l->count, sizeof *before);
    int64_t *permutation = before + l->count;
    intptr_t missing = l->count - mlirAffineMapGetNumResults(map);
    for (intptr_t i = 0, added = 0; i < l->count; i++) {
        intptr_t axis = axis_of(map, l->order[i]);
        permutation[i] = axis < 0 ? added++ : missing + axis;
        before[permutation[i]] = l->sizes[l->order[i]];
    }
    MlirType element = kw_element_of(mlirValueGetType(vector));
    vector = kw_build_typed(b, "vector.broadcast", mlirVectorTypeGet(l->count, before, element),
                            KW_VALUES(vector));
    return kw_emit_transpose(b, vector, permutation);
}

/* Replaces `whole`, the contraction or the mask around it, by a reduction of all its products. */
static void expand_contraction(kw_builder *b, MlirOperation op, MlirOperation whole) {
    loops l = loops_of(op);
    MlirValue lhs = spread(b, &l, kw_operand(op, 0), map_of(op, 0));
    MlirValue rhs = spread(b, &l, kw_operand(op, 1), map_of(op, 1));
    MlirType type = mlirValueGetType(lhs);
    bool floats = mlirTypeIsAFloat(kw_element_of(type));
    MlirValue terms = kw_apply(b, floats ? "arith.mulf" : "arith.muli", lhs, rhs);
    if (whole.ptr != op.ptr) {
        MlirValue mask = spread(b, &l, kw_operand(whole, 0),
                                mlirAffineMapMultiDimIdentityGet(b->context, l.count));
        terms = kw_select(b, mask, terms, kw_emit_identity(b, kw_reduction_kind(op), type));
    }
    int64_t *reduced = kw_arena_alloc(kw_scratch(), l.count - l.parallel, sizeof *reduced);
    for (intptr_t i = l.parallel; i < l.count; i++)
        reduced[i - l.parallel] = i;
    MlirValue result = KW_BUILD_VALUE(
        b, "vector.multi_reduction", KW_VALUES(terms, kw_operand(op, 2)),
        KW_TYPES(kw_result_type(op, 0)),
        {{"kind", kw_attribute(op, "kind")},
         {"reduction_dims", mlirDenseI64ArrayGet(b->context, l.count - l.parallel, reduced)}});
    kw_replace(whole, KW_VALUES(result));
}

/* Beyond plain matrix products, MLIR lowers only sums of one type of element, over dimensions that
 * both factors have. It does not transpose a mask with the result. */
void kw_legalize_contraction(kw_builder *b, MlirOperation op) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    MlirOperation whole = kw_op_is(parent, "vector.mask") ? parent : op;
    *b = kw_build_before(whole);
    MlirType element = kw_element_of(kw_result_type(op, 0));
    bool floats = mlirTypeIsAFloat(element), scalable = false;
    for (intptr_t i = 0; i < 2; i++) {
        MlirType type = kw_operand_type(op, i);
        bool widens = kw_element_bits(type) < kw_element_bits(element);
        if (widens && mlirTypeIsAFloat(kw_element_of(type)) == floats)
            mlirOperationSetOperand(
                op, i,
                kw_emit_cast(b, floats ? "arith.extf" : "arith.extsi", element, kw_operand(op, i)));
        if (!mlirTypeEqual(kw_element_of(kw_operand_type(op, i)), element))
            return;
        scalable |= mlirVectorTypeIsScalable(type);
    }
    bool plain =
        kw_reduction_kind(op) == (floats ? KW_RMW_ADDF : KW_RMW_ADDI) && !mlirTypeIsAIndex(element);
    for (intptr_t loop = 0; loop < mlirAffineMapGetNumDims(map_of(op, 2)); loop++)
        plain &= axis_of(map_of(op, 2), loop) >= 0 ||
                 (axis_of(map_of(op, 0), loop) >= 0 && axis_of(map_of(op, 1), loop) >= 0);
    for (intptr_t loop = 0, axis = 0; loop < mlirAffineMapGetNumDims(map_of(op, 2)); loop++)
        if (whole.ptr != op.ptr && axis_of(map_of(op, 2), loop) >= 0)
            plain &= axis_of(map_of(op, 2), loop) == axis++;
    if (!plain && !scalable)
        expand_contraction(b, op, whole);
}
