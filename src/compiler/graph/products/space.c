/* The loops of a space, and where they stand in each tensor. */
#include "compiler/graph/products/expression.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

static bool is_dynamic(int64_t size) {
    return mlirShapedTypeIsDynamicSize(size);
}

/* A static size is preferred. The size is 0 if no axis gives one. */
static struct kw_space_loop measure_loop(MlirOperation op, int own) {
    struct kw_space_loop loop = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++) {
            MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
            if (mlirAffineExprIsADim(index) && mlirAffineDimExprGetPosition(index) == own &&
                (!loop.tensor.ptr || is_dynamic(loop.size)))
                loop =
                    (struct kw_space_loop){mlirShapedTypeGetDimSize(kw_operand_type(op, i), axis),
                                           kw_operand(op, i), axis, 1};
        }
    }
    return loop;
}

int kw_space_add_loop(kw_loop_space *space, MlirOperation op, int own) {
    struct kw_space_loop loop = measure_loop(op, own);
    if (loop.size == 0 || loop.size == 1 || space->loop_count == KW_MAX_DIMS)
        return KW_NONE;
    space->loops[space->loop_count] = loop;
    return space->loop_count++;
}

bool kw_space_create(MlirOperation root, kw_element_reader *reader, kw_loop_space *space) {
    *space = (kw_loop_space){reader, root};
    for (int own = 0; own < mlirAffineMapGetNumDims(kw_indexing_map(root, 0)); own++) {
        if (measure_loop(root, own).size == 1)
            continue;
        space->root_loops.axes[own] = (kw_loop_list){1, {kw_space_add_loop(space, root, own)}};
        if (space->root_loops.axes[own].items[0] == KW_NONE)
            return false;
    }
    return true;
}

void kw_space_restart(kw_loop_space *space) {
    space->expressions.count = space->known.count = 0;
    space->stale = false;
}

void kw_space_destroy(kw_loop_space *space) {
    kw_vec_destroy(&space->expressions);
    kw_vec_destroy(&space->known);
}

kw_dims kw_list_loops(const kw_loop_list *list) {
    kw_dims loops = 0;
    KW_EACH (loop, list)
        loops |= KW_DIM(*loop);
    return loops;
}

kw_dims kw_position_loops(const kw_position *at) {
    kw_dims loops = 0;
    KW_EACH_DIM (axis, KW_ALL_DIMS)
        loops |= kw_list_loops(&at->axes[axis]);
    return loops;
}

int64_t kw_list_size(const kw_loop_space *space, const kw_loop_list *list) {
    int64_t size = 1;
    KW_EACH (loop, list) {
        if (is_dynamic(space->loops[*loop].size))
            return mlirShapedTypeGetDynamicSize();
        size *= space->loops[*loop].size;
    }
    return size;
}

static bool append(kw_loop_list *list, const kw_loop_list *more) {
    if (list->count + more->count > KW_MAX_DIMS)
        return false;
    KW_EACH (loop, more)
        list->items[list->count++] = *loop;
    return true;
}

kw_loop_list kw_flatten_position(const kw_position *at) {
    kw_loop_list all = {0};
    KW_EACH_DIM (axis, KW_ALL_DIMS)
        append(&all, &at->axes[axis]);
    return all;
}

/* Follows one of the root's loops with a new one of `inner` steps. */
static void cut_loop(kw_loop_space *space, int cut, int64_t inner) {
    if (space->stale || (space->whole & KW_DIM(cut)) || space->loop_count == KW_MAX_DIMS)
        return;
    struct kw_space_loop *loop = &space->loops[cut];
    loop->divisor *= inner;
    if (!is_dynamic(loop->size))
        loop->size /= inner;
    KW_EACH_DIM (own, KW_ALL_DIMS) {
        kw_loop_list old = space->root_loops.axes[own], *list = &space->root_loops.axes[own];
        list->count = 0;
        KW_EACH (each, &old) {
            list->items[list->count++] = *each;
            if (*each == cut)
                list->items[list->count++] = space->loop_count;
        }
    }
    space->loops[space->loop_count++] = (struct kw_space_loop){inner};
    space->stale = true;
}

bool kw_take_inner(kw_loop_space *space, kw_loop_list *list, int64_t size, kw_loop_list *inner) {
    int first = list->count;
    for (; size > 1 && first > 0; first--) {
        int loop = list->items[first - 1];
        int64_t own = space->loops[loop].size;
        if (is_dynamic(own) ? first == 1 : own > size && own % size == 0)
            cut_loop(space, loop, size);
        if (space->stale || is_dynamic(own) || size % own)
            return false;
        size /= own;
    }
    *inner = (kw_loop_list){0};
    for (int i = first; i < list->count; i++) {
        inner->items[inner->count++] = list->items[i];
        list->items[i] = 0;
    }
    list->count = first;
    return size == 1;
}

static bool constant_on_right(MlirAffineExpr index, int64_t *constant) {
    MlirAffineExpr right = mlirAffineBinaryOpExprGetRHS(index);
    *constant = mlirAffineExprIsAConstant(right) ? mlirAffineConstantExprGetValue(right) : 0;
    return *constant > 0;
}

