/* `kernwright explain`: a kernel's loops, and what limits each. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/kernel.h"
#include "cli/progress.h"
#include "cli/verbs/program.h"

#include <kernwright/calibrate.h>

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDEST = 120 };

typedef struct explain {
    kw_kernel kernel;
    kw_program_flags program;
    kw_explain_options options;
    kw_text_style style;
    kw_progress progress;
    kw_names cpus;
    uint64_t loops;
    const char *html;
    bool json;
} explain;

#define AT(field) offsetof(explain, field)

static const kw_flag flags[] = {
    {"mcpu", "A,B", kw_flag_commas, AT(cpus),
     "the CPU, of any architecture; or several, to compare"},
    {"calibration", "FILE", kw_flag_text, AT(options.calibration),
     "a table of `kernwright calibrate`, built-in or none; by default, the stored one"},
    {"symbol", "NAME", kw_flag_entry, AT(kernel.options.compile.entries),
     "the same as -e: only this function or address, and what it calls"},
    {"loops", "N", kw_flag_count, AT(loops), "explain N loops in full; by default, one or two"},
    {"asm", NULL, kw_flag_switch, AT(style.assembly), "list their instructions"},
    {"html", "FILE", kw_flag_text, AT(html),
     "also write a page, with ports, timeline and roofline"},
    {"json", NULL, kw_flag_switch, AT(json), "print JSON, of every loop"},
    {"no-run", NULL, kw_flag_switch, AT(options.no_run), "only predict; run and measure nothing"},
    {"seconds", "S", kw_flag_seconds, AT(options.seconds),
     "how long to profile, 0.5 by default; or the most that a program runs, 30"},
    {0},
};

static void choose_style(explain *job) {
    const char *plain = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize window;
    job->style.loops = job->loops;
    job->style.colour =
        isatty(STDOUT_FILENO) && !(plain && *plain) && !(terminal && strcmp(terminal, "dumb") == 0);
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0)
        job->style.columns = KW_MIN(window.ws_col, WIDEST);
}

/* Each CPU takes the other flags of the target. */
static kw_error *name_targets(explain *job, kw_arena *arena) {
    kw_target_flags flags_of_one = job->kernel.target;
    KW_EACH (cpu, &job->cpus) {
        const char *spec;
        flags_of_one.cpu = *cpu;
        KW_TRY(kw_target_flags_spec(&flags_of_one, arena, &spec));
        KW_TRY(kw_flag_each(spec, &job->options.targets, arena));
    }
    return NULL;
}

static kw_error *check_outputs(const explain *job) {
    if (job->html && strcmp(job->html, "-") == 0 && job->json)
        return kw_error_create(KW_ERROR_USAGE, "the page and the JSON cannot both be printed");
    return job->kernel.words.count ? kw_kernel_protect(&job->kernel, "--html", job->html) : NULL;
}

static kw_error *show(const explain *job, const kw_explanation *explanation) {
    if (!job->html || strcmp(job->html, "-") != 0) {
        char *text = job->json ? kw_explanation_json(explanation)
                               : kw_explanation_text(explanation, &job->style);
        printf(job->json ? "%s\n" : "%s", text);
        free(text);
    }
    fflush(stdout);
    for (size_t i = 0; i < explanation->problem_count && !explanation->reports->is_program; i++)
        fprintf(stderr, "%s\n", explanation->problems[i]->report);
    if (!job->html)
        return NULL;
    char *page = kw_explanation_html(explanation);
    kw_error *error = kw_file_write(job->html, 0666, kw_span_of(page));
    free(page);
    return error;
}

/* Each CPU's loops are counted afresh. */
static void show_progress(void *context, size_t done, size_t total) {
    kw_progress *progress = context;
    if (done == 1)
        *progress = kw_progress_start("loops");
    kw_progress_show(progress, done, total);
    if (done == total)
        kw_progress_hide(progress);
}

static kw_error *complete_options(explain *job, kw_arena *arena) {
    const kw_kernel *kernel = &job->kernel;
    KW_TRY(check_outputs(job));
    KW_TRY(name_targets(job, arena));
    choose_style(job);
    job->options.module = kernel->options;
    job->options.inputs = kernel->inputs;
    job->options.seed = kernel->seed;
    job->options.debug_folder = job->program.debug_folder;
    job->options.on_progress = show_progress;
    job->options.context = &job->progress;
    return NULL;
}

