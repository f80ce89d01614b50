/* Front ends' dialects become linalg on tensors. */
#include "compiler/import/dialects.h"

#include "compiler/import/import.h"
#include "compiler/ir/passes.h"

/* Sizes, casts and transposes are made before it is known whether they will be used. */
static void erase_unused(const kw_importer *im) {
    kw_op_list ops =
        kw_collect(im->unit->module, "arith.constant arith.addi arith.subi arith.muli "
                                     "tensor.dim tensor.cast tensor.empty linalg.generic");
    for (size_t i = ops.count; i--;) {
        MlirOperation op = ops.items[i];
        if (mlirOperationGetNumResults(op) != 1)
            continue;
        MlirValue result = mlirOperationGetResult(op, 0);
        if (!mlirValueGetFirstUse(result).ptr &&
            (!kw_op_is(op, "linalg.generic") || kw_map_get(&im->transposes, result.ptr)))
            mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
}

static kw_error *run_importer(kw_unit *unit, void (*import)(kw_importer *im)) {
    kw_importer im = {unit};
    import(&im);
    if (!im.error)
        erase_unused(&im);
    kw_map_destroy(&im.tensors);
    kw_map_destroy(&im.shapes);
    kw_map_destroy(&im.transposes);
    return im.error;
}

kw_error *kw_import_generic_forms(kw_unit *unit) {
    KW_TRY(run_importer(unit, kw_import_hlo));
    return kw_verify(unit, unit->module);
}

kw_error *kw_import_dialects(kw_unit *unit) {
    static const struct {
        const char *when;
        void (*import)(kw_importer *im);
    } imports[] = {
        {"quant. tosa.", kw_import_quant},
        {"shape.", kw_import_shape},
        {"tosa.", kw_import_tosa},
        {"builtin.unrealized_conversion_cast", kw_import_sign_casts},
    };
    for (size_t i = 0; i < KW_COUNT(imports); i++)
        if (kw_contains(unit->module, imports[i].when))
            KW_TRY(run_importer(unit, imports[i].import));
    return NULL;
}
