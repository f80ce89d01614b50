/* `kernwright VERB ...`: picks the verb, and turns its outcome into a message and a status. */
#include "base/error.h"
#include "base/text.h"
#include "cli/stdout.h"
#include "cli/verbs.h"

#include <stdio.h>

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

static const struct {
    const char *name;
    kw_verb *run;
    const char *summary;
} verbs[] = {
    {"run", kw_verb_run, "compile a kernel and call it"},
    {"verify", kw_verb_verify, "check compiled code against the reference interpreter"},
    {"bench", kw_verb_bench, "time a kernel"},
    {"compare", kw_verb_compare, "tell whether a new version of a kernel is faster"},
    {"profile", kw_verb_profile, "show where a kernel's or a program's time goes, by source line"},
    {"explain", kw_verb_explain, "say what limits the loops of a kernel or a program"},
    {"export", kw_verb_export, "make a library and a C header that need no Kernwright"},
    {"opt", kw_verb_opt, "run LLVM's optimizer alone"},
    {"predict", kw_verb_predict, "predict the cycles that blocks of machine code take"},
    {"measure", kw_verb_measure, "measure those cycles on this machine"},
    {"calibrate", kw_verb_calibrate, "measure this CPU's instructions, for better predictions"},
    {"target", kw_verb_target, "ask what a CPU can do"},
    {"devices", kw_verb_devices, "list the GPUs that kernels can run on"},
    {"cache", kw_verb_cache, "show or empty the cache of compiled kernels"},
    {"version", kw_verb_version, "print the version"},
};

static void print_usage(FILE *stream) {
    fputs("Usage: kernwright VERB [flags]\n\n"
          "Runs, measures and explains kernels written in MLIR or LLVM IR.\n\nVerbs:\n",
          stream);
    for (size_t i = 0; i < KW_COUNT(verbs); i++)
        fprintf(stream, "  %-10s%s\n", verbs[i].name, verbs[i].summary);
    fputs("\nExample:\n  kernwright run matmul.mlir --in a.npy --in b.npy --out c.npy\n"
          "  kernwright run --help\n",
          stream);
}

static bool is_help(const char *word) {
    word += strspn(word, "-");
    return strcmp(word, "help") == 0 || strcmp(word, "h") == 0;
}

static kw_error *dispatch(kw_invocation *invocation) {
    char **argv = invocation->argv;
    if (is_help(argv[0]) && (!argv[1] || is_help(argv[1]))) {
        print_usage(stdout);
        return NULL;
    }
    if (is_help(argv[0])) { /* `help target cpus` is `target cpus --help` */
        for (; argv[1]; argv++)
            argv[0] = argv[1];
        argv[0] = "--help";
    }
    kw_suggestion suggestion = {invocation->argv[0] + strspn(invocation->argv[0], "-")};
    for (size_t i = 0; i < KW_COUNT(verbs); i++) {
        if (strcmp(suggestion.given, verbs[i].name) == 0)
            return verbs[i].run(invocation);
        kw_suggestion_offer(&suggestion, verbs[i].name);
    }
    return kw_unknown_word("verb", &suggestion);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_USAGE;
    }
    kw_invocation invocation = {.argv = argv + 1};
    kw_error *error = dispatch(&invocation);
    if (!error)
        error = kw_flush_stdout();
    if (error) {
        fflush(stdout);
        fprintf(stderr, "%s%s\n", error->location.file ? "" : "kernwright: ", error->report);
        invocation.status = error->kind == KW_ERROR_USAGE ? EXIT_BAD_USAGE : EXIT_BAD_INPUT;
    }
    kw_error_destroy(error);
    kw_arena_destroy(&invocation.arena);
    return invocation.status;
}
