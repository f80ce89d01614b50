#include "explain/record/supervisor.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/process.h"
#include "explain/record/proc.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GRACE_MS = 1000, RECHECK_MS = 20 };

typedef struct launch {
    char *const *command;
    int output, channel;
    kw_supervised *outcome;
    sigset_t mask;             /* the caller's, which the program inherits */
    struct sigaction children; /* likewise */
} launch;

static void become_program(const launch *l) {
    pid_t self = getpid();
    char word;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (send(l->channel, &self, sizeof self, MSG_NOSIGNAL) != sizeof self ||
        read(l->channel, &word, 1) != 1)
        _exit(1);
    if (l->output)
        dup2(l->output, STDOUT_FILENO);
    sigaction(SIGCHLD, &l->children, NULL);
    sigprocmask(SIG_SETMASK, &l->mask, NULL);
    execvp(l->command[0], l->command);
    l->outcome->failure = errno;
    _exit(1);
}

/* False once there is none left. */
static bool reap(pid_t program, kw_supervised *outcome) {
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (child == program) {
            outcome->status = status;
            outcome->ended = true;
        }
    }
    return child == 0;
}

static void signal_descendants(int signal) {
    KW_EACH_OF (member, kw_process_family(getpid()))
        if (*member != (uint32_t)getpid())
            kill((pid_t)*member, signal);
}

/* It waits for the channel to hang up, and not for bytes, which are the program's. */
static void supervise(const launch *l) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t program = fork();
    if (program == 0)
        become_program(l);
    struct pollfd watched[] = {{signalfd(-1, &children, 0), POLLIN}, {l->channel, POLLRDHUP}};
    while (reap(program, l->outcome) && !watched[1].revents) {
        struct signalfd_siginfo info;
        if (poll(watched, KW_COUNT(watched), GRACE_MS) > 0 && watched[0].revents)
            (void)!read(watched[0].fd, &info, sizeof info);
    }
    uint64_t deadline = kw_clock_ns() + GRACE_MS * UINT64_C(1000000);
    for (int round = 0; reap(0, l->outcome); round++) {
        if (round == 0 || kw_clock_ns() > deadline)
            signal_descendants(round ? SIGKILL : SIGTERM);
        poll(NULL, 0, RECHECK_MS);
    }
    shutdown(l->channel, SHUT_RDWR);
    _exit(0);
}

/* The supervisor takes no signal, since it must outlive a caller that the terminal interrupts. */
static pid_t fork_supervisor(launch *l, int own_end) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &l->mask);
    pid_t process = fork();
    if (process == 0) {
        close(own_end);
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &l->children);
        supervise(l);
    }
    pthread_sigmask(SIG_SETMASK, &l->mask, NULL);
    return process;
}

kw_error *kw_supervisor_start(char *const *command, int output, kw_supervisor *supervisor) {
    int ends[2];
    *supervisor = (kw_supervisor){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return kw_error_from_errno("cannot start %s", *command);
    supervisor->channel = kw_fd_private(ends[0]);
    launch l = {command, output, kw_fd_private(ends[1])};
    kw_error *error = kw_map_shared(sizeof *l.outcome, (void **)&l.outcome);
    supervisor->outcome = error ? NULL : l.outcome;
    if (!error && (supervisor->process = fork_supervisor(&l, supervisor->channel)) < 0)
        error = kw_error_from_errno("cannot start %s", *command);
    close(l.channel);
    pid_t *program = &supervisor->program;
    if (!error &&
        TEMP_FAILURE_RETRY(read(supervisor->channel, program, sizeof *program)) != sizeof *program)
        error = kw_error_create(KW_ERROR_SYSTEM, "cannot start a process for %s", *command);
    if (error)
        kw_supervisor_finish(supervisor);
    return error;
}

void kw_supervisor_release(const kw_supervisor *supervisor) {
    send(supervisor->channel, "", 1, MSG_NOSIGNAL);
}

kw_supervised kw_supervisor_finish(kw_supervisor *supervisor) {
    kw_supervised outcome = {0};
    if (supervisor->outcome) {
        outcome.ended = supervisor->outcome->ended;
        outcome.status = supervisor->outcome->status;
        outcome.failure = supervisor->outcome->failure;
        munmap(supervisor->outcome, sizeof outcome);
    }
    shutdown(supervisor->channel, SHUT_WR);
    if (supervisor->process > 0)
        TEMP_FAILURE_RETRY(waitpid(supervisor->process, NULL, 0));
    close(supervisor->channel);
    return outcome;
}
