/* Buffers and the memory behind them. Allocating device memory takes up to milliseconds, and a
 * driver may allow only 4,096 allocations, so buffers come in a few sizes, small ones are cut from
 * shared blocks, and a released one waits for the next request of its size.
 *
 * A call that is repeated must get the same buffers, or its commands would have to be recorded
 * anew. So a request takes the idle buffer that was made first, and what a first call alone
 * allocates is kept apart. */
#ifndef KW_VULKAN_POOL_H
#define KW_VULKAN_POOL_H

#include "base/vec.h"
#include "vulkan/driver.h"

#include <kernwright/vulkan.h>

#include <sys/queue.h>

enum { KW_SIZE_CLASSES = 4 * 64 };

typedef struct kw_memory_block kw_memory_block;

/* Whether a buffer is expected to outlast the call that takes it. */
typedef enum kw_buffer_life { KW_TRANSIENT, KW_LASTING, KW_BUFFER_LIVES } kw_buffer_life;

struct kw_vulkan_buffer {
    kw_vulkan_device *device;
    VkBuffer handle;
    kw_memory_block *block;
    char *mapped; /* NULL when the host cannot reach the memory */
    size_t size, capacity;
    kw_buffer_life life;
    uint64_t serial;     /* counts up as buffers are made */
    uint64_t last_batch; /* which outlasts a release, since commands may still be under way */
    TAILQ_ENTRY(kw_vulkan_buffer) by_age; /* while it is idle */
};

typedef KW_VEC(kw_vulkan_buffer *) kw_size_class; /* by falling serial */

typedef struct kw_pool {
    TAILQ_HEAD(, kw_vulkan_buffer) idle; /* the oldest first */
    kw_size_class idle_of_size[KW_BUFFER_LIVES][KW_SIZE_CLASSES];
    uint64_t buffers_made;
    size_t idle_bytes, block_count;
    kw_memory_block *open_block; /* what small buffers are being cut from */
} kw_pool;

void kw_pool_open(kw_pool *pool);
void kw_pool_close(kw_vulkan_device *device);

kw_error *kw_pool_take(kw_vulkan_device *device, size_t size, kw_buffer_life life,
                       kw_vulkan_buffer **buffer);
void kw_pool_release(kw_vulkan_buffer *buffer);

/* A mapped buffer in the host's memory, for copies to pass through. It is never pooled. */
kw_error *kw_pool_create_staging(kw_vulkan_device *device, size_t size, kw_vulkan_buffer **buffer);

/* Lets one side see what the other wrote to the first `size` bytes. */
VkResult kw_pool_sync_staging(const kw_vulkan_buffer *staging, size_t size, bool to_device);

/* The device must be done with the buffer. */
void kw_pool_destroy_buffer(kw_vulkan_buffer *buffer);

#endif
