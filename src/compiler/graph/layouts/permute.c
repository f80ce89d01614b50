#include "compiler/graph/layouts/permute.h"

#include "compiler/graph/generic.h"

kw_axis_order kw_source_order(MlirValue tensor) {
    MlirType type = mlirValueGetType(tensor);
    kw_axis_order order = {mlirTypeIsARankedTensor(type) ? (int)mlirShapedTypeGetRank(type) : 0};
    for (int i = 0; i < order.rank; i++)
        order.axes[i] = i;
    return order;
}

bool kw_is_source_order(const kw_axis_order *order) {
    for (int i = 0; i < order->rank; i++)
        if (order->axes[i] != i)
            return false;
    return true;
}

int kw_position_of(const kw_axis_order *order, int axis) {
    int position = 0;
    while (order->axes[position] != axis)
        position++;
    return position;
}

static MlirType permute_type(MlirType type, const kw_axis_order *order) {
    int64_t shape[KW_MAX_DIMS];
    for (int i = 0; i < order->rank; i++)
        shape[i] = mlirShapedTypeGetDimSize(type, order->axes[i]);
    return mlirRankedTensorTypeGet(order->rank, shape, kw_element_of(type), (MlirAttribute){0});
}

static MlirAffineMap permute_map(MlirAffineMap map, const kw_axis_order *order) {
    MlirAffineExpr results[KW_MAX_DIMS];
    for (int i = 0; i < order->rank; i++)
        results[i] = mlirAffineMapGetResult(map, order->axes[i]);
    return mlirAffineMapGet(mlirAffineMapGetContext(map), mlirAffineMapGetNumDims(map), 0,
                            order->rank, results);
}

kw_permuted kw_permute_empty(kw_builder *b, MlirValue like, kw_axis_order order) {
    MlirType type = permute_type(mlirValueGetType(like), &order);
    MlirValue sizes[KW_MAX_DIMS];
    size_t count = 0;
    for (int i = 0; i < order.rank; i++)
        if (mlirShapedTypeIsDynamicDim(type, i))
            sizes[count++] = kw_build_dim(b, like, order.axes[i]);
    return (kw_permuted){kw_build_typed(b, "tensor.empty", type, (kw_values){sizes, count}), order};
}

kw_permuted kw_permute_copy(kw_builder *b, kw_permuted from, kw_axis_order order) {
    kw_axis_order relative = order;
    int64_t permutation[KW_MAX_DIMS];
    for (int i = 0; i < order.rank; i++)
        permutation[i] = relative.axes[i] = kw_position_of(&from.order, order.axes[i]);
    if (kw_is_source_order(&relative))
        return from;
    MlirValue to = kw_permute_empty(b, from.value, relative).value;
    MlirOperation copy = KW_BUILD(
        b, "linalg.transpose", KW_VALUES(from.value, to), KW_TYPES(mlirValueGetType(to)),
        {{"permutation", mlirDenseI64ArrayGet(b->context, order.rank, permutation)}}, .regions = 1);
    kw_builder inside = kw_build_in_generic(copy);
    KW_BUILD(&inside, "linalg.yield", KW_VALUES(mlirBlockGetArgument(inside.block, 0)));
    return (kw_permuted){mlirOperationGetResult(copy, 0), order};
}

MlirOperation kw_permute_linalg(kw_builder *b, MlirOperation op, const kw_permuted *operands) {
    intptr_t count = mlirOperationGetNumOperands(op);
    MlirValue *values = kw_alloc(count, sizeof *values);
    MlirAffineMap *maps = kw_alloc(count, sizeof *maps);
    for (intptr_t i = 0; i < count; i++) {
        values[i] = operands[i].value;
        maps[i] = permute_map(kw_indexing_map(op, i), &operands[i].order);
    }
    MlirOperation generic =
        kw_build_generic(b, (kw_values){values, count}, maps, mlirOperationGetNumResults(op));
    MlirOperation copy = mlirOperationClone(op);
    mlirRegionTakeBody(mlirOperationGetRegion(generic, 0), mlirOperationGetRegion(copy, 0));
    mlirOperationDestroy(copy);
    free(values);
    free(maps);
    return generic;
}

/* Reorders one of the lists that have an entry an axis, such as "static_sizes", and with it the
 * operands from `*next` on that stand for its dynamic entries. */
