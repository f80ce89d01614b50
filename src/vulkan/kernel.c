#include "vulkan/kernel.h"

#include "vulkan/capabilities.h"
#include "vulkan/pipeline_cache.h"

#include <inttypes.h>
#include <spirv/unified1/spirv.h>
#include <string.h>

enum { SPIRV_1_5 = 0x10500, SPIRV_1_6 = 0x10600 };

static kw_error *check_limit(const kw_vulkan_kernel *kernel, const char *what, uint64_t amount,
                             uint64_t limit) {
    if (amount <= limit)
        return NULL;
    return kw_error_create(KW_ERROR_LIMIT, "kernel %s needs %" PRIu64 " %s, but %s allows %" PRIu64,
                           kernel->shader.entry, amount, what, kernel->device->adapter.info.name,
                           limit);
}

static kw_error *set_workgroup_size(kw_vulkan_kernel *kernel, const uint64_t *replacement) {
    static const char *const axes[] = {"threads along x", "threads along y", "threads along z"};
    const VkPhysicalDeviceLimits *limits = &kernel->device->adapter.base.properties.limits;
    kw_shader *shader = &kernel->shader;
    uint64_t threads = 1;
    for (size_t i = 0; i < 3; i++) {
        uint64_t size = replacement ? replacement[i] : shader->workgroup_size[i];
        KW_TRY(check_limit(kernel, axes[i], size, limits->maxComputeWorkGroupSize[i]));
        threads *= size;
        if (shader->size_in_words)
            shader->size_in_words[i] = shader->workgroup_size[i] = size;
    }
    if (!threads)
        return kw_error_create(KW_ERROR_INPUT, "kernel %s has no workgroup size", shader->entry);
    return check_limit(kernel, "threads in a workgroup", threads,
                       limits->maxComputeWorkGroupInvocations);
}

static kw_error *check_bindings(const kw_vulkan_kernel *kernel) {
    const VkPhysicalDeviceLimits *limits = &kernel->device->adapter.base.properties.limits;
    size_t all = kernel->shader.bindings.count, uniforms = 0;
    KW_EACH (binding, &kernel->shader.bindings)
        uniforms += binding->uniform;
    KW_TRY(check_limit(kernel, "uniform buffers", uniforms,
                       KW_MIN(limits->maxPerStageDescriptorUniformBuffers,
                              limits->maxDescriptorSetUniformBuffers)));
    KW_TRY(check_limit(kernel, "buffers", all - uniforms,
                       KW_MIN(limits->maxPerStageDescriptorStorageBuffers,
                              limits->maxDescriptorSetStorageBuffers)));
    return check_limit(kernel, "buffers", all,
                       KW_MIN(limits->maxPerStageResources, KW_MAX_BINDINGS));
}

static kw_error *check_features(const kw_adapter *adapter, const kw_shader *shader) {
    bool latest = adapter->base.properties.apiVersion >= VK_API_VERSION_1_3;
    if (shader->version > (latest ? SPIRV_1_6 : SPIRV_1_5))
        return kw_error_create(KW_ERROR_UNSUPPORTED, "kernel %s is SPIR-V %u.%u, too new for %s",
                               shader->entry, shader->version >> 16, shader->version >> 8 & 0xff,
                               adapter->info.name);
    KW_EACH (capability, &shader->capabilities)
        KW_TRY(kw_adapter_require(adapter, *capability, shader->entry));
    KW_EACH (mode, &shader->modes)
        KW_TRY(kw_adapter_require_mode(adapter, mode->number, mode->operand, shader->entry));
    if (shader->has_wide_workgroup_atomics && !adapter->features12.shaderSharedInt64Atomics)
        return kw_error_create(
            KW_ERROR_UNSUPPORTED,
            "kernel %s needs atomics of 64 bits in workgroup memory, which %s lacks", shader->entry,
            adapter->info.name);
    return NULL;
}

