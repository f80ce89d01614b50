/* A goal is a linear form that must not be negative. Its newest atom is replaced by a bound on that
 * atom, which holds only older ones, until a constant is left, or a form that is invariant in the
 * loop. Replacing in this order keeps what atoms have in common: with `j < i`, `i - j` is at least
 * 1, whatever `i` is. */
#include "compiler/checks/prover.h"

#include "compiler/ir/require.h"

#include <mlir-c/IntegerSet.h>

enum {
    MOST_STEPS = 400,
    MOST_FACTS = 48,
    LOOKBACK = 12, /* earlier requirements, in each block */
};

/* What a guard may multiply, divide or raise, so that it cannot overflow 128 bits. */
static const kw_interval operand_window = {-((kw_int128)1 << 40), (kw_int128)1 << 40},
                         product_window = {-((kw_int128)1 << 80), (kw_int128)1 << 80};

/* `left` is equal, unequal, or at most `right` less `gap`. */
typedef struct comparison {
    enum { EQUAL, UNEQUAL, SIGNED, UNSIGNED } kind;
    kw_linear left, right;
    int gap;
} comparison;

static kw_linear lower_bound(kw_prover *p, kw_linear x, bool is_goal);
static void assume(kw_prover *p, MlirValue condition, bool expected);

void kw_prover_destroy(kw_prover *p) {
    kw_symbolic_destroy(&p->symbolic);
    kw_map_destroy(&p->requirements);
    kw_vec_destroy(&p->facts);
    kw_vec_destroy(&p->guards);
}

static bool has_loop(const kw_prover *p) {
    return p->symbolic.loop.ptr;
}

static kw_linear upper_bound(kw_prover *p, kw_linear x) {
    return kw_linear_scale(-1, lower_bound(p, kw_linear_scale(-1, x), false));
}

static bool is_natural(kw_prover *p, kw_linear x) {
    if (kw_linear_range(x).least >= 0)
        return true;
    size_t guards = p->guards.count;
    kw_linear least = lower_bound(p, x, true);
    kw_interval range = kw_linear_range(least);
    if (least.unknown || (has_loop(p) ? range.most : range.least) < 0) {
        p->guards.count = guards;
        return false;
    }
    if (range.least < 0)
        kw_vec_push(&p->guards, least);
    return true;
}

static bool is_within(kw_prover *p, kw_linear x, kw_interval window) {
    return is_natural(p, kw_linear_offset(x, -window.least)) &&
           is_natural(p, kw_linear_add(kw_linear_constant(window.most), -1, x));
}

/* An invariant form, as an operand of a guard's nonlinear arithmetic. */
static kw_linear confine(kw_prover *p, kw_linear x, kw_interval window) {
    if (kw_interval_within(kw_linear_range(x), window))
        return x;
    if (!is_within(p, x, window))
        return KW_LINEAR_UNKNOWN;
    return kw_linear_atom(&p->symbolic.atoms,
                          &(kw_atom){KW_ATOM_WRAPPED, window, .x = x, .invariant = true});
}

static kw_linear bound_of(kw_prover *p, kw_linear x, bool lower, kw_interval window) {
    return confine(p, lower ? lower_bound(p, x, false) : upper_bound(p, x), window);
}

/* Two operands that both change in the loop are often related, as `k < 2^s` is to `2^(n - s)`. A
 * guard that took each at its worst would then always fail, where one at an inner loop holds. */
static bool is_too_coarse(const kw_prover *p, const kw_linear ends[2]) {
    return has_loop(p) &&
           !(kw_linear_same_terms(&ends[0], &ends[1]) && ends[0].constant == ends[1].constant);
}

