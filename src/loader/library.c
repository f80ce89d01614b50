#include "loader/library.h"

#include "base/error.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/vec.h"
#include "bridge/init_hook.h"
#include "loader/lifetime.h"
#include "loader/lock.h"
#include "loader/object.h"

#include <kernwright/module.h>

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

struct kw_library {
    kw_library *next;
    void *handle; /* from dlopen, or NULL when we loaded it ourselves */
    char *path;   /* absolute, unless the system's loader searched for it */
    struct stat file;
    kw_image image;
    unsigned users;
    KW_VEC(kw_symbol) exports; /* of its init hook */
    void (*destroy_hook)(void);
};

static kw_library *libraries;

void *kw_library_symbol(const kw_library *library, const char *name) {
    if (!library->handle)
        return kw_image_symbol(&library->image, name);
    KW_EACH (symbol, &library->exports)
        if (strcmp(symbol->name, name) == 0)
            return symbol->address;
    /* dlsym also searches the library's dependencies, and so finds libc's `malloc` or `stdout` in
     * any library. What the process uses in place of those must win. */
    void *address = dlsym(library->handle, name), *general;
    struct link_map *own, *owner;
    if (address && (general = dlsym(RTLD_DEFAULT, name)) && general != address &&
        dlinfo(library->handle, RTLD_DI_LINKMAP, &own) == 0 &&
        dladdr1(address, &(Dl_info){0}, (void **)&owner, RTLD_DL_LINKMAP) && owner != own)
        return general;
    return address;
}

static void add_export(void *context, kw_span name, void *address) {
    kw_library *library = context;
    kw_vec_push(&library->exports, (kw_symbol){kw_format("%.*s", KW_SPAN_ARGS(name)), address});
}

/* The hook takes one of LLVM's types, so the part that has LLVM calls it. */
static kw_error *run_init_hook(kw_library *library) {
    void *hook = dlsym(library->handle, "__mlir_execution_engine_init");
    library->destroy_hook = dlsym(library->handle, "__mlir_execution_engine_destroy");
    if (!hook)
        return NULL;
    __typeof__(kw_llvm_run_init_hook) *run;
    KW_TRY(kw_home_load("lib/libkernwright-mc.so", "kw_llvm_run_init_hook", (void **)&run));
    run(hook, add_export, library);
    return NULL;
}

/* A bare name means the file in this folder if there is one, as it does to mlir-runner. */
static char *make_absolute(const char *path) {
    bool is_relative = *path != '/' && (strchr(path, '/') || access(path, F_OK) == 0);
    char *folder = is_relative ? getcwd(NULL, 0) : NULL;
    char *absolute = folder ? kw_format("%s/%s", folder, path) : kw_strdup(path);
    free(folder);
    return absolute;
}

static void replace_path(kw_library *library, char *path) {
    free(library->path);
    library->path = path;
}

static bool is_taken(const char *path) {
    const kw_library *known = libraries;
    while (known && !(known->handle && strcmp(known->path, path) == 0))
        known = known->next;
    return known != NULL;
}

/* dlopen answers a name that it has seen with the library of that time, whatever file has the name
 * now. So a file keeps its first name, and a new file at an old path gets a new spelling of it:
 * "/./a.so", then "/././a.so". */
static void choose_spelling(kw_library *wanted) {
    const kw_library *known = libraries;
    while (known &&
           (known->file.st_dev != wanted->file.st_dev || known->file.st_ino != wanted->file.st_ino))
        known = known->next;
    if (known)
        replace_path(wanted, kw_strdup(known->path));
    while (!known && is_taken(wanted->path))
        replace_path(wanted, kw_format("/.%s", wanted->path));
}

/* Takes the path of `opened`. */
static kw_error *add_user(const kw_library *opened, kw_library **library) {
    kw_library *found = libraries;
    while (found && found->handle != opened->handle)
        found = found->next;
    if (found) {
        free(opened->path);
    } else {
        found = kw_alloc(1, sizeof *found);
        *found = *opened;
        found->next = libraries;
        libraries = found;
    }
    if (found->users == 0)
        KW_TRY(run_init_hook(found));
    found->users++;
    *library = found;
    return NULL;
}

