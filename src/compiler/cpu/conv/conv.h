/* The code of Winograd's convolution (plan/conv/winograd.h).
 *
 * The guard. With `n` terms and the unit roundoff `u`, the manual allows an error of `n u` times
 * the sum of the terms' magnitudes. Each of a patch's four results has a term for each of its four
 * inner pixels, so that sum is at least
 *
 *     L = the sum over the channels of (the inner pixels' magnitudes) * (the least tap's magnitude)
 *
 * and it is usually over ten times as much. Winograd's error is a fraction of `u |patch| |filter|`,
 * in Euclidean norms. A block is accepted if `|patch| |filter| <= 2 n L` throughout.
 *
 * The manual also promises an exact result where every order of the terms gives one. So L counts
 * only pixels and taps with so many digits that their product must be rounded. */
#ifndef KW_COMPILER_CPU_CONV_CONV_H
#define KW_COMPILER_CPU_CONV_CONV_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/conv/winograd.h"

/* `filter` points to what kw_transform_filter gave. */
void kw_emit_winograd(kw_frame frame, const kw_winograd *w, const kw_gemm *g, MlirValue filter,
                      MlirValue scratch);

/* filter.c: a constant, made once. It has a plane of the guard for each panel of features, and then
 * the 16 others for each. */
MlirValue kw_transform_filter(MlirSymbolTable symbols, kw_builder *site, const kw_nest *nest,
                              const kw_winograd *w);

/* transforms.c: the three transforms, in place, of a square of KW_PLANES values in row-major order.
 * A filter starts, and results end, in its first rows and columns. */
void kw_winograd_of_filter(kw_builder *b, MlirValue *square);
void kw_winograd_of_patch(kw_builder *b, MlirValue *square);
void kw_winograd_results(kw_builder *b, MlirValue *square);

/* What a pixel, or a tap, counts for in L. */
MlirValue kw_guard_pixel(kw_builder *b, MlirValue x);
MlirValue kw_guard_tap(kw_builder *b, MlirValue x);

/* An upper bound on a norm, from a sum of squares that may have underflowed. */
MlirValue kw_guard_norm(kw_builder *b, MlirValue squares, MlirValue is_nonzero);

#endif
