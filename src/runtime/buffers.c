#include "runtime/buffers.h"

#include "runtime/call.h"
#include "runtime/heap.h"
#include "runtime/spinlock.h"

#include <stdlib.h>

/* The slot that holds `memory`, or the empty one where it belongs. */
static void **slot_for(const kw_rt_buffers *set, const void *memory) {
    size_t mask = set->capacity - 1, i = (uintptr_t)memory * 0x9e3779b97f4a7c15U >> 32 & mask;
    while (set->slots[i] && set->slots[i] != memory)
        i = (i + 1) & mask;
    return &set->slots[i];
}

static bool grow(kw_rt_buffers *set) {
    void **old = set->slots, **slots = calloc(set->capacity * 4, sizeof *slots);
    if (!slots)
        return false;
    size_t old_capacity = set->capacity;
    set->slots = slots;
    set->capacity *= 4;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            *slot_for(set, old[i]) = old[i];
    if (old != set->first)
        free(old);
    return true;
}

static bool hold(kw_rt_buffers *set, void *memory) {
    kw_rt_lock(&set->locked);
    bool room = set->count * 4 < set->capacity * 3 || grow(set);
    if (room) {
        *slot_for(set, memory) = memory;
        set->count++;
    }
    kw_rt_unlock(&set->locked);
    return room;
}

bool kw_rt_buffers_release(kw_rt_buffers *set, void *memory) {
    kw_rt_lock(&set->locked);
    void **slot = slot_for(set, memory);
    bool held = *slot != NULL;
    if (held) {
        *slot = NULL;
        set->count--;
        /* The gap would hide those that had to probe past it, so they are placed anew. */
        size_t mask = set->capacity - 1;
        for (size_t i = (slot - set->slots + 1) & mask; set->slots[i]; i = (i + 1) & mask) {
            void *moved = set->slots[i];
            set->slots[i] = NULL;
            *slot_for(set, moved) = moved;
        }
    }
    kw_rt_unlock(&set->locked);
    return held;
}

void kw_rt_buffers_destroy(kw_rt_buffers *set, bool keep) {
    if (set->quarantine)
        kw_rt_quarantine_destroy(set->quarantine);
    if (set->references.items)
        free(set->references.items);
    for (size_t i = 0; set->count && !keep && i < set->capacity; i++)
        kw_rt_recycle(set->slots[i]);
    if (set->slots != set->first)
        free(set->slots);
}

void *kw_rt_alloc_lasting(int64_t size, const kw_rt_site *site) {
    void *memory = size < 0 ? NULL : kw_rt_malloc(size);
    if (!memory)
        kw_rt_fail(site, size, 0);
    return memory;
}

void *kw_rt_alloc(int64_t size, const kw_rt_site *site) {
    void *memory = kw_rt_alloc_lasting(size, site);
    kw_rt_call *call = kw_rt_current_call();
    if (call && !hold(&call->buffers, memory)) {
        free(memory);
        kw_rt_fail(site, size, 0);
    }
    return memory;
}

void kw_rt_keep(void *memory) {
    kw_rt_call *call = kw_rt_current_call();
    if (call)
        kw_rt_buffers_release(&call->buffers, memory);
}

void kw_rt_free(void *memory) {
    kw_rt_call *call = kw_rt_current_call();
    if (call)
        kw_rt_buffers_release(&call->buffers, memory);
    if (call && call->buffers.quarantine)
        kw_rt_quarantine_add(call->buffers.quarantine, memory);
    else
        kw_rt_recycle_temporary(memory);
}
