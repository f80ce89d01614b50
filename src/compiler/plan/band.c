#include "compiler/plan/band.h"

#include "compiler/graph/contraction.h"

enum {
    TINY = 4096,       /* points, which are not worth tiles at all */
    VECTOR_GRAIN = 64, /* a whole number of vectors and of cache lines, of any type */
    ROW_GRAIN = 4,     /* as many rows as a sweep takes at once */
    PACKING_ROWS = 96, /* that repay the packing of a right factor for one tile */
    THIN = 128,        /* a product so narrow or shallow is held up by its result's traffic */
    ENOUGH_TILES = 4,
    DYNAMIC_EXTENT = 1024,
};

int kw_band_loop(const kw_band *band, const kw_stage *stage, int dim) {
    for (int loop = 0; loop < band->shared; loop++)
        if (stage->dims[loop] == dim)
            return loop;
    return KW_NONE;
}

static double largest_access(const kw_band *band) {
    double largest = 0;
    KW_EACH (stage, &band->stages) {
        kw_accesses accesses = kw_nest_accesses(stage->nest);
        KW_EACH (access, &accesses)
            largest = KW_MAX(largest, kw_nest_volume(stage->nest, kw_access_dims(*access)));
        kw_vec_destroy(&accesses);
    }
    return largest;
}

/* Only arrays that are among the band's largest have a say. */
static int64_t sweep_grain(const kw_nest *nest, int dim, double largest) {
    int64_t grain = 1;
    kw_accesses accesses = kw_nest_accesses(nest);
    KW_EACH (access, &accesses) {
        kw_dims dims = kw_access_dims(*access);
        int64_t stride = llabs(kw_access_stride(*access, dim, NULL));
        if ((stride == 1 || stride == 2) && 4 * kw_nest_volume(nest, dims) >= largest)
            grain = VECTOR_GRAIN;
        else if (stride == 0 && (dims & nest->reductions))
            grain = KW_MAX(grain, ROW_GRAIN);
    }
    kw_vec_destroy(&accesses);
    return grain;
}

