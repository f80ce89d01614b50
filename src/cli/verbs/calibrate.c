/* `kernwright calibrate`: measures this CPU's instructions, for `predict` and `explain`. */
#include "cli/verbs.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/progress.h"
#include "cli/stdout.h"

#include <kernwright/calibrate.h>

static const double most_disturbed = 0.1;

typedef struct calibrate {
    kw_calibrate_options options;
    const char *output, *given;
} calibrate;

static const kw_flag flags[] = {
    {"o", "FILE", kw_flag_text, offsetof(calibrate, output),
     "write the table here, and store none"},
    {"forms", "PATTERN", kw_flag_text, offsetof(calibrate, options.forms),
     "only these forms, by LLVM's names; the table is printed, and not stored"},
    {"install", "FILE", kw_flag_text, offsetof(calibrate, given),
     "measure nothing, and store this table, such as one of another machine"},
    {0},
};

static void show_progress(void *context, size_t done, size_t total) {
    kw_progress_show(context, done, total);
}

static kw_error *store(kw_source table) {
    char *path;
    KW_TRY(kw_calibration_store(table, &path));
    kw_print_safely(stdout, "`predict` and `explain` now use %s\n", path);
    free(path);
    return NULL;
}

static kw_error *install(const calibrate *job) {
    if (job->output || job->options.forms)
        return kw_error_create(KW_ERROR_USAGE, "--install measures nothing, so it stands alone");
    kw_text content = {0};
    kw_error *error = kw_file_read(job->given, KW_CALIBRATION_SIZE_LIMIT, &content);
    error = error ? error : store((kw_source){job->given, kw_text_span(&content)});
    kw_text_destroy(&content);
    return error;
}

static kw_error *measure(calibrate *job, kw_arena *arena) {
    kw_progress progress = kw_progress_start("timings of forms");
    job->options.on_progress = show_progress;
    job->options.context = &progress;
    kw_calibration_result result;
    kw_error *error = kw_calibrate(&job->options, &result);
    kw_progress_hide(&progress);
    KW_TRY(error);
    fprintf(stderr, "Measured %zu form%s in %s.\n", result.forms, result.forms == 1 ? "" : "s",
            kw_duration((double)(kw_clock_ns() - progress.start) / 1e9, arena));
    if (result.disturbed > most_disturbed)
        fprintf(stderr,
                "kernwright: warning: other work shared the core for %.0f%% of the times, so some "
                "may be too long; calibrate again when the machine is idle\n",
                100 * result.disturbed);
    kw_source table = {"the new table", kw_span_of(result.table)};
    error = job->output || job->options.forms
                ? kw_file_write(job->output ? job->output : "-", 0666, table.bytes)
                : store(table);
    free(result.table);
    return error;
}

kw_error *kw_verb_calibrate(kw_invocation *invocation) {
    calibrate job = {0};
    const kw_command command = {
        "kernwright calibrate [flags]",
        "Measures the latency, throughput, ports and false dependencies of this x86 CPU's\n"
        "instruction forms, in under three minutes. It stores a table, which `predict` and\n"
        "`explain` use from then on. It needs no root and no counters.",
        "kernwright calibrate --forms 'IMUL64rr V{ADD,MUL}PSYr?'\n"
        "kernwright calibrate --forms 'POPCNT*' -o popcnt.txt",
        (kw_flag_group[]){{"Calibrating", flags, &job}, {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (operands.count)
        return kw_error_create(KW_ERROR_USAGE, "calibrate takes no file but after -o or --install");
    return job.given ? install(&job) : measure(&job, &invocation->arena);
}
