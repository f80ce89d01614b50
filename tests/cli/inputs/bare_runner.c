/* The engine alone, for a machine with no compiler: bare_runner OBJECT ENTRY VALUE...
 * $TIMEOUT limits the call. */
#include "engine/module.h"

#include <kernwright/fault.h>

#include <stdio.h>

/* The real one needs LLVM's tables, which are not built for that machine. */
kw_error *kw_require_features(const kw_manifest *manifest, bool compiled_here) {
    (void)manifest;
    (void)compiled_here;
    return NULL;
}

static void insist(kw_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", error->report);
        exit(1);
    }
}

static void note(int step) {
    printf("step %d\n", step);
}

int main(int argc, char **argv) {
    const char *timeout = getenv("TIMEOUT");
    const kw_module_options options = {.timeout = timeout ? strtod(timeout, NULL) : 0,
                                       .symbols = &(kw_symbol){"note", note},
                                       .symbol_count = 1};
    kw_module *module;
    const kw_function *function;
    kw_value arguments[8], results[8];
    kw_faults_catch(NULL, NULL);
    insist(kw_module_load_file(argv[1], &options, &module));
    insist(kw_module_find(module, argv[2], &function));
    const kw_signature *entry = kw_function_signature(function);
    for (int i = 3; i < argc; i++)
        insist(kw_value_parse(argv[i], &entry->arguments[i - 3], 0, &arguments[i - 3]));
    insist(kw_function_call(function, arguments, argc - 3, results, entry->result_count));
    for (size_t i = 0; i < entry->result_count; i++) {
        char *text = kw_value_format(&results[i], SIZE_MAX);
        puts(text);
        free(text);
    }
    kw_module_destroy(module);
    return 0;
}
