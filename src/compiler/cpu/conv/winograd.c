/* The loops of Winograd's convolution, from the outside in:
 *
 *     for each block of patches
 *         transform them into 17 planes               these stay in the second cache
 *         for each panel of features
 *             the guard's GEMM
 *             for each of 16 planes: a GEMM           the filter streams past, and is prefetched
 *                 or else for each of 9 taps and 4 results, on a plain copy of the patches
 *             for each patch: transform its sums, and run the epilogue */
#include "compiler/cpu/conv/conv.h"

/* Products of norms up to here leave every sum far from overflow. */
#define LARGEST_SCALE 0x1p100

enum { RESULTS = 4 /* of a patch */ };

typedef struct emitter {
    kw_builder *b;
    const kw_winograd *w;
    MlirType f32, vector;
    MlirValue filter, scratch, filler;
    kw_index across, patches; /* in the block */
} emitter;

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

/* Whether the image has a patch's row, or column, so many steps on. */
static kw_predicate has_line(const emitter *e, const kw_frame *block, const patch *p, int side,
                             kw_index step) {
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
        needed = kw_either(b, needed, is_whole(e, block, p, side));
    kw_lookup lookup = {b, image, &block->loads[e->w->image], point.at};
    return kw_both(b, needed, kw_is_inside_padding(&lookup, axes));
}

static MlirValue first_pixel(const emitter *e, const kw_frame *block, const patch *p) {
    kw_point point = kw_corner(block);
    for (int side = 0; side < 2; side++)
        point.at[e->w->places[side]] = p->at[side];
    return kw_address(e->b, &block->loads[e->w->image], point.at);
}

static MlirValue step_along(const emitter *e, const kw_frame *block, MlirValue pixel, int side,
                            kw_index count) {
    return kw_stride(e->b, pixel, e->f32, count,
                     block->loads[e->w->image].strides[e->w->places[side]]);
}

/* A pixel outside the image is a row of the padding's value. */
static MlirValue or_filler(const emitter *e, kw_predicate inside, MlirValue pixel) {
    return kw_is(inside, 1) ? pixel : kw_select(e->b, inside.value, pixel, e->filler);
}

static void find_pixels(const emitter *e, const kw_frame *block, const patch *p,
                        MlirValue *pixels) {
    MlirValue first = first_pixel(e, block, p);
    kw_predicate columns[KW_PATCH];
    for (int x = 0; x < KW_PATCH; x++)
        columns[x] = has_line(e, block, p, 1, kw_known(x));
    for (int y = 0; y < KW_PATCH; y++) {
        kw_predicate has_row = has_line(e, block, p, 0, kw_known(y));
        MlirValue row = step_along(e, block, first, 0, kw_known(y));
        for (int x = 0; x < KW_PATCH; x++)
            *pixels++ = or_filler(e, kw_both(e->b, has_row, columns[x]),
                                  step_along(e, block, row, 1, kw_known(x)));
    }
}

static MlirValue load_channels(const emitter *e, const kw_frame *block, MlirValue pixel,
                               const kw_stretch *stretch, kw_index first) {
    return kw_load(e->b, &block->loads[e->w->image], row_of(e, pixel, first, 1),
                   (kw_lane_span){e->w->channel, e->w->lanes, stretch->used});
}

