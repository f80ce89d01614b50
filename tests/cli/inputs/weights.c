/* Prints the first result for an input of zeros, which is a bias: from a file, from an array that
 * replaces it, and from a saved copy of the module. */
#include <kernwright/module.h>

#include <stdio.h>
#include <stdlib.h>

static void check(kw_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", error->report);
        exit(1);
    }
}

static void print_first(const kw_module *module) {
    static float zeros[5][384];
    const kw_function *function;
    kw_value x = {KW_VALUE_ARRAY, .array = kw_array_view(KW_F32, 2, (int64_t[]){5, 384}, zeros)}, y;
    check(kw_module_find(module, NULL, &function));
    check(kw_function_call(function, &x, 1, &y, 1));
    printf("%.9g\n", *(float *)y.array.data);
    kw_value_destroy(&y);
}

int main(void) {
    kw_module *module;
    kw_module_options options = {.weights.files = {(const char *[]){"w.safetensors"}, 1}};
    check(kw_module_compile_file("model.mlir", &options, &module));
    print_first(module);

    static float bias[700] = {7};
    kw_weight weight = {"fc.bias", kw_array_view(KW_F32, 1, (int64_t[]){700}, bias)};
    check(kw_module_set_weights(module, &(kw_weights){.arrays = &weight, .array_count = 1}));
    print_first(module);

    char *bytes;
    size_t size;
    check(kw_module_save(module, &bytes, &size));
    kw_module_destroy(module);
    check(kw_module_load((kw_span){bytes, size}, NULL, &module));
    free(bytes);
    print_first(module);
    kw_module_destroy(module);
    return 0;
}
