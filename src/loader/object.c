#include "loader/object.h"

#include "base/error.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool kw_object_map(int fd, size_t size, kw_object *object) {
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    *object = (kw_object){.fd = fd};
    if (bytes == MAP_FAILED)
        kw_object_close(object);
    else
        *object = (kw_object){{bytes, size}, size, fd};
    return bytes != MAP_FAILED;
}

kw_error *kw_object_open(const char *path, kw_object *object) {
    *object = (kw_object){.fd = kw_fd_private(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
    struct stat status;
    if (object->fd < 0)
        return kw_error_from_errno("cannot read %s", path);
    if (fstat(object->fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
        kw_object_close(object);
        return kw_error_create(KW_ERROR_INPUT, "%s is not a compiled object", path);
    }
    if (!kw_object_map(object->fd, status.st_size, object))
        return kw_error_from_errno("cannot map %s", path);
    return NULL;
}

void kw_object_close(kw_object *object) {
    if (object->fd >= 0)
        close(object->fd);
    object->fd = -1;
}

void kw_object_destroy(kw_object *object) {
    kw_object_close(object);
    if (object->mapped)
        munmap((void *)object->bytes.data, object->mapped);
    else
        free((void *)object->bytes.data);
    *object = (kw_object){.fd = -1};
}
