/* `kernwright opt`: runs LLVM's optimizer alone. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/kernel.h"
#include "cli/stdout.h"

#include <stdio.h>

#define AT(field) offsetof(kw_kernel, field)

static const kw_flag flags[] = {
    {"O", "LEVEL", kw_flag_level, AT(options.compile.level), "0, 1, 2, 3 (the default), s or z",
     true},
    {"passes", "PIPELINE", kw_flag_text, AT(options.compile.passes),
     "LLVM passes to run in place of a level"},
    {"remarks", NULL, kw_flag_switch, AT(remarks), "tell why each loop was or was not vectorized"},
    {"llvm-option", "OPTION", kw_flag_each, AT(options.compile.llvm_options),
     "one of LLVM's options, such as -pass-remarks=inline"},
    {0},
};

typedef struct output {
    const char *path;
    bool as_text; /* it always is, but users of LLVM's opt ask by habit */
} output;

static const kw_flag output_flags[] = {
    {"o", "FILE", kw_flag_text, offsetof(output, path),
     "where to write; by default, standard output"},
    {"S", NULL, kw_flag_switch, offsetof(output, as_text)},
    {0},
};

static kw_error *optimize(kw_kernel *kernel, const char *path) {
    const kw_compile_options *options = &kernel->options.compile;
    if (options->passes && options->level != KW_LEVEL_DEFAULT)
        return kw_error_create(KW_ERROR_USAGE, "give either -O or --passes, not both");
    /* LLVM IR may be optimized in place. Anything else would be lost. */
    const char *extension = strrchr(kernel->source.name, '.');
    if (!extension || strcmp(extension, ".ll") != 0)
        KW_TRY(kw_kernel_protect(kernel, "-o", path));
    char *answer;
    size_t size;
    KW_TRY(kw_compile(kernel->source, &kernel->options, kernel->remarks ? "opt-remarks" : "opt",
                      &answer, &size));
    kw_span ir = kw_span_of(answer);
    kw_print_safely(stderr, "%s", answer + ir.size + 1);
    kw_error *error = kw_file_write(path ? path : "-", 0666, ir);
    free(answer);
    return error;
}

kw_error *kw_verb_opt(kw_invocation *invocation) {
    kw_kernel kernel = {0};
    output to = {0};
    const kw_flag_group groups[] = {{"Optimizing", flags, &kernel},
                                    {"Output", output_flags, &to},
                                    {"Target", kw_target_flag_table, &kernel.target},
                                    {0}};
    const kw_command command = {
        "kernwright opt FILE [flags]",
        "Runs LLVM's optimizer on LLVM IR, or on what MLIR lowers to, and prints the IR. With no\n"
        "target flag it optimizes for the module's own triple, or else for this CPU.",
        "kernwright opt loop.ll -O2 -mcpu=znver4 --remarks -o fast.ll\n"
        "kernwright opt loop.ll --passes sroa,instcombine",
        groups};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kw_error *error = kw_kernel_read(&kernel, &operands, &invocation->arena);
    if (!error)
        error = optimize(&kernel, to.path);
    kw_kernel_destroy(&kernel);
    return error;
}
