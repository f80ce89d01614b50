/* The code of Winograd's convolution (plan/conv/winograd.h), and the proof of its guard.
 *
 * A result has K channels, and the manual allows it an error of `9 K u (S + |start|)`, where `u` is
 * the unit roundoff and S the sum of its terms' magnitudes. Let U and V be the transformed filter
 * and patch, and y the result of each of the J groups of channels.
 *
 * 1. Each product U V in a result's nine planes meets `r` roundings: one in U, which is made in
 *    f64; one in V's last step; those left in its group's sum; and up to four on the way to y.
 *    V's first step adds at most `u W |V|`, where W is the transform of the taps' magnitudes with
 *    no subtraction. So does each rounding of a U that is made late, in f32: `m` such in all.
 *    By Cauchy and Schwarz the errors of all the y thus add up to at most `u N`, where N is the
 *    product of the Euclidean norms of `r |U| + m W` and of V, over those planes.
 * 2. Adding the y and the start loses at most `J u (S + |start|)`.
 * 3. Each y is a sum of the result's own terms, so L, the sum of all |y|, is at most `S + u N`.
 *
 * So the result is within the bound if `N <= 0.99 (9 K - J) L`. The hundredth covers the terms of
 * second order, and the roundings of N and L, as K is at most 4096. Each norm is raised by 2^-52,
 * which covers all that underflow can lose, and an N near overflow is refused.
 *
 * The manual also promises an exact result where every order of the terms gives one. That is ruled
 * out by a witness: a channel whose nine taps, and one of whose four inner pixels, have so many
 * digits that their product must be rounded. Such a product is a term of all four results. With a
 * subnormal factor it may be exact, but is then far too small beside any L that is accepted.
 *
 * A patch or a filter of zeros has an N of zero, and needs no witness. */
#ifndef KW_COMPILER_CPU_CONV_CONV_H
#define KW_COMPILER_CPU_CONV_CONV_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/conv/winograd.h"

/* `filter` points to what kw_transform_filter gave. */
void kw_emit_winograd(kw_frame frame, const kw_winograd *w, MlirValue filter, MlirValue scratch);

/* filter.c: a constant, made once. */
MlirValue kw_transform_filter(MlirSymbolTable symbols, kw_builder *site, const kw_nest *nest,
                              const kw_winograd *w);

/* transforms.c: in place, on a square of KW_PLANES values in row-major order. A filter starts in
 * its first rows and columns. */
void kw_winograd_of_filter(kw_builder *b, MlirValue *square);
void kw_winograd_of_patch(kw_builder *b, MlirValue *square);

/* Whether a pixel, or a tap, has the digits of a witness. */
MlirValue kw_is_long_pixel(kw_builder *b, MlirValue x);
MlirValue kw_is_long_tap(kw_builder *b, MlirValue x);

/* An upper bound on a norm, from a sum of squares that may have underflowed. */
MlirValue kw_guard_norm(kw_builder *b, MlirValue squares, MlirValue is_nonzero);

/* Whether a plane is among the nine of a result. */
static inline bool kw_plane_reaches(int plane, int result) {
    return plane / KW_PATCH != (result / 2 ? 0 : KW_PATCH - 1) &&
           plane % KW_PATCH != (result % 2 ? 0 : KW_PATCH - 1);
}

/* In memory the planes go column by column, and inner columns and rows come before outer ones. */
static inline int64_t kw_plane_place(int plane) {
    static const int places[KW_PATCH] = {2, 0, 1, 3};
    return places[plane % KW_PATCH] * KW_PATCH + places[plane / KW_PATCH];
}

#endif
