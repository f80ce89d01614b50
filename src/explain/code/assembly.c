/* A compiler's own debugging directives are read here and kept from LLVM, for two reasons: LLVM
 * refuses some of GCC's, and only without them does it record each instruction's line in the
 * assembly. Every line keeps its number throughout. */
#include "explain/code/assembly.h"

#include "assembly/normalize.h"
#include "assembly/trial_parse.h"
#include "base/error.h"
#include "explain/code/isa.h"

#include <ctype.h>

/* Faults in values show only once all lines parse. */
enum { MOST_ROUNDS = 3, MOST_FILES = 1 << 16, MOST_SET_ASIDE = 1000 };

typedef struct reader {
    kw_source source;
    kw_arena *arena;
    kw_assembly *assembly;

    KW_VEC(kw_origin) files; /* by their number in .file */
    const char *folder;      /* in which the compiler ran */
    kw_origin origin;
    bool in_debug_section;
    size_t set_aside_count;

    kw_tools tools;
    kw_source round; /* what the assembler gets this time */
    kw_error *error; /* the first of this round */
    bool hopeless;   /* setting lines aside will not do */
} reader;

static size_t labels_size(kw_span line) {
    size_t size = 0;
    for (size_t i = 0; i < line.size; i++) {
        unsigned char byte = line.data[i];
        if (byte == ':' && i > size)
            size = i + 1;
        else if (isspace(byte) ? i > size && !isspace((unsigned char)line.data[i - 1])
                               : !isalnum(byte) && !strchr("_.$", byte))
            break;
    }
    return size;
}

static kw_span statement_of(kw_span line) {
    size_t labels = labels_size(line);
    return kw_span_trim((kw_span){line.data + labels, line.size - labels});
}

static bool is_instruction(kw_span statement) {
    return statement.size && isalpha((unsigned char)*statement.data);
}

kw_span kw_assembly_opening(kw_span text) {
    enum { INSTRUCTIONS = 64 };
    kw_span rest = text, line;
    for (size_t count = 0; count < INSTRUCTIONS && kw_span_next_line(&rest, &line);)
        count += is_instruction(statement_of(line));
    return (kw_span){text.data, text.size - rest.size};
}

/* Takes the next string in quotes. Compilers write a byte that is not ASCII in octal. */
static const char *take_string(const char **text, kw_arena *arena) {
    const char *at = strchr(*text, '"');
    if (!at)
        return NULL;
    char *string = kw_arena_alloc(arena, strlen(at), 1), *end = string;
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            *end++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            at += *at == '\\' && at[1];
            *end++ = *at;
        }
    }
    *text = at + (*at != '\0');
    return string;
}

/* .file 1 "a.c", or .file 0 "/folder" "a.c" */
static void read_file(reader *r, const char *operands) {
    char *rest;
    unsigned long number = strtoul(operands, &rest, 10);
    const char *at = rest, *first = take_string(&at, r->arena);
    const char *second = take_string(&at, r->arena), *name = second ? second : first;
    if (rest == operands || !name || number >= MOST_FILES)
        return;
    const char *folder = second ? first : r->folder;
    if (number == 0)
        r->folder = folder;
    while (r->files.count <= number)
        kw_vec_push(&r->files, (kw_origin){0});
    bool rooted = name[0] == '/' || !folder;
    r->files.items[number] =
        (kw_origin){"", {name}, rooted ? name : kw_arena_format(r->arena, "%s/%s", folder, name)};
}

/* .loc 1 12 5 ... */
static void read_place(reader *r, const char *operands) {
    char *rest;
    unsigned long file = strtoul(operands, &rest, 10), line = strtoul(rest, NULL, 10);
    r->origin = file < r->files.count ? r->files.items[file] : (kw_origin){0};
    r->origin.location.line = r->origin.location.file ? line : 0;
}

/* Tells whether the assembler is to see it. */
static bool read_directive(reader *r, kw_span statement) {
    char *name = kw_arena_string(r->arena, statement), *operands = name + strcspn(name, " \t");
    if (*operands)
        *operands++ = '\0';
    if (kw_is_among(name, ".section .text .data .bss .previous"))
        r->in_debug_section = strstr(operands, ".debug_");
    if (strcmp(name, ".file") == 0)
        read_file(r, operands);
    if (strcmp(name, ".loc") == 0)
        read_place(r, operands);
    /* RISC-V's attributes name versions of extensions, and LLVM takes only the latest. */
    return !kw_is_among(name, ".file .loc .loc_* .cfi_* .attribute");
}

