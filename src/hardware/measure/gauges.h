/* The child's clock, and three short loops that tell what a time is worth.
 *
 * A chain of additions takes a cycle for each, which turns time into cycles where there is no
 * counter. No-ops run at the core's full width only while its other thread is idle or stalled.
 * Loads that are tested at once run at a whole number to the cycle, except in spells during which a
 * Zen 3 that shares its core is slow to use what it loads. */
#ifndef KW_HARDWARE_MEASURE_GAUGES_H
#define KW_HARDWARE_MEASURE_GAUGES_H

#include <stdbool.h>

typedef enum kw_gauge { KW_GAUGE_ADDS, KW_GAUGE_NO_OPS, KW_GAUGE_LOADS, KW_GAUGES } kw_gauge;

typedef struct kw_gauges {
    int counter;     /* a perf event for the core's cycles, or -1 */
    double grain;    /* the ticks by which two readings of one span may differ */
    double window;   /* the ticks of the shortest run that the clock can time well */
    unsigned width;  /* the fewest no-ops in a cycle that count as the full width */
    bool has_spells; /* so the loads are worth timing */
} kw_gauges;

/* `width` is 0 if it is unknown. */
kw_gauges kw_gauges_open(unsigned width);

/* In ticks, once all earlier instructions have finished. */
double kw_gauges_now(const kw_gauges *gauges);

/* Ticks in a second. */
double kw_gauges_tick_rate(const kw_gauges *gauges);

/* The ticks of a run that lasts about a window, or else of a few trips, which is its overhead. */
double kw_gauges_time(const kw_gauges *gauges, kw_gauge gauge, bool whole);

/* The instructions by which the first of those exceeds the second. */
double kw_gauges_length(const kw_gauges *gauges, kw_gauge gauge);

/* Whether no-ops or loads that took these cycles had the core to themselves. */
bool kw_gauges_is_quiet(const kw_gauges *gauges, kw_gauge gauge, double cycles);

#endif
