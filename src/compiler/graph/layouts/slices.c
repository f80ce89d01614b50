/* A slice is only a view, but fusion cannot see through it, and what lies outside it may have been
 * computed for nothing. So slices move backwards past the operations that allow it. */
#include "compiler/graph/layouts/slices.h"

#include "compiler/graph/generic.h"
#include "compiler/graph/graph.h"

#include <mlir-c/AffineExpr.h>

enum { DEEPEST = 32 /* operations that one slice moves past */ };

static intptr_t output_of(MlirOperation op) {
    return mlirOperationGetNumOperands(op) - 1;
}

static kw_dims last_loops(MlirOperation op, intptr_t operand) {
    MlirAffineMap map = kw_indexing_map(op, operand);
    intptr_t rank = mlirAffineMapGetNumResults(map);
    return rank ? kw_loops_in(mlirAffineMapGetResult(map, rank - 1)) : 0;
}

static kw_op_class work_of(MlirOperation op) {
    if (!mlirAffineMapIsPermutation(kw_indexing_map(op, output_of(op))))
        return KW_ANY_WORK;
    if (output_of(op) != 1 || !kw_op_is(mlirBlockGetFirstOperation(kw_body(op)), "linalg.yield"))
        return KW_ELEMENTWISE;
    kw_dims last = last_loops(op, 1);
    bool turns = (kw_loops_of(kw_indexing_map(op, 0)) & last) && last_loops(op, 0) != last;
    return turns ? KW_TRANSPOSITIONS : KW_MOVES;
}

/* The loop that alone runs along an operand's axis, or KW_NONE. */
static int loop_along(MlirOperation op, intptr_t operand, int axis) {
    MlirAffineExpr index = mlirAffineMapGetResult(kw_indexing_map(op, operand), axis);
    return mlirAffineExprIsADim(index) ? (int)mlirAffineDimExprGetPosition(index) : KW_NONE;
}