static kw_error *check_against_device(const kw_vulkan_kernel *kernel) {
    const VkPhysicalDeviceLimits *limits = &kernel->device->adapter.base.properties.limits;
    const kw_shader *shader = &kernel->shader;
    KW_TRY(check_features(&kernel->device->adapter, shader));
    KW_TRY(check_bindings(kernel));
    KW_TRY(check_limit(kernel, "bytes of push constants", shader->constants_size,
                       limits->maxPushConstantsSize));
    return check_limit(kernel, "bytes of workgroup memory", shader->workgroup_memory,
                       limits->maxComputeSharedMemorySize);
}

static VkResult create_layouts(kw_vulkan_kernel *kernel) {
    const kw_vulkan_device *device = kernel->device;
    const kw_shader *shader = &kernel->shader;
    VkDescriptorSetLayoutBinding slots[KW_MAX_BINDINGS];
    for (size_t i = 0; i < shader->bindings.count; i++) {
        const kw_binding *binding = &shader->bindings.items[i];
        slots[i] = (VkDescriptorSetLayoutBinding){binding->number, kw_descriptor_type(binding), 1,
                                                  VK_SHADER_STAGE_COMPUTE_BIT};
    }
    const VkDescriptorSetLayoutCreateInfo set = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = shader->bindings.count,
        .pBindings = slots};
    VkResult result = KW_CREATE(device, DescriptorSetLayout, &set, &kernel->set_layout);
    if (result)
        return result;
    const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                           kw_whole_words(shader->constants_size)};
    const VkPipelineLayoutCreateInfo layout = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1,
        .pSetLayouts = &kernel->set_layout, .pushConstantRangeCount = constants.size > 0,
        .pPushConstantRanges = &constants};
    return KW_CREATE(device, PipelineLayout, &layout, &kernel->layout);
}

/* Intel's drivers otherwise choose a size for each kernel, which need not be the one that it is
 * told, and may leave any subgroup partly empty. */
static void fix_subgroups(const kw_vulkan_kernel *kernel, VkPipelineShaderStageCreateInfo *stage,
                          VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *required) {
    const kw_adapter *adapter = &kernel->device->adapter;
    const uint32_t *threads = kernel->shader.workgroup_size;
    uint32_t size = adapter->properties11.subgroupSize;
    bool has_subgroups = false;
    KW_EACH (capability, &kernel->shader.capabilities)
        has_subgroups |= *capability == KW_SPV_CAPABILITY_MATRIX ||
                         (*capability >= SpvCapabilityGroupNonUniform &&
                          *capability <= SpvCapabilityGroupNonUniformQuad);
    if (!has_subgroups)
        return;
    *required = (VkPipelineShaderStageRequiredSubgroupSizeCreateInfo){
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = size};
    if (kw_adapter_can_require_subgroups(adapter, threads[0] * threads[1] * threads[2]))
        stage->pNext = required;
    if (adapter->features13.computeFullSubgroups && threads[0] % size == 0)
        stage->flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
}

static VkResult create_pipeline(kw_vulkan_kernel *kernel, bool no_cache) {
    const kw_vulkan_device *device = kernel->device;
    const kw_shader *shader = &kernel->shader;
    const VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = shader->word_count * sizeof(uint32_t),
                                           .pCode = shader->words};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = kernel->layout,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = shader->entry}};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups;
    fix_subgroups(kernel, &info.stage, &subgroups);
    VkResult result = KW_CREATE(device, ShaderModule, &code, &info.stage.module);
    if (result)
        return result;
    kw_pipeline_cache cache = {0};
    if (!no_cache)
        kw_pipeline_cache_open(device, shader, &cache);
    result = device->vk.CreateComputePipelines(device->handle, cache.handle, 1, &info, NULL,
                                               &kernel->pipeline);
    kw_pipeline_cache_close(device, &cache);
    device->vk.DestroyShaderModule(device->handle, info.stage.module, NULL);
    return result;
}

static kw_error *build(kw_vulkan_kernel *kernel, kw_span spirv, kw_kernel_options options) {
    KW_TRY(kw_shader_read(spirv, options.entry, &kernel->shader));
    KW_TRY(set_workgroup_size(kernel, options.workgroup_size));
    KW_TRY(check_against_device(kernel));
    VkResult result = create_layouts(kernel);
    return kw_driver_check(result ? result : create_pipeline(kernel, options.no_cache),
                           "create a Vulkan pipeline");
}

