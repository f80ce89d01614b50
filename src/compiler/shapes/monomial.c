#include "compiler/shapes/monomial.h"

bool kw_same_unknowns(kw_monomial x, kw_monomial y) {
    return memcmp(x.unknowns, y.unknowns, sizeof x.unknowns) == 0;
}

bool kw_monomial_multiply(kw_monomial x, kw_monomial y, kw_monomial *product) {
    kw_monomial result = {(int64_t)((uint64_t)x.factor * (uint64_t)y.factor)};
    if (x.degree + y.degree > KW_MAX_DEGREE)
        return false;
    for (int i = 0, j = 0; result.factor && i + j < x.degree + y.degree;) {
        bool from_x = j == y.degree || (i < x.degree && x.unknowns[i]->age < y.unknowns[j]->age);
        result.unknowns[result.degree++] = from_x ? x.unknowns[i++] : y.unknowns[j++];
    }
    *product = result;
    return true;
}

bool kw_monomial_divide(kw_monomial x, kw_monomial y, kw_monomial *quotient) {
    if (y.factor <= 0 || x.factor % y.factor != 0)
        return false;
    kw_monomial result = {x.factor / y.factor};
    int cancelled = 0;
    for (int i = 0; i < x.degree; i++)
        if (cancelled < y.degree && x.unknowns[i] == y.unknowns[cancelled])
            cancelled++;
        else
            result.unknowns[result.degree++] = x.unknowns[i];
    *quotient = result;
    return cancelled == y.degree;
}

kw_monomial kw_monomial_update(kw_monomial x) {
    kw_monomial result = {x.factor};
    for (int i = 0; i < x.degree; i++) {
        kw_monomial *found = x.unknowns[i]->found_as;
        if (found)
            *found = kw_monomial_update(*found);
        if (!kw_monomial_multiply(result, found ? *found : (kw_monomial){1, 1, {x.unknowns[i]}},
                                  &result))
            return x;
    }
    return result;
}
