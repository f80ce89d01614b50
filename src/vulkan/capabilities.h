/* What SPIR-V may ask of an adapter, by the features and properties that answer for it. */
#ifndef KW_VULKAN_CAPABILITIES_H
#define KW_VULKAN_CAPABILITIES_H

#include "vulkan/adapter.h"

/* An error unless the adapter has this SPIR-V capability, which `kernel` declares. */
kw_error *kw_adapter_require(const kw_adapter *adapter, uint32_t capability, const char *kernel);

/* The same for an execution mode with one operand. */
kw_error *kw_adapter_require_mode(const kw_adapter *adapter, uint32_t mode, uint32_t operand,
                                  const char *kernel);

/* `mode` is one of SPIR-V's five that say how floats of a `width` behave. */
bool kw_adapter_has_float_mode(const kw_adapter *adapter, uint32_t mode, uint32_t width);

/* Whether a pipeline with workgroups of so many threads may require the usual size of subgroup. */
bool kw_adapter_can_require_subgroups(const kw_adapter *adapter, uint32_t threads);

/* The element types that compiled kernels can use on it: "i32 f16 f32". */
void kw_adapter_list_types(const kw_adapter *adapter, char *text, size_t size);

#endif
