/* A module's thread-locals are emulated, so to import one is to import its control block
 * (runtime/tls.h), which no library defines. The engine makes those as it loads. For an export they
 * are defined here, in a module of their own whose thread-locals are native. */
#include "compiler/llvm/link.h"

#include "compiler/llvm/values.h"
#include "runtime/tls.h"

static void define_control(kw_codegen *native, LLVMValueRef import) {
    LLVMTypeRef pointer = LLVMTypeOf(import), word = LLVMInt64TypeInContext(native->context);
    const char *name = kw_value_name(import).data;
    LLVMValueRef variable = LLVMAddGlobal(native->module, word, name);
    LLVMSetThreadLocal(variable, true);
    LLVMSetLinkage(variable, LLVMGetLinkage(import));

    LLVMValueRef locate =
        LLVMAddFunction(native->module, "kw.locate", LLVMFunctionType(pointer, &pointer, 1, false));
    LLVMSetLinkage(locate, LLVMInternalLinkage);
    LLVMPositionBuilderAtEnd(native->builder,
                             LLVMAppendBasicBlockInContext(native->context, locate, ""));
    LLVMBuildRet(native->builder, variable);

    LLVMValueRef zero = LLVMConstNull(word), fields[] = {zero, zero, zero, locate};
    LLVMValueRef control =
        LLVMConstStructInContext(native->context, fields, KW_COUNT(fields), false);
    const char *symbol = kw_arena_format(&native->unit->arena, KW_RT_TLS_PREFIX "%s", name);
    LLVMSetInitializer(LLVMAddGlobal(native->module, LLVMTypeOf(control), symbol), control);
}

kw_error *kw_emit_tls_imports(kw_codegen *g, kw_objects *objects) {
    kw_codegen native = {g->unit, g->context, LLVMModuleCreateWithNameInContext("tls", g->context),
                         LLVMCreateBuilderInContext(g->context)};
    for (LLVMValueRef v = LLVMGetFirstGlobal(g->module); v; v = LLVMGetNextGlobal(v))
        if (LLVMIsThreadLocal(v) && LLVMIsDeclaration(v) && LLVMGetFirstUse(v))
            define_control(&native, v);
    if (!LLVMGetFirstGlobal(native.module))
        return NULL;

    KW_TRY(kw_create_machine(&native, kw_target_describe(g->unit->target)->cpu));
    LLVMSetTarget(native.module, LLVMGetTarget(g->module));
    LLVMSetDataLayout(native.module, LLVMGetDataLayoutStr(g->module));
    kw_text object = {0};
    KW_TRY(kw_emit_code(&native, LLVMObjectFile, &object));
    kw_vec_push(objects, kw_text_span(&object));
    return NULL;
}
