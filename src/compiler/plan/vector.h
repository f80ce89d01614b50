/* Vector loops, which can run any nest: elementwise work, reductions, transposes, pooling and thin
 * contractions. They also pack a GEMM's operands and run its epilogue. */
#ifndef KW_COMPILER_PLAN_VECTOR_H
#define KW_COMPILER_PLAN_VECTOR_H

#include "compiler/plan/domain.h"

enum { KW_LOOKAHEAD = 4 << 10, KW_MAX_SQUARE = 16, KW_MAX_LOOP_ROWS = 24 };

/* It depends on nothing that the number of threads changes. */
typedef struct kw_vector_loop {
    int count;
    struct kw_loop_result {
        int value, start; /* as in kw_output */
        int store;        /* among the domain's */
    } results[KW_MAX_OUTPUTS];
    int lookahead; /* how many bytes ahead to ask for the arrays that stream, or 0 */

    bool needed[KW_MAX_NODES];
    kw_dims dims;       /* those with more than one index; the others stay at their starts */
    kw_dims reductions; /* among them */
    int reduction_count;

    int along;        /* the dimension of the vectors' lanes, or KW_NONE */
    int narrow, wide; /* lanes in one register, and in the several that the main loop takes */

    int across, rows;    /* a parallel dimension of which several indexes run at once, or KW_NONE */
    int beside, columns; /* a second such, for dot products that share both their operands */
    bool transposes;     /* rows and lanes make a square, for loads that are contiguous `across` */
    bool interleaves;    /* the rows are all of a short dimension, and some arrays hold them so */
    bool slides;         /* the rows are neighbours in the nest's window, and share their loads */
    bool finishes; /* it runs the nest's epilogue too, on results that are still in registers */

    int blocked, block; /* a dimension to take in blocks, for the caches' sake, or KW_NONE */
    int row_block;      /* of `across`, in a loop that transposes */

    int outer[KW_MAX_DIMS], outer_count; /* the other parallel dimensions, outermost first */
} kw_vector_loop;

/* For the nest's own outputs: those of its epilogue, or else the others. */
kw_vector_loop kw_plan_outputs(const kw_domain *domain, bool epilogue, int lookahead);

/* A node's values along `dims`, on their way to a buffer that begins at the domain's corner. */
typedef struct kw_packing {
    kw_dims dims;
    kw_addressing to;
    kw_vector_loop loop;
} kw_packing;

/* Completes `packing` from its `dims`, and the element and likely strides of `to`. */
void kw_plan_packing(const kw_domain *domain, int node, int lookahead, kw_packing *packing);

/* Whether a GEMM's epilogue is best run in the same way, on each tile as it leaves the registers.
 */
bool kw_can_finish_in_registers(const kw_domain *domain, int column);

/* Whether so many rows `across`, taken `along`, make one contiguous run. */
static inline bool kw_interleaves(const kw_addressing *array, int across, int along, int rows) {
    return kw_is(array->strides[across], 1) && kw_is(array->strides[along], rows);
}

#endif
