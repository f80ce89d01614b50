/* Sparse tensors, which count as dense: an entry is stored if it is not zero. */
#include "compiler/interpret/array.h"

#include <mlir-c/Dialect/SparseTensor.h>

/* The arrays of a sparse tensor, as the operands of `sparse_tensor.assemble` give them. */
typedef struct assembly {
    const kwi_instr *in;
    MlirAttribute encoding;
    int levels;
    const kwi_attribute *to_dimensions;
    int64_t *level_sizes, *coordinates;
    const kwi_array *result;
} assembly;

static const kwi_attribute *load_map(const kwi_instr *in, MlirAffineMap map, int rank) {
    if (!map.ptr)
        map = mlirAffineMapMultiDimIdentityGet(mlirOperationGetContext(in->op), rank);
    return kwi_load_attribute(in->run, mlirAffineMapAttrGet(map));
}

static MlirAttribute encoding_of(const kwi_value *tensor) {
    return mlirRankedTensorTypeGetEncoding(tensor->type->mlir);
}

/* A level is as long as the last element's coordinate in it says. */
static int64_t level_size(const kwi_instr *in, const kwi_value *tensor, int64_t level) {
    const kwi_array *array = tensor->array;
    KWI_INDEX(last, array->rank);
    for (int i = 0; i < array->rank; i++)
        last[i] = array->sizes[i] - 1;
    MlirAffineMap map = mlirSparseTensorEncodingAttrGetDimToLvl(encoding_of(tensor));
    return kwi_evaluate(in, load_map(in, map, array->rank)->results[level], last) + 1;
}

static void level(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], level_size(in, in->operands[0], kwi_index(in, 1)));
}

/* Compiled code checks only the accesses that it makes, so it need not notice. */
static void require_valid(const kwi_instr *in, bool holds, const char *fault) {
    if (!holds)
        kwi_stop(in, KW_UNDEFINED, "these arrays are not those of a sparse tensor: %s", fault);
}

static int64_t read_number(const kwi_instr *in, size_t operand, int64_t n) {
    const kwi_array *array = kwi_array_of(in, operand);
    require_valid(in, n >= 0 && n < kwi_count(array), "a position is out of bounds");
    kwi_commit(in, kwi_at(array, n), "is used as a position");
    return (int64_t)kwi_at(array, n)->integer;
}

static enum MlirSparseTensorLevelFormat format_of(const assembly *a, int level) {
    enum MlirSparseTensorLevelFormat format =
        mlirSparseTensorEncodingAttrGetLvlFmt(a->encoding, level);
    if (format == MLIR_SPARSE_TENSOR_LEVEL_BATCH || format == MLIR_SPARSE_TENSOR_LEVEL_N_OUT_OF_M)
        kwi_stop(a->in, KW_NOT_INTERPRETED, "the interpreter has no batched or structured levels");
    return format;
}

static bool shares_coordinates(const assembly *a, int level) {
    MlirSparseTensorLevelType type = mlirSparseTensorEncodingAttrGetLvlType(a->encoding, level);
    return format_of(a, level) == MLIR_SPARSE_TENSOR_LEVEL_SINGLETON &&
           !(type & MLIR_SPARSE_PROPERTY_SOA);
}

static void place_value(const assembly *a, int64_t position) {
    const kwi_instr *in = a->in;
    const kwi_array *values = kwi_array_of(in, in->operand_count - 1);
    KWI_INDEX(index, a->result->rank);
    for (int i = 0; i < a->result->rank; i++)
        index[i] = kwi_evaluate(in, a->to_dimensions->results[i], a->coordinates);
    require_valid(in, position < kwi_count(values), "there are too few values");
    int64_t place = kwi_position(in, a->result, index);
    require_valid(in, kwi_at(a->result, place)->origin == 0, "an entry is given twice");
    kwi_copy_element(in, values, position, a->result, place);
}

