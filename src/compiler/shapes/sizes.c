/* The sizes of tensors. Those of an operation that has no rule here are unknowns. */
#include "compiler/shapes/sizes.h"

#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

enum { MOST_COUNTS = 256 };

/* Gives the size of one of `op`'s results along a dynamic axis, or false. */
typedef bool rule(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis, kw_monomial *size);

/* Among the dynamic axes. */
static intptr_t place_of(MlirType type, intptr_t axis) {
    intptr_t place = 0;
    while (axis-- > 0)
        place += mlirShapedTypeIsDynamicDim(type, axis);
    return place;
}

static bool from_operands(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                          kw_monomial *size) {
    *size = kw_integer_of(s, kw_operand(op, place_of(kw_result_type(op, result), axis)));
    return true;
}

static bool from_destination(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                             kw_monomial *size) {
    intptr_t first = mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op);
    if (kw_op_is(op, "tensor.insert tensor.insert_slice"))
        first = 1;
    else if (kw_op_is(op, "tensor.cast"))
        first = 0;
    else if (!mlirLinalgGetIndexingMapsAttribute(op).ptr)
        return false;
    if (!mlirTypeIsARankedTensor(kw_operand_type(op, first + result)))
        return false;
    *size = kw_size_of(s, kw_operand(op, first + result), axis);
    return true;
}

static bool from_slice(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                       kw_monomial *size) {
    intptr_t first = 1 + kw_segment_size(op, 1);
    *size = kw_integer_of(s, kw_operand(op, first + place_of(kw_result_type(op, result), axis)));
    return true;
}

static bool from_expansion(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                           kw_monomial *size) {
    (void)result;
    MlirAttribute sizes = kw_attribute(op, "static_output_shape");
    intptr_t operand = 1;
    for (intptr_t i = 0; i < axis; i++)
        operand += mlirDenseI64ArrayGetElement(sizes, i) == KW_DYNAMIC;
    int64_t stated = mlirDenseI64ArrayGetElement(sizes, axis);
    *size =
        stated == KW_DYNAMIC ? kw_integer_of(s, kw_operand(op, operand)) : kw_monomial_of(stated);
    return true;
}

static bool from_group(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                       kw_monomial *size) {
    (void)result;
    MlirAttribute group = mlirArrayAttrGetElement(kw_attribute(op, "reassociation"), axis);
    bool fits = true;
    *size = kw_monomial_of(1);
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); i++) {
        intptr_t member = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i));
        fits &= kw_monomial_multiply(*size, kw_size_of(s, kw_operand(op, 0), member), size);
    }
    return fits;
}

bool kw_requested_size(kw_sizes *s, MlirOperation reshape, intptr_t axis, kw_monomial *size) {
    MlirOperation shape = kw_definer(kw_operand(reshape, 1));
    if (kw_element_bits(kw_operand_type(reshape, 1)) != 64)
        return false;
    if (kw_op_is(shape, "tensor.from_elements") && kw_is_size_type(kw_operand_type(shape, axis))) {
        *size = kw_integer_of(s, kw_operand(shape, axis));
        return true;
    }
    if (!kw_op_is(shape, "arith.constant") ||
        !mlirAttributeIsADenseElements(kw_attribute(shape, "value")))
        return false;
    MlirAttribute number =
        mlirElementsAttrGetValue(kw_attribute(shape, "value"), 1, &(uint64_t){axis});
    *size = kw_monomial_of(mlirIntegerAttrGetValueInt(number));
    return true;
}

static bool from_shape(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                       kw_monomial *size) {
    (void)result;
    return kw_requested_size(s, op, axis, size);
}

/* Along an axis that is not joined, or not padded. */
static bool from_source(kw_sizes *s, MlirOperation op, intptr_t result, intptr_t axis,
                        kw_monomial *size) {
    (void)result;
    *size = kw_size_of(s, kw_operand(op, 0), axis);
    if (kw_op_is(op, "tensor.concat"))
        return axis != kw_int_attribute(op, "dim");
    return !mlirDenseI64ArrayGetElement(kw_attribute(op, "static_low"), axis) &&
           !mlirDenseI64ArrayGetElement(kw_attribute(op, "static_high"), axis);
}

static const struct {
    const char *names;
    rule *find;
} rules[] = {
    {"tensor.empty tensor.generate memref.alloc", from_operands},
    {"linalg. tensor.insert tensor.insert_slice tensor.cast", from_destination},
    {"tensor.extract_slice", from_slice},
    {"tensor.expand_shape", from_expansion},
    {"tensor.collapse_shape", from_group},
    {"tensor.reshape", from_shape},
    {"tensor.concat tensor.pad", from_source},
};

