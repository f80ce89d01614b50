/* Retire statistics: how many instructions retired in each cycle, and how full the reorder buffer
 * was. */
#include "sim/views/views.h"

typedef struct counts {
    kw_tally histogram;
    size_t in_this_cycle;
    kw_occupancy_meter entries;

    /* An instruction can retire before dispatch has counted all its micro-ops. llvm-mca's unsigned
     * count then wraps, and it reports that as the peak. */
    uint32_t wrapped_peak;
} counts;

static void on_event(void *context, const kw_sim_event *event) {
    counts *seen = context;
    switch (event->kind) {
    case KW_SIM_DISPATCHED:
        seen->entries.level += event->dispatched.micro_ops;
        break;
    case KW_SIM_RETIRED:
        seen->entries.level -= event->instruction->micro_ops;
        seen->in_this_cycle++;
        break;
    case KW_SIM_CYCLE_END:
        kw_tally_add(&seen->histogram, seen->in_this_cycle, 1);
        seen->in_this_cycle = 0;
        kw_occupancy_meter_sample(&seen->entries);
        if (seen->entries.level < 0)
            seen->wrapped_peak = KW_MAX(seen->wrapped_peak, (uint32_t)seen->entries.level);
        break;
    default:
        kw_tally_repeat(&seen->histogram, event);
        kw_occupancy_meter_repeat(&seen->entries, event);
    }
}

static kw_sim_listener listen(const kw_analysis *analysis, kw_arena *arena) {
    counts *seen = kw_arena_alloc(arena, 1, sizeof *seen);
    seen->histogram = kw_tally_create(arena, analysis->block->cpu->width + 1);
    return (kw_sim_listener){
        on_event, seen, KW_SIM_DISPATCHED | KW_SIM_RETIRED | KW_SIM_CYCLE_END | KW_SIM_REPEATS};
}

static void conclude(void *context, kw_analysis *analysis, kw_arena *arena) {
    counts *seen = context;
    kw_retire_statistics *statistics = kw_arena_alloc(arena, 1, sizeof *statistics);
    if (seen->entries.sum < 0)
        seen->entries.sum = (uint32_t)seen->entries.sum;
    statistics->instructions = kw_tally_histogram(&seen->histogram);
    statistics->reorder_buffer = kw_occupancy_meter_read(&seen->entries, analysis->cycles);
    statistics->reorder_buffer.peak = KW_MAX(statistics->reorder_buffer.peak, seen->wrapped_peak);
    analysis->retire = statistics;
}

static void put_entries(kw_page *page, const char *label, uint64_t entries, uint32_t size) {
    kw_put_between(page, label, entries, "  ( ");
    kw_put_rounded(page, kw_percent(entries, size), 1);
    kw_put_lines(page, "% )\n");
}

static void print(const kw_analysis *analysis, kw_page *page) {
    kw_put(page, "\n\nRetire Control Unit - number of cycles where we saw N instructions retired:\n"
                 "[# retired], [# cycles]\n");
    kw_put_histogram(page, kw_put_fixed, analysis->retire->instructions, analysis->cycles, 11,
                     true);
    uint32_t size = analysis->block->cpu->reorder_buffer_size;
    kw_occupancy used = analysis->retire->reorder_buffer;
    kw_put_between(page, "\nTotal ROB Entries:                ", size, "\n");
    put_entries(page, "Max Used ROB Entries:             ", used.peak, size);
    put_entries(page, "Average Used ROB Entries per cy:  ", (uint64_t)used.average, size);
}

const kw_view_kind kw_retire_view = {KW_VIEW_RETIRE, listen, conclude, print};
