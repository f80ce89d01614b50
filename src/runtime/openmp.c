/* A team must pass each barrier whole. So a thread that fails goes straight to the next barrier,
 * and the others leave the region once they have passed that one. Every region ends with a barrier,
 * so that there always is a next. */
#include "runtime/openmp.h"

#include "runtime/call.h"

#include <stdarg.h>

typedef struct region {
    const kw_rt_openmp *library;
    const void *place;
    void *task, **arguments;
    int32_t count;
    kw_rt_call *call;
    _Atomic uint64_t last_barrier; /* counted from 1; 0 while no thread has failed */
} region;

typedef struct member {
    region *team;
    int32_t thread, index;
    uint64_t barriers; /* that it has passed */
    bool dismissed;    /* it owes the team no more */
} member;

static _Thread_local member *self;

void kw_rt_omp_barrier(const kw_rt_openmp *library, const void *place, int32_t thread) {
    library->barrier(place, thread);
    if (self && ++self->barriers == self->team->last_barrier) {
        self->dismissed = true;
        kw_rt_propagate(self->team->call);
    }
}

static void run_task(void *argument) {
    member *own = argument;
    const region *team = own->team;
    team->library->invoke(team->task, own->thread, own->index, team->count, team->arguments,
                          &(void *){NULL});
    if (team->library->barrier)
        team->library->barrier(team->place, own->thread);
    own->dismissed = true;
}

static void take_part(const int32_t *thread, const int32_t *index, region *team) {
    member own = {team, *thread, *index}, *outer = self;
    self = &own;
    kw_rt_run(team->call, run_task, &own);
    self = outer;
    if (own.dismissed)
        return;
    if (!team->library->barrier)
        kw_rt_abort(team->call->site, team->call->a, team->call->b);
    team->last_barrier = own.barriers + 1;
    team->library->barrier(team->place, own.thread);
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
