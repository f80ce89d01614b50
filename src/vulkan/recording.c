#include "vulkan/kernel.h"

#define WORK_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define READS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT)

enum { BEGAN, ENDED, TIMESTAMP_COUNT };

/* Makes what the recording has not needed before. */
static VkResult equip(kw_vulkan_device *device, kw_recorded_list *recording) {
    VkCommandPool *pool = &device->recordings.pool;
    const VkCommandPoolCreateInfo resettable = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                .flags =
                                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                                .queueFamilyIndex = device->adapter.queue_family};
    VkResult result = *pool ? VK_SUCCESS : KW_CREATE(device, CommandPool, &resettable, pool);

    const VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  .commandPool = *pool, .commandBufferCount = 1};
    if (!result && !recording->commands)
        result = device->vk.AllocateCommandBuffers(device->handle, &commands, &recording->commands);

    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, KW_LIST_USES},
                                          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, KW_LIST_USES}};
    const VkDescriptorPoolCreateInfo descriptors = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = KW_LIST_COMMANDS,
        .poolSizeCount = KW_COUNT(sizes), .pPoolSizes = sizes};
    if (!result && !recording->copies && !recording->descriptors)
        result = KW_CREATE(device, DescriptorPool, &descriptors, &recording->descriptors);

    const VkQueryPoolCreateInfo queries = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                           .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                           .queryCount = TIMESTAMP_COUNT};
    if (!result && recording->timed && !recording->timestamps)
        result = KW_CREATE(device, QueryPool, &queries, &recording->timestamps);
    return result;
}

static void erase(const kw_vulkan_device *device, kw_recorded_list *recording) {
    if (recording->commands)
        device->vk.ResetCommandBuffer(recording->commands, 0);
    if (recording->descriptors)
        device->vk.ResetDescriptorPool(device->handle, recording->descriptors, 0);
    recording->key = (kw_key){0};
    recording->last_taken = recording->barriers = recording->objects.count = 0;
}

static void record_barrier(const kw_vulkan_device *device, const kw_recorded_list *recording,
                           VkPipelineStageFlags next_stages, VkAccessFlags next_access) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = WRITES,
                                     .dstAccessMask = next_access};
    device->vk.CmdPipelineBarrier(recording->commands, WORK_STAGES, next_stages, 0, 1, &barrier, 0,
                                  NULL, 0, NULL);
}

static void record_time(const kw_vulkan_device *device, const kw_recorded_list *recording,
                        uint32_t number) {
    if (!recording->timed)
        return;
    if (number == BEGAN)
        device->vk.CmdResetQueryPool(recording->commands, recording->timestamps, 0,
                                     TIMESTAMP_COUNT);
    device->vk.CmdWriteTimestamp(recording->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 recording->timestamps, number);
}

static void record_copy(const kw_vulkan_device *device, const kw_recorded_list *recording,
                        const kw_device_command *copy, const kw_buffer_use *use) {
    VkBuffer staging = copy->staging->handle, other = use->buffer->handle;
    device->vk.CmdCopyBuffer(recording->commands, use->writes ? staging : other,
                             use->writes ? other : staging, 1, &copy->region);
}

static VkResult record_bindings(const kw_vulkan_kernel *kernel, const kw_recorded_list *recording,
                                const kw_buffer_use *uses) {
    const kw_vulkan_device *device = kernel->device;
    size_t count = kernel->shader.bindings.count;
    if (!count)
        return VK_SUCCESS;
    const VkDescriptorSetAllocateInfo info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = recording->descriptors,
        .descriptorSetCount = 1, .pSetLayouts = &kernel->set_layout};
    VkDescriptorSet set;
    VkResult result = device->vk.AllocateDescriptorSets(device->handle, &info, &set);
    if (result)
        return result;

    VkDescriptorBufferInfo ranges[KW_MAX_BINDINGS];
    VkWriteDescriptorSet writes[KW_MAX_BINDINGS];
    for (size_t i = 0; i < count; i++) {
        const kw_binding *binding = &kernel->shader.bindings.items[i];
        ranges[i] = (VkDescriptorBufferInfo){uses[i].buffer->handle, 0, uses[i].size};
        writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = set,
                                           .dstBinding = binding->number,
                                           .descriptorCount = 1,
                                           .descriptorType = kw_descriptor_type(binding),
                                           .pBufferInfo = &ranges[i]};
    }
    device->vk.UpdateDescriptorSets(device->handle, count, writes, 0, NULL);
    device->vk.CmdBindDescriptorSets(recording->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                     kernel->layout, 0, 1, &set, 0, NULL);
    return VK_SUCCESS;
}

