/* Parallel loops on the pool; cpu.h has the step. */
#ifndef KW_COMPILER_CPU_LAUNCH_PARALLEL_H
#define KW_COMPILER_CPU_LAUNCH_PARALLEL_H

/* Marks an `scf.parallel` that a plan has made, and so has already vetted and reported. It
 * holds the cycles of work that repay a thread. */
#define KW_PLANNED "kw.planned"

#endif
