#include "compiler/plan/products/attention.h"

enum {
    STRIPS_PER_BLOCK = 16, /* of keys; their scores then take a third of the first cache */
    MOST_PANELS = 16,      /* of queries, that share one packing of the keys and values */
    TILES_PER_WORKER = 2,
    SOFTMAX_COST = 16, /* multiply-adds for each score */
};

static bool is_mask(const kw_attention *match, const kw_node *node) {
    return node->access && (node->dims & KW_DIM(match->q)) &&
           node != &match->scores->nodes.items[match->product];
}

/* Whether anything but its product can make one key's score differ from another's. */
static bool has_mask(const kw_attention *match) {
    KW_EACH (node, &match->scores->nodes)
        if (!node->operand_count && (node->dims & KW_DIM(match->k)) &&
            node != &match->scores->nodes.items[match->product])
            return true;
    return false;
}

static void choose_tile(const kw_machine *machine, kw_attention_plan *a) {
    const kw_nest *result = a->match.result;
    a->type = result->outputs[0].access->view->element;
    a->lanes = machine->vector_bits / 8 / kw_bytes_of(a->type);
    a->vectors =
        kw_nest_may_exceed(result, KW_DIM(a->match.q), a->lanes + 1) ? KW_PANEL_VECTORS : 1;
    a->rows = machine->registers < 32 ? 6 : KW_MAX_ROWS;
    a->key_block = STRIPS_PER_BLOCK * a->rows;
    if (!kw_nest_may_exceed(result, KW_DIM(a->match.k), a->key_block))
        a->key_block = (int)kw_round_up(result->extents[a->match.k].constant, a->rows);
    if (machine->allows_bf16 && mlirTypeIsAF32(a->type))
        a->dot = kw_find_dot(machine, KW_AS_BF16, KW_AS_BF16, false);
    a->skips_blocks = a->match.monotone && has_mask(&a->match) &&
                      kw_nest_may_exceed(result, KW_DIM(a->match.k), a->key_block + 1);
}

bool kw_gather_attention_band(const kw_nest_run *run, const kw_machine *machine, kw_band *band) {
    kw_attention match;
    if (!kw_match_attention(run->nests, &match))
        return false;
    int masks = 0;
    KW_EACH (node, &match.scores->nodes)
        masks += is_mask(&match, node);
    if (masks > KW_MAX_MASKS)
        return false;

    kw_attention_plan *a = kw_arena_alloc(&run->unit->arena, 1, sizeof *a);
    a->match = match;
    choose_tile(machine, a);
    *band = (kw_band){.shared = match.q + 1, .attention = a};
    size_t kept = 0;
    KW_EACH (nest, run->nests) {
        if (!(*nest)->reductions && *nest != match.scores)
            continue;
        kw_stage stage = {run->nests->items[kept++] = *nest};
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            stage.dims[dim] = dim;
        kw_vec_push(&band->stages, stage);
    }
    run->nests->count = kept;
    return true;
}

/* Gives the offset of so many rows, after what `*end` already covers. */
static kw_index reserve(kw_builder *b, kw_index *end, kw_index rows, kw_index row_bytes) {
    kw_index start = *end;
    *end = kw_add(b, start, kw_align_up(b, kw_multiply(b, rows, row_bytes), KW_LINE));
    return start;
}

/* An extra line keeps the rows of the keys and of the values out of each other's sets in the cache.
 */
