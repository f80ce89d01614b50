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
    uint64_t barriers;    /* that it has passed */
    bool done;            /* it owes the team no more */
    bool about_to_reduce; /* after the next barrier */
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
    kw_rt_omp_bracket *end;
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
        current_part()->pinned = self->about_to_reduce;
        self->about_to_reduce = false;
    }
    library->barrier(place, thread);
    if (self && ++self->barriers == self->team->last_barrier) {
        self->done = true;
        kw_rt_propagate(self->team->call);
    }
}

void kw_rt_omp_before_reduce(void) {
    if (self)
        current_part()->pinned = self->about_to_reduce = true;
}

void kw_rt_omp_after_reduce(int32_t method, int32_t waits) {
    enum { DONE = 0, ATOMIC = 2 };
    if (self && (method == DONE || (method == ATOMIC && !waits)))
        current_part()->pinned = false;
}

static void end_scope(kw_rt_cleanup *cleanup) {
    scope open = *(scope *)cleanup;
    free(cleanup);
    open.end(open.place, open.thread, open.lock, 0);
}

void kw_rt_omp_begin(kw_rt_omp_bracket *begin, kw_rt_omp_bracket *end, const void *place,
                     int32_t thread, void *lock, uint32_t hint) {
    static const kw_rt_site site = {.failure = KW_RT_OUT_OF_MEMORY};
    if (current_part()) {
        scope *open = malloc(sizeof *open);
        if (!open)
            kw_rt_fail(&site, sizeof *open, 0);
        *open = (scope){.end = end, place, thread, lock};
        push_cleanup(&open->cleanup, end_scope);
    }
    begin(place, thread, lock, hint);
    kw_rt_omp_poll();
}

void kw_rt_omp_end(kw_rt_omp_bracket *end, const void *place, int32_t thread, void *lock) {
    kw_rt_part *part = current_part();
    if (part) {
        kw_rt_cleanup *open = part->cleanups;
        part->cleanups = open->next;
        free(open);
    }
    end(place, thread, lock, 0);
    kw_rt_omp_poll();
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
