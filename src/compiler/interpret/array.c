#include "compiler/interpret/array.h"

#include <inttypes.h>

int64_t kwi_product(int rank, const int64_t *sizes) {
    int64_t product = 1;
    bool overflows = false;
    for (int i = 0; i < rank; i++) {
        if (sizes[i] <= 0)
            return 0;
        overflows |= __builtin_mul_overflow(product, sizes[i], &product);
    }
    return overflows ? INT64_MAX : product;
}

static kwi_array *describe(const kwi_type *element, int rank, const int64_t *sizes) {
    kwi_array *array = kw_alloc(1, sizeof *array + 2 * rank * sizeof(int64_t));
    int64_t *extents = (int64_t *)(array + 1);
    *array = (kwi_array){1,
                         NULL,
                         element,
                         element->parts,
                         .rank = rank,
                         .sizes = extents,
                         .strides = extents + rank};
    uint64_t stride = 1;
    for (int i = rank; i-- > 0; stride *= sizes[i]) {
        array->sizes[i] = sizes[i];
        array->strides[i] = (int64_t)stride;
    }
    return array;
}

void kwi_require_sizes_valid(const kwi_instr *in, int rank, const int64_t *sizes) {
    for (int i = 0; i < rank; i++)
        if (sizes[i] < 0)
            kwi_stop(in, KW_FAILED_CHECK, "the size of dimension %d is %" PRId64, i, sizes[i]);
}

static void allocate(const kwi_instr *in, kwi_array *array, int64_t elements, kwi_storage storage) {
    kwi_require_sizes_valid(in, array->rank, array->sizes);
    if (elements >> 56)
        kwi_stop(in, KW_FAILED_CHECK, "the array is too large to allocate");
    int64_t count = kwi_product(2, (int64_t[]){elements, array->parts});
    kwi_spend(in, count);
    kwi_cell *cells = count >> 48 ? NULL : malloc(KW_MAX(count, 1) * sizeof *cells);
    if (!cells)
        kwi_stop(in, KW_OVER_BUDGET, "the interpreter has no memory for %" PRId64 " elements",
                 elements);
    for (int64_t i = 0; i < count; i++)
        cells[i] = (kwi_cell){.state = KWI_UNWRITTEN, .origin = in->id};
    array->buffer = kw_alloc(1, sizeof *array->buffer);
    *array->buffer = (kwi_buffer){1, storage, cells, count, ++in->run->buffer_count};
}

kwi_array *kwi_array_create(const kwi_instr *in, const kwi_type *element, int rank,
                            const int64_t *sizes) {
    kwi_array *array = describe(element, rank, sizes);
    allocate(in, array, kwi_count(array), KWI_OF_VALUE);
    return array;
}

kwi_array *kwi_array_lay_out(const kwi_instr *in, const kwi_type *type, int rank,
                             const int64_t *sizes, kwi_storage storage) {
    kwi_array *array = describe(type->element, rank, sizes);
    int64_t count = kwi_count(array), offset = 0;
    KWI_INDEX(strides, rank);
    bool strided =
        mlirTypeIsAMemRef(type->mlir) && !kw_has_plain_layout(type->mlir) &&
        mlirLogicalResultIsSuccess(mlirMemRefTypeGetStridesAndOffset(type->mlir, strides, &offset));
    if (strided && count && count < INT64_MAX) {
        array->offset = offset == KW_DYNAMIC ? 0 : offset;
        int64_t low = array->offset, high = low;
        for (int pass = 0; pass < 2; pass++) { /* an open stride steps over the fixed ones */
            for (int i = rank; i-- > 0;) {
                if ((strides[i] == KW_DYNAMIC) != pass)
                    continue;
                array->strides[i] = pass ? high - low + 1 : strides[i];
                *(array->strides[i] < 0 ? &low : &high) += array->strides[i] * (sizes[i] - 1);
            }
        }
        array->base = -KW_MIN(low, 0) * array->parts;
        count = high - KW_MIN(low, 0) + 1;
    }
    allocate(in, array, count, storage);
    return array;
}

