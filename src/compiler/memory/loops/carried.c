#include "compiler/memory/loops/carried.h"

#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/memory/effects.h"

enum {
    LARGEST_COPIED = 4096, /* bytes, which take about as long as an allocation */
    LONGEST_UPDATE = 32,
};

/* 0 unless the type is a dense tensor of static shape. */
static double element_count(MlirType type) {
    if (!mlirTypeIsARankedTensor(type) || !mlirShapedTypeHasStaticShape(type) ||
        mlirRankedTensorTypeGetEncoding(type).ptr)
        return 0;
    double count = 1;
    for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); axis++)
        count *= (double)mlirShapedTypeGetDimSize(type, axis);
    return count;
}

static bool is_single(MlirType type) {
    MlirType element = kw_element_of(type);
    return element_count(type) == 1 && (kw_bits_of(element) || mlirTypeIsAComplex(element));
}

static MlirValue extract_element(kw_builder *b, MlirValue tensor) {
    kw_value_list operands = {0};
    kw_vec_push(&operands, tensor);
    for (intptr_t axis = 0; axis < kw_rank_of(tensor); axis++)
        kw_vec_push(&operands, kw_build_index(b, 0));
    MlirValue element = kw_build_typed(b, "tensor.extract", kw_lane_type(tensor),
                                       (kw_values){operands.items, operands.count});
    kw_vec_destroy(&operands);
    return element;
}

static void send_elements(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (is_single(kw_operand_type(op, i)))
            mlirOperationSetOperand(op, i, extract_element(&b, kw_operand(op, i)));
}

static void receive_element(kw_builder b, MlirValue received) {
    MlirType type = mlirValueGetType(received);
    if (!is_single(type))
        return;
    mlirValueSetType(received, kw_element_of(type));
    MlirValue tensor = kw_build_typed(&b, "tensor.from_elements", type, KW_VALUES(received));
    mlirValueReplaceAllUsesExcept(received, tensor, 1, (MlirOperation[]){kw_definer(tensor)});
}

static void pass_elements(MlirOperation op) {
    send_elements(op);
    KW_EACH_BLOCK (block, op) {
        send_elements(mlirBlockGetTerminator(block));
        for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
            receive_element(kw_build_at_start(block, mlirOperationGetLocation(op)),
                            mlirBlockGetArgument(block, i));
    }
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        receive_element(kw_build_after(op), mlirOperationGetResult(op, i));
}

static bool is_updated_from(MlirValue tensor, MlirValue start) {
    for (intptr_t operand; !mlirValueEqual(tensor, start);
         tensor = kw_operand(kw_definer(tensor), operand))
        if ((operand = kw_is_reshape(kw_definer(tensor)) ? 0 : kw_destination_of(tensor)) < 0)
            return false;
    return true;
}

/* The argument of `body` that holds the last round's value of what `yield` hands on, or null. */
static MlirValue previous_value(MlirOperation loop, MlirBlock body, intptr_t position) {
    if (kw_op_is(loop, "scf.for"))
        return mlirBlockGetArgument(body, 1 + position);
    MlirOperation condition = mlirBlockGetTerminator(kw_body(loop));
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(condition); i++)
        if (mlirValueEqual(kw_operand(condition, i), mlirBlockGetArgument(kw_body(loop), position)))
            return mlirBlockGetArgument(body, i - 1);
    return (MlirValue){0};
}

/* The elementwise operations that lead to `tensor`, up to some depth. */
static void mark_elementwise(MlirValue tensor, MlirBlock body, int depth, kw_map *marked) {
    MlirOperation op = kw_definer(tensor);
    if (depth == 0 || !kw_op_is(op, "linalg.") || mlirOperationGetBlock(op).ptr != body.ptr ||
        mlirOperationGetNumResults(op) != 1 || !kw_map_add(marked, op.ptr))
        return;
    intptr_t output = mlirOperationGetNumOperands(op) - 1;
    for (intptr_t i = 0; i < output; i++)
        if (kw_is_tensor(kw_operand(op, i)) && kw_is_elementwise(op, i, output))
            mark_elementwise(kw_operand(op, i), body, depth - 1, marked);
}

/* Where each new element comes from the old one at its place, and nothing else reads the old, the
 * operations fuse into an update in place, which takes half the cache. */
static void try_updating_in_place(MlirValue next, MlirValue previous, MlirBlock body) {
    kw_map marked = {0};
    mark_elementwise(next, body, LONGEST_UPDATE, &marked);
    bool suits = mlirValueGetFirstUse(previous).ptr;
    KW_EACH_USE (use, previous) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        intptr_t input = mlirOpOperandGetOperandNumber(use),
                 output = mlirOperationGetNumOperands(user) - 1;
        suits = suits && kw_map_get(&marked, user.ptr) && input != output &&
                kw_is_elementwise(user, input, output);
    }
    kw_map_destroy(&marked);
    MlirOperation last = kw_definer(next);
    if (suits && kw_linalg_overwrites(last, mlirOperationGetNumOperands(last) - 1))
        mlirOperationSetOperand(last, mlirOperationGetNumOperands(last) - 1, previous);
}

/* A value that only moves to another place, as in a delay line, goes before it is overwritten. */
static void copy_over_previous(MlirOperation loop, bool only_moved) {
    MlirBlock body = kw_first_block(loop, mlirOperationGetNumRegions(loop) - 1);
    MlirOperation yield = mlirBlockGetTerminator(body);
    for (intptr_t i = mlirOperationGetNumOperands(yield); i-- > 0;) {
        MlirValue next = kw_operand(yield, i), previous = previous_value(loop, body, i);
        MlirType type = mlirValueGetType(next);
        double bytes = element_count(type) * kw_element_bits(type) / 8;
        if (!previous.ptr || !mlirTypeIsARankedTensor(type) ||
            (only_moved && kw_definer(next).ptr) || is_updated_from(next, previous))
            continue;
        if (bytes == 0 || bytes > LARGEST_COPIED) {
            try_updating_in_place(next, previous, body);
            continue;
        }
        kw_builder b = kw_build_before(yield);
        mlirOperationSetOperand(yield, i,
                                kw_build_same(&b, "bufferization.materialize_in_destination",
                                              KW_VALUES(next, previous)));
    }
}

/* While a slice is in use, its tensor cannot be updated in place. */
static void detach_element(MlirOperation slice) {
    kw_builder b = kw_build_after(slice);
    MlirValue view = mlirOperationGetResult(slice, 0), element = extract_element(&b, view);
    MlirValue own =
        kw_build_typed(&b, "tensor.from_elements", mlirValueGetType(view), KW_VALUES(element));
    mlirValueReplaceAllUsesExcept(view, own, 1, (MlirOperation[]){kw_definer(element)});
}

void kw_simplify_carried_tensors(MlirOperation module) {
    KW_EACH_UNDER (slice, module, "tensor.extract_slice")
        if (is_single(kw_result_type(*slice, 0)) && kw_enclosing(*slice, "scf.for scf.while").ptr)
            detach_element(*slice);
    KW_EACH_UNDER (op, module, "scf.for scf.while scf.if scf.index_switch") {
        bool is_loop = kw_op_is(*op, "scf.for scf.while");
        if (is_loop || kw_enclosing(*op, "scf.for scf.while").ptr)
            pass_elements(*op);
        if (!is_loop)
            continue;
        copy_over_previous(*op, true);
        copy_over_previous(*op, false);
    }
}
