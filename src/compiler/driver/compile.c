/* A job from end to end: settle the options, bring the source to LLVM IR, and generate code. */
#include "compiler/driver/compile.h"

#include "bridge/codegen.h"
#include "compiler/driver/exporting.h"
#include "compiler/driver/interpreting.h"
#include "compiler/driver/pipeline.h"
#include "compiler/driver/source.h"
#include "compiler/llvm/codegen.h"
#include "compiler/llvm/lines.h"
#include "format/interpretation.h"

#include <fnmatch.h>
#include <llvm-c/Core.h>

static const char *const stages[] = {"input",     "tensors", "buffers",      "plan",   "gpu",
                                     "spirv",     "loops",   "llvm-dialect", "passes", "llvm",
                                     "optimized", "asm",     "object",       "shared"};
enum { FIRST_LLVM_STAGE = 9 };

static kw_error *check_stage(const kw_unit *unit, size_t first) {
    kw_text known = {0};
    for (size_t i = first; i < KW_COUNT(stages); i++) {
        if (!unit->job->emit || kw_is_export(unit) || kw_stops_at(unit, stages[i]))
            return NULL;
        kw_text_printf(&known, "%s%s", known.size ? ", " : "", stages[i]);
    }
    return kw_error_create(KW_ERROR_USAGE, "there is no stage '%s' for this source; there are %s",
                           unit->job->emit, known.data);
}

/* They last as long as the process, which is this job's alone. */
static kw_error *set_llvm_options(kw_unit *unit, kw_names options) {
    KW_EACH (option, &options) {
        const char *word = kw_arena_format(&unit->arena, "-%s", *option + strspn(*option, "-"));
        char *complaint = kw_bridge_set_llvm_options((const char *[]){"LLVM", word}, 2);
        if (!complaint)
            continue;
        const char *suggestion = strstr(complaint, "Did you mean ");
        if (strstr(complaint, "Unknown command line argument"))
            return kw_error_create(KW_ERROR_USAGE, "LLVM has no option %s%s%.*s", word,
                                   suggestion ? ". " : "",
                                   suggestion ? (int)strcspn(suggestion, "\n") : 0, suggestion);
        return kw_error_create(KW_ERROR_USAGE, "LLVM's option %s has a bad value", word);
    }
    return NULL;
}

/* The job's passes and options are LLVM's, for the optimizer, so a job without them lowers. */
static kw_error *optimize_mlir(kw_unit *unit, kw_text *output) {
    kw_job lowering = *unit->job;
    lowering.emit = "llvm";
    lowering.options.passes = NULL;
    lowering.options.llvm_options = (kw_names){0};
    kw_text ir = {0};
    KW_TRY(kw_compile_job(&lowering, &ir));
    kw_compile_options options = *unit->options;
    options.target = kw_target_describe(unit->target)->text; /* not just the lowered triple */
    kw_unit lowered = *unit;
    lowered.options = &options;
    return kw_optimize_source(&lowered, kw_text_span(&ir), output);
}

static kw_error *read_device(const char *name, kw_unit *unit) {
    unit->on_vulkan = name && strcmp(name, "cpu") != 0;
    if (unit->on_vulkan && fnmatch("vulkan?(:+([0-9]))", name, FNM_EXTMATCH) != 0)
        return kw_error_create(KW_ERROR_USAGE,
                               "there is no device '%s'; say cpu, vulkan or vulkan:N", name);
    return NULL;
}

static kw_error *read_precision(const char *name, kw_unit *unit) {
    unit->allows_bf16 = name && strcmp(name, "bf16") == 0;
    if (name && !unit->allows_bf16 && strcmp(name, "f32") != 0)
        return kw_error_create(KW_ERROR_USAGE, "there is no precision '%s'; say f32 or bf16", name);
    return NULL;
}

kw_error *kw_compile_job(const kw_job *job, kw_text *output) {
    if (kw_job_exports(job))
        return kw_export_job(job, output);
    kw_target *target;
    KW_TRY(kw_target_create(job->options.target, &target));
    const kw_target_info *info = kw_target_describe(target);
    kw_compile_options options = job->options;
    options.fast_math |= info->fast_math;
    if (options.level == KW_LEVEL_DEFAULT)
        options.level = info->level == KW_LEVEL_DEFAULT ? KW_O3 : info->level;

    kw_unit unit = {.job = job,
                    .options = &options,
                    .name = job->source.name ? job->source.name : "<source>",
                    .folder = job->folder ? job->folder : "",
                    .target = target};
    bool only_optimizes = kw_stops_at(&unit, "opt") || kw_stops_at(&unit, "opt-remarks");
    if (!only_optimizes) /* which must give what LLVM's opt gives */
        kw_keep_lines();
    KW_TRY(read_device(options.device, &unit));
    KW_TRY(read_precision(options.precision, &unit));
    KW_TRY(set_llvm_options(&unit, info->llvm_options));
    KW_TRY(set_llvm_options(&unit, options.llvm_options));

    kw_span source = kw_tidy_source(job->source.bytes);
    KW_TRY(kw_screen_source(&unit, source));
    bool from_llvm_ir = kw_is_llvm_ir(source);
    if (only_optimizes)
        return from_llvm_ir ? kw_optimize_source(&unit, source, output)
                            : optimize_mlir(&unit, output);
    if (kw_stops_at(&unit, KW_ENTRIES_STAGE) || kw_stops_at(&unit, KW_INTERPRET_STAGE))
        return from_llvm_ir
                   ? kw_error_create_at(KW_ERROR_UNSUPPORTED, (kw_location){unit.name, 1, 1},
                                        "the interpreter runs MLIR, and this is LLVM IR")
                   : kw_interpret_job(&unit, source, output);
    KW_TRY(check_stage(&unit, from_llvm_ir ? FIRST_LLVM_STAGE : 0));

    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module = NULL;
    if (from_llvm_ir)
        KW_TRY(kw_import(&unit, source, context, &module));
    else
        KW_TRY(kw_lower(&unit, source, context, &module, output));
    if (module && unit.on_vulkan && !LLVMGetNamedFunction(module, "kw_vk_launch") &&
        !LLVMGetNamedFunction(module, "mgpuLaunchKernel"))
        kw_warn(&unit, (kw_location){0},
                "all of this runs on the CPU: it has no linalg, no parallel loop and no "
                "gpu.launch_func");
    return module ? kw_generate(&unit, module, output) : NULL;
}
