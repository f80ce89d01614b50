/* A call's threads may use its stack and its buffers, so a call that fails must outlast them. But a
 * thread that has failed never reaches the barrier or frees the lock that the others may wait for,
 * and nothing here can tell such a wait from work. So each side gives the other some seconds to end
 * in good order, and then stops it. */
#include "runtime/parallel/spawn.h"

#include "runtime/parallel/part.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

enum { GRACE_SECONDS = 5 };

typedef struct child {
    struct child *next;
    pthread_t thread;
    void *(*body)(void *);
    void *argument, *result;
    kw_rt_call *parent; /* NULL once that has ended */
    bool awaited;       /* the parent has failed, and is ending */
    bool returned;
    kw_rt_call call; /* its own, since it may outlive the parent */
} child;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static child *running;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

/* A forked child has only the thread that forked. */
static void start_afresh(void) {
    running = NULL;
    pthread_cond_init(&news, NULL);
    drop_lock();
}

static void watch_forks(void) {
    pthread_atfork(take_lock, drop_lock, start_afresh);
}

static void guard_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

static time_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec;
}

static bool is_grace_over(time_t start) {
    return now() - start > GRACE_SECONDS;
}

static void stop(kw_rt_call *call) {
    kw_rt_call_stop(call, (kw_rt_site){.failure = KW_RT_OTHER}, 0);
    if (kw_rt_supervision)
        kw_rt_supervision->interrupt(call);
}

static bool has_children(const kw_rt_call *call) {
    const child *each = running;
    while (each && each->parent != call)
        each = each->next;
    return each != NULL;
}

static void join_spawned(kw_rt_call *call) {
    time_t start = now();
    take_lock();
    while (call->failed && has_children(call)) {
        for (child *each = running; each; each = each->next) {
            if (each->parent != call)
                continue;
            each->awaited = true;
            if (call->stopped || is_grace_over(start))
                stop(&each->call);
        }
        pthread_cond_broadcast(&news);
        kw_rt_wait_briefly(&news, &lock);
    }
    for (child *each = running; each; each = each->next)
        if (each->parent == call)
            each->parent = NULL;
    drop_lock();
}

static void report_failure(const child *self) {
    const kw_rt_call *own = &self->call;
    time_t start = now();
    take_lock();
    if (!self->parent)
        kw_rt_abort(own->site, own->a, own->b);
    kw_rt_call_fail(self->parent, own->site, own->a, own->b);
    pthread_cond_broadcast(&news);
    while (!self->awaited) {
        if (is_grace_over(start))
            stop(self->parent);
        kw_rt_wait_briefly(&news, &lock);
    }
    drop_lock();
}

/* Also when the thread exits or is cancelled. */
static void end_child(void *argument) {
    child *self = argument, **place = &running;
    if (!self->returned)
        kw_rt_call_abandon(&self->call);
    kw_rt_call_end(&self->call, true);
    take_lock();
    while (*place && *place != self)
        place = &(*place)->next;
    *place = *place ? self->next : NULL;
    pthread_cond_broadcast(&news);
    drop_lock();
    free(self);
}

static void run_body(void *argument) {
    child *self = argument;
    self->result = self->body(self->argument);
}

static void *begin_child(void *argument) {
    child *self = argument;
    void *volatile result;
    take_lock(); /* by which time its creator has listed it, and stored its ID */
    drop_lock();
    pthread_cleanup_push(end_child, self);
    bool succeeded = kw_rt_run(&self->call, run_body, self);
    self->returned = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    if (!succeeded)
        report_failure(self);
    result = self->result;
    pthread_cleanup_pop(true);
    return result;
}

int kw_rt_thread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                        void *argument) {
    guard_forks();
    kw_rt_call *parent = kw_rt_current_call();
    child *created = malloc(sizeof *created);
    if (!created)
        return EAGAIN;
    *created = (child){.body = body, .argument = argument, .parent = parent};
    kw_rt_call_begin(&created->call, parent ? parent->threads : 0);
    if (parent) {
        created->call.device = parent->device;
        parent->join_spawned = join_spawned;
    }
    if (parent && kw_rt_supervision)
        kw_rt_supervision->allow_interrupts();

    take_lock();
    int failure = pthread_create(&created->thread, attributes, begin_child, created);
    if (failure) {
        free(created);
    } else {
        *thread = created->thread;
        created->next = running;
        running = created;
    }
    drop_lock();
    return failure;
}

static bool is_running(pthread_t thread) {
    const child *each = running;
    while (each && !pthread_equal(each->thread, thread))
        each = each->next;
    return each != NULL;
}

static void drop_lock_if_cancelled(void *unused) {
    (void)unused;
    drop_lock();
}

static void await_end_or_failure(pthread_t thread, const kw_rt_call *call) {
    guard_forks();
    take_lock();
    pthread_cleanup_push(drop_lock_if_cancelled, NULL);
    while (is_running(thread) && !call->failed)
        kw_rt_wait_briefly(&news, &lock);
    pthread_cleanup_pop(true);
}

int kw_rt_thread_join(pthread_t thread, void **result) {
    kw_rt_call *call = kw_rt_current_call();
    if (call && !pthread_equal(thread, pthread_self()))
        await_end_or_failure(thread, call);
    kw_rt_propagate(call);
    return pthread_join(thread, result);
}

bool kw_rt_threads_use(const void *start, size_t size) {
    bool used = false;
    guard_forks();
    take_lock();
    for (const child *each = running; each; each = each->next)
        used |= (uintptr_t)each->body - (uintptr_t)start < size ||
                (uintptr_t)each->argument - (uintptr_t)start < size;
    drop_lock();
    return used;
}
