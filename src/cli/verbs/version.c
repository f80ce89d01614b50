#include "cli/verbs.h"

#include "base/error.h"

#include <stdio.h>

kw_error *kw_verb_version(kw_invocation *invocation) {
    const kw_command command = {.usage = "kernwright version",
                                .description = "Prints Kernwright's version.",
                                .example = "kernwright version"};
    kw_operands operands;
    KW_TRY(kw_flags_parse(&command, invocation->argv, &invocation->arena, &operands));
    if (operands.count)
        return kw_error_create(KW_ERROR_USAGE, "version takes no '%s'", operands.items[0]);
    printf("kernwright %s\n", kw_version());
    return NULL;
}
