#include "base/printable.h"

#include <string.h>

/* Decodes one character of UTF-8 and gives its size. A byte that begins none stands for itself, as
 * it does to a terminal of 8 bits. */
static size_t decode(const unsigned char *bytes, size_t room, uint32_t *code) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t size = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;
    uint32_t value = *bytes & 0x7f >> size;
    bool valid = *bytes >= 0xc0 && *bytes < 0xf5 && size <= room;
    for (size_t i = 1; valid && i < size; i++) {
        valid = (bytes[i] & 0xc0) == 0x80;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    valid &= value >= least[size];
    *code = valid ? value : *bytes;
    return valid ? size : 1;
}

static bool is_control(uint32_t code) {
    return (code < ' ' && code != '\t' && code != '\n') || (code >= 0x7f && code < 0xa0) ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void kw_make_printable(char *text, size_t size) {
    for (size_t at = 0, step; at < size; at += step) {
        uint32_t code = (unsigned char)text[at];
        step = 1;
        if (code >= ' ' && code < 0x7f)
            continue;
        step = decode((unsigned char *)text + at, size - at, &code);
        bool ends_line = code == '\r' && at + 1 < size && text[at + 1] == '\n';
        if (is_control(code) && !ends_line)
            memset(text + at, '?', step);
    }
}
