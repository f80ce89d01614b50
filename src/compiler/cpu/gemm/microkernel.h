/* The innermost loops of a product, whose sums all stay in registers. */
#ifndef KW_COMPILER_CPU_GEMM_MICROKERNEL_H
#define KW_COMPILER_CPU_GEMM_MICROKERNEL_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/graph/contraction.h"

/* A loop over the depth, and how far it moves in each factor. */
typedef struct kw_depth_loop {
    kw_index count, left, right;
} kw_depth_loop;

/* Distances are in elements of the sums' type. */
typedef struct kw_microkernel {
    const kw_contraction *contraction;
    MlirValue left, right; /* pointers to the first element of each */
    kw_index left_row;     /* the distance between the rows of `left` */
    bool prefetches_left;
    int loop_count;
    kw_depth_loop loops[KW_MAX_DIMS];
    kw_predicate first; /* whether the sums begin here, or go on from what the result holds */
    MlirValue flip[KW_MAX_ROWS]; /* what a flipped right factor adds to each row's sums */
    MlirValue faintest_left;     /* see subnormals.h */
    MlirValue faintest_right;    /* a pointer to the panel's */

    int rows, vectors;
    kw_index used_rows;  /* from 1 to `rows` */
    kw_index last_lanes; /* in use in the last vector of each row */
} kw_microkernel;

/* Updates the tile of the result at the frame's corner. */
void kw_emit_microkernel(const kw_frame *frame, const kw_microkernel *kernel);

/* The same for one row of a tile, whose sums over this block of the depth are already at `sums`. */
void kw_add_row_of_sums(const kw_frame *frame, const kw_microkernel *kernel, MlirValue sums);

/* Sets `flip` from a packed strip of so many rows, each of which is followed by zeros. */
void kw_measure_flip(kw_builder *b, kw_microkernel *kernel, kw_index used_rows);

#endif
