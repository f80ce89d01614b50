/* A compiled kernel is the same for every device, and is fitted to one as it is loaded. */
#ifndef KW_VULKAN_OFFLOAD_SPECIALIZE_H
#define KW_VULKAN_OFFLOAD_SPECIALIZE_H

#include "base/text.h"
#include "vulkan/adapter.h"

/* Appends to `out` one of the compiler's modules, with the values of its kw_specialization, and
 * asking for all of IEEE 754 that the adapter has. */
void kw_specialize(const kw_adapter *adapter, bool aligned, kw_span spirv, kw_text *out);

#endif
