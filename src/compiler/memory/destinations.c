/* A `tensor.empty` has no elements to keep, so any tensor of its shape can stand for it. Choosing
 * the slice that the result will be inserted into saves the insertion's copy. */
#include "compiler/ir/require.h"
#include "compiler/memory/bufferize.h"
#include "compiler/memory/effects.h"

/* The operation of `block` that starts computing `tensor` over a `tensor.empty`, or null. */
static MlirOperation find_first_writer(MlirValue tensor, MlirBlock block, intptr_t *operand) {
    while ((*operand = kw_destination_of(tensor)) >= 0) {
        MlirOperation writer = kw_definer(tensor);
        if (mlirOperationGetBlock(writer).ptr != block.ptr)
            break;
        tensor = kw_operand(writer, *operand);
        if (kw_op_is(kw_definer(tensor), "tensor.empty"))
            return writer;
    }
    return (MlirOperation){0};
}

/* Moves the arithmetic that gives `op`'s operands, from `first` on, ahead of `writer`. False if
 * they depend on anything else that comes later. */
static bool hoist_operands(MlirOperation op, intptr_t first, MlirOperation writer) {
    for (intptr_t i = first; i < mlirOperationGetNumOperands(op); i++) {
        MlirOperation definer = kw_definer(kw_operand(op, i));
        if (!definer.ptr ||
            mlirOperationGetBlock(definer).ptr != mlirOperationGetBlock(writer).ptr ||
            mlirOperationIsBeforeInBlock(definer, writer))
            continue;
        if (!kw_op_is(definer, "arith. index. affine.apply affine.min affine.max tensor.dim") ||
            kw_is_tensor(kw_operand(op, i)) || !hoist_operands(definer, 0, writer))
            return false;
        mlirOperationMoveBefore(definer, writer);
    }
    return true;
}

static bool may_touch_memory(MlirOperation op) {
    return kw_any_operand(op, kw_is_memref) ||
           (kw_op_is(op, "func.call func.call_indirect") && !kw_is_requirement(op));
}

static bool is_memory_touched_between(MlirOperation first, MlirOperation end) {
    bool touched = false;
    for (MlirOperation op = first; op.ptr != end.ptr; op = mlirOperationGetNextInBlock(op)) {
        kw_op_list inner = kw_collect(op, NULL);
        kw_vec_push(&inner, op);
        KW_EACH (each, &inner)
            touched |= may_touch_memory(*each);
        kw_vec_destroy(&inner);
    }
    return touched;
}

/* The place must not be written ahead of the insertion's own checks. False if one cannot move. */
static bool hoist_checks(MlirOperation insertion, MlirOperation writer, MlirOperation end) {
    MlirLocation location = mlirOperationGetLocation(insertion);
    for (MlirOperation op = writer, next; op.ptr != end.ptr; op = next) {
        next = mlirOperationGetNextInBlock(op);
        if (!kw_is_requirement(op) || !mlirLocationEqual(mlirOperationGetLocation(op), location))
            continue;
        if (!hoist_operands(op, 0, writer))
            return false;
        mlirOperationMoveBefore(op, writer);
    }
    return true;
}

static MlirValue build_slice(kw_builder *b, MlirOperation insertion) {
    kw_value_list operands = {0};
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(insertion); i++)
        kw_vec_push(&operands, kw_operand(insertion, i));
    int32_t segments[4];
    for (intptr_t i = 0; i < 4; i++)
        segments[i] = kw_segment_size(insertion, i + 1);
    MlirValue slice =
        KW_BUILD_VALUE(b, "tensor.extract_slice", {operands.items, operands.count},
                       KW_TYPES(kw_operand_type(insertion, 0)),
                       {{"operandSegmentSizes", mlirDenseI32ArrayGet(b->context, 4, segments)},
                        {"static_offsets", kw_attribute(insertion, "static_offsets")},
                        {"static_sizes", kw_attribute(insertion, "static_sizes")},
                        {"static_strides", kw_attribute(insertion, "static_strides")}});
    kw_vec_destroy(&operands);
    return slice;
}

/* The tensor that `insertion` overwrites, or null. */
static MlirValue build_place(kw_builder *b, MlirOperation insertion) {
    MlirValue destination = kw_operand(insertion, 1);
    MlirType type = kw_operand_type(insertion, 0);
    if (kw_op_is(insertion, KW_SLICE_INSERTIONS))
        return build_slice(b, insertion);
    if (kw_is_tensor(destination))
        return mlirTypeEqual(mlirValueGetType(destination), type) ? destination : (MlirValue){0};
    if (!kw_attribute(insertion, "restrict").ptr)
        return (MlirValue){0};
    MlirAttribute yes = mlirUnitAttrGet(b->context);
    return KW_BUILD_VALUE(b, "bufferization.to_tensor", KW_VALUES(destination), KW_TYPES(type),
                          {{"restrict", yes}, {"writable", yes}});
}

void kw_forward_destinations(MlirOperation module) {
    KW_EACH_UNDER (insertion, module,
                   KW_SLICE_INSERTIONS " bufferization.materialize_in_destination") {
        MlirOperation end = kw_op_is(*insertion, "tensor.parallel_insert_slice")
                                ? mlirOperationGetParentOperation(*insertion)
                                : *insertion;
        intptr_t operand;
        MlirOperation writer =
            find_first_writer(kw_operand(*insertion, 0), mlirOperationGetBlock(end), &operand);
        if (!writer.ptr ||
            (kw_is_memref(kw_operand_type(*insertion, 1)) &&
             is_memory_touched_between(writer, end)) ||
            !hoist_operands(*insertion, 1, writer) || !hoist_checks(*insertion, writer, end))
            continue;
        kw_builder b = kw_build_before(writer);
        b.location = mlirOperationGetLocation(*insertion);
        MlirValue place = build_place(&b, *insertion);
        if (place.ptr)
            mlirOperationSetOperand(writer, operand, place);
    }
}
