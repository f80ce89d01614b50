/* An import is looked for in the caller's symbols, the caller's libraries, our runtime and the
 * process, and only then in a library that has to be loaded for it. */
#include "engine/imports.h"

#include "base/error.h"
#include "base/home.h"
#include "engine/device.h"
#include "engine/weights/weights.h"
#include "loader/nonshared.h"
#include "loader/tls.h"
#include "runtime/symbols.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <unistd.h>

#define MLIR(name) KW_MLIR_LIBRARIES "/libmlir_" name ".so.22.1"
#define OPENMP "libomp.so.5"

typedef enum origin {
    SYSTEM,
    OURS,      /* a part of Kernwright */
    OF_MLIR,   /* the caller may name another copy */
    MLIR_LEAN, /* the same, and loaded without LLVM */
} origin;

/* Libraries that are loaded only for a symbol that is still missing, and that fits their pattern.
 * MLIR's with no pattern hold only what is built in; they are tried if the caller named them. */
static const struct provider {
    const char *path;
    origin origin;
    const char *pattern;
    const char *remedy; /* for when it is absent; NULL if the symbol may well be another's */
} providers[] = {
    {"lib/libkernwright-vulkan.so", OURS, "@(mgpu|kw_vk_|?(_mlir_ciface_)fillResource)*",
     "--device vulkan cannot work without it"},
    {MLIR("c_runner_utils"), MLIR_LEAN,
     "@(*Sparse[TC]*|?(_mlir_ciface_)@(sparse[A-Z]|lexInsert|expInsert)*|endLexInsert|"
     "getTensorFilename)",
     "install libmlir-22, or name libmlir_c_runner_utils.so with -shared-libs"},
    {MLIR("apfloat_wrappers"), OF_MLIR, "_mlir_apfloat_*", "install libmlir-22"},
    {"libm.so.6", SYSTEM, "*"},
    {"libatomic.so.1", SYSTEM, "?(__)atomic_*", "install libatomic1"},
    {OPENMP, SYSTEM, "@(__kmp?(c)|omp)_*", "install libomp5"},
    {"libmvec.so.1", SYSTEM, "_ZGV*"},
    {"libgcc_s.so.1", SYSTEM, "_@(_|Unwind_)*"},
    {"libstdc++.so.6", SYSTEM, "_@(Z|_cxa_|_gxx_|_dynamic_cast|_once_proxy)*"},
    {MLIR("runner_utils"), OF_MLIR},
    {MLIR("async_runtime"), OF_MLIR},
    {MLIR("float16_utils"), OF_MLIR},
};

/* Functions that keep a pointer to their caller's code or data, for as long as they like. */
static const char keepers[] = "thrd_create _ZNSt6thread15_M_start_thread* pthread_key_create "
                              "tss_create __cxa_thread_atexit* __kmpc_threadprivate* signal "
                              "sigaction timer_create setvbuf setbuf putenv on_exit";

/* Functions of libc that nearly every kernel imports, and that never call back or unwind. */
static const char leaves[] = "malloc aligned_alloc free memcpy memmove memset abort";

typedef struct linking {
    const kw_module *module;
    const kw_module_options *options;
    kw_imports *imports;
    const char *named[KW_COUNT(providers)]; /* the caller's own path for a provider */
    kw_library *opened[KW_COUNT(providers)];
} linking;

/* Where to note `path` if it is one of MLIR's helper libraries, of any version; otherwise NULL. */
static const char **named_provider(linking *link, const char *path) {
    for (size_t i = 0; i < KW_COUNT(providers); i++) {
        const char *name = basename(providers[i].path);
        if (providers[i].origin >= OF_MLIR &&
            strncmp(basename(path), name, strcspn(name, ".") + strlen(".so")) == 0)
            return &link->named[i];
    }
    return NULL;
}

/* mlir-runner lets each library import from those before it. That would let every module see
 * them, so it is done only for a library that does not load otherwise. */
static kw_error *open_named(linking *link, size_t index) {
    const char *const *paths = link->options->libraries.items;
    kw_library *library;
    kw_error *error = kw_library_open(paths[index], false, &library);
    if (error && index > 0 && access(paths[index], R_OK) == 0) {
        for (size_t i = 0; i < index; i++)
            kw_error_destroy(kw_library_open(paths[i], true, &library));
        kw_error_destroy(error);
        error = kw_library_open(paths[index], false, &library);
    }
    if (!error)
        kw_vec_push(&link->imports->libraries, library);
    return error;
}

static kw_error *open_libraries(linking *link) {
    for (size_t i = 0; i < link->options->libraries.count; i++) {
        const char *path = link->options->libraries.items[i], **named = named_provider(link, path);
        if (!named)
            KW_TRY(open_named(link, i));
        else if (access(*named = path, R_OK) != 0)
            return kw_error_create(KW_ERROR_NOT_FOUND, "cannot load a library: %s: %m", path);
    }
    return NULL;
}

