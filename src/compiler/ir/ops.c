#include "compiler/ir/ops.h"

unsigned kw_bits_of(MlirType scalar) {
    if (mlirTypeIsAInteger(scalar))
        return mlirIntegerTypeGetWidth(scalar);
    if (mlirTypeIsAFloat(scalar))
        return mlirFloatTypeGetWidth(scalar);
    return mlirTypeIsAIndex(scalar) ? 64 : 0;
}

MlirValue kw_round_to_bf16(kw_builder *b, MlirValue x, MlirValue is_nan) {
    MlirType type = mlirValueGetType(x);
    MlirValue bits = kw_convert(b, "arith.bitcast", kw_integers_like(type, 32), x);
    MlirValue odd = kw_with_number(b, "arith.andi", kw_with_number(b, "arith.shrui", bits, 16), 1);
    MlirValue rounded =
        kw_apply(b, "arith.addi", bits, kw_with_number(b, "arith.addi", odd, 0x7fff));
    bits = kw_select(b, is_nan, kw_with_number(b, "arith.ori", bits, 1 << 22), rounded);
    bits = kw_with_number(b, "arith.shrui", bits, 16);
    bits = kw_convert(b, "arith.trunci", kw_integers_like(type, 16), bits);
    return kw_convert(b, "arith.bitcast", kw_type_like(type, mlirBF16TypeGet(b->context)), bits);
}

MlirValue kw_widen_bf16(kw_builder *b, MlirValue x) {
    MlirType type = mlirValueGetType(x);
    x = kw_convert(b, "arith.bitcast", kw_integers_like(type, 16), x);
    x = kw_convert(b, "arith.extui", kw_integers_like(type, 32), x);
    x = kw_with_number(b, "arith.shli", x, 16);
    return kw_convert(b, "arith.bitcast", kw_type_like(type, mlirF32TypeGet(b->context)), x);
}

MlirOperation kw_build_metadata(kw_builder *b, MlirValue memref) {
    MlirType type = mlirValueGetType(memref);
    size_t count = 2 + 2 * mlirShapedTypeGetRank(type);
    MlirType results[count];
    results[0] = mlirMemRefTypeContiguousGet(kw_element_of(type), 0, NULL,
                                             mlirMemRefTypeGetMemorySpace(type));
    for (size_t i = 1; i < count; i++)
        results[i] = mlirIndexTypeGet(b->context);
    return KW_BUILD(b, "memref.extract_strided_metadata", KW_VALUES(memref), {results, count});
}

void kw_inline_call(MlirOperation call, MlirOperation callee) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(call); i++)
        mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(kw_body(callee), i),
                                      kw_operand(call, i));
    kw_builder b = kw_build_before(call);
    MlirOperation end = kw_inline_block(&b, kw_body(callee), (kw_values){0});
    for (intptr_t i = 0; i < mlirOperationGetNumResults(call); i++)
        mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(call, i), kw_operand(end, i));
    mlirOperationDestroy(call);
    mlirOperationDestroy(callee);
}
