/* Reading the operands and attributes of an operation that nothing has verified. */
#include "compiler/import/hlo/hlo.h"

#include <inttypes.h>

#define BLANKS " \t\r\n"

bool kw_hlo_expect(kw_importer *im, bool condition, const char *complaint) {
    if (!condition)
        kw_import_refuse(im, "%s", complaint);
    return condition && !im->error;
}

bool kw_hlo_expect_counts(kw_importer *im, size_t operands, size_t results) {
    size_t takes = mlirOperationGetNumOperands(im->op), gives = mlirOperationGetNumResults(im->op);
    if (takes != operands || gives != results)
        kw_import_refuse(im, "has %zu operands and %zu results, but needs %zu and %zu", takes,
                         gives, operands, results);
    return !im->error;
}

void kw_hlo_expect_sizes(kw_importer *im, const char *what, kw_values actual, kw_values wanted) {
    kw_arena *arena = &im->unit->arena;
    if (actual.count != wanted.count)
        kw_import_refuse(im, "has rank %zu for %s, which must be %zu", actual.count, what,
                         wanted.count);
    for (size_t i = 0; i < actual.count && !im->error; i++)
        kw_require_same_size(im, kw_arena_format(arena, "dimension %zu of %s", i, what),
                             actual.items[i], wanted.items[i]);
}

kw_tensors kw_hlo_new_tensors(kw_importer *im, size_t count) {
    return (kw_tensors){kw_arena_alloc(&im->unit->arena, count, sizeof(kw_tensor)), count};
}

kw_tensors kw_hlo_operands(kw_importer *im, size_t first, size_t count) {
    kw_tensors operands = kw_hlo_new_tensors(im, count);
    for (size_t i = 0; i < count; i++) {
        operands.items[i] = kw_tensor_operand(im, first + i);
        kw_hlo_expect_sizes(im, kw_arena_format(&im->unit->arena, "operand %zu", first + i + 1),
                            operands.items[i].sizes, operands.items->sizes);
    }
    return operands;
}

void kw_hlo_replace(kw_importer *im, kw_tensors results) {
    for (size_t i = 0; i < results.count && !im->error; i++)
        kw_tensor_replace(im, i, results.items[i]);
}

bool kw_hlo_flag(kw_importer *im, const char *name) {
    MlirAttribute flag = kw_attribute(im->op, name);
    if (flag.ptr && !mlirAttributeIsABool(flag))
        kw_import_refuse(im, "needs true or false for '%s'", name);
    return flag.ptr && !im->error && mlirBoolAttrGetValue(flag);
}

/* StableHLO counts from the end with negative numbers, and has the last by default. */
size_t kw_hlo_axis(kw_importer *im, const char *name, size_t rank) {
    MlirAttribute number = kw_attribute(im->op, name);
    if (number.ptr && !mlirAttributeIsAInteger(number))
        kw_import_refuse(im, "needs an integer for '%s'", name);
    int64_t axis = number.ptr && !im->error ? mlirIntegerAttrGetValueInt(number) : -1;
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        kw_import_refuse(im, "has %s %" PRId64 ", but its operand has rank %zu", name, axis, rank);
    return im->error ? 0 : axis < 0 ? axis + rank : (size_t)axis;
}

const int64_t *kw_hlo_list(kw_importer *im, const char *name, size_t count, int64_t otherwise) {
    MlirAttribute list = kw_attribute(im->op, name);
    bool is_array = list.ptr && mlirAttributeIsADenseI64Array(list);
    bool is_dense = list.ptr && mlirAttributeIsADenseIntElements(list) &&
                    kw_element_bits(mlirAttributeGetType(list)) == 64;
    int64_t length = is_array   ? mlirDenseArrayGetNumElements(list)
                     : is_dense ? mlirElementsAttrGetNumElements(list)
                                : -1;
    if (list.ptr && length != (int64_t)count)
        kw_import_refuse(im, "needs %zu integers for '%s'", count, name);
    int64_t *items = kw_arena_alloc(&im->unit->arena, count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        items[i] = !list.ptr || im->error ? otherwise
                   : is_array             ? mlirDenseI64ArrayGetElement(list, i)
                                          : mlirDenseElementsAttrGetInt64Value(list, i);
    return items;
}

kw_numbers kw_hlo_field(kw_importer *im, const char *name, const char *field) {
    MlirAttribute attribute = kw_attribute(im->op, name);
    kw_numbers numbers = {0};
    if (!attribute.ptr || !mlirAttributeIsAOpaque(attribute)) {
        kw_import_refuse(im, "lacks '%s'", name);
        return numbers;
    }
    const char *next = strstr(
        kw_arena_string(&im->unit->arena, kw_span_of_ref(mlirOpaqueAttrGetData(attribute))), field);
    if (!next)
        return numbers;
    next += strlen(field);
    next += strspn(next, "=[" BLANKS);
    for (char *end;; next = end + strspn(end, "," BLANKS)) {
        int64_t number = strtoll(next, &end, 10);
        if (end == next)
            return numbers;
        kw_vec_push(&numbers, number);
    }
}

kw_values kw_hlo_with(kw_importer *im, kw_values values, size_t position, MlirValue value) {
    MlirValue *copy = kw_import_values(im, values.count, values);
    copy[position] = value;
    return (kw_values){copy, values.count};
}

MlirValue kw_hlo_product(kw_importer *im, kw_values sizes, size_t first, size_t end) {
    MlirValue product = kw_size(im, 1);
    for (size_t i = first; i < end; i++)
        product = kw_size_mul(im, product, sizes.items[i]);
    return product;
}

bool kw_hlo_is_empty(kw_values sizes) {
    KW_EACH (size, &sizes)
        if (kw_size_is(*size, 0))
            return true;
    return false;
}