kwi_array *kwi_array_view(const kwi_array *array, int rank, const int64_t *sizes) {
    kwi_array *view = describe(array->element, rank, sizes);
    view->buffer = array->buffer;
    view->buffer->references++;
    view->base = array->base;
    view->in_bytes = array->in_bytes;
    view->offset = array->offset;
    return view;
}

kwi_array *kwi_array_clone(const kwi_instr *in, const kwi_array *array) {
    kwi_array *clone = kwi_array_create(in, array->element, array->rank, array->sizes);
    kwi_copy(in, array, clone);
    return clone;
}

kwi_array *kwi_retain(kwi_array *array) {
    if (array)
        array->references++;
    return array;
}

void kwi_free_buffer(const kwi_instr *in, kwi_buffer *buffer) {
    free(buffer->cells);
    free(buffer->history);
    *buffer = (kwi_buffer){buffer->references, buffer->storage, .serial = buffer->serial,
                           .freed_by = in->id};
}

void kwi_release_buffer(kwi_buffer *buffer) {
    if (--buffer->references)
        return;
    free(buffer->cells);
    free(buffer->history);
    free(buffer);
}

void kwi_release(kwi_array *array) {
    if (!array || --array->references)
        return;
    kwi_release_buffer(array->buffer);
    free(array);
}

kwi_array *kwi_give(const kwi_instr *in, size_t result, kwi_array *array) {
    kwi_value *slot = in->results[result];
    kwi_release(slot->array);
    slot->array = array;
    if (slot->type->rank != KW_UNRANKED)
        kwi_require_size(in, "the rank", array->rank, slot->type->rank);
    for (int i = 0; i < slot->type->rank; i++)
        if (slot->type->shape[i] != KW_DYNAMIC && array->sizes[i] != slot->type->shape[i])
            kwi_require_size(in, kw_arena_format(&in->run->arena, "dimension %d of the result", i),
                             array->sizes[i], slot->type->shape[i]);
    return array;
}

kwi_array *kwi_make(const kwi_instr *in, size_t result, const int64_t *sizes) {
    const kwi_type *type = in->results[result]->type;
    return kwi_give(in, result,
                    kwi_array_create(in, type->element, type->rank, sizes ? sizes : type->shape));
}

kwi_cell *kwi_make_cells(const kwi_instr *in, size_t result) {
    return in->results[result]->type->kind == KWI_SCALAR ? in->results[result]->cells
                                                         : kwi_at(kwi_make(in, result, NULL), 0);
}

void kwi_result_sizes(const kwi_instr *in, size_t first, int64_t *sizes) {
    const kwi_type *type = in->results[0]->type;
    kwi_mixed(in, &(kwi_attribute){.count = type->rank, .items = type->shape}, &first, sizes);
}

kwi_array *kwi_take_copy(const kwi_instr *in, size_t operand) {
    kwi_array *array = kwi_array_of(in, operand);
    if (!in->is_last_use[operand] || array->references > 1 || array->buffer->references > 1)
        return kwi_array_clone(in, array);
    in->operands[operand]->array = NULL;
    return array;
}

kwi_array *kwi_destination(const kwi_instr *in, size_t operand, size_t result) {
    if (in->operands[operand]->type->kind == KWI_MEMREF)
        return kwi_array_of(in, operand);
    return kwi_give(in, result, kwi_take_copy(in, operand));
}

void kwi_require_same_sizes(const kwi_instr *in, const kwi_array *array, const kwi_array *like) {
    kwi_require_size(in, "the rank", array->rank, like->rank);
    for (int i = 0; i < array->rank; i++)
        if (array->sizes[i] != like->sizes[i])
            kwi_require_size(in, kw_arena_format(&in->run->arena, "dimension %d", i),
                             array->sizes[i], like->sizes[i]);
}
