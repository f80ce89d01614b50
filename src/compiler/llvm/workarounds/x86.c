/* The known faults of LLVM 22's code generator for x86, and how optimized IR is steered around
 * each. tests/cli/test_generated_cases.py or test_idioms.py has a program for each row. */
#include "bridge/codegen.h"
#include "compiler/llvm/prepare.h"
#include "compiler/llvm/values.h"
#include "target/target.h"

enum { WORD = 64, NARROWEST_REGISTER = 128 /* bits */ };

static bool is_on(LLVMValueRef mask, unsigned lane) {
    LLVMValueRef bit = LLVMGetAggregateElement(mask, lane);
    return bit && LLVMIsAConstantInt(bit) && LLVMConstIntGetZExtValue(bit);
}

/* A store that is too wide is split, so any register's worth of its lanes may be at fault. */
static bool has_lone_lane(LLVMValueRef mask, unsigned element_bits) {
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(mask)), group = NARROWEST_REGISTER / element_bits;
    for (unsigned first = 0; first < lanes; first += group) {
        int on = 0;
        for (unsigned lane = first; lane < KW_MIN(first + group, lanes); lane++)
            on += is_on(mask, lane);
        if (on == 1)
            return true;
    }
    return false;
}

static LLVMValueRef hide_mask(kw_codegen *g, LLVMValueRef mask) {
    unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(mask)), count = (lanes + WORD - 1) / WORD;
    LLVMTypeRef word = LLVMIntTypeInContext(g->context, WORD);
    LLVMValueRef words = LLVMGetPoison(LLVMVectorType(word, count));
    for (unsigned i = 0; i < count; i++) {
        uint64_t bits = 0;
        for (unsigned bit = 0; bit < WORD && i * WORD + bit < lanes; bit++)
            bits |= (uint64_t)is_on(mask, i * WORD + bit) << bit;
        LLVMValueRef hidden = kw_hide_integer(g->builder, LLVMConstInt(word, bits, false));
        words = LLVMBuildInsertElement(g->builder, words, hidden, LLVMConstInt(word, i, false), "");
    }
    LLVMValueRef all =
        LLVMBuildBitCast(g->builder, words, LLVMIntTypeInContext(g->context, count * WORD), "");
    all = LLVMBuildTrunc(g->builder, all, LLVMIntTypeInContext(g->context, lanes), "");
    return LLVMBuildBitCast(g->builder, all, LLVMTypeOf(mask), "");
}

/* A truncation is merged into the masked store that takes it. If the mask then turns out to have
 * one lane on, that lane is stored at its width before the truncation, over the neighbouring
 * elements (llvm/llvm-project#179489). A mask that LLVM cannot read costs the same: a move of the
 * constant. */
static void hide_lone_lane(kw_codegen *g, LLVMValueRef store) {
    enum { VALUE = 0, MASK = 2 };
    if (!LLVMIsAIntrinsicInst(store) ||
        !kw_span_starts_with(kw_value_name(LLVMGetCalledValue(store)), "llvm.masked.store"))
        return;
    LLVMValueRef mask = LLVMGetOperand(store, MASK);
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(LLVMGetOperand(store, VALUE)));
    if (LLVMIsConstant(mask) && LLVMGetTypeKind(element) == LLVMIntegerTypeKind &&
        LLVMGetIntTypeWidth(element) < WORD && has_lone_lane(mask, LLVMGetIntTypeWidth(element))) {
        kw_insert_before(g->builder, store);
        LLVMSetOperand(store, MASK, hide_mask(g, mask));
    }
}

/* The sign of a bf16 is read as that of an f32, and so as 0, if no other of its bits is used. */
static void hide_bits_of_bf16(kw_codegen *g, LLVMValueRef cast) {
    if (LLVMGetTypeKind(LLVMTypeOf(cast)) != LLVMIntegerTypeKind ||
        LLVMGetTypeKind(LLVMTypeOf(LLVMGetOperand(cast, 0))) != LLVMBFloatTypeKind)
        return;
    kw_insert_before(g->builder, LLVMGetNextInstruction(cast));
    LLVMValueRef hidden = kw_hide_integer(g->builder, cast);
    LLVMReplaceAllUsesWith(cast, hidden);
    LLVMSetOperand(hidden, 0, cast);
}

static bool is_one_lane_mask(LLVMTypeRef type) {
    return type == LLVMVectorType(LLVMInt1TypeInContext(LLVMGetTypeContext(type)), 1);
}

/* Of an array or a struct; 0 for any other type. */
static unsigned count_members(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMArrayTypeKind    ? LLVMGetArrayLength(type)
           : LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMCountStructElementTypes(type)
                                                         : 0;
}

static bool holds_one_lane_mask(LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        return holds_one_lane_mask(LLVMGetElementType(type));
    for (unsigned i = 0; i < count_members(type); i++)
        if (holds_one_lane_mask(LLVMStructGetTypeAtIndex(type, i)))
            return true;
    return is_one_lane_mask(type);
}

