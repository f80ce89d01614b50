#include "hardware/measure/gauges.h"

#include "base/clock.h"
#include "base/memory.h"

#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

/* With its branch, a loop is a whole number of cycles at any width. It is long enough that a cycle
 * lost at that branch stays within `most_doubt`, and short enough to run without a hitch. */
enum { LENGTH = 239, LEAD = 2, LEAST_LOADS = 2 };

/* A wider core's micro-op cache delivers fewer no-ops than it could rename. */
enum { LEAST_WIDTH = 4, MOST_WIDTH = 6 };

/* AMD's clocks step by tens of ticks, and reading a counter is a system call. */
enum { FINE_GRAIN = 4, FINE_WINDOW = 1400, COARSE_GRAIN = 40, COARSE_WINDOW = 6000 };

/* This leaves room for the mispredicted branch that may end a loop. */
static const double most_doubt = 0.04;

static int open_counter(void) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_CPU_CYCLES,
                                    .pinned = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    uint64_t cycles;
    return counter >= 0 && read(counter, &cycles, sizeof cycles) > 0 && cycles ? counter : -1;
}

kw_gauges kw_gauges_open(unsigned width) {
    int counter = open_counter();
    bool is_fine = counter < 0 && __builtin_cpu_is("intel");
    return (kw_gauges){
        counter, is_fine ? FINE_GRAIN : COARSE_GRAIN, is_fine ? FINE_WINDOW : COARSE_WINDOW,
        KW_MIN(KW_MAX(width, LEAST_WIDTH), MOST_WIDTH), __builtin_cpu_is("amdfam19h")};
}

double kw_gauges_now(const kw_gauges *gauges) {
    uint64_t now;
    _mm_lfence();
    if (gauges->counter < 0 || read(gauges->counter, &now, sizeof now) != sizeof now)
        now = __rdtsc();
    _mm_lfence();
    return (double)(now & ((UINT64_C(1) << 52) - 1));
}

#define GAUGE(name, instruction)                                                                   \
    __attribute__((noinline)) static void name(uint64_t trips) {                                   \
        uint64_t sum = 0;                                                                          \
        __asm__ volatile(".p2align 6\n1:\n.rept %c2\n" instruction "\n.endr\ndec %1\njnz 1b"       \
                         : "+&r"(sum), "+&r"(trips)                                                \
                         : "i"(LENGTH), "r"(&(uint64_t){0})                                        \
                         : "memory");                                                              \
    }

/* Newer cores fold the addition of a constant at renaming, so this adds a register. */
GAUGE(add, "add %1, %0")
GAUGE(do_nothing, "nopl (%%rax)")
GAUGE(load_and_test, "mov (%3), %0\ntest %0, %0")

static void (*const loops[KW_GAUGES])(uint64_t trips) = {add, do_nothing, load_and_test};

static double time_trips(const kw_gauges *gauges, kw_gauge gauge, uint64_t trips) {
    double start = kw_gauges_now(gauges);
    loops[gauge](trips);
    return kw_gauges_now(gauges) - start;
}

static unsigned least_rate(const kw_gauges *gauges, kw_gauge gauge) {
    return gauge == KW_GAUGE_NO_OPS ? gauges->width : gauge == KW_GAUGE_LOADS ? LEAST_LOADS : 1;
}

static uint64_t extra_trips(const kw_gauges *gauges, kw_gauge gauge) {
    return (uint64_t)gauges->window * least_rate(gauges, gauge) / LENGTH;
}

double kw_gauges_time(const kw_gauges *gauges, kw_gauge gauge, bool whole) {
    return time_trips(gauges, gauge, LEAD + (whole ? extra_trips(gauges, gauge) : 0));
}

double kw_gauges_length(const kw_gauges *gauges, kw_gauge gauge) {
    return (double)(extra_trips(gauges, gauge) * (LENGTH + (gauge == KW_GAUGE_NO_OPS)));
}

/* The rate must be a whole number, between the least and twice that. */
bool kw_gauges_is_quiet(const kw_gauges *gauges, kw_gauge gauge, double cycles) {
    double rate = kw_gauges_length(gauges, gauge) / cycles, least = least_rate(gauges, gauge);
    return fabs(rate / KW_MIN(KW_MAX(round(rate), least), 2 * least) - 1) < most_doubt;
}

/* The best of a few, since the process may lose its core during any one. */
double kw_gauges_tick_rate(const kw_gauges *gauges) {
    double rate = 0, least_ns = INFINITY;
    for (int i = 0; i < 3; i++) {
        uint64_t start = kw_clock_ns();
        double ticks = time_trips(gauges, KW_GAUGE_ADDS, 300), ns = (double)(kw_clock_ns() - start);
        rate = ns < least_ns ? ticks / ns * 1e9 : rate;
        least_ns = KW_MIN(least_ns, ns);
    }
    return rate;
}
