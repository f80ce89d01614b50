/* The loops of Winograd's convolution, from the outside in:
 *
 *     for each block of patches
 *         transform them into 17 planes               these stay in the second cache
 *         for each block of features
 *             for each panel: the guard's GEMM
 *             if the guard accepts, for each panel
 *                 for each of 16 planes: a GEMM       the filter streams past, and is prefetched
 *                 for each patch: transform its sums, and run the epilogue
 *             or else the plain GEMM */
#include "compiler/cpu/conv/conv.h"

#include "compiler/cpu/gemm/gemm.h"

/* Products of norms up to here leave every sum far from overflow. */
#define LARGEST_SCALE 0x1p100

typedef struct emitter {
    kw_builder *b;
    const kw_winograd *w;
    int image; /* its node */
    MlirType f32, vector;
    MlirValue filter, scratch;
    kw_index across, patches; /* in the block */
} emitter;

static int64_t panel_width(const kw_winograd *w) {
    return (int64_t)w->vectors * w->lanes;
}

static MlirValue ahead(const emitter *e, MlirValue pointer, int64_t count) {
    return kw_advance(e->b, pointer, e->f32, kw_known(count));
}

static MlirValue row_of(const emitter *e, MlirValue first, kw_index row, int64_t length) {
    return kw_stride(e->b, first, e->f32, row, kw_known(length));
}

static MlirValue load_vector(const emitter *e, MlirValue pointer, int64_t offset) {
    return kw_peek(e->b, ahead(e, pointer, offset), e->vector, sizeof(float));
}

static void store_vector(const emitter *e, MlirValue pointer, int64_t offset, MlirValue vector) {
    kw_poke(e->b, ahead(e, pointer, offset), vector, sizeof(float));
}

/* A loop over the patches of a block. */
typedef struct patch {
    kw_scope loops[2];
    kw_index at[2]; /* of its first result */
    kw_index number;
} patch;

static patch open_patches(const emitter *e, const kw_frame *block) {
    patch p = {0};
    for (int side = 0; side < 2; side++) {
        const kw_loop_range *range = &block->ranges[e->w->places[side]];
        p.loops[side] = kw_open_steps(e->b, kw_ceil_divide(e->b, range->count, 2), 1, KW_NOTHING);
        p.at[side] =
            kw_add(e->b, range->start, kw_multiply(e->b, p.loops[side].index, kw_known(2)));
    }
    p.number = kw_add(e->b, kw_multiply(e->b, p.loops[0].index, e->across), p.loops[1].index);
    return p;
}

/* Whether the patch has a second result along one side. */
static kw_predicate is_whole(const emitter *e, const kw_frame *block, const patch *p, int side) {
    kw_index extent = block->nest->extents[e->w->places[side]];
    if (kw_is_known(extent) && extent.constant % 2 == 0)
        return kw_known(1);
    return kw_less(e->b, kw_add(e->b, p->at[side], kw_known(1)), extent);
}

/* A pixel's channels, or for one outside the image a row of the padding's value. */
static MlirValue find_pixel(const emitter *e, const kw_frame *block, const patch *p, int pixel) {
    kw_builder *b = e->b;
    const kw_node *image = &block->nest->nodes.items[e->image];
    kw_point point = kw_corner(block);
    kw_predicate inside = kw_known(1);
    for (int side = 0; side < 2; side++) {
        int step = side ? pixel % KW_PATCH : pixel / KW_PATCH;
        point.at[e->w->places[side]] = kw_add(b, p->at[side], kw_known(step));
        if (step == KW_PATCH - 1)
            inside = kw_both(b, inside, is_whole(e, block, p, side));
    }
    kw_lookup lookup = {b, image, &block->loads[e->image], point.at};
    inside = kw_both(b, inside, kw_is_inside_padding(&lookup, image->padded_axes));
    MlirValue address = kw_address(b, lookup.place, point.at);
    return kw_is(inside, 1) ? address
                            : kw_select(b, kw_predicate_value(b, inside), address,
                                        ahead(e, e->scratch, e->w->filler));
}

static void write_filler(const emitter *e, const kw_frame *frame) {
    const kw_node *image = &frame->nest->nodes.items[e->image];
    kw_point corner = kw_corner(frame);
    MlirValue value = image->padded_axes ? kw_evaluate(frame, &corner, image->operands[0])
                                         : kw_zeros(e->b, e->f32);
    kw_scope loop = kw_open_steps(e->b, kw_known(e->w->image_row), e->w->lanes, KW_NOTHING);
    store_vector(e, row_of(e, e->scratch, loop.index, 1), e->w->filler,
                 kw_splat(e->b, value, e->w->lanes));
    kw_close(e->b, &loop);
}

