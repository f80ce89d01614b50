/* Verifies a source. MLIR 22's verifier alone refuses some that front ends write, and are valid,
 * and it knows nothing of the compiler's own attributes. */
#include "compiler/import/import.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/types.h"
#include "compiler/weights/once.h"

static bool is_empty(MlirType type) {
    if (!mlirTypeIsARankedTensor(type) || !mlirShapedTypeHasStaticShape(type))
        return false;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        if (mlirShapedTypeGetDimSize(type, i) == 0)
            return true;
    return false;
}

/* In later releases an empty slice may start at the end of its source. */
static void drop_empty_slices(MlirOperation module) {
    KW_EACH_UNDER (op, module, "tensor.extract_slice tensor.insert_slice") {
        bool extracts = kw_op_is(*op, "tensor.extract_slice");
        if (mlirOperationGetNumResults(*op) != 1 || mlirOperationGetNumOperands(*op) < 2 - extracts)
            continue;
        MlirType type = kw_result_type(*op, 0);
        kw_builder b = kw_build_before(*op);
        if (extracts && is_empty(type))
            kw_replace(*op, KW_VALUES(kw_build_typed(&b, "tensor.empty", type, (kw_values){0})));
        else if (!extracts && is_empty(kw_operand_type(*op, 0)) &&
                 mlirTypeEqual(kw_operand_type(*op, 1), type) &&
                 kw_definer(kw_operand(*op, 1)).ptr != op->ptr)
            kw_replace(*op, KW_VALUES(kw_operand(*op, 1)));
    }
}

static void move_bodies(const kw_op_list *from, const kw_op_list *to) {
    for (size_t i = 0; i < from->count; i++)
        mlirRegionTakeBody(mlirOperationGetRegion(to->items[i], 0),
                           mlirOperationGetRegion(from->items[i], 0));
}

/* MLIR takes an unknown operation with one region for a table of symbols, and so finds no callee
 * from inside it. While it verifies, such a region's body stands in an operation that has two. */
static kw_error *verify(kw_unit *unit) {
    kw_op_list owners = {0}, holders = {0};
    KW_EACH_UNDER (op, unit->module, KW_GENERIC_DIALECTS) {
        if (mlirOperationGetNumRegions(*op) != 1)
            continue;
        kw_builder b = kw_build_before(*op);
        kw_vec_push(&owners, *op);
        kw_vec_push(&holders, KW_BUILD(&b, kw_op_name(*op), .regions = 2));
    }
    move_bodies(&owners, &holders);
    kw_error *error = kw_verify(unit, unit->module);
    move_bodies(&holders, &owners);
    KW_EACH (holder, &holders)
        mlirOperationDestroy(*holder);
    kw_vec_destroy(&owners);
    kw_vec_destroy(&holders);
    return error;
}

kw_error *kw_verify_source(kw_unit *unit) {
    kw_error *error = verify(unit);
    if (!error || !strstr(error->message, "is out-of-bounds"))
        return error;
    kw_error_destroy(error);
    drop_empty_slices(unit->module);
    return verify(unit);
}

/* Whether a function may be given these elements as an argument of that type. */
static bool suits(MlirAttribute elements, MlirType argument) {
    if (!mlirAttributeIsAElements(elements) || !mlirTypeIsAMemRef(argument) ||
        !kw_has_plain_layout(argument) || !mlirShapedTypeHasStaticShape(argument))
        return false;
    MlirType type = mlirAttributeGetType(elements);
    return mlirTypeIsARankedTensor(type) &&
           mlirTypeEqual(kw_memref_like(type, kw_element_of(type), mlirAttributeGetNull()),
                         argument);
}

static bool is_work_on_constants(MlirOperation function, MlirAttribute uses) {
    if (!kw_op_is(function, "func.func") || !kw_body(function).ptr || !mlirAttributeIsAArray(uses))
        return false;
    intptr_t count = mlirBlockGetNumArguments(kw_body(function));
    bool fits = count > 0;
    for (intptr_t i = 0; fits && i < mlirArrayAttrGetNumElements(uses); i++) {
        MlirAttribute use = mlirArrayAttrGetElement(uses, i);
        fits = mlirAttributeIsAArray(use) && mlirArrayAttrGetNumElements(use) == count;
        for (intptr_t j = 0; fits && j < count; j++)
            fits = suits(mlirArrayAttrGetElement(use, j),
                         mlirValueGetType(mlirBlockGetArgument(kw_body(function), j)));
    }
    return fits;
}

/* What `--emit` prints may be compiled again. Only KW_MAKES is then part of its meaning. */
kw_error *kw_drop_private_attributes(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, NULL)
        for (intptr_t i = mlirOperationGetNumDiscardableAttributes(*op); i-- > 0;) {
            MlirNamedAttribute each = mlirOperationGetDiscardableAttribute(*op, i);
            MlirStringRef name = mlirIdentifierStr(each.name);
            if (!kw_span_starts_with(kw_span_of_ref(name), "kw."))
                continue;
            if (!kw_span_is(kw_span_of_ref(name), KW_MAKES))
                mlirOperationRemoveAttributeByName(*op, name);
            else if (!is_work_on_constants(*op, each.attribute))
                return kw_error_create_at(KW_ERROR_INPUT, kw_op_location(*op),
                                          KW_MAKES " is the compiler's own attribute, and this "
                                                   "one does not list a function's arguments");
        }
    return NULL;
}
