/* Choosing a GEMM's blocks, and what it packs. */
#include "compiler/plan/gemm.h"

enum {
    BLOCK_COLUMNS = 1024,
    BLOCK_K = 384, /* steps of the microkernel */
    AMX_BLOCK_K = 256,
    SHORT_K = 192, /* beside which storing sums and loading them again is felt */
    WINDOW_K = 1152,
    MOST_TAPS = 49, /* fewer than any estimate of a dynamic extent */
    STREAMING_K = 2048,
    STREAMING_ROWS = 512,
    FAR_BLOCK_BYTES = 1 << 20,
    FIRST_CACHE = 32 << 10,
    FEW_STRIPS = 2,      /* too few to repay packing */
    PACKED_AT_ONCE = 16, /* rows of the RHS, each a stream to prefetch */
    COPIED_K = 2048,     /* of a thin GEMM's RHS */
    ABREAST = 2,         /* of its few rows or columns */

    /* An LHS this large comes from main memory on every pass, so fewer passes are worth a block
     * that spills from the second cache. */
    FAR_BYTES = 4 << 20,
};

static void order_k_dims(const kw_nest *nest, kw_gemm *g) {
    KW_EACH_DIM (dim, nest->reductions & kw_nest_dims(nest)) {
        int slot = g->k_rank++;
        for (; slot > 0 && kw_node_stride(nest, g->lhs, g->k_dims[slot - 1]) <
                               kw_node_stride(nest, g->lhs, dim);
             slot--)
            g->k_dims[slot] = g->k_dims[slot - 1];
        g->k_dims[slot] = dim;
    }
}

/* A window of static size around dynamic channels stays whole, or each of its taps would be a short
 * block of its own. */
static bool splits_channels(const kw_nest *nest, kw_gemm *g) {
    int last = g->k_rank - 1;
    int64_t taps = 1;
    for (int i = 0; i < last && taps <= MOST_TAPS; i++)
        taps *= kw_estimate_of(nest->extents[g->k_dims[i]]);
    if (g->dot || last < 1 || taps > MOST_TAPS || kw_is_known(nest->extents[g->k_dims[last]]))
        return false;
    g->split = last;
    g->inner = taps;
    g->grain = 1;
    g->steps = WINDOW_K / taps;
    return true;
}

static void plan_k(const kw_nest *nest, kw_gemm *g) {
    order_k_dims(nest, g);
    if (splits_channels(nest, g))
        return;
    /* Short blocks keep a strip in cache for all its panels. Where there is little such reuse, long
     * ones stream the larger operand better. */
    bool one_panel = kw_estimate_of(nest->extents[g->column]) <= kw_panel_width(g);
    bool few_rows = kw_nest_volume(nest, g->row_dims) <= 4 * g->rows &&
                    kw_node_stride(nest, g->rhs, g->k_dims[g->k_rank - 1]) == 1;
    int64_t lanes = one_panel || few_rows ? STREAMING_K : BLOCK_K;
    int64_t most = (kw_uses_amx(g) ? AMX_BLOCK_K : lanes) * g->group;
    g->inner = 1;
    for (g->split = g->k_rank - 1; g->split > 0; g->split--) {
        kw_index extent = nest->extents[g->k_dims[g->split]];
        if (!kw_is_known(extent) || g->inner * extent.constant > most)
            break;
        g->inner *= extent.constant;
    }
    g->first = g->split;
    kw_index extent = nest->extents[g->k_dims[g->split]];
    g->grain = kw_k_unit(g) / kw_common_divisor(kw_k_unit(g), g->inner);
    if (g->grain * g->inner > most)
        g->grain = 1;
    g->steps = most / g->inner / g->grain * g->grain;
    if (kw_is_known(extent))
        g->steps = kw_even_piece(NULL, extent, kw_known(g->steps), g->grain).constant;
}

/* Whole panels, and at least one. */
static int64_t columns_within(const kw_nest *nest, const kw_gemm *g, int64_t room) {
    int64_t width = kw_panel_width(g), panels = KW_MAX(KW_MIN(room, BLOCK_COLUMNS) / width, 1);
    kw_index extent = nest->extents[g->column];
    return width *
           (kw_is_known(extent) ? KW_MIN(panels, (extent.constant - 1) / width + 1) : panels);
}

static bool lies_along_k(const kw_nest *nest, const kw_gemm *g, int operand) {
    const kw_access *load = nest->nodes.items[operand].access;
    return load && kw_access_last_dim(load) == g->k_dims[0];
}

static bool may_be_thin(const kw_nest *nest, const kw_gemm *g, int dim) {
    return !kw_is_known(nest->extents[dim]) && g->k_rank == 1 && !g->prepacked_panel && !g->dot &&
           mlirTypeIsAFloat(g->type) && lies_along_k(nest, g, g->lhs) &&
           nest->nodes.items[g->rhs].access && (dim == g->column || lies_along_k(nest, g, g->rhs));
}

