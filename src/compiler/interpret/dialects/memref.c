/* Allocating, freeing and accessing buffers: `memref`, `bufferization`, and `affine`'s accesses. */
#include "compiler/interpret/accumulator.h"
#include "compiler/interpret/array.h"

#include <inttypes.h>

static void allocate(const kwi_instr *in) {
    const kwi_type *type = in->results[0]->type;
    KWI_INDEX(sizes, type->rank);
    kwi_result_sizes(in, 0, sizes);
    kwi_array *array =
        kwi_give(in, 0, kwi_array_lay_out(in, type, type->rank, sizes, in->operation->variant));
    if (in->operation->variant == KWI_ON_STACK) {
        array->buffer->references++;
        kw_vec_push(&in->run->stack, array->buffer);
    }
}

static void free_buffer(const kwi_instr *in, kwi_buffer *buffer) {
    if (!buffer->cells)
        kwi_stop(in, KW_MISUSED_MEMORY, "this frees memory that was freed at line %u",
                 kw_op_location(in->run->instrs.items[buffer->freed_by - 1]->op).line);
    if (buffer->storage != KWI_ON_HEAP)
        kwi_stop(in, KW_MISUSED_MEMORY, "this frees memory that memref.alloc did not make");
    kwi_free_buffer(in, buffer);
}

static void deallocate(const kwi_instr *in) {
    free_buffer(in, kwi_array_of(in, 0)->buffer);
}

static void reallocate(const kwi_instr *in) {
    const kwi_array *old = kwi_array_of(in, 0);
    int64_t size;
    kwi_result_sizes(in, 1, &size);
    kwi_array *array = kwi_array_lay_out(in, in->results[0]->type, 1, &size, KWI_ON_HEAP);
    for (int64_t i = 0; i < KW_MIN(size, old->sizes[0]); i++)
        kwi_copy_element(in, old, kwi_position(in, old, &i), array, i);
    if (size > old->sizes[0]) /* one that does not grow may stay where it is */
        free_buffer(in, old->buffer);
    kwi_give(in, 0, array);
}

static void alloca_scope(const kwi_instr *in) {
    size_t height = in->run->stack.count;
    kwi_run_for_results(in, 0);
    kwi_pop_stack(in, height);
}

void kwi_access_index(const kwi_instr *in, size_t operand, int64_t *index) {
    if (in->attributes[0] && in->attributes[0]->results)
        kwi_apply_map(in, in->attributes[0], operand + 1, index);
    else
        kwi_indices(in, operand + 1, kwi_array_of(in, operand)->rank, index);
}

static int64_t accessed_position(const kwi_instr *in, size_t operand) {
    int64_t index[kwi_array_of(in, operand)->rank + 1];
    kwi_access_index(in, operand, index);
    return kwi_position(in, kwi_array_of(in, operand), index);
}

static void load(const kwi_instr *in) {
    kwi_load(in, kwi_array_of(in, 0), accessed_position(in, 0), in->results[0]);
}

static void store(const kwi_instr *in) {
    int64_t position = accessed_position(in, 1);
    kwi_store(in, kwi_destination(in, 1, 0), position, in->operands[0]);
}

static void atomic_update(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 1);
    int64_t position = accessed_position(in, 1);
    const char *step = kwi_atomic_step(in->attributes[0]->items[0]);
    kwi_cell *old = in->results[0]->cells, next = in->operands[0]->cells[0];
    in->run->is_atomic = true;
    kwi_read(in, array, position, old);
    if (step)
        next = kwi_compute(in, kwi_find_operation(step), &array->element->format, old, &next);
    kwi_write(in, array, position, &next);
    in->run->is_atomic = false;
}

static void generic_atomic_update(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    int64_t position = accessed_position(in, 0);
    in->run->is_atomic = true;
    kwi_load(in, array, position, in->regions[0]->arguments[0]);
    kwi_assign(in->results[0], in->regions[0]->arguments[0]);
    kwi_store(in, array, position, kwi_run_region(in->regions[0])->operands[0]);
    in->run->is_atomic = false;
}

/* All is read before anything is written. */
static void copy(const kwi_instr *in) {
    kwi_array *from = kwi_array_of(in, 0), *to = kwi_array_of(in, 1);
    from = from->buffer == to->buffer ? kwi_array_clone(in, from) : kwi_retain(from);
    kwi_copy(in, from, to);
    kwi_release(from);
}

/* One end of a transfer, which goes on in row-major order from its first element. */
typedef struct dma_end {
    const kwi_array *array;
    int64_t first;
    int64_t space;
} dma_end;

static dma_end read_dma_end(const kwi_instr *in, const kwi_attribute *map, size_t *next) {
    const kwi_value *memref = in->operands[(*next)++];
    dma_end end = {memref->array};
    KWI_INDEX(index, end.array->rank);
    if (map->results)
        kwi_apply_map(in, map, *next, index);
    else
        kwi_indices(in, *next, end.array->rank, index);
    *next += map->results ? map->inputs : (size_t)end.array->rank;
    kwi_position(in, end.array, index);
    for (int i = 0; i < end.array->rank; i++)
        end.first = end.first * end.array->sizes[i] + index[i];
    MlirAttribute space = mlirMemRefTypeGetMemorySpace(memref->type->mlir);
    end.space = space.ptr && mlirAttributeIsAInteger(space) ? mlirIntegerAttrGetValueInt(space) : 0;
    return end;
}

