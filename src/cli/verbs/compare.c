/* `kernwright compare`: whether a new version of a kernel is faster, and what changed. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/output.h"
#include "cli/stdout.h"

#include <kernwright/compare.h>

#include <math.h>

typedef struct compare {
    kw_kernel kernel; /* the old version, and the flags of both */
    kw_text new_content;
    kw_source sources[KW_VERSIONS];
    kw_compare_options options;
    double allowed; /* percent; infinite if there is no limit */
    bool resident, json;
    kw_compare_report *report;
} compare;

static kw_error *read_percent(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    char *end;
    double percent = strtod(value, &end);
    if (end == value || end[*end == '%'] || !(percent >= 0) || isinf(percent))
        return kw_error_create(KW_ERROR_USAGE, "a percentage, such as 3");
    *(double *)field = percent;
    return NULL;
}

#define AT(field) offsetof(compare, field)

static const kw_flag flags[] = {
    {"fail-if-slower", "PERCENT", read_percent, AT(allowed),
     "exit with 1 if NEW is slower by that much, and not by chance"},
    {"seconds", "S", kw_flag_seconds, AT(options.timing.seconds),
     "the least time to measure, 1 by default; noise adds up to ten times that"},
    {"samples", "N", kw_flag_positive, AT(options.timing.samples),
     "or else take exactly this many rounds of turns"},
    {"resident", NULL, kw_flag_switch, AT(resident),
     "keep the arrays on the --device from call to call"},
    {"no-loops", NULL, kw_flag_switch, AT(options.no_loops), "do not look for changed loops"},
    {"json", NULL, kw_flag_switch, AT(json), "print JSON"},
    {0},
};

static kw_error *run(void *argument) {
    compare *job = argument;
    return kw_compare(job->sources[KW_OLD], job->sources[KW_NEW], &job->options, &job->report);
}

static kw_error *read_versions(compare *job, const kw_operands *operands, kw_arena *arena) {
    if (operands->count != KW_VERSIONS)
        return kw_error_create(KW_ERROR_USAGE, "name two files, the old and the new; see --help");
    const char *new_path = operands->items[KW_NEW];
    KW_TRY(kw_kernel_read(&job->kernel, &(kw_operands){operands->items, 1, 1}, arena));
    KW_TRY(kw_file_read(new_path, KW_KERNEL_SIZE_LIMIT, &job->new_content));
    job->sources[KW_OLD] = job->kernel.source;
    job->sources[KW_NEW] = (kw_source){strcmp(new_path, "-") == 0 ? "<stdin>" : new_path,
                                       kw_text_span(&job->new_content)};
    return NULL;
}

static kw_error *compare_versions(compare *job, int *status) {
    const kw_kernel *kernel = &job->kernel;
    const char *device = kernel->options.compile.device;
    if (job->resident && (!device || strcmp(device, "cpu") == 0))
        return kw_error_create(KW_ERROR_USAGE, "--resident needs --device vulkan");
    job->options.module = kernel->options;
    job->options.inputs = kernel->inputs;
    job->options.seed = kernel->seed;
    job->options.timing.keep_on = job->resident ? device : NULL;
    kw_guard_against_crashes(&kernel->options.compile);
    KW_TRY(kw_run_silenced(run, job));

    const kw_compare_report *report = job->report;
    *status = kw_compare_is_slower(report, job->allowed);
    char *text = job->json ? kw_compare_json(report, job->allowed) : kw_compare_text(report);
    printf(job->json ? "%s\n" : "%s", text);
    free(text);
    if (*status && fflush(stdout) == 0)
        kw_print_safely(stderr, "kernwright: %s is %.1f%% slower, and the limit is %g%%\n",
                        job->sources[KW_NEW].name, 100 * (report->ratio - 1), job->allowed);
    return NULL;
}

kw_error *kw_verb_compare(kw_invocation *invocation) {
    compare job = {.kernel = KW_KERNEL_TO_CALL, .allowed = INFINITY};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright compare OLD NEW [flags]",
        "Times two kernels or exports by turns, and gives the ratio with its confidence interval.\n"
        "It also says whether their results agree, and which loops changed. Arguments that --in\n"
        "does not give are random.",
        "kernwright compare softmax.mlir softmax.mlir --fail-if-slower 10 --seconds 0.1\n"
        "kernwright compare matmul.mlir matmul500.mlir --samples 8 --json",
        (kw_flag_group[]){
            {"Comparing", flags, &job}, KW_CALL_FLAGS(kernel), KW_COMPILE_FLAGS(kernel), {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kw_error *error = read_versions(&job, &operands, &invocation->arena);
    if (!error)
        error = compare_versions(&job, &invocation->status);
    kw_compare_report_destroy(job.report);
    kw_text_destroy(&job.new_content);
    kw_kernel_destroy(kernel);
    return error;
}
