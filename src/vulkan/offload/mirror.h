/* Mirrors: ranges of host memory that have a copy on a device.
 *
 * At most one side of a mirror is stale, and only in one interval, which is all that gets copied.
 * Whoever uses a mirror holds its device's lock. */
#ifndef KW_VULKAN_OFFLOAD_MIRROR_H
#define KW_VULKAN_OFFLOAD_MIRROR_H

#include "vulkan/device.h"

typedef struct kw_range {
    char *begin, *end;
} kw_range;

static inline kw_range kw_range_of(const void *data, size_t size) {
    return (kw_range){(char *)data, (char *)data + size};
}

static inline size_t kw_range_size(kw_range range) {
    return range.end - range.begin;
}

static inline bool kw_range_overlaps(kw_range x, kw_range y) {
    return KW_MAX(x.begin, y.begin) < KW_MIN(x.end, y.end);
}

static inline bool kw_range_holds(kw_range outer, kw_range inner) {
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

typedef struct kw_mirror {
    kw_vulkan_device *device;
    kw_range host;
    kw_vulkan_buffer *buffer; /* made on first use */
    kw_range stale_on_device, stale_on_host;

    /* Between the elements of a strided array lie bytes that another thread may be writing. Of such
     * a mirror, only the bytes that differ from `before` come back. */
    bool has_gaps;
    char *before; /* all of the buffer, from before it was written; NULL when it has not been */

    const void *owner; /* of a constant: the program that it belongs to */
    bool temporary;    /* see KW_VK_ALLOCATED */
    bool allocated;    /* by this call, so nobody sees it if the call fails */
    bool exposed;      /* see KW_VK_EXPOSED */
    bool returned;
} kw_mirror;

/* The host's contents are taken to be the newer. */
kw_mirror *kw_mirror_create(kw_vulkan_device *device, kw_range host);
void kw_mirror_destroy(kw_mirror *mirror);

/* Gives the device what it lacks, before a launch. */
kw_error *kw_mirror_send(kw_mirror *mirror);

/* After kw_mirror_send, and before a launch that writes the mirror. */
kw_error *kw_mirror_guard_gaps(kw_mirror *mirror);

/* After kw_mirror_send: a launch writes this part. */
void kw_mirror_note_written(kw_mirror *mirror, kw_range part);

/* Starts to give the host what it lacks; see kw_vulkan_buffer_start_read. */
kw_error *kw_mirror_start_fetch(kw_mirror *mirror);

/* Makes a part ready for the host to read, and perhaps to write. */
kw_error *kw_mirror_touch(kw_mirror *mirror, kw_range part, bool writes);

/* Mirrors that do not overlap, in order of address. */
typedef KW_VEC(kw_mirror *) kw_mirrors;

/* The first mirror of the set that overlaps the range, or NULL. */
kw_mirror *kw_mirrors_find(const kw_mirrors *set, kw_range range);

void kw_mirrors_add(kw_mirrors *set, kw_mirror *mirror);
void kw_mirrors_remove(kw_mirrors *set, const kw_mirror *mirror);

/* Sees to it that one mirror of the set holds the whole of a range, which is not empty. */
kw_error *kw_mirrors_cover(kw_mirrors *set, kw_vulkan_device *device, kw_range range);

/* Gives the host what it lacks of all that are not temporary, and waits for the device. */
kw_error *kw_mirrors_fetch(const kw_mirrors *set, kw_vulkan_device *device);

/* Destroys the mirrors, and keeps the set's own memory. */
void kw_mirrors_clear(kw_mirrors *set);

#endif
