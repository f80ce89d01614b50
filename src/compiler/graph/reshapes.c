/* Two operations with a reshape between them cannot fuse. So the one on its side with fewer
 * dimensions takes on the others, which pushes reshapes outwards until they meet and cancel. The
 * loops that this splits are joined again once the nests have fused. */
#include "compiler/graph/graph.h"

#include "bridge/mlir.h"
#include "compiler/graph/read.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

/* The loops that index these axes of an operand. Its map is a projected permutation. */
static kw_dims loops_of(MlirOperation op, intptr_t operand, kw_dims axes) {
    MlirAffineMap map = kw_indexing_map(op, operand);
    kw_dims loops = 0;
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++)
        if (axes & KW_DIM(axis))
            loops |= KW_DIM(mlirAffineDimExprGetPosition(mlirAffineMapGetResult(map, axis)));
    return loops;
}

/* The axes of a reshape's smaller rank that it really cuts, which dimensions of size 1 do not. */
static kw_dims axes_cut_by(MlirOperation reshape, MlirType larger) {
    MlirAttribute groups = kw_attribute(reshape, "reassociation");
    kw_dims axes = 0;
    for (intptr_t axis = 0, next = 0; axis < mlirArrayAttrGetNumElements(groups); axis++) {
        int pieces = 0;
        for (intptr_t n = mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, axis)); n--;)
            pieces += mlirShapedTypeGetDimSize(larger, next++) != 1;
        axes |= pieces > 1 ? KW_DIM(axis) : 0;
    }
    return axes;
}

static bool only_permutes(MlirOperation op) {
    if (!kw_op_is(op, "linalg.") || !mlirLinalgGetIndexingMapsAttribute(op).ptr)
        return false;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (!mlirAffineMapIsProjectedPermutation(kw_indexing_map(op, i)))
            return false;
    return mlirAffineMapGetNumDims(kw_indexing_map(op, 0)) <= KW_MAX_DIMS;
}

/* A reduction keeps its loops whole, and a contraction also its columns. So does an elementwise
 * operation that may become such a contraction's epilogue. */
static bool may_cut(MlirOperation op, kw_dims loops, int reach) {
    intptr_t last = mlirOperationGetNumOperands(op) - 1;
    intptr_t rank = mlirAffineMapGetNumResults(kw_indexing_map(op, last));
    kw_dims parallel = loops_of(op, last, KW_ALL_DIMS);
    if (rank < mlirAffineMapGetNumDims(kw_indexing_map(op, last)))
        return !(loops & ~parallel) &&
               (last < 2 || !(loops & loops_of(op, last, KW_DIM(rank) / 2)));
    for (intptr_t i = 0; i < last && reach > 0; i++) {
        MlirOperation source = kw_definer(kw_operand(op, i));
        if (!only_permutes(source) ||
            !mlirAffineMapEqual(kw_indexing_map(op, i), kw_indexing_map(op, last)))
            continue;
        kw_dims axes = 0;
        KW_EACH_DIM (axis, KW_DIM(rank) - 1)
            axes |= loops & loops_of(op, i, KW_DIM(axis)) ? KW_DIM(axis) : 0;
        intptr_t output = mlirOperationGetNumOperands(source) - 1;
        return may_cut(source, loops_of(source, output, axes), reach - 1);
    }
    return true;
}

static bool has_linalg_beyond(MlirOperation reshape) {
    if (kw_op_is(reshape, "tensor.collapse_shape"))
        return kw_op_is(kw_definer(kw_operand(reshape, 0)), "linalg.");
    KW_EACH_USE (use, mlirOperationGetResult(reshape, 0))
        if (kw_op_is(mlirOpOperandGetOwner(use), "linalg."))
            return true;
    return false;
}

static MlirType larger_side(MlirOperation reshape) {
    return kw_op_is(reshape, "tensor.expand_shape") ? kw_result_type(reshape, 0)
                                                    : kw_operand_type(reshape, 0);
}

static bool ends_fusion(MlirOperation reshape) {
    return mlirShapedTypeGetRank(larger_side(reshape)) <= KW_MAX_DIMS / 2 &&
           axes_cut_by(reshape, larger_side(reshape)) && has_linalg_beyond(reshape);
}

static bool gains_from_expansion(MlirOperation op, intptr_t operand, MlirOperation reshape) {
    enum { LONGEST_EPILOGUE = 16 };
    if (!ends_fusion(reshape) || !only_permutes(op) ||
        mlirAffineMapGetNumDims(kw_indexing_map(op, operand)) > KW_MAX_DIMS / 2)
        return false;
    kw_dims loops = loops_of(op, operand, axes_cut_by(reshape, larger_side(reshape)));
    return may_cut(op, loops, LONGEST_EPILOGUE);
}

kw_error *kw_schedule_reshapes(kw_unit *unit) {
    bool any = false;
    KW_EACH_UNDER (reshape, unit->module, "tensor.expand_shape tensor.collapse_shape")
        any |= ends_fusion(*reshape);
    if (any)
        kw_bridge_expand_linalg(unit->module, gains_from_expansion);
    return NULL;
}
