/* `kernwright export`: writes a library that needs no Kernwright. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/kernel.h"

#include <kernwright/export.h>

typedef struct export {
    kw_kernel kernel;
    const char *path;
} export;

static const kw_flag flags[] = {
    {"o", "FILE", kw_flag_text, offsetof(export, path),
     "LIBRARY.so or OBJECT.o; its header goes beside it"},
    {"e", "NAME", kw_flag_entry, offsetof(export, kernel.options.compile.entries),
     "export this function; by default, every public one"},
    {0},
};

kw_error *kw_verb_export(kw_invocation *invocation) {
    export job = {0};
    kw_kernel *kernel = &job.kernel;
    const kw_flag_group groups[] = {{"Output", flags, &job}, KW_COMPILE_FLAGS(kernel), {0}};
    const kw_command command = {
        "kernwright export FILE -o LIBRARY.so [flags]",
        "Writes a library and its C header, for programs that have neither Kernwright nor LLVM.\n"
        "The code is for this CPU unless a target is given. -mcpu may list several, and each\n"
        "machine then runs the best that it can. Where none fits, each call returns an error.",
        "kernwright export matmul.mlir -o libmatmul.so -mcpu=x86-64-v2,x86-64-v3,x86-64-v4\n"
        "kernwright export matmul.mlir -o matmul.o -mtriple=aarch64-linux-gnu",
        groups};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (!job.path)
        return kw_error_create(KW_ERROR_USAGE, "name the library to write, with -o LIBRARY.so");
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = kw_export(kernel->source, &kernel->options, job.path);
    kw_kernel_destroy(kernel);
    return error;
}
