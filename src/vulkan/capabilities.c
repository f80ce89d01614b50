#include "vulkan/capabilities.h"

#include "base/memory.h"

#include <spirv/unified1/spirv.h>
#include <stdio.h>

/* A capability is there when the 32 bits at `offset` in the adapter share one with `mask`. */
#define ROW(name, field, mask) {SpvCapability##name, #name, offsetof(kw_adapter, field), mask}
#define ALWAYS(name) ROW(name, base.properties.apiVersion, ~0U)
#define FEATURE(name, field) ROW(name, field, VK_TRUE)
#define SUBGROUP(name, bit)                                                                        \
    ROW(name, properties11.subgroupSupportedOperations, VK_SUBGROUP_FEATURE_##bit##_BIT)
#define MATRICES(number, name, field)                                                              \
    {KW_SPV_CAPABILITY_##number, #name, offsetof(kw_adapter, matrices.field), VK_TRUE}

static const struct capability {
    uint32_t number;
    const char *name;
    size_t offset;
    uint32_t mask;
} capabilities[] = {
    ALWAYS(Matrix),
    ALWAYS(Shader),
    ALWAYS(DeviceGroup),
    FEATURE(Float16, features12.shaderFloat16),
    FEATURE(Float64, features.features.shaderFloat64),
    FEATURE(Int8, features12.shaderInt8),
    FEATURE(Int16, features.features.shaderInt16),
    FEATURE(Int64, features.features.shaderInt64),
    FEATURE(Int64Atomics, features12.shaderBufferInt64Atomics),
    FEATURE(StorageBuffer8BitAccess, features12.storageBuffer8BitAccess),
    FEATURE(StorageBuffer16BitAccess, features11.storageBuffer16BitAccess),
    FEATURE(UniformAndStorageBuffer8BitAccess, features12.uniformAndStorageBuffer8BitAccess),
    FEATURE(UniformAndStorageBuffer16BitAccess, features11.uniformAndStorageBuffer16BitAccess),
    FEATURE(StoragePushConstant8, features12.storagePushConstant8),
    FEATURE(StoragePushConstant16, features11.storagePushConstant16),
    FEATURE(VariablePointers, features11.variablePointers),
    FEATURE(VariablePointersStorageBuffer, features11.variablePointersStorageBuffer),
    FEATURE(VulkanMemoryModel, features12.vulkanMemoryModel),
    FEATURE(VulkanMemoryModelDeviceScope, features12.vulkanMemoryModelDeviceScope),
    /* These depend on the width of a float, so it is their modes that are checked. */
    ALWAYS(SignedZeroInfNanPreserve),
    ALWAYS(DenormPreserve),
    ALWAYS(DenormFlushToZero),
    ALWAYS(RoundingModeRTE),
    ALWAYS(RoundingModeRTZ),
    FEATURE(DotProduct, features13.shaderIntegerDotProduct),
    FEATURE(DotProductInputAll, features13.shaderIntegerDotProduct),
    FEATURE(DotProductInput4x8Bit, features13.shaderIntegerDotProduct),
    FEATURE(DotProductInput4x8BitPacked, features13.shaderIntegerDotProduct),
    SUBGROUP(GroupNonUniform, BASIC),
    SUBGROUP(GroupNonUniformVote, VOTE),
    SUBGROUP(GroupNonUniformArithmetic, ARITHMETIC),
    SUBGROUP(GroupNonUniformBallot, BALLOT),
    SUBGROUP(GroupNonUniformShuffle, SHUFFLE),
    SUBGROUP(GroupNonUniformShuffleRelative, SHUFFLE_RELATIVE),
    SUBGROUP(GroupNonUniformClustered, CLUSTERED),
    SUBGROUP(GroupNonUniformQuad, QUAD),
    MATRICES(MATRIX, CooperativeMatrixKHR, features.matrices),
    MATRICES(BFLOAT16, BFloat16TypeKHR, bfloat16.numbers),
    MATRICES(BFLOAT16_DOT, BFloat16DotProductKHR, bfloat16.dot_products),
    MATRICES(BFLOAT16_MATRIX, BFloat16CooperativeMatrixKHR, bfloat16.matrices),
};

/* The properties for 32 and 64 bits follow the one for 16. */
#define FLOAT_MODE(name)                                                                           \
    {SpvExecutionMode##name, #name, offsetof(kw_adapter, properties12.shader##name##Float16)}

static const struct float_mode {
    SpvExecutionMode number;
    const char *name;
    size_t offset;
} float_modes[] = {
    FLOAT_MODE(SignedZeroInfNanPreserve), FLOAT_MODE(DenormPreserve),
    FLOAT_MODE(DenormFlushToZero),        FLOAT_MODE(RoundingModeRTE),
    FLOAT_MODE(RoundingModeRTZ),
};

/* What the compiler's kernels declare when they use each element type. */
static const struct {
    const char *name;
    SpvCapability arithmetic, storage;
} elements[] = {
    {"i8", SpvCapabilityInt8, SpvCapabilityStorageBuffer8BitAccess},
    {"i16", SpvCapabilityInt16, SpvCapabilityStorageBuffer16BitAccess},
    {"i32", SpvCapabilityShader, SpvCapabilityShader},
    {"i64", SpvCapabilityInt64, SpvCapabilityShader},
    {"f16", SpvCapabilityFloat16, SpvCapabilityStorageBuffer16BitAccess},
    {"bf16", SpvCapabilityInt16, SpvCapabilityStorageBuffer16BitAccess},
    {"f32", SpvCapabilityShader, SpvCapabilityShader},
    {"f64", SpvCapabilityFloat64, SpvCapabilityShader},
};

static const struct capability *find_capability(uint32_t number) {
    for (size_t i = 0; i < KW_COUNT(capabilities); i++)
        if (capabilities[i].number == number)
            return &capabilities[i];
    return NULL;
}

static bool has(const kw_adapter *adapter, uint32_t number) {
    const struct capability *row = find_capability(number);
    return row && (*(const uint32_t *)((const char *)adapter + row->offset) & row->mask);
}

kw_error *kw_adapter_require(const kw_adapter *adapter, uint32_t capability, const char *kernel) {
    if (has(adapter, capability))
        return NULL;
    const struct capability *row = find_capability(capability);
    if (!row)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "kernel %s needs SPIR-V capability %u, which Kernwright does not "
                               "enable on any device",
                               kernel, capability);
    return kw_error_create(KW_ERROR_UNSUPPORTED,
                           "kernel %s needs the capability %s, which %s lacks", kernel, row->name,
                           adapter->info.name);
}

static const struct float_mode *find_float_mode(uint32_t number) {
    for (size_t i = 0; i < KW_COUNT(float_modes); i++)
        if (float_modes[i].number == number)
            return &float_modes[i];
    return NULL;
}

bool kw_adapter_has_float_mode(const kw_adapter *adapter, uint32_t mode, uint32_t width) {
    const VkBool32 *has = (const VkBool32 *)((const char *)adapter + find_float_mode(mode)->offset);
    return (width == 16 || width == 32 || width == 64) && has[width / 32];
}

kw_error *kw_adapter_require_mode(const kw_adapter *adapter, uint32_t mode, uint32_t operand,
                                  const char *kernel) {
    const struct float_mode *row = find_float_mode(mode);
    if (!row || kw_adapter_has_float_mode(adapter, mode, operand))
        return NULL;
    return kw_error_create(KW_ERROR_UNSUPPORTED,
                           "kernel %s needs %s for floats of %u bits, which %s lacks", kernel,
                           row->name, operand, adapter->info.name);
}

bool kw_adapter_can_require_subgroups(const kw_adapter *adapter, uint32_t threads) {
    return adapter->features13.subgroupSizeControl &&
           (adapter->properties13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
           (threads - 1) / adapter->properties11.subgroupSize <
               adapter->properties13.maxComputeWorkgroupSubgroups;
}

void kw_adapter_list_types(const kw_adapter *adapter, char *text, size_t size) {
    int used = 0;
    for (size_t i = 0; i < KW_COUNT(elements); i++)
        if (has(adapter, elements[i].arithmetic) && has(adapter, elements[i].storage))
            used += snprintf(text + used, size - used, "%s%s", used ? " " : "", elements[i].name);
}
