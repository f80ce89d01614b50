#include "format/weights/safetensors.h"

#include "base/error.h"
#include "base/json.h"

#include <inttypes.h>

enum { PREFIX = sizeof(uint64_t), BYTES_OF_VALUE = 256 /* at most, once it is parsed */ };

static const struct {
    const char *name;
    unsigned bits;
} dtypes[] = {
    [KW_BOOL] = {"BOOL", 8}, [KW_I8] = {"I8", 8},      [KW_I16] = {"I16", 16},
    [KW_I32] = {"I32", 32},  [KW_I64] = {"I64", 64},   [KW_U8] = {"U8", 8},
    [KW_U16] = {"U16", 16},  [KW_U32] = {"U32", 32},   [KW_U64] = {"U64", 64},
    [KW_F16] = {"F16", 16},  [KW_BF16] = {"BF16", 16}, [KW_F32] = {"F32", 32},
    [KW_F64] = {"F64", 64},  [KW_C64] = {"C64", 64},   [KW_C128] = {"C128", 128},
    {"F8_E4M3", 8},          {"F8_E5M2", 8},           {"F8_E8M0", 8},
    {"F6_E2M3", 6},          {"F6_E3M2", 6},           {"F4", 4},
};

/* Files that are often taken for weights of this format. */
static const struct {
    const char *start, *verdict;
} lookalikes[] = {
    {"PK\3\4",
     "a zip archive, as of torch.save or numpy.savez; save it with the safetensors package"},
    {"\x93NUMPY", "one NumPy array, with no name; save it with the safetensors package"},
    {"GGUF", "in the GGUF format; get the model's .safetensors file"},
    {"version https:", "a pointer of Git LFS; run `git lfs pull`"},
};

const char *kw_dtype_of(kw_element element) {
    return dtypes[element].name;
}

#define REFUSE(path, ...) kw_error_create_at(KW_ERROR_INPUT, (kw_location){path}, __VA_ARGS__)

kw_error *kw_safetensors_measure(kw_span start, uint64_t file_size, const char *path,
                                 size_t *size) {
    if (start.size <= PREFIX)
        return REFUSE(path, "this weights file is truncated: it has only %zu bytes", start.size);
    uint64_t header;
    memcpy(&header, start.data, PREFIX);
    for (size_t i = 0; start.data[PREFIX] != '{' && i < KW_COUNT(lookalikes); i++)
        if (kw_span_starts_with(start, lookalikes[i].start))
            return REFUSE(path, "this is no safetensors file, but %s", lookalikes[i].verdict);
    if (header > KW_LARGEST_HEADER)
        return kw_error_create_at(start.data[PREFIX] == '{' ? KW_ERROR_LIMIT : KW_ERROR_INPUT,
                                  (kw_location){path},
                                  "this is no safetensors file: its header would take %" PRIu64
                                  " bytes, and the limit is %d",
                                  header, KW_LARGEST_HEADER);
    if (PREFIX + header > file_size)
        return REFUSE(path,
                      "this weights file is truncated: its header takes %" PRIu64
                      " bytes, but it has only %" PRIu64,
                      PREFIX + header, file_size);
    *size = PREFIX + header;
    return NULL;
}

kw_error *kw_safetensors_check_json(kw_span text, const char *path) {
    size_t values = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size && values <= KW_MOST_JSON_VALUES; i++) {
        char c = text.data[i];
        in_string ^= c == '"';
        i += in_string && c == '\\';
        values += !in_string && (c == ',' || c == '[' || c == '{');
    }
    if (values > KW_MOST_JSON_VALUES)
        return kw_error_create_at(
            KW_ERROR_LIMIT, (kw_location){path},
            "its JSON has more than the limit of %d values; split the weights into more files",
            KW_MOST_JSON_VALUES);

    /* Once memory runs out, Jansson asks for it again at each remaining byte. */
    size_t needed = 4 * text.size + BYTES_OF_VALUE * values;
    void *volatile room = malloc(needed + 1);
    bool fits = room;
    free(room);
    return fits ? NULL
                : kw_error_create_at(KW_ERROR_LIMIT, (kw_location){path},
                                     "out of memory: parsing its JSON may take %zu MiB",
                                     needed >> 20);
}

static bool read_counts(const json_t *list, int64_t *counts) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *count = json_array_get(list, i);
        if (!json_is_integer(count) || (counts[i] = json_integer_value(count)) < 0)
            return false;
    }
    return json_is_array(list);
}

