/* Patterns over LLVM's names for opcodes, in which the model's tables are written.
 *
 *     "{ADD,SUB}#r[ri]* NEG#r"
 *
 * A space separates alternatives, and so does a comma within braces, which do not nest. `*` is any
 * text, `?` any character, `#` any run of digits, even none, and `[ri]` one of those characters. */
#ifndef KW_HARDWARE_TABLES_PATTERN_H
#define KW_HARDWARE_TABLES_PATTERN_H

#include <stdbool.h>

bool kw_pattern_matches(const char *pattern, const char *name);

/* Whether its brackets pair. Only such a pattern may be matched. */
bool kw_pattern_is_sound(const char *pattern);

#endif
