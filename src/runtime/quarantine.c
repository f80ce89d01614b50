#include "runtime/quarantine.h"

#include "runtime/call.h"
#include "runtime/heap.h"
#include "runtime/spinlock.h"

#include <malloc.h>
#include <stdlib.h>

enum { MOST_BLOCKS = 256, MOST_BYTES = 64 << 20 };

typedef struct block {
    char *memory;
    size_t size;
} block;

struct kw_rt_quarantine {
    atomic_bool locked;
    size_t oldest, count, bytes;
    block ring[MOST_BLOCKS];
};

static block *block_at(kw_rt_quarantine *quarantine, size_t age) {
    return &quarantine->ring[(quarantine->oldest + age) % MOST_BLOCKS];
}

static void free_oldest(kw_rt_quarantine *quarantine) {
    const block *oldest = block_at(quarantine, 0);
    kw_rt_recycle(oldest->memory);
    quarantine->bytes -= oldest->size;
    quarantine->oldest++;
    quarantine->count--;
}

void kw_rt_quarantine_add(kw_rt_quarantine *quarantine, void *memory) {
    kw_rt_lock(&quarantine->locked);
    while (quarantine->count == MOST_BLOCKS || quarantine->bytes > MOST_BYTES)
        free_oldest(quarantine);
    block added = {memory, malloc_usable_size(memory)};
    *block_at(quarantine, quarantine->count++) = added;
    quarantine->bytes += added.size;
    kw_rt_unlock(&quarantine->locked);
}

void kw_rt_quarantine_destroy(kw_rt_quarantine *quarantine) {
    while (quarantine->count)
        free_oldest(quarantine);
    free(quarantine);
}

static kw_rt_quarantine *quarantine_of(kw_rt_buffers *buffers) {
    static const kw_rt_site site = {.failure = KW_RT_OUT_OF_MEMORY};
    kw_rt_quarantine *existing = buffers->quarantine;
    if (existing)
        return existing;
    kw_rt_quarantine *created = calloc(1, sizeof *created);
    if (!created)
        kw_rt_fail(&site, sizeof *created, 0);
    if (!atomic_compare_exchange_strong(&buffers->quarantine, &existing, created))
        free(created);
    return buffers->quarantine;
}

bool kw_rt_is_allocated(uintptr_t address) {
    kw_rt_call *call = kw_rt_current_call();
    if (!call)
        return true;
    kw_rt_quarantine *quarantine = quarantine_of(&call->buffers);
    bool freed = false;
    kw_rt_lock(&quarantine->locked);
    for (size_t age = 0; age < quarantine->count && !freed; age++) {
        const block *held = block_at(quarantine, age);
        freed = address - (uintptr_t)held->memory < held->size;
    }
    kw_rt_unlock(&quarantine->locked);
    return !freed;
}
