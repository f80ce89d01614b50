/* Whether nests can share loops, which is the legality of every grouping of them. */
#ifndef KW_COMPILER_GRAPH_DEPENDENCE_H
#define KW_COMPILER_GRAPH_DEPENDENCE_H

#include "compiler/graph/nest.h"

typedef struct kw_dependence {
    kw_dims carried; /* along these, a point of one nest may depend on another point of the other */
    bool pointwise;  /* they meet only at the same elements of whatever either writes */
} kw_dependence;

/* Gives each of `first`'s `dims` that has no counterpart yet, but KW_NONE, the dimension of
 * `second` that runs through the same axis of some array. No two get the same. */
kw_dependence kw_align_nests(const kw_nest *first, kw_dims dims, const kw_nest *second,
                             int *counterparts);

/* Whether `writer` stores to any array that `reader` loads from. */
bool kw_overwrites_inputs(const kw_nest *writer, const kw_nest *reader);

/* overlap.c: whether the nests, as they were read, write nothing that they also see by another
 * name. */
kw_predicate kw_build_apart(kw_builder *b, const kw_nests *nests);

#endif
