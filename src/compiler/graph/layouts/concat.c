/* A concatenation is a copy of each part into its place, which fusion gives to whatever computes
 * the part. Elementwise work on a concatenation is therefore done on the parts instead.
 *
 * Parts of one or two columns would be stored an element at a time, though. Those become one
 * operation that selects among the columns, and whose vector loop interleaves them. */
#include "compiler/graph/graph.h"

#include "compiler/graph/generic.h"
#include "compiler/graph/layouts/slices.h"

#include <mlir-c/AffineExpr.h>

enum { WIDEST_PART = 2, MOST_COLUMNS = 8, FEWEST_ROWS = 16, MOST_PARTS = 8, SHORTEST_RUN = 16 };

static bool is_narrow(MlirOperation concat, intptr_t axis) {
    MlirType type = kw_result_type(concat, 0);
    intptr_t rank = mlirShapedTypeGetRank(type);
    bool narrow =
        kw_is_scalar(kw_element_of(type)) && mlirShapedTypeGetDimSize(type, axis) <= MOST_COLUMNS;
    double rows = 1;
    for (intptr_t i = 0; i < rank; i++) {
        int64_t size = mlirShapedTypeGetDimSize(type, i);
        narrow &= i <= axis || size == 1;
        rows *= i >= axis ? 1 : mlirShapedTypeIsDynamicSize(size) ? FEWEST_ROWS : (double)size;
    }
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(concat); i++) {
        int64_t width = mlirShapedTypeGetDimSize(kw_operand_type(concat, i), axis);
        narrow &= width > 0 && width <= WIDEST_PART;
    }
    return narrow && rows >= FEWEST_ROWS;
}

static MlirAffineMap column_map(MlirContext context, intptr_t rank, intptr_t axis, int64_t column) {
    MlirAffineExpr indexes[KW_MAX_DIMS];
    for (intptr_t i = 0; i < rank; i++)
        indexes[i] = i == axis ? mlirAffineConstantExprGet(context, column)
                               : mlirAffineDimExprGet(context, i);
    return mlirAffineMapGet(context, rank, 0, rank, indexes);
}

static void select_columns(MlirOperation concat, intptr_t axis) {
    kw_builder b = kw_build_before(concat);
    MlirType type = kw_result_type(concat, 0);
    intptr_t rank = mlirShapedTypeGetRank(type);
    MlirValue operands[MOST_COLUMNS + 1];
    MlirAffineMap maps[MOST_COLUMNS + 1];
    int count = 0;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(concat); i++)
        for (int64_t j = 0; j < mlirShapedTypeGetDimSize(kw_operand_type(concat, i), axis); j++) {
            operands[count] = kw_operand(concat, i);
            maps[count++] = column_map(b.context, rank, axis, j);
        }
    operands[count] = kw_build_empty(&b, type, kw_operand(concat, 0));
    maps[count] = mlirAffineMapMultiDimIdentityGet(b.context, rank);
    MlirOperation generic = kw_build_generic(&b, (kw_values){operands, count + 1}, maps, 1);

    kw_builder body = kw_build_in_generic(generic);
    MlirValue column =
        KW_BUILD_VALUE(&body, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(b.context)),
                       .attributes = {{"dim", kw_integer(&b, 64, axis)}});
    MlirValue element = mlirBlockGetArgument(body.block, 0);
    for (int i = 1; i < count; i++)
        element = kw_select(&body, kw_compare_to(&body, "eq", column, i),
                            mlirBlockGetArgument(body.block, i), element);
    KW_BUILD(&body, "linalg.yield", KW_VALUES(element));
    kw_replace(concat, KW_VALUES(mlirOperationGetResult(generic, 0)));
}

/* Whether each part is static along the axis, and fills vectors. */
static bool has_long_parts(MlirOperation concat, intptr_t axis) {
    bool suits = mlirOperationGetNumOperands(concat) <= MOST_PARTS;
    for (intptr_t i = 0; suits && i < mlirOperationGetNumOperands(concat); i++) {
        MlirType type = kw_operand_type(concat, i);
        double run = 1;
        for (intptr_t inner = axis; inner < mlirShapedTypeGetRank(type); inner++)
            run *= mlirShapedTypeIsDynamicDim(type, inner)
                       ? SHORTEST_RUN
                       : (double)mlirShapedTypeGetDimSize(type, inner);
        suits = mlirShapedTypeIsStaticDim(type, axis) && run >= SHORTEST_RUN;
    }
    return suits;
}

