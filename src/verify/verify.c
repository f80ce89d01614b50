/* Chooses the calls, makes each in every way there is, and compares. The interpreter goes first, so
 * compiled code never runs on arguments for which the source has no meaning, or never ends. */
#include <kernwright/verify.h>

#include "array/element.h"
#include "base/error.h"
#include "base/printable.h"
#include "base/vec.h"
#include "engine/arguments.h"
#include "verify/blame.h"
#include "verify/draw.h"
#include "verify/report.h"

typedef struct owned_verdict {
    kw_verdict verdict;
    kw_arena arena;
} owned_verdict;

/* A version, and its interpretation of all calls if it has one. */
typedef struct candidate {
    kw_kernel_version version;
    kw_interpreter_answer answer;
} candidate;

typedef struct verification {
    const kw_signature *entry;
    kw_draw draw;
    kw_call_list calls;
    candidate own, other; /* the second has no source unless there is one to compare with */
    kw_verdict *verdict;
    kw_arena *arena;
    kw_text report;

    size_t open_numbers, failures;
    const kw_outcome *failed, *unjudged; /* the first of each kind */
} verification;

static bool has_other(const verification *v) {
    return v->other.version.source.bytes.size > 0;
}

/* Compiled code stands in for a version that the interpreter cannot read, if there are two. */
static kw_error *interpret(const verification *v, candidate *c, kw_call_list calls) {
    kw_span source = c->version.source.bytes;
    kw_error *error = kw_span_starts_with(source, "\177ELF")
                          ? kw_error_create(KW_ERROR_UNSUPPORTED,
                                            "this is compiled code; give its source with --against")
                          : kw_version_interpret(&c->version, calls, 0, &c->answer);
    KW_EACH (outcome, &c->answer.outcomes)
        if (!error && outcome->ending == KW_NOT_INTERPRETED)
            error = kw_outcome_error(outcome);
    if (!error || error->kind != KW_ERROR_UNSUPPORTED || !has_other(v))
        return error;
    kw_error_destroy(error);
    c->answer.outcomes.count = 0;
    return NULL;
}

/* Dynamic sizes are drawn apart, and made equal where the kernel turns out to need that. */
static kw_error *settle_sizes(verification *v) {
    enum { MOST_ROUNDS = 16 };
    kw_arena scratch = {0};
    kw_error *error = NULL;
    for (size_t i = 0; i < v->calls.count && !error; i++) {
        for (int round = 0; round < MOST_ROUNDS; round++) {
            candidate probe = {v->own.version};
            probe.version.arena = &scratch;
            kw_requested_call call = {.arguments = v->calls.items[i].arguments,
                                      .is_optional = true};
            error = interpret(v, &probe, (kw_call_list){&call, 1});
            if (error || !probe.answer.outcomes.count ||
                !kw_unify_sizes(&v->draw, i, probe.answer.outcomes.items->mismatch,
                                &call.arguments))
                break;
        }
        kw_arena_destroy(&scratch);
    }
    return error;
}

static kw_error *choose_calls(verification *v, const kw_function *function,
                              const kw_verify_options *options) {
    if (function->opaque || options->argument_count > v->entry->argument_count)
        return kw_wrong_call(function, KW_MAX(options->argument_count, v->entry->argument_count),
                             v->entry->result_count);
    v->draw = (kw_draw){v->entry, options, .arena = v->arena};
    KW_TRY(kw_pack_arguments(function, options->arguments, options->argument_count, v->arena,
                             &v->draw.given));
    size_t count = kw_draws_nothing(&v->draw) ? 1
                   : options->calls           ? options->calls
                                              : KW_STYLE_COUNT;
    v->calls = (kw_call_list){kw_arena_alloc(v->arena, count, sizeof(kw_requested_call)), count};
    for (size_t i = 0; i < count; i++) {
        v->calls.items[i].is_optional = i > 0;
        KW_TRY(kw_draw_arguments(&v->draw, i, &v->calls.items[i].arguments));
    }
    return kw_draws_sizes(&v->draw) ? settle_sizes(v) : NULL;
}

static bool have_same_types(const kw_type *a, const kw_type *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!kw_element_fits(a[i].element, &b[i]) ||
            (a[i].kind == KW_TYPE_MEMREF) != (b[i].kind == KW_TYPE_MEMREF) ||
            (a[i].kind == KW_TYPE_SCALAR) != (b[i].kind == KW_TYPE_SCALAR) ||
            b[i].kind == KW_TYPE_OPAQUE)
            return false;
    return true;
}