static kw_linear bound_product(kw_prover *p, const kw_atom *atom, bool lower) {
    kw_atoms *atoms = &p->symbolic.atoms;
    kw_linear x[2], y[2], least, most;
    for (int i = 0; i < 2; i++) {
        x[i] = bound_of(p, atom->x, i, operand_window);
        y[i] = bound_of(p, atom->y, i, operand_window);
    }
    if (is_too_coarse(p, x) && is_too_coarse(p, y))
        return KW_LINEAR_UNKNOWN;
    for (int i = 0; i < 4; i++) {
        kw_linear corner = kw_linear_product(atoms, x[i / 2], y[i % 2], product_window, true);
        least = i ? kw_linear_min(atoms, least, corner, true) : corner;
        most = i ? kw_linear_max(atoms, most, corner, true) : corner;
    }
    /* A range that is narrower than any type's shows that it cannot wrap. */
    kw_interval range = atom->range;
    bool may_wrap = range.least == -range.most - 1 && !(range.most & (range.most + 1));
    if (may_wrap && !(is_within(p, least, range) && is_within(p, most, range)))
        return KW_LINEAR_UNKNOWN;
    return lower ? least : most;
}

static kw_linear bound_quotient(kw_prover *p, const kw_atom *atom, bool lower) {
    kw_atoms *atoms = &p->symbolic.atoms;
    kw_linear x = bound_of(p, atom->x, lower, operand_window), y[2], ends[2];
    for (int i = 0; i < 2; i++) {
        y[i] = bound_of(p, atom->y, i, (kw_interval){1, operand_window.most});
        ends[i] = kw_linear_quotient(atoms, x, y[i], true);
    }
    if (is_too_coarse(p, y))
        return KW_LINEAR_UNKNOWN;
    return (lower ? kw_linear_min : kw_linear_max)(atoms, ends[0], ends[1], true);
}

/* The search for a lower bound of `rest + factor * atom`. */
typedef struct search {
    kw_prover *p;
    kw_linear rest;
    const kw_atom *atom;
    int64_t factor;
    bool is_goal; /* any bound that is not negative will do */
    kw_linear best;
} search;

static bool is_done(const search *s) {
    return s->is_goal && kw_linear_range(s->best).least >= 0;
}

static void offer(search *s, kw_linear bound) {
    if (!bound.unknown)
        s->best =
            s->best.unknown ? bound : kw_linear_max(&s->p->symbolic.atoms, s->best, bound, true);
}

/* The bound that results from putting `bound` in the atom's place. */
static kw_linear substitute(search *s, kw_linear bound) {
    if (is_done(s))
        return KW_LINEAR_UNKNOWN;
    return lower_bound(s->p, kw_linear_add(s->rest, s->factor, bound), s->is_goal);
}

static kw_linear substitute_if(search *s, kw_linear bound, bool expected) {
    size_t facts = s->p->facts.count;
    if (s->atom->kind == KW_ATOM_SELECT)
        assume(s->p, s->atom->value, expected);
    kw_linear result = substitute(s, bound);
    s->p->facts.count = facts;
    return result;
}

/* For an atom that is one of x and y. */
static void try_both(search *s) {
    kw_linear first = substitute_if(s, s->atom->x, true);
    if (!first.unknown)
        offer(s, kw_linear_min(&s->p->symbolic.atoms, first, substitute_if(s, s->atom->y, false),
                               true));
}

static void try_quotient(search *s, bool lower) {
    const kw_atom *atom = s->atom;
    kw_int128 divisor = atom->y.constant;
    if (kw_linear_is_constant(atom->y) && divisor > 0 && s->factor % divisor == 0) {
        kw_linear multiple = kw_linear_offset(atom->x, lower ? 1 - divisor : 0);
        offer(s,
              lower_bound(s->p, kw_linear_add(s->rest, s->factor / divisor, multiple), s->is_goal));
    } else if (!has_loop(s->p) && !lower && is_natural(s->p, kw_linear_offset(atom->y, -1)) &&
               is_natural(s->p, atom->x)) {
        offer(s, substitute(s, atom->x));
    }
    if (!is_done(s))
        offer(s, substitute(s, bound_quotient(s->p, atom, lower)));
}

