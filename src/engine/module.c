/* From an object's bytes to functions that can be called, and back. */
#include "engine/module.h"

#include "base/error.h"
#include "base/printable.h"
#include "base/suggest.h"
#include "engine/device.h"
#include "engine/interpreter.h"
#include "engine/weights/weights.h"
#include "format/elf.h"
#include "format/weights/table.h"
#include "loader/lifetime.h"
#include "runtime/heap.h"
#include "runtime/parallel/async.h"
#include "runtime/parallel/spawn.h"
#include "runtime/tls.h"
#include "stop/watchdog.h"

enum { NAMES_LISTED = 12 };

static const char *printable(kw_module *module, const char *text) {
    char *copy = text ? kw_arena_string(&module->arena, kw_span_of(text)) : NULL;
    if (copy)
        kw_make_printable(copy, strlen(copy));
    return copy;
}

static kw_error *read_manifest(kw_module *module, kw_provenance provenance) {
    kw_span bytes;
    if (!kw_elf_section(module->elf, KW_MANIFEST_SECTION, &bytes))
        return kw_error_create(KW_ERROR_INPUT,
                               "this is not a whole object that Kernwright compiled");
    kw_manifest *manifest = &module->manifest;
    KW_TRY(kw_manifest_decode(bytes, &module->arena, manifest));

    kw_remark *remarks = kw_arena_alloc(&module->arena, manifest->remarks.count, sizeof *remarks);
    for (size_t i = 0; i < manifest->remarks.count; i++) {
        const kw_note *note = &manifest->remarks.items[i];
        remarks[i] = (kw_remark){printable(module, note->text), note->location, note->warning};
        remarks[i].location.file = printable(module, note->location.file);
    }
    module->info = (kw_module_info){.object = module->object.bytes,
                                    .triple = manifest->triple,
                                    .cpu = manifest->cpu,
                                    .features = manifest->features,
                                    .remarks = remarks,
                                    .remark_count = manifest->remarks.count,
                                    .function_count = manifest->entries.count,
                                    .from_llvm_ir = manifest->from_llvm_ir,
                                    .from_cache = provenance == KW_FROM_CACHE};
    return kw_require_features(manifest, provenance != KW_FROM_ELSEWHERE);
}

static void *find_symbol(kw_module *module, const char *prefix, const char *name) {
    return kw_image_symbol(&module->image, kw_arena_format(&module->arena, "%s%s", prefix, name));
}

static kw_error *find_functions(kw_module *module) {
    size_t count = module->manifest.entries.count;
    module->functions = kw_arena_alloc(&module->arena, count, sizeof(kw_function));
    for (size_t i = 0; i < count; i++) {
        const kw_signature *signature = &module->manifest.entries.items[i];
        void *raw = find_symbol(module, "", signature->name);
        kw_function *function = &module->functions[i];
        *function =
            (kw_function){module, signature, find_symbol(module, KW_PACKED_PREFIX, signature->name),
                          raw ? raw : find_symbol(module, KW_RENAMED_PREFIX, signature->name)};
        if (!function->packed)
            return kw_error_create(KW_ERROR_INPUT, "the object lacks its entry @%s",
                                   signature->name);
        kw_function_plan_calls(function);
    }
    return NULL;
}

static kw_error *link_module(kw_module *module, kw_provenance provenance,
                             const kw_module_options *options) {
    KW_TRY(read_manifest(module, provenance));
    KW_TRY(kw_loaded_weights_create(module));
    KW_TRY(kw_image_map(module->elf, module->object.fd, &module->image));
    kw_object_close(&module->object);
    KW_TRY(find_functions(module));
    return kw_imports_link(module, options);
}

static void free_module(kw_module *module) {
    kw_loaded_weights_destroy(module);
    kw_imports_destroy(&module->imports);
    kw_image_unmap(&module->image);
    kw_arena_destroy(&module->imports.arena);
    kw_object_destroy(&module->object);
    kw_arena_destroy(&module->arena);
    free(module);
}

static kw_error *construct(kw_module *module) {
    kw_rt_call running;
    kw_error *error =
        kw_invoke(module, (void (*)(void *))kw_image_construct, &module->image, &running);
    kw_rt_call_end(&running, true);
    return kw_error_locate(error, (kw_location){module->name});
}

kw_error *kw_module_create(kw_object object, kw_provenance provenance, const char *name,
                           const kw_module_options *options, kw_module **result) {
    kw_module *module = kw_alloc(1, sizeof *module);
    module->object = object;
    module->elf = object.bytes;
    kw_bundle_detach(&module->elf);
    module->name = name ? kw_arena_string(&module->arena, kw_span_of(name)) : NULL;
    module->threads = options->threads;
    module->device = kw_device_options(options, &module->arena);
    kw_watch_calls();
    kw_error *error = kw_timeout_read(options->timeout, &module->timeout);
    if (!error)
        error = kw_listeners_start();
    if (!error)
        error = kw_error_locate(link_module(module, provenance, options), (kw_location){name});
    if (!error)
        error = kw_loaded_weights_fill(module, options);
    if (error) {
        free_module(module);
        return error;
    }
    module->info.uses_device = module->imports.uses_device;
    kw_image_enter(&module->image, module->imports.calls_out || module->manifest.from_llvm_ir);
    kw_code_register(&module->code, module->name, module->elf, &module->image);
    if ((error = construct(module)))
        kw_module_destroy(module);
    else
        *result = module;
    return error;
}

