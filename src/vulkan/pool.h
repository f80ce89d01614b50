/* Buffers and the memory behind them. Allocating device memory takes up to milliseconds, and a
 * driver may allow only 4,096 allocations, so buffers come in a few sizes, small ones are cut from
 * shared blocks, and a released one waits for the next request of its size. */
#ifndef KW_VULKAN_POOL_H
#define KW_VULKAN_POOL_H

#include "vulkan/driver.h"

#include <kernwright/vulkan.h>

#include <sys/queue.h>

enum { KW_SIZE_CLASSES = 4 * 64 };

typedef struct kw_memory_block kw_memory_block;

struct kw_vulkan_buffer {
    kw_vulkan_device *device;
    VkBuffer handle;
    kw_memory_block *block;
    char *mapped; /* NULL when the host cannot reach the memory */
    size_t size, capacity;

    /* These outlast a release, since commands that use the buffer may still be under way. */
    uint64_t last_batch;
    uint64_t last_read, last_write; /* as the stream's epochs */

    /* While it is idle. */
    TAILQ_ENTRY(kw_vulkan_buffer) by_age;
    LIST_ENTRY(kw_vulkan_buffer) by_size;
};

typedef struct kw_pool {
    TAILQ_HEAD(, kw_vulkan_buffer) idle; /* the oldest first */
    LIST_HEAD(, kw_vulkan_buffer) idle_of_size[KW_SIZE_CLASSES];
    size_t idle_bytes, block_count;
    kw_memory_block *open_block; /* what small buffers are being cut from */
} kw_pool;

void kw_pool_open(kw_pool *pool);
void kw_pool_close(kw_vulkan_device *device);

kw_error *kw_pool_take(kw_vulkan_device *device, size_t size, kw_vulkan_buffer **buffer);
void kw_pool_release(kw_vulkan_buffer *buffer);

/* A mapped buffer in the host's memory, for copies to pass through. It is never pooled. */
kw_error *kw_pool_create_staging(kw_vulkan_device *device, size_t size, kw_vulkan_buffer **buffer);

/* Lets one side see what the other wrote to the first `size` bytes. */
VkResult kw_pool_sync_staging(const kw_vulkan_buffer *staging, size_t size, bool to_device);

/* The device must be done with the buffer. */
void kw_pool_destroy_buffer(kw_vulkan_buffer *buffer);

#endif
