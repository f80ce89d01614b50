/* NumPy's .npy format: a magic string, a version, a header's length, the header, and the elements.
 * The header is a Python literal such as
 *
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (512, 64), }
 *
 * Elements go straight between the file and their array, with no second copy. */
#include "array/element.h"

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = 6, HEADER_LIMIT = 1 << 20, HEADER_ALIGNMENT = 64 };

typedef struct reader {
    const char *name;
    FILE *stream;
    size_t left; /* the bytes not yet read; vast when the stream does not say */
} reader;

typedef struct header {
    kw_span descr;
    bool fortran_order;
    unsigned keys; /* one bit for each key that was seen */
    int32_t rank;
    int64_t shape[KW_MAX_RANK];
} header;

static kw_error *refuse(const reader *in, const char *cause) {
    return kw_error_create(KW_ERROR_INPUT, "%s %s", in->name, cause);
}

static kw_error *truncated(const reader *in, const char *part, size_t got, size_t size) {
    return kw_error_create(KW_ERROR_INPUT, "%s is truncated: %zu of the %zu bytes of its %s remain",
                           in->name, got, size, part);
}

static kw_error *take(reader *in, const char *part, void *bytes, size_t size) {
    size_t got = fread(bytes, 1, size, in->stream);
    in->left -= KW_MIN(got, in->left);
    if (ferror(in->stream))
        return kw_error_from_errno("cannot read %s", in->name);
    return got == size ? NULL : truncated(in, part, got, size);
}

static bool accept(kw_span *text, const char *token) {
    *text = kw_span_trim(*text);
    return kw_span_skip(text, token);
}

static bool parse_string(kw_span *text, kw_span *string) {
    if (!accept(text, "'") && !accept(text, "\""))
        return false;
    return kw_span_next(text, text->data[-1], string);
}

/* The rank may come out above the limit, for the caller to refuse. */
static bool parse_shape(kw_span *text, header *fields) {
    if (!accept(text, "("))
        return false;
    for (fields->rank = 0; !accept(text, ")"); fields->rank++) {
        int64_t size = 0;
        const char *start = text->data;
        for (; text->size && isdigit((unsigned char)*text->data); text->data++, text->size--)
            if (__builtin_mul_overflow(size, 10, &size) ||
                __builtin_add_overflow(size, *text->data - '0', &size))
                return false;
        if (text->data == start)
            return false;
        accept(text, "L"); /* as Python 2 wrote it */
        if (!accept(text, ",") && !kw_span_starts_with(*text, ")"))
            return false;
        if (fields->rank < KW_MAX_RANK)
            fields->shape[fields->rank] = size;
    }
    return true;
}

static bool parse_field(kw_span *text, header *fields) {
    kw_span key;
    if (!parse_string(text, &key) || !accept(text, ":"))
        return false;
    if (kw_span_is(key, "descr")) {
        fields->keys |= 1;
        return parse_string(text, &fields->descr);
    }
    if (kw_span_is(key, "fortran_order")) {
        fields->keys |= 2;
        return (fields->fortran_order = accept(text, "True")) || accept(text, "False");
    }
    fields->keys |= 4;
    return kw_span_is(key, "shape") && parse_shape(text, fields);
}

static kw_error *parse_header(const reader *in, kw_span text, header *fields) {
    bool sound = accept(&text, "{");
    while (sound && !accept(&text, "}")) {
        sound = parse_field(&text, fields);
        if (!sound && kw_span_starts_with(text, "["))
            return refuse(in, "holds records with named fields; save one field at a time");
        accept(&text, ",");
    }
    if (!sound || fields->keys != 7)
        return refuse(in, "has a damaged header");
    if (fields->rank > KW_MAX_RANK)
        return kw_error_create(KW_ERROR_LIMIT, "%s has %d dimensions, and the limit is %d",
                               in->name, fields->rank, KW_MAX_RANK);
    return NULL;
}

/* "f4". NumPy has no bfloat16, and saves that of ml_dtypes as two bytes of void. */
static const char *type_code(kw_element element, char code[static 8]) {
    snprintf(code, 8, "%c%u", element == KW_BF16 ? 'V' : kw_elements[element].family,
             kw_elements[element].size);
    return code;
}

static kw_error *find_element(const reader *in, kw_span descr, kw_element *element) {
    kw_span code = descr;
    if (code.size && strchr("<>|=", *code.data))
        code = (kw_span){code.data + 1, code.size - 1};
    for (*element = 0; *element < KW_ELEMENT_COUNT; ++*element)
        if (kw_span_is(code, type_code(*element, (char[8]){0})))
            return NULL;
    if (kw_span_starts_with(code, "O"))
        return refuse(in, "is an object array: it holds pickled Python objects, not numbers");
    return kw_error_create(KW_ERROR_INPUT,
                           "%s holds elements of type '%.*s', which no kernel takes", in->name,
                           (int)KW_MIN(descr.size, 32), descr.data);
}

static void swap_bytes(char *data, size_t size, size_t word) {
    for (char *low = data; low < data + size; low += word) {
        for (size_t i = 0; i < word / 2; i++) {
            char byte = low[i];
            low[i] = low[word - 1 - i];
            low[word - 1 - i] = byte;
        }
    }
}

