/* The memory of a module's slots (format/weights/table.h), and the filling of it.
 *
 * The code is linked to addresses that never change. New contents are made elsewhere, or found in
 * the cache, and their pages are then moved there. */
#ifndef KW_ENGINE_WEIGHTS_SLOTS_H
#define KW_ENGINE_WEIGHTS_SLOTS_H

#include "engine/progress.h"
#include "engine/weights/supply.h"

/* Whole pages, mapped. */
typedef struct kw_pages {
    char *start;
    size_t size;
} kw_pages;

typedef struct kw_slots {
    kw_slot_table table;
    uint64_t *offsets; /* of each slot that the code reads, in one of these two */
    kw_pages constants, variables;
} kw_slots;

/* Lays the table's slots out, and reserves their addresses. */
kw_error *kw_slots_reserve(kw_slots *slots, kw_arena *arena);

/* Accepts zeroed slots. */
void kw_slots_release(kw_slots *slots);

/* NULL unless the code reads the slot. */
char *kw_slot_address(const kw_slots *slots, size_t number);

/* What each slot that has a name is to hold, and how. */
typedef struct kw_filling {
    const kw_module *module;
    const kw_slots *slots;
    const kw_pick *picks;
    kw_progress_report *progress;
} kw_filling;

/* New pages for the constants. */
kw_error *kw_make_constants(const kw_filling *filling, kw_pages *pages);

/* New pages for the variables, in which those with no pick keep their values. */
kw_error *kw_make_variables(const kw_filling *filling, kw_pages *pages);

/* The constants that the cache has, as pages of its file. */
bool kw_fetch_constants(const kw_slots *slots, kw_key key, kw_pages *pages);

/* Moves `from` over `to`, in one step. */
kw_error *kw_pages_move(kw_pages *from, kw_pages to);

/* Accepts zeroed pages. */
void kw_pages_destroy(kw_pages *pages);

#endif