kw_error *kw_module_create_interpreted(const kw_job *job, const kw_module_options *options,
                                       kw_module **result) {
    kw_module *module = kw_alloc(1, sizeof *module);
    module->interpreter = kw_interpreter_create(job, options, &module->arena);
    module->name = module->code.code.name = module->interpreter->job.source.name;
    kw_error *error = kw_loaded_weights_create(module);
    if (!error)
        error = kw_loaded_weights_fill(module, options);
    if (!error)
        error = kw_interpreter_read_entries(module->interpreter, &module->arena, &module->manifest);
    if (error) {
        kw_module_destroy(module);
        return error;
    }
    size_t count = module->manifest.entries.count;
    module->info = (kw_module_info){
        .triple = module->manifest.triple, .cpu = module->manifest.cpu, .function_count = count};
    module->functions = kw_arena_alloc(&module->arena, count, sizeof(kw_function));
    for (size_t i = 0; i < count; i++) {
        module->functions[i] = (kw_function){module, &module->manifest.entries.items[i],
                                             .interpret = kw_interpreter_call};
        kw_function_plan_calls(&module->functions[i]);
    }
    *result = module;
    return NULL;
}

static bool may_be_running(const kw_module *module) {
    return kw_rt_threads_use(module->image.base, module->image.size) ||
           (module->imports.starts_tasks && kw_rt_has_stray_tasks());
}

static kw_module *_Atomic waiting; /* destroyed, but a thread may still have been in them */

static void wait_for_unloading(kw_module *module) {
    module->next_waiting = waiting;
    while (!atomic_compare_exchange_weak(&waiting, &module->next_waiting, module))
        ;
}

static void unload_idle_modules(void) {
    for (kw_module *next = atomic_exchange(&waiting, NULL), *module; (module = next);) {
        next = module->next_waiting;
        if (may_be_running(module)) {
            wait_for_unloading(module);
            continue;
        }
        kw_image_leave(&module->image);
        kw_rt_tls_forget(module->image.base, module->image.size);
        free_module(module);
    }
}

void kw_module_destroy(kw_module *module) {
    if (!module)
        return;
    if (module->interpreter) {
        kw_loaded_weights_destroy(module);
        kw_arena_destroy(&module->arena);
        free(module);
        return;
    }
    kw_image_destruct(&module->image);
    kw_code_unregister(&module->code);
    kw_imports_destroy(&module->imports);
    /* Otherwise its memory stays, reachable through the list of images. */
    if (!module->imports.escapes)
        wait_for_unloading(module);
    unload_idle_modules();
    kw_rt_free_spares();
}

const kw_module_info *kw_module_describe(const kw_module *module) {
    return &module->info;
}

const kw_code *kw_module_code(const kw_module *module) {
    return &module->code.code;
}

const kw_function *kw_module_function(const kw_module *module, size_t index) {
    return index < module->info.function_count ? &module->functions[index] : NULL;
}

static kw_error *not_found(const kw_module *module, const char *name) {
    size_t count = module->info.function_count;
    kw_suggestion suggestion = {name};
    kw_text text = {0};
    kw_text_printf(&text, "no function is named @%s; ", name);
    kw_text_put(&text, count ? "the module has" : "the module has none");
    for (size_t i = 0; i < count; i++) {
        kw_suggestion_offer(&suggestion, module->functions[i].signature->name);
        if (i < NAMES_LISTED)
            kw_text_printf(&text, "%s @%s", i ? "," : "", module->functions[i].signature->name);
    }
    if (count > NAMES_LISTED)
        kw_text_printf(&text, " and %zu more", count - NAMES_LISTED);
    if (count > NAMES_LISTED && suggestion.nearest)
        kw_text_printf(&text, "; did you mean @%s?", suggestion.nearest);
    kw_error *error =
        kw_error_create_at(KW_ERROR_NOT_FOUND, (kw_location){module->name}, "%s", text.data);
    kw_text_destroy(&text);
    return error;
}

static int compare_names(const void *name, const void *function) {
    return strcmp(name, ((const kw_function *)function)->signature->name);
}

kw_error *kw_module_find(const kw_module *module, const char *name, const kw_function **function) {
    size_t count = module->info.function_count;
    if (!name)
        name = count == 1 ? module->functions->signature->name : "main";
    *function = bsearch(name, module->functions, count, sizeof(kw_function), compare_names);
    return *function ? NULL : not_found(module, name);
}

const kw_signature *kw_function_signature(const kw_function *function) {
    return function->signature;
}

void *kw_function_address(const kw_function *function) {
    return function->address;
}