kw_attention_memory kw_lay_out_attention(kw_builder *b, const kw_attention_plan *a) {
    kw_index bytes = kw_known(kw_bytes_of(a->type)), line = kw_known(KW_LINE / bytes.constant);
    kw_index d = a->match.products->extents[a->match.inner];
    kw_index e = kw_align_up(b, a->match.result->extents[a->match.inner], a->rows);
    kw_index across = kw_multiply(b, kw_known(kw_panel_queries(a)), bytes);
    kw_index block = kw_known(a->key_block);
    kw_attention_memory m = {.key_stride = kw_add(b, kw_align_up(b, d, 2 * a->lanes), line),
                             .value_stride = kw_add(b, kw_align_up(b, e, a->lanes), line)};
    m.queries = reserve(b, &m.panel_bytes, kw_align_up(b, d, 2), across);
    m.sums = reserve(b, &m.panel_bytes, e, across);
    m.state = reserve(b, &m.panel_bytes, kw_known(KW_STATISTICS + KW_MAX_STATISTICS),
                      kw_known(kw_panel_queries(a) * sizeof(double)));
    m.scores = reserve(b, &m.panels, block, across);
    m.keys = reserve(b, &m.panels, block, kw_multiply(b, m.key_stride, bytes));
    m.values = reserve(b, &m.panels, block, kw_multiply(b, m.value_stride, bytes));
    for (int i = 0; i < a->mask_count; i++)
        m.masks[i] = reserve(b, &m.panels, block,
                             kw_known(kw_panel_queries(a) * kw_bytes_of(a->masks[i].to.element)));
    return m;
}

/* A tile is some panels of one batch. Which panel a query is in does not depend on the threads. */
static kw_tiling plan_tiles(kw_builder *b, const kw_attention_plan *a) {
    const kw_attention *match = &a->match;
    const kw_index *extents = match->result->extents;
    kw_tiling tiling = {.tiles = kw_known(1)};
    for (int dim = 0; dim < match->q; dim++) {
        tiling.loops[dim] = (struct kw_tiled_loop){kw_known(1), extents[dim], 1};
        tiling.tiles = kw_multiply(b, tiling.tiles, extents[dim]);
    }
    kw_index steps = kw_add(b, kw_add(b, extents[match->inner], kw_known(SOFTMAX_COST)),
                            match->products->extents[match->inner]);
    kw_index panels = kw_ceil_divide(b, extents[match->q], kw_panel_queries(a));
    kw_index all = kw_multiply(b, tiling.tiles, panels);
    tiling.cycles = kw_multiply(b, kw_multiply(b, all, extents[match->k]), steps);
    tiling.workers = kw_count_workers(b, tiling.cycles);

    kw_index wanted = kw_subtract(b, kw_multiply(b, tiling.workers, kw_known(TILES_PER_WORKER)),
                                  kw_known(TILES_PER_WORKER - 1));
    kw_index share = kw_min(b, kw_divide(b, all, wanted), kw_known(MOST_PANELS));
    share = kw_even_piece(b, kw_max(b, panels, kw_known(1)), kw_max(b, share, kw_known(1)), 1);
    struct kw_tiled_loop *loop = &tiling.loops[match->q];
    *loop = (struct kw_tiled_loop){kw_multiply(b, share, kw_known(kw_panel_queries(a))),
                                   kw_divide_up(b, panels, share), kw_panel_queries(a)};
    tiling.tiles = kw_multiply(b, tiling.tiles, loop->count);
    tiling.workers = kw_is(tiling.tiles, 1) ? tiling.tiles
                     : kw_is(tiling.workers, 1)
                         ? tiling.workers
                         : kw_min(b, tiling.workers, kw_max(b, tiling.tiles, kw_known(1)));
    return tiling;
}

/* One panel of queries, and one block of keys. */
static kw_domain domain_of(const kw_band_plan *plan, size_t stage) {
    const kw_attention_plan *a = plan->band.attention;
    const kw_nest *nest = plan->band.stages.items[stage].nest;
    kw_domain domain = {plan->machine, nest, plan->stages[stage].loads, plan->stages[stage].stores};
    int q = a->match.q;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        domain.ranges[dim] = kw_whole_range(nest->extents[dim]);
    kw_domain_fix(&domain, KW_DIM(q) - 1);
    domain.ranges[q] = kw_tile_range(NULL, &plan->tiling.loops[q], nest->extents[q], kw_dynamic());
    kw_domain_block(&domain, q, kw_known(kw_panel_queries(a)), kw_panel_queries(a), false);
    kw_domain_block(&domain, a->match.k, kw_known(a->key_block), a->key_block, false);
    return domain;
}