/* What a patch's norm is made from: sums of squares, a few for their latency's sake, and all bits.
 */
enum { SQUARES = 4, ALL_BITS = SQUARES, MEASURES };

static void transform_vector(const emitter *e, MlirValue *square, MlirValue row,
                             MlirValue *measures) {
    static const int inner[] = {KW_PATCH + 1, KW_PATCH + 2, 2 * KW_PATCH + 1, 2 * KW_PATCH + 2};
    kw_builder *b = e->b;
    for (int i = 0; i < KW_PLANES; i++) {
        measures[i % SQUARES] = kw_multiply_add(b, square[i], square[i], measures[i % SQUARES]);
        MlirValue bits = kw_convert(b, "arith.bitcast", kw_integers_like(e->vector, 0), square[i]);
        measures[ALL_BITS] = kw_apply(b, "arith.ori", measures[ALL_BITS], bits);
    }
    MlirValue guard = kw_guard_pixel(b, square[inner[0]]);
    for (size_t i = 1; i < KW_COUNT(inner); i++)
        guard = kw_apply(b, "arith.addf", guard, kw_guard_pixel(b, square[inner[i]]));
    store_vector(e, row, KW_PLANES * e->w->image_plane, guard);
    kw_winograd_of_patch(b, square);
    for (int i = 0; i < KW_PLANES; i++)
        store_vector(e, row, i * e->w->image_plane, square[i]);
}

static void store_norm(const emitter *e, const patch *p, const MlirValue *measures) {
    kw_builder *b = e->b;
    MlirValue squares = measures[0];
    for (int i = 1; i < SQUARES; i++)
        squares = kw_apply(b, "arith.addf", squares, measures[i]);
    MlirValue magnitudes = kw_with_number(b, "arith.andi", measures[ALL_BITS], INT32_MAX);
    kw_predicate zero = kw_all_lanes(b, kw_compare_to(b, "eq", magnitudes, 0));
    MlirValue norm = kw_guard_norm(b, kw_reduce_lanes(b, "arith.addf", squares),
                                   kw_predicate_value(b, kw_not(b, zero)));
    kw_poke(b, row_of(e, ahead(e, e->scratch, e->w->norms), p->number, 1), norm, sizeof(float));
}

static void transform_patches(const emitter *e, const kw_frame *block) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    patch p = open_patches(e, block);
    MlirValue pixels[KW_PLANES], measures[MEASURES];
    for (int i = 0; i < KW_PLANES; i++)
        pixels[i] = find_pixel(e, block, &p, i);
    for (int i = 0; i < MEASURES; i++)
        measures[i] = kw_zeros(b, i == ALL_BITS ? kw_integers_like(e->vector, 0) : e->vector);
    MlirValue row = row_of(e, e->scratch, p.number, w->image_row);
    kw_stretches stretches = kw_split_range(block, w->channel, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(block, stretch, (kw_carried){measures, MEASURES});
        MlirValue square[KW_PLANES];
        for (int i = 0; i < KW_PLANES; i++)
            square[i] = kw_load(b, &block->loads[e->image], row_of(e, pixels[i], loop.index, 1),
                                (kw_lane_span){w->channel, w->lanes, stretch->used});
        transform_vector(e, square, row_of(e, row, loop.index, 1), measures);
        kw_close(b, &loop);
    }
    store_norm(e, &p, measures);
    kw_close_all(b, p.loops, 2);
}

/* The last strip's spare rows get zeros, since what scratch memory holds may be slow to multiply.
 */
static void clear_spare_rows(const emitter *e) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    kw_index spare = kw_subtract(b, kw_align_up(b, e->patches, w->rows), e->patches);
    if (kw_is(spare, 0))
        return;
    kw_scope planes = kw_open_steps(b, kw_known(KW_PLANES + 1), 1, KW_NOTHING);
    MlirValue first =
        row_of(e, row_of(e, e->scratch, planes.index, w->image_plane), e->patches, w->image_row);
    kw_scope loop =
        kw_open_steps(b, kw_multiply(b, spare, kw_known(w->image_row)), w->lanes, KW_NOTHING);
    store_vector(e, row_of(e, first, loop.index, 1), 0, kw_zeros(b, e->vector));
    kw_close(b, &loop);
    kw_close(b, &planes);
}

