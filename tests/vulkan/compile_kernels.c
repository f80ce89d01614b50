/* Usage: compile_kernels FILE.spv...
 *
 * Has the driver compile kernels as a call would, and runs none, which is all that RADV can do with
 * no GPU. Each file's name goes to the standard error before whatever the driver says of it. */
#include "base/file.h"
#include "vulkan/kernel.h"
#include "vulkan/offload/specialize.h"

#include <stdio.h>

static kw_error *compile(kw_vulkan_device *device, const char *path) {
    kw_text given = {0}, spirv = {0};
    KW_TRY(kw_file_read(path, SIZE_MAX, &given));
    kw_specialize(&device->adapter, true, kw_text_span(&given), &spirv);
    kw_vulkan_kernel *kernel;
    kw_error *error = kw_vulkan_kernel_create_with(device, kw_text_span(&spirv),
                                                   (kw_kernel_options){.no_cache = true}, &kernel);
    kw_vulkan_kernel_destroy(kernel);
    kw_text_destroy(&given);
    kw_text_destroy(&spirv);
    return error;
}

static bool report(kw_error *error) {
    bool failed = error;
    if (failed)
        fprintf(stderr, "error: %s\n", error->message);
    kw_error_destroy(error);
    return failed;
}

int main(int count, char **words) {
    kw_vulkan_device *device;
    if (report(kw_vulkan_device_create(NULL, &device)))
        return 1;
    bool failed = false;
    for (int i = 1; i < count; i++) {
        fprintf(stderr, "kernel: %s\n", words[i]);
        failed |= report(compile(device, words[i]));
    }
    kw_vulkan_device_destroy(device);
    return failed;
}
