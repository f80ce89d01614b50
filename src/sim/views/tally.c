#include "sim/views/tally.h"

#include "base/memory.h"

#include <string.h>

kw_tally kw_tally_create(kw_arena *arena, size_t size) {
    return (kw_tally){arena, kw_arena_alloc(arena, size, sizeof(uint64_t)), .size = size};
}

void kw_tally_extend(kw_tally *tally, size_t index) {
    size_t size = 2 * index + 8;
    uint64_t *counts = kw_arena_alloc(tally->arena, size, sizeof *counts);
    tally->counts = memcpy(counts, tally->counts, tally->size * sizeof *counts);
    tally->size = size;
}

void kw_tally_repeat(kw_tally *tally, const kw_sim_event *event) {
    if (event->kind == KW_SIM_SKIP) {
        for (size_t i = 0; i < tally->size; i++) {
            uint64_t marked = i < tally->marked_size ? tally->marked[i] : 0;
            tally->counts[i] += event->skip.periods * (tally->counts[i] - marked);
        }
        return;
    }
    if (!tally->marked || tally->marked_size < tally->size)
        tally->marked = kw_arena_alloc(tally->arena, tally->size, sizeof *tally->marked);
    tally->marked_size = tally->size;
    memcpy(tally->marked, tally->counts, tally->size * sizeof *tally->marked);
}

void kw_occupancy_meter_repeat(kw_occupancy_meter *gauge, const kw_sim_event *event) {
    if (event->kind == KW_SIM_MARK) {
        gauge->peak = KW_MAX(gauge->peak, gauge->peak_since_mark);
        gauge->peak_since_mark = 0;
        gauge->marked_level = gauge->level;
        gauge->marked_sum = gauge->sum;
        return;
    }
    /* Every sample of the Nth period to come is higher by N times the growth. */
    __int128 periods = event->skip.periods, growth = gauge->level - gauge->marked_level;
    gauge->sum += periods * (gauge->sum - gauge->marked_sum) +
                  growth * event->skip.cycles * (periods * (periods + 1) / 2);
    gauge->level += periods * growth;
    gauge->peak_since_mark += periods * growth;
}

kw_occupancy kw_occupancy_meter_read(const kw_occupancy_meter *gauge, uint64_t cycles) {
    return (kw_occupancy){(double)gauge->sum / cycles, KW_MAX(gauge->peak, gauge->peak_since_mark)};
}
