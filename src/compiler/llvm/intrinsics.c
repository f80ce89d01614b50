/* Intrinsics that LLVM's code generators cannot take as they are. */
#include "compiler/llvm/prepare.h"
#include "compiler/llvm/values.h"
#include "target/target.h"

#include <llvm-c/Transforms/PassBuilder.h>

enum { WORD = 64, NARROWEST_REGISTER = 128 /* bits */ };

kw_error *kw_prepare_intrinsics(kw_codegen *g) {
    bool has_matrices = false,
         has_strides =
             kw_span_starts_with(kw_span_of(kw_target_describe(g->unit->target)->triple), "riscv");
    for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f)) {
        if (!LLVMGetIntrinsicID(f) || !LLVMGetFirstUse(f))
            continue;
        kw_span name = kw_value_name(f);
        has_matrices |= kw_span_starts_with(name, "llvm.matrix.");
        if (!has_strides && kw_span_starts_with(name, "llvm.experimental.vp.strided."))
            return kw_error_create_at(
                KW_ERROR_UNSUPPORTED, kw_value_location(g->unit, LLVMGetUser(LLVMGetFirstUse(f))),
                "%s is only for RISC-V; use a masked gather or scatter",
                strstr(name.data, "load") ? "llvm.intr.experimental.vp.strided.load"
                                          : "llvm.intr.experimental.vp.strided.store");
    }
    /* The optimizer's own pipelines leave these, unless clang asks. */
    if (has_matrices)
        LLVMConsumeError(LLVMRunPasses(g->module, "function(lower-matrix-intrinsics)", NULL,
                                       LLVMCreatePassBuilderOptions()));
    return NULL;
}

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

static LLVMValueRef hide(kw_codegen *g, LLVMValueRef mask) {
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

static void hide_if_unsafe(kw_codegen *g, LLVMValueRef store) {
    enum { VALUE = 0, MASK = 2 };
    LLVMValueRef mask = LLVMGetOperand(store, MASK);
    LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(LLVMGetOperand(store, VALUE)));
    if (LLVMIsConstant(mask) && LLVMGetTypeKind(element) == LLVMIntegerTypeKind &&
        LLVMGetIntTypeWidth(element) < WORD && has_lone_lane(mask, LLVMGetIntTypeWidth(element))) {
        kw_insert_before(g->builder, store);
        LLVMSetOperand(store, MASK, hide(g, mask));
    }
}

/* On AVX-512, LLVM merges a truncation into the masked store that takes it. If it then finds that
 * the mask has one lane on, it stores that lane at its width before the truncation, over the
 * neighbouring elements (llvm/llvm-project#179489). A mask that it cannot read prevents that, and
 * costs the same: a move of the constant to a mask register. */
void kw_hide_lone_lanes(kw_codegen *g) {
    if (!kw_target_enables(g->unit->target, "avx512f"))
        return;
    unsigned masked_store = LLVMLookupIntrinsicID("llvm.masked.store", strlen("llvm.masked.store"));
    for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
        if (LLVMGetIntrinsicID(f) == masked_store)
            for (LLVMUseRef use = LLVMGetFirstUse(f); use; use = LLVMGetNextUse(use))
                hide_if_unsafe(g, LLVMGetUser(use));
}
