/* The innermost step of a sweep: a vector from each of a few rows, which may move together. */
#ifndef KW_COMPILER_CPU_VECTOR_ROWS_H
#define KW_COMPILER_CPU_VECTOR_ROWS_H

#include "compiler/cpu/vector/loop.h"

typedef struct kw_sweeper {
    const kw_sweep *sweep;
    kw_sweep_plan plan;
    kw_frame frame;
    kw_predicate first_block; /* of a blocked reduction; later ones go on from what was stored */
} kw_sweeper;

typedef struct kw_rows {
    int count, abreast; /* in all, and along the plan's `across` */
    kw_point points[KW_MAX_SWEEP_ROWS];
} kw_rows;

void kw_move_rows(const kw_sweeper *s, kw_rows *r, int dim, kw_index index);

/* Makes each row one of the stretch's vectors, from `index` on. */
void kw_spread_rows(const kw_sweeper *s, kw_rows *r, const kw_stretch *stretch, kw_index index);

/* Computes the rows' points, stores them, and updates the reductions' values in `running`. */
void kw_step_rows(const kw_sweeper *s, kw_rows *r, MlirValue *running);

#endif
