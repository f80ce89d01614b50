/* The buffers that a call has allocated and not yet freed, so that its end can free them. */
#ifndef KW_RUNTIME_BUFFERS_H
#define KW_RUNTIME_BUFFERS_H

#include "runtime/quarantine.h"
#include "runtime/references.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { KW_RT_FIRST_SLOTS = 8 };

/* A hash set, in `first` while it is small. All of a call's threads share it. */
typedef struct kw_rt_buffers {
    atomic_bool locked;
    size_t count, capacity;
    void **slots;
    void *first[KW_RT_FIRST_SLOTS];

    kw_rt_references references;
    kw_rt_quarantine *_Atomic quarantine; /* NULL without `--check` */
} kw_rt_buffers;

static inline void kw_rt_buffers_init(kw_rt_buffers *set) {
    atomic_init(&set->locked, false);
    set->count = 0;
    set->capacity = KW_RT_FIRST_SLOTS;
    set->slots = memset(set->first, 0, sizeof set->first);
    set->references = (kw_rt_references){0};
    atomic_init(&set->quarantine, NULL);
}

/* Whether there is nothing to destroy, as after most small calls. */
static inline bool kw_rt_buffers_are_untouched(const kw_rt_buffers *set) {
    return !set->count && set->slots == set->first && !set->references.items && !set->quarantine;
}

/* Hands a buffer over to the caller. False if the set does not hold it. */
bool kw_rt_buffers_release(kw_rt_buffers *set, void *memory);

/* Frees the buffers that remain, unless told to `keep` them. */
void kw_rt_buffers_destroy(kw_rt_buffers *set, bool keep);

/* Lets a buffer from kw_rt_alloc outlive this call, since the kernel may keep it for a later one.
 */
void kw_rt_keep(void *memory);

#endif
