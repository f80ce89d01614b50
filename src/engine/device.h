/* The way to libkernwright-vulkan. */
#ifndef KW_ENGINE_DEVICE_H
#define KW_ENGINE_DEVICE_H

#include "base/arena.h"
#include "runtime/call.h"

#include <kernwright/module.h>

/* Loads the library, once, and connects it to this one's runtime. */
kw_error *kw_device_connect(void);

/* What a module's calls carry to that library. */
kw_rt_device_options kw_device_options(const kw_module_options *options, kw_arena *arena);

#endif
