/* Moving vectors to and from memrefs and tensors, a lane at a time. */
#include "compiler/interpret/array.h"

/* In each row the variant tells which way the lanes go, and how their places are found. */
enum { READS = 0, WRITES = 1, INDEXED = 2, PACKED = 4 };

static void move_element(const kwi_instr *in, const kwi_array *array, const int64_t *index,
                         kwi_cell *lanes) {
    if (in->operation->variant & WRITES)
        kwi_write(in, array, kwi_position(in, array, index), lanes);
    else
        kwi_read(in, array, kwi_position(in, array, index), lanes);
}

/* The dimensions of a vector that are not inside the array's elements. */
static int outer_rank(const kwi_array *vector, const kwi_array *array) {
    return vector->rank - (array->element->kind == KWI_VECTOR ? array->element->rank : 0);
}

/* A vector's dimensions are the array's last. Those that the array lacks have size 1. */
static void place_lane(const kwi_array *array, const int64_t *start, int rank, const int64_t *lane,
                       int64_t *index) {
    for (int i = 0; i < array->rank; i++) {
        int axis = i - array->rank + rank;
        index[i] = (int64_t)((uint64_t)start[i] + (axis < 0 ? 0 : lane[axis]));
    }
}

static void load_or_store(const kwi_instr *in) {
    size_t operand = in->operation->variant & WRITES;
    const kwi_array *array = kwi_array_of(in, operand);
    const kwi_array *vector = operand ? kwi_array_of(in, 0) : kwi_make(in, 0, NULL);
    KWI_INDEX(start, 2 * array->rank);
    int64_t *index = start + array->rank;
    kwi_access_index(in, operand, start);
    int rank = outer_rank(vector, array);
    KWI_EACH_INDEX (n, lane, rank, vector->sizes) {
        place_lane(array, start, rank, lane, index);
        move_element(in, array, index, kwi_at(vector, n * array->parts));
    }
}

/* The operands are the array, its index, perhaps a vector of offsets along its last dimension, the
 * mask, and the values: those to write, or those of the lanes that are off. */
static void masked_access(const kwi_instr *in) {
    int variant = in->operation->variant;
    size_t last = in->operand_count - 1;
    const kwi_array *array = variant & WRITES ? kwi_destination(in, 0, 0) : kwi_array_of(in, 0);
    const kwi_array *vector =
        variant & WRITES ? kwi_array_of(in, last) : kwi_destination(in, last, 0);
    const kwi_array *mask = kwi_array_of(in, last - 1), *offsets = kwi_array_of(in, last - 2);
    KWI_INDEX(start, 2 * array->rank);
    int64_t *index = start + array->rank, moved = 0;
    kwi_indices(in, 1, array->rank, start);
    KWI_EACH_INDEX (n, lane, vector->rank, vector->sizes) {
        if (variant & PACKED && lane[vector->rank - 1] == 0)
            moved = 0;
        if (!kwi_is_on(in, mask, n) || !kwi_is_on(in, in->run->mask, n))
            continue;
        place_lane(array, start, variant & INDEXED ? 0 : vector->rank, lane, index);
        if (variant & (INDEXED | PACKED) && array->rank)
            index[array->rank - 1] =
                (int64_t)((uint64_t)start[array->rank - 1] +
                          (variant & PACKED
                               ? moved++
                               : kwi_index_in(in, &offsets->element->format, kwi_at(offsets, n))));
        move_element(in, array, index, kwi_at(vector, n));
    }
}

/* A transfer's mask has the dimensions that are not broadcast, in the array's order. */
static int64_t mask_lane(const kwi_array *mask, const kwi_attribute *map, const int64_t *lane) {
    int64_t n = 0;
    for (size_t dimension = 0, axis = 0; dimension < map->inputs; dimension++)
        for (size_t i = 0; i < map->count; i++)
            if (map->results[i]->kind == KWI_INPUT && map->results[i]->number == (int64_t)dimension)
                n += lane[i] * mask->strides[axis++];
    return n;
}

/* False for a lane past the end of a dimension that is not promised to be in bounds. */
static bool place_transferred(const kwi_instr *in, const kwi_array *array, const int64_t *start,
                              const int64_t *lane, int64_t *index) {
    const kwi_attribute *map = in->attributes[0], *in_bounds = in->attributes[1];
    memcpy(index, start, array->rank * sizeof *index);
    bool inside = true;
    for (size_t i = 0; i < map->count; i++) {
        if (map->results[i]->kind != KWI_INPUT)
            continue;
        int64_t d = map->results[i]->number;
        bool overflows = __builtin_add_overflow(index[d], lane[i], &index[d]);
        inside &= in_bounds->items[i] || (!overflows && index[d] < array->sizes[d]);
    }
    return inside;
}

static void transfer(const kwi_instr *in) {
    size_t operand = in->operation->variant & WRITES;
    const kwi_array *array = operand ? kwi_destination(in, 1, 0) : kwi_array_of(in, 0);
    const kwi_array *vector = operand ? kwi_array_of(in, 0) : kwi_make(in, 0, NULL);
    const kwi_array *mask =
        in->attributes[2]->items[3] ? kwi_array_of(in, in->operand_count - 1) : in->run->mask;
    KWI_INDEX(start, 2 * array->rank);
    int64_t *index = start + array->rank;
    kwi_indices(in, operand + 1, array->rank, start);
    KWI_EACH_INDEX (n, lane, (int)in->attributes[0]->count, vector->sizes) {
        kwi_cell *lanes = kwi_at(vector, n * array->parts);
        if (place_transferred(in, array, start, lane, index) &&
            (!mask || kwi_is_on(in, mask, mask_lane(mask, in->attributes[0], lane))))
            move_element(in, array, index, lanes);
        else if (!operand)
            memcpy(lanes, kwi_cells_of(in->operands[1 + array->rank]),
                   array->parts * sizeof *lanes);
    }
}

#define TRANSFER "permutation_map in_bounds operandSegmentSizes"

const kwi_operation kwi_transfer_operations[] = {
    {"vector.load", load_or_store, .variant = READS},
    {"vector.store", load_or_store, .variant = WRITES},
    {"affine.vector_load", load_or_store, "map", .variant = READS},
    {"affine.vector_store", load_or_store, "map", .variant = WRITES},
    {"vector.maskedload", masked_access, .variant = READS},
    {"vector.maskedstore", masked_access, .variant = WRITES},
    {"vector.gather", masked_access, .variant = READS | INDEXED},
    {"vector.scatter", masked_access, .variant = WRITES | INDEXED},
    {"vector.expandload", masked_access, .variant = READS | PACKED},
    {"vector.compressstore", masked_access, .variant = WRITES | PACKED},
    {"vector.transfer_read", transfer, TRANSFER, .variant = READS},
    {"vector.transfer_write", transfer, TRANSFER, .variant = WRITES},
    {0},
};
