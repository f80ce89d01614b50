/* Joining a band's loops. Fewer and longer loops fill vectors and tiles better. */
#include "compiler/plan/band.h"

/* Whether one step along `outer` goes as far as a whole run along `inner`. */
static bool is_one_run(const kw_nest *nest, const kw_access *access, int outer, int inner) {
    kw_dims used = kw_access_dims(access) & (KW_DIM(outer) | KW_DIM(inner));
    bool outer_exact, inner_exact;
    int64_t far = kw_access_stride(access, outer, &outer_exact);
    int64_t near = kw_access_stride(access, inner, &inner_exact);
    if (!used || (outer_exact && inner_exact && kw_is_known(nest->extents[inner])))
        return far == near * nest->extents[inner].constant;

    int uses = 0;
    bool adjacent = false;
    for (int axis = 0; axis < access->view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        uses += (subscript->steps[outer] != 0) + (subscript->steps[inner] != 0);
        adjacent |= axis > 0 && subscript[-1].whole == outer && subscript->whole == inner;
    }
    return access->view->dense && adjacent && uses == 2;
}

/* The dimensions whose own indexes the node needs. */
static kw_dims counted_dims(const kw_node *node) {
    kw_dims dims = node->kind == KW_NODE_INDEX ? node->dims : 0;
    KW_EACH_DIM (axis, node->padded_axes)
        dims |= kw_subscript_dims(&node->table->subscripts[axis]);
    return dims;
}

bool kw_can_collapse(const kw_nest *nest, int outer, int inner) {
    kw_dims pair = KW_DIM(outer) | KW_DIM(inner),
            reductions = nest->reductions & kw_nest_dims(nest);
    if (outer == inner || (kw_nest_dims(nest) & ~nest->parts & pair) != pair)
        return false;
    /* The terms of a reduction must keep their order. */
    if ((reductions & pair) &&
        (outer > inner || (reductions & (KW_DIM(inner + 1) - KW_DIM(outer))) != pair))
        return false;
    KW_EACH (node, &nest->nodes)
        if (counted_dims(node) & pair)
            return false;
    KW_EACH_ACCESS (access, nest)
        if (!is_one_run(nest, *access, outer, inner))
            return false;
    return true;
}

/* No subscript need change: the inner index just runs on past the end of its axis. */
static void collapse(kw_builder *b, kw_nest *nest, int outer, int inner) {
    nest->extents[inner] = kw_multiply(b, nest->extents[outer], nest->extents[inner]);
    nest->extents[outer] = kw_known(1);
    kw_match(nest);
}

static void collapse_shared(kw_builder *b, kw_band *band, int outer, int inner) {
    KW_EACH (stage, &band->stages)
        if (!kw_can_collapse(stage->nest, stage->dims[outer], stage->dims[inner]))
            return;
    KW_EACH (stage, &band->stages)
        collapse(b, stage->nest, stage->dims[outer], stage->dims[inner]);
}

void kw_band_collapse(kw_builder *b, kw_band *band) {
    if (band->stages.items->winograd)
        return;
    for (int outer = 0; outer < band->shared && !band->halo.span; outer++)
        for (int inner = 0; inner < band->shared; inner++)
            collapse_shared(b, band, outer, inner);
    KW_EACH (stage, &band->stages) {
        kw_dims own = kw_nest_dims(stage->nest);
        for (int loop = 0; loop < band->shared; loop++)
            own &= ~KW_DIM(stage->dims[loop]);
        KW_EACH_DIM (outer, own)
            KW_EACH_DIM (inner, own)
                if (kw_can_collapse(stage->nest, outer, inner))
                    collapse(b, stage->nest, outer, inner);
    }
}
