#include "runtime/call.h"

#include "runtime/spinlock.h"

#include <setjmp.h>

/* One thread's part in a call. */
typedef struct part {
    kw_rt_call *call;
    jmp_buf escape;
} part;

static _Thread_local part *current;

void (*_Atomic kw_rt_prepare_thread)(void);

kw_rt_call *kw_rt_current_call(void) {
    return current ? current->call : NULL;
}

static void await_others(kw_rt_call *call) {
    if (call->join_tasks)
        call->join_tasks(call);
    if (call->join_spawned)
        call->join_spawned(call);
}

static void end_part(const part *ending) {
    if (ending->call && ending->call->first_part == ending)
        await_others(ending->call);
}

void kw_rt_call_abandon(kw_rt_call *call) {
    current = NULL;
    await_others(call);
}

_Noreturn static void escape(void) {
    end_part(current);
    _longjmp(current->escape, 1);
}

bool kw_rt_run(kw_rt_call *call, void (*body)(void *), void *argument) {
    void (*prepare)(void) = atomic_load_explicit(&kw_rt_prepare_thread, memory_order_acquire);
    if (prepare)
        prepare();
    part **volatile innermost = &current; /* looked up once */
    part *outer = *innermost, inner;
    inner.call = call;
    if (call && !call->first_part)
        call->first_part = &inner;
    if (_setjmp(inner.escape)) {
        *innermost = outer;
        return false;
    }
    *innermost = &inner;
    body(argument);
    end_part(&inner);
    *innermost = outer;
    return !call || !call->failed;
}

void kw_rt_propagate(kw_rt_call *call) {
    if (call && call->failed)
        escape();
}

void kw_rt_call_fail(kw_rt_call *call, const kw_rt_site *site, int64_t a, int64_t b) {
    kw_rt_lock(&call->locked);
    if (!call->failed) {
        call->site = site;
        call->a = a;
        call->b = b;
        call->failed = true;
    }
    kw_rt_unlock(&call->locked);
}

void kw_rt_fail(const kw_rt_site *site, int64_t a, int64_t b) {
    kw_rt_call *call = kw_rt_current_call();
    if (!call)
        kw_rt_abort(site, a, b);
    kw_rt_call_fail(call, site, a, b);
    escape();
}

/* Field by field, since zeroing the whole would take longer than the rest of a small call. */
void kw_rt_call_begin(kw_rt_call *call, unsigned threads) {
    call->threads = threads;
    call->at_end = NULL;
    call->first_part = NULL;
    atomic_init(&call->join_tasks, NULL);
    atomic_init(&call->join_spawned, NULL);
    atomic_init(&call->failed, false);
    atomic_init(&call->locked, false);
    kw_rt_buffers_init(&call->buffers);
}

void kw_rt_call_end(kw_rt_call *call, bool keep) {
    if (call->at_end)
        call->at_end(call);
    kw_rt_buffers_destroy(&call->buffers, keep);
}
