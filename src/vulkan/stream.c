#include "base/clock.h"
#include "vulkan/kernel.h"

#include <sched.h>

enum { POLLING_NS = 200000, STAGING_ALIGNMENT = 64 };

/* The `last_batch` of a buffer that the list of launches uses. */
#define UNDECIDED UINT64_MAX

_Static_assert(KW_BATCH_COUNT *(KW_BATCH_RECORDINGS + 2) < KW_MOST_RECORDINGS,
               "the oldest recording must not be pending");

void kw_stream_open(kw_vulkan_device *device) {
    device->stream.filling = 1;
    device->vk.GetDeviceQueue(device->handle, device->adapter.queue_family, 0,
                              &device->stream.queue);
}

void kw_stream_close(kw_vulkan_device *device) {
    for (size_t i = 0; i < KW_BATCH_COUNT; i++) {
        kw_command_batch *batch = &device->stream.batches[i];
        device->vk.DestroyFence(device->handle, batch->done, NULL);
        if (batch->staging)
            kw_pool_destroy_buffer(batch->staging);
        kw_vec_destroy(&batch->recordings);
        kw_vec_destroy(&batch->deliveries);
        kw_vec_destroy(&batch->estimates);
    }
    kw_text_destroy(&device->stream.launches.constants);
    kw_recorded_lists_close(device);
}

static kw_command_batch *batch_numbered(kw_stream *stream, uint64_t number) {
    return &stream->batches[number % KW_BATCH_COUNT];
}

static kw_command_batch *current_batch(kw_stream *stream) {
    return batch_numbered(stream, stream->filling);
}

/* A failure here drops commands that callers believe are done, so it breaks the device. */
static kw_error *check(kw_vulkan_device *device, VkResult result) {
    if (result < VK_SUCCESS) {
        device->broken = result;
        device->vk.DeviceWaitIdle(device->handle); /* so that what they used can be destroyed */
    }
    return kw_driver_check(result, "run commands on the Vulkan device");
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

/* The time is only a bound if the host did not have to wait, or if a kernel ran for the first time,
 * which is when some drivers compile it. */
static void correct_estimates(kw_stream *stream, const kw_command_batch *batch, bool waited) {
    uint64_t began = KW_MAX(batch->submitted_at, stream->finished_at);
    stream->finished_at = kw_clock_ns();
    bool is_exact = waited;
    KW_EACH (estimate, &batch->estimates)
        is_exact &= estimate->kernel->has_run;
    KW_EACH (estimate, &batch->estimates) {
        double ratio = (double)(stream->finished_at - began) / batch->expected_ns;
        if (is_exact || ratio < 1)
            estimate->kernel->ns_per_group = estimate->ns_per_group * ratio;
        estimate->kernel->has_run = true;
    }
}

/* Waits for the oldest batch that is under way, and leaves it empty. */
static kw_error *retire(kw_vulkan_device *device) {
    kw_command_batch *batch = batch_numbered(&device->stream, device->stream.finished + 1);
    bool waited = false;
    KW_TRY(check(device, await(device, batch->done, &waited)));
    correct_estimates(&device->stream, batch, waited);
    KW_EACH (recording, &batch->recordings)
        KW_TRY(check(device, kw_recorded_list_retire(device, *recording)));
    if (batch->deliveries.count)
        KW_TRY(check(device, kw_pool_sync_staging(batch->staging, batch->staged_bytes, false)));
    KW_EACH (delivery, &batch->deliveries)
        kw_vulkan_device_copy(device, delivery->to, delivery->from, delivery->size);

    batch->recordings.count = batch->deliveries.count = batch->estimates.count = 0;
    batch->staged_bytes = 0;
    batch->expected_ns = 0;
    device->stream.finished++;
    return check(device, device->vk.ResetFences(device->handle, 1, &batch->done));
}

/* Moves a list's commands to the current batch. */
static kw_error *append(kw_vulkan_device *device, kw_command_list *list) {
    if (!list->command_count)
        return NULL;
    double start = kw_vulkan_device_clock(device);
    kw_recorded_list *recording;
    KW_TRY(check(device, kw_recorded_list_take(device, list, &recording)));
    kw_vec_push(&current_batch(&device->stream)->recordings, recording);
    list->command_count = list->use_count = list->constants.size = 0;
    device->usage.submit_seconds += kw_vulkan_device_clock(device) - start;
    return NULL;
}

/* The list of launches stays as it is. */
static kw_error *submit(kw_vulkan_device *device) {
    kw_stream *stream = &device->stream;
    kw_command_batch *batch = current_batch(stream);
    KW_TRY(append(device, &stream->copies));
    if (!batch->recordings.count)
        return NULL;
    double start = kw_vulkan_device_clock(device);
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (!batch->done)
        KW_TRY(check(device, KW_CREATE(device, Fence, &fence, &batch->done)));
    if (batch->staged_bytes)
        KW_TRY(check(device, kw_pool_sync_staging(batch->staging, batch->staged_bytes, true)));
    VkCommandBuffer commands[batch->recordings.count];
    for (size_t i = 0; i < KW_COUNT(commands); i++)
        commands[i] = batch->recordings.items[i]->commands;
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = KW_COUNT(commands),
                               .pCommandBuffers = commands};
    batch->submitted_at = kw_clock_ns();
    KW_TRY(check(device, device->vk.QueueSubmit(stream->queue, 1, &info, batch->done)));
    device->usage.submits++;
    device->usage.submit_seconds += kw_vulkan_device_clock(device) - start;
    stream->filling++;
    return stream->filling - stream->finished > KW_BATCH_COUNT ? retire(device) : NULL;
}

