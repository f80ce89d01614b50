#include "vulkan/pipeline_cache.h"

#include "cache/cache.h"

static kw_key key_of(const kw_vulkan_device *device, const kw_shader *shader) {
    const VkPhysicalDeviceProperties *properties = &device->adapter.base.properties;
    const uint32_t model[] = {properties->vendorID, properties->deviceID,
                              properties->driverVersion};
    const kw_span parts[] = {{(const char *)model, sizeof model},
                             {(const char *)properties->pipelineCacheUUID, VK_UUID_SIZE},
                             kw_span_of(shader->entry),
                             {(const char *)shader->words, shader->word_count * sizeof(uint32_t)}};
    kw_key key = {0};
    for (size_t i = 0; i < KW_COUNT(parts); i++)
        key = kw_key_of_bytes(parts[i], key);
    return key;
}

void kw_pipeline_cache_open(const kw_vulkan_device *device, const kw_shader *shader,
                            kw_pipeline_cache *cache) {
    *cache = (kw_pipeline_cache){.key = key_of(device, shader)};
    kw_object stored;
    cache->found = kw_cache_fetch(cache->key, &stored);
    const VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = stored.bytes.size,
                                            .pInitialData = stored.bytes.data};
    KW_CREATE(device, PipelineCache, &info, &cache->handle);
    kw_object_destroy(&stored);
}

void kw_pipeline_cache_close(const kw_vulkan_device *device, kw_pipeline_cache *cache) {
    const kw_driver *vk = &device->vk;
    size_t size = 0;
    if (cache->handle && !cache->found)
        vk->GetPipelineCacheData(device->handle, cache->handle, &size, NULL);
    /* A driver that keeps nothing, as the software device, gives just the header. */
    char *bytes = size > sizeof(VkPipelineCacheHeaderVersionOne) ? malloc(size) : NULL;
    if (bytes &&
        vk->GetPipelineCacheData(device->handle, cache->handle, &size, bytes) == VK_SUCCESS)
        kw_cache_store(cache->key, (kw_span){bytes, size});
    free(bytes);
    vk->DestroyPipelineCache(device->handle, cache->handle, NULL);
}