static int64_t dma_position(const kwi_instr *in, const dma_end *end, int64_t distance) {
    const kwi_array *array = end->array;
    int64_t n = end->first + distance;
    if (n < 0 || n >= kwi_count(array))
        kwi_stop(in, KW_FAILED_CHECK, "the transfer is out of bounds at element %" PRId64, n);
    KWI_INDEX(index, array->rank);
    for (int i = array->rank; i-- > 0; n /= array->sizes[i])
        index[i] = n % array->sizes[i];
    return kwi_position(in, array, index);
}

/* The stride is that of the slower memory, which has the lower number. */
static void start_dma(const kwi_instr *in) {
    size_t next = 0;
    bool is_affine = in->attributes[0]->results;
    dma_end from = read_dma_end(in, in->attributes[0], &next);
    dma_end to = read_dma_end(in, in->attributes[1], &next);
    int64_t count = is_affine ? 0 : kwi_index(in, next++);
    read_dma_end(in, in->attributes[2], &next);
    count = is_affine ? kwi_index(in, next++) : count;
    int64_t stride = next < in->operand_count ? kwi_index(in, next) : 1;
    int64_t chunk = next < in->operand_count ? kwi_index(in, next + 1) : 1;
    if (chunk <= 0)
        kwi_stop(in, KW_UNDEFINED, "the elements for each stride must be positive");
    for (int64_t i = 0; i < count; i++) {
        int64_t strided = i / chunk * stride + i % chunk;
        kwi_copy_element(in, from.array,
                         dma_position(in, &from, from.space <= to.space ? strided : i), to.array,
                         dma_position(in, &to, from.space <= to.space ? i : strided));
    }
}

static void to_tensor(const kwi_instr *in) {
    kwi_give(in, 0, kwi_array_clone(in, kwi_array_of(in, 0)));
}

static void copy_to_heap(const kwi_instr *in) {
    const kwi_array *from = kwi_array_of(in, 0);
    kwi_copy(in, from,
             kwi_give(in, 0,
                      kwi_array_lay_out(in, in->results[0]->type, from->rank, from->sizes,
                                        KWI_ON_HEAP)));
}

/* The buffer of a tensor that was made of one is that buffer. Any other is a copy. */
static void to_buffer(const kwi_instr *in) {
    MlirOperation maker = kw_definer(kw_operand(in->op, 0));
    if (kw_op_is(maker, "bufferization.to_tensor"))
        kwi_assign(in->results[0], kw_map_get(&in->run->values, kw_operand(maker, 0).ptr));
    else
        copy_to_heap(in);
}

static void materialize(const kwi_instr *in) {
    kwi_copy(in, kwi_array_of(in, 0), kwi_destination(in, 1, 0));
}

static bool is_among_operands(const kwi_instr *in, const kwi_buffer *buffer, size_t first) {
    for (size_t i = first; i < in->operand_count; i++)
        if (kwi_array_of(in, i)->buffer == buffer)
            return true;
    return false;
}

/* Frees each buffer whose condition holds, once, unless it is retained. A retained one is then
 * owned. */
static void deallocate_owned(const kwi_instr *in) {
    size_t count = (in->operand_count - in->result_count) / 2;
    for (size_t i = 0; i < in->result_count; i++)
        kwi_set_integer(in, in->results[i], false);
    for (size_t i = 0; i < count; i++) {
        kwi_buffer *buffer = kwi_array_of(in, i)->buffer;
        if (!kwi_condition(in, in->operands[count + i]->cells))
            continue;
        for (size_t j = 0; j < in->result_count; j++)
            in->results[j]->cells->integer |= kwi_array_of(in, 2 * count + j)->buffer == buffer;
        if (!is_among_operands(in, buffer, 2 * count) && buffer->freed_by != in->id)
            free_buffer(in, buffer);
    }
}

const kwi_operation kwi_memref_operations[] = {
    {"memref.alloc", allocate, .variant = KWI_ON_HEAP},
    {"memref.alloca", allocate, .variant = KWI_ON_STACK},
    {"memref.alloca_scope", alloca_scope},
    {"memref.alloca_scope.return", kwi_do_nothing},
    {"memref.dealloc", deallocate},
    {"memref.realloc", reallocate},
    {"memref.load", load},
    {"memref.store", store},
    {"memref.atomic_rmw", atomic_update, "kind"},
    {"memref.generic_atomic_rmw", generic_atomic_update},
    {"memref.atomic_yield", kwi_do_nothing},
    {"memref.copy", copy},
    {"memref.prefetch", kwi_do_nothing},
    {"memref.dma_start", start_dma, "src_map dst_map tag_map"},
    {"memref.dma_wait", kwi_do_nothing},
    {"affine.load", load, "map"},
    {"affine.store", store, "map"},
    {"affine.prefetch", kwi_do_nothing},
    {"affine.dma_start", start_dma, "src_map dst_map tag_map"},
    {"affine.dma_wait", kwi_do_nothing},
    {"tensor.extract", load},
    {"tensor.insert", store},
    {"bufferization.to_tensor", to_tensor},
    {"bufferization.to_buffer", to_buffer},
    {"bufferization.clone", copy_to_heap},
    {"bufferization.materialize_in_destination", materialize},
    {"bufferization.dealloc", deallocate_owned},
    {"bufferization.dealloc_tensor", kwi_do_nothing},
    {0},
};
