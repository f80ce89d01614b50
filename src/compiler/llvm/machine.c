/* The target machine, and what the module and each function must be told about it. */
#include "compiler/llvm/module.h"

#include "bridge/codegen.h"
#include "compiler/llvm/values.h"
#include "target/host.h"
#include "target/target.h"

#include <llvm-c/Target.h>

static const struct {
    const char *architecture;
    void (*start[3])(void);
} backends[] = {
    {"x86_64", {LLVMInitializeX86Target, LLVMInitializeX86AsmPrinter, LLVMInitializeX86AsmParser}},
    {"aarch64",
     {LLVMInitializeAArch64Target, LLVMInitializeAArch64AsmPrinter,
      LLVMInitializeAArch64AsmParser}},
    {"riscv64",
     {LLVMInitializeRISCVTarget, LLVMInitializeRISCVAsmPrinter, LLVMInitializeRISCVAsmParser}},
};

static kw_error *start_backend(const kw_target_info *info, LLVMTargetRef *backend) {
    for (size_t i = 0; i < KW_COUNT(backends); i++) {
        if (strcmp(backends[i].architecture, info->architecture) != 0)
            continue;
        for (size_t j = 0; j < KW_COUNT(backends[i].start); j++)
            backends[i].start[j]();
        char *message;
        if (!LLVMGetTargetFromTriple(info->triple, backend, &message))
            return NULL;
    }
    return kw_error_create(
        KW_ERROR_UNSUPPORTED,
        "the compiler generates code for x86_64, aarch64 and riscv64, not for %s",
        info->architecture);
}

static LLVMCodeGenOptLevel effort_at(kw_level level) {
    switch (level) {
    case KW_O0:
        return LLVMCodeGenLevelNone;
    case KW_O1:
        return LLVMCodeGenLevelLess;
    case KW_O3:
        return LLVMCodeGenLevelAggressive;
    default:
        return LLVMCodeGenLevelDefault;
    }
}

/* IR is written for one architecture's calling convention and types, and does not carry over. */
static kw_error *check_architecture(const kw_codegen *g, LLVMTargetRef backend,
                                    const char *wanted) {
    const char *written_for = LLVMGetTarget(g->module);
    LLVMTargetRef own = NULL;
    char *message;
    if (!*written_for || (!LLVMGetTargetFromTriple(written_for, &own, &message) && own == backend))
        return NULL;
    return kw_error_create(KW_ERROR_UNSUPPORTED,
                           "the source is written for %s, but the target is %s", written_for,
                           wanted);
}

/* An entry that asks for features of its own, as clang's -march makes it, cannot run without. */
static void note_own_features(kw_codegen *g, kw_span features) {
    const kw_catalog *catalog = g->unit->target->catalog;
    for (kw_span feature; kw_span_next(&features, ',', &feature);) {
        if (!kw_span_skip(&feature, "+"))
            continue;
        const kw_feature_row *row =
            kw_catalog_feature(catalog, kw_arena_string(&g->unit->arena, feature));
        KW_EACH (noted, &g->features)
            row = kw_span_is(feature, *noted) ? NULL : row;
        if (row)
            kw_vec_push(&g->features, row->name);
        if (row && kw_host_lacks(catalog->llvm, row->name))
            kw_vec_push(&g->missing, row->name);
    }
}

static bool is_bf16(LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
        type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMBFloatTypeKind;
}

static bool needs_bf16_extension(LLVMValueRef instruction) {
    static const char *const marks[] = {"bf16", "avx10", "vcvtne", "vbcstne"};
    if (!LLVMIsAIntrinsicInst(instruction))
        return false;
    kw_span name = kw_value_name(LLVMGetCalledValue(instruction));
    bool marked = false;
    for (size_t i = 0; i < KW_COUNT(marks); i++)
        marked |= memmem(name.data, name.size, marks[i], strlen(marks[i])) != NULL;
    return marked && kw_span_starts_with(name, "llvm.x86.");
}

static bool names_bf16_instruction(LLVMValueRef function) {
    bool found = false;
    KW_EACH_OF (instruction, kw_instructions_of(function))
        found |= needs_bf16_extension(*instruction);
    return found;
}

/* Given x86's bf16 extensions, LLVM rounds with an instruction that takes subnormals for zero. So
 * in a module with bf16, a function gets them only with --fast-math, or if it names their
 * instructions itself. One that must be inlined needs them in its callers too. */
static bool withholds_bf16(const kw_unit *unit, const kw_llvm_values *functions) {
    if (unit->options->fast_math || !(kw_target_enables(unit->target, "avx512bf16") ||
                                      kw_target_enables(unit->target, "avxneconvert")))
        return false;
    bool has_bf16 = false;
    KW_EACH (function, functions) {
        if (kw_has_attribute(*function, "alwaysinline") && names_bf16_instruction(*function))
            return false;
        KW_EACH_OF (instruction, kw_instructions_of(*function))
            has_bf16 |= is_bf16(LLVMTypeOf(*instruction));
    }
    return has_bf16;
}

