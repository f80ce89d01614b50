#include "base/file.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_STEP = 64 << 10 };

static bool is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

static kw_error *too_large(const char *name, size_t limit) {
    return kw_error_create(KW_ERROR_LIMIT, "%s is larger than the limit of %zu MiB", name,
                           limit >> 20);
}

static kw_error *make_room(kw_text *content, size_t room, const char *name) {
    char *data = realloc(content->data, content->size + room + 1);
    if (!data)
        return kw_error_create(KW_ERROR_LIMIT, "out of memory reading %s", name);
    content->data = data;
    content->capacity = content->size + room + 1;
    return NULL;
}

int kw_fd_private(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

kw_error *kw_fd_read_all(int fd, const char *name, size_t limit, kw_text *content) {
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    if (expected > limit)
        return too_large(name, limit);
    KW_TRY(make_room(content, expected + READ_STEP, name));

    for (size_t start = content->size; content->size - start <= limit;) {
        if (content->size + 1 == content->capacity)
            KW_TRY(make_room(content, content->size, name));
        content->data[content->size] = '\0';
        ssize_t got =
            read(fd, content->data + content->size, content->capacity - content->size - 1);
        if (got == 0)
            return NULL;
        if (got < 0 && errno != EINTR)
            return kw_error_from_errno("cannot read %s", name);
        content->size += KW_MAX(got, 0);
    }
    return too_large(name, limit);
}

kw_error *kw_file_read(const char *path, size_t limit, kw_text *content) {
    if (is_standard_stream(path))
        return kw_fd_read_all(STDIN_FILENO, "standard input", limit, content);
    int fd = kw_fd_private(open(path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return kw_error_from_errno("cannot read %s", path);
    kw_error *error = kw_fd_read_all(fd, path, limit, content);
    close(fd);
    return error;
}

bool kw_fd_read_at(int fd, uint64_t offset, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return false;
        done += KW_MAX(got, 0);
    }
    return true;
}

bool kw_fd_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += KW_MAX(written, 0);
    }
    return true;
}

/* Where the system allows, the draft has no name until it is whole, so a killed writer leaves
 * nothing behind. Naming it then takes /proc. */
static int open_temporary(kw_draft *draft, unsigned mode) {
    const char *slash = strrchr(draft->path, '/');
    char *folder = kw_format("%.*s.", slash ? (int)(slash + 1 - draft->path) : 0, draft->path);
    draft->temporary = kw_format("%sdraft-%d-%" PRIx64, folder, gettid(), kw_clock_ns());
    int fd = access("/proc/self/fd", F_OK) == 0
                 ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)
                 : -1;
    free(folder);
    draft->nameless = fd >= 0;
    return fd >= 0 ? fd : open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static bool give_name(const kw_draft *draft) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, link, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) == 0;
}

static kw_error *cannot_write(const char *path) {
    return kw_error_from_errno("cannot write %s",
                               is_standard_stream(path) ? "to standard output" : path);
}

kw_error *kw_draft_open(const char *path, unsigned mode, kw_draft *draft) {
    struct stat old;
    bool exists = !is_standard_stream(path) && stat(path, &old) == 0;
    char *resolved = exists ? realpath(path, NULL) : NULL;
    *draft = (kw_draft){.fd = -1, .path = resolved ? resolved : kw_strdup(path)};

    if (is_standard_stream(path))
        draft->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    else if (exists && !S_ISREG(old.st_mode))
        draft->fd = kw_fd_private(open(path, O_WRONLY | O_CLOEXEC));
    else if (!exists || access(path, W_OK) == 0)
        draft->fd = kw_fd_private(open_temporary(draft, mode));

    if (draft->fd < 0) {
        kw_error *error = cannot_write(path);
        kw_draft_discard(draft);
        return error;
    }
    if (exists && draft->temporary)
        fchmod(draft->fd, old.st_mode & 0777);
    return NULL;
}

kw_error *kw_draft_write(kw_draft *draft, const void *bytes, size_t size) {
    if (!kw_fd_write_all(draft->fd, bytes, size))
        return cannot_write(draft->path);
    return NULL;
}

kw_error *kw_draft_publish(kw_draft *draft) {
    kw_error *error = NULL;
    int fd = draft->fd;
    bool named = !draft->nameless || give_name(draft);
    draft->fd = -1;
    if (close(fd) != 0 || !named ||
        (draft->temporary && rename(draft->temporary, draft->path) != 0))
        error = cannot_write(draft->path);
    kw_draft_discard(draft);
    return error;
}

void kw_draft_discard(kw_draft *draft) {
    if (draft->fd >= 0)
        close(draft->fd);
    if (draft->temporary)
        unlink(draft->temporary);
    free(draft->temporary);
    free(draft->path);
    *draft = (kw_draft){.fd = -1};
}

kw_error *kw_drafts_finish(kw_draft *drafts, size_t count, kw_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (error)
            kw_draft_discard(&drafts[i]);
        else
            error = kw_draft_publish(&drafts[i]);
    }
    return error;
}

kw_error *kw_file_write(const char *path, unsigned mode, kw_span content) {
    kw_draft draft;
    KW_TRY(kw_draft_open(path, mode, &draft));
    kw_error *error = kw_draft_write(&draft, content.data, content.size);
    if (!error)
        return kw_draft_publish(&draft);
    kw_draft_discard(&draft);
    return error;
}
