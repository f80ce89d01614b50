/* In a sample, a short run, a long run and the gauges take turns for a few laps. If the gauges
 * found the core's other thread idle nearly every time, the sample is quiet, and the answer is the
 * median of such samples.
 *
 * That thread can stay busy for minutes, but it stalls now and then for a thousand cycles. So if no
 * quiet samples come, the runs are made as short as the clock allows, and their fastest laps must
 * do. */
#include "hardware/measure/timing.h"

#include "base/clock.h"
#include "base/memory.h"
#include "hardware/measure/gauges.h"
#include "hardware/measure/setups.h"
#include "hardware/measure/tally.h"

#include <emmintrin.h>
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum {
    RUN_TICKS = 4000, /* so that a misprediction at the end of a loop hardly counts */
    LEAST_ITERATIONS = 16,
    LEAST_PIECES = 128,
    MOST_NEW_PAGES = 4,
    MOST_SCATTERED_PAGES = 24, /* of each of which random data reaches only a few lines */
    LOOP_PIECES = 384,         /* that any micro-op cache delivers without a hitch */
    UNROLLED_BYTES = 10 << 10, /* so that both runs fit the instruction cache beside the flush */
    LEAST_LAPS = 3,
    ESTIMATE_ROUNDS = 8,
    BURST = 8, /* samples between two pauses */
    LEAST_SAMPLES = 8,
    USUAL_SAMPLES = 80,
};

static const double agreement = 0.006; /* a spread that needs no more samples */
static const double least_gain = 0.05; /* for which random data is preferred */
static const double gap_seconds = 0.2;
static const double quiet_quantile = 0.5, gap_quantile = 0.025; /* at which each tally is read */

typedef struct run {
    size_t copies;
    uint32_t trips;
} run;

typedef struct timer {
    kw_timed_program *program;
    kw_timing_limits limits;
    kw_setup setup;
    kw_gauges gauges;
    cpu_set_t cpus; /* that it may use */
    run runs[KW_SLOTS];
    uintptr_t tops[KW_SLOTS];
    size_t repeats;         /* of a run in a lap */
    size_t laps;            /* of each run in a sample */
    double cycles_per_tick; /* at the latest sample */
    double estimate;        /* a rough one of an iteration's cycles */
    kw_sample_tally quiet, gaps;
    kw_measurement measurement;
} timer;

/* Two-byte no-ops that outnumber the entries of a micro-op cache, and so empty it. */
__attribute__((noinline)) static void flush_micro_op_cache(void) {
    __asm__ volatile(".fill 7168, 2, 0x9066");
}

/* Equal code at two addresses may be fetched at different rates, which the difference of the runs
 * would magnify. So runs that differ only in their trips share their code. */
static double time_run(const timer *t, unsigned slot) {
    unsigned code = t->runs[0].copies == t->runs[1].copies ? 1 : slot;
    if (t->program->shape == KW_SHAPE_UNROLLED)
        flush_micro_op_cache();
    double start = kw_gauges_now(&t->gauges);
    for (size_t i = 0; i < t->repeats; i++) {
        kw_sandbox_run(code, t->program, t->runs[slot].trips);
        _mm_lfence();
    }
    return kw_gauges_now(&t->gauges) - start;
}

static void refill(const timer *t) {
    if (t->program->stores)
        kw_sandbox_refill();
}

static void load(timer *t, unsigned slot, run wanted) {
    if (wanted.copies != t->runs[slot].copies)
        t->tops[slot] = kw_sandbox_load(slot, t->program, wanted.copies, false);
    t->runs[slot] = wanted;
}

/* A run of at most this many iterations. */
static run run_of(const kw_timed_program *program, uint32_t iterations) {
    if (program->shape == KW_SHAPE_CLOSED)
        return (run){1, iterations};
    bool unrolled = program->shape == KW_SHAPE_UNROLLED;
    size_t fitting = unrolled ? UNROLLED_BYTES / program->size : LOOP_PIECES / program->count;
    size_t copies = 2;
    while (copies * 2 <= KW_MIN(fitting, iterations))
        copies *= 2;
    return (run){copies, unrolled ? 1 : iterations / copies};
}

