/* The caller's own passes, and a listing of what each pass did. */
#ifndef KW_COMPILER_LOWER_USER_PASSES_H
#define KW_COMPILER_LOWER_USER_PASSES_H

#include "compiler/unit.h"

/* `--passes` holds pipelines with `;` between them. One that starts with `STAGE:` runs once the
 * lowering has reached that stage; any other runs on the source, which is the stage "input". */
kw_error *kw_run_user_passes(kw_unit *unit, const char *stage);

/* From now on, appends the module to `listing` after each step or pass that changes it. */
void kw_list_passes(kw_unit *unit, kw_text *listing);

/* Adds the last of those modules to an error, since a failed job gives no output. */
kw_error *kw_with_last_listed(kw_error *error);

#endif
