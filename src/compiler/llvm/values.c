#include "compiler/llvm/values.h"

#include <llvm-c/DebugInfo.h>

kw_llvm_values kw_globals_of(LLVMModuleRef module) {
    kw_llvm_values all = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        kw_vec_push(&all, f);
    for (LLVMValueRef v = LLVMGetFirstGlobal(module); v; v = LLVMGetNextGlobal(v))
        kw_vec_push(&all, v);
    return all;
}

kw_llvm_values kw_definitions_of(LLVMModuleRef module) {
    kw_llvm_values all = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f))
            kw_vec_push(&all, f);
    return all;
}

kw_llvm_values kw_instructions_of(LLVMValueRef function) {
    kw_llvm_values all = {0};
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
        for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i))
            kw_vec_push(&all, i);
    return all;
}

kw_llvm_values kw_users_of(LLVMValueRef value) {
    kw_llvm_values all = {0};
    for (LLVMUseRef use = value ? LLVMGetFirstUse(value) : NULL; use; use = LLVMGetNextUse(use))
        kw_vec_push(&all, LLVMGetUser(use));
    return all;
}

kw_span kw_value_name(LLVMValueRef value) {
    kw_span name;
    name.data = LLVMGetValueName2(value, &name.size);
    return name.size ? name : kw_span_of("");
}

bool kw_is_local(LLVMValueRef global) {
    LLVMLinkage linkage = LLVMGetLinkage(global);
    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

kw_location kw_value_location(kw_unit *unit, LLVMValueRef value) {
    unsigned line = LLVMGetDebugLocLine(value), folder_size = 0, name_size = 0;
    if (line == 0)
        return (kw_location){unit->name};
    const char *folder = LLVMGetDebugLocDirectory(value, &folder_size);
    const char *name = LLVMGetDebugLocFilename(value, &name_size);
    bool whole = folder_size == 0 || (name_size && name[0] == '/') ||
                 kw_span_is((kw_span){folder, folder_size}, unit->folder);
    const char *file = kw_arena_format(&unit->arena, "%.*s%s%.*s", whole ? 0 : (int)folder_size,
                                       folder, whole ? "" : "/", (int)name_size, name);
    return (kw_location){file, line, LLVMIsAInstruction(value) ? LLVMGetDebugLocColumn(value) : 0};
}

LLVMValueRef kw_add_constant(LLVMModuleRef module, const char *name, LLVMValueRef value) {
    LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    return global;
}

void kw_insert_before(LLVMBuilderRef builder, LLVMValueRef instruction) {
    LLVMPositionBuilderBefore(builder, instruction);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
}

static LLVMContextRef context_of(LLVMValueRef value) {
    return LLVMGetTypeContext(LLVMTypeOf(value));
}

LLVMAttributeRef kw_enum_attribute(LLVMContextRef context, const char *name, uint64_t value) {
    return LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(name, strlen(name)),
                                   value);
}

void kw_add_attribute(LLVMValueRef function, const char *name, uint64_t value) {
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            kw_enum_attribute(context_of(function), name, value));
}

bool kw_has_attribute(LLVMValueRef function, const char *name) {
    return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       LLVMGetEnumAttributeKindForName(name, strlen(name)));
}

void kw_set_text_attribute(LLVMValueRef function, const char *name, const char *value) {
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(context_of(function), name, strlen(name), value, strlen(value)));
}

kw_span kw_text_attribute(LLVMValueRef function, const char *name) {
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, name, strlen(name));
    unsigned size = 0;
    const char *text = attribute ? LLVMGetStringAttributeValue(attribute, &size) : "";
    return (kw_span){text, size};
}

LLVMValueRef kw_hide_integer(LLVMBuilderRef builder, LLVMValueRef integer) {
    static const char same_register[] = "=r,0";
    LLVMTypeRef type = LLVMTypeOf(integer), signature = LLVMFunctionType(type, &type, 1, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(signature, "", 0, same_register, strlen(same_register),
                                            false, false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(builder, signature, nothing, &integer, 1, "");
}