/* A type that is newer than the table may have any size. No weight can have that type. */
static bool has_own_size(const kw_stored_tensor *tensor) {
    uint64_t bits = 0;
    for (size_t i = 0; i < KW_COUNT(dtypes); i++)
        if (strcmp(dtypes[i].name, tensor->dtype) == 0)
            bits = dtypes[i].bits;
    if (!bits)
        return true;
    for (int32_t i = 0; i < tensor->rank; i++)
        if (__builtin_mul_overflow(bits, tensor->shape[i], &bits))
            return false;
    return bits % 8 == 0 && bits / 8 == tensor->size;
}

/* Gives what is wrong with it, or NULL. */
static const char *read_tensor(const json_t *entry, uint64_t data, kw_arena *arena,
                               kw_stored_tensor *tensor) {
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t range[2] = {0}, *sizes = kw_arena_alloc(arena, json_array_size(shape), sizeof *sizes);
    if (!dtype)
        return "has no dtype";
    if (!read_counts(shape, sizes))
        return "has no shape, or one that is no list of sizes";
    if (json_array_size(offsets) != 2 || !read_counts(offsets, range) || range[0] > range[1])
        return "has no data_offsets, or ones that are not a start and an end";
    *tensor = (kw_stored_tensor){tensor->name,
                                 kw_arena_string(arena, kw_span_of(dtype)),
                                 (int32_t)json_array_size(shape),
                                 sizes,
                                 data + range[0],
                                 range[1] - range[0]};
    return has_own_size(tensor) ? NULL : "has data_offsets that do not fit its dtype and shape";
}

static int compare_places(const void *left, const void *right) {
    const kw_stored_tensor *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return (a->size > b->size) - (a->size < b->size);
}

static kw_error *check_places(kw_stored_tensor *tensors, size_t count, uint64_t end,
                              uint64_t file_size, const char *path) {
    if (count)
        qsort(tensors, count, sizeof *tensors, compare_places);
    for (size_t i = 0; i < count; i++) {
        const kw_stored_tensor *next = &tensors[i];
        if (next->offset < end)
            return REFUSE(path, "this weights file is malformed: '%s' overlaps '%s'", next->name,
                          next[-1].name);
        if (next->offset + next->size > file_size)
            return REFUSE(path,
                          "this weights file is truncated: '%s' ends at byte %" PRIu64
                          ", but it has only %" PRIu64,
                          next->name, next->offset + next->size, file_size);
        if (next->offset > end)
            return REFUSE(path, "this weights file is malformed: there is a gap before '%s'",
                          next->name);
        end += next->size;
    }
    if (end != file_size)
        return REFUSE(path,
                      "this weights file is malformed: %" PRIu64 " bytes follow its last tensor",
                      file_size - end);
    return NULL;
}

static kw_error *read_tensors(json_t *header, uint64_t data, const char *path, kw_arena *arena,
                              kw_stored_tensors *tensors) {
    if (!json_is_object(header))
        return REFUSE(path, "this weights file is malformed: its header is no JSON object");
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, "__metadata__") == 0)
            continue;
        kw_stored_tensor tensor = {kw_arena_string(arena, kw_span_of(name))};
        const char *fault = read_tensor(entry, data, arena, &tensor);
        if (fault)
            return REFUSE(path, "this weights file is malformed: '%s' %s", name, fault);
        kw_vec_push(tensors, tensor);
    }
    return NULL;
}

kw_error *kw_safetensors_parse(kw_span head, uint64_t file_size, const char *path, kw_arena *arena,
                               kw_stored_tensors *tensors) {
    size_t data, first = tensors->count;
    KW_TRY(kw_safetensors_measure(head, KW_MIN(file_size, head.size), path, &data));
    kw_span text = {head.data + PREFIX, data - PREFIX};
    KW_TRY(kw_safetensors_check_json(text, path));
    json_error_t fault;
    json_t *header =
        json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (!header)
        return REFUSE(path, "this weights file is malformed: in its header, %s", fault.text);
    kw_error *error = read_tensors(header, data, path, arena, tensors);
    json_decref(header);
    KW_TRY(error);
    return check_places(tensors->count ? tensors->items + first : NULL, tensors->count - first,
                        data, file_size, path);
}
