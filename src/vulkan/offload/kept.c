#include "vulkan/offload/kept.h"

#include "vulkan/offload/shared.h"

/* Guards the set, not its mirrors. No device's lock is taken while this one is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kw_mirrors kept;

static kw_mirror *find(kw_range range, bool remove) {
    pthread_mutex_lock(&lock);
    kw_mirror *mirror = kw_mirrors_find(&kept, range);
    if (mirror && remove)
        kw_mirrors_remove(&kept, mirror);
    pthread_mutex_unlock(&lock);
    return mirror;
}

kw_mirror *kw_kept_find(kw_range range) {
    return find(range, false);
}

static void drop(kw_range range) {
    for (kw_mirror *mirror; (mirror = find(range, true));)
        kw_mirror_destroy(mirror);
}

void kw_kept_add(kw_mirror *mirror) {
    drop(mirror->host);
    pthread_mutex_lock(&lock);
    kw_mirrors_add(&kept, mirror);
    pthread_mutex_unlock(&lock);
}

void kw_kept_drop_constants(const void *owner) {
    kw_mirrors dropped = {0};
    pthread_mutex_lock(&lock);
    size_t staying = 0;
    KW_EACH (mirror, &kept) {
        if ((*mirror)->owner == owner)
            kw_vec_push(&dropped, *mirror);
        else
            kept.items[staying++] = *mirror;
    }
    kept.count = staying;
    pthread_mutex_unlock(&lock);
    kw_mirrors_clear(&dropped);
    kw_vec_destroy(&dropped);
}

static kw_error *update(kw_mirror *mirror, kw_vulkan_device *device, kw_range range) {
    if (mirror->device != device || !kw_range_holds(mirror->host, range))
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "this array overlaps one that is kept on %s; "
                               "forget that one first",
                               mirror->device->adapter.info.name);
    KW_TRY(kw_mirror_send(mirror));
    /* The rest may be stale on the host, but these bytes are now the same on both sides. */
    return kw_vulkan_buffer_write(mirror->buffer, range.begin - mirror->host.begin, range.begin,
                                  kw_range_size(range));
}

static kw_error *store(kw_vulkan_device *device, kw_range range) {
    kw_mirror *mirror = kw_kept_find(range);
    if (mirror)
        return update(mirror, device, range);
    if (!kw_range_size(range))
        return NULL;
    mirror = kw_mirror_create(device, range);
    kw_error *error = kw_mirror_send(mirror);
    if (error)
        kw_mirror_destroy(mirror);
    else
        kw_kept_add(mirror);
    return error;
}

kw_error *kw_kept_store(const char *name, void *data, size_t size) {
    kw_vulkan_device *device;
    KW_TRY(kw_shared_device(name, &device));
    KW_TRY(kw_vulkan_device_lock(device));
    return kw_vulkan_device_unlock(device, store(device, kw_range_of(data, size)));
}

kw_error *kw_kept_fetch(const void *data) {
    kw_mirror *mirror = kw_kept_find(kw_range_of(data, 1));
    if (!mirror)
        return NULL;
    KW_TRY(kw_vulkan_device_lock(mirror->device));
    return kw_vulkan_device_unlock(mirror->device, kw_mirror_touch(mirror, mirror->host, false));
}

void kw_kept_forget(const void *data) {
    drop(kw_range_of(data, 1));
}
