#include "compiler/checks/linear.h"

/* With these, and atoms no larger than a constant, no sum of terms overflows 128 bits. */
#define LARGEST_FACTOR ((kw_int128)1 << 36)
#define LARGEST_CONSTANT ((kw_int128)1 << 84)

static kw_int128 magnitude(kw_int128 x) {
    return x < 0 ? -x : x;
}

void kw_atoms_destroy(kw_atoms *atoms) {
    kw_arena_destroy(&atoms->arena);
    kw_map_destroy(&atoms->by_hash);
}

kw_linear kw_linear_constant(kw_int128 constant) {
    return magnitude(constant) > LARGEST_CONSTANT ? KW_LINEAR_UNKNOWN : (kw_linear){constant};
}

bool kw_linear_same_terms(const kw_linear *x, const kw_linear *y) {
    return !x->unknown && !y->unknown && x->count == y->count &&
           memcmp(x->terms, y->terms, x->count * sizeof *x->terms) == 0;
}

static bool same_form(const kw_linear *x, const kw_linear *y) {
    return x->constant == y->constant && kw_linear_same_terms(x, y);
}

static bool same_atom(const kw_atom *a, const kw_atom *b) {
    return a->kind == b->kind && a->value.ptr == b->value.ptr && a->dimension == b->dimension &&
           a->invariant == b->invariant && a->range.least == b->range.least &&
           a->range.most == b->range.most && same_form(&a->x, &b->x) && same_form(&a->y, &b->y) &&
           same_form(&a->provisos[0], &b->provisos[0]) &&
           same_form(&a->provisos[1], &b->provisos[1]);
}

static uintptr_t mix(uintptr_t hash, uintptr_t word) {
    return (hash ^ word) * 0x9e3779b97f4a7c15 + 1;
}

static uintptr_t mix_form(uintptr_t hash, const kw_linear *x) {
    for (int i = 0; i < x->count; i++)
        hash = mix(mix(hash, x->terms[i].atom->age), x->terms[i].factor);
    return mix(hash, (uintptr_t)x->constant);
}

kw_linear kw_linear_atom(kw_atoms *atoms, const kw_atom *atom) {
    if (atom->x.unknown || atom->y.unknown || atom->provisos[0].unknown ||
        atom->provisos[1].unknown || magnitude(atom->range.least) > LARGEST_CONSTANT ||
        magnitude(atom->range.most) > LARGEST_CONSTANT)
        return KW_LINEAR_UNKNOWN;
    uintptr_t hash = mix(mix(atom->kind, (uintptr_t)atom->value.ptr), atom->dimension);
    hash = mix_form(mix_form(hash, &atom->x), &atom->y);
    kw_atom *held;
    while ((held = kw_map_get(&atoms->by_hash, (void *)(hash | 1))) && !same_atom(held, atom))
        hash = mix(hash, 1);
    if (!held) {
        held = kw_arena_copy(&atoms->arena, atom, 1, sizeof *atom);
        held->age = ++atoms->count;
        kw_map_put(&atoms->by_hash, (void *)(hash | 1), held);
    }
    return (kw_linear){.count = 1, .terms = {{held, 1}}};
}

kw_linear kw_linear_add(kw_linear x, kw_int128 factor, kw_linear y) {
    kw_int128 scaled;
    if (x.unknown || y.unknown || (y.count && magnitude(factor) > LARGEST_FACTOR) ||
        __builtin_mul_overflow(factor, y.constant, &scaled) || magnitude(scaled) > LARGEST_CONSTANT)
        return KW_LINEAR_UNKNOWN;
    kw_linear sum = kw_linear_constant(x.constant + scaled);
    for (int i = 0, j = 0; i < x.count || j < y.count;) {
        bool left = j == y.count || (i < x.count && x.terms[i].atom->age <= y.terms[j].atom->age);
        const kw_atom *atom = left ? x.terms[i].atom : y.terms[j].atom;
        kw_int128 total = left ? x.terms[i++].factor : 0;
        if (j < y.count && y.terms[j].atom == atom)
            total += factor * y.terms[j++].factor;
        if (total && (sum.count == KW_MAX_TERMS || magnitude(total) > LARGEST_FACTOR))
            return KW_LINEAR_UNKNOWN;
        if (total)
            sum.terms[sum.count++] = (struct kw_linear_term){atom, (int64_t)total};
    }
    return sum;
}

kw_linear kw_linear_scale(kw_int128 factor, kw_linear x) {
    return kw_linear_add((kw_linear){0}, factor, x);
}

