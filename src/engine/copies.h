/* Copies of arguments that a function cannot take where they lie, and when those would change what
 * the call means. */
#ifndef KW_ENGINE_COPIES_H
#define KW_ENGINE_COPIES_H

#include "engine/module.h"

static inline bool kw_may_write_through(const kw_type *type) {
    return type->kind == KW_TYPE_POINTER || (type->kind == KW_TYPE_MEMREF && type->written);
}

/* Makes room for a copy of `array` in the layout that `type` demands. */
kw_error *kw_array_create_for(const kw_array *array, const kw_type *type, kw_array *copy);

/* As kw_array_copy, on the module's threads where that pays. */
void kw_copy_argument(const kw_module *module, const kw_array *from, const kw_array *to);

/* Whether they span some of the same addresses, as two columns of one matrix do. */
bool kw_arrays_overlap(const kw_array *a, const kw_array *b);

/* Refuses copies that part what the caller gave as one element, since a write to it would be lost.
 * There is a copy for each argument, with no data where none was made. */
kw_error *kw_check_copies(const kw_function *function, const kw_value *arguments,
                          const kw_array *copies);

#endif
