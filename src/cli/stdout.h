#ifndef KW_CLI_STDOUT_H
#define KW_CLI_STDOUT_H

#include "base/error.h"
#include "base/printable.h"
#include "base/text.h"

#include <stdio.h>

/* fprintf, for what holds names or text from a source. */
KW_PRINTF(2, 3) static inline void kw_print_safely(FILE *stream, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_make_printable(text.data, text.size);
    fputs(text.data, stream);
    kw_text_destroy(&text);
}

/* An error unless all that was printed so far has been written. */
static inline kw_error *kw_flush_stdout(void) {
    return fflush(stdout) == 0 && !ferror(stdout)
               ? NULL
               : kw_error_from_errno("cannot write to standard output");
}

#endif
