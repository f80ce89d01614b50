/* `kernwright explain`: a kernel's loops, and what limits each. */
#include "cli/verbs.h"

#include "base/error.h"
#include "base/file.h"
#include "cli/kernel.h"
#include "cli/progress.h"

#include <kernwright/explain.h>

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDEST = 120 };

typedef struct explain {
    kw_kernel kernel;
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
     "the same as -e: only this function, and what it calls"},
    {"loops", "N", kw_flag_count, AT(loops), "explain N loops in full; by default, one or two"},
    {"asm", NULL, kw_flag_switch, AT(style.assembly), "list their instructions"},
    {"html", "FILE", kw_flag_text, AT(html),
     "also write a page, with ports, timeline and roofline"},
    {"json", NULL, kw_flag_switch, AT(json), "print JSON, of every loop"},
    {"no-run", NULL, kw_flag_switch, AT(options.no_run), "only predict; run and measure nothing"},
    {"seconds", "S", kw_flag_seconds, AT(options.seconds), "how long to profile; 0.5 by default"},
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
    return kw_kernel_protect(&job->kernel, "--html", job->html);
}

static kw_error *show(const explain *job, const kw_explanation *explanation) {
    if (!job->html || strcmp(job->html, "-") != 0) {
        char *text = job->json ? kw_explanation_json(explanation)
                               : kw_explanation_text(explanation, &job->style);
        printf(job->json ? "%s\n" : "%s", text);
        free(text);
    }
    fflush(stdout);
    for (size_t i = 0; i < explanation->problem_count; i++)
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

static kw_error *explain_kernel(explain *job, kw_invocation *invocation) {
    const kw_kernel *kernel = &job->kernel;
    KW_TRY(check_outputs(job));
    KW_TRY(name_targets(job, &invocation->arena));
    choose_style(job);
    job->options.module = kernel->options;
    job->options.inputs = kernel->inputs;
    job->options.seed = kernel->seed;
    job->options.on_progress = show_progress;
    job->options.context = &job->progress;

    kw_explanation *explanation;
    KW_TRY(kw_explain(kernel->source, &job->options, &explanation));
    invocation->status = explanation->problem_count > 0;
    kw_error *error = show(job, explanation);
    kw_explanation_destroy(explanation);
    return error;
}

kw_error *kw_verb_explain(kw_invocation *invocation) {
    explain job = {0};
    kw_kernel *kernel = &job.kernel;
    const kw_command command = {
        "kernwright explain FILE [flags]",
        "Finds the loops in MLIR, LLVM IR, assembly or an ELF file, and says what limits each and\n"
        "what removing that would gain. A kernel in MLIR or LLVM IR is also run, to rank and\n"
        "measure its loops. Arguments that --in does not give are random.",
        "kernwright explain matmul.mlir --html matmul.html\n"
        "kernwright explain matmul.mlir -mcpu=znver4,sapphirerapids,neoverse-v2\n"
        "gcc -O3 -S -o - dot.c | kernwright explain --asm\n"
        "kernwright explain libdot.so -e dot",
        (kw_flag_group[]){
            {"Explaining", flags, &job}, KW_CALL_FLAGS(kernel), KW_COMPILE_FLAGS(kernel), {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    kernel->target.cpu = job.cpus.count == 1 ? job.cpus.items[0] : NULL;
    kw_error *error = kw_kernel_read(kernel, &operands, &invocation->arena);
    if (!error)
        error = explain_kernel(&job, invocation);
    kw_kernel_destroy(kernel);
    return error;
}
