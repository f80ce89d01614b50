/* From a band to its code. The launcher finds the arrays, the tiles and the workers' scratch
 * memory. The task turns each tile's number into ranges, and runs every stage over them.
 *
 * A nest's extents follow its code: they are values of the source at first, then of the launcher,
 * and at last of the task. */
#include "compiler/cpu/launch/launch.h"

#include "compiler/cpu/gemm/gemm.h"
#include "compiler/cpu/launch/outline.h"
#include "compiler/cpu/vector/argmax.h"
#include "compiler/cpu/vector/loop.h"
#include "compiler/graph/reduction.h"
#include "compiler/plan/tiling.h"

#include <math.h>

enum {
    SCRATCH_ON_STACK = 32 << 10,
    BARE_BODY = 3, /* instructions */
    HEAVY_BODY = 16,
};

/* A view as the task addresses it. */
typedef struct array {
    const kw_memref_view *view;
    bool local;
    kw_layout layout;       /* a local's address is its offset in the scratch memory */
    int loops[KW_MAX_DIMS]; /* of a local: the shared loop along each axis, or KW_NONE */
} array;

typedef struct launch {
    kw_arena *arena;
    const kw_machine *machine;
    kw_band *band;
    kw_outline outline;
    kw_tiling tiling;
    kw_product *products; /* by stage; zeroed for a sweep */
    MlirValue **scalars;  /* by stage and node */
    KW_VEC(array) arrays;
    kw_index scratch_bytes; /* for each worker: first what products pack, and then the locals */
    MlirValue scratch;      /* in the task */
    kw_loop_range tile[KW_MAX_DIMS];
} launch;

static array *array_of(const launch *l, const kw_memref_view *view) {
    KW_EACH (known, &l->arrays)
        if (known->view == view)
            return known;
    return NULL;
}

/* A local is row-major, and only a tile long where a shared loop runs along it. */
static array lay_out_local(launch *l, const kw_stage *stage, const kw_access *access) {
    kw_builder *b = &l->outline.launcher;
    const kw_memref_view *view = access->view;
    array local = {view, true, {l->scratch_bytes}};
    kw_index size = kw_known(1);
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        int loop = local.loops[axis] = kw_band_loop(l->band, stage, access->subscripts[axis].whole);
        local.layout.strides[axis] = size;
        size =
            kw_multiply(b, size,
                        loop == KW_NONE ? kw_index_to_launcher(&l->outline, view->axes[axis].size)
                                        : l->tiling.loops[loop].size);
    }
    size = kw_multiply(b, size, kw_known(kw_bytes_of(view->element)));
    l->scratch_bytes = kw_add(b, l->scratch_bytes, kw_align_up(b, size, KW_LINE));
    return local;
}

static void add_array(launch *l, const kw_stage *stage, const kw_access *access) {
    const kw_memref_view *view = access->view;
    if (array_of(l, view))
        return;
    bool local = false;
    KW_EACH (known, &l->band->locals)
        local |= *known == view;
    array found = {view};
    if (local)
        found = lay_out_local(l, stage, access);
    else
        found.layout =
            kw_view_layout(&l->outline.launcher, view, kw_to_launcher(&l->outline, view->memref));
    found.layout.address = kw_index_to_task(&l->outline, found.layout.address);
    for (int axis = 0; axis < view->rank; axis++)
        found.layout.strides[axis] = kw_index_to_task(&l->outline, found.layout.strides[axis]);
    kw_vec_push(&l->arrays, found);
}

static void pass_sizes(launch *l, const kw_memref_view *view, kw_dims axes) {
    KW_EACH_DIM (axis, axes)
        array_of(l, view)->layout.sizes[axis] =
            kw_index_to_task(&l->outline, kw_index_to_launcher(&l->outline, view->axes[axis].size));
}

static void pass_stage(launch *l, const kw_stage *stage) {
    kw_nest *nest = stage->nest;
    kw_accesses accesses = kw_nest_accesses(nest);
    KW_EACH (access, &accesses)
        add_array(l, stage, *access);
    kw_vec_destroy(&accesses);
    KW_EACH (node, &nest->nodes)
        if (node->padded_axes)
            pass_sizes(l, node->table->view, node->padded_axes);

    MlirValue *scalars = kw_arena_alloc(l->arena, nest->nodes.count, sizeof *scalars);
    KW_EACH (node, &nest->nodes)
        if (node->kind == KW_NODE_SCALAR)
            scalars[node - nest->nodes.items] =
                kw_to_task(&l->outline, kw_to_launcher(&l->outline, node->scalar));
    l->scalars[stage - l->band->stages.items] = scalars;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        nest->extents[dim] = kw_index_to_task(&l->outline, nest->extents[dim]);
}

