/* Gives bodies to the functions that choose.c declared. */
#include "compiler/math/math.h"

#include "compiler/math/functions.h"
#include "target/target.h"

enum { MOST_OPERANDS = 2 };

typedef struct definition {
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    const kw_math_function *function;
    unsigned operand_count;
    bool avx512, has_fma;
} definition;

/* f16 and bf16 are computed in f32. */
static LLVMValueRef build_flat(const definition *d, const LLVMValueRef *operands) {
    LLVMTypeRef type = LLVMTypeOf(operands[0]);
    bool wide = type == kw_lanes_of(type, LLVMDoubleTypeInContext(LLVMGetTypeContext(type)));
    kw_lane_builder m = kw_lane_builder_for(d->module, d->builder, type, wide);
    m.avx512 = d->avx512;
    m.has_fma = d->has_fma;
    kw_lanes extended[MOST_OPERANDS];
    for (unsigned i = 0; i < d->operand_count; i++)
        extended[i] = LLVMBuildFPCast(d->builder, operands[i], m.real, "");
    return LLVMBuildFPCast(d->builder, d->function->build(&m, extended), type, "");
}

/* A vector of several dimensions is an array of flat ones. */
static LLVMValueRef build(const definition *d, const LLVMValueRef *operands) {
    LLVMTypeRef type = LLVMTypeOf(operands[0]);
    if (LLVMGetTypeKind(type) != LLVMArrayTypeKind)
        return build_flat(d, operands);
    LLVMValueRef result = LLVMGetPoison(type), rows[MOST_OPERANDS] = {0};
    for (unsigned row = 0; row < LLVMGetArrayLength2(type); row++) {
        for (unsigned i = 0; i < d->operand_count; i++)
            rows[i] = LLVMBuildExtractValue(d->builder, operands[i], row, "");
        result = LLVMBuildInsertValue(d->builder, result, build(d, rows), row, "");
    }
    return result;
}

void kw_define_inline_math(LLVMModuleRef module, const kw_target *target) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    definition d = {module, LLVMCreateBuilderInContext(context),
                    .avx512 = kw_target_enables(target, "avx512f"), .has_fma = kw_has_fma(target)};
    LLVMAttributeRef always_inline = LLVMCreateEnumAttribute(
        context, LLVMGetEnumAttributeKindForName("alwaysinline", strlen("alwaysinline")), 0);
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
        kw_span rest, name;
        rest.data = LLVMGetValueName2(f, &rest.size);
        if (!LLVMIsDeclaration(f) || !kw_span_skip(&rest, KW_MATH_PREFIX) ||
            !kw_span_next(&rest, '.', &name) || !(d.function = kw_find_math_function(name)))
            continue;
        LLVMValueRef operands[MOST_OPERANDS];
        d.operand_count = LLVMCountParams(f);
        LLVMGetParams(f, operands);
        LLVMSetLinkage(f, LLVMInternalLinkage);
        LLVMAddAttributeAtIndex(f, LLVMAttributeFunctionIndex, always_inline);
        LLVMGlobalClearMetadata(f); /* a declaration's debug information is invalid on a body */
        LLVMPositionBuilderAtEnd(d.builder, LLVMAppendBasicBlockInContext(context, f, ""));
        LLVMBuildRet(d.builder, build(&d, operands));
    }
    LLVMDisposeBuilder(d.builder);
}
