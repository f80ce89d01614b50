/* Front ends write some linalg in ways that the schedules cannot read. These steps rewrite it, with
 * no change of meaning, and leave alone whatever they do not recognize. */
#ifndef KW_COMPILER_IDIOMS_IDIOMS_H
#define KW_COMPILER_IDIOMS_IDIOMS_H

#include "compiler/unit.h"

/* Linalg on tensors of rank 0 becomes arithmetic. */
kw_step kw_scalarize_tensors;

/* A `cf.assert` in a body is tested for all points at once, before the operation. */
kw_step kw_hoist_assertions;

/* Indexing maps lose their `mod` and `floordiv`. */
kw_step kw_linearize_maps;

/* Linalg on complex tensors becomes linalg on their real and imaginary parts. */
kw_step kw_split_complex_tensors;

/* Once `convert-complex-to-standard` has run, a body takes each `complex<f32>` of a buffer as the
 * bits of an i64, through `complex.bitcast`. The second step lowers the casts that no schedule has
 * taken. */
kw_step kw_unpack_complex_elements;
kw_step kw_lower_complex_bitcasts;

#endif
