#include "vulkan/buffer.h"

#include "vulkan/device.h"

kw_error *kw_vulkan_buffer_create(kw_vulkan_device *device, size_t size,
                                  kw_vulkan_buffer **buffer) {
    *buffer = NULL;
    KW_TRY(kw_vulkan_device_lock(device));
    return kw_vulkan_device_unlock(device, kw_pool_take(device, size, KW_TRANSIENT, buffer));
}

void kw_vulkan_buffer_destroy(kw_vulkan_buffer *buffer) {
    if (!buffer || !kw_vulkan_device_lock_to_destroy(buffer->device))
        return;
    kw_vulkan_device *device = buffer->device;
    kw_pool_release(buffer);
    kw_vulkan_device_unlock(device, NULL);
}

static kw_error *check_range(const kw_vulkan_buffer *buffer, size_t offset, size_t size) {
    if (offset <= buffer->size && size <= buffer->size - offset)
        return NULL;
    return kw_error_create(KW_ERROR_ARGUMENT,
                           "%zu bytes at offset %zu do not fit in a buffer of %zu bytes", size,
                           offset, buffer->size);
}

kw_error *kw_vulkan_buffer_write(kw_vulkan_buffer *buffer, size_t offset, const void *data,
                                 size_t size) {
    kw_vulkan_device *device = buffer->device;
    KW_TRY(check_range(buffer, offset, size));
    KW_TRY(kw_vulkan_device_lock(device));
    device->usage.bytes_to_device += size;
    kw_error *error = NULL;
    if (buffer->mapped && kw_stream_is_done_with(&device->stream, buffer))
        kw_vulkan_device_copy(device, buffer->mapped + offset, data, size);
    else
        error = kw_stream_copy(buffer, offset, (char *)data, size, true);
    return kw_vulkan_device_unlock(device, error);
}

kw_error *kw_vulkan_buffer_start_read(kw_vulkan_buffer *buffer, size_t offset, void *data,
                                      size_t size) {
    kw_vulkan_device *device = buffer->device;
    device->usage.bytes_from_device += size;
    if (!buffer->mapped)
        return kw_stream_copy(buffer, offset, data, size, false);
    KW_TRY(kw_stream_finish(device));
    kw_vulkan_device_copy(device, data, buffer->mapped + offset, size);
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
