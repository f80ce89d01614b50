/* The loops of a GEMM, from the outside in:
 *
 *     for each batch
 *         for each block of columns
 *             for each block of K
 *                 pack the RHS's block into panels        it stays in the second cache
 *                 for each strip of rows                  the LHS's strip stays in the first
 *                     for each panel: microkernel
 *                     after the last block: the epilogue, while the strip is in cache
 *
 * The LHS is broadcast an element at a time, so it is read where it lies unless it is
 * transposed or must be computed. A convolution's windows are thus never copied. */
#include "compiler/cpu/gemm/gemm.h"

enum { THIN_TILE = 16 }; /* sums, which get through the LHS faster than memory delivers it */

typedef struct emitter {
    const kw_gemm *gemm;
    MlirValue scratch;
    kw_gemm_blocks blocks;
    kw_predicate first, last; /* block of K */
    kw_panels rhs;
    kw_index next_block; /* of a prepacked RHS, in lanes from this one */
    kw_index strip;      /* its number, among those of the block */
    kw_amx amx;
} emitter;

/* Past the last block there may well lie the next layer's weights. */
static kw_index find_next_block(const emitter *e, const kw_frame *block, kw_index offset) {
    kw_builder *b = block->b;
    const kw_gemm *g = e->gemm;
    kw_loop_range columns = block->ranges[g->column];
    kw_index panels = kw_ceil_divide(b, kw_add(b, columns.start, columns.count), kw_panel_width(g));
    return kw_choose(b, e->last, kw_multiply(b, panels, kw_known(g->prepacked_panel)),
                     kw_add(b, offset, kw_known(g->panel_lanes)));
}

static void prepare_rhs(emitter *e, const kw_frame *block) {
    kw_builder *b = block->b;
    const kw_place *rhs = &block->loads[e->gemm->rhs];
    if (e->gemm->prepacked_panel) {
        kw_index offset = kw_prepacked_block(b, block->nest, e->gemm, kw_corner(block).at);
        e->rhs = (kw_panels){kw_advance(b, rhs->origin, e->gemm->type, offset),
                             kw_known(e->gemm->prepacked_panel)};
        if (e->gemm->rhs_streams)
            e->next_block = kw_subtract(b, find_next_block(e, block, offset), offset);
        return;
    }
    e->rhs = kw_packed_panels(e->gemm, e->scratch);
    e->rhs.stride =
        kw_choose(b, e->blocks.in_place, kw_known(kw_panel_width(e->gemm)), e->rhs.stride);
    if (!kw_is(e->blocks.in_place, 1)) {
        kw_scope packing = kw_open_if(b, kw_not(b, e->blocks.in_place));
        kw_pack_rhs(block, e->gemm, e->scratch);
        kw_close(b, &packing);
    }
    if (!kw_is(e->blocks.in_place, 0))
        e->rhs.first = kw_select(b, kw_predicate_value(b, e->blocks.in_place),
                                 kw_address(b, rhs, kw_corner(block).at), e->scratch);
}

static void multiply_panel(const emitter *e, const kw_frame *strip, kw_microkernel kernel,
                           kw_index column, kw_index used, int vectors) {
    kw_builder *b = strip->b;
    const kw_gemm *g = e->gemm;
    kernel.vectors = vectors;
    kernel.last_lanes = kw_subtract(b, used, kw_known((vectors - 1) * g->lanes));
    kernel.rhs = kw_panel_at(strip, g, e->rhs, column);
    bool alone =
        !kw_is(used, kw_panel_width(g)) || kw_is(strip->ranges[g->column].count, used.constant);
    kernel.prefetches_lhs = g->lhs_streams && alone && kernel.rows * vectors <= THIN_TILE;
    kw_frame tile = *strip;
    tile.ranges[g->column].start = column;
    if (kw_dot_flushes(g))
        kernel.least_rhs = kw_advance(b, kernel.rhs, g->type, kw_known(g->panel_lanes));
    if (kw_uses_amx(g))
        kw_emit_amx_microkernel(&tile, &e->amx, &kernel);
    else
        kw_emit_microkernel(&tile, &kernel);
}