/* Visits what lies under one position of the level above. `operand` is the level's first array. */
static void assemble_level(const assembly *a, int level, size_t operand, int64_t parent) {
    if (level == a->levels) {
        place_value(a, parent);
        return;
    }
    enum MlirSparseTensorLevelFormat format = format_of(a, level);
    int64_t size = a->level_sizes[level], first = parent, end = parent + 1;
    if (format == MLIR_SPARSE_TENSOR_LEVEL_DENSE) {
        for (int64_t i = 0; (a->coordinates[level] = i) < size; i++)
            assemble_level(a, level + 1, operand, parent * size + i);
        return;
    }
    if (format != MLIR_SPARSE_TENSOR_LEVEL_SINGLETON) {
        int64_t at = format == MLIR_SPARSE_TENSOR_LEVEL_LOOSE_COMPRESSED ? 2 * parent : parent;
        first = read_number(a->in, operand, at);
        end = read_number(a->in, operand++, at + 1);
    }
    int width = 1;
    while (level + width < a->levels && shares_coordinates(a, level + width))
        width++;
    bool is_ordered = !(mlirSparseTensorEncodingAttrGetLvlType(a->encoding, level) &
                        MLIR_SPARSE_PROPERTY_NON_ORDERED);
    require_valid(a->in, first <= end, "the positions decrease");
    for (int64_t position = first, last = 0; position < end; position++) {
        for (int i = 0; i < width; i++) {
            a->coordinates[level + i] = read_number(a->in, operand, position * width + i);
            require_valid(a->in,
                          (uint64_t)a->coordinates[level + i] < (uint64_t)a->level_sizes[level + i],
                          "a coordinate is out of bounds");
        }
        require_valid(a->in, !is_ordered || last <= a->coordinates[level],
                      "the coordinates are out of order");
        last = a->coordinates[level];
        assemble_level(a, level + width, operand + 1, position);
    }
}

static void assemble(const kwi_instr *in) {
    const kwi_array *result = kwi_make(in, 0, NULL);
    kwi_fill(result, (kwi_cell[2]){0});
    MlirAttribute encoding = encoding_of(in->results[0]);
    int levels = (int)mlirSparseTensorEncodingGetLvlRank(encoding);
    KWI_INDEX(sizes, 2 * levels);
    for (int i = 0; i < levels; i++)
        sizes[i] = level_size(in, in->results[0], i);
    const kwi_attribute *map =
        load_map(in, mlirSparseTensorEncodingAttrGetLvlToDim(encoding), levels);
    assemble_level(&(assembly){in, encoding, levels, map, sizes, sizes + levels, result}, 0, 0, 0);
}

/* A tensor's stored entries, each as its coordinates in the levels and then its position. */
typedef struct entry_list {
    int levels;
    KW_VEC(int64_t) numbers;
    size_t count;
} entry_list;

