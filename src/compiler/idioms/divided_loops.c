/* Repeats, tilings and reshapes are written with `mod` and `floordiv` in an indexing map. A loop
 * that is divided by a factor of its extent becomes two loops, the quotient and the remainder, and
 * the maps are then linear. An input that is still not linear is loaded in the body. */
#include "compiler/checks/loops.h"
#include "compiler/idioms/idioms.h"
#include "compiler/idioms/linalg.h"

typedef struct division {
    intptr_t loop; /* it becomes the quotient, and the remainder comes next */
    int64_t divisor, extent;
} division;

static bool divides(MlirAffineExpr e) {
    return mlirAffineExprIsAMod(e) || mlirAffineExprIsAFloorDiv(e);
}

static MlirAffineExpr left_of(MlirAffineExpr e) {
    return mlirAffineBinaryOpExprGetLHS(e);
}

static MlirAffineExpr right_of(MlirAffineExpr e) {
    return mlirAffineBinaryOpExprGetRHS(e);
}

/* 0 unless the right side is a positive constant. */
static int64_t constant_on_right(MlirAffineExpr e) {
    return mlirAffineExprIsAConstant(right_of(e))
               ? KW_MAX(mlirAffineConstantExprGetValue(right_of(e)), 0)
               : 0;
}

static bool is_linear(MlirAffineExpr e) {
    return !mlirAffineExprIsABinary(e) || (!divides(e) && !mlirAffineExprIsACeilDiv(e) &&
                                           is_linear(left_of(e)) && is_linear(right_of(e)));
}

static bool is_linear_map(MlirAffineMap map) {
    for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
        if (!is_linear(mlirAffineMapGetResult(map, i)))
            return false;
    return true;
}

static bool find_division(MlirOperation op, MlirAffineExpr e, division *d) {
    if (!mlirAffineExprIsABinary(e))
        return false;
    if (!divides(e) || !mlirAffineExprIsADim(left_of(e)))
        return find_division(op, left_of(e), d) || find_division(op, right_of(e), d);
    MlirValue shaped;
    intptr_t axis;
    *d = (division){mlirAffineDimExprGetPosition(left_of(e)), constant_on_right(e)};
    if (!d->divisor || !kw_find_loop_extent(op, d->loop, &shaped, &axis))
        return false;
    d->extent = mlirShapedTypeGetDimSize(mlirValueGetType(shaped), axis);
    return d->extent > 0 && d->extent % d->divisor == 0;
}

static MlirAffineExpr combine(MlirAffineExpr like, MlirAffineExpr x, MlirAffineExpr y) {
    return (mlirAffineExprIsAAdd(like)        ? mlirAffineAddExprGet
            : mlirAffineExprIsAMul(like)      ? mlirAffineMulExprGet
            : mlirAffineExprIsAMod(like)      ? mlirAffineModExprGet
            : mlirAffineExprIsAFloorDiv(like) ? mlirAffineFloorDivExprGet
                                              : mlirAffineCeilDivExprGet)(x, y);
}

static bool is_loop(MlirAffineExpr e, intptr_t loop) {
    return mlirAffineExprIsADim(e) && mlirAffineDimExprGetPosition(e) == loop;
}

static MlirAffineExpr substitute(MlirAffineExpr e, const division *d) {
    MlirContext context = mlirAffineExprGetContext(e);
    MlirAffineExpr quotient = mlirAffineDimExprGet(context, d->loop),
                   remainder = mlirAffineDimExprGet(context, d->loop + 1),
                   divisor = mlirAffineConstantExprGet(context, d->divisor);
    if (is_loop(e, d->loop))
        return mlirAffineAddExprGet(mlirAffineMulExprGet(quotient, divisor), remainder);
    if (mlirAffineExprIsADim(e)) {
        intptr_t loop = mlirAffineDimExprGetPosition(e);
        return mlirAffineDimExprGet(context, loop + (loop > d->loop));
    }
    if (!mlirAffineExprIsABinary(e))
        return e;
    int64_t by = divides(e) && is_loop(left_of(e), d->loop) ? constant_on_right(e) : 0;
    bool is_mod = mlirAffineExprIsAMod(e);
    if (by && by % d->divisor == 0) {
        MlirAffineExpr upper =
            combine(e, quotient, mlirAffineConstantExprGet(context, by / d->divisor));
        return is_mod ? mlirAffineAddExprGet(mlirAffineMulExprGet(upper, divisor), remainder)
                      : upper;
    }
    if (by && d->divisor % by == 0) {
        MlirAffineExpr lower = combine(e, remainder, right_of(e)),
                       scale = mlirAffineConstantExprGet(context, d->divisor / by);
        return is_mod ? lower : mlirAffineAddExprGet(mlirAffineMulExprGet(quotient, scale), lower);
    }
    return combine(e, substitute(left_of(e), d), substitute(right_of(e), d));
}

