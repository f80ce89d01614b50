/* MLIR's clocks. Both count from 1970. */
#include "runtime/symbols.h"

#include <stdint.h>
#include <time.h>

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static double seconds(void) {
    return (double)nanoseconds() / 1e9;
}

#define HELPERS(X)                                                                                 \
    X(rtclock, seconds)                                                                            \
    X(nanoTime, nanoseconds)                                                                       \
    X(_mlir_ciface_nanoTime, nanoseconds)
KW_RT_HELPERS(kw_rt_clock_helpers, HELPERS)
