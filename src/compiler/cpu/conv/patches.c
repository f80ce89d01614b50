/* The patches of a block: their transforms, and what the guard and the plain sum need of them. */
#include "compiler/cpu/conv/block.h"

kw_patch kw_open_patches(const kw_patch_block *e, const kw_frame *block) {
    kw_patch p = {0};
    for (int side = 0; side < 2; side++) {
        const kw_loop_range *range = &block->ranges[e->w->places[side]];
        p.loops[side] = kw_open_steps(e->b, kw_ceil_divide(e->b, range->count, 2), 1, KW_NOTHING);
        p.at[side] =
            kw_add(e->b, range->start, kw_multiply(e->b, p.loops[side].index, kw_known(2)));
    }
    p.number = kw_add(e->b, kw_multiply(e->b, p.loops[0].index, e->across), p.loops[1].index);
    return p;
}

kw_predicate kw_patch_is_whole(const kw_patch_block *e, const kw_frame *block, const kw_patch *p,
                               int side) {
    kw_index extent = block->nest->extents[e->w->places[side]];
    if (kw_is_even(extent))
        return kw_known(1);
    return kw_less(e->b, kw_add(e->b, p->at[side], kw_known(1)), extent);
}

/* Whether the image has a patch's row, or column, so many steps on. */
static kw_predicate has_line(const kw_patch_block *e, const kw_frame *block, const kw_patch *p,
                             int side, kw_index step) {
    kw_builder *b = e->b;
    const kw_node *image = &block->nest->nodes.items[e->w->image];
    int place = e->w->places[side];
    kw_dims axes = 0;
    KW_EACH_DIM (axis, image->padded_axes)
        axes |= image->table->subscripts[axis].steps[e->w->places[!side]] ? 0 : KW_DIM(axis);
    kw_point point = kw_corner(block);
    point.at[place] = kw_add(b, p->at[side], step);
    kw_predicate needed = kw_less(b, step, kw_known(KW_PATCH - 1));
    if (!kw_is(needed, 1))
        needed = kw_either(b, needed, kw_patch_is_whole(e, block, p, side));
    kw_lookup lookup = {b, image, &block->loads[e->w->image], point.at};
    return kw_both(b, needed, kw_is_inside_padding(&lookup, axes));
}

static MlirValue first_pixel(const kw_patch_block *e, const kw_frame *block, const kw_patch *p) {
    kw_point point = kw_corner(block);
    for (int side = 0; side < 2; side++)
        point.at[e->w->places[side]] = p->at[side];
    return kw_address(e->b, &block->loads[e->w->image], point.at);
}

static MlirValue step_along(const kw_patch_block *e, const kw_frame *block, MlirValue pixel,
                            int side, kw_index count) {
    return kw_stride(e->b, pixel, e->f32, count,
                     block->loads[e->w->image].strides[e->w->places[side]]);
}

/* A pixel outside the image is a row of the padding's value. */
static void find_pixels(const kw_patch_block *e, const kw_frame *block, const kw_patch *p,
                        MlirValue *pixels) {
    MlirValue first = first_pixel(e, block, p), filler = kw_after(e, e->scratch, e->w->filler);
    kw_predicate columns[KW_PATCH];
    for (int x = 0; x < KW_PATCH; x++)
        columns[x] = has_line(e, block, p, 1, kw_known(x));
    for (int y = 0; y < KW_PATCH; y++) {
        kw_predicate has_row = has_line(e, block, p, 0, kw_known(y));
        MlirValue row = step_along(e, block, first, 0, kw_known(y));
        for (int x = 0; x < KW_PATCH; x++) {
            kw_predicate inside = kw_both(e->b, has_row, columns[x]);
            MlirValue pixel = step_along(e, block, row, 1, kw_known(x));
            *pixels++ = kw_is(inside, 1) ? pixel : kw_select(e->b, inside.value, pixel, filler);
        }
    }
}

void kw_write_filler(const kw_patch_block *e, const kw_frame *frame) {
    const kw_node *image = &frame->nest->nodes.items[e->w->image];
    kw_point corner = kw_corner(frame);
    MlirValue value = image->padded_axes ? kw_evaluate(frame, &corner, image->operands[0])
                                         : kw_zeros(e->b, e->f32);
    kw_scope loop = kw_open_steps(e->b, kw_known(e->w->channels), e->w->lanes, KW_NOTHING);
    kw_put_at(e, kw_row_of(e, e->scratch, loop.index, 1), e->w->filler,
              kw_splat(e->b, value, e->w->lanes));
    kw_close(e->b, &loop);
}

