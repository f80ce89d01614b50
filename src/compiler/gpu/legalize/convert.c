/* MLIR's own conversion of a kernel to SPIR-V, and what its result then lacks for Vulkan. */
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/passes.h"

#include <mlir-c/Dialect/GPU.h>

/* All that a kernel may use. It ends up declaring only what it does use. */
#define EVERY_CAPABILITY                                                                           \
    "#spirv.vce<v1.3, [Shader, Float16, Float64, Int8, Int16, Int64, Int64Atomics,"                \
    "  StorageBuffer8BitAccess, StorageBuffer16BitAccess, GroupNonUniform, GroupNonUniformVote,"   \
    "  GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,"                  \
    "  GroupNonUniformClustered],"                                                                 \
    " [SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage]>"

/* MLIR's barrier orders only workgroup memory, where the source's may order arrays too. */
static void strengthen_barriers(const kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (barrier, kernel->function, "gpu.barrier") {
        kw_builder b = kw_build_before(*barrier);
        MlirAttribute scope = kw_parse_attribute(b.context, "#spirv.scope<Workgroup>");
        MlirAttribute semantics = kw_parse_attribute(
            b.context, "#spirv.memory_semantics<AcquireRelease|UniformMemory|WorkgroupMemory>");
        KW_BUILD(&b, "spirv.ControlBarrier",
                 .attributes = {{"execution_scope", scope},
                                {"memory_scope", scope},
                                {"memory_semantics", semantics}});
        mlirOperationDestroy(*barrier);
    }
}

/* MLIR deduces capabilities from instructions, not from the built-in variables that need them. */
static void declare_subgroups(const kw_gpu_kernel *kernel) {
    kw_builder b =
        kw_build_at_start(kw_body(kernel->function), mlirOperationGetLocation(kernel->function));
    KW_BUILD(&b, "spirv.GroupNonUniformElect", .results = KW_TYPES(kw_int_type(&b, 1)),
             .attributes = {
                 {"execution_scope", kw_parse_attribute(b.context, "#spirv.scope<Subgroup>")}});
}

/* MLIR gives every argument a binding, push constants too, and says nothing of how arrays are
 * shared. The source's own may overlap, a nest's output may be its input, and a barrier shows a
 * thread what others wrote only in those that are coherent. Bit n of `written` is for binding n. */
static void decorate_bindings(MlirOperation module, uint64_t written, kw_kernel_origin origin) {
    bool has_barriers = kw_contains(module, "spirv.ControlBarrier");
    MlirAttribute present = mlirUnitAttrGet(mlirOperationGetContext(module));
    KW_EACH_UNDER (variable, module, "spirv.GlobalVariable") {
        MlirAttribute binding = kw_attribute(*variable, "binding");
        if (!binding.ptr)
            continue;
        kw_text type = {0};
        mlirAttributePrint(kw_attribute(*variable, "type"), kw_append_ref, &type);
        if (strstr(type.data, "PushConstant")) {
            mlirOperationRemoveAttributeByName(*variable, kw_ref("binding"));
            mlirOperationRemoveAttributeByName(*variable, kw_ref("descriptor_set"));
        } else {
            if (origin != KW_FROM_LOOPS)
                kw_set_attribute(*variable, "aliased", present);
            if (origin == KW_FROM_SOURCE && has_barriers && written)
                kw_set_attribute(*variable, "coherent", present);
            if (origin != KW_FROM_SOURCE && !(written >> mlirIntegerAttrGetValueInt(binding) & 1))
                kw_set_attribute(*variable, "non_writable", present);
        }
        kw_text_destroy(&type);
    }
}

/* A driver may otherwise regroup sums and products, and so undo a compensated sum, or leave out
 * a rounding to a narrower type. */
static void forbid_regrouping(MlirOperation module) {
    KW_EACH_UNDER (op, module, "spirv.FAdd spirv.FSub spirv.FMul spirv.FConvert")
        kw_set_attribute(*op, "no_contraction", mlirUnitAttrGet(mlirOperationGetContext(module)));
}