kw_error *kw_vulkan_kernel_create_with(kw_vulkan_device *device, kw_span spirv,
                                       kw_kernel_options options, kw_vulkan_kernel **kernel) {
    *kernel = NULL;
    KW_TRY(kw_vulkan_device_lock(device));
    kw_vulkan_kernel *created = kw_alloc(1, sizeof *created);
    created->device = device;
    kw_error *error = build(created, spirv, options);
    if (error)
        kw_vulkan_kernel_destroy(created);
    else
        *kernel = created;
    return kw_vulkan_device_unlock(device, error);
}

kw_error *kw_vulkan_kernel_create(kw_vulkan_device *device, kw_span spirv, const char *entry,
                                  kw_vulkan_kernel **kernel) {
    return kw_vulkan_kernel_create_with(device, spirv, (kw_kernel_options){entry}, kernel);
}

void kw_vulkan_kernel_destroy(kw_vulkan_kernel *kernel) {
    if (!kernel)
        return;
    kw_vulkan_device *device = kernel->device;
    if (kw_vulkan_device_lock_to_destroy(device)) {
        if (kernel->pipeline)
            kw_error_destroy(kw_vulkan_device_finish(device));
        kw_recorded_lists_forget(device, kernel);
        device->vk.DestroyPipeline(device->handle, kernel->pipeline, NULL);
        device->vk.DestroyPipelineLayout(device->handle, kernel->layout, NULL);
        device->vk.DestroyDescriptorSetLayout(device->handle, kernel->set_layout, NULL);
        kw_vulkan_device_unlock(device, NULL);
    }
    kw_shader_destroy(&kernel->shader);
    free(kernel);
}

bool kw_vulkan_kernel_has_size(const kw_vulkan_kernel *kernel, const uint64_t workgroup_size[3]) {
    const uint32_t *own = kernel->shader.workgroup_size;
    return own[0] == workgroup_size[0] && own[1] == workgroup_size[1] &&
           own[2] == workgroup_size[2];
}

bool kw_vulkan_kernel_writes(const kw_vulkan_kernel *kernel, size_t number) {
    KW_EACH (binding, &kernel->shader.bindings)
        if (binding->number == number)
            return binding->written;
    return false;
}

static kw_error *check_launch(const kw_vulkan_kernel *kernel, const kw_vulkan_launch *launch) {
    static const char *const axes[] = {"workgroups along x", "workgroups along y",
                                       "workgroups along z"};
    const VkPhysicalDeviceLimits *limits = &kernel->device->adapter.base.properties.limits;
    const kw_shader *shader = &kernel->shader;
    for (size_t i = 0; i < 3; i++)
        KW_TRY(
            check_limit(kernel, axes[i], launch->groups[i], limits->maxComputeWorkGroupCount[i]));
    if (launch->constants.size < shader->constants_size)
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "kernel %s takes %" PRIu64 " bytes of push constants, but got %zu",
                               shader->entry, shader->constants_size, launch->constants.size);
    KW_EACH (binding, &shader->bindings) {
        const kw_vulkan_buffer *buffer =
            binding->number < launch->buffer_count ? launch->buffers[binding->number] : NULL;
        if (!buffer || buffer->device != kernel->device)
            return kw_error_create(
                KW_ERROR_ARGUMENT,
                "kernel %s uses binding %u, but got no buffer of its device there", shader->entry,
                binding->number);
        if (kw_whole_words(buffer->size) < binding->least_size)
            return kw_error_create(
                KW_ERROR_ARGUMENT, "kernel %s takes %" PRIu64 " bytes at binding %u, but got %zu",
                shader->entry, binding->least_size, binding->number, buffer->size);
        if (binding->uniform)
            KW_TRY(check_limit(kernel, "bytes in a uniform buffer", buffer->size,
                               limits->maxUniformBufferRange));
    }
    return NULL;
}

kw_error *kw_vulkan_kernel_launch(kw_vulkan_kernel *kernel, const kw_vulkan_launch *launch) {
    KW_TRY(check_launch(kernel, launch));
    KW_TRY(kw_vulkan_device_lock(kernel->device));
    return kw_vulkan_device_unlock(kernel->device, kw_stream_launch(kernel, launch));
}
