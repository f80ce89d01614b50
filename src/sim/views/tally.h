/* Counts that stay exact when periods are skipped. A view passes them MARK and SKIP. */
#ifndef KW_SIM_VIEWS_TALLY_H
#define KW_SIM_VIEWS_TALLY_H

#include "base/arena.h"

#include <kernwright/analysis.h>

enum { KW_SIM_REPEATS = KW_SIM_MARK | KW_SIM_SKIP };

/* A row of counts that only grow. */
typedef struct kw_tally {
    kw_arena *arena;
    uint64_t *counts, *marked;
    size_t size, marked_size;
} kw_tally;

kw_tally kw_tally_create(kw_arena *arena, size_t size);

/* Makes `index` part of the row. */
void kw_tally_extend(kw_tally *tally, size_t index);

static inline void kw_tally_add(kw_tally *tally, size_t index, uint64_t amount) {
    if (index >= tally->size)
        kw_tally_extend(tally, index);
    tally->counts[index] += amount;
}

void kw_tally_repeat(kw_tally *tally, const kw_sim_event *event);

static inline kw_histogram kw_tally_histogram(const kw_tally *tally) {
    return (kw_histogram){tally->counts, tally->size};
}

/* A level that rises and falls, with the sum and the peak of its samples. It may end a period
 * higher than it began, since an in-order pipeline can lose instructions. */
typedef struct kw_occupancy_meter {
    int64_t level, peak;
    __int128 sum;
    int64_t marked_level, peak_since_mark;
    __int128 marked_sum;
} kw_occupancy_meter;

static inline void kw_occupancy_meter_sample(kw_occupancy_meter *gauge) {
    gauge->sum += gauge->level;
    if (gauge->level > gauge->peak_since_mark)
        gauge->peak_since_mark = gauge->level;
}

/* Its sum is right only if it is sampled once a cycle. */
void kw_occupancy_meter_repeat(kw_occupancy_meter *gauge, const kw_sim_event *event);

kw_occupancy kw_occupancy_meter_read(const kw_occupancy_meter *gauge, uint64_t cycles);

#endif