static void read_marker(reader *r, kw_span line, uint32_t number) {
    const char *marker = memmem(line.data, line.size, "LLVM-MCA-", strlen("LLVM-MCA-"));
    kw_span rest = marker ? (kw_span){marker, line.data + line.size - marker} : (kw_span){0};
    bool begins = kw_span_skip(&rest, "LLVM-MCA-BEGIN");
    if (!begins && !kw_span_skip(&rest, "LLVM-MCA-END"))
        return;
    const char *name = kw_arena_string(r->arena, kw_span_trim(rest));
    if (begins)
        kw_vec_push(&r->assembly->regions, (kw_marked_lines){name, number, UINT32_MAX});
    for (size_t i = r->assembly->regions.count; !begins && i-- > 0;) {
        kw_marked_lines *region = &r->assembly->regions.items[i];
        if (region->last == UINT32_MAX && (!*name || strcmp(name, region->name) == 0)) {
            region->last = number;
            break;
        }
    }
}

static void read_line(reader *r, kw_span line) {
    read_marker(r, line, r->assembly->lines.count + 1);
    kw_span statement = statement_of(line);
    bool kept = true;
    if (kw_span_starts_with(statement, "."))
        kept = read_directive(r, statement);
    else if (kw_span_starts_with(statement, "#"))
        kept = false; /* `# 5 "a.c"` would renumber the lines */
    else
        r->assembly->instruction_count += is_instruction(statement);
    if (!kept || r->in_debug_section)
        line.size = r->in_debug_section ? 0 : labels_size(line);
    kw_vec_push(&r->assembly->lines, (kw_assembly_line){line, r->origin});
}

static void set_aside(reader *r, kw_assembly_line *line, const char *message) {
    kw_span labels = {line->text.data, labels_size(line->text)};
    bool is_directive = kw_span_starts_with(statement_of(line->text), ".");
    if (line->fault || line->doubt)
        return;
    *(is_directive ? &line->doubt : &line->fault) = kw_arena_string(r->arena, kw_span_of(message));
    r->assembly->fault_count += !is_directive;
    r->hopeless |= ++r->set_aside_count > MOST_SET_ASIDE;
    line->text = is_directive
                     ? labels
                     : kw_span_of(kw_arena_format(r->arena, "%.*s nop", KW_SPAN_ARGS(labels)));
}

static void on_message(void *context, kw_mc_severity severity, kw_location location,
                       const char *message) {
    reader *r = context;
    if (severity != KW_MC_ERROR)
        return;
    bool ours = strcmp(location.file, r->source.name) == 0 && location.line &&
                location.line <= r->assembly->lines.count;
    if (ours)
        set_aside(r, &r->assembly->lines.items[location.line - 1], message);
    r->hopeless |= !ours;
    if (!r->error)
        r->error = kw_error_create_at(
            KW_ERROR_INPUT, (kw_location){r->source.name, ours ? location.line : 0}, "%s", message);
}

static kw_error *assemble(reader *r) {
    kw_trial_parse trial = {KW_TRIAL_ASSEMBLE, *r->tools.spec, .input = r->round.bytes};
    KW_TRY(kw_trial_parse_assembly(&trial, r->round.name));
    kw_mc_visitor visitor = {.on_message = on_message, .context = r};
    return r->tools.llvm->assemble(r->tools.cpu, r->round, &visitor, &r->assembly->object);
}

static kw_error *run_round(reader *r, const char *preamble) {
    kw_text text = {0};
    if (preamble)
        kw_text_printf(&text, "%s; ", preamble);
    KW_EACH (line, &r->assembly->lines) {
        kw_text_append(&text, line->text.data, line->text.size);
        kw_text_put(&text, "\n");
    }
    r->assembly->object.size = 0;
    r->error = NULL;
    r->round = (kw_source){r->source.name, kw_text_span(&text)};
    kw_error *fatal = assemble(r);
    kw_text_destroy(&text);
    if (!fatal)
        return r->error;
    r->hopeless = true;
    kw_error_destroy(r->error);
    return kw_error_locate(fatal, (kw_location){r->source.name});
}

kw_error *kw_assemble(kw_source source, const char *preamble, kw_tools tools, kw_arena *arena,
                      kw_assembly *assembly) {
    *assembly = (kw_assembly){0};
    KW_TRY(kw_assembly_normalize(source, &assembly->text));
    reader r = {source, arena, assembly, .tools = tools};
    for (kw_span rest = kw_text_span(&assembly->text), line; kw_span_next_line(&rest, &line);)
        read_line(&r, line);
    kw_vec_destroy(&r.files);

    for (int round = 1;; round++) {
        kw_error *error = run_round(&r, preamble);
        if (!error || r.hopeless || round == MOST_ROUNDS ||
            2 * assembly->fault_count > assembly->instruction_count)
            return error;
        kw_error_destroy(error);
    }
}

void kw_assembly_destroy(kw_assembly *assembly) {
    kw_vec_destroy(&assembly->lines);
    kw_vec_destroy(&assembly->regions);
    kw_text_destroy(&assembly->text);
    kw_text_destroy(&assembly->object);
}
