/* Reference counts, for the few buffers whose last user is known only at run time.
 *
 * A buffer is born with one reference, and only further ones are recorded. So a buffer needs no
 * header, and one that compiled code merely borrows, such as an argument or a global, is never
 * freed: the first reference stays with its owner. compiler/memory/ownership.c places the calls. */
#ifndef KW_RUNTIME_REFERENCES_H
#define KW_RUNTIME_REFERENCES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is empty. */
typedef struct kw_rt_references {
    atomic_bool locked;
    _Atomic uint32_t count;
    uint32_t capacity;
    struct kw_rt_shared_buffer *items; /* for free() */
} kw_rt_references;

/* `buffer` is a memref's aligned pointer. */
void kw_rt_retain(uintptr_t buffer);

/* True if that was the last reference, and then the caller frees the buffer. */
bool kw_rt_release(uintptr_t buffer);

#endif
