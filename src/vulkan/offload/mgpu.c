/* A program that MLIR has lowered does not say when the host touches an array. So arrays go to the
 * device with a stream's first launch that uses them, and those that a kernel writes come back when
 * the stream is synchronized. */
#include "vulkan/offload/mgpu.h"

#include "base/text.h"
#include "vulkan/kernel.h"
#include "vulkan/offload/host.h"
#include "vulkan/offload/mirror.h"
#include "vulkan/offload/shared.h"

#include <inttypes.h>

struct mgpu_module {
    char *device;
    bool no_cache;
    kw_text spirv;
    KW_VEC(kw_vulkan_kernel *) kernels; /* guarded by the device's lock */
};

struct mgpu_stream {
    kw_vulkan_device *device; /* from the first launch on */
    kw_mirrors mirrors;
};

/* This runs in a constructor, which has no way to fail, so all the work waits for the first use. */
mgpu_module *mgpuModuleLoad(const void *spirv, size_t size) {
    mgpu_module *module = kw_alloc(1, sizeof *module);
    kw_rt_device_options options = kw_host_device_options();
    module->device = kw_strdup(options.name ? options.name : secure_getenv("KERNWRIGHT_DEVICE"));
    module->no_cache = options.no_cache;
    kw_text_append(&module->spirv, spirv, size);
    return module;
}

void mgpuModuleUnload(mgpu_module *module) {
    KW_EACH (kernel, &module->kernels)
        kw_vulkan_kernel_destroy(*kernel);
    kw_vec_destroy(&module->kernels);
    kw_text_destroy(&module->spirv);
    free(module->device);
    free(module);
}

static kw_error *find_kernel(mgpu_module *module, kw_vulkan_device *device, const char *name,
                             kw_vulkan_kernel **kernel) {
    KW_EACH (known, &module->kernels) {
        *kernel = *known;
        if ((*kernel)->device == device && strcmp((*kernel)->shader.entry, name) == 0)
            return NULL;
    }
    KW_TRY(kw_vulkan_kernel_create_with(device, kw_text_span(&module->spirv),
                                        (kw_kernel_options){name, .no_cache = module->no_cache},
                                        kernel));
    kw_vec_push(&module->kernels, *kernel);
    return NULL;
}

kw_vulkan_kernel *mgpuModuleGetFunction(mgpu_module *module, const char *name) {
    kw_vulkan_device *device;
    kw_vulkan_kernel *kernel;
    kw_host_raise(kw_shared_device(module->device, &device));
    kw_host_raise(kw_vulkan_device_lock(device));
    kw_host_raise(kw_vulkan_device_unlock(device, find_kernel(module, device, name, &kernel)));
    return kernel;
}

mgpu_stream *mgpuStreamCreate(void) {
    return kw_alloc(1, sizeof(mgpu_stream));
}

void mgpuStreamSynchronize(mgpu_stream *stream) {
    if (!stream->device)
        return;
    kw_host_raise(kw_vulkan_device_lock(stream->device));
    kw_error *error = kw_mirrors_fetch(&stream->mirrors, stream->device);
    kw_mirrors_clear(&stream->mirrors);
    kw_host_raise(kw_vulkan_device_unlock(stream->device, error));
}

void mgpuStreamDestroy(mgpu_stream *stream) {
    mgpuStreamSynchronize(stream);
    kw_vec_destroy(&stream->mirrors);
    free(stream);
}

/* The parameters alternate the addresses of a pointer and of its size in bytes. */
static kw_range array_at(void **parameters, size_t number) {
    return kw_range_of(*(void **)parameters[2 * number], *(size_t *)parameters[2 * number + 1]);
}

static kw_error *run(kw_vulkan_kernel *kernel, kw_mirrors *mirrors, void **parameters,
                     kw_vulkan_launch launch) {
    kw_vulkan_buffer *buffers[KW_MAX_BINDINGS] = {0};
    launch.buffers = buffers;
    launch.buffer_count = KW_MIN(launch.buffer_count, KW_MAX_BINDINGS);
    for (size_t i = 0; i < launch.buffer_count; i++)
        if (kw_range_size(array_at(parameters, i)))
            KW_TRY(kw_mirrors_cover(mirrors, kernel->device, array_at(parameters, i)));
    for (size_t i = 0; i < launch.buffer_count; i++) {
        kw_range array = array_at(parameters, i);
        kw_mirror *mirror = kw_mirrors_find(mirrors, array);
        if (!mirror)
            continue;
        if (mirror->host.begin != array.begin)
            return kw_error_create(KW_ERROR_UNSUPPORTED,
                                   "argument %zu of kernel %s starts inside another array", i + 1,
                                   kernel->shader.entry);
        KW_TRY(kw_mirror_send(mirror));
        buffers[i] = mirror->buffer;
        if (kw_vulkan_kernel_writes(kernel, i))
            kw_mirror_note_written(mirror, array);
    }
    return kw_vulkan_kernel_launch(kernel, &launch);
}

void mgpuLaunchKernel(kw_vulkan_kernel *kernel, size_t groups_x, size_t groups_y, size_t groups_z,
                      size_t threads_x, size_t threads_y, size_t threads_z, int32_t shared_bytes,
                      mgpu_stream *stream, void **parameters, void **extra,
                      size_t parameter_count) {
    (void)shared_bytes, (void)extra; /* MLIR's SPIR-V can use neither */
    const uint32_t *own = kernel->shader.workgroup_size;
    if (!kw_vulkan_kernel_has_size(kernel, (const uint64_t[]){threads_x, threads_y, threads_z}))
        kw_host_raise(kw_error_create(KW_ERROR_ARGUMENT,
                                      "kernel %s was compiled for workgroups of %" PRIu32
                                      "x%" PRIu32 "x%" PRIu32 ", but is launched with %zux%zux%zu",
                                      kernel->shader.entry, own[0], own[1], own[2], threads_x,
                                      threads_y, threads_z));
    stream->device = kernel->device;
    const kw_vulkan_launch launch = {{groups_x, groups_y, groups_z},
                                     .buffer_count = parameter_count / 2};
    kw_host_raise(kw_vulkan_device_lock(kernel->device));
    kw_host_raise(
        kw_vulkan_device_unlock(kernel->device, run(kernel, &stream->mirrors, parameters, launch)));
}
