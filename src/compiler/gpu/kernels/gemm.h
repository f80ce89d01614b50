/* Contractions, as tiled GEMMs. All the dimensions that only the LHS has are taken as one, and
 * likewise the RHS's and the reductions, K, so a convolution is a GEMM too.
 *
 * A workgroup computes a square tile of the result. The operands pass through workgroup memory a
 * slab at a time, and the next slab is on its way to registers while this one is multiplied: by
 * each thread's vectors, or by each subgroup's cooperative matrices. Operands are computed as they
 * are fetched and results as they are stored, so no shape, stride or fusion is a special case. */
#ifndef KW_COMPILER_GPU_KERNELS_GEMM_H
#define KW_COMPILER_GPU_KERNELS_GEMM_H

#include "compiler/gpu/kernels/kernels.h"

enum { KW_MOST_FETCHED = 4 }; /* quads of one operand's slab that a thread brings */

typedef struct kw_gemm_operand {
    const kw_flat_dims *line; /* the dimensions that it alone has */
    bool along_k;             /* it is contiguous along K */
    MlirValue corner;         /* of the tile, along `line` */
    MlirValue slab;
} kw_gemm_operand;

typedef struct kw_gemm_kernel {
    kw_builder *b;
    const kw_kernel_plan *plan;
    const kw_gpu_tile *tile;
    kw_gemm_operand operands[2];
    MlirValue thread, split;
    kw_gpu_point *origin;                 /* it has its place in the batch */
    MlirValue partials;                   /* of each split, if there are several */
    MlirValue sum_matrices, rhs_matrices; /* a thread's arrays, in a kernel that has matrices */
} kw_gemm_kernel;

/* The steps of the loop over K. `operand` is 0 or 1, and `nth` numbers a thread's quads. */
typedef struct kw_gemm_steps {
    MlirValue (*fetch)(const kw_gemm_kernel *k, int operand, int nth, MlirValue start);
    void (*deposit)(const kw_gemm_kernel *k, int operand, int nth, MlirValue quad);
    void (*barrier)(kw_builder *b);
    void (*multiply)(const kw_gemm_kernel *k, kw_carried sums);
    MlirType quad; /* what `fetch` gives */
} kw_gemm_steps;

void kw_gemm_walk_k(const kw_gemm_kernel *k, const kw_gemm_steps *steps, kw_carried sums);

/* As kw_clamp_index's `step`, for positions along K. */
int64_t kw_gemm_k_step(const kw_gemm_kernel *k);

/* What sums begin with, and what an operand is past the end of K. Their product changes no sum. */
MlirValue kw_gemm_padding(kw_builder *b, MlirType type, int operand);

/* Stores the results at KW_QUAD points, given the vector of their sums. */
void kw_gemm_finish(const kw_gemm_kernel *k, kw_gpu_point **points, MlirValue sums);

/* The bodies of the two kinds of kernel. */
void kw_gemm_with_vectors(kw_gemm_kernel *k);
void kw_gemm_with_matrices(kw_gemm_kernel *k);

#endif
