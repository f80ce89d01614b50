/* Reads the program's integers as linear forms. It believes no `nsw` or `nuw` flag. */
#ifndef KW_COMPILER_CHECKS_SYMBOLIC_H
#define KW_COMPILER_CHECKS_SYMBOLIC_H

#include "compiler/checks/linear.h"

#include <mlir-c/AffineExpr.h>

/* It remembers values by address, so none that it has read may be erased while it is in use. */
typedef struct kw_symbolic {
    MlirOperation loop; /* may be null; values that do not change in it are read as single atoms */
    kw_atoms atoms;
    kw_map forms, invariance;
    int depth, shape_steps; /* limits on recursion */
} kw_symbolic;

void kw_symbolic_destroy(kw_symbolic *s);

/* The signed value of an integer; unknown if it has over 64 bits. */
kw_linear kw_symbolic_value(kw_symbolic *s, MlirValue value);

/* An affine expression's operands: `dims` dimensions and then the symbols, from `first` on. */
typedef struct kw_affine_operands {
    MlirOperation op;
    intptr_t first, dims;
} kw_affine_operands;

kw_linear kw_symbolic_affine(kw_symbolic *s, MlirAffineExpr expression, kw_affine_operands from);

/* Whether the value is from outside the loop, or from operations that may be repeated there. */
bool kw_symbolic_is_invariant(kw_symbolic *s, MlirValue value);

/* The first operand of a linalg operation, and its dimension, that `loop` indexes on its own. */
bool kw_find_loop_extent(MlirOperation linalg, intptr_t loop, MlirValue *shaped,
                         intptr_t *dimension);

#endif
