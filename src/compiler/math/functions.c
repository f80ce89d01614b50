#include "compiler/math/functions.h"

const kw_math_function *kw_find_device_math_function(kw_span name) {
    static const kw_math_function *const families[] = {kw_exponentials, kw_trigonometry,
                                                       kw_exact_functions, NULL};
    for (const kw_math_function *const *family = families; *family; family++)
        for (const kw_math_function *function = *family; function->name; function++)
            if (kw_span_is(name, function->name))
                return function;
    return NULL;
}

const kw_math_function *kw_find_math_function(kw_span name) {
    const kw_math_function *function = kw_find_device_math_function(name);
    return function && !(function->quirks & KW_MATH_DEVICE_ONLY) ? function : NULL;
}
