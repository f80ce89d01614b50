/* Checked, packed and raw calls. */
#include "unit.h"

#include "base/memory.h"
#include "runtime/call.h"

#include <kernwright/bench.h>

#include <pthread.h>

static kw_module *module;

static const kw_function *function(const char *name) {
    const kw_function *found;
    assert_ok(kw_module_find(module, name, &found));
    return found;
}

#define SCALAR(...) ((kw_value){KW_VALUE_SCALAR, .scalar = {__VA_ARGS__}})
#define ARRAY(element, data, ...)                                                                  \
    ((kw_value){KW_VALUE_ARRAY,                                                                    \
                .array = kw_array_view((element), KW_COUNT(((int64_t[]){__VA_ARGS__})),            \
                                       (int64_t[]){__VA_ARGS__}, (data))})
#define CALL(name, results, result_count, ...)                                                     \
    kw_function_call(function(name), (kw_value[]){__VA_ARGS__},                                    \
                     KW_COUNT(((kw_value[]){__VA_ARGS__})), (results), (result_count))

static kw_value transposed(float *data) {
    kw_value value = ARRAY(KW_F32, data, 2, 2);
    value.array.strides[0] = 1;
    value.array.strides[1] = 2;
    return value;
}

/* Also frees the value. */
static void assert_shows(kw_value *value, const char *expected) {
    char *text = kw_value_format(value, SIZE_MAX);
    assert_string_equal(text, expected);
    free(text);
    kw_value_destroy(value);
}

TEST(reads_signatures) {
    const kw_signature *padded = kw_function_signature(function("padded"));
    assert_int_equal(padded->location.line, 33);
    assert_true(padded->arguments->kind == KW_TYPE_MEMREF && padded->arguments->written);
    assert_true(padded->arguments->strides[0] == 5 && padded->arguments->offset == 3);
    const kw_function *none;
    assert_error(kw_module_find(module, "ad", &none), KW_ERROR_NOT_FOUND, "has @add, @borrowed");
}

TEST(passes_every_kind_of_scalar) {
    kw_value results[7];
    kw_value half = {KW_VALUE_SCALAR, .scalar = kw_scalar_from_real(KW_F16, 1.5)};
    kw_value brain = {KW_VALUE_SCALAR, .scalar = kw_scalar_from_real(KW_BF16, -2.5)};
    assert_ok(CALL("scalars", results, 7, SCALAR(KW_BOOL, .boolean = false),
                   SCALAR(KW_U8, .u8 = 100), half, brain, SCALAR(KW_F64, .f64 = 4),
                   SCALAR(KW_C64, .c64 = {1, 2}), SCALAR(KW_C128, .c128 = {3, 4})));
    const char *expected[] = {"3-4j",         "1-2j", "8.000000e+00", "-5.000000e+00",
                              "3.000000e+00", "-56",  "true"};
    for (size_t i = 0; i < KW_COUNT(expected); i++)
        assert_shows(&results[i], expected[i]);
}

TEST(leaves_tensors_unchanged) {
    float a[] = {1, 2, 3, 4}, b[] = {10, 20, 30, 40};
    kw_value sum;
    assert_ok(CALL("add", &sum, 1, ARRAY(KW_F32, a, 2, 2), transposed(b)));
    assert_shows(&sum, "[[11, 32],\n [23, 44]]");
    assert_memory_equal(a, ((float[]){1, 2, 3, 4}), sizeof a);

    int32_t both[] = {5, 6};
    assert_ok(CALL("overwrite", &sum, 1, ARRAY(KW_I32, both, 2), ARRAY(KW_I32, both, 2)));
    assert_true(sum.scalar.i32 == 5 && both[0] == 0);
}

TEST(takes_empty_and_misaligned_arrays) {
    kw_value sum;
    assert_ok(CALL("add", &sum, 1, ARRAY(KW_F32, NULL, 0, 3), ARRAY(KW_F32, NULL, 0, 3)));
    assert_shows(&sum, "[] (0x3 float32)");
    _Alignas(float) char bytes[1 + sizeof(float)];
    memcpy(bytes + 1, &(float){4}, sizeof(float));
    assert_ok(CALL("add", &sum, 1, ARRAY(KW_F32, bytes + 1, 1, 1), ARRAY(KW_F32, bytes + 1, 1, 1)));
    assert_shows(&sum, "[[8]]");
}

