/* A few bytes of `.rept`, `.macro` or `.include` can ask for any amount of work, and LLVM's parser
 * can be neither bounded nor stopped. So a source that has such a directive is first parsed by a
 * child process, with the system's limits on time and memory. What the child survives is safe.
 *
 * The same goes for divisions, which LLVM carries out unchecked, and for AMDGPU's machine code and
 * DWARF, whose readers crash on invalid forms. */
#include "assembly/trial_parse.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each MiB of source has its own allowance, on top of the limit. */
enum { MOST_SECONDS = 3, MOST_MIB = 512, SECONDS_PER_MIB = 1, MEMORY_PER_BYTE = 64 };

static bool may_expand(kw_span text) {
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

/* `%rax` is a register, and `p0/m` a predicate. What follows `#` or `"` may still be code, so it is
 * searched too: a false alarm costs only a rehearsal. */
static bool divides(kw_span line) {
    for (const char *at = line.data; at < line.data + line.size; at++) {
        if (*at == '/' && at[1] == '/')
            at++;
        else if ((*at == '/' &&
                  ((at[1] != 'm' && at[1] != 'z') || isalnum((unsigned char)at[2]))) ||
                 (*at == '%' && !isalpha((unsigned char)at[1])) ||
                 ((*at | 0x20) == 'd' && at >= line.data + 2 && strncasecmp(at - 2, "mod", 3) == 0))
            return true;
    }
    return false;
}

/* An assignment can make a divisor of what looks like a register. Sets the line if it is sure. */
static bool may_divide(kw_span text, kw_location *where) {
    size_t count = 0;
    bool assigns = false;
    kw_span line;
    for (uint32_t number = 1; kw_span_next_line(&text, &line); number++) {
        line = kw_span_trim(line);
        if (kw_span_starts_with(line, "#") || kw_span_starts_with(line, "//"))
            continue;
        assigns |= memchr(line.data, '=', line.size) != NULL;
        if (divides(line))
            where->line = count++ ? 0 : number;
    }
    if (assigns)
        where->line = 0;
    return count || assigns;
}

static size_t address_space_in_use(void) {
    kw_text pages = {0};
    kw_error_destroy(kw_file_read("/proc/self/statm", SIZE_MAX, &pages));
    size_t size = pages.size ? strtoull(pages.data, NULL, 10) * getpagesize() : SIZE_MAX / 2;
    kw_text_destroy(&pages);
    return size;
}

/* The child is silent, and none of the caller's handlers runs in it. */
static void confine_child(size_t source_size) {
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    kw_lower_limit(RLIMIT_CORE, 0);
    kw_lower_limit(RLIMIT_CPU, MOST_SECONDS + (source_size >> 20) * SECONDS_PER_MIB);
    kw_lower_limit(RLIMIT_AS, address_space_in_use() + ((size_t)MOST_MIB << 20) +
                                  source_size * MEMORY_PER_BYTE);
}

/* The answer comes through a pipe, since a caller that ignores SIGCHLD gets no exit status. */
kw_error *kw_rehearse(size_t source_size, kw_parse *parse, void *context, bool *survived) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return kw_error_from_errno("cannot start a process to read the code");
    pid_t child = fork();
    if (child == 0) {
        confine_child(source_size);
        kw_error *error = parse(context, true);
        _exit((error && error->kind == KW_ERROR_LIMIT) || write(ends[1], "", 1) != 1);
    }
    kw_error *error =
        child < 0 ? kw_error_from_errno("cannot start a process to read the code") : NULL;
    if (!error)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    *survived = read(ends[0], &(char){0}, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return error;
}

kw_error *kw_parse_within_limits(kw_source assembly, kw_parse *parse, void *context) {
    kw_location division = {assembly.name};
    bool expands = may_expand(assembly.bytes), has_division = may_divide(assembly.bytes, &division);
    bool survived = true;
    if (expands || has_division)
        KW_TRY(kw_rehearse(assembly.bytes.size, parse, context, &survived));
    if (!survived && !expands)
        return kw_error_create_at(KW_ERROR_INPUT, division, "a division is by zero, or overflows");
    if (!survived)
        return kw_error_create_at(KW_ERROR_LIMIT, (kw_location){assembly.name},
                                  "its repeats, macros and includes take more than the limit of "
                                  "%d seconds or %d MiB to expand%s",
                                  MOST_SECONDS, MOST_MIB,
                                  has_division ? ", or it divides by zero" : "");
    return parse(context, false);
}

kw_error *kw_decode_warily(const kw_cpu *cpu, kw_span code, kw_parse *decode, void *context) {
    enum { AS_ASSEMBLY = 8 }; /* how many times longer the code would be */
    bool survived = true;
    if (strcmp(cpu->architecture, "amdgcn") == 0)
        KW_TRY(kw_rehearse(code.size * AS_ASSEMBLY, decode, context, &survived));
    if (!survived)
        return kw_error_create(KW_ERROR_INPUT, "the bytes are no code of %s that LLVM can decode",
                               cpu->name);
    return decode(context, false);
}
