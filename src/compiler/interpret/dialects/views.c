/* Operations that see an array's elements another way. On a memref each gives a view, and on a
 * tensor a copy of that view. */
#include "compiler/interpret/array.h"

#include <inttypes.h>

static void give_view(const kwi_instr *in, kwi_array *view) {
    if (in->results[0]->type->kind == KWI_MEMREF) {
        kwi_give(in, 0, view);
        return;
    }
    kwi_give(in, 0, kwi_array_clone(in, view));
    kwi_release(view);
}

static void check_slice(const kwi_instr *in, const kwi_array *array, const int64_t *offsets,
                        const int64_t *sizes, const int64_t *strides) {
    kwi_require_sizes_valid(in, array->rank, sizes);
    for (int i = 0; i < array->rank; i++) {
        kwi_int ends[] = {offsets[i], offsets[i] + (kwi_int)(sizes[i] - 1) * strides[i]};
        for (int end = 0; end < 2 && sizes[i]; end++)
            if (ends[end] < 0 || ends[end] >= array->sizes[i])
                kwi_stop_out_of_bounds(in, i, (int64_t)ends[end], array->sizes[i]);
    }
}

kwi_array *kwi_slice(const kwi_instr *in, const kwi_array *array, size_t first,
                     const kwi_type *part) {
    int rank = array->rank;
    KWI_INDEX(offsets, 3 * rank);
    int64_t *sizes = offsets + rank, *strides = sizes + rank;
    for (int i = 0; i < 3; i++)
        kwi_mixed(in, in->attributes[i], &first, offsets + i * rank);
    check_slice(in, array, offsets, sizes, strides);

    /* The dimensions that go have the static size 1, so it does not matter which of those stay. */
    kwi_array *view = kwi_array_view(array, part->rank, sizes);
    for (int i = 0, kept = 0; i < rank; i++) {
        view->offset += (int64_t)((uint64_t)offsets[i] * array->strides[i]);
        bool may_go = in->attributes[1]->items[i] == 1 && rank - i > part->rank - kept;
        if (may_go && (kept == part->rank || part->shape[kept] != 1))
            continue;
        view->sizes[kept] = sizes[i];
        view->strides[kept++] = (int64_t)((uint64_t)strides[i] * array->strides[i]);
    }
    return view;
}

static void slice(const kwi_instr *in) {
    give_view(in, kwi_slice(in, kwi_array_of(in, 0), 1, in->results[0]->type));
}

static void insert_slice(const kwi_instr *in) {
    kwi_array *view = kwi_slice(in, kwi_destination(in, 1, 0), 2, in->operands[0]->type);
    kwi_copy(in, kwi_array_of(in, 0), view);
    kwi_release(view);
}

static void expand_shape(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    const kwi_attribute *groups = in->attributes[0];
    int rank = in->results[0]->type->rank;
    KWI_INDEX(sizes, rank);
    kwi_mixed(in, in->attributes[1], &(size_t){1}, sizes);
    kwi_require_sizes_valid(in, rank, sizes);
    if (!groups->count)
        kwi_require_size(in, "the number of elements", kwi_product(rank, sizes), 1);
    kwi_array *view = kwi_array_view(array, rank, sizes);
    for (size_t i = 0; i < groups->count; i++) {
        const kwi_attribute *group = groups->children[i];
        kwi_require_size(in, "the product of a group's sizes",
                         kwi_product((int)group->count, sizes + group->items[0]), array->sizes[i]);
        uint64_t stride = array->strides[i];
        for (size_t j = group->count; j-- > 0; stride *= sizes[group->items[j]])
            view->strides[group->items[j]] = (int64_t)stride;
    }
    give_view(in, view);
}

