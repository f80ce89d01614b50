/* Runs a kernel in a child process, to learn where its time goes and how often its loops turn. */
#ifndef KW_EXPLAIN_TRIAL_H
#define KW_EXPLAIN_TRIAL_H

#include "explain/run/counters.h"

#include <kernwright/explain.h>

typedef struct kw_trial {
    const char *entry;
    double seconds_per_call; /* at best */
    double busy_seconds;     /* in a call, of all threads together: what the shares are of */
    uint64_t samples, array_bytes;
    uint32_t threads;
    kw_layers layers;
    double waiting_share; /* as in a kw_report */
    bool counted;         /* the cycles have the iterations of one call */
} kw_trial;

/* The image is an object of our compiler. Its steps get their shares. Loops are counted
 * only if `count` is set. What the trial points to is in `arena`. */
kw_error *kw_trial_run(kw_disassembly *disassembly, const kw_explain_options *options, bool count,
                       kw_arena *arena, kw_trial *trial);

#endif