static void multiply_steps(const emitter *e, MlirValue lhs, MlirValue rhs, MlirValue *sums) {
    const kw_winograd *w = e->w;
    for (int k = 0; k < KW_WINOGRAD_UNROLL; k++) {
        MlirValue vectors[KW_MAX_VECTORS], *sum = sums;
        for (int i = 0; i < w->vectors; i++)
            vectors[i] = load_vector(e, rhs, k * panel_width(w) + (int64_t)i * w->lanes);
        for (int row = 0; row < w->rows; row++) {
            MlirValue element =
                kw_peek(e->b, ahead(e, lhs, row * w->image_row + k), e->f32, sizeof(float));
            element = kw_splat(e->b, element, w->lanes);
            for (int i = 0; i < w->vectors; i++, sum++)
                *sum = kw_multiply_add(e->b, element, vectors[i], *sum);
        }
    }
}

/* Each strip asks for its share of the filter's next plane. */
static void multiply_plane(const emitter *e, MlirValue lhs, MlirValue rhs, MlirValue results) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    int64_t most_strips = (w->patches[0] * w->patches[1] - 1) / w->rows + 1;
    int64_t share = (panel_width(w) - 1) / most_strips + 1;
    kw_scope strips = kw_open_steps(b, kw_ceil_divide(b, e->patches, w->rows), 1, KW_NOTHING);
    lhs = row_of(e, lhs, strips.index, w->rows * w->image_row);
    results = row_of(e, results, strips.index, w->rows * panel_width(w));
    MlirValue next = row_of(e, ahead(e, rhs, w->filter_plane), strips.index, share * w->depth);
    MlirValue sums[KW_MAX_ROWS * KW_MAX_VECTORS];
    int count = w->rows * w->vectors;
    for (int i = 0; i < count; i++)
        sums[i] = kw_zeros(b, e->vector);
    kw_scope k =
        kw_open_steps(b, kw_known(w->depth), KW_WINOGRAD_UNROLL, (kw_carried){sums, count});
    for (int64_t i = 0; i < share * KW_WINOGRAD_UNROLL; i += KW_LINE / sizeof(float))
        kw_prefetch(b, ahead(e, row_of(e, next, k.index, share), i));
    multiply_steps(e, row_of(e, lhs, k.index, 1), row_of(e, rhs, k.index, panel_width(w)), sums);
    kw_close(b, &k);
    for (int i = 0; i < count; i++)
        store_vector(e, results, (int64_t)i * w->lanes, sums[i]);
    kw_close(b, &strips);
}

/* Narrows the frame to a panel, and gives that one's number. */
static kw_scope open_panels(const emitter *e, kw_frame *frame, kw_index *number) {
    int64_t width = panel_width(e->w);
    kw_scope loop = kw_open_blocks(frame, e->w->feature, kw_known(width), width, false);
    *number = kw_divide(e->b, loop.index, kw_known(width));
    return loop;
}

/* No comparison with a NaN holds, so an infinity or a NaN in either norm is refused. */
static kw_predicate run_guard(const emitter *e, const kw_frame *block) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    MlirValue accepted = kw_build_int(b, kw_integers_like(e->vector, 1), 1);
    MlirValue bounds = ahead(e, e->scratch, w->sums), norms = ahead(e, e->scratch, w->norms);
    const kw_loop_range *features = &block->ranges[w->feature];
    kw_scope panels = kw_open_loop(b, features->start, features->count, kw_known(panel_width(w)),
                                   (kw_carried){&accepted, 1});
    MlirValue plane =
        row_of(e, e->filter, kw_divide(b, panels.index, kw_known(panel_width(w))), w->filter_plane);
    multiply_plane(e, ahead(e, e->scratch, KW_PLANES * w->image_plane), plane, bounds);
    kw_scope patches = kw_open_steps(b, e->patches, 1, (kw_carried){&accepted, 1});
    MlirValue norm = kw_peek(b, row_of(e, norms, patches.index, 1), e->f32, sizeof(float));
    for (int64_t lane = 0; lane < panel_width(w); lane += w->lanes) {
        MlirValue scale = kw_apply(b, "arith.mulf", kw_splat(b, norm, w->lanes),
                                   load_vector(e, plane, w->depth * panel_width(w) + lane));
        MlirValue limits[] = {
            load_vector(e, row_of(e, bounds, patches.index, panel_width(w)), lane),
            kw_build_float(b, e->vector, LARGEST_SCALE)};
        for (size_t i = 0; i < KW_COUNT(limits); i++)
            accepted =
                kw_apply(b, "arith.andi", accepted, kw_build_compare(b, "ole", scale, limits[i]));
    }
    kw_close(b, &patches);
    kw_close(b, &panels);
    return kw_all_lanes(b, accepted);
}

