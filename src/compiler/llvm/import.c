/* Sources in LLVM IR. Text with no debug information gets line tables that point at itself, so
 * that errors, debuggers and profilers have lines to name. */
#include "compiler/llvm/codegen.h"

#include "bridge/codegen.h"
#include "compiler/entries.h"
#include "compiler/llvm/values.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>

typedef struct place {
    LLVMValueRef value;
    uint32_t line, column;
} place;

typedef KW_VEC(place) place_list;

static void note_place(void *places, LLVMValueRef value, uint32_t line, uint32_t column) {
    kw_vec_push((place_list *)places, (place){value, line, column});
}

static void describe_lines(const kw_unit *unit, LLVMModuleRef module, const place_list *places) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMDIBuilderRef builder = LLVMCreateDIBuilder(module);
    bool optimized = unit->options->level != KW_O0;
    LLVMMetadataRef file = LLVMDIBuilderCreateFile(builder, unit->name, strlen(unit->name),
                                                   unit->folder, strlen(unit->folder));
    LLVMDIBuilderCreateCompileUnit(builder, LLVMDWARFSourceLanguageC, file, "Kernwright",
                                   strlen("Kernwright"), optimized, "", 0, 0, "", 0,
                                   LLVMDWARFEmissionLineTablesOnly, 0, false, false, "", 0, "", 0);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(builder, file, NULL, 0, LLVMDIFlagZero);

    LLVMMetadataRef scope = NULL;
    KW_EACH (at, places) {
        if (!LLVMIsAFunction(at->value)) {
            LLVMInstructionSetDebugLoc(at->value, LLVMDIBuilderCreateDebugLocation(
                                                      context, at->line, at->column, scope, NULL));
            continue;
        }
        kw_span name = kw_value_name(at->value);
        scope = LLVMDIBuilderCreateFunction(builder, file, name.data, name.size, "", 0, file,
                                            at->line, type, kw_is_local(at->value), true, at->line,
                                            LLVMDIFlagZero, optimized);
        LLVMSetSubprogram(at->value, scope);
    }
    LLVMDIBuilderFinalize(builder);

    static const char key[] = "Debug Info Version";
    LLVMValueRef version =
        LLVMConstInt(LLVMInt32TypeInContext(context), LLVMDebugMetadataVersion(), 0);
    if (!LLVMGetModuleFlag(module, key, strlen(key)))
        LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorWarning, key, strlen(key),
                          LLVMValueAsMetadata(version));
}

/* The verifier names no place, so the first function that fails on its own gives one. */
static kw_error *verify(const kw_unit *unit, LLVMModuleRef module, const place_list *places) {
    char *message;
    if (!LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
        return NULL;
    kw_location at = {unit->name};
    KW_EACH (candidate, places)
        if (!at.line && LLVMIsAFunction(candidate->value) &&
            LLVMVerifyFunction(candidate->value, LLVMReturnStatusAction))
            at.line = candidate->line;
    return kw_error_create_at(KW_ERROR_INPUT, at, "%.*s",
                              KW_SPAN_ARGS(kw_span_trim(kw_span_of(message))));
}

kw_error *kw_parse_ir(kw_unit *unit, kw_span source, LLVMContextRef context, bool with_lines,
                      LLVMModuleRef *module) {
    place_list places = {0};
    kw_location at = {unit->name};
    char *message;
    *module = kw_bridge_parse_ir(context, source, note_place, &places, &message, &at);
    if (!*module)
        return kw_error_create_at(KW_ERROR_INPUT, at, "%s", message);
    KW_TRY(verify(unit, *module, &places));
    if (with_lines && places.count && !LLVMGetNamedMetadataNumOperands(*module, "llvm.dbg.cu"))
        describe_lines(unit, *module, &places);
    kw_vec_destroy(&places);
    return NULL;
}

kw_error *kw_import(kw_unit *unit, kw_span source, LLVMContextRef context, LLVMModuleRef *module) {
    KW_TRY(kw_parse_ir(unit, source, context, true, module));
    kw_candidates candidates = {0};
    KW_EACH_OF (function, kw_definitions_of(*module)) {
        const char *name = kw_arena_string(&unit->arena, kw_value_name(*function));
        bool public = *name && LLVMGetLinkage(*function) == LLVMExternalLinkage;
        kw_vec_push(&candidates, (kw_candidate){name, kw_value_location(unit, *function), public});
    }
    return kw_choose_entries(unit, &candidates);
}
