/* Command lines in LLVM's manner: a flag takes one dash or two, and its value follows `=` or a
 * space. A command is a table of flags, from which its --help is printed too. */
#ifndef KW_CLI_FLAGS_H
#define KW_CLI_FLAGS_H

#include "base/arena.h"
#include "base/suggest.h"
#include "base/vec.h"

#include <kernwright/error.h>

/* Stores a flag's value in `field`. The value is NULL for a switch given bare. A reader's error
 * says what it wanted ("a whole number"); the parser adds the flag and the value. */
typedef kw_error *kw_flag_reader(const char *value, void *field, kw_arena *arena);

kw_flag_reader kw_flag_switch;   /* bool: bare, or =true, =false, =1, =0 */
kw_flag_reader kw_flag_text;     /* const char * */
kw_flag_reader kw_flag_count;    /* uint64_t */
kw_flag_reader kw_flag_positive; /* uint64_t, not 0 */
kw_flag_reader kw_flag_seconds;  /* double, above 0 */
kw_flag_reader kw_flag_each;     /* kw_names: one item each time the flag is given */
kw_flag_reader kw_flag_commas;   /* kw_names: the same, split at commas */
kw_flag_reader kw_flag_level;    /* kw_level: 0 to 3, s or z */

typedef struct kw_flag {
    const char *name;
    const char *placeholder; /* "FILE"; NULL for a flag whose value can only follow `=` */
    kw_flag_reader *read;
    size_t offset;    /* of the field, in the group's settings */
    const char *help; /* NULL keeps the flag out of --help */
    bool joined;      /* the value touches the name, as in -O3 */
} kw_flag;

typedef struct kw_flag_group {
    const char *title;    /* NULL continues the group before */
    const kw_flag *flags; /* ends with a zeroed row */
    void *settings;
} kw_flag_group;

typedef struct kw_command {
    const char *usage;           /* "kernwright run FILE [flags]" */
    const char *description;     /* a paragraph */
    const char *example;         /* one or more command lines */
    const kw_flag_group *groups; /* ends with a zeroed row */
} kw_command;

/* What remains of a command line after its flags. */
typedef struct kw_operands {
    const char *const *items;
    size_t count;
    size_t before_dashes; /* how many came before `--` */
} kw_operands;

/* Reads argv[1] onwards. What it stores lives in `argv` and `arena`. On --help it prints the help
 * and exits. */
kw_error *kw_flags_parse(const kw_command *command, char **argv, kw_arena *arena,
                         kw_operands *operands);

/* For a word that is none of those offered to `suggestion`. The `kind` is "verb" or the like. */
kw_error *kw_unknown_word(const char *kind, const kw_suggestion *suggestion);

#endif
