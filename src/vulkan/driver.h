/* A connection to Vulkan: the loader, an instance, and the functions that this library calls.
 *
 * The loader is opened on first use rather than linked, so that its absence is an ordinary error
 * and a program that holds this code needs nothing of Vulkan's to link. */
#ifndef KW_VULKAN_DRIVER_H
#define KW_VULKAN_DRIVER_H

#include "base/error.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

/* clang-format off */
#define KW_INSTANCE_FUNCTIONS(X)                                                                   \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(CreateDevice) X(GetDeviceProcAddr)            \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)   \
    X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties)   \
    X(EnumerateDeviceExtensionProperties)

#define KW_DEVICE_FUNCTIONS(X)                                                                     \
    X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(DeviceWaitIdle)                            \
    X(AllocateMemory) X(FreeMemory) X(MapMemory)                                                   \
    X(FlushMappedMemoryRanges) X(InvalidateMappedMemoryRanges)                                     \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(BindBufferMemory)            \
    X(CreateFence) X(DestroyFence) X(ResetFences) X(WaitForFences)                                 \
    X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults)                                  \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(ResetCommandBuffer)     \
    X(BeginCommandBuffer) X(EndCommandBuffer)                                                      \
    X(CreateDescriptorPool) X(DestroyDescriptorPool) X(ResetDescriptorPool)                        \
    X(AllocateDescriptorSets) X(UpdateDescriptorSets)                                              \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout)                                     \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout)  \
    X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData)                         \
    X(CreateComputePipelines) X(DestroyPipeline)                                                   \
    X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdDispatch)                 \
    X(CmdCopyBuffer) X(CmdPipelineBarrier) X(CmdResetQueryPool) X(CmdWriteTimestamp)
/* clang-format on */

typedef struct kw_driver {
    VkInstance instance;
    PFN_vkVoidFunction list_matrix_products; /* see matrices.c; null if no driver has it */
#define KW_DECLARE_FUNCTION(name) PFN_vk##name name;
    KW_INSTANCE_FUNCTIONS(KW_DECLARE_FUNCTION)
    KW_DEVICE_FUNCTIONS(KW_DECLARE_FUNCTION)
} kw_driver;

kw_error *kw_driver_open(kw_driver *vk);
void kw_driver_close(kw_driver *vk);

/* Finds the KW_DEVICE_FUNCTIONS, for this device alone. */
void kw_driver_bind(kw_driver *vk, VkDevice device);

/* An error where the driver may be in pieces: in the child of a process that has used Vulkan, and
 * in a process that is exiting. */
kw_error *kw_driver_check_process(void);

/* Passes `result` through. A call that fails leaves the handle that it was to give undefined, so
 * this makes it null, which every call to destroy accepts. */
#define KW_NULL_UNLESS(result, handle) kw_driver_null_unless(result, handle, sizeof *(handle))
VkResult kw_driver_null_unless(VkResult result, void *handle, size_t size);

/* NULL for success; otherwise "cannot <action>: <cause>". */
kw_error *kw_driver_check(VkResult result, const char *action);

#endif
