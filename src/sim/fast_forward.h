/* Skips whole periods of a run, once the machine's state repeats.
 *
 * Now and then, and ever more rarely, the state is recorded. At the end of each cycle in which a
 * new iteration began, it is compared with that record. If they are equal, all that happened in
 * between will happen again for as long as instructions last. Nothing in the machine then needs to
 * move: the run is made shorter, and listeners are told to multiply. */
#ifndef KW_SIM_FAST_FORWARD_H
#define KW_SIM_FAST_FORWARD_H

#include "sim/machine.h"

typedef struct kw_fast_forward {
    kw_snapshot snapshot;
    int64_t cycle, sequence; /* of the record */
    int64_t spacing;         /* instructions from it to the next */
    int64_t most_in_flight;
    bool done;
} kw_fast_forward;

/* Call it between cycles, only while every listener hears KW_SIM_SKIP. */
void kw_fast_forward_try(kw_fast_forward *search, kw_sim_state *machine);

void kw_fast_forward_destroy(kw_fast_forward *search);

#endif
