/* MLIR keeps an i1 in a byte, and LLVM reads only that byte's lowest bit. To NumPy and PyTorch any
 * byte but 0 is true, and views of other data hold such bytes. Comparing the byte costs no more
 * than masking it, where a check of each array at the call would cost a pass over it. */
#include "compiler/llvm/prepare.h"

#include "compiler/llvm/values.h"

static void replace_access(LLVMValueRef old, LLVMValueRef access, LLVMValueRef result) {
    LLVMSetVolatile(access, LLVMGetVolatile(old));
    if (result)
        LLVMReplaceAllUsesWith(old, result);
    LLVMInstructionEraseFromParent(old);
}

/* Stores are widened too, since LLVM promises nothing of the other bits where it stored an i1. */
static void widen(kw_codegen *g, LLVMValueRef instruction) {
    LLVMTypeRef i1 = LLVMInt1TypeInContext(g->context), i8 = LLVMInt8TypeInContext(g->context);
    if (LLVMIsALoadInst(instruction) && LLVMTypeOf(instruction) == i1) {
        kw_insert_before(g->builder, instruction);
        LLVMValueRef byte = LLVMBuildLoad2(g->builder, i8, LLVMGetOperand(instruction, 0), "");
        replace_access(instruction, byte, LLVMBuildIsNotNull(g->builder, byte, ""));
    } else if (LLVMIsAStoreInst(instruction) && LLVMTypeOf(LLVMGetOperand(instruction, 0)) == i1) {
        kw_insert_before(g->builder, instruction);
        LLVMValueRef byte = LLVMBuildZExt(g->builder, LLVMGetOperand(instruction, 0), i8, "");
        replace_access(instruction,
                       LLVMBuildStore(g->builder, byte, LLVMGetOperand(instruction, 1)), NULL);
    }
}

void kw_widen_bool_accesses(kw_codegen *g) {
    KW_EACH_OF (function, kw_definitions_of(g->module)) {
        KW_EACH_OF (instruction, kw_instructions_of(*function))
            widen(g, *instruction);
    }
}
