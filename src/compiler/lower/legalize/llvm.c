/* What MLIR's conversions leave in the LLVM dialect, and LLVM does not take. */
#include "compiler/lower/legalize/legalize.h"
#include "compiler/unit.h"

#include <mlir-c/Dialect/LLVM.h>

static void cast_operand(kw_builder *b, MlirOperation op, intptr_t index, const char *cast,
                         MlirType type) {
    mlirOperationSetOperand(op, index,
                            kw_build_typed(b, cast, type, KW_VALUES(kw_operand(op, index))));
}

/* The allocator takes plain pointers, whatever the buffer's memory space. */
void kw_legalize_free(kw_builder *b, MlirOperation call) {
    MlirType plain = mlirLLVMPointerTypeGet(mlirOperationGetContext(call), 0);
    if (kw_span_is(kw_string_attribute(call, "callee"), KW_DEALLOCATE) &&
        !mlirTypeEqual(kw_operand_type(call, 0), plain))
        cast_operand(b, call, 0, "llvm.addrspacecast", plain);
}

/* LLVM compares and exchanges integers alone, so a float goes as its bits. */
void kw_legalize_float_exchange(kw_builder *b, MlirOperation op) {
    MlirContext context = mlirOperationGetContext(op);
    MlirType real = kw_operand_type(op, 1);
    if (!mlirTypeIsAFloat(real))
        return;
    MlirType fields[] = {mlirIntegerTypeGet(context, mlirFloatTypeGetWidth(real)),
                         mlirIntegerTypeGet(context, 1)};
    cast_operand(b, op, 1, "llvm.bitcast", fields[0]);
    cast_operand(b, op, 2, "llvm.bitcast", fields[0]);
    MlirValue pair = mlirOperationGetResult(op, 0);
    mlirValueSetType(pair, mlirLLVMStructTypeLiteralGet(context, 2, fields, false));
    KW_EACH_USE (use, pair) {
        MlirOperation extraction = mlirOpOperandGetOwner(use);
        MlirValue bits = mlirOperationGetResult(extraction, 0);
        if (!mlirTypeEqual(mlirValueGetType(bits), real))
            continue;
        mlirValueSetType(bits, fields[0]);
        *b = kw_build_after(extraction);
        MlirOperation cast = KW_BUILD(b, "llvm.bitcast", KW_VALUES(bits), KW_TYPES(real));
        mlirValueReplaceAllUsesExcept(bits, mlirOperationGetResult(cast, 0), 1, &cast);
    }
}

/* The new value must be made inside the update. Any other operation might yet be folded away. */
void kw_legalize_atomic_yield(kw_builder *b, MlirOperation op) {
    mlirContextGetOrLoadDialect(b->context, kw_ref("llvm"));
    mlirOperationSetOperand(op, 0, kw_build_same(b, "llvm.freeze", KW_VALUES(kw_operand(op, 0))));
}