static void collapse_shape(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    const kwi_attribute *groups = in->attributes[0];
    if (!groups->count)
        kwi_require_size(in, "the number of elements", kwi_count(array), 1);
    kwi_array *view = kwi_array_view(array, (int)groups->count, array->sizes);
    for (size_t i = 0; i < groups->count; i++) {
        const kwi_attribute *group = groups->children[i];
        view->sizes[i] = 1;
        for (size_t j = group->count; j-- > 0;) {
            int64_t size = array->sizes[group->items[j]], stride = array->strides[group->items[j]];
            if (view->sizes[i] == 1)
                view->strides[i] = stride;
            else if (size != 1 && kwi_count(array) && stride != view->sizes[i] * view->strides[i])
                kwi_stop(in, KW_FAILED_CHECK, "the dimensions to collapse are not contiguous");
            view->sizes[i] *= size;
        }
    }
    give_view(in, view);
}

static void reshape(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0), *shape = kwi_array_of(in, 1);
    int rank = (int)shape->sizes[0];
    KWI_INDEX(sizes, rank);
    for (int64_t i = 0; i < rank; i++) {
        kwi_cell size;
        kwi_read(in, shape, kwi_position(in, shape, &i), &size);
        sizes[i] = kwi_index_in(in, &shape->element->format, &size);
    }
    kwi_require_sizes_valid(in, rank, sizes);
    kwi_require_size(in, "the number of elements", kwi_product(rank, sizes), kwi_count(array));
    give_view(in, kwi_array_view(array, rank, sizes));
}

/* What a memref's type says of its layout must be so, as far as it bears on any element. */
static void check_layout(const kwi_instr *in, const kwi_array *array) {
    MlirType type = in->results[0]->type->mlir;
    KWI_INDEX(strides, array->rank);
    int64_t offset;
    if (!mlirTypeIsAMemRef(type) || !kwi_count(array) ||
        mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)))
        return;
    if (offset != KW_DYNAMIC)
        kwi_require_size(in, "the offset", array->offset, offset);
    for (int i = 0; i < array->rank; i++) {
        if (kw_has_plain_layout(type))
            strides[i] = kwi_product(array->rank - i - 1, array->sizes + i + 1);
        if (strides[i] != KW_DYNAMIC && array->sizes[i] > 1)
            kwi_require_size(in, "a stride", array->strides[i], strides[i]);
    }
}

static void cast(const kwi_instr *in) {
    kwi_forward(in, 0, 1, in->results);
    check_layout(in, kwi_give(in, 0, kwi_retain(in->results[0]->array)));
}

static void pass_through(const kwi_instr *in) {
    kwi_forward(in, 0, in->result_count, in->results);
}

static void reinterpret_cast(const kwi_instr *in) {
    int rank = in->results[0]->type->rank;
    size_t next = 1;
    int64_t offset;
    KWI_INDEX(sizes, rank);
    kwi_mixed(in, in->attributes[0], &next, &offset);
    kwi_mixed(in, in->attributes[1], &next, sizes);
    kwi_array *view = kwi_give(in, 0, kwi_array_view(kwi_array_of(in, 0), rank, sizes));
    view->offset = offset;
    kwi_mixed(in, in->attributes[2], &next, view->strides);
}

static void transpose(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    kwi_array *view = kwi_array_view(array, array->rank, array->sizes);
    for (int i = 0; i < array->rank; i++) {
        view->sizes[i] = array->sizes[in->attributes[0]->results[i]->number];
        view->strides[i] = array->strides[in->attributes[0]->results[i]->number];
    }
    kwi_give(in, 0, view);
}

/* A dense view with other elements, which starts `shift` cells after the array does. */
static kwi_array *retype(const kwi_instr *in, const int64_t *sizes, int64_t shift) {
    const kwi_type *type = in->results[0]->type;
    const kwi_array *array = kwi_array_of(in, 0);
    kwi_array *view = kwi_give(in, 0, kwi_array_view(array, type->rank, sizes));
    view->base += array->offset * kwi_cells_in_element(array) + shift;
    view->offset = 0;
    view->element = type->element;
    view->parts = type->element->parts;
    return view;
}

