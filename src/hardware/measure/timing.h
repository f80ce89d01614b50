/* What the child process does: it sizes a short and a long run of the program, and samples their
 * difference, in which all that is not the block cancels out. */
#ifndef KW_HARDWARE_MEASURE_TIMING_H
#define KW_HARDWARE_MEASURE_TIMING_H

#include "hardware/measure/sandbox.h"

/* The child's answer, in memory that it shares with its parent. */
typedef struct kw_timing_report {
    enum { KW_TIMING_LOST, KW_TIMING_DONE, KW_TIMING_STOPPED, KW_TIMING_REFUSED } outcome;
    kw_measurement measurement;
    kw_sandbox_stop stop;
    size_t stopped_in; /* the piece, or SIZE_MAX */
    int refusal;       /* an errno */
} kw_timing_report;

typedef struct kw_timing_limits {
    unsigned width;  /* the micro-ops that this CPU renames in a cycle, or 0 if that is unknown */
    double seconds;  /* of CPU time, after which the program counts as hung */
    double patience; /* the seconds to wait for a quiet core */
} kw_timing_limits;

void kw_time_program(kw_timed_program *program, kw_timing_limits limits, kw_timing_report *report);

#endif
