/* The operands of a GEMM, laid out for its microkernel.
 *
 * A block of the RHS becomes panels as wide as a tile, each of which holds the steps of
 * K one after another. For a dot product, a lane holds several steps side by side.
 * Packing is a vector loop, which gives it conversions and transposes at no cost in code. */
#include "compiler/cpu/gemm/gemm.h"

static kw_index block_k(const kw_frame *frame, const kw_gemm *g) {
    return kw_multiply(frame->b, frame->ranges[g->k_dims[g->split]].count, kw_known(g->inner));
}

/* The lanes along the block's K that a dot product reads. */
static kw_index k_lanes(const kw_frame *frame, const kw_gemm *g) {
    kw_index padded = kw_align_up(frame->b, block_k(frame, g), kw_k_unit(g));
    return kw_divide(frame->b, padded, kw_known(g->group));
}

kw_panels kw_packed_panels(const kw_gemm *g, MlirValue scratch) {
    return (kw_panels){scratch, kw_known(g->panel_size / g->group)};
}

MlirValue kw_panel_at(const kw_frame *block, const kw_gemm *g, kw_panels panels, kw_index column) {
    kw_builder *b = block->b;
    kw_index ahead = kw_subtract(b, column, block->ranges[g->column].start);
    kw_index panel = kw_divide(b, ahead, kw_known(kw_panel_width(g)));
    return kw_stride(b, panels.first, g->type, panel, panels.stride);
}

static MlirType integers(const kw_builder *b, int bits, int count) {
    return kw_vector_of(kw_int_type(b, bits), count);
}

/* The LHS's zeros cancel any integer past K's end, but not a NaN. */
static void pad_panel(const kw_frame *block, const kw_gemm *g, MlirValue panel) {
    kw_builder *b = block->b;
    kw_index k = block_k(block, g), width = kw_known(kw_panel_width(g));
    kw_index missing = kw_subtract(b, kw_align_up(b, k, kw_k_unit(g)), k);
    kw_scope loop = kw_open_loop(b, k, missing, kw_known(1), KW_NOTHING);
    kw_poke(b, kw_stride(b, panel, g->packed_type, loop.index, width),
            kw_build_int(b, integers(b, 32 / g->group, kw_panel_width(g)), 0), 1);
    kw_close(b, &loop);
}

static void interleave_panel(const kw_frame *block, const kw_gemm *g, MlirValue panel) {
    kw_builder *b = block->b;
    int width = kw_panel_width(g), size = width * g->group;
    int64_t picks[KW_MAX_VECTORS * 64];
    for (int i = 0; i < size; i++)
        picks[i] = i % g->group * width + i / g->group;

    MlirType type = integers(b, 32 / g->group, size);
    kw_scope loop = kw_open_steps(b, block_k(block, g), g->group, KW_NOTHING);
    MlirValue at = kw_stride(b, panel, g->packed_type, loop.index, kw_known(width));
    MlirValue steps = kw_peek(b, at, type, 1);
    if (g->flips_rhs)
        steps = kw_with_number(b, "arith.xori", steps, INT8_MIN);
    kw_poke(b, at, kw_shuffle(b, steps, steps, picks, size), 1);
    kw_close(b, &loop);
}

static void finish_panels(const kw_frame *block, const kw_gemm *g, kw_panels panels) {
    kw_builder *b = block->b;
    kw_frame part = *block;
    int width = kw_panel_width(g);
    kw_scope loop = kw_open_blocks(&part, g->column, kw_known(width), width, false);
    MlirValue panel = kw_panel_at(block, g, panels, part.ranges[g->column].start);
    if (mlirTypeIsAFloat(g->type))
        pad_panel(block, g, panel);
    interleave_panel(block, g, panel);
    if (kw_dot_flushes(g)) {
        kw_packed_area area = {panel, k_lanes(block, g), kw_known(width),
                               part.ranges[g->column].count};
        kw_poke(b, kw_advance(b, panel, g->type, kw_known(g->panel_lanes)),
                kw_least_magnitude(b, g, &area), 1);
    }
    kw_close(b, &loop);
}

void kw_pack_rhs(const kw_frame *block, const kw_gemm *g, MlirValue scratch) {
    kw_builder *b = block->b;
    int split = g->k_dims[g->split], width = kw_panel_width(g);
    kw_frame part = *block;
    kw_scope chunks = {0};
    if (g->rhs_chunk)
        chunks = kw_open_blocks(&part, split, kw_known(g->rhs_chunk), 1, false);
    kw_index skipped = kw_subtract(b, part.ranges[split].start, block->ranges[split].start);
    kw_panels panels = kw_packed_panels(
        g, kw_stride(b, scratch, g->packed_type, skipped, g->panel.to.strides[split]));

    kw_stretches stretches = kw_split_range(block, g->column, width, width);
    KW_EACH (stretch, &stretches) {
        kw_scope loop = kw_open_stretch(block, stretch, KW_NOTHING);
        kw_index used = stretch->used;
        part.ranges[g->column] = (kw_loop_range){loop.index, used, 1};
        kw_emit_packing(part, kw_is(used, width) ? &g->panel : &g->last_panel,
                        kw_panel_at(block, g, panels, loop.index));
        kw_close(b, &loop);
    }
    kw_close(b, &chunks);
    if (g->dot)
        finish_panels(block, g, kw_packed_panels(g, scratch));
}

