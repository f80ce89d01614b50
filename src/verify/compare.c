#include "verify/compare.h"

#include "array/element.h"
#include "base/memory.h"

#include <math.h>

static kw_element part_of(kw_element element) {
    return element == KW_C64 ? KW_F32 : element == KW_C128 ? KW_F64 : element;
}

static kw_scalar number_in(const kw_dense *dense, int64_t number) {
    kw_scalar scalar = {part_of(dense->element), .u64 = 0};
    size_t size = kw_element_size(scalar.element);
    memcpy(&scalar.u64, dense->bytes.data + number * size, size);
    if (scalar.element == KW_BOOL)
        scalar.u64 = scalar.u64 != 0;
    return scalar;
}

kw_tolerance kw_tolerance_of(const kw_dense *dense, int64_t number) {
    kw_tolerance bound = {0};
    if (dense->bounds.size)
        memcpy(&bound, dense->bounds.data + number * sizeof bound, sizeof bound);
    return bound;
}

/* A bound for a real number that has one value. */
static kw_tolerance range_of(const kw_scalar *scalar, kw_tolerance bound) {
    double value = kw_scalar_real(scalar);
    if (bound.flags & KW_BOUND_LOOSE)
        return bound;
    return isnan(value) ? (kw_tolerance){INFINITY, -INFINITY, KW_BOUND_NAN}
                        : (kw_tolerance){value, value};
}

typedef enum match { SAME, OPEN, DIFFERENT } match;

static match match_numbers(const kw_dense *expected, const kw_dense *actual, int64_t number) {
    kw_scalar x = number_in(expected, number), y = number_in(actual, number);
    kw_tolerance a = kw_tolerance_of(expected, number), b = kw_tolerance_of(actual, number);
    if ((a.flags | b.flags) & KW_BOUND_UNKNOWN)
        return a.flags & KW_BOUND_UNKNOWN ? OPEN : DIFFERENT;
    bool is_loose = (a.flags | b.flags) & KW_BOUND_LOOSE;
    if (kw_elements[x.element].family != KW_REAL)
        return is_loose ? OPEN : x.u64 == y.u64 ? SAME : DIFFERENT;
    a = range_of(&x, a);
    b = range_of(&y, b);
    if (a.low == -INFINITY && a.high == INFINITY && a.flags & KW_BOUND_NAN)
        return OPEN;
    if (a.flags & b.flags & KW_BOUND_NAN)
        return SAME;
    bool meet = a.low <= a.high && b.low <= b.high && a.low <= b.high && b.low <= a.high;
    return (is_loose ? meet : x.u64 == y.u64) ? SAME : DIFFERENT;
}

static void compare_arrays(const kw_dense *expected, const kw_dense *actual, kw_comparison *c) {
    c->expected = expected;
    c->actual = actual;
    c->number = -1;
    c->differs = expected->rank != actual->rank || expected->bytes.size != actual->bytes.size ||
                 memcmp(expected->shape, actual->shape, expected->rank * sizeof(int64_t)) != 0;
    if (c->differs)
        return;
    int64_t count = (int64_t)(expected->bytes.size / kw_element_size(part_of(expected->element)));
    for (int64_t i = 0; i < count; i++) {
        match found = match_numbers(expected, actual, i);
        *(found == OPEN ? &c->open : &c->numbers) += 1;
        if (found == DIFFERENT && c->wrong++ == 0)
            c->number = i;
    }
    c->differs = c->wrong > 0;
}

static bool has_failed(const kw_outcome *outcome) {
    return outcome->ending == KW_FAILED_CHECK || outcome->ending == KW_BAD_DIVISION;
}

kw_comparison kw_compare_outcomes(const kw_outcome *expected, const kw_outcome *actual) {
    kw_comparison c = {0};
    if (expected->ending != KW_RETURNED || actual->ending != KW_RETURNED) {
        c.differs =
            expected->ending != KW_BAD_DIVISION && !(has_failed(expected) && has_failed(actual));
        return c;
    }
    for (; c.output < expected->outputs.count; c.output++) {
        compare_arrays(&expected->outputs.items[c.output], &actual->outputs.items[c.output], &c);
        if (c.differs)
            return c;
    }
    compare_arrays(&expected->printed_numbers, &actual->printed_numbers, &c);
    return c;
}

static void put_scalar(kw_scalar scalar, kw_text *text) {
    if (kw_elements[scalar.element].family == KW_REAL) {
        kw_text_printf(text, "%.*g", scalar.element == KW_F64 ? 17 : 9, kw_scalar_real(&scalar));
        return;
    }
    char *words = kw_value_format(&(kw_value){KW_VALUE_SCALAR, .scalar = scalar}, 1);
    kw_text_put(text, words);
    free(words);
}

void kw_describe_number(const kw_dense *dense, int64_t number, kw_text *text) {
    kw_tolerance bound = kw_tolerance_of(dense, number);
    kw_scalar scalar = number_in(dense, number);
    if (bound.flags & KW_BOUND_UNKNOWN) {
        kw_text_put(text, "undefined");
        return;
    }
    put_scalar(scalar, text);
    if (bound.flags & KW_BOUND_LOOSE && bound.low < bound.high) {
        kw_text_put(text, " (from ");
        put_scalar(kw_scalar_from_real(scalar.element, bound.low), text);
        kw_text_put(text, " to ");
        put_scalar(kw_scalar_from_real(scalar.element, bound.high), text);
        kw_text_put(text, " is allowed)");
    }
}