TEST(copies_a_view_only_when_its_layout_does_not_fit) {
    float data[] = {1, 2, 3, 4, 5, 6, 7};
    kw_value results[2];
    assert_ok(CALL("where", results, 2, transposed(data)));
    assert_true(results[0].scalar.i64 == (intptr_t)data && results[1].scalar.i64 == 2);

    kw_value stepped = ARRAY(KW_F32, data, 2, 2);
    stepped.array.strides[0] = 4;
    stepped.array.strides[1] = 2;
    assert_ok(CALL("increment", NULL, 0, stepped));
    assert_memory_equal(data, ((float[]){2, 2, 4, 4, 6, 6, 8}), sizeof data);

    assert_ok(CALL("padded", results, 1, ARRAY(KW_F32, data, 2, 2)));
    assert_true(results->scalar.f32 == 4 && data[1] == 4);
    stepped.array.strides[0] = 5;
    stepped.array.strides[1] = 1;
    assert_ok(CALL("padded", results, 1, stepped));
    assert_true(results->scalar.f32 == 6 && data[1] == 6);
}

TEST(gives_each_result_its_own_memory) {
    int32_t data[] = {1, 2};
    kw_value results[4];
    assert_ok(CALL("borrowed", results, 4, ARRAY(KW_I32, data, 2)));
    data[0] = 0;
    const char *expected[] = {"[1, 2]", "[7, 8]", "[1, 2]", "[1, 2]"};
    for (size_t i = 0; i < KW_COUNT(expected); i++)
        assert_shows(&results[i], expected[i]);

    assert_ok(CALL("unranked", results, 2, transposed((float[]){1, 2, 3, 4})));
    assert_int_equal(results[0].scalar.i64, 2);
    assert_shows(&results[1], "[[1, 3],\n [2, 4]]");
}

TEST(refuses_wrong_arguments) {
    float data[4] = {0};
    kw_value result, frozen = ARRAY(KW_F32, data, 2, 2), named = ARRAY(KW_F64, data, 2, 1);
    frozen.array.read_only = true;
    named.name = "b.npy";
    assert_error(
        CALL("add", &result, 1, frozen), KW_ERROR_ARGUMENT,
        "calls.mlir:3:1: error: @add takes 2 arguments (tensor<?x?xf32>, tensor<?x?xf32>), "
        "but got 1");
    assert_error(CALL("add", NULL, 0, frozen, frozen), KW_ERROR_ARGUMENT, "has 1 result");
    assert_error(CALL("add", &result, 1, transposed(data), named), KW_ERROR_ARGUMENT,
                 "argument 2 of @add is tensor<?x?xf32>, but b.npy holds 2x1 float64");
    assert_error(CALL("increment", NULL, 0, ARRAY(KW_F32, data, 4)), KW_ERROR_ARGUMENT, "holds 4 ");
    assert_error(CALL("increment", NULL, 0, ARRAY(KW_F32, data, 1, 4)), KW_ERROR_ARGUMENT, "1x4");
    assert_error(CALL("increment", NULL, 0, ARRAY(KW_F32, NULL, 2, 2)), KW_ERROR_ARGUMENT,
                 "no data");
    assert_error(CALL("increment", NULL, 0, frozen), KW_ERROR_ARGUMENT, "read-only");
    assert_error(CALL("increment", NULL, 0, SCALAR(KW_F32)), KW_ERROR_ARGUMENT, "a scalar");
    assert_error(CALL("divide", &result, 1, SCALAR(KW_I32), SCALAR(KW_I64)), KW_ERROR_ARGUMENT,
                 "argument 2 of @divide is i32, but the value given is a scalar of type int64");
    assert_error(CALL("lanes", &result, 1, frozen), KW_ERROR_UNSUPPORTED, "takes vector<4xf32>");
}

/* Under the sanitizers this also shows that a failed call frees what it had allocated. */
TEST(returns_failures) {
    float data[6] = {0};
    kw_value result, yes = SCALAR(KW_BOOL, .boolean = true);
    assert_error(CALL("fails", &result, 1, SCALAR(KW_I64, .i64 = 9), SCALAR(KW_BOOL)),
                 KW_ERROR_FAULT, "calls.mlir:10:3: error: assertion failed: not ok");
    assert_error(CALL("fails", &result, 1, SCALAR(KW_I64, .i64 = 1LL << 55), yes), KW_ERROR_FAULT,
                 "calls.mlir:9:13: error: cannot allocate");
    assert_error(CALL("add", &result, 1, ARRAY(KW_F32, data, 2, 3), ARRAY(KW_F32, data, 2, 2)),
                 KW_ERROR_FAULT, "calls.mlir:4:");
    assert_error(CALL("divide", &result, 1, SCALAR(KW_I32), SCALAR(KW_I32)), KW_ERROR_FAULT,
                 "division by zero");
    assert_ok(CALL("fails", &result, 1, SCALAR(KW_I64, .i64 = 9), yes));
    kw_value_destroy(&result);
}

