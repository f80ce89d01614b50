#include "assembly/trial_parse.h"

#include "base/error.h"
#include "base/file.h"
#include "base/home.h"
#include "base/memory.h"
#include "base/process.h"

#include <errno.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void kw_trial_parse_describe(kw_wire *wire, kw_trial_parse *trial) {
    kw_wire_enum(wire, &trial->kind, KW_TRIAL_KINDS);
    kw_wire_optional_string(wire, &trial->cpu.triple);
    kw_wire_optional_string(wire, &trial->cpu.architecture);
    kw_wire_optional_string(wire, &trial->cpu.cpu);
    kw_wire_optional_string(wire, &trial->cpu.features);
    kw_wire_names(wire, &trial->cpu.llvm_options);
    kw_wire_bytes(wire, &trial->options, sizeof trial->options);
    kw_wire_span(wire, &trial->addresses);
    kw_wire_span(wire, &trial->input);
}

/* The answer is appended to the request, since a caller that ignores SIGCHLD gets no exit status.
 */
static kw_error *run_helper(const char *path, kw_span request, bool *survived) {
    int file = kw_fd_private(memfd_create("trial", MFD_CLOEXEC));
    pid_t helper;
    kw_error *error = file >= 0 && kw_fd_write_all(file, request.data, request.size)
                          ? kw_spawn(path, file, (char *[]){NULL}, &helper)
                          : kw_error_from_errno("cannot hand the code to %s", path);
    if (!error) {
        TEMP_FAILURE_RETRY(waitpid(helper, NULL, 0));
        *survived = (size_t)lseek(file, 0, SEEK_END) > request.size;
    }
    if (file >= 0)
        close(file);
    return error;
}

kw_error *kw_trial_parse_run(const kw_trial_parse *trial, bool *survived) {
    char *path;
    KW_TRY(kw_home_find("libexec/kernwright/trial-parse", &path));
    kw_trial_parse copy = *trial;
    kw_text request = {0};
    kw_trial_parse_describe(&(kw_wire){.out = &request}, &copy);
    kw_error *error = run_helper(path, kw_text_span(&request), survived);
    kw_text_destroy(&request);
    free(path);
    return error;
}

static bool has_expanding_directive(kw_span text) {
    static const char *const prefixes[] = {".rep", ".irp", ".macro", ".inc", ".fill",
                                           ".dcb", ".ds",  ".nops",  ".set", ".equ"};
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memchr(at, '.', end - at)); at++)
        for (size_t i = 0; i < KW_COUNT(prefixes); i++)
            if ((at[1] | 0x20) == prefixes[i][1] &&
                strncasecmp(at, prefixes[i], strlen(prefixes[i])) == 0)
                return true;
    return false;
}

/* Symbols that are defined by each other expand too. Compilers write `=` in many comments, and
 * after what may open one a statement can start only behind a separator, a string or a block
 * comment. */
static bool has_assignment(kw_span text) {
    if (!kw_span_find(text, "="))
        return false;
    for (kw_span line; kw_span_next_line(&text, &line);) {
        const char *sign = kw_span_find(line, "=");
        kw_span before = {line.data, sign ? sign - line.data : 0};
        bool in_comment = (kw_span_find(before, "#") || kw_span_find(before, "//")) &&
                          !kw_span_find(line, ";") && !kw_span_find(line, "%%") &&
                          !kw_span_find(line, "\"") && !kw_span_find(line, "*/");
        if (sign && !in_comment)
            return true;
    }
    return false;
}

kw_error *kw_trial_parse_assembly(const kw_trial_parse *trial, const char *name) {
    bool survived = true;
    if (has_expanding_directive(trial->input) || has_assignment(trial->input))
        KW_TRY(kw_trial_parse_run(trial, &survived));
    return survived ? NULL
                    : kw_error_create_at(KW_ERROR_LIMIT, (kw_location){name},
                                         "its repeats, macros and includes take more than the "
                                         "limit of %d seconds or %d MiB to expand",
                                         KW_TRIAL_SECONDS, KW_TRIAL_MIB);
}
