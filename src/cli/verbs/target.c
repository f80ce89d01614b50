/* `kernwright target QUESTION ...`: reads the question, its targets and its features. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/output.h"
#include "cli/questions.h"
#include "cli/target_flags.h"

#include <stdio.h>

#define AT(field) offsetof(kw_query, field)

static const kw_flag no_flags[] = {{0}};

static const kw_flag common_flags[] = {
    {"json", NULL, kw_flag_switch, AT(as_json), "answer in JSON"},
    {0},
};

static const kw_flag cpu_flags[] = {
    {"with", "FEATURE,...", kw_flag_commas, AT(with), "only the CPUs that have these features"},
    {"describe", NULL, kw_flag_switch, AT(describe), "give the real name of each alias"},
    {0},
};

static const kw_flag feature_flags[] = {
    {"all", NULL, kw_flag_switch, AT(all), "list those that are off too"},
    {"describe", NULL, kw_flag_switch, AT(describe), "add LLVM's description of each"},
    {0},
};

static const struct question {
    const char *name;
    kw_question *ask;
    size_t target_count;
    bool takes_features;
    const kw_flag *flags;
    const char *answer, *example;
} questions[] = {
    {"list", kw_ask_list, 0, false, no_flags, "every architecture", ""},
    {"version", kw_ask_version, 0, false, no_flags, "LLVM's version", ""},
    {"host", kw_ask_host, 0, false, no_flags, "this machine's target, cores and caches", " --json"},
    {"show", kw_ask_show, 1, false, no_flags, "a summary of the target", " -mcpu=znver4"},
    {"cpus", kw_ask_cpus, 1, false, cpu_flags, "the CPUs of the target's triple, aliases included",
     " x86_64 --with avx512bw"},
    {"features", kw_ask_features, 1, false, feature_flags,
     "the target's features, with all that they imply", " 'aarch64 -mcpu=neoverse-v2' --describe"},
    {"has", kw_ask_has, 1, true, no_flags,
     "whether the target has them all, and exits with 1 if not", " 'x86_64 -mcpu=znver4' avx2 fma"},
    {"why", kw_ask_why, 1, true, no_flags, "what turned each feature on",
     " 'x86_64 -mattr=+avx2' sse4.2"},
    {"width", kw_ask_width, 1, false, no_flags, "the bits of the target's widest vector",
     " native"},
    {"runs", kw_ask_runs, 1, false, no_flags,
     "whether the target's code runs here, and exits with 1 if not", " -mcpu=x86-64-v2"},
    {"diff", kw_ask_diff, 2, false, no_flags,
     "the features that the second target loses (-) and gains (+)",
     " 'x86_64 -mcpu=znver3' 'x86_64 -mcpu=znver4'"},
};

static const char about_specs[] =
    "A SPEC is 'native', a triple with any flags ('x86_64 -mcpu=znver4'), TVM's text or JSON\n"
    "for an llvm target, or a .json file.";

/* "has SPEC FEATURE..." */
static const char *form_of(const struct question *question, kw_arena *arena) {
    static const char *const specs[] = {"", " SPEC", " SPEC SPEC"};
    return kw_arena_format(arena, "%s%s%s", question->name, specs[question->target_count],
                           question->takes_features ? " FEATURE..." : "");
}

/* Only --help may come in place of a question. */
static kw_error *offer_questions(char **argv, kw_arena *arena) {
    const char *description = kw_arena_format(
        arena, "Asks LLVM's tables about any target.\n%s\n\nQuestions:", about_specs);
    for (const struct question *each = questions; each < questions + KW_COUNT(questions); each++)
        description = kw_arena_format(arena, "%s\n  %-26s%s", description, form_of(each, arena),
                                      each->answer);
    const kw_command command = {
        "kernwright target QUESTION [SPEC] [flags]", description,
        "kernwright target features 'llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-v2'\n"
        "kernwright target cpus x86_64 --with avx512bw\n"
        "kernwright target cpus --help"};
    kw_error_destroy(kw_flags_parse(&command, argv, arena, &(kw_operands){0}));
    return kw_error_create(KW_ERROR_USAGE,
                           "expected a question first; see kernwright target --help");
}