static kw_error *explain_kernel(explain *job, const kw_operands *operands,
                                kw_invocation *invocation) {
    kw_kernel *kernel = &job->kernel;
    KW_TRY(kw_refuse_program_flags(&job->program));
    KW_TRY(kw_kernel_read(kernel, operands, &invocation->arena));
    KW_TRY(complete_options(job, &invocation->arena));
    job->options.words = (kw_names){kernel->words.items + 1, kernel->words.count - 1};
    kw_explanation *explanation;
    KW_TRY(kw_explain(kernel->source, &job->options, &explanation));
    invocation->status = explanation->problem_count > 0 && !explanation->reports->is_program;
    kw_error *error = show(job, explanation);
    kw_explanation_destroy(explanation);
    return error;
}

/* A bad CPU or table should show before the program runs, and not after. */
static kw_error *try_targets(const kw_explain_options *options) {
    kw_names specs =
        options->targets.count ? options->targets : (kw_names){&options->module.compile.target, 1};
    KW_EACH (spec, &specs) {
        kw_target *target;
        kw_predictor *predictor;
        KW_TRY(kw_target_create(*spec, &target));
        kw_error *error = kw_predictor_create_calibrated(target, options->calibration, &predictor);
        kw_predictor_destroy(predictor);
        kw_target_destroy(target);
        KW_TRY(error);
    }
    return NULL;
}

static kw_error *explain_program(explain *job, kw_subject_kind kind, const kw_operands *operands,
                                 kw_arena *arena) {
    kw_kernel *kernel = &job->kernel;
    if (kernel->inputs.count)
        return kw_error_create(KW_ERROR_USAGE,
                               "--in is for a kernel; a program's arguments go after --");
    if (job->options.no_run && kind == KW_SUBJECT_PROGRAM)
        return kw_error_create(KW_ERROR_USAGE, "-- runs the program, which --no-run forbids");
    kernel->words = (kw_names){operands->items, KW_MIN(operands->count, 1)};
    KW_TRY(kw_target_flags_spec(&kernel->target, arena, &kernel->options.compile.target));
    KW_TRY(complete_options(job, arena));
    if (kind != KW_SUBJECT_RECORDING)
        KW_TRY(try_targets(&job->options));
    kw_record_options options = {job->options.seconds > 0 ? job->options.seconds
                                                          : kernel->options.timeout};
    kw_recording *recording;
    KW_TRY(kw_record_subject(kind, operands, &job->program, options, &recording));
    kw_explanation *explanation;
    job->options.seconds = 0;
    kw_error *error = kw_explain_recording(recording, &job->options, &explanation);
    error = error ? error : show(job, explanation);
    kw_explanation_destroy(explanation);
    kw_recording_destroy(recording);
    return error;
}

kw_error *kw_verb_explain(kw_invocation *invocation) {
    explain job = {0};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright explain FILE [flags] [-- ARGUMENT...]",
        "Finds the loops in MLIR, LLVM IR, assembly or an ELF file, and says what limits each and\n"
        "what removing that would gain. A kernel in MLIR or LLVM IR is also run, to rank and\n"
        "measure its loops. Arguments that --in does not give are random.\n"
        "With -- after it, FILE may be any program, which is run once and sampled. It may also be "
        "a\n"
        "recording of `perf record`.",
        "kernwright explain matmul.mlir --html matmul.html\n"
        "kernwright explain matmul.mlir -mcpu=znver4,sapphirerapids,neoverse-v2\n"
        "gcc -O3 -S -o - dot.c | kernwright explain --asm\n"
        "kernwright explain libdot.so -e dot\n"
        "kernwright explain gzip --stdout /dev/null -- -c /bin/sh",
        (kw_flag_group[]){{"Explaining", flags, &job},
                          {"Programs", kw_program_flag_table, &job.program},
                          KW_CALL_FLAGS(kernel),
                          KW_COMPILE_FLAGS(kernel),
                          {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kernel->target.cpu = job.cpus.count == 1 ? job.cpus.items[0] : NULL;
    kw_subject_kind kind = kw_subject_of(invocation, &operands, &job.program, false);
    kw_error *error = kind == KW_SUBJECT_SOURCE
                          ? explain_kernel(&job, &operands, invocation)
                          : explain_program(&job, kind, &operands, &invocation->arena);
    kw_kernel_destroy(kernel);
    return error;
}