static size_t laps_for(const timer *t, double ticks) {
    return ticks < 4 * KW_MAX(t->gauges.window, RUN_TICKS) ? KW_MOST_LAPS : LEAST_LAPS;
}

static double least_ticks(const timer *t, unsigned slot) {
    kw_laps laps = {0};
    refill(t);
    do
        kw_laps_add(&laps, time_run(t, slot));
    while (laps.count < laps_for(t, laps.ticks[0]));
    return laps.ticks[0];
}

/* Doubles the long run until it is long enough, or until it walks out of the cache. A loop that is
 * then still too short for the clock is repeated. Unrolled code cannot be: it needs its flush. */
static void size_runs(timer *t, double wanted) {
    kw_sandbox_reset(t->program, &t->setup);
    t->repeats = 1;
    size_t first_pages = 0,
           new_pages = t->setup.varied_size ? MOST_SCATTERED_PAGES : MOST_NEW_PAGES;
    double took = 0;
    run chosen = {0};
    for (uint32_t iterations = 2; iterations < 1 << 16; iterations *= 2) {
        run next = run_of(t->program, iterations);
        if (next.copies == chosen.copies && next.trips == chosen.trips)
            break;
        load(t, 1, next);
        double ticks = least_ticks(t, 1);
        first_pages = chosen.copies ? first_pages : kw_sandbox_count_pages();
        bool outruns_window = iterations > 4 && iterations * t->program->count > 2 * LEAST_PIECES;
        if (outruns_window && kw_sandbox_count_pages() > first_pages + new_pages)
            break;
        chosen = next;
        took = ticks;
        if (took > wanted * (iterations < LEAST_ITERATIONS ? 24 : 1))
            break;
    }
    load(t, 1, chosen);
    load(t, 0,
         chosen.trips > 1 ? (run){chosen.copies, chosen.trips / 2}
                          : (run){chosen.copies / 2, chosen.trips});
    t->laps = laps_for(t, took);
    if (t->program->shape != KW_SHAPE_UNROLLED)
        t->repeats = (size_t)ceil(t->gauges.window / KW_MAX(took, t->gauges.grain));
    kw_sandbox_reset(t->program, &t->setup);
}

/* Of the long run over the short one. */
static double extra_iterations(const timer *t) {
    size_t extra = t->runs[1].copies * t->runs[1].trips - t->runs[0].copies * t->runs[0].trips;
    return (double)(extra * t->repeats);
}

/* Slow spells hold up only code that accesses memory at more than an instruction a cycle. */
static bool suffers_spells(const timer *t, double cycles) {
    return t->gauges.has_spells && (t->program->loads || t->program->stores) &&
           cycles < extra_iterations(t) * (double)t->program->count;
}

/* Of the lap of that rank. `pair` holds the laps of the gauge's overhead, then its whole ones. */
static double gauge_ticks(const timer *t, const kw_laps pair[2], size_t rank) {
    return kw_laps_at(&pair[1], rank, t->gauges.grain) - kw_laps_at(&pair[0], 0, t->gauges.grain);
}

static bool is_quiet(const timer *t, kw_laps gauges[KW_GAUGES][2], kw_gauge gauge) {
    double ticks = gauge_ticks(t, gauges[gauge], KW_MOST_LAPS * 3 / 4);
    return kw_gauges_is_quiet(&t->gauges, gauge, ticks * t->cycles_per_tick);
}

