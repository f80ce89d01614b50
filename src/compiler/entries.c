#include "compiler/entries.h"

#include "base/suggest.h"

enum { NAMES_SHOWN = 12 };

static int compare_candidates(const void *a, const void *b) {
    return strcmp(((const kw_candidate *)a)->name, ((const kw_candidate *)b)->name);
}

static kw_candidate *find(const kw_candidates *candidates, const char *name) {
    return bsearch(&(kw_candidate){name}, candidates->items, candidates->count,
                   sizeof(kw_candidate), compare_candidates);
}

/* "@a, @b and 3 more" */
static const char *list_names(const kw_candidates *candidates, bool only_public) {
    kw_text list = {0};
    size_t count = 0;
    KW_EACH (candidate, candidates)
        if ((candidate->public || !only_public) && count++ < NAMES_SHOWN)
            kw_text_printf(&list, "%s@%s", list.size ? ", " : "", candidate->name);
    if (count > NAMES_SHOWN)
        kw_text_printf(&list, " and %zu more", count - NAMES_SHOWN);
    return kw_text_string(&list);
}

static kw_error *unknown_entry(const kw_candidates *candidates, const char *name) {
    kw_suggestion suggestion = {name};
    KW_EACH (candidate, candidates)
        kw_suggestion_offer(&suggestion, candidate->name);
    if (suggestion.nearest && candidates->count > NAMES_SHOWN)
        return kw_error_create(KW_ERROR_NOT_FOUND, "there is no function @%s; did you mean @%s?",
                               name, suggestion.nearest);
    return kw_error_create(KW_ERROR_NOT_FOUND, "there is no function @%s; the source defines %s",
                           name, list_names(candidates, false));
}

/* Leaves only the named candidates public. */
static kw_error *keep_named(kw_candidates *candidates, kw_names names) {
    KW_EACH (candidate, candidates)
        candidate->public = false;
    KW_EACH (name, &names) {
        kw_candidate *found = find(candidates, *name);
        if (!found)
            return unknown_entry(candidates, *name);
        found->public = true;
    }
    return NULL;
}

kw_error *kw_choose_entries(kw_unit *unit, kw_candidates *candidates) {
    if (candidates->count == 0)
        return kw_error_create(KW_ERROR_INPUT, "the source defines no function");
    qsort(candidates->items, candidates->count, sizeof(kw_candidate), compare_candidates);

    const kw_compile_options *options = unit->options;
    if (options->entries.count)
        KW_TRY(keep_named(candidates, options->entries));
    else if (options->main_only && find(candidates, "main"))
        KW_TRY(keep_named(candidates, (kw_names){(const char *[]){"main"}, 1}));

    KW_EACH (candidate, candidates)
        if (candidate->public)
            kw_vec_push(&unit->entries, (kw_signature){candidate->name, candidate->location});

    if (unit->entries.count == 0)
        return kw_error_create(KW_ERROR_NOT_FOUND, "no function is public; name one of %s (-e)",
                               list_names(candidates, false));
    if (options->main_only && !options->entries.count && unit->entries.count > 1)
        return kw_error_create(KW_ERROR_NOT_FOUND, "there is no @main; name one of %s (-e)",
                               list_names(candidates, true));
    return NULL;
}
