#include "compiler/llvm/codegen.h"

#include "compiler/answer.h"
#include "compiler/inputs.h"
#include "compiler/llvm/export/export.h"
#include "compiler/llvm/lines.h"
#include "compiler/llvm/link.h"
#include "compiler/llvm/prepare.h"
#include "compiler/llvm/slots.h"
#include "compiler/llvm/values.h"
#include "compiler/math/math.h"
#include "compiler/weights/weights.h"
#include "format/weights/table.h"

#include <llvm-c/Transforms/PassBuilder.h>

/* The optimizer may move or merge the calls, so their places are noted before it runs. */
static void note_imports(kw_codegen *g) {
    KW_EACH_OF (global, kw_globals_of(g->module)) {
        if (!LLVMIsDeclaration(*global) ||
            kw_span_starts_with(kw_value_name(*global), KW_SLOT_PREFIX))
            continue;
        LLVMValueRef first = NULL;
        KW_EACH_OF (user, kw_users_of(*global))
            if (LLVMIsAInstruction(*user) && LLVMGetDebugLocLine(*user) &&
                (!first || LLVMGetDebugLocLine(*user) < LLVMGetDebugLocLine(first)))
                first = *user;
        if (first)
            kw_vec_push(&g->unit->imports,
                        (kw_note){kw_arena_string(&g->unit->arena, kw_value_name(*global)),
                                  kw_value_location(g->unit, first)});
    }
}

static kw_error *add_manifest(kw_codegen *g, kw_text *object) {
    kw_unit *unit = g->unit;
    kw_span printed = kw_printed();
    if (printed.size)
        kw_remark(unit, (kw_location){unit->name}, "%.*s", KW_SPAN_ARGS(printed));

    const kw_target_info *info = kw_target_describe(unit->target);
    kw_manifest manifest = {.from_llvm_ir = !unit->module.ptr,
                            .triple = info->triple,
                            .cpu = info->cpu,
                            .features = {g->features.items, g->features.count},
                            .missing = {g->missing.items, g->missing.count},
                            .entries = {unit->entries.items, unit->entries.count},
                            .imports = {unit->imports.items, unit->imports.count},
                            .remarks = {unit->remarks.items, unit->remarks.count}};
    kw_text bytes = {0};
    kw_manifest_encode(&manifest, &bytes);
    return kw_attach_section(object, KW_MANIFEST_SECTION, kw_text_span(&bytes));
}

kw_error *kw_link_for_engine(kw_codegen *g, const kw_objects *objects, kw_text *output) {
    /* The relocated constants then fill whole pages, of any size, which the loader can seal. */
    static const char *const flags[] = {"-zcommon-page-size=65536"};
    KW_TRY(kw_link(g, objects, (kw_names){flags, KW_COUNT(flags)}, output));
    kw_add_lines(output);
    if (!kw_is_export(g->unit))
        KW_TRY(kw_attach_inputs(output));
    KW_TRY(kw_attach_slots(g->unit, output));
    return add_manifest(g, output);
}

static kw_error *prepare(kw_codegen *g) {
    kw_set_activity("preparing LLVM IR");
    kw_insert_guards(g);
    kw_adopt_threads(g);
    if (g->unit->module.ptr)
        kw_widen_bool_accesses(g);
    kw_define_inline_math(g->module, g->unit->target);
    if (g->unit->module.ptr)
        kw_keep_names(g->module);
    KW_TRY(kw_wrap_entries(g));
    kw_declare_slots(g);
    if (kw_holds_own_slots(g->unit))
        KW_TRY(kw_hold_slots(g));
    KW_TRY(kw_choose_machine(g));
    /* MLIR's lowering has already dropped what no entry reaches. */
    if (!g->unit->module.ptr)
        LLVMConsumeError(
            LLVMRunPasses(g->module, "globaldce", NULL, LLVMCreatePassBuilderOptions()));
    KW_TRY(kw_prepare_intrinsics(g));
    kw_cut_call_chains(g->module);
    kw_flatten_constants(g);
    note_imports(g);
    return NULL;
}

static kw_error *show_stage(kw_codegen *g, kw_text *output) {
    if (!kw_stops_at(g->unit, "llvm"))
        KW_TRY(kw_optimize_code(g));
    if (kw_stops_at(g->unit, "asm"))
        return kw_emit_code(g, LLVMAssemblyFile, output);
    if (kw_stops_at(g->unit, "object"))
        return kw_emit_code(g, LLVMObjectFile, output);
    kw_text_put(output, LLVMPrintModuleToString(g->module));
    return NULL;
}

kw_error *kw_generate(kw_unit *unit, LLVMModuleRef module, kw_text *output) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    kw_codegen g = {unit, context, module, LLVMCreateBuilderInContext(context)};
    KW_TRY(prepare(&g));
    if (kw_is_export(unit))
        return kw_emit_variant(&g, output);
    if (unit->job->emit && !kw_stops_at(unit, "shared"))
        return show_stage(&g, output);

    kw_objects objects = {0};
    KW_TRY(kw_emit_objects(&g, &objects));
    KW_TRY(kw_link_for_engine(&g, &objects, output));
    return kw_holds_own_slots(unit) ? NULL : kw_write_bundle(unit, false, output, NULL);
}
