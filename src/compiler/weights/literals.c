/* MLIR's parser copies a long literal several times, and takes some fifty bytes for each decimal
 * number. So it is given the text with resources in their place, which tells their types, and their
 * elements are then read here. Whatever this cannot read goes back in for a second parse. */
#include "compiler/weights/weights.h"

#include "bridge/mlir.h"
#include "compiler/answer.h"
#include "compiler/ir/passes.h"
#include "compiler/weights/numbers.h"
#include "format/interpretation.h"

#include <ctype.h>

enum { ALIGNMENT_DIGITS = 8 /* with which a resource's data starts */ };

typedef struct literal {
    kw_span whole; /* what is replaced */
    kw_span text;  /* hex digits, or lists */
    const char *name, *replacement;
    bool in_hex, is_resource;
    bool stays;
    MlirAttribute read; /* the resource that stood for it, once its elements are read */
    kw_slot slot;
    char *elements;
} literal;

typedef KW_VEC(literal) literals;

/* The closing quote, or the end. */
static const char *end_of_string(const char *open, const char *end) {
    const char *quote = memchr(open + 1, '"', end - open - 1);
    if (!quote || quote[-1] != '\\')
        return quote ? quote : end;
    for (quote = open + 1; quote < end && *quote != '"'; quote++)
        quote += *quote == '\\' && quote + 1 < end;
    return quote;
}

/* `at` is just after "dense<". */
static literal read_dense(kw_arena *arena, const char *at, const char *end, size_t number) {
    const char *close = memchr(at, '>', end - at), *start = at - strlen("dense<");
    if (!close)
        return (literal){0};
    literal found = {{start, close + 1 - start}, {at, close - at}};
    found.in_hex = close[-1] == '"' && kw_span_skip(&found.text, "\"0x");
    found.text.size -= found.in_hex;
    if (!found.in_hex && *at != '[')
        return (literal){0};
    found.name = kw_arena_format(arena, "kw.literal.%zu", number);
    found.replacement = kw_arena_format(arena, "dense_resource<%s>", found.name);
    return found;
}

/* The string from `open` to `close` follows a resource's name and a colon. */
static literal read_blob(kw_arena *arena, const char *source, const char *open, const char *close) {
    kw_span digits = {open, close - open}, before = kw_span_trim((kw_span){source, open - source});
    if (!kw_span_skip(&digits, "\"0x") || digits.size < ALIGNMENT_DIGITS ||
        before.data[before.size - 1] != ':')
        return (literal){0};
    before = kw_span_trim((kw_span){before.data, before.size - 1});
    const char *last = before.data + before.size, *first = last;
    while (!isspace((unsigned char)first[-1]) && first[-1] != '{' && first[-1] != ',')
        first--;
    bool is_quoted = last - first > 1 && *first == '"';
    digits = (kw_span){digits.data + ALIGNMENT_DIGITS, digits.size - ALIGNMENT_DIGITS};
    return (literal){
        digits,
        digits,
        kw_arena_string(arena, (kw_span){first + is_quoted, last - first - 2 * is_quoted}),
        "",
        .in_hex = true,
        .is_resource = true};
}

static literals find_literals(kw_arena *arena, kw_span source) {
    literals all = {0};
    bool in_metadata = false;
    const char *end = source.data + source.size;
    for (const char *at = source.data; at < end && (at += strcspn(at, "\"/d{")) < end; at++) {
        kw_span rest = {at, end - at};
        literal found = {0};
        if (*at == '"') {
            at = end_of_string(at, end);
            found = in_metadata ? read_blob(arena, source.data, rest.data, at) : found;
        } else if (kw_span_starts_with(rest, "//")) {
            at = strchrnul(at, '\n');
        } else if (kw_span_starts_with(rest, "dense<")) {
            found = read_dense(arena, at + strlen("dense<"), end, all.count);
            at += found.whole.size ? found.whole.size - 1 : 0;
        }
        in_metadata |= kw_span_starts_with(rest, "{-#");
        if (found.text.size >= 2 * (size_t)KW_SMALLEST_WEIGHT)
            kw_vec_push(&all, found);
    }
    return all;
}

/* All else stays on its line. */
static kw_text replace_literals(kw_span source, const literals *all) {
    kw_text text = {0};
    const char *next = source.data;
    KW_EACH (each, all) {
        if (each->stays)
            continue;
        kw_text_append(&text, next, each->whole.data - next);
        kw_text_put(&text, each->replacement);
        next = each->whole.data + each->whole.size;
        for (const char *at = each->whole.data; !each->in_hex && (at = memchr(at, '\n', next - at));
             at++)
            kw_text_put(&text, "\n");
    }
    kw_text_append(&text, next, source.data + source.size - next);
    return text;
}

