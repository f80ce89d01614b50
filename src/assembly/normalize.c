#include "assembly/normalize.h"

#include "base/error.h"
#include "base/memory.h"

#include <ctype.h>

enum { DEEPEST_EXPRESSION = 1000 };

/* LLVM recurses on each operator and bracket of an expression, with no limit but the stack. */
static bool is_too_deep(kw_span line) {
    size_t depth = 0;
    bool quoted = false;
    for (size_t i = 0; line.size > DEEPEST_EXPRESSION && i < line.size; i++) {
        char byte = line.data[i];
        i += quoted && byte == '\\';
        quoted ^= byte == '"';
        depth = byte == ',' || byte == ';'
                    ? 0
                    : depth + (!quoted && byte && strchr("([+-*/%~!&|^<>=", byte));
        if (depth > DEEPEST_EXPRESSION)
            return true;
    }
    return false;
}

/* Takes the first `count` bytes off `line`, and appends `instead`. */
static void replace(kw_span *line, size_t count, const char *instead, kw_text *text) {
    kw_text_put(text, instead);
    *line = (kw_span){line->data + count, line->size - count};
}

/* Moves what stands before `at` from `line` to `text`. */
static void copy_until(kw_span *line, const char *at, kw_text *text) {
    kw_text_append(text, line->data, at - line->data);
    replace(line, at - line->data, "", text);
}

/* Whether the last of these operands is "eax", "r8d" or "DWORD PTR ...". */
static bool has_doubleword_source(kw_span operands) {
    kw_span destination, source;
    if (!kw_span_next(&operands, ',', &destination) || !kw_span_next(&operands, '#', &source))
        return false;
    source = kw_span_trim(source);
    return kw_span_starts_with(source, "DWORD") || kw_span_starts_with(source, "e") ||
           (kw_span_starts_with(source, "r") && source.data[source.size - 1] == 'd');
}

/* LLVM reads a difference of labels, as in `movabs r11, OFFSET FLAT:a-.L6`, in AT&T syntax only. */
static bool put_label_difference(kw_span line, kw_text *text) {
    kw_span value, destination;
    if (!kw_span_next(&line, '#', &value) || !kw_span_find(value, "-.L"))
        return false;
    value = kw_span_trim(value);
    if (!kw_span_skip(&value, "movabs\t") || !kw_span_next(&value, ',', &destination) ||
        !(kw_span_skip(&value, " OFFSET FLAT:") || kw_span_skip(&value, " offset ")))
        return false;
    kw_text_printf(text, ".att_syntax; movabsq $%.*s, %%%.*s; .intel_syntax noprefix",
                   KW_SPAN_ARGS(value), KW_SPAN_ARGS(destination));
    return true;
}

/* GCC's Intel syntax is not quite LLVM's:
 *
 *     movsx rax, edx              movsxd rax, edx
 *     mov eax, OFFSET FLAT:name   mov eax, OFFSET name
 *     call [QWORD PTR 8[rax]]     call QWORD PTR 8[rax]
 */
static void put_intel_instruction(kw_span line, kw_text *text) {
    const char *at, *end;
    if (put_label_difference(line, text))
        return;
    if ((at = kw_span_find(line, "\tmovsx\t")) && has_doubleword_source(line)) {
        copy_until(&line, at, text);
        replace(&line, strlen("\tmovsx"), "\tmovsxd", text);
    }
    if ((at = kw_span_find(line, "OFFSET FLAT:"))) {
        copy_until(&line, at, text);
        replace(&line, strlen("OFFSET FLAT:"), "OFFSET ", text);
    }
    if ((at = kw_span_find(line, "\t[QWORD PTR ")) && (end = kw_span_find(line, "]]")) &&
        end > at) {
        copy_until(&line, at, text);
        replace(&line, strlen("\t["), "\t", text);
        copy_until(&line, end, text);
        replace(&line, strlen("]"), "", text);
    }
    kw_text_append(text, line.data, line.size);
}

static void put_line(kw_span line, bool *is_intel, kw_text *text) {
    kw_span statement = kw_span_trim(line);
    /* On AArch64 this marks a call for the linker, and LLVM takes it for an instruction. */
    if (kw_span_starts_with(statement, ".tlsdesccall"))
        return;
    *is_intel |= kw_span_starts_with(statement, ".intel_syntax");
    if (*is_intel && statement.size && isalpha((unsigned char)*statement.data))
        put_intel_instruction(line, text);
    else
        kw_text_append(text, line.data, line.size);
}

kw_error *kw_assembly_normalize(kw_source source, kw_text *text) {
    kw_location at = {source.name};
    if (source.bytes.size > KW_MAX_ASSEMBLY_SIZE)
        return kw_error_create_at(KW_ERROR_LIMIT, at,
                                  "the assembly is larger than the limit of %d MiB",
                                  KW_MAX_ASSEMBLY_SIZE >> 20);
    if (!kw_is_text(source.bytes))
        return kw_error_create_at(KW_ERROR_INPUT, at, "this is not UTF-8 text");
    text->size = 0;
    kw_text_reserve(text, source.bytes.size + 1);
    bool is_intel = false;
    for (kw_span rest = kw_span_without_bom(source.bytes), line; kw_span_next_line(&rest, &line);) {
        at.line++;
        if (is_too_deep(line))
            return kw_error_create_at(
                KW_ERROR_LIMIT, at, "an expression is limited to %d operators", DEEPEST_EXPRESSION);
        put_line(line, &is_intel, text);
        kw_text_put(text, "\n");
    }
    kw_text_put(text, "");
    return NULL;
}
