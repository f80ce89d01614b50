#include "runtime/call.h"

#include "runtime/parallel/part.h"

#include <sched.h>
#include <time.h>

static _Thread_local kw_rt_thread this_thread;

void (*_Atomic kw_rt_prepare_thread)(void);
const kw_rt_supervisor *_Atomic kw_rt_supervision;

kw_rt_thread *kw_rt_current_thread(void) {
    return &this_thread;
}

kw_rt_call *kw_rt_current_call(void) {
    return atomic_load_explicit(&this_thread.call, memory_order_relaxed);
}

/* The fences order this for the thread's own signal handlers, and cost no instruction. */
static void set_part(kw_rt_thread *self, kw_rt_part *part) {
    atomic_signal_fence(memory_order_seq_cst);
    self->part = part;
    atomic_store_explicit(&self->call, part ? part->call : NULL, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void await_others(kw_rt_call *call) {
    if (call->join_tasks)
        call->join_tasks(call);
    if (call->join_spawned)
        call->join_spawned(call);
}

static inline void end_part(const kw_rt_part *ending) {
    if (ending->call && ending->call->first_part == ending)
        await_others(ending->call);
}

void kw_rt_call_abandon(kw_rt_call *call) {
    set_part(&this_thread, NULL);
    await_others(call);
}

void kw_rt_leave(void) {
    kw_rt_part *part = this_thread.part;
    part->pinned = true;
    for (kw_rt_cleanup *cleanup; (cleanup = part->cleanups); cleanup->run(cleanup))
        part->cleanups = cleanup->next;
    end_part(part);
    _longjmp(part->escape, 1);
}

bool kw_rt_run_part(kw_rt_call *call, void (*body)(void *), void *argument, bool supervised) {
    void (*prepare)(void) = atomic_load_explicit(&kw_rt_prepare_thread, memory_order_acquire);
    if (prepare)
        prepare();
    kw_rt_thread *volatile found = &this_thread, *self = found; /* looked up once */
    bool exempt = atomic_load_explicit(&self->exempt, memory_order_relaxed);
    if (call && (!exempt || call->timeout) && !supervised && kw_rt_supervision)
        return kw_rt_supervision->run(call, body, argument);

    kw_rt_part *outer = self->part, inner;
    inner.call = call;
    inner.frame = __builtin_frame_address(0);
    inner.cleanups = NULL;
    inner.pinned = false;
    if (call && !call->first_part)
        call->first_part = &inner;
    if (_setjmp(inner.escape)) {
        set_part(self, outer);
        return false;
    }
    set_part(self, &inner);
    body(argument);
    end_part(&inner);
    set_part(self, outer);
    return !call || !call->failed;
}

void kw_rt_propagate(kw_rt_call *call) {
    if (call && call->failed)
        kw_rt_leave();
}

__attribute__((noinline)) void kw_rt_call_back(void (*body)(void *), void *argument) {
    body(argument);
    __asm__ volatile(""); /* a tail call would leave no frame */
}

void kw_rt_wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    enum { SECOND = 1000000000, BRIEFLY = SECOND / 100 };
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long end = now.tv_nsec + BRIEFLY;
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC,
                           &(struct timespec){now.tv_sec + end / SECOND, end % SECOND});
}

static void record_failure(kw_rt_call *call, const kw_rt_site *site, int64_t a, int64_t b) {
    call->site = site;
    call->a = a;
    call->b = b;
    call->failed = true;
}

void kw_rt_call_fail(kw_rt_call *call, const kw_rt_site *site, int64_t a, int64_t b) {
    if (!atomic_exchange(&call->claimed, true))
        record_failure(call, site, a, b);
    while (!call->failed)
        sched_yield();
}

/* This cannot wait for another's failure, which may be that of the code that it interrupts. */
void kw_rt_call_stop(kw_rt_call *call, kw_rt_site site, uint64_t timeout) {
    call->stopped = true;
    if (atomic_exchange(&call->claimed, true))
        return;
    call->stop_site = site;
    record_failure(call, &call->stop_site, (int64_t)timeout, 0);
}

void kw_rt_fail(const kw_rt_site *site, int64_t a, int64_t b) {
    kw_rt_call *call = kw_rt_current_call();
    if (!call)
        kw_rt_abort(site, a, b);
    kw_rt_call_fail(call, site, a, b);
    kw_rt_leave();
}
