/* isl, as the analysis of loops uses it.
 *
 * Every variable is one of isl's parameters, be it a loop's counter or a value from outside. Sets
 * and formulas from different loops then combine by name. They are never changed, and last until
 * the job ends; the functions here keep their arguments. */
#ifndef KW_COMPILER_GRAPH_LOOPS_POLYHEDRA_H
#define KW_COMPILER_GRAPH_LOOPS_POLYHEDRA_H

#include <isl/aff.h>
#include <isl/id.h>
#include <isl/map.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <stdbool.h>
#include <stdint.h>

/* Another reference, for a function of isl's that takes its argument. */
#define KW_SHARE(x)                                                                                \
    _Generic((x),                                                                                  \
        isl_aff *: isl_aff_copy,                                                                   \
        isl_id *: isl_id_copy,                                                                     \
        isl_map *: isl_map_copy,                                                                   \
        isl_multi_id *: isl_multi_id_copy,                                                         \
        isl_pw_aff *: isl_pw_aff_copy,                                                             \
        isl_set *: isl_set_copy)(x)

/* Once isl has done this much for one region, every call fails and the loops stay as they are. */
isl_ctx *kw_create_isl(void);

static inline bool kw_isl_gave_up(isl_ctx *isl) {
    return isl_ctx_last_error(isl) != isl_error_none;
}

isl_set *kw_everywhere(isl_ctx *isl);
isl_set *kw_nowhere(isl_ctx *isl);
isl_set *kw_meet(isl_set *x, isl_set *y);
isl_set *kw_join(isl_set *x, isl_set *y);
isl_set *kw_without(isl_set *x, isl_set *y);

/* The values of the other variables for which this one has some value in the set. */
isl_set *kw_forget(isl_set *set, isl_id *variable);

/* False also when isl has given up. */
static inline bool kw_is_void(isl_set *set) {
    return isl_set_is_empty(set) == isl_bool_true;
}

/* Formulas: piecewise affine functions of the variables. */
isl_pw_aff *kw_formula_constant(isl_ctx *isl, int64_t number);
isl_pw_aff *kw_formula_variable(isl_id *variable);

/* x + factor * y, and x + number. */
isl_pw_aff *kw_formula_sum(isl_pw_aff *x, int64_t factor, isl_pw_aff *y);
isl_pw_aff *kw_formula_offset(isl_pw_aff *x, int64_t number);
isl_pw_aff *kw_formula_scale(isl_pw_aff *x, int64_t factor);

isl_set *kw_where_at_most(isl_pw_aff *x, isl_pw_aff *y);
isl_set *kw_where_equal(isl_pw_aff *x, isl_pw_aff *y);

/* Whether the formula has one piece, and no division. */
bool kw_is_linear(isl_pw_aff *formula);

/* These three are for linear formulas. The last puts `value` in the variable's place. */
int64_t kw_coefficient(isl_pw_aff *formula, isl_id *variable);
bool kw_is_constant_formula(isl_pw_aff *formula, int64_t *number);
isl_pw_aff *kw_substitute(isl_pw_aff *formula, isl_id *variable, isl_pw_aff *value);

/* Takes `value`. One that is no integer of a safe size makes isl give up. */
int64_t kw_small_integer(isl_val *value);

#endif
