/* Operations that build a tensor element by element: of `tensor`, and linalg's packing. */
#include "compiler/interpret/array.h"

#include <inttypes.h>

void kwi_fill(const kwi_array *dense, const kwi_cell *element) {
    for (int64_t i = 0; i < dense->buffer->count; i++)
        dense->buffer->cells[i] = element[i % dense->parts];
}

static kwi_array *make_sized(const kwi_instr *in, size_t first) {
    KWI_INDEX(sizes, in->results[0]->type->rank);
    kwi_result_sizes(in, first, sizes);
    return kwi_make(in, 0, sizes);
}

/* A new sparse tensor holds zeros. */
static void empty(const kwi_instr *in) {
    kwi_array *result = make_sized(in, 0);
    if (kw_is_sparse(in->results[0]->type->mlir))
        kwi_fill(result, (kwi_cell[2]){0});
}

static void alloc_tensor(const kwi_instr *in) {
    if (in->attributes[0]->items[1])
        kwi_forward(in, 0, 1, in->results);
    else
        empty(in);
}

static void splat(const kwi_instr *in) {
    kwi_fill(make_sized(in, 1), kwi_cells_of(in->operands[0]));
}

static void from_elements(const kwi_instr *in) {
    kwi_array *result = kwi_make(in, 0, NULL);
    for (size_t i = 0; i < in->operand_count; i++)
        kwi_store(in, result, (int64_t)i, in->operands[i]);
}

static void store_from_region(const kwi_instr *in, const kwi_array *result, const int64_t *index) {
    for (int i = 0; i < result->rank; i++)
        kwi_set_integer(in, in->regions[0]->arguments[i], index[i]);
    kwi_store(in, result, kwi_position(in, result, index),
              kwi_run_region(in->regions[0])->operands[0]);
}

static void generate(const kwi_instr *in) {
    kwi_array *result = make_sized(in, 0);
    KWI_EACH_INDEX (n, index, result->rank, result->sizes)
        store_from_region(in, result, index);
}

static void pad(const kwi_instr *in) {
    const kwi_array *source = kwi_array_of(in, 0);
    int rank = source->rank;
    size_t next = 1;
    KWI_INDEX(low, 3 * rank);
    int64_t *sizes = low + rank, *inner = sizes + rank;
    kwi_mixed(in, in->attributes[0], &next, low);
    kwi_mixed(in, in->attributes[1], &next, sizes);
    for (int i = 0; i < rank; i++)
        if (low[i] < 0 || sizes[i] < 0)
            kwi_stop(in, KW_FAILED_CHECK, "tensor.pad has a negative padding");
        else if (__builtin_add_overflow(sizes[i], (kwi_int)low[i] + source->sizes[i], &sizes[i]))
            kwi_stop(in, KW_FAILED_CHECK, "the padded tensor is too large");
    kwi_array *result = kwi_make(in, 0, sizes);
    KWI_EACH_INDEX (n, index, rank, sizes) {
        bool inside = true;
        for (int i = 0; i < rank; i++) {
            inner[i] = index[i] - low[i];
            inside &= inner[i] >= 0 && inner[i] < source->sizes[i];
        }
        if (inside)
            kwi_copy_element(in, source, kwi_position(in, source, inner), result, n);
        else
            store_from_region(in, result, index);
    }
}

static void concat(const kwi_instr *in) {
    const kwi_array *first = kwi_array_of(in, 0);
    int64_t axis = in->attributes[0]->items[0];
    KWI_INDEX(sizes, first->rank);
    memcpy(sizes, first->sizes, first->rank * sizeof *sizes);
    for (size_t i = 1; i < in->operand_count; i++)
        sizes[axis] += kwi_array_of(in, i)->sizes[axis];
    const kwi_array *result = kwi_make(in, 0, sizes);
    kwi_array *part = kwi_array_view(result, result->rank, sizes);
    for (size_t i = 0; i < in->operand_count; i++) {
        part->sizes[axis] = kwi_array_of(in, i)->sizes[axis];
        kwi_copy(in, kwi_array_of(in, i), part);
        part->offset += part->sizes[axis] * part->strides[axis];
    }
    kwi_release(part);
}

/* For gather and scatter: the slices of `whole` at a tensor of coordinates, one after another. */
typedef struct slices {
    const kwi_array *whole, *coordinates;
    const kwi_attribute *dimensions;
} slices;

/* The shape of all the slices together, with or without their dimensions of size 1. */
static void shape_of_slices(const slices *s, int rank, int64_t *sizes) {
    int lead = s->coordinates->rank - 1;
    bool keeps_units = rank == lead + s->whole->rank;
    memcpy(sizes, s->coordinates->sizes, lead * sizeof *sizes);
    for (int i = 0, chosen = 0, next = lead; i < s->whole->rank; i++) {
        bool is_chosen = (size_t)chosen < s->dimensions->count && s->dimensions->items[chosen] == i;
        chosen += is_chosen;
        if (!is_chosen || keeps_units)
            sizes[next++] = is_chosen ? 1 : s->whole->sizes[i];
    }
}

