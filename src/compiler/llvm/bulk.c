/* Parts of LLVM take time as the square of a block's length, or of a chain of inlined calls. Both
 * are cut here, at sizes that only generated code reaches. */
#include "compiler/llvm/prepare.h"

#include "bridge/codegen.h"
#include "compiler/llvm/values.h"

enum { LONGEST_BLOCK = 2000 /* instructions */, DEEPEST_INLINING = 48 /* calls */ };

/* One more than the depth of the calls that may be inlined into `function`. */
static uintptr_t limit_depth(LLVMValueRef function, kw_map *depths) {
    uintptr_t depth = (uintptr_t)kw_map_get(depths, function);
    if (depth)
        return depth;
    kw_map_put(depths, function, (void *)++depth); /* which a recursive call finds */
    KW_EACH_OF (instruction, kw_instructions_of(function)) {
        LLVMValueRef callee = LLVMIsACallInst(*instruction) || LLVMIsAInvokeInst(*instruction)
                                  ? LLVMIsAFunction(LLVMGetCalledValue(*instruction))
                                  : NULL;
        uintptr_t below = callee && !LLVMIsDeclaration(callee) ? limit_depth(callee, depths) : 0;
        depth = KW_MAX(depth, below + 1);
    }
    if (depth > DEEPEST_INLINING && !kw_has_attribute(function, "alwaysinline")) {
        kw_add_attribute(function, "noinline", 0);
        depth = 1;
    }
    kw_map_put(depths, function, (void *)depth);
    return depth;
}

void kw_cut_call_chains(LLVMModuleRef module) {
    kw_map depths = {0};
    KW_EACH_OF (function, kw_definitions_of(module))
        limit_depth(*function, &depths);
    kw_map_destroy(&depths);
}

/* Phis and the frame's allocas must stay at the start. */
static void cut_block(LLVMBasicBlockRef block) {
    kw_llvm_values movable = {0};
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
        if (LLVMIsAPHINode(i) || LLVMIsAAllocaInst(i))
            movable.count = 0;
        else
            kw_vec_push(&movable, i);
    while (movable.count > LONGEST_BLOCK) {
        movable.count -= LONGEST_BLOCK / 2;
        kw_bridge_split_block(movable.items[movable.count]);
    }
    kw_vec_destroy(&movable);
}

void kw_cut_long_blocks(LLVMModuleRef module) {
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(f); b; b = LLVMGetNextBasicBlock(b))
            cut_block(b);
}