static void write_filler(const emitter *e, const kw_frame *frame) {
    const kw_node *image = &frame->nest->nodes.items[e->w->image];
    kw_point corner = kw_corner(frame);
    MlirValue value = image->padded_axes ? kw_evaluate(frame, &corner, image->operands[0])
                                         : kw_zeros(e->b, e->f32);
    kw_scope loop = kw_open_steps(e->b, kw_known(e->w->image_row), e->w->lanes, KW_NOTHING);
    store_vector(e, row_of(e, e->filler, loop.index, 1), 0, kw_splat(e->b, value, e->w->lanes));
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
    find_pixels(e, block, &p, pixels);
    for (int i = 0; i < MEASURES; i++)
        measures[i] = kw_zeros(b, i == ALL_BITS ? kw_integers_like(e->vector, 0) : e->vector);
    MlirValue row = row_of(e, e->scratch, p.number, w->image_row);
    kw_stretches stretches = kw_split_range(block, w->channel, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(block, stretch, (kw_carried){measures, MEASURES});
        MlirValue square[KW_PLANES];
        for (int i = 0; i < KW_PLANES; i++)
            square[i] = load_channels(e, block, pixels[i], stretch, loop.index);
        transform_vector(e, square, row_of(e, row, loop.index, 1), measures);
        kw_close(b, &loop);
    }
    store_norm(e, &p, measures);
    kw_close_all(b, p.loops, 2);
}

/* For the plain sum: a plane for each pixel of the patches. */
static void copy_patches(const emitter *e, const kw_frame *block) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    patch p = open_patches(e, block);
    MlirValue pixel = first_pixel(e, block, &p);
    MlirValue row = row_of(e, ahead(e, e->scratch, w->plain_patches), p.number, w->image_row);
    kw_predicate inside = kw_known(1);
    kw_scope lines[2];
    for (int side = 0; side < 2; side++) {
        lines[side] = kw_open_steps(b, kw_known(KW_PATCH), 1, KW_NOTHING);
        inside = kw_both(b, inside, has_line(e, block, &p, side, lines[side].index));
        pixel = step_along(e, block, pixel, side, lines[side].index);
        row = row_of(e, row, lines[side].index, (side ? 1 : KW_PATCH) * w->image_plane);
    }
    pixel = or_filler(e, inside, pixel);
    kw_stretches stretches = kw_split_range(block, w->channel, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(block, stretch, KW_NOTHING);
        store_vector(e, row_of(e, row, loop.index, 1), 0,
                     load_channels(e, block, pixel, stretch, loop.index));
        kw_close(b, &loop);
    }
    kw_close_all(b, lines, 2);
    kw_close_all(b, p.loops, 2);
}

static void clear(const emitter *e, MlirValue first, kw_index count) {
    kw_scope loop = kw_open_steps(e->b, count, e->w->lanes, KW_NOTHING);
    store_vector(e, row_of(e, first, loop.index, 1), 0, kw_zeros(e->b, e->vector));
    kw_close(e->b, &loop);
}

/* The last strip's spare rows get zeros, as whatever scratch memory holds may be slow to multiply.
 */
static void clear_spare_rows(const emitter *e, int64_t first, int count) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    kw_index spare = kw_subtract(b, kw_align_up(b, e->patches, w->rows), e->patches);
    if (kw_is(spare, 0))
        return;
    kw_scope loop = kw_open_steps(b, kw_known(count), 1, KW_NOTHING);
    MlirValue plane = row_of(e, ahead(e, e->scratch, first), loop.index, w->image_plane);
    clear(e, row_of(e, plane, e->patches, w->image_row),
          kw_multiply(b, spare, kw_known(w->image_row)));
    kw_close(b, &loop);
}

static void begin_sums(const emitter *e, MlirValue results, kw_predicate resumes, kw_carried sums) {
    kw_scope choice = {0};
    if (!kw_is(resumes, 0)) {
        choice = kw_open_choice(e->b, resumes, e->vector, sums);
        for (size_t i = 0; i < sums.count; i++)
            sums.items[i] = load_vector(e, results, (int64_t)i * e->w->lanes);
        kw_otherwise(e->b, &choice);
    }
    MlirValue zeros = kw_zeros(e->b, e->vector);
    for (size_t i = 0; i < sums.count; i++)
        sums.items[i] = zeros;
    kw_close(e->b, &choice);
}

