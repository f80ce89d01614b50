/* The options of a compile and of a module, as one table. It drives the job's encoding, and so the
 * cache's key, the command line's flags and Python's keywords.
 *
 * A new option is a field of kw_compile_options or kw_module_options, and a row in options.c.
 * tests/cli/test_options.py then asks for its line in the manual and in Python's TypedDict. */
#ifndef KW_FORMAT_OPTIONS_H
#define KW_FORMAT_OPTIONS_H

#include <kernwright/module.h>

typedef enum kw_option_kind {
    KW_OPTION_SWITCH,    /* bool */
    KW_OPTION_OPT_OUT,   /* bool, which the flag sets and the keyword negates: --no-x, x=False */
    KW_OPTION_LEVEL,     /* kw_level */
    KW_OPTION_TEXT,      /* const char *, or NULL */
    KW_OPTION_LIST,      /* kw_names */
    KW_OPTION_FUNCTIONS, /* kw_names, of functions */
    KW_OPTION_PATHS,     /* kw_names, of files */
    KW_OPTION_THREADS,   /* unsigned */
    KW_OPTION_SECONDS,   /* double */
    KW_OPTION_SYMBOLS,   /* `symbols`, with `symbol_count` */
    KW_OPTION_WEIGHTS,   /* kw_weights, of which a flag sets the files */
} kw_option_kind;

/* Which verbs have an option's flag. */
typedef enum kw_option_group {
    KW_OPTIONS_COMPILE, /* all that take a kernel */
    KW_OPTIONS_CALL,    /* those that call it */
    KW_OPTIONS_RUN,     /* `run` alone */
    KW_OPTION_GROUP_COUNT
} kw_option_group;

typedef struct kw_option {
    size_t offset; /* of the field, in kw_module_options */
    kw_option_kind kind;
    const char *keyword; /* in Python, or NULL */
    const char *flag;    /* without its dashes, or NULL */
    const char *placeholder, *help;
    kw_option_group group;
} kw_option;

typedef struct kw_option_table {
    const kw_option *items;
    size_t count;
} kw_option_table;

extern const kw_option_table kw_options;

static inline bool kw_option_is_list(const kw_option *option) {
    return option->kind == KW_OPTION_LIST || option->kind == KW_OPTION_FUNCTIONS ||
           option->kind == KW_OPTION_PATHS;
}

/* The option's field in `options`, or NULL if it is none of the compiler's. */
void *kw_option_in_compile(const kw_option *option, kw_compile_options *options);

#endif
