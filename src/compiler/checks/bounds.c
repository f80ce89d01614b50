/* Requirements on buffers: the source's own assertions, the sizes of allocations, and with
 * `--check` the bounds of every access. */
#include "compiler/checks/checks.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"

#include <mlir-c/AffineExpr.h>

static void for_each_host_op(kw_unit *unit, const char *names,
                             void (*visit)(kw_unit *unit, kw_builder *b, MlirOperation op)) {
    kw_op_list ops = kw_collect(unit->module, names);
    KW_EACH (op, &ops) {
        kw_builder b = kw_build_before(*op);
        if (!kw_runs_on_device(*op) || (unit->on_vulkan && !kw_op_is(*op, "memref.alloc")))
            visit(unit, &b, *op);
    }
    kw_vec_destroy(&ops);
}

static void lower_assertion(kw_unit *unit, kw_builder *b, MlirOperation op) {
    kw_build_require(unit, b, mlirOperationGetOperand(op, 0), KW_RT_ASSERTION,
                     kw_arena_string(&unit->arena, kw_string_attribute(op, "msg")), (kw_values){0});
    mlirOperationDestroy(op);
}

kw_error *kw_lower_assertions(kw_unit *unit) {
    for_each_host_op(unit, "cf.assert", lower_assertion);
    return NULL;
}

/* A count of bytes that wraps around would allocate too little, so the count of elements is first
 * taken in floating point. A negative size counts as a huge one. */
static void check_allocation(kw_unit *unit, kw_builder *b, MlirOperation op) {
    MlirType type = kw_result_type(op, 0);
    if (mlirShapedTypeHasStaticShape(type))
        return;
    MlirType i64 = mlirIntegerTypeGet(b->context, 64), f64 = mlirF64TypeGet(b->context);
    MlirValue count = kw_build_float(b, f64, 1);
    for (intptr_t i = 0, operand = 0; i < mlirShapedTypeGetRank(type); i++) {
        MlirValue size = mlirShapedTypeIsDynamicDim(type, i)
                             ? mlirOperationGetOperand(op, operand++)
                             : kw_build_index(b, mlirShapedTypeGetDimSize(type, i));
        size = kw_build_typed(b, "arith.index_cast", i64, KW_VALUES(size));
        size = kw_build_typed(b, "arith.uitofp", f64, KW_VALUES(size));
        count = kw_build_same(b, "arith.mulf", KW_VALUES(count, size));
    }
    MlirValue fits = kw_build_compare(b, "olt", count, kw_build_float(b, f64, 0x1p56));
    kw_build_require(unit, b, fits, KW_RT_ASSERTION,
                     "the size of an array is negative, or too large to allocate", (kw_values){0});
}

kw_error *kw_check_allocation_sizes(kw_unit *unit) {
    for_each_host_op(unit, "memref.alloc", check_allocation);
    return NULL;
}

/* `unless` may be null. */
static void require_index(kw_unit *unit, kw_builder *b, MlirValue buffer, intptr_t dimension,
                          MlirValue index, MlirValue unless) {
    MlirValue size = kw_build_dim(b, buffer, dimension);
    MlirValue inside = kw_build_compare(b, "ult", index, size);
    if (unless.ptr)
        inside = kw_build_same(b, "arith.ori", KW_VALUES(inside, unless));
    kw_build_require(unit, b, inside, KW_RT_OUT_OF_BOUNDS,
                     kw_arena_format(&unit->arena, "dimension %td", dimension),
                     KW_VALUES(index, size));
}

/* How many elements the access certainly touches along a dimension of the buffer; 0 where a mask
 * or padding may excuse them all. */
