/* Text from a source, made safe to show. A terminal takes control characters as commands. */
#ifndef KW_BASE_PRINTABLE_H
#define KW_BASE_PRINTABLE_H

#include <kernwright/api.h>

/* Overwrites with `?` each control character but tabs and line ends, and each of Unicode's
 * bidirectional overrides. Safe in a signal handler. */
void kw_make_printable(char *text, size_t size);

#endif
