/* Vectors, tensors and memrefs. Each is an array: sizes and strides over a buffer of cells.
 *
 * A vector or tensor is dense, and has its buffer to itself. It is a value, so it is written only
 * while nothing else refers to it. Every access through kwi_read and kwi_write is checked. */
#ifndef KW_COMPILER_INTERPRET_ARRAY_H
#define KW_COMPILER_INTERPRET_ARRAY_H

#include "compiler/interpret/program.h"

typedef enum kwi_storage {
    KWI_OF_VALUE,
    KWI_ON_HEAP,
    KWI_ON_STACK,
    KWI_OF_CALLER,
    KWI_OF_GLOBAL,
    KWI_READ_ONLY,
} kwi_storage;

typedef struct kwi_buffer {
    size_t references;
    kwi_storage storage;
    kwi_cell *cells; /* NULL once it is freed */
    int64_t count;
    uint32_t serial, freed_by;
    struct kwi_history *history; /* for each cell, once a parallel loop has used the buffer */
} kwi_buffer;

typedef struct kwi_array {
    size_t references;
    kwi_buffer *buffer;
    const kwi_type *element;
    int64_t parts; /* the element's */
    int64_t base;  /* the cell of position 0 */
    bool in_bytes; /* the buffer's cells are bytes, and the elements are encoded in them */
    int rank;
    int64_t offset; /* this and the strides are in elements, and give positions */
    int64_t *sizes, *strides;
} kwi_array;

/* One more than is needed, since C has no arrays of no elements. */
#define KWI_INDEX(name, rank)                                                                      \
    int64_t name[(rank) + 1];                                                                      \
    memset(name, 0, sizeof(name))

/* Steps `index` through a box in row-major order, and counts in `n`. */
#define KWI_EACH_INDEX(n, index, rank, sizes)                                                      \
    KWI_INDEX(index, rank);                                                                        \
    for (int64_t(n) = 0, end_##n = kwi_product(rank, sizes); (n) < end_##n;                        \
         (n)++, kwi_advance(index, rank, sizes))

/* Saturates at INT64_MAX. */
int64_t kwi_product(int rank, const int64_t *sizes);

/* False once the index has wrapped around. */
static inline bool kwi_advance(int64_t *index, int rank, const int64_t *sizes) {
    while (rank-- > 0) {
        if (++index[rank] < sizes[rank])
            return true;
        index[rank] = 0;
    }
    return false;
}

static inline int64_t kwi_count(const kwi_array *array) {
    return kwi_product(array->rank, array->sizes);
}

static inline int64_t kwi_cells_in_element(const kwi_array *array) {
    return array->in_bytes ? array->parts * kwi_format_bytes(&array->element->format)
                           : array->parts;
}

/* A dense array whose cells are all unwritten. */
kwi_array *kwi_array_create(const kwi_instr *in, const kwi_type *element, int rank,
                            const int64_t *sizes);

/* The same, laid out as a memref's type says. A stride or offset that it leaves open is that of a
 * dense array. */
kwi_array *kwi_array_lay_out(const kwi_instr *in, const kwi_type *type, int rank,
                             const int64_t *sizes, kwi_storage storage);

/* Another view of the same buffer, dense until the caller says otherwise. */
kwi_array *kwi_array_view(const kwi_array *array, int rank, const int64_t *sizes);

/* A dense copy. */
kwi_array *kwi_array_clone(const kwi_instr *in, const kwi_array *array);

kwi_array *kwi_retain(kwi_array *array);
void kwi_release(kwi_array *array);
void kwi_free_buffer(const kwi_instr *in, kwi_buffer *buffer);
void kwi_release_buffer(kwi_buffer *buffer);

static inline kwi_array *kwi_array_of(const kwi_instr *in, size_t operand) {
    return in->operands[operand]->array;
}

/* The cells of one element of a vector or tensor, by its row-major number. */
static inline kwi_cell *kwi_at(const kwi_array *dense, int64_t n) {
    return dense->buffer->cells + n * dense->parts;
}

/* Gives the caller's reference to a result, whose type the sizes must fit. */
kwi_array *kwi_give(const kwi_instr *in, size_t result, kwi_array *array);

