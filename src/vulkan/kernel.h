/* A kernel: a shader that has been checked against the device, and its pipeline. */
#ifndef KW_VULKAN_KERNEL_H
#define KW_VULKAN_KERNEL_H

#include "vulkan/device.h"
#include "vulkan/shader.h"

struct kw_vulkan_kernel {
    kw_vulkan_device *device;
    kw_shader shader;
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    double ns_per_group; /* see stream.h; 0 until it has been timed */
    bool has_run;
};

static inline VkDescriptorType kw_descriptor_type(const kw_binding *binding) {
    return binding->uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

static inline size_t kw_whole_words(size_t bytes) {
    return kw_round_up(bytes, sizeof(uint32_t));
}

typedef struct kw_kernel_options {
    const char *entry;
    const uint64_t *workgroup_size; /* replaces the module's, on which nothing else in it depends */
    bool no_cache;
} kw_kernel_options;

/* As kw_vulkan_kernel_create. */
kw_error *kw_vulkan_kernel_create_with(kw_vulkan_device *device, kw_span spirv,
                                       kw_kernel_options options, kw_vulkan_kernel **kernel);

bool kw_vulkan_kernel_has_size(const kw_vulkan_kernel *kernel, const uint64_t workgroup_size[3]);

/* Whether the kernel may write the buffer at this binding. */
bool kw_vulkan_kernel_writes(const kw_vulkan_kernel *kernel, size_t number);

#endif
