#include "engine/weights/watched.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* No one can set the time of the last change of status. */
static kw_key key_of_status(const struct stat *s) {
    const uint64_t fields[] = {s->st_dev,         s->st_ino,          s->st_size,
                               s->st_mtim.tv_sec, s->st_mtim.tv_nsec, s->st_ctim.tv_sec,
                               s->st_ctim.tv_nsec};
    return kw_key_of_bytes((kw_span){(const char *)fields, sizeof fields}, (kw_key){0});
}

/* A file's times come from a clock that ticks every few milliseconds, or on some file systems every
 * two seconds. A second change within the tick of the first would not show. */
static void await_next_tick(struct timespec changed) {
    enum { MILLISECOND = 1000000 };
    int64_t tick = changed.tv_nsec ? 1 : 2000 * (int64_t)MILLISECOND;
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        double age =
            (double)(now.tv_sec - changed.tv_sec) * 1e9 + (double)(now.tv_nsec - changed.tv_nsec);
        if (age >= (double)tick || age < -20.0 * MILLISECOND) /* or by another machine's clock */
            break;
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
    }
}

kw_error *kw_watched_open(const char *name, const char *path, kw_arena *arena,
                          kw_watched_file *file) {
    char *folder = path || *name == '/' ? NULL : getcwd(NULL, 0);
    *file = (kw_watched_file){kw_arena_string(arena, kw_span_of(name)),
                              kw_arena_format(arena, "%s%s%s", folder ? folder : "",
                                              folder ? "/" : "", path ? path : name)};
    free(folder);
    struct stat status;
    file->fd = kw_fd_private(open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return kw_error_from_errno("cannot read %s", name);
    if (!S_ISREG(status.st_mode))
        return kw_error_create_at(KW_ERROR_INPUT, (kw_location){name}, "this is %s",
                                  S_ISDIR(status.st_mode)
                                      ? "a folder; name its .safetensors file, or its .index.json"
                                      : "a pipe or a device, and weights must be in a file");
    await_next_tick(status.st_ctim);
    file->size = status.st_size;
    file->identity = file->status = key_of_status(&status);
    return NULL;
}

void kw_watched_close(kw_watched_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

/* One is granted only if nothing has the file open for writing. Sets `errno`. */
static bool gets_lease(int fd) {
    fcntl(fd, F_SETSIG, SIGURG); /* for a writer that comes meanwhile; SIGIO would kill */
    return fcntl(fd, F_SETLEASE, F_RDLCK) == 0 && fcntl(fd, F_SETLEASE, F_UNLCK) == 0;
}

/* Only the first write to a mapped page sets a file's times, and in tmpfs not even that. So they
 * tell of every change only if the file has no writer now. */
kw_error *kw_watched_settle(kw_watched_file *file) {
    bool leased = gets_lease(file->fd);
    file->has_writer = !leased && errno == EAGAIN;
    struct statfs system;
    if (fstatfs(file->fd, &system) != 0 || system.f_type == NFS_SUPER_MAGIC)
        file->has_writer = false; /* which refuses most leases in the same way */
    else if (leased && system.f_type != TMPFS_MAGIC)
        return NULL;
    return kw_key_of_file(file->fd, file->size, (kw_key){0}, &file->identity)
               ? NULL
               : kw_error_from_errno("cannot read %s", file->name);
}

bool kw_watched_changed(kw_watched_file *file) {
    struct stat status;
    kw_key content;
    if (stat(file->path, &status) != 0)
        return false;
    if (!kw_key_equal(key_of_status(&status), file->status))
        return true;
    if (!file->has_writer)
        return false;
    bool writer_left = gets_lease(file->fd);
    if (!kw_key_of_file(file->fd, file->size, (kw_key){0}, &content) ||
        !kw_key_equal(content, file->identity))
        return true;
    if (writer_left)
        file->has_writer = false;
    return false;
}

kw_error *kw_watched_torn(const kw_watched_file *file) {
    return kw_error_create_at(
        KW_ERROR_INPUT, (kw_location){file->name},
        "this file changed while it was being read; try again once it is written");
}

kw_error *kw_watched_read(const kw_watched_file *file, uint64_t offset, void *bytes, size_t size) {
    if (kw_fd_read_at(file->fd, offset, bytes, size))
        return NULL;
    return errno == ENODATA ? kw_watched_torn(file)
                            : kw_error_from_errno("cannot read %s", file->name);
}