static double groups_of(const kw_device_command *launch) {
    return (double)(launch->groups[0] * launch->groups[1] * launch->groups[2]);
}

/* Kernels that have not been timed fill a batch with one list. */
static double expected_ns(const kw_device_command *launches, size_t count) {
    double total = 0;
    for (const kw_device_command *launch = launches; launch < launches + count; launch++)
        total += launch->kernel->ns_per_group ? launch->kernel->ns_per_group * groups_of(launch)
                                              : (double)KW_BATCH_NS / KW_LIST_COMMANDS;
    return total;
}

static kw_error *close_launches(kw_vulkan_device *device) {
    kw_stream *stream = &device->stream;
    kw_command_list *list = &stream->launches;
    if (!list->command_count)
        return NULL;
    kw_command_batch *batch = current_batch(stream);
    double total = batch->expected_ns + expected_ns(list->commands, list->command_count);
    if (batch->recordings.count >= KW_BATCH_RECORDINGS ||
        (batch->estimates.count && total > KW_BATCH_NS))
        KW_TRY(submit(device));

    batch = current_batch(stream);
    for (const kw_device_command *launch = list->commands;
         launch < list->commands + list->command_count; launch++) {
        double ns = expected_ns(launch, 1);
        batch->expected_ns += ns;
        kw_vec_push(&batch->estimates, (kw_launch_cost){launch->kernel, ns / groups_of(launch)});
    }
    for (size_t i = 0; i < list->use_count; i++)
        list->uses[i].buffer->last_batch = stream->filling;
    KW_TRY(append(device, &stream->copies));
    return append(device, list);
}

static bool has_room(const kw_command_list *list, const kw_device_command *launch) {
    return list->command_count < KW_LIST_COMMANDS &&
           list->use_count + launch->kernel->shader.bindings.count <= KW_LIST_USES &&
           expected_ns(list->commands, list->command_count) + expected_ns(launch, 1) <= KW_BATCH_NS;
}

kw_error *kw_stream_launch(kw_vulkan_kernel *kernel, const kw_vulkan_launch *launch) {
    kw_vulkan_device *device = kernel->device;
    kw_command_list *list = &device->stream.launches;
    const kw_device_command command = {
        kernel, .groups = {launch->groups[0], launch->groups[1], launch->groups[2]}};
    if (!groups_of(&command))
        return NULL;
    if (!has_room(list, &command))
        KW_TRY(close_launches(device));
    list->commands[list->command_count++] = command;
    KW_EACH (binding, &kernel->shader.bindings) {
        kw_vulkan_buffer *buffer = launch->buffers[binding->number];
        buffer->last_batch = UNDECIDED;
        /* A range cannot be empty, and a kernel without 8-bit storage reads bytes by the word. */
        list->uses[list->use_count++] =
            (kw_buffer_use){buffer, kw_whole_words(KW_MAX(buffer->size, 1)), binding->written};
    }
    size_t size = kernel->shader.constants_size;
    kw_text_append(&list->constants, launch->constants.data, size);
    kw_text_append(&list->constants, "\0\0\0", kw_whole_words(size) - size);
    device->usage.launches++;
    return NULL;
}

static kw_error *copy_piece(kw_vulkan_buffer *buffer, size_t offset, char *data, size_t size,
                            bool to_device) {
    kw_vulkan_device *device = buffer->device;
    kw_stream *stream = &device->stream;
    kw_command_list *list = &stream->copies;
    if (list->command_count == KW_LIST_COMMANDS)
        KW_TRY(append(device, list));
    if (current_batch(stream)->recordings.count >= KW_BATCH_RECORDINGS ||
        current_batch(stream)->staged_bytes + size > KW_BATCH_STAGING)
        KW_TRY(submit(device));
    kw_command_batch *batch = current_batch(stream);
    if (!batch->staging)
        KW_TRY(kw_pool_create_staging(device, KW_BATCH_STAGING, &batch->staging));

    size_t staged = batch->staged_bytes;
    batch->staged_bytes += kw_round_up(size, STAGING_ALIGNMENT);
    if (to_device)
        kw_vulkan_device_copy(device, batch->staging->mapped + staged, data, size);
    else
        kw_vec_push(&batch->deliveries, (kw_delivery){data, batch->staging->mapped + staged, size});
    const VkBufferCopy region = {to_device ? staged : offset, to_device ? offset : staged, size};
    list->commands[list->command_count++] =
        (kw_device_command){NULL, batch->staging, .region = region};
    list->uses[list->use_count++] = (kw_buffer_use){buffer, .writes = to_device};
    buffer->last_batch = stream->filling;
    return NULL;
}

kw_error *kw_stream_copy(kw_vulkan_buffer *buffer, size_t offset, char *data, size_t size,
                         bool to_device) {
    if (buffer->last_batch == UNDECIDED)
        KW_TRY(close_launches(buffer->device));
    for (size_t done = 0; done < size; done += KW_BATCH_STAGING)
        KW_TRY(copy_piece(buffer, offset + done, data + done, KW_MIN(size - done, KW_BATCH_STAGING),
                          to_device));
    return NULL;
}

kw_error *kw_stream_finish(kw_vulkan_device *device) {
    kw_stream *stream = &device->stream;
    KW_TRY(check(device, device->broken));
    KW_TRY(close_launches(device));
    KW_TRY(submit(device));
    while (stream->finished + 1 < stream->filling)
        KW_TRY(retire(device));
    /* The next call begins with the same staging memory as this one, and so has the same copies. */
    stream->finished = kw_round_up(stream->finished, KW_BATCH_COUNT);
    stream->filling = stream->finished + 1;
    return NULL;
}
