/* A team must pass each barrier whole. So a thread that fails goes straight to the next barrier,
 * and the others leave the region once they have passed that one. Every region ends with a barrier,
 * so that there always is a next.
 *
 * On its way out a thread ends what it had begun, and waits for the tasks that may use its stack.
 * Those are quick, since a failed call skips its tasks. */
#include "runtime/parallel/openmp.h"

#include "runtime/parallel/part.h"

#include <stdarg.h>
#include <stdlib.h>

typedef struct region {
    const kw_rt_openmp *library;
    const void *place;
    void *task, **arguments;
    int32_t count;
    kw_rt_call *call;
    _Atomic uint64_t last_barrier; /* counted from 1; 0 while no thread has failed */
} region;

typedef struct member {
    kw_rt_cleanup cleanup;
    region *team;
    int32_t thread, index;
    uint64_t barriers; /* that it has passed */
    bool done;         /* it owes the team no more */
    bool stays_pinned; /* after the next barrier */
} member;

typedef struct explicit_task {
    kw_rt_cleanup cleanup;
    kw_rt_omp_routine *routine;
    kw_rt_omp_taskwait *wait;
    int32_t thread;
    void *data;
} explicit_task;

typedef struct scope {
    kw_rt_cleanup cleanup;
    union {
        kw_rt_omp_bracket *end;
        kw_rt_omp_locking *unlock;
        kw_rt_omp_dispatch *next;
    };
    const void *place;
    int32_t thread;
    void *lock;
} scope;

static _Thread_local member *self;

static kw_rt_part *current_part(void) {
    return kw_rt_current_thread()->part;
}

static void push_cleanup(kw_rt_cleanup *cleanup, void (*run)(kw_rt_cleanup *)) {
    *cleanup = (kw_rt_cleanup){current_part()->cleanups, run};
    current_part()->cleanups = cleanup;
}

void kw_rt_omp_poll(void) {
    const kw_rt_part *part = current_part();
    if (part && !part->pinned)
        kw_rt_propagate(part->call);
}

void kw_rt_omp_barrier(const kw_rt_openmp *library, const void *place, int32_t thread) {
    if (self) {
        current_part()->pinned = self->stays_pinned;
        self->stays_pinned = false;
    }
    library->barrier(place, thread);
    if (self && ++self->barriers == self->team->last_barrier) {
        self->done = true;
        kw_rt_propagate(self->team->call);
    }
}

void kw_rt_omp_pin(void) {
    if (self)
        current_part()->pinned = self->stays_pinned = true;
}

void kw_rt_omp_after_reduce(int32_t method, int32_t waits) {
    enum { DONE = 0, ATOMIC = 2 };
    if (self && (method == DONE || (method == ATOMIC && !waits)))
        current_part()->pinned = false;
}

/* Outside a call there is no way out to prepare for. */
static void open_scope(scope wanted, void (*leave)(kw_rt_cleanup *)) {
    static const kw_rt_site site = {.failure = KW_RT_OUT_OF_MEMORY};
    if (!current_part())
        return;
    scope *open = malloc(sizeof *open);
    if (!open)
        kw_rt_fail(&site, sizeof *open, 0);
    *open = wanted;
    push_cleanup(&open->cleanup, leave);
}

/* Locks need not be released in order. */
static void close_scope(void (*leave)(kw_rt_cleanup *), const void *lock) {
    kw_rt_part *part = current_part();
    for (kw_rt_cleanup **link = part ? &part->cleanups : NULL; link && *link;
         link = &(*link)->next) {
        scope *open = (scope *)*link;
        if (open->cleanup.run == leave && open->lock == lock) {
            *link = open->cleanup.next;
            free(open);
            return;
        }
    }
}

static scope take_scope(kw_rt_cleanup *cleanup) {
    scope open = *(scope *)cleanup;
    free(cleanup);
    return open;
}

static void leave_bracket(kw_rt_cleanup *cleanup) {
    scope open = take_scope(cleanup);
    open.end(open.place, open.thread, open.lock, 0);
}

void kw_rt_omp_begin(kw_rt_omp_bracket *begin, kw_rt_omp_bracket *end, const void *place,
                     int32_t thread, void *lock, uint32_t hint) {
    open_scope((scope){.end = end, .place = place, thread, lock}, leave_bracket);
    begin(place, thread, lock, hint);
    kw_rt_omp_poll();
}

