#include "format/options.h"

#include "base/memory.h"

#define AT(field) offsetof(kw_module_options, field)

/* In the order of --help. */
static const kw_option rows[] = {
    {AT(compile.entries), KW_OPTION_FUNCTIONS, "entries", "e", "NAME",
     "the entry; by default `main`, or else the only public function"},
    {AT(compile.main_only), KW_OPTION_SWITCH},
    {AT(compile.level), KW_OPTION_LEVEL, "level", "O", "LEVEL", "0, 1, 2, 3 (the default), s or z"},
    {AT(compile.passes), KW_OPTION_TEXT, "passes", "passes", "PIPELINE",
     "MLIR passes to run first, or after `STAGE:`"},
    {AT(compile.target), KW_OPTION_TEXT, "target"}, /* cli/target_flags.c makes it of four flags */
    {AT(compile.device), KW_OPTION_TEXT, "device", "device", "DEVICE", "cpu, vulkan or vulkan:N"},
    {AT(compile.check), KW_OPTION_SWITCH, "check", "check", NULL,
     "add the checks that cost more, such as for freed memory"},
    {AT(compile.unchecked), KW_OPTION_SWITCH, "unchecked", "unchecked", NULL,
     "leave out the checks of bounds"},
    {AT(compile.fast_math), KW_OPTION_SWITCH, "fast_math", "fast-math", NULL,
     "let floating point assume finite values and reorder freely"},
    {AT(compile.precision), KW_OPTION_TEXT, "precision", "precision", "TYPE",
     "f32 (the default), or bf16 to let products round their inputs"},
    {AT(compile.plain_loops), KW_OPTION_SWITCH, "plain_loops", "plain-loops", NULL,
     "lower linalg to its plain loops, with no schedule"},
    {AT(compile.llvm_options), KW_OPTION_LIST, "llvm_options", "llvm-option", "OPTION",
     "one of LLVM's options, such as -unroll-count=4"},
    {AT(weights), KW_OPTION_WEIGHTS, "weights", "weights", "FILE",
     "a .safetensors file that supplies extern globals; may be repeated"},
    {AT(no_cache), KW_OPTION_OPT_OUT, "cache", "no-cache", NULL,
     "neither read nor write the cache"},

    {AT(threads), KW_OPTION_THREADS, "threads", "threads", "N",
     "the most threads to use; by default, all cores", KW_OPTIONS_CALL},
    {AT(timeout), KW_OPTION_SECONDS, "timeout", "timeout", "S",
     "stop a call that takes more than S seconds, with an error", KW_OPTIONS_CALL},
    {AT(libraries), KW_OPTION_PATHS, "libraries", "shared-libs", "A,B",
     "libraries that define what the kernel declares", KW_OPTIONS_CALL},
    {AT(symbols), KW_OPTION_SYMBOLS, "symbols"},
    {AT(interpret), KW_OPTION_SWITCH, "interpret", "interpret", NULL,
     "compile nothing, and run the source in the reference interpreter", KW_OPTIONS_RUN},
};

const kw_option_table kw_options = {rows, KW_COUNT(rows)};

void *kw_option_in_compile(const kw_option *option, kw_compile_options *options) {
    _Static_assert(AT(compile) == 0, "an offset must serve for both structs");
    return option->offset < sizeof *options ? (char *)options + option->offset : NULL;
}
