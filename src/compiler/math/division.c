/* Vector units divide no integers, and LLVM would take the lanes one at a time. The quotient of two
 * integers of n bits is either whole or at least 2^-n of itself from a whole number, so a float
 * with more digits than that truncates to it, in every rounding mode. */
#include "compiler/math/lanes.h"
#include "compiler/math/math.h"

enum { WIDEST_IN_F32 = 16, WIDEST_IN_F64 = 32 /* bits */ };

LLVMValueRef kw_divide_in_floats(LLVMBuilderRef b, LLVMValueRef division) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(division);
    bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem;
    LLVMTypeRef type = LLVMTypeOf(division);
    if (!(is_signed || opcode == LLVMUDiv || opcode == LLVMURem) ||
        LLVMGetTypeKind(type) != LLVMVectorTypeKind || LLVMGetVectorSize(type) < 4)
        return NULL;
    LLVMValueRef x = LLVMGetOperand(division, 0), y = LLVMGetOperand(division, 1);
    unsigned bits = LLVMGetIntTypeWidth(LLVMGetElementType(type));
    if (bits > WIDEST_IN_F64 || LLVMIsConstant(y)) /* a constant becomes a product */
        return NULL;

    LLVMContextRef context = LLVMGetTypeContext(type);
    LLVMTypeRef real = kw_lanes_of(type, bits > WIDEST_IN_F32 ? LLVMDoubleTypeInContext(context)
                                                              : LLVMFloatTypeInContext(context));
    LLVMOpcode widen = is_signed ? LLVMSIToFP : LLVMUIToFP;
    LLVMValueRef quotient = LLVMBuildFDiv(b, LLVMBuildCast(b, widen, x, real, ""),
                                          LLVMBuildCast(b, widen, y, real, ""), "");
    quotient = LLVMBuildCast(b, is_signed ? LLVMFPToSI : LLVMFPToUI, quotient, type, "");
    return opcode == LLVMSDiv || opcode == LLVMUDiv
               ? quotient
               : LLVMBuildSub(b, x, LLVMBuildMul(b, quotient, y, ""), "");
}
