/* The steps for the source's own `affine` and `scf` loops.
 *
 *     loops ──graph/loops──> statements, dependences ──plan/loops──> an order ──here──> code
 *                                                                        └──> boxes, as linalg
 */
#ifndef KW_COMPILER_CPU_LOOPS_LOOPS_H
#define KW_COMPILER_CPU_LOOPS_LOOPS_H

#include "compiler/unit.h"

/* On buffers, just before linalg is scheduled. */
kw_step kw_schedule_loops;

/* noalias.c: before functions are lowered to the LLVM dialect, and after. */
kw_step kw_note_noalias, kw_restore_noalias;

#endif
