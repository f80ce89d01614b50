#include "compiler/gpu/legalize/kernel.h"

#include "compiler/gpu/gpu.h"
#include "compiler/gpu/indexes.h"
#include "compiler/ir/passes.h"
#include "compiler/ir/require.h"
#include "compiler/lower/workarounds.h"

/* Leaves no call but the requirements. `depth` is how many more calls may nest. */
static kw_error *inline_into(MlirOperation caller, MlirSymbolTable symbols, int depth) {
    KW_EACH_UNDER (call, caller, "func.call") {
        if (kw_is_requirement(*call))
            continue;
        kw_span name = kw_string_attribute(*call, "callee");
        MlirOperation callee = kw_named_by(symbols, *call, "callee");
        if (!depth || !kw_body(callee).ptr || mlirBlockGetNextInRegion(kw_body(callee)).ptr)
            return kw_kernel_refuse(*call, "call @%.*s, which %s", KW_SPAN_ARGS(name),
                                    depth ? "is not defined beside it in one block"
                                          : "is recursive");
        callee = mlirOperationClone(callee);
        KW_TRY(inline_into(callee, symbols, depth - 1));
        kw_inline_call(*call, callee);
    }
    return NULL;
}

static kw_error *inline_calls(kw_gpu_kernel *kernel) {
    enum { DEEPEST_CALL = 64 };
    MlirSymbolTable symbols =
        mlirSymbolTableCreate(mlirOperationGetParentOperation(kernel->function));
    kw_error *error = inline_into(kernel->function, symbols, DEEPEST_CALL);
    mlirSymbolTableDestroy(symbols);
    return error;
}

static kw_error *legalize_transfers(kw_gpu_kernel *kernel) {
    return kw_legalize(kernel->unit, kernel->function, KW_PHASE_TRANSFERS);
}

/* The workarounds of that phase for other operations are for the CPU's lowering. */
#define LEGALIZED_AS_FOR_LOOPS                                                                     \
    "memref.subview memref.expand_shape memref.collapse_shape math.isnormal"

static kw_error *legalize_as_for_loops(kw_gpu_kernel *kernel) {
    return kw_legalize_some(kernel->unit, kernel->function, KW_PHASE_LOOPS, LEGALIZED_AS_FOR_LOOPS);
}

static kw_error *mark_wide_indexes(kw_gpu_kernel *kernel) {
    if (kernel->origin == KW_FROM_SOURCE)
        kw_mark_wide_indexes(kernel->function, kernel->threads);
    return NULL;
}

static kw_error *choose_index_width(kw_gpu_kernel *kernel) {
    kw_lower_index_dialect(kernel->function);
    kernel->wide_indexes = kw_needs_wide_indexes(kernel->function);
    mlirOperationRemoveAttributeByName(kernel->function, kw_ref("known_grid_size"));
    return NULL;
}

/* Before SPIR-V 1.4, choosing between vectors takes a condition for each lane. */
static kw_error *spread_conditions(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, "arith.select") {
        kw_builder b = kw_build_before(*op);
        MlirValue condition = kw_operand(*op, 0);
        MlirType lanes = kw_type_like(kw_result_type(*op, 0), kw_int_type(&b, 1));
        mlirOperationSetOperand(*op, 0, kw_convert(&b, "vector.broadcast", lanes, condition));
    }
    return NULL;
}

