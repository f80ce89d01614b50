/* What the threads of a subgroup do together. */
#include "compiler/gpu/legalize/kernel.h"
#include "compiler/ir/combiners.h"
#include "compiler/ir/require.h"

static MlirValue ask(kw_builder *b, const char *name) {
    return kw_convert(b, "arith.index_cast", kw_int_type(b, 32), kw_build_builtin(b, name));
}

static void require_lanes(const kw_gpu_kernel *kernel, kw_builder *b, MlirValue count) {
    MlirType index = mlirIndexTypeGet(b->context);
    MlirValue size = ask(b, "gpu.subgroup_size");
    kw_build_require(kernel->unit, b, kw_build_compare(b, "uge", size, count), KW_RT_SIZE_MISMATCH,
                     "the size of this device's subgroups",
                     KW_VALUES(kw_convert(b, "arith.index_cast", index, size),
                               kw_convert(b, "arith.index_cast", index, count)));
}

static MlirValue word_attribute(kw_builder *b, MlirOperation op, const char *name) {
    return kw_build_int(b, kw_int_type(b, 32), kw_int_attribute(op, name));
}

static bool has_mode(MlirOperation shuffle, const char *mode) {
    return mlirAttributeEqual(
        kw_attribute(shuffle, "mode"),
        kw_parse_attribute(mlirOperationGetContext(shuffle), "#gpu<shuffle_mode %s>", mode));
}

static MlirValue source_lane(kw_builder *b, MlirOperation op, MlirValue lane, MlirValue width) {
    if (kw_op_is(op, "gpu.rotate"))
        return kw_apply(b, "arith.remui", kw_plus(b, lane, word_attribute(b, op, "offset")), width);
    MlirValue offset = kw_operand(op, 1);
    if (has_mode(op, "idx"))
        return offset;
    const char *name = has_mode(op, "xor")  ? "arith.xori"
                       : has_mode(op, "up") ? "arith.subi"
                                            : "arith.addi";
    return kw_apply(b, name, lane, offset);
}

/* MLIR's conversion takes only the width of the whole subgroup, and does not say rightly which
 * lanes are valid. Those past the width are not, but trade values within further runs of that
 * width. */
static void lower_shuffle(const kw_gpu_kernel *kernel, MlirOperation op) {
    kw_builder b = kw_build_before(op);
    MlirValue width =
        kw_op_is(op, "gpu.rotate") ? word_attribute(&b, op, "width") : kw_operand(op, 2);
    require_lanes(kernel, &b, width);
    MlirValue lane = ask(&b, "gpu.lane_id"), own = kw_apply(&b, "arith.remui", lane, width);
    MlirValue source = source_lane(&b, op, own, width);
    MlirValue valid = kw_build_compare(&b, "ult", kw_apply(&b, "arith.maxui", lane, source), width);
    MlirValue value = KW_BUILD_VALUE(
        &b, "gpu.shuffle",
        KW_VALUES(kw_operand(op, 0), kw_plus(&b, kw_minus(&b, lane, own), source),
                  kw_build_int(&b, mlirValueGetType(width), KW_ASSUMED_SUBGROUP_SIZE)),
        KW_TYPES(kw_result_type(op, 0), kw_result_type(op, 1)),
        {{"mode", kw_parse_attribute(b.context, "#gpu<shuffle_mode idx>")}});
    kw_replace(op, KW_VALUES(value, valid));
}

/* Turns the bits of a float into a signed integer of the same order, and back. */
static MlirValue flip_if_negative(kw_builder *b, MlirValue bits, int64_t greatest) {
    MlirValue negative = kw_compare_to(b, "slt", bits, 0);
    return kw_select(b, negative, kw_with_number(b, "arith.xori", bits, greatest), bits);
}

/* Vulkan's extrema of floats drop NaNs and do not order the zeros, so these take integers'. The two
 * ends of that range are NaNs, of which one wins against every number and the other loses. */
static void reduce_as_integers(MlirOperation op, bool greatest, bool nan_wins) {
    kw_widen(op, kw_is_half);
    kw_builder b = kw_build_before(op);
    MlirValue x = kw_operand(op, 0);
    MlirType type = mlirValueGetType(x), bits = kw_integers_like(type, 0);
    int64_t top = INT64_MAX >> (64 - kw_bits_of(kw_element_of(type)));
    MlirValue key = flip_if_negative(&b, kw_convert(&b, "arith.bitcast", bits, x), top);
    key = kw_select(&b, kw_build_compare(&b, "une", x, x),
                    kw_build_int(&b, bits, greatest == nan_wins ? top : ~top), key);
    MlirOperation reduction = mlirOperationClone(op);
    mlirOperationSetOperand(reduction, 0, key);
    kw_set_attribute(
        reduction, "op",
        kw_parse_attribute(b.context, "#gpu<all_reduce_op %s>", greatest ? "maxsi" : "minsi"));
    MlirValue result = mlirOperationGetResult(reduction, 0);
    mlirValueSetType(result, bits);
    kw_build_insert(&b, reduction);
    kw_replace(op,
               KW_VALUES(kw_convert(&b, "arith.bitcast", type, flip_if_negative(&b, result, top))));
}

