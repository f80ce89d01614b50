/* The mirrors that outlast calls: the arrays of kernwright/device.h, and programs' constants. All
 * threads share them. */
#ifndef KW_VULKAN_OFFLOAD_KEPT_H
#define KW_VULKAN_OFFLOAD_KEPT_H

#include "vulkan/offload/mirror.h"

/* The first that overlaps the range, or NULL. */
kw_mirror *kw_kept_find(kw_range range);

/* Takes the mirror over. Those that it overlaps are of memory that has since been freed, and go. */
void kw_kept_add(kw_mirror *mirror);

void kw_kept_drop_constants(const void *owner);

/* As kw_device_keep, kw_device_fetch and kw_device_forget. */
kw_error *kw_kept_store(const char *name, void *data, size_t size);
kw_error *kw_kept_fetch(const void *data);
void kw_kept_forget(const void *data);

#endif