/* The input of elementwise arithmetic that alone reads the concatenation, or KW_NONE. */
static intptr_t find_reader(MlirOperation concat, intptr_t axis, MlirOperation *reader) {
    MlirValue whole = mlirOperationGetResult(concat, 0);
    MlirBlock block = mlirOperationGetBlock(concat);
    *reader = kw_sole_user(whole);
    if (!kw_is_plain_linalg(*reader) || !has_long_parts(concat, axis))
        return KW_NONE;
    MlirValue result = mlirOperationGetResult(*reader, 0);
    intptr_t output = mlirOperationGetNumOperands(*reader) - 1, input = 0;
    while (kw_operand(*reader, input).ptr != whole.ptr)
        input++;
    return input < output &&
                   mlirAffineMapEqual(kw_indexing_map(*reader, input),
                                      kw_indexing_map(*reader, output)) &&
                   kw_can_compute_part(block, result, KW_DIM(axis), KW_ELEMENTWISE) &&
                   !kw_can_compute_part(block, result, KW_DIM(axis), KW_TRANSPOSITIONS)
               ? input
               : KW_NONE;
}

/* Returns the concatenation that takes the reader's place. */
static MlirOperation sink(MlirOperation concat, intptr_t axis, MlirOperation reader,
                          intptr_t input) {
    kw_builder b = kw_build_before(reader);
    MlirValue whole = mlirOperationGetResult(reader, 0), parts[MOST_PARTS];
    intptr_t count = mlirOperationGetNumOperands(concat);
    int64_t offset = 0;
    for (intptr_t i = 0; i < count; i++) {
        int64_t size = mlirShapedTypeGetDimSize(kw_operand_type(concat, i), axis);
        kw_tensor_part part = {KW_DIM(axis)};
        part.ranges[axis] =
            (struct kw_strided_range){kw_known(offset), kw_known(size), kw_known(1)};
        offset += size;
        parts[i] = kw_build_part(&b, whole, &part, KW_ELEMENTWISE);
        kw_replace(kw_definer(kw_operand(kw_definer(parts[i]), input)),
                   KW_VALUES(kw_operand(concat, i)));
    }
    MlirValue sunk =
        KW_BUILD_VALUE(&b, "tensor.concat", {parts, count}, KW_TYPES(mlirValueGetType(whole)),
                       {{"dim", kw_attribute(concat, "dim")}});
    mlirValueReplaceAllUsesOfWith(whole, sunk);
    kw_erase_if_unused(whole);
    return kw_definer(sunk);
}

/* What still asks for its sizes gets a tensor that has nothing else. */
static void erase(MlirOperation concat) {
    kw_builder b = kw_build_before(concat);
    MlirType type = kw_result_type(concat, 0);
    kw_replace(concat, KW_VALUES(kw_build_empty(&b, type, kw_operand(concat, 0))));
}

kw_error *kw_sink_concatenations(kw_unit *unit) {
    KW_EACH_UNDER (each, unit->module, "tensor.concat") {
        MlirOperation concat = *each, reader;
        intptr_t axis = kw_int_attribute(concat, "dim");
        if (kw_is_unusual_tensor(kw_result_type(concat, 0)) ||
            mlirShapedTypeIsDynamicDim(kw_result_type(concat, 0), axis))
            continue;
        for (intptr_t input; (input = find_reader(concat, axis, &reader)) != KW_NONE;) {
            MlirOperation sunk = sink(concat, axis, reader, input);
            erase(concat);
            concat = sunk;
        }
        if (is_narrow(concat, axis)) {
            mlirContextGetOrLoadDialect(unit->context, kw_ref("linalg"));
            select_columns(concat, axis);
        }
    }
    return NULL;
}
