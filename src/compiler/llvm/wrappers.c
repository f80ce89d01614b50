/* The object's face: each entry, its packed form, and nothing else.
 *
 * MLIR passes an array as the words of its descriptor, one parameter each, and returns several
 * results as one struct. A wrapper loads the former from the caller's slots and stores the latter.
 */
#include "compiler/llvm/prepare.h"

#include "bridge/codegen.h"
#include "compiler/llvm/values.h"

#include <llvm-c/Comdat.h>

static kw_type describe_type(LLVMTypeRef type) {
    static const struct {
        const char *text;
        kw_element element;
    } scalars[] = {{"i1", KW_BOOL},     {"i8", KW_I8},     {"i16", KW_I16},
                   {"i32", KW_I32},     {"i64", KW_I64},   {"half", KW_F16},
                   {"bfloat", KW_BF16}, {"float", KW_F32}, {"double", KW_F64}};
    kw_type described = {.text = LLVMPrintTypeToString(type)};
    described.kind =
        LLVMGetTypeKind(type) == LLVMPointerTypeKind ? KW_TYPE_POINTER : KW_TYPE_OPAQUE;
    for (size_t i = 0; i < KW_COUNT(scalars); i++) {
        if (strcmp(described.text, scalars[i].text) == 0) {
            described.kind = KW_TYPE_SCALAR;
            described.element = scalars[i].element;
            described.signless = described.element >= KW_I8 && described.element <= KW_I64;
        }
    }
    return described;
}

static LLVMTypeRef return_type(LLVMValueRef function) {
    return LLVMGetReturnType(LLVMGlobalGetValueType(function));
}

static bool returns_value(LLVMValueRef function) {
    return LLVMGetTypeKind(return_type(function)) != LLVMVoidTypeKind;
}

