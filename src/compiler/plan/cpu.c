#include "compiler/plan/cpu.h"

#include <math.h>

enum {
    BARE_BODY = 3, /* instructions */
    HEAVY_BODY = 16,
    SHORTEST_ARGMAX = 48,
    LONG_ARGMAX = 512,
};

kw_buffer_plan *kw_find_buffer(const kw_band_plan *plan, const kw_memref_view *view) {
    KW_EACH (buffer, &plan->buffers)
        if (buffer->view == view)
            return buffer;
    return NULL;
}

/* Before loops are joined, while the extents of a nest are still the sizes of what it writes. */
static void find_scratch_buffers(kw_band_plan *plan, const kw_nests *nests, const kw_stage *stage) {
    for (int i = 0; i < stage->nest->output_count; i++) {
        const kw_access *access = stage->nest->outputs[i].access;
        if (!access->view->temporary || kw_find_buffer(plan, access->view) ||
            kw_is_used_outside(nests, &plan->band, access->view))
            continue;
        kw_buffer_plan buffer = {access->view, .in_scratch = true, .writer = stage};
        for (int axis = 0; axis < access->view->rank; axis++) {
            buffer.loops[axis] = kw_band_loop(&plan->band, stage, access->subscripts[axis].whole);
            kw_index size = access->view->axes[axis].size;
            buffer.layout.sizes[axis] =
                kw_is_known(size) ? size : stage->nest->extents[access->subscripts[axis].whole];
        }
        kw_vec_push(&plan->buffers, buffer);
    }
}

/* Row-major, and only a tile long where a shared loop runs along it. */
static void lay_out_in_scratch(kw_builder *b, kw_band_plan *plan, kw_buffer_plan *buffer) {
    kw_layout *layout = &buffer->layout;
    kw_index size = kw_known(1);
    for (int axis = buffer->view->rank - 1; axis >= 0; axis--) {
        int loop = buffer->loops[axis];
        if (loop != KW_NONE)
            layout->sizes[axis] =
                kw_stage_size(b, &plan->band, buffer->writer, loop, plan->tiling.loops[loop].size);
        layout->strides[axis] = size;
        size = kw_multiply(b, size, layout->sizes[axis]);
    }
    size = kw_multiply(b, size, kw_known(kw_bytes_of(buffer->view->element)));
    layout->address = plan->scratch_bytes;
    plan->scratch_bytes = kw_add(b, plan->scratch_bytes, kw_align_up(b, size, KW_LINE));
}

static bool may_stream(const kw_band_plan *plan, const kw_nest *nest, const kw_access *access) {
    kw_dims dims = kw_access_dims(access);
    double points = 2.0 * (double)plan->machine->block_bytes / kw_bytes_of(access->view->element);
    return __builtin_popcount(dims) <= access->view->rank &&
           (access->view->rank > 1 || dims == kw_nest_dims(nest)) &&
           kw_nest_may_exceed(nest, dims, points);
}

/* As a decoder's step does with its cache, which the weights have pushed out of the CPU's. */
static bool multiplies_arrays(const kw_nest *nest) {
    int term = kw_nest_term(nest, nest->outputs[0].value, "arith.addf");
    if (term == KW_NONE || !kw_op_is(nest->nodes.items[term].op, "arith.mulf"))
        return false;
    const int *factors = nest->nodes.items[term].operands;
    return factors[0] != factors[1];
}

/* The hardware runs too little ahead of a loop that has other things to do than load. On an array
 * of unknown size, a light loop would lose more in cache than it gains outside. */
static bool gains_from_prefetching(const kw_band_plan *plan, const kw_nest *nest) {
    int cost = 0;
    KW_EACH (node, &nest->nodes)
        cost += kw_node_cost(node);
    if (kw_nest_may_exceed(nest, KW_ALL_DIMS, INFINITY))
        return cost >= HEAVY_BODY || (plan->machine->outgrows_caches && multiplies_arrays(nest));
    return cost > BARE_BODY || plan->band.stages.count > 1;
}

static kw_addressing plan_access(kw_band_plan *plan, const kw_nest *nest, const kw_access *access) {
    const kw_memref_view *view = access->view;
    if (!kw_find_buffer(plan, view)) {
        kw_buffer_plan whole = {view};
        for (int axis = 0; axis < view->rank; axis++)
            whole.layout.strides[axis] =
                view->axes[axis].stride ? kw_known(view->axes[axis].stride) : kw_dynamic();
        kw_vec_push(&plan->buffers, whole);
    }
    const kw_buffer_plan *buffer = kw_find_buffer(plan, view);
    kw_addressing a = {view->element,
                       .streams = !buffer->in_scratch && may_stream(plan, nest, access)};
    kw_dim_strides(NULL, access, &buffer->layout, a.strides);
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        a.likely[dim] = kw_is_known(a.strides[dim]) ? a.strides[dim].constant
                                                    : kw_access_stride(access, dim, NULL);
    return a;
}

kw_predicate kw_argmax_gives_up(kw_builder *b, kw_index count, int lanes) {
    kw_predicate empty = kw_equal(b, count, kw_known(0));
    return kw_either(b, empty, kw_less(b, kw_known(INT32_MAX - lanes), count));
}

