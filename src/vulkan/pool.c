#include "vulkan/device.h"

#include <stdio.h>

enum {
    SMALLEST_BUFFER = 256,
    BLOCK_SIZE = 16 << 20,
    LARGEST_CUT = BLOCK_SIZE / 8,
    IDLE_SHARE = 4, /* idle buffers may hold one part in this many of the device's memory */
};

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define VISIBLE VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
#define COHERENT VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
#define CACHED VK_MEMORY_PROPERTY_HOST_CACHED_BIT

/* What each use wants of its memory, best first. Vulkan promises a type that fits the last. The
 * host reads memory that is not cached far more slowly than it flushes a cache. */
typedef VkMemoryPropertyFlags wishes[3];
static const wishes for_kernels = {LOCAL | VISIBLE | CACHED | COHERENT, LOCAL, 0};
static const wishes for_staging = {VISIBLE | CACHED | COHERENT, VISIBLE | CACHED,
                                   VISIBLE | COHERENT};

struct kw_memory_block {
    VkDeviceMemory memory;
    char *mapped;
    bool coherent;
    size_t used, buffer_count;
};

static uint32_t choose_type(const kw_adapter *adapter, uint32_t allowed, const wishes wanted,
                            bool *mappable) {
    for (size_t i = 0; i < sizeof(wishes) / sizeof *wanted; i++) {
        *mappable = wanted[i] & VISIBLE;
        for (uint32_t type = 0; type < adapter->memory.memoryTypeCount; type++) {
            VkMemoryPropertyFlags flags = adapter->memory.memoryTypes[type].propertyFlags;
            if ((allowed >> type & 1) && (flags & wanted[i]) == wanted[i])
                return type;
        }
    }
    return __builtin_ctz(allowed);
}

static VkResult create_block(kw_vulkan_device *device, size_t size, uint32_t allowed_types,
                             const wishes wanted, kw_memory_block **created) {
    bool mappable;
    const VkMemoryAllocateInfo info = {
        VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = size,
        .memoryTypeIndex = choose_type(&device->adapter, allowed_types, wanted, &mappable)};
    if (wanted == for_kernels && secure_getenv("KERNWRIGHT_VULKAN_STAGED"))
        mappable = false;

    /* A driver may not be asked for more than these, not even to refuse. */
    const VkPhysicalDeviceMemoryProperties *memory = &device->adapter.memory;
    if (size > memory->memoryHeaps[memory->memoryTypes[info.memoryTypeIndex].heapIndex].size)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (device->pool.block_count >= device->adapter.base.properties.limits.maxMemoryAllocationCount)
        return VK_ERROR_TOO_MANY_OBJECTS;

    kw_memory_block block = {.coherent = memory->memoryTypes[info.memoryTypeIndex].propertyFlags &
                                         COHERENT};
    VkResult result = device->vk.AllocateMemory(device->handle, &info, NULL, &block.memory);
    if (result)
        return result;
    if (mappable && (result = device->vk.MapMemory(device->handle, block.memory, 0, VK_WHOLE_SIZE,
                                                   0, (void **)&block.mapped))) {
        device->vk.FreeMemory(device->handle, block.memory, NULL);
        return result;
    }
    *created = kw_alloc(1, sizeof block);
    **created = block;
    device->pool.block_count++;
    return VK_SUCCESS;
}

/* All buffers have the same usage, so Vulkan lets them all live in the same types of memory. */
static VkResult place(kw_vulkan_buffer *buffer, const wishes wanted) {
    kw_vulkan_device *device = buffer->device;
    VkMemoryRequirements needs;
    device->vk.GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);

    bool cut = wanted == for_kernels && needs.size <= LARGEST_CUT;
    kw_memory_block *block = cut ? device->pool.open_block : NULL;
    if (!block || kw_round_up(block->used, needs.alignment) + needs.size > BLOCK_SIZE) {
        VkResult result = create_block(device, cut ? BLOCK_SIZE : needs.size, needs.memoryTypeBits,
                                       wanted, &block);
        if (result)
            return result;
        if (cut)
            device->pool.open_block = block;
    }
    size_t offset = kw_round_up(block->used, needs.alignment);
    block->used = offset + needs.size;
    block->buffer_count++;
    buffer->block = block;
    buffer->mapped = block->mapped ? block->mapped + offset : NULL;
    return device->vk.BindBufferMemory(device->handle, buffer->handle, block->memory, offset);
}

void kw_pool_destroy_buffer(kw_vulkan_buffer *buffer) {
    kw_vulkan_device *device = buffer->device;
    kw_memory_block *block = buffer->block;
    kw_recorded_lists_forget(device, buffer);
    device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
    free(buffer);
    if (!block || --block->buffer_count)
        return;
    if (block == device->pool.open_block)
        device->pool.open_block = NULL;
    device->vk.FreeMemory(device->handle, block->memory, NULL);
    device->pool.block_count--;
    free(block);
}

static kw_error *create_buffer(kw_vulkan_device *device, size_t capacity, const wishes wanted,
                               kw_vulkan_buffer **created) {
    const VkBufferCreateInfo info = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = capacity,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    kw_vulkan_buffer *buffer = kw_alloc(1, sizeof *buffer);
    *buffer = (kw_vulkan_buffer){device, .size = capacity, .capacity = capacity,
                                 .serial = device->pool.buffers_made++};
    VkResult result = KW_CREATE(device, Buffer, &info, &buffer->handle);
    if (!result && !(result = place(buffer, wanted))) {
        *created = buffer;
        return NULL;
    }
    kw_pool_destroy_buffer(buffer);
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes on the Vulkan device", capacity);
    return kw_driver_check(result, action);
}

