/* Operations that build vectors, and move their lanes about. A scalable vector has its least
 * length. */
#include "compiler/interpret/array.h"
#include "compiler/interpret/dialects/conversions.h"

static void poison_lanes(const kwi_instr *in, kwi_cell *cells, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        cells[i] = (kwi_cell){.state = KWI_POISON, .origin = in->id};
}

static void broadcast(const kwi_instr *in) {
    const kwi_array *source = kwi_array_of(in, 0), *result = kwi_make(in, 0, NULL);
    const kwi_cell *cells = kwi_cells_of(in->operands[0]);
    int rank = source ? source->rank : 0;
    KWI_EACH_INDEX (n, index, result->rank, result->sizes) {
        int64_t from = 0;
        for (int i = 0; i < rank; i++)
            from += source->sizes[i] == 1 ? 0 : index[result->rank - rank + i] * source->strides[i];
        *kwi_at(result, n) = cells[from];
    }
}

/* The first lane of the part at a position; -1 if that is out of range, which gives poison. */
static int64_t part_at(const kwi_instr *in, const kwi_array *vector, size_t first) {
    const kwi_attribute *position = in->attributes[0];
    KWI_INDEX(index, position->count);
    kwi_mixed(in, position, &first, index);
    int64_t lane = 0;
    for (size_t i = 0; i < position->count; i++) {
        if (index[i] < 0 || index[i] >= vector->sizes[i])
            return -1;
        lane += index[i] * vector->strides[i];
    }
    return lane;
}

static void extract(const kwi_instr *in) {
    const kwi_array *vector = kwi_array_of(in, 0);
    int64_t lane = part_at(in, vector, 1), count = in->results[0]->type->parts;
    if (lane < 0)
        poison_lanes(in, kwi_make_cells(in, 0), count);
    else
        memcpy(kwi_make_cells(in, 0), kwi_at(vector, lane), count * sizeof(kwi_cell));
}

static void insert(const kwi_instr *in) {
    const kwi_array *result = kwi_destination(in, 1, 0);
    int64_t lane = part_at(in, result, 2);
    if (lane < 0)
        poison_lanes(in, kwi_at(result, 0), kwi_count(result));
    else
        memcpy(kwi_at(result, lane), kwi_cells_of(in->operands[0]),
               in->operands[0]->type->parts * sizeof(kwi_cell));
}

/* The box of `part`'s shape at `offsets` in `whole`. Strides are always 1. */
static kwi_array *box_in(const kwi_array *whole, const kwi_type *part,
                         const kwi_attribute *offsets) {
    kwi_array *box = kwi_array_view(whole, part->rank, part->shape);
    memcpy(box->strides, whole->strides + whole->rank - part->rank, part->rank * sizeof(int64_t));
    for (size_t i = 0; i < offsets->count; i++)
        box->offset += offsets->items[i] * whole->strides[i];
    return box;
}

static void extract_box(const kwi_instr *in) {
    kwi_array *box = box_in(kwi_array_of(in, 0), in->results[0]->type, in->attributes[0]);
    kwi_give(in, 0, kwi_array_clone(in, box));
    kwi_release(box);
}

static void insert_box(const kwi_instr *in) {
    kwi_array *box = box_in(kwi_destination(in, 1, 0), in->operands[0]->type, in->attributes[0]);
    kwi_copy(in, kwi_array_of(in, 0), box);
    kwi_release(box);
}

static void shuffle(const kwi_instr *in) {
    const kwi_array *first = kwi_array_of(in, 0), *result = kwi_make(in, 0, NULL);
    int64_t lanes = result->strides[0], rows = first->rank ? first->sizes[0] : 1;
    for (int64_t i = 0; i < result->sizes[0]; i++) {
        int64_t row = in->attributes[0]->items[i];
        if (row < 0)
            poison_lanes(in, kwi_at(result, i * lanes), lanes);
        else
            memcpy(kwi_at(result, i * lanes),
                   kwi_at(kwi_array_of(in, row >= rows), (row < rows ? row : row - rows) * lanes),
                   lanes * sizeof(kwi_cell));
    }
}

static void interleave(const kwi_instr *in) {
    const kwi_array *result = kwi_make(in, 0, NULL);
    for (int64_t n = 0; n < result->buffer->count; n++)
        *kwi_at(result, n) = *kwi_at(kwi_array_of(in, n % 2), n / 2);
}

