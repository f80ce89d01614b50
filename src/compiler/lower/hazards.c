#include "compiler/lower/hazards.h"

#include "compiler/ir/build.h"
#include "compiler/ir/map.h"
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/IntegerSet.h>

static MlirOperation producer(MlirOperation op, intptr_t operand) {
    return kw_definer(kw_operand(op, operand));
}

bool kw_has_dynamic_result(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (mlirTypeIsATensor(kw_result_type(op, i)) &&
            !mlirShapedTypeHasStaticShape(kw_result_type(op, i)))
            return true;
    return false;
}

bool kw_has_odd_width(MlirOperation op) {
    return !kw_fills_its_place(kw_element_bits(kw_result_type(op, 0)));
}

bool kw_resizes_buffer_elements(MlirOperation op) {
    return kw_is_memref(kw_operand_type(op, 0)) &&
           kw_element_bits(kw_operand_type(op, 0)) != kw_element_bits(kw_result_type(op, 0));
}

/* Conversions pass such a block over, and leave its operations unlowered. */
bool kw_has_unreachable_block(MlirOperation op) {
    size_t count = 0;
    for (MlirBlock block = kw_body(op); block.ptr; block = mlirBlockGetNextInRegion(block))
        count++;
    if (count < 2)
        return false;
    kw_map seen = {0};
    KW_VEC(MlirBlock) reached = {0};
    kw_vec_push(&reached, kw_body(op));
    for (size_t i = 0; i < reached.count; i++) {
        MlirOperation end = mlirBlockGetTerminator(reached.items[i]);
        for (intptr_t j = 0; j < mlirOperationGetNumSuccessors(end); j++)
            if (kw_map_add(&seen, mlirOperationGetSuccessor(end, j).ptr))
                kw_vec_push(&reached, mlirOperationGetSuccessor(end, j));
    }
    bool found = reached.count < count;
    kw_vec_destroy(&reached);
    kw_map_destroy(&seen);
    return found;
}

bool kw_has_overflow_flags(MlirOperation op) {
    MlirAttribute flags = kw_attribute(op, "overflowFlags");
    return flags.ptr && kw_op_is(producer(op, 0), "arith.trunci") &&
           !mlirAttributeEqual(
               flags, kw_parse_attribute(mlirOperationGetContext(op), "#arith.overflow<none>"));
}

/* `a * b / b` becomes `a`, and a division by zero goes unreported. */
bool kw_has_variable_divisor(MlirOperation op) {
    return !kw_op_is(producer(op, 1), "arith.constant");
}

bool kw_has_scalable_vector(MlirOperation op) {
    return kw_any_operand(op, kw_is_scalable) || kw_any_result(op, kw_is_scalable);
}

/* Whether the expression divides or takes a remainder: by anything, or else by a variable. */
static bool divides(MlirAffineExpr e, bool by_anything) {
    if (!mlirAffineExprIsABinary(e))
        return false;
    MlirAffineExpr lhs = mlirAffineBinaryOpExprGetLHS(e), rhs = mlirAffineBinaryOpExprGetRHS(e);
    bool is_division = !mlirAffineExprIsAAdd(e) && !mlirAffineExprIsAMul(e);
    return (is_division && (by_anything || !mlirAffineExprIsAConstant(rhs))) ||
           divides(lhs, by_anything) || divides(rhs, by_anything);
}

/* MLIR simplifies a division with the bounds of the loops around it, which it gets wrong for `mod`,
 * and a division by a symbol with identities that do not hold. */
bool kw_has_unsafe_affine_map(MlirOperation op) {
    static const char *const names[] = {"map", "lowerBoundMap", "upperBoundMap", "lowerBoundsMap",
                                        "upperBoundsMap"};
    bool in_loop = kw_enclosing(op, "affine.for").ptr;
    for (size_t i = 0; i < KW_COUNT(names); i++) {
        if (!kw_attribute(op, names[i]).ptr)
            continue;
        MlirAffineMap map = kw_map_attribute(op, names[i]);
        for (intptr_t j = 0; j < mlirAffineMapGetNumResults(map); j++) {
            MlirAffineExpr e = mlirAffineMapGetResult(map, j);
            if (divides(e, in_loop || !mlirAffineExprIsPureAffine(e)))
                return true;
        }
    }
    MlirAttribute condition = kw_attribute(op, "condition");
    if (!condition.ptr)
        return false;
    MlirIntegerSet set = mlirIntegerSetAttrGetValue(condition);
    for (intptr_t i = 0; i < mlirIntegerSetGetNumConstraints(set); i++)
        if (divides(mlirIntegerSetGetConstraint(set, i), in_loop))
            return true;
    return false;
}

/* Bufferization, and our steps for vectors and DMA, know these only in other dialects. */
bool kw_holds_back_other_steps(MlirOperation op) {
    return kw_any_result(op, mlirTypeIsATensor) ||
           kw_op_is(op, "affine.dma_start affine.vector_load affine.vector_store");
}

/* A result has the sizes of its `outs` operand. MLIR puts the loops' extents through the indexing
 * map instead, which gives 0 for `(i, j) -> (i, 0)`. */
bool kw_has_computed_size(MlirOperation op) {
    MlirAttribute maps = kw_attribute(op, "indexing_maps");
    intptr_t results = maps.ptr ? mlirOperationGetNumResults(op) : 0;
    for (intptr_t i = 0; i < results; i++) {
        MlirAffineMap map = mlirAffineMapAttrGetValue(
            mlirArrayAttrGetElement(maps, mlirOperationGetNumOperands(op) - results + i));
        for (intptr_t j = 0; j < mlirAffineMapGetNumResults(map); j++)
            if (mlirShapedTypeIsDynamicDim(kw_result_type(op, i), j) &&
                !mlirAffineExprIsADim(mlirAffineMapGetResult(map, j)))
                return true;
    }
    return false;
}

