/* Short ways to build what kernels are mostly made of. The arithmetic is on `index` values, which
 * are 32 bits wide in most kernels; MLIR folds it afterwards. */
#ifndef KW_COMPILER_GPU_TERMS_H
#define KW_COMPILER_GPU_TERMS_H

#include "bridge/enums.h"
#include "compiler/gpu/layout.h"

static inline MlirValue kw_plus(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "arith.addi", x, y);
}

static inline MlirValue kw_minus(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "arith.subi", x, y);
}

static inline MlirValue kw_times(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "arith.muli", x, y);
}

static inline MlirValue kw_shifted(kw_builder *b, MlirValue x, int64_t by) {
    return by ? kw_plus(b, x, kw_build_index(b, by)) : x;
}

static inline MlirValue kw_scaled(kw_builder *b, MlirValue x, int64_t by) {
    return by != 1 ? kw_times(b, x, kw_build_index(b, by)) : x;
}

/* `y` is never zero. These are not `arith`'s, which are the user's and are checked for that. */
static inline MlirValue kw_over(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "index.divu", x, y);
}

static inline MlirValue kw_modulo(kw_builder *b, MlirValue x, MlirValue y) {
    return kw_apply(b, "index.remu", x, y);
}

static inline MlirValue kw_build_atomic_or(kw_builder *b, MlirValue bits, MlirValue array,
                                           MlirValue index) {
    return KW_BUILD_VALUE(b, "memref.atomic_rmw", KW_VALUES(bits, array, index),
                          KW_TYPES(mlirValueGetType(bits)),
                          {{"kind", kw_integer(b, 64, KW_RMW_ORI)}});
}

/* The grid's x, y or z, by its number. */
static inline MlirAttribute kw_axis_attribute(MlirContext context, size_t axis) {
    return kw_parse_attribute(context, "#gpu<dim %c>", "xyz"[axis]);
}

static inline size_t kw_axis_of(MlirOperation op) {
    size_t axis = 0;
    while (!mlirAttributeEqual(kw_attribute(op, "dimension"),
                               kw_axis_attribute(mlirOperationGetContext(op), axis)))
        axis++;
    return axis;
}

/* Whether the value is a float constant, the same in every lane, and which. */
static inline bool kw_constant_float(MlirValue value, double *number) {
    MlirAttribute constant = kw_constant_element(value);
    if (!constant.ptr || !mlirAttributeIsAFloat(constant))
        return false;
    *number = mlirFloatAttrGetValueDouble(constant);
    return true;
}

#endif
