/* Packing is a sweep, which gives it conversions, transposition and strides at no cost in code. */
#include "compiler/cpu/gemm/packing.h"

#include "compiler/cpu/gemm/subnormals.h"
#include "compiler/cpu/vector/loop.h"

/* The distance along one of the block's depths, where they lie end to end `unit` apart. */
static int64_t packed_stride(const kw_frame *frame, const kw_product *p, int position,
                             int64_t unit) {
    for (int i = position + 1; i < p->depth_count; i++)
        unit *= i == p->split ? p->steps : frame->nest->extents[p->depths[i]].constant;
    return unit;
}

/* Copies a factor over the frame's ranges of the depth and of `dim`, to a buffer. */
static void pack(const kw_frame *frame, const kw_product *p, int factor, MlirValue buffer, int dim,
                 int64_t dim_stride, int64_t depth_stride) {
    const kw_contraction *c = &p->contraction;
    kw_place place = {buffer, c->packed_type, .padded = dim_stride == 1};
    place.likely[dim] = dim_stride;
    for (int i = p->first; i < p->depth_count; i++)
        place.likely[p->depths[i]] = packed_stride(frame, p, i, depth_stride);
    kw_anchor(frame, frame->nest->reductions | KW_DIM(dim), &place);
    if (c->dot && mlirTypeIsAFloat(c->type))
        factor = frame->nest->nodes.items[factor].operands[0]; /* as it is before it widens */
    kw_emit_sweep(&(kw_sweep){*frame,
                              frame->nest->reductions | KW_DIM(dim),
                              1,
                              {{factor, KW_NONE, &place}},
                              .lookahead = dim == c->row && p->left_by_columns ? 2 * KW_LINE : 0});
}

static kw_index block_depth(const kw_frame *frame, const kw_product *p) {
    return kw_multiply(frame->b, frame->ranges[p->depths[p->split]].count, kw_known(p->inner));
}

/* The lanes along the block's depth that a dot product reads. */
static kw_index depth_lanes(const kw_frame *frame, const kw_product *p) {
    kw_index padded = kw_align_up(frame->b, block_depth(frame, p), kw_depth_unit(&p->contraction));
    return kw_divide(frame->b, padded, kw_known(p->contraction.group));
}

kw_panels kw_packed_panels(const kw_product *p, MlirValue scratch) {
    return (kw_panels){scratch, kw_known(p->panel_size / p->contraction.group)};
}

MlirValue kw_panel_at(const kw_frame *block, const kw_product *p, kw_panels panels,
                      kw_index column) {
    kw_builder *b = block->b;
    const kw_contraction *c = &p->contraction;
    kw_index ahead = kw_subtract(b, column, block->ranges[c->column].start);
    kw_index panel = kw_divide(b, ahead, kw_known(kw_panel_width(c)));
    return kw_advance(b, panels.first, c->type, kw_multiply(b, panel, panels.stride));
}

static MlirType integers(const kw_builder *b, int bits, int count) {
    return kw_vector_of(mlirIntegerTypeGet(b->context, bits), count);
}

/* The left factor's zeros cancel any integer past the depth's end, but not a NaN. */
static void pad_panel(const kw_frame *block, const kw_product *p, MlirValue panel) {
    kw_builder *b = block->b;
    const kw_contraction *c = &p->contraction;
    kw_index depth = block_depth(block, p), width = kw_known(kw_panel_width(c));
    kw_index missing = kw_subtract(b, kw_align_up(b, depth, kw_depth_unit(c)), depth);
    kw_scope loop = kw_open_loop(b, depth, missing, kw_known(1), KW_NOTHING);
    kw_poke(b, kw_advance(b, panel, c->packed_type, kw_multiply(b, loop.index, width)),
            kw_build_int(b, integers(b, 32 / c->group, kw_panel_width(c)), 0), 1);
    kw_close(b, &loop);
}

static void interleave_panel(const kw_frame *block, const kw_product *p, MlirValue panel) {
    kw_builder *b = block->b;
    const kw_contraction *c = &p->contraction;
    int width = kw_panel_width(c), size = width * c->group;
    int64_t picks[KW_MAX_VECTORS * 64];
    for (int i = 0; i < size; i++)
        picks[i] = i % c->group * width + i / c->group;

    MlirType type = integers(b, 32 / c->group, size);
    kw_scope loop =
        kw_open_loop(b, kw_known(0), block_depth(block, p), kw_known(c->group), KW_NOTHING);
    MlirValue at =
        kw_advance(b, panel, c->packed_type, kw_multiply(b, loop.index, kw_known(width)));
    MlirValue steps = kw_peek(b, at, type, 1);
    if (c->flips_right)
        steps = kw_build_same(b, "arith.xori", KW_VALUES(steps, kw_build_int(b, type, INT8_MIN)));
    kw_poke(b, at, kw_shuffle(b, steps, steps, picks, size), 1);
    kw_close(b, &loop);
}

static void finish_panels(const kw_frame *block, const kw_product *p, kw_panels panels) {
    kw_builder *b = block->b;
    const kw_contraction *c = &p->contraction;
    kw_frame part = *block;
    int width = kw_panel_width(c);
    kw_scope loop = kw_open_blocks(&part, c->column, kw_known(width), width, false);
    MlirValue panel = kw_panel_at(block, p, panels, part.ranges[c->column].start);
    if (mlirTypeIsAFloat(c->type))
        pad_panel(block, p, panel);
    interleave_panel(block, p, panel);
    if (kw_dot_flushes(c)) {
        kw_packed_area area = {panel, depth_lanes(block, p), kw_known(width),
                               part.ranges[c->column].count};
        kw_poke(b, kw_advance(b, panel, c->type, kw_known(p->panel_lanes)),
                kw_faintest(b, c, &area), 1);
    }
    kw_close(b, &loop);
}

