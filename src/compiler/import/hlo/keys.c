/* Most comparators are `f(x) < f(y)`. Then f is computed once for each element, on vectors, and as
 * an integer, so that the sort itself compares only integers. */
#include "compiler/import/hlo/hlo.h"

#include "compiler/import/scalars.h"

typedef struct mirror {
    MlirOperation holder;
    int side;       /* of the arguments that the left expression reads: 0 for even, 1 for odd */
    kw_map matched; /* from a left value to its right one */
} mirror;

static bool have_same_form(MlirOperation x, MlirOperation y) {
    intptr_t attributes = mlirOperationGetNumAttributes(x);
    bool same = kw_op_is(x, "arith. math. complex. tensor.extract") && kw_op_is(y, kw_op_name(x)) &&
                mlirOperationGetNumOperands(x) == mlirOperationGetNumOperands(y) &&
                mlirOperationGetNumResults(x) == 1 &&
                mlirTypeEqual(kw_result_type(x, 0), kw_result_type(y, 0)) &&
                attributes == mlirOperationGetNumAttributes(y);
    for (intptr_t i = 0; same && i < attributes; i++) {
        MlirNamedAttribute ours = mlirOperationGetAttribute(x, i),
                           theirs = mlirOperationGetAttribute(y, i);
        same = mlirIdentifierEqual(ours.name, theirs.name) &&
               mlirAttributeEqual(ours.attribute, theirs.attribute);
    }
    return same;
}

/* Whether `right` is to one element what `left` is to the other. */
static bool mirrors(mirror *m, MlirValue left, MlirValue right) {
    if (kw_map_get(&m->matched, left.ptr) == right.ptr)
        return true;
    if (!kw_is_inside(left, m->holder))
        return left.ptr == right.ptr;
    MlirOperation x = kw_definer(left), y = kw_definer(right);
    if (!x.ptr) {
        intptr_t number = mlirBlockArgumentGetArgNumber(left);
        return number % 2 == m->side &&
               right.ptr == mlirBlockGetArgument(kw_body(m->holder), number ^ 1).ptr;
    }
    bool same = y.ptr && have_same_form(x, y);
    for (intptr_t i = 0; same && i < mlirOperationGetNumOperands(x); i++)
        same = mirrors(m, kw_operand(x, i), kw_operand(y, i));
    if (same)
        kw_map_put(&m->matched, left.ptr, (void *)right.ptr);
    return same;
}

static bool has_sides(MlirOperation holder, MlirOperation comparison, int side) {
    mirror m = {holder, side};
    bool found = mirrors(&m, kw_operand(comparison, 0), kw_operand(comparison, 1));
    kw_map_destroy(&m.matched);
    return found;
}

/* The two zeros are equal, and NaN is above all else: that is PyTorch's order, and StableHLO leaves
 * NaN's place open unless the comparator settles it. */
static MlirValue key_of_float(kw_builder *b, MlirValue x, MlirType type, int64_t top) {
    unsigned width = kw_bits_of(type);
    MlirType real = width == 32 ? mlirF32TypeGet(b->context) : mlirF64TypeGet(b->context);
    x = kw_convert_scalar(b, x, false, real);
    MlirValue bits = kw_convert(b, "arith.bitcast", type, x);
    MlirValue is_negative = kw_build_compare(b, "olt", x, kw_build_float(b, real, 0));
    MlirValue key = kw_select(b, is_negative, kw_with_number(b, "arith.xori", bits, -1),
                              kw_with_number(b, "arith.ori", bits, top));
    return kw_select(b, kw_build_compare(b, "uno", x, x), kw_build_int(b, type, -1), key);
}

static MlirValue key_of(kw_builder *b, MlirValue x, bool is_unsigned, MlirType type) {
    int64_t top = kw_bits_of(type) == 32 ? INT32_MIN : INT64_MIN;
    if (mlirTypeIsAFloat(mlirValueGetType(x)))
        return key_of_float(b, x, type, top);
    x = kw_convert(b, is_unsigned ? "arith.extui" : "arith.extsi", type, x);
    return is_unsigned ? x : kw_with_number(b, "arith.xori", x, top);
}

kw_tensor kw_hlo_sort_keys(kw_importer *im, kw_tensors operands) {
    MlirOperation comparison = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(im->op)), 0));
    if (!kw_op_is(comparison, "arith.cmpi arith.cmpf") || operands.count > KW_MOST_GENERIC_INPUTS ||
        !kw_is_inside(mlirOperationGetResult(comparison, 0), im->op))
        return (kw_tensor){0};
    const char *predicate = kw_predicate_name(comparison); /* as "slt", "uge" or "ogt" */
    MlirType compared = kw_operand_type(comparison, 0);
    bool is_swapped = !has_sides(im->op, comparison, 0);
    if (!kw_is_listed(kw_span_of(predicate + 1), "lt le gt ge") || mlirTypeIsAIndex(compared) ||
        kw_bits_of(compared) > 64 || (is_swapped && !has_sides(im->op, comparison, 1)))
        return (kw_tensor){0};

    MlirType type = kw_int_type(&im->b, kw_bits_of(compared) <= 32 ? 32 : 64);
    kw_generic keys = {.outputs = {{kw_tensor_empty(im, type, operands.items->sizes)}}};
    for (size_t i = 0; i < operands.count; i++)
        keys.inputs[i].tensor = operands.items[i];
    kw_begin_generic(im, &keys);
    MlirValue *both = kw_import_values(im, 2 * operands.count, (kw_values){0});
    for (size_t i = 0; i < 2 * operands.count; i++)
        both[i] = keys.in[i / 2];
    MlirValue result =
        *kw_hlo_apply(im, 0, (kw_values){both, 2 * operands.count}, (kw_values){0}).items;
    MlirValue key = key_of(&im->b, kw_operand(kw_definer(result), 0), predicate[0] == 'u', type);
    if ((predicate[1] == 'g') != is_swapped)
        key = kw_with_number(&im->b, "arith.xori", key, -1);
    return kw_end_generic(im, &keys, KW_VALUES(key));
}
