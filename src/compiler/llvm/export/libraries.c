/* Links an exported library to the system's own. The target's are not here, so each gets a
 * stand-in, which has its name and the versions of its symbols. */
#include "compiler/llvm/export/export.h"

#include "format/elf.h"

#include <fnmatch.h>

/* The system's libraries, each with the imports that call for it. */
static const struct {
    const char *name, *pattern;
} libraries[] = {
    {"libstdc++.so.6", "_@(Z[!G]|_cxa_[!af]|_gxx_|_dynamic_cast|_once_proxy)*"},
    {"libmvec.so.1", "_ZGV[a-z]*"},
    {"libomp.so.5", "@(__kmp?(c)|omp)_*"},
    {"libatomic.so.1", "?(__)atomic_*"},
    {"libgcc_s.so.1",
     "@(__+([a-z])[0-9]|__@(fix|float|cpu_|clear_cache|gcc_personality)*|_Unwind_*)"},
    {"libm.so.6", "*"},
    {"libc.so.6", "*"},
};

/* An import with no version gets glibc's oldest. For these that is another function than the one
 * that the headers declare: a slower one, or one with other types or rules. */
static const struct {
    const char *library, *architectures, *version, *names;
} versions[] = {
    {"libc.so.6", "x86_64", "2.3", "realpath"},
    {"libc.so.6", "x86_64", "2.3.2",
     "pthread_cond_init pthread_cond_destroy pthread_cond_signal pthread_cond_broadcast "
     "pthread_cond_wait pthread_cond_timedwait"},
    {"libc.so.6", "x86_64", "2.3.3",
     "nftw nftw64 timer_create timer_delete timer_gettime timer_settime timer_getoverrun"},
    {"libc.so.6", "x86_64", "2.3.4", "regexec"},
    {"libc.so.6", "x86_64", "2.4", "lio_listio lio_listio64"},
    {"libc.so.6", "x86_64", "2.14", "memcpy"},
    {"libc.so.6", "x86_64", "2.15", "posix_spawn posix_spawnp"},
    {"libc.so.6", "x86_64 aarch64", "2.22", "fmemopen"},
    {"libc.so.6", "x86_64 aarch64", "2.24", "quick_exit"},
    {"libc.so.6", "x86_64 aarch64", "2.27", "glob glob64"},
    {"libc.so.6", "*", "2.34", "pthread_kill"},
    {"libm.so.6", "x86_64 aarch64", "2.23", "lgamma lgammaf lgammal"},
    {"libm.so.6", "x86_64 aarch64", "2.27", "expf exp2f logf log2f powf"},
    {"libm.so.6", "x86_64 aarch64", "2.29", "exp exp2 log log2 pow"},
    {"libm.so.6", "x86_64 aarch64", "2.32", "exp10f"},
};

static bool imports_any(kw_span object, const char *pattern) {
    kw_elf_symbols table = kw_elf_symbols_of_type(object, SHT_SYMTAB);
    kw_elf_symbol symbol;
    for (size_t i = 1; kw_elf_symbol_at(&table, i, &symbol); i++)
        if (symbol.entry.st_shndx == SHN_UNDEF && fnmatch(pattern, symbol.name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static const char *emulation_flag(const char *architecture) {
    if (strcmp(architecture, "x86_64") == 0)
        return "-melf_x86_64";
    return strcmp(architecture, "aarch64") == 0 ? "-maarch64linux" : "-melf64lriscv";
}

/* Its one input is a linker script. */
static kw_error *link_stand_in(kw_codegen *g, const char *library, kw_text *output) {
    const char *architecture = kw_target_describe(g->unit->target)->architecture;
    kw_text script = {0};
    kw_text_printf(&script, "/* %s */\n", library);
    for (size_t i = 0; i < KW_COUNT(versions); i++) {
        if (strcmp(versions[i].library, library) != 0 ||
            !kw_is_among(architecture, versions[i].architectures))
            continue;
        kw_text names = {0};
        for (kw_span rest = kw_span_of(versions[i].names), name; kw_span_next(&rest, ' ', &name);) {
            kw_text_printf(&script, "%.*s = 1;\n", KW_SPAN_ARGS(name));
            kw_text_printf(&names, "%.*s; ", KW_SPAN_ARGS(name));
        }
        kw_text_printf(&script, "VERSION { GLIBC_%s { %s}; }\n", versions[i].version, names.data);
        kw_text_destroy(&names);
    }
    const char *flags[] = {emulation_flag(architecture), "-soname", library};
    kw_span input = kw_text_span(&script);
    return kw_link(g, &(kw_objects){&input, 1}, (kw_names){flags, KW_COUNT(flags)}, output);
}

kw_error *kw_link_library(kw_codegen *g, kw_span object, kw_text *output) {
    static const char *const flags[] = {
        "--gc-sections",
        "-znodelete", /* the pool's threads outlive dlclose */
    };
    kw_objects inputs = {0};
    kw_vec_push(&inputs, object);
    for (size_t i = 0; i < KW_COUNT(libraries); i++) {
        if (!imports_any(object, libraries[i].pattern))
            continue;
        kw_text stand_in = {0};
        KW_TRY(link_stand_in(g, libraries[i].name, &stand_in));
        kw_vec_push(&inputs, kw_text_span(&stand_in));
    }
    return kw_link(g, &inputs, (kw_names){flags, KW_COUNT(flags)}, output);
}
