#include "compiler/ir/index.h"

#include "compiler/ir/ops.h"

static const char nowhere;

kw_index kw_dynamic(void) {
    return (kw_index){.value = {&nowhere}};
}

kw_index kw_index_from(kw_builder *b, MlirValue value) {
    int64_t constant;
    if (kw_constant_int(value, &constant))
        return kw_known(constant);
    if (mlirTypeIsAIndex(mlirValueGetType(value)))
        value = kw_convert(b, "arith.index_cast", kw_int_type(b, 64), value);
    return (kw_index){.value = value};
}

kw_index kw_ask_runtime(kw_builder *b, const char *function, unsigned bits) {
    MlirOperation call = kw_build_call(b, function, (kw_values){0}, KW_TYPES(kw_int_type(b, bits)));
    return (kw_index){.value = mlirOperationGetResult(call, 0)};
}

static MlirValue materialize(kw_builder *b, kw_index x, MlirType type) {
    return kw_is_known(x) ? kw_build_int(b, type, x.constant) : x.value;
}

MlirValue kw_value_of(kw_builder *b, kw_index x) {
    return materialize(b, x, kw_int_type(b, 64));
}

MlirValue kw_as_index(kw_builder *b, kw_index x) {
    MlirType type = mlirIndexTypeGet(b->context);
    return kw_convert(b, "arith.index_cast", type, materialize(b, x, type));
}

MlirValue kw_predicate_value(kw_builder *b, kw_predicate condition) {
    return materialize(b, condition, kw_int_type(b, 1));
}

/* `x`, in the type of the value that it is to meet. */
static MlirValue beside(kw_builder *b, kw_index x, kw_index other) {
    return kw_is_known(other) ? kw_value_of(b, x)
                              : materialize(b, x, mlirValueGetType(other.value));
}

static bool both_known(kw_index x, kw_index y) {
    return kw_is_known(x) && kw_is_known(y);
}

static bool same(kw_index x, kw_index y) {
    return x.value.ptr == y.value.ptr && x.constant == y.constant && x.value.ptr != &nowhere;
}

static kw_index apply(kw_builder *b, const char *name, kw_index x, kw_index y) {
    if (!b)
        return kw_dynamic();
    MlirValue lhs = beside(b, x, y), rhs = beside(b, y, x);
    return (kw_index){.value = kw_apply(b, name, lhs, rhs)};
}

kw_index kw_add(kw_builder *b, kw_index x, kw_index y) {
    if (both_known(x, y))
        return kw_known(x.constant + y.constant);
    return kw_is(x, 0) ? y : kw_is(y, 0) ? x : apply(b, "arith.addi", x, y);
}

kw_index kw_subtract(kw_builder *b, kw_index x, kw_index y) {
    if (both_known(x, y) || same(x, y))
        return kw_known(x.constant - y.constant);
    return kw_is(y, 0) ? x : apply(b, "arith.subi", x, y);
}

kw_index kw_multiply(kw_builder *b, kw_index x, kw_index y) {
    if (both_known(x, y) || kw_is(x, 0) || kw_is(y, 0))
        return kw_known(x.constant * y.constant);
    return kw_is(x, 1) ? y : kw_is(y, 1) ? x : apply(b, "arith.muli", x, y);
}

kw_index kw_min(kw_builder *b, kw_index x, kw_index y) {
    return both_known(x, y) ? kw_known(KW_MIN(x.constant, y.constant))
                            : apply(b, "arith.minsi", x, y);
}

kw_index kw_max(kw_builder *b, kw_index x, kw_index y) {
    return both_known(x, y) ? kw_known(KW_MAX(x.constant, y.constant))
                            : apply(b, "arith.maxsi", x, y);
}

kw_index kw_divide(kw_builder *b, kw_index x, kw_index y) {
    if (both_known(x, y) && y.constant > 0)
        return kw_known(x.constant / y.constant);
    if (kw_is(y, 1) || kw_is(x, 0))
        return x;
    kw_index quotient = apply(b, "arith.divui", x, y);
    if (b && !kw_is_known(y))
        kw_set_attribute(kw_definer(quotient.value), KW_POSITIVE_DIVISOR,
                         mlirUnitAttrGet(b->context));
    return quotient;
}

kw_index kw_divide_up(kw_builder *b, kw_index x, kw_index y) {
    return kw_divide(b, kw_add(b, x, kw_subtract(b, y, kw_known(1))), y);
}

kw_index kw_ceil_divide(kw_builder *b, kw_index x, int64_t y) {
    return kw_divide_up(b, x, kw_known(y));
}

kw_index kw_align_down(kw_builder *b, kw_index x, int64_t y) {
    return kw_multiply(b, kw_divide(b, x, kw_known(y)), kw_known(y));
}

kw_index kw_align_up(kw_builder *b, kw_index x, int64_t y) {
    return kw_align_down(b, kw_add(b, x, kw_known(y - 1)), y);
}

kw_index kw_even_piece(kw_builder *b, kw_index x, kw_index most, int64_t grain) {
    x = kw_max(b, x, kw_known(1));
    return kw_align_up(b, kw_divide_up(b, x, kw_divide_up(b, x, most)), grain);
}

static kw_predicate compare(kw_builder *b, const char *predicate, kw_index x, kw_index y) {
    if (!b)
        return kw_dynamic();
    MlirValue lhs = beside(b, x, y), rhs = beside(b, y, x);
    return (kw_predicate){.value = kw_build_compare(b, predicate, lhs, rhs)};
}

kw_predicate kw_less(kw_builder *b, kw_index x, kw_index y) {
    return both_known(x, y) || same(x, y) ? kw_known(x.constant < y.constant)
                                          : compare(b, "slt", x, y);
}

kw_predicate kw_equal(kw_builder *b, kw_index x, kw_index y) {
    return both_known(x, y) || same(x, y) ? kw_known(same(x, y)) : compare(b, "eq", x, y);
}

kw_predicate kw_both(kw_builder *b, kw_predicate x, kw_predicate y) {
    if (kw_is_known(x))
        return x.constant ? y : x;
    return kw_is_known(y) ? kw_both(b, y, x) : apply(b, "arith.andi", x, y);
}

kw_predicate kw_either(kw_builder *b, kw_predicate x, kw_predicate y) {
    if (kw_is_known(x))
        return x.constant ? x : y;
    return kw_is_known(y) ? kw_either(b, y, x) : apply(b, "arith.ori", x, y);
}

kw_index kw_choose(kw_builder *b, kw_predicate condition, kw_index yes, kw_index no) {
    if (kw_is_known(condition) || same(yes, no))
        return condition.constant ? yes : no;
    if (!b)
        return kw_dynamic();
    MlirValue first = beside(b, yes, no), second = beside(b, no, yes);
    return (kw_index){.value = kw_select(b, condition.value, first, second)};
}

kw_predicate kw_not(kw_builder *b, kw_predicate x) {
    return kw_is_known(x) ? kw_known(!x.constant) : apply(b, "arith.xori", x, kw_known(1));
}
