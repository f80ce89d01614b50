/* Sweeps: any nest as loops of vectors. They serve for elementwise work, reductions, transposes,
 * pooling and thin contractions, and also pack a contraction's factors and run its epilogue. */
#ifndef KW_COMPILER_CPU_VECTOR_LOOP_H
#define KW_COMPILER_CPU_VECTOR_LOOP_H

#include "compiler/cpu/vector/frame.h"

enum { KW_LOOKAHEAD = 4 << 10, KW_MAX_SQUARE = 16, KW_MAX_SWEEP_ROWS = 24 };

/* What to compute, and over which of the frame's ranges; the others stay at their starts. */
typedef struct kw_sweep {
    kw_frame frame;
    kw_dims dims;
    int count;
    struct kw_result {
        int value, start; /* as in kw_output */
        const kw_place *place;
    } results[KW_MAX_OUTPUTS];
    kw_predicate resumes; /* the reductions go on from what is stored, and not from their starts */
    int lookahead;        /* how many bytes ahead to ask for the arrays that stream, or 0 */
} kw_sweep;

/* The nest's own outputs: those of its epilogue, or else the others. */
kw_sweep kw_sweep_of_outputs(const kw_frame *frame, bool epilogue);

void kw_emit_sweep(const kw_sweep *sweep);

/* How a sweep runs. It depends on nothing that the number of threads changes. */
typedef struct kw_sweep_plan {
    bool needed[KW_MAX_NODES];
    kw_dims dims;       /* those with more than one index */
    kw_dims reductions; /* among them */
    int reduction_count;

    int along;        /* the dimension of the vectors' lanes, or KW_NONE */
    int narrow, wide; /* lanes in one register, and in the several that the main loop takes */

    int across, rows;    /* a parallel dimension of which several indexes run at once, or KW_NONE */
    int beside, columns; /* a second such, for dot products that share both their factors */
    bool transposes;     /* rows and lanes make a square, for loads that are contiguous `across` */
    bool interleaves;    /* the rows are all of a short dimension, and some arrays hold them so */

    int blocked, block; /* a dimension to take in blocks, for the caches' sake, or KW_NONE */

    int outer[KW_MAX_DIMS], outer_count; /* the other parallel dimensions, outermost first */
} kw_sweep_plan;

/* Whether so many rows `across`, taken `along`, make one contiguous run. */
static inline bool kw_interleaves(const kw_place *place, int across, int along, int rows) {
    return kw_is(place->strides[across], 1) && kw_is(place->strides[along], rows);
}

void kw_plan_sweep(const kw_sweep *sweep, kw_sweep_plan *plan);

#endif
