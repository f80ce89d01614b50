/* Choosing a product's blocks, and what it packs. */
#include "compiler/cpu/gemm/gemm.h"

#include "compiler/cpu/gemm/amx.h"
#include "compiler/cpu/gemm/thin.h"

enum {
    BLOCK_DEPTH = 384, /* steps of the microkernel */
    AMX_BLOCK_DEPTH = 256,
    WINDOW_DEPTH = 1152,
    MOST_TAPS = 49, /* fewer than any guess at a dynamic extent */
    STREAMING_DEPTH = 2048,
    FAR_BLOCK_BYTES = 1 << 20,
};

int64_t kw_factor_stride(const kw_nest *nest, int factor, int dim) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, factor, needed);
    int64_t least = 0;
    KW_EACH (node, &nest->nodes) {
        int64_t stride = node->access && needed[node - nest->nodes.items]
                             ? llabs(kw_access_stride(node->access, dim, NULL))
                             : 0;
        least = stride && (!least || stride < least) ? stride : least;
    }
    return least;
}

static void order_depths(const kw_nest *nest, kw_product *p) {
    const kw_contraction *c = &p->contraction;
    KW_EACH_DIM (dim, nest->reductions & kw_nest_dims(nest)) {
        int slot = p->depth_count++;
        for (; slot > 0 && kw_factor_stride(nest, c->left, p->depths[slot - 1]) <
                               kw_factor_stride(nest, c->left, dim);
             slot--)
            p->depths[slot] = p->depths[slot - 1];
        p->depths[slot] = dim;
    }
}

/* A window of static size around dynamic channels stays whole, or each of its taps would be a short
 * block of its own. */
static bool splits_channels(const kw_nest *nest, kw_product *p) {
    int last = p->depth_count - 1;
    int64_t taps = 1;
    for (int i = 0; i < last && taps <= MOST_TAPS; i++)
        taps *= kw_estimate_of(nest->extents[p->depths[i]]);
    if (p->contraction.dot || last < 1 || taps > MOST_TAPS ||
        kw_is_known(nest->extents[p->depths[last]]))
        return false;
    p->split = last;
    p->inner = taps;
    p->grain = 1;
    p->steps = WINDOW_DEPTH / taps;
    return true;
}

static void plan_depth(const kw_nest *nest, kw_product *p) {
    const kw_contraction *c = &p->contraction;
    order_depths(nest, p);
    if (splits_channels(nest, p))
        return;
    /* Short blocks keep a strip in cache for all its panels. Where there is little such reuse, long
     * ones stream the larger factor better. */
    bool one_panel = kw_estimate_of(nest->extents[c->column]) <= kw_panel_width(c);
    bool few_rows = kw_nest_volume(nest, c->row_dims) <= 4 * c->rows &&
                    kw_factor_stride(nest, c->right, p->depths[p->depth_count - 1]) == 1;
    int64_t lanes = one_panel || few_rows ? STREAMING_DEPTH : BLOCK_DEPTH;
    int64_t most = (kw_uses_amx(c) ? AMX_BLOCK_DEPTH : lanes) * c->group;
    p->inner = 1;
    for (p->split = p->depth_count - 1; p->split > 0; p->split--) {
        kw_index extent = nest->extents[p->depths[p->split]];
        if (!kw_is_known(extent) || p->inner * extent.constant > most)
            break;
        p->inner *= extent.constant;
    }
    p->first = p->split;
    kw_index extent = nest->extents[p->depths[p->split]];
    p->grain = kw_depth_unit(c) / kw_common_divisor(kw_depth_unit(c), p->inner);
    if (p->grain * p->inner > most)
        p->grain = 1;
    p->steps = most / p->inner / p->grain * p->grain;
    if (kw_is_known(extent))
        p->steps = kw_even_piece(NULL, extent, kw_known(p->steps), p->grain).constant;
}

static int innermost_depth(const kw_product *p) {
    return p->depths[p->depth_count - 1];
}

static bool left_is_transposed(const kw_nest *nest, const kw_product *p) {
    return kw_factor_stride(nest, p->contraction.left, innermost_depth(p)) >
           kw_factor_stride(nest, p->contraction.left, p->contraction.row);
}

/* Whole panels, and at least one. */
static int64_t columns_within(const kw_nest *nest, const kw_contraction *c, int64_t room) {
    int64_t width = kw_panel_width(c), panels = KW_MAX(KW_MIN(room, KW_BLOCK_COLUMNS) / width, 1);
    kw_index extent = nest->extents[c->column];
    return width *
           (kw_is_known(extent) ? KW_MIN(panels, (extent.constant - 1) / width + 1) : panels);
}

bool kw_plan_product(const kw_machine *machine, const kw_nest *nest, kw_product *product) {
    kw_product p = {0};
    const kw_contraction *c = &p.contraction;
    if (!kw_as_contraction(machine, nest, &p.contraction))
        return false;
    plan_depth(nest, &p);

    int64_t bytes = kw_bytes_of(c->packed_type), width = kw_panel_width(c);
    int64_t depth = kw_round_up(p.steps * p.inner, kw_depth_unit(c));
    bool may_be_far =
        kw_nest_may_exceed(nest, c->row_dims | nest->reductions, KW_FAR_BYTES / (double)bytes);
    p.columns = columns_within(nest, c, machine->block_bytes / (depth * bytes));
    p.far_columns =
        may_be_far ? columns_within(nest, c, FAR_BLOCK_BYTES / (depth * bytes)) : p.columns;

    const kw_access *right = nest->nodes.items[c->right].access;
    bool exact = false;
    p.may_skip_packing =
        !c->dot && right && kw_access_stride(right, c->column, &exact) == 1 && exact;
    p.left_by_columns = !c->dot && left_is_transposed(nest, &p);
    p.packs_left = c->dot || !nest->nodes.items[c->left].access ||
                   (p.left_by_columns && kw_estimate_of(nest->extents[c->column]) > 2 * width);
    p.left_streams = !p.packs_left && !p.left_by_columns && p.depth_count == 1 &&
                     kw_nest_may_exceed(nest, nest->nodes.items[c->left].dims,
                                        (double)machine->block_bytes / (double)bytes);

    /* An extra line keeps panels, and rows, out of each other's sets in the cache. */
    p.panel_size = kw_round_up(depth * width * bytes + KW_LINE, KW_LINE) / bytes;
    p.strip_row_size = kw_round_up(depth * bytes + KW_LINE, KW_LINE) / bytes;
    p.right_bytes = p.far_columns / width * p.panel_size * bytes;
    p.panel_lanes = depth / c->group * width;
    p.scratch_bytes = p.right_bytes +
                      (p.packs_left ? KW_MAX(c->rows, KW_MAX_ROWS) * p.strip_row_size * bytes : 0);
    p.scratch_bytes += kw_uses_amx(c) ? KW_AMX_SUMS_BYTES : 0;
    p.scratch_bytes = KW_MAX(p.scratch_bytes, kw_thin_scratch_bytes(nest, &p));
    *product = p;
    return true;
}
