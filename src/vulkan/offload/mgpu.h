/* The calls that MLIR's own lowering of `gpu.launch_func` makes, as `gpu-to-llvm` emits them with
 * bare pointers and interspersed sizes. */
#ifndef KW_VULKAN_OFFLOAD_MGPU_H
#define KW_VULKAN_OFFLOAD_MGPU_H

#include <kernwright/vulkan.h>

typedef struct mgpu_module mgpu_module;
typedef struct mgpu_stream mgpu_stream;

KW_API mgpu_module *mgpuModuleLoad(const void *spirv, size_t size);
KW_API void mgpuModuleUnload(mgpu_module *module);
KW_API kw_vulkan_kernel *mgpuModuleGetFunction(mgpu_module *module, const char *name);
KW_API mgpu_stream *mgpuStreamCreate(void);
KW_API void mgpuStreamSynchronize(mgpu_stream *stream);
KW_API void mgpuStreamDestroy(mgpu_stream *stream);
KW_API void mgpuLaunchKernel(kw_vulkan_kernel *kernel, size_t groups_x, size_t groups_y,
                             size_t groups_z, size_t threads_x, size_t threads_y, size_t threads_z,
                             int32_t shared_bytes, mgpu_stream *stream, void **parameters,
                             void **extra, size_t parameter_count);

#endif
