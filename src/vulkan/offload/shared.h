/* The devices that all compiled kernels in the process share. They are never closed. */
#ifndef KW_VULKAN_OFFLOAD_SHARED_H
#define KW_VULKAN_OFFLOAD_SHARED_H

#include <kernwright/vulkan.h>

/* Opens the device on first use, and again after it has been lost. */
kw_error *kw_shared_device(const char *name, kw_vulkan_device **device);

/* As kw_device_read_usage and kw_device_take_times. */
kw_device_usage kw_shared_read_usage(void);
void kw_shared_take_times(bool take);

#endif
