/* Arithmetic on integers and indices. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* The index dialect's own lowering negates the dividend, which the least one does not survive. */
void kw_legalize_index_division(kw_builder *b, kw_arena *, MlirOperation op) {
    const char *name = kw_op_is(op, "index.ceildivs") ? "arith.ceildivsi" : "arith.floordivsi";
    kw_replace(op, KW_VALUES(kw_emit_binary(b, name, kw_operand(op, 0), kw_operand(op, 1))));
}

/* Makes `op` work on i64 wherever it has `index`. */
void kw_legalize_index_math(kw_builder *b, kw_arena *, MlirOperation op) {
    MlirType i64 = mlirIntegerTypeGet(b->context, 64);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (mlirTypeIsAIndex(kw_element_of(kw_operand_type(op, i))))
            mlirOperationSetOperand(op, i,
                                    kw_emit_cast(b, "arith.index_cast", i64, kw_operand(op, i)));
    *b = kw_build_after(op);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirValue result = mlirOperationGetResult(op, i);
        MlirType type = mlirValueGetType(result);
        if (!mlirTypeIsAIndex(kw_element_of(type)))
            continue;
        mlirValueSetType(result, kw_type_like(type, i64));
        MlirOperation cast = KW_BUILD(b, "arith.index_cast", KW_VALUES(result), KW_TYPES(type));
        mlirValueReplaceAllUsesExcept(result, mlirOperationGetResult(cast, 0), 1, &cast);
    }
}

/* Operations with two results are lowered for one dimension at most. */
void kw_legalize_extended_arithmetic(kw_builder *b, kw_arena *arena, MlirOperation op) {
    MlirType type = kw_operand_type(op, 0);
    if (!mlirTypeIsAVector(type) || mlirShapedTypeGetRank(type) < 2)
        return;
    size_t count = mlirOperationGetNumOperands(op);
    MlirValue *operands = kw_arena_alloc(arena, count, sizeof *operands);
    for (size_t i = 0; i < count; i++)
        operands[i] = kw_emit_flatten(b, kw_operand(op, i));
    MlirType flat = mlirValueGetType(operands[0]), second = kw_result_type(op, 1);
    MlirOperation both = KW_BUILD(b, kw_op_name(op), {operands, count},
                                  KW_TYPES(flat, kw_type_like(flat, kw_element_of(second))));
    kw_replace(op, KW_VALUES(kw_emit_reshape(b, type, mlirOperationGetResult(both, 0)),
                             kw_emit_reshape(b, second, mlirOperationGetResult(both, 1))));
}

/* No CPU multiplies atomically, and LLVM has no instruction for it. */
void kw_legalize_atomic_product(kw_builder *b, kw_arena *, MlirOperation op) {
    kw_reduction_kind kind = mlirIntegerAttrGetValueInt(kw_attribute(op, "kind"));
    if (kind != KW_COMBINE_MULF && kind != KW_COMBINE_MULI)
        return;
    kw_value_list access = {0};
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(op); i++)
        kw_vec_push(&access, kw_operand(op, i));
    kw_types type = KW_TYPES(kw_result_type(op, 0));
    MlirOperation update =
        KW_BUILD(b, "memref.generic_atomic_rmw", {access.items, access.count}, type, .regions = 1);
    kw_builder body = kw_build_at_end(kw_add_block(update, 0, type), b->location);
    MlirValue product =
        kw_emit_combine(&body, kind, mlirBlockGetArgument(body.block, 0), kw_operand(op, 0));
    KW_BUILD(&body, "memref.atomic_yield", KW_VALUES(product));
    kw_replace(op, KW_VALUES(mlirOperationGetResult(update, 0)));
    kw_vec_destroy(&access);
}
