#include "compiler/plan/band.h"

#include "compiler/graph/dependence.h"

enum {
    TINY = 4096,       /* points, which are not worth tiles at all */
    VECTOR_GRAIN = 64, /* a whole number of vectors and of cache lines, of any type */
    ROW_GRAIN = 4,     /* as many rows as a vector loop takes at once */
    PACKING_ROWS = 96, /* that repay the packing of an RHS for one tile */
    THIN = 128,        /* a GEMM so narrow or shallow is held up by its result's traffic */
    HALO_SHARE = 2,    /* times its halo, that a tile is high at least */
    ENOUGH_TILES = 4,
    DYNAMIC_EXTENT = 1024,
};

int kw_band_loop(const kw_band *band, const kw_stage *stage, int dim) {
    for (int loop = 0; loop < band->shared; loop++)
        if (stage->dims[loop] == dim)
            return loop;
    return KW_NONE;
}

bool kw_is_used_outside(const kw_nests *nests, const kw_band *band, const kw_memref_view *view) {
    for (size_t i = 0; i < nests->count; i++)
        if (nests->items[i] == band->stages.items->nest)
            i += band->stages.count - 1;
        else if (kw_nest_reads(nests->items[i], view) || kw_nest_writes(nests->items[i], view))
            return true;
    return false;
}

static double largest_access(const kw_band *band) {
    double largest = 0;
    KW_EACH (stage, &band->stages)
        KW_EACH_ACCESS (access, stage->nest)
            largest = KW_MAX(largest, kw_nest_volume(stage->nest, kw_access_dims(*access)));
    return largest;
}

/* Only arrays that are among the band's largest have a say. */
static int64_t vector_grain(const kw_nest *nest, int dim, double largest) {
    int64_t grain = 1;
    KW_EACH_ACCESS (access, nest) {
        kw_dims dims = kw_access_dims(*access);
        int64_t stride = llabs(kw_access_stride(*access, dim, NULL));
        if ((stride == 1 || stride == 2) && 4 * kw_nest_volume(nest, dims) >= largest)
            grain = VECTOR_GRAIN;
        else if (stride == 0 && (dims & nest->reductions) && !nest->window.found)
            grain = KW_MAX(grain, ROW_GRAIN);
    }
    return grain;
}

static kw_cut winograd_cut(const kw_winograd *w, int dim) {
    if (dim == w->feature)
        return (kw_cut){w->width, VECTOR_GRAIN};
    int side = dim == w->places[1];
    return (kw_cut){dim == w->places[side] ? 2 * w->patches[side] : 1, 1};
}

kw_cut kw_band_cut(const kw_band *band, int loop) {
    kw_cut cut = {1, 1};
    double largest = largest_access(band);
    KW_EACH (stage, &band->stages) {
        int dim = stage->dims[loop];
        const kw_gemm *g = stage->gemm;
        kw_cut own = {1, 1};
        if (stage->nest->parts & KW_DIM(dim))
            continue;
        if (band->halo.span && stage == band->stages.items && loop == band->halo.loop)
            own.least = HALO_SHARE * (band->halo.span - 1) / band->halo.stride;
        else if (stage->winograd)
            own = winograd_cut(stage->winograd, dim);
        else if (stage->nest->window.found && dim == stage->nest->window.slide)
            own.least = PACKING_ROWS;
        else if (stage->matvec && dim == stage->matvec->vectors)
            own.grain = stage->nest->extents[dim].constant;
        else if (!g)
            own.grain = vector_grain(stage->nest, dim, largest);
        else if (dim == g->column)
            own = (kw_cut){kw_panel_width(g), VECTOR_GRAIN};
        else if (dim == g->row)
            own = (kw_cut){g->rows, band->stages.count > 1 ? PACKING_ROWS : PACKING_ROWS / 4};
        cut.grain *= own.grain / kw_common_divisor(cut.grain, own.grain);
        cut.least = KW_MAX(KW_MAX(cut.least, own.least), cut.grain);
    }
    return cut;
}

static void share(kw_band *band, kw_dims dims) {
    kw_stage *stage = band->stages.items;
    const kw_access *result = stage->nest->outputs[0].access;
    for (int axis = 0; axis < result->view->rank; axis++)
        if (dims & KW_DIM(result->subscripts[axis].whole))
            stage->dims[band->shared++] = result->subscripts[axis].whole;
}

/* A GEMM is cut by batches first. Cutting its rows makes each tile pack the same columns, which
 * is the lesser evil only when there are few of those. */
static void share_gemm(kw_band *band, const kw_gemm *g) {
    const kw_nest *nest = band->stages.items->nest;
    kw_dims column = KW_DIM(g->column);
    bool tall = kw_nest_volume(nest, g->row_dims) > 4 * kw_nest_volume(nest, column);
    band->shared = 0;
    share(band, ~(g->row_dims | column));
    share(band, tall ? g->row_dims : column);
    share(band, tall ? column : g->row_dims);
}

/* Tiles of features each transform the same patches, but each stream only their part of the
 * filter, and there are seldom enough blocks of patches to go round evenly. */
static kw_band winograd_band(kw_stage stage) {
    const kw_winograd *w = stage.winograd;
    kw_band band = {0};
    kw_vec_push(&band.stages, stage);
    kw_dims batch = kw_winograd_batch(stage.nest, w), features = KW_DIM(w->feature);
    bool many = stage.nest->extents[w->feature].constant >= THIN;
    share(&band, batch);
    share(&band, many ? features : ~(batch | features));
    share(&band, many ? ~(batch | features) : features);
    return band;
}

