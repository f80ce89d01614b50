/* The source's integers wrap, and isl's do not. A form of 64 bits is kept only while its bounds
 * rule that out. For a narrower one, the calls in which it would wrap become invalid. */
#include "compiler/graph/loops/model.h"

#include "compiler/ir/require.h"

#include <math.h>

enum { MOST_PIECES = 6 };

#define LARGEST_FORM 0x1p56

static const kw_affine_form not_affine;

void kw_assume(kw_loop_model *model, MlirOperation op, isl_set *condition) {
    const kw_loop_scope *scope = kw_scope_of(model, op);
    isl_set *outside = kw_without(scope->points, condition);
    for (int i = scope->depth - 1; i >= 0; i--)
        outside = kw_forget(outside, scope->loops[i]->counter);
    if (isl_set_is_subset(outside, model->invalid) != isl_bool_true)
        model->invalid = kw_join(model->invalid, outside);
}

static void assume_within(kw_loop_model *model, MlirOperation op, kw_affine_form *form,
                          double least, double most) {
    isl_pw_aff *low = kw_formula_constant(model->isl, (int64_t)least);
    if (form->least < least)
        kw_assume(model, op, kw_where_at_most(low, form->formula));
    if (form->most > most)
        kw_assume(model, op,
                  kw_where_at_most(form->formula, kw_formula_constant(model->isl, (int64_t)most)));
    form->least = fmax(form->least, least);
    form->most = fmin(form->most, most);
}

static kw_affine_form add_symbol(kw_loop_model *model, MlirValue value) {
    const char *name = kw_arena_format(model->arena, "s%zu", model->symbols.count);
    isl_id *symbol = isl_id_alloc(model->isl, name, (void *)value.ptr);
    kw_vec_push(&model->symbols, symbol);
    double most = fmin(KW_LARGEST_SYMBOL, ldexp(1, (int)kw_bits_of(mlirValueGetType(value)) - 1));
    return (kw_affine_form){kw_formula_variable(symbol),
                            kw_op_is(kw_definer(value), "memref.dim") ? 0 : -most, most};
}

static kw_affine_form scale(kw_affine_form x, int64_t factor) {
    double low = x.least * (double)factor, high = x.most * (double)factor;
    return (kw_affine_form){kw_formula_scale(x.formula, factor), fmin(low, high), fmax(low, high)};
}

static kw_affine_form divide(kw_loop_model *model, MlirOperation op, kw_affine_form x,
                             int64_t divisor) {
    if (kw_op_is(op, "arith.divui arith.remui"))
        assume_within(model, op, &x, 0, LARGEST_FORM);
    isl_pw_aff *exact =
        isl_pw_aff_div(KW_SHARE(x.formula), kw_formula_constant(model->isl, divisor));
    isl_pw_aff *quotient =
        kw_op_is(op, "arith.ceildivsi") ? isl_pw_aff_ceil(exact)
        : x.least >= 0 || kw_op_is(op, "arith.floordivsi arith.shrsi")
            ? isl_pw_aff_floor(exact)
            : isl_pw_aff_tdiv_q(KW_SHARE(x.formula), kw_formula_constant(model->isl, divisor));
    double size = (double)divisor;
    if (kw_op_is(op, "arith.remsi arith.remui"))
        return (kw_affine_form){kw_formula_sum(x.formula, -divisor, quotient),
                                x.least < 0 ? 1 - size : 0, size - 1};
    return (kw_affine_form){quotient, floor(x.least / size), ceil(x.most / size)};
}

static kw_affine_form read_binary(kw_loop_model *model, MlirOperation op) {
    const kw_affine_form *x = kw_read_form(model, kw_operand(op, 0)),
                         *y = x ? kw_read_form(model, kw_operand(op, 1)) : NULL;
    if (!y)
        return not_affine;
    if (kw_op_is(op, "arith.addi arith.subi")) {
        kw_affine_form term = scale(*y, kw_op_is(op, "arith.addi") ? 1 : -1);
        return (kw_affine_form){kw_formula_sum(x->formula, 1, term.formula), x->least + term.least,
                                x->most + term.most};
    }
    if (kw_op_is(op, "arith.minsi"))
        return (kw_affine_form){isl_pw_aff_min(KW_SHARE(x->formula), KW_SHARE(y->formula)),
                                fmin(x->least, y->least), fmin(x->most, y->most)};
    if (kw_op_is(op, "arith.maxsi"))
        return (kw_affine_form){isl_pw_aff_max(KW_SHARE(x->formula), KW_SHARE(y->formula)),
                                fmax(x->least, y->least), fmax(x->most, y->most)};
    int64_t number;
    if (kw_op_is(op, "arith.muli") && kw_is_constant_formula(x->formula, &number))
        return scale(*y, number);
    if (!kw_is_constant_formula(y->formula, &number))
        return not_affine;
    if (kw_op_is(op, "arith.shli arith.shrsi")) {
        if (number < 0 || number >= KW_MIN(kw_bits_of(kw_result_type(op, 0)), 32))
            return not_affine;
        number = INT64_C(1) << number;
    }
    if (kw_op_is(op, "arith.muli arith.shli"))
        return scale(*x, number);
    return number > 0 ? divide(model, op, *x, number) : not_affine;
}

static kw_affine_form read_select(kw_loop_model *model, MlirOperation op) {
    isl_set *condition = kw_read_condition(model, kw_operand(op, 0));
    const kw_affine_form *x = condition ? kw_read_form(model, kw_operand(op, 1)) : NULL,
                         *y = x ? kw_read_form(model, kw_operand(op, 2)) : NULL;
    if (!y)
        return not_affine;
    return (kw_affine_form){isl_pw_aff_cond(isl_set_indicator_function(KW_SHARE(condition)),
                                            KW_SHARE(x->formula), KW_SHARE(y->formula)),
                            fmin(x->least, y->least), fmax(x->most, y->most)};
}

