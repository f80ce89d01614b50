#include "vulkan/adapter.h"

#include "base/memory.h"
#include "base/text.h"
#include "vulkan/capabilities.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_ADAPTERS = 64, MAX_QUEUE_FAMILIES = 32 };

/* From the most wanted to the least. */
static const struct {
    VkPhysicalDeviceType type;
    const char *name;
} kinds[] = {
    {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "discrete"},
    {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, "integrated"},
    {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, "virtual"},
    {VK_PHYSICAL_DEVICE_TYPE_CPU, "software"},
    {VK_PHYSICAL_DEVICE_TYPE_OTHER, "other"},
};

static bool is_recent(const kw_adapter *adapter) {
    return adapter->base.properties.apiVersion >= VK_API_VERSION_1_2;
}

static void query(const kw_driver *vk, kw_adapter *adapter) {
    adapter->base.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
    adapter->properties11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
    adapter->properties12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
    adapter->properties13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES;
    adapter->features.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    adapter->features11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
    adapter->features12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    adapter->features13.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES;

    /* A driver may be asked only about the versions that it has. */
    vk->GetPhysicalDeviceProperties(adapter->handle, &adapter->base.properties);
    vk->GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
    if (!is_recent(adapter))
        return;
    adapter->base.pNext = &adapter->properties11;
    adapter->properties11.pNext = &adapter->properties12;
    adapter->features.pNext = &adapter->features11;
    adapter->features11.pNext = &adapter->features12;
    if (adapter->base.properties.apiVersion >= VK_API_VERSION_1_3) {
        adapter->properties12.pNext = &adapter->properties13;
        adapter->features12.pNext = &adapter->features13;
        adapter->features13.pNext = kw_matrices_chain(vk, adapter->handle, &adapter->matrices);
    }
    vk->GetPhysicalDeviceProperties2(adapter->handle, &adapter->base);
    vk->GetPhysicalDeviceFeatures2(adapter->handle, &adapter->features);
}

static void choose_queue(const kw_driver *vk, kw_adapter *adapter) {
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = KW_COUNT(families);
    vk->GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    adapter->queue_family = VK_QUEUE_FAMILY_IGNORED;
    while (count--) {
        if (families[count].queueFlags & VK_QUEUE_COMPUTE_BIT) {
            adapter->queue_family = count;
            adapter->timestamp_bits = families[count].timestampValidBits;
        }
    }
}

static bool is_disabled(const char *feature) {
    const char *list = secure_getenv("KERNWRIGHT_VULKAN_DISABLE");
    return list && strstr(list, feature);
}

/* Kernels number their threads by subgroups, so every one must be full. */
static void choose_subgroups(kw_adapter *adapter) {
    const VkPhysicalDeviceVulkan11Properties *subgroups = &adapter->properties11;
    bool usable = adapter->features13.computeFullSubgroups && !is_disabled("subgroups") &&
                  (subgroups->subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT);
    adapter->subgroup_size = usable ? subgroups->subgroupSize : 1;
}

/* Kernels with matrices are SPIR-V 1.6, whose subgroups may have any size unless one is required,
 * and follow Vulkan's memory model. */
static void choose_matrices(const kw_driver *vk, kw_adapter *adapter) {
    const VkPhysicalDeviceVulkan13Properties *sizes = &adapter->properties13;
    uint32_t size = adapter->subgroup_size;
    bool size_holds = sizes->minSubgroupSize == sizes->maxSubgroupSize ||
                      kw_adapter_can_require_subgroups(adapter, KW_MATRIX_THREADS);
    if (size >= KW_SHORTEST_MATRIX_SIDE && size_holds && !is_disabled("matrices") &&
        adapter->features12.vulkanMemoryModel && adapter->features12.vulkanMemoryModelDeviceScope &&
        adapter->base.properties.limits.maxComputeSharedMemorySize >= KW_MATRIX_MEMORY)
        kw_matrices_choose(vk, adapter->handle, size, &adapter->matrices);
}

static size_t kind_of(const kw_adapter *adapter) {
    size_t kind = 0;
    while (kind + 1 < KW_COUNT(kinds) && kinds[kind].type != adapter->base.properties.deviceType)
        kind++;
    return kind;
}

