/* The formulas of compiler/math, in a kernel. Vulkan has no such functions for f64, and lets most
 * of those for f32 be wrong in half their digits, or entirely outside a small range.
 *
 * A formula is built as one block of LLVM IR, as for the CPU, and then copied into MLIR instruction
 * by instruction. */
#include "compiler/gpu/legalize/kernel.h"

#include "compiler/math/functions.h"

enum { MOST_OPERANDS = 3 };

static const char *const operations[] = {
    [LLVMFAdd] = "spirv.FAdd",       [LLVMFSub] = "spirv.FSub",     [LLVMFMul] = "spirv.FMul",
    [LLVMFDiv] = "arith.divf",       [LLVMFNeg] = "arith.negf",     [LLVMAdd] = "arith.addi",
    [LLVMSub] = "arith.subi",        [LLVMMul] = "arith.muli",      [LLVMShl] = "arith.shli",
    [LLVMLShr] = "arith.shrui",      [LLVMAShr] = "arith.shrsi",    [LLVMAnd] = "arith.andi",
    [LLVMOr] = "arith.ori",          [LLVMXor] = "arith.xori",      [LLVMSelect] = "arith.select",
    [LLVMBitCast] = "arith.bitcast", [LLVMSIToFP] = "arith.sitofp",
};

static const char *const integer_predicates[] = {
    [LLVMIntEQ] = "eq",   [LLVMIntNE] = "ne",   [LLVMIntUGT] = "ugt", [LLVMIntUGE] = "uge",
    [LLVMIntULT] = "ult", [LLVMIntULE] = "ule", [LLVMIntSGT] = "sgt", [LLVMIntSGE] = "sge",
    [LLVMIntSLT] = "slt", [LLVMIntSLE] = "sle",
};

static const char *const real_predicates[] = {
    [LLVMRealOEQ] = "oeq", [LLVMRealOGT] = "ogt", [LLVMRealOGE] = "oge", [LLVMRealOLT] = "olt",
    [LLVMRealOLE] = "ole", [LLVMRealONE] = "one", [LLVMRealORD] = "ord", [LLVMRealUNO] = "uno",
    [LLVMRealUEQ] = "ueq", [LLVMRealUGT] = "ugt", [LLVMRealUGE] = "uge", [LLVMRealULT] = "ult",
    [LLVMRealULE] = "ule", [LLVMRealUNE] = "une",
};

MlirValue kw_build_exact(kw_builder *b, const char *name, kw_values operands) {
    return KW_BUILD_VALUE(b, name, operands, KW_TYPES(mlirValueGetType(operands.items[0])),
                          {{"no_contraction", mlirUnitAttrGet(b->context)}});
}

MlirValue kw_build_sign_test(kw_builder *b, MlirValue x) {
    MlirType bits = kw_integers_like(mlirValueGetType(x), 0);
    return kw_compare_to(b, "slt", kw_convert(b, "arith.bitcast", bits, x), 0);
}

/* Mesa 22's software device miscompiles the usual merging of bits on a host with AVX-512. */
static MlirValue copy_sign(kw_builder *b, MlirValue x, MlirValue sign) {
    MlirValue size = kw_build_same(b, "spirv.GL.FAbs", KW_VALUES(x));
    return kw_select(b, kw_build_sign_test(b, sign),
                     kw_build_same(b, "arith.negf", KW_VALUES(size)), size);
}

static MlirValue copy_intrinsic(kw_builder *b, LLVMValueRef call, kw_values operands) {
    kw_span name;
    name.data = LLVMGetValueName2(LLVMGetCalledValue(call), &name.size);
    MlirValue x = operands.items[0];
    if (kw_span_starts_with(name, "llvm.fmuladd"))
        return kw_build_exact(b, "spirv.GL.Fma", operands);
    if (kw_span_starts_with(name, "llvm.copysign"))
        return copy_sign(b, x, operands.items[1]);
    if (kw_span_starts_with(name, "llvm.sqrt"))
        return kw_build_same(b, "spirv.GL.Sqrt", operands);
    MlirValue size = kw_build_same(b, "spirv.GL.FAbs", operands);
    if (kw_span_starts_with(name, "llvm.trunc"))
        return copy_sign(b, kw_build_same(b, "spirv.GL.Floor", KW_VALUES(size)), x);
    return size;
}

