#include "compiler/weights/once.h"

#include "bridge/mlir.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/types.h"
#include "compiler/weights/records.h"
#include "compiler/weights/weights.h"

#include <inttypes.h>

#define STATIC_VIEWS                                                                               \
    "memref.subview memref.cast memref.expand_shape memref.collapse_shape memref.transpose "       \
    "memref.reinterpret_cast memref.view"

bool kw_is_step_input(MlirAttribute value) {
    kw_arena arena = {0};
    bool fits =
        value.ptr &&
        (mlirAttributeIsADenseResourceElements(value) || kw_bridge_raw_elements(value).length) &&
        kw_describe_slot(&arena, mlirAttributeGetType(value), (kw_location){0}, &(kw_slot){0});
    kw_arena_destroy(&arena);
    return fits;
}

bool kw_is_in_step(MlirOperation op) {
    MlirOperation function = kw_enclosing(op, "func.func");
    return function.ptr && kw_attribute(function, KW_MAKES).ptr;
}

static MlirAttribute elements_of(MlirSymbolTable symbols, MlirOperation use) {
    MlirOperation global =
        kw_op_is(use, "memref.get_global") ? kw_named_by(symbols, use, "name") : (MlirOperation){0};
    return global.ptr && kw_attribute(global, "constant").ptr &&
                   !mlirMemRefTypeGetMemorySpace(kw_result_type(use, 0)).ptr
               ? kw_attribute(global, "initial_value")
               : (MlirAttribute){0};
}

bool kw_is_constant_memref(MlirSymbolTable symbols, MlirValue memref) {
    MlirOperation op = kw_definer(memref);
    if (!op.ptr || kw_is_in_step(op))
        return false;
    if (kw_op_is(op, STATIC_VIEWS)) {
        for (intptr_t i = 1; i < mlirOperationGetNumOperands(op); i++)
            if (!kw_op_is(kw_definer(kw_operand(op, i)), "arith.constant"))
                return false;
        return kw_is_constant_memref(symbols, kw_operand(op, 0));
    }
    MlirAttribute elements = elements_of(symbols, op);
    return elements.ptr &&
           (kw_is_step_input(elements) ||
            (mlirAttributeIsADenseElements(elements) && mlirDenseElementsAttrIsSplat(elements)));
}

kw_once kw_once_begin(MlirSymbolTable symbols, kw_builder *site, MlirType type) {
    static const char *const dialects[] = {"bufferization", "linalg", "llvm", "memref", "scf"};
    for (size_t i = 0; i < KW_COUNT(dialects); i++)
        mlirContextGetOrLoadDialect(site->context, kw_ref(dialects[i]));
    MlirOperation module = kw_enclosing(mlirBlockGetParentOperation(site->block), "builtin.module");
    kw_builder top = kw_build_at_end(kw_body(module), site->location);
    kw_once once = {.symbols = symbols, .site = site};
    once.function =
        KW_BUILD(&top, "func.func", .regions = 1,
                 .attributes = {{"sym_name", mlirStringAttrGet(top.context, kw_ref("kw.once"))},
                                {KW_MAKES, mlirArrayAttrGet(top.context, 0, NULL)},
                                {"llvm.bareptr", mlirUnitAttrGet(top.context)}});
    once.b = kw_build_at_end(kw_add_block(once.function, 0, KW_TYPES(type)), site->location);
    once.result = mlirBlockGetArgument(once.b.block, 0);
    kw_vec_push(&once.constants, kw_bridge_declare_resource(
                                     kw_tensor_like(type, kw_element_of(type), (MlirAttribute){0}),
                                     kw_ref("kw.made")));
    return once;
}

MlirValue kw_once_argument(kw_once *once, MlirAttribute elements) {
    MlirBlock body = kw_body(once->function);
    KW_EACH (known, &once->constants)
        if (known->ptr == elements.ptr)
            return mlirBlockGetArgument(body, known - once->constants.items);
    kw_vec_push(&once->constants, elements);
    MlirType type = mlirAttributeGetType(elements);
    return mlirBlockAddArgument(body, kw_memref_like(type, kw_element_of(type), (MlirAttribute){0}),
                                once->b.location);
}

MlirValue kw_once_input(kw_once *once, MlirValue memref) {
    MlirOperation op = kw_definer(memref);
    MlirAttribute elements = elements_of(once->symbols, op);
    if (kw_is_step_input(elements))
        return kw_once_argument(once, elements);
    MlirOperation copy = mlirOperationClone(op);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        mlirOperationSetOperand(copy, i, kw_once_input(once, kw_operand(op, i)));
    kw_build_insert(&once->b, copy);
    return mlirOperationGetResult(copy, 0);
}

