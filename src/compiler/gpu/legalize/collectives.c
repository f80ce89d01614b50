/* What threads do together that MLIR's conversion cannot say in Vulkan's SPIR-V: reductions across
 * a workgroup or a vector, and atomic updates that it has no instruction for. */
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/combiners.h"

#define SWAP "kw.compare_and_swap"

/* Every thread joins all the threads' values, in order. */
static void lower_reduction(const kw_gpu_kernel *kernel, MlirOperation op) {
    enum { MOST_THREADS = 1024 };
    kw_builder b = kw_build_before(op);
    MlirType index = mlirIndexTypeGet(b.context);
    MlirValue thread = kw_build_index(&b, 0), count = kw_build_index(&b, 1);
    for (size_t axis = 0; axis < 3; axis++) {
        MlirValue place[2];
        for (size_t i = 0; i < 2; i++)
            place[i] = KW_BUILD_VALUE(
                &b, i ? "gpu.block_dim" : "gpu.thread_id", .results = KW_TYPES(index),
                .attributes = {{"dimension", kw_axis_attribute(b.context, axis)}});
        thread = kw_plus(&b, thread, kw_times(&b, place[0], count));
        count = kw_times(&b, count, place[1]);
    }
    int64_t threads = kernel->threads[0] * kernel->threads[1] * kernel->threads[2];
    MlirValue shared = kw_build_shared(&b, kw_result_type(op, 0), threads ? threads : MOST_THREADS);
    kw_store_flat(&b, kw_operand(op, 0), shared, thread);
    KW_BUILD(&b, "gpu.barrier");

    MlirValue total = kw_load_flat(&b, shared, kw_build_index(&b, 0));
    kw_index others =
        threads ? kw_known(threads - 1) : (kw_index){.value = kw_shifted(&b, count, -1)};
    kw_scope loop = kw_open_index_loop(&b, others, kw_known(1), (kw_carried){&total, 1});
    kw_values pair =
        KW_VALUES(total, kw_load_flat(&b, shared, kw_shifted(&b, loop.index.value, 1)));
    if (kw_attribute(op, "op").ptr)
        total = kw_build_same(&b, kw_combiner_name(kw_reduction_kind(op)), pair);
    else
        total = kw_operand(kw_inline_block(&b, kw_body(op), pair), 0);
    kw_close(&b, &loop);
    KW_BUILD(&b, "gpu.barrier");
    kw_replace(op, KW_VALUES(total));
}

/* MLIR's conversion lacks some kinds, drops NaNs, and takes the start last. */
static void reduce_lanes(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    MlirValue total = mlirOperationGetNumOperands(op) > 1 ? kw_operand(op, 1) : (MlirValue){0};
    for (int64_t i = 0; i < mlirShapedTypeGetDimSize(kw_operand_type(op, 0), 0); i++) {
        MlirValue lane = kw_lane(&b, kw_operand(op, 0), i);
        total =
            total.ptr ? kw_apply(&b, kw_combiner_name(kw_reduction_kind(op)), total, lane) : lane;
    }
    kw_replace(op, KW_VALUES(total));
}

kw_error *kw_kernel_lower_reductions(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, "gpu.all_reduce vector.reduction") {
        if (kw_op_is(*op, "gpu.all_reduce") && kw_body(*op).ptr &&
            mlirBlockGetNextInRegion(kw_body(*op)).ptr)
            return kw_kernel_refuse(*op, "branch between blocks");
        if (kw_op_is(*op, "gpu.all_reduce"))
            lower_reduction(kernel, *op);
        else if (mlirShapedTypeGetRank(kw_operand_type(*op, 0)) == 1)
            reduce_lanes(*op);
    }
    return NULL;
}

/* The conversion has no compare-and-swap to give, so an atomic `or` stands in for it. Its operand
 * is a marked operation on the two values, which nothing folds. */
static MlirValue compare_and_swap(kw_builder *b, MlirValue array, MlirValue index,
                                  MlirValue expected, MlirValue wanted) {
    MlirValue both = kw_apply(b, "spirv.GL.UMax", expected, wanted);
    kw_set_attribute(kw_definer(both), SWAP, mlirUnitAttrGet(b->context));
    return kw_build_atomic_or(b, both, array, index);
}

/* The kinds that MLIR cannot convert, with KW_RMW_ASSIGN. */
static const char *const updates[KW_ATOMIC_KIND_COUNT] = {
    [KW_RMW_ADDF] = "arith.addf",       [KW_RMW_MAXIMUMF] = "arith.maximumf",
    [KW_RMW_MAXNUMF] = "arith.maxnumf", [KW_RMW_MINIMUMF] = "arith.minimumf",
    [KW_RMW_MINNUMF] = "arith.minnumf", [KW_RMW_MULF] = "arith.mulf",
    [KW_RMW_MULI] = "arith.muli",       [KW_RMW_XORI] = "arith.xori"};

static size_t kind_of(MlirOperation atomic) {
    return kw_int_attribute(atomic, "kind") % KW_ATOMIC_KIND_COUNT;
}

bool kw_needs_swap_loop(MlirOperation atomic) {
    return updates[kind_of(atomic)] || kind_of(atomic) == KW_RMW_ASSIGN;
}

MlirValue kw_build_swap_loop(kw_builder *b, MlirOperation op, MlirValue array, MlirValue index) {
    const char *update = updates[kind_of(op)];
    MlirValue operand = kw_operand(op, 0), found = kw_load_flat(b, array, index);
    MlirType type = mlirValueGetType(operand), bits = mlirValueGetType(found);
    kw_scope loop = kw_open_repeat(b, &found);
    MlirValue expected = found;
    if (update)
        operand = kw_apply(b, update, kw_convert(b, "arith.bitcast", type, expected), operand);
    found =
        compare_and_swap(b, array, index, expected, kw_convert(b, "arith.bitcast", bits, operand));
    kw_close_repeat(b, &loop, kw_build_compare(b, "ne", found, expected));
    return kw_convert(b, "arith.bitcast", type, found);
}

static bool is_swap(MlirOperation both) {
    return both.ptr && kw_attribute(both, SWAP).ptr;
}

static void restore_swap(MlirOperation op, MlirAttribute semantics) {
    kw_builder b = kw_build_before(op);
    MlirOperation both = kw_definer(kw_operand(op, 1));
    MlirValue found = KW_BUILD_VALUE(
        &b, "spirv.AtomicCompareExchange", .results = KW_TYPES(kw_result_type(op, 0)),
        .operands = KW_VALUES(kw_operand(op, 0), kw_operand(both, 1), kw_operand(both, 0)),
        .attributes = {{"memory_scope", kw_attribute(op, "memory_scope")},
                       {"equal_semantics", semantics},
                       {"unequal_semantics", semantics}});
    kw_replace(op, KW_VALUES(found));
    mlirOperationDestroy(both);
}

/* MLIR has its atomics acquire and release no memory at all, which Vulkan calls relaxed and allows
 * no other way to say. */
void kw_finish_atomics(MlirOperation module) {
    MlirAttribute relaxed =
        kw_parse_attribute(mlirOperationGetContext(module), "#spirv.memory_semantics<None>");
    KW_EACH_UNDER (op, module, NULL) {
        if (!kw_span_starts_with(kw_span_of(kw_op_name(*op)), "spirv.Atomic"))
            continue;
        if (kw_op_is(*op, "spirv.AtomicOr") && is_swap(kw_definer(kw_operand(*op, 1))))
            restore_swap(*op, relaxed);
        else
            kw_set_attribute(*op, "semantics", relaxed);
    }
}
