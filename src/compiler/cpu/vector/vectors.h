/* Vectors in registers: constants, masks, shuffles and sums of lanes. */
#ifndef KW_COMPILER_CPU_VECTOR_VECTORS_H
#define KW_COMPILER_CPU_VECTOR_VECTORS_H

#include "compiler/ir/control.h"
#include "compiler/ir/ops.h"

enum { KW_WIDEST_VECTOR = 512 /* lanes */ };

/* The elements that one vector holds: `count` neighbours along `dim`. */
typedef struct kw_lane_span {
    int dim;
    int width;      /* of the vector; 0 for a scalar */
    kw_index count; /* from 1 to `width` */
} kw_lane_span;

static inline kw_lane_span kw_full_lanes(int dim, int width) {
    return (kw_lane_span){dim, width, kw_known(width)};
}

static inline bool kw_is_full(kw_lane_span lanes) {
    return kw_is(lanes.count, lanes.width);
}

MlirValue kw_splat(kw_builder *b, MlirValue scalar, int width);

/* Vectors of 0, 1, 2 and so on, and of whether each lane is in use. */
MlirValue kw_lane_numbers(kw_builder *b, MlirType integer, int width);
MlirValue kw_lane_mask(kw_builder *b, kw_lane_span lanes);

/* 0, `step`, twice that, and so on. */
MlirValue kw_ramp(kw_builder *b, MlirValue step, int width);

/* Picks lanes from `x` and `y` laid end to end. */
MlirValue kw_shuffle(kw_builder *b, MlirValue x, MlirValue y, const int64_t *picks, int count);

/* `count` lanes of `x` from `first` on, with zeros past its end. */
MlirValue kw_slice(kw_builder *b, MlirValue x, int first, int count);

/* Whether the mask is set in every lane. */
kw_predicate kw_all_lanes(kw_builder *b, MlirValue mask);

/* Joins the halves of a vector by the operation `name`, down to `width` lanes or to a scalar. */
MlirValue kw_fold_lanes(kw_builder *b, const char *name, MlirValue vector, int width);
MlirValue kw_reduce_lanes(kw_builder *b, const char *name, MlirValue vector);

/* Replaces each vector with what kw_reduce_lanes gives for it, in fewer instructions. */
void kw_reduce_each(kw_builder *b, const char *name, MlirValue *vectors, int count);

/* On integers or floats; the latter are fused where the target can. */
MlirValue kw_multiply_add(kw_builder *b, MlirValue x, MlirValue y, MlirValue sum);

/* Calls one of LLVM's intrinsics by its name. */
MlirOperation kw_build_intrinsic(kw_builder *b, const char *name, kw_values operands,
                                 kw_types results);

/* Lays vectors out a lane of each in turn, and takes one of them back. */
MlirValue kw_interleave(kw_builder *b, const MlirValue *vectors, int count);
MlirValue kw_deinterleave(kw_builder *b, MlirValue all, int which, int count);

/* Transposes a square whose side is a power of two. */
void kw_transpose(kw_builder *b, MlirValue *rows, int side);

#endif
