#include "compiler/plan/conv/winograd.h"

#include "target/target.h"

enum {
    FEWEST_CHANNELS = 48, /* with fewer, the bound on a sum is too tight for the guard */
    FEWEST_FEATURES = 16, /* which repay the transforms */
    MOST_CHANNELS = 4096,
    FEWEST_PIXELS = 36, /* with fewer, reading the larger filter takes longer than it saves */
    SHORTEST_SIDE = 4,
    BLOCK_PATCHES = 32,
    FEWEST_GROUPS = 16, /* whose results are seldom all small by chance */
    SMALLEST_GROUP = 4,
    LATE_CHANNELS = 384, /* with fewer, the guard cannot spare the roundings */
    LATE_PIXELS = 256,   /* with more, the filter would be transformed for several blocks */
    TILE = 8, /* sums, which hide their latency; three such tiles are in registers at once */
    DYNAMIC_WIDTH = 8, /* patches */
};

/* Whether the subscript is one parallel dimension plus one of three taps. */
static bool match_side(const kw_nest *nest, const kw_subscript *subscript, int *place, int *tap) {
    kw_dims taps = kw_subscript_dims(subscript) & nest->reductions;
    if (__builtin_popcount(taps) != 1 || (*place = kw_sliding_dim(nest, subscript)) == KW_NONE)
        return false;
    *tap = __builtin_ctz(taps);
    return kw_is(nest->extents[*tap], KW_TAPS) && subscript->steps[*tap] == 1 &&
           subscript->steps[*place] == 1 && kw_estimate_of(nest->extents[*place]) >= SHORTEST_SIDE;
}

static bool match_image(const kw_nest *nest, const kw_node *node, kw_winograd *w) {
    const kw_access *image = kw_node_source(node);
    int sides = 0, last = image->view->rank - 1;
    kw_dims seen = 0;
    for (int axis = 0; axis <= last; axis++) {
        const kw_subscript *subscript = &image->subscripts[axis];
        kw_dims dims = kw_subscript_dims(subscript);
        if (dims & seen)
            return false;
        seen |= dims;
        if (__builtin_popcount(dims) > 1) {
            if (sides == 2 || !match_side(nest, subscript, &w->places[sides], &w->taps[sides]))
                return false;
            sides++;
        }
    }
    w->channel = kw_access_last_dim(image);
    return sides == 2 && w->channel != KW_NONE && image->view->axes[last].stride == 1 &&
           nest->reductions == (KW_DIM(w->taps[0]) | KW_DIM(w->taps[1]) | KW_DIM(w->channel));
}

static double count_pixels(const kw_nest *nest, const kw_winograd *w) {
    return kw_nest_volume(nest, KW_DIM(w->places[0]) | KW_DIM(w->places[1]));
}

static bool match_convolution(const kw_machine *machine, const kw_nest *nest, kw_winograd *w) {
    const kw_contraction *c = &nest->contraction;
    if (!c->found || !mlirTypeIsAF32(c->type) || !nest->outputs[0].combiner)
        return false;
    const kw_node *image = &nest->nodes.items[c->lhs], *filter = &nest->nodes.items[c->rhs];
    *w = (kw_winograd){c->lhs, .feature = c->column, .filter = filter->access};
    if ((image->kind != KW_NODE_LOAD && image->kind != KW_NODE_PADDED) || !w->filter ||
        !w->filter->view->constant.ptr || filter->dims != (nest->reductions | KW_DIM(c->column)) ||
        !kw_nest_is_static(nest, filter->dims) || !match_image(nest, image, w))
        return false;
    int64_t channels = nest->extents[w->channel].constant;
    return !kw_gains_from_bf16(machine, nest) && channels >= FEWEST_CHANNELS &&
           channels <= MOST_CHANNELS && nest->extents[w->feature].constant >= FEWEST_FEATURES &&
           count_pixels(nest, w) >= FEWEST_PIXELS;
}

bool kw_repays_winograd(const kw_machine *machine, const kw_nest *nest) {
    return match_convolution(machine, nest, &(kw_winograd){0});
}

static int even_share(int64_t count, int64_t most) {
    return (int)kw_even_piece(NULL, kw_known(count), kw_known(most), 1).constant;
}

/* A block's patches should leave the second cache room for the filter. One far too large for that
 * comes from memory once for each block, which is worth larger blocks. */
static void choose_block(const kw_machine *machine, const kw_nest *nest, kw_winograd *w) {
    double kernels = kw_nest_volume(nest, KW_DIM(w->channel) | KW_DIM(w->feature));
    bool streams = kernels * KW_PLANES * sizeof(float) > 4.0 * (double)machine->block_bytes;
    int most = streams ? 2 * BLOCK_PATCHES : BLOCK_PATCHES;
    kw_index height = nest->extents[w->places[0]], width = nest->extents[w->places[1]];
    w->patches[1] =
        kw_is_known(width) ? even_share((width.constant + 1) / 2, BLOCK_PATCHES) : DYNAMIC_WIDTH;
    w->patches[0] = even_share((kw_estimate_of(height) + 1) / 2, most / w->patches[1]);
}

