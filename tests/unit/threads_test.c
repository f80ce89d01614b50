/* The pool runs every tile exactly once, whoever calls it and whatever happens to a tile. */
#include "unit.h"

#include "runtime/call.h"
#include "runtime/parallel/threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TILES = 1000, WORKERS = 5 };

typedef struct tally {
    int runs[TILES];
    atomic_bool busy[WORKERS], clashed;
} tally;

static void count_runs(void *arguments, int64_t begin, int64_t end, int64_t worker) {
    tally *seen = arguments;
    if (atomic_exchange(&seen->busy[worker], true))
        seen->clashed = true;
    for (int64_t tile = begin; tile < end; tile++)
        seen->runs[tile]++;
    seen->busy[worker] = false;
}

/* NULL unless some loop went wrong. */
static void *run_many_loops(void *failure) {
    for (int64_t count = 0; count <= TILES; count += 1 + count / 16) {
        tally seen = {0};
        kw_rt_parallel(count_runs, &seen, count, 1 + count % WORKERS);
        for (int64_t tile = 0; tile < TILES; tile++)
            if (seen.runs[tile] != (tile < count) || seen.clashed)
                return failure;
    }
    return NULL;
}

TEST(concurrent_callers_each_get_every_tile_once) {
    pthread_t callers[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, run_many_loops, callers), 0);
    for (int i = 0; i < 3; i++) {
        void *failure;
        pthread_join(callers[i], &failure);
        assert_null(failure);
    }
}

typedef struct meeting {
    atomic_int arrived;
    int rounding[2];
    const kw_rt_site *worker_fails;
} meeting;

/* Neither of two tiles ends until both have begun, so a worker must come. */
static void meet(void *arguments, int64_t begin, int64_t end, int64_t worker) {
    meeting *place = arguments;
    place->arrived += (int)(end - begin);
    while (place->arrived < 2)
        sched_yield();
    place->rounding[worker] = fegetround();
    if (worker && place->worker_fails)
        kw_rt_fail(place->worker_fails, 0, 0);
}

static void hold_meeting(void *place) {
    kw_rt_parallel(meet, place, 2, 2);
}

TEST(workers_round_as_the_caller_does) {
    meeting first = {0}, second = {0};
    hold_meeting(&first);
    fesetround(FE_UPWARD);
    hold_meeting(&second);
    fesetround(FE_TONEAREST);
    assert_int_equal(second.rounding[1], FE_UPWARD);
}

TEST(a_workers_failure_is_the_callers_and_the_pool_lives_on) {
    static const kw_rt_site site = {.failure = KW_RT_DIVISION_BY_ZERO};
    kw_rt_call call;
    kw_rt_call_begin(&call, 0);
    assert_false(kw_rt_run(&call, hold_meeting, &(meeting){.worker_fails = &site}));
    assert_ptr_equal(call.site, &site);
    kw_rt_call_end(&call, false);
    hold_meeting(&(meeting){0});
}

TEST(a_forked_child_gets_workers_of_its_own) {
    hold_meeting(&(meeting){0});
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        hold_meeting(&(meeting){0});
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void ask_threads(void *answer) {
    *(int64_t *)answer = kw_rt_threads();
}

TEST(a_call_sets_the_count_within_the_limit) {
    const unsigned asked[] = {3, 100000}, given[] = {3, KW_RT_MAX_THREADS};
    for (int i = 0; i < 2; i++) {
        kw_rt_call call;
        int64_t answer = 0;
        kw_rt_call_begin(&call, asked[i]);
        kw_rt_run(&call, ask_threads, &answer);
        kw_rt_call_end(&call, false);
        assert_int_equal(answer, given[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_callers_each_get_every_tile_once),
        cmocka_unit_test(workers_round_as_the_caller_does),
        cmocka_unit_test(a_workers_failure_is_the_callers_and_the_pool_lives_on),
        cmocka_unit_test(a_forked_child_gets_workers_of_its_own),
        cmocka_unit_test(a_call_sets_the_count_within_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