bool kw_visits_part_of_operand(MlirOperation op) {
    MlirAttribute first = mlirArrayAttrGetElement(kw_attribute(op, "indexing_maps"), 0);
    return !mlirAffineMapIsPermutation(mlirAffineMapAttrGetValue(first));
}

/* MLIR rebuilds a rank-reducing slice without its first sizes of 1. Those may be the wrong ones if
 * the slice keeps such a size, or a dynamic one that turns out to be 1. */
bool kw_keeps_unit_size(MlirOperation op) {
    bool inserts = !kw_op_is(op, "tensor.extract_slice");
    MlirType part = inserts ? kw_operand_type(op, 0) : kw_result_type(op, 0);
    if (mlirShapedTypeGetRank(part) == mlirShapedTypeGetRank(kw_operand_type(op, inserts)))
        return false;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(part); i++)
        if (mlirShapedTypeGetDimSize(part, i) == 1)
            return true;
    intptr_t first = 1 + inserts + kw_segment_size(op, 1 + inserts);
    for (intptr_t i = 0; i < kw_segment_size(op, 2 + inserts); i++) {
        int64_t size;
        if (kw_constant_int(kw_operand(op, first + i), &size) && size == 1)
            return true;
    }
    return false;
}

bool kw_measures_ambiguous_view(MlirOperation op) {
    MlirOperation view = kw_op_is(op, "memref.dim") ? producer(op, 0) : op;
    return kw_op_is(view, "memref.subview") && kw_drops_ambiguous_dimension(view);
}

/* Such a view fails its check as the kernel runs, but MLIR cannot give it a type. */
bool kw_has_negative_offset(MlirOperation op) {
    MlirAttribute offsets = kw_attribute(op, "static_offsets");
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(offsets); i++) {
        int64_t offset = mlirDenseI64ArrayGetElement(offsets, i);
        if (offset < 0 && !mlirShapedTypeIsDynamicSize(offset))
            return true;
    }
    return false;
}

bool kw_restates_dynamic_layout(MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    return mlirTypeEqual(kw_operand_type(op, 0), type) && !kw_has_plain_layout(type);
}

bool kw_reads_inserted_slice(MlirOperation op) {
    return kw_op_is(producer(op, 0), "vector.insert_strided_slice");
}

static bool is_plain_transfer(MlirOperation op) {
    return !kw_segment_size(op, 3) &&
           !kw_op_is(mlirOperationGetParentOperation(op), "vector.mask") &&
           mlirAffineMapIsMinorIdentity(kw_map_attribute(op, "permutation_map"));
}

/* A transfer on a tensor is folded with the transfers that lead to it, as if none had a mask. */
bool kw_is_irregular_transfer(MlirOperation op) {
    bool writes = kw_op_is(op, "vector.transfer_write");
    if (!mlirTypeIsATensor(kw_operand_type(op, writes)))
        return false;
    bool plain = is_plain_transfer(op);
    for (MlirOperation earlier = producer(op, 0);
         plain && kw_op_is(earlier, writes ? "vector.transfer_read" : "vector.transfer_write");
         earlier = producer(earlier, 1))
        plain = is_plain_transfer(earlier);
    return !plain;
}

/* Whether an operand comes from a sum that cannot be fused into the operation that samples it: one
 * with no product to sum, or one that a dense result cannot take its first value from. */
bool kw_reads_unfusable_sum(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirOperation sum = producer(op, i);
        if (!kw_op_is(sum, "linalg.generic"))
            continue;
        MlirOperation second =
            mlirOperationGetNextInBlock(mlirBlockGetFirstOperation(kw_body(sum)));
        MlirOperation start = producer(sum, mlirOperationGetNumOperands(sum) - 1);
        bool is_dense = !kw_is_sparse(kw_operand_type(op, mlirOperationGetNumOperands(op) - 1));
        if (kw_op_is(second, "linalg.yield") ||
            (is_dense && !kw_op_is(start, "bufferization.alloc_tensor")))
            return true;
    }
    return false;
}

/* Whether an operand comes from an operation that reads its own destination. Fused into a reader
 * with more loops, it would update each element several times. */
bool kw_reads_update(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirOperation update = producer(op, i);
        if (!kw_op_is(update, "linalg.generic"))
            continue;
        intptr_t count = mlirOperationGetNumOperands(update);
        for (intptr_t output = count - mlirOperationGetNumResults(update); output < count; output++)
            if (mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(update), output)).ptr)
                return true;
    }
    return false;
}

/* A read is unrolled straight into the `vector.insert` that uses it, as if it were the value, and
 * as if the insert's other operands were there already. */
bool kw_feeds_later_insert(MlirOperation op) {
    MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(op, 0));
    if (!use.ptr || mlirOpOperandGetNextUse(use).ptr ||
        !kw_op_is(mlirOpOperandGetOwner(use), "vector.insert"))
        return false;
    MlirOperation insert = mlirOpOperandGetOwner(use);
    MlirBlock block = mlirOperationGetBlock(op);
    bool too_early = mlirOperationGetBlock(insert).ptr != block.ptr;
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(insert); i++) {
        MlirOperation maker = kw_definer(kw_operand(insert, i));
        too_early |= maker.ptr && mlirOperationGetBlock(maker).ptr == block.ptr &&
                     !mlirOperationIsBeforeInBlock(maker, op);
    }
    return too_early;
}
