/* Any pass or directive may name a file, and few go through LLVM's virtual file system. All end in
 * `open` or `opendir`, so the linker's --wrap sends those two calls here. */
#include "compiler/inputs.h"

#include "base/error.h"
#include "base/file.h"
#include "format/elf.h"
#include "format/inputs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are the linker's */
int __real_open(const char *path, int flags, ...), __wrap_open(const char *path, int flags, ...);
DIR *__real_opendir(const char *path), *__wrap_opendir(const char *path);
/* NOLINTEND(bugprone-reserved-identifier) */

static int list = -1; /* a file in memory, so that the job's parallel parts share it */
static bool hashing;  /* which itself opens the file */

void kw_watch_inputs(void) {
    if (list >= 0)
        return;
    list = kw_fd_private(memfd_create("inputs", 0));
    fcntl(list, F_SETFL, O_APPEND);
}

/* In /proc are the objects that we hand to lld, and the CPU's description, which is in the key.
 * LLVM seeds the names of temporary files from /dev/urandom. */
static void note(const char *path) {
    if (list < 0 || hashing ||
        kw_is_among(path, "/proc/self/fd/* /proc/cpuinfo /dev/null /dev/urandom"))
        return;
    kw_text input = {0};
    hashing = true;
    kw_inputs_add(path, &input);
    hashing = false;
    if (!kw_fd_write_all(list, input.data, input.size))
        abort();
    kw_text_destroy(&input);
}

int __wrap_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if ((flags & O_ACCMODE) == O_RDONLY)
        note(path);
    return __real_open(path, flags, mode);
}

DIR *__wrap_opendir(const char *path) {
    note(path);
    return __real_opendir(path);
}

kw_error *kw_attach_inputs(kw_text *object) {
    kw_text inputs = {0};
    lseek(list, 0, SEEK_SET);
    KW_TRY(kw_fd_read_all(list, "the list of files that were read", SIZE_MAX, &inputs));
    if (inputs.size && !kw_elf_add_section(object, KW_INPUTS_SECTION, kw_text_span(&inputs)))
        return kw_error_create(KW_ERROR_INTERNAL, "the linker's output is not an ELF file");
    return NULL;
}
