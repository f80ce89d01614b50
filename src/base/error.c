#include "base/error.h"

#include "base/memory.h"
#include "base/printable.h"
#include "base/text.h"

#include <errno.h>

/* An error is one allocation: the struct, the file's name, then the report, whose tail is the
 * message. */
KW_PRINTF(4, 0)
static kw_error *create(kw_error_kind kind, kw_location at, const char *cause, const char *format,
                        va_list arguments) {
    kw_text block = {0};
    kw_text_repeat(&block, 0, sizeof(kw_error));
    if (at.file)
        kw_text_append(&block, at.file, strlen(at.file) + 1);

    size_t report = block.size;
    if (at.file) {
        kw_text_put(&block, at.file);
        if (at.line)
            kw_text_printf(&block, ":%u", at.line);
        if (at.line && at.column)
            kw_text_printf(&block, ":%u", at.column);
        kw_text_put(&block, ": ");
    }
    kw_text_put(&block, "error: ");

    size_t message = block.size;
    kw_text_vprintf(&block, format, arguments);
    if (cause)
        kw_text_printf(&block, ": %s", cause);
    kw_make_printable(block.data + report, block.size - report);

    kw_error *error = (kw_error *)block.data;
    at.file = at.file ? (const char *)(error + 1) : NULL;
    *error = (kw_error){kind, at, block.data + message, block.data + report};
    return error;
}

kw_error *kw_error_create(kw_error_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kw_error *error = create(kind, (kw_location){0}, NULL, format, arguments);
    va_end(arguments);
    return error;
}

kw_error *kw_error_create_at(kw_error_kind kind, kw_location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kw_error *error = create(kind, location, NULL, format, arguments);
    va_end(arguments);
    return error;
}

kw_error *kw_error_from_errno(const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    kw_error *error = create(KW_ERROR_SYSTEM, (kw_location){0}, cause, format, arguments);
    va_end(arguments);
    return error;
}

kw_error *kw_error_locate(kw_error *error, kw_location location) {
    if (!error || error->location.file)
        return error;
    kw_error *located = kw_error_create_at(error->kind, location, "%s", error->message);
    kw_error_destroy(error);
    return located;
}

void kw_error_destroy(kw_error *error) {
    free(error);
}