kw_error *kw_pool_create_staging(kw_vulkan_device *device, size_t size, kw_vulkan_buffer **buffer) {
    return create_buffer(device, size, for_staging, buffer);
}

VkResult kw_pool_sync_staging(const kw_vulkan_buffer *staging, size_t size, bool to_device) {
    const kw_vulkan_device *device = staging->device;
    if (staging->block->coherent)
        return VK_SUCCESS;
    const VkMappedMemoryRange range = {
        VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, .memory = staging->block->memory,
        .size = kw_round_up(size, device->adapter.base.properties.limits.nonCoherentAtomSize)};
    return (to_device ? device->vk.FlushMappedMemoryRanges
                      : device->vk.InvalidateMappedMemoryRanges)(device->handle, 1, &range);
}

/* Four capacities to each doubling, so that at most a fifth is wasted. Each is a multiple of 2 to
 * this power. */
static int grain_of(size_t size) {
    return 61 - __builtin_clzll(size - 1);
}

static size_t capacity_for(const kw_vulkan_device *device, size_t size) {
    size = KW_MAX(size, SMALLEST_BUFFER);
    return KW_MIN(kw_round_up(size, (size_t)1 << grain_of(size)), device->adapter.info.max_array);
}

static kw_size_class *class_of(kw_pool *pool, size_t capacity, kw_buffer_life life) {
    int grain = grain_of(capacity);
    return &pool->idle_of_size[life][4 * (size_t)grain + ((capacity - 1) >> grain)];
}

/* Where in its class the buffer is, or belongs. */
static size_t place_in(const kw_size_class *class, const kw_vulkan_buffer *buffer) {
    size_t low = 0, high = class->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (class->items[middle]->serial > buffer->serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_idle(kw_pool *pool, kw_vulkan_buffer *buffer) {
    kw_size_class *class = class_of(pool, buffer->capacity, buffer->life);
    size_t at = place_in(class, buffer);
    kw_vec_reserve(class, class->count + 1);
    memmove(class->items + at + 1, class->items + at, (class->count++ - at) * sizeof *class->items);
    class->items[at] = buffer;
    TAILQ_INSERT_TAIL(&pool->idle, buffer, by_age);
    pool->idle_bytes += buffer->capacity;
}

static void remove_idle(kw_pool *pool, kw_vulkan_buffer *buffer) {
    kw_size_class *class = class_of(pool, buffer->capacity, buffer->life);
    size_t at = place_in(class, buffer);
    memmove(class->items + at, class->items + at + 1, (--class->count - at) * sizeof *class->items);
    TAILQ_REMOVE(&pool->idle, buffer, by_age);
    pool->idle_bytes -= buffer->capacity;
}

/* Destroys the oldest idle buffers until the rest hold at most `bytes`. */
static void trim(kw_vulkan_device *device, size_t bytes) {
    kw_vulkan_buffer *buffer = TAILQ_FIRST(&device->pool.idle);
    while (buffer && device->pool.idle_bytes > bytes) {
        kw_vulkan_buffer *next = TAILQ_NEXT(buffer, by_age);
        /* A device that fails here is idle, and says so at its next use. */
        if (!kw_stream_is_done_with(&device->stream, buffer))
            kw_error_destroy(kw_stream_finish(device));
        remove_idle(&device->pool, buffer);
        kw_pool_destroy_buffer(buffer);
        buffer = next;
    }
}

static kw_error *grow(kw_vulkan_device *device, size_t capacity, kw_vulkan_buffer **buffer) {
    kw_error *error = create_buffer(device, capacity, for_kernels, buffer);
    if (!error || !device->pool.idle_bytes)
        return error;
    kw_error_destroy(error);
    KW_TRY(kw_stream_finish(device));
    trim(device, 0);
    return create_buffer(device, capacity, for_kernels, buffer);
}

kw_error *kw_pool_take(kw_vulkan_device *device, size_t size, kw_buffer_life life,
                       kw_vulkan_buffer **buffer) {
    const kw_device_info *info = &device->adapter.info;
    if (size > info->max_array)
        return kw_error_create(KW_ERROR_LIMIT,
                               "an array of %zu bytes is over the limit of %s, which is %zu", size,
                               info->name, (size_t)info->max_array);
    size_t capacity = capacity_for(device, size);
    const kw_size_class *idle = class_of(&device->pool, capacity, life);
    if (idle->count)
        remove_idle(&device->pool, *buffer = idle->items[idle->count - 1]);
    else
        KW_TRY(grow(device, capacity, buffer));
    (*buffer)->size = size;
    (*buffer)->life = life;
    return NULL;
}

void kw_pool_release(kw_vulkan_buffer *buffer) {
    add_idle(&buffer->device->pool, buffer);
    trim(buffer->device, buffer->device->adapter.info.memory / IDLE_SHARE);
}

void kw_pool_open(kw_pool *pool) {
    TAILQ_INIT(&pool->idle);
}

void kw_pool_close(kw_vulkan_device *device) {
    trim(device, 0);
    for (size_t life = 0; life < KW_BUFFER_LIVES; life++)
        for (size_t size = 0; size < KW_SIZE_CLASSES; size++)
            kw_vec_destroy(&device->pool.idle_of_size[life][size]);
}
