/* Front ends' dialects become linalg on tensors. */
#include "compiler/import/dialects.h"

#include "compiler/import/import.h"
#include "compiler/import/loops.h"
#include "compiler/import/scalars.h"

static bool only_changes_sign(MlirOperation cast) {
    if (mlirOperationGetNumOperands(cast) != 1 || mlirOperationGetNumResults(cast) != 1)
        return false;
    MlirType from = kw_operand_type(cast, 0), to = kw_result_type(cast, 0);
    return mlirTypeIsARankedTensor(from) && mlirTypeIsARankedTensor(to) &&
           kw_is_unsigned_type(from) != kw_is_unsigned_type(to) &&
           mlirTypeEqual(kw_signless_type(kw_element_of(from)),
                         kw_signless_type(kw_element_of(to)));
}

/* Front ends that have lowered TOSA themselves leave these where a tensor is unsigned. */
static void import_sign_casts(kw_importer *im) {
    KW_EACH_UNDER (cast, im->unit->module, "builtin.unrealized_conversion_cast") {
        if (!only_changes_sign(*cast))
            continue;
        im->op = *cast;
        im->b = kw_build_before(*cast);
        kw_tensor input = kw_tensor_operand(im, 0);
        kw_generic copy =
            kw_begin_elementwise(im, &input, 1, kw_element_of(kw_result_type(*cast, 0)));
        kw_tensor_replace(im, 0, kw_end_generic(im, &copy, KW_VALUES(*copy.in)));
        if (!im->error)
            mlirOperationDestroy(*cast);
    }
}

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

kw_error *kw_import_dialects(kw_unit *unit) {
    static const struct {
        const char *when;
        void (*import)(kw_importer *im);
    } imports[] = {
        {"quant. tosa.", kw_import_quant},
        {"shape.", kw_import_shape},
        {"tosa.", kw_import_tosa},
        {"builtin.unrealized_conversion_cast", import_sign_casts},
    };
    for (size_t i = 0; i < KW_COUNT(imports); i++) {
        if (!kw_contains(unit->module, imports[i].when))
            continue;
        kw_importer im = {unit};
        imports[i].import(&im);
        if (!im.error)
            erase_unused(&im);
        kw_map_destroy(&im.tensors);
        kw_map_destroy(&im.shapes);
        kw_map_destroy(&im.transposes);
        KW_TRY(im.error);
    }
    return NULL;
}
