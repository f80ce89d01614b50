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

/* rows.c: the innermost step, a vector from each of a few rows. */
typedef struct kw_loop_emitter {
    const kw_vector_loop *plan;
    kw_frame frame;
    kw_predicate first_block; /* of a blocked reduction; later ones go on from what was stored */
} kw_loop_emitter;

typedef struct kw_rows {
    int count, abreast; /* in all, and along the plan's `across` */
    kw_point points[KW_MAX_LOOP_ROWS];
} kw_rows;

static inline const kw_place *kw_result_place(const kw_loop_emitter *s, int result) {
    return &s->frame.stores[s->plan->results[result].store];
}

void kw_move_rows(const kw_loop_emitter *s, kw_rows *r, int dim, kw_index index);

/* Makes each row one of the stretch's vectors, from `index` on. */
void kw_spread_rows(const kw_loop_emitter *s, kw_rows *r, const kw_stretch *stretch,
                    kw_index index);

/* Computes the rows' points, stores them, and updates the reductions' values in `running`. */
void kw_step_rows(const kw_loop_emitter *s, kw_rows *r, MlirValue *running);

/* window.c: as many such steps as the nest's window has taps along one of its rows. */
void kw_step_windows(const kw_loop_emitter *s, kw_rows *r, MlirValue *running);

#endif