TEST(calls_packed_and_raw) {
    int32_t a = 42, b = 5, quotient;
    assert_ok(kw_function_call_packed(function("divide"), (void *[]){&a, &b, &quotient}));
    assert_int_equal(quotient, 8);
    assert_error(kw_function_call_packed(function("divide"), (void *[]){&a, &(int32_t){0}, &b}),
                 KW_ERROR_FAULT, "division by zero");
    assert_int_equal(((int32_t (*)(int32_t, int32_t))kw_function_address(function("divide")))(9, 3),
                     3);

    float sum;
    assert_ok(kw_function_call_packed(function("lanes"), (void *[]){(float[]){1, 2, 3, 4}, &sum}));
    assert_true(sum == 10);
    struct {
        double *allocated, *aligned;
        int64_t offset, size, stride;
    } buffer;
    assert_ok(kw_function_call_packed(function("fails"),
                                      (void *[]){&(int64_t){3}, &(bool){true}, &buffer}));
    buffer.aligned[2] = (double)buffer.size;
    assert_true(buffer.aligned[2] == 3);
    free(buffer.allocated);
}

static void *divide_often(void *divide) {
    intptr_t wrong = 0;
    for (int32_t i = 0; i < 3000; i++) {
        kw_value result, arguments[] = {SCALAR(KW_I32, .i32 = i), SCALAR(KW_I32, .i32 = i % 3)};
        kw_error *error = kw_function_call(divide, arguments, 2, &result, 1);
        wrong += i % 3 ? error || result.scalar.i32 != i / (i % 3) : !error;
        kw_error_destroy(error);
    }
    return (void *)wrong;
}

TEST(keeps_threads_apart) {
    pthread_t threads[4];
    for (size_t i = 0; i < KW_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, divide_often, (void *)function("divide"));
    for (size_t i = 0; i < KW_COUNT(threads); i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
}

static void churn(void *live) {
    void *buffers[500] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        void **buffer = &buffers[rand_r(&seed) % KW_COUNT(buffers)];
        *(size_t *)live += *buffer ? -1 : 1;
        kw_rt_free(*buffer);
        *buffer = *buffer ? NULL : kw_rt_alloc(step % 100, NULL);
    }
}

TEST(tracks_many_buffers) {
    kw_rt_call call;
    size_t live = 0;
    kw_rt_call_begin(&call, 0);
    assert_true(kw_rt_run(&call, churn, &live));
    assert_int_equal(call.buffers.count, live);
    kw_rt_call_end(&call, false);
}

TEST(times_calls) {
    float data[4] = {0};
    kw_timing timing;
    assert_ok(kw_function_bench(function("increment"), &ARRAY(KW_F32, data, 2, 2), 1,
                                &(kw_bench_options){0.01, 5}, &timing));
    assert_int_equal(timing.samples, 5);
    assert_true(data[0] == (float)timing.calls);
    assert_true(0 < timing.min_seconds && timing.min_seconds <= timing.median_seconds &&
                timing.median_seconds <= timing.max_seconds);
}

/* The sanitizer must let an allocation fail, as malloc does. */
KW_API const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__asan_default_options(void) {       /* NOLINT(bugprone-reserved-identifier) */
    return "allocator_may_return_null=1";
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_signatures),
        cmocka_unit_test(passes_every_kind_of_scalar),
        cmocka_unit_test(leaves_tensors_unchanged),
        cmocka_unit_test(takes_empty_and_misaligned_arrays),
        cmocka_unit_test(copies_a_view_only_when_its_layout_does_not_fit),
        cmocka_unit_test(gives_each_result_its_own_memory),
        cmocka_unit_test(refuses_wrong_arguments),
        cmocka_unit_test(returns_failures),
        cmocka_unit_test(calls_packed_and_raw),
        cmocka_unit_test(keeps_threads_apart),
        cmocka_unit_test(tracks_many_buffers),
        cmocka_unit_test(times_calls),
    };
    assert_ok(kw_module_compile_file(KW_SOURCE_DIR "/tests/unit/inputs/calls.mlir", NULL, &module));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    kw_module_destroy(module);
    return failed;
}
