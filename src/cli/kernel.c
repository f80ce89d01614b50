#include "cli/kernel.h"

#include "base/error.h"
#include "base/file.h"
#include "base/status_line.h"
#include "cli/guard.h"

#include <kernwright/listener.h>

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define AT(field) offsetof(kw_kernel, field)

enum { MOST_THREADS = 256 };

/* What only the command line has; the options of a module are in format/options.c. */
const kw_flag kw_compile_flag_table[] = {
    {"march", "ARCH", kw_flag_text, AT(architecture), "x86-64, aarch64 or riscv64, on Linux"},
    {"entry-function", "NAME", kw_flag_entry, AT(options.compile.entries)},
    {0},
};

const kw_flag kw_call_flag_table[] = {
    {"in", "VALUE", kw_flag_each, AT(inputs),
     "the next argument: a number, a .npy file, or random[:SHAPE][:LOW..HIGH]"},
    {"seed", "N", kw_flag_count, AT(seed), "the seed of the random values"},
    {"listen", "A,B", kw_flag_each, AT(listeners),
     "tell gdb, jitdump, perfmap, vtune or oprofile of the code, or none"},
    {"dlopen", "LIBRARY", kw_flag_each, AT(options.libraries)},
    {0},
};

const kw_flag kw_load_flag_table[] = {
    {"remarks", NULL, kw_flag_switch, AT(remarks),
     "say what hot loops became, and what runs as plain loops and why"},
    {0},
};

/* As with mlir-runner, naming the host's own architecture still means this very CPU. */
static void apply_architecture(kw_kernel *kernel) {
    const char *name = kernel->architecture;
    if (strcmp(name, "x86-64") == 0)
        name = "x86_64";
    else if (strcmp(name, "arm64") == 0)
        name = "aarch64";
    struct utsname host;
    if (strcmp(name, "native") != 0 && (uname(&host) != 0 || strcmp(name, host.machine) != 0))
        kernel->target.triple = kw_arena_format(kernel->arena, "%s-unknown-linux-gnu", name);
}

static kw_error *complete_options(kw_kernel *kernel) {
    if (kernel->architecture && kernel->target.triple)
        return kw_error_create(KW_ERROR_USAGE, "give either -march or -mtriple, not both");
    if (kernel->options.threads > MOST_THREADS)
        return kw_error_create(KW_ERROR_USAGE, "--threads takes at most %d", MOST_THREADS);
    if (kw_has_status_line())
        kernel->options.shows_progress = kw_show_status_line;
    if (kernel->architecture)
        apply_architecture(kernel);
    return kw_target_flags_spec(&kernel->target, kernel->arena, &kernel->options.compile.target);
}

/* A large source is mostly weights. Mapped, it takes no memory in the verbs that only load it. */
static kw_error *read_source(kw_kernel *kernel, const char *path) {
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    kernel->source.name = is_stdin ? "<stdin>" : path;
    kernel->is_mapped = !is_stdin && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                        status.st_size >= KW_LARGE_FILE &&
                        (size_t)status.st_size <= KW_KERNEL_SIZE_LIMIT;
    if (!kernel->is_mapped) {
        KW_TRY(kw_file_read(path, KW_KERNEL_SIZE_LIMIT, &kernel->content));
        kernel->source.bytes = kw_text_span(&kernel->content);
        return NULL;
    }
    int fd = kw_fd_private(open(path, O_RDONLY | O_CLOEXEC));
    const char *bytes =
        fd < 0 ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    kw_error *error = bytes == MAP_FAILED ? kw_error_from_errno("cannot read %s", path) : NULL;
    if (fd >= 0)
        close(fd);
    kernel->source.bytes = error ? (kw_span){0} : (kw_span){bytes, status.st_size};
    return error;
}

kw_error *kw_kernel_read(kw_kernel *kernel, const kw_operands *operands, kw_arena *arena) {
    kernel->arena = arena;
    if (operands->before_dashes > 1)
        return kw_error_create(
            KW_ERROR_USAGE,
            "'%s' follows the file; arguments go after --in, and words for a C main after --",
            operands->items[1]);
    if (operands->before_dashes == 0 && isatty(STDIN_FILENO))
        return kw_error_create(KW_ERROR_USAGE, "name a file, or - for standard input; see --help");
    KW_TRY(complete_options(kernel));
    KW_EACH (names, &kernel->listeners)
        KW_TRY(kw_listen(*names));

    if (operands->before_dashes == 0)
        KW_TRY(kw_flag_each("-", &kernel->words, arena));
    for (size_t i = 0; i < operands->count; i++)
        KW_TRY(kw_flag_each(operands->items[i], &kernel->words, arena));
    return read_source(kernel, kernel->words.items[0]);
}

static bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

kw_error *kw_kernel_protect(const kw_kernel *kernel, const char *flag, const char *path) {
    KW_EACH (weights, &kernel->options.weights.files)
        if (path && is_same_file(path, *weights))
            return kw_error_create(KW_ERROR_USAGE, "%s would overwrite %s, which holds weights",
                                   flag, path);
    if (!path || !is_same_file(path, kernel->words.items[0]))
        return NULL;
    return kw_error_create(KW_ERROR_USAGE, "%s would overwrite %s, the kernel itself", flag, path);
}

