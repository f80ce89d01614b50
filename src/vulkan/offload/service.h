/* How libkernwright and this library reach each other, neither being linked to the other. */
#ifndef KW_VULKAN_OFFLOAD_SERVICE_H
#define KW_VULKAN_OFFLOAD_SERVICE_H

#include "runtime/call.h"

#include <kernwright/device.h>

/* The runtime (src/runtime) under which compiled code calls this library. */
typedef struct kw_vulkan_host {
    void (*_Atomic fail)(const kw_rt_site *site, int64_t a, int64_t b);
    kw_rt_call *(*_Atomic current_call)(void);
} kw_vulkan_host;

/* `host` is to be filled, and the calls are those of engine/device.h and kernwright/device.h. */
typedef struct kw_vulkan_service {
    kw_vulkan_host *host;
    kw_error *(*list)(kw_device_info **devices, size_t *count);
    kw_error *(*keep)(const char *device, void *data, size_t size);
    kw_error *(*fetch)(const void *data);
    void (*forget)(const void *data);
    void (*keep_results)(bool keep);
    kw_device_usage (*read_usage)(void);
    void (*take_times)(bool take);
} kw_vulkan_service;

KW_API extern const kw_vulkan_service kw_vulkan_exports;

#endif