/* The axis along which the loop alone runs, or -1. */
static intptr_t whole_axis(MlirAffineMap map, intptr_t loop) {
    for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++)
        if (is_loop(mlirAffineMapGetResult(map, i), loop))
            return i;
    return -1;
}

static MlirAttribute groups_with_pair(MlirContext context, intptr_t rank, intptr_t axis) {
    kw_text text = {0};
    for (intptr_t i = 0; i <= rank; i++)
        kw_text_printf(&text, "%s%td", i == 0 ? "" : i == axis + 1 ? ", " : "], [", i);
    MlirAttribute groups = kw_parse_attribute(context, "[[%s]]", text.data);
    kw_text_destroy(&text);
    return groups;
}

static bool can_expand(MlirValue array) {
    MlirType type = mlirValueGetType(array);
    return mlirShapedTypeHasStaticShape(type) &&
           (!kw_is_memref(type) ||
            (kw_has_plain_layout(type) && !mlirMemRefTypeGetMemorySpace(type).ptr));
}

static MlirValue expand(kw_builder *b, MlirValue array, intptr_t axis, const division *d) {
    MlirType type = mlirValueGetType(array), element = kw_element_of(type);
    intptr_t rank = kw_rank_of(array);
    int64_t shape[rank + 1];
    for (intptr_t i = 0; i <= rank; i++)
        shape[i] = i == axis       ? d->extent / d->divisor
                   : i == axis + 1 ? d->divisor
                                   : mlirShapedTypeGetDimSize(type, i - (i > axis));
    bool is_buffer = kw_is_memref(type);
    type = is_buffer ? mlirMemRefTypeContiguousGet(element, rank + 1, shape, mlirAttributeGetNull())
                     : mlirRankedTensorTypeGet(rank + 1, shape, element, mlirAttributeGetNull());
    return KW_BUILD_VALUE(
        b, is_buffer ? "memref.expand_shape" : "tensor.expand_shape", KW_VALUES(array), {&type, 1},
        {{"reassociation", groups_with_pair(b->context, rank, axis)},
         {"static_output_shape", mlirDenseI64ArrayGet(b->context, rank + 1, shape)}});
}

/* An axis that is the loop's alone becomes two, which also gives the new loops their extents. */
static kw_mapped divide_operand(kw_builder *b, kw_mapped operand, const division *d) {
    intptr_t rank = mlirAffineMapGetNumResults(operand.map),
             axis = whole_axis(operand.map, d->loop), count = 0;
    MlirAffineExpr results[rank + 1];
    for (intptr_t i = 0; i < rank; i++) {
        if (i == axis)
            results[count++] = mlirAffineDimExprGet(b->context, d->loop);
        results[count++] = i == axis ? mlirAffineDimExprGet(b->context, d->loop + 1)
                                     : substitute(mlirAffineMapGetResult(operand.map, i), d);
    }
    return (kw_mapped){
        axis < 0 ? operand.value : expand(b, operand.value, axis, d),
        mlirAffineMapGet(b->context, mlirAffineMapGetNumDims(operand.map) + 1, 0, count, results)};
}

static MlirValue evaluate(kw_builder *b, MlirAffineExpr e) {
    if (mlirAffineExprIsADim(e))
        return kw_build_loop_index(b, mlirAffineDimExprGetPosition(e));
    if (mlirAffineExprIsAConstant(e))
        return kw_build_index(b, mlirAffineConstantExprGetValue(e));
    MlirValue x = evaluate(b, left_of(e)), y = evaluate(b, right_of(e));
    if (mlirAffineExprIsAAdd(e) || mlirAffineExprIsAMul(e))
        return kw_apply(b, mlirAffineExprIsAAdd(e) ? "arith.addi" : "arith.muli", x, y);
    int64_t divisor = constant_on_right(e);
    if (mlirAffineExprIsACeilDiv(e))
        x = kw_with_number(b, "arith.addi", x, divisor - 1);
    MlirValue quotient = __builtin_popcountll(divisor) == 1
                             ? kw_with_number(b, "arith.shrsi", x, __builtin_ctzll(divisor))
                             : kw_apply(b, "arith.floordivsi", x, y);
    return mlirAffineExprIsAMod(e)
               ? kw_apply(b, "arith.subi", x, kw_apply(b, "arith.muli", quotient, y))
               : quotient;
}

/* Gives `op` a successor with these operands, the same body and no uses yet. */
static MlirOperation rebuild(MlirOperation op, kw_linalg *linalg) {
    kw_builder b = kw_build_before(op), body;
    MlirOperation successor = kw_build_linalg(&b, linalg, &body);
    mlirRegionTakeBody(mlirOperationGetRegion(successor, 0), mlirOperationGetRegion(op, 0));
    return successor;
}

