/* The interpreter runs what the lowering has made after some of its steps, in a bisection. It
 * cannot run the LLVM dialect, or code for a device. For those steps the kernel is compiled again
 * with parts of the compiler left out. */
#include "verify/blame.h"

#include "base/error.h"
#include "verify/compare.h"

typedef enum finding { UNTRIED, RIGHT, WRONG, UNREADABLE } finding;

typedef struct step_finding {
    finding finding;
    const char *name;
    kw_location location;
} step_finding;

typedef struct search {
    const kw_kernel_version *version;
    kw_call_list calls;
    const kw_outcome *expected;
    step_finding *steps;
} search;

static kw_error *try_step(const search *s, uint32_t step) {
    kw_arena arena = {0};
    kw_kernel_version version = *s->version;
    version.arena = &arena;
    kw_interpreter_answer answer;
    kw_error *error = kw_version_interpret(&version, s->calls, step, &answer);
    step_finding *found = &s->steps[step];
    *found = (step_finding){UNREADABLE, "a later step"};
    if (!error && answer.outcomes.count) {
        const kw_outcome *outcome = &answer.outcomes.items[s->calls.count - 1];
        if (outcome->ending != KW_NOT_INTERPRETED)
            found->finding = kw_compare_outcomes(s->expected, outcome).differs ? WRONG : RIGHT;
        found->name = kw_arena_string(s->version->arena, kw_span_of(answer.step));
        found->location = (kw_location){s->version->source.name, answer.step_location.line,
                                        answer.step_location.column};
    }
    kw_arena_destroy(&arena);
    if (error && (error->kind == KW_ERROR_STOPPED || error->kind == KW_ERROR_SYSTEM))
        return error;
    kw_error_destroy(error);
    return NULL;
}

/* The untried step nearest the middle of those between two; 0 if there is none. */
static uint32_t next_to_try(const search *s, uint32_t right, uint32_t wrong) {
    uint32_t untried = 0;
    for (uint32_t step = right + 1; step < wrong; step++)
        untried += s->steps[step].finding == UNTRIED;
    for (uint32_t step = right + 1, seen = 0; step < wrong; step++)
        if (s->steps[step].finding == UNTRIED && seen++ == (untried - 1) / 2)
            return step;
    return 0;
}

static bool agrees_with(const search *s, kw_compile_options options) {
    kw_kernel_version version = {s->version->source, s->version->options, s->version->entry,
                                 .arena = s->version->arena};
    version.options.compile = options;
    kw_outcome outcome = {0};
    kw_error *error = NULL;
    for (size_t i = 0; i < s->calls.count && !error; i++)
        error = kw_version_run(&version, &s->calls.items[i], &outcome);
    kw_version_unload(&version);
    kw_error_destroy(error);
    return !error && !kw_compare_outcomes(s->expected, &outcome).differs;
}

/* NULL if leaving out nothing helps. */
static const char *blame_by_leaving_out(const search *s, const char *first_unreadable,
                                        kw_text *report) {
    kw_compile_options unoptimized = s->version->options.compile, unscheduled = unoptimized;
    unoptimized.level = KW_O0;
    unscheduled.plain_loops = true;
    if (s->version->options.compile.level != KW_O0 && agrees_with(s, unoptimized)) {
        kw_text_put(report, "The code is right at -O0, so the meaning changes in LLVM's optimizer "
                            "or code generator.\n");
        return "llvm";
    }
    if (first_unreadable && !unscheduled.passes && !s->version->options.compile.plain_loops &&
        agrees_with(s, unscheduled)) {
        kw_text_printf(report,
                       "The code is right with --plain-loops, so the meaning changes in '%s', or "
                       "in what later steps make of its code.\n",
                       first_unreadable);
        return first_unreadable;
    }
    return NULL;
}

kw_error *kw_blame(const kw_kernel_version *version, kw_call_list calls, const kw_outcome *expected,
                   kw_text *report, const char **step) {
    kw_interpreter_answer all;
    KW_TRY(kw_version_interpret(version, (kw_call_list){0}, UINT32_MAX, &all));
    uint32_t right = 0, wrong = all.step_count + 1;
    search s = {version, calls, expected,
                kw_arena_alloc(version->arena, wrong + 1, sizeof(step_finding))};
    for (uint32_t next; (next = next_to_try(&s, right, wrong));) {
        KW_TRY(try_step(&s, next));
        right = s.steps[next].finding == RIGHT ? next : right;
        wrong = s.steps[next].finding == WRONG ? next : wrong;
    }

    const step_finding *first = &s.steps[right + 1];
    if (first->finding == WRONG) {
        if (first->location.line)
            kw_text_printf(report, "%s:%u:%u: note: ", first->location.file, first->location.line,
                           first->location.column);
        kw_text_printf(report, "The meaning first changes in '%s', step %u of the lowering.\n",
                       first->name, right + 1);
        *step = first->name;
    } else if (wrong <= all.step_count) {
        kw_text_printf(report,
                       "The meaning changes in a step from '%s' to '%s', between which the "
                       "interpreter cannot run the code.\n",
                       first->name, s.steps[wrong].name);
        *step = first->name;
    } else if (!(*step = blame_by_leaving_out(&s, first->name, report))) {
        *step = first->name ? first->name : "llvm";
        kw_text_printf(report,
                       "The meaning changes in '%s' or later; the interpreter cannot run the code "
                       "from there on.\n",
                       *step);
    }
    return NULL;
}
