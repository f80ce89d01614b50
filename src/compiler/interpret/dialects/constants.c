/* Constants, poison and globals. */
#include "bridge/mlir.h"
#include "compiler/interpret/array.h"

static void read_dense(const kwi_instr *in, MlirAttribute elements, const kwi_array *array) {
    const kwi_format *format = &array->element->format;
    bool is_dense = mlirAttributeIsADenseElements(elements);
    bool is_splat = is_dense && mlirDenseElementsAttrIsSplat(elements);
    int64_t count = is_splat ? KW_MIN(array->parts, array->buffer->count) : array->buffer->count;
    size_t size = (format->bits + 7) / 8;
    MlirStringRef bytes = kw_bridge_raw_elements(elements);
    if (!is_dense && bytes.length != count * size)
        kwi_stop(in, KW_NOT_INTERPRETED, "the source lacks the data of this constant");
    bytes.data = is_dense ? mlirDenseElementsAttrGetRawData(elements) : bytes.data;
    kwi_cell *cells = array->buffer->cells;
    for (int64_t i = 0; i < count; i++) {
        cells[i] = is_dense && format->bits == 1
                       ? (kwi_cell){.integer = mlirDenseElementsAttrGetBoolValue(elements, i)}
                       : kwi_decode_bytes(format, bytes.data + i * size, size);
        cells[i].origin = in->id;
    }
    if (is_splat)
        kwi_fill(array, cells);
}

static void read_sparse(const kwi_instr *in, MlirAttribute elements, const kwi_array *array) {
    kwi_array *indices = kwi_read_elements(in, mlirSparseElementsAttrGetIndices(elements));
    kwi_array *values = kwi_read_elements(in, mlirSparseElementsAttrGetValues(elements));
    kwi_fill(array, (kwi_cell[2]){0});
    KWI_INDEX(index, array->rank);
    for (int64_t n = 0; n < kwi_count(values); n++) {
        for (int i = 0; i < array->rank; i++)
            index[i] = (int64_t)kwi_at(indices, n * array->rank + i)->integer;
        kwi_copy_element(in, values, n, array, kwi_position(in, array, index));
    }
    kwi_release(indices);
    kwi_release(values);
}

kwi_array *kwi_read_elements(const kwi_instr *in, MlirAttribute elements) {
    const kwi_type *type = kwi_load_type(in->run, mlirAttributeGetType(elements));
    kwi_array *array = kwi_array_create(in, type->element, type->rank, type->shape);
    (mlirAttributeIsASparseElements(elements) ? read_sparse : read_dense)(in, elements, array);
    return array;
}

/* A number is read as a tensor of it, which gives all of its bits. */
static kwi_cell read_number(const kwi_instr *in, MlirAttribute number) {
    MlirType type =
        mlirRankedTensorTypeGet(0, NULL, mlirAttributeGetType(number), (MlirAttribute){0});
    kwi_array *array = kwi_read_elements(in, mlirDenseElementsAttrSplatGet(type, number));
    kwi_cell cell = *kwi_at(array, 0);
    kwi_release(array);
    return cell;
}

static void constant(const kwi_instr *in) {
    kwi_value *value = kw_map_get(&in->run->constants, in);
    if (!value) {
        MlirAttribute attribute = kw_attribute(in->op, "value");
        value = kw_arena_alloc(&in->run->arena, 1, sizeof *value);
        if (in->results[0]->type->kind != KWI_SCALAR)
            value->array = kwi_read_elements(in, attribute);
        else if (!mlirAttributeIsAArray(attribute))
            value->cells[0] = read_number(in, attribute);
        else
            for (int i = 0; i < 2; i++)
                value->cells[i] = read_number(in, mlirArrayAttrGetElement(attribute, i));
        kw_map_put(&in->run->constants, in, value);
    }
    kwi_assign(in->results[0], value);
}

static void poison(const kwi_instr *in) {
    const kwi_type *type = in->results[0]->type;
    const kwi_cell cell = {.state = KWI_POISON, .origin = in->id};
    in->results[0]->cells[0] = in->results[0]->cells[1] = cell;
    if (type->kind == KWI_SCALAR)
        return;
    int rank = KW_MAX(type->rank, 0);
    KWI_INDEX(sizes, rank);
    for (int i = 0; i < rank; i++)
        sizes[i] = KW_MAX(type->shape[i], 0);
    kwi_array *array = kwi_give(in, 0, kwi_array_create(in, type->element, rank, sizes));
    for (int64_t i = 0; i < array->buffer->count; i++)
        array->buffer->cells[i] = cell;
}

static kwi_array *initial_memref(const kwi_instr *in, MlirOperation global) {
    const kwi_type *type = in->results[0]->type;
    MlirAttribute initial = kw_attribute(global, "initial_value");
    if (!initial.ptr)
        kwi_stop(in, KW_NOT_INTERPRETED,
                 "the interpreter has no @%s, which the module only declares",
                 in->attributes[0]->text);
    kwi_array *array = kwi_array_lay_out(in, type, type->rank, type->shape, KWI_OF_VALUE);
    if (!mlirAttributeIsAUnit(initial)) {
        kwi_array *elements = kwi_read_elements(in, initial);
        kwi_copy(in, elements, array);
        kwi_release(elements);
    }
    array->buffer->storage = kw_attribute(global, "constant").ptr ? KWI_READ_ONLY : KWI_OF_GLOBAL;
    return array;
}

/* A global of `ml_program` with no value holds zeros. */
static void set_initial_value(const kwi_instr *in, MlirOperation global, kwi_value *value) {
    const kwi_type *type = in->results[0]->type;
    MlirAttribute initial = kw_attribute(global, "value");
    if (!initial.ptr && type->kind != KWI_SCALAR) {
        value->array = kwi_array_create(in, type->element, type->rank, type->shape);
        kwi_fill(value->array, (kwi_cell[2]){0});
    } else if (initial.ptr && mlirAttributeIsAElements(initial)) {
        value->array = kwi_read_elements(in, initial);
    } else if (initial.ptr &&
               (mlirAttributeIsAInteger(initial) || mlirAttributeIsAFloat(initial))) {
        value->cells[0] = read_number(in, initial);
    } else if (initial.ptr) {
        kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter has no value for @%s",
                 in->attributes[0]->text);
    }
}

static void access_global(const kwi_instr *in) {
    kwi_run *run = in->run;
    MlirOperation global = kwi_find_symbol(run, in->op, in->attributes[0]->text);
    kwi_value *value = kw_map_get(&run->globals, global.ptr);
    bool stores = in->operation->variant;
    if (!value) {
        value = kw_arena_alloc(&run->arena, 1, sizeof *value);
        if (kw_op_is(global, "memref.global"))
            value->array = initial_memref(in, global);
        else if (!stores)
            set_initial_value(in, global, value);
        kw_map_put(&run->globals, global.ptr, value);
    }
    run->wrote_global |= stores;
    if (stores)
        kwi_assign(value, in->operands[0]);
    else
        kwi_assign(in->results[0], value);
}

const kwi_operation kwi_constant_operations[] = {
    {"arith.constant", constant},
    {"complex.constant", constant},
    {"index.constant", constant},
    {"index.bool.constant", constant},
    {"ub.poison", poison},
    {"memref.get_global", access_global, "name"},
    {"ml_program.global_load", access_global, "global"},
    {"ml_program.global_load_const", access_global, "global"},
    {"ml_program.global_store", access_global, "global", .variant = true},
    {0},
};
