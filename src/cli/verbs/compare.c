/* `kernwright compare`: whether a new version of a kernel is faster, and what changed. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/guard.h"
#include "cli/kernel.h"
#include "cli/output.h"
#include "cli/stdout.h"

#include <kernwright/compare.h>

#include <inttypes.h>
#include <math.h>

enum { MOST_LOOPS_SHOWN = 5 };

typedef struct compare {
    kw_kernel kernel; /* the old version, and the flags of both */
    kw_text new_content;
    kw_source sources[KW_VERSIONS];
    kw_compare_options options;
    double allowed; /* percent; negative if there is no limit */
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

static const char *verdict_of(const kw_compare_report *report) {
    return report->low > 1 ? "slower" : report->high < 1 ? "faster" : "same";
}

static json_t *loop_json(const kw_loop *loop) {
    if (!loop)
        return json_null();
    return json_pack("{so si so sf sI sI si si so so}", "file", kw_json_text(loop->location.file),
                     "line", loop->location.line, "function", kw_json_text(loop->function), "share",
                     loop->share, "iterations", (json_int_t)loop->iterations, "instructions",
                     (json_int_t)loop->instruction_count, "vector_bits", loop->vector_bits,
                     "spills", loop->spills, "cycles_per_iteration",
                     loop->prediction ? json_real(loop->prediction->cycles) : json_null(), "limit",
                     kw_json_text(loop->limit));
}

static void print_json(const compare *job, bool failed) {
    static const char *const agreements[] = {"identical", "close", "differ", "uncompared"};
    const kw_compare_report *report = job->report;
    json_t *versions[KW_VERSIONS], *loops = report->loops_note ? json_null() : json_array();
    for (int i = 0; i < KW_VERSIONS; i++)
        versions[i] =
            json_pack("{so so sf}", "file", kw_json_text(job->sources[i].name), "function",
                      kw_json_text(report->entries[i]), "seconds", report->seconds[i]);
    for (size_t i = 0; i < report->change_count; i++) {
        const kw_loop_change *change = &report->changes[i];
        json_array_append_new(
            loops, json_pack("{so so sb}", "old", loop_json(change->loops[KW_OLD]), "new",
                             loop_json(change->loops[KW_NEW]), "same_code", change->same_code));
    }
    kw_json_print(json_pack("{so so sf s[ff] si ss sb ss so so}", "old", versions[KW_OLD], "new",
                            versions[KW_NEW], "ratio", report->ratio, "interval", report->low,
                            report->high, "rounds", report->rounds, "verdict", verdict_of(report),
                            "failed", failed, "agreement", agreements[report->agreement], "results",
                            kw_json_text(report->results), "loops", loops));
}

static void print_loop(const char *version, const kw_loop *loop) {
    if (!loop) {
        printf("  %s  no such loop\n", version);
        return;
    }
    kw_print_safely(stdout, "  %s  %s:%u: ", version, loop->location.file, loop->location.line);
    if (loop->share > 0)
        printf("%.0f%% of the time, ", 100 * loop->share);
    if (loop->iterations)
        printf("%" PRIu64 " iterations of ", loop->iterations);
    printf("%zu instructions", loop->instruction_count);
    if (loop->vector_bits)
        printf(", %u-bit", loop->vector_bits);
    if (loop->spills)
        printf(", %u spilling", loop->spills);
    if (loop->prediction)
        printf(", %.3g cycles (%s)", loop->prediction->cycles, loop->limit);
    putchar('\n');
}

static void print_text(const compare *job) {
    static const char *const versions[KW_VERSIONS] = {"old", "new"};
    const kw_compare_report *report = job->report;
    for (int i = 0; i < KW_VERSIONS; i++)
        kw_print_safely(stdout, "%s  %s: @%s takes %s\n", versions[i], job->sources[i].name,
                        report->entries[i], kw_duration(report->seconds[i], job->kernel.arena));
    if (report->low > 1)
        printf("The new one is %.1f%% slower", 100 * (report->ratio - 1));
    else if (report->high < 1)
        printf("The new one is %.1f%% faster", 100 * (1 / report->ratio - 1));
    else
        printf("No difference shows");
    printf(": the ratio of times is %.3f, from %.3f to %.3f with 99%% confidence.\n%s\n",
           report->ratio, report->low, report->high, report->results);

    if (report->loops_note && !job->options.no_loops)
        kw_print_safely(stdout, "The loops were not compared: %s.\n", report->loops_note);
    else if (!report->loops_note && !report->change_count)
        puts("No hot loop changed.");
    for (size_t i = 0; i < KW_MIN(report->change_count, MOST_LOOPS_SHOWN); i++) {
        puts(i ? "" : "\nLoops that changed:");
        for (int version = 0; version < KW_VERSIONS; version++)
            print_loop(versions[version], report->changes[i].loops[version]);
    }
    if (report->change_count > MOST_LOOPS_SHOWN)
        printf("\n--json lists %zu more.\n", report->change_count - MOST_LOOPS_SHOWN);
}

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
    *status = job->allowed >= 0 && report->low > 1 && report->ratio >= 1 + job->allowed / 100;
    if (job->json)
        print_json(job, *status);
    else
        print_text(job);
    if (*status && fflush(stdout) == 0)
        kw_print_safely(stderr, "kernwright: %s is %.1f%% slower, and the limit is %g%%\n",
                        job->sources[KW_NEW].name, 100 * (report->ratio - 1), job->allowed);
    return NULL;
}

kw_error *kw_verb_compare(kw_invocation *invocation) {
    compare job = {.kernel = KW_KERNEL_TO_CALL, .allowed = -1};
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