/* A new result, of its type's sizes; or of `sizes`, if that is not NULL. */
kwi_array *kwi_make(const kwi_instr *in, size_t result, const int64_t *sizes);

/* The sizes of a result whose dynamic ones are the operands from `first` on. */
void kwi_result_sizes(const kwi_instr *in, size_t first, int64_t *sizes);

/* A reference to a copy of an operand, which the caller may write. */
kwi_array *kwi_take_copy(const kwi_instr *in, size_t operand);

/* Where an operation writes: a memref itself, or else its result, which starts as the operand. */
kwi_array *kwi_destination(const kwi_instr *in, size_t operand, size_t result);

_Noreturn void kwi_stop_out_of_bounds(const kwi_instr *in, int dimension, int64_t index,
                                      int64_t size);

static inline int64_t kwi_position(const kwi_instr *in, const kwi_array *array,
                                   const int64_t *index) {
    uint64_t position = array->offset;
    for (int i = 0; i < array->rank; i++) {
        if (index[i] < 0 || index[i] >= array->sizes[i])
            kwi_stop_out_of_bounds(in, i, index[i], array->sizes[i]);
        position += (uint64_t)index[i] * array->strides[i];
    }
    return (int64_t)position;
}

/* Each moves one element. What is read from unwritten memory is garbage. */
void kwi_read(const kwi_instr *in, const kwi_array *array, int64_t position, kwi_cell *cells);
void kwi_write(const kwi_instr *in, const kwi_array *array, int64_t position,
               const kwi_cell *cells);

/* The same for a slot, which may hold a scalar, a vector or a memref. */
void kwi_load(const kwi_instr *in, const kwi_array *array, int64_t position, kwi_value *slot);
void kwi_store(const kwi_instr *in, const kwi_array *array, int64_t position,
               const kwi_value *slot);

/* The cells of a scalar or a vector. */
static inline const kwi_cell *kwi_cells_of(const kwi_value *slot) {
    return slot->type->kind == KWI_SCALAR ? slot->cells : slot->array->buffer->cells;
}

/* The same for a result, which this makes. */
kwi_cell *kwi_make_cells(const kwi_instr *in, size_t result);

/* Moves one element. An unwritten one stays so. */
void kwi_copy_element(const kwi_instr *in, const kwi_array *from, int64_t from_position,
                      const kwi_array *to, int64_t to_position);

void kwi_require_sizes_valid(const kwi_instr *in, int rank, const int64_t *sizes);
void kwi_require_same_sizes(const kwi_instr *in, const kwi_array *array, const kwi_array *like);

/* Copies between arrays of one shape. */
void kwi_copy(const kwi_instr *in, const kwi_array *from, const kwi_array *to);

/* races.c */

typedef enum kwi_access { KWI_READS, KWI_WRITES } kwi_access;

/* Stops if the access races with an earlier one. It must be inside a parallel loop. */
void kwi_track_access(const kwi_instr *in, kwi_buffer *buffer, int64_t cell, kwi_access access);

/* memref.c */

/* The index that follows the array among the operands. An instruction whose first attribute is a
 * map applies that. */
void kwi_access_index(const kwi_instr *in, size_t operand, int64_t *index);

/* views.c */

/* The view that a slicing operation takes of `array`. Its operands from `first` on are the dynamic
 * offsets, sizes and strides, and `part` is the type of the slice, which may have fewer
 * dimensions. */
#define KWI_SLICE_ATTRIBUTES "static_offsets static_sizes static_strides"
kwi_array *kwi_slice(const kwi_instr *in, const kwi_array *array, size_t first,
                     const kwi_type *part);

/* tensor.c */

/* Gives every element the same cells. */
void kwi_fill(const kwi_array *dense, const kwi_cell *element);

/* Whether a lane is on in a mask, which may be NULL for all. */
static inline bool kwi_is_on(const kwi_instr *in, const kwi_array *mask, int64_t lane) {
    return !mask || kwi_condition(in, kwi_at(mask, lane));
}

/* constants.c */

/* A new dense array with the elements of a `dense`, `dense_resource` or `sparse` attribute. */
kwi_array *kwi_read_elements(const kwi_instr *in, MlirAttribute elements);

#endif
