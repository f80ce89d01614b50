/* isl's formulas and sets, as arithmetic. The bounds on symbols and on factors keep it from
 * overflowing. */
#include "compiler/cpu/loops/emit.h"

#include <isl/constraint.h>

enum { LARGEST_FACTOR = 1 << 26 };

void kw_bind_variable(kw_region_emitter *e, isl_id *variable, kw_index value) {
    kw_map_put(&e->variables, variable, kw_arena_copy(e->model->arena, &value, 1, sizeof value));
}

MlirValue kw_cast_integer(kw_builder *b, MlirValue value, MlirType type) {
    MlirType from = kw_lane_type(value), to = kw_element_of(type);
    const char *name = mlirTypeIsAIndex(from) || mlirTypeIsAIndex(to) ? "arith.index_cast"
                       : kw_bits_of(from) < kw_bits_of(to)            ? "arith.extsi"
                                                                      : "arith.trunci";
    return kw_convert(b, name, type, value);
}

static kw_index floor_divide(kw_builder *b, kw_index x, int64_t y) {
    if (y <= 1)
        return x;
    if (kw_is_known(x))
        return kw_known((x.constant - (x.constant < 0 ? y - 1 : 0)) / y);
    if (__builtin_popcountll(y) == 1)
        return (kw_index){.value = kw_with_number(b, "arith.shrsi", x.value, __builtin_ctzll(y))};
    kw_index lowered = kw_choose(b, kw_less(b, x, kw_known(0)), kw_add(b, x, kw_known(1 - y)), x);
    return (kw_index){.value = kw_with_number(b, "arith.divsi", lowered.value, y)};
}

static kw_index emit_floor(const kw_region_emitter *e, isl_aff *aff);

static kw_index emit_variable(const kw_region_emitter *e, isl_aff *aff, enum isl_dim_type kind,
                              int position) {
    if (kind == isl_dim_div)
        return emit_floor(e, isl_aff_get_div(aff, position));
    const kw_index *value = kw_map_get(
        &e->variables, isl_space_get_dim_id(isl_aff_get_domain_space(aff), kind, position));
    if (!value)
        isl_ctx_set_error(e->model->isl, isl_error_internal);
    return value ? *value : kw_known(0);
}

static kw_index emit_floor(const kw_region_emitter *e, isl_aff *aff) {
    isl_val *denominator = isl_aff_get_denominator_val(aff);
    kw_index sum = kw_known(
        kw_small_integer(isl_val_mul(isl_aff_get_constant_val(aff), isl_val_copy(denominator))));
    const enum isl_dim_type kinds[] = {isl_dim_param, isl_dim_div};
    for (size_t kind = 0; kind < KW_COUNT(kinds); kind++)
        for (int i = 0; i < isl_aff_dim(aff, kinds[kind]); i++) {
            int64_t factor = kw_small_integer(isl_val_mul(
                isl_aff_get_coefficient_val(aff, kinds[kind], i), isl_val_copy(denominator)));
            if (llabs(factor) > LARGEST_FACTOR)
                isl_ctx_set_error(e->model->isl, isl_error_unsupported);
            else if (factor)
                sum = kw_add(
                    e->b, sum,
                    kw_multiply(e->b, emit_variable(e, aff, kinds[kind], i), kw_known(factor)));
        }
    return floor_divide(e->b, sum, kw_small_integer(denominator));
}

kw_predicate kw_emit_membership(const kw_region_emitter *e, isl_set *set) {
    isl_basic_set_list *pieces = isl_set_get_basic_set_list(isl_set_compute_divs(KW_SHARE(set)));
    kw_predicate any = kw_known(0);
    for (int i = 0; i < isl_basic_set_list_size(pieces); i++) {
        isl_constraint_list *constraints =
            isl_basic_set_get_constraint_list(isl_basic_set_list_get_at(pieces, i));
        kw_predicate all = kw_known(1);
        for (int j = 0; j < isl_constraint_list_size(constraints); j++) {
            isl_constraint *constraint = isl_constraint_list_get_at(constraints, j);
            kw_index excess = emit_floor(e, isl_constraint_get_aff(constraint));
            all = kw_both(e->b, all,
                          isl_constraint_is_equality(constraint)
                              ? kw_equal(e->b, excess, kw_known(0))
                              : kw_less(e->b, kw_known(-1), excess));
        }
        any = kw_either(e->b, any, all);
    }
    return any;
}

typedef struct choice {
    const kw_region_emitter *e;
    kw_index value;
    int pieces;
} choice;

static isl_stat add_piece(isl_set *where, isl_aff *aff, void *context) {
    choice *c = context;
    kw_index value = emit_floor(c->e, aff);
    c->value =
        c->pieces++ ? kw_choose(c->e->b, kw_emit_membership(c->e, where), value, c->value) : value;
    return isl_stat_ok;
}

kw_index kw_emit_formula(const kw_region_emitter *e, isl_pw_aff *formula) {
    choice c = {e};
    isl_pw_aff_foreach_piece(formula, add_piece, &c);
    return c.value;
}

kw_index kw_emit_first(const kw_region_emitter *e, const kw_bounds *bounds) {
    kw_index first = kw_emit_formula(e, bounds->lower.items[0]);
    for (size_t i = 1; i < bounds->lower.count; i++)
        first = kw_max(e->b, first, kw_emit_formula(e, bounds->lower.items[i]));
    return first;
}

kw_index kw_emit_count(const kw_region_emitter *e, const kw_bounds *bounds) {
    kw_index span = kw_emit_formula(e, bounds->upper.items[0]);
    int64_t constant;
    if (bounds->lower.count == 1 && bounds->upper.count == 1 &&
        kw_is_constant_formula(kw_formula_sum(bounds->upper.items[0], -1, bounds->lower.items[0]),
                               &constant))
        return kw_known(constant + 1);
    for (size_t i = 1; i < bounds->upper.count; i++)
        span = kw_min(e->b, span, kw_emit_formula(e, bounds->upper.items[i]));
    return kw_add(e->b, kw_subtract(e->b, span, kw_emit_first(e, bounds)), kw_known(1));
}
