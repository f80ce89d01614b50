/* Intrinsics that LLVM's code generators cannot take as they are. */
#include "compiler/llvm/prepare.h"
#include "compiler/llvm/values.h"
#include "target/target.h"

#include <llvm-c/Transforms/PassBuilder.h>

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
