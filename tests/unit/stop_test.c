/* Timeouts and stoppers, as a C program uses them. */
#include "unit.h"

#include <kernwright/bench.h>
#include <kernwright/stop.h>

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define ENDLESS ((int64_t)1 << 60)

static const char source[] = KW_SOURCE_DIR "/tests/cli/inputs/endless.mlir";
static kw_module *unlimited;

static kw_error *call(const kw_module *module, const char *name, int64_t n) {
    const kw_function *function;
    kw_value argument = {KW_VALUE_SCALAR, .scalar = {KW_I64, .i64 = n}}, result;
    kw_error *error = kw_module_find(module, name, &function);
    if (!error)
        error = kw_function_call(function, &argument, 1, &result, 1);
    if (!error && result.scalar.i64 != n)
        error = kw_error_create(KW_ERROR_INTERNAL, "@%s gave a wrong result", name);
    return error;
}

TEST(a_modules_timeout_limits_each_call) {
    static const char *const names[] = {"while_loop", "recursion", "copies", "matmuls", "tasks"};
    kw_module *module;
    assert_ok(kw_module_compile_file(source, &(kw_module_options){.threads = 3, .timeout = 0.02},
                                     &module));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        assert_error(call(module, names[i], ENDLESS), KW_ERROR_STOPPED, "timeout of 0.02 s");
        assert_ok(call(unlimited, names[i], 3));
    }
    kw_module_destroy(module);
    assert_error(kw_module_compile_file(source, &(kw_module_options){.timeout = NAN}, &module),
                 KW_ERROR_USAGE, "not a number of seconds");
}

static void *run_for_ever(void *stopper) {
    kw_stopper_bind(stopper);
    return call(unlimited, "matmuls", ENDLESS);
}

TEST(one_stopper_stops_all_its_threads_and_no_other) {
    kw_stopper *stopper = kw_stopper_create();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_for_ever, stopper), 0);
    assert_ok(call(unlimited, "matmuls", 20));
    kw_stopper_stop(stopper);
    assert_ok(call(unlimited, "matmuls", 20));
    for (int i = 0; i < 3; i++) {
        void *error;
        pthread_join(threads[i], &error);
        assert_error(error, KW_ERROR_STOPPED, "told to stop");
    }
    kw_stopper_destroy(stopper);
}

TEST(a_deadline_spans_calls_and_the_earliest_holds) {
    const kw_function *function;
    assert_ok(kw_module_find(unlimited, "branches", &function));
    kw_stopper *stopper = kw_stopper_create();
    kw_stopper_stop_after(stopper, INFINITY);
    assert_null(kw_stopper_bind(stopper));
    assert_ok(call(unlimited, "branches", 1));
    kw_stopper_stop_after(stopper, 0.03);
    kw_stopper_stop_after(stopper, 1000);
    assert_error(kw_function_bench(function, &(kw_value){KW_VALUE_SCALAR, .scalar = {KW_I64}}, 1,
                                   &(kw_bench_options){.seconds = 1000}, &(kw_timing){0}),
                 KW_ERROR_STOPPED, "timeout of 0.03 s");
    assert_error(call(unlimited, "branches", 1), KW_ERROR_STOPPED, "timeout");
    kw_stopper_destroy(kw_stopper_bind(NULL));
    assert_ok(call(unlimited, "branches", 1));
}

static kw_stopper *alarm_stopper;

static void on_alarm(int signal) {
    (void)signal;
    kw_stopper_stop(alarm_stopper);
}

TEST(a_signal_handler_may_stop_a_call) {
    kw_stopper_bind(alarm_stopper = kw_stopper_create());
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    assert_error(call(unlimited, "copies", ENDLESS), KW_ERROR_STOPPED, "told to stop");
    kw_stopper_destroy(kw_stopper_bind(NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_modules_timeout_limits_each_call),
        cmocka_unit_test(one_stopper_stops_all_its_threads_and_no_other),
        cmocka_unit_test(a_deadline_spans_calls_and_the_earliest_holds),
        cmocka_unit_test(a_signal_handler_may_stop_a_call),
    };
    assert_ok(kw_module_compile_file(source, &(kw_module_options){.threads = 3}, &unlimited));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    kw_module_destroy(unlimited);
    return failures;
}