static void describe_as_lowered(kw_unit *unit, LLVMValueRef function, kw_signature *entry) {
    size_t count = LLVMCountParams(function);
    kw_type *types = kw_arena_alloc(&unit->arena, count + 1, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = describe_type(LLVMTypeOf(LLVMGetParam(function, i)));
    types[count] = describe_type(return_type(function));
    entry->arguments = types;
    entry->argument_count = count;
    entry->results = types + count;
    entry->result_count = returns_value(function);
}

/* An opaque type with a shape is an array of elements that the API has no name for. */
static size_t parameters_of(const kw_type *type) {
    if (type->rank == KW_UNRANKED)
        return 2;
    return type->shape ? 3 + 2 * type->rank : 1;
}

/* Other conventions pass a bare pointer in place of a descriptor, or have narrower indices. */
static bool is_usual_result(LLVMTypeRef lowered, const kw_type *type) {
    if (parameters_of(type) == 1)
        return true;
    unsigned first_index = type->rank == KW_UNRANKED ? 0 : 2;
    return LLVMGetTypeKind(lowered) == LLVMStructTypeKind &&
           LLVMCountStructElementTypes(lowered) > first_index &&
           LLVMStructGetTypeAtIndex(lowered, first_index) ==
               LLVMInt64TypeInContext(LLVMGetTypeContext(lowered));
}

static bool results_match(LLVMValueRef function, const kw_signature *entry) {
    LLVMTypeRef lowered = return_type(function);
    if (entry->result_count <= 1)
        return returns_value(function)
                   ? entry->result_count && is_usual_result(lowered, entry->results)
                   : !entry->result_count;
    bool match = LLVMGetTypeKind(lowered) == LLVMStructTypeKind &&
                 LLVMCountStructElementTypes(lowered) == entry->result_count;
    for (size_t i = 0; match && i < entry->result_count; i++)
        match = is_usual_result(LLVMStructGetTypeAtIndex(lowered, i), &entry->results[i]);
    return match;
}

/* False for LLVM IR, and where the source's passes or a sparse tensor reshaped the signature. */
static bool matches_source(LLVMValueRef function, const kw_signature *entry) {
    size_t parameters = 0;
    for (size_t i = 0; i < entry->argument_count; i++)
        parameters += parameters_of(&entry->arguments[i]);
    return entry->arguments && parameters == LLVMCountParams(function) &&
           results_match(function, entry);
}

/* The source's passes may have made `index` narrower than the caller's. */
static LLVMValueRef widen_index(kw_codegen *g, LLVMValueRef result, const kw_type *type) {
    bool wide = type->kind == KW_TYPE_SCALAR && type->element == KW_I64 &&
                LLVMGetTypeKind(LLVMTypeOf(result)) == LLVMIntegerTypeKind;
    return wide
               ? LLVMBuildIntCast2(g->builder, result, LLVMInt64TypeInContext(g->context), true, "")
               : result;
}

/* The address of word `word` in what slot `slot` points at. */
static LLVMValueRef address_in(kw_codegen *g, LLVMValueRef slots, size_t slot, size_t word) {
    LLVMTypeRef pointer = LLVMTypeOf(slots), i64 = LLVMInt64TypeInContext(g->context);
    LLVMValueRef index = LLVMConstInt(i64, slot, false), offset = LLVMConstInt(i64, word, false);
    LLVMValueRef entry_address = LLVMBuildGEP2(g->builder, pointer, slots, &index, 1, "");
    LLVMValueRef start = LLVMBuildLoad2(g->builder, pointer, entry_address, "");
    return LLVMBuildGEP2(g->builder, i64, start, &offset, 1, "");
}

/* A bool takes a whole byte in memory, and a caller may not know a vector's alignment. */
static LLVMValueRef load(kw_codegen *g, LLVMTypeRef type, LLVMValueRef address) {
    bool is_bool = type == LLVMInt1TypeInContext(g->context);
    LLVMValueRef value =
        LLVMBuildLoad2(g->builder, is_bool ? LLVMInt8TypeInContext(g->context) : type, address, "");
    LLVMSetAlignment(value, 1);
    return is_bool ? LLVMBuildIsNotNull(g->builder, value, "") : value;
}

static void store(kw_codegen *g, LLVMValueRef value, LLVMValueRef address) {
    if (LLVMTypeOf(value) == LLVMInt1TypeInContext(g->context))
        value = LLVMBuildZExt(g->builder, value, LLVMInt8TypeInContext(g->context), "");
    LLVMSetAlignment(LLVMBuildStore(g->builder, value, address), 1);
}

/* The call repeats the function's convention, and stays a call, so that the entry is compiled once
 * and keeps its name in backtraces. */
static LLVMValueRef call_entry(kw_codegen *g, LLVMValueRef function, LLVMValueRef *arguments) {
    unsigned count = LLVMCountParams(function);
    LLVMValueRef call = LLVMBuildCall2(g->builder, LLVMGlobalGetValueType(function), function,
                                       arguments, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    for (unsigned index = LLVMAttributeReturnIndex; index <= count; index++) {
        unsigned total = LLVMGetAttributeCountAtIndex(function, index);
        LLVMAttributeRef *all = kw_arena_alloc(&g->unit->arena, total, sizeof *all);
        LLVMGetAttributesAtIndex(function, index, all);
        for (unsigned i = 0; i < total; i++)
            LLVMAddCallSiteAttribute(call, index, all[i]);
    }
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                             kw_enum_attribute(g->context, "noinline", 0));
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                             kw_enum_attribute(g->context, "nobuiltin", 0));
    return call;
}