/* A last panel of dynamic width has code for each number of vectors that it may fill. */
static void cross_panels(const emitter *e, const kw_frame *strip, kw_microkernel kernel) {
    kw_builder *b = strip->b;
    const kw_gemm *g = e->gemm;
    kw_stretches stretches = kw_split_range(strip, g->column, kw_panel_width(g), kw_panel_width(g));
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(strip, stretch, KW_NOTHING);
        kw_index used = stretch->used, needed = kw_ceil_divide(b, used, g->lanes);
        for (int vectors = 1; vectors <= g->vectors; vectors++) {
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

static void cross_in_pairs(const emitter *e, const kw_frame *strip, kw_microkernel kernel) {
    kw_builder *b = strip->b;
    int row = e->gemm->row;
    kw_frame pair = *strip;
    kw_scope loop = kw_open_blocks(&pair, row, kw_known(2), 1, false);
    kw_index skipped = kw_subtract(b, loop.index, strip->ranges[row].start);
    kernel.lhs = kw_stride(b, kernel.lhs, e->gemm->type, skipped, kernel.lhs_row);
    kernel.rows = 2;
    kernel.used_rows = pair.ranges[row].count;
    cross_panels(e, &pair, kernel);
    kw_close(b, &loop);
}

static void multiply_strip(const emitter *e, const kw_frame *strip) {
    kw_builder *b = strip->b;
    kw_microkernel kernel = kw_prepare_strip(strip, e->gemm, e->scratch, e->blocks.in_place);
    kernel.first = e->first;
    /* Each of the first strips asks for its own part of each panel. The others ask for what they
     * have, which costs less than code of their own. */
    if (e->gemm->rhs_streams) {
        kw_index part = kw_multiply(b, e->strip, kw_known(e->gemm->panel_lanes / e->gemm->vectors));
        kernel.ahead = kw_choose(b, kw_less(b, e->strip, kw_known(e->gemm->vectors)),
                                 kw_add(b, e->next_block, part), kw_known(0));
    }
    kw_index used = strip->ranges[e->gemm->row].count;
    int rows = kw_is_known(used) ? (int)used.constant : e->gemm->rows;
    kw_scope choice = {0};
    if (e->gemm->tail_rows) {
        choice = kw_open_if(b, kw_less(b, used, kw_known(rows)));
        kernel.used_rows = kw_known(kernel.rows = e->gemm->tail_rows);
        cross_panels(e, strip, kernel);
        kw_otherwise(b, &choice);
        used = kw_known(rows);
    } else if (e->gemm->tail_in_pairs) {
        choice = kw_open_if(b, kw_less(b, used, kw_known(rows / 2 + 1)));
        cross_in_pairs(e, strip, kernel);
        kw_otherwise(b, &choice);
    }
    kernel.rows = rows;
    kernel.used_rows = used;
    cross_panels(e, strip, kernel);
    kw_close(b, &choice);
}

void kw_emit_epilogue(const kw_frame *frame, const kw_vector_loop *epilogue, kw_predicate due) {
    if (!epilogue->count)
        return;
    kw_scope branch = kw_open_if(frame->b, due);
    kw_emit_vector_loop(frame, epilogue, kw_known(0));
    kw_close(frame->b, &branch);
}

static kw_index count_strips_before(const kw_gemm *g, const kw_frame *block,
                                    const kw_frame *strip) {
    kw_builder *b = block->b;
    kw_index count = kw_known(0), at[KW_MAX_DIMS];
    KW_EACH_DIM (dim, g->row_dims)
        at[dim] = kw_subtract(b, strip->ranges[dim].start, block->ranges[dim].start);
    KW_EACH_DIM (dim, g->row_dims & ~KW_DIM(g->row))
        count = kw_add(b, kw_multiply(b, count, block->ranges[dim].count), at[dim]);
    count = kw_multiply(b, count, kw_ceil_divide(b, block->ranges[g->row].count, g->rows));
    return kw_add(b, count, kw_divide(b, at[g->row], kw_known(g->rows)));
}

static void multiply_block(emitter *e, kw_frame frame) {
    const kw_gemm *g = e->gemm;
    prepare_rhs(e, &frame);
    kw_frame block = frame;
    kw_scope loops[KW_MAX_DIMS + 1];
    int depth = kw_open_all(&frame, g->row_dims & ~KW_DIM(g->row), loops);
    loops[depth++] = kw_open_blocks(&frame, g->row, kw_known(g->rows), g->rows, false);
    if (g->rhs_streams)
        e->strip = count_strips_before(g, &block, &frame);
    multiply_strip(e, &frame);
    kw_emit_epilogue(&frame, &g->epilogue, e->last);
    kw_close_all(frame.b, loops, depth);
}

/* Even an empty K has one block, in which the result gets its starting values. */
static void multiply_columns(emitter *e, kw_frame frame) {
    kw_builder *b = frame.b;
    const kw_gemm *g = e->gemm;
    kw_scope loops[KW_MAX_DIMS];
    e->first = e->last = kw_known(1);
    for (int i = 0; i <= g->first; i++) {
        int dim = g->k_dims[i < g->first ? i : g->split];
        kw_loop_range whole = frame.ranges[dim];
        loops[i] = i < g->first ? kw_open_each(&frame, dim)
                                : kw_open_blocks(&frame, dim, e->blocks.steps, 1, true);
        e->first = kw_both(b, e->first, kw_is_first(b, frame.ranges[dim], whole));
        e->last = kw_both(b, e->last, kw_is_last(b, frame.ranges[dim], whole));
    }
    multiply_block(e, frame);
    kw_close_all(b, loops, g->first + 1);
}

void kw_emit_gemm(kw_frame frame, const kw_gemm *g, MlirValue scratch) {
    kw_builder *b = frame.b;
    emitter e = {g, scratch,
                 kw_choose_blocks(b, frame.nest, g, frame.ranges, frame.loads[g->rhs].strides)};
    if (kw_uses_amx(g))
        e.amx = kw_open_amx(b, kw_advance(b, scratch, kw_int_type(b, 8),
                                          kw_known(g->scratch_bytes - KW_AMX_SUMS_BYTES)));
    kw_scope loops[KW_MAX_DIMS + 1];
    int depth = kw_open_all(&frame, kw_batch_dims(frame.nest, g), loops);
    loops[depth++] = kw_open_if(b, kw_not(b, kw_emit_thin_gemm(&frame, g, scratch)));
    loops[depth++] = kw_open_blocks(&frame, g->column, e.blocks.columns, kw_panel_width(g), false);
    multiply_columns(&e, frame);
    kw_close_all(b, loops, depth);
    if (kw_uses_amx(g))
        kw_close_amx(b, &e.amx);
}
