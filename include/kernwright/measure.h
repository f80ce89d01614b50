/* The cycles that a block really takes on this machine.
 *
 * The block runs in a child process, with its registers pointing into memory that is mapped as it
 * is touched. So it cannot harm the caller, and a block that faults or hangs is an error like any
 * other. Safe from any thread, though measurements taken at once disturb each other. */
#ifndef KERNWRIGHT_MEASURE_H
#define KERNWRIGHT_MEASURE_H

#include <kernwright/block.h>

/* When zeroed: the body of a loop, as kw_predict takes it. A closing branch is replaced by one that
 * counts iterations, and any other branch leads to the next instruction. */
typedef struct kw_measure_options {
    bool unrolled;  /* copies stand end to end, and each is fetched and decoded anew */
    double seconds; /* after which the block counts as hung; 0 for 2 */

    /* The seconds to wait for a core whose other thread is idle. 0 is for 2 at first, 8 once
     * this process has found such a core, and less after waits that came to nothing. */
    double patience;

    uint64_t address; /* of the first byte; only its place in a cache line matters */
} kw_measure_options;

typedef struct kw_measurement {
    double cycles;    /* for an iteration, the median of the samples */
    double spread;    /* the range of their middle half, as a share of `cycles` */
    double hertz;     /* the core's cycles in a second, while it ran the block */
    uint32_t samples; /* that were kept */
    bool counted;     /* by a hardware counter, and not by calibrated time */
    bool disturbed; /* other work shared the core throughout, so `cycles` is from the fastest laps,
                       and less sure */
} kw_measurement;

/* The block must have been read for this machine's architecture, which must be x86-64, and with
 * `encode` set if it is assembly. One with a system call, a call, a return or an indirect jump is
 * refused with KW_ERROR_UNSUPPORTED; a fault or a hang is a KW_ERROR_FAULT. `options` may be NULL.
 */
KW_API kw_error *kw_measure(const kw_block *block, const kw_measure_options *options,
                            kw_measurement *measurement);

#endif
