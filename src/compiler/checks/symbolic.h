/* Reads the program's integers as linear forms. It believes no `nsw` or `nuw` flag. */
#ifndef KW_COMPILER_CHECKS_SYMBOLIC_H
#define KW_COMPILER_CHECKS_SYMBOLIC_H

#include "compiler/checks/linear.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

/* It remembers values by address, so none that it has read may be erased while it is in use. */
typedef struct kw_symbolic {
    MlirOperation loop; /* may be null; values that do not change in it are read as single atoms */
    kw_atoms atoms;
    kw_map forms, invariance;
    int depth;
} kw_symbolic;

void kw_symbolic_destroy(kw_symbolic *s);

/* The signed value of an integer; unknown if it has over 64 bits. */
kw_linear kw_symbolic_value(kw_symbolic *s, MlirValue value);

/* A form with the same low bits, and so one that may be out of the type's range. */
kw_linear kw_symbolic_congruent(kw_symbolic *s, MlirValue value);

kw_linear kw_symbolic_size(kw_symbolic *s, MlirValue shaped, intptr_t dimension);

/* What the value's type can hold. */
kw_interval kw_signed_range(MlirValue value);

/* An affine expression's operands: `dims` dimensions and then the symbols, from `first` on. */
typedef struct kw_affine_operands {
    MlirOperation op;
    intptr_t first, dims;
} kw_affine_operands;

kw_linear kw_symbolic_affine(kw_symbolic *s, MlirAffineExpr expression, kw_affine_operands from);

/* The least or greatest of a map's results from `begin` to `end`, or to the last if that is 0. */
kw_linear kw_symbolic_extreme(kw_symbolic *s, MlirOperation op, intptr_t first, MlirAffineMap map,
                              intptr_t begin, intptr_t end, bool least);

/* Whether the value is from outside the loop, or from operations that may be repeated there. */
bool kw_symbolic_is_invariant(kw_symbolic *s, MlirValue value);

#endif