kw_error *kw_library_open(const char *path, bool shared, kw_library **library) {
    kw_library opened = {.path = make_absolute(path)};
    kw_loader_lock();
    if (*opened.path == '/' && stat(opened.path, &opened.file) == 0)
        choose_spelling(&opened);
    kw_loader_unlock();
    opened.handle =
        dlopen(opened.path, RTLD_NOW | RTLD_NODELETE | (shared ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!opened.handle) {
        free(opened.path);
        return kw_error_create(KW_ERROR_NOT_FOUND, "cannot load a library: %s", dlerror());
    }
    kw_loader_lock();
    kw_error *error = add_user(&opened, library);
    kw_loader_unlock();
    return error;
}

void kw_library_close(kw_library *library) {
    kw_loader_lock();
    if (library->handle && --library->users == 0) {
        if (library->destroy_hook)
            library->destroy_hook();
        KW_EACH (symbol, &library->exports)
            free((char *)symbol->name);
        kw_vec_destroy(&library->exports);
    }
    kw_loader_unlock();
}

/* MLIR's sparse runtime is linked against libMLIR and libLLVM, which take longer to load than most
 * programs take to compile, but it imports nothing from them. So our own loader loads it, and binds
 * it to the C++ library and to its sibling libmlir_float16_utils alone. That is the same program if
 * every import is found; in a build of MLIR where one is not, dlopen takes over. */

typedef struct lean_scope {
    void *cxx;
    const kw_image *sibling;
} lean_scope;

static kw_error *bind_lean(void *context, const char *name, bool weak, void **address) {
    const lean_scope *scope = context;
    if (!(scope->sibling && (*address = kw_image_symbol(scope->sibling, name))) &&
        !(*address = dlsym(RTLD_DEFAULT, name)) && !(*address = dlsym(scope->cxx, name)) && !weak)
        return kw_error_create(KW_ERROR_NOT_FOUND, "undefined symbol '%s'", name);
    return NULL;
}

static bool link_lean(const char *path, lean_scope *scope, kw_image *image) {
    kw_object file = {.fd = -1};
    kw_error *error = kw_object_open(path, &file);
    if (!error && !(error = kw_image_map(file.bytes, file.fd, image)))
        error = kw_image_link(image, bind_lean, scope);
    kw_object_destroy(&file);
    kw_error_destroy(error);
    return !error;
}

/* Takes `path`, which has no links in it. NULL if the library needs more than we give it. */
static kw_library *load_lean(char *path) {
    static const char stem[] = "/libmlir_c_runner_utils";
    const char *name = strrchr(path, '/');
    kw_library *library = kw_alloc(2, sizeof *library), *sibling = library + 1;
    lean_scope scope = {dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE)};
    if (scope.cxx && kw_span_starts_with(kw_span_of(name), stem))
        sibling->path = kw_format("%.*s/libmlir_float16_utils%s", (int)(name - path), path,
                                  name + strlen(stem));
    if (sibling->path && link_lean(sibling->path, &scope, &sibling->image) &&
        link_lean(path, &(lean_scope){scope.cxx, &sibling->image}, &library->image)) {
        for (int i = 1; i >= 0; i--) {
            kw_image_enter(&library[i].image, true);
            kw_image_construct(&library[i].image);
        }
        library->path = path;
        library->next = libraries;
        return libraries = library;
    }
    kw_image_unmap(&library->image);
    kw_image_unmap(&sibling->image);
    free(sibling->path);
    free(library);
    free(path);
    return NULL;
}

kw_error *kw_library_open_lean(const char *path, kw_library **library) {
    char *real = realpath(path, NULL);
    kw_loader_lock();
    kw_library *found = real ? libraries : NULL;
    while (found && (found->handle || strcmp(found->path, real) != 0))
        found = found->next;
    if (found)
        free(real);
    else if (real)
        found = load_lean(real);
    kw_loader_unlock();
    *library = found;
    return found ? NULL : kw_library_open(path, false, library);
}
