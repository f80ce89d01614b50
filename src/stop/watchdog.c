/* Decides when a call must stop, and signals its threads until it has.
 *
 * Each thread that runs kernels has a record here. The watchdog, a thread of its own, sleeps until
 * the earliest deadline among them. It never touches a call, which may end at any moment: the
 * caller's own signal handler fails the call, and each thread's handler then leaves it (preempt.h).
 *
 * Ctrl-C uses a timer in the watchdog's place: glibc's locks, and so an interpreter's, are much
 * cheaper in a process that has never had a second thread.
 *
 * The signal is SIGURG, which few programs use, which does nothing by default, and which debuggers
 * pass on in silence. None is sent to a call that is not being stopped. */
#include "stop/watchdog.h"

#include "base/clock.h"
#include "base/memory.h"
#include "stop/hook.h"
#include "stop/interrupt.h"
#include "stop/preempt.h"

#include <kernwright/stop.h>

#include <math.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#define NEVER UINT64_MAX

enum { SECOND = 1000000000, RETRY = SECOND / 1000 };

typedef struct deadline {
    _Atomic uint64_t time;
    _Atomic uint64_t timeout; /* that it came from, for the message; 0 for a plain request */
} deadline;

struct kw_stopper {
    deadline deadline;
};

typedef struct watched {
    struct watched *next;
    pthread_t id;
    kw_rt_thread *thread; /* NULL until it is listed */
    kw_stopper *_Atomic stopper;
    deadline deadline;      /* the earliest of its calls in progress */
    atomic_bool limited;    /* it is in a call that has a timeout or a stopper */
    atomic_bool in_handler; /* so that signals leave it time to run */
} watched;

static _Thread_local watched this_thread;
static pthread_key_t own_record; /* for the handler: a thread-local is found through the heap */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static watched *threads;
static watched *_Atomic interruptible; /* the thread that Ctrl-C stops */
static timer_t interrupt_timer;        /* which signals that thread */

static struct {
    atomic_bool started, quitting;
    pthread_t id;
    sem_t wake;
    _Atomic uint64_t wake_time;
} watchdog;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static const deadline *earliest_deadline(const watched *record) {
    const kw_stopper *stopper = record->stopper;
    return stopper && stopper->deadline.time < record->deadline.time ? &stopper->deadline
                                                                     : &record->deadline;
}

/* Only for the thread itself, since the call is on its stack. */
static void stop_if_due(const watched *self, kw_rt_call *call, kw_rt_site site,
                        kw_interrupt_moment moment) {
    const deadline *earliest = earliest_deadline(self);
    site.failure = KW_RT_OTHER;
    site.text = "the kernel was told to stop";
    if (self->limited && earliest->time <= kw_clock_ns())
        kw_rt_call_stop(call, site, earliest->timeout);
    site.text = "the kernel was interrupted";
    if (self == interruptible && kw_interrupt_decide(moment)) {
        kw_rt_call_stop(call, site, 0);
        self->thread->exempt = false;
    }
}

static void signal_threads_of(const kw_rt_call *call);

static void set_interrupt_timer(void) {
    timer_settime(interrupt_timer, 0, &(struct itimerspec){.it_value.tv_nsec = RETRY}, NULL);
}

/* The thread may itself hold the lock, and then the next signal will do. */
static void pursue_interrupt(const kw_rt_call *call) {
    if (call->failed && pthread_mutex_trylock(&lock) == 0) {
        signal_threads_of(call);
        drop_lock();
    }
    set_interrupt_timer();
}

static bool on_signal(const siginfo_t *info, ucontext_t *context) {
    if ((info->si_code != SI_QUEUE && info->si_code != SI_TIMER) ||
        info->si_value.sival_ptr != &watchdog)
        return false;
    watched *self = pthread_getspecific(own_record);
    const kw_rt_part *part = self ? self->thread->part : NULL;
    if (!part || !part->call)
        return true;
    self->in_handler = true;
    kw_safepoint point = kw_safepoint_find(part, context);
    stop_if_due(self, part->call, point.site,
                point.kind == KW_SAFEPOINT_IN_KERNEL ? KW_IN_KERNEL : KW_IN_OTHER_CODE);
    if (part->call->failed && !part->pinned)
        kw_safepoint_arm(&point, context);
    if (self == interruptible && kw_interrupt_is_pending())
        pursue_interrupt(part->call);
    self->in_handler = false;
    return true;
}

