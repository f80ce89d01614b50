/* An integer as a constant times a few unknowns. Products wrap at 64 bits, as the program's do. */
#ifndef KW_COMPILER_SHAPES_MONOMIAL_H
#define KW_COMPILER_SHAPES_MONOMIAL_H

#include "compiler/ir/inspect.h"

enum { KW_MAX_DEGREE = 4 };

typedef struct kw_monomial {
    int64_t factor;
    int64_t degree;                             /* 0 if the factor is */
    struct kw_unknown *unknowns[KW_MAX_DEGREE]; /* oldest first, and then NULL */
} kw_monomial;

typedef struct kw_unknown {
    MlirValue value;
    intptr_t axis; /* if the value is a tensor, and this is one of its sizes; or else -1 */
    size_t age;
    int64_t least;         /* INT64_MIN if nothing is known */
    kw_monomial *found_as; /* what it has turned out to equal, in older unknowns; or NULL */
} kw_unknown;

static inline kw_monomial kw_monomial_of(int64_t constant) {
    return (kw_monomial){constant};
}

static inline bool kw_monomial_is(kw_monomial x, int64_t constant) {
    return x.degree == 0 && x.factor == constant;
}

/* The unknown that `x` is, or NULL. */
static inline kw_unknown *kw_sole_unknown(kw_monomial x) {
    return x.degree == 1 && x.factor == 1 ? x.unknowns[0] : NULL;
}

bool kw_same_unknowns(kw_monomial x, kw_monomial y);

static inline bool kw_monomials_equal(kw_monomial x, kw_monomial y) {
    return x.factor == y.factor && kw_same_unknowns(x, y);
}

/* False if the degree would be too high. */
bool kw_monomial_multiply(kw_monomial x, kw_monomial y, kw_monomial *product);

/* False unless `y` has a positive factor, and divides `x` whatever the unknowns are. */
bool kw_monomial_divide(kw_monomial x, kw_monomial y, kw_monomial *quotient);

/* The same number, without the unknowns that have since been found. */
kw_monomial kw_monomial_update(kw_monomial x);

#endif
