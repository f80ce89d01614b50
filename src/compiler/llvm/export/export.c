/* Links an export's variants, their weights and the runtime into one file.
 *
 * The runtime was compiled when Kernwright was built, for its architecture's baseline CPU, so it
 * can check for the variants'. The linker keeps what they use of it. Everything but two functions
 * is then made local, which lets one program hold many exports.
 *
 * Each variant finds its weights from the start of two sections, to which it adds no bytes: the
 * bundle, and the room in which they are packed. So all share both. */
#include "compiler/llvm/export/export.h"

#include "base/home.h"
#include "compiler/llvm/slots.h"
#include "compiler/llvm/values.h"
#include "format/elf.h"
#include "format/export.h"

#define ROOM_SECTION ".bss.kernwright.room"
#define VARIANT_SECTION ".data.rel.ro.kernwright.variant"

/* The system would run every variant's constructors, and on any CPU. Here they are plain data. */
static const char variant_script[] =
    "SECTIONS { " VARIANT_SECTION " 0 : {\n"
    "  *(" VARIANT_SECTION ")\n"
    "  kw.constructors = .; *(SORT_BY_INIT_PRIORITY(.init_array.*)) *(.init_array)\n"
    "  kw.destructors = .; *(SORT_BY_INIT_PRIORITY(.fini_array.*)) *(.fini_array)\n"
    "  kw.end = .;\n"
    "} }\n";

typedef struct linker {
    const kw_export_parts *parts;
    kw_unit unit;
    kw_codegen g; /* of the module that lists the variants */
    KW_VEC(kw_manifest) manifests;
    kw_llvm_values variants; /* their imports, in that module */
    kw_objects objects;
    uint64_t room; /* the most that a variant takes */
} linker;

kw_error *kw_find_export_runtime(const kw_target *target, char **path) {
    const char *architecture = kw_target_describe(target)->architecture;
    const char *part = kw_format("kernwright/runtime-%s.a", architecture); /* our home is libexec */
    if (kw_home_find(part, path))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "this Kernwright cannot export for %s: it was built without that "
                               "architecture's libc6-dev-*-cross package",
                               architecture);
    return NULL;
}

static LLVMValueRef import(kw_codegen *g, const char *name) {
    LLVMValueRef global = LLVMAddGlobal(g->module, LLVMInt8TypeInContext(g->context), name);
    LLVMSetVisibility(global, LLVMHiddenVisibility);
    return global;
}