kw_cut kw_band_cut(const kw_machine *machine, const kw_band *band, int loop) {
    kw_cut cut = {1, 1};
    double largest = largest_access(band);
    KW_EACH (stage, &band->stages) {
        int dim = stage->dims[loop];
        kw_contraction c;
        kw_cut own = {1, 1};
        if (stage->nest->parts & KW_DIM(dim))
            continue;
        if (!kw_as_contraction(machine, stage->nest, &c))
            own.grain = sweep_grain(stage->nest, dim, largest);
        else if (dim == c.column)
            own = (kw_cut){kw_panel_width(&c), VECTOR_GRAIN};
        else if (dim == c.row)
            own = (kw_cut){c.rows, band->stages.count > 1 ? PACKING_ROWS : PACKING_ROWS / 4};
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

/* A product is cut by batches first. Cutting its rows makes each tile pack the same columns, which
 * is the lesser evil only when there are few of those. */
static void share_product(kw_band *band, const kw_contraction *c) {
    const kw_nest *nest = band->stages.items->nest;
    kw_dims column = KW_DIM(c->column);
    bool tall = kw_nest_volume(nest, c->row_dims) > 4 * kw_nest_volume(nest, column);
    band->shared = 0;
    share(band, ~(c->row_dims | column));
    share(band, tall ? c->row_dims : column);
    share(band, tall ? column : c->row_dims);
}

/* The dimension that walks the same axis in `y` as `dim` does in `x`, or KW_NONE. */
static int counterpart(const kw_access *x, int dim, const kw_access *y) {
    for (int axis = 0; x->view == y->view && axis < x->view->rank; axis++)
        if (x->subscripts[axis].whole == dim)
            return y->subscripts[axis].whole;
    return KW_NONE;
}

/* Finds the newcomer's dimension for each shared loop, and returns the loops that it cannot share:
 * wherever it and a stage meet in an array that one of them writes, both must keep to the tile. */
static kw_dims align_with(const kw_band *band, const kw_stage *stage, kw_stage *newcomer) {
    kw_dims lost = 0;
    kw_accesses olds = kw_nest_accesses(stage->nest), news = kw_nest_accesses(newcomer->nest);
    for (size_t i = 0; i < olds.count; i++)
        for (size_t j = 0; j < news.count; j++) {
            if (olds.items[i]->view->root.ptr != news.items[j]->view->root.ptr)
                continue;
            bool written =
                (int)i < stage->nest->output_count || (int)j < newcomer->nest->output_count;
            for (int loop = 0; loop < band->shared; loop++) {
                int dim = counterpart(olds.items[i], stage->dims[loop], news.items[j]);
                if (newcomer->dims[loop] == KW_NONE)
                    newcomer->dims[loop] = dim;
                if (written && (dim == KW_NONE || dim != newcomer->dims[loop]))
                    lost |= KW_DIM(loop);
            }
        }
    kw_vec_destroy(&olds);
    kw_vec_destroy(&news);
    return lost;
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

/* The loops along which some product in the band would be cut through its columns. */
static kw_dims product_columns(const kw_machine *machine, const kw_band *band) {
    kw_dims loops = 0;
    kw_contraction c;
    KW_EACH (stage, &band->stages)
        if (kw_as_contraction(machine, stage->nest, &c) &&
            kw_band_loop(band, stage, c.column) != KW_NONE)
            loops |= KW_DIM(kw_band_loop(band, stage, c.column));
    return loops;
}

static kw_band with_stage(const kw_machine *machine, const kw_band *band, kw_nest *nest) {
    kw_band longer = {.shared = band->shared};
    kw_stage newcomer = {nest};
    for (int loop = 0; loop < band->shared; loop++)
        newcomer.dims[loop] = KW_NONE;
    kw_dims lost = 0, taken = nest->reductions;
    KW_EACH (stage, &band->stages) {
        lost |= align_with(band, stage, &newcomer);
        kw_vec_push(&longer.stages, *stage);
    }
    for (int loop = 0; loop < band->shared; loop++) {
        int dim = newcomer.dims[loop];
        if (dim == KW_NONE || (taken & KW_DIM(dim)))
            lost |= KW_DIM(loop);
        else
            taken |= KW_DIM(dim);
    }
    kw_vec_push(&longer.stages, newcomer);
    drop_loops(&longer, lost);
    drop_loops(&longer, product_columns(machine, &longer));
    return longer;
}

static bool is_tiny(const kw_band *band) {
    KW_EACH (stage, &band->stages) {
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            if (!kw_is_known(stage->nest->extents[dim]))
                return false;
        if (kw_nest_volume(stage->nest, KW_ALL_DIMS) > TINY)
            return false;
    }
    return true;
}

/* A large product is bound by arithmetic, and would only lose by packing once for each tile. */
static bool gains_from_tiles(const kw_machine *machine, const kw_band *band,
                             const kw_stage *stage) {
    const kw_nest *nest = stage->nest;
    kw_contraction c;
    if (!kw_as_contraction(machine, nest, &c))
        return true;
    bool batched = kw_nest_dims(nest) & ~(nest->reductions | c.row_dims | KW_DIM(c.column));
    bool thin = kw_nest_volume(nest, nest->reductions) <= THIN ||
                kw_nest_volume(nest, KW_DIM(c.column)) <= THIN;
    return (batched || thin) && kw_band_loop(band, stage, c.row) != KW_NONE;
}

static bool is_worthwhile(const kw_machine *machine, const kw_band *band) {
    KW_EACH (stage, &band->stages)
        if (stage->nest->parts)
            return false;
    if (is_tiny(band))
        return true;
    KW_EACH (stage, &band->stages)
        if (!gains_from_tiles(machine, band, stage))
            return false;
    double tiles = 1;
    for (int loop = 0; loop < band->shared; loop++) {
        kw_index extent = band->stages.items->nest->extents[band->stages.items->dims[loop]];
        int64_t length = kw_is_known(extent) ? extent.constant : DYNAMIC_EXTENT;
        int64_t cuts = length / kw_band_cut(machine, band, loop).least;
        tiles *= (double)KW_MAX(cuts, 1);
    }
    return tiles >= ENOUGH_TILES;
}

static bool try_to_add(const kw_machine *machine, kw_band *band, kw_nest *nest) {
    kw_band longer = with_stage(machine, band, nest);
    bool better = is_worthwhile(machine, &longer);
    free(better ? band->stages.items : longer.stages.items);
    if (better)
        *band = longer;
    return better;
}

static bool is_used_outside(const kw_nests *nests, size_t first, size_t end,
                            const kw_memref_view *view) {
    for (size_t i = 0; i < nests->count; i++)
        if ((i < first || i >= end) &&
            (kw_nest_reads(nests->items[i], view) || kw_nest_writes(nests->items[i], view)))
            return true;
    return false;
}

static void find_locals(kw_band *band, const kw_nests *nests, size_t first) {
    KW_EACH (stage, &band->stages)
        for (int i = 0; i < stage->nest->output_count; i++) {
            const kw_memref_view *view = stage->nest->outputs[i].access->view;
            bool local =
                view->temporary && !is_used_outside(nests, first, first + band->stages.count, view);
            KW_EACH (known, &band->locals)
                local &= *known != view;
            if (local)
                kw_vec_push(&band->locals, view);
        }
}

kw_band kw_gather_band(const kw_machine *machine, const kw_nests *nests, size_t first) {
    kw_band band = {0};
    kw_vec_push(&band.stages, (kw_stage){nests->items[first]});
    share(&band, KW_ALL_DIMS);
    for (size_t next = first + 1; next < nests->count; next++)
        if (!try_to_add(machine, &band, nests->items[next]))
            break;
    kw_contraction c;
    if (band.stages.count == 1 && kw_as_contraction(machine, nests->items[first], &c))
        share_product(&band, &c);
    find_locals(&band, nests, first);
    return band;
}

void kw_band_destroy(kw_band *band) {
    kw_vec_destroy(&band->stages);
    kw_vec_destroy(&band->locals);
}
