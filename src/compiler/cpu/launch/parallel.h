/* Parallel loops on the pool; cpu.h has the step. */
#ifndef KW_COMPILER_CPU_LAUNCH_PARALLEL_H
#define KW_COMPILER_CPU_LAUNCH_PARALLEL_H

/* Marks an `scf.parallel` that a plan has made, and so has already vetted and reported. It
 * is a number: the loop takes threads as if it had that many times less work. */
#define KW_PLANNED "kw.planned"

#endif
