/* The loops of a product, from the outside in:
 *
 *     for each batch
 *         for each block of columns
 *             for each block of the depth
 *                 pack the right factor's block into panels      it stays in the second cache
 *                 for each strip of rows                         the left's stays in the first
 *                     for each panel: microkernel
 *                     after the last block: the epilogue, while the strip is in cache
 *
 * The left factor is broadcast an element at a time, so it is read where it lies unless it is
 * transposed or must be computed. A convolution's windows are thus never copied. */
#include "compiler/cpu/gemm/gemm.h"

#include "compiler/cpu/gemm/amx.h"
#include "compiler/cpu/gemm/packing.h"
#include "compiler/cpu/gemm/subnormals.h"
#include "compiler/cpu/gemm/thin.h"
#include "compiler/cpu/vector/loop.h"

enum {
    FEW_STRIPS = 2, /* too few to repay packing */
    THIN_TILE = 16, /* sums, which get through the left factor faster than memory delivers it */
    FIRST_CACHE = 32 << 10,
};

typedef struct emitter {
    const kw_product *product;
    const kw_contraction *c;
    MlirValue scratch;
    kw_predicate in_place;    /* the right factor is not packed */
    kw_predicate first, last; /* block of the depth */
    kw_panels right;
    kw_amx amx;
} emitter;

static void prepare_right(emitter *e, const kw_frame *block) {
    kw_builder *b = block->b;
    const kw_place *right = &block->loads[e->c->right];
    if (e->product->prepacked_panel) {
        kw_index offset = kw_prepacked_block(b, block->nest, e->product, kw_corner(block).at);
        e->right = (kw_panels){kw_advance(b, right->origin, e->c->type, offset),
                               kw_known(e->product->prepacked_panel)};
        return;
    }
    e->right = kw_packed_panels(e->product, e->scratch);
    e->right.stride = kw_choose(b, e->in_place, kw_known(kw_panel_width(e->c)), e->right.stride);
    if (!kw_is(e->in_place, 1)) {
        kw_scope packing = kw_open_if(b, kw_not(b, e->in_place));
        kw_pack_right(block, e->product, e->scratch);
        kw_close(b, &packing);
    }
    if (!kw_is(e->in_place, 0))
        e->right.first =
            kw_build_same(b, "arith.select",
                          KW_VALUES(kw_predicate_value(b, e->in_place),
                                    kw_address(b, right, kw_corner(block).at), e->scratch));
}

static void multiply_panel(const emitter *e, const kw_frame *strip, kw_microkernel kernel,
                           kw_index column, kw_index used, int vectors) {
    kw_builder *b = strip->b;
    const kw_contraction *c = e->c;
    kernel.vectors = vectors;
    kernel.last_lanes = kw_subtract(b, used, kw_known((vectors - 1) * c->lanes));
    kernel.right = kw_panel_at(strip, e->product, e->right, column);
    bool alone =
        !kw_is(used, kw_panel_width(c)) || kw_is(strip->ranges[c->column].count, used.constant);
    kernel.prefetches_left =
        e->product->left_streams && alone && kernel.rows * vectors <= THIN_TILE;
    kw_frame tile = *strip;
    tile.ranges[c->column].start = column;
    if (kw_dot_flushes(c))
        kernel.faintest_right =
            kw_advance(b, kernel.right, c->type, kw_known(e->product->panel_lanes));
    if (kw_uses_amx(c))
        kw_emit_amx_microkernel(&tile, &e->amx, &kernel);
    else
        kw_emit_microkernel(&tile, &kernel);
}

/* A last panel of dynamic width has code for each number of vectors that it may fill. */
static void cross_panels(const emitter *e, const kw_frame *strip, kw_microkernel kernel) {
    kw_builder *b = strip->b;
    const kw_contraction *c = e->c;
    kw_stretch stretches[3];
    int count = kw_split_range(strip, c->column, kw_panel_width(c), kw_panel_width(c), stretches);
    for (int i = 0; i < count; i++) {
        kw_scope loop = kw_open_stretch(strip, &stretches[i], KW_NOTHING);
        kw_index used = stretches[i].used, needed = kw_divide_up(b, used, kw_known(c->lanes));
        for (int vectors = 1; vectors <= c->vectors; vectors++) {
            kw_predicate fits = kw_equal(b, needed, kw_known(vectors));
            if (kw_is(fits, 0))
                continue;
            kw_scope branch = kw_open_if(b, fits);
            multiply_panel(e, strip, kernel, loop.index, used, vectors);
            kw_close(b, &branch);
        }
        kw_close(b, &loop);
    }
}