/* What a patch's norms are made from: the sums of squares of planes that reach the same results,
 * and all bits. */
enum { SQUARES = 9, ALL_BITS = SQUARES, MEASURES };

static int squares_of(int plane) {
    return (plane / KW_PATCH + 1) / 2 * 3 + (plane % KW_PATCH + 1) / 2;
}

static void store_witnesses(const kw_patch_block *e, const kw_patch *p, kw_index channel,
                            const MlirValue *square) {
    static const int inner[] = {KW_PATCH + 1, KW_PATCH + 2, 2 * KW_PATCH + 1, 2 * KW_PATCH + 2};
    kw_builder *b = e->b;
    MlirValue any = kw_is_long_pixel(b, square[inner[0]]);
    for (size_t i = 1; i < KW_COUNT(inner); i++)
        any = kw_apply(b, "arith.ori", any, kw_is_long_pixel(b, square[inner[i]]));
    MlirValue bits = kw_convert(b, "llvm.bitcast", kw_int_type(b, e->w->lanes), any);
    MlirValue words = kw_scratch_row(e, e->w->witnesses, p->number);
    kw_put_at(e, kw_row_of(e, words, kw_divide(b, channel, kw_known(e->w->lanes)), 1), 0,
              kw_convert(b, "arith.extui", kw_int_type(b, 32), bits));
}

static void transform_vector(const kw_patch_block *e, MlirValue *square, MlirValue to,
                             MlirValue *measures) {
    kw_builder *b = e->b;
    kw_winograd_of_patch(b, square);
    for (int i = 0; i < KW_PLANES; i++) {
        kw_put_at(e, to, kw_plane_place(i) * e->w->rows * KW_LINE_CHANNELS, square[i]);
        MlirValue *sum = &measures[squares_of(i)];
        *sum = kw_multiply_add(b, square[i], square[i], *sum);
        MlirValue bits = kw_convert(b, "arith.bitcast", kw_integers_like(e->vector, 0), square[i]);
        measures[ALL_BITS] = kw_apply(b, "arith.ori", measures[ALL_BITS], bits);
    }
}

/* One for each result. That of a result which the image lacks is zero, and so passes the guard. */
static void store_norms(const kw_patch_block *e, const kw_frame *block, const kw_patch *p,
                        const MlirValue *measures) {
    kw_builder *b = e->b;
    MlirValue squares[KW_RESULTS];
    for (int i = 0; i < KW_RESULTS; i++) {
        const MlirValue *own = &measures[i / 2 * 3 + i % 2];
        squares[i] = kw_apply(b, "arith.addf", kw_apply(b, "arith.addf", own[0], own[1]),
                              kw_apply(b, "arith.addf", own[3], own[4]));
    }
    kw_reduce_each(b, "arith.addf", squares, KW_RESULTS);
    MlirValue magnitudes = kw_with_number(b, "arith.andi", measures[ALL_BITS], INT32_MAX);
    kw_predicate zero = kw_all_lanes(b, kw_compare_to(b, "eq", magnitudes, 0));
    for (int i = 0; i < KW_RESULTS; i++) {
        kw_predicate exists = kw_both(b, i / 2 ? kw_patch_is_whole(e, block, p, 0) : kw_known(1),
                                      i % 2 ? kw_patch_is_whole(e, block, p, 1) : kw_known(1));
        MlirValue norm = kw_guard_norm(b, squares[i], kw_predicate_value(b, kw_not(b, zero)));
        kw_put_at(e, kw_scratch_row(e, e->w->norms, p->number), i,
                  kw_select(b, kw_predicate_value(b, exists), norm, kw_zeros(b, e->f32)));
    }
}