static void multiply_steps(const emitter *e, MlirValue lhs, MlirValue rhs, MlirValue *sums) {
    const kw_winograd *w = e->w;
    for (int k = 0; k < KW_WINOGRAD_UNROLL; k++) {
        MlirValue vectors[KW_MAX_VECTORS], *sum = sums;
        for (int i = 0; i < w->vectors; i++)
            vectors[i] = load_vector(e, rhs, k * w->width + (int64_t)i * w->lanes);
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
static void multiply_plane(const emitter *e, MlirValue lhs, MlirValue rhs, MlirValue results,
                           kw_predicate resumes) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    int64_t most_strips = (w->patches[0] * w->patches[1] - 1) / w->rows + 1;
    int64_t share = (w->width - 1) / most_strips + 1;
    kw_scope strips = kw_open_steps(b, kw_ceil_divide(b, e->patches, w->rows), 1, KW_NOTHING);
    lhs = row_of(e, lhs, strips.index, w->rows * w->image_row);
    results = row_of(e, results, strips.index, w->rows * w->width);
    MlirValue next = row_of(e, ahead(e, rhs, w->filter_plane), strips.index, share * w->depth);
    MlirValue sums[KW_MAX_ROWS * KW_MAX_VECTORS];
    int count = w->rows * w->vectors;
    begin_sums(e, results, resumes, (kw_carried){sums, count});
    kw_scope k =
        kw_open_steps(b, kw_known(w->depth), KW_WINOGRAD_UNROLL, (kw_carried){sums, count});
    for (int64_t i = 0; i < share * KW_WINOGRAD_UNROLL; i += KW_LINE / sizeof(float))
        kw_prefetch(b, ahead(e, row_of(e, next, k.index, share), i));
    multiply_steps(e, row_of(e, lhs, k.index, 1), row_of(e, rhs, k.index, w->width), sums);
    kw_close(b, &k);
    for (int i = 0; i < count; i++)
        store_vector(e, results, (int64_t)i * w->lanes, sums[i]);
    kw_close(b, &strips);
}

/* No comparison with a NaN holds, so an infinity or a NaN in either norm is refused. */
static kw_predicate run_guard(const emitter *e, kw_index panel) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    MlirValue bounds = ahead(e, e->scratch, w->sums), norms = ahead(e, e->scratch, w->norms);
    MlirValue plane = row_of(e, e->filter, kw_first_plane(b, panel), w->filter_plane);
    multiply_plane(e, ahead(e, e->scratch, KW_PLANES * w->image_plane), plane, bounds, kw_known(0));
    MlirValue accepted = kw_build_int(b, kw_integers_like(e->vector, 1), 1);
    kw_scope patches = kw_open_steps(b, e->patches, 1, (kw_carried){&accepted, 1});
    MlirValue norm = kw_peek(b, row_of(e, norms, patches.index, 1), e->f32, sizeof(float));
    for (int64_t lane = 0; lane < w->width; lane += w->lanes) {
        MlirValue scale = kw_apply(b, "arith.mulf", kw_splat(b, norm, w->lanes),
                                   load_vector(e, plane, w->depth * w->width + lane));
        MlirValue limits[] = {load_vector(e, row_of(e, bounds, patches.index, w->width), lane),
                              kw_build_float(b, e->vector, LARGEST_SCALE)};
        for (size_t i = 0; i < KW_COUNT(limits); i++)
            accepted =
                kw_apply(b, "arith.andi", accepted, kw_build_compare(b, "ole", scale, limits[i]));
    }
    kw_close(b, &patches);
    return kw_all_lanes(b, accepted);
}

/* The planes that one GEMM takes and gives. */
typedef struct planes {
    kw_index image, filter, sums;
} planes;

/* So many rows down and columns across, in a square of planes. */
static kw_index plane_at(kw_builder *b, kw_index number, int side, int64_t step) {
    kw_index down = kw_divide(b, number, kw_known(side));
    kw_index skipped = kw_multiply(b, down, kw_known(KW_PATCH - side));
    return kw_multiply(b, kw_add(b, number, skipped), kw_known(step));
}

