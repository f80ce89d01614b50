#include "cli/guard.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

#include <kernwright/fault.h>

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The threads of a parallel loop tend to crash together, and the first one's report is enough. What
 * the kernel has printed is flushed first; if that crashes too, this is called again. */
static void report_fault(void *advice, const kw_fault *fault) {
    static _Atomic pid_t reporter;
    static kw_fault first = {.report = ""};
    if (atomic_compare_exchange_strong(&reporter, &(pid_t){0}, gettid())) {
        first = *fault;
        fflush_unlocked(stdout);
    }
    while (reporter != gettid())
        pause();
    kw_fd_write_all(STDERR_FILENO, first.report, strlen(first.report));
    if (first.signal == SIGSEGV ? !strstr(first.report, "stack overflow") : !first.in_kernel)
        kw_fd_write_all(STDERR_FILENO, advice, strlen(advice));
    _exit(1);
}

void kw_guard_against_crashes(const kw_compile_options *options) {
    kw_faults_catch(report_fault,
                    options->unchecked ? "note: without --unchecked, MLIR's accesses are checked\n"
                    : options->check   ? ""
                                       : "note: in MLIR, --check finds a use of freed memory\n");
}

/* The kernel may hold the lock of either stream. */
static void report_hang(union sigval error) {
    const char *report = ((const kw_error *)error.sival_ptr)->report;
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    kw_fd_write_all(STDERR_FILENO, report, strlen(report));
    kw_fd_write_all(STDERR_FILENO, "\n", 1);
    _exit(1);
}

kw_error *kw_call_within(double timeout, const kw_function *function, const kw_value *arguments,
                         kw_value *results) {
    const kw_signature *entry = kw_function_signature(function);
    if (timeout == 0)
        return kw_function_call(function, arguments, entry->argument_count, results,
                                entry->result_count);
    static kw_error *hang; /* which the timer's thread may read until the program ends */
    hang = kw_error_create_at(
        KW_ERROR_STOPPED, entry->location,
        "the kernel ran past its timeout of %g s, in code that cannot be stopped", timeout);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = report_hang,
                             .sigev_value.sival_ptr = hang};
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        return kw_error_from_errno("cannot set a timer");
    timer_settime(timer, 0,
                  &(struct itimerspec){.it_value.tv_sec = (time_t)KW_MIN(timeout, 1e9) + 2}, NULL);
    kw_error *error =
        kw_function_call(function, arguments, entry->argument_count, results, entry->result_count);
    timer_delete(timer);
    return error;
}

static bool silenced;

static void complain_of_exit(void) {
    if (silenced) {
        fputs("kernwright: error: the kernel called exit, so it cannot be measured\n", stderr);
        _exit(1);
    }
}

kw_error *kw_run_silenced(kw_error *(*work)(void *), void *argument) {
    atexit(complain_of_exit);
    fflush(stdout);
    int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (saved < 0 || nowhere < 0 || dup2(nowhere, STDOUT_FILENO) < 0)
        return kw_error_from_errno("cannot set standard output aside");
    close(nowhere);
    silenced = true;
    kw_error *error = work(argument);
    silenced = false;
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    return error;
}
