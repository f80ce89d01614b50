/* Whether values fit a signature, and what to say when they do not. */
#ifndef KW_ENGINE_ARGUMENTS_H
#define KW_ENGINE_ARGUMENTS_H

#include "array/element.h"
#include "engine/module.h"

static inline bool kw_array_fits(const kw_array *array, const kw_type *type) {
    if (!kw_element_fits(array->element, type) ||
        (type->rank == KW_UNRANKED ? (unsigned)array->rank > KW_MAX_RANK
                                   : array->rank != type->rank))
        return false;
    for (int32_t i = 0; i < array->rank; i++) {
        bool fixed = type->rank != KW_UNRANKED && type->shape[i] != KW_DYNAMIC;
        if (fixed ? array->shape[i] != type->shape[i] : array->shape[i] < 0)
            return false;
    }
    return true;
}

/* Each of these is for a call that is already known to be wrong. */
KW_ERROR_MAKER kw_error *kw_wrong_call(const kw_function *function, size_t argument_count,
                                       size_t result_count);
KW_ERROR_MAKER kw_error *kw_wrong_argument(const kw_function *function, size_t index,
                                           const kw_value *value);

#endif
