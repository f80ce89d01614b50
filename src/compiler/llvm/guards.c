/* Ties the module to the runtime (runtime/abi.h), so that its failures are errors with a place.
 *
 * This happens before LLVM optimizes, because a division by zero is undefined to LLVM, which would
 * fold it away. The optimizer then removes every test that it can prove idle. */
#include "compiler/llvm/prepare.h"

#include "compiler/ir/require.h"
#include "compiler/llvm/values.h"

#include <llvm-c/DebugInfo.h>

/* LLVM weighs each branch against all those above it, so a block's later guards stay calls. */
enum { MOST_INLINE_GUARDS = 128 };

static LLVMTypeRef pointer_type(const kw_codegen *g) {
    return LLVMPointerTypeInContext(g->context, 0);
}

static LLVMTypeRef integer_type(const kw_codegen *g, unsigned bits) {
    return LLVMIntTypeInContext(g->context, bits);
}

static LLVMValueRef add_string(kw_codegen *g, const char *string) {
    LLVMValueRef bytes = LLVMConstStringInContext2(g->context, string, strlen(string), false);
    if (!kw_map_get(&g->strings, bytes))
        kw_map_put(&g->strings, bytes, kw_add_constant(g->module, "kw.text", bytes));
    return kw_map_get(&g->strings, bytes);
}

static LLVMValueRef add_site(kw_codegen *g, kw_rt_site site) {
    LLVMTypeRef i32 = integer_type(g, 32);
    LLVMValueRef fields[] = {add_string(g, site.file ? site.file : g->unit->name),
                             add_string(g, site.text ? site.text : ""),
                             LLVMConstInt(i32, site.line, 0), LLVMConstInt(i32, site.column, 0),
                             LLVMConstInt(i32, site.failure, 0)};
    return kw_add_constant(g->module, "kw.site",
                           LLVMConstStructInContext(g->context, fields, KW_COUNT(fields), false));
}

static LLVMValueRef site_at(kw_codegen *g, LLVMValueRef instruction, kw_rt_failure failure) {
    kw_location at = kw_value_location(g->unit, instruction);
    return add_site(g, (kw_rt_site){at.file, NULL, at.line, at.column, failure});
}

