#include "compiler/plan/conv/winograd.h"

enum {
    FEWEST_CHANNELS = 16, /* and features, which repay the transforms */
    MOST_CHANNELS = 4096,
    FEWEST_PIXELS = 36, /* with fewer, reading the larger filter takes longer than it saves */
    SHORTEST_SIDE = 4,
    BLOCK_PATCHES = 32,
    LONG_SUM = 128,    /* channels, from where the errors of equal terms are seen to grow faster */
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
           channels <= MOST_CHANNELS && nest->extents[w->feature].constant >= FEWEST_CHANNELS &&
           kw_nest_volume(nest, KW_DIM(w->places[0]) | KW_DIM(w->places[1])) >= FEWEST_PIXELS;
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
    int most = KW_MIN((machine->registers - w->vectors - 1) / w->vectors, KW_MAX_ROWS);
    w->rows = even_share(w->patches[0] * w->patches[1], most);
}

/* An extra line keeps the planes out of each other's sets in the cache. */
static void lay_out(const kw_nest *nest, kw_winograd *w) {
    int64_t line = KW_LINE / sizeof(float);
    int64_t patches = kw_round_up((int64_t)w->patches[0] * w->patches[1], w->rows);
    w->depth = kw_round_up(nest->extents[w->channel].constant, KW_WINOGRAD_UNROLL);
    w->filter_plane = (w->depth + 1) * w->width;
    w->image_row = kw_round_up(w->depth, line);
    w->image_plane = patches * w->image_row + line;
    w->sums_plane = kw_round_up(patches * w->width, line) + line;
    w->sums = (KW_PLANES + 1) * w->image_plane;
    w->norms = w->sums + KW_PLANES * w->sums_plane;
    w->filler = w->norms + kw_round_up(patches, line);
    w->plain_patches = w->filler + w->image_row;
    w->scratch_bytes = (w->plain_patches + KW_PLANES * w->image_plane) * (int64_t)sizeof(float);
}

const kw_winograd *kw_plan_winograd(kw_arena *arena, const kw_machine *machine, kw_nest *nest) {
    kw_winograd w;
    if (!match_convolution(machine, nest, &w))
        return NULL;
    w.spread = nest->extents[w.channel].constant < LONG_SUM ? 64 : 42;
    choose_block(machine, nest, &w);
    choose_tile(machine, nest, &w);
    lay_out(nest, &w);
    kw_node *filter = &nest->nodes.items[nest->contraction.rhs];
    MlirAttribute zero = mlirFloatAttrDoubleGet(mlirTypeGetContext(filter->type), filter->type, 0);
    *filter = (kw_node){KW_NODE_CONSTANT, filter->type, .constant = zero};
    kw_match(nest);
    return kw_arena_copy(arena, &w, 1, sizeof w);
}
