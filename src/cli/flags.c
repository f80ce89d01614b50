#include "cli/flags.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/stdout.h"

#include <kernwright/options.h>

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { HELP_COLUMN = 28 };

static kw_error *wanted(const char *what) {
    return kw_error_create(KW_ERROR_USAGE, "%s", what);
}

kw_error *kw_flag_switch(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    bool on = !value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0;
    if (!on && strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0)
        return wanted("true or false");
    *(bool *)field = on;
    return NULL;
}

kw_error *kw_flag_text(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    *(const char **)field = value ? value : "";
    return NULL;
}

kw_error *kw_flag_count(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    char *end;
    errno = 0;
    *(uint64_t *)field = strtoull(value, &end, 10);
    return !isdigit((unsigned char)*value) || *end || errno ? wanted("a whole number") : NULL;
}

kw_error *kw_flag_positive(const char *value, void *field, kw_arena *arena) {
    KW_TRY(kw_flag_count(value, field, arena));
    return *(uint64_t *)field ? NULL : wanted("a number above 0");
}

kw_error *kw_flag_seconds(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    char *end;
    double number = *(double *)field = strtod(value, &end);
    return *end || !isfinite(number) || number <= 0 ? wanted("a number above 0") : NULL;
}

kw_error *kw_flag_each(const char *value, void *field, kw_arena *arena) {
    kw_names *names = field;
    const char **items = kw_arena_alloc(arena, names->count + 1, sizeof *items);
    for (size_t i = 0; i < names->count; i++)
        items[i] = names->items[i];
    items[names->count] = value;
    *names = (kw_names){items, names->count + 1};
    return NULL;
}

kw_error *kw_flag_commas(const char *value, void *field, kw_arena *arena) {
    for (kw_span rest = kw_span_of(value), item; kw_span_next(&rest, ',', &item);)
        if (item.size)
            KW_TRY(kw_flag_each(kw_arena_string(arena, item), field, arena));
    return NULL;
}

kw_error *kw_flag_level(const char *value, void *field, kw_arena *arena) {
    (void)arena;
    static const char levels[] = "0123sz";
    const char *level = strlen(value) == 1 ? strchr(levels, *value) : NULL;
    if (!level)
        return wanted("0, 1, 2, 3, s or z");
    *(kw_level *)field = KW_O0 + (level - levels);
    return NULL;
}

static const char *dashes(const kw_flag *flag) {
    return flag->name[1] ? "--" : "-";
}

static void print_flag(const kw_flag *flag) {
    int width = printf("  %s%s", dashes(flag), flag->name);
    if (flag->placeholder)
        width += printf("%s%s", flag->joined ? "" : " ", flag->placeholder);
    if (width >= HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    for (kw_span rest = kw_span_of(flag->help), line; kw_span_next(&rest, '\n', &line); width = 0)
        printf("%*s%.*s\n", HELP_COLUMN - width, "", KW_SPAN_ARGS(line));
}

/* A flag found on the command line. */
typedef struct match {
    const kw_flag *flag;
    void *field;
    const char *value;
} match;

static match find_flag(const kw_command *command, const char *word) {
    match joined = {0};
    for (const kw_flag_group *group = command->groups; group && group->flags; group++) {
        for (const kw_flag *flag = group->flags; flag->name; flag++) {
            kw_span rest = kw_span_of(word);
            if (!kw_span_skip(&rest, flag->name))
                continue;
            void *field = (char *)group->settings + flag->offset;
            if (rest.size == 0 || rest.data[0] == '=')
                return (match){flag, field, rest.size ? rest.data + 1 : NULL};
            if (flag->joined)
                joined = (match){flag, field, rest.data};
        }
    }
    return joined;
}

/* A flag hides any of its name in a later group. */
static void print_help(const kw_command *command) {
    printf("Usage: %s\n\n%s\n", command->usage, command->description);
    for (const kw_flag_group *group = command->groups; group && group->flags; group++) {
        if (group->title)
            printf("\n%s:\n", group->title);
        for (const kw_flag *flag = group->flags; flag->name; flag++)
            if (flag->help && find_flag(command, flag->name).flag == flag)
                print_flag(flag);
    }
    puts("\nExample:");
    for (kw_span rest = kw_span_of(command->example), line; kw_span_next(&rest, '\n', &line);)
        printf("  %.*s\n", KW_SPAN_ARGS(line));
}

kw_error *kw_unknown_word(const char *kind, const kw_suggestion *suggestion) {
    if (suggestion->nearest)
        return kw_error_create(KW_ERROR_USAGE, "unknown %s '%s'; did you mean '%s'?", kind,
                               suggestion->given, suggestion->nearest);
    return kw_error_create(KW_ERROR_USAGE, "unknown %s '%s'; see --help", kind, suggestion->given);
}

static kw_error *unknown_flag(const kw_command *command, const char *word, kw_arena *arena) {
    kw_suggestion suggestion = {kw_arena_string(arena, (kw_span){word, strcspn(word, "=")})};
    for (const kw_flag_group *group = command->groups; group && group->flags; group++)
        for (const kw_flag *flag = group->flags; flag->name; flag++)
            kw_suggestion_offer(&suggestion, flag->name);
    if (suggestion.nearest)
        return kw_error_create(KW_ERROR_USAGE, "unknown flag --%s; did you mean --%s?",
                               suggestion.given, suggestion.nearest);
    return kw_error_create(KW_ERROR_USAGE, "unknown flag --%s; see --help", suggestion.given);
}

/* Reads the flag at `**cursor`, and leaves the cursor on the last word that it used. */
static kw_error *read_flag(const kw_command *command, char ***cursor, kw_arena *arena) {
    const char *word = **cursor + ((**cursor)[1] == '-' ? 2 : 1);
    if (strcmp(word, "help") == 0 || strcmp(word, "h") == 0) {
        print_help(command);
        KW_TRY(kw_flush_stdout());
        exit(0);
    }
    match found = find_flag(command, word);
    const kw_flag *flag = found.flag;
    if (!flag)
        return unknown_flag(command, word, arena);
    if (!found.value && flag->placeholder && !(found.value = *++*cursor))
        return kw_error_create(KW_ERROR_USAGE, "%s%s needs a value: %s", dashes(flag), flag->name,
                               flag->placeholder);

    kw_error *wish = flag->read(found.value, found.field, arena);
    if (!wish)
        return NULL;
    kw_error *error = kw_error_create(KW_ERROR_USAGE, "%s%s takes %s, not '%s'", dashes(flag),
                                      flag->name, wish->message, found.value ? found.value : "");
    kw_error_destroy(wish);
    return error;
}

kw_error *kw_flags_parse(const kw_command *command, char **argv, kw_arena *arena,
                         kw_operands *operands) {
    size_t words = 0;
    while (argv[words])
        words++;
    const char **items = kw_arena_alloc(arena, words, sizeof *items);
    *operands = (kw_operands){.items = items};

    for (argv++; *argv && strcmp(*argv, "--") != 0; argv++) {
        if ((*argv)[0] == '-' && (*argv)[1])
            KW_TRY(read_flag(command, &argv, arena));
        else
            items[operands->count++] = *argv;
    }
    operands->before_dashes = operands->count;
    for (argv += *argv != NULL; *argv; argv++)
        items[operands->count++] = *argv;
    return NULL;
}
