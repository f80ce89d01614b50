/* All that the headers call safe from any thread, done from several at once. `make sanitize` runs
 * this under ThreadSanitizer. Each test is the first in the process to use its part, so that the
 * threads also race to set that up. */
#include "unit.h"

#include "base/memory.h"
#include "base/text.h"

#include <kernwright/cache.h>
#include <kernwright/listener.h>
#include <kernwright/module.h>
#include <kernwright/predict.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 12 };

/* cmocka's assertions jump to the main thread's stack. */
#define require(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
#define require_ok(call) require_success((call), __LINE__)

_Noreturn static void give_up(const char *what, int line) {
    fprintf(stderr, "%s:%d: %s\n", __FILE__, line, what);
    abort();
}

static void require_success(const kw_error *error, int line) {
    if (error)
        give_up(error->report, line);
}

typedef struct racer {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*step)(void *shared, int64_t number);
    void *shared;
    int64_t first;
} racer;

static void *run_steps(void *argument) {
    const racer *self = argument;
    pthread_barrier_wait(self->start);
    for (int64_t i = 0; i < ROUNDS; i++)
        self->step(self->shared, self->first + i);
    return NULL;
}

/* Each call of `step` gets a number of its own. */
static void race(void (*step)(void *shared, int64_t number), void *shared) {
    racer racers[THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int64_t i = 0; i < THREADS; i++) {
        racers[i] = (racer){.start = &start, step, shared, i * (ROUNDS + 1)};
        assert_int_equal(pthread_create(&racers[i].thread, NULL, run_steps, &racers[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(racers[i].thread, NULL);
    pthread_barrier_destroy(&start);
}

static kw_value integer(int64_t value) {
    return (kw_value){KW_VALUE_SCALAR, .scalar = {KW_I64, .i64 = value}};
}

static const kw_function *function_of(const kw_module *module, const char *name) {
    const kw_function *function;
    require_ok(kw_module_find(module, name, &function));
    return function;
}

static void ask_targets(void *shared, int64_t number) {
    static const char *const specs[] = {"native", "aarch64 -mcpu=apple-m1", "riscv64 -mattr=+v",
                                        "x86_64 -mcpu=znver4"};
    kw_target *own, *_Atomic *common = shared;
    const kw_llvm_info *llvm;
    bool has;
    require_ok(kw_target_create(specs[number % KW_COUNT(specs)], &own));
    require_ok(kw_llvm_describe(&llvm));
    require(kw_target_describe(own)->vector_bits >= 128 && llvm->architectures.count > 3);
    if (!atomic_compare_exchange_strong(common, &(kw_target *){NULL}, own))
        kw_target_destroy(own);
    require_ok(kw_target_has(*common, "altivec", &has));
    require(!has);
    kw_host_describe(&(kw_host){0});
}

TEST(targets) {
    kw_target *_Atomic common = NULL;
    race(ask_targets, &common);
    kw_target_destroy(common);
}

static void predict_multiplies(void *predictor, int64_t number) {
    static const char four[] =
        "imul %rax, %rax\nimul %rax, %rax\nimul %rax, %rax\nimul %rax, %rax\n";
    size_t count = 1 + number % 4, regions;
    kw_reader *reader;
    kw_block *block;
    kw_prediction *prediction;
    kw_analysis *analysis;
    require_ok(kw_reader_create(kw_predictor_model(predictor), &(kw_reader_options){.encode = true},
                                &reader));
    require_ok(kw_reader_parse(reader, (kw_source){"a.s", {four + (4 - count) * 16, count * 16}},
                               &regions));
    require_ok(kw_reader_region(reader, 0, &block));
    require_ok(kw_predict(predictor, block, NULL, &prediction));
    require(prediction->cycles > 3.0 * count - 0.1 && prediction->cycles < 3.0 * count + 0.1);
    require_ok(kw_prediction_analyze(prediction, NULL, &analysis));
    free(kw_analysis_text((const kw_analysis *const *)&analysis, 1));
    kw_analysis_destroy(analysis);
    kw_prediction_destroy(prediction);
    kw_block_destroy(block);
    kw_reader_destroy(reader);
}

static void simulate_shared_block(void *block, int64_t number) {
    uint64_t iterations = 10 + number, cycles;
    require_ok(kw_simulate(block, &(kw_sim_options){iterations}, NULL, 0, &cycles));
    require(cycles >= 3 * iterations && cycles < 3 * iterations + 10);
}

TEST(one_model) {
    kw_target *target;
    kw_predictor *predictor;
    kw_reader *reader;
    kw_block *block;
    assert_ok(kw_target_create("x86_64 -mcpu=skylake", &target));
    assert_ok(kw_predictor_create(target, &predictor));
    race(predict_multiplies, predictor);
    assert_ok(kw_reader_create(kw_predictor_model(predictor), NULL, &reader));
    assert_ok(kw_reader_decode(reader, kw_span_of("\x48\x0f\xaf\xc0"), &block));
    race(simulate_shared_block, block);
    kw_block_destroy(block);
    kw_reader_destroy(reader);
    kw_predictor_destroy(predictor);
    kw_target_destroy(target);
}

static void count_load(void *balance, const kw_code *code) {
    *(size_t *)balance += code->function_count;
}

static void count_unload(void *balance, const kw_code *code) {
    *(size_t *)balance -= code->function_count;
}

static void compile_and_call(void *shared, int64_t number) {
    (void)shared;
    size_t balance = 0;
    const kw_listener listener = {count_load, count_unload, &balance};
    kw_listener_add(&listener);
    char *text = kw_format("@own = thread_local global i64 %d\n"
                           "define i64 @add(i64 %%x) {\n"
                           "  %%old = atomicrmw add ptr @own, i64 %%x monotonic\n"
                           "  %%sum = add i64 %%old, %%x\n"
                           "  ret i64 %%sum\n"
                           "}\n",
                           (int)number % 3);
    kw_module *module, *copy;
    kw_value given = integer(number), sum;
    require_ok(kw_module_compile((kw_source){"add.ll", kw_span_of(text)}, NULL, &module));
    require_ok(kw_module_load(kw_module_describe(module)->object, NULL, &copy));
    kw_module_destroy(module);
    require_ok(kw_function_call(function_of(copy, "add"), &given, 1, &sum, 1));
    require(sum.scalar.i64 == number + number % 3);
    kw_module_destroy(copy);
    kw_listener_remove(&listener);
    require(balance == 0);
    free(text);

    kw_cache_info cache;
    require_ok(number % 5 ? NULL : kw_cache_clear());
    require_ok(kw_cache_describe(&cache));
    free(cache.folder);
}

TEST(modules_listeners_and_the_cache) {
    race(compile_and_call, NULL);
}

/* Large enough for the pool. */
static void add_arrays(void *module, int64_t number) {
    enum { ROWS = 600, COLUMNS = 500 };
    kw_value x = {KW_VALUE_ARRAY}, sum;
    require_ok(kw_array_create(KW_F32, 2, (int64_t[]){ROWS, COLUMNS}, &x.array));
    for (int i = 0; i < ROWS * COLUMNS; i++)
        ((float *)x.array.data)[i] = (float)(i + number);
    require_ok(kw_function_call(function_of(module, "add"), (kw_value[]){x, x}, 2, &sum, 1));
    for (int i = 0; i < ROWS * COLUMNS; i += 97)
        require(((float *)sum.array.data)[i] == (float)(2 * (i + number)));
    kw_value_destroy(&sum);
    kw_value_destroy(&x);
}

/* A call that fails leaves its tasks' frames behind, as the manual says. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void) {
    return "leak:sum_in_tasks\nleak:runtime/parallel/async.c";
}

/* And the threads that its kernel started are never joined. */
const char *__tsan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__tsan_default_options(void) {
    return "report_thread_leaks=0";
}

/* Every third call divides by zero. */
static void sum_in_tasks(void *module, int64_t number) {
    int64_t pole = number % 3 ? -number : number % 20, expected = 0;
    for (int64_t i = 0; pole < 0 && i < 20; i++)
        expected += 1000 / (i - pole);
    kw_value sum;
    kw_error *error = kw_function_call(function_of(module, "sum"),
                                       (kw_value[]){integer(20), integer(pole)}, 2, &sum, 1);
    require(pole < 0 ? !error && sum.scalar.i64 == expected
                     : error && strstr(error->message, "division by zero"));
    kw_error_destroy(error);
}

/* The quotient is worked out on a thread of the kernel's own. */
static void divide_on_thread(void *module, int64_t number) {
    kw_value quotient;
    kw_error *error = kw_function_call(function_of(module, "divide"),
                                       (kw_value[]){integer(number % 3)}, 1, &quotient, 1);
    require(number % 3 ? !error && quotient.scalar.i64 == 1000 / (number % 3)
                       : error && strstr(error->message, "division by zero"));
    kw_error_destroy(error);
}

static void race_on_module(const char *path, const char *entry, void (*step)(void *, int64_t)) {
    kw_module *module;
    const kw_module_options options = {.compile.entries = {&entry, 1}, .threads = 3};
    assert_ok(kw_module_compile_file(path, &options, &module));
    race(step, module);
    kw_module_destroy(module);
}

TEST(the_pool) {
    race_on_module(KW_SOURCE_DIR "/tests/unit/inputs/calls.mlir", "add", add_arrays);
}

TEST(async_tasks) {
    race_on_module(KW_SOURCE_DIR "/tests/cli/inputs/async.mlir", "sum", sum_in_tasks);
}

TEST(a_kernels_own_threads) {
    race_on_module(KW_SOURCE_DIR "/tests/unit/inputs/thread.ll", "divide", divide_on_thread);
}

int main(void) {
    /* Other tests count on their entries staying in the cache. */
    const char *common = getenv("KERNWRIGHT_CACHE");
    char *own = kw_format("%s/concurrency", common ? common : "cache");
    setenv("KERNWRIGHT_CACHE", own, true);
    free(own);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets),
        cmocka_unit_test(one_model),
        cmocka_unit_test(modules_listeners_and_the_cache),
        cmocka_unit_test(the_pool),
        cmocka_unit_test(async_tasks),
        cmocka_unit_test(a_kernels_own_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
