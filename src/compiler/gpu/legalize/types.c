/* Leaves a kernel with only the types that SPIR-V has. A bf16 becomes the i16 of its bits, and is
 * computed on in f32 and rounded after each operation, as on the CPU. MLIR's conversion would take
 * any other type for one of 32 bits, so those are refused. */
#include "compiler/gpu/legalize/kernel.h"

static MlirType like_f32(MlirType type) {
    return kw_type_like(type, mlirF32TypeGet(mlirTypeGetContext(type)));
}

void kw_widen(MlirOperation op, bool (*is_narrow)(MlirType)) {
    kw_builder b = kw_build_before(op);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue operand = kw_operand(op, i);
        MlirType type = mlirValueGetType(operand);
        bool real = mlirTypeIsAFloat(kw_element_of(type));
        if (is_narrow(kw_element_of(type)))
            mlirOperationSetOperand(op, i,
                                    kw_convert(&b, real ? "arith.extf" : "arith.extsi",
                                               real ? like_f32(type) : kw_integers_like(type, 32),
                                               operand));
    }
    b = kw_build_after(op);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op) && !kw_op_is(op, "arith.cmpi"); i++) {
        MlirValue result = mlirOperationGetResult(op, i);
        MlirType type = mlirValueGetType(result);
        bool real = mlirTypeIsAFloat(kw_element_of(type));
        if (!is_narrow(kw_element_of(type)))
            continue;
        mlirValueSetType(result, real ? like_f32(type) : kw_integers_like(type, 32));
        MlirValue narrow = kw_convert(&b, real ? "arith.truncf" : "arith.trunci", type, result);
        mlirValueReplaceAllUsesExcept(result, narrow, 1, (MlirOperation[]){kw_definer(narrow)});
    }
}

static bool is_bit(MlirType type) {
    return kw_bits_of(type) == 1;
}

/* SPIR-V's booleans are not numbers. As 0 and -1 they keep both their signed and their unsigned
 * order. */
kw_error *kw_kernel_widen_bits(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function,
                   "arith.addi arith.subi arith.muli arith.cmpi arith.minsi arith.maxsi "
                   "arith.minui arith.maxui arith.sitofp arith.fptosi arith.fptoui arith.divsi "
                   "arith.divui arith.remui arith.shli arith.shrsi arith.shrui")
        kw_widen(*op, is_bit);
    return NULL;
}

/* Rounding twice gives the nearest only if the first rounding is to odd: an inexact result then has
 * its last bit set, and is no tie. */
static MlirValue narrow_to_odd(kw_builder *b, MlirValue x) {
    MlirType type = mlirValueGetType(x), words = kw_integers_like(type, 32);
    MlirValue near = kw_convert(b, "arith.truncf", like_f32(type), x);
    MlirValue bits = kw_convert(b, "arith.bitcast", words, near);
    MlirValue back = kw_convert(b, "arith.extf", type, kw_build_opaque(b, near));
    MlirValue overshot =
        kw_build_compare(b, "ogt", kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(back)),
                         kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(x)));
    MlirValue odd = kw_with_number(
        b, "arith.ori", kw_select(b, overshot, kw_with_number(b, "arith.subi", bits, 1), bits), 1);
    return kw_convert(b, "arith.bitcast", like_f32(type),
                      kw_select(b, kw_build_compare(b, "one", back, x), odd, bits));
}

/* Conversions to 16 bits pass through f32. The lowering has seen to those from integers. */
static void prevent_double_rounding(MlirOperation function) {
    KW_EACH_UNDER (op, function, "arith.truncf") {
        kw_builder b = kw_build_before(*op);
        if (mlirTypeIsAF64(kw_element_of(kw_operand_type(*op, 0))) &&
            kw_is_half(kw_element_of(kw_result_type(*op, 0))))
            mlirOperationSetOperand(*op, 0, narrow_to_odd(&b, kw_operand(*op, 0)));
    }
}

static void extend_bf16(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    MlirValue wide = kw_widen_bf16(&b, kw_operand(op, 0));
    kw_replace(op, KW_VALUES(kw_convert(&b, "arith.extf", kw_result_type(op, 0), wide)));
}

/* A driver may assume that there is no NaN, so the bits tell. */
static void round_to_bf16(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    MlirType type = kw_result_type(op, 0), words = kw_integers_like(type, 32);
    MlirValue wide = kw_convert(&b, "arith.truncf", like_f32(type), kw_operand(op, 0));
    MlirValue size =
        kw_with_number(&b, "arith.andi", kw_convert(&b, "arith.bitcast", words, wide), INT32_MAX);
    kw_replace(op,
               KW_VALUES(kw_round_to_bf16(&b, wide, kw_compare_to(&b, "ugt", size, 0x7f800000))));
}