static bool is_narrower_than_word(MlirType type) {
    return kw_bits_of(type) < 32;
}

/* MLIR's conversion lacks these. */
static void reduce_bitwise(MlirOperation op, const char *instruction) {
    kw_widen(op, is_narrower_than_word);
    kw_builder b = kw_build_before(op);
    bool in_clusters = kw_attribute(op, "cluster_size").ptr;
    MlirValue operands[] = {kw_operand(op, 0),
                            in_clusters ? word_attribute(&b, op, "cluster_size") : (MlirValue){0}};
    kw_replace(op,
               KW_VALUES(KW_BUILD_VALUE(
                   &b, instruction, .operands = {operands, 1 + in_clusters},
                   .results = KW_TYPES(kw_result_type(op, 0)),
                   .attributes = {
                       {"execution_scope", kw_parse_attribute(b.context, "#spirv.scope<Subgroup>")},
                       {"group_operation",
                        kw_parse_attribute(b.context, "#spirv.group_operation<%s>",
                                           in_clusters ? "ClusteredReduce" : "Reduce")}})));
}

static void lower_reduction(const kw_gpu_kernel *kernel, MlirOperation op) {
    static const char *const bitwise[][2] = {{"arith.andi", "spirv.GroupNonUniformBitwiseAnd"},
                                             {"arith.ori", "spirv.GroupNonUniformBitwiseOr"},
                                             {"arith.xori", "spirv.GroupNonUniformBitwiseXor"}};
    /* With this, MLIR would pick an instruction that only OpenCL has. */
    mlirOperationRemoveAttributeByName(op, kw_ref("uniform"));
    kw_builder b = kw_build_before(op);
    if (kw_attribute(op, "cluster_size").ptr)
        require_lanes(kernel, &b, word_attribute(&b, op, "cluster_size"));
    const char *combiner = kw_combiner_name(kw_reduction_kind(op));
    bool nan_wins = !strcmp(combiner, "arith.maximumf") || !strcmp(combiner, "arith.minimumf");
    if (nan_wins || !strcmp(combiner, "arith.maxnumf") || !strcmp(combiner, "arith.minnumf"))
        reduce_as_integers(op, strstr(combiner, "max"), nan_wins);
    else if (kw_int_attribute(op, "cluster_stride") == 1)
        for (size_t i = 0; i < KW_COUNT(bitwise); i++)
            if (!strcmp(combiner, bitwise[i][0]))
                reduce_bitwise(op, bitwise[i][1]);
}

/* MLIR's conversion takes only scalars. */
static void reduce_each_lane(const kw_gpu_kernel *kernel, MlirOperation op, size_t count) {
    kw_builder b = kw_build_before(op);
    MlirValue lanes[KW_MAX_LANES];
    for (size_t i = 0; i < count; i++) {
        MlirOperation copy = mlirOperationClone(op);
        mlirOperationSetOperand(copy, 0, kw_lane(&b, kw_operand(op, 0), i));
        mlirValueSetType(lanes[i] = mlirOperationGetResult(copy, 0), kw_operand_type(copy, 0));
        kw_build_insert(&b, copy);
    }
    MlirValue whole = kw_build_typed(&b, "vector.from_elements", kw_result_type(op, 0),
                                     (kw_values){lanes, count});
    kw_replace(op, KW_VALUES(whole));
    for (size_t i = 0; i < count; i++)
        lower_reduction(kernel, kw_definer(lanes[i]));
}

kw_error *kw_kernel_lower_subgroups(kw_gpu_kernel *kernel) {
    KW_EACH_UNDER (op, kernel->function, KW_SUBGROUP_OPS) {
        MlirType lane;
        size_t lanes = kw_parts_of(kw_result_type(*op, 0), &lane);
        if (!kw_op_is(*op, "gpu.subgroup_reduce"))
            lower_shuffle(kernel, *op);
        else if (lanes)
            reduce_each_lane(kernel, *op, lanes);
        else
            lower_reduction(kernel, *op);
    }
    return NULL;
}