static literal *literal_of(const literals *all, MlirOperation holder) {
    MlirAttribute value = kw_attribute(holder, kw_constant_holder(holder));
    if (!mlirAttributeIsADenseResourceElements(value))
        return NULL;
    kw_span name = kw_span_of_ref(kw_bridge_resource_name(value));
    KW_EACH (each, all)
        if (!each->stays && kw_span_is(name, each->name))
            return each;
    return NULL;
}

/* An i1 may take a byte, or outside a resource also a bit. */
static bool read_elements(literal *l, MlirType type) {
    size_t size = l->slot.size, given = l->text.size / 2;
    bool in_bits = l->slot.bits == 1 && !l->is_resource && given == (size + 7) / 8;
    if (!size || (l->in_hex ? l->text.size % 2 || (given != size && !in_bits)
                            : size / ((l->slot.bits + 7) / 8) > l->text.size))
        return false;
    l->elements = kw_realloc(l->elements, size, 1);
    if (!l->in_hex)
        return kw_read_lists(l->text, &l->slot, kw_element_of(type), l->elements);
    bool read = kw_read_hex(l->text.data, given, l->elements);
    if (in_bits)
        kw_unpack_bits(l->elements, size);
    return read;
}

/* False if more of them must stay in the text. */
static bool read_literals(kw_unit *unit, const kw_op_list *holders, const literals *all) {
    bool whole = true;
    KW_EACH (each, all)
        each->read = (MlirAttribute){0};
    KW_EACH (op, holders) {
        literal *l = literal_of(all, *op);
        MlirAttribute value = kw_attribute(*op, kw_constant_holder(*op));
        if (!l || l->read.ptr == value.ptr)
            continue;
        MlirType type = mlirAttributeGetType(value);
        l->stays = l->read.ptr ||
                   !kw_describe_slot(&unit->arena, type, kw_op_location(*op), &l->slot) ||
                   !read_elements(l, type);
        l->read = value;
        whole &= !l->stays;
    }
    KW_EACH (each, all) {
        whole &= each->stays || each->read.ptr;
        each->stays |= !each->read.ptr;
    }
    return whole;
}

static void embed_literals(kw_unit *unit, const kw_op_list *holders, const literals *all) {
    KW_EACH (l, all) {
        if (l->stays)
            continue;
        kw_release_pages(l->text);
        const kw_weight_record *record =
            kw_embed_elements(unit, mlirAttributeGetType(l->read), l->slot, l->elements);
        if (record->elements != l->elements)
            free(l->elements);
        /* Some other attribute may name the same literal. */
        kw_bridge_fill_resource(l->read, (MlirStringRef){record->elements, l->slot.size});
        l->read = record->resource;
    }
    KW_EACH (op, holders) {
        const literal *l = literal_of(all, *op);
        if (l)
            kw_set_attribute(*op, kw_constant_holder(*op), l->read);
    }
}

static bool wants_weights(const kw_unit *unit) {
    return !kw_stops_at(unit, "input") && !kw_stops_at(unit, KW_INTERPRET_STAGE) &&
           !kw_stops_at(unit, KW_ENTRIES_STAGE);
}

bool kw_parse_around_literals(kw_unit *unit, kw_span source,
                              kw_error *(*parse)(kw_unit *unit, kw_span text)) {
    enum { FEWEST_CHARACTERS = 2 * KW_FEWEST_WEIGHT_BYTES };
    if (source.size < FEWEST_CHARACTERS || !wants_weights(unit))
        return false;
    literals all = find_literals(&unit->arena, source);
    size_t total = 0;
    KW_EACH (each, &all)
        total += each->text.size;
    for (int round = 0; round < 2 && total >= FEWEST_CHARACTERS; round++) {
        kw_text text = replace_literals(source, &all);
        bool parsed = !parse(unit, kw_text_span(&text));
        kw_text_destroy(&text);
        kw_op_list holders = parsed ? kw_collect_holders(unit->module) : (kw_op_list){0};
        kw_set_activity("reading the weights");
        if (parsed && read_literals(unit, &holders, &all)) {
            embed_literals(unit, &holders, &all);
            return true;
        }
        kw_open_context(unit); /* the old one would rename the resources that it has seen */
        if (!parsed)
            break;
    }
    KW_EACH (each, &all)
        free(each->elements);
    return false;
}
