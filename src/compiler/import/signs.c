/* `arith` takes only signless integers, so converters leave a cast wherever a tensor is unsigned.
 * The entries' types have been noted by now, and most modules can forget their signs. */
#include "compiler/import/dialects.h"
#include "compiler/import/loops.h"
#include "compiler/import/scalars.h"
#include "compiler/ir/types.h"

#define CAST "builtin.unrealized_conversion_cast"

static bool has_sign(MlirType type) {
    return !mlirTypeEqual(kw_convert_type(type, kw_signless_type), type);
}

/* Those that are listed only move elements, or say in their regions what they do with them. */
static bool depends_on_sign(MlirOperation op) {
    MlirAttribute stored = kw_attribute(op, "type");
    if (stored.ptr && mlirAttributeIsAType(stored) && has_sign(mlirTypeAttrGetValue(stored)))
        return true;
    return !kw_op_is(op, "func. scf. cf. tensor. linalg. stablehlo. tm_tensor. " CAST) &&
           (kw_any_operand(op, has_sign) || kw_any_result(op, has_sign));
}

static bool is_one_to_one(MlirOperation cast) {
    return mlirOperationGetNumOperands(cast) == 1 && mlirOperationGetNumResults(cast) == 1;
}

void kw_drop_signs(MlirOperation module) {
    bool is_needed = false;
    KW_EACH_UNDER (op, module, NULL) {
        bool has_buffers = kw_any_operand(*op, kw_is_memref) || kw_any_result(*op, kw_is_memref);
        if (depends_on_sign(*op) || (has_buffers && kw_any_operand(*op, kw_is_unsigned_type)))
            return;
        is_needed |= kw_any_operand(*op, has_sign) || kw_any_result(*op, has_sign);
    }
    if (!is_needed)
        return;
    kw_convert_types(module, kw_signless_type);
    KW_EACH_UNDER (cast, module, CAST)
        if (is_one_to_one(*cast) &&
            mlirTypeEqual(kw_operand_type(*cast, 0), kw_result_type(*cast, 0)))
            kw_replace(*cast, KW_VALUES(kw_operand(*cast, 0)));
}

static bool only_changes_sign(MlirOperation cast) {
    if (!is_one_to_one(cast))
        return false;
    MlirType from = kw_operand_type(cast, 0), to = kw_result_type(cast, 0);
    return mlirTypeIsARankedTensor(from) && mlirTypeIsARankedTensor(to) &&
           kw_is_unsigned_type(from) != kw_is_unsigned_type(to) &&
           mlirTypeEqual(kw_signless_type(kw_element_of(from)),
                         kw_signless_type(kw_element_of(to)));
}

/* Where signs must stay, a cast of a tensor is a copy. */
void kw_import_sign_casts(kw_importer *im) {
    kw_drop_signs(im->unit->module);
    KW_EACH_UNDER (cast, im->unit->module, CAST) {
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