/* Its spare rows get zeros, as whatever scratch memory holds may be slow to multiply. */
static void clear_last_strip(const kw_patch_block *e) {
    kw_builder *b = e->b;
    kw_index whole = kw_divide(b, e->patches, kw_known(e->w->rows));
    kw_index spare = kw_subtract(b, kw_ceil_divide(b, e->patches, e->w->rows), whole);
    if (kw_is(spare, 0))
        return;
    kw_scope loops[2];
    loops[0] = kw_open_steps(b, kw_known(e->w->channels), KW_LINE_CHANNELS, KW_NOTHING);
    loops[1] = kw_open_steps(b, kw_multiply(b, spare, kw_known(e->w->strip_size)), e->w->lanes,
                             KW_NOTHING);
    MlirValue strip = kw_channel_at(e, whole, loops[0].index);
    kw_put_at(e, kw_row_of(e, strip, loops[1].index, 1), 0, kw_zeros(b, e->vector));
    kw_close_all(b, loops, 2);
}

void kw_transform_patches(const kw_patch_block *e, const kw_frame *block) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    clear_last_strip(e);
    kw_patch p = kw_open_patches(e, block);
    MlirValue pixels[KW_PLANES], measures[MEASURES];
    find_pixels(e, block, &p, pixels);
    for (int i = 0; i < KW_PLANES; i++)
        kw_put_at(e, kw_scratch_row(e, w->pixels, p.number), (int64_t)i * KW_POINTER, pixels[i]);
    for (int i = 0; i < MEASURES; i++)
        measures[i] = kw_zeros(b, i == ALL_BITS ? kw_integers_like(e->vector, 0) : e->vector);
    kw_index strip = kw_divide(b, p.number, kw_known(w->rows));
    kw_index row = kw_subtract(b, p.number, kw_multiply(b, strip, kw_known(w->rows)));
    kw_stretches stretches = kw_split_range(block, w->channel, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(block, stretch, (kw_carried){measures, MEASURES});
        MlirValue square[KW_PLANES];
        for (int i = 0; i < KW_PLANES; i++)
            square[i] = kw_load(b, &block->loads[w->image], kw_row_of(e, pixels[i], loop.index, 1),
                                (kw_lane_span){w->channel, w->lanes, stretch->used});
        store_witnesses(e, &p, loop.index, square);
        MlirValue to = kw_row_of(e, kw_channel_at(e, strip, loop.index), row, KW_LINE_CHANNELS);
        transform_vector(e, square, to, measures);
        kw_close(b, &loop);
    }
    store_norms(e, block, &p, measures);
    kw_close_all(b, p.loops, 2);
}

static void prefetch_panel(const kw_patch_block *e, const kw_place *place, const kw_point *point,
                           int dim) {
    MlirValue first = kw_address(e->b, place, point->at);
    for (int64_t i = 0; i < e->w->width; i += KW_LINE / kw_bytes_of(place->element))
        kw_prefetch(e->b, kw_stride(e->b, first, place->element, kw_known(i), place->strides[dim]));
}

void kw_prefetch_patch(const kw_patch_block *e, const kw_frame *panel, kw_index patch) {
    kw_builder *b = e->b;
    const kw_nest *nest = panel->nest;
    kw_dims large = KW_DIM(e->w->places[0]) | KW_DIM(e->w->places[1]) | KW_DIM(e->w->feature);
    kw_index down = kw_divide(b, patch, e->across);
    kw_index place[] = {down, kw_subtract(b, patch, kw_multiply(b, down, e->across))};
    for (int i = 0; i < KW_RESULTS; i++) {
        kw_point point = kw_corner(panel);
        for (int side = 0; side < 2; side++) {
            kw_index *at = &point.at[e->w->places[side]];
            *at = kw_add(b, kw_add(b, *at, kw_multiply(b, place[side], kw_known(2))),
                         kw_known(side ? i % 2 : i / 2));
        }
        prefetch_panel(e, &panel->stores[nest->output_count - 1], &point, e->w->feature);
        KW_EACH (node, &nest->nodes)
            if (node->access && (node->dims & (large | nest->reductions)) == large &&
                node->access->view != nest->outputs[0].access->view)
                prefetch_panel(e, &panel->loads[node - nest->nodes.items], &point, e->w->feature);
        kw_index *row = &point.at[e->w->places[0]];
        *row = kw_add(b, *row, kw_known(2L * e->w->patches[0] + 2));
        point.at[e->w->channel] = point.at[e->w->feature];
        prefetch_panel(e, &panel->loads[e->w->image], &point, e->w->channel);
    }
}
