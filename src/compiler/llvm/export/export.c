/* Makes a file that runs with no Kernwright (format/export.h).
 *
 * The runtime was compiled when Kernwright was built, for its architecture's baseline CPU, so it
 * can check for the kernel's. The linker keeps what the kernel uses of it. Everything but two
 * functions is then made local, which lets one program hold many exports. */
#include "compiler/llvm/link.h"

#include "base/home.h"
#include "compiler/llvm/codegen.h"
#include "compiler/llvm/slots.h"
#include "compiler/llvm/values.h"
#include "compiler/weights/records.h"
#include "format/elf.h"
#include "format/export.h"

#include <inttypes.h>

static LLVMValueRef define(kw_codegen *g, const char *name, LLVMValueRef value) {
    LLVMValueRef global = LLVMAddGlobal(g->module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    return global;
}

/* What export/inside/entry.c reads. */
static void describe_entries(kw_codegen *g) {
    kw_unit *unit = g->unit;
    const kw_target_info *info = kw_target_describe(unit->target);
    kw_llvm_values packed = {0};
    KW_EACH (entry, &unit->entries) {
        const char *name = kw_arena_format(&unit->arena, KW_PACKED_PREFIX "%s", entry->name);
        kw_vec_push(&packed, LLVMGetNamedFunction(g->module, name));
    }

    kw_text bytes = {0};
    kw_manifest_encode(&(kw_manifest){.triple = info->triple,
                                      .cpu = info->cpu,
                                      .features = {g->features.items, g->features.count},
                                      .entries = {unit->entries.items, unit->entries.count}},
                       &bytes);
    LLVMValueRef manifest = LLVMConstStringInContext2(g->context, bytes.data, bytes.size, true);
    LLVMSetSection(define(g, "kw.export.manifest", manifest), KW_EXPORT_MANIFEST_SECTION);
    define(g, "kw.export.manifest_size",
           LLVMConstInt(LLVMInt64TypeInContext(g->context), bytes.size, false));
    define(g, "kw.export.entries",
           LLVMConstArray2(LLVMPointerTypeInContext(g->context, 0), packed.items, packed.count));
}

static kw_error *check_target(const kw_target *target) {
    const kw_target_info *info = kw_target_describe(target);
    if (strchr(info->triple, '-') && !strstr(info->triple, "-linux"))
        return kw_error_create(KW_ERROR_UNSUPPORTED, "an export runs on Linux, not on %s",
                               info->triple);
    bool has_doubles = true;
    if (strcmp(info->architecture, "riscv64") == 0)
        KW_TRY(kw_target_has(target, "d", &has_doubles));
    return has_doubles ? NULL
                       : kw_error_create(KW_ERROR_UNSUPPORTED,
                                         "Linux on RISC-V needs at least -mattr=+m,+a,+d,+c");
}

static kw_error *find_runtime(kw_codegen *g, char **path) {
    const char *architecture = kw_target_describe(g->unit->target)->architecture;
    const char *part = /* this program's home is libexec */
        kw_arena_format(&g->unit->arena, "kernwright/runtime-%s.a", architecture);
    if (kw_home_find(part, path))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "this Kernwright cannot export for %s: it was built without that "
                               "architecture's libc6-dev-*-cross package",
                               architecture);
    return NULL;
}

/* Code reaches its file's data by offsets of 32 bits. */
static kw_error *check_weights(kw_unit *unit) {
    enum { MOST_MIB = 1900 };
    uint64_t total = 0;
    KW_EACH (slot, &kw_weights_of(unit)->table.slots)
        total += slot->size * (1 + slot->is_variable);
    if (total >> 20 <= MOST_MIB)
        return NULL;
    return kw_error_create(
        KW_ERROR_LIMIT,
        "the weights and their packed forms take %" PRIu64 " MiB, and the limit "
        "for an export is %d; keep them in a file, and run the model with --weights",
        total >> 20, MOST_MIB);
}

/* The engine's copy of the kernel imports its slots, so they are defined in a module of their own.
 * They are filled once the CPU has been checked, unless a constructor may need them sooner. */