static MlirOperation divide_loop(MlirOperation op, const division *d) {
    kw_builder b = kw_build_before(op);
    kw_linalg linalg = kw_linalg_of(op);
    size_t inputs = linalg.inputs;
    KW_EACH (operand, &linalg.operands)
        *operand = divide_operand(&b, *operand, d);
    KW_EACH_OF (index, kw_loop_indexes(op)) {
        kw_builder at = kw_build_before(*index);
        MlirAffineExpr loop = mlirAffineDimExprGet(b.context, kw_int_attribute(*index, "dim"));
        kw_replace(*index, KW_VALUES(evaluate(&at, substitute(loop, d))));
    }
    MlirOperation divided = rebuild(op, &linalg);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirValue result = mlirOperationGetResult(divided, i),
                  output = kw_operand(divided, inputs + i);
        if (output.ptr != kw_operand(op, inputs + i).ptr)
            result = KW_BUILD_VALUE(
                &b, "tensor.collapse_shape", KW_VALUES(result), KW_TYPES(kw_result_type(op, i)),
                {{"reassociation", kw_attribute(kw_definer(output), "reassociation")}});
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i), result);
    }
    mlirOperationDestroy(op);
    return divided;
}

static bool choose_division(MlirOperation op, division *d) {
    bool found = false;
    for (intptr_t i = 0; !found && i < mlirOperationGetNumOperands(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (intptr_t j = 0; !found && j < mlirAffineMapGetNumResults(map); j++)
            found = mlirAffineMapGetNumDims(map) < KW_MAX_DIMS &&
                    find_division(op, mlirAffineMapGetResult(map, j), d);
    }
    for (intptr_t i = 0; found && i < mlirOperationGetNumOperands(op); i++)
        found = whole_axis(kw_indexing_map(op, i), d->loop) < 0 || can_expand(kw_operand(op, i));
    return found;
}

static bool can_evaluate(MlirAffineExpr e) {
    if (!mlirAffineExprIsABinary(e))
        return !mlirAffineExprIsASymbol(e);
    bool is_ring = mlirAffineExprIsAAdd(e) || mlirAffineExprIsAMul(e);
    return (is_ring || constant_on_right(e)) && can_evaluate(left_of(e)) &&
           can_evaluate(right_of(e));
}

/* Some other operand must still give each loop its extent. */
static bool can_load(const kw_linalg *linalg, size_t input) {
    MlirAffineMap map = linalg->operands.items[input].map;
    bool can = !is_linear_map(map);
    for (intptr_t i = 0; can && i < mlirAffineMapGetNumResults(map); i++)
        can = can_evaluate(mlirAffineMapGetResult(map, i));
    for (size_t loop = 0; can && loop < kw_loop_count(linalg); loop++) {
        can = false;
        for (size_t i = 0; i < linalg->operands.count; i++)
            can |= i != input && whole_axis(linalg->operands.items[i].map, loop) >= 0;
    }
    return can;
}

/* The maps have been checked against the sizes, so the loads need no check. */
static void load_in_body(MlirOperation op) {
    kw_linalg linalg = kw_linalg_of(op);
    kw_builder b = kw_build_at_start(kw_body(op), mlirOperationGetLocation(op));
    for (size_t i = linalg.inputs; i--;) {
        if (!can_load(&linalg, i))
            continue;
        kw_mapped *input = &linalg.operands.items[i];
        intptr_t rank = mlirAffineMapGetNumResults(input->map);
        MlirValue operands[1 + rank];
        operands[0] = input->value;
        for (intptr_t axis = 0; axis < rank; axis++)
            operands[1 + axis] = evaluate(&b, mlirAffineMapGetResult(input->map, axis));
        const char *load =
            kw_is_memref(mlirValueGetType(*operands)) ? "memref.load" : "tensor.extract";
        mlirValueReplaceAllUsesOfWith(
            kw_body_argument(&b, i),
            kw_build_typed(&b, load, kw_lane_type(*operands), (kw_values){operands, 1 + rank}));
        mlirBlockEraseArgument(b.block, i);
        memmove(input, input + 1, (--linalg.operands.count - i) * sizeof *input);
        linalg.inputs--;
    }
    if (linalg.operands.count == (size_t)mlirOperationGetNumOperands(op)) {
        kw_vec_destroy(&linalg.operands);
        return;
    }
    MlirOperation successor = rebuild(op, &linalg);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i),
                                      mlirOperationGetResult(successor, i));
    mlirOperationDestroy(op);
}

static bool has_linear_maps(MlirOperation op) {
    MlirAttribute maps = kw_attribute(op, "indexing_maps");
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(maps); i++)
        if (!is_linear_map(mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i))))
            return false;
    return true;
}

kw_error *kw_linearize_maps(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "linalg.generic") {
        if (has_linear_maps(*op) || !kw_has_plain_body(*op))
            continue;
        for (division d; choose_division(*op, &d);)
            *op = divide_loop(*op, &d);
        load_in_body(*op);
    }
    return NULL;
}
