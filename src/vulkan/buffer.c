#include "vulkan/buffer.h"

#include "vulkan/device.h"

#include <string.h>

enum { STAGING_ALIGNMENT = 64 };

kw_error *kw_vulkan_buffer_create(kw_vulkan_device *device, size_t size,
                                  kw_vulkan_buffer **buffer) {
    *buffer = NULL;
    KW_TRY(kw_vulkan_device_lock(device));
    return kw_vulkan_device_unlock(device, kw_pool_take(device, size, buffer));
}

void kw_vulkan_buffer_destroy(kw_vulkan_buffer *buffer) {
    if (!buffer || !kw_vulkan_device_lock_to_destroy(buffer->device))
        return;
    kw_pool_release(buffer);
    kw_vulkan_device_unlock(buffer->device, NULL);
}

static kw_error *check_range(const kw_vulkan_buffer *buffer, size_t offset, size_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset)
        return NULL;
    return kw_error_create(KW_ERROR_ARGUMENT,
                           "%zu bytes at offset %zu do not fit in a buffer of %zu bytes", size,
                           offset, buffer->size);
}

static void copy_on_host(kw_vulkan_device *device, void *to, const void *from, size_t size) {
    double start = kw_vulkan_device_clock(device);
    if (size)
        memcpy(to, from, size);
    device->usage.transfer_seconds += kw_vulkan_device_clock(device) - start;
}

static kw_error *copy_staged(kw_buffer_use use, size_t offset, char *data, size_t size) {
    kw_vulkan_device *device = use.buffer->device;
    for (size_t done = 0; done < size; done += KW_BATCH_STAGING) {
        size_t piece = KW_MIN(size - done, KW_BATCH_STAGING);
        const kw_command_needs needs = {KW_COPYING, &use, 1, kw_round_up(piece, STAGING_ALIGNMENT)};
        kw_command_batch *batch;
        KW_TRY(kw_stream_prepare(device, &needs, &batch));
        size_t staged = batch->staged_bytes - needs.staged_bytes;
        VkBuffer staging = batch->staging->handle, buffer = use.buffer->handle;
        if (use.writes) {
            copy_on_host(device, batch->staging->mapped + staged, data + done, piece);
            device->vk.CmdCopyBuffer(batch->commands, staging, buffer, 1,
                                     &(VkBufferCopy){staged, offset + done, piece});
        } else {
            device->vk.CmdCopyBuffer(batch->commands, buffer, staging, 1,
                                     &(VkBufferCopy){offset + done, staged, piece});
            kw_vec_push(&batch->deliveries,
                        (kw_delivery){data + done, batch->staging->mapped + staged, piece});
        }
    }
    return NULL;
}

kw_error *kw_vulkan_buffer_write(kw_vulkan_buffer *buffer, size_t offset, const void *data,
                                 size_t size) {
    kw_vulkan_device *device = buffer->device;
    KW_TRY(check_range(buffer, offset, size));
    KW_TRY(kw_vulkan_device_lock(device));
    device->usage.bytes_to_device += size;
    kw_error *error = NULL;
    if (buffer->mapped && kw_stream_is_done_with(&device->stream, buffer))
        copy_on_host(device, buffer->mapped + offset, data, size);
    else
        error = copy_staged((kw_buffer_use){buffer, .writes = true}, offset, (char *)data, size);
    return kw_vulkan_device_unlock(device, error);
}

kw_error *kw_vulkan_buffer_start_read(kw_vulkan_buffer *buffer, size_t offset, void *data,
                                      size_t size) {
    kw_vulkan_device *device = buffer->device;
    device->usage.bytes_from_device += size;
    if (!buffer->mapped)
        return copy_staged((kw_buffer_use){buffer}, offset, data, size);
    KW_TRY(kw_stream_finish(device));
    copy_on_host(device, data, buffer->mapped + offset, size);
    return NULL;
}

kw_error *kw_vulkan_buffer_finish_reads(kw_vulkan_device *device, kw_error *outcome) {
    kw_error *error = kw_stream_finish(device);
    if (!outcome)
        return error;
    kw_error_destroy(error);
    return outcome;
}

kw_error *kw_vulkan_buffer_read(kw_vulkan_buffer *buffer, size_t offset, void *data, size_t size) {
    kw_vulkan_device *device = buffer->device;
    KW_TRY(check_range(buffer, offset, size));
    KW_TRY(kw_vulkan_device_lock(device));
    kw_error *error = kw_vulkan_buffer_start_read(buffer, offset, data, size);
    return kw_vulkan_device_unlock(device, kw_vulkan_buffer_finish_reads(device, error));
}
