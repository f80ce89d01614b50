/* Joins objects with lld, through files that exist only in memory. */
#include "compiler/llvm/link.h"

#include "base/file.h"
#include "bridge/codegen.h"
#include "compiler/answer.h"
#include "format/elf.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *const common_flags[] = {"ld.lld", "--threads=1", "-z", "noexecstack", "-o", "-"};

static const char *const shared_flags[] = {
    "-shared",          "-Bsymbolic", /* the module's own definitions always win */
    "--eh-frame-hdr",                 /* for unwinding */
    "--hash-style=gnu",               /* the one table that the loader reads */
    "--emit-relocs",   /* with which a debugger's copy is moved to the load address */
    "--build-id=fast", /* by which profilers tell objects apart */
};

static const char *const partial_flags[] = {
    "--relocatable",
    "--force-group-allocation", /* a later link must not swap a section for another file's */
};

static kw_error *run_lld(kw_codegen *g, const kw_objects *objects, kw_names flags,
                         kw_names more_flags, kw_text *output) {
    kw_set_activity("linking");
    kw_strings words = {0};
    for (size_t i = 0; i < KW_COUNT(common_flags); i++)
        kw_vec_push(&words, common_flags[i]);
    KW_EACH (flag, &flags)
        kw_vec_push(&words, *flag);
    KW_EACH (flag, &more_flags)
        kw_vec_push(&words, *flag);
    KW_EACH (object, objects) {
        int file = memfd_create("object", 0);
        if (file < 0 || !kw_fd_write_all(file, object->data, object->size))
            return kw_error_from_errno("cannot hand an object to the linker");
        kw_vec_push(&words, kw_arena_format(&g->unit->arena, "/proc/self/fd/%d", file));
    }

    if (dup2(memfd_create("linked", 0), STDOUT_FILENO) < 0)
        return kw_error_from_errno("cannot take the linker's output");
    char *complaint = kw_bridge_link(words.items, words.count);
    if (complaint)
        return kw_error_create(KW_ERROR_INPUT, "cannot link: %.*s",
                               KW_SPAN_ARGS(kw_span_trim(kw_span_of(complaint))));
    lseek(STDOUT_FILENO, 0, SEEK_SET);
    return kw_fd_read_all(STDOUT_FILENO, "the linked object", SIZE_MAX, output);
}

kw_error *kw_link(kw_codegen *g, const kw_objects *objects, kw_names more_flags, kw_text *output) {
    return run_lld(g, objects, (kw_names){shared_flags, KW_COUNT(shared_flags)}, more_flags,
                   output);
}

kw_error *kw_link_partly(kw_codegen *g, const kw_objects *objects, kw_names more_flags,
                         kw_text *output) {
    return run_lld(g, objects, (kw_names){partial_flags, KW_COUNT(partial_flags)}, more_flags,
                   output);
}

kw_error *kw_attach_section(kw_text *linked, const char *name, kw_span content) {
    if (!kw_elf_add_section(linked, name, content))
        return kw_error_create(KW_ERROR_INTERNAL, "the linker's output is not an ELF file");
    return NULL;
}
