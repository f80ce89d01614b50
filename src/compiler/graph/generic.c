#include "compiler/graph/generic.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

kw_dims kw_loops_in(MlirAffineExpr index) {
    if (mlirAffineExprIsABinary(index))
        return kw_loops_in(mlirAffineBinaryOpExprGetLHS(index)) |
               kw_loops_in(mlirAffineBinaryOpExprGetRHS(index));
    return mlirAffineExprIsADim(index) ? KW_DIM(mlirAffineDimExprGetPosition(index)) : 0;
}

kw_dims kw_loops_of(MlirAffineMap map) {
    kw_dims loops = 0;
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++)
        loops |= kw_loops_in(mlirAffineMapGetResult(map, axis));
    return loops;
}

bool kw_is_unusual_tensor(MlirType type) {
    return mlirTypeIsAShaped(type) &&
           (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) > KW_MAX_DIMS ||
            mlirRankedTensorTypeGetEncoding(type).ptr);
}

bool kw_is_plain_linalg(MlirOperation op) {
    return kw_op_is(op, "linalg.") && mlirOperationGetNumRegions(op) == 1 &&
           mlirOperationGetNumResults(op) && !kw_any_operand(op, kw_is_unusual_tensor) &&
           mlirLinalgGetIndexingMapsAttribute(op).ptr &&
           mlirAffineMapGetNumDims(kw_indexing_map(op, 0)) <= KW_MAX_DIMS &&
           mlirBlockGetNumArguments(kw_body(op)) == mlirOperationGetNumOperands(op);
}

bool kw_only_computes(MlirOperation op) {
    KW_EACH_OP (step, kw_body(op))
        if (!kw_op_is(step, "arith. math. linalg.yield") || kw_op_is(step, KW_DIVISIONS) ||
            kw_op_is(step, "math.ipowi"))
            return false;
    return true;
}

MlirOperation kw_build_generic(kw_builder *b, kw_values operands, const MlirAffineMap *maps,
                               size_t outputs) {
    size_t inputs = operands.count - outputs, results = 0;
    MlirAttribute *attributes = kw_alloc(operands.count, sizeof *attributes);
    MlirType *types = kw_alloc(outputs, sizeof *types);
    for (size_t i = 0; i < operands.count; i++) {
        attributes[i] = mlirAffineMapAttrGet(maps[i]);
        if (i >= inputs && !kw_is_memref(mlirValueGetType(operands.items[i])))
            types[results++] = mlirValueGetType(operands.items[i]);
    }
    intptr_t loops = mlirAffineMapGetNumDims(maps[0]);
    MlirAttribute *iterators = kw_alloc(loops, sizeof *iterators);
    bool reduces = !mlirAffineMapIsPermutation(maps[inputs]);
    for (intptr_t i = 0; i < loops; i++) {
        bool reduced = reduces && !(kw_loops_of(maps[inputs]) & KW_DIM(i));
        iterators[i] = kw_parse_attribute(b->context, "#linalg.iterator_type<%s>",
                                          reduced ? "reduction" : "parallel");
    }
    MlirOperation generic =
        KW_BUILD(b, "linalg.generic", operands, {types, results},
                 {{"indexing_maps", mlirArrayAttrGet(b->context, operands.count, attributes)},
                  {"iterator_types", mlirArrayAttrGet(b->context, loops, iterators)},
                  KW_SEGMENTS(b, inputs, outputs)},
                 .regions = 1);
    free(attributes);
    free(types);
    free(iterators);
    return generic;
}

kw_builder kw_build_in_generic(MlirOperation generic) {
    MlirBlock body = kw_add_block(generic, 0, (kw_types){0});
    MlirLocation location = mlirOperationGetLocation(generic);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(generic); i++)
        mlirBlockAddArgument(body, kw_lane_type(kw_operand(generic, i)), location);
    return kw_build_at_end(body, location);
}