static uint64_t written_bindings(const kw_gpu_kernel *kernel) {
    MlirBlock entry = kw_body(kernel->function);
    uint64_t written = 0;
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(entry); i++)
        written |= (uint64_t)!!kw_map_get(&kernel->written, mlirBlockGetArgument(entry, i).ptr)
                   << i;
    return written;
}

/* MLIR names the operation that it could not convert, at its place. */
static kw_error *as_refusal(kw_error *cause) {
    const char *name = strchr(cause->message, '\'');
    if (!strstr(cause->message, "failed to legalize") || !name)
        return cause;
    kw_error *error = kw_error_create_at(KW_ERROR_UNSUPPORTED, cause->location,
                                         "a Vulkan kernel cannot hold this %.*s",
                                         (int)strcspn(name + 1, "'"), name + 1);
    kw_error_destroy(cause);
    return error;
}

static kw_error *convert(kw_gpu_kernel *kernel) {
    kw_unit *unit = kernel->unit;
    if (kernel->origin == KW_FROM_SOURCE)
        strengthen_barriers(kernel);
    if (kw_contains(kernel->function,
                    "gpu.lane_id gpu.subgroup_id gpu.subgroup_size gpu.num_subgroups"))
        declare_subgroups(kernel);
    kw_set_attribute(kernel->module, "spirv.target_env",
                     kw_parse_attribute(unit->context,
                                        "#spirv.target_env<" EVERY_CAPABILITY
                                        ", api=Vulkan, #spirv.resource_limits<subgroup_size = %d>>",
                                        KW_ASSUMED_SUBGROUP_SIZE));
    uint64_t written = written_bindings(kernel);
    kw_error *error = kw_run_passes(unit, kernel->module,
                                    kernel->wide_indexes ? "convert-gpu-to-spirv{use-64bit-index}"
                                                         : "convert-gpu-to-spirv");
    if (error)
        return as_refusal(error);
    KW_EACH_OP (op, kw_body(kernel->module))
        if (!kw_op_is(op, "spirv.module"))
            mlirOperationDestroy(op);
    KW_TRY(kw_run_passes(unit, kernel->module,
                         "spirv.module(spirv-lower-abi-attrs, spirv-update-vce)"));
    kw_finish_atomics(kernel->module);
    if (!unit->options->fast_math)
        forbid_regrouping(kernel->module);
    decorate_bindings(kernel->module, written, kernel->origin);
    return kw_verify(unit, kernel->module);
}

/* Serializing is offered as a pass, which wants the `spirv.module` inside a `gpu.module`. */
static kw_error *serialize(const kw_gpu_kernel *kernel) {
    kw_unit *unit = kernel->unit;
    MlirLocation location = mlirOperationGetLocation(kernel->module);
    MlirOperation module = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
    kw_builder b = kw_build_at_end(kw_body(module), location);
    MlirOperation holder = KW_BUILD(
        &b, "gpu.module", .regions = 1,
        .attributes = {
            {"sym_name", mlirStringAttrGet(b.context, kw_ref("device"))},
            {"targets", kw_parse_attribute(b.context, "[#spirv.target_env<" EVERY_CAPABILITY
                                                      ", #spirv.resource_limits<>>]")}});
    b = kw_build_at_end(kw_add_block(holder, 0, (kw_types){0}), location);
    kw_build_insert(&b, mlirOperationClone(mlirBlockGetFirstOperation(kw_body(kernel->module))));
    KW_TRY(kw_run_passes(unit, module, "gpu-module-to-binary"));
    MlirAttribute objects = kw_attribute(mlirBlockGetFirstOperation(kw_body(module)), "objects");
    kernel->result->spirv =
        kw_span_of_ref(mlirGPUObjectAttrGetObject(mlirArrayAttrGetElement(objects, 0)));
    mlirOperationDestroy(module);
    return NULL;
}

kw_error *kw_kernel_convert(kw_gpu_kernel *kernel) {
    KW_TRY(convert(kernel));
    return serialize(kernel);
}