static void note_count(kw_sizes *s, const kw_monomial *shape, intptr_t rank) {
    kw_monomial count = kw_monomial_of(1);
    for (intptr_t axis = 0; axis < rank; axis++)
        kw_monomial_multiply(count, shape[axis], &count);
    count.factor = 1;
    KW_EACH (known, &s->counts)
        if (kw_same_unknowns(*known, count))
            return;
    if (s->counts.count < MOST_COUNTS)
        kw_vec_push(&s->counts, count);
}

static const kw_monomial *read_shape(kw_sizes *s, MlirValue shaped, rule *find) {
    MlirType type = mlirValueGetType(shaped);
    intptr_t rank = mlirShapedTypeGetRank(type);
    kw_monomial *shape = kw_arena_alloc(&s->unit->arena, rank, sizeof *shape);
    for (intptr_t axis = 0; axis < rank; axis++)
        if (mlirShapedTypeIsStaticDim(type, axis))
            shape[axis] = kw_monomial_of(mlirShapedTypeGetDimSize(type, axis));
        else if (!find || !find(s, kw_definer(shaped), mlirOpResultGetResultNumber(shaped), axis,
                                &shape[axis]))
            shape[axis] = kw_new_unknown(s, shaped, axis, 0);
    kw_map_put(&s->shapes, shaped.ptr, shape);
    note_count(s, shape, rank);
    return shape;
}

kw_monomial kw_size_of(kw_sizes *s, MlirValue shaped, intptr_t axis) {
    if (mlirShapedTypeIsStaticDim(mlirValueGetType(shaped), axis))
        return kw_monomial_of(mlirShapedTypeGetDimSize(mlirValueGetType(shaped), axis));
    const kw_monomial *shape = kw_map_get(&s->shapes, shaped.ptr);
    return kw_monomial_update((shape ? shape : read_shape(s, shaped, NULL))[axis]);
}

static bool is_dynamic(MlirType type) {
    return (mlirTypeIsARankedTensor(type) || mlirTypeIsAMemRef(type)) &&
           !mlirShapedTypeHasStaticShape(type);
}

/* The sizes along one loop are always checked to agree. */
static void note_loops(kw_sizes *s, MlirOperation op) {
    enum { MOST_LOOPS = 64 };
    struct {
        MlirValue operand;
        intptr_t axis;
    } first[MOST_LOOPS] = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirAffineMap map = kw_indexing_map(op, i);
        for (intptr_t axis = 0; map.ptr && axis < mlirAffineMapGetNumResults(map); axis++) {
            MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
            intptr_t loop =
                mlirAffineExprIsADim(index) ? mlirAffineDimExprGetPosition(index) : MOST_LOOPS;
            if (loop >= MOST_LOOPS)
                continue;
            if (first[loop].operand.ptr)
                kw_note_equal(s, kw_size_of(s, first[loop].operand, first[loop].axis),
                              kw_size_of(s, kw_operand(op, i), axis));
            first[loop].operand = kw_operand(op, i);
            first[loop].axis = axis;
        }
    }
}

static void read_results(kw_sizes *s, MlirOperation op) {
    size_t row = 0;
    while (row < KW_COUNT(rules) && !kw_op_is(op, rules[row].names))
        row++;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (is_dynamic(kw_result_type(op, i)))
            read_shape(s, mlirOperationGetResult(op, i),
                       row < KW_COUNT(rules) ? rules[row].find : NULL);
}

void kw_sizes_read(kw_sizes *s, MlirOperation op) {
    MlirBlock block = mlirOperationGetBlock(op);
    /* The arguments' sizes are to be the oldest unknowns, so that others are found as those. */
    for (intptr_t i = 0; !s->age && i < mlirBlockGetNumArguments(block); i++)
        if (is_dynamic(mlirValueGetType(mlirBlockGetArgument(block, i))))
            read_shape(s, mlirBlockGetArgument(block, i), NULL);
    s->age += !s->age;

    s->b = kw_build_before(op);
    if (kw_op_is(op, "cf.assert") || kw_is_requirement(op))
        kw_note_true(s, kw_operand(op, 0));
    else if (kw_op_is(op, "linalg.") && kw_any_operand(op, is_dynamic))
        note_loops(s, op);
    else
        kw_read_integer(s, op);
    if (kw_any_result(op, is_dynamic))
        read_results(s, op);
}

void kw_sizes_destroy(kw_sizes *s) {
    kw_map_destroy(&s->integers);
    kw_map_destroy(&s->shapes);
    kw_map_destroy(&s->unknowns);
    kw_map_destroy(&s->built);
    kw_vec_destroy(&s->counts);
}
