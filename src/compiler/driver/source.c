#include "compiler/driver/source.h"

enum { DEEPEST_NESTING = 1000 };

static const char *const binary_marks[] = {"BC\xC0\xDE", "\xDE\xC0\x17\x0B", "ML\xEFR", NULL};

static bool starts_with_any(kw_span text, const char *const *prefixes) {
    while (*prefixes && !kw_span_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

kw_span kw_tidy_source(kw_span source) {
    source = kw_span_without_bom(source);
    if (starts_with_any(source, binary_marks) || memchr(source.data, '\n', source.size) ||
        !memchr(source.data, '\r', source.size))
        return source;
    kw_text text = {0};
    for (kw_span line; kw_span_next_line(&source, &line);) {
        kw_text_append(&text, line.data, line.size);
        kw_text_put(&text, "\n");
    }
    return kw_text_span(&text);
}

/* For text, the first line that only one of the languages could have decides. */
bool kw_is_llvm_ir(kw_span source) {
    static const char *const llvm[] = {";",
                                       "@",
                                       "$",
                                       "define ",
                                       "declare ",
                                       "target ",
                                       "source_filename",
                                       "module asm",
                                       "attributes #",
                                       NULL};
    static const char *const mlir[] = {"//", "#", "\"", "module", "func.", "llvm.", NULL};
    if (starts_with_any(source, binary_marks))
        return !kw_span_starts_with(source, "ML");
    for (kw_span line; kw_span_next(&source, '\n', &line);) {
        if (starts_with_any(kw_span_trim(line), llvm))
            return true;
        if (starts_with_any(kw_span_trim(line), mlir))
            return false;
    }
    return false;
}

/* The quote that ends the string at `open`, or NULL. Constants are long, and full of escapes. */
static const char *end_of_string(const char *open, const char *end) {
    for (const char *quote = open; (quote = memchr(quote + 1, '"', end - quote - 1));) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote;
    }
    return NULL;
}

/* Follows the brackets of one line, which has a newline or a NUL after its end. */
static bool stays_shallow(kw_span line, int *depth) {
    const char *next = line.data, *end = next + line.size;
    for (; (next += strcspn(next, "([{}])\"/;\n")) < end; next++) {
        if (*next == ';' || (next[0] == '/' && next[1] == '/') ||
            (*next == '"' && !(next = end_of_string(next, end))))
            break;
        *depth += (*next == '(' || *next == '[' || *next == '{') -
                  (*next == ')' || *next == ']' || *next == '}');
        if (*depth > DEEPEST_NESTING)
            return false;
    }
    return true;
}

/* A model opens with its version, which is field 1, and then has another of its own fields. */
static bool is_onnx(kw_span source) {
    return source.size > 2 && source.data[0] == 1 << 3 && (unsigned char)source.data[1] < ' ' &&
           source.data[2] && strchr("\x12\x1A\x22\x28\x32\x3A\x42", source.data[2]);
}

static bool is_safetensors(kw_span source) {
    return source.size > 9 && memcmp(source.data + 4, "\0\0\0\0{", 5) == 0;
}

kw_error *kw_screen_source(const kw_unit *unit, kw_span source) {
    if (starts_with_any(source, binary_marks))
        return NULL;
    if (starts_with_any(source, (const char *[]){"\xFF\xFE", "\xFE\xFF", NULL}))
        return kw_error_create(KW_ERROR_INPUT, "the source is in UTF-16; save it as UTF-8");
    if (is_onnx(source))
        return kw_error_create(
            KW_ERROR_INPUT,
            "this is an ONNX model; make MLIR and weights of it with `python -m "
            "kernwright.onnx %s`, then run the .mlir file with --weights and the "
            ".safetensors file",
            *unit->name == '<' ? "model.onnx" : unit->name);
    if (is_safetensors(source))
        return kw_error_create(KW_ERROR_INPUT, "these are weights, with no program; give them with "
                                               "--weights, beside the model's MLIR");
    kw_location at = {unit->name, 1};
    int depth = 0;
    for (kw_span line; kw_span_next(&source, '\n', &line); at.line++)
        if (!stays_shallow(line, &depth))
            return kw_error_create_at(KW_ERROR_LIMIT, at,
                                      "brackets nest deeper than the limit of %d", DEEPEST_NESTING);
    return NULL;
}
