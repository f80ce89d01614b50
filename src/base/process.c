#include "base/process.h"

#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void kw_lower_limit(int resource, rlim_t limit) {
    struct rlimit now;
    if (getrlimit(resource, &now) == 0 && limit < now.rlim_cur)
        setrlimit(resource, &(struct rlimit){limit, now.rlim_max});
}

static void confine(pid_t parent) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) /* it died before that could take effect */
        _exit(1);
    kw_lower_limit(RLIMIT_CORE, 0);

    int nowhere = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);

    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGXCPU};
    for (size_t i = 0; i < KW_COUNT(endings); i++)
        signal(endings[i], SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

kw_error *kw_child_start(kw_child_body *body, void *context, pid_t *child) {
    pid_t parent = getpid();
    if ((*child = fork()) < 0)
        return kw_error_from_errno("cannot start a child process");
    if (*child == 0) {
        confine(parent);
        body(context);
        _exit(0);
    }
    return NULL;
}

kw_error *kw_child_run(kw_child_body *body, void *context, int *signal) {
    pid_t child;
    int status = 0;
    KW_TRY(kw_child_start(body, context, &child));
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    *signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return NULL;
}

kw_error *kw_spawn(const char *path, int input, char *const *environment, pid_t *process) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);

    int failure = posix_spawn(process, path, &files, &attributes, (char *[]){(char *)path, NULL},
                              environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = failure;
    return failure ? kw_error_from_errno("cannot start %s", path) : NULL;
}

kw_error *kw_map_shared(size_t size, void **memory) {
    *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return *memory == MAP_FAILED ? kw_error_from_errno("cannot share memory with a child process")
                                 : NULL;
}
