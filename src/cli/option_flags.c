#include "cli/option_flags.h"

#include "base/error.h"

#include <limits.h>

/* Messages write a function as @name, and people copy that. */
kw_error *kw_flag_entry(const char *value, void *field, kw_arena *arena) {
    return kw_flag_each(value + (value[0] == '@'), field, arena);
}

static kw_error *read_threads(const char *value, void *field, kw_arena *arena) {
    uint64_t count;
    KW_TRY(kw_flag_count(value, &count, arena));
    *(unsigned *)field = KW_MIN(count, UINT_MAX);
    return NULL;
}

static kw_flag flag_of(const kw_option *option) {
    static kw_flag_reader *const readers[] = {
        [KW_OPTION_SWITCH] = kw_flag_switch,   [KW_OPTION_OPT_OUT] = kw_flag_switch,
        [KW_OPTION_LEVEL] = kw_flag_level,     [KW_OPTION_TEXT] = kw_flag_text,
        [KW_OPTION_LIST] = kw_flag_each,       [KW_OPTION_FUNCTIONS] = kw_flag_entry,
        [KW_OPTION_PATHS] = kw_flag_commas,    [KW_OPTION_THREADS] = read_threads,
        [KW_OPTION_SECONDS] = kw_flag_seconds, [KW_OPTION_WEIGHTS] = kw_flag_each,
    };
    return (kw_flag){.name = option->flag,
                     .placeholder = option->placeholder,
                     .read = readers[option->kind],
                     .offset = option->offset,
                     .help = option->help,
                     .joined = option->kind == KW_OPTION_LEVEL};
}

const kw_flag *kw_option_flags(kw_option_group group) {
    static KW_VEC(kw_flag) tables[KW_OPTION_GROUP_COUNT];
    if (!tables[group].count) {
        KW_EACH (option, &kw_options)
            if (option->flag && option->group == group)
                kw_vec_push(&tables[group], flag_of(option));
        kw_vec_push(&tables[group], (kw_flag){0});
    }
    return tables[group].items;
}
