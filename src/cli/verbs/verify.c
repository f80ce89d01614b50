/* `kernwright verify`: holds a kernel's compiled code to the interpreter, or to another version. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/stdout.h"

#include <kernwright/verify.h>

typedef struct verify_job {
    kw_kernel kernel;
    const char *against, *save;
    uint64_t calls;
    kw_text other;
    kw_verify_options options;
    kw_verdict *verdict;
} verify_job;

static const kw_flag flags[] = {
    {"against", "OTHER", kw_flag_text, offsetof(verify_job, against),
     "another version of the kernel, which must give the same results"},
    {"calls", "N", kw_flag_positive, offsetof(verify_job, calls),
     "the most calls to make on random arguments; by default 12"},
    {"save", "PREFIX", kw_flag_text, offsetof(verify_job, save),
     "write the arguments of a call that differs to PREFIX1.npy and so on"},
    {0},
};

static kw_error *read_arguments(verify_job *job) {
    kw_kernel *kernel = &job->kernel;
    size_t count = kernel->inputs.count;
    if (count > kernel->signature->argument_count)
        return kw_function_call(kernel->function, NULL, count, NULL,
                                kernel->signature->result_count);
    kernel->arguments =
        kw_arena_alloc(kernel->arena, kernel->signature->argument_count, sizeof(kw_value));
    bool *redrawn = kw_arena_alloc(kernel->arena, count, sizeof *redrawn);
    while (count && strcmp(kernel->inputs.items[count - 1], "random") == 0)
        count--; /* so that their sizes are drawn too */
    for (size_t i = 0; i < count; i++) {
        const char *text = kernel->inputs.items[i];
        redrawn[i] = kw_is_among(text, "random random:*") && !strstr(text, "..");
        KW_TRY(kw_argument_parse(kernel->signature, i, text, kernel->seed, &kernel->arguments[i]));
    }
    job->options = (kw_verify_options){kernel->options,
                                       kernel->arguments,
                                       count,
                                       redrawn,
                                       kernel->seed,
                                       KW_MIN(job->calls, 1U << 20),
                                       {job->against, kw_text_span(&job->other)}};
    return NULL;
}

static kw_error *save_arguments(const verify_job *job) {
    const kw_kernel *kernel = &job->kernel;
    size_t count = kernel->signature->argument_count;
    const char **paths = kw_arena_alloc(kernel->arena, count, sizeof *paths);
    kw_array *arrays = kw_arena_alloc(kernel->arena, count, sizeof *arrays);
    for (size_t i = 0; i < count; i++) {
        const kw_value *value = &job->verdict->arguments[i];
        paths[i] = kw_arena_format(kernel->arena, "%s%zu.npy", job->save, i + 1);
        arrays[i] = value->kind == KW_VALUE_ARRAY ? value->array
                                                  : kw_array_view(value->scalar.element, 0, NULL,
                                                                  (void *)&value->scalar.c128);
    }
    return kw_npy_write(paths, arrays, count);
}

static kw_error *judge(void *argument) {
    verify_job *job = argument;
    return kw_function_verify(job->kernel.function, job->kernel.source, &job->options,
                              &job->verdict);
}

static kw_error *verify(verify_job *job, int *status) {
    if (job->against)
        KW_TRY(kw_file_read(job->against, KW_KERNEL_SIZE_LIMIT, &job->other));
    if (job->against && !job->other.size)
        return kw_error_create_at(KW_ERROR_INPUT, (kw_location){job->against}, "the file is empty");
    KW_TRY(kw_kernel_load_entry(&job->kernel));
    KW_TRY(read_arguments(job));
    KW_TRY(kw_run_silenced(judge, job));
    *status = !job->verdict->agrees;
    fprintf(job->verdict->agrees ? stdout : stderr, "%s\n", job->verdict->report);
    return job->save && !job->verdict->agrees ? save_arguments(job) : NULL;
}

kw_error *kw_verb_verify(kw_invocation *invocation) {
    verify_job job = {KW_KERNEL_TO_CALL};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright verify FILE [--against OTHER] [flags]",
        "Runs a kernel's compiled code and the reference interpreter on the same arguments, and\n"
        "allows only the differences that the manual does. Arguments that are not given are "
        "random,\n"
        "with edge values. The exit status is 0 if the two agree, and 1 if they differ.",
        "kernwright verify softmax.mlir --calls 2\n"
        "kernwright verify stencil.mlir --calls 1 --passes 'canonicalize, cse'\n"
        "kernwright export chain.mlir -o libchain.so && kernwright verify libchain.so --calls 1 "
        "--against chain.mlir",
        (kw_flag_group[]){{"Verifying", flags, &job},
                          KW_CALL_FLAGS(kernel),
                          KW_LOAD_FLAGS(kernel),
                          KW_COMPILE_FLAGS(kernel),
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = verify(&job, &invocation->status);
    kw_verdict_destroy(job.verdict);
    kw_text_destroy(&job.other);
    kw_kernel_destroy(kernel);
    return error;
}
