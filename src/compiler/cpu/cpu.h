/* Code for the CPU, written from a plan (plan/cpu.h). launch/ writes a band's two functions, and in
 * those gemm/ writes each GEMM, and vector/ every other nest. */
#ifndef KW_COMPILER_CPU_CPU_H
#define KW_COMPILER_CPU_CPU_H

#include "compiler/unit.h"

/* After the checks of sizes, and before buffers are freed. */
kw_error *kw_schedule_buffers(kw_unit *unit);

/* Once all is loops: runs each outermost `scf.parallel` of the source on the pool. */
kw_error *kw_schedule_parallel_loops(kw_unit *unit);

#endif