static void try_definition(search *s) {
    kw_prover *p = s->p;
    const kw_atom *atom = s->atom;
    bool lower = s->factor > 0;
    if (!is_natural(p, atom->provisos[0]) || !is_natural(p, atom->provisos[1]))
        return;
    switch (atom->kind) {
    case KW_ATOM_VALUE:
    case KW_ATOM_SIZE:
        break;
    case KW_ATOM_INDUCTION:
        offer(s, substitute(s, lower ? atom->x : atom->y));
        break;
    case KW_ATOM_WRAPPED: /* wrapping from below only raises it, and from above only lowers it */
        if (is_natural(p, lower ? kw_linear_add(kw_linear_constant(atom->range.most), -1, atom->x)
                                : kw_linear_offset(atom->x, -atom->range.least)))
            offer(s, substitute(s, atom->x));
        break;
    case KW_ATOM_MIN:
    case KW_ATOM_MAX:
        if (lower == (atom->kind == KW_ATOM_MIN)) {
            try_both(s);
        } else {
            offer(s, substitute(s, atom->x));
            offer(s, substitute(s, atom->y));
        }
        break;
    case KW_ATOM_SELECT:
        try_both(s);
        break;
    case KW_ATOM_PRODUCT:
        offer(s, substitute(s, bound_product(p, atom, lower)));
        break;
    case KW_ATOM_QUOTIENT:
        try_quotient(s, lower);
        break;
    case KW_ATOM_REMAINDER:
        if (is_natural(p, kw_linear_offset(atom->y, -1)))
            offer(s, substitute(s, lower ? (kw_linear){0} : kw_linear_offset(atom->y, -1)));
        break;
    case KW_ATOM_POWER: {
        kw_interval exponents = {0, atom->y.constant};
        if (is_within(p, atom->x, exponents))
            offer(s, substitute(s, kw_linear_power(&p->symbolic.atoms,
                                                   bound_of(p, atom->x, lower, exponents),
                                                   (int)exponents.most, true)));
        break;
    }
    }
}

/* The position of the newest atom that is not invariant, or -1. */
static int pivot_of(const kw_linear *x) {
    int i = x->count - 1;
    while (i >= 0 && x->terms[i].atom->invariant)
        i--;
    return i;
}

static void try_facts(search *s, kw_linear whole) {
    for (size_t i = 0; i < s->p->facts.count && !is_done(s); i++) {
        const kw_linear *fact = &s->p->facts.items[i];
        int pivot = pivot_of(fact);
        if (pivot < 0 || fact->terms[pivot].atom != s->atom)
            continue;
        int64_t own = fact->terms[pivot].factor;
        if (s->factor % own == 0 && s->factor / own > 0)
            offer(s,
                  lower_bound(s->p, kw_linear_add(whole, -(s->factor / own), *fact), s->is_goal));
    }
}

/* An invariant form that is never above `x`; unknown if there is no useful one. */
static kw_linear lower_bound(kw_prover *p, kw_linear x, bool is_goal) {
    int pivot = pivot_of(&x);
    if (x.unknown || pivot < 0)
        return x;
    kw_int128 least = kw_linear_range(x).least;
    if (is_goal && least >= 0)
        return (kw_linear){0};
    if (--p->steps < 0)
        return has_loop(p) ? KW_LINEAR_UNKNOWN : kw_linear_constant(least);

    struct kw_linear_term term = x.terms[pivot];
    kw_linear rest = kw_linear_add(x, -1, (kw_linear){.count = 1, .terms = {term}});
    search s = {p, rest, term.atom, term.factor, is_goal, KW_LINEAR_UNKNOWN};
    p->loose |= term.atom->kind == KW_ATOM_SELECT || term.atom->kind == KW_ATOM_REMAINDER;
    try_facts(&s, x);
    if (!is_done(&s))
        try_definition(&s);
    kw_int128 end = term.factor > 0 ? term.atom->range.least : term.atom->range.most;
    /* An array that bytes index may well allow for all of them; one that words index, never. */
    bool likely = term.atom->kind != KW_ATOM_SIZE && end >= -UINT8_MAX && end <= UINT8_MAX;
    if (!has_loop(p) || (s.best.unknown && likely)) {
        p->loose = true;
        offer(&s, substitute(&s, kw_linear_constant(end)));
    }
    return s.best;
}

