/* Winograd's F(2x2, 3x3): a 3x3 convolution with 16 products for every 36. A patch of 4x4 pixels
 * gives 2x2 results. Patches and filters are transformed, each of their 16 planes is a GEMM over
 * the channels, and the sums are transformed back.
 *
 * Its rounding errors grow with the norms of the patch and the filter, where a plain sum's grow
 * with the magnitudes of its own terms. So the channels go in small groups, each transformed back
 * alone. That keeps the sums short, and the groups' results give a lower bound on those magnitudes.
 * Where that is too small beside the norms, or anything is not finite, a guard gives a strip of
 * patches the plain sum; cpu/conv/conv.h has its proof. Strips are fixed, so threads change no
 * result. */
#ifndef KW_COMPILER_PLAN_CONV_WINOGRAD_H
#define KW_COMPILER_PLAN_CONV_WINOGRAD_H

#include "compiler/plan/gemm.h"

enum {
    KW_TAPS = 3,
    KW_ALL_TAPS = KW_TAPS * KW_TAPS,
    KW_PATCH = 4,
    KW_PLANES = KW_PATCH * KW_PATCH,
    KW_RESULTS = 4,           /* of a patch */
    KW_SUMS = 2 * KW_RESULTS, /* each, and then the guard's margin for each */
    KW_LINE_CHANNELS = KW_LINE / sizeof(float),
    KW_POINTER = 2, /* the elements that one takes */
};

/* Rows in memory. Both numbers are in elements. */
typedef struct kw_row_table {
    int64_t start, row;
} kw_row_table;

typedef struct kw_winograd {
    int image;              /* its node */
    int places[2], taps[2]; /* dimensions: down, and across */
    int channel, feature;
    const kw_access *filter;

    int patches[2];           /* in a block, down and across */
    int rows, vectors, lanes; /* of a plane's tile in registers, whose rows are a strip's patches */
    int64_t width, panels;    /* of the features, which are padded with zeros */
    int64_t channels, group;
    bool fuses;         /* each product with its sum */
    bool is_late;       /* the call itself transforms the filter, a line of channels at a time */
    int64_t prefetched; /* elements of the filter that a strip asks for with each step */

    /* In elements. A panel of the filter starts with the guard's rows: each result's norms, and
     * then a bit for each channel that can be a witness, a vector's worth to a word. Its planes
     * follow, by group, plane and channel. The plain taps, which few calls read, follow all panels,
     * or else stand in place of the planes. */
    int64_t guard_size, channel_size, panel_size, filter_size;
    kw_row_table taps_table; /* a row for each panel */

    kw_row_table lines; /* of channels: the patches by strip, plane and row */
    int64_t strip_size;
    kw_row_table sums, pixels, norms, witnesses; /* a row for each patch */
    int64_t columns, late_planes, filler, scratch_bytes;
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
