#include "compiler/graph/loops/polyhedra.h"

#include <isl/options.h>

enum { MOST_OPERATIONS = 2500000 /* about a second */ };

isl_ctx *kw_create_isl(void) {
    isl_ctx *isl = isl_ctx_alloc();
    isl_options_set_on_error(isl, ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(isl, MOST_OPERATIONS);
    return isl;
}

isl_set *kw_everywhere(isl_ctx *isl) {
    return isl_set_universe(isl_space_unit(isl));
}

isl_set *kw_nowhere(isl_ctx *isl) {
    return isl_set_empty(isl_space_unit(isl));
}

isl_set *kw_meet(isl_set *x, isl_set *y) {
    return isl_set_intersect(KW_SHARE(x), KW_SHARE(y));
}

isl_set *kw_join(isl_set *x, isl_set *y) {
    return isl_set_coalesce(isl_set_union(KW_SHARE(x), KW_SHARE(y)));
}

isl_set *kw_without(isl_set *x, isl_set *y) {
    return isl_set_coalesce(isl_set_subtract(KW_SHARE(x), KW_SHARE(y)));
}

isl_set *kw_forget(isl_set *set, isl_id *variable) {
    return isl_set_project_out_param_id(KW_SHARE(set), KW_SHARE(variable));
}

isl_pw_aff *kw_formula_constant(isl_ctx *isl, int64_t number) {
    return isl ? isl_pw_aff_val_on_domain(kw_everywhere(isl), isl_val_int_from_si(isl, number))
               : NULL;
}

isl_pw_aff *kw_formula_variable(isl_id *variable) {
    return variable ? isl_pw_aff_param_on_domain_id(kw_everywhere(isl_id_get_ctx(variable)),
                                                    KW_SHARE(variable))
                    : NULL;
}

isl_pw_aff *kw_formula_scale(isl_pw_aff *x, int64_t factor) {
    if (!x || factor == 1)
        return KW_SHARE(x);
    return isl_pw_aff_scale_val(KW_SHARE(x), isl_val_int_from_si(isl_pw_aff_get_ctx(x), factor));
}

isl_pw_aff *kw_formula_sum(isl_pw_aff *x, int64_t factor, isl_pw_aff *y) {
    return isl_pw_aff_add(KW_SHARE(x), kw_formula_scale(y, factor));
}

isl_pw_aff *kw_formula_offset(isl_pw_aff *x, int64_t number) {
    return isl_pw_aff_add(KW_SHARE(x), kw_formula_constant(isl_pw_aff_get_ctx(x), number));
}

isl_set *kw_where_at_most(isl_pw_aff *x, isl_pw_aff *y) {
    return isl_set_coalesce(isl_pw_aff_le_set(KW_SHARE(x), KW_SHARE(y)));
}

isl_set *kw_where_equal(isl_pw_aff *x, isl_pw_aff *y) {
    return isl_pw_aff_eq_set(KW_SHARE(x), KW_SHARE(y));
}

bool kw_is_linear(isl_pw_aff *formula) {
    if (isl_pw_aff_isa_aff(formula) != isl_bool_true)
        return false;
    isl_aff *piece = isl_pw_aff_as_aff(KW_SHARE(formula));
    return isl_aff_involves_locals(piece) == isl_bool_false;
}

int64_t kw_small_integer(isl_val *value) {
    const long most = 1L << 60;
    if (!value)
        return 0;
    bool small = isl_val_is_int(value) == isl_bool_true && isl_val_cmp_si(value, most) < 0 &&
                 isl_val_cmp_si(value, -most) > 0;
    int64_t number = small ? isl_val_get_num_si(value) : 0;
    if (!small)
        isl_ctx_set_error(isl_val_get_ctx(value), isl_error_unsupported);
    isl_val_free(value);
    return number;
}

int64_t kw_coefficient(isl_pw_aff *formula, isl_id *variable) {
    isl_aff *piece = isl_pw_aff_as_aff(KW_SHARE(formula));
    isl_space *space = isl_aff_get_domain_space(piece);
    int position = isl_space_find_dim_by_id(space, isl_dim_param, variable);
    isl_space_free(space);
    return position < 0
               ? 0
               : kw_small_integer(isl_aff_get_coefficient_val(piece, isl_dim_param, position));
}

bool kw_is_constant_formula(isl_pw_aff *formula, int64_t *number) {
    if (!kw_is_linear(formula) || isl_pw_aff_is_cst(formula) != isl_bool_true)
        return false;
    *number = kw_small_integer(isl_aff_get_constant_val(isl_pw_aff_as_aff(KW_SHARE(formula))));
    return true;
}

isl_pw_aff *kw_substitute(isl_pw_aff *formula, isl_id *variable, isl_pw_aff *value) {
    int64_t factor = kw_coefficient(formula, variable);
    if (!factor)
        return formula;
    return kw_formula_sum(formula, factor,
                          kw_formula_sum(value, -1, kw_formula_variable(variable)));
}
