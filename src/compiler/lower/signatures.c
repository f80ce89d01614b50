/* The entries of an MLIR module: choosing them, describing their types as the source has them, and
 * dropping whatever they cannot reach. An `llvm.func` is described later, from its LLVM IR. */
#include "compiler/entries.h"
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/lower/steps.h"
#include "compiler/memory/sparse_entries.h"
#include "compiler/weights/once.h"

#include <mlir-c/Dialect/LLVM.h>

static bool is_definition(MlirOperation op) {
    return kw_op_is(op, "func.func llvm.func") && kw_body(op).ptr &&
           !kw_attribute(op, KW_MAKES).ptr;
}

static bool is_public(MlirOperation function) {
    MlirAttribute linkage = kw_attribute(function, "linkage");
    MlirAttribute external =
        mlirLLVMLinkageAttrGet(mlirOperationGetContext(function), MlirLLVMLinkageExternal);
    return !kw_span_is(kw_string_attribute(function, "sym_visibility"), "private") &&
           (!linkage.ptr || mlirAttributeEqual(linkage, external));
}

static bool read_integer(MlirType type, kw_type *out) {
    unsigned width = mlirIntegerTypeGetWidth(type);
    if (width == 1) {
        out->element = KW_BOOL;
        return true;
    }
    out->signless = mlirIntegerTypeIsSignless(type);
    for (unsigned i = 0; i < 4; i++) {
        out->element = (mlirIntegerTypeIsUnsigned(type) ? KW_U8 : KW_I8) + i;
        if (width == 8U << i)
            return true;
    }
    return false;
}

static bool is_complex_of(MlirType type, bool (*is_part)(MlirType)) {
    return mlirTypeIsAComplex(type) && is_part(mlirComplexTypeGetElementType(type));
}

static bool read_element(MlirType type, kw_type *out) {
    if (mlirTypeIsAInteger(type))
        return read_integer(type, out);
    const bool matches[KW_ELEMENT_COUNT] = {
        [KW_I64] = mlirTypeIsAIndex(type),
        [KW_F16] = mlirTypeIsAF16(type),
        [KW_BF16] = mlirTypeIsABF16(type),
        [KW_F32] = mlirTypeIsAF32(type),
        [KW_F64] = mlirTypeIsAF64(type),
        [KW_C64] = is_complex_of(type, mlirTypeIsAF32),
        [KW_C128] = is_complex_of(type, mlirTypeIsAF64),
    };
    for (kw_element element = 0; element < KW_ELEMENT_COUNT; element++) {
        out->element = element;
        if (matches[element])
            return true;
    }
    return false;
}

static bool read_shape(kw_unit *unit, MlirType type, kw_type *out) {
    if (!mlirShapedTypeHasRank(type)) {
        out->rank = KW_UNRANKED;
        return true;
    }
    out->rank = mlirShapedTypeGetRank(type);
    int64_t *shape = kw_arena_alloc(&unit->arena, out->rank, sizeof *shape);
    for (int32_t i = 0; i < out->rank; i++)
        shape[i] = mlirShapedTypeGetDimSize(type, i);
    out->shape = shape;
    if (!mlirTypeIsAMemRef(type) || kw_has_plain_layout(type))
        return true;
    int64_t *strides = kw_arena_alloc(&unit->arena, out->rank, sizeof *strides);
    out->strides = strides;
    return mlirLogicalResultIsSuccess(
        mlirMemRefTypeGetStridesAndOffset(type, strides, &out->offset));
}

static kw_error *read_type(kw_unit *unit, MlirType type, kw_type *out) {
    kw_text text = {0};
    mlirTypePrint(type, kw_append_ref, &text);
    *out = (kw_type){.text = text.data};

    bool known;
    if (kw_is_memref(type) || (mlirTypeIsATensor(type) && !kw_is_sparse(type))) {
        out->kind = kw_is_memref(type) ? KW_TYPE_MEMREF : KW_TYPE_TENSOR;
        known = read_shape(unit, type, out) && read_element(kw_element_of(type), out);
    } else if (mlirTypeIsALLVMPointerType(type)) {
        out->kind = KW_TYPE_POINTER;
        known = true;
    } else {
        known = read_element(type, out);
    }
    if (out->rank > KW_MAX_RANK)
        return kw_error_create(KW_ERROR_LIMIT, "an array of rank %d is past the limit of %d",
                               out->rank, KW_MAX_RANK);
    if (!known)
        *out = (kw_type){KW_TYPE_OPAQUE, .rank = out->rank, .shape = out->shape, .text = text.data};
    return NULL;
}

/* Bufferization writes into a tensor argument wherever that saves a copy, unless told not to. */
static void protect_tensor_arguments(kw_unit *unit, MlirOperation function,
                                     const kw_signature *entry) {
    MlirContext context = unit->context;
    MlirNamedAttribute protection = {mlirIdentifierGet(context, kw_ref("bufferization.writable")),
                                     mlirBoolAttrGet(context, false)};
    MlirAttribute old = kw_attribute(function, "arg_attrs");
    MlirAttribute *all = kw_arena_alloc(&unit->arena, entry->argument_count, sizeof *all);
    for (size_t i = 0; i < entry->argument_count; i++) {
        KW_VEC(MlirNamedAttribute) own = {0};
        MlirAttribute given = old.ptr ? mlirArrayAttrGetElement(old, i) : old;
        for (intptr_t j = 0; given.ptr && j < mlirDictionaryAttrGetNumElements(given); j++)
            if (!mlirIdentifierEqual(mlirDictionaryAttrGetElement(given, j).name, protection.name))
                kw_vec_push(&own, mlirDictionaryAttrGetElement(given, j));
        if (entry->arguments[i].kind == KW_TYPE_TENSOR)
            kw_vec_push(&own, protection);
        all[i] = mlirDictionaryAttrGet(context, own.count, own.items);
        kw_vec_destroy(&own);
    }
    if (entry->argument_count)
        kw_set_attribute(function, "arg_attrs",
                         mlirArrayAttrGet(context, entry->argument_count, all));
}