static LLVMValueRef call(kw_codegen *g, LLVMValueRef function, LLVMValueRef *arguments) {
    return LLVMBuildCall2(g->builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

/* `void kw.ensure(i1 holds, ptr site, i64 a, i64 b)`, which fails unless `holds`. */
static LLVMValueRef ensure_function(kw_codegen *g) {
    LLVMValueRef ensure = LLVMGetNamedFunction(g->module, "kw.ensure");
    if (ensure)
        return ensure;
    LLVMTypeRef none = LLVMVoidTypeInContext(g->context), i64 = integer_type(g, 64);
    LLVMTypeRef parameters[] = {integer_type(g, 1), pointer_type(g), i64, i64};
    LLVMValueRef fail =
        LLVMAddFunction(g->module, "kw_rt_fail", LLVMFunctionType(none, parameters + 1, 3, false));
    kw_add_attribute(fail, "noreturn", 0);
    kw_add_attribute(fail, "nounwind", 0);
    kw_add_attribute(fail, "cold", 0);
    ensure = LLVMAddFunction(g->module, "kw.ensure", LLVMFunctionType(none, parameters, 4, false));
    LLVMSetLinkage(ensure, LLVMInternalLinkage);
    kw_add_attribute(ensure, "alwaysinline", 0);

    LLVMValueRef arguments[4];
    LLVMGetParams(ensure, arguments);
    LLVMBasicBlockRef start = LLVMAppendBasicBlockInContext(g->context, ensure, "");
    LLVMBasicBlockRef fine = LLVMAppendBasicBlockInContext(g->context, ensure, "fine");
    LLVMBasicBlockRef failed = LLVMAppendBasicBlockInContext(g->context, ensure, "failed");
    LLVMSetCurrentDebugLocation2(g->builder, NULL);
    LLVMPositionBuilderAtEnd(g->builder, start);
    LLVMBuildCondBr(g->builder, arguments[0], fine, failed);
    LLVMPositionBuilderAtEnd(g->builder, fine);
    LLVMBuildRetVoid(g->builder);
    LLVMPositionBuilderAtEnd(g->builder, failed);
    call(g, fail, arguments + 1);
    LLVMBuildUnreachable(g->builder);
    return ensure;
}

static void bind_requirements(kw_codegen *g) {
    KW_EACH_OF (old, kw_users_of(LLVMGetNamedFunction(g->module, KW_REQUIRE))) {
        LLVMValueRef ensure = ensure_function(g);
        size_t site = LLVMConstIntGetZExtValue(LLVMGetOperand(*old, 1));
        kw_insert_before(g->builder, *old);
        LLVMValueRef guard =
            call(g, ensure,
                 (LLVMValueRef[]){LLVMGetOperand(*old, 0), add_site(g, g->unit->sites.items[site]),
                                  LLVMGetOperand(*old, 2), LLVMGetOperand(*old, 3)});
        LLVMAttributeRef noinline = kw_enum_attribute(g->context, "noinline", 0);
        if (LLVMGetCallSiteEnumAttribute(*old, LLVMAttributeFunctionIndex,
                                         LLVMGetEnumAttributeKind(noinline)))
            LLVMAddCallSiteAttribute(guard, LLVMAttributeFunctionIndex, noinline);
        LLVMInstructionEraseFromParent(*old);
    }
}

static void bind_allocator(kw_codegen *g, const char *lowered_name) {
    kw_llvm_values calls = kw_users_of(LLVMGetNamedFunction(g->module, lowered_name));
    if (calls.count == 0)
        return;
    LLVMTypeRef parameters[] = {integer_type(g, 64), pointer_type(g)};
    LLVMValueRef allocate = LLVMAddFunction(
        g->module, "kw_rt_alloc", LLVMFunctionType(pointer_type(g), parameters, 2, false));
    kw_add_attribute(allocate, "nounwind", 0);
    LLVMAddAttributeAtIndex(allocate, LLVMAttributeReturnIndex,
                            kw_enum_attribute(g->context, "noalias", 0));
    KW_EACH (old, &calls) {
        LLVMValueRef arguments[] = {LLVMGetOperand(*old, 0), site_at(g, *old, KW_RT_OUT_OF_MEMORY)};
        kw_insert_before(g->builder, *old);
        LLVMReplaceAllUsesWith(*old, call(g, allocate, arguments));
        LLVMInstructionEraseFromParent(*old);
    }
    kw_vec_destroy(&calls);
}

static void set_divisor_to_one(kw_codegen *g, LLVMValueRef division, LLVMValueRef where) {
    LLVMValueRef one = LLVMConstNeg(LLVMConstAllOnes(LLVMTypeOf(division)));
    LLVMSetOperand(division, 1,
                   LLVMBuildSelect(g->builder, where, one, LLVMGetOperand(division, 1), ""));
}

/* Fails at `division` if `bad` holds, in any lane. `guards` counts those of its block. */
static void forbid(kw_codegen *g, LLVMValueRef division, LLVMValueRef bad, kw_rt_failure failure,
                   size_t *guards) {
    if (LLVMIsNull(bad))
        return;
    LLVMValueRef ensure = ensure_function(g);
    kw_insert_before(g->builder, division);
    bool stays_call = ++*guards > MOST_INLINE_GUARDS;
    if (stays_call) /* the code generator may move a division ahead of a call */
        set_divisor_to_one(g, division, bad);
    LLVMTypeRef type = LLVMTypeOf(bad);
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind) {
        static const char any[] = "llvm.vector.reduce.or";
        unsigned intrinsic = LLVMLookupIntrinsicID(any, strlen(any));
        bad = call(g, LLVMGetIntrinsicDeclaration(g->module, intrinsic, &type, 1), &bad);
    }
    LLVMValueRef zero = LLVMConstNull(integer_type(g, 64));
    LLVMValueRef guard = call(g, ensure,
                              (LLVMValueRef[]){LLVMBuildNot(g->builder, bad, ""),
                                               site_at(g, division, failure), zero, zero});
    if (stays_call)
        LLVMAddCallSiteAttribute(guard, LLVMAttributeFunctionIndex,
                                 kw_enum_attribute(g->context, "noinline", 0));
}

static void guard_division(kw_codegen *g, LLVMValueRef division, LLVMOpcode opcode,
                           size_t *guards) {
    LLVMBuilderRef b = g->builder;
    LLVMValueRef dividend = LLVMGetOperand(division, 0), divisor = LLVMGetOperand(division, 1);
    LLVMTypeRef type = LLVMTypeOf(division);
    LLVMValueRef zero = LLVMConstNull(type), minus_one = LLVMConstAllOnes(type);
    kw_insert_before(g->builder, division);
    forbid(g, division, LLVMBuildICmp(b, LLVMIntEQ, divisor, zero, ""), KW_RT_DIVISION_BY_ZERO,
           guards);
    if (opcode == LLVMUDiv || opcode == LLVMURem)
        return;

    LLVMValueRef negates = LLVMBuildICmp(b, LLVMIntEQ, divisor, minus_one, "");
    if (LLVMIsNull(negates))
        return;
    if (opcode == LLVMSRem) {
        /* The smallest integer modulo -1 traps, though the answer is 0, as it is modulo 1. */
        set_divisor_to_one(g, division, negates);
        return;
    }
    /* Only the smallest integer is negative along with its negation. */
    LLVMValueRef signs = LLVMBuildAnd(b, dividend, LLVMBuildNeg(b, dividend, ""), "");
    LLVMValueRef smallest = LLVMBuildICmp(b, LLVMIntSLT, signs, zero, "");
    forbid(g, division, LLVMBuildAnd(b, negates, smallest, ""), KW_RT_DIVISION_OVERFLOW, guards);
}

/* Linux kills a process that uses AMX's tiles unasked. Each use starts with one of these. */
static bool shapes_tiles(LLVMValueRef instruction) {
    return LLVMIsAIntrinsicInst(instruction) &&
           kw_is_among(kw_value_name(LLVMGetCalledValue(instruction)).data,
                       "llvm.x86.ldtilecfg llvm.x86.tileloadd64.internal "
                       "llvm.x86.tileloaddt164.internal llvm.x86.tilezero.internal");
}

static void guard_tiles(kw_codegen *g, LLVMValueRef function, LLVMValueRef use) {
    LLVMTypeRef pointer = pointer_type(g);
    LLVMValueRef require = LLVMGetNamedFunction(g->module, "kw_rt_require_amx");
    if (!require)
        require = LLVMAddFunction(
            g->module, "kw_rt_require_amx",
            LLVMFunctionType(LLVMVoidTypeInContext(g->context), &pointer, 1, false));
    kw_location at = kw_value_location(g->unit, use);
    LLVMValueRef site = add_site(g, (kw_rt_site){at.file, "the system does not allow AMX here",
                                                 at.line, at.column, KW_RT_OTHER});
    kw_insert_before(g->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    call(g, require, &site);
}

static void guard_function(kw_codegen *g, LLVMValueRef function) {
    LLVMValueRef tile_use = NULL;
    size_t guards = 0;
    KW_EACH_OF (instruction, kw_instructions_of(function)) {
        if (!tile_use && shapes_tiles(*instruction))
            tile_use = *instruction;
        LLVMOpcode opcode = LLVMGetInstructionOpcode(*instruction);
        if (opcode == LLVMSDiv || opcode == LLVMUDiv || opcode == LLVMSRem || opcode == LLVMURem)
            guard_division(g, *instruction, opcode, &guards);
        else if (LLVMIsATerminatorInst(*instruction))
            guards = 0;
        else if (g->unit->options->fast_math && LLVMCanValueUseFastMathFlags(*instruction))
            LLVMSetFastMathFlags(*instruction, LLVMFastMathAll);
    }
    if (tile_use)
        guard_tiles(g, function, tile_use);
}

/* Whether no buffer can outlive a call except as a result: there is no variable to keep its address
 * in, and no foreign function to give it to. */
static bool keeps_no_buffers(const kw_codegen *g) {
    static const char *const harmless[] = {
        "llvm.", "kw", "malloc", "free", "memrefCopy", "print", "_mlir_ciface_print"};
    bool keeps = false;
    KW_EACH_OF (global, kw_globals_of(g->module)) {
        bool safe =
            LLVMIsAFunction(*global) ? !LLVMIsDeclaration(*global) : LLVMIsGlobalConstant(*global);
        for (size_t i = 0; i < KW_COUNT(harmless) && LLVMIsAFunction(*global); i++)
            safe |= kw_span_starts_with(kw_value_name(*global), harmless[i]);
        keeps |= !safe;
    }
    KW_EACH (entry, &g->unit->entries) {
        if (!entry->arguments)
            return false;
        for (size_t i = 0; i < entry->argument_count; i++)
            keeps |= entry->arguments[i].kind >= KW_TYPE_POINTER;
        for (size_t i = 0; i < entry->result_count; i++)
            keeps |= entry->results[i].kind >= KW_TYPE_POINTER;
    }
    return !keeps;
}

void kw_insert_guards(kw_codegen *g) {
    KW_EACH_OF (function, kw_definitions_of(g->module))
        guard_function(g, *function);

    bind_requirements(g);
    /* The caller's own passes allocate with malloc, which would leak each result. */
    bool adopt = g->unit->options->passes && !LLVMGetNamedFunction(g->module, KW_ALLOCATE) &&
                 keeps_no_buffers(g);
    bind_allocator(g, adopt ? "malloc" : KW_ALLOCATE);
    LLVMValueRef deallocate = LLVMGetNamedFunction(g->module, adopt ? "free" : KW_DEALLOCATE);
    if (deallocate)
        LLVMSetValueName2(deallocate, "kw_rt_free", strlen("kw_rt_free"));
}