/* Gives the task its worker's memory. Returns the buffer that the launcher must free, if any. */
static MlirValue provide_scratch(launch *l) {
    kw_builder *b = &l->outline.launcher, *task = &l->outline.task;
    if (kw_is_known(l->scratch_bytes) && l->scratch_bytes.constant <= SCRATCH_ON_STACK) {
        l->scratch = kw_stack_space(task, l->scratch_bytes.constant);
        return (MlirValue){0};
    }
    MlirType index = mlirIndexTypeGet(b->context);
    MlirValue total = kw_value_of(b, kw_multiply(b, l->scratch_bytes, l->tiling.workers));
    total = kw_build_typed(b, "arith.index_cast", index, KW_VALUES(total));
    MlirValue buffer = kw_allocate(b, kw_parse_type(b->context, "memref<?xi8>"), KW_VALUES(total));
    MlirValue start =
        kw_build_typed(b, "memref.extract_aligned_pointer_as_index", index, KW_VALUES(buffer));
    kw_index own =
        kw_multiply(task, l->outline.worker, kw_index_to_task(&l->outline, l->scratch_bytes));
    l->scratch = kw_pointer_to(
        task, kw_add(task, kw_index_to_task(&l->outline, kw_index_from(b, start)), own));
    return buffer;
}

static bool may_stream(const launch *l, const kw_nest *nest, const kw_access *access) {
    kw_dims dims = kw_access_dims(access);
    double points = 2.0 * (double)l->machine->block_bytes / kw_bytes_of(access->view->element);
    return __builtin_popcount(dims) <= access->view->rank &&
           (access->view->rank > 1 || dims == kw_nest_dims(nest)) &&
           kw_nest_may_exceed(nest, dims, points);
}

/* The hardware runs too little ahead of a loop that has other things to do than load. On an array
 * of unknown size, a light loop would lose more in cache than it gains outside. */
static bool gains_from_prefetching(const launch *l, const kw_nest *nest) {
    int cost = 0;
    KW_EACH (node, &nest->nodes)
        cost += kw_node_cost(node);
    if (kw_nest_may_exceed(nest, KW_ALL_DIMS, INFINITY))
        return cost >= HEAVY_BODY;
    return cost > BARE_BODY || l->band->stages.count > 1;
}

static kw_place place_of(launch *l, const kw_nest *nest, const kw_access *access) {
    kw_builder *b = &l->outline.task;
    const array *found = array_of(l, access->view);
    kw_place place = {.element = access->view->element, .layout = &found->layout};
    place.streams = !found->local && may_stream(l, nest, access);
    kw_index offset = kw_known(0);
    for (int axis = 0; axis < access->view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        kw_index stride = found->layout.strides[axis], first = kw_known(subscript->offset);
        if (found->local && found->loops[axis] != KW_NONE)
            first = kw_subtract(b, first, l->tile[found->loops[axis]].start);
        offset = kw_add(b, offset, kw_multiply(b, first, stride));
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            place.strides[dim] = kw_add(b, place.strides[dim],
                                        kw_multiply(b, kw_known(subscript->steps[dim]), stride));
    }
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        place.likely[dim] = kw_is_known(place.strides[dim]) ? place.strides[dim].constant
                                                            : kw_access_stride(access, dim, NULL);
    MlirValue start = found->local ? kw_advance(b, l->scratch, mlirIntegerTypeGet(b->context, 8),
                                                found->layout.address)
                                   : kw_pointer_to(b, found->layout.address);
    place.origin = kw_advance(b, start, place.element, offset);
    return place;
}

static kw_loop_range whole_range(kw_index extent) {
    return (kw_loop_range){kw_known(0), extent, 1, kw_estimate_of(extent)};
}

static void run_stage(launch *l, const kw_stage *stage) {
    const kw_nest *nest = stage->nest;
    size_t number = stage - l->band->stages.items;
    l->outline.task.location = nest->location;
    kw_place *loads = kw_alloc(nest->nodes.count, sizeof *loads), stores[KW_MAX_OUTPUTS];
    KW_EACH (node, &nest->nodes)
        if (kw_node_source(node))
            loads[node - nest->nodes.items] = place_of(l, nest, kw_node_source(node));
    for (int i = 0; i < nest->output_count; i++)
        stores[i] = place_of(l, nest, nest->outputs[i].access);

    kw_frame frame = {&l->outline.task, l->machine,       nest,
                      .loads = loads,   .stores = stores, .scalars = l->scalars[number]};
    KW_EACH_DIM (dim, KW_ALL_DIMS) {
        int loop = kw_band_loop(l->band, stage, dim);
        frame.ranges[dim] = loop == KW_NONE ? whole_range(nest->extents[dim]) : l->tile[loop];
    }
    if (l->products[number].depth_count) {
        kw_emit_product(&frame, &l->products[number], l->scratch);
    } else {
        kw_scope parts = nest->parts ? kw_open_parts(&frame) : (kw_scope){0};
        kw_sweep sweep = kw_sweep_of_outputs(&frame, false);
        sweep.lookahead = gains_from_prefetching(l, nest) ? KW_LOOKAHEAD : 0;
        if (!kw_emit_argmax(&sweep))
            kw_emit_sweep(&sweep);
        kw_close(frame.b, &parts);
    }
    free(loads);
}

