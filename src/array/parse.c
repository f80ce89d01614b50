/* Values from text: a number, a .npy file, or random data. */
#include "array/element.h"

#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static bool parse_integer(const char *text, const kw_type *type, kw_scalar *scalar) {
    bool negative = *text == '-';
    text += *text == '-' || *text == '+';
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        return false;

    const kw_element_info *info = &kw_elements[type->element];
    uint64_t all = info->family == KW_LOGICAL ? 1 : UINT64_MAX >> (64 - 8 * info->size);
    uint64_t highest = info->family == KW_SIGNED && !type->signless ? all / 2 : all;
    uint64_t lowest = info->family == KW_SIGNED ? all / 2 + 1 : 0;
    scalar->u64 = negative ? -magnitude : magnitude;
    return magnitude <= (negative ? lowest : highest);
}

/* Reads one real number as a part of `element`. One too large for it is not read. */
static bool parse_real(const char **cursor, kw_element element, double *real) {
    char *end;
    errno = 0;
    *real = element == KW_F32 || element == KW_C64 ? strtof(*cursor, &end) : strtod(*cursor, &end);
    bool finite = isfinite(*real) || errno == ERANGE, moved = end != *cursor;
    kw_scalar narrowed = kw_scalar_from_real(element, *real);
    *cursor = end;
    return moved && (!finite || isfinite(kw_scalar_real(&narrowed)));
}

static bool parse_complex(const char *text, kw_scalar *scalar) {
    double parts[2] = {0};
    if (!parse_real(&text, scalar->element, &parts[0]))
        return false;
    if (strcmp(text, "j") == 0) {
        parts[1] = parts[0];
        parts[0] = 0;
    } else if (*text && (!strchr("+-", *text) || !parse_real(&text, scalar->element, &parts[1]) ||
                         strcmp(text, "j") != 0)) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        if (scalar->element == KW_C64)
            scalar->c64[i] = (float)parts[i];
        else
            scalar->c128[i] = parts[i];
    }
    return true;
}

static bool parse_number(const char *text, const kw_type *type, kw_scalar *scalar) {
    *scalar = (kw_scalar){type->element};
    kw_element_family family = kw_elements[type->element].family;
    if (family == KW_LOGICAL && (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)) {
        scalar->boolean = strcasecmp(text, "true") == 0;
        return true;
    }
    if (family == KW_COMPLEX)
        return parse_complex(text, scalar);
    if (family != KW_REAL)
        return parse_integer(text, type, scalar);
    double real;
    bool read = parse_real(&text, type->element, &real) && !*text;
    *scalar = kw_scalar_from_real(type->element, real);
    return read;
}

static kw_error *parse_shape(const char *text, kw_array *array) {
    for (const char *cursor = text; *cursor;) {
        char *end;
        errno = 0;
        int64_t size = strtoll(cursor, &end, 10);
        if (!isdigit((unsigned char)*cursor) || errno || (*end && (*end != 'x' || !end[1])))
            return kw_error_create(KW_ERROR_USAGE, "'%s' is not a shape such as 512x64", text);
        if (array->rank == KW_MAX_RANK)
            return kw_error_create(KW_ERROR_LIMIT, "a shape has at most %d dimensions",
                                   KW_MAX_RANK);
        array->shape[array->rank++] = size;
        cursor = end + (*end == 'x');
    }
    return NULL;
}

/* It cuts the text in two. */
static kw_error *parse_range(char *text, const kw_type *type, kw_scalar bounds[2]) {
    char *dots = strstr(text, "..");
    *dots = '\0';
    const char *texts[] = {text, dots + 2};
    for (int i = 0; i < 2; i++)
        if (!parse_number(texts[i], type, &bounds[i]) || !isfinite(kw_scalar_real(&bounds[i])))
            return kw_error_create(KW_ERROR_ARGUMENT, "a range of %s cannot end at '%s'",
                                   kw_element_name(type->element), texts[i]);
    bool backwards = kw_scalar_real(&bounds[0]) > kw_scalar_real(&bounds[1]);
    if (kw_element_is_integer(type->element)) {
        bool from_negative = *texts[0] == '-' && bounds[0].u64;
        bool to_negative = *texts[1] == '-' && bounds[1].u64;
        backwards = from_negative == to_negative ? bounds[0].u64 > bounds[1].u64 : to_negative;
    }
    return backwards
               ? kw_error_create(KW_ERROR_ARGUMENT, "the range %s..%s is empty", texts[0], texts[1])
               : NULL;
}