static kw_affine_form read_cast(kw_loop_model *model, MlirOperation op) {
    const kw_affine_form *operand = kw_read_form(model, kw_operand(op, 0));
    if (!operand)
        return not_affine;
    kw_affine_form form = *operand;
    if (kw_op_is(op, "arith.extui arith.index_castui"))
        assume_within(model, op, &form, 0, LARGEST_FORM);
    kw_set_attribute(op, KW_EXACT, mlirUnitAttrGet(mlirOperationGetContext(op)));
    return form;
}

static kw_affine_form read_operation(kw_loop_model *model, MlirValue value) {
    MlirOperation op = kw_definer(value);
    int64_t number;
    kw_affine_form form = not_affine;
    if (kw_constant_int(value, &number))
        form = (kw_affine_form){kw_formula_constant(model->isl, number), (double)number,
                                (double)number};
    else if (kw_op_is(op, "arith.addi arith.subi arith.muli arith.shli arith.shrsi arith.minsi "
                          "arith.maxsi arith.divsi arith.divui arith.remsi arith.remui "
                          "arith.floordivsi arith.ceildivsi"))
        form = read_binary(model, op);
    else if (kw_op_is(op, "arith.index_cast arith.index_castui arith.extsi arith.extui "
                          "arith.trunci"))
        form = read_cast(model, op);
    else if (kw_op_is(op, "arith.select"))
        form = read_select(model, op);
    if (!form.formula || form.least < -LARGEST_FORM || form.most > LARGEST_FORM)
        return not_affine;
    form.formula = isl_pw_aff_coalesce(KW_SHARE(form.formula));
    if (isl_pw_aff_n_piece(form.formula) > MOST_PIECES)
        return not_affine;
    double limit = ldexp(1, (int)kw_bits_of(mlirValueGetType(value)) - 1);
    if (limit <= LARGEST_FORM)
        assume_within(model, op, &form, -limit, fmin(limit - 1, nextafter(limit, 0)));
    return form;
}

static const kw_affine_form *remember(kw_loop_model *model, MlirValue value, kw_affine_form form) {
    kw_affine_form *kept = kw_arena_copy(model->arena, &form, 1, sizeof form);
    kw_map_put(&model->forms, value.ptr, kept);
    return kept;
}

const kw_affine_form *kw_read_form(kw_loop_model *model, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (mlirTypeIsAFloat(type) || kw_bits_of(type) == 1)
        return NULL;
    const kw_affine_form *known = kw_map_get(&model->forms, value.ptr);
    if (!known) {
        kw_affine_form form = read_operation(model, value);
        if (!form.formula && kw_is_invariant(value))
            form = add_symbol(model, value);
        known = remember(model, value, form);
    }
    return known->formula ? known : NULL;
}

static isl_set *read_comparison(kw_loop_model *model, MlirOperation op) {
    kw_cmpi_predicate predicate = kw_cmpi_predicate_of(op);
    bool mirrored = predicate == KW_SGT || predicate == KW_SGE || predicate >= KW_UGT;
    const kw_affine_form *x = kw_read_form(model, kw_operand(op, mirrored)),
                         *y = x ? kw_read_form(model, kw_operand(op, !mirrored)) : NULL;
    if (!y)
        return NULL;
    if (predicate == KW_EQ)
        return kw_where_equal(x->formula, y->formula);
    if (predicate == KW_NE)
        return isl_pw_aff_ne_set(KW_SHARE(x->formula), KW_SHARE(y->formula));
    bool strict =
        predicate == KW_SLT || predicate == KW_SGT || predicate == KW_ULT || predicate == KW_UGT;
    isl_set *below = kw_where_at_most(kw_formula_offset(x->formula, strict), y->formula);
    if (predicate < KW_ULT)
        return below;
    assume_within(model, op, &(kw_affine_form){y->formula, y->least, y->most}, 0, LARGEST_FORM);
    return kw_meet(below, kw_where_at_most(kw_formula_constant(model->isl, 0), x->formula));
}

static isl_set *read_logic(kw_loop_model *model, MlirOperation op) {
    isl_set *x = kw_read_condition(model, kw_operand(op, 0)),
            *y = x ? kw_read_condition(model, kw_operand(op, 1)) : NULL;
    if (!y)
        return NULL;
    isl_set *set = kw_op_is(op, "arith.andi")  ? kw_meet(x, y)
                   : kw_op_is(op, "arith.ori") ? kw_join(x, y)
                                               : kw_without(kw_join(x, y), kw_meet(x, y));
    return isl_set_n_basic_set(set) <= MOST_PIECES ? set : NULL;
}

isl_set *kw_read_condition(kw_loop_model *model, MlirValue value) {
    const kw_affine_form *known = kw_map_get(&model->forms, value.ptr);
    if (known)
        return known->formula ? isl_pw_aff_non_zero_set(KW_SHARE(known->formula)) : NULL;
    MlirOperation op = kw_definer(value);
    int64_t number;
    isl_set *set = NULL;
    if (kw_constant_int(value, &number))
        set = number ? kw_everywhere(model->isl) : kw_nowhere(model->isl);
    else if (kw_op_is(op, "arith.cmpi"))
        set = read_comparison(model, op);
    else if (kw_op_is(op, "arith.andi arith.ori arith.xori"))
        set = read_logic(model, op);
    if (!set && kw_is_invariant(value))
        set = isl_pw_aff_non_zero_set(add_symbol(model, value).formula);
    remember(model, value,
             (kw_affine_form){set ? isl_set_indicator_function(KW_SHARE(set)) : NULL});
    return set;
}
