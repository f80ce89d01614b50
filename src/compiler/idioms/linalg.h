/* Making a `linalg.generic` from the parts of another linalg operation. */
#ifndef KW_COMPILER_IDIOMS_LINALG_H
#define KW_COMPILER_IDIOMS_LINALG_H

#include "compiler/graph/generic.h"

#include <mlir-c/AffineExpr.h>

typedef struct kw_mapped {
    MlirValue value;
    MlirAffineMap map;
} kw_mapped;

typedef struct kw_linalg {
    KW_VEC(kw_mapped) operands;
    size_t inputs; /* the others are outputs */
} kw_linalg;

/* Whether `op` has indexing maps of a nest's few loops, an output, and a body that takes an
 * element of each operand. */
bool kw_has_plain_body(MlirOperation op);

kw_linalg kw_linalg_of(MlirOperation op);

static inline size_t kw_loop_count(const kw_linalg *linalg) {
    return mlirAffineMapGetNumDims(linalg->operands.items->map);
}

/* Builds the operation, and frees the description. `*body` is at the end of its empty body. */
MlirOperation kw_build_linalg(kw_builder *b, kw_linalg *linalg, kw_builder *body);

static inline MlirValue kw_body_argument(const kw_builder *body, size_t operand) {
    return mlirBlockGetArgument(body->block, operand);
}

MlirValue kw_build_loop_index(kw_builder *b, size_t loop);

/* The `linalg.index` operations that belong to `op`, and not to another inside it. */
kw_op_list kw_loop_indexes(MlirOperation op);

/* Erases the arithmetic in a body that nothing uses, unless it may fail. */
void kw_prune_body(MlirOperation op);

#endif
