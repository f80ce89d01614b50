/* The innermost loops of a GEMM, whose sums all stay in registers. */
#ifndef KW_COMPILER_CPU_GEMM_MICROKERNEL_H
#define KW_COMPILER_CPU_GEMM_MICROKERNEL_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/gemm.h"

/* A loop over K, and how far it moves in each operand. */
typedef struct kw_k_loop {
    kw_index count, lhs, rhs;
} kw_k_loop;

/* Distances are in elements of the sums' type. */
typedef struct kw_microkernel {
    const kw_gemm *gemm;
    MlirValue lhs, rhs; /* pointers to the first element of each */
    kw_index lhs_row;   /* the distance between the rows of `lhs` */
    bool prefetches_lhs;
    kw_index ahead; /* from `rhs` to what its steps prefetch, a vector each, if it streams */
    int loop_count;
    kw_k_loop loops[KW_MAX_DIMS];
    kw_predicate first; /* whether the sums begin here, or go on from what the result holds */
    MlirValue flip[KW_MAX_ROWS]; /* what a flipped RHS adds to each row's sums */
    MlirValue least_lhs;         /* see kw_least_magnitude */
    MlirValue least_rhs;         /* a pointer to the panel's */

    int rows, vectors;
    kw_index used_rows;  /* from 1 to `rows` */
    kw_index last_lanes; /* in use in the last vector of each row */
} kw_microkernel;

/* Updates the tile of the result at the frame's corner. */
void kw_emit_microkernel(const kw_frame *frame, const kw_microkernel *kernel);

/* The same for one row of a tile, whose sums over this block of K are already at `sums`. */
void kw_add_row_of_sums(const kw_frame *frame, const kw_microkernel *kernel, MlirValue sums);

/* Adds to `sum` the products of the narrow numbers that `x` and `y` hold, lane by lane. */
MlirValue kw_dot_product(kw_builder *b, const kw_dot *dot, MlirType element, MlirValue x,
                         MlirValue y, MlirValue sum);

/* Two whole vectors of f32 as one of i16, for a machine that has dot products of bf16. */
MlirValue kw_round_two_to_bf16(kw_builder *b, MlirValue low, MlirValue high);

/* Keeps later loads behind this sum. Left alone, LLVM may load every row's element before it
 * multiplies any, and spill sums to make room. */
MlirValue kw_fence(kw_builder *b, const kw_machine *machine, MlirValue sum);

/* Sets `flip` from a packed strip of so many rows, each of which is followed by zeros. */
void kw_measure_flip(kw_builder *b, kw_microkernel *kernel, kw_index used_rows);

/* amx.c: Intel's matrix unit. */
typedef struct kw_amx {
    kw_predicate usable;
    MlirValue sums; /* KW_AMX_SUMS_BYTES, through which they leave the unit */
} kw_amx;

kw_amx kw_open_amx(kw_builder *b, MlirValue sums);
void kw_close_amx(kw_builder *b, const kw_amx *amx);

/* As kw_emit_microkernel. */
void kw_emit_amx_microkernel(const kw_frame *frame, const kw_amx *amx,
                             const kw_microkernel *kernel);

/* subnormals.c: rows of a packed operand, in lanes. Each can be read in whole vectors. */
typedef struct kw_packed_area {
    MlirValue first;
    kw_index rows, stride, used;
} kw_packed_area;

/* That of the area's nonzero numbers, as an i16 of `-bits & INT16_MAX`; 0 if all are zero. */
MlirValue kw_least_magnitude(kw_builder *b, const kw_gemm *g, const kw_packed_area *area);

/* Whether the dot product gives this tile what multiply-adds would, for sums that start at zero. */
kw_predicate kw_meets_no_subnormal(kw_builder *b, const kw_microkernel *kernel);

/* Widens the narrow number that is `shift` bits up in each lane. */
MlirValue kw_unpack(kw_builder *b, const kw_gemm *g, kw_narrow narrow, MlirValue lanes,
                    MlirValue shift);

#endif
