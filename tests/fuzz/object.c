/* All that is done with a compiled object, short of running its code. */
#include "fuzz.h"

#include "engine/module.h"
#include "format/elf.h"
#include "listeners/unwind.h"
#include "loader/lifetime.h"

#include <signal.h>
#include <sys/resource.h>

enum { MOST_READ = 30 };

static kw_error *bind_anything(void *context, const char *name, bool weak, void **address) {
    *address = weak ? NULL : (char *)context + strlen(name);
    return NULL;
}

static void read_manifest(kw_span object) {
    kw_span section;
    kw_arena arena = {0};
    kw_manifest manifest = {0};
    kw_error *error = kw_elf_section(object, KW_MANIFEST_SECTION, &section)
                          ? kw_manifest_decode(section, &arena, &manifest)
                          : NULL;
    for (size_t i = 0; !error && i < manifest.entries.count; i++)
        kw_function_plan_calls(&(kw_function){.signature = &manifest.entries.items[i]});
    kw_error_destroy(error);
    kw_arena_destroy(&arena);
}

/* As a crash or a sample at this address would. */
static void look_at(const kw_code *code, uintptr_t address) {
    uintptr_t stack[64] = {0};
    kw_code_locate(code, address, (kw_origin[4]){0}, 4);
    kw_unwinder_step(
        &(kw_unwinder){address, (uintptr_t)stack, (uintptr_t)&stack[8], .interrupted = true});
}

static kw_error *load(kw_span object, kw_image *image) {
    kw_error *error = kw_image_map(object, -1, image);
    if (error || (error = kw_image_link(image, bind_anything, image)))
        return error;
    kw_image_symbol(image, "spin");
    kw_loaded_code loaded;
    const kw_code *code = &loaded.code;
    kw_image_enter(image, false);
    kw_code_register(&loaded, "input", object, image);
    for (size_t i = 0; i < KW_MIN(code->function_count, MOST_READ); i++)
        for (size_t j = 0; j < KW_MIN(kw_code_function_at(code, i).line_count, MOST_READ); j++)
            look_at(code, kw_code_line_at(code, i, j).address);
    kw_code_unregister(&loaded);
    kw_image_leave(image);
    return NULL;
}

/* The dump's records are still put together once the file is too large to take them. */
static void start_listeners(void) {
    static bool started;
    if (started)
        return;
    started = true;
    signal(SIGXFSZ, SIG_IGN);
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 << 20, 16 << 20}) || kw_listen("gdb,jitdump"))
        abort();
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    start_listeners();
    read_manifest((kw_span){data, size});
    kw_image image;
    kw_error_destroy(load((kw_span){data, size}, &image));
    kw_image_unmap(&image);
    return 0;
}
