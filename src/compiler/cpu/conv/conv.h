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
 * Equal terms round the same way, so their errors add up instead of cancelling. For those, a small
 * share of each channel's greatest tap is taken off its least.
 *
 * The manual also promises an exact result where every order of the terms gives one. So L counts
 * only pixels and taps with so many digits that their product must be rounded. */
#ifndef KW_COMPILER_CPU_CONV_CONV_H
#define KW_COMPILER_CPU_CONV_CONV_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/conv/winograd.h"

/* `filter` points to what kw_transform_filter gave. */
void kw_emit_winograd(kw_frame frame, const kw_winograd *w, MlirValue filter, MlirValue scratch);

/* filter.c: a constant, made once. For each panel of features it has the guard's plane and the 16
 * others. After all those it has the nine plain taps of each panel, which few calls ever read. */
MlirValue kw_transform_filter(MlirSymbolTable symbols, kw_builder *site, const kw_nest *nest,
                              const kw_winograd *w);

static inline kw_index kw_first_plane(kw_builder *b, kw_index panel) {
    return kw_multiply(b, panel, kw_known(KW_PLANES + 1));
}

static inline kw_index kw_first_plain_plane(kw_builder *b, const kw_winograd *w, kw_index panel) {
    return kw_add(b, kw_known(w->panels * (KW_PLANES + 1)),
                  kw_multiply(b, panel, kw_known((int64_t)KW_TAPS * KW_TAPS)));
}

/* transforms.c: the three transforms, in place, of a square of KW_PLANES values in row-major order.
 * A filter starts, and results end, in its first rows and columns. Each result is its own corner
 * of the sums, give or take some that are no corner. */
void kw_winograd_of_filter(kw_builder *b, MlirValue *square);
void kw_winograd_of_patch(kw_builder *b, MlirValue *square);
void kw_winograd_results(kw_builder *b, MlirValue *square);

/* What a pixel counts for in L, and what the nine taps of one channel count for. */
MlirValue kw_guard_pixel(kw_builder *b, MlirValue x);
MlirValue kw_guard_taps(kw_builder *b, const MlirValue *taps, int spread);

/* An upper bound on a norm, from a sum of squares that may have underflowed. */
MlirValue kw_guard_norm(kw_builder *b, MlirValue squares, MlirValue is_nonzero);

#endif
