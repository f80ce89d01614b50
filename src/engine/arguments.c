#include "engine/arguments.h"

#include "base/error.h"

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static kw_error *refuse(const kw_function *function, kw_error_kind kind, kw_text *text) {
    kw_error *error = kw_error_create_at(kind, function->signature->location, "%s", text->data);
    kw_text_destroy(text);
    return error;
}

static void put_types(kw_text *text, const kw_type *types, size_t count) {
    for (size_t i = 0; i < count; i++)
        kw_text_printf(text, "%s%s%s", i ? ", " : " (", types[i].text, i + 1 < count ? "" : ")");
}

kw_error *kw_wrong_call(const kw_function *function, size_t argument_count, size_t result_count) {
    const kw_signature *wanted = function->signature;
    kw_text text = {0};
    kw_text_printf(&text, "@%s ", wanted->name);
    if (argument_count != wanted->argument_count) {
        kw_text_printf(&text, "takes %zu argument%s", wanted->argument_count,
                       plural(wanted->argument_count));
        put_types(&text, wanted->arguments, wanted->argument_count);
        kw_text_printf(&text, ", but got %zu", argument_count);
    } else if (result_count != wanted->result_count) {
        kw_text_printf(&text, "has %zu result%s", wanted->result_count,
                       plural(wanted->result_count));
        put_types(&text, wanted->results, wanted->result_count);
        kw_text_printf(&text, ", but got room for %zu", result_count);
    } else {
        for (size_t i = 0; i < argument_count + result_count; i++) {
            const kw_type *type =
                i < argument_count ? &wanted->arguments[i] : &wanted->results[i - argument_count];
            if (type->kind == KW_TYPE_OPAQUE) {
                kw_text_printf(&text, "%s %s, which only a packed or raw call can pass",
                               i < argument_count ? "takes" : "returns", type->text);
                break;
            }
        }
        return refuse(function, KW_ERROR_UNSUPPORTED, &text);
    }
    return refuse(function, KW_ERROR_ARGUMENT, &text);
}

kw_error *kw_wrong_argument(const kw_function *function, size_t index, const kw_value *value) {
    const kw_type *type = &function->signature->arguments[index];
    const kw_array *array = &value->array;
    kw_text text = {0};
    kw_text_printf(&text, "argument %zu of @%s is %s, but %s ", index + 1,
                   function->signature->name, type->text,
                   value->name ? value->name : "the value given");
    if (value->kind == KW_VALUE_SCALAR) {
        kw_text_printf(&text, "is a scalar of type %s", kw_element_name(value->scalar.element));
    } else if (value->kind != KW_VALUE_ARRAY) {
        kw_text_put(&text, "is a pointer");
    } else if ((unsigned)array->rank > KW_MAX_RANK) {
        kw_text_printf(&text, "has rank %d, and the limit is %d", array->rank, KW_MAX_RANK);
    } else if (type->kind != KW_TYPE_POINTER && !kw_array_fits(array, type)) {
        kw_text_put(&text, "holds ");
        kw_array_describe(array, &text);
    } else if (!array->data) {
        kw_text_put(&text, "has no data");
    } else if (array->read_only) {
        kw_text_put(&text, "is read-only, and the function may write it");
    } else {
        kw_text_put(&text, "is not dense");
    }
    return refuse(function, KW_ERROR_ARGUMENT, &text);
}