static void drop_loops(kw_band *band, kw_dims lost) {
    int kept = 0;
    for (int loop = 0; loop < band->shared; loop++) {
        if (lost & KW_DIM(loop))
            continue;
        KW_EACH (stage, &band->stages)
            stage->dims[kept] = stage->dims[loop];
        kept++;
    }
    band->shared = kept;
}

/* The loops that the newcomer cannot share with a stage. Sets its dimension for the others. */
static kw_dims align_with(const kw_band *band, const kw_stage *stage, kw_stage *newcomer) {
    int counterparts[KW_MAX_DIMS];
    kw_dims dims = 0, lost = 0;
    for (int loop = 0; loop < band->shared; loop++) {
        dims |= KW_DIM(stage->dims[loop]);
        counterparts[stage->dims[loop]] = newcomer->dims[loop];
    }
    kw_dims carried = kw_align_nests(stage->nest, dims, newcomer->nest, counterparts).carried;
    for (int loop = 0; loop < band->shared; loop++) {
        newcomer->dims[loop] = counterparts[stage->dims[loop]];
        lost |= carried & KW_DIM(stage->dims[loop]) ? KW_DIM(loop) : 0;
    }
    return lost;
}

/* No reduction is shared, and no GEMM of a longer band is cut through its columns. */
static kw_band with_stage(const kw_band *band, kw_stage newcomer) {
    kw_band longer = {.shared = band->shared, .halo = band->halo};
    for (int loop = 0; loop < band->shared; loop++)
        newcomer.dims[loop] = KW_NONE;
    kw_dims lost = 0;
    KW_EACH (stage, &band->stages) {
        if (!band->halo.span || stage > band->stages.items)
            lost |= align_with(band, stage, &newcomer);
        else if (kw_overwrites_inputs(newcomer.nest, stage->nest))
            lost = KW_ALL_DIMS;
        kw_vec_push(&longer.stages, *stage);
    }
    kw_vec_push(&longer.stages, newcomer);
    KW_EACH (stage, &longer.stages)
        for (int loop = 0; loop < band->shared; loop++) {
            int dim = stage->dims[loop];
            if (dim == KW_NONE || (stage->nest->reductions & KW_DIM(dim)) ||
                (stage->gemm && dim == stage->gemm->column))
                lost |= KW_DIM(loop);
        }
    drop_loops(&longer, lost);
    return longer;
}

/* A large GEMM is bound by arithmetic, and would only lose by packing once for each tile. */
static bool gains_from_tiles(const kw_band *band, const kw_stage *stage) {
    const kw_nest *nest = stage->nest;
    const kw_gemm *g = stage->gemm;
    if (!g)
        return true;
    bool thin = kw_nest_volume(nest, nest->reductions) <= THIN ||
                kw_nest_volume(nest, KW_DIM(g->column)) <= THIN;
    return band->halo.span ||
           ((kw_batch_dims(nest, g) || thin) && kw_band_loop(band, stage, g->row) != KW_NONE);
}

static bool is_worthwhile(const kw_band *band) {
    if (band->halo.span && band->shared <= band->halo.loop)
        return false;
    bool tiny = true, gains = true;
    KW_EACH (stage, &band->stages) {
        if (stage->nest->parts)
            return false;
        tiny &= !kw_nest_may_exceed(stage->nest, KW_ALL_DIMS, TINY + 1);
        gains &= gains_from_tiles(band, stage);
    }
    if (tiny || !gains || band->halo.span)
        return tiny || gains;
    double tiles = 1;
    for (int loop = 0; loop < band->shared; loop++) {
        kw_index extent = kw_band_extent(band, loop);
        int64_t length = kw_is_known(extent) ? extent.constant : DYNAMIC_EXTENT;
        int64_t cuts = length / kw_band_cut(band, loop).least;
        tiles *= (double)KW_MAX(cuts, 1);
    }
    return tiles >= ENOUGH_TILES;
}

static bool starts_own_band(const kw_machine *machine, const kw_nests *nests, size_t first) {
    kw_band band = kw_halo_band(machine, nests, first);
    kw_vec_destroy(&band.stages);
    return band.halo.span || kw_repays_winograd(machine, nests->items[first]);
}

kw_band kw_gather_band(kw_arena *arena, const kw_machine *machine, const kw_nests *nests,
                       size_t first) {
    kw_stage head = {nests->items[first]};
    if ((head.winograd = kw_plan_winograd(arena, machine, head.nest)))
        return winograd_band(head);
    kw_band band = kw_halo_band(machine, nests, first);
    if (!band.halo.span) {
        kw_vec_push(&band.stages, head);
        share(&band, KW_ALL_DIMS);
    }
    band.stages.items->gemm = kw_plan_gemm(arena, machine, head.nest);
    size_t next = first + band.stages.count;
    for (bool grows = true;
         grows && next < nests->count && !starts_own_band(machine, nests, next);) {
        kw_nest *nest = nests->items[next++];
        kw_band longer = with_stage(&band, (kw_stage){nest, kw_plan_gemm(arena, machine, nest)});
        grows = is_worthwhile(&longer);
        free(grows ? band.stages.items : longer.stages.items);
        if (grows)
            band = longer;
    }
    if (band.stages.count == 1 && band.stages.items->gemm)
        share_gemm(&band, band.stages.items->gemm);
    return band;
}
