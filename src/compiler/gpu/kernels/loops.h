/* Loops that the source wrote, or that linalg became for want of a schedule. */
#ifndef KW_COMPILER_GPU_KERNELS_LOOPS_H
#define KW_COMPILER_GPU_KERNELS_LOOPS_H

#include "compiler/unit.h"

/* Makes a launch of each outermost `scf.parallel` whose body a kernel can hold, with a thread for
 * each of its points. */
void kw_launch_parallel_loops(kw_unit *unit);

/* Warns of each loop over arrays that is left to the CPU. */
void kw_report_host_loops(kw_unit *unit);

#endif
