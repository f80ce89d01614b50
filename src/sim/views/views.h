/* The views. Each listens to a run, leaves its result in the analysis, and prints from that alone.
 * To add one, give it a bit in kw_view and a row in analysis.c. */
#ifndef KW_SIM_VIEWS_H
#define KW_SIM_VIEWS_H

#include "base/bits.h"
#include "sim/views/json.h"
#include "sim/views/tally.h"

typedef struct kw_view_kind {
    kw_view view;

    /* The analysis has all but its results. Both are NULL for a view that needs no run. */
    kw_sim_listener (*listen)(const kw_analysis *analysis, kw_arena *arena);
    void (*conclude)(void *context, kw_analysis *analysis, kw_arena *arena);

    void (*print)(const kw_analysis *analysis, kw_page *page);

    /* NULL for a view that llvm-mca leaves out of its JSON. */
    const char *json_key;
    void (*print_json)(const kw_analysis *analysis, kw_json *json);
} kw_view_kind;

extern const kw_view_kind kw_summary_view, kw_bottleneck_view, kw_instruction_view,
    kw_dispatch_view, kw_scheduler_view, kw_retire_view, kw_register_file_view, kw_pressure_view,
    kw_timeline_view;

/* In the order of the text. */
enum { KW_VIEW_COUNT = 9 };
extern const kw_view_kind *const kw_views[KW_VIEW_COUNT];

static inline double kw_percent(uint64_t part, uint64_t whole) {
    return (double)part / whole * 100;
}

/* "  (12.5%)", where `put` is kw_put_rounded or kw_put_fixed: llvm-mca's views differ in that. */
static inline void kw_put_share(kw_page *page, void (*put)(kw_page *, double, unsigned),
                                uint64_t part, uint64_t whole) {
    kw_put_between(page, "", part, "  (");
    put(page, kw_percent(part, whole), 1);
    kw_put(page, "%)");
}

/* A line for each count that some cycle saw: the count, `gap`, and its share of `cycles`. Only the
 * retire view narrows the gap for a count of two digits. */
static inline void kw_put_histogram(kw_page *page, void (*put)(kw_page *, double, unsigned),
                                    kw_histogram seen, uint64_t cycles, size_t gap, bool narrows) {
    for (size_t i = 0; i < seen.count; i++) {
        if (!seen.cycles[i])
            continue;
        kw_put_between(page, " ", i, ",");
        kw_put_repeated(page, ' ', gap - (narrows && i >= 10));
        kw_put_share(page, put, seen.cycles[i], cycles);
        kw_put_lines(page, "\n");
    }
}

/* For what must live as long as the analysis. */
kw_arena *kw_analysis_arena(kw_analysis *analysis);

#endif