/* Vectors search long, contiguous rows. Narrows the domain to what the body then sees: the winner,
 * or the whole row if that holds a NaN. Returns the lanes, or 0. */
static int plan_argmax(kw_domain *domain) {
    const kw_nest *nest = domain->nest;
    kw_loop_range row = domain->ranges[nest->argmax.dim];
    bool suits = nest->argmax.ordering && row.likely >= SHORTEST_ARGMAX;
    for (size_t i = 0; i < nest->nodes.count; i++)
        suits &=
            !nest->nodes.items[i].access || llabs(domain->loads[i].likely[nest->argmax.dim]) <= 1;
    if (!suits)
        return 0;
    MlirType type = nest->nodes.items[nest->argmax.term].type;
    int lanes = domain->machine->vector_bits / 8 / KW_MAX(kw_bytes_of(type), 4);
    lanes *= row.likely >= LONG_ARGMAX ? 4 : 2;
    kw_domain_fix(domain, KW_ALL_DIMS);
    if (mlirTypeIsAFloat(type) || !kw_is(kw_argmax_gives_up(NULL, row.count, lanes), 0))
        domain->ranges[nest->argmax.dim].count = kw_dynamic();
    return lanes;
}

void kw_plan_accesses(kw_arena *arena, kw_band_plan *plan, const kw_nest *nest,
                      kw_stage_plan *own) {
    own->loads = kw_arena_alloc(arena, nest->nodes.count, sizeof *own->loads);
    for (int i = 0; i < nest->output_count; i++)
        own->stores[i] = plan_access(plan, nest, nest->outputs[i].access);
    KW_EACH (node, &nest->nodes)
        if (kw_node_source(node))
            own->loads[node - nest->nodes.items] = plan_access(plan, nest, kw_node_source(node));
}

static void plan_stage(kw_arena *arena, kw_band_plan *plan, const kw_stage *stage,
                       kw_stage_plan *own) {
    const kw_nest *nest = stage->nest;
    kw_plan_accesses(arena, plan, nest, own);
    kw_domain domain = {plan->machine, nest, own->loads, own->stores};
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        domain.ranges[dim] = kw_whole_range(nest->extents[dim]);
    for (int i = 0; i < plan->band.shared; i++) {
        const struct kw_tiled_loop *loop = &plan->tiling.loops[i];
        kw_loop_range tile = kw_tile_range(NULL, loop, kw_band_extent(&plan->band, i),
                                           kw_is(loop->count, 1) ? kw_known(0) : kw_dynamic());
        domain.ranges[stage->dims[i]] = kw_stage_range(NULL, &plan->band, stage, i, tile);
    }
    if (stage->winograd)
        return;
    if (stage->gemm) {
        kw_plan_gemm_loops(domain, stage->gemm);
        return;
    }
    if (stage->matvec) {
        kw_plan_matvec_loops(domain, stage->matvec);
        return;
    }
    if (nest->parts) {
        kw_domain_fix(&domain, nest->parts);
        kw_narrow_to_part(NULL, nest, own->split = kw_plan_split(nest), domain.ranges);
    }
    own->argmax_lanes = plan_argmax(&domain);
    own->loop =
        kw_plan_outputs(&domain, false, gains_from_prefetching(plan, nest) ? KW_LOOKAHEAD : 0);
}

kw_band_plan kw_plan_band(const kw_nest_run *run, const kw_machine *machine, kw_builder *b,
                          kw_band band) {
    kw_arena *arena = &run->unit->arena;
    kw_band_plan plan = {machine, band};
    KW_EACH (stage, &band.stages)
        find_scratch_buffers(&plan, run->nests, stage);
    kw_band_collapse(b, &band);
    KW_EACH (stage, &band.stages) {
        if (stage->winograd)
            continue;
        kw_round_operands(b, machine, stage->nest);
        if (!(stage->gemm = kw_plan_gemm(arena, machine, stage->nest)) && !band.halo.span)
            stage->matvec = kw_plan_matvec(arena, machine, stage->nest);
    }
    plan.tiling = kw_tile_band(b, machine, &band);

    KW_EACH (stage, &band.stages)
        if (stage->gemm) {
            kw_prepack_weights(run, stage->nest, stage->gemm);
            plan.scratch_bytes =
                kw_max(b, plan.scratch_bytes, kw_known(stage->gemm->scratch_bytes));
        } else if (stage->matvec) {
            plan.scratch_bytes =
                kw_max(b, plan.scratch_bytes, kw_known(stage->matvec->scratch_bytes));
        } else if (stage->winograd) {
            plan.scratch_bytes = kw_known(stage->winograd->scratch_bytes);
        }
    KW_EACH (buffer, &plan.buffers)
        lay_out_in_scratch(b, &plan, buffer);
    plan.scratch_on_stack = kw_fits_stack(plan.scratch_bytes);
    plan.stages = kw_arena_alloc(arena, band.stages.count, sizeof *plan.stages);
    for (size_t i = 0; i < band.stages.count; i++)
        plan_stage(arena, &plan, &band.stages.items[i], &plan.stages[i]);
    return plan;
}