/* The very fastest lap may owe it to luck with the ports, so a quiet sample gives its second. */
static void take_sample(timer *t) {
    kw_laps runs[KW_SLOTS] = {0}, gauges[KW_GAUGES][2] = {0};
    refill(t);
    for (size_t lap = 0; lap < KW_MOST_LAPS; lap++) {
        for (unsigned slot = 0; slot < KW_SLOTS && lap < t->laps; slot++)
            kw_laps_add(&runs[slot], time_run(t, slot));
        for (kw_gauge gauge = 0; gauge < (t->gauges.has_spells ? KW_GAUGES : KW_GAUGE_LOADS);
             gauge++)
            for (int whole = 0; whole < 2; whole++)
                kw_laps_add(&gauges[gauge][whole], kw_gauges_time(&t->gauges, gauge, whole));
    }
    if (t->gauges.counter < 0)
        t->cycles_per_tick =
            kw_gauges_length(&t->gauges, KW_GAUGE_ADDS) / gauge_ticks(t, gauges[KW_GAUGE_ADDS], 0);

    double cycles[2][KW_SLOTS];
    for (size_t rank = 0; rank < 2; rank++)
        for (unsigned slot = 0; slot < KW_SLOTS; slot++)
            cycles[rank][slot] =
                kw_laps_at(&runs[slot], rank, t->gauges.grain) * t->cycles_per_tick;
    kw_sample_tally_add(&t->gaps, cycles[0][0], cycles[0][1]);
    if (is_quiet(t, gauges, KW_GAUGE_NO_OPS) &&
        (!suffers_spells(t, cycles[1][1] - cycles[1][0]) || is_quiet(t, gauges, KW_GAUGE_LOADS)))
        kw_sample_tally_add(&t->quiet, cycles[1][0], cycles[1][1]);
}

static kw_measurement conclude(const timer *t) {
    bool disturbed = t->quiet.count < LEAST_SAMPLES;
    const kw_sample_tally *tally = disturbed ? &t->gaps : &t->quiet;
    double quantile = disturbed ? gap_quantile : quiet_quantile;
    double excess = kw_sample_tally_excess(tally, quantile);
    return (kw_measurement){.cycles = excess / extra_iterations(t),
                            .spread = kw_sample_tally_range(tally, quantile) / excess,
                            .samples = tally->count,
                            .counted = t->gauges.counter >= 0,
                            .disturbed = disturbed};
}

/* Another core may have a quieter neighbour. */
static void move_on(timer *t) {
    cpu_set_t next;
    int cpu = sched_getcpu();
    for (int left = CPU_SETSIZE; left > 0; left--)
        if (CPU_ISSET(cpu = (cpu + 1) % CPU_SETSIZE, &t->cpus))
            break;
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    sched_setaffinity(0, sizeof next, &next);
}

static bool has_enough(const timer *t) {
    return t->quiet.count >= (conclude(t).spread < agreement ? USUAL_SAMPLES : KW_MOST_SAMPLES);
}

/* Pauses spread the samples over time. They are short at first, to use a quiet core while it lasts.
 */
static kw_measurement take_samples(timer *t, double patience) {
    uint64_t deadline = kw_clock_ns() + (uint64_t)(patience * 1e9);
    clock_t start = clock();
    t->quiet.count = t->gaps.count = 0;
    for (size_t bursts = 0;; bursts++) {
        size_t before = t->quiet.count;
        for (size_t i = 0; i < (t->laps == KW_MOST_LAPS ? BURST : BURST / 4); i++)
            take_sample(t);
        bool spent = (double)(clock() - start) / CLOCKS_PER_SEC > t->limits.seconds / 3;
        if (has_enough(t) || spent || kw_clock_ns() > deadline)
            break;
        if (t->quiet.count == before)
            move_on(t);
        usleep(bursts < 256 && !t->gauges.has_spells ? 100 : 2000);
    }
    kw_measurement measurement = conclude(t);
    measurement.hertz = kw_gauges_tick_rate(&t->gauges) * t->cycles_per_tick;
    return measurement;
}

