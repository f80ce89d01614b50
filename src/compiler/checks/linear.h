/* Integers as linear forms: a constant plus multiples of atoms, which stand for whatever is not
 * linear. A form is a mathematical integer and never wraps; where the program's arithmetic may, a
 * WRAPPED atom says so. */
#ifndef KW_COMPILER_CHECKS_LINEAR_H
#define KW_COMPILER_CHECKS_LINEAR_H

#include "base/arena.h"
#include "compiler/ir/inspect.h"
#include "compiler/ir/map.h"

__extension__ typedef __int128 kw_int128;

typedef struct kw_interval {
    kw_int128 least, most;
} kw_interval;

enum { KW_MAX_TERMS = 8 };

typedef struct kw_linear {
    kw_int128 constant;
    bool unknown; /* it grew too large to hold, or could not be found */
    int count;
    struct kw_linear_term {
        const struct kw_atom *atom;
        int64_t factor;
    } terms[KW_MAX_TERMS]; /* oldest atom first */
} kw_linear;

/* Each meaning holds only where its proviso does. The atom's range holds always. */
typedef enum kw_atom_kind {
    KW_ATOM_VALUE,     /* `value`, taken as signed */
    KW_ATOM_SIZE,      /* the size of `dimension` of `value` */
    KW_ATOM_INDUCTION, /* from x to y, if neither of `provisos` is negative */
    KW_ATOM_WRAPPED,   /* x, if that is within the range */
    KW_ATOM_MIN,
    KW_ATOM_MAX,
    KW_ATOM_SELECT,    /* x where `value` is true, or else y */
    KW_ATOM_PRODUCT,   /* x times y, if that is within the range */
    KW_ATOM_QUOTIENT,  /* x over y, rounded down, if y is positive */
    KW_ATOM_REMAINDER, /* something from 0 to y - 1, if y is positive */
    KW_ATOM_POWER,     /* 2 to the power x, if x is from 0 to y */
} kw_atom_kind;

typedef struct kw_atom {
    kw_atom_kind kind;
    kw_interval range;
    MlirValue value;
    intptr_t dimension;
    kw_linear x, y;
    kw_linear provisos[2]; /* of any kind: forms that must not be negative */
    bool invariant;        /* it can be computed before the loop that is being analysed */
    size_t age;            /* greater than that of every atom in its forms */
} kw_atom;

/* Holds each distinct atom once, so that equal atoms are the same pointer. */
typedef struct kw_atoms {
    kw_arena arena;
    kw_map by_hash;
    size_t count;
} kw_atoms;

void kw_atoms_destroy(kw_atoms *atoms);

#define KW_LINEAR_UNKNOWN ((kw_linear){.unknown = true})

kw_linear kw_linear_constant(kw_int128 constant);
kw_linear kw_linear_atom(kw_atoms *atoms, const kw_atom *atom);

/* x + factor * y. */
kw_linear kw_linear_add(kw_linear x, kw_int128 factor, kw_linear y);
kw_linear kw_linear_scale(kw_int128 factor, kw_linear x);
kw_linear kw_linear_offset(kw_linear x, kw_int128 constant);

static inline bool kw_linear_is_constant(kw_linear x) {
    return !x.unknown && x.count == 0;
}

/* Whether they differ by a constant at most. */
bool kw_linear_same_terms(const kw_linear *x, const kw_linear *y);

/* What the atoms' ranges allow. */
kw_interval kw_linear_range(kw_linear x);

static inline bool kw_linear_is_natural(kw_linear x) {
    return kw_linear_range(x).least >= 0;
}

static inline bool kw_interval_within(kw_interval inner, kw_interval outer) {
    return inner.least >= outer.least && inner.most <= outer.most;
}

/* `y` is positive. */
static inline kw_int128 kw_floor_divide(kw_int128 x, kw_int128 y) {
    return x / y - (x % y < 0);
}

/* These fold where they can, and else make an atom. A product outside `window` wraps. */
kw_linear kw_linear_min(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant);
kw_linear kw_linear_max(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant);
kw_linear kw_linear_product(kw_atoms *atoms, kw_linear x, kw_linear y, kw_interval window,
                            bool invariant);
kw_linear kw_linear_quotient(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant);
kw_linear kw_linear_power(kw_atoms *atoms, kw_linear x, int most, bool invariant);

#endif
