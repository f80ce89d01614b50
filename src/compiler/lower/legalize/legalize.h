/* Legalizations: each says one kind of operation again in others that MLIR lowers rightly. It is
 * shown every operation of its names, and leaves alone those that need nothing. The table in
 * ../workarounds.c says when each runs. */
#ifndef KW_COMPILER_LOWER_LEGALIZE_LEGALIZE_H
#define KW_COMPILER_LOWER_LEGALIZE_LEGALIZE_H

#include "compiler/ir/build.h"

/* `b` builds just before `op`. */
typedef void kw_legalization(kw_builder *b, MlirOperation op);

/* control.c */
kw_legalization kw_legalize_wrapping_loop, kw_legalize_index_switch, kw_legalize_wide_switch,
    kw_legalize_alloca_scope, kw_legalize_affine_reduction, kw_legalize_last_step,
    kw_legalize_tensor_reduction;

/* elementwise.c */
kw_legalization kw_legalize_index_math, kw_legalize_tiny_float_math, kw_legalize_vector_rank;

/* floats.c */
kw_legalization kw_legalize_clampf, kw_legalize_rounding_mode, kw_legalize_float_class,
    kw_legalize_wide_extremum, kw_legalize_integer_to_bf16, kw_legalize_bf16_fma;

/* microscaling.c */
kw_legalization kw_legalize_scaling, kw_legalize_microscaled_cast;

/* complex.c */
kw_legalization kw_legalize_complex_sine, kw_legalize_complex_logarithm, kw_legalize_complex_power,
    kw_legalize_complex_atan2, kw_legalize_complex_bitcast;

/* integers.c */
kw_legalization kw_legalize_index_division, kw_legalize_atomic_product;

/* tensors.c */
kw_legalization kw_legalize_tensor_bitcast, kw_legalize_tensor_poison, kw_legalize_buffer_softmax,
    kw_legalize_tensor_select, kw_legalize_nested_index, kw_legalize_empty_collapse;

/* views.c */
kw_legalization kw_legalize_subview, kw_legalize_expansion, kw_legalize_collapse,
    kw_legalize_strided_allocation;
bool kw_drops_ambiguous_dimension(MlirOperation subview);

/* vectors.c */
kw_legalization kw_legalize_dynamic_position, kw_legalize_odd_bitcast, kw_legalize_mask_bounds,
    kw_legalize_fma;

/* accesses.c */
kw_legalization kw_legalize_nd_access, kw_legalize_masked_gather, kw_legalize_type_cast,
    kw_legalize_transfer_bounds, kw_legalize_permuted_transfer, kw_legalize_scattered_lanes;
bool kw_casts_to_padded_vector(MlirOperation type_cast);
bool kw_has_scattered_lanes(MlirOperation access);

/* reductions.c */
kw_legalization kw_legalize_empty_reduction, kw_legalize_contraction, kw_legalize_masked_reduction,
    kw_legalize_sum_of_floats;

/* llvm.c */
kw_legalization kw_legalize_free, kw_legalize_float_exchange, kw_legalize_atomic_yield;

#endif
