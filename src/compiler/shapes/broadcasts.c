/* An indexing map cannot say "0 if this size is 1", so a front end that is unsure of a size writes
 * a broadcast as a `linalg.generic` that extracts from the tensor. Where each size is known to be
 * 1, or else the result's, the tensor becomes an input with a map. */
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/shapes/sizes.h"

#include <kernwright/type.h>

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

/* Whether the condition is that `size` is 1. */
static bool tests_for_one(kw_sizes *s, MlirOperation generic, MlirValue condition,
                          kw_monomial size) {
    MlirOperation test = kw_definer(condition);
    return kw_op_is(test, "arith.cmpi") && kw_cmpi_predicate_of(test) == KW_EQ &&
           kw_is_size_type(kw_operand_type(test, 0)) &&
           !kw_is_inside(kw_operand(test, 0), generic) &&
           kw_monomials_equal(kw_integer_of(s, kw_operand(test, 0)), size) &&
           kw_constant_int(kw_operand(test, 1), &size.factor) && size.factor == 1;
}

static bool is_zero(MlirValue value) {
    int64_t constant;
    return kw_constant_int(value, &constant) && constant == 0;
}

/* Null unless the index is always in bounds, and a loop's own or 0. */
static MlirAffineExpr subscript_of(kw_sizes *s, MlirOperation generic, MlirValue index,
                                   kw_monomial size) {
    MlirOperation op = kw_definer(index);
    bool guarded = kw_op_is(op, "arith.select") && is_zero(kw_operand(op, 1)) &&
                   tests_for_one(s, generic, kw_operand(op, 0), size);
    if (kw_monomial_is(size, 1) && (guarded || is_zero(index)))
        return mlirAffineConstantExprGet(s->b.context, 0);
    op = guarded ? kw_definer(kw_operand(op, 2)) : op;
    if (!kw_op_is(op, "linalg.index") ||
        !kw_monomials_equal(size,
                            kw_size_of(s, kw_operand(generic, 0), kw_int_attribute(op, "dim"))))
        return (MlirAffineExpr){0};
    return mlirAffineDimExprGet(s->b.context, kw_int_attribute(op, "dim"));
}

/* The `tensor.extract` that is all that the operation does, or null. */
static MlirOperation sole_extraction(MlirOperation generic) {
    MlirOperation none = {0};
    if (mlirOperationGetNumOperands(generic) != 1 || mlirOperationGetNumResults(generic) != 1 ||
        !mlirAffineMapIsIdentity(kw_indexing_map(generic, 0)))
        return none;
    MlirOperation extract = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(generic)), 0));
    if (!kw_op_is(extract, "tensor.extract") ||
        mlirOperationGetBlock(extract).ptr != kw_body(generic).ptr)
        return none;
    KW_EACH_OP (op, kw_body(generic))
        if (op.ptr != extract.ptr &&
            !kw_op_is(op, "linalg.index linalg.yield arith.constant arith.cmpi arith.select"))
            return none;
    MlirValue source = kw_operand(extract, 0);
    bool suits = !kw_is_inside(source, generic) && !kw_is_sparse(mlirValueGetType(source)) &&
                 !kw_is_sparse(kw_operand_type(generic, 0)) && kw_rank_of(source) <= KW_MAX_RANK;
    return suits ? extract : none;
}

MlirValue kw_map_broadcast(kw_sizes *s, MlirOperation generic) {
    MlirOperation extract = sole_extraction(generic);
    if (!extract.ptr)
        return (MlirValue){0};
    MlirValue source = kw_operand(extract, 0), destination = kw_operand(generic, 0);
    MlirAffineExpr subscripts[KW_MAX_RANK];
    for (intptr_t axis = 0; axis < kw_rank_of(source); axis++) {
        subscripts[axis] =
            subscript_of(s, generic, kw_operand(extract, 1 + axis), kw_size_of(s, source, axis));
        if (!subscripts[axis].ptr)
            return (MlirValue){0};
    }
    kw_builder *b = &s->b;
    MlirAttribute maps[] = {
        mlirAffineMapAttrGet(mlirAffineMapGet(b->context, kw_rank_of(destination), 0,
                                              kw_rank_of(source), subscripts)),
        mlirAffineMapAttrGet(kw_indexing_map(generic, 0))};
    MlirOperation mapped = KW_BUILD(
        b, "linalg.generic", KW_VALUES(source, destination), KW_TYPES(kw_result_type(generic, 0)),
        {KW_SEGMENTS(b, 1, 1),
         {"indexing_maps", mlirArrayAttrGet(b->context, KW_COUNT(maps), maps)},
         {"iterator_types", kw_attribute(generic, "iterator_types")}},
        .regions = 1);
    MlirType element = kw_result_type(extract, 0);
    kw_builder body =
        kw_build_at_end(kw_add_block(mapped, 0, KW_TYPES(element, element)), b->location);
    KW_BUILD(&body, "linalg.yield", KW_VALUES(mlirBlockGetArgument(body.block, 0)));
    return mlirOperationGetResult(mapped, 0);
}
