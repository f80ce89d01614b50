/* A physical device, as its driver describes it, and the choice among several. */
#ifndef KW_VULKAN_ADAPTER_H
#define KW_VULKAN_ADAPTER_H

#include "vulkan/matrices.h"

#include <kernwright/device.h>

/* The structs are chained through pNext, so an adapter must stay where it was filled. */
typedef struct kw_adapter {
    VkPhysicalDevice handle;
    kw_device_info info;
    VkPhysicalDeviceProperties2 base;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceVulkan13Properties properties13;
    VkPhysicalDeviceFeatures2 features;
    VkPhysicalDeviceVulkan11Features features11;
    VkPhysicalDeviceVulkan12Features features12;
    VkPhysicalDeviceVulkan13Features features13;
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t queue_family, timestamp_bits;
    uint32_t subgroup_size; /* as KW_SUBGROUP_SIZE */
    kw_matrix_support matrices;
} kw_adapter;

/* As kw_device_list. */
kw_error *kw_adapter_list(kw_device_info **devices, size_t *count);

/* `name` is as for kw_vulkan_device_create. */
kw_error *kw_adapter_find(const kw_driver *vk, const char *name, kw_adapter *adapter);

#endif
