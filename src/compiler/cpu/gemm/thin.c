#include "compiler/cpu/gemm/thin.h"

#include "compiler/cpu/vector/loop.h"

enum {
    COPIED_DEPTH = 2048,
    ABREAST = 2, /* of the few rows or columns */
};

static bool lies_along_depth(const kw_nest *nest, const kw_product *p, int factor) {
    const kw_access *load = nest->nodes.items[factor].access;
    return load && kw_access_last_dim(load) == p->depths[0];
}

static bool may_be_thin(const kw_nest *nest, const kw_product *p, int dim) {
    const kw_contraction *c = &p->contraction;
    return !kw_is_known(nest->extents[dim]) && p->depth_count == 1 && !p->prepacked_panel &&
           !c->dot && mlirTypeIsAFloat(c->type) && lies_along_depth(nest, p, c->left) &&
           nest->nodes.items[c->right].access &&
           (dim == c->column || lies_along_depth(nest, p, c->right));
}

int64_t kw_thin_scratch_bytes(const kw_nest *nest, const kw_product *p) {
    const kw_contraction *c = &p->contraction;
    bool copies = may_be_thin(nest, p, c->column) && !lies_along_depth(nest, p, c->right);
    return copies ? (int64_t)COPIED_DEPTH * (c->lanes / 2) * kw_bytes_of(c->type) : 0;
}

/* The whole extents decide, so that the threads cannot change the order of the terms. */
static kw_predicate is_thin(const kw_frame *frame, const kw_product *p, int dim, int most) {
    const kw_index *extents = frame->nest->extents;
    if (!may_be_thin(frame->nest, p, dim))
        return kw_known(0);
    kw_predicate deep = kw_less(frame->b, kw_known(KW_LONG_DEPTH - 1), extents[p->depths[0]]);
    return kw_is(deep, 0)
               ? deep
               : kw_both(frame->b, deep, kw_less(frame->b, extents[dim], kw_known(most + 1)));
}

static void sweep_dots(const kw_frame *frame, int few, kw_predicate resumes) {
    kw_sweep sweep = kw_sweep_of_outputs(frame, false);
    sweep.frame.ranges[few].likely = ABREAST;
    sweep.resumes = resumes;
    sweep.lookahead = KW_LOOKAHEAD;
    kw_emit_sweep(&sweep);
}

/* Copies the frame's block of the right factor so that each column is contiguous. */
static kw_place copy_columns(const kw_frame *block, const kw_product *p, MlirValue scratch) {
    const kw_contraction *c = &p->contraction;
    kw_place copy = {scratch, c->type};
    copy.likely[p->depths[0]] = 1;
    copy.likely[c->column] = COPIED_DEPTH;
    kw_dims dims = KW_DIM(p->depths[0]) | KW_DIM(c->column);
    kw_anchor(block, dims, &copy);
    kw_sweep sweep = {*block, dims, 1, {{c->right, KW_NONE, &copy}}};
    sweep.frame.ranges[c->column].likely = 1;
    kw_emit_sweep(&sweep);
    return copy;
}

static void sweep_with_copies(const kw_frame *batch, const kw_product *p, MlirValue scratch) {
    const kw_contraction *c = &p->contraction;
    int depth = p->depths[0];
    size_t count = batch->nest->nodes.count;
    kw_place *loads = memcpy(kw_alloc(count, sizeof *loads), batch->loads, count * sizeof *loads);
    loads[c->right].likely[depth] = 1; /* as it is for one column */
    kw_frame block = *batch;
    block.loads = loads;
    kw_scope loop = kw_open_blocks(&block, depth, kw_known(COPIED_DEPTH), 1, false);
    loads[c->right] = copy_columns(&block, p, scratch);
    sweep_dots(&block, c->column,
               kw_not(block.b, kw_is_first(block.b, block.ranges[depth], batch->ranges[depth])));
    kw_close(block.b, &loop);
    free(loads);
}

static void emit_if(const kw_frame *batch, const kw_product *p, MlirValue scratch, int few,
                    kw_predicate thin) {
    if (kw_is(thin, 0))
        return;
    kw_scope branch = kw_open_if(batch->b, thin);
    if (lies_along_depth(batch->nest, p, p->contraction.right))
        sweep_dots(batch, few, kw_known(0));
    else
        sweep_with_copies(batch, p, scratch);
    kw_close(batch->b, &branch);
}

kw_predicate kw_emit_thin_product(const kw_frame *batch, const kw_product *p, MlirValue scratch) {
    kw_builder *b = batch->b;
    const kw_contraction *c = &p->contraction;
    kw_predicate few_rows = is_thin(batch, p, c->row, KW_FEWEST_ROWS),
                 few_columns = is_thin(batch, p, c->column, c->lanes / 2);
    emit_if(batch, p, scratch, c->column, few_columns);
    emit_if(batch, p, scratch, c->row, kw_both(b, few_rows, kw_not(b, few_columns)));
    kw_predicate thin = kw_either(b, few_rows, few_columns);
    if (!kw_is(thin, 0))
        kw_emit_epilogue(batch, thin);
    return thin;
}
