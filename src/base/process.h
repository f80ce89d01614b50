/* Child processes, for work that must stay apart from whatever it may break. */
#ifndef KW_BASE_PROCESS_H
#define KW_BASE_PROCESS_H

#include <kernwright/error.h>

#include <sys/resource.h>
#include <sys/types.h>

typedef void kw_child_body(void *context);

/* Forks. The child runs `body` and exits without the caller's exit handlers. It dies with the
 * calling thread, dumps no core, has /dev/null for its standard streams, blocks no signal, and
 * ends on those that ask for it: an interrupt, an alarm, a limit. */
kw_error *kw_child_start(kw_child_body *body, void *context, pid_t *child);

/* Starts such a child and waits for it. `signal` is the one that killed it, or else 0; also 0 if
 * the caller ignores SIGCHLD, so a child must tell its own success through memory or a pipe. */
kw_error *kw_child_run(kw_child_body *body, void *context, int *signal);

/* Starts a program of ours. It shares nothing with its caller but `input`, its standard input: no
 * pipe that a reader would wait on, no blocked or ignored signal, and no process group for Ctrl-C
 * to reach. */
kw_error *kw_spawn(const char *path, int input, char *const *environment, pid_t *process);

/* Zeroed memory that children share with their parent, for munmap. */
kw_error *kw_map_shared(size_t size, void **memory);

/* Sets one of this process's limits, such as RLIMIT_CPU, unless it is lower already. */
void kw_lower_limit(int resource, rlim_t limit);

#endif
