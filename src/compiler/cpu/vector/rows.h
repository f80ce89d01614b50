/* The innermost step of a vector loop: a vector from each of a few rows, which may move together.
 */
#ifndef KW_COMPILER_CPU_VECTOR_ROWS_H
#define KW_COMPILER_CPU_VECTOR_ROWS_H

#include "compiler/cpu/vector/loop.h"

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

#endif
