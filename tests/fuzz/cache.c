/* The input is stored, and its entry is then damaged as its first bytes say. Whatever the cache
 * gives back must be the input. */
#include "fuzz.h"

#include "base/file.h"
#include "cache/cache.h"

#include <kernwright/cache.h>

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct damage {
    uint16_t place;
    uint8_t kind, bits;
} damage;

static char *entry_path;

static int note_entry(const char *path, const struct stat *status, int kind) {
    (void)status;
    if (kind != FTW_F || !strstr(basename(path), ".so"))
        return 0;
    free(entry_path);
    return (entry_path = strdup(path)) != NULL;
}

static void spoil(damage how, kw_span input, kw_text *entry) {
    enum { FLIP, CUT, EXTEND, REPLACE, KINDS };
    if (how.kind % KINDS == FLIP)
        ((uint8_t *)entry->data)[how.place % entry->size] ^= how.bits;
    else if (how.kind % KINDS != EXTEND)
        entry->size = how.place % entry->size;
    if (how.kind % KINDS >= EXTEND)
        kw_text_append(entry, input.data + how.bits % input.size,
                       input.size - how.bits % input.size);
}

static bool fetch(kw_key key, kw_span stored) {
    kw_object object;
    if (!kw_cache_fetch(key, &object))
        return false;
    if (object.bytes.size != stored.size ||
        memcmp(object.bytes.data, stored.data, stored.size) != 0)
        abort();
    kw_object_destroy(&object);
    return true;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    const char *folder = getenv("KERNWRIGHT_CACHE");
    damage how;
    if (!folder || size < sizeof how)
        return 0;
    memcpy(&how, data, sizeof how);
    kw_span input = {data, size};
    /* With a key that outlasts a change of input, the fuzzer learns to forge seals. */
    kw_key key = kw_key_of_bytes(input, (kw_key){0});
    kw_text entry = {0};
    if (kw_cache_clear())
        abort();
    kw_cache_store(key, input);
    if (!fetch(key, input) || ftw(folder, note_entry, 4) != 1 ||
        kw_file_read(entry_path, SIZE_MAX, &entry))
        abort();
    spoil(how, input, &entry);
    if (unlink(entry_path) != 0 || kw_file_write(entry_path, 0600, kw_text_span(&entry)))
        abort();
    fetch(key, input);
    kw_text_destroy(&entry);
    return 0;
}