/* Through memory, since LLVM also fails to extract the lane of some parameters. */
static LLVMValueRef through_byte(kw_codegen *g, LLVMValueRef byte, LLVMValueRef x) {
    LLVMTypeRef type = LLVMTypeOf(x), i8 = LLVMGetAllocatedType(byte);
    LLVMBuilderRef b = g->builder;
    if (is_one_lane_mask(type)) {
        LLVMSetVolatile(LLVMBuildStore(b, x, byte), true);
        x = kw_hide_integer(b, LLVMBuildLoad2(b, i8, byte, ""));
        x = LLVMBuildTrunc(b, x, LLVMGetElementType(type), "");
        return LLVMBuildInsertElement(b, LLVMGetPoison(type), x, LLVMConstNull(i8), "");
    }
    for (unsigned i = 0; holds_one_lane_mask(type) && i < count_members(type); i++) {
        LLVMValueRef member = through_byte(g, byte, LLVMBuildExtractValue(b, x, i, ""));
        x = LLVMBuildInsertValue(b, x, member, i, "");
    }
    return x;
}

/* A vector of one i1 is passed in a byte register, to which no mask register can be copied. The
 * instruction selector of -O0 tries that whatever it is given. */
static void pass_mask_as_integer(kw_codegen *g, LLVMValueRef op) {
    static const char *const words[] = {"LLVM", "-fast-isel=false"};
    for (int i = 0; !LLVMIsAIntrinsicInst(op) && i < LLVMGetNumOperands(op); i++) {
        if (!holds_one_lane_mask(LLVMTypeOf(LLVMGetOperand(op, i))))
            continue;
        free(kw_bridge_set_llvm_options(words, KW_COUNT(words)));
        LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(op));
        kw_insert_before(g->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
        LLVMValueRef byte = LLVMBuildAlloca(g->builder, LLVMInt8TypeInContext(g->context), "");
        kw_insert_before(g->builder, op);
        LLVMSetOperand(op, i, through_byte(g, byte, LLVMGetOperand(op, i)));
    }
}

/* At -O0 a choice between floats is a blend of whole registers. A load that is folded into it reads
 * 16 bytes, perhaps past the end of a page. A volatile one is not folded. */
static void keep_loads_from_blend(kw_codegen *g, LLVMValueRef select) {
    LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(select));
    if (g->unit->options->level != KW_O0 ||
        (kind != LLVMFloatTypeKind && kind != LLVMDoubleTypeKind))
        return;
    for (unsigned i = 1; i <= 2; i++)
        if (LLVMIsALoadInst(LLVMGetOperand(select, i)))
            LLVMSetVolatile(LLVMGetOperand(select, i), true);
}

static bool comes_from_extension(LLVMValueRef x, int depth) {
    if (LLVMIsAZExtInst(x) || LLVMIsASExtInst(x))
        return true;
    return depth && LLVMIsABinaryOperator(x) &&
           (comes_from_extension(LLVMGetOperand(x, 0), depth - 1) ||
            comes_from_extension(LLVMGetOperand(x, 1), depth - 1));
}

/* An extension to 512 bits, of which a shuffle takes only the lower half, may be narrowed too late
 * to be legalized, and then no instruction fits it. */
static void keep_extension_whole(kw_codegen *g, LLVMValueRef shuffle) {
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef x = LLVMGetOperand(shuffle, i);
        if (LLVMTypeOf(x) == LLVMVectorType(LLVMInt64TypeInContext(g->context), 8) &&
            comes_from_extension(x, 2)) {
            kw_insert_before(g->builder, shuffle);
            LLVMSetOperand(shuffle, i, LLVMBuildFreeze(g->builder, x, ""));
        }
    }
}

static const struct {
    LLVMOpcode opcode;
    const char *feature; /* of the CPUs that have the fault */
    void (*apply)(kw_codegen *g, LLVMValueRef instruction);
} workarounds[] = {
    {LLVMCall, "avx512f", hide_lone_lane},
    {LLVMBitCast, "sse2", hide_bits_of_bf16},
    {LLVMCall, "avx512f", pass_mask_as_integer},
    {LLVMRet, "avx512f", pass_mask_as_integer},
    {LLVMSelect, "sse2", keep_loads_from_blend},
    {LLVMShuffleVector, "avx512f", keep_extension_whole},
};

void kw_avoid_x86_faults(kw_codegen *g) {
    if (strcmp(kw_target_describe(g->unit->target)->architecture, "x86_64") != 0)
        return;
    bool applies[KW_COUNT(workarounds)];
    for (size_t i = 0; i < KW_COUNT(workarounds); i++)
        applies[i] = kw_target_enables(g->unit->target, workarounds[i].feature);
    KW_EACH_OF (function, kw_definitions_of(g->module))
        KW_EACH_OF (instruction, kw_instructions_of(*function))
            for (size_t i = 0; i < KW_COUNT(workarounds); i++)
                if (applies[i] && LLVMGetInstructionOpcode(*instruction) == workarounds[i].opcode)
                    workarounds[i].apply(g, *instruction);
}
