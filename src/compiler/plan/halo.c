/* Bands whose second stage is a window on the first one's results; see kw_halo. */
#include "compiler/plan/band.h"

#include "compiler/graph/dependence.h"

static bool has_halo(const kw_band *band, const kw_stage *stage, int loop) {
    return band->halo.span && stage == band->stages.items && loop == band->halo.loop;
}

kw_index kw_stage_size(kw_builder *b, const kw_band *band, const kw_stage *stage, int loop,
                       kw_index tile) {
    const kw_halo *halo = &band->halo;
    if (!has_halo(band, stage, loop))
        return tile;
    kw_index places = kw_max(b, kw_subtract(b, tile, kw_known(1)), kw_known(0));
    return kw_add(b, kw_multiply(b, places, kw_known(halo->stride)), kw_known(halo->span));
}

kw_loop_range kw_stage_range(kw_builder *b, const kw_band *band, const kw_stage *stage, int loop,
                             kw_loop_range tile) {
    const kw_halo *halo = &band->halo;
    if (!has_halo(band, stage, loop))
        return tile;
    kw_index start =
        kw_add(b, kw_multiply(b, tile.start, kw_known(halo->stride)), kw_known(halo->offset));
    kw_index end = kw_add(b, start, kw_stage_size(b, band, stage, loop, tile.count));
    start = kw_max(b, start, kw_known(0));
    end = kw_max(b, kw_min(b, end, stage->nest->extents[stage->dims[loop]]), start);
    return (kw_loop_range){start, kw_subtract(b, end, start), 1,
                           (tile.likely - 1) * halo->stride + halo->span};
}

static bool measure_window(const kw_nest *nest, const kw_subscript *subscript, kw_halo *halo) {
    *halo = (kw_halo){.offset = subscript->offset, .span = 1};
    halo->stride = subscript->steps[kw_sliding_dim(nest, subscript)];
    KW_EACH_DIM (dim, kw_subscript_dims(subscript) & nest->reductions) {
        if (!kw_is_known(nest->extents[dim]) || subscript->steps[dim] < 0)
            return false;
        halo->span += (nest->extents[dim].constant - 1) * subscript->steps[dim];
    }
    return true;
}

/* The image's axes, down to the first that the window slides along. */
static bool share_outer_axes(kw_band *band, const kw_access *written, const kw_access *read) {
    kw_stage *producer = band->stages.items, *window = producer + 1;
    kw_dims taken = 0;
    for (int axis = 0; axis < read->view->rank - 1; axis++) {
        const kw_subscript *subscript = &read->subscripts[axis];
        producer->dims[axis] = written->subscripts[axis].whole;
        if ((window->dims[axis] = kw_sliding_dim(window->nest, subscript)) == KW_NONE ||
            (taken & KW_DIM(window->dims[axis])))
            return false;
        taken |= KW_DIM(window->dims[axis]);
        if (subscript->whole != KW_NONE)
            continue;
        bool measured = measure_window(window->nest, subscript, &band->halo);
        band->halo.loop = axis;
        band->shared = axis + 1;
        return measured && kw_estimate_of(window->nest->extents[window->dims[axis]]) > 1;
    }
    return false;
}

/* Whether the image is all that the producer writes, and all through which the two meet. */
static bool is_private(const kw_nests *nests, const kw_band *band, const kw_access *read) {
    const kw_nest *producer = band->stages.items[0].nest, *window = band->stages.items[1].nest;
    for (int i = 0; i < producer->output_count; i++)
        if (!kw_access_equal(producer->outputs[i].access, producer->outputs[0].access))
            return false;
    KW_EACH_ACCESS (access, window)
        if (*access != read && (*access)->view->root.ptr == read->view->root.ptr)
            return false;
    return producer->outputs[0].access->view == read->view && read->view->temporary &&
           !kw_is_used_outside(nests, band, read->view) && !kw_overwrites_inputs(window, producer);
}

/* An image that fits the second cache needs no tiles. */
static bool is_large(const kw_machine *machine, const kw_band *band, const kw_access *written) {
    const kw_stage *producer = band->stages.items;
    kw_dims dims = kw_access_dims(written);
    for (int loop = 0; loop < band->halo.loop; loop++)
        dims &= ~KW_DIM(producer->dims[loop]);
    return kw_nest_volume(producer->nest, dims) * kw_bytes_of(written->view->element) >
           (double)machine->block_bytes;
}

kw_band kw_halo_band(const kw_machine *machine, const kw_nests *nests, size_t first) {
    kw_band band = {0};
    if (first + 1 >= nests->count || !nests->items[first + 1]->window.found)
        return band;
    kw_nest *producer = nests->items[first], *window = nests->items[first + 1];
    kw_vec_push(&band.stages, (kw_stage){producer});
    kw_vec_push(&band.stages, (kw_stage){window});
    const kw_access *written = producer->outputs[0].access,
                    *read = kw_node_source(&window->nodes.items[window->window.image]);
    if (!producer->parts && is_private(nests, &band, read) &&
        share_outer_axes(&band, written, read) && is_large(machine, &band, written))
        return band;
    kw_vec_destroy(&band.stages);
    return (kw_band){0};
}