static void print_remarks(const kw_module_info *info, bool all) {
    for (const kw_remark *remark = info->remarks; remark < info->remarks + info->remark_count;
         remark++) {
        kw_location at = remark->location;
        if (!all && !remark->warning)
            continue;
        if (at.file && at.line)
            fprintf(stderr, "%s:%u:%u: ", at.file, at.line, at.column);
        fprintf(stderr, "%s: %s\n", remark->warning ? "warning" : "remark", remark->text);
    }
}

static kw_error *load_module(kw_kernel *kernel) {
    kw_guard_against_crashes(&kernel->options.compile);
    if (!kw_span_starts_with(kernel->source.bytes, ELFMAG))
        return kernel->is_mapped
                   ? kw_module_compile_file(kernel->source.name, &kernel->options, &kernel->module)
                   : kw_module_compile(kernel->source, &kernel->options, &kernel->module);
    if (strcmp(kernel->words.items[0], "-") == 0)
        return kw_module_load(kernel->source.bytes, &kernel->options, &kernel->module);
    return kw_module_load_file(kernel->source.name, &kernel->options, &kernel->module);
}

kw_error *kw_kernel_load_entry(kw_kernel *kernel) {
    kw_names entries = kernel->options.compile.entries;
    if (entries.count > 1)
        return kw_error_create(KW_ERROR_USAGE, "only one entry can be called, but -e names %zu",
                               entries.count);
    KW_TRY(load_module(kernel));
    print_remarks(kw_module_describe(kernel->module), kernel->remarks);
    KW_TRY(
        kw_module_find(kernel->module, entries.count ? entries.items[0] : NULL, &kernel->function));
    kernel->signature = kw_function_signature(kernel->function);
    return NULL;
}

/* Whether the entry takes nothing, or the start of (argc, argv, envp). */
static bool takes_command_line(const kw_signature *entry) {
    bool fits = strcmp(entry->name, "main") == 0 && entry->argument_count <= 3;
    for (size_t i = 0; fits && i < entry->argument_count; i++) {
        const kw_type *type = &entry->arguments[i];
        fits = i ? type->kind == KW_TYPE_POINTER
                 : type->kind == KW_TYPE_SCALAR && type->element == KW_I32;
    }
    return fits;
}

static void pass_command_line(kw_kernel *kernel) {
    char **argv = kw_arena_alloc(kernel->arena, kernel->words.count + 1, sizeof *argv);
    for (size_t i = 0; i < kernel->words.count; i++)
        argv[i] = kw_arena_string(kernel->arena, kw_span_of(kernel->words.items[i]));
    const kw_value all[] = {{KW_VALUE_SCALAR, .scalar = {KW_I32, .i32 = (int)kernel->words.count}},
                            {KW_VALUE_POINTER, .pointer = argv},
                            {KW_VALUE_POINTER, .pointer = environ}};
    memcpy(kernel->arguments, all, kernel->signature->argument_count * sizeof(kw_value));
}

static kw_error *make_arguments(kw_kernel *kernel, bool made_up) {
    const kw_signature *entry = kernel->signature;
    size_t given = kernel->inputs.count;
    kernel->arguments = kw_arena_alloc(kernel->arena, entry->argument_count, sizeof(kw_value));

    bool in_llvm_ir = kw_module_describe(kernel->module)->from_llvm_ir;
    if (given == 0 && takes_command_line(entry) && (in_llvm_ir || entry->argument_count > 1)) {
        kernel->is_program = in_llvm_ir;
        pass_command_line(kernel);
        return NULL;
    }
    if (kernel->words.count > 1)
        return kw_error_create_at(
            KW_ERROR_USAGE, entry->location,
            "words after -- are for a C main; give @%s its arguments with --in", entry->name);
    /* The engine refuses a wrong count before it looks at any value, and words it best. */
    if (given > entry->argument_count || (given < entry->argument_count && !made_up))
        return kw_function_call(kernel->function, NULL, given, NULL, entry->result_count);
    for (size_t i = 0; i < entry->argument_count; i++)
        KW_TRY(kw_argument_parse(entry, i, i < given ? kernel->inputs.items[i] : NULL, kernel->seed,
                                 &kernel->arguments[i]));
    return NULL;
}

kw_error *kw_kernel_prepare_call(kw_kernel *kernel, bool made_up) {
    KW_TRY(kw_kernel_load_entry(kernel));
    return make_arguments(kernel, made_up);
}

void kw_kernel_destroy(kw_kernel *kernel) {
    for (size_t i = 0; kernel->arguments && i < kernel->signature->argument_count; i++)
        kw_value_destroy(&kernel->arguments[i]);
    kw_module_destroy(kernel->module);
    kw_text_destroy(&kernel->content);
    if (kernel->is_mapped)
        munmap((void *)kernel->source.bytes.data, kernel->source.bytes.size);
}
