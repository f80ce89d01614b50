/* LLVM writes an array of floats to the object one number at a time, and a string in one piece. So
 * the large arrays that are no weights, such as those of LLVM IR, go as strings. */
#include "compiler/llvm/prepare.h"

#include "bridge/codegen.h"

enum { LARGE_BYTES = 16 << 10 };

static bool is_string(LLVMValueRef constant) {
    return LLVMIsAConstantDataArray(constant) && LLVMIsConstantString(constant);
}

static kw_span raw_bytes(LLVMValueRef array) {
    kw_span bytes;
    bytes.data = LLVMGetRawDataValues(array, &bytes.size);
    return bytes;
}

/* False if the constant is anything but plain numbers in arrays. */
static bool append_bytes(LLVMValueRef constant, kw_text *bytes) {
    if (LLVMIsAConstantDataArray(constant)) {
        kw_text_append(bytes, raw_bytes(constant).data, raw_bytes(constant).size);
        return true;
    }
    if (!LLVMIsAConstantArray(constant))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(constant); i++)
        if (!append_bytes(LLVMGetOperand(constant, i), bytes))
            return false;
    return true;
}

/* A flat array needs no copy: LLVM keeps equal bytes once, whatever their type. */
static void flatten(kw_codegen *g, LLVMValueRef variable) {
    LLVMValueRef value = LLVMGetInitializer(variable);
    bool is_flat = LLVMIsAConstantDataArray(value);
    kw_text joined = {0};
    if (is_flat || append_bytes(value, &joined)) {
        kw_span bytes = is_flat ? raw_bytes(value) : kw_text_span(&joined);
        LLVMSetAlignment(
            variable, LLVMPreferredAlignmentOfGlobal(LLVMGetModuleDataLayout(g->module), variable));
        kw_bridge_replace_initializer(
            variable, LLVMConstStringInContext2(g->context, bytes.data, bytes.size, true));
    }
    kw_text_destroy(&joined);
}

void kw_flatten_constants(kw_codegen *g) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(g->module);
    for (LLVMValueRef v = LLVMGetFirstGlobal(g->module); v; v = LLVMGetNextGlobal(v))
        if (!LLVMIsDeclaration(v) && !is_string(LLVMGetInitializer(v)) &&
            LLVMABISizeOfType(layout, LLVMGlobalGetValueType(v)) >= LARGE_BYTES)
            flatten(g, v);
}