/* The caller holds the lock. */
static void signal_threads_of(const kw_rt_call *call) {
    kw_signal_hook(SIGURG, on_signal, true);
    for (const watched *each = threads; each; each = each->next)
        if (each->thread->call == call && !each->in_handler)
            pthread_sigqueue(each->id, SIGURG, (union sigval){.sival_ptr = &watchdog});
}

static void interrupt(const kw_rt_call *call) {
    take_lock();
    signal_threads_of(call);
    drop_lock();
}

static void notify_of_interrupt(void) {
    watched *record = interruptible;
    if (!record)
        return;
    record->thread->exempt = false;
    if (record->thread->call) {
        kw_signal_hook(SIGURG, on_signal, true);
        set_interrupt_timer();
    }
}

/* Returns when to look again. */
static uint64_t patrol(void) {
    uint64_t now = kw_clock_ns(), next = NEVER;
    for (watched *each = threads; each; each = each->next) {
        uint64_t due = each->limited ? earliest_deadline(each)->time : NEVER;
        const kw_rt_call *call = each->thread->call;
        if (due <= now && call)
            signal_threads_of(call);
        next = KW_MIN(next, due <= now ? now + RETRY : due);
    }
    return next;
}

static void *watch(void *unused) {
    pthread_setname_np(pthread_self(), "kernwright-stop");
    while (!watchdog.quitting) {
        watchdog.wake_time = NEVER; /* so that no deadline set during the patrol is missed */
        take_lock();
        uint64_t next = watchdog.wake_time = patrol();
        drop_lock();
        sem_clockwait(&watchdog.wake, CLOCK_MONOTONIC,
                      &(struct timespec){(time_t)(next / SECOND), (long)(next % SECOND)});
    }
    return unused;
}

/* It leaves all signals to the program's own threads. */
static bool start_watchdog(void) {
    if (watchdog.started)
        return true;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    take_lock();
    if (!watchdog.started)
        watchdog.started = pthread_create(&watchdog.id, NULL, watch, NULL) == 0;
    drop_lock();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return watchdog.started;
}

static void wake_by(uint64_t time) {
    if (time < watchdog.wake_time)
        sem_post(&watchdog.wake);
}

/* Gives whether SIGURG was blocked. */
static bool mask_signal(int how) {
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, SIGURG);
    pthread_sigmask(how, &only, &before);
    return sigismember(&before, SIGURG);
}

static void allow_interrupts(void) {
    mask_signal(SIG_UNBLOCK);
}

static watched *own_listed_record(void) {
    watched *self = &this_thread;
    if (self->thread)
        return self;
    self->id = pthread_self();
    self->thread = kw_rt_current_thread();
    self->deadline.time = NEVER;
    pthread_setspecific(own_record, self);
    take_lock();
    self->next = threads;
    threads = self;
    drop_lock();
    return self;
}

static void release_interrupts(void) {
    if (atomic_exchange(&interruptible, NULL))
        timer_delete(interrupt_timer);
}

static void claim_interrupts(void) {
    watched *self = own_listed_record();
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SIGURG,
                             .sigev_value.sival_ptr = &watchdog,
                             ._sigev_un._tid = gettid()};
    if (timer_create(CLOCK_MONOTONIC, &event, &interrupt_timer) == 0)
        interruptible = self;
    allow_interrupts();
}

static void unlist_thread(void *record) {
    watched *self = record;
    take_lock();
    watched **place = &threads;
    while (*place && *place != self)
        place = &(*place)->next;
    *place = *place ? self->next : NULL;
    drop_lock();
    if (interruptible == self)
        release_interrupts();
    self->thread->exempt = false;
    self->thread = NULL;
}

/* Once this returns, the watchdog has seen what this thread did before. */
static void await_patrol(void) {
    take_lock();
    drop_lock();
}

static bool run_within_limits(watched *self, kw_rt_call *call, void (*body)(void *),
                              void *argument) {
    uint64_t outer_time = self->deadline.time, outer_timeout = self->deadline.timeout;
    bool was_limited = self->limited, was_blocked = mask_signal(SIG_UNBLOCK);
    uint64_t end = call->timeout ? kw_clock_ns() + call->timeout : NEVER;
    if (end < outer_time) {
        self->deadline.timeout = call->timeout;
        self->deadline.time = end;
    }
    self->limited = true;
    if (!start_watchdog())
        kw_rt_call_stop(call, (kw_rt_site){.text = "cannot start a thread to limit the call"}, 0);
    wake_by(earliest_deadline(self)->time);
    stop_if_due(self, call, (kw_rt_site){0}, KW_BEFORE_CALL);

    bool succeeded = !call->failed && kw_rt_run_part(call, body, argument, true);
    self->limited = was_limited;
    self->deadline.time = outer_time;
    self->deadline.timeout = outer_timeout;
    if (!succeeded) /* so that no late signal disturbs the host */
        await_patrol();
    if (was_blocked)
        mask_signal(SIG_BLOCK);
    return succeeded;
}

