/* Runs LLVM's optimizer and code generator on the module, with their complaints as errors. */
#include "compiler/llvm/prepare.h"
#include "compiler/llvm/values.h"

#include "compiler/answer.h"
#include "compiler/math/math.h"
#include "compiler/weights/records.h"

#include <kernwright/opt.h>

#include <llvm-c/Transforms/PassBuilder.h>

/* Of the CPU's own instructions, the one that `reason` names, or else the first. */
static const kw_note *suspect_intrinsic(const kw_unit *unit, const char *reason) {
    static const char *const families[] = {"llvm.x86.",   "llvm.aarch64.", "llvm.arm.",
                                           "llvm.riscv.", "llvm.nvvm.",    "llvm.amdgcn.",
                                           "llvm.ppc."};
    const kw_note *suspect = NULL;
    KW_EACH (import, &unit->imports)
        for (size_t i = 0; i < KW_COUNT(families); i++)
            if (kw_span_starts_with(kw_span_of(import->text), families[i]) &&
                (!suspect || strstr(reason, import->text)))
                suspect = import;
    return suspect;
}

static kw_error *explain_fatal_error(const char *reason, void *context) {
    const kw_unit *unit = context;
    const kw_note *suspect = suspect_intrinsic(unit, reason);
    if (!suspect)
        return NULL;
    return kw_error_create_at(KW_ERROR_UNSUPPORTED, suspect->location,
                              "the target CPU, %s, has no instruction for %s (LLVM: %.*s)",
                              kw_target_describe(unit->target)->cpu, suspect->text,
                              (int)strcspn(reason, "\n"), reason);
}

static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *context) {
    kw_unit *unit = context;
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError && !unit->diagnostic) {
        kw_span text = kw_span_trim(kw_span_of(LLVMGetDiagInfoDescription(diagnostic)));
        unit->diagnostic = kw_error_create(KW_ERROR_INPUT, "%.*s", KW_SPAN_ARGS(text));
    }
}

/* Whether it has loops, and each says how it is to be unrolled, as those of a schedule do. */
static bool is_scheduled(kw_codegen *g, LLVMValueRef function) {
    unsigned annotation = LLVMGetMDKindIDInContext(g->context, "llvm.loop", strlen("llvm.loop"));
    kw_map earlier = {0};
    bool has_loops = false, all_annotated = true;
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b)) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(b);
        kw_map_add(&earlier, b);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++) {
            bool closes_loop = kw_map_get(&earlier, LLVMGetSuccessor(end, i));
            has_loops |= closes_loop;
            all_annotated &= !closes_loop || LLVMGetMetadata(end, annotation);
        }
    }
    kw_map_destroy(&earlier);
    return has_loops && all_annotated && !kw_has_attribute(function, "alwaysinline") &&
           !kw_has_attribute(function, "optnone");
}

#define OPTIMIZED "kw.optimized" /* marks a function that the whole optimizer is to skip */

/* A model's code is nearly all schedules. These few passes make those as fast as -O3 does, in a
 * third of the time. */
static void optimize_schedules(kw_codegen *g) {
    static const char passes[] =
        "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
        "loop-unroll<O2>,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMConsumeError(LLVMRunPasses(g->module, "always-inline", g->machine, options));
    KW_EACH_OF (function, kw_definitions_of(g->module)) {
        if (LLVMGetLinkage(*function) == LLVMAvailableExternallyLinkage ||
            !is_scheduled(g, *function))
            continue;
        LLVMConsumeError(LLVMRunPassesOnFunction(*function, passes, g->machine, options));
        kw_set_text_attribute(*function, OPTIMIZED, "true");
        kw_add_attribute(*function, "noinline", 0);
        kw_add_attribute(*function, "optnone", 0);
    }
    LLVMDisposePassBuilderOptions(options);
}

kw_error *kw_optimize_code(kw_codegen *g) {
    kw_set_activity("optimizing");
    kw_level level = g->unit->options->level;
    if (kw_weights_of(g->unit)->is_model && level == KW_O3)
        optimize_schedules(g);
    KW_TRY(
        kw_optimize(g->module, &(kw_opt_options){level, .machine = g->machine, .verified = true}));
    unsigned skipped = LLVMGetEnumAttributeKindForName("optnone", strlen("optnone"));
    KW_EACH_OF (function, kw_definitions_of(g->module))
        if (kw_text_attribute(*function, OPTIMIZED).size)
            LLVMRemoveEnumAttributeAtIndex(*function, LLVMAttributeFunctionIndex, skipped);
    return NULL;
}

static void speed_up_divisions(kw_codegen *g) {
    KW_EACH_OF (function, kw_definitions_of(g->module))
        KW_EACH_OF (instruction, kw_instructions_of(*function)) {
            if (!LLVMIsABinaryOperator(*instruction))
                continue;
            kw_insert_before(g->builder, *instruction);
            LLVMValueRef faster = kw_divide_in_floats(g->builder, *instruction);
            if (faster) {
                LLVMReplaceAllUsesWith(*instruction, faster);
                LLVMInstructionEraseFromParent(*instruction);
            }
        }
}

kw_error *kw_emit_code(kw_codegen *g, LLVMCodeGenFileType kind, kw_text *output) {
    kw_set_activity("generating machine code");
    kw_explain_fatal_errors(explain_fatal_error, g->unit);
    LLVMContextSetDiagnosticHandler(g->context, on_diagnostic, g->unit);
    kw_cut_long_blocks(g->module);
    if (g->unit->module.ptr)
        speed_up_divisions(g);
    kw_avoid_x86_faults(g);
    char *message;
    LLVMMemoryBufferRef code;
    if (LLVMTargetMachineEmitToMemoryBuffer(g->machine, g->module, kind, &message, &code))
        return kw_error_create(KW_ERROR_UNSUPPORTED, "%s", message);
    kw_text_append(output, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
    LLVMDisposeMemoryBuffer(code);
    return g->unit->diagnostic;
}

kw_codegen kw_begin_side_module(const kw_codegen *g, const char *name) {
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, g->context);
    LLVMSetTarget(module, LLVMGetTarget(g->module));
    LLVMSetDataLayout(module, LLVMGetDataLayoutStr(g->module));
    return (kw_codegen){g->unit, g->context, module, LLVMCreateBuilderInContext(g->context)};
}

kw_error *kw_emit_side_module(const kw_codegen *g, kw_codegen *side, kw_objects *objects) {
    KW_TRY(kw_create_machine(side, kw_target_describe(g->unit->target)->cpu));
    kw_text object = {0};
    KW_TRY(kw_emit_code(side, LLVMObjectFile, &object));
    kw_vec_push(objects, kw_text_span(&object));
    return NULL;
}
