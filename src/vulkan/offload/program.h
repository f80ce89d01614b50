/* A compiled object's kernels, on the device that it was compiled for. */
#ifndef KW_VULKAN_OFFLOAD_PROGRAM_H
#define KW_VULKAN_OFFLOAD_PROGRAM_H

#include "format/offload.h"
#include "vulkan/abi.h"
#include "vulkan/kernel.h"

/* A kernel has one pipeline for each workgroup size and alignment that it is launched with. */
typedef struct kw_pipeline_variant {
    kw_vulkan_kernel *kernel;
    bool aligned; /* as KW_ALIGNED */
} kw_pipeline_variant;

typedef KW_VEC(kw_pipeline_variant) kw_variants;

struct kw_vk_program {
    kw_vulkan_device *device;
    bool no_cache;
    kw_arena arena;
    kw_offload offload;
    kw_variants *variants;                   /* of each kernel; guarded by the device's lock */
    kw_vulkan_buffer *_Atomic clear_failure; /* a session's, left for the next */
};

/* Fills the slot unless another thread has. `encoded` must outlive the program. */
kw_error *kw_program_open(kw_vk_slot *slot, kw_span encoded);

/* Creates the pipeline on first use. The caller holds the device's lock. */
kw_error *kw_program_kernel(kw_vk_program *program, size_t number, const uint64_t threads[3],
                            bool aligned, kw_vulkan_kernel **kernel);

#endif