static MlirType type_of(const kw_builder *b, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
        return kw_int_type(b, LLVMGetIntTypeWidth(type));
    return (LLVMGetTypeKind(type) == LLVMDoubleTypeKind ? mlirF64TypeGet
                                                        : mlirF32TypeGet)(b->context);
}

static MlirValue copy_value(kw_builder *b, kw_map *copies, LLVMValueRef value);

static MlirValue copy_instruction(kw_builder *b, kw_map *copies, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    MlirValue items[MOST_OPERANDS] = {0};
    kw_values operands = {items, LLVMGetNumOperands(instruction) - (opcode == LLVMCall)};
    for (size_t i = 0; i < operands.count; i++)
        items[i] = copy_value(b, copies, LLVMGetOperand(instruction, i));
    switch (opcode) {
    case LLVMCall:
        return copy_intrinsic(b, instruction, operands);
    case LLVMICmp:
        return kw_build_compare(b, integer_predicates[LLVMGetICmpPredicate(instruction)], items[0],
                                items[1]);
    case LLVMFCmp:
        return kw_build_compare(b, real_predicates[LLVMGetFCmpPredicate(instruction)], items[0],
                                items[1]);
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFMul:
        return kw_build_exact(b, operations[opcode], operands);
    default:
        return kw_build_typed(b, operations[opcode], type_of(b, instruction), operands);
    }
}

static MlirValue copy_value(kw_builder *b, kw_map *copies, LLVMValueRef value) {
    MlirValue copy = {kw_map_get(copies, value)};
    if (copy.ptr)
        return copy;
    if (LLVMIsAConstantFP(value))
        copy = kw_build_float(b, type_of(b, value), LLVMConstRealGetDouble(value, &(LLVMBool){0}));
    else if (LLVMIsAConstantInt(value))
        copy = kw_build_int(b, type_of(b, value), LLVMConstIntGetSExtValue(value));
    else
        copy = copy_instruction(b, copies, value);
    kw_map_put(copies, value, (void *)copy.ptr);
    return copy;
}

MlirValue kw_build_formula(kw_builder *b, const char *name, kw_values operands) {
    const kw_math_function *formula = kw_find_device_math_function(kw_span_of(name));
    if (!formula)
        return (MlirValue){0};
    LLVMContextRef context = LLVMContextCreate();
    kw_lane_builder m = kw_lane_builder_for(
        LLVMModuleCreateWithNameInContext("", context), LLVMCreateBuilderInContext(context),
        LLVMFloatTypeInContext(context), mlirTypeIsAF64(mlirValueGetType(operands.items[0])));
    m.on_device = true;
    LLVMTypeRef types[MOST_OPERANDS] = {m.real, m.real, m.real};
    LLVMValueRef function =
        LLVMAddFunction(m.module, "", LLVMFunctionType(m.real, types, operands.count, false));
    LLVMPositionBuilderAtEnd(m.builder, LLVMAppendBasicBlockInContext(context, function, ""));

    kw_lanes parameters[MOST_OPERANDS];
    LLVMGetParams(function, parameters);
    kw_map copies = {0};
    for (size_t i = 0; i < operands.count; i++)
        kw_map_put(&copies, parameters[i], (void *)operands.items[i].ptr);
    MlirValue result = copy_value(b, &copies, formula->build(&m, parameters));
    kw_map_destroy(&copies);
    LLVMDisposeBuilder(m.builder);
    LLVMContextDispose(context);
    return result;
}
