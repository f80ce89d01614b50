#include "vulkan/offload/shared.h"

#include "vulkan/device.h"

#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static KW_VEC(kw_vulkan_device *) opened;
static bool taking_times;

static bool answers_to(const kw_vulkan_device *device, const char *name) {
    const kw_device_info *info = &device->adapter.info;
    char numbered[32];
    snprintf(numbered, sizeof numbered, "vulkan:%u", info->index);
    return !name || strcmp(name, "vulkan") == 0 ? info->preferred : strcmp(name, numbered) == 0;
}

kw_error *kw_shared_device(const char *name, kw_vulkan_device **device) {
    KW_TRY(kw_driver_check_process());
    pthread_mutex_lock(&lock);
    *device = NULL;
    KW_EACH (candidate, &opened)
        if (answers_to(*candidate, name) && !(*candidate)->broken)
            *device = *candidate;
    kw_error *error = NULL;
    if (!*device && !(error = kw_vulkan_device_create(name, device))) {
        kw_vulkan_device_take_times(*device, taking_times);
        kw_vec_push(&opened, *device);
    }
    pthread_mutex_unlock(&lock);
    return error;
}

kw_device_usage kw_shared_read_usage(void) {
    kw_device_usage total = {0};
    pthread_mutex_lock(&lock);
    KW_EACH (device, &opened) {
        kw_device_usage usage = kw_vulkan_device_read_usage(*device);
        total.launches += usage.launches;
        total.submits += usage.submits;
        total.recordings += usage.recordings;
        total.barriers += usage.barriers;
        total.bytes_to_device += usage.bytes_to_device;
        total.bytes_from_device += usage.bytes_from_device;
        total.device_seconds += usage.device_seconds;
        total.transfer_seconds += usage.transfer_seconds;
        total.submit_seconds += usage.submit_seconds;
    }
    pthread_mutex_unlock(&lock);
    return total;
}

void kw_shared_take_times(bool take) {
    pthread_mutex_lock(&lock);
    taking_times = take;
    KW_EACH (device, &opened)
        kw_vulkan_device_take_times(*device, take);
    pthread_mutex_unlock(&lock);
}
