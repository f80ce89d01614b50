#include "vulkan/device.h"

#include "base/clock.h"

#include <sched.h>
#include <string.h>

enum { BATCH_BINDINGS = 8 * KW_BATCH_COMMANDS, BATCH_TIMESTAMPS = KW_BATCH_COMMANDS + 1 };
enum { POLLING_NS = 200000 };
enum { UNTIMED_LAUNCHES = 16 }; /* that fill a batch */

#define WORK_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define READS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT)

static VkResult open_batch(kw_vulkan_device *device, kw_command_batch *batch) {
    const kw_driver *vk = &device->vk;
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = device->adapter.queue_family};
    VkResult result = KW_CREATE(device, CommandPool, &pool, &batch->command_pool);

    const VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  .commandPool = batch->command_pool,
                                                  .commandBufferCount = 1};
    if (!result)
        result = vk->AllocateCommandBuffers(device->handle, &commands, &batch->commands);

    const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, BATCH_BINDINGS},
                                          {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, BATCH_BINDINGS}};
    const VkDescriptorPoolCreateInfo descriptors = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = KW_BATCH_COMMANDS,
        .poolSizeCount = KW_COUNT(sizes), .pPoolSizes = sizes};
    if (!result)
        result = KW_CREATE(device, DescriptorPool, &descriptors, &batch->descriptors);

    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (!result)
        result = KW_CREATE(device, Fence, &fence, &batch->done);

    const VkQueryPoolCreateInfo queries = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                           .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                           .queryCount = BATCH_TIMESTAMPS};
    return result ? result : KW_CREATE(device, QueryPool, &queries, &batch->timestamps);
}

kw_error *kw_stream_open(kw_vulkan_device *device) {
    kw_stream *stream = &device->stream;
    stream->recording = stream->epoch = 1;
    device->vk.GetDeviceQueue(device->handle, device->adapter.queue_family, 0, &stream->queue);
    for (size_t i = 0; i < KW_BATCH_COUNT; i++)
        KW_TRY(kw_driver_check(open_batch(device, &stream->batches[i]), "open the Vulkan device"));
    return NULL;
}

void kw_stream_close(kw_vulkan_device *device) {
    for (size_t i = 0; i < KW_BATCH_COUNT; i++) {
        kw_command_batch *batch = &device->stream.batches[i];
        device->vk.DestroyCommandPool(device->handle, batch->command_pool, NULL);
        device->vk.DestroyDescriptorPool(device->handle, batch->descriptors, NULL);
        device->vk.DestroyFence(device->handle, batch->done, NULL);
        device->vk.DestroyQueryPool(device->handle, batch->timestamps, NULL);
        if (batch->staging)
            kw_pool_destroy_buffer(batch->staging);
        kw_vec_destroy(&batch->deliveries);
        kw_vec_destroy(&batch->estimates);
        kw_vec_destroy(&batch->activities);
    }
}

static kw_command_batch *batch_numbered(kw_stream *stream, uint64_t number) {
    return &stream->batches[number % KW_BATCH_COUNT];
}

/* A failure here drops commands that callers believe are done, so it breaks the device. */
static kw_error *check(kw_vulkan_device *device, VkResult result) {
    if (result < VK_SUCCESS) {
        device->broken = result;
        device->vk.DeviceWaitIdle(device->handle); /* so that what they used can be destroyed */
    }
    return kw_driver_check(result, "run commands on the Vulkan device");
}

static void record_barrier(kw_vulkan_device *device, const kw_command_batch *batch,
                           VkPipelineStageFlags next_stages, VkAccessFlags next_access) {
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = WRITES,
                                     .dstAccessMask = next_access};
    device->vk.CmdPipelineBarrier(batch->commands, WORK_STAGES, next_stages, 0, 1, &barrier, 0,
                                  NULL, 0, NULL);
    device->stream.epoch++;
}

