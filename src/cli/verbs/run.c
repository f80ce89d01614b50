/* `kernwright run`: calls a kernel once. It also takes the flags of mlir-runner and lli. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/stdout.h"

#include <stdio.h>
#include <unistd.h>

enum { ELEMENTS_PRINTED = 1000 };

typedef struct run {
    int *status;
    kw_kernel kernel;
    kw_names outputs;
    const char *result_type, *object_path, *stage, *stage_path;
    bool dump_object, tell_support, print_all;
} run;

static const kw_flag flags[] = {
    {"out", "FILE.npy", kw_flag_each, offsetof(run, outputs),
     "where the next result goes; after the results come the\nmemref arguments"},
    {"print-all", NULL, kw_flag_switch, offsetof(run, print_all),
     "print large arrays whole, not just their corners"},
    {"entry-point-result", "TYPE", kw_flag_text, offsetof(run, result_type),
     "insist on one result of this type, or print none if it is void"},
    {"dump-object-file", NULL, kw_flag_switch, offsetof(run, dump_object),
     "also write the object file, as FILE.o"},
    {"object-filename", "PATH", kw_flag_text, offsetof(run, object_path), "or under this name"},
    {"host-supports-jit", NULL, kw_flag_switch, offsetof(run, tell_support)},
    {0},
};

static const kw_flag stage_flags[] = {
    {"emit", "STAGE", kw_flag_text, offsetof(run, stage),
     "input, tensors, buffers, plan, gpu, spirv, loops, llvm-dialect,\n"
     "passes, llvm, optimized, asm, object or shared"},
    {"o", "FILE", kw_flag_text, offsetof(run, stage_path),
     "where to write it; by default, standard output"},
    {0},
};

/* Compiles as far as `stage` and writes that to `path`, where NULL is standard output. */
static kw_error *emit(const kw_kernel *kernel, const char *stage, const char *path) {
    char *bytes;
    size_t size;
    KW_TRY(kw_compile(kernel->source, &kernel->options, stage, &bytes, &size));
    kw_error *error;
    if (!path && strlen(bytes) < size && isatty(STDOUT_FILENO))
        error = kw_error_create(KW_ERROR_USAGE, "that stage is binary; name a file for it with -o");
    else
        error = kw_file_write(path ? path : "-", 0666, (kw_span){bytes, size});
    free(bytes);
    return error;
}

static kw_error *show_stage(const run *job) {
    if (job->outputs.count)
        return kw_error_create(KW_ERROR_USAGE,
                               "--emit calls nothing; name its file with -o, not --out");
    KW_TRY(kw_kernel_protect(&job->kernel, "-o", job->stage_path));
    return emit(&job->kernel, job->stage, job->stage_path);
}

static kw_error *dump_object(const run *job) {
    const kw_kernel *kernel = &job->kernel;
    KW_TRY(kw_kernel_protect(kernel, "-object-filename", job->object_path));
    return emit(kernel, "object",
                job->object_path ? job->object_path
                                 : kw_arena_format(kernel->arena, "%s.o", kernel->words.items[0]));
}

static bool prints_nothing(const run *job) {
    return job->result_type && strcmp(job->result_type, "void") == 0;
}