void kw_pack_right(const kw_frame *block, const kw_product *p, MlirValue scratch) {
    kw_builder *b = block->b;
    const kw_contraction *c = &p->contraction;
    int split = p->depths[p->split], width = kw_panel_width(c);
    kw_frame part = *block;
    kw_scope chunks = {0};
    if (kw_factor_stride(block->nest, c->right, c->column) <
        kw_factor_stride(block->nest, c->right, split))
        chunks = kw_open_blocks(&part, split, kw_known(KW_PACKED_AT_ONCE), 1, false);
    kw_index skipped = kw_subtract(b, part.ranges[split].start, block->ranges[split].start);
    kw_panels panels = kw_packed_panels(
        p, kw_advance(b, scratch, c->packed_type,
                      kw_multiply(b, skipped, kw_known(packed_stride(block, p, p->split, width)))));

    kw_stretch stretches[3];
    int count = kw_split_range(block, c->column, width, width, stretches);
    for (int i = 0; i < count; i++) {
        kw_scope loop = kw_open_stretch(block, &stretches[i], KW_NOTHING);
        kw_index used = stretches[i].used;
        part.ranges[c->column] =
            (kw_loop_range){loop.index, used, 1, kw_is_known(used) ? used.constant : c->lanes};
        pack(&part, p, c->right, kw_panel_at(block, p, panels, loop.index), c->column, 1, width);
        kw_close(b, &loop);
    }
    kw_close(b, &chunks);
    if (c->dot)
        finish_panels(block, p, kw_packed_panels(p, scratch));
}

/* Adds a loop inside the others, or joins it to the last if they make one run in both factors. */
static void add_depth_loop(kw_builder *b, kw_microkernel *kernel, kw_depth_loop loop) {
    kw_depth_loop *outer = kernel->loop_count ? &kernel->loops[kernel->loop_count - 1] : NULL;
    if (outer && kw_is_known(loop.left) && kw_is_known(loop.right) &&
        kw_is(outer->left, loop.left.constant * loop.count.constant) &&
        kw_is(outer->right, loop.right.constant * loop.count.constant))
        *outer = (kw_depth_loop){kw_multiply(b, outer->count, loop.count), loop.left, loop.right};
    else
        kernel->loops[kernel->loop_count++] = loop;
}

/* A line of zeros after each row's end cancels whatever follows the right factor's last step. */
static void pad_strip(const kw_frame *strip, const kw_product *p, MlirValue buffer) {
    kw_builder *b = strip->b;
    const kw_contraction *c = &p->contraction;
    MlirValue end = kw_advance(b, buffer, c->packed_type, block_depth(strip, p));
    kw_scope rows =
        kw_open_loop(b, kw_known(0), strip->ranges[c->row].count, kw_known(1), KW_NOTHING);
    kw_index row = kw_multiply(b, rows.index, kw_known(p->strip_row_size));
    kw_poke(b, kw_advance(b, end, c->packed_type, row),
            kw_build_int(b, integers(b, 32, c->lanes), 0), 1);
    kw_close(b, &rows);
}

static void prepare_dot_strip(const kw_frame *strip, const kw_product *p, kw_microkernel *kernel) {
    kw_builder *b = strip->b;
    const kw_contraction *c = &p->contraction;
    kw_index lanes = depth_lanes(strip, p);
    pad_strip(strip, p, kernel->left);
    add_depth_loop(b, kernel, (kw_depth_loop){lanes, kw_known(1), kw_known(kw_panel_width(c))});
    if (c->flips_right)
        kw_measure_flip(b, kernel, strip->ranges[c->row].count);
    if (kw_dot_flushes(c))
        kernel->faintest_left = kw_faintest(
            b, c,
            &(kw_packed_area){kernel->left, strip->ranges[c->row].count, kernel->left_row, lanes});
}

kw_microkernel kw_prepare_strip(const kw_frame *strip, const kw_product *p, MlirValue scratch,
                                kw_predicate in_place) {
    kw_builder *b = strip->b;
    const kw_contraction *c = &p->contraction;
    const kw_place *left = &strip->loads[c->left], *right = &strip->loads[c->right];
    kw_microkernel kernel = {c};
    int64_t row_stride = p->left_by_columns ? 1 : p->strip_row_size,
            depth_stride = p->left_by_columns ? KW_MAX_ROWS : 1;
    if (p->packs_left) {
        kernel.left = kw_advance(b, scratch, integers(b, 8, 0), kw_known(p->right_bytes));
        kernel.left_row = kw_known(row_stride / c->group);
        pack(strip, p, c->left, kernel.left, c->row, row_stride, depth_stride);
    } else {
        kernel.left = kw_address(b, left, kw_corner(strip).at);
        kernel.left_row = left->strides[c->row];
    }

    if (c->dot) {
        prepare_dot_strip(strip, p, &kernel);
        return kernel;
    }
    for (int i = p->first; i < p->depth_count; i++) {
        int dim = p->depths[i];
        kw_index in_left =
            p->packs_left ? kw_known(packed_stride(strip, p, i, depth_stride)) : left->strides[dim];
        kw_index in_right = kw_choose(b, in_place, right->strides[dim],
                                      kw_known(packed_stride(strip, p, i, kw_panel_width(c))));
        add_depth_loop(b, &kernel, (kw_depth_loop){strip->ranges[dim].count, in_left, in_right});
    }
    return kernel;
}