static kw_error *read_signature(kw_unit *unit, const kw_call_graph *graph, MlirOperation function,
                                kw_signature *entry) {
    MlirType type = mlirTypeAttrGetValue(kw_attribute(function, "function_type"));
    entry->argument_count = mlirFunctionTypeGetNumInputs(type);
    entry->result_count = mlirFunctionTypeGetNumResults(type);
    kw_type *arguments = kw_arena_alloc(&unit->arena, entry->argument_count, sizeof(kw_type));
    kw_type *results = kw_arena_alloc(&unit->arena, entry->result_count, sizeof(kw_type));
    entry->arguments = arguments;
    entry->results = results;

    for (size_t i = 0; i < entry->argument_count; i++) {
        KW_TRY(read_type(unit, mlirFunctionTypeGetInput(type, i), &arguments[i]));
        if (arguments[i].kind != KW_TYPE_MEMREF)
            continue;
        kw_flow flow = kw_follow(graph, mlirBlockGetArgument(kw_body(function), i));
        arguments[i].written = flow.written;
        if (flow.freed) {
            /* A checked call only lends its arrays. */
            arguments[i].kind = KW_TYPE_OPAQUE;
            arguments[i].text =
                kw_arena_format(&unit->arena, "a %s that it may free", arguments[i].text);
        }
        kw_flow_destroy(&flow);
    }
    for (size_t i = 0; i < entry->result_count; i++)
        KW_TRY(read_type(unit, mlirFunctionTypeGetResult(type, i), &results[i]));
    protect_tensor_arguments(unit, function, entry);
    return NULL;
}

/* A file with a module of kernels beside a module of schedules parses as a module of two modules.
 * The kernels move up. */
static void unwrap_payload(kw_unit *unit) {
    MlirOperation payload = {0};
    KW_EACH_OP (op, kw_body(unit->module)) {
        bool holds_code = kw_op_is(op, "builtin.module") && kw_contains(op, "func.func llvm.func");
        if (is_definition(op) || (holds_code && payload.ptr))
            return;
        if (holds_code)
            payload = op;
    }
    if (!payload.ptr)
        return;
    KW_EACH_OP (op, kw_body(payload))
        mlirOperationMoveBefore(op, payload);
    for (intptr_t i = 0; i < mlirOperationGetNumDiscardableAttributes(payload); i++) {
        MlirNamedAttribute attribute = mlirOperationGetDiscardableAttribute(payload, i);
        mlirOperationSetDiscardableAttributeByName(unit->module, mlirIdentifierStr(attribute.name),
                                                   attribute.attribute);
    }
    mlirOperationDestroy(payload);
}

static kw_signature *entry_of(const kw_unit *unit, MlirOperation op) {
    return is_definition(op) ? kw_find_entry(unit, kw_string_attribute(op, "sym_name")) : NULL;
}

static void hide_all_but_entries(kw_unit *unit) {
    MlirStringRef visibility = mlirSymbolTableGetVisibilityAttributeName();
    MlirAttribute private = mlirStringAttrGet(unit->context, kw_ref("private"));
    KW_EACH_OP (op, kw_body(unit->module)) {
        if (kw_is_exported(unit, kw_string_attribute(op, "sym_name")))
            mlirOperationRemoveAttributeByName(op, visibility);
        else if (kw_op_is(op, "func.func llvm.func async.func memref.global") &&
                 !kw_attribute(op, KW_MAKES).ptr)
            mlirOperationSetAttributeByName(op, visibility, private);
    }
}

static kw_error *unbundle_sparse_tensors(kw_unit *unit) {
    kw_op_list entries = {0};
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, "func.func") && entry_of(unit, op) && kw_passes_sparse_tensors(op))
            kw_vec_push(&entries, op);
    if (!entries.count || unit->options->passes)
        return NULL;
    hide_all_but_entries(unit);
    return kw_wrap_sparse_entries(unit, &entries);
}

kw_error *kw_read_entries(kw_unit *unit) {
    unwrap_payload(unit);
    mlirContextGetOrLoadDialect(unit->context, kw_ref("llvm"));
    kw_candidates candidates = {0};
    KW_EACH_OP (op, kw_body(unit->module)) {
        if (!is_definition(op))
            continue;
        kw_span name = kw_string_attribute(op, "sym_name");
        bool public = is_public(op) && !kw_span_starts_with(name, "_mlir_ciface_");
        kw_vec_push(&candidates, (kw_candidate){kw_arena_string(&unit->arena, name),
                                                kw_op_location(op), public});
    }
    KW_TRY(kw_choose_entries(unit, &candidates));
    KW_TRY(unbundle_sparse_tensors(unit));

    kw_call_graph graph = kw_call_graph_of(unit->module);
    KW_EACH_OP (op, kw_body(unit->module)) {
        kw_signature *entry = entry_of(unit, op);
        if (entry && kw_op_is(op, "func.func"))
            KW_TRY(kw_error_locate(read_signature(unit, &graph, op, entry), entry->location));
    }
    return NULL;
}

kw_error *kw_drop_unreached(kw_unit *unit) {
    hide_all_but_entries(unit);
    return kw_run_passes(unit, unit->module, "symbol-dce");
}
