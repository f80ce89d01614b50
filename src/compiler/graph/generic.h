/* Writing `linalg.generic`, on tensors or on memrefs. */
#ifndef KW_COMPILER_GRAPH_GENERIC_H
#define KW_COMPILER_GRAPH_GENERIC_H

#include "compiler/graph/nest.h"

#include <mlir-c/AffineMap.h>

/* The loops that an index, or any of a map's indexes, depends on. */
kw_dims kw_loops_in(MlirAffineExpr index);
kw_dims kw_loops_of(MlirAffineMap map);

/* Whether the type is shaped, but no dense tensor of a rank that nests have room for. */
bool kw_is_unusual_tensor(MlirType type);

/* Whether `op` is linalg on no such tensors, whose body takes an element of each operand. */
bool kw_is_plain_linalg(MlirOperation op);

/* Whether the body of that is arithmetic that cannot fail, and does not know where it is. */
bool kw_only_computes(MlirOperation op);

/* One with no body yet, whose last operands are its outputs. Any loops that the first output
 * lacks are reductions; it then has at most KW_MAX_DIMS loops. */
MlirOperation kw_build_generic(kw_builder *b, kw_values operands, const MlirAffineMap *maps,
                               size_t outputs);

/* Gives it a body, which takes an element of each operand. */
kw_builder kw_build_in_generic(MlirOperation generic);

#endif
