/* The safetensors format: the size of a header in eight bytes, that header, and the data. The
 * header is JSON, and gives each tensor's type, shape and place in the data, which they fill
 * exactly. */
#ifndef KW_FORMAT_WEIGHTS_SAFETENSORS_H
#define KW_FORMAT_WEIGHTS_SAFETENSORS_H

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

#include <kernwright/type.h>

enum {
    KW_LARGEST_HEADER = 100000000, /* bytes, as the format says */
    KW_MOST_JSON_VALUES = 1000000, /* a tensor has about 8 */
};

typedef struct kw_stored_tensor {
    const char *name;
    const char *dtype; /* "F32" */
    int32_t rank;
    const int64_t *shape;
    uint64_t offset, size; /* from the start of the file */
} kw_stored_tensor;

typedef KW_VEC(kw_stored_tensor) kw_stored_tensors;

/* How much of the file comes before its data. `start` is its first KW_SAFETENSORS_START bytes, or
 * all of a shorter one. Errors are located at `path`. */
enum { KW_SAFETENSORS_START = 16 };
kw_error *kw_safetensors_measure(kw_span start, uint64_t file_size, const char *path, size_t *size);

/* Appends the tensors. `head` is at least what comes before the data. Any bytes are safe. */
kw_error *kw_safetensors_parse(kw_span head, uint64_t file_size, const char *path, kw_arena *arena,
                               kw_stored_tensors *tensors);

/* Refuses a header, or an index of shards, that has too many values, or takes too much memory to
 * parse. */
kw_error *kw_safetensors_check_json(kw_span text, const char *path);

const char *kw_dtype_of(kw_element element);

#endif
