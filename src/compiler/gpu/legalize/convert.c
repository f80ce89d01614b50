/* MLIR's own conversion of a kernel to SPIR-V, and what its result then lacks for Vulkan. */
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/passes.h"

#include <mlir-c/Dialect/GPU.h>

/* All that a kernel may use, for a version of SPIR-V. It ends up declaring only what it does use.
 */
#define EVERY_CAPABILITY                                                                           \
    "#spirv.vce<%s, [Shader, Float16, Float64, Int8, Int16, Int64, Int64Atomics,"                  \
    "  StorageBuffer8BitAccess, StorageBuffer16BitAccess, GroupNonUniform, GroupNonUniformVote,"   \
    "  GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,"                  \
    "  GroupNonUniformClustered, VulkanMemoryModel, CooperativeMatrixKHR,"                         \
    "  BFloat16CooperativeMatrixKHR],"                                                             \
    " [SPV_KHR_storage_buffer_storage_class, SPV_KHR_8bit_storage, SPV_KHR_16bit_storage,"         \
    "  SPV_KHR_vulkan_memory_model, SPV_KHR_cooperative_matrix, SPV_KHR_bfloat16]>"

static bool has_matrices(const kw_gpu_kernel *kernel) {
    return kw_contains(kernel->module, "spirv.KHR.CooperativeMatrixMulAdd");
}

static const char *version_of(const kw_gpu_kernel *kernel) {
    return has_matrices(kernel) ? "v1.6" : "v1.3";
}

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

typedef struct bindings {
    uint8_t numbers[UINT8_MAX]; /* of each argument. An array of quads shares another's. */
    uint64_t written;           /* bit n is for binding n */
} bindings;

static bindings bindings_of(const kw_gpu_kernel *kernel) {
    MlirBlock entry = kw_body(kernel->function);
    bindings all = {0};
    for (intptr_t i = mlirBlockGetNumArguments(entry) - 1; i >= 0; i--) {
        const void *argument = mlirBlockGetArgument(entry, i).ptr;
        MlirValue quads = {kw_map_get(&kernel->quad_arrays, argument)};
        all.numbers[i] = i;
        if (quads.ptr)
            all.numbers[mlirBlockArgumentGetArgNumber(quads)] = i;
        if (kw_map_get(&kernel->written, argument))
            all.written |= (uint64_t)1 << i;
    }
    return all;
}

/* MLIR gives every argument a binding, push constants too, and says nothing of how arrays are
 * shared. The source's own may overlap, a nest's output may be its input, and a barrier shows a
 * thread what others wrote only in those that are coherent. */
static void decorate_bindings(MlirOperation module, const bindings *all, kw_kernel_origin origin) {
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
            int number = all->numbers[mlirIntegerAttrGetValueInt(binding)];
            kw_set_attribute(*variable, "binding",
                             mlirIntegerAttrGet(mlirAttributeGetType(binding), number));
            if (origin != KW_FROM_LOOPS)
                kw_set_attribute(*variable, "aliased", present);
            if (origin == KW_FROM_SOURCE && has_barriers && all->written)
                kw_set_attribute(*variable, "coherent", present);
            if (origin != KW_FROM_SOURCE && !(all->written >> number & 1))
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

/* Cooperative matrices need it. Threads of one queue are all that share a kernel's atomics. */
static void follow_vulkan_memory_model(MlirOperation module) {
    MlirContext context = mlirOperationGetContext(module);
    kw_set_attribute(module, "memory_model",
                     kw_parse_attribute(context, "#spirv.memory_model<Vulkan>"));
    KW_EACH_UNDER (atomic, module, "spirv.AtomicOr")
        kw_set_attribute(*atomic, "memory_scope",
                         kw_parse_attribute(context, "#spirv.scope<QueueFamily>"));
}

/* A kernel's only bf16 numbers are those of its matrices, whose capability MLIR leaves out. */
static void declare_bf16_matrices(MlirOperation module) {
    kw_text needs = {0};
    mlirAttributePrint(kw_attribute(module, "vce_triple"), kw_append_ref, &needs);
    const char *rest = strstr(needs.data, "BFloat16TypeKHR");
    if (rest)
        kw_set_attribute(module, "vce_triple",
                         kw_parse_attribute(mlirOperationGetContext(module),
                                            "%.*sBFloat16CooperativeMatrixKHR, %s",
                                            (int)(rest - needs.data), needs.data, rest));
    kw_text_destroy(&needs);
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
                                        version_of(kernel), KW_ASSUMED_SUBGROUP_SIZE));
    bindings all = bindings_of(kernel);
    kw_error *error = kw_run_passes(unit, kernel->module,
                                    kernel->wide_indexes ? "convert-gpu-to-spirv{use-64bit-index}"
                                                         : "convert-gpu-to-spirv");
    if (error)
        return as_refusal(error);
    KW_EACH_OP (op, kw_body(kernel->module))
        if (!kw_op_is(op, "spirv.module"))
            mlirOperationDestroy(op);
    MlirOperation converted = mlirBlockGetFirstOperation(kw_body(kernel->module));
    kw_declare_marked(converted);
    if (has_matrices(kernel))
        follow_vulkan_memory_model(converted);
    KW_TRY(kw_run_passes(unit, kernel->module,
                         "spirv.module(spirv-lower-abi-attrs, spirv-update-vce)"));
    declare_bf16_matrices(converted);
    kw_finish_atomics(kernel->module);
    if (!unit->options->fast_math)
        forbid_regrouping(kernel->module);
    decorate_bindings(kernel->module, &all, kernel->origin);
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
        .attributes = {{"sym_name", mlirStringAttrGet(b.context, kw_ref("device"))},
                       {"targets", kw_parse_attribute(b.context,
                                                      "[#spirv.target_env<" EVERY_CAPABILITY
                                                      ", #spirv.resource_limits<>>]",
                                                      version_of(kernel))}});
    b = kw_build_at_end(kw_add_block(holder, 0, (kw_types){0}), location);
    kw_build_insert(&b, mlirOperationClone(mlirBlockGetFirstOperation(kw_body(kernel->module))));
    KW_TRY(kw_run_passes(unit, module, "gpu-module-to-binary"));
    MlirAttribute objects = kw_attribute(mlirBlockGetFirstOperation(kw_body(module)), "objects");
    kernel->result->spirv =
        kw_span_of_ref(mlirGPUObjectAttrGetObject(mlirArrayAttrGetElement(objects, 0)));
    if (has_matrices(kernel))
        kernel->result->spirv = kw_specialize_matrices(&unit->arena, kernel->result->spirv);
    mlirOperationDestroy(module);
    return NULL;
}

kw_error *kw_kernel_convert(kw_gpu_kernel *kernel) {
    KW_TRY(convert(kernel));
    return serialize(kernel);
}
