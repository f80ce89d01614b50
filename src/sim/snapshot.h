/* The state of a machine as a row of words, in which times count from the present cycle and
 * instructions from the next to be dispatched. Two equal rows have the same future.
 *
 * One walk over the machine either records a row or compares the machine with it. A comparison
 * mostly fails within a few words, so walks go from small state to large, and stop when it has. */
#ifndef KW_SIM_SNAPSHOT_H
#define KW_SIM_SNAPSHOT_H

#include "base/vec.h"

typedef struct kw_snapshot {
    KW_VEC(uint64_t) words;
    size_t cursor;
    bool recording, differs;
    int64_t now, next;
} kw_snapshot;

static inline void kw_snapshot_add(kw_snapshot *snapshot, uint64_t word) {
    if (snapshot->recording) {
        if (snapshot->words.count == snapshot->words.capacity)
            kw_vec_reserve(&snapshot->words, snapshot->words.count + 512);
        snapshot->words.items[snapshot->words.count++] = word;
    } else {
        size_t at = snapshot->cursor++;
        snapshot->differs |= at >= snapshot->words.count || snapshot->words.items[at] != word;
    }
}

/* A cycle that matters only until it comes. */
static inline void kw_snapshot_add_time(kw_snapshot *snapshot, int64_t cycle) {
    kw_snapshot_add(snapshot, KW_MAX(cycle - snapshot->now, 0));
}

static inline void kw_snapshot_add_sequence(kw_snapshot *snapshot, int64_t sequence) {
    kw_snapshot_add(snapshot, snapshot->next - sequence);
}

#endif