/* Adds a loop inside the others, or joins it to the last if they make one run in both operands. */
static void add_k_loop(kw_builder *b, kw_microkernel *kernel, kw_k_loop loop) {
    kw_k_loop *outer = kernel->loop_count ? &kernel->loops[kernel->loop_count - 1] : NULL;
    if (outer && kw_is_known(loop.lhs) && kw_is_known(loop.rhs) &&
        kw_is(outer->lhs, loop.lhs.constant * loop.count.constant) &&
        kw_is(outer->rhs, loop.rhs.constant * loop.count.constant))
        *outer = (kw_k_loop){kw_multiply(b, outer->count, loop.count), loop.lhs, loop.rhs};
    else
        kernel->loops[kernel->loop_count++] = loop;
}

/* A line of zeros after each row's end cancels whatever follows the RHS's last step. */
static void pad_strip(const kw_frame *strip, const kw_gemm *g, MlirValue buffer) {
    kw_builder *b = strip->b;
    MlirValue end = kw_advance(b, buffer, g->packed_type, block_k(strip, g));
    kw_scope rows = kw_open_steps(b, strip->ranges[g->row].count, 1, KW_NOTHING);
    kw_index row = kw_multiply(b, rows.index, kw_known(g->strip_row_size));
    kw_poke(b, kw_advance(b, end, g->packed_type, row),
            kw_build_int(b, integers(b, 32, g->lanes), 0), 1);
    kw_close(b, &rows);
}

static void prepare_dot_strip(const kw_frame *strip, const kw_gemm *g, kw_microkernel *kernel) {
    kw_builder *b = strip->b;
    kw_index lanes = k_lanes(strip, g);
    pad_strip(strip, g, kernel->lhs);
    add_k_loop(b, kernel, (kw_k_loop){lanes, kw_known(1), kw_known(kw_panel_width(g))});
    if (g->flips_rhs)
        kw_measure_flip(b, kernel, strip->ranges[g->row].count);
    if (kw_dot_flushes(g))
        kernel->least_lhs = kw_least_magnitude(
            b, g,
            &(kw_packed_area){kernel->lhs, strip->ranges[g->row].count, kernel->lhs_row, lanes});
}

static kw_index in_lanes(kw_builder *b, const kw_gemm *g, kw_index elements) {
    return g->dot ? kw_divide(b, elements, kw_known(g->group)) : elements;
}

kw_microkernel kw_prepare_strip(const kw_frame *strip, const kw_gemm *g, MlirValue scratch,
                                kw_predicate in_place) {
    kw_builder *b = strip->b;
    int load = g->dot ? strip->nest->nodes.items[g->lhs].operands[0] : g->lhs;
    const kw_place *lhs = &strip->loads[load], *rhs = &strip->loads[g->rhs];
    kw_microkernel kernel = {g};
    if (g->packs_lhs) {
        kernel.lhs = kw_advance(b, scratch, kw_int_type(b, 8), kw_known(g->rhs_bytes));
        kernel.lhs_row = kw_known(g->strip.to.likely[g->row] / g->group);
        kw_emit_packing(*strip, &g->strip, kernel.lhs);
    } else {
        kernel.lhs = kw_address(b, lhs, kw_corner(strip).at);
        kernel.lhs_row = in_lanes(b, g, lhs->strides[g->row]);
    }

    if (g->dot && g->packs_lhs) {
        prepare_dot_strip(strip, g, &kernel);
        return kernel;
    }
    for (int i = g->first; i < g->k_rank; i++) {
        int dim = g->k_dims[i];
        kw_index in_lhs = g->packs_lhs ? g->strip.to.strides[dim] : lhs->strides[dim];
        kw_index in_rhs = kw_choose(b, in_place, rhs->strides[dim], g->panel.to.strides[dim]);
        kw_index count = strip->ranges[dim].count;
        add_k_loop(b, &kernel,
                   i == g->k_rank - 1
                       ? (kw_k_loop){in_lanes(b, g, count), in_lhs, in_rhs}
                       : (kw_k_loop){count, in_lanes(b, g, in_lhs), in_lanes(b, g, in_rhs)});
    }
    return kernel;
}
