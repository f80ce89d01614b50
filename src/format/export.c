#include "format/export.h"

#include "base/error.h"
#include "base/vec.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

void kw_manifests_encode(kw_manifests manifests, kw_text *out) {
    KW_EACH (manifest, &manifests) {
        kw_text one = {0};
        kw_manifest_encode(manifest, &one);
        kw_wire_span(&(kw_wire){.out = out}, &(kw_span){one.data, one.size});
        kw_text_destroy(&one);
    }
}

static size_t count_spans(kw_wire wire) {
    size_t count = 0;
    for (; wire.in.size && !wire.damaged; count++)
        kw_wire_span(&wire, &(kw_span){0});
    return count;
}

kw_error *kw_manifests_decode(kw_span bytes, kw_arena *arena, kw_manifests *manifests) {
    kw_wire wire = {.in = bytes};
    size_t count = KW_MAX(count_spans(wire), 1);
    kw_manifest *items = kw_arena_alloc(arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++) {
        kw_span one;
        kw_wire_span(&wire, &one);
        KW_TRY(kw_manifest_decode(one, arena, &items[i]));
    }
    *manifests = (kw_manifests){items, count};
    return NULL;
}

const char *kw_export_section(size_t variant, kw_arena *arena) {
    return variant ? kw_arena_format(arena, KW_EXPORT_SECTION ".%zu", variant) : KW_EXPORT_SECTION;
}

static uint32_t add_text(uint32_t digest, const char *text) {
    return XXH32(text, strlen(text), digest);
}

uint32_t kw_export_interface(const kw_manifest *manifest) {
    uint32_t digest = KW_EXPORT_VERSION;
    KW_EACH (entry, &manifest->entries) {
        digest = add_text(digest, entry->name);
        for (size_t i = 0; i < entry->argument_count; i++)
            digest = add_text(digest, entry->arguments[i].text);
        digest = add_text(digest, "->");
        for (size_t i = 0; i < entry->result_count; i++)
            digest = add_text(digest, entry->results[i].text);
    }
    return digest;
}