static bool begin_call(watched *self, kw_rt_call *call, void (*body)(void *), void *argument) {
    bool limited = call->timeout || self->stopper;
    self->thread->exempt = !self->stopper;
    if (self == interruptible && !self->thread->part)
        kw_interrupt_reset();
    if (limited)
        return run_within_limits(self, call, body, argument);
    stop_if_due(self, call, (kw_rt_site){0}, KW_BEFORE_CALL);
    return !call->failed && kw_rt_run_part(call, body, argument, true);
}

static bool supervise(kw_rt_call *call, void (*body)(void *), void *argument) {
    watched *self = own_listed_record();
    if (!call->first_part)
        return begin_call(self, call, body, argument);
    if (!self->thread->part) { /* a worker, in the first call that it helps */
        allow_interrupts();
        self->thread->exempt = true;
    }
    return kw_rt_run_part(call, body, argument, true);
}

/* A forked child has only the thread that forked, which inherits Ctrl-C. */
static void restart_after_fork(void) {
    watched *self = &this_thread;
    threads = self->thread ? self : NULL;
    self->next = NULL;
    watchdog.started = false;
    watchdog.wake_time = NEVER;
    sem_init(&watchdog.wake, 0, 0);
    drop_lock();
    if (atomic_exchange(&interruptible, NULL)) /* a child inherits no timer */
        claim_interrupts();
    kw_rt_current_thread()->exempt = false;
}

static void set_up(void) {
    static const kw_rt_supervisor supervisor = {supervise, allow_interrupts, interrupt};
    sem_init(&watchdog.wake, 0, 0);
    if (pthread_key_create(&own_record, unlist_thread) != 0)
        abort();
    pthread_atfork(take_lock, drop_lock, restart_after_fork);
    kw_rt_supervision = &supervisor;
}

void kw_watch_calls(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
}

/* Nothing may lead into this library once it is unmapped. */
__attribute__((destructor)) static void shut_down(void) {
    if (!kw_rt_supervision)
        return;
    watchdog.quitting = true;
    sem_post(&watchdog.wake);
    if (watchdog.started)
        pthread_join(watchdog.id, NULL);
    release_interrupts();
    kw_signals_unhook();
    take_lock();
    pthread_key_delete(own_record);
    threads = NULL;
    drop_lock();
}

/* A century is as good as any longer time, and cannot overflow. */
static uint64_t to_nanoseconds(double seconds) {
    return seconds > 0 ? (uint64_t)ceil(KW_MIN(seconds, 3e9) * SECOND) : 0;
}

kw_error *kw_timeout_read(double seconds, uint64_t *nanoseconds) {
    *nanoseconds = to_nanoseconds(seconds);
    return seconds >= 0 ? NULL
                        : kw_error_create(KW_ERROR_USAGE,
                                          "the timeout is %g, not a number of seconds", seconds);
}

kw_stopper *kw_stopper_create(void) {
    kw_watch_calls();
    kw_stopper *stopper = kw_alloc(1, sizeof *stopper);
    stopper->deadline.time = NEVER;
    return stopper;
}

void kw_stopper_destroy(kw_stopper *stopper) {
    await_patrol();
    free(stopper);
}

kw_stopper *kw_stopper_bind(kw_stopper *stopper) {
    kw_rt_current_thread()->exempt = false;
    return atomic_exchange(&this_thread.stopper, stopper);
}

void kw_stopper_stop_after(kw_stopper *stopper, double seconds) {
    deadline *own = &stopper->deadline;
    uint64_t timeout = to_nanoseconds(seconds), time = kw_clock_ns() + timeout;
    for (uint64_t before = own->time; time < before;) {
        own->timeout = timeout;
        if (atomic_compare_exchange_weak(&own->time, &before, time))
            break;
    }
    wake_by(time);
}

void kw_stopper_stop(kw_stopper *stopper) {
    kw_stopper_stop_after(stopper, 0);
}

void kw_stop_on_interrupt(kw_interrupt_confirmer *confirm) {
    kw_watch_calls();
    kw_interrupt_set_confirm(confirm);
    if (interruptible != &this_thread) {
        release_interrupts();
        claim_interrupts();
    }
    kw_interrupt_listen(notify_of_interrupt);
}