static void view_bytes(const kwi_instr *in) {
    const kwi_type *type = in->results[0]->type;
    KWI_INDEX(sizes, type->rank);
    kwi_result_sizes(in, 2, sizes);
    kwi_require_sizes_valid(in, type->rank, sizes);
    int64_t shift = kwi_index(in, 1), size = kwi_array_of(in, 0)->sizes[0];
    kwi_array *view = retype(in, sizes, shift);
    view->in_bytes = type->format.bits != 8 || type->format.precision;
    kwi_int bytes = (kwi_int)kwi_count(view) * kwi_cells_in_element(view);
    if (bytes && (shift < 0 || shift + bytes > size))
        kwi_stop(in, KW_FAILED_CHECK, "the view is out of bounds of its %" PRId64 " bytes", size);
}

static void view_as_vector(const kwi_instr *in) {
    retype(in, in->results[0]->type->shape, 0);
}

static void dimension(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    int64_t which = kwi_index(in, 1);
    if (which < 0 || which >= array->rank)
        kwi_stop(in, KW_FAILED_CHECK, "dimension %" PRId64 " is out of bounds for rank %d", which,
                 array->rank);
    kwi_set_integer(in, in->results[0], array->sizes[which]);
}

static void rank_of(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], kwi_array_of(in, 0)->rank);
}

static void strided_metadata(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    kwi_give(in, 0, kwi_array_view(array, 0, NULL))->offset = 0;
    kwi_set_integer(in, in->results[1], array->offset);
    for (int i = 0; i < array->rank; i++) {
        kwi_set_integer(in, in->results[2 + i], array->sizes[i]);
        kwi_set_integer(in, in->results[2 + array->rank + i], array->strides[i]);
    }
}

/* Buffers are far apart, and aligned to more than anything asks. */
static int64_t address_at(const kwi_array *array, int64_t position) {
    int64_t bytes = array->in_bytes ? 1 : kwi_format_bytes(&array->element->format);
    int64_t cell = array->base + position * kwi_cells_in_element(array);
    return ((int64_t)(array->buffer->serial & 0x7ffffff) << 36) + cell * bytes;
}

static void assume_alignment(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    int64_t alignment = in->attributes[0]->items[0];
    if (kwi_count(array) && address_at(array, array->offset) % alignment)
        kwi_stop(in, KW_FAILED_CHECK, "the memref is not aligned to %" PRId64 " bytes", alignment);
    pass_through(in);
}

static void address_of(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], address_at(kwi_array_of(in, 0), 0));
    in->results[0]->cells->state = in->run->allowed.reorders ? KWI_LOOSE : 0;
}

const kwi_operation kwi_view_operations[] = {
    {"memref.subview", slice, KWI_SLICE_ATTRIBUTES},
    {"memref.expand_shape", expand_shape, "reassociation static_output_shape"},
    {"memref.collapse_shape", collapse_shape, "reassociation"},
    {"memref.reshape", reshape},
    {"memref.cast", cast},
    {"memref.memory_space_cast", pass_through},
    {"memref.assume_alignment", assume_alignment, "alignment"},
    {"memref.distinct_objects", pass_through},
    {"memref.reinterpret_cast", reinterpret_cast, KWI_SLICE_ATTRIBUTES},
    {"memref.transpose", transpose, "permutation"},
    {"memref.view", view_bytes},
    {"memref.dim", dimension},
    {"memref.rank", rank_of},
    {"memref.extract_strided_metadata", strided_metadata},
    {"memref.extract_aligned_pointer_as_index", address_of},
    {"vector.type_cast", view_as_vector},
    {"tensor.extract_slice", slice, KWI_SLICE_ATTRIBUTES},
    {"tensor.insert_slice", insert_slice, KWI_SLICE_ATTRIBUTES},
    {"tensor.expand_shape", expand_shape, "reassociation static_output_shape"},
    {"tensor.collapse_shape", collapse_shape, "reassociation"},
    {"tensor.reshape", reshape},
    {"tensor.cast", cast},
    {"tensor.dim", dimension},
    {"tensor.rank", rank_of},
    {"sparse_tensor.load", pass_through},
    {0},
};
