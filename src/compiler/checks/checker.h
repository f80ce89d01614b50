/* What the checks of accesses and views share: arithmetic on indexes, and requirements that are
 * left out where they can be proved. */
#ifndef KW_COMPILER_CHECKS_CHECKER_H
#define KW_COMPILER_CHECKS_CHECKER_H

#include "compiler/checks/prover.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

typedef struct kw_checker {
    kw_unit *unit;
    kw_map *backings; /* from a function's argument to what its callers say is behind it */
    MlirSymbolTable symbols;
    kw_prover prover;
    MlirOperation op; /* the one being checked */
    kw_builder b;     /* before it */
} kw_checker;

/* As a condition, it is left out of any `and` or `or`. */
#define KW_NO_VALUE ((MlirValue){0})

/* Arithmetic on indexes, which wraps, and folds constants. */
MlirValue kw_check_index(kw_checker *c, int64_t constant);
MlirValue kw_check_add(kw_checker *c, MlirValue x, MlirValue y);
MlirValue kw_check_offset(kw_checker *c, MlirValue x, int64_t constant);
MlirValue kw_check_multiply(kw_checker *c, MlirValue x, MlirValue y);
MlirValue kw_check_compare(kw_checker *c, MlirValue x, const char *predicate, int64_t constant);
MlirValue kw_check_or(kw_checker *c, MlirValue x, MlirValue y);
MlirValue kw_check_and(kw_checker *c, MlirValue x, MlirValue y);

/* A list of `count` null values that lasts. */
MlirValue *kw_check_list(kw_checker *c, intptr_t count);

/* The number of elements in an array, ranked or not. */
MlirValue kw_check_count(kw_checker *c, MlirValue shaped);

/* The failure's text is "OPERATION `fault`". */
void kw_require_that(kw_checker *c, MlirValue condition, const char *fault);

/* These are waived where `unless` is true. */
void kw_require_below(kw_checker *c, const char *what, MlirValue index, MlirValue size,
                      MlirValue unless);
void kw_require_index(kw_checker *c, MlirValue shaped, intptr_t dimension, MlirValue index,
                      MlirValue unless);
void kw_require_equal(kw_checker *c, const char *what, MlirValue actual, MlirValue wanted,
                      MlirValue unless);

/* Gives x times y, having required that it does not overflow. */
MlirValue kw_require_product(kw_checker *c, MlirValue x, MlirValue y);

/* The checks, each of `c->op`. */

/* accesses.c */
void kw_check_scalar_access(kw_checker *c);
void kw_check_vector_access(kw_checker *c);
void kw_check_transfer(kw_checker *c);
void kw_check_gather(kw_checker *c);
void kw_check_constant_global(kw_checker *c);

/* The indices at which a load or store that is not of a vector finds its element. */
const MlirValue *kw_access_indices(kw_checker *c, MlirOperation access, MlirValue *shaped);

/* shapes.c */
void kw_check_slice(kw_checker *c);
void kw_check_dim(kw_checker *c);
void kw_check_new_sizes(kw_checker *c);
void kw_check_expansion(kw_checker *c);
void kw_check_reshape(kw_checker *c);
void kw_check_pad(kw_checker *c);
void kw_check_concat(kw_checker *c);
void kw_check_pack(kw_checker *c);

/* layouts.c */
void kw_check_reinterpretation(kw_checker *c);
void kw_check_byte_view(kw_checker *c);
void kw_check_layout_cast(kw_checker *c);
void kw_check_collapse(kw_checker *c);
void kw_check_alignment(kw_checker *c);

/* What an element takes in memory, padding included. */
int64_t kw_element_bytes(MlirType element);

#endif
