/* Times short sequences of instructions, some ten thousand a second, in a process that is given
 * over to that. `measure` takes a hundred times as long, since it knows nothing of its block. */
#ifndef KW_HARDWARE_CALIBRATE_STOPWATCH_H
#define KW_HARDWARE_CALIBRATE_STOPWATCH_H

#include "hardware/calibrate/forms.h"
#include "hardware/measure/gauges.h"

typedef struct kw_stopwatch {
    kw_gauges gauges;
    uint64_t
        deadline; /* on kw_clock_ns; until then, it waits for the core's other thread to idle */
    double cycles_per_tick;
    double full_width; /* the no-ops in a cycle on an idle core, as far as is known */
    uint32_t wider;    /* readings in a row that were above that */
    uint64_t timed, disturbed;
} kw_stopwatch;

/* It opens the process's sandbox, and keeps the process on its core. */
kw_error *kw_stopwatch_open(unsigned width, kw_stopwatch *watch);

/* The cycles that the sequence takes when it is repeated; 0 if it faults. It empties `pieces`. */
double kw_stopwatch_time(kw_stopwatch *watch, kw_pieces *pieces);

#endif
