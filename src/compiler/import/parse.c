/* Parses the source. MLIR's syntax changes with each release, and its parser knows only the latest,
 * so a refusal is reworded to name the operation, and what became of a spelling that is gone. */
#include "bridge/mlir.h"
#include "compiler/import/booleans.h"
#include "compiler/import/import.h"
#include "compiler/ir/inspect.h"
#include "compiler/ir/passes.h"
#include "compiler/weights/weights.h"

#include <ctype.h>

#define BYTECODE_MARK "ML\xEFR"

typedef struct change {
    const char *old, *now;
} change;

static const change renamed_operations[] = {
    {"func", "func.func"},
    {"builtin.func", "func.func"},
    {"constant", "arith.constant"},
    {"arith.maxf", "arith.maximumf or arith.maxnumf"},
    {"arith.minf", "arith.minimumf or arith.minnumf"},
    {"bufferization.to_memref", "bufferization.to_buffer"},
    {"linalg.elemwise_binary", "linalg.elementwise"},
    {"linalg.elemwise_unary", "linalg.elementwise"},
    {"linalg.init_tensor", "tensor.empty"},
    {"linalg.matmul_transpose_a", "linalg.matmul with indexing_maps"},
    {"linalg.matmul_transpose_b", "linalg.matmul with indexing_maps"},
    {"linalg.pad_tensor", "tensor.pad"},
    {"llvm.mlir.null", "llvm.mlir.zero"},
    {"math.abs", "math.absf"},
    {"scf.foreach_thread", "scf.forall"},
    {"tensor.pack", "linalg.pack"},
    {"tensor.unpack", "linalg.unpack"},
    {"vector.extractelement", "vector.extract"},
    {"vector.insertelement", "vector.insert"},
    {"vector.splat", "vector.broadcast"},
};

/* These are looked for at the place of the error. */
static const change changed_spellings[] = {
    {"!llvm.ptr<", "a pointer is now just !llvm.ptr"},
    {", offset:", "a layout is now strided<[...], offset: ...>"},
    {"dimLevelType", "an encoding now has a map"},
    {"lvlTypes", "an encoding now has a map"},
};

/* What the standard dialect held, with no prefix, went to these. */
static const char *const successor_dialects[] = {"arith", "memref", "cf", "func", "math"};

static bool exists(MlirContext context, kw_span name) {
    kw_span rest = name, dialect = {0};
    kw_span_next(&rest, '.', &dialect);
    return rest.size &&
           mlirContextGetOrLoadDialect(context, (MlirStringRef){dialect.data, dialect.size}).ptr &&
           mlirContextIsRegisteredOperation(context, (MlirStringRef){name.data, name.size});
}

static const char *successor_of(kw_unit *unit, kw_span name) {
    kw_span_skip(&name, "std.");
    for (size_t i = 0; i < KW_COUNT(renamed_operations); i++)
        if (kw_span_is(name, renamed_operations[i].old))
            return renamed_operations[i].now;
    for (size_t i = 0; i < KW_COUNT(successor_dialects); i++) {
        const char *candidate =
            kw_arena_format(&unit->arena, "%s.%.*s", successor_dialects[i], KW_SPAN_ARGS(name));
        if (exists(unit->context, kw_span_of(candidate)))
            return candidate;
    }
    return NULL;
}

static bool is_in_name(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '.';
}

/* Where an error is: its line, and the source before it. */
typedef struct place {
    kw_span line, before;
} place;

static place find_place(kw_span source, kw_location at) {
    place found = {{source.data}, {source.data}};
    while (at.line-- && kw_span_next(&source, '\n', &found.line))
        found.before.size =
            found.line.data - found.before.data + KW_MIN(at.column, found.line.size);
    return found;
}

/* Takes the last name off `text`. It is empty if there is none. */
static kw_span take_last_name(kw_span *text) {
    while (text->size && !is_in_name(text->data[text->size - 1]))
        text->size--;
    size_t end = text->size;
    while (text->size && is_in_name(text->data[text->size - 1]))
        text->size--;
    return (kw_span){text->data + text->size, end - text->size};
}

static kw_span last_operation(MlirContext context, kw_span text) {
    kw_span name;
    do
        name = take_last_name(&text);
    while (name.size && !exists(context, name));
    return name;
}

/* The name of the operation that the message says is unknown, if it says so. */
static kw_span unknown_operation(kw_span message, place at) {
    const char *named = kw_span_find(message, "custom op '");
    if (named &&
        (kw_span_find(message, "' is unknown") || kw_span_find(message, "' not found for"))) {
        named += strlen("custom op '");
        return (kw_span){named, strcspn(named, "'")};
    }
    /* In the generic form, the error stands just after the name. */
    at.before.size -= at.before.size > 0;
    return kw_span_find(message, "unregistered") && kw_span_find(message, "operation")
               ? take_last_name(&at.before)
               : (kw_span){0};
}

static void describe_unknown(kw_unit *unit, kw_span name, kw_text *text) {
    kw_span rest = name, dialect;
    kw_span_next(&rest, '.', &dialect);
    const char *successor = successor_of(unit, name);
    kw_text_printf(text, "MLIR 22 has no operation '%.*s'", KW_SPAN_ARGS(name));
    if (successor)
        kw_text_printf(text, "; it is now %s", successor);
    else if (kw_advice_on_generic_form(name))
        kw_text_printf(text, "; %s", kw_advice_on_generic_form(name));
    else if (rest.size &&
             !mlirContextGetOrLoadDialect(unit->context, (MlirStringRef){name.data, dialect.size})
                  .ptr)
        kw_text_put(text, "; only MLIR's own dialects can be compiled, so have your front end "
                          "lower to linalg or tosa");
}