/* A result that the image lacks repeats its neighbour, at its neighbour's place. */
static void finish_vector(const emitter *e, const kw_frame *panel, const patch *p,
                          const kw_point *corner, MlirValue sums) {
    enum { RESULTS = 4 };
    kw_builder *b = e->b;
    MlirValue square[KW_PLANES], results[RESULTS];
    for (int i = 0; i < KW_PLANES; i++)
        square[i] = load_vector(e, sums, i * e->w->sums_plane);
    kw_winograd_results(b, square);
    kw_point points[RESULTS];
    for (int i = 0; i < RESULTS; i++) {
        points[i] = *corner;
        results[i] = square[i / 2 * KW_PATCH + i % 2];
    }
    for (int side = 0; side < 2; side++) {
        kw_predicate whole = is_whole(e, panel, p, side);
        kw_index second = kw_choose(b, whole, kw_add(b, p->at[side], kw_known(1)), p->at[side]);
        for (int i = 0, step = side ? 1 : 2; i < RESULTS; i++) {
            points[i].at[e->w->places[side]] = i & step ? second : p->at[side];
            if ((i & step) && !kw_is(whole, 1))
                results[i] = kw_select(b, whole.value, results[i], results[i - step]);
        }
    }
    for (int i = 0; i < RESULTS; i++)
        results[i] = kw_apply(b, "arith.addf", results[i],
                              kw_evaluate(panel, &points[i], panel->nest->outputs[0].start));
    kw_store_finished(panel, points, results, RESULTS);
}

static void finish_patches(const emitter *e, const kw_frame *panel) {
    const kw_winograd *w = e->w;
    patch p = open_patches(e, panel);
    MlirValue sums = row_of(e, ahead(e, e->scratch, w->sums), p.number, panel_width(w));
    kw_stretches stretches = kw_split_range(panel, w->feature, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(panel, stretch, KW_NOTHING);
        kw_point corner = kw_corner(panel);
        kw_index lane = kw_subtract(e->b, loop.index, corner.at[w->feature]);
        corner.at[w->feature] = loop.index;
        corner.lanes = (kw_lane_span){w->feature, w->lanes, stretch->used};
        finish_vector(e, panel, &p, &corner, row_of(e, sums, lane, 1));
        kw_close(e->b, &loop);
    }
    kw_close_all(e->b, p.loops, 2);
}

static void convolve(const emitter *e, kw_frame panel) {
    const kw_winograd *w = e->w;
    kw_index number;
    kw_scope panels = open_panels(e, &panel, &number);
    MlirValue filter = row_of(e, ahead(e, e->filter, w->panels * w->filter_plane), number,
                              KW_PLANES * w->filter_plane);
    kw_scope planes = kw_open_steps(e->b, kw_known(KW_PLANES), 1, KW_NOTHING);
    multiply_plane(e, row_of(e, e->scratch, planes.index, w->image_plane),
                   row_of(e, filter, planes.index, w->filter_plane),
                   row_of(e, ahead(e, e->scratch, w->sums), planes.index, w->sums_plane));
    kw_close(e->b, &planes);
    finish_patches(e, &panel);
    kw_close(e->b, &panels);
}

void kw_emit_winograd(kw_frame frame, const kw_winograd *w, const kw_gemm *g, MlirValue filter,
                      MlirValue scratch) {
    kw_builder *b = frame.b;
    emitter e = {b, w, g->lhs, g->type, kw_vector_of(g->type, w->lanes), filter, scratch};
    write_filler(&e, &frame);
    kw_scope loops[KW_MAX_DIMS + 1];
    int depth = kw_open_all(&frame, kw_winograd_batch(frame.nest, w), loops);
    e.patches = kw_known(1);
    for (int side = 0; side < 2; side++) {
        int dim = w->places[side];
        loops[depth++] = kw_open_blocks(&frame, dim, kw_known(2 * w->patches[side]), 2, false);
        e.across = kw_ceil_divide(b, frame.ranges[dim].count, 2);
        e.patches = kw_multiply(b, e.patches, e.across);
    }
    transform_patches(&e, &frame);
    clear_spare_rows(&e);
    loops[depth++] = kw_open_blocks(&frame, w->feature, kw_known(w->columns), w->columns, false);
    kw_predicate accepted = run_guard(&e, &frame);
    loops[depth] = kw_open_if(b, accepted);
    convolve(&e, frame);
    kw_otherwise(b, &loops[depth++]);
    kw_emit_gemm(frame, g, kw_advance(b, scratch, kw_int_type(b, 8), kw_known(w->scratch_bytes)));
    kw_close_all(b, loops, depth);
}