kw_linear kw_linear_offset(kw_linear x, kw_int128 constant) {
    return kw_linear_add(x, 1, kw_linear_constant(constant));
}

kw_interval kw_linear_range(kw_linear x) {
    if (x.unknown)
        return (kw_interval){-((kw_int128)1 << 125), (kw_int128)1 << 125};
    kw_interval range = {x.constant, x.constant};
    for (int i = 0; i < x.count; i++) {
        kw_int128 one = x.terms[i].factor * x.terms[i].atom->range.least,
                  other = x.terms[i].factor * x.terms[i].atom->range.most;
        range.least += KW_MIN(one, other);
        range.most += KW_MAX(one, other);
    }
    return range;
}

static kw_linear extreme(kw_atoms *atoms, kw_atom atom) {
    bool least = atom.kind == KW_ATOM_MIN;
    kw_interval gap = kw_linear_range(kw_linear_add(atom.x, -1, atom.y));
    if (gap.most <= 0 || gap.least >= 0)
        return least == (gap.most <= 0) ? atom.x : atom.y;
    kw_interval x = kw_linear_range(atom.x), y = kw_linear_range(atom.y);
    atom.range = least ? (kw_interval){KW_MIN(x.least, y.least), KW_MIN(x.most, y.most)}
                       : (kw_interval){KW_MAX(x.least, y.least), KW_MAX(x.most, y.most)};
    return kw_linear_atom(atoms, &atom);
}

kw_linear kw_linear_min(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant) {
    return extreme(atoms, (kw_atom){KW_ATOM_MIN, .x = x, .y = y, .invariant = invariant});
}

kw_linear kw_linear_max(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant) {
    return extreme(atoms, (kw_atom){KW_ATOM_MAX, .x = x, .y = y, .invariant = invariant});
}

kw_linear kw_linear_product(kw_atoms *atoms, kw_linear x, kw_linear y, kw_interval window,
                            bool invariant) {
    if (kw_linear_is_constant(x))
        return kw_linear_scale(x.constant, y);
    if (kw_linear_is_constant(y))
        return kw_linear_scale(y.constant, x);
    kw_interval a = kw_linear_range(x), b = kw_linear_range(y), range = {window.most, window.least};
    bool wraps = false;
    for (int corner = 0; corner < 4; corner++) {
        kw_int128 product;
        wraps |= __builtin_mul_overflow(corner & 1 ? a.most : a.least,
                                        corner & 2 ? b.most : b.least, &product);
        range = (kw_interval){KW_MIN(range.least, product), KW_MAX(range.most, product)};
    }
    if (wraps || !kw_interval_within(range, window))
        range = window;
    return kw_linear_atom(
        atoms, &(kw_atom){KW_ATOM_PRODUCT, range, .x = x, .y = y, .invariant = invariant});
}

kw_linear kw_linear_quotient(kw_atoms *atoms, kw_linear x, kw_linear y, bool invariant) {
    bool divides = kw_linear_is_constant(y) && y.constant > 0 && !x.unknown;
    for (int i = 0; divides && i < x.count; i++)
        divides = x.terms[i].factor % y.constant == 0;
    if (divides) {
        for (int i = 0; i < x.count; i++)
            x.terms[i].factor /= (int64_t)y.constant;
        x.constant = kw_floor_divide(x.constant, y.constant);
        return x;
    }
    kw_interval a = kw_linear_range(x), b = kw_linear_range(y), range = {INT64_MIN, INT64_MAX};
    if (b.least > 0)
        range = (kw_interval){kw_floor_divide(a.least, a.least < 0 ? b.least : b.most),
                              kw_floor_divide(a.most, a.most < 0 ? b.most : b.least)};
    return kw_linear_atom(
        atoms, &(kw_atom){KW_ATOM_QUOTIENT, range, .x = x, .y = y, .invariant = invariant});
}

kw_linear kw_linear_power(kw_atoms *atoms, kw_linear x, int most, bool invariant) {
    kw_interval exponents = kw_linear_range(x), range = {INT64_MIN, INT64_MAX};
    if (kw_interval_within(exponents, (kw_interval){0, most}))
        range = (kw_interval){(kw_int128)1 << exponents.least, (kw_int128)1 << exponents.most};
    if (range.least == range.most)
        return kw_linear_constant(range.least);
    return kw_linear_atom(atoms, &(kw_atom){KW_ATOM_POWER, range, .x = x,
                                            .y = kw_linear_constant(most), .invariant = invariant});
}