static bool read_subscript(kw_loop_space *space, MlirAffineExpr index, const kw_position *loops,
                           kw_loop_list *list) {
    *list = (kw_loop_list){0};
    if (mlirAffineExprIsADim(index)) {
        *list = loops->axes[mlirAffineDimExprGetPosition(index)];
        return true;
    }
    if (!mlirAffineExprIsABinary(index))
        return mlirAffineExprIsAConstant(index) && mlirAffineConstantExprGetValue(index) == 0;
    MlirAffineExpr left = mlirAffineBinaryOpExprGetLHS(index);
    kw_loop_list inner;
    int64_t size;
    if (mlirAffineExprIsAAdd(index))
        return mlirAffineExprIsAMul(left) && constant_on_right(left, &size) &&
               read_subscript(space, mlirAffineBinaryOpExprGetLHS(left), loops, list) &&
               read_subscript(space, mlirAffineBinaryOpExprGetRHS(index), loops, &inner) &&
               kw_list_size(space, &inner) == size && append(list, &inner);
    if (!(mlirAffineExprIsAFloorDiv(index) || mlirAffineExprIsAMod(index)) ||
        !constant_on_right(index, &size) || !read_subscript(space, left, loops, list) ||
        is_dynamic(kw_list_size(space, list)) || !kw_take_inner(space, list, size, &inner))
        return false;
    if (mlirAffineExprIsAMod(index))
        *list = inner;
    return true;
}

bool kw_operand_position(kw_loop_space *space, MlirOperation op, intptr_t operand,
                         const kw_position *loops, kw_position *at) {
    *at = (kw_position){0};
    MlirAffineMap map = kw_indexing_map(op, operand);
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++) {
        MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
        int64_t size = mlirShapedTypeGetDimSize(kw_operand_type(op, operand), axis);
        /* Only a loop's own index is known to run through a whole axis. */
        if (!read_subscript(space, index, loops, &at->axes[axis]) ||
            (!mlirAffineExprIsADim(index) &&
             (is_dynamic(size) || kw_list_size(space, &at->axes[axis]) != size)))
            return false;
    }
    return true;
}

bool kw_result_loops(MlirValue result, const kw_position *at, kw_position *loops, kw_dims *open) {
    MlirOperation op = kw_definer(result);
    MlirAffineMap map =
        kw_indexing_map(op, kw_count_inputs(op) + mlirOpResultGetResultNumber(result));
    kw_dims placed = 0;
    *loops = (kw_position){0};
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++) {
        MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
        if (mlirAffineExprIsAConstant(index) &&
            mlirShapedTypeGetDimSize(mlirValueGetType(result), axis) == 1)
            continue;
        if (!mlirAffineExprIsADim(index) || (placed & KW_DIM(mlirAffineDimExprGetPosition(index))))
            return false;
        placed |= KW_DIM(mlirAffineDimExprGetPosition(index));
        loops->axes[mlirAffineDimExprGetPosition(index)] = at->axes[axis];
    }
    *open = 0;
    KW_EACH_DIM (own, (KW_DIM(mlirAffineMapGetNumDims(map)) - 1) & ~placed)
        *open |= measure_loop(op, own).size == 1 ? 0 : KW_DIM(own);
    return true;
}

/* Shares a list out among some axes of `type`. The first that is longer than 1 takes the rest. */
static bool share_out(kw_loop_space *space, kw_loop_list list, MlirType type, intptr_t first,
                      intptr_t last, kw_position *to) {
    while (first < last && mlirShapedTypeGetDimSize(type, first) == 1)
        first++;
    for (intptr_t axis = last; axis > first; axis--)
        if (mlirShapedTypeIsDynamicDim(type, axis) ||
            !kw_take_inner(space, &list, mlirShapedTypeGetDimSize(type, axis), &to->axes[axis]))
            return false;
    to->axes[first] = list;
    return true;
}

bool kw_cross_reshape(kw_loop_space *space, MlirOperation reshape, bool backwards,
                      const kw_position *from, kw_position *to) {
    bool casts = kw_op_is(reshape, "tensor.cast");
    *to = casts ? *from : (kw_position){0};
    MlirType far_side = backwards ? kw_operand_type(reshape, 0) : kw_result_type(reshape, 0);
    MlirAttribute groups = kw_attribute(reshape, "reassociation");
    bool joins = kw_op_is(reshape, "tensor.expand_shape") == backwards;
    for (intptr_t axis = 0, next = 0; !casts && axis < mlirArrayAttrGetNumElements(groups);
         axis++) {
        intptr_t first = next;
        next += mlirArrayAttrGetNumElements(mlirArrayAttrGetElement(groups, axis));
        if (!joins && !share_out(space, from->axes[axis], far_side, first, next - 1, to))
            return false;
        for (; joins && first < next; first++)
            if (!append(&to->axes[axis], &from->axes[first]))
                return false;
    }
    return true;
}