bool kw_lies_in_pairs(const kw_nest *nest, const kw_access *access) {
    int last = kw_access_last_dim(access);
    if (last == KW_NONE || !(nest->reductions & KW_DIM(last)))
        return false;
    bool suits = kw_is_even(nest->extents[last]) &&
                 kw_is_even(access->view->axes[access->view->rank - 1].size);
    for (int axis = 0; axis < access->view->rank; axis++)
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            suits &= access->subscripts[axis].steps[dim] >= 0 &&
                     (dim != last || !access->subscripts[axis].steps[dim] ||
                      axis == access->view->rank - 1);
    return suits;
}

/* Each pair of a dense temporary's bf16 is a lane as it lies. */
static bool has_lanes_in_place(const kw_nest *nest, const kw_gemm *g) {
    if (!g->may_flush || g->dot->lhs != KW_AS_BF16 || kw_uses_amx(g))
        return false;
    const kw_access *load = nest->nodes.items[nest->nodes.items[g->lhs].operands[0]].access;
    return load && load->view->temporary && load->view->dense && kw_lies_in_pairs(nest, load) &&
           kw_access_last_dim(load) == g->k_dims[g->k_rank - 1];
}

kw_gemm *kw_plan_gemm(kw_arena *arena, const kw_machine *machine, const kw_nest *nest) {
    if (!kw_is_gemm(nest, machine->narrow_bytes))
        return NULL;
    const kw_contraction *match = &nest->contraction;
    kw_gemm *g = kw_arena_alloc(arena, 1, sizeof *g);
    *g = (kw_gemm){match->lhs, match->rhs, match->row, match->column, match->row_dims, match->type};
    kw_plan_microkernel(machine, nest, g);
    plan_k(nest, g);

    int64_t bytes = kw_bytes_of(g->packed_type), width = kw_panel_width(g);
    int64_t k = kw_round_up(g->steps * g->inner, kw_k_unit(g));
    bool may_be_far =
        kw_nest_may_exceed(nest, g->row_dims | nest->reductions, FAR_BYTES / (double)bytes);
    g->columns = columns_within(nest, g, machine->block_bytes / (k * bytes));
    g->far_columns =
        may_be_far ? columns_within(nest, g, FAR_BLOCK_BYTES / (k * bytes)) : g->columns;

    const kw_access *rhs = nest->nodes.items[g->rhs].access;
    bool exact = false;
    g->may_skip_packing = !g->dot && rhs && kw_access_stride(rhs, g->column, &exact) == 1 && exact;
    g->lhs_by_columns = !g->dot && kw_node_stride(nest, g->lhs, g->k_dims[g->k_rank - 1]) >
                                       kw_node_stride(nest, g->lhs, g->row);
    g->packs_lhs =
        g->dot ? !has_lanes_in_place(nest, g)
               : !nest->nodes.items[g->lhs].access ||
                     (g->lhs_by_columns && kw_estimate_of(nest->extents[g->column]) > 2 * width);
    g->lhs_streams = !g->packs_lhs && !g->lhs_by_columns && g->k_rank == 1 &&
                     kw_nest_may_exceed(nest, nest->nodes.items[g->lhs].dims,
                                        (double)machine->block_bytes / (double)bytes);

    /* An extra line keeps panels, and rows, out of each other's sets in the cache. */
    g->panel_size = kw_round_up(k * width * bytes + KW_LINE, KW_LINE) / bytes;
    g->strip_row_size = kw_round_up(k * bytes + KW_LINE, KW_LINE) / bytes;
    g->rhs_bytes = g->far_columns / width * g->panel_size * bytes;
    g->panel_lanes = k / g->group * width;
    g->scratch_bytes = g->rhs_bytes + (kw_uses_amx(g) ? KW_AMX_SUMS_BYTES : 0);
    if (g->packs_lhs)
        g->scratch_bytes += KW_MAX(g->rows, KW_MAX_ROWS) * g->strip_row_size * bytes;
    if (may_be_thin(nest, g, g->column) && !lies_along_k(nest, g, g->rhs))
        g->scratch_bytes = KW_MAX(g->scratch_bytes, bytes * COPIED_K * (g->lanes / 2));
    return g;
}

/* A count that only the threads make dynamic is judged by its static extent. */
static kw_index full_volume(kw_builder *b, const kw_nest *nest, const kw_loop_range *ranges,
                            kw_dims dims) {
    kw_index volume = kw_known(1);
    KW_EACH_DIM (dim, dims) {
        kw_index count = ranges[dim].count, extent = nest->extents[dim];
        volume =
            kw_multiply(b, volume, !kw_is_known(count) && kw_is_known(extent) ? extent : count);
    }
    return volume;
}

