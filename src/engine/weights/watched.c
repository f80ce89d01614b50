#include "engine/weights/watched.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* A network's file system would otherwise answer from what it saw up to a minute ago. */
static bool get_status(int fd, const char *path, struct statx *status) {
    return statx(fd, path, AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, status) == 0;
}

/* No one can set the time of the last change of status. */
static kw_key key_of_status(const struct statx *s) {
    const uint64_t fields[] = {s->stx_dev_major,    s->stx_dev_minor,    s->stx_ino,
                               s->stx_size,         s->stx_mtime.tv_sec, s->stx_mtime.tv_nsec,
                               s->stx_ctime.tv_sec, s->stx_ctime.tv_nsec};
    return kw_key_of_bytes((kw_span){(const char *)fields, sizeof fields}, (kw_key){0});
}

/* A file's times come from a clock that ticks every few milliseconds, or on some file systems every
 * two seconds. A second change within the tick of the first would not show. */
static void await_next_tick(struct statx_timestamp changed) {
    enum { MILLISECOND = 1000000 };
    int64_t tick = changed.tv_nsec ? 1 : 2000 * (int64_t)MILLISECOND;
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        double age =
            (double)(now.tv_sec - changed.tv_sec) * 1e9 + (double)now.tv_nsec - changed.tv_nsec;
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
                                              folder ? "/" : "", path ? path : name),
                              .closings = -1};
    free(folder);
    struct statx status;
    file->fd = kw_fd_private(open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file->fd < 0 || !get_status(file->fd, "", &status))
        return kw_error_from_errno("cannot read %s", name);
    if (!S_ISREG(status.stx_mode))
        return kw_error_create_at(KW_ERROR_INPUT, (kw_location){name}, "this is %s",
                                  S_ISDIR(status.stx_mode)
                                      ? "a folder; name its .safetensors file, or its .index.json"
                                      : "a pipe or a device, and weights must be in a file");
    await_next_tick(status.stx_ctime);
    file->size = status.stx_size;
    file->identity = file->status = key_of_status(&status);
    return NULL;
}

void kw_watched_close(kw_watched_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    if (file->closings >= 0)
        close(file->closings);
    file->fd = file->closings = -1;
}

/* A lease is granted only if nothing has the file open for writing, and only to its owner. */
static bool has_no_writer(int fd) {
    fcntl(fd, F_SETSIG, SIGURG); /* for a writer that comes meanwhile; SIGIO would kill */
    bool granted = fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return granted;
}

/* An overlay does not say what lies under it, but only a disk has extents. */
static bool is_in_memory(int fd, const struct statfs *system) {
    if (system->f_type == OVERLAYFS_SUPER_MAGIC)
        return ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){.fm_length = 1}) != 0;
    return system->f_type == TMPFS_MAGIC || system->f_type == RAMFS_MAGIC ||
           system->f_type == HUGETLBFS_MAGIC;
}

static void watch_closings(kw_watched_file *file) {
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    int events = kw_fd_private(inotify_init1(IN_CLOEXEC));
    if (events >= 0 && inotify_add_watch(events, path, IN_CLOSE_WRITE) >= 0)
        file->closings = events;
    else if (events >= 0)
        close(events);
}

/* On a disk, a write through a mapping sets the file's times only if its page was clean. So they
 * tell of every change once the file has no writer, or has been written back. An overlay's leases
 * and events overlook mappings. */
kw_error *kw_watched_settle(kw_watched_file *file) {
    struct statfs system;
    if (fstatfs(file->fd, &system) != 0)
        return kw_error_from_errno("cannot read %s", file->name);
    bool sees_mappings = system.f_type != OVERLAYFS_SUPER_MAGIC;
    file->is_timeless = is_in_memory(file->fd, &system);
    if (!file->is_timeless) {
        if (!sees_mappings || !has_no_writer(file->fd))
            fdatasync(file->fd); /* which fails where nothing can be written */
        return NULL;
    }
    if (sees_mappings)
        watch_closings(file);
    return kw_key_of_file(file->fd, file->size, (kw_key){0}, &file->identity)
               ? NULL
               : kw_error_from_errno("cannot read %s", file->name);
}

/* A writer's closing is reported before it ceases to count as one. The events are never read, so a
 * forked child sees them too. */
bool kw_watched_changed(kw_watched_file *file) {
    struct statx status;
    if (!get_status(AT_FDCWD, file->path, &status))
        return false;
    if (!kw_key_equal(key_of_status(&status), file->status))
        return true;
    if (!file->is_timeless)
        return false;
    if (file->closings >= 0 && has_no_writer(file->fd))
        return poll(&(struct pollfd){file->closings, POLLIN}, 1, 0) > 0;
    kw_key content;
    return !kw_key_of_file(file->fd, file->size, (kw_key){0}, &content) ||
           !kw_key_equal(content, file->identity);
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