/* Packs a node into rows along `along`, one for each index `down`. */
static kw_packing plan_rows(kw_domain domain, int node, int along, int down, kw_index stride) {
    const kw_node *packed = &domain.nest->nodes.items[node];
    kw_packing packing = {KW_DIM(along) | (down == KW_NONE ? 0 : KW_DIM(down)), {packed->type}};
    packing.to.likely[along] = 1;
    if (down != KW_NONE)
        packing.to.likely[down] = kw_estimate_of(stride);
    kw_plan_packing(&domain, node, 0, &packing);
    if (down != KW_NONE && !kw_is_known(stride))
        packing.to.strides[down] = kw_dynamic();
    return packing;
}

static void plan_store(kw_arena *arena, kw_domain domain, kw_attention_plan *a) {
    const kw_access *result = domain.nest->outputs[0].access;
    domain.nest = a->store = kw_arena_alloc(arena, 1, sizeof *a->store);
    memcpy(a->store->extents, a->match.result->extents, sizeof a->store->extents);
    a->store->outputs[a->store->output_count++] =
        (kw_output){result, kw_nest_add_load(a->store, result), KW_NONE};
    a->sums = (kw_addressing){a->type};
    a->sums.strides[a->match.q] = kw_known(a->sums.likely[a->match.q] = 1);
    a->sums.strides[a->match.inner] =
        kw_known(a->sums.likely[a->match.inner] = kw_panel_queries(a));
    domain.loads = &a->sums;
    kw_domain_fix(&domain, KW_DIM(a->match.k));
    a->store_loop = kw_plan_outputs(&domain, false, 0);
}

static bool divides(int64_t step, kw_index extent) {
    return kw_is_known(extent) && extent.constant % step == 0;
}

static void plan_packings(kw_arena *arena, const kw_band_plan *plan, kw_attention_plan *a) {
    const kw_attention *m = &a->match;
    kw_domain first = domain_of(plan, 0), last = domain_of(plan, plan->band.stages.count - 1);
    kw_attention_memory memory = kw_lay_out_attention(NULL, a);
    kw_index width = kw_known(kw_panel_queries(a));
    a->queries = plan_rows(first, m->query, m->q, m->inner, width);
    a->keys = plan_rows(first, m->key, m->inner, m->k, memory.key_stride);
    a->values = plan_rows(last, m->value, m->inner, m->k, memory.value_stride);
    KW_EACH (node, &m->scores->nodes)
        if (is_mask(m, node))
            a->masks[a->mask_count++] =
                plan_rows(domain_of(plan, 1), (int)(node - m->scores->nodes.items), m->q,
                          node->dims & KW_DIM(m->k) ? m->k : KW_NONE, width);
    plan_store(arena, last, a);
    a->ragged = !divides(width.constant, m->result->extents[m->q]) ||
                !divides(a->dot ? 2 * a->lanes : a->lanes, m->products->extents[m->inner]) ||
                !divides(a->lanes, m->result->extents[m->inner]) ||
                !divides(a->rows, m->result->extents[m->inner]) ||
                !divides(a->rows, m->result->extents[m->k]);
}

kw_band_plan kw_plan_attention(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                               kw_band band) {
    kw_attention_plan *a = band.attention;
    kw_band_plan plan = {machine, band, plan_tiles(b, a)};
    plan.stages = kw_arena_alloc(arena, band.stages.count, sizeof *plan.stages);
    KW_EACH (stage, &band.stages) {
        if (stage->nest != a->match.result) {
            kw_buffer_plan unstored = {stage->nest->outputs[0].access->view, .in_scratch = true};
            KW_EACH_DIM (axis, KW_ALL_DIMS)
                unstored.loops[axis] = KW_NONE;
            kw_vec_push(&plan.buffers, unstored);
        }
        kw_plan_accesses(arena, &plan, stage->nest, &plan.stages[stage - band.stages.items]);
    }
    plan_packings(arena, &plan, a);
    kw_attention_memory memory = kw_lay_out_attention(b, a);
    kw_index panels =
        kw_min(b, kw_known(MOST_PANELS),
               kw_ceil_divide(b, a->match.result->extents[a->match.q], kw_panel_queries(a)));
    plan.scratch_bytes = kw_add(b, memory.panels, kw_multiply(b, panels, memory.panel_bytes));
    plan.scratch_on_stack = kw_fits_stack(plan.scratch_bytes);
    return plan;
}