/* Its entry has the same name, or else is its `main` or its only function. */
static kw_error *open_other(verification *v) {
    kw_kernel_version *other = &v->other.version;
    other->options.compile.entries = (kw_names){0};
    other->options.compile.main_only = false;
    other->options.compile.passes = NULL;
    kw_error *error = kw_version_load(other);
    if (error && other->module) {
        kw_error_destroy(error);
        error = kw_module_find(other->module, NULL, &other->function);
    }
    KW_TRY(kw_error_locate(error, (kw_location){other->source.name}));
    const kw_signature *a = v->entry, *b = other->function->signature;
    other->entry = kw_arena_string(v->arena, kw_span_of(b->name));
    if (a->argument_count != b->argument_count || a->result_count != b->result_count ||
        !have_same_types(a->arguments, b->arguments, a->argument_count) ||
        !have_same_types(a->results, b->results, a->result_count))
        return kw_error_create_at(KW_ERROR_ARGUMENT, b->location,
                                  "this @%s does not take and return the types that @%s of %s does",
                                  b->name, a->name, a->location.file);
    KW_EACH (call, &v->calls)
        for (size_t i = 0; i < b->argument_count; i++) {
            kw_value value = kw_argument_value(&b->arguments[i], &call->arguments.items[i]);
            if (b->arguments[i].kind != KW_TYPE_POINTER && value.kind == KW_VALUE_ARRAY &&
                !kw_array_fits(&value.array, &b->arguments[i]))
                return kw_wrong_argument(other->function, i, &value);
        }
    return interpret(v, &v->other, v->calls);
}

static const kw_outcome *interpretation(const candidate *c, size_t call) {
    return c->answer.outcomes.count ? &c->answer.outcomes.items[call] : NULL;
}

/* Whether compiled code must end as the interpreter did. Without checks, it need not fail. */
static bool is_binding(const candidate *c, const kw_outcome *outcome) {
    const kw_compile_options *options = &c->version.options.compile;
    return !outcome || outcome->ending == KW_RETURNED || outcome->ending == KW_BAD_DIVISION ||
           (outcome->ending == KW_FAILED_CHECK && !options->unchecked && !options->passes &&
            !outcome->fork.file);
}

static void note_arguments(verification *v, size_t call) {
    kw_value *values = kw_arena_alloc(v->arena, v->entry->argument_count, sizeof *values);
    for (size_t i = 0; i < v->entry->argument_count; i++)
        values[i] =
            kw_argument_value(&v->entry->arguments[i], &v->calls.items[call].arguments.items[i]);
    v->verdict->arguments = values;
    v->verdict->agrees = false;
}

/* A difference does not count in a run that had several right ways to go. */
static bool find_difference(verification *v, size_t call, kw_witness expected, kw_witness actual,
                            bool counts) {
    kw_comparison c = kw_compare_outcomes(expected.outcome, actual.outcome);
    const kw_outcome *forked = expected.outcome->fork.file ? expected.outcome : actual.outcome;
    if (c.differs && forked->fork.file) {
        v->unjudged = v->unjudged ? v->unjudged : forked;
        return false;
    }
    if (counts) {
        v->verdict->calls++;
        v->verdict->numbers += c.numbers;
        v->open_numbers += c.open;
        if (expected.outcome->ending != KW_RETURNED && v->failures++ == 0)
            v->failed = expected.outcome;
    }
    if (c.differs) {
        note_arguments(v, call);
        kw_report_difference(v->entry, expected, actual, &c, v->arena, v->verdict, &v->report);
    }
    return c.differs;
}

/* A call depends on those before it only through globals. */
static kw_error *blame(verification *v, size_t call) {
    const kw_outcome *outcomes = v->own.answer.outcomes.items;
    size_t first = call;
    while (first && outcomes[first - 1].used_globals && !outcomes[first - 1].resets_globals)
        first--;
    for (size_t i = first; i <= call; i++)
        v->calls.items[i].is_optional = false;
    return kw_blame(&v->own.version, (kw_call_list){v->calls.items + first, call - first + 1},
                    &outcomes[call], &v->report, &v->verdict->step);
}