bool kw_can_compute_part(MlirBlock block, MlirValue tensor, kw_dims cut, kw_op_class most) {
    MlirOperation op = kw_definer(tensor);
    if (!kw_is_plain_linalg(op) || mlirOperationGetNumResults(op) != 1 ||
        mlirOperationGetBlock(op).ptr != block.ptr || !kw_only_computes(op) || work_of(op) > most)
        return false;
    kw_dims loops = 0;
    KW_EACH_DIM (axis, cut) {
        int loop = loop_along(op, output_of(op), axis);
        if (loop == KW_NONE || (loops & KW_DIM(loop)))
            return false;
        loops |= KW_DIM(loop);
    }
    for (intptr_t i = 0; i <= output_of(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (int axis = 0; axis < mlirAffineMapGetNumResults(map); axis++)
            if ((i == output_of(op) ? !(cut & KW_DIM(axis)) : loop_along(op, i, axis) == KW_NONE) &&
                (kw_loops_in(mlirAffineMapGetResult(map, axis)) & loops))
                return false;
    }
    return true;
}

MlirOperation kw_sole_user(MlirValue tensor) {
    MlirOperation user = {0};
    KW_EACH_USE (use, tensor) {
        if (kw_op_is(mlirOpOperandGetOwner(use), "tensor.dim"))
            continue;
        if (user.ptr)
            return (MlirOperation){0};
        user = mlirOpOperandGetOwner(use);
    }
    return user;
}

static struct kw_strided_range range_of(kw_builder *b, MlirValue tensor, const kw_tensor_part *part,
                                        int axis) {
    MlirType type = mlirValueGetType(tensor);
    if (part->cut & KW_DIM(axis))
        return part->ranges[axis];
    kw_index size = mlirShapedTypeIsStaticDim(type, axis)
                        ? kw_known(mlirShapedTypeGetDimSize(type, axis))
                        : (kw_index){.value = kw_build_dim(b, tensor, axis)};
    return (struct kw_strided_range){kw_known(0), size, kw_known(1)};
}

/* One of a slice's three lists: its entries, and the values of those that are dynamic. */
typedef struct mixed_list {
    int64_t entries[KW_MAX_DIMS];
    MlirValue values[KW_MAX_DIMS];
    int32_t count;
} mixed_list;

static void set_entry(mixed_list *list, int axis, kw_index entry) {
    list->entries[axis] = kw_is_known(entry) ? entry.constant : mlirShapedTypeGetDynamicSize();
    if (!kw_is_known(entry))
        list->values[list->count++] = entry.value;
}

/* With `unwritten`, only a tensor of the slice's shape. */
static MlirValue build_slice(kw_builder *b, MlirValue tensor, const kw_tensor_part *part,
                             bool unwritten) {
    int rank = (int)kw_rank_of(tensor);
    mixed_list lists[3] = {0}, *sizes = &lists[1];
    for (int axis = 0; axis < rank; axis++) {
        struct kw_strided_range range = range_of(b, tensor, part, axis);
        set_entry(&lists[0], axis, range.offset);
        set_entry(sizes, axis, range.size);
        set_entry(&lists[2], axis, range.stride);
    }
    MlirType type =
        mlirRankedTensorTypeGet(rank, sizes->entries, kw_lane_type(tensor), (MlirAttribute){0});
    if (unwritten)
        return kw_build_typed(b, "tensor.empty", type, (kw_values){sizes->values, sizes->count});
    MlirValue operands[3 * KW_MAX_DIMS + 1] = {tensor};
    size_t count = 1;
    for (mixed_list *list = lists; list < lists + KW_COUNT(lists); count += list++->count)
        memcpy(operands + count, list->values, list->count * sizeof *operands);
    return KW_BUILD_VALUE(
        b, "tensor.extract_slice", {operands, count}, {&type, 1},
        {KW_SEGMENTS(b, 1, lists[0].count, lists[1].count, lists[2].count),
         {"static_offsets", mlirDenseI64ArrayGet(b->context, rank, lists[0].entries)},
         {"static_sizes", mlirDenseI64ArrayGet(b->context, rank, lists[1].entries)},
         {"static_strides", mlirDenseI64ArrayGet(b->context, rank, lists[2].entries)}});
}

static kw_tensor_part part_of_operand(MlirOperation op, intptr_t operand,
                                      const kw_tensor_part *result) {
    kw_tensor_part part = {0};
    for (int axis = 0; axis < mlirAffineMapGetNumResults(kw_indexing_map(op, operand)); axis++)
        KW_EACH_DIM (cut, result->cut)
            if (loop_along(op, operand, axis) == loop_along(op, output_of(op), cut)) {
                part.cut |= KW_DIM(axis);
                part.ranges[axis] = result->ranges[cut];
            }
    return part;
}

static MlirValue build_part(kw_builder *b, MlirValue tensor, const kw_tensor_part *part,
                            kw_op_class most, int depth) {
    MlirOperation op = kw_definer(tensor);
    if (!part->cut)
        return tensor;
    if (depth == DEEPEST || !kw_can_compute_part(b->block, tensor, part->cut, most))
        return build_slice(b, tensor, part, kw_op_is(op, "tensor.empty"));
    MlirOperation clone = mlirOperationClone(op);
    mlirOperationSetOperands(clone, 0, NULL);
    kw_value_list operands = {0};
    for (intptr_t i = 0; i <= output_of(op); i++) {
        MlirValue operand = kw_operand(op, i);
        kw_tensor_part own = part_of_operand(op, i, part);
        kw_op_class allowed = kw_sole_user(operand).ptr ? most : KW_MIN(most, KW_MOVES);
        operand = i == output_of(op) && kw_linalg_overwrites(op, i)
                      ? build_slice(b, operand, &own, true)
                      : build_part(b, operand, &own, allowed, depth + 1);
        kw_vec_push(&operands, operand);
    }
    mlirOperationSetOperands(clone, (intptr_t)operands.count, operands.items);
    kw_vec_destroy(&operands);
    mlirValueSetType(mlirOperationGetResult(clone, 0), kw_operand_type(clone, output_of(op)));
    kw_build_insert(b, clone);
    return mlirOperationGetResult(clone, 0);
}

MlirValue kw_build_part(kw_builder *b, MlirValue tensor, const kw_tensor_part *part,
                        kw_op_class most) {
    return build_part(b, tensor, part, most, 0);
}

static bool is_unused(MlirValue tensor) {
    KW_EACH_USE (use, tensor)
        if (!kw_op_is(mlirOpOperandGetOwner(use), "tensor.dim"))
            return false;
    MlirOperation op = kw_definer(tensor);
    return kw_is_plain_linalg(op) && mlirOperationGetNumResults(op) == 1 && kw_only_computes(op);
}

void kw_erase_if_unused(MlirValue tensor) {
    kw_value_list pending = {0};
    kw_vec_push(&pending, tensor);
    while (pending.count) {
        tensor = pending.items[--pending.count];
        if (!is_unused(tensor))
            continue;
        MlirOperation op = kw_definer(tensor);
        for (intptr_t i = 0; i <= output_of(op); i++) {
            bool is_new = true;
            KW_EACH (known, &pending)
                is_new &= known->ptr != kw_operand(op, i).ptr;
            if (is_new)
                kw_vec_push(&pending, kw_operand(op, i));
        }
        kw_replace(op, KW_VALUES(kw_operand(op, output_of(op))));
    }
    kw_vec_destroy(&pending);
}

static kw_index read_entry(MlirOperation slice, const char *list, int axis, intptr_t *operand) {
    int64_t entry = mlirDenseI64ArrayGetElement(kw_attribute(slice, list), axis);
    return mlirShapedTypeIsDynamicSize(entry) ? (kw_index){.value = kw_operand(slice, (*operand)++)}
                                              : kw_known(entry);
}

/* Gives the share of the source that the slice has, taking a dynamic size for all of its axis. */
static double read_slice(MlirOperation slice, kw_tensor_part *part) {
    MlirType source = kw_operand_type(slice, 0);
    intptr_t offsets = 1, sizes = offsets + kw_segment_size(slice, 1),
             strides = sizes + kw_segment_size(slice, 2);
    double share = 1;
    *part = (kw_tensor_part){0};
    for (int axis = 0; axis < mlirShapedTypeGetRank(source); axis++) {
        struct kw_strided_range *range = &part->ranges[axis];
        range->offset = read_entry(slice, "static_offsets", axis, &offsets);
        range->size = read_entry(slice, "static_sizes", axis, &sizes);
        range->stride = read_entry(slice, "static_strides", axis, &strides);
        int64_t whole = mlirShapedTypeGetDimSize(source, axis);
        if (kw_is(range->offset, 0) && kw_is(range->size, whole) && kw_is(range->stride, 1))
            continue;
        part->cut |= KW_DIM(axis);
        if (kw_is_known(range->size))
            share *= (double)range->size.constant /
                     (double)(whole > 0 ? whole : kw_estimate_of(kw_dynamic()));
    }
    return share;
}

/* A transposition is worth repeating only for slices that do not overlap. */
static kw_op_class work_to_repeat(MlirValue tensor) {
    if (kw_sole_user(tensor).ptr)
        return KW_ANY_WORK;
    double total = 0;
    KW_EACH_USE (use, tensor) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        total += kw_op_is(user, "tensor.extract_slice") ? read_slice(user, &(kw_tensor_part){0})
                                                        : !kw_op_is(user, "tensor.dim");
    }
    return total < 1.01 ? KW_TRANSPOSITIONS : KW_MOVES;
}

