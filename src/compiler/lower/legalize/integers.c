/* Arithmetic on integers and indices. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/lower/legalize/values.h"

/* The index dialect's own lowering negates the dividend, which the least one does not survive. */
void kw_legalize_index_division(kw_builder *b, MlirOperation op) {
    const char *name = kw_op_is(op, "index.ceildivs") ? "arith.ceildivsi" : "arith.floordivsi";
    kw_replace(op, KW_VALUES(kw_apply(b, name, kw_operand(op, 0), kw_operand(op, 1))));
}

/* No CPU multiplies atomically, and LLVM has no instruction for it. */
void kw_legalize_atomic_product(kw_builder *b, MlirOperation op) {
    kw_atomic_kind kind = kw_int_attribute(op, "kind");
    if (kind != KW_RMW_MULF && kind != KW_RMW_MULI)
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