static kw_loop_range tile_of(kw_builder *b, const struct kw_tiled_loop *loop, kw_index extent,
                             kw_index position) {
    if (loop->evenly) {
        kw_index grain = kw_known(loop->grain), grains = kw_divide_up(b, extent, grain), ends[2];
        for (int i = 0; i < 2; i++) {
            kw_index before = kw_multiply(b, kw_add(b, position, kw_known(i)), grains);
            ends[i] = kw_min(b, kw_multiply(b, kw_divide(b, before, loop->count), grain), extent);
        }
        return (kw_loop_range){ends[0], kw_subtract(b, ends[1], ends[0]), loop->grain,
                               kw_estimate_of(extent)};
    }
    kw_index start = kw_multiply(b, position, loop->size);
    bool known = kw_is_known(loop->size);
    bool even = known && kw_is_known(extent) && extent.constant % loop->size.constant == 0;
    return (kw_loop_range){start,
                           even ? loop->size : kw_min(b, loop->size, kw_subtract(b, extent, start)),
                           loop->grain, known ? loop->size.constant : kw_estimate_of(extent)};
}

static void locate_tile(launch *l, kw_index number) {
    kw_builder *b = &l->outline.task;
    const kw_stage *first = l->band->stages.items;
    for (int i = l->band->shared - 1; i >= 0; i--) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a band shares at most all loops */
        const struct kw_tiled_loop *loop = &l->tiling.loops[i];
        kw_index extent = first->nest->extents[first->dims[i]];
        l->tile[i] = whole_range(extent);
        if (!loop->grain)
            continue;
        kw_index outer = kw_divide(b, number, loop->count);
        l->tile[i] =
            tile_of(b, loop, extent, kw_subtract(b, number, kw_multiply(b, outer, loop->count)));
        number = outer;
    }
}

static void run_tiles(launch *l) {
    kw_builder *b = &l->outline.task;
    for (struct kw_tiled_loop *loop = l->tiling.loops; loop < l->tiling.loops + l->band->shared;
         loop++) {
        loop->size = kw_index_to_task(&l->outline, loop->size);
        loop->count = kw_index_to_task(&l->outline, loop->count);
    }
    kw_scope tiles = {0};
    if (!kw_is(l->tiling.tiles, 1))
        tiles = kw_open_loop(b, l->outline.begin, kw_subtract(b, l->outline.end, l->outline.begin),
                             kw_known(1), KW_NOTHING);
    locate_tile(l, tiles.index);
    KW_EACH (stage, &l->band->stages)
        run_stage(l, stage);
    kw_close(b, &tiles);
}

void kw_launch_band(kw_arena *arena, const kw_machine *machine, MlirSymbolTable symbols,
                    kw_builder *site, kw_band *band) {
    site->location = band->stages.items->nest->location;
    launch l = {arena, machine, band, kw_outline_begin(symbols, site)};
    l.products = kw_arena_alloc(arena, band->stages.count, sizeof *l.products);
    l.scalars = kw_arena_alloc(arena, band->stages.count, sizeof *l.scalars);
    kw_builder *b = &l.outline.launcher;
    KW_EACH (stage, &band->stages)
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            stage->nest->extents[dim] = kw_index_to_launcher(&l.outline, stage->nest->extents[dim]);
    kw_band_collapse(b, band);
    l.tiling = kw_tile_band(b, machine, band);

    KW_EACH (stage, &band->stages) {
        kw_product *product = &l.products[stage - band->stages.items];
        if (kw_plan_product(machine, stage->nest, product))
            kw_prepack_weights(arena, symbols, site, stage->nest, product);
        l.scratch_bytes = kw_max(b, l.scratch_bytes, kw_known(product->scratch_bytes));
    }
    KW_EACH (stage, &band->stages)
        pass_stage(&l, stage);
    MlirValue buffer = provide_scratch(&l);
    run_tiles(&l);

    kw_outline_launch(&l.outline, l.tiling.tiles, l.tiling.workers);
    if (buffer.ptr)
        KW_BUILD(b, "memref.dealloc", .operands = KW_VALUES(buffer));
    kw_outline_end(&l.outline);
    kw_vec_destroy(&l.arrays);
}