static void describe_misspelling(kw_unit *unit, kw_span message, place at, kw_text *text) {
    bool in_alias = kw_span_starts_with(at.line, "#") || kw_span_starts_with(at.line, "!");
    kw_span operation = last_operation(unit->context, at.before);
    if (operation.size && !in_alias && kw_span_starts_with(message, "expected"))
        kw_text_printf(text, "in %.*s: ", KW_SPAN_ARGS(operation));
    kw_text_append(text, message.data, message.size);
    for (size_t i = 0; i < KW_COUNT(changed_spellings); i++) {
        if (kw_span_find(at.line, changed_spellings[i].old) && !kw_span_find(at.line, "strided<")) {
            kw_text_printf(text, "; in MLIR 22, %s", changed_spellings[i].now);
            break;
        }
    }
}

static bool could_be_mlir(kw_span source) {
    static const char *const signs[] = {"func.", "llvm.", "func @", "module"};
    for (size_t i = 0; i < KW_COUNT(signs); i++)
        if (kw_span_find(source, signs[i]))
            return true;
    return false;
}

static kw_error *parse_module(kw_unit *unit, kw_span source) {
    mlirContextSetAllowUnregisteredDialects(unit->context, kw_has_generic_forms(source));
    MlirStringRef bytes = {source.data, source.size};
    unit->module = kw_bridge_parse_unverified(unit->context, bytes, kw_ref(unit->name));
    return unit->module.ptr ? kw_verify_source(unit)
                            : kw_take_diagnostic(unit, "this is not valid MLIR");
}

/* After the mark comes the format's version, whose trailing zero bits count its further bytes, and
 * then the name of what wrote it. */
static kw_error *refuse_bytecode(const kw_unit *unit, kw_span source, const kw_error *cause) {
    kw_span_skip(&source, BYTECODE_MARK);
    size_t version = source.size ? 1 + __builtin_ctz((unsigned char)source.data[0] | 0x100) : 0;
    const char *name = source.data + KW_MIN(version, source.size);
    kw_span producer = {name, strnlen(name, KW_MIN(source.data + source.size - name, 80))};
    const char *way_out = kw_span_starts_with(producer, "StableHLO")
                              ? "give it to kernwright.jax.compile"
                              : "unless the file is damaged, have that tool write MLIR's text "
                                "instead, which changes less between versions";
    return kw_error_create_at(
        cause->kind, (kw_location){unit->name},
        "MLIR 22 cannot read this bytecode, which %.*s wrote: %.*s; %s",
        KW_SPAN_ARGS(producer.size ? producer : kw_span_of("an unnamed tool")),
        (int)strcspn(cause->message, "\n"), cause->message, way_out);
}

/* The reader insists on the alignment of constants, and copies all that it keeps. */
static kw_error *parse_bytecode(kw_unit *unit, kw_span source) {
    enum { ALIGNMENT = 4096 };
    char *copy = aligned_alloc(ALIGNMENT, kw_round_up(source.size + 1, ALIGNMENT));
    if (!copy)
        return kw_error_create(KW_ERROR_LIMIT, "out of memory reading the source");
    *(char *)mempcpy(copy, source.data, source.size) = '\0';
    kw_release_pages(source);
    source.data = copy;
    kw_error *error = parse_module(unit, source);
    if (error && !error->location.line)
        error = refuse_bytecode(unit, source, error);
    free(copy);
    return error;
}

static kw_error *parse(kw_unit *unit, kw_span source) {
    if (kw_span_starts_with(source, BYTECODE_MARK))
        return parse_bytecode(unit, source);
    if (kw_parse_around_literals(unit, source, parse_module))
        return NULL;
    kw_error *error = parse_module(unit, source);
    if (error && strstr(error->message, "hex data size is invalid")) {
        kw_error_destroy(error);
        source = kw_pack_boolean_text(source);
        error = parse_module(unit, source);
    }
    if (!error)
        return NULL;
    if (!could_be_mlir(source))
        return kw_error_create_at(error->kind, error->location,
                                  "this is neither MLIR nor LLVM IR, which clang makes of C with "
                                  "-S -emit-llvm; read as MLIR: %s",
                                  error->message);

    /* A loc(...) names lines of some other text. */
    bool is_here = error->location.file && strcmp(error->location.file, unit->name) == 0;
    place at = find_place(source, is_here ? error->location : (kw_location){0});
    kw_span message = kw_span_trim(kw_span_of(error->message));
    kw_span unknown = unknown_operation(message, at);
    kw_text text = {0};
    if (unknown.size)
        describe_unknown(unit, unknown, &text);
    else
        describe_misspelling(unit, message, at, &text);
    return kw_error_create_at(error->kind, error->location, "%s", kw_text_string(&text));
}

kw_error *kw_parse_source(kw_unit *unit, kw_span source) {
    KW_TRY(parse(unit, source));
    KW_TRY(kw_drop_private_attributes(unit));
    KW_TRY(kw_pack_boolean_resources(unit));
    return kw_extract_weights(unit);
}
