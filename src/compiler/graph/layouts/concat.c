/* A concatenation is a copy of each part into its place, which fusion gives to whatever computes the
 * part. Parts of one or two columns would be stored an element at a time, though. Those become one
 * operation that selects among the columns, and whose vector loop interleaves them. */
#include "compiler/graph/graph.h"

#include "compiler/graph/generic.h"

#include <mlir-c/AffineExpr.h>

enum { WIDEST_PART = 2, MOST_COLUMNS = 8, FEWEST_ROWS = 16 };

static bool is_narrow(MlirOperation concat, intptr_t axis) {
    MlirType type = kw_result_type(concat, 0);
    intptr_t rank = mlirShapedTypeGetRank(type);
    bool narrow = rank <= KW_MAX_DIMS && kw_is_scalar(kw_element_of(type)) &&
                  mlirShapedTypeIsStaticDim(type, axis) &&
                  mlirShapedTypeGetDimSize(type, axis) <= MOST_COLUMNS;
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
    MlirValue column = KW_BUILD_VALUE(&body, "linalg.index",
                                      .results = KW_TYPES(mlirIndexTypeGet(b.context)),
                                      .attributes = {{"dim", kw_integer(&b, 64, axis)}});
    MlirValue element = mlirBlockGetArgument(body.block, 0);
    for (int i = 1; i < count; i++)
        element = kw_select(&body, kw_compare_to(&body, "eq", column, i),
                            mlirBlockGetArgument(body.block, i), element);
    KW_BUILD(&body, "linalg.yield", KW_VALUES(element));
    kw_replace(concat, KW_VALUES(mlirOperationGetResult(generic, 0)));
}

void kw_interleave_concatenations(kw_unit *unit) {
    KW_EACH_UNDER (concat, unit->module, "tensor.concat") {
        intptr_t axis = kw_int_attribute(*concat, "dim");
        if (!is_narrow(*concat, axis))
            continue;
        mlirContextGetOrLoadDialect(unit->context, kw_ref("linalg"));
        select_columns(*concat, axis);
    }
}