static void move_slices(const kwi_instr *in, const slices *s, const kwi_array *parts,
                        bool gathers) {
    int rank = s->whole->rank;
    KWI_INDEX(sizes, 2 * rank);
    int64_t *at = sizes + rank, count = (int64_t)s->dimensions->count;
    memcpy(sizes, s->whole->sizes, rank * sizeof *sizes);
    for (int64_t i = 0; i < count; i++)
        sizes[s->dimensions->items[i]] = 1;
    for (int64_t next = 0, part = 0; next < kwi_count(s->coordinates); next += count) {
        KWI_EACH_INDEX (n, index, rank, sizes) {
            memcpy(at, index, rank * sizeof *at);
            for (int64_t i = 0; i < count; i++)
                at[s->dimensions->items[i]] = kwi_index_in(in, &s->coordinates->element->format,
                                                           kwi_at(s->coordinates, next + i));
            if (gathers)
                kwi_copy_element(in, s->whole, kwi_position(in, s->whole, at), parts, part++);
            else
                kwi_copy_element(in, parts, part++, s->whole, kwi_position(in, s->whole, at));
        }
    }
}

static void gather(const kwi_instr *in) {
    slices s = {kwi_array_of(in, 0), kwi_array_of(in, 1), in->attributes[0]};
    KWI_INDEX(sizes, in->results[0]->type->rank);
    shape_of_slices(&s, in->results[0]->type->rank, sizes);
    move_slices(in, &s, kwi_make(in, 0, sizes), true);
}

static void scatter(const kwi_instr *in) {
    const kwi_array *parts = kwi_array_of(in, 0);
    slices s = {kwi_destination(in, 1, 0), kwi_array_of(in, 2), in->attributes[0]};
    KWI_INDEX(sizes, parts->rank);
    shape_of_slices(&s, parts->rank, sizes);
    kwi_require_same_sizes(in, parts, &(kwi_array){.rank = parts->rank, .sizes = sizes});
    move_slices(in, &s, parts, false);
}

/* A packed array has the plain one's dimensions, permuted and counted in tiles, and then those of
 * a tile. The attributes are the permutation, the tiled dimensions, and the tiles' sizes. */
static int64_t outer_dimension(const kwi_instr *in, int i) {
    return in->attributes[0]->count ? in->attributes[0]->items[i] : i;
}

/* Gives a tile's size along each plain dimension. */
static void read_tiles(const kwi_instr *in, size_t first, const kwi_array *plain,
                       const kwi_array *packed, int64_t *tile) {
    const kwi_attribute *tiled = in->attributes[1];
    KWI_INDEX(sizes, tiled->count);
    kwi_mixed(in, in->attributes[2], &first, sizes);
    for (int i = 0; i < plain->rank; i++)
        tile[i] = 1;
    for (size_t i = 0; i < tiled->count; i++) {
        if (sizes[i] <= 0)
            kwi_stop(in, KW_FAILED_CHECK, "a tile's size is %" PRId64, sizes[i]);
        kwi_require_size(in, "a tile's size", packed->sizes[plain->rank + i], sizes[i]);
        tile[tiled->items[i]] = sizes[i];
    }
    for (int i = 0; i < plain->rank; i++) {
        int64_t d = outer_dimension(in, i);
        kwi_require_size(in, "the number of tiles", packed->sizes[i],
                         (plain->sizes[d] + tile[d] - 1) / tile[d]);
    }
}

/* False for a place in the padding. */
static bool plain_index(const kwi_instr *in, const kwi_array *plain, const int64_t *tile,
                        const int64_t *packed_index, int64_t *index) {
    for (int i = 0; i < plain->rank; i++)
        index[outer_dimension(in, i)] = packed_index[i] * tile[outer_dimension(in, i)];
    bool inside = true;
    for (size_t i = 0; i < in->attributes[1]->count; i++) {
        int64_t d = in->attributes[1]->items[i];
        inside &= (index[d] += packed_index[plain->rank + i]) < plain->sizes[d];
    }
    return inside;
}

static void pack_or_unpack(const kwi_instr *in) {
    bool packs = in->operation->variant, pads = packs && in->attributes[3]->items[2];
    const kwi_array *source = kwi_array_of(in, 0), *result = kwi_destination(in, 1, 0);
    const kwi_array *plain = packs ? source : result, *packed = packs ? result : source;
    KWI_INDEX(tile, 2 * plain->rank);
    int64_t *at = tile + plain->rank;
    read_tiles(in, 2 + pads, plain, packed, tile);
    KWI_EACH_INDEX (n, index, packed->rank, packed->sizes) {
        int64_t there = kwi_position(in, packed, index);
        if (plain_index(in, plain, tile, index, at)) {
            int64_t here = kwi_position(in, plain, at);
            kwi_copy_element(in, source, packs ? here : there, result, packs ? there : here);
        } else if (pads) {
            kwi_store(in, result, there, in->operands[2]);
        } else if (packs) {
            kwi_stop(in, KW_FAILED_CHECK,
                     "the tiles do not divide the tensor, and there is no padding value");
        }
    }
}

#define PACKING "outer_dims_perm inner_dims_pos static_inner_tiles operandSegmentSizes"

const kwi_operation kwi_tensor_operations[] = {
    {"tensor.empty", empty},
    {"tensor.splat", splat},
    {"tensor.from_elements", from_elements},
    {"tensor.generate", generate},
    {"tensor.pad", pad, "static_low static_high"},
    {"tensor.yield", kwi_do_nothing},
    {"tensor.concat", concat, "dim"},
    {"tensor.gather", gather, "gather_dims"},
    {"tensor.scatter", scatter, "scatter_dims"},
    {"bufferization.alloc_tensor", alloc_tensor, "operandSegmentSizes"},
    {"linalg.pack", pack_or_unpack, PACKING, .variant = true},
    {"linalg.unpack", pack_or_unpack, PACKING},
    {"vector.from_elements", from_elements},
    {"sparse_tensor.concatenate", concat, "dimension"},
    {0},
};
