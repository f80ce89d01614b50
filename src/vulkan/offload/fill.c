/* The helpers with which MLIR's Vulkan programs fill their arrays. Each has two names: with
 * `llvm.emit_c_interface` it gets a pointer to a descriptor, and without, the descriptor's fields.
 */
#include <kernwright/api.h>

#include <string.h>

typedef struct descriptor {
    char *allocated, *aligned;
    int64_t offset;
    int64_t sizes_then_strides[];
} descriptor;

static void fill(char *first, int rank, const int64_t *sizes, const int64_t *strides,
                 const void *value, int64_t size) {
    if (!rank)
        memcpy(first, value, size);
    for (int64_t i = 0; rank && i < *sizes; i++)
        fill(first + i * *strides * size, rank - 1, sizes + 1, strides + 1, value, size);
}

#define PARAMETERS_1 int64_t a, int64_t b
#define PARAMETERS_2 PARAMETERS_1, int64_t c, int64_t d
#define PARAMETERS_3 PARAMETERS_2, int64_t e, int64_t f
#define FIELDS_1 a, b
#define FIELDS_2 FIELDS_1, c, d
#define FIELDS_3 FIELDS_2, e, f

#define DEFINE(signature)                                                                          \
    KW_API signature;                                                                              \
    signature

#define FILL(rank, name, type)                                                                     \
    DEFINE(void _mlir_ciface_fillResource##rank##D##name(const descriptor *array, type value)) {   \
        const int64_t *sizes = array->sizes_then_strides, size = sizeof value;                     \
        fill(array->aligned + array->offset * size, rank, sizes, sizes + (rank), &value, size);    \
    }                                                                                              \
    DEFINE(void fillResource##rank##D##name(char *allocated, char *aligned, int64_t offset,        \
                                            PARAMETERS_##rank, type value)) {                      \
        const int64_t sizes[] = {FIELDS_##rank}, size = sizeof value;                              \
        (void)allocated;                                                                           \
        fill(aligned + offset * size, rank, sizes, sizes + (rank), &value, size);                  \
    }

#define FILLS(name, type) FILL(1, name, type) FILL(2, name, type) FILL(3, name, type)

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are MLIR's. */
FILLS(Float, float)
FILLS(Int, int32_t)
FILLS(Int8, int8_t)
/* NOLINTEND(bugprone-reserved-identifier) */