/* Moves `constants` past the launch's own. */
static VkResult record_launch(const kw_recorded_list *recording, const kw_device_command *launch,
                              const kw_buffer_use *uses, const char **constants) {
    const kw_vulkan_kernel *kernel = launch->kernel;
    const kw_driver *vk = &kernel->device->vk;
    vk->CmdBindPipeline(recording->commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
    VkResult result = record_bindings(kernel, recording, uses);
    if (result)
        return result;
    size_t size = kw_whole_words(kernel->shader.constants_size);
    if (size) {
        vk->CmdPushConstants(recording->commands, kernel->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             size, *constants);
        *constants += size;
    }
    vk->CmdDispatch(recording->commands, launch->groups[0], launch->groups[1], launch->groups[2]);
    return VK_SUCCESS;
}

/* Whether one of `count` uses conflicts with any from `earliest` up to them. */
static bool conflict(const kw_buffer_use *earliest, const kw_buffer_use *uses, size_t count) {
    for (const kw_buffer_use *earlier = earliest; earlier < uses; earlier++)
        for (const kw_buffer_use *use = uses; use < uses + count; use++)
            if (use->buffer == earlier->buffer && (use->writes || earlier->writes))
                return true;
    return false;
}

static VkResult record_commands(const kw_vulkan_device *device, kw_recorded_list *recording,
                                const kw_command_list *list) {
    const kw_buffer_use *uses = list->uses, *since_barrier = uses;
    const char *constants = list->constants.data;
    VkResult result = VK_SUCCESS;
    for (size_t i = 0; !result && i < list->command_count; i++) {
        const kw_device_command *command = &list->commands[i];
        size_t count = command->kernel ? command->kernel->shader.bindings.count : 1;
        if (conflict(since_barrier, uses, count)) {
            record_barrier(device, recording, WORK_STAGES, READS | WRITES);
            recording->barriers++;
            since_barrier = uses;
        }
        if (command->kernel)
            result = record_launch(recording, command, uses, &constants);
        else
            record_copy(device, recording, command, uses);
        kw_vec_push(&recording->objects,
                    command->kernel ? (const void *)command->kernel : command->staging);
        while (count--)
            kw_vec_push(&recording->objects, uses++->buffer);
    }
    return result;
}

static VkResult record(kw_vulkan_device *device, kw_recorded_list *recording,
                       const kw_command_list *list) {
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkResult result = equip(device, recording);
    if (result || (result = device->vk.BeginCommandBuffer(recording->commands, &info)))
        return result;
    record_time(device, recording, BEGAN);
    if ((result = record_commands(device, recording, list)))
        return result;
    record_time(device, recording, ENDED);
    record_barrier(device, recording, WORK_STAGES | VK_PIPELINE_STAGE_HOST_BIT,
                   READS | WRITES | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    return device->vk.EndCommandBuffer(recording->commands);
}

static kw_key key_of(const kw_command_list *list, bool timed) {
    const kw_span parts[] = {
        {(const char *)list->commands, list->command_count * sizeof *list->commands},
        {(const char *)list->uses, list->use_count * sizeof *list->uses},
        kw_text_span(&list->constants)};
    kw_key key = {timed};
    for (size_t i = 0; i < KW_COUNT(parts); i++)
        key = kw_key_of_bytes(parts[i], key);
    return key;
}

/* One of this key, or else the best to record over. Some drivers are slow with a command buffer
 * that may be pending twice, so a list that comes again so soon gets a second. */
static kw_recorded_list *find(kw_recorded_lists *all, kw_key key) {
    kw_recorded_list *oldest = all->items;
    KW_EACH (recording, all) {
        if (!recording->pending && kw_key_equal(recording->key, key))
            return recording;
        if (recording->last_taken < oldest->last_taken)
            oldest = recording;
    }
    bool is_full = all->count == KW_MOST_RECORDINGS;
    return is_full || (all->count && !oldest->last_taken) ? oldest : &all->items[all->count++];
}

VkResult kw_recorded_list_take(kw_vulkan_device *device, const kw_command_list *list,
                               kw_recorded_list **taken) {
    bool timed = device->timed && device->adapter.timestamp_bits;
    kw_key key = key_of(list, timed);
    kw_recorded_list *recording = *taken = find(&device->recordings, key);
    if (!kw_key_equal(recording->key, key)) {
        erase(device, recording);
        recording->timed = timed;
        recording->copies = !list->commands[0].kernel;
        VkResult result = record(device, recording, list);
        if (result)
            return result;
        recording->key = key;
        device->usage.recordings += !recording->copies;
    }
    recording->pending = true;
    recording->last_taken = ++device->recordings.clock;
    device->usage.barriers += recording->barriers;
    return VK_SUCCESS;
}

VkResult kw_recorded_list_retire(kw_vulkan_device *device, kw_recorded_list *recording) {
    recording->pending = false;
    if (!recording->timed)
        return VK_SUCCESS;
    uint64_t ticks[TIMESTAMP_COUNT];
    VkResult result = device->vk.GetQueryPoolResults(
        device->handle, recording->timestamps, 0, TIMESTAMP_COUNT, sizeof ticks, ticks,
        sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    if (result)
        return result;
    uint64_t valid = UINT64_MAX >> (64 - device->adapter.timestamp_bits);
    double tick = device->adapter.base.properties.limits.timestampPeriod * 1e-9;
    double *total =
        recording->copies ? &device->usage.transfer_seconds : &device->usage.device_seconds;
    *total += (double)((ticks[ENDED] - ticks[BEGAN]) & valid) * tick;
    return VK_SUCCESS;
}

void kw_recorded_lists_forget(kw_vulkan_device *device, const void *object) {
    KW_EACH (recording, &device->recordings)
        for (size_t i = 0; i < recording->objects.count; i++)
            if (recording->objects.items[i] == object)
                erase(device, recording);
}

void kw_recorded_lists_close(kw_vulkan_device *device) {
    device->vk.DestroyCommandPool(device->handle, device->recordings.pool, NULL);
    KW_EACH (recording, &device->recordings) {
        device->vk.DestroyDescriptorPool(device->handle, recording->descriptors, NULL);
        device->vk.DestroyQueryPool(device->handle, recording->timestamps, NULL);
        kw_vec_destroy(&recording->objects);
    }
}
