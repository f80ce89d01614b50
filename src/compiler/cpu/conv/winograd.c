/* The loops of Winograd's convolution, from the outside in:
 *
 *     for each block of patches
 *         transform them into 16 planes               patches.c; these stay in the second cache
 *         for each panel of features
 *             sum the products                        sums.c
 *             for each patch: run the epilogue */
#include "compiler/cpu/conv/block.h"

/* A result that the image lacks repeats its neighbour, at its neighbour's place. */
static void finish_vector(const kw_patch_block *e, const kw_frame *panel, const kw_patch *p,
                          const kw_point *corner, MlirValue sums) {
    kw_builder *b = e->b;
    MlirValue results[KW_RESULTS];
    kw_point points[KW_RESULTS];
    for (int i = 0; i < KW_RESULTS; i++) {
        points[i] = *corner;
        results[i] = kw_vector_at(e, sums, (int64_t)i * e->w->lanes);
    }
    for (int side = 0; side < 2; side++) {
        kw_predicate whole = kw_patch_is_whole(e, panel, p, side);
        kw_index second = kw_choose(b, whole, kw_add(b, p->at[side], kw_known(1)), p->at[side]);
        for (int i = 0, step = side ? 1 : 2; i < KW_RESULTS; i++) {
            points[i].at[e->w->places[side]] = i & step ? second : p->at[side];
            if ((i & step) && !kw_is(whole, 1))
                results[i] = kw_select(b, whole.value, results[i], results[i - step]);
        }
    }
    for (int i = 0; i < KW_RESULTS; i++)
        results[i] = kw_apply(b, "arith.addf", results[i],
                              kw_evaluate(panel, &points[i], panel->nest->outputs[0].start));
    kw_store_finished(panel, points, results, KW_RESULTS);
}

static void finish_patches(const kw_patch_block *e, const kw_frame *panel) {
    const kw_winograd *w = e->w;
    kw_patch p = kw_open_patches(e, panel);
    MlirValue sums = kw_scratch_row(e, w->sums, p.number);
    kw_stretches stretches = kw_split_range(panel, w->feature, w->lanes, w->lanes);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(panel, stretch, KW_NOTHING);
        kw_point corner = kw_corner(panel);
        kw_index lane = kw_subtract(e->b, loop.index, corner.at[w->feature]);
        corner.at[w->feature] = loop.index;
        corner.lanes = (kw_lane_span){w->feature, w->lanes, stretch->used};
        finish_vector(e, panel, &p, &corner, kw_row_of(e, sums, lane, KW_SUMS));
        kw_close(e->b, &loop);
    }
    kw_close_all(e->b, p.loops, 2);
}

void kw_emit_winograd(kw_frame frame, const kw_winograd *w, MlirValue filter, MlirValue scratch) {
    kw_builder *b = frame.b;
    MlirType f32 = mlirF32TypeGet(b->context);
    kw_patch_block e = {b,      w,       f32,           kw_vector_of(f32, w->lanes),
                        filter, scratch, frame.machine, .patches = kw_known(1)};
    kw_write_filler(&e, &frame);
    kw_scope loops[KW_MAX_DIMS];
    int depth = kw_open_all(&frame, kw_winograd_batch(frame.nest, w), loops);
    for (int side = 0; side < 2; side++) {
        int dim = w->places[side];
        loops[depth++] = kw_open_blocks(&frame, dim, kw_known(2L * w->patches[side]), 2, false);
        e.across = kw_ceil_divide(b, frame.ranges[dim].count, 2);
        e.patches = kw_multiply(b, e.patches, e.across);
    }
    e.tall = kw_multiply(b, kw_divide(b, frame.ranges[w->places[0]].count, kw_known(2)), e.across);
    e.is_even = kw_known(kw_is_even(frame.nest->extents[w->places[0]]));
    kw_transform_patches(&e, &frame);
    loops[depth++] = kw_open_blocks(&frame, w->feature, kw_known(w->width), w->width, false);
    kw_sum_patches(&e, &frame);
    finish_patches(&e, &frame);
    kw_close_all(b, loops, depth);
}