static kw_error *emit_slots(kw_codegen *g, kw_objects *objects, kw_text *bundle) {
    if (!kw_has_slots(g->unit))
        return NULL;
    KW_TRY(check_weights(g->unit));
    kw_codegen own = kw_begin_side_module(g, "slots");
    bool constructs = LLVMGetNamedGlobal(g->module, "llvm.global_ctors");
    KW_TRY(kw_define_slots(&own, constructs ? NULL : "kw.export.fill", false, bundle));
    return kw_emit_side_module(g, &own, objects);
}

/* The weights join the object last, so that no earlier link copies them. */
static kw_error *add_bundle(kw_text *object, kw_text *bundle) {
    bool added =
        !bundle->size || kw_elf_fill_section(object, KW_BUNDLE_SECTION, kw_text_span(bundle));
    kw_text_destroy(bundle);
    return added ? NULL : kw_error_create(KW_ERROR_INTERNAL, "the linker dropped the weights");
}

/* Joins the kernel's objects and hides their names, so that none can clash with the runtime's. */
static kw_error *join_kernel(kw_codegen *g, const kw_objects *objects, kw_text *output) {
    static const char *const shown[] = {"kw.export.manifest", "kw.export.manifest_size",
                                        "kw.export.entries", "kw.export.fill"};
    KW_TRY(kw_link_partly(g, objects, (kw_names){0}, output));
    kw_localize_symbols(output, (kw_names){shown, KW_COUNT(shown)});
    return NULL;
}

/* There is no --gc-sections here: in a partial link it would drop the tables for unwinding. */
static kw_error *link_runtime(kw_codegen *g, kw_span kernel, const char *runtime,
                              const char *prefix, kw_text *output) {
    kw_arena *arena = &g->unit->arena;
    const char *shown[] = {kw_arena_format(arena, "%s_kw_call", prefix),
                           kw_arena_format(arena, "%s_kw_check", prefix)};
    const char *flags[] = {runtime, kw_arena_format(arena, "--defsym=%s=kw_export_call", shown[0]),
                           kw_arena_format(arena, "--defsym=%s=kw_export_check", shown[1])};
    KW_TRY(
        kw_link_partly(g, &(kw_objects){&kernel, 1}, (kw_names){flags, KW_COUNT(flags)}, output));
    kw_localize_symbols(output, (kw_names){shown, KW_COUNT(shown)});
    return NULL;
}

bool kw_is_export(const kw_unit *unit) {
    kw_span stage = kw_span_of(unit->job->emit ? unit->job->emit : "");
    return kw_span_starts_with(stage, KW_EXPORT_LIBRARY) ||
           kw_span_starts_with(stage, KW_EXPORT_OBJECT);
}

kw_error *kw_export_code(kw_codegen *g, kw_text *output) {
    kw_span stage = kw_span_of(g->unit->job->emit);
    bool shared = kw_span_starts_with(stage, KW_EXPORT_LIBRARY);
    const char *prefix = strchr(stage.data, ':') + 1;
    char *runtime;
    KW_TRY(check_target(g->unit->target));
    KW_TRY(find_runtime(g, &runtime));

    kw_objects objects = {0}, joined = {0};
    kw_text kernel = {0}, object = {0}, loadable = {0}, bundle = {0};
    describe_entries(g);
    KW_TRY(kw_emit_tls_imports(g, &joined));
    KW_TRY(emit_slots(g, &joined, &bundle));
    KW_TRY(kw_emit_objects(g, &objects));
    KW_EACH (part, &objects)
        kw_vec_push(&joined, *part);
    KW_TRY(join_kernel(g, &joined, &kernel));
    KW_TRY(link_runtime(g, kw_text_span(&kernel), runtime, prefix, shared ? &object : output));
    KW_TRY(add_bundle(shared ? &object : output, &bundle));
    if (!shared)
        return NULL;
    KW_TRY(kw_link_library(g, kw_text_span(&object), output));
    KW_TRY(kw_link_for_engine(g, &objects, &loadable));
    return kw_attach_section(output, KW_EXPORT_SECTION, kw_text_span(&loadable));
}
