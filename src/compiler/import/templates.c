#include "compiler/import/templates.h"

#include "compiler/import/in_bounds.h"
#include "compiler/ir/passes.h"

bool kw_templates_parse(kw_importer *im, kw_templates *templates) {
    kw_text text = {0};
    if (templates->alias) {
        kw_text_printf(&text, "%s = ", templates->alias);
        mlirTypePrint(templates->type, kw_append_ref, &text);
        kw_text_put(&text, " ");
    }
    kw_text_put(&text, templates->text);
    if (!im->error)
        im->error = kw_parse_module(im->unit, (kw_source){"template", kw_text_span(&text)},
                                    &templates->module);
    kw_text_destroy(&text);
    if (!im->error && templates->in_bounds)
        KW_EACH_UNDER (access, templates->module, "memref.load memref.store memref.subview")
            kw_mark_in_bounds(*access);
    return !im->error;
}

void kw_templates_destroy(kw_templates *templates) {
    mlirOperationDestroy(templates->module);
}

static MlirOperation find_function(const kw_templates *templates, const char *name) {
    MlirOperation function = mlirBlockGetFirstOperation(kw_body(templates->module));
    while (!kw_span_is(kw_string_attribute(function, "sym_name"), name))
        function = mlirOperationGetNextInBlock(function);
    return function;
}

static kw_values run_hook(kw_importer *im, const kw_templates *templates, const char *name,
                          kw_values arguments) {
    const kw_template_hook *hook = templates->hooks;
    while (strcmp(hook->name, name) != 0)
        hook++;
    MlirValue result = hook->build(templates->context, arguments.items);
    return (kw_values){kw_import_values(im, 1, KW_VALUES(result)), result.ptr != NULL};
}

kw_values kw_expand_template(kw_importer *im, const kw_templates *templates, const char *name,
                             kw_values arguments) {
    MlirOperation function = find_function(templates, name);
    if (!kw_body(function).ptr)
        return run_hook(im, templates, name, arguments);

    MlirOperation copy = mlirOperationClone(function);
    kw_relocate(copy, im->b.location);
    MlirValue *values = kw_import_values(im, arguments.count, arguments);
    for (size_t i = 0; i < arguments.count; i++) {
        MlirType type = mlirValueGetType(mlirBlockGetArgument(kw_body(copy), i));
        values[i] =
            kw_convert(&im->b, kw_is_memref(type) ? "memref.cast" : "tensor.cast", type, values[i]);
    }
    kw_op_list calls = kw_collect(copy, "func.call");
    MlirOperation end =
        kw_inline_block(&im->b, kw_body(copy), (kw_values){values, arguments.count});

    kw_builder after = im->b;
    KW_EACH (call, &calls) {
        im->b = kw_build_before(*call);
        const char *callee =
            kw_arena_string(&im->unit->arena, kw_string_attribute(*call, "callee"));
        kw_replace(*call, kw_expand_template(im, templates, callee, kw_import_operands(im, *call)));
    }
    im->b = after;
    kw_vec_destroy(&calls);
    kw_values results = kw_import_operands(im, end);
    mlirOperationDestroy(copy);
    return results;
}