/* A strip of dynamic height may be all that there is, as in a batch of one. */
static void cross_in_pairs(const emitter *e, const kw_frame *strip, kw_microkernel kernel) {
    kw_builder *b = strip->b;
    int row = e->c->row;
    kw_frame pair = *strip;
    kw_scope loop = kw_open_blocks(&pair, row, kw_known(2), 1, false);
    kw_index skipped = kw_subtract(b, loop.index, strip->ranges[row].start);
    kernel.left = kw_advance(b, kernel.left, e->c->type, kw_multiply(b, skipped, kernel.left_row));
    kernel.rows = 2;
    kernel.used_rows = pair.ranges[row].count;
    cross_panels(e, &pair, kernel);
    kw_close(b, &loop);
}

/* A short last strip gets code of its own only where the wasted rows would be felt. */
static void multiply_strip(const emitter *e, const kw_frame *strip, int64_t last_rows) {
    kw_builder *b = strip->b;
    kw_microkernel kernel = kw_prepare_strip(strip, e->product, e->scratch, e->in_place);
    kernel.first = e->first;
    kw_index used = strip->ranges[e->c->row].count;
    int rows = kw_is_known(used) ? (int)used.constant : e->c->rows;
    kw_scope choice = {0};
    if (!kw_is_known(used) && last_rows > 0 && !kw_uses_amx(e->c) &&
        strip->nest->extents[e->c->row].constant < 64 * (rows - last_rows)) {
        choice = kw_open_if(b, kw_less(b, used, kw_known(rows)));
        kernel.rows = (int)last_rows;
        kernel.used_rows = kw_known(last_rows);
        cross_panels(e, strip, kernel);
        kw_otherwise(b, &choice);
        used = kw_known(rows);
    } else if (!kw_is_known(strip->nest->extents[e->c->row]) && !e->c->dot) {
        choice = kw_open_if(b, kw_less(b, used, kw_known(rows / 2 + 1)));
        cross_in_pairs(e, strip, kernel);
        kw_otherwise(b, &choice);
    }
    kernel.rows = rows;
    kernel.used_rows = used;
    cross_panels(e, strip, kernel);
    kw_close(b, &choice);
}

void kw_emit_epilogue(const kw_frame *frame, kw_predicate due) {
    if (frame->nest->output_count == 1)
        return;
    kw_scope branch = kw_open_if(frame->b, due);
    kw_sweep epilogue = kw_sweep_of_outputs(frame, true);
    kw_emit_sweep(&epilogue);
    kw_close(frame->b, &branch);
}

static void multiply_block(emitter *e, kw_frame frame) {
    const kw_contraction *c = e->c;
    prepare_right(e, &frame);
    kw_scope loops[KW_MAX_DIMS + 1];
    int depth = 0;
    KW_EACH_DIM (dim, c->row_dims & ~KW_DIM(c->row))
        loops[depth++] = kw_open_each(&frame, dim);
    int64_t last_rows = kw_leftover(&frame, c->row, c->rows);
    loops[depth++] = kw_open_blocks(&frame, c->row, kw_known(c->rows), c->rows, false);
    multiply_strip(e, &frame, last_rows);
    kw_emit_epilogue(&frame, e->last);
    kw_close_all(frame.b, loops, depth);
}

