/* A call's threads may use its stack and its buffers, so a call that fails must outlast them. But a
 * thread that has failed never reaches the barrier or frees the lock that the others may wait for,
 * and nothing here can tell such a wait from work. So each side gives the other some seconds, and
 * then reports the failure and aborts rather than hang. */
#include "runtime/spawn.h"

#include "runtime/call.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

enum { PATIENCE_SECONDS = 5 };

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

static struct timespec end_of_patience(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct timespec){now.tv_sec + PATIENCE_SECONDS, now.tv_nsec};
}

static void await_news(const struct timespec *deadline, const kw_rt_call *failed) {
    if (pthread_cond_clockwait(&news, &lock, CLOCK_MONOTONIC, deadline) == ETIMEDOUT)
        kw_rt_abort(failed->site, failed->a, failed->b);
}

static bool has_children(const kw_rt_call *call) {
    const child *each = running;
    while (each && each->parent != call)
        each = each->next;
    return each != NULL;
}

static void join_spawned(kw_rt_call *call) {
    struct timespec deadline = end_of_patience();
    take_lock();
    while (call->failed && has_children(call)) {
        for (child *each = running; each; each = each->next)
            each->awaited |= each->parent == call;
        pthread_cond_broadcast(&news);
        await_news(&deadline, call);
    }
    for (child *each = running; each; each = each->next)
        if (each->parent == call)
            each->parent = NULL;
    drop_lock();
}

static void report_failure(const child *self) {
    const kw_rt_call *own = &self->call;
    struct timespec deadline = end_of_patience();
    take_lock();
    if (!self->parent)
        kw_rt_abort(own->site, own->a, own->b);
    kw_rt_call_fail(self->parent, own->site, own->a, own->b);
    pthread_cond_broadcast(&news);
    while (!self->awaited)
        await_news(&deadline, own);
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
    if (parent)
        parent->join_spawned = join_spawned;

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
        pthread_cond_wait(&news, &lock);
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
