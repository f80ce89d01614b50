#include "format/manifest.h"

static void describe_extents(kw_wire *wire, const int64_t **extents, int32_t rank) {
    size_t expected = rank == KW_UNRANKED ? 0 : rank, count = expected;
    kw_wire_shape(wire, extents, &count);
    wire->damaged |= count != expected || count > KW_MAX_RANK;
}

static void describe_type(kw_wire *wire, void *item) {
    kw_type *type = item;
    kw_wire_enum(wire, &type->kind, KW_TYPE_KIND_COUNT);
    kw_wire_enum(wire, &type->element, KW_ELEMENT_COUNT);
    kw_wire_number(wire, &type->rank);
    describe_extents(wire, &type->shape, type->rank);

    bool strided = type->strides != NULL;
    kw_wire_flag(wire, &strided);
    if (strided) {
        describe_extents(wire, &type->strides, type->rank);
        kw_wire_number(wire, &type->offset);
    }
    kw_wire_flag(wire, &type->signless);
    kw_wire_flag(wire, &type->written);
    kw_wire_string(wire, &type->text);
}

static void describe_entry(kw_wire *wire, void *item) {
    kw_signature *entry = item;
    kw_wire_string(wire, &entry->name);
    kw_wire_location(wire, &entry->location);
    kw_wire_list(wire, &entry->arguments, &entry->argument_count, sizeof(kw_type), describe_type);
    kw_wire_list(wire, &entry->results, &entry->result_count, sizeof(kw_type), describe_type);
}

static void describe_note(kw_wire *wire, void *item) {
    kw_note *note = item;
    kw_wire_string(wire, &note->text);
    kw_wire_location(wire, &note->location);
    kw_wire_flag(wire, &note->warning);
}

static void describe_notes(kw_wire *wire, kw_notes *notes) {
    kw_wire_list(wire, &notes->items, &notes->count, sizeof(kw_note), describe_note);
}

static void describe_manifest(kw_wire *wire, kw_manifest *manifest) {
    kw_wire_flag(wire, &manifest->from_llvm_ir);
    kw_wire_string(wire, &manifest->triple);
    kw_wire_string(wire, &manifest->cpu);
    kw_wire_names(wire, &manifest->features);
    kw_wire_names(wire, &manifest->missing);
    kw_wire_list(wire, &manifest->entries.items, &manifest->entries.count, sizeof(kw_signature),
                 describe_entry);
    describe_notes(wire, &manifest->imports);
    describe_notes(wire, &manifest->remarks);
}

void kw_manifest_encode(const kw_manifest *manifest, kw_text *out) {
    kw_wire wire = {.out = out};
    uint32_t version = KW_MANIFEST_VERSION;
    kw_wire_number(&wire, &version);
    kw_manifest copy = *manifest;
    describe_manifest(&wire, &copy);
}

kw_error *kw_manifest_decode(kw_span bytes, kw_arena *arena, kw_manifest *manifest) {
    kw_wire wire = {.in = bytes, .arena = arena};
    uint32_t version;
    kw_wire_number(&wire, &version);
    if (version > KW_MANIFEST_VERSION)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "the object has format %u, but Kernwright %s reads up to %u",
                               version, kw_version(), KW_MANIFEST_VERSION);
    *manifest = (kw_manifest){0};
    describe_manifest(&wire, manifest);
    if (wire.damaged)
        return kw_error_create(KW_ERROR_INPUT, "the object's manifest is damaged");
    return NULL;
}