static void summarize(kw_adapter *adapter) {
    const VkPhysicalDeviceProperties *properties = &adapter->base.properties;
    kw_device_info *info = &adapter->info;
    info->kind = kinds[kind_of(adapter)].name;
    info->max_array = properties->limits.maxStorageBufferRange;
    if (is_recent(adapter))
        info->max_array = KW_MIN(info->max_array, adapter->properties11.maxMemoryAllocationSize);
    if (adapter->properties12.pNext)
        info->max_array = KW_MIN(info->max_array, adapter->properties13.maxBufferSize);
    info->max_array -= info->max_array % sizeof(uint32_t);
    info->max_workgroup_size = properties->limits.maxComputeWorkGroupInvocations;
    info->max_workgroup_memory = properties->limits.maxComputeSharedMemorySize;
    for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++)
        if (adapter->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            info->memory = KW_MAX(info->memory, adapter->memory.memoryHeaps[i].size);

    uint32_t version = properties->apiVersion;
    snprintf(info->name, sizeof info->name, "%s", properties->deviceName);
    snprintf(info->driver, sizeof info->driver, "%s %s", adapter->properties12.driverName,
             adapter->properties12.driverInfo);
    snprintf(info->version, sizeof info->version, "%u.%u.%u", VK_API_VERSION_MAJOR(version),
             VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version));
    kw_adapter_list_types(adapter, info->types, sizeof info->types);
}

static void describe(const kw_driver *vk, VkPhysicalDevice handle, kw_adapter *adapter) {
    *adapter = (kw_adapter){handle};
    query(vk, adapter);
    choose_queue(vk, adapter);
    choose_subgroups(adapter);
    choose_matrices(vk, adapter);
    summarize(adapter);
}

static bool is_usable(const kw_adapter *adapter) {
    return is_recent(adapter) && adapter->queue_family != VK_QUEUE_FAMILY_IGNORED;
}

typedef struct survey {
    VkPhysicalDevice handles[MAX_ADAPTERS];
    uint32_t count, best;
} survey;

static kw_error *take_survey(const kw_driver *vk, survey *found) {
    *found = (survey){.count = MAX_ADAPTERS};
    VkResult result = vk->EnumeratePhysicalDevices(vk->instance, &found->count, found->handles);
    if (result == VK_ERROR_INITIALIZATION_FAILED || (result == VK_SUCCESS && !found->count))
        result = VK_ERROR_INCOMPATIBLE_DRIVER;
    KW_TRY(kw_driver_check(result, "find a Vulkan device"));
    size_t best_kind = KW_COUNT(kinds);
    for (uint32_t i = 0; i < found->count; i++) {
        kw_adapter adapter;
        describe(vk, found->handles[i], &adapter);
        if (is_usable(&adapter) && kind_of(&adapter) < best_kind) {
            best_kind = kind_of(&adapter);
            found->best = i;
        }
    }
    return NULL;
}

static void pick(const kw_driver *vk, const survey *found, uint32_t index, kw_adapter *adapter) {
    describe(vk, found->handles[index], adapter);
    adapter->info.index = index;
    adapter->info.preferred = index == found->best;
}

kw_error *kw_adapter_list(kw_device_info **devices, size_t *count) {
    kw_driver vk = {0};
    KW_TRY(kw_driver_open(&vk));
    survey found;
    kw_error *error = take_survey(&vk, &found);
    if (!error) {
        *count = found.count;
        *devices = kw_alloc(found.count, sizeof **devices);
        for (uint32_t i = 0; i < found.count; i++) {
            kw_adapter adapter;
            pick(&vk, &found, i, &adapter);
            (*devices)[i] = adapter.info;
        }
    }
    kw_driver_close(&vk);
    return error;
}

kw_error *kw_adapter_find(const kw_driver *vk, const char *name, kw_adapter *adapter) {
    survey found;
    KW_TRY(take_survey(vk, &found));
    unsigned long index = found.best;
    if (name && strcmp(name, "vulkan") != 0) {
        kw_span number = kw_span_of(name);
        char *end = NULL;
        if (kw_span_skip(&number, "vulkan:") && isdigit((unsigned char)number.data[0]))
            index = strtoul(number.data, &end, 10);
        if (!end || *end)
            return kw_error_create(KW_ERROR_USAGE,
                                   "'%s' is not a Vulkan device; say vulkan or vulkan:N", name);
        if (index >= found.count)
            return kw_error_create(KW_ERROR_NOT_FOUND,
                                   "there is no device %s; the last is vulkan:%u (see kernwright "
                                   "devices)",
                                   name, found.count - 1);
    }
    pick(vk, &found, index, adapter);
    if (!is_usable(adapter))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "%s has Vulkan %s, but kernels need 1.2 and a compute queue",
                               adapter->info.name, adapter->info.version);
    return NULL;
}