static void wrap(kw_codegen *g, LLVMValueRef function, const kw_signature *entry) {
    LLVMTypeRef pointer = LLVMPointerTypeInContext(g->context, 0);
    LLVMValueRef wrapper = LLVMAddFunction(
        g->module, kw_arena_format(&g->unit->arena, KW_PACKED_PREFIX "%s", entry->name),
        LLVMFunctionType(LLVMVoidTypeInContext(g->context), &pointer, 1, false));
    LLVMValueRef slots = LLVMGetParam(wrapper, 0);
    LLVMPositionBuilderAtEnd(g->builder, LLVMAppendBasicBlockInContext(g->context, wrapper, ""));
    LLVMSetCurrentDebugLocation2(g->builder, NULL);

    LLVMValueRef *arguments =
        kw_arena_alloc(&g->unit->arena, LLVMCountParams(function), sizeof *arguments);
    for (size_t slot = 0, next = 0; slot < entry->argument_count; slot++)
        for (size_t word = 0; word < parameters_of(&entry->arguments[slot]); word++, next++)
            arguments[next] =
                load(g, LLVMTypeOf(LLVMGetParam(function, next)), address_in(g, slots, slot, word));

    LLVMValueRef results = call_entry(g, function, arguments);
    for (size_t i = 0; i < entry->result_count; i++) {
        LLVMValueRef result =
            entry->result_count > 1 ? LLVMBuildExtractValue(g->builder, results, i, "") : results;
        store(g, widen_index(g, result, &entry->results[i]),
              address_in(g, slots, entry->argument_count + i, 0));
    }
    LLVMBuildRetVoid(g->builder);
}

/* What is not exported is the optimizer's to inline, specialize and drop. */
static void set_linkage(const kw_unit *unit, LLVMValueRef global) {
    kw_span name = kw_value_name(global);
    if (LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage)
        return;
    LLVMSetComdat(global, NULL);
    LLVMSetVisibility(global, LLVMDefaultVisibility);
    if (kw_is_exported(unit, name))
        LLVMSetLinkage(global, LLVMExternalLinkage);
    else if (!kw_is_local(global))
        LLVMSetLinkage(global, LLVMInternalLinkage);
}

static void widen_if_bool(LLVMValueRef function, LLVMAttributeIndex index, LLVMTypeRef type) {
    LLVMContextRef context = LLVMGetTypeContext(type);
    unsigned by_sign = LLVMGetEnumAttributeKindForName("signext", strlen("signext"));
    if (type == LLVMInt1TypeInContext(context) &&
        !LLVMGetEnumAttributeAtIndex(function, index, by_sign))
        LLVMAddAttributeAtIndex(function, index, kw_enum_attribute(context, "zeroext", 0));
}

/* IR that was meant for a program takes its imports to be near. And C reads a whole byte where it
 * is handed an i1, of which LLVM sets only one bit unless told. */
static void fit_import(LLVMValueRef global) {
    if (strcmp(kw_value_name(global).data, "__dso_handle") != 0) /* which the linker defines */
        kw_bridge_import_from_afar(global);
    for (unsigned i = 0; LLVMIsAFunction(global) && i < LLVMCountParams(global); i++)
        widen_if_bool(global, 1 + i, LLVMTypeOf(LLVMGetParam(global, i)));
}

kw_error *kw_wrap_entries(kw_codegen *g) {
    KW_EACH_OF (global, kw_globals_of(g->module)) {
        if (kw_span_starts_with(kw_value_name(*global), "llvm."))
            continue;
        if (LLVMIsDeclaration(*global))
            fit_import(*global);
        else
            set_linkage(g->unit, *global);
    }

    KW_EACH (entry, &g->unit->entries) {
        const char *renamed = kw_arena_format(&g->unit->arena, KW_RENAMED_PREFIX "%s", entry->name);
        LLVMValueRef function = LLVMGetNamedFunction(g->module, renamed);
        if (!function)
            function = LLVMGetNamedFunction(g->module, entry->name);
        if (!function || LLVMIsDeclaration(function))
            return kw_error_create_at(KW_ERROR_INPUT, entry->location,
                                      "@%s is gone after the source's schedule or passes",
                                      entry->name);
        if (!matches_source(function, entry))
            describe_as_lowered(g->unit, function, entry);
        widen_if_bool(function, LLVMAttributeReturnIndex, return_type(function));
        wrap(g, function, entry);
    }
    return NULL;
}