static kw_error *find_question(char **argv, kw_arena *arena, const struct question **question) {
    *question = questions;
    if (!argv[1] || argv[1][0] == '-')
        return offer_questions(argv, arena);
    kw_suggestion suggestion = {argv[1]};
    for (; *question < questions + KW_COUNT(questions); ++*question) {
        if (strcmp(suggestion.given, (*question)->name) == 0)
            return NULL;
        kw_suggestion_offer(&suggestion, (*question)->name);
    }
    return kw_unknown_word("question", &suggestion);
}

static kw_error *misuse(const struct question *question, kw_arena *arena) {
    return kw_error_create(KW_ERROR_USAGE, "expected: kernwright target %s",
                           form_of(question, arena));
}

/* In `has x86_64 -mcpu=znver4 avx2` the first operand is a spec, and in `has -mcpu=znver4 avx2 fma`
 * it is a feature. Some of MIPS's features are triples too, but those need -mtriple. */
static bool is_spec(const char *operand, const kw_target_flags *named) {
    if (named->triple)
        return strcmp(operand, "llvm") == 0 || strcmp(operand, "native") == 0;
    kw_target *target = NULL;
    kw_error_destroy(kw_target_create(operand, &target));
    bool valid = target != NULL;
    kw_target_destroy(target);
    return valid;
}

/* Takes the targets from the front of `*rest`. The flags stand for the first, or amend it where
 * a spec was typed without quotes: `llvm -mcpu=znver4`. */
static kw_error *take_targets(kw_query *q, const struct question *question, kw_target_flags named,
                              kw_names *rest) {
    for (size_t i = 0; i < question->target_count; i++, named = (kw_target_flags){0}) {
        bool flagged = named.target || named.triple || named.cpu || named.attributes.count;
        const char *next = rest->count ? rest->items[0] : NULL;
        if (!next && !flagged)
            return misuse(question, q->arena);
        bool amends = flagged && next && !named.target &&
                      (question->takes_features ? is_spec(next, &named)
                                                : rest->count >= question->target_count);
        if (!flagged || amends) {
            named.target = next;
            *rest = (kw_names){rest->items + 1, rest->count - 1};
        }
        const char *spec;
        KW_TRY(kw_target_flags_spec(&named, q->arena, &spec));
        KW_TRY(kw_target_create(spec, &q->targets[i]));
        q->info = kw_target_describe(q->targets[0]);
    }
    return NULL;
}

static kw_error *answer(kw_query *q, const struct question *question, char **argv) {
    kw_target_flags named = {0};
    const kw_flag_group groups[] = {
        {"Flags", common_flags, q},
        {NULL, question->flags, q},
        {"In place of a SPEC", question->target_count ? kw_target_flag_table : NULL, &named},
        {0}};
    const kw_command command = {
        kw_arena_format(q->arena, "kernwright target %s [flags]", form_of(question, q->arena)),
        kw_arena_format(q->arena, "Prints %s.%s%s", question->answer,
                        question->target_count ? "\n" : "",
                        question->target_count ? about_specs : ""),
        kw_arena_format(q->arena, "kernwright target %s%s", question->name, question->example),
        groups};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, argv, q->arena, &operands));

    kw_names rest = {operands.items, operands.count};
    KW_TRY(take_targets(q, question, named, &rest));
    KW_EACH (word, &rest)
        KW_TRY(kw_flag_commas(*word, &q->features, q->arena));
    if (question->takes_features ? q->features.count == 0 : rest.count > 0)
        return misuse(question, q->arena);
    return question->ask(q);
}

kw_error *kw_verb_target(kw_invocation *invocation) {
    const struct question *question;
    KW_TRY(find_question(invocation->argv, &invocation->arena, &question));
    kw_query q = {&invocation->arena};
    kw_error *error = answer(&q, question, invocation->argv + 1);
    if (!error && q.as_json) {
        kw_json_print(json_incref(q.json));
    } else if (!error) {
        fputs(kw_text_string(&q.text), stdout);
    }
    invocation->status = q.no;
    json_decref(q.json);
    kw_text_destroy(&q.text);
    kw_target_destroy(q.targets[0]);
    kw_target_destroy(q.targets[1]);
    return error;
}
