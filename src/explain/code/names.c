#include "explain/code/names.h"

enum { HASH_DIGITS = 16 };

/* Rust's first scheme is C++'s, with a hash for its last part and these for what C++ cannot spell.
 */
static const struct {
    const char *spelled, *meant;
} escapes[] = {
    {"..", "::"},  {"::_$", "::$"}, {"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("},
    {"$RP$", ")"}, {"$RF$", "&"},   {"$BP$", "*"}, {"$SP$", "@"}, {"$C$", ","},
};

static const char *find_hash(const char *name) {
    for (const char *at = name; (at = strstr(at, "::h")); at++) {
        const char *digits = at + strlen("::h");
        if (strspn(digits, "0123456789abcdef") == HASH_DIGITS && strchr(" .", digits[HASH_DIGITS]))
            return at;
    }
    return NULL;
}

static void put_unescaped(kw_span *rest, kw_text *text) {
    for (size_t i = 0; i < KW_COUNT(escapes); i++) {
        if (!kw_span_skip(rest, escapes[i].spelled))
            continue;
        size_t size = strlen(escapes[i].meant), again = escapes[i].meant[size - 1] == '$';
        kw_text_append(text, escapes[i].meant, size - again);
        *rest = (kw_span){rest->data - again, rest->size + again};
        return;
    }
    char *end = NULL;
    unsigned long code = kw_span_starts_with(*rest, "$u") ? strtoul(rest->data + 2, &end, 16) : 0;
    bool is_code = code > 0 && code < 0x80 && *end == '$';
    size_t size = is_code ? (size_t)(end + 1 - rest->data) : 1;
    kw_text_repeat(text, is_code ? (char)code : *rest->data, 1);
    *rest = (kw_span){rest->data + size, rest->size - KW_MIN(size, rest->size)};
}

const char *kw_plain_name(const kw_binary *binary, const char *symbol, kw_arena *arena) {
    const char *name = binary->tools.llvm->demangle(symbol, arena), *hash = find_hash(name);
    if (!hash)
        return name;
    kw_text text = {0};
    name += strncmp(name, "_$", 2) == 0;
    for (kw_span rest = {name, hash - name}; rest.size;)
        put_unescaped(&rest, &text);
    name = kw_arena_string(arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return name;
}

bool kw_demangles_to(const kw_binary *binary, const char *symbol, const char *name) {
    if (!kw_is_among(symbol, "_Z* _R*"))
        return false;
    kw_arena arena = {0};
    const char *plain = kw_plain_name(binary, symbol, &arena);
    bool matches = false;
    for (const char *found = plain; *name && !matches && (found = strstr(found, name)); found++) {
        const char *after = found + strlen(name);
        matches = found <= plain + strcspn(plain, "(") &&
                  (found == plain || strchr(" :", found[-1])) &&
                  (strchr("(<[ ", *after) || strncmp(after, "::<", 3) == 0);
    }
    kw_arena_destroy(&arena);
    return matches;
}

static bool is_standard(const char *path) {
    static const char *const anywhere[] = {"/include/c++/", "/lib/gcc/",     "/lib/clang/",
                                           "/rustlib/src/", "/usr/include/", "/usr/src/rustc-"};
    for (size_t i = 0; i < KW_COUNT(anywhere); i++)
        if (strstr(path, anywhere[i]))
            return true;
    return kw_is_among(path, "/rustc/* /rust/deps/*");
}

const kw_origin *kw_own_frame(const kw_frames *frames) {
    const kw_origin *own = NULL;
    KW_EACH (frame, frames)
        own = !own && !is_standard(frame->path) ? frame : own;
    own = own ? own : frames->items;
    return frames->count && own->location.line ? own : NULL;
}