static int compare_entries(const void *a, const void *b, void *levels) {
    const int64_t *x = a, *y = b;
    for (int i = 0; i < *(int *)levels; i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

static bool is_zero(const kwi_instr *in, const kwi_array *array, int64_t position) {
    bool zero = true;
    for (const kwi_cell *cell = kwi_at(array, position); cell < kwi_at(array, position + 1);
         cell++) {
        kwi_require_defined(in, cell, "decides what is stored");
        zero &= array->element->format.precision ? cell->real == 0 : cell->integer == 0;
    }
    return zero;
}

/* Compiled code may also store zeros, so what depends on this has more than one right value. */
static entry_list list_entries(const kwi_instr *in) {
    const kwi_array *array = kwi_array_of(in, 0);
    MlirAttribute encoding = encoding_of(in->operands[0]);
    const kwi_attribute *map =
        load_map(in, mlirSparseTensorEncodingAttrGetDimToLvl(encoding), array->rank);
    entry_list list = {(int)map->count};
    kw_vec_reserve(&list.numbers, 1);
    KWI_EACH_INDEX (n, index, array->rank, array->sizes) {
        if (is_zero(in, array, n))
            continue;
        for (int i = 0; i < list.levels; i++)
            kw_vec_push(&list.numbers, kwi_evaluate(in, map->results[i], index));
        kw_vec_push(&list.numbers, n);
        list.count++;
    }
    qsort_r(list.numbers.items, list.count, (list.levels + 1) * sizeof(int64_t), compare_entries,
            &list.levels);
    kwi_note_fork(in);
    return list;
}

enum { POSITIONS, COORDINATES, ALL_COORDINATES, VALUES, ENTRY_COUNT };

/* One of a tensor's arrays, while the levels are walked to fill it. A value is given by its
 * position in the dense array, and a zero by -1. */
typedef struct disassembly {
    assembly shape;
    const entry_list *entries;
    int which, level;
    KW_VEC(int64_t) numbers;
    int64_t children; /* so far, in the level whose positions are wanted */
} disassembly;

static int64_t coordinate(const disassembly *d, size_t entry, int level) {
    return d->entries->numbers.items[entry * (d->entries->levels + 1) + level];
}

static void disassemble_level(disassembly *d, int level, size_t first, size_t end) {
    if (level == d->entries->levels) {
        if (d->which >= VALUES)
            kw_vec_push(&d->numbers, first < end ? coordinate(d, first, level) : -1);
        return;
    }
    MlirAttribute encoding = d->shape.encoding;
    enum MlirSparseTensorLevelFormat format = format_of(&d->shape, level);
    bool is_dense = format == MLIR_SPARSE_TENSOR_LEVEL_DENSE;
    bool repeats =
        mlirSparseTensorEncodingAttrGetLvlType(encoding, level) & MLIR_SPARSE_PROPERTY_NON_UNIQUE;
    bool counts = d->which == POSITIONS && level == d->level;
    if (counts && (format == MLIR_SPARSE_TENSOR_LEVEL_LOOSE_COMPRESSED || !d->numbers.count))
        kw_vec_push(&d->numbers, d->children);
    for (int64_t i = 0; is_dense ? i < d->shape.level_sizes[level] : first < end; i++) {
        int64_t here = is_dense ? i : coordinate(d, first, level);
        size_t next = first;
        while (next < end && coordinate(d, next, level) == here && (next == first || !repeats))
            next++;
        if (d->which == COORDINATES ? level == d->level
                                    : d->which == ALL_COORDINATES && level >= d->level)
            kw_vec_push(&d->numbers, here);
        d->children += counts;
        disassemble_level(d, level + 1, first, next);
        first = next;
    }
    if (counts)
        kw_vec_push(&d->numbers, d->children);
}

static void disassemble(const kwi_instr *in) {
    entry_list entries = list_entries(in);
    KWI_INDEX(sizes, entries.levels);
    disassembly d = {{in, encoding_of(in->operands[0]), entries.levels, .level_sizes = sizes},
                     &entries,
                     in->operation->variant,
                     in->attributes[0] ? (int)in->attributes[0]->items[0] : entries.levels - 1};
    for (int i = 0; i < entries.levels; i++)
        sizes[i] = level_size(in, in->operands[0], i);
    while (d.which == ALL_COORDINATES && d.level && shares_coordinates(&d.shape, d.level))
        d.level--;
    disassemble_level(&d, 0, 0, entries.count);

    int64_t count = (int64_t)d.numbers.count;
    kwi_array *result = d.which == ENTRY_COUNT ? NULL : kwi_make(in, 0, &count);
    if (!result)
        kwi_set_integer(in, in->results[0], count);
    for (int64_t i = 0; result && i < count; i++) {
        if (d.which != VALUES)
            *kwi_at(result, i) = kwi_integer(in, &result->element->format, d.numbers.items[i]);
        else
            kwi_write(in, result, i,
                      d.numbers.items[i] < 0 ? (kwi_cell[2]){0}
                                             : kwi_at(kwi_array_of(in, 0), d.numbers.items[i]));
    }
    kw_vec_destroy(&d.numbers);
    kw_vec_destroy(&entries.numbers);
}

/* A zero is not stored, so it loses its sign. */
static void convert(const kwi_instr *in) {
    const kwi_array *result = kwi_destination(in, 0, 0);
    if (kw_is_sparse(in->operands[0]->type->mlir) || !kw_is_sparse(in->results[0]->type->mlir))
        return;
    for (int64_t n = 0; n < kwi_count(result); n++)
        for (int64_t i = 0; i < result->parts && is_zero(in, result, n); i++)
            kwi_at(result, n)[i].real = 0;
}

const kwi_operation kwi_sparse_operations[] = {
    {"sparse_tensor.convert", convert},
    {"sparse_tensor.assemble", assemble},
    {"sparse_tensor.positions", disassemble, "level", .variant = POSITIONS},
    {"sparse_tensor.coordinates", disassemble, "level", .variant = COORDINATES},
    {"sparse_tensor.coordinates_buffer", disassemble, .variant = ALL_COORDINATES},
    {"sparse_tensor.values", disassemble, .variant = VALUES},
    {"sparse_tensor.number_of_entries", disassemble, .variant = ENTRY_COUNT},
    {"sparse_tensor.lvl", level},
    {0},
};
