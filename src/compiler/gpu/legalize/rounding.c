/* Vulkan lets a quotient or a square root be a few units out in the last place, so that 49 / 49 may
 * be less than 1, and its floor 0. A fused multiply-add gives such a result's remainder exactly,
 * and one step of Newton's method then rounds it as IEEE 754 does. */
#include "compiler/gpu/legalize/kernel.h"

#include <float.h>
#include <math.h>

MlirValue kw_build_fusing_test(kw_builder *b, MlirType type) {
    double epsilon = mlirTypeIsAF64(type) ? DBL_EPSILON : FLT_EPSILON;
    MlirValue probe = kw_build_opaque(b, kw_build_float(b, type, 1 + epsilon));
    probe = kw_build_exact(b, "spirv.GL.Fma",
                           KW_VALUES(probe, probe, kw_build_float(b, type, -1 - 2 * epsilon)));
    return kw_build_compare(b, "ogt", probe, kw_build_float(b, type, 0));
}

static MlirValue is_larger(kw_builder *b, MlirValue x, MlirValue bound) {
    return kw_build_compare(b, "ogt", kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(x)), bound);
}

/* Below this, a remainder could underflow. */
static MlirValue least_operand(kw_builder *b, MlirType type) {
    MlirType scalar = kw_element_of(type);
    return kw_select(b, kw_build_fusing_test(b, scalar),
                     kw_build_float(b, type, mlirTypeIsAF64(scalar) ? 0x1p-960 : 0x1p-100),
                     kw_build_float(b, type, INFINITY));
}

static void correct(MlirOperation op) {
    kw_builder b = kw_build_after(op);
    MlirValue x = kw_operand(op, 0);
    MlirType type = mlirValueGetType(x);
    MlirOperation copy = mlirOperationClone(op);
    kw_build_insert(&b, copy);
    MlirValue rough = mlirOperationGetResult(copy, 0), divisor = rough, slope;
    if (kw_op_is(op, "arith.divf")) {
        divisor = kw_operand(op, 1);
        slope = kw_apply(&b, "arith.divf", kw_build_float(&b, type, 1), divisor);
    } else {
        slope = kw_apply(&b, "arith.divf", kw_build_float(&b, type, 0.5), rough);
    }
    MlirValue negated = kw_build_same(&b, "arith.negf", KW_VALUES(rough));
    MlirValue remainder = kw_build_exact(&b, "spirv.GL.Fma", KW_VALUES(negated, divisor, x));
    MlirValue better = kw_build_exact(&b, "spirv.GL.Fma", KW_VALUES(remainder, slope, rough));

    /* Zeros and infinities make `better` a zero of either sign, or a NaN. */
    MlirValue applies = kw_apply(&b, "arith.andi", is_larger(&b, x, least_operand(&b, type)),
                                 is_larger(&b, better, kw_build_float(&b, type, 0)));
    kw_replace(op, KW_VALUES(kw_select(&b, applies, better, rough)));
}

kw_error *kw_kernel_correct_rounding(kw_gpu_kernel *kernel) {
    if (!kernel->unit->options->fast_math)
        KW_EACH_UNDER (op, kernel->function, KW_ROUGH_OPS)
            correct(*op);
    return NULL;
}