static bool read_comparison(kw_prover *p, MlirOperation op, bool expected, comparison *c) {
    static const kw_cmpi_predicate opposites[] = {KW_NE,  KW_EQ,  KW_SGE, KW_SGT, KW_SLE,
                                                  KW_SLT, KW_UGE, KW_UGT, KW_ULE, KW_ULT};
    if (!kw_op_is(op, "arith.cmpi"))
        return false;
    kw_cmpi_predicate which = kw_cmpi_predicate_of(op);
    which = expected ? which : opposites[which];
    bool swapped = which == KW_SGT || which == KW_SGE || which == KW_UGT || which == KW_UGE;
    c->kind = which == KW_EQ   ? EQUAL
              : which == KW_NE ? UNEQUAL
              : which < KW_ULT ? SIGNED
                               : UNSIGNED;
    c->gap = which == KW_SLT || which == KW_SGT || which == KW_ULT || which == KW_UGT;
    c->left = kw_symbolic_value(&p->symbolic, kw_operand(op, swapped));
    c->right = kw_symbolic_value(&p->symbolic, kw_operand(op, !swapped));
    return !c->left.unknown && !c->right.unknown;
}

static kw_linear excess(kw_linear x, kw_linear y, int gap) {
    return kw_linear_offset(kw_linear_add(x, -1, y), -gap);
}

static void add_fact(kw_prover *p, kw_linear fact) {
    if (!fact.unknown && p->facts.count < MOST_FACTS && kw_linear_range(fact).least < 0)
        kw_vec_push(&p->facts, fact);
}

/* A fact must not cost a guard that the program has no reason to meet. */
static bool is_natural_unguarded(kw_prover *p, kw_linear x) {
    size_t guards = p->guards.count;
    kw_linear least = lower_bound(p, x, true);
    if (kw_linear_range(least).least >= 0)
        return true;
    p->guards.count = guards;
    return false;
}

static void assume_comparison(kw_prover *p, const comparison *c) {
    if (c->kind == UNEQUAL) {
        if (is_natural_unguarded(p, excess(c->left, c->right, 0)))
            add_fact(p, excess(c->left, c->right, 1));
        else if (is_natural_unguarded(p, excess(c->right, c->left, 0)))
            add_fact(p, excess(c->right, c->left, 1));
        return;
    }
    if (c->kind == UNSIGNED && !is_natural(p, c->right))
        return;
    add_fact(p, excess(c->right, c->left, c->gap));
    if (c->kind != SIGNED)
        add_fact(p, c->kind == EQUAL ? excess(c->left, c->right, 0) : c->left);
}

static bool is_negation(MlirOperation op) {
    int64_t flips;
    return kw_op_is(op, "arith.xori") && kw_constant_int(kw_operand(op, 1), &flips) && flips;
}

static void assume(kw_prover *p, MlirValue condition, bool expected) {
    MlirOperation op = kw_definer(condition);
    comparison c;
    if (--p->steps < 0)
        return;
    if (is_negation(op)) {
        assume(p, kw_operand(op, 0), !expected);
    } else if (kw_op_is(op, expected ? "arith.andi" : "arith.ori")) {
        assume(p, kw_operand(op, 0), expected);
        assume(p, kw_operand(op, 1), expected);
    } else if (read_comparison(p, op, expected, &c)) {
        assume_comparison(p, &c);
    }
}

static void assume_affine_set(kw_prover *p, MlirOperation branch, bool expected) {
    MlirIntegerSet set = mlirIntegerSetAttrGetValue(kw_attribute(branch, "condition"));
    kw_affine_operands from = {branch, 0, mlirIntegerSetGetNumDims(set)};
    intptr_t count = mlirIntegerSetGetNumConstraints(set);
    for (intptr_t i = 0; i < count && (expected || count == 1); i++) {
        kw_linear x = kw_symbolic_affine(&p->symbolic, mlirIntegerSetGetConstraint(set, i), from);
        if (mlirIntegerSetIsConstraintEq(set, i))
            assume_comparison(p, &(comparison){expected ? EQUAL : UNEQUAL, x});
        else
            add_fact(p, expected ? x : excess((kw_linear){0}, x, 1));
    }
}

typedef struct requirement {
    MlirValue condition;
    const struct requirement *earlier;
} requirement;

