#include "target/names.h"

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/vec.h"
#include "target/host.h"

char *kw_names_in_words(kw_names names) {
    kw_text text = {0};
    kw_text_put(&text, "");
    for (size_t i = 0; i < names.count; i++)
        kw_text_printf(&text, "%s%s",
                       i == 0                ? ""
                       : i + 1 < names.count ? ", "
                                             : " and ",
                       names.items[i]);
    return text.data;
}

/* "LLVM 22.1.8 has no CPU 'x' for y; did you mean 'z'?" */
static kw_error *unknown(const kw_tables *llvm, const char *what, const char *where,
                         const kw_suggestion *suggestion, kw_names owners) {
    kw_text text = {0};
    kw_text_printf(&text, "LLVM %s has no %s '%.200s' %s", llvm->version, what, suggestion->given,
                   where);
    if (owners.count) {
        char *list = kw_names_in_words(owners);
        kw_text_printf(&text, "; it is a %s of %s, so give such a -mtriple", what, list);
        free(list);
    } else if (strcmp(suggestion->given, "help") == 0) {
        kw_text_put(&text, "; `kernwright target` lists the names");
    } else if (suggestion->nearest) {
        kw_text_printf(&text, "; did you mean '%s'?", suggestion->nearest);
    }
    kw_error *error = kw_error_create(KW_ERROR_NOT_FOUND, "%s", text.data);
    kw_text_destroy(&text);
    return error;
}

static kw_error *unknown_in_catalog(const kw_catalog *catalog, bool is_cpu, const char *name) {
    kw_suggestion suggestion = {name};
    KW_EACH (known, is_cpu ? &catalog->cpu_names : &catalog->feature_names)
        kw_suggestion_offer(&suggestion, *known);

    const char *owners[KW_ARCHITECTURE_LIMIT];
    size_t count = 0;
    unsigned cursor = 0;
    for (const kw_catalog *other; (other = kw_catalog_next(catalog->llvm, &cursor));)
        if (is_cpu ? kw_catalog_cpu(other, name) != NULL : kw_catalog_feature(other, name) != NULL)
            owners[count++] = other->architecture;

    char *where = kw_format("for %s", catalog->architecture);
    kw_error *error = unknown(catalog->llvm, is_cpu ? "CPU" : "feature", where, &suggestion,
                              (kw_names){owners, count});
    free(where);
    return error;
}

kw_error *kw_unknown_cpu(const kw_catalog *catalog, const char *name) {
    return unknown_in_catalog(catalog, true, name);
}

kw_error *kw_unknown_feature(const kw_catalog *catalog, const char *name) {
    return unknown_in_catalog(catalog, false, name);
}

/* Words that LLVM gives no number, though they are no mistake. */
static bool is_placeholder(const char *word) {
    static const char *const words[] = {"", "unknown", "none", "elf", "macho", "coff", "xcoff"};
    for (size_t i = 0; i < KW_COUNT(words); i++)
        if (strcmp(word, words[i]) == 0)
            return true;
    return false;
}

/* Several architectures may share a CPU, as i386 and x86_64 do. The host's is then meant. */
static const char *usual_architecture(const kw_tables *llvm, const kw_catalog *first,
                                      const char *cpu) {
    const kw_catalog *own =
        kw_catalog_of(llvm, kw_host_triple(llvm)->parts[KW_TRIPLE_ARCHITECTURE]);
    return (own && kw_catalog_cpu(own, cpu) ? own : first)->architecture;
}

static kw_error *check_not_cpu(const kw_tables *llvm, const char *given) {
    unsigned cursor = 0;
    for (const kw_catalog *catalog; (catalog = kw_catalog_next(llvm, &cursor));)
        if (kw_catalog_cpu(catalog, given))
            return kw_error_create(KW_ERROR_NOT_FOUND,
                                   "'%s' is a CPU, not a triple; write '%s -mcpu=%s'", given,
                                   usual_architecture(llvm, catalog, given), given);
    return NULL;
}

static kw_error *check_part(const kw_tables *llvm, const char *given, const kw_triple *triple,
                            kw_triple_part part, const char *word) {
    static const char *const titles[] = {"architecture", "system", "system", "environment"};
    if (triple->parts[part] || (part != KW_TRIPLE_ARCHITECTURE && is_placeholder(word)))
        return NULL;

    /* Anyone may be a vendor. But LLVM also files a misspelled system there: x86_64-linx-gnu. */
    bool is_vendor = part == KW_TRIPLE_VENDOR;
    kw_suggestion suggestion = {word};
    const char *name;
    for (unsigned i = 1; (name = llvm->part_name(is_vendor ? KW_TRIPLE_SYSTEM : part, i)); i++)
        kw_suggestion_offer(&suggestion, name);
    if (is_vendor && (triple->parts[KW_TRIPLE_SYSTEM] || !suggestion.nearest ||
                      2 * suggestion.distance >= strlen(word)))
        return NULL;

    if (part == KW_TRIPLE_ARCHITECTURE) {
        KW_TRY(check_not_cpu(llvm, given));
        kw_suggestion_offer(&suggestion, "llvm"); /* either may stand where a bare triple does */
        kw_suggestion_offer(&suggestion, "native");
    }
    char *where = kw_format("(in the triple '%.200s')", given);
    kw_error *error = unknown(llvm, titles[part], where, &suggestion, (kw_names){0});
    free(where);
    return error;
}

kw_error *kw_triple_parse(const kw_tables *llvm, const char *text, kw_triple *triple) {
    /* LLVM's own name for x86_64's back end, which would otherwise be split at its dash. */
    kw_span rest = kw_span_of(text);
    char *spelled = kw_span_skip(&rest, "x86-64") ? kw_format("x86_64%s", rest.data) : NULL;
    llvm->parse_triple(spelled ? spelled : text, triple);
    free(spelled);

    kw_error *error = NULL;
    kw_span word;
    rest = kw_span_of(triple->text);
    for (int part = 0; !error && part < KW_TRIPLE_PART_COUNT && kw_span_next(&rest, '-', &word);
         part++) {
        /* Normalizing moves a lone word such as "cuda" to wherever it is known. */
        if (part == KW_TRIPLE_ARCHITECTURE && !triple->parts[part])
            word = (kw_span){text, strcspn(text, "-")};
        char *string = kw_format("%.*s", KW_SPAN_ARGS(word));
        error = check_part(llvm, text, triple, part, string);
        free(string);
    }
    if (!error && !triple->has_backend)
        return kw_error_create(KW_ERROR_UNSUPPORTED,
                               "LLVM %s, as linked here, has no back end for the triple '%.200s'",
                               llvm->version, text);
    return error;
}
