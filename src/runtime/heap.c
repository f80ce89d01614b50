/* glibc soon returns large free blocks to the system, so a kernel with a few large buffers would
 * fault them all in again on every call. Its settings are the whole process's, and not ours to
 * change; instead the blocks that were freed last are kept here. */
#include "runtime/heap.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE = 32 << 10, HUGE = 4 << 20, MOST_SPARES = 32, MOST_BYTES = 64 << 20 };

typedef struct block {
    void *memory;
    size_t size;
} block;

/* A thread that finds the spares busy does without, so that none ever waits, even after a fork. */
static struct {
    atomic_bool busy;
    block blocks[MOST_SPARES]; /* oldest first */
    size_t count, bytes;
} spares;

/* The one spare that may be above MOST_BYTES: as a rule, a large model's arena. */
static void *_Atomic largest_spare;

static bool open_spares(void) {
    return !atomic_exchange_explicit(&spares.busy, true, memory_order_acquire);
}

static void close_spares(void) {
    atomic_store_explicit(&spares.busy, false, memory_order_release);
}

static void *remove_spare(block *spare) {
    void *memory = spare->memory;
    spares.bytes -= spare->size;
    memmove(spare, spare + 1, (spares.blocks + --spares.count - spare) * sizeof *spare);
    return memory;
}

/* Of the spares that fit best, the newest is likeliest to be in a cache. */
static void *take_spare(size_t size) {
    if (size < LARGE || !open_spares())
        return NULL;
    block *best = NULL;
    for (block *spare = spares.blocks; spare < spares.blocks + spares.count; spare++)
        if (spare->size >= size && spare->size <= (best ? best->size : size + size / 2))
            best = spare;
    void *memory = best ? remove_spare(best) : NULL;
    close_spares();
    return memory;
}

/* One that does not fit goes, so that it never adds to the memory of another such block. */
static void *take_largest_spare(size_t size) {
    void *memory = atomic_exchange(&largest_spare, NULL);
    size_t room = malloc_usable_size(memory);
    if (room >= size && room <= size + size / 2)
        return memory;
    free(memory);
    return NULL;
}

void *kw_rt_malloc(size_t size) {
    char *memory = size > MOST_BYTES ? take_largest_spare(size) : take_spare(size);
    if (memory)
        return memory;
    if (!(memory = malloc(size ? size : 1))) {
        kw_rt_free_spares();
        memory = malloc(size ? size : 1);
    }
    /* Faulting a large buffer in by small pages costs more than most kernels that fill it. */
    if (memory && size >= HUGE) {
        size_t lead = -(uintptr_t)memory % getpagesize();
        madvise(memory + lead, size - lead, MADV_HUGEPAGE);
    }
    return memory;
}

void kw_rt_recycle(void *memory) {
    size_t size = malloc_usable_size(memory);
    if (size < LARGE || size > MOST_BYTES || !open_spares()) {
        free(memory);
        return;
    }
    while (spares.count == MOST_SPARES || spares.bytes + size > MOST_BYTES)
        free(remove_spare(spares.blocks));
    spares.blocks[spares.count++] = (block){memory, size};
    spares.bytes += size;
    close_spares();
}

/* The system may take the pages back if it runs short; they are then zeros, and still usable. */
void kw_rt_recycle_temporary(void *memory) {
    size_t size = malloc_usable_size(memory), page = getpagesize();
    if (size <= MOST_BYTES) {
        kw_rt_recycle(memory);
        return;
    }
    size_t lead = -(uintptr_t)memory % page;
    madvise((char *)memory + lead, (size - lead) / page * page, MADV_FREE);
    free(atomic_exchange(&largest_spare, memory));
}

void kw_rt_free_spares(void) {
    free(atomic_exchange(&largest_spare, NULL));
    if (!open_spares())
        return;
    while (spares.count)
        free(remove_spare(spares.blocks));
    close_spares();
}
