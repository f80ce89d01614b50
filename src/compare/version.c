#include "compare/parts.h"

#include "array/element.h"
#include "base/error.h"
#include "base/memory.h"

#include <elf.h>

static kw_error *load(const kw_compared *version, kw_module **module) {
    const kw_module_options *options = version->module_options;
    if (kw_span_starts_with(version->source.bytes, ELFMAG))
        return kw_module_load(version->source.bytes, options, module);
    return kw_module_compile(version->source, options, module);
}

kw_error *kw_compared_load(kw_compared *version) {
    kw_names entries = version->module_options->compile.entries;
    if (entries.count > 1)
        return kw_error_create(KW_ERROR_USAGE, "only one entry can be compared, but %zu are named",
                               entries.count);
    kw_module *module = NULL;
    kw_error *error = load(version, &module);
    kw_module_destroy(version->module);
    version->module = module;
    if (!error)
        error = kw_module_find(module, entries.count ? entries.items[0] : NULL, &version->function);
    return kw_error_locate(error, (kw_location){version->source.name});
}

static void drop_arguments(kw_compared *version) {
    while (version->argument_count)
        kw_value_destroy(&version->arguments[--version->argument_count]);
    free(version->arguments);
}

static kw_error *draw_argument(const kw_compared *version, size_t index, kw_value *value) {
    const kw_compare_options *options = version->options;
    if (index >= options->argument_count) {
        size_t input = index - options->argument_count;
        return kw_argument_parse(kw_function_signature(version->function), index,
                                 input < options->inputs.count ? options->inputs.items[input]
                                                               : NULL,
                                 options->seed, value);
    }
    const kw_value *given = &options->arguments[index];
    if (given->kind == KW_VALUE_POINTER)
        return kw_error_create(KW_ERROR_USAGE,
                               "argument %zu is a bare pointer, which cannot be copied for each "
                               "version; give an array",
                               index + 1);
    *value = *given;
    return given->kind == KW_VALUE_ARRAY ? kw_array_clone(&given->array, &value->array) : NULL;
}

kw_error *kw_compared_draw(kw_compared *version) {
    const kw_signature *entry = kw_function_signature(version->function);
    size_t given = version->options->argument_count + version->options->inputs.count;
    /* The engine refuses a wrong count before it looks at any value, and words it best. */
    if (given > entry->argument_count)
        return kw_function_call(version->function, NULL, given, NULL, entry->result_count);
    drop_arguments(version);
    version->arguments = kw_alloc(entry->argument_count, sizeof(kw_value));
    for (size_t i = 0; i < entry->argument_count; version->argument_count = ++i)
        KW_TRY(draw_argument(version, i, &version->arguments[i]));
    return NULL;
}

void kw_compared_destroy(kw_compared *version) {
    drop_arguments(version);
    kw_module_destroy(version->module);
}

static bool are_alike(const kw_value *a, const kw_value *b) {
    if (a->kind != b->kind || a->kind == KW_VALUE_POINTER)
        return a->kind == b->kind;
    if (a->kind == KW_VALUE_SCALAR)
        return a->scalar.element == b->scalar.element;
    return a->array.element == b->array.element && a->array.rank == b->array.rank &&
           memcmp(a->array.shape, b->array.shape, a->array.rank * sizeof(int64_t)) == 0;
}

bool kw_compared_are_alike(const kw_compared versions[KW_VERSIONS]) {
    const kw_compared *old = &versions[KW_OLD], *new = &versions[KW_NEW];
    bool alike = old->argument_count == new->argument_count &&
                 kw_function_signature(old->function)->result_count ==
                     kw_function_signature(new->function)->result_count;
    for (size_t i = 0; alike && i < old->argument_count; i++)
        alike = are_alike(&old->arguments[i], &new->arguments[i]);
    return alike;
}
