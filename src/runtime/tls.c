/* Each thread-local has a control block, which gets a number on first use, and each thread has a
 * table of its own copies by number. Unlike libgcc's, the numbers and copies of unloaded code are
 * taken back, so that loading modules for ever does not grow. */
#include "runtime/tls.h"

#include "runtime/symbols.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct table {
    void **items;
    size_t count;
    struct table *next;
} table;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t own_table;
static table controls; /* by number; `next` begins the list of the threads' tables */

static void *surely(void *memory) {
    if (!memory)
        abort();
    return memory;
}

static void **entry(table *of, size_t number) {
    if (number >= of->count) {
        size_t count = 2 * number;
        of->items = surely(reallocarray(of->items, count, sizeof *of->items));
        memset(of->items + of->count, 0, (count - of->count) * sizeof *of->items);
        of->count = count;
    }
    return &of->items[number];
}

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void end_thread(void *argument) {
    table *copies = argument, *before = &controls;
    take_lock();
    while (before->next != copies)
        before = before->next;
    before->next = copies->next;
    drop_lock();
    for (size_t i = 0; i < copies->count; i++)
        free(copies->items[i]);
    free(copies->items);
    free(copies);
}

static void set_up(void) {
    if (pthread_key_create(&own_table, end_thread) != 0)
        abort();
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void *create_copy(kw_rt_tls_control *variable) {
    pthread_once(&once, set_up);
    size_t alignment = variable->alignment, size = (variable->size / alignment + 1) * alignment;
    void *copy = surely(aligned_alloc(alignment, size));
    if (variable->initial)
        memcpy(copy, variable->initial, variable->size);
    else
        memset(copy, 0, variable->size);

    take_lock();
    table *copies = pthread_getspecific(own_table);
    if (!copies) {
        copies = surely(calloc(1, sizeof *copies));
        copies->next = controls.next;
        controls.next = copies;
        pthread_setspecific(own_table, copies);
    }
    for (size_t number = 1; !variable->number; number++) {
        if (!*entry(&controls, number)) {
            controls.items[number] = variable;
            variable->number = number;
        }
    }
    *entry(copies, variable->number) = copy;
    drop_lock();
    return copy;
}

static void *address_of(kw_rt_tls_control *variable) {
    size_t number = atomic_load_explicit(&variable->number, memory_order_acquire);
    table *copies = number ? pthread_getspecific(own_table) : NULL;
    if (copies && number < copies->count && copies->items[number])
        return copies->items[number];
    return variable->alignment ? create_copy(variable) : variable->locate(variable);
}

void kw_rt_tls_forget(const void *start, size_t size) {
    pthread_once(&once, set_up);
    take_lock();
    for (size_t number = 1; number < controls.count; number++) {
        if ((uintptr_t)controls.items[number] - (uintptr_t)start >= size)
            continue;
        controls.items[number] = NULL;
        for (table *copies = controls.next; copies; copies = copies->next) {
            if (number < copies->count) {
                free(copies->items[number]);
                copies->items[number] = NULL;
            }
        }
    }
    drop_lock();
}

#define HELPERS(X) X(__emutls_get_address, address_of)
KW_RT_HELPERS(kw_rt_tls_helpers, HELPERS)
