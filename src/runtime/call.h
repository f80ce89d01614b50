/* A call in progress: what it has allocated, how many threads it may use, and how it failed.
 *
 * Generated code knows nothing of this. Its calls to abi.h find the current call through a
 * thread-local, and a failure leaves the kernel's frames by longjmp. A pool carries a call onto its
 * own threads like so:
 *
 *     kw_rt_call *call = kw_rt_current_call();     on the thread that hands out the work
 *     kw_rt_run(call, task, argument);             on each thread that helps, that one included
 *     kw_rt_propagate(call);                       on that thread again, once all have finished
 *
 * The runtime needs only libc, since exported kernels carry it with them. */
#ifndef KW_RUNTIME_CALL_H
#define KW_RUNTIME_CALL_H

#include "runtime/abi.h"
#include "runtime/buffers.h"
#include "runtime/failure.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* What a module's caller asked of its GPU code, whose own calls have no place for it. */
typedef struct kw_rt_device_options {
    const char *name; /* "vulkan" or "vulkan:N"; NULL if none was chosen */
    bool no_cache;
} kw_rt_device_options;

typedef struct kw_rt_call {
    atomic_uint threads; /* the most that it may use; 0 for the default */
    atomic_bool failed;  /* tasks that have not begun may be skipped once this is set */
    atomic_bool stopped; /* it was told to end, so its threads get no time to finish */
    uint64_t timeout;    /* in nanoseconds; 0 for none */

    const kw_rt_device_options *device; /* its module's, or NULL */

    void (*at_end)(struct kw_rt_call *call); /* for what a failure may have left open; or NULL */

    /* Async tasks and the kernel's own threads may use the stack of its first part. So that part
     * calls these two, where they are set, before it returns or fails. */
    void (*_Atomic join_tasks)(struct kw_rt_call *call);
    void (*_Atomic join_spawned)(struct kw_rt_call *call);
    void *task_group;
    const void *first_part;

    /* The first failure. */
    const kw_rt_site *site;
    int64_t a, b;
    atomic_bool claimed;  /* by the thread that fills these in */
    kw_rt_site stop_site; /* `site` points here if the failure is a stop */

    kw_rt_buffers buffers;
} kw_rt_call;

/* Field by field, since zeroing the whole would take longer than the rest of a small call. */
static inline void kw_rt_call_begin(kw_rt_call *call, unsigned threads) {
    atomic_init(&call->threads, threads);
    call->timeout = 0;
    call->device = NULL;
    call->at_end = NULL;
    call->first_part = NULL;
    atomic_init(&call->join_tasks, NULL);
    atomic_init(&call->join_spawned, NULL);
    atomic_init(&call->failed, false);
    atomic_init(&call->stopped, false);
    atomic_init(&call->claimed, false);
    kw_rt_buffers_init(&call->buffers);
}

/* Notes a failure, unless the call has one. */
void kw_rt_call_fail(kw_rt_call *call, const kw_rt_site *site, int64_t a, int64_t b);

/* The same for a stop, at a `site` that is copied. `timeout` is the one that ran out, or 0. Safe in
 * a signal handler. */
void kw_rt_call_stop(kw_rt_call *call, kw_rt_site site, uint64_t timeout);

/* For a thread that exits from inside the call's first part, which will never return. */
void kw_rt_call_abandon(kw_rt_call *call);

/* Ends the call, and frees the buffers that it still holds unless told to `keep` them. */
static inline void kw_rt_call_end(kw_rt_call *call, bool keep) {
    if (call->at_end)
        call->at_end(call);
    if (!kw_rt_buffers_are_untouched(&call->buffers))
        kw_rt_buffers_destroy(&call->buffers, keep);
}

/* NULL under a raw pointer. */
kw_rt_call *kw_rt_current_call(void);

/* As kw_rt_run. The supervisor (part.h) has seen a part that is `supervised`. */
bool kw_rt_run_part(kw_rt_call *call, void (*body)(void *), void *argument, bool supervised);

/* Runs `body` on this thread as a part of `call`, which may be NULL. False if that has failed. */
static inline bool kw_rt_run(kw_rt_call *call, void (*body)(void *), void *argument) {
    return kw_rt_run_part(call, body, argument, false);
}

/* If any part of `call` has failed, so does the part that this thread is running. */
void kw_rt_propagate(kw_rt_call *call);

/* How the runtime calls a kernel's code on the kernel's own thread. A stop does not cross frames
 * that are not the kernel's, except the runtime's that this one's marks as safe to leave. */
void kw_rt_call_back(void (*body)(void *), void *argument);

/* As pthread_cond_wait, but it soon returns unasked. For a wait that a failure must end: a stop is
 * noted in a signal handler, which can wake nobody. */
void kw_rt_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex);

/* When set, each thread calls this before it runs a part of a call. */
extern void (*_Atomic kw_rt_prepare_thread)(void);

#endif
