#include <kernwright/bench.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/vec.h"
#include "engine/repeat.h"

static const double default_seconds = 0.5;
static const double warm_up_share = 0.1;
static const double batch_seconds = 50e-6; /* long enough that the clock's own cost is lost */

enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 10000000 };

typedef KW_VEC(double) samples;

kw_error *kw_function_repeat(const kw_function *function, const kw_value *arguments,
                             size_t argument_count, uint64_t times, double *seconds) {
    size_t count = kw_function_signature(function)->result_count;
    kw_value *results = kw_alloc(count, sizeof *results);
    kw_error *error = NULL;
    uint64_t start = kw_clock_ns();
    while (times-- &&
           !(error = kw_function_call(function, arguments, argument_count, results, count)))
        for (size_t i = 0; i < count; i++) {
            if (results[i].kind == KW_VALUE_ARRAY && results[i].array.memory)
                kw_device_forget(results[i].array.data);
            kw_value_destroy(&results[i]);
        }
    *seconds = (double)(kw_clock_ns() - start) / 1e9;
    free(results);
    return error;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const samples *sorted, double share) {
    double place = share * (double)(sorted->count - 1);
    size_t below = (size_t)place, above = KW_MIN(below + 1, sorted->count - 1);
    return sorted->items[below] +
           (place - (double)below) * (sorted->items[above] - sorted->items[below]);
}

static void summarize(samples *times, kw_timing *timing) {
    qsort(times->items, times->count, sizeof(double), ascending);
    timing->samples = times->count;
    timing->min_seconds = quantile(times, 0);
    timing->median_seconds = quantile(times, 0.5);
    timing->max_seconds = quantile(times, 1);
    timing->spread = (quantile(times, 0.75) - quantile(times, 0.25)) / timing->median_seconds;
    KW_EACH (time, times)
        timing->mean_seconds += *time / (double)times->count;
}

static double median(samples *times) {
    qsort(times->items, times->count, sizeof(double), ascending);
    return quantile(times, 0.5);
}

static kw_error *sample_device(const kw_function *function, const kw_value *arguments,
                               size_t argument_count, double budget, kw_timing *timing) {
    samples device = {0}, transfer = {0}, submit = {0};
    kw_device_usage before, after = kw_device_read_usage();
    kw_error *error = NULL;
    kw_device_take_times(true);
    double spent = 0, seconds;
    do {
        before = after;
        error = kw_function_repeat(function, arguments, argument_count, 1, &seconds);
        after = kw_device_read_usage();
        kw_vec_push(&device, after.device_seconds - before.device_seconds);
        kw_vec_push(&transfer, after.transfer_seconds - before.transfer_seconds);
        kw_vec_push(&submit, after.submit_seconds - before.submit_seconds);
        timing->calls++;
    } while (!error && ((spent += seconds) < budget || device.count < FEWEST_SAMPLES));
    kw_device_take_times(false);
    timing->device = (kw_device_usage){after.launches - before.launches,
                                       after.submits - before.submits,
                                       after.barriers - before.barriers,
                                       after.bytes_to_device - before.bytes_to_device,
                                       after.bytes_from_device - before.bytes_from_device,
                                       median(&device),
                                       median(&transfer),
                                       median(&submit),
                                       after.recordings - before.recordings};
    kw_vec_destroy(&device);
    kw_vec_destroy(&transfer);
    kw_vec_destroy(&submit);
    return error;
}

static kw_error *measure(const kw_function *function, const kw_value *arguments,
                         size_t argument_count, const kw_bench_options *options,
                         kw_timing *timing) {
    double budget = options && options->seconds > 0 ? options->seconds : default_seconds;
    uint64_t wanted = options ? options->samples : 0;
    if (options && !(options->seconds >= 0))
        return kw_error_create(KW_ERROR_USAGE, "%g is not a number of seconds", options->seconds);
    if (wanted > MOST_SAMPLES)
        return kw_error_create(KW_ERROR_LIMIT, "the limit is %d samples", MOST_SAMPLES);
    *timing = (kw_timing){0};

    uint64_t batch = 1, launches = kw_device_read_usage().launches;
    double seconds, spent = 0;
    while (spent < budget * warm_up_share) {
        KW_TRY(kw_function_repeat(function, arguments, argument_count, batch, &seconds));
        spent += seconds;
        timing->calls += batch;
        batch *= seconds < batch_seconds ? 2 : 1;
    }

    samples times = {0};
    kw_error *error = NULL;
    for (spent = 0; !error && times.count < (wanted ? wanted : MOST_SAMPLES);) {
        if (!wanted && spent >= budget && times.count >= FEWEST_SAMPLES)
            break;
        error = kw_function_repeat(function, arguments, argument_count, batch, &seconds);
        kw_vec_push(&times, seconds / (double)batch);
        spent += seconds;
        timing->calls += batch;
    }
    if (!error)
        summarize(&times, timing);
    kw_vec_destroy(&times);
    if (!error && kw_device_read_usage().launches != launches)
        error = sample_device(function, arguments, argument_count, budget * warm_up_share, timing);
    return error;
}

kw_error *kw_function_bench(const kw_function *function, const kw_value *arguments,
                            size_t argument_count, const kw_bench_options *options,
                            kw_timing *timing) {
    if (!options || !options->keep_on)
        return measure(function, arguments, argument_count, options, timing);
    const kw_value *end = arguments + argument_count;
    kw_error *error = kw_device_keep_results(true);
    for (const kw_value *value = arguments; !error && value < end; value++)
        if (value->kind == KW_VALUE_ARRAY && kw_array_is_dense(&value->array))
            error = kw_device_keep(options->keep_on, value->array.data,
                                   kw_array_count(&value->array) *
                                       kw_element_size(value->array.element));
    if (!error)
        error = measure(function, arguments, argument_count, options, timing);
    for (const kw_value *value = arguments; value < end; value++)
        if (value->kind == KW_VALUE_ARRAY)
            kw_device_forget(value->array.data);
    kw_error_destroy(kw_device_keep_results(false));
    return error;
}
