/* What a driver has compiled a shader to, kept among the entries of the cache on disk. As with
 * those, whatever goes wrong only costs time. */
#ifndef KW_VULKAN_PIPELINE_CACHE_H
#define KW_VULKAN_PIPELINE_CACHE_H

#include "format/hash.h"
#include "vulkan/device.h"
#include "vulkan/shader.h"

typedef struct kw_pipeline_cache {
    VkPipelineCache handle; /* for the one pipeline; may be null */
    kw_key key;
    bool found;
} kw_pipeline_cache;

void kw_pipeline_cache_open(const kw_vulkan_device *device, const kw_shader *shader,
                            kw_pipeline_cache *cache);

/* Stores what the driver has added. Accepts a zeroed cache. */
void kw_pipeline_cache_close(const kw_vulkan_device *device, kw_pipeline_cache *cache);

#endif
