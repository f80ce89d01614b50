#include "compiler/idioms/linalg.h"

static size_t count_outputs(MlirOperation op) {
    return mlirOperationGetNumOperands(mlirBlockGetTerminator(kw_body(op)));
}

bool kw_has_plain_body(MlirOperation op) {
    return mlirOperationGetNumRegions(op) == 1 && kw_indexing_map(op, 0).ptr &&
           mlirBlockGetNumArguments(kw_body(op)) == mlirOperationGetNumOperands(op) &&
           count_outputs(op) && mlirAffineMapGetNumDims(kw_indexing_map(op, 0)) <= KW_MAX_DIMS &&
           !kw_any_operand(op, kw_is_sparse) && !kw_any_operand(op, mlirTypeIsAVector);
}

kw_linalg kw_linalg_of(MlirOperation op) {
    kw_linalg linalg = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        kw_vec_push(&linalg.operands, (kw_mapped){kw_operand(op, i), kw_indexing_map(op, i)});
    linalg.inputs = linalg.operands.count - count_outputs(op);
    return linalg;
}

MlirOperation kw_build_linalg(kw_builder *b, kw_linalg *linalg, kw_builder *body) {
    size_t count = linalg->operands.count;
    MlirValue values[count];
    MlirAffineMap maps[count];
    for (size_t i = 0; i < count; i++) {
        values[i] = linalg->operands.items[i].value;
        maps[i] = linalg->operands.items[i].map;
    }
    kw_vec_destroy(&linalg->operands);
    MlirOperation op =
        kw_build_generic(b, (kw_values){values, count}, maps, count - linalg->inputs);
    *body = kw_build_in_generic(op);
    return op;
}

MlirValue kw_build_loop_index(kw_builder *b, size_t loop) {
    return KW_BUILD_VALUE(b, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(b->context)),
                          .attributes = {{"dim", kw_integer(b, 64, loop)}});
}

kw_op_list kw_loop_indexes(MlirOperation op) {
    kw_op_list own = {0};
    KW_EACH_UNDER (index, op, "linalg.index")
        if (kw_enclosing(*index, "linalg.").ptr == op.ptr)
            kw_vec_push(&own, *index);
    return own;
}

void kw_prune_body(MlirOperation op) {
    kw_op_list ops = kw_collect(op, "arith. math. complex. linalg.index");
    while (ops.count) {
        MlirOperation last = ops.items[--ops.count];
        if (mlirOperationGetNumResults(last) == 1 && !kw_op_is(last, KW_DIVISIONS) &&
            !mlirValueGetFirstUse(mlirOperationGetResult(last, 0)).ptr)
            mlirOperationDestroy(last);
    }
    kw_vec_destroy(&ops);
}