/* Even a depth of nothing has one block, in which the result gets its starting values. */
static void multiply_columns(emitter *e, kw_frame frame, kw_index steps) {
    kw_builder *b = frame.b;
    const kw_product *p = e->product;
    kw_loop_range *split = &frame.ranges[p->depths[p->split]];
    for (int i = 0; i < p->first; i++) {
        kw_loop_range *outer = &frame.ranges[p->depths[i]];
        split->count =
            kw_choose(b, kw_equal(b, outer->count, kw_known(0)), kw_known(0), split->count);
        outer->count = kw_max(b, outer->count, kw_known(1));
    }
    kw_scope loops[KW_MAX_DIMS];
    e->first = e->last = kw_known(1);
    for (int i = 0; i <= p->first; i++) {
        int dim = p->depths[i < p->first ? i : p->split];
        kw_loop_range whole = frame.ranges[dim];
        loops[i] = i < p->first
                       ? kw_open_each(&frame, dim)
                       : kw_open_blocks(&frame, dim, kw_even_piece(b, whole.count, steps, p->grain),
                                        1, true);
        e->first = kw_both(b, e->first, kw_is_first(b, frame.ranges[dim], whole));
        e->last = kw_both(b, e->last, kw_is_last(b, frame.ranges[dim], whole));
    }
    multiply_block(e, frame);
    kw_close_all(b, loops, p->first + 1);
}

/* A count that only the threads make dynamic is judged by its static extent. */
static kw_index full_count(const kw_frame *frame, int dim) {
    kw_index count = frame->ranges[dim].count, extent = frame->nest->extents[dim];
    return !kw_is_known(count) && kw_is_known(extent) ? extent : count;
}

static kw_index full_volume(const kw_frame *frame, kw_dims dims) {
    kw_index volume = kw_known(1);
    KW_EACH_DIM (dim, dims)
        volume = kw_multiply(frame->b, volume, full_count(frame, dim));
    return volume;
}

/* Whether the right factor, as it lies, stays in the first cache. */
static kw_predicate is_compact(const kw_frame *frame, const kw_contraction *c) {
    kw_builder *b = frame->b;
    kw_index span = kw_known(0);
    KW_EACH_DIM (dim, frame->nest->reductions)
        span = kw_max(
            b, span, kw_multiply(b, frame->ranges[dim].count, frame->loads[c->right].strides[dim]));
    return kw_less(b, span, kw_known(FIRST_CACHE / kw_bytes_of(c->type) + 1));
}

void kw_emit_product(const kw_frame *box, const kw_product *p, MlirValue scratch) {
    kw_frame frame = *box;
    kw_builder *b = frame.b;
    const kw_contraction *c = &p->contraction;
    emitter e = {p, c, scratch};
    kw_index rows = full_volume(&frame, c->row_dims), steps = kw_known(p->steps);
    kw_predicate near =
        kw_less(b, kw_multiply(b, rows, full_volume(&frame, frame.nest->reductions)),
                kw_known(KW_FAR_BYTES / kw_bytes_of(c->packed_type)));
    kw_index columns = kw_choose(b, near, kw_known(p->columns), kw_known(p->far_columns));
    if (p->may_skip_packing) {
        kw_predicate compact = is_compact(&frame, c);
        kw_predicate streams =
            kw_both(b, kw_not(b, compact), kw_less(b, rows, kw_known(FEW_STRIPS * c->rows + 1)));
        e.in_place = kw_either(b, compact, streams);
        steps = kw_choose(b, streams, kw_known(KW_MAX(KW_PACKED_AT_ONCE / p->inner, 1)), steps);
        columns = kw_choose(b, streams, kw_known(kw_round_up(KW_BLOCK_COLUMNS, kw_panel_width(c))),
                            columns);
    }

    if (kw_uses_amx(c))
        e.amx = kw_open_amx(b, kw_advance(b, scratch, mlirIntegerTypeGet(b->context, 8),
                                          kw_known(p->scratch_bytes - KW_AMX_SUMS_BYTES)));
    kw_scope loops[KW_MAX_DIMS + 1];
    int depth = 0;
    KW_EACH_DIM (dim, kw_nest_dims(frame.nest) &
                          ~(frame.nest->reductions | c->row_dims | KW_DIM(c->column)))
        loops[depth++] = kw_open_each(&frame, dim);
    loops[depth++] = kw_open_if(b, kw_not(b, kw_emit_thin_product(&frame, p, scratch)));
    columns = kw_even_piece(b, frame.ranges[c->column].count, columns, kw_panel_width(c));
    loops[depth++] = kw_open_blocks(&frame, c->column, columns, kw_panel_width(c), false);
    multiply_columns(&e, frame, steps);
    kw_close_all(b, loops, depth);
    if (kw_uses_amx(c))
        kw_close_amx(b, &e.amx);
}
