/* A line of source, as a report quotes it. */
#ifndef KW_FORMAT_EXCERPT_H
#define KW_FORMAT_EXCERPT_H

#include "base/arena.h"
#include "base/text.h"

/* At most `widest` bytes of the line, and then "...". A constant's bytes, which MLIR writes as a
 * string of hexadecimal digits, are left out. */
static inline char *kw_excerpt(kw_span line, size_t widest, kw_arena *arena) {
    kw_text text = {0};
    line.size -= line.size && line.data[line.size - 1] == '\r';
    for (size_t i = 0; i < line.size && text.size <= widest; i++) {
        kw_span rest = {line.data + i, line.size - i};
        if (!kw_span_skip(&rest, "\"0x")) {
            kw_text_append(&text, line.data + i, 1);
            continue;
        }
        const char *end = memchr(rest.data, '"', rest.size);
        i = end ? (size_t)(end - line.data) : line.size;
        kw_text_put(&text, "...");
    }
    size_t size = KW_MIN(text.size, widest);
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    char *excerpt = kw_arena_format(arena, "%.*s%s", (int)size, kw_text_string(&text),
                                    size < text.size ? "..." : "");
    kw_text_destroy(&text);
    return excerpt;
}

#endif
