#include "engine/weights/slots.h"

#include "base/error.h"
#include "cache/cache.h"
#include "engine/module.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

/* Zeros, which take no memory until they are used. Large ones start on a huge page. */
static kw_error *pages_create(size_t size, int protection, kw_pages *pages) {
    size = kw_round_up(size, getpagesize());
    size_t spare = size < HUGE_PAGE ? 0 : HUGE_PAGE;
    *pages = (kw_pages){0};
    if (!size)
        return NULL;
    char *start = mmap(NULL, size + spare, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return kw_error_create(KW_ERROR_LIMIT, "out of memory for %zu MiB of weights", size >> 20);
    size_t before = spare ? -(uintptr_t)start % HUGE_PAGE : 0;
    *pages = (kw_pages){start + before, size};
    if (spare) {
        munmap(start, before);
        munmap(pages->start + size, spare - before);
        madvise(pages->start, size, MADV_HUGEPAGE);
    }
    return NULL;
}

void kw_pages_destroy(kw_pages *pages) {
    if (pages->size)
        munmap(pages->start, pages->size);
    *pages = (kw_pages){0};
}

kw_error *kw_pages_move(kw_pages *from, kw_pages to) {
    if (from->size && mremap(from->start, to.size, to.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                             to.start) == MAP_FAILED)
        return kw_error_from_errno("cannot map the weights");
    *from = (kw_pages){0};
    return NULL;
}

static uint64_t room_for(const kw_slot *slot) {
    return kw_round_up(slot->size, KW_SLOT_ALIGNMENT) + KW_SLOT_ALIGNMENT;
}

kw_error *kw_slots_reserve(kw_slots *slots, kw_arena *arena) {
    uint64_t ends[2] = {0};
    slots->offsets = kw_arena_alloc(arena, slots->table.slots.count, sizeof *slots->offsets);
    KW_EACH (slot, &slots->table.slots) {
        slots->offsets[slot - slots->table.slots.items] = ends[slot->is_variable];
        ends[slot->is_variable] += slot->read_by_code ? room_for(slot) : 0;
    }
    KW_TRY(pages_create(ends[false], PROT_NONE, &slots->constants));
    return pages_create(ends[true], PROT_READ, &slots->variables);
}

void kw_slots_release(kw_slots *slots) {
    kw_pages_destroy(&slots->constants);
    kw_pages_destroy(&slots->variables);
}

char *kw_slot_address(const kw_slots *slots, size_t number) {
    if (number >= slots->table.slots.count || !slots->table.slots.items[number].read_by_code)
        return NULL;
    bool is_variable = slots->table.slots.items[number].is_variable;
    return (is_variable ? slots->variables : slots->constants).start + slots->offsets[number];
}

static kw_error *read_slot(const kw_filling *f, size_t number, char *elements) {
    KW_TRY(kw_supply_read(f->picks[number].supply, f->picks[number].offer, elements));
    kw_slot_normalize(&f->slots->table.slots.items[number], elements);
    return NULL;
}

/* A slot that only steps read has memory of its own, from when it is filled until its last use. */
typedef struct work {
    char *elements; /* NULL until it is filled */
    kw_pages own;
    size_t readers; /* the steps that have yet to run */
} work;

typedef struct maker {
    const kw_filling *filling;
    const kw_slot *slots;
    work *work;
    char *constants;
    kw_pages
        spare; /* the largest that has been given up; fresh pages cost more than reading does */
} maker;

static kw_error *fill(maker *m, size_t number);

static void give_up(maker *m, work *done) {
    if (done->own.size > m->spare.size) {
        kw_pages smaller = m->spare;
        m->spare = done->own;
        done->own = smaller;
    }
    kw_pages_destroy(&done->own);
}

static kw_error *run_step(maker *m, const kw_slot *slot, char *result) {
    const kw_module *module = m->filling->module;
    char name[sizeof KW_STEP_PREFIX "4294967295"];
    snprintf(name, sizeof name, KW_STEP_PREFIX "%" PRIu32, slot->step);
    void (*step)(void *) = (void (*)(void *))kw_image_symbol(&module->image, name);
    if (!step)
        return kw_error_create(KW_ERROR_INPUT, "the object lacks its function %s", name);
    char **arrays = kw_alloc(1 + slot->inputs.count, sizeof *arrays);
    arrays[0] = result;
    for (size_t i = 0; i < slot->inputs.count; i++)
        arrays[1 + i] = m->work[slot->inputs.items[i]].elements;

    /* A call's timeout is for a call. */
    kw_rt_call running;
    kw_error *error = kw_invoke(&(kw_module){.threads = module->threads}, step, arrays, &running);
    kw_rt_call_end(&running, false);
    free(arrays);
    KW_EACH (input, &slot->inputs)
        if (--m->work[*input].readers == 0)
            give_up(m, &m->work[*input]);
    return error;
}

static kw_error *take_memory(maker *m, const kw_slot *slot, kw_pages *own) {
    enum { LARGEST_REUSED = 16 << 20 }; /* so that little is held beside the result */
    if (m->spare.size < room_for(slot) ||
        m->spare.size > KW_MAX(2 * room_for(slot), LARGEST_REUSED)) {
        kw_pages_destroy(&m->spare);
        return pages_create(room_for(slot), PROT_READ | PROT_WRITE, own);
    }
    *own = m->spare;
    m->spare = (kw_pages){0};
    if (!slot->name && own->start)
        memset(own->start, 0, slot->size);
    return NULL;
}

static kw_error *fill(maker *m, size_t number) {
    const kw_slot *slot = &m->slots[number];
    work *own = &m->work[number];
    if (own->elements)
        return NULL;
    KW_EACH (input, &slot->inputs)
        KW_TRY(fill(m, *input));
    KW_TRY(kw_progress_note(m->filling->progress, "packing the weights"));
    if (!slot->read_by_code)
        KW_TRY(take_memory(m, slot, &own->own));
    own->elements =
        slot->read_by_code ? m->constants + m->filling->slots->offsets[number] : own->own.start;
    return slot->name ? read_slot(m->filling, number, own->elements)
                      : run_step(m, slot, own->elements);
}

/* What needs the most memory besides its own goes first, while most of the result has none. */
static int neediest_first(const void *left, const void *right) {
    const kw_slot *a = *(const kw_slot *const *)left, *b = *(const kw_slot *const *)right;
    uint64_t first = a->name ? 0 : a->size, second = b->name ? 0 : b->size;
    return first != second ? (first < second) - (first > second) : (a > b) - (a < b);
}

kw_error *kw_make_constants(const kw_filling *filling, kw_pages *pages) {
    const kw_slot_table *table = &filling->slots->table;
    KW_TRY(pages_create(filling->slots->constants.size, PROT_READ | PROT_WRITE, pages));
    if (!pages->size)
        return NULL;
    maker m = {filling, table->slots.items, kw_alloc(table->slots.count, sizeof(work)),
               pages->start};
    KW_VEC(const kw_slot *) order = {0};
    KW_EACH (slot, &table->slots) {
        KW_EACH (input, &slot->inputs)
            m.work[*input].readers++;
        if (slot->read_by_code && !slot->is_variable)
            kw_vec_push(&order, slot);
    }
    if (order.count)
        qsort(order.items, order.count, sizeof *order.items, neediest_first);
    kw_error *error = NULL;
    for (size_t i = 0; !error && i < order.count; i++)
        error = fill(&m, order.items[i] - m.slots);
    mprotect(pages->start, pages->size, PROT_READ);

    for (size_t i = 0; i < table->slots.count; i++)
        kw_pages_destroy(&m.work[i].own);
    kw_pages_destroy(&m.spare);
    kw_vec_destroy(&order);
    free(m.work);
    return error;
}

kw_error *kw_make_variables(const kw_filling *filling, kw_pages *pages) {
    const kw_slots *slots = filling->slots;
    KW_TRY(pages_create(slots->variables.size, PROT_READ | PROT_WRITE, pages));
    for (size_t i = 0; pages->start && i < slots->table.slots.count; i++) {
        const kw_slot *slot = &slots->table.slots.items[i];
        if (!slot->is_variable || !slot->read_by_code)
            continue;
        if (filling->picks[i].offer)
            KW_TRY(read_slot(filling, i, pages->start + slots->offsets[i]));
        else
            memcpy(pages->start + slots->offsets[i], kw_slot_address(slots, i), slot->size);
    }
    return NULL;
}

bool kw_fetch_constants(const kw_slots *slots, kw_key key, kw_pages *pages) {
    kw_object entry;
    if (!kw_cache_fetch_weights(key, &entry))
        return false;
    size_t size = slots->constants.size;
    char *start = entry.bytes.size == size ? mmap(NULL, size, PROT_READ, MAP_SHARED, entry.fd, 0)
                                           : MAP_FAILED;
    kw_object_destroy(&entry);
    if (start == MAP_FAILED)
        return false;
    madvise(start, size, MADV_HUGEPAGE); /* for what has yet to be read from the disk */
    kw_pages_destroy(pages);
    *pages = (kw_pages){start, size};
    return true;
}