/* Drops the axes of size 1 that `type` lacks. */
static MlirValue reduce_rank(kw_builder *b, MlirValue tensor, MlirType type) {
    intptr_t rank = mlirShapedTypeGetRank(type), all = kw_rank_of(tensor);
    if (rank == all)
        return kw_convert(b, "tensor.cast", type, tensor);
    MlirAttribute groups[KW_MAX_DIMS], axes[KW_MAX_DIMS];
    for (intptr_t i = 0, axis = 0; i < rank; i++) {
        intptr_t count = 0;
        for (bool found = false; axis < all && (!found || i == rank - 1); axis++) {
            found |= mlirShapedTypeGetDimSize(mlirValueGetType(tensor), axis) ==
                     mlirShapedTypeGetDimSize(type, i);
            axes[count++] = kw_integer(b, 64, axis);
        }
        groups[i] = mlirArrayAttrGet(b->context, count, axes);
    }
    return KW_BUILD_VALUE(b, "tensor.collapse_shape", KW_VALUES(tensor), {&type, 1},
                          {{"reassociation", mlirArrayAttrGet(b->context, rank, groups)}});
}

/* A slice that is a destination stays, since it is written in place. */
static bool is_written(MlirValue slice) {
    KW_EACH_USE (use, slice) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (kw_op_is(user, "linalg.") &&
            mlirOpOperandGetOperandNumber(use) >=
                mlirOperationGetNumOperands(user) - mlirOperationGetNumResults(user))
            return true;
    }
    return false;
}

kw_error *kw_hoist_slices(kw_unit *unit) {
    KW_EACH_UNDER (slice, unit->module, "tensor.extract_slice") {
        MlirValue source = kw_operand(*slice, 0);
        kw_builder b = kw_build_before(*slice);
        kw_tensor_part part;
        if (!kw_is_plain_linalg(kw_definer(source)) || read_slice(*slice, &part) >= 1 ||
            is_written(mlirOperationGetResult(*slice, 0)))
            continue;
        kw_op_class most = work_to_repeat(source);
        if (!kw_can_compute_part(b.block, source, part.cut, most))
            continue;
        MlirValue result = kw_build_part(&b, source, &part, most);
        kw_replace(*slice, KW_VALUES(reduce_rank(&b, result, kw_result_type(*slice, 0))));
        kw_erase_if_unused(source);
    }
    return NULL;
}
