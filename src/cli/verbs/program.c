#include "cli/verbs/program.h"

#include "base/error.h"
#include "base/file.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HINT_SECONDS = 5 };

const kw_flag kw_program_flag_table[] = {
    {"pid", "N", kw_flag_positive, offsetof(kw_program_flags, process),
     "sample this running process, for 3 seconds by default"},
    {"stdout", "FILE", kw_flag_text, offsetof(kw_program_flags, output),
     "where the program's output goes; by default, to standard error"},
    {"debug-folder", "DIR", kw_flag_text, offsetof(kw_program_flags, debug_folder),
     "look here too for separate debug files, as in /usr/lib/debug"},
    {0},
};

/* A library has no entry point, and nor has an export. */
static kw_subject_kind kind_of_file(const char *path) {
    Elf64_Ehdr start = {0};
    kw_span bytes = {(const char *)&start, sizeof start};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)!read(fd, &start, sizeof start);
        close(fd);
    }
    if (kw_span_starts_with(bytes, "PERFILE2"))
        return KW_SUBJECT_RECORDING;
    bool is_program = kw_span_starts_with(bytes, ELFMAG) && start.e_entry;
    return is_program || kw_span_starts_with(bytes, "#!") ? KW_SUBJECT_PROGRAM : KW_SUBJECT_SOURCE;
}

static bool is_plain_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* As `perf record --threads` writes. */
static bool is_folder_of_perf(const char *path) {
    char *inner = kw_format("%s/data", path);
    bool is = is_plain_file(inner) && kind_of_file(inner) == KW_SUBJECT_RECORDING;
    free(inner);
    return is;
}

kw_subject_kind kw_subject_of(const kw_invocation *invocation, const kw_operands *operands,
                              const kw_program_flags *flags, bool always_runs) {
    bool has_dashes = false;
    for (char **word = invocation->argv; *word; word++)
        has_dashes |= strcmp(*word, "--") == 0;
    if (flags->process)
        return KW_SUBJECT_PROCESS;
    if (!operands->before_dashes)
        return KW_SUBJECT_SOURCE;
    const char *name = operands->items[0];
    if (is_folder_of_perf(name))
        return KW_SUBJECT_RECORDING;
    if (!is_plain_file(name)) { /* it may be on the PATH */
        bool is_command = has_dashes && !strchr(name, '/') && strcmp(name, "-") != 0;
        return is_command ? KW_SUBJECT_PROGRAM : KW_SUBJECT_SOURCE;
    }
    kw_subject_kind kind = kind_of_file(name);
    return kind != KW_SUBJECT_PROGRAM || has_dashes || always_runs ? kind : KW_SUBJECT_SOURCE;
}

kw_error *kw_refuse_program_flags(const kw_program_flags *flags) {
    return flags->output
               ? kw_error_create(KW_ERROR_USAGE, "--stdout is for a program, which -- must follow")
               : NULL;
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int signal) {
    interrupted = signal;
}

static bool gives_up(void *has_hinted, double seconds) {
    if (seconds >= HINT_SECONDS && !*(bool *)has_hinted && isatty(STDERR_FILENO))
        *(bool *)has_hinted =
            fputs("kernwright: still sampling; Ctrl-C ends that and reports\n", stderr) >= 0;
    return interrupted;
}

/* A program in this folder goes by its bare name, as a kernel does. */
static kw_error *record_program(const kw_operands *operands, const char *output,
                                kw_record_options options, kw_recording **recording) {
    options.output =
        output ? kw_fd_private(open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666))
               : STDERR_FILENO;
    if (options.output < 0)
        return kw_error_from_errno("cannot write %s", output);
    const char *name = operands->items[0];
    char **command = kw_alloc(operands->count + 1, sizeof *command);
    memcpy(command, operands->items, operands->count * sizeof *command);
    *command = kw_format("%s%s", !strchr(name, '/') && is_plain_file(name) ? "./" : "", name);
    kw_error *error = kw_record_program(command, &options, recording);
    free(*command);
    free(command);
    if (output)
        close(options.output);
    return error;
}

static kw_error *check_subject(kw_subject_kind kind, const kw_operands *operands,
                               const kw_program_flags *flags) {
    if (kind == KW_SUBJECT_PROCESS && operands->count)
        return kw_error_create(KW_ERROR_USAGE, "give either --pid or a file, not both");
    if (kind == KW_SUBJECT_RECORDING && operands->count > 1)
        return kw_error_create(KW_ERROR_USAGE, "a recording takes no arguments");
    if (operands->before_dashes > 1)
        return kw_error_create(KW_ERROR_USAGE,
                               "'%s' follows the program, whose arguments go after --",
                               operands->items[1]);
    return kind == KW_SUBJECT_PROGRAM ? NULL : kw_refuse_program_flags(flags);
}

kw_error *kw_record_subject(kw_subject_kind kind, const kw_operands *operands,
                            const kw_program_flags *flags, kw_record_options options,
                            kw_recording **recording) {
    static const int endings[] = {SIGINT, SIGTERM};
    KW_TRY(check_subject(kind, operands, flags));
    if (kind == KW_SUBJECT_RECORDING)
        return kw_recording_read(operands->items[0], recording);
    struct sigaction before[KW_COUNT(endings)];
    for (size_t i = 0; i < KW_COUNT(endings); i++) {
        sigaction(endings[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN) /* which the program is to inherit */
            sigaction(endings[i], &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    }
    options.gives_up = gives_up;
    options.context = &(bool){false};
    kw_error *error =
        kind == KW_SUBJECT_PROCESS
            ? kw_record_process((int)KW_MIN(flags->process, INT_MAX), &options, recording)
            : record_program(operands, flags->output, options, recording);
    for (size_t i = 0; i < KW_COUNT(endings); i++)
        sigaction(endings[i], &before[i], NULL);
    return error;
}
