/* A nest about to become code: the part of its box to run, where its arrays are, and the values
 * of its nodes at a point. */
#ifndef KW_COMPILER_CPU_VECTOR_FRAME_H
#define KW_COMPILER_CPU_VECTOR_FRAME_H

#include "compiler/cpu/vector/places.h"

typedef struct kw_frame {
    kw_builder *b;
    const kw_machine *machine;
    const kw_nest *nest;
    kw_loop_range ranges[KW_MAX_DIMS];
    const kw_place *loads, *stores; /* by node, and by output */
    const MlirValue *scalars;       /* by node */
} kw_frame;

/* A part of a range that one loop covers in equal steps. */
typedef struct kw_stretch {
    kw_index start, count;
    int step;
    kw_index used; /* of each step: all, except in the last stretch, which is under one step */
} kw_stretch;

typedef struct kw_stretches {
    kw_stretch items[3];
    size_t count;
} kw_stretches;

/* Covers a range with steps of `wide`, then of `narrow`, which divides it, and then with a partial
 * one. Stretches that are known to be empty are left out.  */
kw_stretches kw_split_range(const kw_frame *frame, int dim, int wide, int narrow);
kw_scope kw_open_stretch(const kw_frame *frame, const kw_stretch *stretch, kw_carried carried);

/* Opens a loop over blocks of a range, and narrows the frame as kw_narrow_to_block does. */
kw_scope kw_open_blocks(kw_frame *frame, int dim, kw_index size, int64_t grain, bool at_least_once);

/* Opens a loop over a range, and narrows the frame to the one index. */
kw_scope kw_open_each(kw_frame *frame, int dim);

/* The same for each of `dims`. Returns how many loops those are. */
int kw_open_all(kw_frame *frame, kw_dims dims, kw_scope *loops);

/* Whether `part` begins, or ends, where `whole` does. */
kw_predicate kw_is_first(kw_builder *b, kw_loop_range part, kw_loop_range whole);
kw_predicate kw_is_last(kw_builder *b, kw_loop_range part, kw_loop_range whole);

/* One vector's worth of points, with the values that have been computed there. A copy may be used
 * in an inner scope. */
typedef struct kw_point {
    kw_index at[KW_MAX_DIMS];
    kw_lane_span lanes;
    MlirValue running[KW_MAX_OUTPUTS];
    MlirValue scalars[KW_MAX_NODES], vectors[KW_MAX_NODES];
} kw_point;

/* The frame's first corner, as a scalar. */
kw_point kw_corner(const kw_frame *frame);
void kw_move(const kw_frame *frame, kw_point *point, int dim, kw_index index);
void kw_spread(const kw_frame *frame, kw_point *point, kw_lane_span lanes);

/* A node's value across the point's lanes. */
MlirValue kw_evaluate(const kw_frame *frame, kw_point *point, int node);

/* Computes now, as scalars, the `needed` nodes that stay the same along the `inner` dimensions. */
void kw_hoist(const kw_frame *frame, kw_point *point, const bool *needed, kw_dims inner);

/* Gives a point the vectors that another has, of the nodes that stay the same along `apart`. */
void kw_share_values(const kw_frame *frame, const kw_point *from, kw_point *to, kw_dims apart);

/* Runs the epilogue at some points, given the reduction's results there, and stores what must be.
 * All loads come first, so two of the points may be the same. */
void kw_store_finished(const kw_frame *frame, kw_point *points, const MlirValue *results,
                       size_t count);

MlirValue kw_load_at(const kw_frame *frame, const kw_point *point, const kw_place *place);
void kw_store_at(const kw_frame *frame, const kw_point *point, const kw_place *place,
                 MlirValue value);

/* operations.c: the value of an APPLY node, from those of its operands, which it may overwrite. */
MlirValue kw_apply_node(kw_builder *b, const kw_node *node, MlirValue *operands,
                        kw_lane_span lanes);

/* Makes a division's lanes outside the mask divide by 1. */
void kw_mask_divisor(kw_builder *b, MlirValue *operands, MlirValue mask);

/* One step of a reduction by `maximumf` or `minimumf`, for a machine with a lopsided maximum. */
MlirValue kw_keep_extreme(kw_builder *b, bool maximum, MlirValue running, MlirValue term);

/* The very quotients of a vector and a scalar, where multiplications are the faster way to them. */
bool kw_repays_reciprocal(const kw_machine *machine, MlirType element, kw_lane_span lanes);
MlirValue kw_divide_by_scalar(kw_builder *b, MlirValue dividends, MlirValue divisor);

#endif