static void record_activity(kw_vulkan_device *device, kw_command_batch *batch,
                            kw_activity activity) {
    size_t count = batch->activities.count;
    if (!batch->timed || (count && batch->activities.items[count - 1] == activity))
        return;
    device->vk.CmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                 batch->timestamps, count);
    kw_vec_push(&batch->activities, activity);
}

static VkResult add_up_times(kw_vulkan_device *device, const kw_command_batch *batch) {
    uint64_t ticks[BATCH_TIMESTAMPS];
    VkResult result = device->vk.GetQueryPoolResults(
        device->handle, batch->timestamps, 0, batch->activities.count, sizeof ticks, ticks,
        sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    uint64_t valid = UINT64_MAX >> (64 - device->adapter.timestamp_bits);
    double tick = device->adapter.base.properties.limits.timestampPeriod * 1e-9;
    for (size_t i = 1; !result && i < batch->activities.count; i++) {
        bool copying = batch->activities.items[i - 1] == KW_COPYING;
        double *total = copying ? &device->usage.transfer_seconds : &device->usage.device_seconds;
        *total += (double)((ticks[i] - ticks[i - 1]) & valid) * tick;
    }
    return result;
}

/* A core takes longer to wake than a short batch takes to run, so the wait starts awake. */
static VkResult await(const kw_vulkan_device *device, VkFence fence, bool *waited) {
    for (uint64_t end = kw_clock_ns() + POLLING_NS;; sched_yield()) {
        uint64_t patience = kw_clock_ns() < end ? 0 : UINT64_MAX;
        VkResult result = device->vk.WaitForFences(device->handle, 1, &fence, VK_TRUE, patience);
        if (result != VK_TIMEOUT)
            return result;
        *waited = true;
    }
}

/* If the host did not have to wait, it knows only that the batch took no longer than this. */
static void correct_estimates(kw_stream *stream, const kw_command_batch *batch, bool waited) {
    uint64_t began = KW_MAX(batch->submitted_at, stream->finished_at);
    stream->finished_at = kw_clock_ns();
    KW_EACH (estimate, &batch->estimates) {
        double ratio = (double)(stream->finished_at - began) / batch->expected_ns;
        if (waited || ratio < 1)
            *estimate->kept = estimate->ns_per_group * ratio;
    }
}

/* Waits for the oldest batch that is under way, and leaves it empty. */
static kw_error *retire(kw_vulkan_device *device) {
    const kw_driver *vk = &device->vk;
    kw_command_batch *batch = batch_numbered(&device->stream, device->stream.finished + 1);
    bool waited = false;
    KW_TRY(check(device, await(device, batch->done, &waited)));
    correct_estimates(&device->stream, batch, waited);
    if (batch->timed)
        KW_TRY(check(device, add_up_times(device, batch)));

    double start = kw_vulkan_device_clock(device);
    if (batch->deliveries.count)
        KW_TRY(check(device, kw_pool_sync_staging(batch->staging, batch->staged_bytes, false)));
    KW_EACH (delivery, &batch->deliveries)
        memcpy(delivery->to, delivery->from, delivery->size);
    device->usage.transfer_seconds += kw_vulkan_device_clock(device) - start;

    batch->command_count = batch->binding_count = batch->staged_bytes = 0;
    batch->deliveries.count = batch->estimates.count = batch->activities.count = 0;
    batch->expected_ns = 0;
    batch->bound = VK_NULL_HANDLE;
    device->stream.finished++;
    KW_TRY(check(device, vk->ResetFences(device->handle, 1, &batch->done)));
    KW_TRY(check(device, vk->ResetCommandPool(device->handle, batch->command_pool, 0)));
    return check(device, vk->ResetDescriptorPool(device->handle, batch->descriptors, 0));
}

static kw_error *submit(kw_vulkan_device *device) {
    kw_stream *stream = &device->stream;
    kw_command_batch *batch = batch_numbered(stream, stream->recording);
    if (!batch->command_count)
        return NULL;
    double start = kw_vulkan_device_clock(device);
    record_activity(device, batch, KW_IDLE);
    record_barrier(device, batch, WORK_STAGES | VK_PIPELINE_STAGE_HOST_BIT,
                   READS | WRITES | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    KW_TRY(check(device, device->vk.EndCommandBuffer(batch->commands)));
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &batch->commands};
    if (batch->staged_bytes)
        KW_TRY(check(device, kw_pool_sync_staging(batch->staging, batch->staged_bytes, true)));
    batch->submitted_at = kw_clock_ns();
    KW_TRY(check(device, device->vk.QueueSubmit(stream->queue, 1, &info, batch->done)));
    device->usage.submits++;
    device->usage.submit_seconds += kw_vulkan_device_clock(device) - start;
    stream->recording++;
    return stream->recording - stream->finished > KW_BATCH_COUNT ? retire(device) : NULL;
}

kw_error *kw_stream_finish(kw_vulkan_device *device) {
    KW_TRY(check(device, device->broken));
    KW_TRY(submit(device));
    while (device->stream.finished + 1 < device->stream.recording)
        KW_TRY(retire(device));
    return NULL;
}

static kw_error *begin(kw_vulkan_device *device, kw_command_batch *batch) {
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                           .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    KW_TRY(check(device, device->vk.BeginCommandBuffer(batch->commands, &info)));
    batch->timed = device->timed && device->adapter.timestamp_bits;
    if (batch->timed)
        device->vk.CmdResetQueryPool(batch->commands, batch->timestamps, 0, BATCH_TIMESTAMPS);
    return NULL;
}

static double expected_ns(const kw_command_needs *needs) {
    if (!needs->groups)
        return 0;
    return *needs->ns_per_group ? *needs->ns_per_group * needs->groups
                                : (double)KW_BATCH_NS / UNTIMED_LAUNCHES;
}

static bool has_room(const kw_command_batch *batch, const kw_command_needs *needs) {
    bool has_time = !batch->estimates.count || !needs->groups ||
                    batch->expected_ns + expected_ns(needs) <= KW_BATCH_NS;
    return has_time && batch->command_count < KW_BATCH_COMMANDS &&
           batch->binding_count + needs->use_count <= BATCH_BINDINGS &&
           batch->staged_bytes + needs->staged_bytes <= KW_BATCH_STAGING;
}

static bool conflicts(const kw_command_needs *needs, uint64_t epoch) {
    for (const kw_buffer_use *use = needs->uses; use < needs->uses + needs->use_count; use++)
        if (use->buffer->last_write == epoch || (use->writes && use->buffer->last_read == epoch))
            return true;
    return false;
}

kw_error *kw_stream_prepare(kw_vulkan_device *device, const kw_command_needs *needs,
                            kw_command_batch **prepared) {
    kw_stream *stream = &device->stream;
    if (!has_room(batch_numbered(stream, stream->recording), needs))
        KW_TRY(submit(device));
    kw_command_batch *batch = *prepared = batch_numbered(stream, stream->recording);
    if (needs->staged_bytes && !batch->staging)
        KW_TRY(kw_pool_create_staging(device, KW_BATCH_STAGING, &batch->staging));
    if (!batch->command_count)
        KW_TRY(begin(device, batch));
    batch->command_count++;
    batch->binding_count += needs->use_count;
    batch->staged_bytes += needs->staged_bytes;
    batch->expected_ns += expected_ns(needs);
    if (needs->groups)
        kw_vec_push(&batch->estimates,
                    (kw_launch_cost){expected_ns(needs) / needs->groups, needs->ns_per_group});

    if (conflicts(needs, stream->epoch)) {
        record_barrier(device, batch, WORK_STAGES, READS | WRITES);
        device->usage.barriers++;
    }
    for (const kw_buffer_use *use = needs->uses; use < needs->uses + needs->use_count; use++) {
        *(use->writes ? &use->buffer->last_write : &use->buffer->last_read) = stream->epoch;
        use->buffer->last_batch = stream->recording;
    }
    record_activity(device, batch, needs->activity);
    return NULL;
}
