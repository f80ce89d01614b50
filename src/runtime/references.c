#include "runtime/references.h"

#include "runtime/call.h"
#include "runtime/spinlock.h"

#include <stdlib.h>

typedef struct kw_rt_shared_buffer {
    uintptr_t address;
    size_t extra; /* references beyond the first */
} shared_buffer;

/* A call's counts end with it, so that a failure leaves none behind. */
static kw_rt_references *current_table(void) {
    static kw_rt_references without_call;
    kw_rt_call *call = kw_rt_current_call();
    return call ? &call->buffers.references : &without_call;
}

/* Few buffers are shared at once, and the latest is the likeliest. */
static shared_buffer *find(const kw_rt_references *table, uintptr_t address) {
    for (uint32_t i = table->count; i-- > 0;)
        if (table->items[i].address == address)
            return &table->items[i];
    return NULL;
}

static shared_buffer *add(kw_rt_references *table, uintptr_t address) {
    if (table->count == table->capacity) {
        uint32_t capacity = 2 * table->capacity + 8;
        shared_buffer *items = realloc(table->items, capacity * sizeof *items);
        if (!items)
            return NULL;
        table->items = items;
        table->capacity = capacity;
    }
    table->items[table->count] = (shared_buffer){address};
    return &table->items[table->count++];
}

void kw_rt_retain(uintptr_t buffer) {
    static const kw_rt_site site = {.failure = KW_RT_OUT_OF_MEMORY};
    kw_rt_references *table = current_table();
    kw_rt_lock(&table->locked);
    shared_buffer *shared = find(table, buffer);
    if (shared || (shared = add(table, buffer)))
        shared->extra++;
    kw_rt_unlock(&table->locked);
    if (!shared)
        kw_rt_fail(&site, sizeof *shared, 0);
}

bool kw_rt_release(uintptr_t buffer) {
    kw_rt_references *table = current_table();
    if (table->count == 0)
        return true;
    kw_rt_lock(&table->locked);
    shared_buffer *shared = find(table, buffer);
    if (shared && --shared->extra == 0)
        *shared = table->items[--table->count];
    kw_rt_unlock(&table->locked);
    return !shared;
}
