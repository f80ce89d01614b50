/* An open device: the objects that are made once and serve every launch.
 *
 *     kernel.c      pipelines, and the checks of a launch
 *     buffer.c      copies between the host and a buffer
 *     pool.c        buffers, recycled, and the memory behind them
 *     stream.c      the order of commands, and their batches
 *     recording.c   command buffers, reused, with their barriers and timestamps
 *
 * One lock guards all of it. It is recursive, so that the layers above (session.c, kept.c and
 * mgpu.c) can hold it across several public calls. */
#ifndef KW_VULKAN_DEVICE_H
#define KW_VULKAN_DEVICE_H

#include "vulkan/adapter.h"
#include "vulkan/pool.h"
#include "vulkan/stream.h"

#include <pthread.h>

struct kw_vulkan_device {
    pthread_mutex_t lock;
    kw_driver vk;
    kw_adapter adapter;
    VkDevice handle;
    kw_pool pool;
    kw_stream stream;
    kw_recorded_lists recordings;
    kw_device_usage usage;
    bool timed;              /* the times in `usage` are being taken */
    _Atomic VkResult broken; /* why commands were dropped, after which nothing is trusted */
};

/* Calls vkCreate`Kind`. */
#define KW_CREATE(device, Kind, info, created)                                                     \
    KW_NULL_UNLESS((device)->vk.Create##Kind((device)->handle, info, NULL, created), created)

/* Takes the lock, unless the device can do no more work. */
kw_error *kw_vulkan_device_lock(kw_vulkan_device *device);

/* Passes `outcome` through. */
static inline kw_error *kw_vulkan_device_unlock(kw_vulkan_device *device, kw_error *outcome) {
    pthread_mutex_unlock(&device->lock);
    return outcome;
}

/* Takes the lock to destroy something. A broken device allows that; a forked or exiting process
 * does not. */
bool kw_vulkan_device_lock_to_destroy(kw_vulkan_device *device);

/* The host's time, for `usage`. It stands still unless the device is timed. */
double kw_vulkan_device_clock(const kw_vulkan_device *device);

/* A memcpy whose time counts as transfer. */
void kw_vulkan_device_copy(kw_vulkan_device *device, void *to, const void *from, size_t size);

#endif
