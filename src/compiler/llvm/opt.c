/* `kernwright opt`: the optimizer alone. Unlike a compile, it adds no guard, wrapper or line table,
 * and hides no symbol, so that the IR is what LLVM's opt gives for the same target. */
#include "compiler/llvm/codegen.h"

#include "base/file.h"
#include "bridge/codegen.h"
#include "compiler/answer.h"
#include "compiler/llvm/module.h"
#include "compiler/llvm/values.h"

#include <kernwright/opt.h>

#include <llvm-c/DebugInfo.h>

#include <unistd.h>

static const char *const remark_options[] = {"LLVM", "-pass-remarks=vectorize",
                                             "-pass-remarks-missed=loop-vectorize",
                                             "-pass-remarks-analysis=loop-vectorize"};

/* The target that was asked for, or else the module's own, or else this machine. */
static kw_error *choose_target(kw_unit *unit, LLVMModuleRef module) {
    const char *triple = LLVMGetTarget(module);
    if (unit->options->target || !*triple)
        return NULL;
    kw_target *own;
    KW_TRY(kw_target_create(kw_arena_format(&unit->arena, "-mtriple=%s", triple), &own));
    unit->target = own;
    return NULL;
}

/* A function keeps its own CPU, and the target's features come after its own. */
static void name_target(kw_codegen *g, const char *cpu, const char *features) {
    for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f)) {
        if (*cpu && !kw_text_attribute(f, "target-cpu").size)
            kw_set_text_attribute(f, "target-cpu", cpu);
        kw_span own = kw_text_attribute(f, "target-features");
        if (*features)
            kw_set_text_attribute(f, "target-features",
                                  kw_arena_format(&g->unit->arena, "%.*s%s%s", KW_SPAN_ARGS(own),
                                                  own.size ? "," : "", features));
    }
}

/* The parser takes unwritten alignments from the data layout, which follows from the triple, which
 * only the parser finds. So text with no layout is read again, with one before its first line. */
static kw_error *read_with_layout(kw_codegen *g, kw_span source, bool with_lines) {
    if (*LLVMGetDataLayoutStr(g->module) || memchr(source.data, 0, source.size))
        return NULL;
    kw_text text = {0};
    kw_text_printf(&text, "target datalayout = \"%s\" ",
                   LLVMCopyStringRepOfTargetData(LLVMCreateTargetDataLayout(g->machine)));
    kw_text_append(&text, source.data, source.size);
    return kw_parse_ir(g->unit, kw_text_span(&text), LLVMContextCreate(), with_lines, &g->module);
}

static void name_module(LLVMModuleRef module, const char *name) {
    size_t size;
    LLVMSetModuleIdentifier(module, name, strlen(name));
    LLVMGetSourceFileName(module, &size);
    if (!size)
        LLVMSetSourceFileName(module, name, strlen(name));
}

kw_error *kw_optimize_source(kw_unit *unit, kw_span source, kw_text *output) {
    /* Remarks need lines to point at. A source with none gets them for the while. */
    bool remarks = kw_stops_at(unit, "opt-remarks");
    bool lent_lines = remarks && !memmem(source.data, source.size, "llvm.dbg.cu", 11);
    if (remarks)
        free(kw_bridge_set_llvm_options(remark_options, KW_COUNT(remark_options)));

    kw_codegen g = {unit};
    KW_TRY(kw_parse_ir(unit, source, LLVMContextCreate(), lent_lines, &g.module));
    KW_TRY(choose_target(unit, g.module));
    const kw_target_info *info = kw_target_describe(unit->target);
    const char *cpu = kw_span_starts_with(kw_span_of(info->cpu), "generic") ? "" : info->cpu;
    KW_TRY(kw_create_machine(&g, cpu));
    KW_TRY(read_with_layout(&g, source, lent_lines));
    if (unit->options->target || !*LLVMGetTarget(g.module))
        LLVMSetTarget(g.module, info->triple);
    name_target(&g, cpu, info->feature_string);
    name_module(g.module, unit->name);

    kw_set_activity("optimizing");
    KW_TRY(kw_optimize(g.module, &(kw_opt_options){unit->options->level, unit->options->passes,
                                                   g.machine, .verified = true}));
    if (lent_lines && !memchr(source.data, 0, source.size))
        LLVMStripModuleDebugInfo(g.module);
    kw_text_put(output, LLVMPrintModuleToString(g.module));
    kw_text_append(output, "", 1);
    lseek(STDERR_FILENO, 0, SEEK_SET);
    return kw_fd_read_all(STDERR_FILENO, "LLVM's remarks", SIZE_MAX, output);
}
