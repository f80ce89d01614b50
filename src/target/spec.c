#include "target/spec.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/text.h"

#include <ctype.h>

typedef enum value_type { TEXT, LIST, COUNT, SWITCH, ANY } value_type;

static const char *const wanted[] = {
    [TEXT] = "a string",        [LIST] = "a list of strings", [COUNT] = "a whole number",
    [SWITCH] = "true or false", [ANY] = "UTF-8 text or JSON",
};

/* In the order in which they are written. */
static const struct key {
    const char *name;
    value_type type;
} keys[] = {
    {"mtriple", TEXT},
    {"mcpu", TEXT},
    {"mattr", LIST},
    {"mabi", TEXT},
    {"mfloat-abi", TEXT},
    {"cl-opt", LIST},
    {"num-cores", COUNT},
    {"opt-level", COUNT},
    {"vector-width", COUNT},
    {"fast-math", SWITCH},
    /* The rest are kept for the caller, and mean nothing to us. */
    {"fast-math-nnan", SWITCH},
    {"fast-math-ninf", SWITCH},
    {"fast-math-nsz", SWITCH},
    {"fast-math-arcp", SWITCH},
    {"fast-math-contract", SWITCH},
    {"fast-math-reassoc", SWITCH},
    {"keys", LIST},
    {"libs", LIST},
    {"device", TEXT},
    {"model", TEXT},
    {"tag", TEXT},
    {"jit", TEXT},
    {"target_device_type", COUNT},
    {"from_device", COUNT},
    {"host", ANY},
};

#define BAD_SPEC(...) kw_error_create(KW_ERROR_INPUT, __VA_ARGS__)

static kw_error *find_key(const char *name, const struct key **key) {
    kw_suggestion suggestion = {name};
    for (*key = keys; *key < keys + KW_COUNT(keys); ++*key)
        if (strcmp(name, (*key)->name) == 0)
            return NULL;
    for (size_t i = 0; i < KW_COUNT(keys); i++)
        kw_suggestion_offer(&suggestion, keys[i].name);
    if (suggestion.nearest)
        return BAD_SPEC("a target has no key '%s'; did you mean '%s'?", name, suggestion.nearest);
    return BAD_SPEC("a target has no key '%.200s'; the main ones are mtriple, mcpu and mattr",
                    name);
}