kw_gemm_blocks kw_choose_blocks(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                                kw_loop_range *ranges, const kw_index *rhs_strides) {
    kw_index rows = full_volume(b, nest, ranges, g->row_dims), steps = kw_known(g->steps);
    kw_index points = kw_multiply(b, rows, full_volume(b, nest, ranges, nest->reductions));
    kw_predicate near = kw_less(b, points, kw_known(FAR_BYTES / kw_bytes_of(g->packed_type)));
    kw_index columns = kw_choose(b, near, kw_known(g->columns), kw_known(g->far_columns));
    kw_predicate in_place = kw_known(0);
    if (g->may_skip_packing) {
        kw_index span = kw_known(0);
        KW_EACH_DIM (dim, nest->reductions)
            span = kw_max(b, span, kw_multiply(b, ranges[dim].count, rhs_strides[dim]));
        kw_predicate cached = kw_less(b, span, kw_known(FIRST_CACHE / kw_bytes_of(g->type) + 1));
        kw_predicate streams =
            kw_both(b, kw_not(b, cached), kw_less(b, rows, kw_known(FEW_STRIPS * g->rows + 1)));
        in_place = kw_either(b, cached, streams);
        steps = kw_choose(b, streams, kw_known(KW_MAX(PACKED_AT_ONCE / g->inner, 1)), steps);
        columns =
            kw_choose(b, streams, kw_known(kw_round_up(BLOCK_COLUMNS, kw_panel_width(g))), columns);
    }
    kw_index *split = &ranges[g->k_dims[g->split]].count;
    for (int i = 0; i < g->first; i++) {
        kw_index *outer = &ranges[g->k_dims[i]].count;
        *split = kw_choose(b, kw_equal(b, *outer, kw_known(0)), kw_known(0), *split);
        *outer = kw_max(b, *outer, kw_known(1));
    }
    columns = kw_even_piece(b, ranges[g->column].count, columns, kw_panel_width(g));
    return (kw_gemm_blocks){in_place, columns, kw_even_piece(b, *split, steps, g->grain)};
}

/* The whole extents decide, so that the threads cannot change the order of the terms. */
kw_predicate kw_is_thin(kw_builder *b, const kw_nest *nest, const kw_gemm *g,
                        const kw_thin_gemm *thin) {
    if (!thin->most)
        return kw_known(0);
    kw_predicate deep = kw_less(b, kw_known(KW_LONG_K - 1), nest->extents[g->k_dims[0]]);
    return kw_both(b, deep, kw_less(b, nest->extents[thin->dim], kw_known(thin->most + 1)));
}

static void plan_thin(kw_domain domain, const kw_gemm *g, int dim, int most, kw_thin_gemm *thin) {
    int k = g->k_dims[0];
    if (!may_be_thin(domain.nest, g, dim) || kw_estimate_of(domain.nest->extents[k]) < KW_LONG_K)
        return;
    *thin = (kw_thin_gemm){dim, most};
    kw_addressing *loads = kw_alloc(domain.nest->nodes.count, sizeof *loads);
    domain.loads = memcpy(loads, domain.loads, domain.nest->nodes.count * sizeof *loads);
    if (!lies_along_k(domain.nest, g, g->rhs)) {
        kw_domain_block(&domain, k, kw_known(thin->copied_k = COPIED_K), 1, false);
        domain.ranges[dim].likely = loads[g->rhs].likely[k] = 1; /* as it is for one column */
        thin->source = loads[g->rhs];
        thin->copy = (kw_packing){KW_DIM(k) | KW_DIM(dim), {g->type}};
        thin->copy.to.likely[k] = 1;
        thin->copy.to.likely[dim] = COPIED_K;
        kw_plan_packing(&domain, g->rhs, 0, &thin->copy);
        loads[g->rhs] = thin->copy.to;
    }
    domain.ranges[dim].likely = ABREAST;
    thin->dots = kw_plan_outputs(&domain, false, KW_LOOKAHEAD);
    free(loads);
}

/* Packs an operand along `dim` and a block of K, whose dimensions lie end to end. */
static kw_packing plan_packing(const kw_domain *domain, const kw_gemm *g, int operand, int dim,
                               int64_t dim_stride, int64_t k_stride) {
    const kw_nest *nest = domain->nest;
    kw_packing packing = {nest->reductions | KW_DIM(dim),
                          {g->packed_type, .padded = dim_stride == 1}};
    packing.to.likely[dim] = dim_stride;
    for (int i = g->k_rank - 1; i >= g->first; i--) {
        packing.to.likely[g->k_dims[i]] = k_stride;
        k_stride *= i == g->split ? g->steps : nest->extents[g->k_dims[i]].constant;
    }
    if (g->dot && mlirTypeIsAFloat(g->type))
        operand = nest->nodes.items[operand].operands[0]; /* as it is before it widens */
    kw_plan_packing(domain, operand, dim == g->row && g->lhs_by_columns ? 2 * KW_LINE : 0,
                    &packing);
    return packing;
}

