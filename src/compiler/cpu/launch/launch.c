/* From a band's plan to its code. The launcher finds the arrays, the tiles and the workers' scratch
 * memory. The task turns each tile's number into ranges, and runs every stage over them.
 *
 * A nest's extents follow its code: they are values of the source at first, then of the launcher,
 * and at last of the task. */
#include "compiler/cpu/cpu.h"

#include "compiler/cpu/attention/attention.h"
#include "compiler/cpu/conv/conv.h"
#include "compiler/cpu/gemm/gemm.h"
#include "compiler/cpu/launch/outline.h"
#include "compiler/plan/print.h"

typedef struct launch {
    kw_arena *arena;
    const kw_band_plan *plan;
    kw_outline *outline;
    kw_layout *layouts;  /* by buffer; these and all below are the task's values */
    MlirValue **scalars; /* by stage and node */
    MlirValue scratch, winograd_filter;
    kw_loop_range tile[KW_MAX_DIMS];
} launch;

static kw_layout *layout_of(const launch *l, const kw_memref_view *view) {
    return &l->layouts[kw_find_buffer(l->plan, view) - l->plan->buffers.items];
}

static void pass_buffer(const launch *l, const kw_buffer_plan *buffer) {
    const kw_memref_view *view = buffer->view;
    kw_layout *layout = layout_of(l, view);
    *layout = buffer->in_scratch ? buffer->layout
                                 : kw_view_layout(&l->outline->launcher, view,
                                                  kw_to_launcher(l->outline, view->memref));
    layout->address = kw_index_to_task(l->outline, layout->address);
    for (int axis = 0; axis < view->rank; axis++)
        layout->strides[axis] = kw_index_to_task(l->outline, layout->strides[axis]);
}

/* Passes a nest's sizes to the task, and returns its scalars there. */
static MlirValue *pass_nest(kw_arena *arena, const launch *l, kw_nest *nest) {
    MlirValue *scalars = kw_arena_alloc(arena, nest->nodes.count, sizeof *scalars);
    KW_EACH (node, &nest->nodes) {
        KW_EACH_DIM (axis, node->padded_axes) {
            kw_index size = kw_index_to_launcher(l->outline, node->table->view->axes[axis].size);
            layout_of(l, node->table->view)->sizes[axis] = kw_index_to_task(l->outline, size);
        }
        if (node->kind == KW_NODE_SCALAR)
            scalars[node - nest->nodes.items] =
                kw_to_task(l->outline, kw_to_launcher(l->outline, node->scalar));
    }
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        nest->extents[dim] = kw_index_to_task(l->outline, nest->extents[dim]);
    return scalars;
}

/* Gives the task its worker's memory. Returns the buffer that the launcher must free, if any. */
static MlirValue provide_scratch(launch *l) {
    kw_builder *b = &l->outline->launcher, *task = &l->outline->task;
    kw_index bytes = l->plan->scratch_bytes;
    if (l->plan->scratch_on_stack) {
        l->scratch = kw_stack_space(task, bytes.constant);
        return (MlirValue){0};
    }
    MlirValue total = kw_as_index(b, kw_multiply(b, bytes, l->plan->tiling.workers));
    MlirValue buffer = kw_allocate(b, kw_parse_type(b->context, "memref<?xi8>"), KW_VALUES(total));
    kw_index own = kw_multiply(task, l->outline->worker, kw_index_to_task(l->outline, bytes));
    kw_index start = kw_index_to_task(l->outline, kw_aligned_address(b, buffer));
    l->scratch = kw_pointer_to(task, kw_add(task, start, own));
    return buffer;
}

static kw_loop_range range_of(const launch *l, const kw_stage *stage, int loop) {
    return kw_stage_range(&l->outline->task, &l->plan->band, stage, loop, l->tile[loop]);
}

