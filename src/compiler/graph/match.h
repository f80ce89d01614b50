/* Finding a nest's patterns: its contraction, argmax or window, and its reductions' combiners. They
 * are kept in the nest, so only what makes or changes a nest matches it. */
#ifndef KW_COMPILER_GRAPH_MATCH_H
#define KW_COMPILER_GRAPH_MATCH_H

#include "compiler/graph/nest.h"

enum {
    KW_FEWEST_ROWS = 4,
    KW_LONG_K = 64, /* enough to repay joining the lanes of a dot product */
};

void kw_match(kw_nest *nest);

/* Whether the nest is a contraction, for a plan that makes dot products of any whose rows have up
 * to `narrow_bytes`. */
static inline bool kw_is_gemm(const kw_nest *nest, int narrow_bytes) {
    const kw_contraction *c = &nest->contraction;
    return c->found && (!c->row_bytes || c->row_bytes > narrow_bytes);
}

/* For a combiner that is not idempotent. */
MlirAttribute kw_identity(const kw_combiner *combiner, MlirType type);

#endif
