#include "vulkan/offload/mirror.h"

#include "vulkan/buffer.h"

#include <string.h>

static kw_range hull(kw_range x, kw_range y) {
    if (!kw_range_size(x))
        return y;
    return (kw_range){KW_MIN(x.begin, y.begin), KW_MAX(x.end, y.end)};
}

kw_mirror *kw_mirror_create(kw_vulkan_device *device, kw_range host) {
    kw_mirror *mirror = kw_alloc(1, sizeof *mirror);
    *mirror = (kw_mirror){device, host, .stale_on_device = host};
    return mirror;
}

void kw_mirror_destroy(kw_mirror *mirror) {
    kw_vulkan_buffer_destroy(mirror->buffer);
    free(mirror->before);
    free(mirror);
}

kw_error *kw_mirror_send(kw_mirror *mirror) {
    if (!mirror->buffer)
        KW_TRY(kw_pool_take(mirror->device, kw_range_size(mirror->host),
                            mirror->owner ? KW_LASTING : KW_TRANSIENT, &mirror->buffer));
    kw_range stale = mirror->stale_on_device;
    if (kw_range_size(stale))
        KW_TRY(kw_vulkan_buffer_write(mirror->buffer, stale.begin - mirror->host.begin, stale.begin,
                                      kw_range_size(stale)));
    mirror->stale_on_device = (kw_range){0};
    return NULL;
}

static kw_error *read_copy(const kw_mirror *mirror, char **copy) {
    size_t size = kw_range_size(mirror->host);
    if (!(*copy = malloc(size)))
        return kw_error_create(KW_ERROR_LIMIT, "cannot allocate %zu bytes", size);
    return kw_vulkan_buffer_read(mirror->buffer, 0, *copy, size);
}

kw_error *kw_mirror_guard_gaps(kw_mirror *mirror) {
    if (!mirror->has_gaps || mirror->before)
        return NULL;
    KW_TRY(kw_mirror_touch(mirror, mirror->host, false));
    return read_copy(mirror, &mirror->before);
}

static kw_error *fetch_changes(kw_mirror *mirror) {
    char *after;
    kw_error *error = read_copy(mirror, &after);
    for (size_t i = 0; !error && i < kw_range_size(mirror->host); i++)
        if (after[i] != mirror->before[i])
            mirror->host.begin[i] = after[i];
    free(after);
    free(mirror->before);
    mirror->before = NULL;
    return error;
}

void kw_mirror_note_written(kw_mirror *mirror, kw_range part) {
    mirror->stale_on_host = hull(mirror->stale_on_host, part);
}

kw_error *kw_mirror_start_fetch(kw_mirror *mirror) {
    kw_range stale = mirror->stale_on_host;
    if (!kw_range_size(stale))
        return NULL;
    KW_TRY(mirror->before
               ? fetch_changes(mirror)
               : kw_vulkan_buffer_start_read(mirror->buffer, stale.begin - mirror->host.begin,
                                             stale.begin, kw_range_size(stale)));
    mirror->stale_on_host = (kw_range){0};
    return NULL;
}

kw_error *kw_mirror_touch(kw_mirror *mirror, kw_range part, bool writes) {
    part = (kw_range){KW_MAX(part.begin, mirror->host.begin), KW_MIN(part.end, mirror->host.end)};
    /* Only one side may be stale, so before the host writes it must take all that it lacks. */
    if (kw_range_overlaps(writes ? mirror->host : part, mirror->stale_on_host))
        KW_TRY(kw_vulkan_buffer_finish_reads(mirror->device, kw_mirror_start_fetch(mirror)));
    if (writes)
        mirror->stale_on_device = hull(mirror->stale_on_device, part);
    return NULL;
}

/* The place of the first mirror that ends after `address`. */
static size_t search(const kw_mirrors *set, const char *address) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->items[middle]->host.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

kw_mirror *kw_mirrors_find(const kw_mirrors *set, kw_range range) {
    size_t at = search(set, range.begin);
    return at < set->count && kw_range_overlaps(set->items[at]->host, range) ? set->items[at]
                                                                             : NULL;
}

void kw_mirrors_add(kw_mirrors *set, kw_mirror *mirror) {
    size_t at = search(set, mirror->host.begin);
    kw_vec_reserve(set, set->count + 1);
    memmove(set->items + at + 1, set->items + at, (set->count++ - at) * sizeof *set->items);
    set->items[at] = mirror;
}

void kw_mirrors_remove(kw_mirrors *set, const kw_mirror *mirror) {
    size_t at = search(set, mirror->host.begin);
    memmove(set->items + at, set->items + at + 1, (--set->count - at) * sizeof *set->items);
}

kw_error *kw_mirrors_cover(kw_mirrors *set, kw_vulkan_device *device, kw_range range) {
    kw_mirror *old = kw_mirrors_find(set, range);
    if (old && kw_range_holds(old->host, range))
        return NULL;

    /* Views of one array overlap like this. They become one mirror, by way of the host. */
    bool exposed = false, has_gaps = false;
    for (; old; old = kw_mirrors_find(set, range)) {
        KW_TRY(kw_mirror_touch(old, old->host, false));
        range = hull(range, old->host);
        exposed |= old->exposed;
        has_gaps |= old->has_gaps;
        kw_mirrors_remove(set, old);
        kw_mirror_destroy(old);
    }
    kw_mirror *whole = kw_mirror_create(device, range);
    whole->exposed = exposed;
    whole->has_gaps = has_gaps;
    kw_mirrors_add(set, whole);
    return NULL;
}

kw_error *kw_mirrors_fetch(const kw_mirrors *set, kw_vulkan_device *device) {
    kw_error *error = NULL;
    KW_EACH (mirror, set)
        if (!error && !(*mirror)->temporary)
            error = kw_mirror_start_fetch(*mirror);
    return kw_vulkan_buffer_finish_reads(device, error);
}

void kw_mirrors_clear(kw_mirrors *set) {
    KW_EACH (mirror, set)
        kw_mirror_destroy(*mirror);
    set->count = 0;
}