/* A plain sum gathers in its corner of the sums, which their transform then passes on. */
static planes plain_planes(const emitter *e, kw_index panel, kw_index step) {
    kw_builder *b = e->b;
    kw_index tap = kw_divide(b, step, kw_known(RESULTS));
    kw_index result = kw_subtract(b, step, kw_multiply(b, tap, kw_known(RESULTS)));
    return (planes){kw_add(b, plane_at(b, tap, KW_TAPS, 1), plane_at(b, result, 2, 1)),
                    kw_add(b, kw_first_plain_plane(b, e->w, panel), tap),
                    plane_at(b, result, 2, KW_PATCH - 1)};
}

/* Both ways share one copy of the microkernel. */
static void multiply_planes(const emitter *e, const kw_frame *block, kw_index panel) {
    kw_builder *b = e->b;
    const kw_winograd *w = e->w;
    MlirValue sums = ahead(e, e->scratch, w->sums);
    kw_predicate plain = kw_not(b, run_guard(e, panel));
    kw_scope branch = kw_open_if(b, plain);
    copy_patches(e, block);
    clear_spare_rows(e, w->plain_patches, KW_PLANES);
    clear(e, sums, kw_known(KW_PLANES * w->sums_plane));
    kw_close(b, &branch);

    kw_index count =
        kw_choose(b, plain, kw_known((int64_t)RESULTS * KW_TAPS * KW_TAPS), kw_known(KW_PLANES));
    kw_scope loop = kw_open_steps(b, count, 1, KW_NOTHING);
    kw_index step = loop.index,
             own = kw_add(b, kw_first_plane(b, panel), kw_add(b, step, kw_known(1)));
    planes other = plain_planes(e, panel, step);
    MlirValue image =
        row_of(e, e->scratch, kw_choose(b, plain, kw_known(w->plain_patches), kw_known(0)), 1);
    multiply_plane(e, row_of(e, image, kw_choose(b, plain, other.image, step), w->image_plane),
                   row_of(e, e->filter, kw_choose(b, plain, other.filter, own), w->filter_plane),
                   row_of(e, sums, kw_choose(b, plain, other.sums, step), w->sums_plane), plain);
    kw_close(b, &loop);
}

/* A result that the image lacks repeats its neighbour, at its neighbour's place. */
static void finish_vector(const emitter *e, const kw_frame *panel, const patch *p,
                          const kw_point *corner, MlirValue sums) {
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
    MlirValue sums = row_of(e, ahead(e, e->scratch, w->sums), p.number, w->width);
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

void kw_emit_winograd(kw_frame frame, const kw_winograd *w, MlirValue filter, MlirValue scratch) {
    kw_builder *b = frame.b;
    MlirType f32 = mlirF32TypeGet(b->context);
    emitter e = {b, w, f32, kw_vector_of(f32, w->lanes), filter, scratch, .patches = kw_known(1)};
    e.filler = ahead(&e, scratch, w->filler);
    write_filler(&e, &frame);
    kw_scope loops[KW_MAX_DIMS];
    int depth = kw_open_all(&frame, kw_winograd_batch(frame.nest, w), loops);
    for (int side = 0; side < 2; side++) {
        int dim = w->places[side];
        loops[depth++] = kw_open_blocks(&frame, dim, kw_known(2L * w->patches[side]), 2, false);
        e.across = kw_ceil_divide(b, frame.ranges[dim].count, 2);
        e.patches = kw_multiply(b, e.patches, e.across);
    }
    transform_patches(&e, &frame);
    clear_spare_rows(&e, 0, KW_PLANES + 1);
    loops[depth] = kw_open_blocks(&frame, w->feature, kw_known(w->width), w->width, false);
    multiply_planes(&e, &frame, kw_divide(b, loops[depth++].index, kw_known(w->width)));
    finish_patches(&e, &frame);
    kw_close_all(b, loops, depth);
}
