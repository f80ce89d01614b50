/* Runs a program under a process of ours, which adopts its orphans, and ends them all when it is
 * told to or when its parent dies. A process group would do less: it takes the terminal from the
 * program, and a child can leave it. */
#ifndef KW_EXPLAIN_RECORD_SUPERVISOR_H
#define KW_EXPLAIN_RECORD_SUPERVISOR_H

#include <kernwright/error.h>

#include <sys/types.h>

typedef struct kw_supervised {
    _Atomic bool ended; /* the program itself */
    int status;         /* then, as waitpid gives it */
    int failure;        /* the errno with which it did not start */
} kw_supervised;

typedef struct kw_supervisor {
    pid_t process, program;
    int channel; /* which has something to read once all have ended */
    kw_supervised *outcome;
} kw_supervisor;

/* The program's process is made, but waits for kw_supervisor_release. `output` is as in
 * kw_record_options. */
kw_error *kw_supervisor_start(char *const *command, int output, kw_supervisor *supervisor);
void kw_supervisor_release(const kw_supervisor *supervisor);

/* Ends whatever still runs, and waits for that. The outcome is as it was before. */
kw_supervised kw_supervisor_finish(kw_supervisor *supervisor);

#endif
