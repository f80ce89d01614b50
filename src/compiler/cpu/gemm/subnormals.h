/* x86's dot products of bf16 take subnormal factors and sums for zero. So packing finds the
 * faintest number of each strip and panel, and a tile where that could show uses plain
 * multiply-adds. */
#ifndef KW_COMPILER_CPU_GEMM_SUBNORMALS_H
#define KW_COMPILER_CPU_GEMM_SUBNORMALS_H

#include "compiler/cpu/gemm/microkernel.h"

static inline bool kw_dot_flushes(const kw_contraction *c) {
    return c->dot && c->dot->left == KW_AS_BF16;
}

/* A number that is 0 for a bf16 of zero, and otherwise larger the nearer that is to zero. */
static inline uint16_t kw_faintness(uint16_t bf16) {
    return -bf16 & INT16_MAX;
}

/* Rows of a packed factor, in lanes. Each can be read in whole vectors. */
typedef struct kw_packed_area {
    MlirValue first;
    kw_index rows, stride, used;
} kw_packed_area;

/* The greatest kw_faintness in the area, as an i16. */
MlirValue kw_faintest(kw_builder *b, const kw_contraction *c, const kw_packed_area *area);

/* Whether the dot product gives this tile what multiply-adds would, for sums that start at zero. */
kw_predicate kw_meets_no_subnormal(kw_builder *b, const kw_microkernel *kernel);

/* Widens the narrow number that is `shift` bits up in each lane. */
MlirValue kw_unpack(kw_builder *b, const kw_contraction *c, kw_narrow narrow, MlirValue lanes,
                    MlirValue shift);

#endif
