/* `kernwright cache`: shows or empties the cache. */
#include "cli/verbs.h"

#include "base/error.h"
#include "cli/output.h"

#include <kernwright/cache.h>

#include <inttypes.h>
#include <string.h>

static kw_error *show(bool json) {
    const double mebibyte = 1 << 20;
    kw_cache_info info;
    KW_TRY(kw_cache_describe(&info));
    if (json) {
        kw_json_print(json_pack("{so sI sI sI so}", "folder", kw_json_text(info.folder), "entries",
                                (json_int_t)info.entries, "bytes", (json_int_t)info.bytes, "limit",
                                (json_int_t)info.limit, "problem", kw_json_text(info.problem)));
    } else {
        printf("folder   %s\nentries  %" PRIu64 "\nsize     %.1f MiB\nlimit    %.1f MiB\n",
               info.folder ? info.folder : "none", info.entries, (double)info.bytes / mebibyte,
               (double)info.limit / mebibyte);
        if (info.problem)
            printf("problem  %s, so nothing is stored\n", info.problem);
    }
    free(info.folder);
    return NULL;
}

kw_error *kw_verb_cache(kw_invocation *invocation) {
    static const kw_flag flags[] = {{"json", NULL, kw_flag_switch, 0, "info: print JSON"}, {0}};
    bool json = false;
    const kw_command command = {
        "kernwright cache info | clear",
        "`info` shows the folder and size of the cache of compiled kernels, and `clear` empties "
        "it.\n"
        "KERNWRIGHT_CACHE names the folder, and KERNWRIGHT_CACHE_LIMIT its size, such as 500M.",
        "kernwright cache info\nkernwright cache clear",
        (kw_flag_group[]){{"Flags", flags, &json}, {0}}};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    const char *action = operands.count == 1 ? operands.items[0] : "";
    if (strcmp(action, "info") == 0)
        return show(json);
    if (strcmp(action, "clear") == 0)
        return kw_cache_clear();
    return kw_error_create(KW_ERROR_USAGE, "cache takes one word: info or clear");
}
