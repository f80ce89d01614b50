#include "compiler/answer.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/process.h"
#include "compiler/inputs.h"
#include "format/job.h"

#include <llvm-c/ErrorHandling.h>

#include <errno.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 1800, STACK_MIB = 64 };

static int answer_fd;
static uintptr_t stack_top;
static const char *current_activity = "reading the source";
static kw_fatal_explainer *explainer;
static void *explainer_context;

void kw_set_activity(const char *activity) {
    current_activity = activity;
}

/* A caller that is slow to read misses some, and never gets half of one. */
static void report_activity(int number) {
    (void)number;
    int saved = errno, unread = 0;
    kw_progress_message message = {KW_PROGRESS_MARK};
    memcpy(message.activity, current_activity,
           strnlen(current_activity, sizeof message.activity - 1));
    if (ioctl(answer_fd, SIOCOUTQ, &unread) == 0 && unread == 0)
        send(answer_fd, &message, sizeof message, MSG_NOSIGNAL);
    errno = saved;
}

void kw_report_activities(void) {
    enum { FIRST_US = 500000, EVERY_US = 100000 };
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_activity, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, EVERY_US}, {0, FIRST_US}}, NULL);
}

void kw_explain_fatal_errors(kw_fatal_explainer *explain, void *context) {
    explainer = explain;
    explainer_context = context;
}

kw_span kw_printed(void) {
    off_t size = lseek(STDERR_FILENO, 0, SEEK_END);
    const char *printed = mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDERR_FILENO, 0);
    return printed == MAP_FAILED ? kw_span_of("") : kw_span_trim((kw_span){printed, size});
}

static _Noreturn void send_reply(kw_text *reply, const kw_error *error, kw_span output) {
    /* SIGIO ends a job whose caller has gone, but also comes when a full socket has room again. */
    signal(SIGIO, SIG_IGN);
    signal(SIGALRM, SIG_IGN);
    kw_reply_encode(error, output.size, reply);
    bool sent = kw_fd_write_all(answer_fd, reply->data, reply->size) &&
                kw_fd_write_all(answer_fd, output.data, output.size);
    /* The caller waits for the close, and need not wait for this process to be torn down. */
    close(answer_fd);
    _exit(!sent);
}

void kw_answer(const kw_error *error, kw_span output) {
    send_reply(&(kw_text){0}, error, error ? (kw_span){0} : output);
}

static unsigned seconds_limit(void) {
    const char *text = getenv("KERNWRIGHT_COMPILE_SECONDS");
    unsigned seconds = text ? strtoul(text, NULL, 10) : 0;
    return seconds ? seconds : DEFAULT_SECONDS;
}

/* The heap may be broken here, so the reply is built in static memory. */
static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    static char message[1024], bytes[2 * sizeof message];
    kw_span printed = kw_printed();
    kw_error error = {KW_ERROR_LIMIT, .message = message};
    if (number == SIGXCPU) {
        snprintf(message, sizeof message,
                 "compiling took more than the limit of %u seconds, and stopped while %s; "
                 "KERNWRIGHT_COMPILE_SECONDS sets it",
                 seconds_limit(), current_activity);
    } else if (number == SIGSEGV && info->si_code > 0 &&
               stack_top - (uintptr_t)info->si_addr < (STACK_MIB + 1) << 20) {
        snprintf(message, sizeof message,
                 "the source nests too deeply: the compiler ran out of stack while %s",
                 current_activity);
    } else if (errno == ENOMEM || kw_span_find(printed, "out of memory") ||
               kw_span_find(printed, "bad_alloc")) {
        snprintf(message, sizeof message, "the compiler ran out of memory while %s",
                 current_activity);
    } else {
        error.kind = KW_ERROR_INTERNAL;
        snprintf(message, sizeof message, "the compiler crashed (%s) while %s%s%.*s",
                 sigdescr_np(number), current_activity, printed.size ? ": " : "",
                 KW_SPAN_ARGS(printed));
    }
    send_reply(&(kw_text){bytes, 0, sizeof bytes}, &error, (kw_span){0});
}

static void on_fatal_error(const char *reason) {
    kw_error *error = explainer ? explainer(reason, explainer_context) : NULL;
    if (!error)
        error = kw_error_create(KW_ERROR_UNSUPPORTED, "LLVM gave up while %s: %.*s",
                                current_activity, (int)strcspn(reason, "\n"), reason);
    kw_answer(error, (kw_span){0});
}

/* LLVM recurses along chains of calls and of values, so it gets more than the usual 8 MiB. */
static void size_stack(void) {
    struct rlimit now;
    getrlimit(RLIMIT_STACK, &now);
    now.rlim_cur = KW_MIN(now.rlim_max, STACK_MIB << 20);
    setrlimit(RLIMIT_STACK, &now);
    stack_top = (uintptr_t)__builtin_frame_address(0);
}

void kw_answer_to(int fd) {
    answer_fd = fd;
    size_stack();
    kw_watch_inputs();
    int printed = memfd_create("printed", 0);
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);

    /* A stack of its own lets the handler report an overflow of the real one. */
    static char stack[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    const int endings[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGXCPU};
    for (size_t i = 0; i < KW_COUNT(endings); i++)
        sigaction(endings[i], &action, NULL);
    /* A job that runs away fails by itself, before the kernel has to kill something. */
    kw_lower_limit(RLIMIT_CPU, seconds_limit());
    kw_lower_limit(RLIMIT_DATA, sysconf(_SC_PHYS_PAGES) / 4 * 3 * sysconf(_SC_PAGESIZE));
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(on_fatal_error);
}

typedef struct child_job {
    kw_child_job *work;
    void *context;
    int answer;
} child_job;

static void run_child_job(void *context) {
    const child_job *job = context;
    kw_answer_to(job->answer);
    kw_text output = {0};
    kw_error *error = job->work(job->context, &output);
    kw_answer(error, kw_text_span(&output));
}

kw_error *kw_start_child_job(kw_child_job *work, void *context, int *answer) {
    int ends[2];
    if (pipe(ends) != 0)
        return kw_error_from_errno("cannot start a part of the compile");
    KW_TRY(kw_child_start(run_child_job, &(child_job){work, context, ends[1]}, &(pid_t){0}));
    close(ends[1]);
    *answer = ends[0];
    return NULL;
}

kw_error *kw_finish_child_job(int answer, kw_text *reply, kw_span *output) {
    KW_TRY(kw_fd_read_all(answer, "a part of the compile", SIZE_MAX, reply));
    close(answer);
    return kw_reply_decode(kw_text_span(reply), output);
}