static void permute_list(MlirOperation op, const char *name, const kw_axis_order *order,
                         intptr_t *next) {
    MlirAttribute list = kw_attribute(op, name);
    if (!list.ptr)
        return;
    MlirValue operands[KW_MAX_DIMS] = {0};
    int64_t entries[KW_MAX_DIMS];
    for (intptr_t axis = 0, operand = *next; axis < order->rank; axis++)
        if (mlirShapedTypeIsDynamicSize(mlirDenseI64ArrayGetElement(list, axis)))
            operands[axis] = kw_operand(op, operand++);
    for (int i = 0; i < order->rank; i++) {
        entries[i] = mlirDenseI64ArrayGetElement(list, order->axes[i]);
        if (operands[order->axes[i]].ptr)
            mlirOperationSetOperand(op, (*next)++, operands[order->axes[i]]);
    }
    kw_set_attribute(op, name,
                     mlirDenseI64ArrayGet(mlirOperationGetContext(op), order->rank, entries));
}

MlirValue kw_permute_box(kw_builder *b, MlirOperation op, kw_values tensors,
                         const kw_axis_order *order) {
    static const char *const lists[] = {"static_low",   "static_high",    "static_offsets",
                                        "static_sizes", "static_strides", "static_output_shape"};
    MlirOperation clone = mlirOperationClone(op);
    intptr_t next = 0;
    KW_EACH (tensor, &tensors)
        mlirOperationSetOperand(clone, next++, *tensor);
    for (size_t i = 0; i < KW_COUNT(lists); i++)
        permute_list(clone, lists[i], order, &next);
    if (kw_op_is(op, "tensor.concat"))
        kw_set_attribute(
            clone, "dim",
            kw_integer(b, 64, kw_position_of(order, (int)kw_int_attribute(op, "dim"))));
    MlirValue result = mlirOperationGetResult(clone, 0);
    mlirValueSetType(result, permute_type(mlirValueGetType(result), order));
    kw_build_insert(b, clone);
    return result;
}

/* The axes of a reshape's larger side that make one of its smaller side's. */
typedef struct group {
    int first, count;
} group;

static group group_of(MlirOperation reshape, int axis) {
    MlirAttribute axes = mlirArrayAttrGetElement(kw_attribute(reshape, "reassociation"), axis);
    return (group){(int)mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(axes, 0)),
                   (int)mlirArrayAttrGetNumElements(axes)};
}

/* The order of the larger side that keeps each group whole. Gives the groups' positions there. */
static MlirAttribute expand_order(kw_builder *b, MlirOperation reshape,
                                  const kw_axis_order *smaller, kw_axis_order *larger) {
    MlirAttribute groups[KW_MAX_DIMS], positions[KW_MAX_DIMS];
    *larger = (kw_axis_order){0};
    for (int i = 0; i < smaller->rank; i++) {
        group g = group_of(reshape, smaller->axes[i]);
        for (int j = 0; j < g.count; j++) {
            positions[j] = kw_integer(b, 64, larger->rank);
            larger->axes[larger->rank++] = g.first + j;
        }
        groups[i] = mlirArrayAttrGet(b->context, g.count, positions);
    }
    return mlirArrayAttrGet(b->context, smaller->rank, groups);
}

/* The groups, in the order in which their first axes come. */
static kw_axis_order collapse_order(MlirOperation reshape, const kw_axis_order *larger) {
    kw_axis_order smaller = {0};
    for (int i = 0; i < larger->rank; i++)
        for (int axis = 0; axis < mlirShapedTypeGetRank(kw_result_type(reshape, 0)); axis++)
            if (group_of(reshape, axis).first == larger->axes[i])
                smaller.axes[smaller.rank++] = axis;
    return smaller;
}

kw_permuted kw_permute_reshape(kw_builder *b, MlirOperation op, kw_permuted source) {
    bool expands = kw_op_is(op, "tensor.expand_shape");
    kw_axis_order smaller = expands ? source.order : collapse_order(op, &source.order), larger;
    MlirAttribute groups = expand_order(b, op, &smaller, &larger);
    if (!expands)
        source = kw_permute_copy(b, source, larger);
    kw_permuted result = {.order = expands ? larger : smaller};
    result.value = kw_permute_box(b, op, KW_VALUES(source.value), &result.order);
    kw_set_attribute(kw_definer(result.value), "reassociation", groups);
    return result;
}
