/* What a variant's job hands back: its objects, and then its weights as a sealed bundle. */
#include "compiler/llvm/export/export.h"

#include "compiler/llvm/codegen.h"
#include "compiler/weights/records.h"
#include "compiler/weights/weights.h"

#include <inttypes.h>

static void describe_object(kw_wire *wire, void *object) {
    kw_wire_span(wire, object);
}

static void describe_variant(kw_wire *wire, kw_compiled_variant *variant) {
    kw_wire_list(wire, &variant->objects.items, &variant->objects.count, sizeof(kw_span),
                 describe_object);
    kw_wire_span(wire, &variant->loadable);
}

bool kw_is_export(const kw_unit *unit) {
    return kw_stops_at(unit, KW_VARIANT_STAGE);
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

kw_error *kw_emit_variant(kw_codegen *g, kw_text *output) {
    KW_TRY(check_weights(g->unit));
    kw_compiled_variant variant = {0};
    kw_objects own = {0};
    kw_text loadable = {0};
    KW_TRY(kw_emit_tls_imports(g, &variant.objects));
    KW_TRY(kw_emit_objects(g, &own));
    KW_TRY(kw_link_for_engine(g, &own, &loadable));
    KW_EACH (object, &own)
        kw_vec_push(&variant.objects, *object);
    variant.loadable = kw_text_span(&loadable);
    describe_variant(&(kw_wire){.out = output}, &variant);
    return kw_write_bundle(g->unit, true, output, NULL);
}

const kw_stored_tensor *kw_find_tensor(const kw_export_parts *parts, const char *name) {
    KW_EACH (tensor, &parts->tensors)
        if (strcmp(tensor->name, name) == 0)
            return tensor;
    return NULL;
}

/* A weight's name stands for its elements: one from the source is named by their hash. */
static kw_error *add_tensors(kw_export_parts *parts, kw_span bundle) {
    kw_arena *arena = &parts->arena;
    kw_stored_tensors tensors = {0};
    KW_TRY(kw_bundle_parse(bundle, arena, &tensors));
    KW_EACH (tensor, &tensors) {
        if (kw_find_tensor(parts, tensor->name))
            continue;
        tensor->name = kw_arena_string(arena, kw_span_of(tensor->name));
        tensor->dtype = kw_arena_string(arena, kw_span_of(tensor->dtype));
        kw_vec_push(&parts->tensors, *tensor);
        kw_vec_push(&parts->elements, memcpy(kw_alloc(tensor->size + 1, 1),
                                             bundle.data + tensor->offset, tensor->size));
    }
    return NULL;
}

kw_error *kw_add_variant(kw_export_parts *parts, const kw_target *target, kw_span output) {
    kw_span bundle = kw_bundle_detach(&output).bytes;
    kw_compiled_variant variant = {target};
    output.data = kw_arena_copy(&parts->arena, output.data, output.size, 1);
    describe_variant(&(kw_wire){.in = output, .arena = &parts->arena}, &variant);
    kw_vec_push(&parts->variants, variant);
    return bundle.size ? add_tensors(parts, bundle) : NULL;
}

void kw_bundle_tensors(kw_export_parts *parts, kw_text *bundle) {
    if (!parts->tensors.count)
        return;
    kw_text_reserve(bundle, kw_bundle_lay_out(&parts->tensors, bundle) + KW_SLOT_ALIGNMENT);
    for (size_t i = 0; i < parts->tensors.count; i++) {
        const kw_stored_tensor *tensor = &parts->tensors.items[i];
        kw_text_repeat(bundle, 0, tensor->offset - bundle->size);
        kw_text_append(bundle, parts->elements.items[i], tensor->size);
        free(parts->elements.items[i]);
    }
    kw_bundle_seal(bundle, 0);
}
