/* One thread's part in a call, for the code that leaves it early: openmp.c and src/stop/. */
#ifndef KW_RUNTIME_PARALLEL_PART_H
#define KW_RUNTIME_PARALLEL_PART_H

#include "runtime/call.h"

#include <setjmp.h>

/* Work that a part does on leaving early, while the kernel's frames are still on the stack. */
typedef struct kw_rt_cleanup {
    struct kw_rt_cleanup *next;
    void (*run)(struct kw_rt_cleanup *self);
} kw_rt_cleanup;

typedef struct kw_rt_part {
    kw_rt_call *call;
    const void *frame;       /* the part's frames lie below this */
    kw_rt_cleanup *cleanups; /* newest first */
    volatile bool pinned;    /* a stop must wait until this is clear */
    jmp_buf escape;
} kw_rt_part;

typedef struct kw_rt_thread {
    kw_rt_part *volatile part; /* the innermost; read by this thread's signal handlers too */
    kw_rt_call *_Atomic call;  /* that part's, for other threads to compare */
    atomic_bool exempt;        /* the supervisor need not see calls that have no timeout */
} kw_rt_thread;

/* What can stop a call. An exported kernel has none. */
typedef struct kw_rt_supervisor {
    /* Takes the place of kw_rt_run, and calls kw_rt_run_part. */
    bool (*run)(kw_rt_call *call, void (*body)(void *), void *argument);

    /* Lets `interrupt` reach this thread, and those that it starts. */
    void (*allow_interrupts)(void);

    /* Prompts the threads of a call that has failed to leave it. One prompt may not do. */
    void (*interrupt)(const kw_rt_call *call);
} kw_rt_supervisor;

extern const kw_rt_supervisor *_Atomic kw_rt_supervision;

kw_rt_thread *kw_rt_current_thread(void);

/* Runs the current part's cleanups, and returns false from its kw_rt_run. */
_Noreturn void kw_rt_leave(void);

#endif
