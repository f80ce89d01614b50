#include "compiler/import/importer.h"

#include "compiler/ir/require.h"

#include <inttypes.h>

void kw_import_refuse(kw_importer *im, const char *format, ...) {
    if (im->error)
        return;
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    im->error = kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(im->op), "%s %s",
                                   kw_op_name(im->op), text.data);
    kw_text_destroy(&text);
}

MlirValue *kw_import_values(kw_importer *im, size_t count, kw_values first) {
    MlirValue *values = kw_arena_alloc(&im->unit->arena, count, sizeof *values);
    for (size_t i = 0; i < KW_MIN(count, first.count); i++)
        values[i] = first.items[i];
    return values;
}

kw_values kw_import_operands(kw_importer *im, MlirOperation op) {
    size_t count = mlirOperationGetNumOperands(op);
    MlirValue *values = kw_import_values(im, count, (kw_values){0});
    for (size_t i = 0; i < count; i++)
        values[i] = kw_operand(op, i);
    return (kw_values){values, count};
}

int64_t kw_import_number(const kw_importer *im, const char *name) {
    MlirAttribute number = kw_attribute(im->op, name);
    return mlirAttributeIsABool(number) ? mlirBoolAttrGetValue(number)
                                        : mlirIntegerAttrGetValueInt(number);
}

int64_t kw_import_item(const kw_importer *im, const char *name, size_t index) {
    return mlirDenseI64ArrayGetElement(kw_attribute(im->op, name), index);
}

bool kw_import_case_is(const kw_importer *im, const char *name, const char *wanted) {
    MlirAttribute attribute = kw_attribute(im->op, name);
    kw_text text = {0};
    if (attribute.ptr)
        mlirAttributePrint(attribute, kw_append_ref, &text);
    bool found = strstr(kw_text_string(&text), wanted);
    kw_text_destroy(&text);
    return found;
}

MlirValue kw_size(kw_importer *im, int64_t number) {
    return kw_build_index(&im->b, number);
}

bool kw_size_is(MlirValue size, int64_t number) {
    int64_t actual;
    return kw_constant_int(size, &actual) && actual == number;
}

static bool are_constants(MlirValue a, MlirValue b, int64_t *x, int64_t *y) {
    return kw_constant_int(a, x) && kw_constant_int(b, y);
}

MlirValue kw_size_add(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    if (are_constants(a, b, &x, &y) && !__builtin_add_overflow(x, y, &x))
        return kw_size(im, x);
    return kw_size_is(a, 0) ? b : kw_size_is(b, 0) ? a : KW_OP(&im->b, "arith.addi", a, b);
}

MlirValue kw_size_sub(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    if (are_constants(a, b, &x, &y) && !__builtin_sub_overflow(x, y, &x))
        return kw_size(im, x);
    return kw_size_is(b, 0) ? a : KW_OP(&im->b, "arith.subi", a, b);
}

MlirValue kw_size_mul(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    if (are_constants(a, b, &x, &y) && !__builtin_mul_overflow(x, y, &x))
        return kw_size(im, x);
    return kw_size_is(a, 1) ? b : kw_size_is(b, 1) ? a : KW_OP(&im->b, "arith.muli", a, b);
}

MlirValue kw_size_floor_div(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    if (are_constants(a, b, &x, &y) && y > 0)
        return kw_size(im, x / y - (x % y < 0));
    return kw_size_is(b, 1) ? a : KW_OP(&im->b, "arith.floordivsi", a, b);
}

MlirValue kw_size_min(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    return !are_constants(a, b, &x, &y) ? KW_OP(&im->b, "arith.minsi", a, b) : x < y ? a : b;
}

MlirValue kw_size_max(kw_importer *im, MlirValue a, MlirValue b) {
    int64_t x, y;
    return !are_constants(a, b, &x, &y) ? KW_OP(&im->b, "arith.maxsi", a, b) : x > y ? a : b;
}

void kw_require_same_size(kw_importer *im, const char *what, MlirValue actual, MlirValue wanted) {
    if (kw_same_int(actual, wanted))
        return;
    int64_t x, y;
    if (are_constants(actual, wanted, &x, &y))
        kw_import_refuse(im, "has %" PRId64 " for %s, which must be %" PRId64, x, what, y);
    else
        kw_build_require(im->unit, &im->b, kw_build_compare(&im->b, "eq", actual, wanted),
                         KW_RT_SIZE_MISMATCH,
                         kw_arena_format(&im->unit->arena, "%s of %s", what, kw_op_name(im->op)),
                         KW_VALUES(actual, wanted));
}

void kw_require_at_most(kw_importer *im, MlirValue a, MlirValue b, const char *complaint) {
    if (kw_same_int(a, b))
        return;
    int64_t x, y;
    if (!are_constants(a, b, &x, &y))
        kw_build_require(im->unit, &im->b, kw_build_compare(&im->b, "sle", a, b), KW_RT_OTHER,
                         kw_arena_format(&im->unit->arena, "%s %s", kw_op_name(im->op), complaint),
                         (kw_values){0});
    else if (x > y)
        kw_import_refuse(im, "%s", complaint);
}
