#include "engine/device.h"

#include "base/error.h"
#include "base/home.h"
#include "base/text.h"
#include "vulkan/offload/service.h"

static const kw_vulkan_service *_Atomic service;

kw_error *kw_device_connect(void) {
    if (service)
        return NULL;
    const kw_vulkan_service *loaded;
    kw_error *cause =
        kw_home_load("lib/libkernwright-vulkan.so", "kw_vulkan_exports", (void **)&loaded);
    if (cause) {
        kw_error *error =
            kw_error_create(KW_ERROR_UNSUPPORTED,
                            "this Kernwright has no Vulkan runtime; install "
                            "libvulkan-dev and spirv-headers, and build it again (%s)",
                            cause->message);
        kw_error_destroy(cause);
        return error;
    }
    loaded->host->fail = kw_rt_fail;
    loaded->host->current_call = kw_rt_current_call;
    service = loaded;
    return NULL;
}

kw_rt_device_options kw_device_options(const kw_module_options *options, kw_arena *arena) {
    const char *name = options->compile.device;
    bool is_gpu = name && *name && strcmp(name, "cpu") != 0;
    return (kw_rt_device_options){is_gpu ? kw_arena_string(arena, kw_span_of(name)) : NULL,
                                  options->no_cache};
}

kw_error *kw_device_list(kw_device_info **devices, size_t *count) {
    KW_TRY(kw_device_connect());
    return service->list(devices, count);
}

kw_error *kw_device_keep(const char *device, void *data, size_t size) {
    KW_TRY(kw_device_connect());
    return service->keep(device, data, size);
}

kw_error *kw_device_fetch(const void *data) {
    return service ? service->fetch(data) : NULL;
}

void kw_device_forget(const void *data) {
    if (service)
        service->forget(data);
}

kw_error *kw_device_keep_results(bool keep) {
    KW_TRY(kw_device_connect());
    service->keep_results(keep);
    return NULL;
}

kw_device_usage kw_device_read_usage(void) {
    return service ? service->read_usage() : (kw_device_usage){0};
}

void kw_device_take_times(bool take) {
    if (service)
        service->take_times(take);
}
