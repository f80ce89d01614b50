#include "vulkan/device.h"

#include "base/clock.h"

static kw_error *open_device(kw_vulkan_device *device, const char *name) {
    kw_adapter *adapter = &device->adapter;
    KW_TRY(kw_driver_open(&device->vk));
    KW_TRY(kw_adapter_find(&device->vk, name, adapter));

    /* Every feature that the device has is enabled, but for those that slow all kernels down. */
    adapter->features.features.robustBufferAccess = VK_FALSE;
    adapter->features12.bufferDeviceAddressCaptureReplay = VK_FALSE;
    adapter->features13.robustImageAccess = VK_FALSE;
    adapter->matrices.features.robust_access = VK_FALSE;
    /* With this alone, a kernel could have no atomics across the device. */
    adapter->features12.vulkanMemoryModel &= adapter->features12.vulkanMemoryModelDeviceScope;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = adapter->queue_family,
                                           .queueCount = 1, .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     &adapter->features,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = adapter->matrices.extension_count,
                                     .ppEnabledExtensionNames = adapter->matrices.extensions};
    VkResult result = device->vk.CreateDevice(adapter->handle, &info, NULL, &device->handle);
    KW_TRY(kw_driver_check(KW_NULL_UNLESS(result, &device->handle), "open the Vulkan device"));
    kw_driver_bind(&device->vk, device->handle);
    kw_stream_open(device);
    return NULL;
}

kw_error *kw_vulkan_device_create(const char *name, kw_vulkan_device **device) {
    *device = kw_alloc(1, sizeof **device);
    (*device)->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    kw_pool_open(&(*device)->pool);
    kw_error *error = open_device(*device, name);
    if (error) {
        kw_vulkan_device_destroy(*device);
        *device = NULL;
    }
    return error;
}

void kw_vulkan_device_destroy(kw_vulkan_device *device) {
    if (!device)
        return;
    if (kw_vulkan_device_lock_to_destroy(device)) {
        if (device->handle) {
            kw_error_destroy(kw_stream_finish(device));
            kw_pool_close(device);
            kw_stream_close(device);
            device->vk.DestroyDevice(device->handle, NULL);
        }
        kw_driver_close(&device->vk);
        kw_vulkan_device_unlock(device, NULL);
    }
    free(device);
}

kw_error *kw_vulkan_device_lock(kw_vulkan_device *device) {
    KW_TRY(kw_driver_check_process());
    pthread_mutex_lock(&device->lock);
    kw_error *error = kw_driver_check(device->broken, "use the Vulkan device");
    return error ? kw_vulkan_device_unlock(device, error) : NULL;
}

bool kw_vulkan_device_lock_to_destroy(kw_vulkan_device *device) {
    kw_error *error = kw_driver_check_process();
    bool usable = !error;
    kw_error_destroy(error);
    return usable && pthread_mutex_lock(&device->lock) == 0;
}

double kw_vulkan_device_clock(const kw_vulkan_device *device) {
    return device->timed ? (double)kw_clock_ns() * 1e-9 : 0;
}

void kw_vulkan_device_copy(kw_vulkan_device *device, void *to, const void *from, size_t size) {
    double start = kw_vulkan_device_clock(device);
    if (size)
        memcpy(to, from, size);
    device->usage.transfer_seconds += kw_vulkan_device_clock(device) - start;
}

const kw_device_info *kw_vulkan_device_info(const kw_vulkan_device *device) {
    return &device->adapter.info;
}

kw_device_usage kw_vulkan_device_read_usage(kw_vulkan_device *device) {
    pthread_mutex_lock(&device->lock);
    kw_device_usage usage = device->usage;
    pthread_mutex_unlock(&device->lock);
    return usage;
}

void kw_vulkan_device_take_times(kw_vulkan_device *device, bool take) {
    pthread_mutex_lock(&device->lock);
    device->timed = take;
    pthread_mutex_unlock(&device->lock);
}

kw_error *kw_vulkan_device_finish(kw_vulkan_device *device) {
    KW_TRY(kw_vulkan_device_lock(device));
    return kw_vulkan_device_unlock(device, kw_stream_finish(device));
}