void kw_prover_note_requirement(kw_prover *p, MlirValue condition, MlirBlock block) {
    /* The schedules reorder what is, or will become, a linalg body. */
    if (kw_op_is(mlirBlockGetParentOperation(block), "linalg. tensor."))
        return;
    requirement noted = {condition, kw_map_get(&p->requirements, block.ptr)};
    kw_map_put(&p->requirements, block.ptr,
               kw_arena_copy(&p->symbolic.atoms.arena, &noted, 1, sizeof noted));
}

static void assume_surroundings(kw_prover *p, MlirBlock block) {
    for (;;) {
        const requirement *r = kw_map_get(&p->requirements, block.ptr);
        for (int i = 0; r && i < LOOKBACK; i++, r = r->earlier)
            assume(p, r->condition, true);
        MlirOperation holder = mlirBlockGetParentOperation(block);
        if (holder.ptr == p->symbolic.loop.ptr || !kw_op_is(holder, "scf. affine. linalg. tensor."))
            return;
        if (kw_op_is(holder, "scf.if"))
            assume(p, kw_operand(holder, 0), block.ptr == kw_body(holder).ptr);
        else if (kw_op_is(holder, "affine.if"))
            assume_affine_set(p, holder, block.ptr == kw_body(holder).ptr);
        block = mlirOperationGetBlock(holder);
    }
}

static bool prove_comparison(kw_prover *p, const comparison *c) {
    if (c->kind == UNEQUAL)
        return is_natural_unguarded(p, excess(c->left, c->right, 1)) ||
               is_natural_unguarded(p, excess(c->right, c->left, 1));
    return is_natural(p, excess(c->right, c->left, c->gap)) &&
           (c->kind == SIGNED ||
            is_natural(p, c->kind == EQUAL ? excess(c->left, c->right, 0) : c->left));
}

static bool prove(kw_prover *p, MlirValue condition, bool expected);

/* That one operand of `op` is `expected`, wherever the other is not. */
static bool prove_either(kw_prover *p, MlirOperation op, bool expected, intptr_t side) {
    size_t facts = p->facts.count, guards = p->guards.count;
    p->loose = true;
    assume(p, kw_operand(op, !side), !expected);
    bool proved = prove(p, kw_operand(op, side), expected);
    p->facts.count = facts;
    p->guards.count = proved ? p->guards.count : guards;
    return proved;
}

static bool prove(kw_prover *p, MlirValue condition, bool expected) {
    MlirOperation op = kw_definer(condition);
    int64_t constant;
    comparison c;
    if (kw_constant_int(condition, &constant))
        return (constant != 0) == expected;
    if (--p->steps < 0)
        return false;
    if (kw_symbolic_is_invariant(&p->symbolic, condition)) {
        kw_linear bit = kw_symbolic_value(&p->symbolic, condition); /* true is -1 */
        return is_natural(p, expected ? excess((kw_linear){0}, bit, 1) : bit);
    }
    if (is_negation(op))
        return prove(p, kw_operand(op, 0), !expected);
    if (kw_op_is(op, expected ? "arith.andi" : "arith.ori"))
        return prove(p, kw_operand(op, 0), expected) && prove(p, kw_operand(op, 1), expected);
    /* The second operand is the exception, on which a guard should not count. */
    if (kw_op_is(op, "arith.andi arith.ori"))
        return prove_either(p, op, expected, 0) ||
               (!has_loop(p) && prove_either(p, op, expected, 1));
    return read_comparison(p, op, expected, &c) && prove_comparison(p, &c);
}

bool kw_prove(kw_prover *p, MlirValue condition, MlirBlock block) {
    size_t guards = p->guards.count;
    p->facts.count = 0;
    p->loose = false;
    p->steps = MOST_STEPS;
    if (!has_loop(p) && prove(p, condition, true))
        return true;
    p->steps = MOST_STEPS;
    assume_surroundings(p, block);
    p->steps = MOST_STEPS;
    if ((has_loop(p) || p->facts.count) && prove(p, condition, true))
        return true;
    p->guards.count = guards;
    return false;
}
