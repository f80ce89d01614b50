/* The code of a vector loop (plan/vector.h), over a frame. */
#ifndef KW_COMPILER_CPU_VECTOR_LOOP_H
#define KW_COMPILER_CPU_VECTOR_LOOP_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/cpu.h"

/* Where `resumes` holds, the reductions go on from what is stored, and not from their starts. */
void kw_emit_vector_loop(const kw_frame *frame, const kw_vector_loop *plan, kw_predicate resumes);

/* Returns the place of what it has packed into `buffer`. */
kw_place kw_emit_packing(kw_frame frame, const kw_packing *packing, MlirValue buffer);

/* argmax.c: finds each row's winning term with so many lanes, and runs `plan` on that alone. */
void kw_emit_argmax(kw_frame frame, int lanes, const kw_vector_loop *plan);

#endif
