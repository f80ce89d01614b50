/* A GEMM that turns out to have only a few rows or columns, as dot products. */
#include "compiler/cpu/gemm/gemm.h"

static void emit_with_copies(const kw_frame *batch, const kw_gemm *g, const kw_thin_gemm *thin,
                             MlirValue scratch) {
    int k = g->k_dims[0];
    size_t count = batch->nest->nodes.count;
    kw_place *loads = memcpy(kw_alloc(count, sizeof *loads), batch->loads, count * sizeof *loads);
    loads[g->rhs].plan = &thin->source;
    kw_frame block = *batch;
    block.loads = loads;
    kw_scope loop = kw_open_blocks(&block, k, kw_known(thin->copied_k), 1, false);
    loads[g->rhs] = kw_emit_packing(block, &thin->copy, scratch);
    kw_predicate first = kw_is_first(block.b, block.ranges[k], batch->ranges[k]);
    kw_emit_vector_loop(&block, &thin->dots, kw_not(block.b, first));
    kw_close(block.b, &loop);
    free(loads);
}

kw_predicate kw_emit_thin_gemm(const kw_frame *batch, const kw_gemm *g, MlirValue scratch) {
    kw_builder *b = batch->b;
    kw_predicate done = kw_known(0);
    for (const kw_thin_gemm *thin = g->thin; thin < g->thin + KW_COUNT(g->thin); thin++) {
        kw_predicate suits = kw_is_thin(b, batch->nest, g, thin);
        if (kw_is(suits, 0))
            continue;
        kw_scope branch = kw_open_if(b, kw_both(b, suits, kw_not(b, done)));
        if (thin->copied_k)
            emit_with_copies(batch, g, thin, scratch);
        else
            kw_emit_vector_loop(batch, &thin->dots, kw_known(0));
        kw_close(b, &branch);
        done = kw_either(b, suits, done);
    }
    if (!kw_is(done, 0))
        kw_emit_epilogue(batch, &g->thin_epilogue, done);
    return done;
}