static kw_error *read_elements(reader *in, const header *fields, kw_array *array) {
    kw_element element;
    size_t size;
    KW_TRY(find_element(in, fields->descr, &element));
    if (!kw_shape_bytes(element, fields->rank, fields->shape, &size))
        return refuse(in, "has a shape too large for any memory");
    if (size > in->left)
        return truncated(in, "data", in->left, size);
    KW_TRY(kw_array_create(element, fields->rank, fields->shape, array));
    kw_error *error = take(in, "data", array->data, size);
    if (error) {
        kw_array_destroy(array);
        return error;
    }
    if (kw_span_starts_with(fields->descr, ">"))
        swap_bytes(array->data, size, kw_elements[element].alignment);
    /* To NumPy any other byte than 0 is true, but C's bool may hold only 1. */
    for (size_t i = 0; element == KW_BOOL && i < size; i++)
        ((uint8_t *)array->data)[i] = ((uint8_t *)array->data)[i] != 0;
    for (int32_t i = 0; fields->fortran_order && i < array->rank; i++)
        array->strides[i] = i ? array->strides[i - 1] * array->shape[i - 1] : 1;
    return NULL;
}

static kw_error *read_header_size(reader *in, uint32_t *size) {
    char magic[MAGIC_SIZE] = {0};
    size_t got = fread(magic, 1, sizeof magic, in->stream);
    in->left -= KW_MIN(got, in->left);
    if (ferror(in->stream))
        return kw_error_from_errno("cannot read %s", in->name);
    if (memcmp(magic, "PK\3\4", 4) == 0)
        return refuse(in, "is a .npz archive; save each array on its own with numpy.save");
    if (got == 0 || memcmp(magic, MAGIC, got) != 0)
        return refuse(in, got ? "is not a .npy file" : "is empty");
    if (got < sizeof magic)
        return truncated(in, "signature", got, sizeof magic);

    uint8_t version[2];
    KW_TRY(take(in, "version", version, sizeof version));
    if (version[0] < 1 || version[0] > 3)
        return kw_error_create(KW_ERROR_UNSUPPORTED, "%s has .npy version %u.%u; 1 to 3 are known",
                               in->name, version[0], version[1]);
    *size = 0;
    KW_TRY(take(in, "header's length", size, version[0] == 1 ? 2 : 4));
    return *size > HEADER_LIMIT ? refuse(in, "has a header of more than 1 MiB") : NULL;
}

/* Closes the stream. */
static kw_error *read_array(reader *in, kw_array *array) {
    if (!in->stream)
        return kw_error_from_errno("cannot read %s", in->name);
    uint32_t size = 0;
    header fields = {0};
    kw_error *error = read_header_size(in, &size);
    char *text = error ? NULL : kw_alloc(size + 1, 1);
    if (!error && !(error = take(in, "header", text, size)) &&
        !(error = parse_header(in, (kw_span){text, size}, &fields)))
        error = read_elements(in, &fields, array);
    free(text);
    fclose(in->stream);
    return error;
}

kw_error *kw_npy_read(const char *path, kw_array *array) {
    int fd =
        kw_fd_private(open(strcmp(path, "-") == 0 ? "/dev/stdin" : path, O_RDONLY | O_CLOEXEC));
    reader in = {path, fd < 0 ? NULL : fdopen(fd, "rb"), SIZE_MAX};
    struct stat status;
    if (in.stream && fstat(fileno(in.stream), &status) == 0 && S_ISREG(status.st_mode))
        in.left = status.st_size;
    return read_array(&in, array);
}

kw_error *kw_npy_parse(kw_span bytes, const char *name, kw_array *array) {
    reader in = {name, fmemopen(bytes.size ? (void *)bytes.data : "", bytes.size, "rb"),
                 bytes.size};
    return read_array(&in, array);
}

static void format_header(const kw_array *array, kw_text *text) {
    kw_text_append(text, MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
    kw_text_printf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   kw_elements[array->element].size == 1 ? '|' : '<',
                   type_code(array->element, (char[8]){0}));
    for (int32_t i = 0; i < array->rank; i++)
        kw_text_printf(text, "%s%" PRId64, i ? ", " : "", array->shape[i]);
    kw_text_put(text, array->rank == 1 ? ",), }" : "), }");
    kw_text_repeat(text, ' ', kw_round_up(text->size + 1, HEADER_ALIGNMENT) - text->size - 1);
    kw_text_put(text, "\n");
    uint16_t size = text->size - (MAGIC_SIZE + 4);
    memcpy(text->data + MAGIC_SIZE + 2, &size, sizeof size);
}

static kw_error *write_array(kw_draft *draft, const kw_array *array) {
    kw_array dense = *array;
    dense.memory = NULL;
    if (!kw_array_is_dense(array))
        KW_TRY(kw_array_clone(array, &dense));
    kw_text text = {0};
    format_header(array, &text);
    kw_error *error = kw_draft_write(draft, text.data, text.size);
    if (!error)
        error = kw_draft_write(draft, dense.data,
                               kw_array_count(array) * kw_element_size(array->element));
    kw_text_destroy(&text);
    kw_array_destroy(&dense);
    return error;
}

kw_error *kw_npy_write(const char *const *paths, const kw_array *arrays, size_t count) {
    kw_draft *drafts = kw_alloc(count, sizeof *drafts);
    kw_error *error = NULL;
    size_t opened = 0;
    while (opened < count && !(error = kw_draft_open(paths[opened], 0666, &drafts[opened])))
        opened++;
    for (size_t i = 0; i < opened && !error; i++)
        error = write_array(&drafts[i], &arrays[i]);
    error = kw_drafts_finish(drafts, opened, error);
    free(drafts);
    return error;
}