static void plan_panels(kw_domain block, kw_gemm *g) {
    int split = g->k_dims[g->split], width = kw_panel_width(g);
    if (kw_node_stride(block.nest, g->rhs, g->column) < kw_node_stride(block.nest, g->rhs, split))
        kw_domain_block(&block, split, kw_known(g->rhs_chunk = PACKED_AT_ONCE), 1, false);
    kw_loop_range *columns = &block.ranges[g->column];
    int64_t last = kw_leftover(columns, block.nest->extents[g->column], width);
    *columns = kw_whole_range(kw_known(width));
    g->panel = plan_packing(&block, g, g->rhs, g->column, 1, width);
    *columns = last > 0 ? kw_whole_range(kw_known(last))
                        : (kw_loop_range){.count = kw_dynamic(), 1, g->lanes};
    g->last_panel = plan_packing(&block, g, g->rhs, g->column, 1, width);
}

/* A short last strip gets code of its own only where the wasted rows would be felt. One of dynamic
 * height may be all that there is, as in a batch of one. */
static void plan_strips(kw_domain block, kw_gemm *g) {
    kw_index height = block.nest->extents[g->row];
    int64_t last = kw_leftover(&block.ranges[g->row], height, g->rows);
    kw_domain_fix(&block, g->row_dims & ~KW_DIM(g->row));
    kw_domain_block(&block, g->row, kw_known(g->rows), g->rows, false);
    if (!kw_is_known(block.ranges[g->row].count) && last > 0 && !kw_uses_amx(g) &&
        height.constant < 64 * (g->rows - last))
        g->tail_rows = (int)last;
    g->tail_in_pairs = !kw_is_known(height) && !g->dot;
    if (g->packs_lhs)
        g->strip = g->lhs_by_columns
                       ? plan_packing(&block, g, g->lhs, g->row, 1, KW_MAX_ROWS)
                       : plan_packing(&block, g, g->lhs, g->row, g->strip_row_size, 1);
    kw_index k = block.nest->extents[g->k_dims[g->split]];
    bool plain_sums = !g->dot || (g->may_flush && g->dot->lhs == KW_AS_BF16 && !kw_uses_amx(g));
    g->finishes =
        plain_sums && !g->first && kw_is_known(k) && k.constant <= SHORT_K * g->group / g->inner &&
        kw_is(g->blocks.steps, k.constant) && kw_can_finish_in_registers(&block, g->column);
    if (!g->finishes)
        g->epilogue = kw_plan_outputs(&block, true, 0);
}

/* A model's weights have left the caches by the time they are used again. The first strip would
 * wait for each block, which only many strips make up for. Two blocks must then fit the cache. */
static void plan_streaming(const kw_domain *domain, kw_gemm *g) {
    const kw_nest *nest = domain->nest;
    int64_t bytes = kw_bytes_of(g->packed_type), half = domain->machine->block_bytes / 2;
    g->rhs_streams =
        g->prepacked_panel && !kw_uses_amx(g) &&
        kw_nest_volume(nest, g->row_dims) <= STREAMING_ROWS &&
        kw_nest_volume(nest, nest->reductions | KW_DIM(g->column)) * (double)bytes >= (double)half;
    if (g->rhs_streams)
        g->columns = columns_within(nest, g, half / (g->steps * g->inner * bytes));
}

void kw_plan_gemm_loops(kw_domain domain, kw_gemm *g) {
    plan_streaming(&domain, g);
    g->blocks = kw_choose_blocks(NULL, domain.nest, g, domain.ranges, domain.loads[g->rhs].strides);
    kw_domain_fix(&domain, kw_batch_dims(domain.nest, g));
    plan_thin(domain, g, g->column, g->lanes / 2, &g->thin[0]);
    plan_thin(domain, g, g->row, KW_FEWEST_ROWS, &g->thin[1]);
    g->thin_epilogue = kw_plan_outputs(&domain, true, 0);

    kw_domain_block(&domain, g->column, g->blocks.columns, kw_panel_width(g), false);
    for (int i = 0; i < g->first; i++)
        kw_domain_fix(&domain, KW_DIM(g->k_dims[i]));
    kw_domain_block(&domain, g->k_dims[g->split], g->blocks.steps, 1, true);
    plan_panels(domain, g);
    plan_strips(domain, g);
}