static void recode_constant(MlirOperation op) {
    MlirAttribute value = kw_attribute(op, "value");
    MlirType bits = kw_integers_like(kw_result_type(op, 0), 16);
    if (mlirTypeIsAVector(bits)) {
        bool splat = mlirDenseElementsAttrIsSplat(value);
        size_t size = sizeof(uint16_t) * (splat ? 1 : mlirElementsAttrGetNumElements(value));
        value =
            mlirDenseElementsAttrRawBufferGet(bits, size, mlirDenseElementsAttrGetRawData(value));
    } else {
        union {
            float number;
            int32_t bits;
        } wide = {(float)mlirFloatAttrGetValueDouble(value)};
        value = mlirIntegerAttrGet(bits, wide.bits >> 16);
    }
    kw_set_attribute(op, "value", value);
}

static bool is_bf16(MlirType type) {
    return mlirTypeIsABF16(kw_element_of(type));
}

static void lower_bf16(MlirOperation function) {
    KW_EACH_UNDER (op, function, "arith. vector.fma gpu.subgroup_reduce")
        if (!kw_op_is(*op, "arith.extf arith.truncf arith.constant arith.select arith.bitcast"))
            kw_widen(*op, mlirTypeIsABF16);
    KW_EACH_UNDER (op, function, "arith.extf arith.truncf arith.constant") {
        if (kw_op_is(*op, "arith.extf") && is_bf16(kw_operand_type(*op, 0)))
            extend_bf16(*op);
        else if (is_bf16(kw_result_type(*op, 0)))
            (kw_op_is(*op, "arith.truncf") ? round_to_bf16 : recode_constant)(*op);
    }
}

static MlirType as_pair(MlirType complex) {
    return mlirVectorTypeGet(1, (int64_t[]){2}, mlirComplexTypeGetElementType(complex));
}

static void make_pair(MlirValue value) {
    if (mlirTypeIsAComplex(mlirValueGetType(value)))
        mlirValueSetType(value, as_pair(mlirValueGetType(value)));
}

static MlirValue part_of(kw_builder *b, MlirOperation op, intptr_t nth) {
    if (kw_op_is(op, "complex.create"))
        return kw_operand(op, nth);
    return kw_constant(b, mlirArrayAttrGetElement(kw_attribute(op, "value"), nth));
}

/* By now, complex numbers are only put together, handed on and taken apart. They become vectors. */
kw_error *kw_kernel_lower_complex(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, NULL) {
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++)
            make_pair(mlirOperationGetResult(*op, i));
        KW_EACH_BLOCK (block, *op)
            for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++)
                make_pair(mlirBlockGetArgument(block, i));
    }
    KW_EACH_UNDER (op, kernel->function, "complex.") {
        kw_builder b = kw_build_before(*op);
        if (kw_op_is(*op, "complex.re complex.im"))
            kw_replace(*op,
                       KW_VALUES(kw_lane(&b, kw_operand(*op, 0), kw_op_is(*op, "complex.im"))));
        else if (kw_op_is(*op, "complex.create complex.constant"))
            kw_replace(*op, KW_VALUES(kw_build_typed(
                                &b, "vector.from_elements", kw_result_type(*op, 0),
                                KW_VALUES(part_of(&b, *op, 0), part_of(&b, *op, 1)))));
    }
    return NULL;
}

static kw_error *settle(kw_gpu_kernel *kernel, MlirValue value) {
    MlirType type = mlirValueGetType(value), scalar = kw_element_of(type);
    bool is_matrix = mlirTypeIsAShaped(type) && !mlirTypeIsAVector(type) && !kw_is_memref(type) &&
                     !mlirTypeIsATensor(type);
    if (kw_is_memref(type) || is_matrix || !kw_bits_of(scalar))
        return NULL;
    if (is_bf16(type))
        mlirValueSetType(value, kw_integers_like(type, 16));
    if (kw_stored_size(scalar))
        return NULL;
    return kw_kernel_refuse(kw_owner(value), "compute on %s", kw_kernel_spell(kernel, scalar));
}

static kw_error *settle_values_of(kw_gpu_kernel *kernel, MlirOperation op) {
    KW_EACH_OF (value, kw_defined_values(op))
        KW_TRY(settle(kernel, *value));
    return NULL;
}

kw_error *kw_kernel_settle_types(kw_gpu_kernel *kernel) {
    prevent_double_rounding(kernel->function);
    lower_bf16(kernel->function);
    KW_EACH_UNDER (op, kernel->function, NULL)
        KW_TRY(settle_values_of(kernel, *op));
    return NULL;
}