/* Two vectors, unless three leave less of the last panel empty. */
static void choose_tile(const kw_machine *machine, const kw_nest *nest, kw_winograd *w) {
    w->lanes = machine->vector_bits / 32;
    int64_t vectors = (nest->extents[w->feature].constant - 1) / w->lanes + 1;
    w->vectors = vectors == 1 ? 1 : vectors % 2 && vectors % 3 == 0 ? 3 : 2;
    w->width = (int64_t)w->vectors * w->lanes;
    w->panels = (vectors - 1) / w->vectors + 1;
    int most = (machine->registers - w->vectors - 1) / (2 * w->vectors);
    int patches = w->patches[0] * w->patches[1];
    w->rows = even_share(patches, KW_MIN(most, (TILE - 1) / w->vectors + 1));
}

/* A late filter has a whole line of channels in a group. */
static void choose_groups(const kw_nest *nest, kw_winograd *w) {
    w->channels = nest->extents[w->channel].constant;
    w->group = SMALLEST_GROUP;
    while (w->group < KW_LINE_CHANNELS && w->channels >= 2 * w->group * FEWEST_GROUPS)
        w->group *= 2;
    w->is_late = w->channels >= LATE_CHANNELS && count_pixels(nest, w) <= LATE_PIXELS;
}

static kw_row_table add_table(kw_winograd *w, int64_t rows, int64_t row) {
    kw_row_table table = {w->scratch_bytes / (int64_t)sizeof(float), row};
    w->scratch_bytes += kw_round_up(rows * row * (int64_t)sizeof(float), KW_LINE);
    return table;
}

/* An extra line of the cache keeps a patch's channels out of each other's sets. */
static void lay_out_scratch(kw_winograd *w) {
    int64_t patches = kw_round_up((int64_t)w->patches[0] * w->patches[1], w->rows);
    int64_t padded = kw_round_up(w->channels, KW_LINE_CHANNELS);
    w->strip_size = (int64_t)KW_PLANES * w->rows * KW_LINE_CHANNELS;
    w->lines = add_table(w, padded / KW_LINE_CHANNELS,
                         patches / w->rows * w->strip_size + KW_LINE_CHANNELS);
    w->sums = add_table(w, patches, KW_SUMS * w->width);
    w->columns = add_table(w, w->rows, KW_RESULTS * w->width).start;
    w->pixels = add_table(w, patches, (int64_t)KW_PLANES * KW_POINTER);
    w->norms = add_table(w, patches, KW_RESULTS);
    w->witnesses = add_table(w, patches, (w->channels - 1) / w->lanes + 1);
    w->filler = add_table(w, 1, padded).start;
    w->late_planes = add_table(w, w->is_late ? KW_LINE_CHANNELS : 0, KW_PLANES * w->width).start;
}

static void lay_out_filter(kw_winograd *w) {
    int64_t strips = (w->patches[0] * w->patches[1] - 1) / w->rows + 1;
    int64_t plain = KW_ALL_TAPS * w->channels * w->width;
    w->guard_size = (KW_RESULTS + w->witnesses.row) * w->width;
    w->channel_size = (w->is_late ? KW_ALL_TAPS : KW_PLANES) * w->width;
    w->prefetched = (w->channel_size - 1) / (KW_PLANES * strips) + 1;
    w->panel_size = w->guard_size + kw_round_up(w->channels, w->group) * w->channel_size;
    w->taps_table = w->is_late ? (kw_row_table){w->guard_size, w->panel_size}
                               : (kw_row_table){w->panels * w->panel_size, plain};
    w->filter_size = w->panels * (w->panel_size + (w->is_late ? 0 : plain));
}

const kw_winograd *kw_plan_winograd(kw_arena *arena, const kw_machine *machine, kw_nest *nest) {
    kw_winograd w;
    if (!match_convolution(machine, nest, &w))
        return NULL;
    w.fuses = kw_target_enables(machine->target, "fma");
    choose_groups(nest, &w);
    choose_block(machine, nest, &w);
    choose_tile(machine, nest, &w);
    lay_out_scratch(&w);
    lay_out_filter(&w);
    kw_node *filter = &nest->nodes.items[nest->contraction.rhs];
    MlirAttribute zero = mlirFloatAttrDoubleGet(mlirTypeGetContext(filter->type), filter->type, 0);
    *filter = (kw_node){KW_NODE_CONSTANT, filter->type, .constant = zero};
    kw_match(nest);
    return kw_arena_copy(arena, &w, 1, sizeof w);
}
