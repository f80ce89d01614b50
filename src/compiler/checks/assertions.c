/* Requirements that hold even in unchecked code: the source's own assertions, and the sizes of
 * allocations. */
#include "compiler/checks/checker.h"
#include "compiler/checks/checks.h"

kw_error *kw_lower_assertions(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "cf.assert") {
        if (kw_runs_on_device(*op) && !unit->on_vulkan)
            continue;
        kw_builder b = kw_build_before(*op);
        kw_build_require(unit, &b, kw_operand(*op, 0), KW_RT_ASSERTION,
                         kw_arena_string(&unit->arena, kw_string_attribute(*op, "msg")),
                         (kw_values){0});
        mlirOperationDestroy(*op);
    }
    return NULL;
}

/* A count of bytes that wraps around would allocate too little, so it is first taken in floating
 * point. A negative size counts as a huge one. */
static void check_allocation(kw_unit *unit, MlirOperation op) {
    static const double most_bytes = 0x1p62;
    MlirType type = kw_result_type(op, 0);
    double known = (double)kw_element_bytes(kw_element_of(type));
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++)
        known *= mlirShapedTypeIsStaticDim(type, i) ? (double)mlirShapedTypeGetDimSize(type, i) : 1;
    if (mlirShapedTypeHasStaticShape(type) && known < most_bytes)
        return;

    kw_builder b = kw_build_before(op);
    MlirType i64 = kw_int_type(&b, 64), f64 = mlirF64TypeGet(b.context);
    MlirValue bytes = kw_build_float(&b, f64, known);
    intptr_t next = kw_op_is(op, "memref.realloc");
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(type); i++) {
        if (mlirShapedTypeIsStaticDim(type, i))
            continue;
        MlirValue size =
            kw_build_typed(&b, "arith.index_cast", i64, KW_VALUES(kw_operand(op, next++)));
        size = kw_build_typed(&b, "arith.uitofp", f64, KW_VALUES(size));
        bytes = kw_apply(&b, "arith.mulf", bytes, size);
    }
    MlirValue fits = kw_build_compare(&b, "olt", bytes, kw_build_float(&b, f64, most_bytes));
    kw_build_require(unit, &b, fits, KW_RT_ASSERTION,
                     "the size of an array is negative, or too large to allocate", (kw_values){0});
}

kw_error *kw_check_allocation_sizes(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "memref.alloc memref.alloca memref.realloc")
        if (!kw_runs_on_device(*op))
            check_allocation(unit, *op);
    return NULL;
}