static kw_error *create_unfilled(const char *shape, const kw_type *type, kw_array *array) {
    kw_array wanted = {0};
    if (shape) {
        KW_TRY(parse_shape(shape, &wanted));
    } else {
        bool known = type->rank != KW_UNRANKED;
        for (; wanted.rank < type->rank; wanted.rank++)
            known &= (wanted.shape[wanted.rank] = type->shape[wanted.rank]) != KW_DYNAMIC;
        if (!known)
            return kw_error_create(KW_ERROR_ARGUMENT,
                                   "its shape is not fixed; give one, as in random:512x64");
    }
    return kw_array_create(type->element, wanted.rank, wanted.shape, array);
}

/* `details` is NULL, "SHAPE", "LOW..HIGH" or "SHAPE:LOW..HIGH". */
static kw_error *create_random(const char *details, const kw_type *type, uint64_t seed,
                               kw_array *array) {
    if (!details || !strstr(details, "..")) {
        KW_TRY(create_unfilled(details, type, array));
        kw_array_randomize(array, seed);
        return NULL;
    }
    char *text = kw_format("%s", details), *colon = memchr(text, ':', strstr(text, "..") - text);
    if (colon)
        *colon = '\0';
    kw_scalar bounds[2];
    kw_error *error = parse_range(colon ? colon + 1 : text, type, bounds);
    error = error ? error : create_unfilled(colon ? text : NULL, type, array);
    if (!error)
        kw_array_randomize_between(array, seed, bounds[0], bounds[1]);
    free(text);
    return error;
}

static bool looks_like_number(const char *text) {
    char *end;
    (void)strtod(text, &end);
    return end != text && !strstr(text, ".npy") && access(text, F_OK) != 0;
}

static bool asks_for_random(const char *text) {
    return strcmp(text, "random") == 0 || kw_span_starts_with(kw_span_of(text), "random:");
}

static kw_error *parse_array(const char *text, const kw_type *type, uint64_t seed,
                             kw_array *array) {
    const char *colon = strchr(text, ':');
    if (asks_for_random(text))
        return create_random(colon ? colon + 1 : NULL, type, seed, array);
    if (!looks_like_number(text))
        return kw_npy_read(text, array);
    if (type->rank > 0)
        return kw_error_create(KW_ERROR_ARGUMENT, "give a .npy file or random:SHAPE, not '%s'",
                               text);
    return kw_error_create(KW_ERROR_ARGUMENT, "'%s' is not a value of type %s", text,
                           kw_element_name(type->element));
}

kw_error *kw_value_parse(const char *text, const kw_type *type, uint64_t seed, kw_value *value) {
    *value = (kw_value){KW_VALUE_SCALAR, .name = text};
    if (type->kind == KW_TYPE_OPAQUE)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "no text can give a value of that type");
    if (type->kind == KW_TYPE_POINTER && strcmp(text, "null") == 0) {
        *value = (kw_value){KW_VALUE_POINTER, .pointer = NULL, text};
        return NULL;
    }
    if (type->kind == KW_TYPE_POINTER && asks_for_random(text))
        return kw_error_create(KW_ERROR_ARGUMENT,
                               "a pointer has no element type to make up; give it a .npy file");
    kw_scalar number;
    if (type->kind != KW_TYPE_POINTER && type->rank <= 0 && parse_number(text, type, &number)) {
        value->scalar = number;
        if (type->kind == KW_TYPE_SCALAR)
            return NULL;
        kw_array view = kw_array_view(type->element, 0, NULL, KW_SCALAR_BYTES(&number));
        KW_TRY(kw_array_clone(&view, &value->array));
    } else if (type->kind == KW_TYPE_POINTER) {
        KW_TRY(kw_npy_read(text, &value->array));
    } else {
        KW_TRY(parse_array(text, type, seed, &value->array));
    }
    value->kind = KW_VALUE_ARRAY;
    return NULL;
}

kw_error *kw_argument_parse(const kw_signature *entry, size_t index, const char *text,
                            uint64_t seed, kw_value *value) {
    const kw_type *type = &entry->arguments[index];
    kw_error *cause = kw_value_parse(text ? text : "random", type, seed << 16 | index, value);
    if (!cause)
        return NULL;
    kw_error *error =
        kw_error_create_at(cause->kind, entry->location, "argument %zu of @%s is %s: %s", index + 1,
                           entry->name, type->text, cause->message);
    kw_error_destroy(cause);
    return error;
}
