/* Unless a shader says otherwise, Vulkan lets a driver assume that no number is infinite or NaN,
 * ignore the sign of zero, flush subnormal numbers, and round toward zero. A shader may say so only
 * to a device that can obey, so this is added to compiled kernels as they are loaded. */
#ifndef KW_VULKAN_OFFLOAD_FLOAT_CONTROLS_H
#define KW_VULKAN_OFFLOAD_FLOAT_CONTROLS_H

#include "base/text.h"
#include "vulkan/adapter.h"

/* Appends to `out` one of the compiler's modules, asking for all of IEEE 754 that the adapter has.
 */
void kw_add_float_controls(const kw_adapter *adapter, kw_span spirv, kw_text *out);

#endif
