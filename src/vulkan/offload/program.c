#include "vulkan/offload/program.h"

#include "vulkan/offload/host.h"
#include "vulkan/offload/kept.h"
#include "vulkan/offload/shared.h"
#include "vulkan/offload/specialize.h"

#include <stdatomic.h>

static void destroy(kw_vk_program *program) {
    if (!program)
        return;
    for (size_t i = 0; program->variants && i < program->offload.kernels.count; i++) {
        KW_EACH (variant, &program->variants[i])
            kw_vulkan_kernel_destroy(variant->kernel);
        kw_vec_destroy(&program->variants[i]);
    }
    kw_vulkan_buffer_destroy(program->clear_failure);
    kw_kept_drop_constants(program);
    kw_arena_destroy(&program->arena);
    free(program);
}

static kw_error *open_program(kw_vk_program *program, kw_span encoded) {
    if (!kw_offload_decode(encoded, &program->arena, &program->offload))
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "these Vulkan kernels were compiled by another version of "
                               "Kernwright; compile them again");
    program->variants =
        kw_arena_alloc(&program->arena, program->offload.kernels.count, sizeof(kw_variants));
    return kw_shared_device(program->offload.device, &program->device);
}

kw_error *kw_program_open(kw_vk_slot *slot, kw_span encoded) {
    kw_vk_program *program = kw_alloc(1, sizeof *program), *none = NULL;
    program->no_cache = slot->no_cache;
    kw_error *error = open_program(program, encoded);
    if (error || !atomic_compare_exchange_strong(&slot->program, &none, program))
        destroy(program);
    return error;
}

/* A constructor has no way to fail, so the device is opened only by the first call. */
void kw_vk_load(kw_vk_slot *slot) {
    slot->no_cache = kw_host_device_options().no_cache;
}

void kw_vk_unload(kw_vk_slot *slot) {
    destroy(atomic_exchange(&slot->program, NULL));
}

kw_error *kw_program_kernel(kw_vk_program *program, size_t number, const uint64_t threads[3],
                            bool aligned, kw_vulkan_kernel **kernel) {
    kw_variants *variants = &program->variants[number];
    KW_EACH (variant, variants) {
        *kernel = variant->kernel;
        if (variant->aligned == aligned && kw_vulkan_kernel_has_size(*kernel, threads))
            return NULL;
    }
    kw_text spirv = {0};
    kw_specialize(&program->device->adapter, aligned, program->offload.kernels.items[number].spirv,
                  &spirv);
    kw_error *error =
        kw_vulkan_kernel_create_with(program->device, kw_text_span(&spirv),
                                     (kw_kernel_options){NULL, threads, program->no_cache}, kernel);
    kw_text_destroy(&spirv);
    if (!error)
        kw_vec_push(variants, (kw_pipeline_variant){*kernel, aligned});
    return error;
}