/* A value from its spelling in the text form; NULL if it is not of that type. */
static json_t *read_value(value_type type, const char *text) {
    if (type == COUNT || type == SWITCH) {
        if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
            return json_boolean(tolower(text[0]) == 't');
        return json_loads(text, JSON_DECODE_ANY, NULL);
    }
    if (type != LIST)
        return json_string(text);
    json_t *list = json_array();
    for (kw_span rest = kw_span_of(text), item; kw_span_next(&rest, ',', &item);) {
        item = kw_span_trim(item);
        if (item.size && json_array_append_new(list, json_stringn(item.data, item.size)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool has_type(const json_t *value, value_type type) {
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    for (size_t i = 0; type == LIST && i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    const bool fits[] = {[TEXT] = json_is_string(value),
                         [LIST] = json_is_array(value),
                         [COUNT] = number >= 0 && number <= INT32_MAX,
                         [SWITCH] = json_is_boolean(value) || number == 0 || number == 1,
                         [ANY] = value != NULL};
    return fits[type];
}

/* Consumes `value`. A list that is given again grows, as LLVM's -mattr does. */
static kw_error *store(json_t *spec, const struct key *key, json_t *value) {
    json_t *earlier = json_object_get(spec, key->name);
    kw_error *error = NULL;
    if (!has_type(value, key->type))
        error = BAD_SPEC("a target's %s must be %s", key->name, wanted[key->type]);
    else if (earlier && key->type == LIST)
        json_array_extend(earlier, value);
    else if (earlier && !json_equal(earlier, value))
        error = BAD_SPEC("the target gives %s twice", key->name);
    else if (key->type == SWITCH)
        json_object_set_new(spec, key->name,
                            json_boolean(json_is_true(value) || json_integer_value(value)));
    else
        json_object_set(spec, key->name, value);
    json_decref(value);
    return error;
}

static kw_error *unknown_kind(const char *kind) {
    return BAD_SPEC("'%.200s' is not a kind of target; write 'native' or "
                    "'llvm -mtriple=TRIPLE -mcpu=CPU -mattr=+FEATURE'",
                    kind);
}

static kw_error *read_member(json_t *spec, const char *name, json_t *value) {
    const char *text = json_string_value(value);
    if (strcmp(name, "kind") == 0)
        return text && strcmp(text, "llvm") == 0 ? NULL : unknown_kind(text ? text : "");
    /* TVM's export adds what it has worked out from the rest, as we do again. */
    if (json_is_null(value) || strcmp(name, "features") == 0 ||
        kw_span_starts_with(kw_span_of(name), "feature."))
        return NULL;
    const struct key *key;
    KW_TRY(find_key(name, &key));
    return store(spec, key, text ? read_value(key->type, text) : json_incref(value));
}

static kw_error *parse_json(kw_span text, json_t *spec) {
    json_error_t why;
    json_t *object = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &why), *value;
    if (!object)
        return BAD_SPEC("the target is not valid JSON: %s (line %d, column %d)", why.text, why.line,
                        why.column);
    kw_error *error = NULL;
    const char *name;
    json_object_foreach(object, name, value) {
        if ((error = read_member(spec, name, value)))
            break;
    }
    json_decref(object);
    return error;
}

/* Cuts the next word out of `*rest`, in place and without its quotes. NULL at the end. */
static char *next_word(char **rest, bool *unclosed) {
    char *in = *rest, quote = 0;
    while (isspace((unsigned char)*in))
        in++;
    if (!*in)
        return NULL;
    char *word = in, *out = in;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        if (quote ? *in == quote : *in == '\'' || *in == '"')
            quote = quote ? 0 : *in;
        else
            *out++ = *in;
    }
    *rest = *in ? in + 1 : in;
    *out = 0;
    *unclosed = quote != 0;
    return word;
}

static kw_error *read_first_word(const char *word, json_t *spec) {
    if (strcmp(word, "llvm") == 0)
        return NULL;
    const char *key = strcmp(word, "native") == 0 ? "mcpu" : "mtriple";
    return word[0] && json_object_set_new(spec, key, json_string(word)) == 0 ? NULL
                                                                             : unknown_kind(word);
}

static kw_error *parse_words(char *rest, json_t *spec) {
    bool unclosed = false, first = true;
    for (char *word; (word = next_word(&rest, &unclosed)); first = false) {
        if (word[0] != '-' && !first)
            return BAD_SPEC("expected -KEY=VALUE in the target, but found '%.200s'", word);
        if (word[0] != '-') {
            KW_TRY(read_first_word(word, spec));
            continue;
        }
        char *value = word + strspn(word, "-");
        const struct key *key;
        KW_TRY(find_key(strsep(&value, "="), &key));
        if (!value && key->type != SWITCH && !(value = next_word(&rest, &unclosed)))
            return BAD_SPEC("the target's -%s has no value", key->name);
        KW_TRY(store(spec, key, value ? read_value(key->type, value) : json_true()));
    }
    return unclosed ? BAD_SPEC("a quote in the target is never closed") : NULL;
}

kw_error *kw_spec_parse(const char *text, json_t **spec) {
    if (strnlen(text, KW_SPEC_LIMIT + 1) > KW_SPEC_LIMIT)
        return kw_error_create(KW_ERROR_LIMIT, "a target may be %d bytes long", KW_SPEC_LIMIT);
    kw_span span = kw_span_trim(kw_span_without_bom(kw_span_of(text)));
    if (!span.size)
        return BAD_SPEC("the target is empty; for this machine, write 'native'");

    *spec = json_object();
    char *copy = kw_strdup(span.data);
    kw_error *error = copy[0] == '{' ? parse_json(span, *spec) : parse_words(copy, *spec);
    free(copy);
    if (error)
        json_decref(*spec);
    return error;
}

const char *kw_spec_json(const json_t *spec, kw_arena *arena) {
    json_t *ordered = json_pack("{ss}", "kind", "llvm");
    for (size_t i = 0; i < KW_COUNT(keys); i++)
        json_object_set(ordered, keys[i].name, json_object_get(spec, keys[i].name));
    char *dump = json_dumps(ordered, 0);
    const char *json = kw_arena_string(arena, kw_span_of(dump));
    free(dump);
    json_decref(ordered);
    return json;
}

/* False if the value would not be read back the same. */
static bool write_value(kw_text *text, const json_t *value) {
    if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            kw_text_put(text, i ? "," : "");
            if (!write_value(text, json_array_get(value, i)))
                return false;
        }
        return true;
    }
    const char *string = json_string_value(value);
    if (string)
        kw_text_put(text, string);
    else
        kw_text_printf(text, "%lld", json_is_true(value) ? 1 : json_integer_value(value));
    return !string || (string[0] && !strpbrk(string, " \t\n\v\f\r,'\""));
}

const char *kw_spec_text(const json_t *spec, kw_arena *arena) {
    kw_text text = {0};
    kw_text_put(&text, "llvm");
    bool plain = true;
    for (const struct key *key = keys; plain && key < keys + KW_COUNT(keys); key++) {
        const json_t *value = json_object_get(spec, key->name);
        if (!value)
            continue;
        kw_text_printf(&text, " -%s=", key->name);
        plain = (key->type != ANY || json_is_string(value)) && write_value(&text, value);
    }
    const char *result =
        plain ? kw_arena_string(arena, kw_text_span(&text)) : kw_spec_json(spec, arena);
    kw_text_destroy(&text);
    return result;
}
