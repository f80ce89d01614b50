/* Affine expressions, and the `affine` dialect's arithmetic and control. */
#include "compiler/interpret/array.h"

#include <inttypes.h>

static int64_t floor_quotient(const kwi_instr *in, int64_t a, int64_t b) {
    if (b <= 0)
        kwi_stop(in, KW_UNDEFINED, "an affine division by %" PRId64 ", which is not positive", b);
    return a / b - (a % b < 0);
}

static int64_t modulo(const kwi_instr *in, int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)floor_quotient(in, a, b) * b);
}

int64_t kwi_evaluate(const kwi_instr *in, const kwi_expr *expr, const int64_t *inputs) {
    if (expr->kind == KWI_INPUT || expr->kind == KWI_CONSTANT)
        return expr->kind == KWI_INPUT ? inputs[expr->number] : expr->number;
    int64_t a = kwi_evaluate(in, expr->lhs, inputs), b = kwi_evaluate(in, expr->rhs, inputs);
    switch (expr->kind) {
    case KWI_ADD:
        return (int64_t)((uint64_t)a + b);
    case KWI_MUL:
        return (int64_t)((uint64_t)a * b);
    case KWI_MOD:
        return modulo(in, a, b);
    case KWI_FLOORDIV:
        return floor_quotient(in, a, b);
    default:
        return floor_quotient(in, a, b) + (modulo(in, a, b) != 0);
    }
}

void kwi_apply_map(const kwi_instr *in, const kwi_attribute *map, size_t first, int64_t *results) {
    int64_t inputs[map->inputs + 1];
    kwi_indices(in, first, map->inputs, inputs);
    for (size_t i = 0; i < map->count; i++)
        results[i] = kwi_evaluate(in, map->results[i], inputs);
}

enum { LEAST, GREATEST };

static int64_t extreme(const kwi_instr *in, const kwi_attribute *map, size_t first, int which) {
    int64_t results[map->count + 1];
    kwi_apply_map(in, map, first, results);
    for (size_t i = 1; i < map->count; i++)
        results[0] =
            which == LEAST ? KW_MIN(results[0], results[i]) : KW_MAX(results[0], results[i]);
    return results[0];
}

static void apply(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], extreme(in, in->attributes[0], 0, in->operation->variant));
}

static void for_loop(const kwi_instr *in) {
    const kwi_attribute *lower = in->attributes[0], *upper = in->attributes[1];
    kwi_run_counted_loop(in, extreme(in, lower, 0, GREATEST),
                         extreme(in, upper, lower->inputs, LEAST), in->attributes[2]->items[0]);
}

static void if_else(const kwi_instr *in) {
    const kwi_attribute *set = in->attributes[0];
    int64_t values[set->count + 1];
    kwi_apply_map(in, set, 0, values);
    bool inside = true;
    for (size_t i = 0; i < set->count; i++)
        inside &= set->items[i] ? values[i] == 0 : values[i] >= 0;
    kwi_run_for_results(in, !inside);
}

/* A basis may leave out its first size, which nothing needs. */
static void read_basis(const kwi_instr *in, size_t first, size_t rank, int64_t *basis) {
    kwi_mixed(in, in->attributes[0], &first, basis + rank - in->attributes[0]->count);
}

static void delinearize(const kwi_instr *in) {
    KWI_INDEX(basis, in->result_count);
    read_basis(in, 1, in->result_count, basis);
    int64_t rest = kwi_index(in, 0);
    for (size_t i = in->result_count; i-- > 1; rest = floor_quotient(in, rest, basis[i]))
        kwi_set_integer(in, in->results[i], modulo(in, rest, basis[i]));
    kwi_set_integer(in, in->results[0], rest);
}

static void linearize(const kwi_instr *in) {
    size_t rank = in->attributes[1]->items[0];
    KWI_INDEX(basis, rank);
    read_basis(in, rank, rank, basis);
    uint64_t linear = 0;
    for (size_t i = 0; i < rank; i++)
        linear = linear * basis[i] + kwi_index(in, i);
    kwi_set_integer(in, in->results[0], linear);
}

const kwi_operation kwi_affine_operations[] = {
    {"affine.apply", apply, "map"},
    {"affine.min", apply, "map", .variant = LEAST},
    {"affine.max", apply, "map", .variant = GREATEST},
    {"affine.for", for_loop, "lowerBoundMap upperBoundMap step"},
    {"affine.if", if_else, "condition"},
    {"affine.yield", kwi_do_nothing},
    {"affine.delinearize_index", delinearize, "static_basis"},
    {"affine.linearize_index", linearize, "static_basis operandSegmentSizes"},
    {0},
};