/* LLVM's types are spelled otherwise than MLIR's, so the text alone does not decide. */
static bool is_named(const kw_type *type, const char *name) {
    static const char *const names[KW_ELEMENT_COUNT] = {
        [KW_BOOL] = "i1", [KW_F16] = "f16", [KW_BF16] = "bf16", [KW_F32] = "f32",
        [KW_F64] = "f64", [KW_I32] = "i32", [KW_I64] = "i64"};
    const char *plain = type->kind == KW_TYPE_SCALAR ? names[type->element] : NULL;
    return strcmp(type->text, name) == 0 || (plain && strcmp(plain, name) == 0);
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static kw_error *check_result_type(const run *job) {
    const kw_signature *entry = job->kernel.signature;
    if (!job->result_type || prints_nothing(job) ||
        (entry->result_count == 1 && is_named(entry->results, job->result_type)))
        return NULL;
    return kw_error_create_at(KW_ERROR_ARGUMENT, entry->location,
                              "-entry-point-result is %s, but @%s returns %s%s", job->result_type,
                              entry->name, entry->result_count ? entry->results->text : "nothing",
                              entry->result_count > 1 ? " and more" : "");
}

/* Standard output and /dev/null can take several arrays. A file would keep only the last. */
static kw_error *check_paths(const run *job) {
    KW_EACH (path, &job->outputs) {
        KW_TRY(kw_kernel_protect(&job->kernel, "--out", *path));
        bool is_stream = strcmp(*path, "-") == 0 || strcmp(*path, "/dev/null") == 0 ||
                         strcmp(*path, "/dev/stdout") == 0;
        for (const char *const *other = job->outputs.items; other < path && !is_stream; other++)
            if (strcmp(*other, *path) == 0)
                return kw_error_create(KW_ERROR_USAGE, "--out names %s twice", *path);
    }
    return NULL;
}

static kw_error *check_outputs(const run *job) {
    const kw_signature *entry = job->kernel.signature;
    size_t memrefs = 0;
    for (size_t i = 0; i < entry->argument_count; i++)
        memrefs += entry->arguments[i].kind == KW_TYPE_MEMREF ||
                   (entry->arguments[i].kind == KW_TYPE_POINTER &&
                    job->kernel.arguments[i].kind == KW_VALUE_ARRAY);
    if (job->outputs.count > entry->result_count + memrefs)
        return kw_error_create_at(
            KW_ERROR_ARGUMENT, entry->location,
            "@%s has %zu result%s and %zu memref argument%s, but --out names %zu file%s",
            entry->name, entry->result_count, plural(entry->result_count), memrefs, plural(memrefs),
            job->outputs.count, plural(job->outputs.count));
    for (size_t i = 0; i < KW_MIN(job->outputs.count, entry->result_count); i++)
        if (entry->results[i].kind == KW_TYPE_POINTER)
            return kw_error_create_at(KW_ERROR_ARGUMENT, entry->location,
                                      "result %zu of @%s is a pointer, which no file can hold",
                                      i + 1, entry->name);
    return NULL;
}

static kw_error *save(const run *job, kw_value *results) {
    const kw_kernel *kernel = &job->kernel;
    const kw_signature *entry = kernel->signature;
    kw_array *arrays =
        kw_arena_alloc(kernel->arena, entry->result_count + entry->argument_count, sizeof *arrays);
    size_t count = 0;
    for (kw_value *result = results; count < entry->result_count; result++)
        arrays[count++] = result->kind == KW_VALUE_SCALAR
                              ? kw_array_view(result->scalar.element, 0, NULL, &result->scalar.c128)
                              : result->array;
    for (size_t i = 0; i < entry->argument_count; i++) {
        kw_type_kind kind = entry->arguments[i].kind;
        if ((kind == KW_TYPE_MEMREF || kind == KW_TYPE_POINTER) &&
            kernel->arguments[i].kind == KW_VALUE_ARRAY)
            arrays[count++] = kernel->arguments[i].array;
    }
    return kw_npy_write(job->outputs.items, arrays, job->outputs.count);
}

static kw_error *deliver(const run *job, kw_value *results) {
    size_t count = job->kernel.signature->result_count;
    if (job->kernel.is_program && !job->result_type && !job->outputs.count && count == 1 &&
        results->kind == KW_VALUE_SCALAR && results->scalar.element == KW_I32) {
        *job->status = results->scalar.i32 & 0xff;
        return NULL;
    }
    for (size_t i = job->outputs.count; i < count && !prints_nothing(job); i++) {
        char *text = kw_value_format(&results[i], job->print_all ? SIZE_MAX : ELEMENTS_PRINTED);
        puts(text);
        free(text);
    }
    /* Whatever else can fail does so before any file is replaced. */
    KW_TRY(kw_flush_stdout());
    return job->outputs.count ? save(job, results) : NULL;
}

static kw_error *call_once(run *job) {
    kw_kernel *kernel = &job->kernel;
    if (job->stage_path)
        return kw_error_create(KW_ERROR_USAGE, "-o goes with --emit; for results, use --out");
    KW_TRY(kw_kernel_prepare_call(kernel, false));
    KW_TRY(check_result_type(job));
    KW_TRY(check_outputs(job));
    KW_TRY(check_paths(job));
    if (job->dump_object)
        KW_TRY(dump_object(job));

    const kw_signature *entry = kernel->signature;
    kw_value *results = kw_arena_alloc(kernel->arena, entry->result_count, sizeof *results);
    KW_TRY(kw_call_within(kernel->options.timeout, kernel->function, kernel->arguments, results));
    kw_error *error = deliver(job, results);
    for (size_t i = 0; i < entry->result_count; i++)
        kw_value_destroy(&results[i]);
    return error;
}

kw_error *kw_verb_run(kw_invocation *invocation) {
    run job = {&invocation->status, KW_KERNEL_TO_CALL};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright run FILE [flags] [-- WORD...]",
        "Compiles a kernel in MLIR or LLVM IR, or finds it in the cache, and calls it once.\n"
        "Results with no --out are printed. The `main` of LLVM IR gets the words after --,\n"
        "and its result is the exit status.",
        "kernwright run matmul.mlir --in a.npy --in b.npy --out c.npy\n"
        "kernwright run softmax.mlir --emit asm\n"
        "kernwright run program.ll -- first second",
        (kw_flag_group[]){KW_CALL_FLAGS(kernel),
                          KW_LOAD_FLAGS(kernel),
                          {NULL, kw_option_flags(KW_OPTIONS_RUN), &kernel->options},
                          {"Results", flags, &job},
                          {"Showing a stage of the compile, in place of a call", stage_flags, &job},
                          KW_COMPILE_FLAGS(kernel),
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (job.tell_support) {
        puts("true");
        return NULL;
    }
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = job.stage ? show_stage(&job) : call_once(&job);
    kw_kernel_destroy(kernel);
    return error;
}
