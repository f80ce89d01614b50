/* Winograd's F(2x2, 3x3): a 3x3 convolution with 16 products for every 36. A patch of 4x4 pixels
 * gives 2x2 results. Patches and filters are transformed, each of their 16 planes is a GEMM over
 * the channels, and the sums are transformed back.
 *
 * Its rounding errors grow with the norms of the patch and the filter, where a plain sum's grow
 * with the magnitudes of its own terms. So a 17th GEMM, the guard, first gives a lower bound on
 * those magnitudes. Where that is too small beside the norms, or anything is not finite, a block of
 * results gets the plain sum, as 36 GEMMs. Blocks are fixed, so threads change no result. */
#ifndef KW_COMPILER_PLAN_CONV_WINOGRAD_H
#define KW_COMPILER_PLAN_CONV_WINOGRAD_H

#include "compiler/plan/gemm.h"

enum { KW_TAPS = 3, KW_PATCH = 4, KW_PLANES = KW_PATCH * KW_PATCH, KW_WINOGRAD_UNROLL = 2 };

typedef struct kw_winograd {
    int image;              /* its node */
    int places[2], taps[2]; /* dimensions: down, and across */
    int channel, feature;
    const kw_access *filter;
    int spread; /* how much greater than its least tap the guard lets a channel's greatest be */

    int patches[2];           /* in a block, down and across */
    int rows, vectors, lanes; /* of the tile in registers, whose rows are patches */
    int64_t width;            /* of that, and so of a block and of a panel of the filter */
    int64_t depth, panels;    /* the channels and the features, both padded with zeros */

    /* In elements. A plane of the filter has a row for each channel, and then one for the norms. */
    int64_t filter_plane, image_row, image_plane, sums_plane;

    /* Where these follow the transformed patches in scratch memory. */
    int64_t sums, norms, filler, plain_patches, scratch_bytes;
} kw_winograd;

/* Whether the nest is such a convolution, with a constant filter, and large enough. */
bool kw_repays_winograd(const kw_machine *machine, const kw_nest *nest);

/* NULL unless it does. Otherwise the filter's node becomes a zero, since only a step reads that. */
const kw_winograd *kw_plan_winograd(kw_arena *arena, const kw_machine *machine, kw_nest *nest);

/* The parallel dimensions that no block spans. */
static inline kw_dims kw_winograd_batch(const kw_nest *nest, const kw_winograd *w) {
    return kw_nest_dims(nest) &
           ~(nest->reductions | KW_DIM(w->places[0]) | KW_DIM(w->places[1]) | KW_DIM(w->feature));
}

#endif
