/* `kernwright bench`: times a kernel. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/output.h"
#include "cli/stdout.h"

#include <kernwright/bench.h>

#include <inttypes.h>

typedef struct bench {
    kw_kernel kernel;
    kw_bench_options options;
    bool resident, json;
    kw_timing timing;
} bench;

static const kw_flag flags[] = {
    {"seconds", "S", kw_flag_seconds, offsetof(bench, options.seconds),
     "how long to measure; 0.5 by default"},
    {"samples", "N", kw_flag_positive, offsetof(bench, options.samples),
     "or else take exactly this many samples"},
    {"resident", NULL, kw_flag_switch, offsetof(bench, resident),
     "keep the arrays on the --device from call to call"},
    {"json", NULL, kw_flag_switch, offsetof(bench, json), "print JSON"},
    {0},
};

static kw_error *measure(void *argument) {
    bench *job = argument;
    return kw_function_bench(job->kernel.function, job->kernel.arguments,
                             job->kernel.signature->argument_count, &job->options, &job->timing);
}

static void print_json(const bench *job) {
    const kw_timing *timing = &job->timing;
    json_t *report = json_pack(
        "{so sf sf sf sf sf sI sI}", "function", kw_json_text(job->kernel.signature->name),
        "min_seconds", timing->min_seconds, "median_seconds", timing->median_seconds,
        "mean_seconds", timing->mean_seconds, "max_seconds", timing->max_seconds, "spread",
        timing->spread, "samples", (json_int_t)timing->samples, "calls", (json_int_t)timing->calls);
    const kw_device_usage *device = &timing->device;
    if (device->launches)
        json_object_update_new(
            report,
            json_pack("{sf sf sf sI sI sI sI sI}", "device_seconds", device->device_seconds,
                      "transfer_seconds", device->transfer_seconds, "submit_seconds",
                      device->submit_seconds, "launches", (json_int_t)device->launches, "submits",
                      (json_int_t)device->submits, "recordings", (json_int_t)device->recordings,
                      "bytes_to_device", (json_int_t)device->bytes_to_device, "bytes_from_device",
                      (json_int_t)device->bytes_from_device));
    kw_json_print(report);
}

static void print_text(const bench *job) {
    const kw_timing *timing = &job->timing;
    kw_print_safely(stdout, "@%s: minimum %s, median %s, spread %.1f%% (%" PRIu64 " samples)\n",
                    job->kernel.signature->name,
                    kw_duration(timing->min_seconds, job->kernel.arena),
                    kw_duration(timing->median_seconds, job->kernel.arena), 100 * timing->spread,
                    timing->samples);
    const kw_device_usage *device = &timing->device;
    kw_arena *arena = job->kernel.arena;
    if (device->launches)
        printf("device %s (launches: %" PRIu64 "), transfer %s (bytes: %" PRIu64 " in, %" PRIu64
               " out), submit %s\n",
               kw_duration(device->device_seconds, arena), device->launches,
               kw_duration(device->transfer_seconds, arena), device->bytes_to_device,
               device->bytes_from_device, kw_duration(device->submit_seconds, arena));
}

static kw_error *time_kernel(bench *job) {
    const char *device = job->kernel.options.compile.device;
    if (job->resident && (!device || strcmp(device, "cpu") == 0))
        return kw_error_create(KW_ERROR_USAGE, "--resident needs --device vulkan");
    job->options.keep_on = job->resident ? device : NULL;
    KW_TRY(kw_kernel_prepare_call(&job->kernel, true));
    KW_TRY(kw_run_silenced(measure, job));
    (job->json ? print_json : print_text)(job);
    return NULL;
}

kw_error *kw_verb_bench(kw_invocation *invocation) {
    bench job = {.kernel = KW_KERNEL_TO_CALL};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright bench FILE [flags]",
        "Warms a kernel up, then times its calls. Arguments that --in does not give are random.\n"
        "The spread is the distance between the quartiles, as a share of the median.",
        "kernwright bench matmul.mlir --threads 1\n"
        "kernwright bench chain.mlir --in random:100000 --in random:100000 --json",
        (kw_flag_group[]){{"Measuring", flags, &job},
                          KW_CALL_FLAGS(kernel),
                          KW_LOAD_FLAGS(kernel),
                          KW_COMPILE_FLAGS(kernel),
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = time_kernel(&job);
    kw_kernel_destroy(kernel);
    return error;
}