static void prepare(timer *t) {
    t->runs[0].copies = t->runs[1].copies = t->tops[1] = 0;
    kw_sandbox_reset(t->program, &t->setup);
    load(t, 0, (run){1, 1});
    kw_sandbox_run(0, t->program, 1); /* a fault here can be traced to its instruction */
    kw_sandbox_load(1, t->program, 1, true);
    kw_sandbox_run(1, t->program, 2);
    kw_program_straighten(t->program, (const uint8_t *)KW_TAKEN_AT);
    size_runs(t, KW_MAX(t->gauges.window, RUN_TICKS));
}

/* The CPU takes some rounds to forget that an earlier setup's loads met stores. */
static void estimate(void *context) {
    timer *t = context;
    double ticks[KW_SLOTS] = {INFINITY, INFINITY};
    prepare(t);
    for (unsigned turn = 0; turn < KW_SLOTS * ESTIMATE_ROUNDS; turn++)
        ticks[turn % KW_SLOTS] = fmin(ticks[turn % KW_SLOTS], least_ticks(t, turn % KW_SLOTS));
    t->estimate = (ticks[1] - ticks[0]) * t->cycles_per_tick / extra_iterations(t);
}

static void measure(void *context) {
    timer *t = context;
    prepare(t);
    t->measurement = take_samples(t, t->limits.patience);
    if (t->measurement.disturbed && t->gauges.window < RUN_TICKS && t->laps == KW_MOST_LAPS) {
        size_runs(t, t->gauges.window);
        t->measurement = take_samples(t, KW_MIN(t->limits.patience, gap_seconds));
    }
}

/* Accesses that meet by chance only ever slow a block, so the fastest setup has the fewest. */
static void avoid_collisions(timer *t, kw_measurement *plain) {
    kw_setup setups[KW_VARIED_SETUPS], *best = NULL;
    kw_sandbox_stop stop;
    kw_vary_setup(t->program, &t->setup, setups);
    double enough = plain->cycles * (1 - least_gain), least = enough;
    for (kw_setup *setup = setups; setup < setups + KW_VARIED_SETUPS; setup++) {
        t->setup = *setup;
        if (kw_sandbox_try(estimate, t, &stop) && t->estimate > 0 && t->estimate < least) {
            best = setup;
            least = t->estimate;
        }
    }
    if (!best)
        return;
    t->setup = *best;
    if (kw_sandbox_try(measure, t, &stop) && t->measurement.cycles < enough &&
        t->measurement.disturbed <= plain->disturbed)
        *plain = t->measurement;
}

static size_t find_piece(const timer *t, uintptr_t address) {
    size_t slot = (address - KW_CODE_AT) / KW_SLOT_SIZE;
    if (slot >= KW_SLOTS || !t->tops[slot] || address < t->tops[slot] || !t->program->size)
        return SIZE_MAX;
    size_t piece = 0, offset = (address - t->tops[slot]) % t->program->size;
    for (; offset >= t->program->pieces[piece].size; piece++)
        offset -= t->program->pieces[piece].size;
    return piece;
}

void kw_time_program(kw_timed_program *program, kw_timing_limits limits, kw_timing_report *report) {
    static timer t; /* too large for the stack of some callers' threads */
    t = (timer){program, limits, .gauges = kw_gauges_open(limits.width), .cycles_per_tick = 1};
    sched_getaffinity(0, sizeof t.cpus, &t.cpus);
    if (!kw_sandbox_open(limits.seconds)) {
        *report = (kw_timing_report){KW_TIMING_REFUSED, .refusal = errno};
        return;
    }
    kw_setup setups[KW_MOST_SETUPS];
    for (size_t i = 0, count = kw_find_setups(program, setups); i < count; i++) {
        kw_sandbox_stop stop;
        t.setup = setups[i];
        if (kw_sandbox_try(measure, &t, &stop)) {
            *report = (kw_timing_report){KW_TIMING_DONE, t.measurement};
            if (program->scatters)
                avoid_collisions(&t, &report->measurement);
            return;
        }
        *report = (kw_timing_report){KW_TIMING_STOPPED, .stop = stop,
                                     .stopped_in = find_piece(&t, stop.at)};
    }
}