static int64_t extent_of(MlirOperation op, MlirType buffer, intptr_t dimension) {
    if (!kw_op_is(op, "vector."))
        return 1;
    bool reads = kw_op_is(op, "vector.load vector.transfer_read");
    MlirType vector = reads ? kw_result_type(op, 0) : kw_operand_type(op, 0);
    if (mlirTypeIsAVector(kw_element_of(buffer)))
        return 1;
    if (kw_op_is(op, "vector.load vector.store")) {
        intptr_t axis = dimension - mlirShapedTypeGetRank(buffer) + mlirShapedTypeGetRank(vector);
        return axis < 0 ? 1 : mlirShapedTypeGetDimSize(vector, axis);
    }

    MlirAttribute segments = kw_attribute(op, "operandSegmentSizes");
    if (mlirDenseI32ArrayGetElement(segments, 3) || kw_enclosing(op, "vector.mask").ptr)
        return 0;
    MlirAffineMap map = mlirAffineMapAttrGetValue(kw_attribute(op, "permutation_map"));
    for (intptr_t axis = 0; axis < mlirAffineMapGetNumResults(map); axis++) {
        MlirAffineExpr index = mlirAffineMapGetResult(map, axis);
        if (mlirAffineExprIsADim(index) && mlirAffineDimExprGetPosition(index) == dimension)
            return mlirBoolAttrGetValue(
                       mlirArrayAttrGetElement(kw_attribute(op, "in_bounds"), axis))
                       ? mlirShapedTypeGetDimSize(vector, axis)
                       : 0;
    }
    return 1;
}

/* Every access takes its buffer, first or after the stored value, and then the indices. */
static void check_access(kw_unit *unit, kw_builder *b, MlirOperation op) {
    intptr_t position =
        kw_op_is(op, "memref.store memref.atomic_rmw vector.store vector.transfer_write");
    MlirValue buffer = mlirOperationGetOperand(op, position);
    MlirType type = mlirValueGetType(buffer);
    for (intptr_t dimension = 0; dimension < mlirShapedTypeGetRank(type); dimension++) {
        MlirValue first = mlirOperationGetOperand(op, position + 1 + dimension);
        int64_t extent = extent_of(op, type, dimension);
        if (extent > 0)
            require_index(unit, b, buffer, dimension, first, (MlirValue){0});
        if (extent > 1) {
            MlirValue last =
                kw_build_same(b, "arith.addi", KW_VALUES(first, kw_build_index(b, extent - 1)));
            require_index(unit, b, buffer, dimension, last, (MlirValue){0});
        }
    }
}

/* An access is checked against the view that it goes through, so the view is checked as well. */
static void check_view(kw_unit *unit, kw_builder *b, MlirOperation op) {
    intptr_t operand = 1;
    const MlirValue *offsets = kw_build_mixed(b, &unit->arena, op, "static_offsets", &operand);
    const MlirValue *sizes = kw_build_mixed(b, &unit->arena, op, "static_sizes", &operand);
    const MlirValue *strides = kw_build_mixed(b, &unit->arena, op, "static_strides", &operand);
    MlirValue buffer = mlirOperationGetOperand(op, 0);
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(mlirValueGetType(buffer)); i++) {
        MlirValue empty = kw_build_compare(b, "eq", sizes[i], kw_build_index(b, 0));
        MlirValue steps = kw_build_same(b, "arith.subi", KW_VALUES(sizes[i], kw_build_index(b, 1)));
        MlirValue span = kw_build_same(b, "arith.muli", KW_VALUES(steps, strides[i]));
        require_index(unit, b, buffer, i, offsets[i], empty);
        require_index(unit, b, buffer, i,
                      kw_build_same(b, "arith.addi", KW_VALUES(offsets[i], span)), empty);
    }
}

/* Linalg needs nothing here: with its operands in bounds, the checks of sizes cover it. */
kw_error *kw_check_bounds(kw_unit *unit) {
    if (!unit->options->check)
        return NULL;
    KW_TRY(kw_run_passes(unit, unit->module, "lower-affine"));
    for_each_host_op(unit, "memref.subview", check_view);
    for_each_host_op(unit,
                     "memref.load memref.store memref.atomic_rmw memref.generic_atomic_rmw "
                     "vector.load vector.store vector.transfer_read vector.transfer_write",
                     check_access);
    return NULL;
}