static kw_place place_of(const launch *l, const kw_access *access, const kw_addressing *plan) {
    kw_builder *b = &l->outline->task;
    const kw_buffer_plan *buffer = kw_find_buffer(l->plan, access->view);
    const kw_layout *layout = layout_of(l, access->view);
    kw_place place = {.element = plan->element, .plan = plan, l->plan->machine, layout};
    kw_index offset = kw_known(0);
    for (int axis = 0; axis < access->view->rank; axis++) {
        kw_index first = kw_known(access->subscripts[axis].offset);
        if (buffer->in_scratch && buffer->loops[axis] != KW_NONE)
            first = kw_subtract(b, first, range_of(l, buffer->writer, buffer->loops[axis]).start);
        offset = kw_add(b, offset, kw_multiply(b, first, layout->strides[axis]));
    }
    kw_dim_strides(b, access, layout, place.strides);
    MlirValue start = buffer->in_scratch
                          ? kw_advance(b, l->scratch, kw_int_type(b, 8), layout->address)
                          : kw_pointer_to(b, layout->address);
    place.origin = kw_advance(b, start, place.element, offset);
    return place;
}

/* A stage over the tile at hand. */
static kw_frame frame_of(const launch *l, size_t number) {
    const kw_stage *stage = &l->plan->band.stages.items[number];
    const kw_stage_plan *plan = &l->plan->stages[number];
    const kw_nest *nest = stage->nest;
    l->outline->task.location = nest->location;
    kw_place *loads = kw_arena_alloc(l->arena, nest->nodes.count, sizeof *loads);
    kw_place *stores = kw_arena_alloc(l->arena, nest->output_count, sizeof *stores);
    for (size_t i = 0; i < nest->nodes.count; i++)
        if (kw_node_source(&nest->nodes.items[i]))
            loads[i] = place_of(l, kw_node_source(&nest->nodes.items[i]), &plan->loads[i]);
    for (int i = 0; i < nest->output_count; i++)
        stores[i] = place_of(l, nest->outputs[i].access, &plan->stores[i]);

    kw_frame frame = {&l->outline->task, l->plan->machine, nest,
                      .loads = loads,    stores,           l->scalars[number]};
    KW_EACH_DIM (dim, KW_ALL_DIMS) {
        int loop = kw_band_loop(&l->plan->band, stage, dim);
        frame.ranges[dim] =
            loop == KW_NONE ? kw_whole_range(nest->extents[dim]) : range_of(l, stage, loop);
    }
    return frame;
}

static void run_attention(const launch *l) {
    const kw_band *band = &l->plan->band;
    kw_frame *frames = kw_arena_alloc(l->arena, band->stages.count, sizeof *frames);
    for (size_t i = 0; i < band->stages.count; i++)
        frames[i] = frame_of(l, i);
    kw_emit_attention(frames, band->attention, l->scratch);
}

static void run_stage(const launch *l, size_t number) {
    const kw_stage *stage = &l->plan->band.stages.items[number];
    const kw_stage_plan *plan = &l->plan->stages[number];
    const kw_nest *nest = stage->nest;
    kw_frame frame = frame_of(l, number);
    kw_scope parts = {0};
    if (nest->parts) {
        parts = kw_open_each(&frame, __builtin_ctz(nest->parts));
        kw_narrow_to_part(frame.b, nest, plan->split, frame.ranges);
    }
    if (stage->winograd)
        kw_emit_winograd(frame, stage->winograd, l->winograd_filter, l->scratch);
    else if (stage->gemm)
        kw_emit_gemm(frame, stage->gemm, l->scratch);
    else if (stage->matvec)
        kw_emit_matvec(frame, stage->matvec, l->scratch);
    else if (plan->argmax_lanes)
        kw_emit_argmax(frame, plan->argmax_lanes, &plan->loop);
    else
        kw_emit_vector_loop(&frame, &plan->loop, kw_known(0));
    kw_close(frame.b, &parts);
}