static void set_function_type(MlirOperation function) {
    KW_VEC(MlirType) types = {0};
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(kw_body(function)); i++)
        kw_vec_push(&types, mlirValueGetType(mlirBlockGetArgument(kw_body(function), i)));
    kw_set_attribute(function, "function_type",
                     mlirTypeAttrGet(mlirFunctionTypeGet(mlirOperationGetContext(function),
                                                         types.count, types.items, 0, NULL)));
    kw_vec_destroy(&types);
}

/* A function is named by a hash of its text, so an equal one has the same name. */
static MlirOperation share_function(MlirSymbolTable symbols, MlirOperation function) {
    MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
    mlirOpPrintingFlagsPrintGenericOpForm(flags);
    mlirOpPrintingFlagsUseLocalScope(flags);
    kw_text text = {0};
    mlirOperationPrintWithFlags(function, flags, kw_append_ref, &text);
    mlirOpPrintingFlagsDestroy(flags);
    kw_key key = kw_key_of_bytes(kw_text_span(&text), (kw_key){0});
    text.size = 0;
    kw_text_printf(&text, "kw.once.%016" PRIx64 "%016" PRIx64, key.high, key.low);

    MlirOperation equal = mlirSymbolTableLookup(symbols, kw_ref(text.data));
    if (equal.ptr) {
        mlirOperationDestroy(function);
    } else {
        kw_set_attribute(function, "sym_name",
                         mlirStringAttrGet(mlirOperationGetContext(function), kw_ref(text.data)));
        mlirSymbolTableInsert(symbols, equal = function);
    }
    kw_text_destroy(&text);
    return equal;
}

MlirAttribute kw_once_finish(kw_once *once) {
    MlirContext context = once->b.context;
    KW_BUILD(&once->b, "func.return");
    set_function_type(once->function);
    MlirOperation function = share_function(once->symbols, once->function);

    MlirAttribute earlier = kw_attribute(function, KW_MAKES), made = once->constants.items[0];
    KW_VEC(MlirAttribute) uses = {0};
    size_t count = once->constants.count;
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(earlier); i++) {
        MlirAttribute use = mlirArrayAttrGetElement(earlier, i);
        bool same_inputs = true;
        for (size_t j = 1; j < count; j++)
            same_inputs &= mlirArrayAttrGetElement(use, j).ptr == once->constants.items[j].ptr;
        made = same_inputs ? mlirArrayAttrGetElement(use, 0) : made;
        kw_vec_push(&uses, use);
    }
    if (made.ptr == once->constants.items[0].ptr)
        kw_vec_push(&uses, mlirArrayAttrGet(context, count, once->constants.items));
    kw_set_attribute(function, KW_MAKES, mlirArrayAttrGet(context, uses.count, uses.items));
    kw_vec_destroy(&uses);
    kw_vec_destroy(&once->constants);
    return made;
}

MlirValue kw_once_end(kw_once *once) {
    MlirType type = mlirValueGetType(once->result);
    kw_builder *b = once->site;
    kw_builder top = kw_build_at_end(mlirOperationGetBlock(once->function), b->location);
    MlirAttribute made = kw_once_finish(once);
    MlirAttribute name = mlirStringAttrGet(b->context, kw_bridge_resource_name(made));
    MlirOperation global = KW_BUILD(
        &top, "memref.global",
        .attributes = {{"sym_name", name},
                       {"sym_visibility", mlirStringAttrGet(b->context, kw_ref("private"))},
                       {"type", mlirTypeAttrGet(type)},
                       {"initial_value", made},
                       {"constant", mlirUnitAttrGet(b->context)},
                       {"alignment", kw_integer(b, 64, KW_SLOT_ALIGNMENT)}});
    MlirStringRef symbol = mlirStringAttrGetValue(mlirSymbolTableInsert(once->symbols, global));
    return KW_BUILD_VALUE(b, "memref.get_global", .results = {&type, 1},
                          .attributes = {{"name", mlirFlatSymbolRefAttrGet(b->context, symbol)}});
}

/* Their schedules would take longer to compile than their plain loops take to run. */
kw_error *kw_lower_light_steps(kw_unit *unit) {
    KW_EACH_OP (function, kw_body(unit->module)) {
        if (!kw_attribute(function, KW_MAKES).ptr)
            continue;
        bool reduces = false;
        KW_EACH_UNDER (op, function, "linalg.")
            reduces |= kw_bridge_reduces(*op);
        if (!reduces)
            KW_TRY(kw_run_passes(unit, function, "convert-linalg-to-loops"));
    }
    return NULL;
}
