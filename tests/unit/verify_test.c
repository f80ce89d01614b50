/* The interpreter and `verify`, as a C program uses them. */
#include "unit.h"

#include <kernwright/verify.h>

#define SOURCE(text) ((kw_source){"kernel.mlir", {(text), strlen(text)}})

static const char twice[] = "func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
                            "  %y = arith.addi %x, %x : tensor<?xi32>\n"
                            "  return %y : tensor<?xi32>\n"
                            "}";
static const char squared[] = "func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
                              "  %y = arith.muli %x, %x : tensor<?xi32>\n"
                              "  return %y : tensor<?xi32>\n"
                              "}";

TEST(an_interpreted_module_takes_checked_calls_alone) {
    kw_module *module;
    const kw_function *f;
    assert_ok(kw_module_compile(SOURCE(twice), &(kw_module_options){.interpret = true}, &module));
    assert_ok(kw_module_find(module, "f", &f));
    int32_t numbers[] = {3, -4};
    kw_value x = {KW_VALUE_ARRAY, .array = kw_array_view(KW_I32, 1, (int64_t[]){2}, numbers)}, y;
    assert_ok(kw_function_call(f, &x, 1, &y, 1));
    assert_memory_equal(y.array.data, ((int32_t[]){6, -8}), sizeof numbers);
    kw_value_destroy(&y);
    x.array.element = KW_F32;
    assert_error(kw_function_call(f, &x, 1, &y, 1), KW_ERROR_ARGUMENT, "argument 1 of @f");
    assert_error(kw_function_call_packed(f, NULL), KW_ERROR_USAGE, "only checked calls");
    kw_module_destroy(module);
}

TEST(a_verdict_names_the_element_and_outlives_its_module) {
    kw_module *module;
    const kw_function *f;
    kw_verdict *verdict;
    assert_ok(kw_module_compile(SOURCE(twice), NULL, &module));
    assert_ok(kw_module_find(module, NULL, &f));
    assert_ok(kw_function_verify(f, SOURCE(twice), NULL, &verdict));
    assert_true(verdict->agrees);
    assert_int_equal(verdict->calls, 12);
    kw_verdict_destroy(verdict);

    int32_t numbers[] = {0, 2, 3};
    kw_value x = {KW_VALUE_ARRAY, .array = kw_array_view(KW_I32, 1, (int64_t[]){3}, numbers)};
    kw_verify_options options = {.arguments = &x, .argument_count = 1, .against = SOURCE(squared)};
    assert_ok(kw_function_verify(f, SOURCE(twice), &options, &verdict));
    kw_module_destroy(module);
    assert_false(verdict->agrees);
    assert_string_equal(verdict->output, "result 1");
    assert_int_equal(verdict->element[0], 2);
    assert_string_equal(verdict->location.file, "kernel.mlir");
    assert_int_equal(verdict->location.line, 2);
    assert_memory_equal(verdict->arguments->array.data, numbers, sizeof numbers);
    kw_verdict_destroy(verdict);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interpreted_module_takes_checked_calls_alone),
        cmocka_unit_test(a_verdict_names_the_element_and_outlives_its_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