static kw_error *judge_call(verification *v, size_t call) {
    const kw_outcome *own = interpretation(&v->own, call), *other = interpretation(&v->other, call);
    for (int i = 0; i < 2; i++) {
        const kw_outcome *outcome = i ? other : own;
        if (outcome && outcome->ending == KW_MISUSED_MEMORY && !outcome->fork.file) {
            note_arguments(v, call);
            kw_report_fault(outcome, v->verdict, &v->report);
            return NULL;
        }
        if (!is_binding(&v->own, outcome)) {
            v->unjudged = v->unjudged ? v->unjudged : outcome;
            return NULL;
        }
    }
    kw_outcome *compiled = kw_arena_alloc(v->arena, 2, sizeof *compiled),
               *other_compiled = compiled + 1;
    KW_TRY(kw_version_run(&v->own.version, &v->calls.items[call], compiled));
    kw_witness code = {"the compiled code", compiled}, source = {"the source", own, &v->own.answer};
    if (own && find_difference(v, call, source, code, !has_other(v)))
        return blame(v, call);
    if (!has_other(v))
        return NULL;
    if (!other)
        KW_TRY(kw_version_run(&v->other.version, &v->calls.items[call], other_compiled));
    kw_witness mine = own ? source : code,
               theirs = {v->other.version.source.name, other ? other : other_compiled,
                         &v->other.answer};
    mine.name = v->own.version.source.name;
    find_difference(v, call, theirs, mine, true);
    return NULL;
}

static kw_error *report_agreement(verification *v) {
    const kw_verdict *verdict = v->verdict;
    const kw_outcome *unjudged = v->unjudged;
    if (verdict->calls == 0 && unjudged->ending != KW_RETURNED)
        return kw_outcome_error(unjudged);
    if (verdict->calls == 0)
        return kw_error_create_at(
            KW_ERROR_UNSUPPORTED, unjudged->fork,
            "the results differ, but this depends on a number that may be rounded "
            "in several ways, so both may be right; try other arguments");
    kw_text_printf(&v->report, "@%s agrees with %s: %zu call%s, %zu number%s\n", v->entry->name,
                   has_other(v) ? v->other.version.source.name : "the interpreter", verdict->calls,
                   verdict->calls == 1 ? "" : "s", verdict->numbers,
                   verdict->numbers == 1 ? "" : "s");
    if (v->open_numbers)
        kw_text_printf(
            &v->report,
            "%zu more may have any value: they are undefined, or too sensitive to rounding.\n",
            v->open_numbers);
    if (v->open_numbers && !verdict->numbers)
        kw_text_put(&v->report,
                    "So nothing was compared. If the source reads uninitialised memory, "
                    "`run --interpret` names the line.\n");
    if (v->failures)
        kw_text_printf(&v->report, "In %s the source fails, first at line %u: %s\n",
                       v->failures == verdict->calls
                           ? "every call"
                           : kw_arena_format(v->arena, "%zu of the calls", v->failures),
                       v->failed->location.line, v->failed->message);
    return NULL;
}

static kw_error *verify(verification *v, const kw_function *function,
                        const kw_verify_options *options) {
    KW_TRY(choose_calls(v, function, options));
    KW_TRY(interpret(v, &v->own, v->calls));
    if (has_other(v))
        KW_TRY(open_other(v));
    for (size_t i = 0; i < v->calls.count && v->verdict->agrees; i++) {
        KW_TRY(judge_call(v, i));
        const kw_outcome *own = interpretation(&v->own, i);
        if (own && own->resets_globals)
            kw_version_unload(&v->own.version);
    }
    if (v->verdict->agrees)
        return report_agreement(v);
    kw_report_arguments(v->entry, v->verdict->arguments, &v->report);
    return NULL;
}

kw_error *kw_function_verify(const kw_function *function, kw_source source,
                             const kw_verify_options *options, kw_verdict **verdict) {
    static const kw_verify_options defaults;
    options = options ? options : &defaults;
    owned_verdict *owned = kw_alloc(1, sizeof *owned);
    owned->verdict.agrees = true;
    verification v = {function->signature, .verdict = &owned->verdict, .arena = &owned->arena};
    v.own.version = (kw_kernel_version){source, options->module, v.entry->name,
                                        function->module->info.object, .arena = v.arena};
    v.other.version =
        (kw_kernel_version){options->against, options->module, v.entry->name, .arena = v.arena};
    v.own.version.source.name = source.name ? source.name : "<source>";
    v.other.version.source.name = options->against.name ? options->against.name : "<other>";

    kw_error *error = verify(&v, function, options);
    kw_make_printable(v.report.data, v.report.size);
    owned->verdict.report = kw_arena_string(v.arena, kw_span_trim(kw_text_span(&v.report)));
    kw_location *at = &owned->verdict.location;
    at->file = at->file ? kw_arena_string(v.arena, kw_span_of(at->file)) : NULL;
    kw_text_destroy(&v.report);
    kw_version_unload(&v.own.version);
    kw_version_unload(&v.other.version);
    *verdict = error ? NULL : &owned->verdict;
    if (error)
        kw_verdict_destroy(&owned->verdict);
    return kw_error_locate(error, v.entry->location);
}

void kw_verdict_destroy(kw_verdict *verdict) {
    if (!verdict)
        return;
    kw_arena_destroy(&((owned_verdict *)verdict)->arena);
    free(verdict);
}