/* On AArch64, Clang asks for helpers of atomics that are in no shared library. */
static const char *withheld_features(const kw_unit *unit, LLVMValueRef function, bool bf16) {
    if (kw_catalog_feature(unit->target->catalog, "outline-atomics"))
        return "-outline-atomics";
    return bf16 && !names_bf16_instruction(function) ? "-avx512bf16,-avxneconvert" : "";
}

/* A function keeps the features that it names, on top of the target's. */
static void retarget(kw_codegen *g, LLVMValueRef function, const kw_target_info *info,
                     const char *withheld) {
    static const char *const replaced[] = {"target-cpu", "tune-cpu"};
    for (size_t i = 0; i < KW_COUNT(replaced); i++)
        LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, replaced[i],
                                         strlen(replaced[i]));
    kw_span own = kw_text_attribute(function, "target-features");
    if (own.size == 0 && !*withheld)
        return;
    if (kw_find_entry(g->unit, kw_value_name(function)))
        note_own_features(g, own);
    kw_set_text_attribute(function, "target-features",
                          kw_arena_format(&g->unit->arena, "%s%s%.*s%s%s", info->feature_string,
                                          *info->feature_string ? "," : "", KW_SPAN_ARGS(own),
                                          own.size && *withheld ? "," : "", withheld));
}

static void fit_function(kw_codegen *g, LLVMValueRef function, const kw_target_info *info) {
    enum { ASYNCHRONOUS = 2 };
    /* For debuggers and profilers, which stop anywhere. */
    kw_add_attribute(function, "uwtable", ASYNCHRONOUS);
    if (kw_text_attribute(function, "frame-pointer").size == 0)
        kw_set_text_attribute(function, "frame-pointer", "non-leaf");
    /* A large frame must hit the stack's guard page, and not leap over it. */
    kw_set_text_attribute(function, "probe-stack", "inline-asm");
    /* Left alone, LLVM holds AVX-512 Xeons to 256 bits. */
    if (kw_text_attribute(function, "prefer-vector-width").size == 0 && info->vector_bits)
        kw_set_text_attribute(function, "prefer-vector-width",
                              kw_arena_format(&g->unit->arena, "%u", info->vector_bits));
}

kw_error *kw_create_machine(kw_codegen *g, const char *cpu) {
    const kw_target_info *info = kw_target_describe(g->unit->target);
    LLVMTargetRef backend;
    KW_TRY(start_backend(info, &backend));
    KW_TRY(check_architecture(g, backend, info->triple));

    LLVMTargetMachineOptionsRef options = LLVMCreateTargetMachineOptions();
    LLVMTargetMachineOptionsSetCPU(options, cpu);
    LLVMTargetMachineOptionsSetFeatures(options, info->feature_string);
    LLVMTargetMachineOptionsSetABI(options, info->abi);
    LLVMTargetMachineOptionsSetCodeGenOptLevel(options, effort_at(g->unit->options->level));
    LLVMTargetMachineOptionsSetRelocMode(options, LLVMRelocPIC);
    g->machine = LLVMCreateTargetMachineWithOptions(backend, info->triple, options);
    /* AArch64's default at -O0, which takes the wrong side of `-x < 0 ? y : -x`. */
    LLVMSetTargetMachineGlobalISel(g->machine, false);
    return NULL;
}

static bool is_mask(LLVMTypeRef type) {
    while (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind &&
           LLVMGetElementType(type) == LLVMInt1TypeInContext(LLVMGetTypeContext(type));
}

/* With AVX-512, the fast selector of -O0 cannot always move such an argument out of its mask
 * register (llvm/llvm-project#179100). */
static bool passes_masks(LLVMModuleRef module) {
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (unsigned i = 0; !LLVMGetIntrinsicID(f) && i < LLVMCountParams(f); i++)
            if (is_mask(LLVMTypeOf(LLVMGetParam(f, i))))
                return true;
    return false;
}

kw_error *kw_choose_machine(kw_codegen *g) {
    const kw_target_info *info = kw_target_describe(g->unit->target);
    KW_TRY(kw_create_machine(g, info->cpu));
    kw_bridge_suit_loader(g->machine);
    if (passes_masks(g->module))
        free(kw_bridge_set_llvm_options((const char *[]){"compiler", "-fast-isel=false"}, 2));
    LLVMSetTarget(g->module, info->triple);
    LLVMSetModuleDataLayout(g->module, LLVMCreateTargetDataLayout(g->machine));

    KW_EACH (feature, &info->features)
        kw_vec_push(&g->features, *feature);
    KW_EACH (feature, &info->missing)
        kw_vec_push(&g->missing, *feature);
    kw_llvm_values functions = kw_definitions_of(g->module);
    bool bf16 = withholds_bf16(g->unit, &functions);
    KW_EACH (function, &functions) {
        retarget(g, *function, info, withheld_features(g->unit, *function, bf16));
        fit_function(g, *function, info);
    }
    kw_vec_destroy(&functions);
    return NULL;
}