static void run_tiles(launch *l) {
    kw_builder *b = &l->outline->task;
    const kw_band *band = &l->plan->band;
    kw_tiling tiling = l->plan->tiling;
    for (int i = 0; i < band->shared; i++) {
        tiling.loops[i].size = kw_index_to_task(l->outline, tiling.loops[i].size);
        tiling.loops[i].count = kw_index_to_task(l->outline, tiling.loops[i].count);
    }
    kw_scope tiles = {0};
    if (!kw_is(tiling.tiles, 1))
        tiles =
            kw_open_loop(b, l->outline->begin, kw_subtract(b, l->outline->end, l->outline->begin),
                         kw_known(1), KW_NOTHING);
    kw_index number = tiles.index;
    for (int i = band->shared - 1; i >= 0; i--) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a band shares at most all loops */
        kw_index outer = kw_divide(b, number, tiling.loops[i].count);
        kw_index position = kw_subtract(b, number, kw_multiply(b, outer, tiling.loops[i].count));
        l->tile[i] = kw_tile_range(b, &tiling.loops[i], kw_band_extent(band, i), position);
        number = outer;
    }
    if (band->attention)
        run_attention(l);
    else
        for (size_t i = 0; i < band->stages.count; i++)
            run_stage(l, i);
    kw_close(b, &tiles);
}

static MlirValue pass_winograd_filter(const kw_nest_run *run, kw_outline *outline,
                                      const kw_stage *stage) {
    MlirValue filter = kw_transform_filter(run->symbols, run->site, stage->nest, stage->winograd);
    kw_index address = kw_aligned_address(&outline->launcher, kw_to_launcher(outline, filter));
    return kw_pointer_to(&outline->task, kw_index_to_task(outline, address));
}

static void emit_band(const kw_nest_run *run, kw_outline *outline, const kw_band_plan *plan) {
    kw_arena *arena = &run->unit->arena;
    launch l = {arena, plan, outline, kw_arena_alloc(arena, plan->buffers.count, sizeof *l.layouts),
                kw_arena_alloc(arena, plan->band.stages.count, sizeof *l.scalars)};
    KW_EACH (buffer, &plan->buffers)
        pass_buffer(&l, buffer);
    for (size_t i = 0; i < plan->band.stages.count; i++)
        l.scalars[i] = pass_nest(arena, &l, plan->band.stages.items[i].nest);
    if (plan->band.stages.items->winograd)
        l.winograd_filter = pass_winograd_filter(run, outline, plan->band.stages.items);
    MlirValue scratch = provide_scratch(&l);
    run_tiles(&l);
    kw_outline_launch(outline, plan->tiling.tiles, plan->tiling.workers);
    if (scratch.ptr)
        KW_BUILD(&outline->launcher, "memref.dealloc", KW_VALUES(scratch));
    kw_outline_end(outline);
}

static void replace_band(const kw_nest_run *run, const kw_machine *machine, kw_band band) {
    kw_arena *arena = &run->unit->arena;
    run->site->location = band.stages.items->nest->location;
    kw_outline outline = kw_outline_begin(run->symbols, run->site);
    KW_EACH (stage, &band.stages)
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            stage->nest->extents[dim] = kw_index_to_launcher(&outline, stage->nest->extents[dim]);
    kw_band_plan plan = band.attention ? kw_plan_attention(arena, machine, &outline.launcher, band)
                                       : kw_plan_band(run, machine, &outline.launcher, band);
    if (kw_stops_at(run->unit, "plan"))
        kw_describe_band(run->unit, &plan);
    emit_band(run, &outline, &plan);
    kw_vec_destroy(&band.stages);
    kw_vec_destroy(&plan.buffers);
}

static void replace_run(const kw_nest_run *run) {
    kw_machine machine = kw_machine_at(run->unit, run->site->block);
    kw_band band;
    if (kw_gather_attention_band(run, &machine, &band)) {
        replace_band(run, &machine, band);
        return;
    }
    kw_fuse_for_cpu(run, &machine);
    KW_EACH (nest, run->nests)
        kw_prepack_matrix(run, &machine, *nest);
    for (size_t first = 0; first < run->nests->count; first += band.stages.count) {
        band = kw_gather_band(&run->unit->arena, &machine, run->nests, first);
        replace_band(run, &machine, band);
    }
}

kw_error *kw_schedule_buffers(kw_unit *unit) {
    enum { FEWEST_POINTS = 64 }; /* up to here, plain loops are as fast and compile sooner */
    kw_replace_runs(unit, &(kw_run_consumer){replace_run, KW_LONGEST_RUN, FEWEST_POINTS,
                                             .reads_tables = true, .leaves_block_moves = true});
    return NULL;
}
