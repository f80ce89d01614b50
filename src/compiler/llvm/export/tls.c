/* A module's thread-locals are emulated, so to import one is to import its control block
 * (runtime/tls.h), which no library defines. The engine makes those as it loads. For an export they
 * are defined here, in a module of their own whose thread-locals are native. */
#include "compiler/llvm/export/export.h"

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
    kw_codegen native = kw_begin_side_module(g, "tls");
    for (LLVMValueRef v = LLVMGetFirstGlobal(g->module); v; v = LLVMGetNextGlobal(v))
        if (LLVMIsThreadLocal(v) && LLVMIsDeclaration(v) && LLVMGetFirstUse(v))
            define_control(&native, v);
    return LLVMGetFirstGlobal(native.module) ? kw_emit_side_module(g, &native, objects) : NULL;
}
