/* Arrays that may overlap, though nothing in the source says so: two arguments, or two windows on
 * one buffer. Scheduled code assumes that they do not, and so must test that as it runs. */
#ifndef KW_COMPILER_GRAPH_OVERLAP_H
#define KW_COMPILER_GRAPH_OVERLAP_H

#include "compiler/graph/nest.h"

/* Whether the nests, as they were read, write nothing that they also see by another name. */
kw_predicate kw_build_apart(kw_builder *b, const kw_nests *nests);

#endif
