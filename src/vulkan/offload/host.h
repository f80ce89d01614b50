/* The host: whatever loads and runs the compiled code that calls this library. */
#ifndef KW_VULKAN_OFFLOAD_HOST_H
#define KW_VULKAN_OFFLOAD_HOST_H

#include "vulkan/offload/service.h"

/* An exported kernel links its runtime beside this code, and libkernwright fills this in when it
 * loads the library. Under another runner, such as mlir-runner, it stays empty. */
extern kw_vulkan_host kw_host;

/* The call that this thread is in, constructors included. NULL where the host knows of none. */
kw_rt_call *kw_host_call(void);

/* The options of that call's module; zeros unless the host is libkernwright. */
kw_rt_device_options kw_host_device_options(void);

/* Given an error, ends the kernel's call with it, and does not return: hold no lock. With no host
 * to take the error, it is printed and the process exits. */
void kw_host_raise(kw_error *error);

#endif