static const struct step {
    const char *when; /* it runs if the kernel holds one of these; NULL for always */
    const char *passes;
    kw_kernel_step *run;
} steps[] = {
    {"func.call", .run = inline_calls},
    {"gpu.all_reduce vector.reduction", .run = kw_kernel_lower_reductions},
    {KW_SUBGROUP_OPS, .run = kw_kernel_lower_subgroups},
    {"linalg.", "convert-linalg-to-loops"},
    {"vector.transfer_read vector.transfer_write", .run = legalize_transfers},
    {"vector.transfer_read vector.transfer_write", "convert-vector-to-scf{full-unroll}"},
    {LEGALIZED_AS_FOR_LOOPS, .run = legalize_as_for_loops},
    {"memref.subview memref.expand_shape memref.collapse_shape", "expand-strided-metadata"},
    {"affine.", "affine-expand-index-ops, lower-affine"},
    {"scf.forall", "scf-forall-to-for"},
    {"scf.parallel", "scf-parallel-for-to-nested-fors"},
    {"complex.", "convert-complex-to-standard"},
    {"scf.index_switch", .run = kw_kernel_lower_switches},
    {.passes = "simplify", mark_wide_indexes},
    {.run = kw_kernel_add_checks},
    {.run = choose_index_width},
    {.run = kw_kernel_take_arguments},
    {.run = kw_kernel_lower_checks},
    {.run = kw_kernel_flatten},
    {"complex.", .run = kw_kernel_lower_complex},
    {.run = kw_kernel_hide_from_driver},
    {KW_MATH_OPS, .run = kw_kernel_expand_math},
    {.run = kw_kernel_settle_types},
    {.run = kw_kernel_legalize_arithmetic},
    {KW_ROUGH_OPS, .run = kw_kernel_correct_rounding},
    {"scf.for", .run = kw_kernel_legalize_loops},
    {.passes = "simplify, cse, loop-invariant-code-motion"},
    {.run = kw_kernel_widen_bits},
    {"arith.select", .run = spread_conditions},
};

kw_error *kw_kernel_refuse(MlirOperation op, const char *format, ...) {
    kw_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&text, format, arguments);
    va_end(arguments);
    kw_error *error = kw_error_create_at(KW_ERROR_UNSUPPORTED, kw_op_location(op),
                                         "a Vulkan kernel cannot %s", text.data);
    kw_text_destroy(&text);
    return error;
}

const char *kw_kernel_spell(kw_gpu_kernel *kernel, MlirType type) {
    kw_text text = {0};
    mlirTypePrint(type, kw_append_ref, &text);
    const char *spelling = kw_arena_string(&kernel->unit->arena, kw_text_span(&text));
    kw_text_destroy(&text);
    return spelling;
}

/* Copies the kernel, and the functions and globals beside it, into a module of their own. */
static void isolate(kw_gpu_kernel *kernel, MlirOperation function) {
    MlirContext context = kernel->unit->context;
    MlirLocation location = mlirOperationGetLocation(function);
    kernel->module = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
    mlirContextGetOrLoadDialect(context, kw_ref("spirv"));

    kw_builder b = kw_build_at_end(kw_body(kernel->module), location);
    MlirOperation holder =
        KW_BUILD(&b, "gpu.module", .regions = 1,
                 .attributes = {{"sym_name", mlirStringAttrGet(context, kw_ref("device"))}});
    b = kw_build_at_end(kw_add_block(holder, 0, (kw_types){0}), location);
    KW_EACH_OP (op, mlirOperationGetBlock(function)) {
        if (kw_op_is(op, "gpu.func") && op.ptr != function.ptr)
            continue;
        MlirOperation copy = mlirOperationClone(op);
        kw_build_insert(&b, copy);
        if (op.ptr == function.ptr)
            kernel->function = copy;
    }
    /* The launch decides this, whatever the source says. */
    mlirOperationRemoveAttributeByName(kernel->function, kw_ref("known_block_size"));
}

kw_error *kw_kernel_compile(kw_gpu_kernel *kernel, MlirOperation function) {
    kw_span home = kw_string_attribute(mlirOperationGetParentOperation(function), "sym_name");
    kernel->origin = kw_span_starts_with(home, KW_LOOPS_MODULE)   ? KW_FROM_LOOPS
                     : kw_span_starts_with(home, KW_NESTS_MODULE) ? KW_FROM_NESTS
                                                                  : KW_FROM_SOURCE;
    kernel->result->disjoint = kernel->origin == KW_FROM_LOOPS;

    isolate(kernel, function);
    MlirOperation holder = mlirOperationGetParentOperation(kernel->function);
    for (const struct step *step = steps; step < steps + KW_COUNT(steps); step++) {
        if (step->when && !kw_contains(kernel->function, step->when))
            continue;
        if (step->passes)
            KW_TRY(kw_run_passes(kernel->unit, holder, step->passes));
        if (step->run)
            KW_TRY(step->run(kernel));
    }
    KW_EACH_OP (op, kw_body(holder))
        if (op.ptr != kernel->function.ptr)
            mlirOperationDestroy(op);
    return kw_kernel_convert(kernel);
}