void kw_rt_omp_end(kw_rt_omp_bracket *end, const void *place, int32_t thread, void *lock) {
    close_scope(leave_bracket, lock);
    end(place, thread, lock, 0);
    kw_rt_omp_poll();
}

static void leave_lock(kw_rt_cleanup *cleanup) {
    scope open = take_scope(cleanup);
    open.unlock(open.lock);
}

void kw_rt_omp_lock(kw_rt_omp_locking *set, kw_rt_omp_locking *unset, void *lock) {
    open_scope((scope){.unlock = unset, .lock = lock}, leave_lock);
    set(lock);
    kw_rt_omp_poll();
}

void kw_rt_omp_unlock(kw_rt_omp_locking *unset, void *lock) {
    close_scope(leave_lock, lock);
    unset(lock);
}

/* A thread leaves a dynamic loop only when the library has no more chunks for it. */
static void leave_loop(kw_rt_cleanup *cleanup) {
    scope open = take_scope(cleanup);
    int64_t unused[4];
    while (open.next(open.place, open.thread, &unused[0], &unused[1], &unused[2], &unused[3]))
        continue;
}

void kw_rt_omp_begin_loop(kw_rt_omp_dispatch *next, const void *place, int32_t thread) {
    open_scope((scope){.next = next, .place = place, thread}, leave_loop);
    if (self)
        current_part()->pinned = false;
}

int32_t kw_rt_omp_next_chunk(kw_rt_omp_dispatch *next, const void *place, int32_t thread,
                             void *is_last, void *lower, void *upper, void *stride) {
    kw_rt_omp_poll();
    int32_t more = next(place, thread, is_last, lower, upper, stride);
    if (!more)
        close_scope(leave_loop, NULL);
    return more;
}

static void await_child_tasks(kw_rt_cleanup *cleanup) {
    const explicit_task *task = (explicit_task *)cleanup;
    task->wait(NULL, task->thread);
}

static void run_explicit_task(void *argument) {
    explicit_task *task = argument;
    push_cleanup(&task->cleanup, await_child_tasks);
    task->routine(task->thread, task->data);
}

int32_t kw_rt_omp_task(kw_rt_omp_routine *routine, kw_rt_omp_taskwait *wait, int32_t thread,
                       void *data) {
    kw_rt_call *call = kw_rt_current_call();
    explicit_task task = {.routine = routine, wait, thread, data};
    if (((call && call->failed) || !kw_rt_run(call, run_explicit_task, &task)) && self)
        self->team->last_barrier = self->barriers + 1;
    return 0;
}

static void go_to_last_barrier(kw_rt_cleanup *cleanup) {
    const member *own = (member *)cleanup;
    region *team = own->team;
    if (own->done)
        return;
    if (!team->library->barrier)
        kw_rt_abort(team->call->site, team->call->a, team->call->b);
    team->last_barrier = own->barriers + 1;
    team->library->barrier(team->place, own->thread);
}

static void run_implicit_task(void *argument) {
    member *own = argument;
    const region *team = own->team;
    push_cleanup(&own->cleanup, go_to_last_barrier);
    current_part()->pinned = !team->library->barrier;
    team->library->invoke(team->task, own->thread, own->index, team->count, team->arguments,
                          &(void *){NULL});
    if (team->library->barrier)
        team->library->barrier(team->place, own->thread);
}

static void take_part(const int32_t *thread, const int32_t *index, region *team) {
    member own = {.team = team, *thread, *index}, *outer = self;
    self = &own;
    kw_rt_run(team->call, run_implicit_task, &own);
    self = outer;
}

void kw_rt_omp_fork(const kw_rt_openmp *library, const void *place, int32_t count, void *task,
                    ...) {
    void *arguments[count + 1];
    va_list given;
    va_start(given, task);
    for (int32_t i = 0; i < count; i++)
        arguments[i] = va_arg(given, void *);
    va_end(given);
    region team = {library, place, task, arguments, count, kw_rt_current_call()};
    library->fork(place, 1, take_part, &team);
    kw_rt_propagate(team.call);
}

/* Older libraries, such as Debian 12's own, lack this one. */
void kw_rt_omp_fork_if(const kw_rt_openmp *library, const void *place, int32_t count, void *task,
                       int32_t condition, void *shared) {
    if (!condition)
        library->limit_next_team(place, library->thread_number(place), 1);
    kw_rt_omp_fork(library, place, count, task, shared);
}