static LLVMValueRef define(kw_codegen *g, const char *name, LLVMValueRef *fields, size_t count) {
    LLVMValueRef value = LLVMConstStructInContext(g->context, fields, count, false);
    LLVMValueRef global = LLVMAddGlobal(g->module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    return global;
}

static LLVMValueRef null_pointer(const kw_codegen *g) {
    return LLVMConstNull(LLVMPointerTypeInContext(g->context, 0));
}

static LLVMValueRef add_room(kw_codegen *g, uint64_t size) {
    LLVMValueRef room = kw_add_zeros(g, "kw.room", size);
    LLVMSetSection(room, ROOM_SECTION);
    return room;
}

/* The engine's copy of a variant imports its slots, so they are defined beside it. */
static kw_error *define_slots(linker *l, kw_codegen *side, kw_span loadable, LLVMValueRef *filler) {
    kw_span bytes;
    kw_slot_table table = {0};
    if (kw_elf_section(loadable, KW_TABLE_SECTION, &bytes))
        KW_TRY(kw_slot_table_decode(bytes, &l->unit.arena, &table));
    uint64_t *offsets = kw_arena_alloc(&l->unit.arena, table.slots.count, sizeof *offsets);
    for (size_t i = 0; i < table.slots.count; i++)
        if (table.slots.items[i].name)
            offsets[i] = kw_find_tensor(l->parts, table.slots.items[i].name)->offset;
    kw_slot_places places = {kw_add_bundle(side, kw_span_of("")), offsets, add_room(side, 0)};
    *filler = kw_define_slots(side, &table, &places);
    l->room = KW_MAX(l->room, places.room_taken);
    return NULL;
}

static LLVMValueRef list_entries(kw_codegen *side, const kw_manifest *manifest) {
    kw_llvm_values packed = {0};
    KW_EACH (entry, &manifest->entries)
        kw_vec_push(&packed, import(side, kw_arena_format(&side->unit->arena, KW_PACKED_PREFIX "%s",
                                                          entry->name)));
    return define(side, "kw.entries", packed.items, packed.count);
}

/* Makes one object of it that shows only its kw_export_variant, so that no name can clash with
 * another variant's or the runtime's. */
static kw_error *link_variant(linker *l, const kw_compiled_variant *variant) {
    kw_span bytes = {0};
    kw_manifest whole;
    kw_elf_section(variant->loadable, KW_MANIFEST_SECTION, &bytes);
    KW_TRY(kw_manifest_decode(bytes, &l->unit.arena, &whole));
    kw_vec_push(&l->manifests, (kw_manifest){.triple = whole.triple,
                                             .cpu = whole.cpu,
                                             .features = whole.features,
                                             .entries = whole.entries});

    l->unit.target = variant->target;
    kw_codegen side = kw_begin_side_module(&l->g, "variant");
    const char *name = kw_arena_format(&l->unit.arena, "kw.export.variant.%zu", l->variants.count);
    LLVMValueRef filler;
    KW_TRY(define_slots(l, &side, variant->loadable, &filler));
    LLVMValueRef fields[] = {list_entries(&side, &whole), filler, import(&side, "kw.constructors"),
                             import(&side, "kw.destructors"), import(&side, "kw.end")};
    LLVMSetSection(define(&side, name, fields, KW_COUNT(fields)), VARIANT_SECTION);
    kw_vec_push(&l->variants, import(&l->g, name));

    kw_objects inputs = {0};
    kw_text object = {0};
    kw_vec_push(&inputs, kw_span_of(variant_script));
    KW_TRY(kw_emit_side_module(&l->g, &side, &inputs));
    KW_EACH (part, &variant->objects)
        kw_vec_push(&inputs, *part);
    KW_TRY(kw_link_partly(&l->g, &inputs, (kw_names){0}, &object));
    kw_localize_symbols(&object, (kw_names){&name, 1});
    kw_vec_push(&l->objects, kw_text_span(&object));
    return NULL;
}

/* What export/inside/entry.c reads. It is linked after the variants, and gives the room its size.
 */
static kw_error *list_variants(linker *l) {
    kw_codegen *g = &l->g;
    kw_text bytes = {0};
    kw_manifests_encode((kw_manifests){l->manifests.items, l->manifests.count}, &bytes);
    LLVMValueRef span[] = {
        kw_add_constant(g->module, "kw.manifests",
                        LLVMConstStringInContext2(g->context, bytes.data, bytes.size, true)),
        LLVMConstInt(LLVMInt64TypeInContext(g->context), bytes.size, false)};
    LLVMSetSection(span[0], KW_EXPORT_MANIFEST_SECTION);
    define(g, "kw.export.manifests", span, KW_COUNT(span));
    kw_vec_push(&l->variants, null_pointer(g));
    define(g, "kw.export.variants", l->variants.items, l->variants.count);
    add_room(g, l->room);
    return kw_emit_side_module(g, g, &l->objects);
}

/* There is no --gc-sections here: in a partial link it would drop the tables for unwinding. */
static kw_error *link_runtime(linker *l, const char *runtime, kw_text *output) {
    kw_arena *arena = &l->unit.arena;
    const char *prefix = strchr(l->unit.job->emit, ':') + 1;
    const char *shown[] = {kw_arena_format(arena, "%s_kw_call", prefix),
                           kw_arena_format(arena, "%s_kw_check", prefix)};
    const char *flags[] = {runtime, kw_arena_format(arena, "--defsym=%s=kw_export_call", shown[0]),
                           kw_arena_format(arena, "--defsym=%s=kw_export_check", shown[1])};
    KW_TRY(kw_link_partly(&l->g, &l->objects, (kw_names){flags, KW_COUNT(flags)}, output));
    kw_localize_symbols(output, (kw_names){shown, KW_COUNT(shown)});
    return NULL;
}

/* The weights join the object last, so that no earlier link copies them. */
static kw_error *link_object(linker *l, kw_text *bundle, const char *runtime, kw_text *object) {
    KW_EACH (variant, &l->parts->variants)
        KW_TRY(link_variant(l, variant));
    KW_TRY(list_variants(l));
    KW_TRY(link_runtime(l, runtime, object));
    bool added =
        !bundle->size || kw_elf_fill_section(object, KW_BUNDLE_SECTION, kw_text_span(bundle));
    kw_text_destroy(bundle);
    return added ? NULL : kw_error_create(KW_ERROR_INTERNAL, "the linker dropped the weights");
}

kw_error *kw_link_export(const kw_job *job, kw_export_parts *parts, const char *runtime,
                         kw_text *output) {
    linker l = {parts,
                {.job = job, .options = &job->options, .target = parts->variants.items->target}};
    LLVMContextRef context = LLVMContextCreate();
    l.g = (kw_codegen){&l.unit, context, LLVMModuleCreateWithNameInContext("variants", context),
                       LLVMCreateBuilderInContext(context)};
    KW_TRY(kw_choose_machine(&l.g));

    bool shared = kw_span_starts_with(kw_span_of(job->emit), KW_EXPORT_LIBRARY);
    kw_text bundle = {0}, object = {0};
    kw_bundle_tensors(parts, &bundle);
    KW_TRY(link_object(&l, &bundle, runtime, shared ? &object : output));
    if (!shared)
        return NULL;
    KW_TRY(kw_link_library(&l.g, kw_text_span(&object), output));
    for (size_t i = 0; i < parts->variants.count; i++)
        KW_TRY(kw_attach_section(output, kw_export_section(i, &l.unit.arena),
                                 parts->variants.items[i].loadable));
    return NULL;
}
