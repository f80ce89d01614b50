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

static int64_t read_number(const kwi_instr *in, size_t operand, int64_t n) {
    const kwi_array *array = kwi_array_of(in, operand);
    if (n < 0 || n >= kwi_count(array))
        kwi_stop_out_of_bounds(in, 0, n, kwi_count(array));
    kwi_commit(in, kwi_at(array, n), "is used as a position");
    return (int64_t)kwi_at(array, n)->integer;
}

static bool shares_coordinates(const assembly *a, int level) {
    MlirSparseTensorLevelType type = mlirSparseTensorEncodingAttrGetLvlType(a->encoding, level);
    return mlirSparseTensorEncodingAttrGetLvlFmt(a->encoding, level) ==
               MLIR_SPARSE_TENSOR_LEVEL_SINGLETON &&
           !(type & MLIR_SPARSE_PROPERTY_SOA);
}

static void place_value(const assembly *a, int64_t position) {
    const kwi_instr *in = a->in;
    const kwi_array *values = kwi_array_of(in, in->operand_count - 1);
    KWI_INDEX(index, a->result->rank);
    for (int i = 0; i < a->result->rank; i++)
        index[i] = kwi_evaluate(in, a->to_dimensions->results[i], a->coordinates);
    if (position >= kwi_count(values))
        kwi_stop_out_of_bounds(in, 0, position, kwi_count(values));
    kwi_copy_element(in, values, position, a->result, kwi_position(in, a->result, index));
}

/* Visits what lies under one position of the level above. `operand` is the level's first array. */
static void assemble_level(const assembly *a, int level, size_t operand, int64_t parent) {
    if (level == a->levels) {
        place_value(a, parent);
        return;
    }
    enum MlirSparseTensorLevelFormat format =
        mlirSparseTensorEncodingAttrGetLvlFmt(a->encoding, level);
    int64_t size = a->level_sizes[level], first = parent, end = parent + 1;
    if (format == MLIR_SPARSE_TENSOR_LEVEL_DENSE) {
        for (int64_t i = 0; (a->coordinates[level] = i) < size; i++)
            assemble_level(a, level + 1, operand, parent * size + i);
        return;
    }
    if (format == MLIR_SPARSE_TENSOR_LEVEL_BATCH || format == MLIR_SPARSE_TENSOR_LEVEL_N_OUT_OF_M)
        kwi_stop(a->in, KW_NOT_INTERPRETED, "the interpreter has no batched or structured levels");
    if (format != MLIR_SPARSE_TENSOR_LEVEL_SINGLETON) {
        int64_t at = format == MLIR_SPARSE_TENSOR_LEVEL_LOOSE_COMPRESSED ? 2 * parent : parent;
        first = read_number(a->in, operand, at);
        end = read_number(a->in, operand++, at + 1);
    }
    int width = 1;
    while (level + width < a->levels && shares_coordinates(a, level + width))
        width++;
    for (int64_t position = first; position < end; position++) {
        for (int i = 0; i < width; i++)
            a->coordinates[level + i] = read_number(a->in, operand, position * width + i);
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

const kwi_operation kwi_sparse_operations[] = {
    {"sparse_tensor.assemble", assemble},
    {"sparse_tensor.lvl", level},
    {0},
};
