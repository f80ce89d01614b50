#include "sim/views/json.h"

static void start_line(const kw_json *json) {
    kw_put_lines(json->page, "\n");
    kw_put_repeated(json->page, ' ', 2 * json->depth);
}

static void start_item(kw_json *json, const char *key) {
    if (json->has_items)
        kw_put(json->page, ",");
    if (json->depth)
        start_line(json);
    json->has_items = true;
    if (!key)
        return;
    kw_put(json->page, "\"");
    kw_put(json->page, key);
    kw_put(json->page, "\": ");
}

void kw_json_open(kw_json *json, const char *key, char bracket) {
    start_item(json, key);
    kw_put_repeated(json->page, bracket, 1);
    json->depth++;
    json->has_items = false;
}

void kw_json_close(kw_json *json, char bracket) {
    json->depth--;
    if (json->has_items)
        start_line(json);
    kw_put_repeated(json->page, bracket, 1);
    json->has_items = true;
}

void kw_json_count(kw_json *json, const char *key, uint64_t count) {
    start_item(json, key);
    kw_put_count(json->page, count);
}

void kw_json_real(kw_json *json, const char *key, double real) {
    start_item(json, key);
    kw_text *text = &json->page->text;
    size_t start = text->size;
    kw_text_printf(text, "%.17g", real);
    char *comma = strchr(text->data + start, ','); /* from the caller's locale */
    if (comma)
        *comma = '.';
}

void kw_json_bool(kw_json *json, const char *key, bool value) {
    start_item(json, key);
    kw_put(json->page, value ? "true" : "false");
}

/* The length of the UTF-8 character that starts the text, or 0 if none does. */
static size_t character_size(const unsigned char *text, size_t size) {
    unsigned char lead = text[0];
    size_t length = lead < 0x80 ? 1 : lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (length > size || lead > 0xF4)
        return 0;
    unsigned char low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned char high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xBF)
        if (text[i] < low || text[i] > high)
            return 0;
    return length;
}

void kw_json_string(kw_json *json, const char *key, kw_span text) {
    static const char *const escapes[] = {
        ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\"};
    start_item(json, key);
    kw_put(json->page, "\"");
    const unsigned char *bytes = (const unsigned char *)text.data;
    for (size_t i = 0, size; i < text.size; i += KW_MAX(size, 1)) {
        size = character_size(bytes + i, text.size - i);
        if (bytes[i] < KW_COUNT(escapes) && escapes[bytes[i]])
            kw_put(json->page, escapes[bytes[i]]);
        else if (bytes[i] < ' ')
            kw_text_printf(&json->page->text, "\\u%04x", bytes[i]);
        else
            kw_put_span(json->page, size ? (kw_span){text.data + i, size} : kw_span_of("\uFFFD"));
    }
    kw_put(json->page, "\"");
}