/* Two OpenMP libraries in one process abort it, and packages such as PyTorch bring their own. */
static const char *path_of(const struct provider *provider) {
    static const char *const others[] = {"libomp.so", "libiomp5.so"};
    for (size_t i = 0; i < KW_COUNT(others) && strcmp(provider->path, OPENMP) == 0; i++)
        if (dlopen(others[i], RTLD_LAZY | RTLD_NOLOAD))
            return others[i];
    return provider->path;
}

/* Providers are never closed. */
static kw_error *open_provider(linking *link, size_t index) {
    const struct provider *provider = &providers[index];
    const char *path = link->named[index] ? link->named[index] : path_of(provider);
    if (provider->origin == MLIR_LEAN)
        return kw_library_open_lean(path, &link->opened[index]);
    if (provider->origin != OURS)
        return kw_library_open(path, false, &link->opened[index]);
    KW_TRY(kw_device_connect());
    char *found;
    KW_TRY(kw_home_find(path, &found));
    kw_error *error = kw_library_open(found, false, &link->opened[index]);
    free(found);
    return error;
}

static kw_location place_of(const linking *link, const char *name) {
    KW_EACH (import, &link->module->manifest.imports)
        if (strcmp(import->text, name) == 0)
            return import->location;
    return (kw_location){0};
}

/* Tries the providers whose pattern fits, or `as_last_resort` all that the caller named. */
static kw_error *ask_providers(linking *link, const char *name, bool as_last_resort,
                               void **address) {
    for (size_t i = 0; i < KW_COUNT(providers) && !*address; i++) {
        const struct provider *provider = &providers[i];
        if (as_last_resort ? !link->named[i]
                           : !provider->pattern || fnmatch(provider->pattern, name, FNM_EXTMATCH))
            continue;
        kw_error *cause = link->opened[i] ? NULL : open_provider(link, i), *error = NULL;
        if (!cause)
            *address = kw_library_symbol(link->opened[i], name);
        else if (provider->remedy)
            error = kw_error_create_at(KW_ERROR_NOT_FOUND, place_of(link, name),
                                       "'%s' needs %s: %s (%s)", name, basename(provider->path),
                                       provider->remedy, cause->message);
        kw_error_destroy(cause);
        KW_TRY(error);
    }
    return NULL;
}

static void *ask_symbols(const kw_module_options *options, const char *name) {
    for (size_t i = 0; i < options->symbol_count; i++)
        if (strcmp(options->symbols[i].name, name) == 0)
            return options->symbols[i].address;
    return NULL;
}

static void *ask_libraries(const linking *link, const char *name) {
    void *address = NULL;
    for (size_t i = 0; i < link->imports->libraries.count && !address; i++)
        address = kw_library_symbol(link->imports->libraries.items[i], name);
    return address;
}

static kw_error *find_import(linking *link, const char *name, bool weak, void **address) {
    link->imports->uses_device |= strcmp(name, "kw_vk_enter") == 0;
    link->imports->escapes |= kw_is_among(name, keepers);
    link->imports->starts_tasks |= strcmp(name, "mlirAsyncRuntimeExecute") == 0;
    *address = ask_symbols(link->options, name);
    if (!*address && !(*address = kw_nonshared_symbol(name)) &&
        !(*address = ask_libraries(link, name)) && (*address = kw_rt_find(name)))
        return NULL;
    link->imports->calls_out |= *address || !kw_is_among(name, leaves);
    if (*address || (*address = dlsym(RTLD_DEFAULT, name)) || weak)
        return NULL;
    KW_TRY(ask_providers(link, name, false, address));
    KW_TRY(ask_providers(link, name, true, address));
    if (*address)
        return NULL;
    return kw_error_create_at(
        KW_ERROR_NOT_FOUND, place_of(link, name),
        "undefined symbol '%s'; define it, or name a shared library that does", name);
}

static kw_error *bind_import(void *context, const char *name, bool weak, void **address) {
    linking *link = context;
    if ((*address = kw_loaded_weights_find(link->module, name)))
        return NULL;
    kw_span variable = kw_span_of(name);
    bool is_thread_local = kw_span_skip(&variable, KW_RT_TLS_PREFIX);
    KW_TRY(find_import(link, variable.data, weak, address));
    if (is_thread_local && *address && !(*address = kw_tls_import(*address, &link->imports->arena)))
        return kw_error_create_at(KW_ERROR_INPUT, place_of(link, variable.data),
                                  "'%s' is declared thread-local, but its definition is not",
                                  variable.data);
    return NULL;
}

kw_error *kw_imports_link(kw_module *module, const kw_module_options *options) {
    linking link = {module, options, &module->imports};
    KW_TRY(open_libraries(&link));
    return kw_image_link(&module->image, bind_import, &link);
}

void kw_imports_destroy(kw_imports *imports) {
    for (size_t i = imports->libraries.count; i-- > 0;)
        kw_library_close(imports->libraries.items[i]);
    kw_vec_destroy(&imports->libraries);
}