static void deinterleave(const kwi_instr *in) {
    const kwi_array *source = kwi_array_of(in, 0);
    kwi_cell *halves[] = {kwi_make_cells(in, 0), kwi_make_cells(in, 1)};
    for (int64_t n = 0; n < source->buffer->count; n++)
        halves[n % 2][n / 2] = *kwi_at(source, n);
}

static void transpose(const kwi_instr *in) {
    const kwi_array *source = kwi_array_of(in, 0), *result = kwi_make(in, 0, NULL);
    KWI_EACH_INDEX (n, index, result->rank, result->sizes) {
        int64_t from = 0;
        for (int i = 0; i < result->rank; i++)
            from += index[i] * source->strides[in->attributes[0]->items[i]];
        *kwi_at(result, n) = *kwi_at(source, from);
    }
}

static void shape_cast(const kwi_instr *in) {
    memcpy(kwi_make_cells(in, 0), kwi_cells_of(in->operands[0]),
           in->results[0]->type->parts * sizeof(kwi_cell));
}

static void bitcast(const kwi_instr *in) {
    const kwi_type *type = in->results[0]->type;
    kwi_reinterpret(in, &in->operands[0]->type->format, kwi_cells_of(in->operands[0]),
                    &type->format, kwi_make_cells(in, 0), type->parts);
}

static void to_elements(const kwi_instr *in) {
    for (size_t i = 0; i < in->result_count; i++)
        in->results[i]->cells[0] = kwi_cells_of(in->operands[0])[i];
}

static void step(const kwi_instr *in) {
    const kwi_array *result = kwi_make(in, 0, NULL);
    for (int64_t n = 0; n < result->buffer->count; n++)
        *kwi_at(result, n) = kwi_integer(in, &result->element->format, n);
}

/* A mask of no dimensions has one size all the same. */
static void make_mask(const kwi_instr *in) {
    const kwi_array *result = kwi_make(in, 0, NULL);
    int count = KW_MAX(result->rank, 1);
    KWI_INDEX(ends, count);
    if (in->operand_count)
        kwi_indices(in, 0, count, ends);
    else
        memcpy(ends, in->attributes[0]->items, count * sizeof *ends);
    KWI_EACH_INDEX (n, index, result->rank, result->sizes) {
        bool inside = true;
        for (int i = 0; i < count; i++)
            inside &= index[i] < ends[i];
        *kwi_at(result, n) = kwi_integer(in, &result->element->format, inside);
    }
}

static void vscale(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], 1);
    in->results[0]->cells->state = in->run->allowed.reorders ? KWI_LOOSE : 0;
}

/* Transfers and reductions heed the run's mask. */
static void masked(const kwi_instr *in) {
    const kwi_array *mask = in->run->mask = kwi_array_of(in, 0);
    kwi_run_for_results(in, 0);
    in->run->mask = NULL;
    if (in->operand_count < 2)
        return;
    const kwi_array *result = kwi_give(in, 0, kwi_array_clone(in, in->results[0]->array));
    for (int64_t n = 0; n < KW_MIN(result->buffer->count, mask->buffer->count); n++)
        if (!kwi_condition(in, kwi_at(mask, n)))
            *kwi_at(result, n) = *kwi_at(kwi_array_of(in, 1), n);
}

const kwi_operation kwi_vector_operations[] = {
    {"vector.broadcast", broadcast},
    {"vector.extract", extract, "static_position"},
    {"vector.insert", insert, "static_position"},
    {"vector.extract_strided_slice", extract_box, "offsets"},
    {"vector.insert_strided_slice", insert_box, "offsets"},
    {"vector.scalable.extract", extract_box, "pos"},
    {"vector.scalable.insert", insert_box, "pos"},
    {"vector.shuffle", shuffle, "mask"},
    {"vector.interleave", interleave},
    {"vector.deinterleave", deinterleave},
    {"vector.transpose", transpose, "permutation"},
    {"vector.shape_cast", shape_cast},
    {"vector.bitcast", bitcast},
    {"vector.to_elements", to_elements},
    {"vector.step", step},
    {"vector.create_mask", make_mask},
    {"vector.constant_mask", make_mask, "mask_dim_sizes"},
    {"vector.vscale", vscale},
    {"vector.mask", masked},
    {"vector.yield", kwi_do_nothing},
    {0},
};
