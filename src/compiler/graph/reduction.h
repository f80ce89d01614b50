/* Reductions whose terms may be reordered, and how several threads share one. */
#ifndef KW_COMPILER_GRAPH_REDUCTION_H
#define KW_COMPILER_GRAPH_REDUCTION_H

#include "compiler/cpu/vector/frame.h"
#include "compiler/plan/rewrite.h"

/* An operation that may join a reduction's terms in any order. */
typedef struct kw_combiner {
    const char *name;
    bool idempotent; /* any of the terms may be joined twice, so none need be an identity */
    double identity;
} kw_combiner;

/* NULL unless the output is a reduction of independent terms by such an operation. */
const kw_combiner *kw_combiner_of(const kw_nest *nest, int output);

/* For a combiner that is not idempotent. */
MlirAttribute kw_identity(const kw_combiner *combiner, MlirType type);

/* Cuts a long reduction that has few results into parts, whose results a new nest then joins.
 * The number of parts follows from the sizes, so that the threads do not change the order of the
 * terms. */
kw_rewrite kw_split_reduction;

/* For a nest that was so cut: opens a loop over the frame's parts, and narrows it to one. */
kw_scope kw_open_parts(kw_frame *frame);

#endif
