/* The bytes of a compiled object: a mapped file, or else memory from malloc. */
#ifndef KW_LOADER_OBJECT_H
#define KW_LOADER_OBJECT_H

#include <kernwright/error.h>

typedef struct kw_object {
    kw_span bytes;
    size_t mapped; /* the size of the mapping, or 0 */
    int fd;        /* of the file until it is closed, or -1 */
} kw_object;

/* Takes `fd`, a file of `size` bytes. On failure, sets `errno` and leaves the object empty. */
bool kw_object_map(int fd, size_t size, kw_object *object);

kw_error *kw_object_open(const char *path, kw_object *object);

/* The bytes stay. */
void kw_object_close(kw_object *object);

void kw_object_destroy(kw_object *object);

#endif
