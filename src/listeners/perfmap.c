/* perf's map file: one line of address, size and name for each function, inlined or not. perf
 * reads it for code that is in no file, which ours is when the cache is off. */
#include "listeners/listener.h"

#include "base/error.h"
#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* perf fixes the path, so other JITs in the process append to the same file, and anyone may have
 * put something there first. Opening it anew each time also serves a forked child. */
static kw_error *append(kw_span lines) {
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int fd = kw_fd_private(
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (fd < 0)
        return kw_error_from_errno("cannot write %s", path);
    struct stat status;
    kw_error *error = NULL;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_nlink != 1)
        error = kw_error_create(KW_ERROR_SYSTEM, "%s is not this user's own file", path);
    else if (!kw_fd_write_all(fd, lines.data, lines.size))
        error = kw_error_from_errno("cannot write %s", path);
    close(fd);
    return error;
}

static kw_error *start(void) {
    return append(kw_span_of(""));
}

static void loaded(void *context, const kw_code *code) {
    (void)context;
    kw_text lines = {0};
    for (size_t i = 0; i < code->function_count; i++)
        for (kw_code_piece piece = {0}; kw_code_next_piece(code, i, &piece);)
            kw_text_printf(&lines, "%" PRIxPTR " %zx %.*s\n", piece.address, piece.size,
                           (int)strcspn(piece.name, "\n"), piece.name);
    kw_error_destroy(append(kw_text_span(&lines)));
    kw_text_destroy(&lines);
}

const kw_builtin_listener kw_perfmap_listener = {start, {loaded}};
