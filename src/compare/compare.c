/* A comparison from start to end. */
#include "compare/parts.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

static const double profile_seconds = 0.1;

typedef struct owned_report {
    kw_compare_report report;
    kw_explanation *explanations[KW_VERSIONS];
    kw_arena arena;
} owned_report;

/* The times stand without the loops, so what keeps those from being found is only a note. */
static void find_changes(const kw_compared versions[KW_VERSIONS], owned_report *owned) {
    const kw_report *loops[KW_VERSIONS];
    for (int i = 0; i < KW_VERSIONS; i++) {
        kw_explain_options options = {
            *versions[i].module_options, .arguments = versions[i].arguments,
            .argument_count = versions[i].argument_count, .seconds = profile_seconds};
        kw_error *error = kw_explain(versions[i].source, &options, &owned->explanations[i]);
        if (error) {
            owned->report.loops_note = kw_arena_string(&owned->arena, kw_span_of(error->message));
            kw_error_destroy(error);
            return;
        }
        loops[i] = owned->explanations[i]->reports;
    }
    kw_compare_loops(loops, &owned->arena, &owned->report);
}

static kw_error *compare(kw_compared versions[KW_VERSIONS], owned_report *owned) {
    for (int i = 0; i < KW_VERSIONS; i++) {
        KW_TRY(kw_compared_load(&versions[i]));
        KW_TRY(kw_compared_draw(&versions[i]));
        const char *entry = kw_function_signature(versions[i].function)->name;
        const char *name = versions[i].source.name ? versions[i].source.name : "<input>";
        owned->report.names[i] = kw_arena_string(&owned->arena, kw_span_of(name));
        owned->report.entries[i] = kw_arena_string(&owned->arena, kw_span_of(entry));
    }
    KW_TRY(kw_compare_results(versions, &owned->arena, &owned->report));
    KW_TRY(kw_compare_times(versions, &owned->report));

    kw_span old = versions[KW_OLD].source.bytes, new = versions[KW_NEW].source.bytes;
    if (versions->options->no_loops) {
        owned->report.loops_note = "";
    } else if (versions->options->new_module || old.size != new.size ||
               memcmp(old.data, new.data, old.size) != 0) {
        KW_TRY(kw_compared_draw(&versions[KW_OLD]));
        KW_TRY(kw_compared_draw(&versions[KW_NEW]));
        find_changes(versions, owned);
    }
    return NULL;
}

kw_error *kw_compare(kw_source old_source, kw_source new_source, const kw_compare_options *options,
                     kw_compare_report **report) {
    static const kw_compare_options defaults;
    options = options ? options : &defaults;
    kw_compared versions[KW_VERSIONS] = {
        {old_source, options, &options->module},
        {new_source, options, options->new_module ? options->new_module : &options->module}};
    owned_report *owned = kw_alloc(1, sizeof *owned);
    kw_error *error = compare(versions, owned);
    kw_compared_destroy(&versions[KW_OLD]);
    kw_compared_destroy(&versions[KW_NEW]);
    if (error)
        kw_compare_report_destroy(&owned->report);
    *report = error ? NULL : &owned->report;
    return error;
}

void kw_compare_report_destroy(kw_compare_report *report) {
    owned_report *owned = (owned_report *)report;
    if (!owned)
        return;
    kw_explanation_destroy(owned->explanations[KW_OLD]);
    kw_explanation_destroy(owned->explanations[KW_NEW]);
    kw_arena_destroy(&owned->arena);
    free(owned);
}
