/* No-ops run at the core's full width only while its other thread is idle. So a lap counts if they
 * do before it and after it, and otherwise the stopwatch waits, for as long as it may. */
#include "hardware/calibrate/stopwatch.h"

#include "base/clock.h"
#include "base/error.h"
#include "hardware/measure/sandbox.h"
#include "hardware/measure/tally.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

enum {
    LOOP_PIECES = 384, /* so that closing the loop costs little, and any micro-op cache holds it */
    LEAD_TRIPS = 2,
    RUN_TICKS = 6000,
    QUIET_LAPS = 3,
    DISTURBED_LAPS = 8,
    CONVINCING = 16, /* readings */
    PAUSE_MICROSECONDS = 200,
    LIFE_SECONDS = 3600,
};

static const double doubt = 0.035;

typedef struct trial {
    kw_stopwatch *watch;
    kw_timed_program program;
    size_t copies;
    double cycles;
} trial;

static double time_gauge(const kw_gauges *gauges, kw_gauge gauge) {
    double overhead = kw_gauges_time(gauges, gauge, false);
    overhead = fmin(overhead, kw_gauges_time(gauges, gauge, false));
    return kw_gauges_time(gauges, gauge, true) - overhead;
}

static void read_clock(kw_stopwatch *watch) {
    double ticks = time_gauge(&watch->gauges, KW_GAUGE_ADDS);
    ticks = fmin(ticks, time_gauge(&watch->gauges, KW_GAUGE_ADDS));
    watch->cycles_per_tick = kw_gauges_length(&watch->gauges, KW_GAUGE_ADDS) / fmax(ticks, 1);
}

/* A reading that is too wide means that the clock has changed, unless many in a row say so. */
static bool is_quiet(kw_stopwatch *watch) {
    double cycles = time_gauge(&watch->gauges, KW_GAUGE_NO_OPS) * watch->cycles_per_tick;
    double share = kw_gauges_length(&watch->gauges, KW_GAUGE_NO_OPS) / cycles / watch->full_width;
    watch->wider = share > 1 + doubt / 2 ? watch->wider + 1 : 0;
    if (watch->wider == CONVINCING) {
        watch->full_width *= 1 + doubt / 2;
        watch->wider = 0;
    }
    return fabs(share - 1) < doubt;
}

kw_error *kw_stopwatch_open(unsigned width, kw_stopwatch *watch) {
    cpu_set_t here; /* the cores of one CPU may be of several kinds */
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    *watch = (kw_stopwatch){kw_gauges_open(width)};
    watch->full_width = watch->gauges.width;
    for (int reading = 0; reading < 100 * CONVINCING; reading++) {
        read_clock(watch);
        is_quiet(watch);
    }
    if (!kw_sandbox_open(LIFE_SECONDS))
        return kw_error_from_errno("cannot set up a process to run instructions");
    kw_setup setup = {0};
    for (size_t code = 0; code < KW_GENERAL_REGISTERS; code++)
        setup.registers[code] = code == KW_BASE_CODE ? KW_POINTERS_AT : 2 * code + 3;
    kw_sandbox_reset(&(kw_timed_program){.bases = 1 << KW_BASE_CODE}, &setup);
    return NULL;
}

static double time_trips(const trial *t, uint32_t trips) {
    double start = kw_gauges_now(&t->watch->gauges);
    kw_sandbox_run(0, &t->program, trips);
    return kw_gauges_now(&t->watch->gauges) - start;
}

/* By which the long run exceeds the short one. */
static uint32_t count_extra_trips(const trial *t) {
    double ticks = time_trips(t, 2 * LEAD_TRIPS);
    ticks = fmin(ticks, time_trips(t, 2 * LEAD_TRIPS));
    double trip = fmax(ticks - time_trips(t, LEAD_TRIPS), ticks / 4) / LEAD_TRIPS;
    return (uint32_t)ceil(RUN_TICKS / fmax(trip, 1));
}

static void run_laps(void *context) {
    trial *t = context;
    kw_stopwatch *watch = t->watch;
    kw_sandbox_load(0, &t->program, t->copies, false);
    uint32_t extra = count_extra_trips(t);
    kw_laps quiet[2] = {0}, any[2] = {0};
    read_clock(watch);
    for (bool before = is_quiet(watch), after; quiet->count < QUIET_LAPS; before = after) {
        double ticks[] = {time_trips(t, LEAD_TRIPS), time_trips(t, LEAD_TRIPS + extra)};
        after = is_quiet(watch);
        for (int whole = 0; whole < 2; whole++)
            kw_laps_add(before && after ? &quiet[whole] : &any[whole], ticks[whole]);
        if (any->count >= DISTURBED_LAPS && kw_clock_ns() > watch->deadline)
            break;
        if (before || after)
            continue;
        if (any->count >= DISTURBED_LAPS)
            usleep(PAUSE_MICROSECONDS);
        read_clock(watch);
        after = is_quiet(watch);
    }
    const kw_laps *laps = quiet->count > 1 ? quiet : any;
    double shorter = kw_laps_at(&laps[0], 0, watch->gauges.grain);
    double longer = kw_laps_at(&laps[1], 0, watch->gauges.grain);
    double ticks = longer > shorter ? longer - shorter : longer * extra / (LEAD_TRIPS + extra);
    t->cycles = ticks * watch->cycles_per_tick / (double)(extra * t->copies);
    watch->timed++;
    watch->disturbed += laps == any;
}

double kw_stopwatch_time(kw_stopwatch *watch, kw_pieces *pieces) {
    trial t = {watch,
               {KW_SHAPE_OPEN, pieces->items, pieces->count,
                .uses_masks = __builtin_cpu_supports("avx512f") != 0, .counter = KW_COUNTER_CODE,
                .step = -1},
               KW_MAX(LOOP_PIECES / KW_MAX(pieces->count, 1), 1)};
    pieces->count = 0;
    return t.program.count && kw_sandbox_try(run_laps, &t, &(kw_sandbox_stop){0}) ? t.cycles : 0;
}
