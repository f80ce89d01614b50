/* Tensors become buffers. We decide where a write needs a buffer of its own, and MLIR then rewrites
 * each operation by itself. Its own analysis misses aliases that calls and loops make. */
#include "compiler/memory/bufferize.h"

#include "bridge/bufferize.h"
#include "compiler/ir/census.h"
#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/passes.h"
#include "compiler/memory/loops/carried.h"
#include "compiler/memory/memory.h"
#include "compiler/memory/snapshots.h"
#include "compiler/memory/sparse.h"

/* Whether a type is a tensor, or is a function or an `async.value` that passes one. */
static bool mentions_tensor(MlirType type) {
    kw_text text = {0};
    mlirTypePrint(type, kw_append_ref, &text);
    bool mentions = strstr(kw_text_string(&text), "tensor<");
    kw_text_destroy(&text);
    return mentions;
}

/* MLIR has no rewriting for these. A task may still use the tensors around it. */
static kw_error *refuse_unsupported(const kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module, "async. func.call_indirect func.constant") {
        bool passes = false;
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            passes |= mentions_tensor(kw_operand_type(*op, i));
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++)
            passes |= mentions_tensor(kw_result_type(*op, i));
        if (passes)
            return kw_error_create_at(
                KW_ERROR_UNSUPPORTED, kw_op_location(*op),
                "a tensor cannot pass through %s; pass a memref, with bufferization.to_buffer "
                "before and bufferization.to_tensor after",
                kw_op_name(*op));
    }
    return NULL;
}

/* MLIR puts a constant in any global that starts with the same elements, though it be a variable.
 * So it is not shown what the variables start with. */
static kw_error *rewrite_operations(kw_unit *unit) {
    typedef struct variable {
        MlirOperation global;
        MlirAttribute value;
    } variable;
    KW_VEC(variable) variables = {0};
    KW_EACH_OP (op, kw_body(unit->module)) {
        MlirAttribute value = kw_attribute(op, "initial_value");
        if (!kw_op_is(op, "memref.global") || !value.ptr || kw_attribute(op, "constant").ptr)
            continue;
        kw_vec_push(&variables, (variable){op, value});
        kw_set_attribute(op, "initial_value", mlirUnitAttrGet(unit->context));
    }
    bool rewritten = kw_bridge_bufferize_in_place(unit->module);
    KW_EACH (hidden, &variables)
        kw_set_attribute(hidden->global, "initial_value", hidden->value);
    kw_vec_destroy(&variables);
    return rewritten ? NULL : kw_take_diagnostic(unit, "the tensors cannot be given buffers");
}

/* Whether the cast takes rows that may have gaps between them for dense ones of a dynamic length.
 */
static bool assumes_dense_rows(MlirOperation cast) {
    MlirType from = kw_operand_type(cast, 0), to = kw_result_type(cast, 0);
    if (!mlirTypeIsAMemRef(from) || !mlirTypeIsAMemRef(to) || kw_has_plain_layout(from) ||
        !kw_has_plain_layout(to))
        return false;
    for (intptr_t axis = 1; axis < mlirShapedTypeGetRank(to); axis++)
        if (mlirShapedTypeIsDynamicDim(to, axis))
            return true;
    return false;
}

static void copy_instead(MlirOperation cast) {
    kw_builder b = kw_build_before(cast);
    MlirValue view = kw_operand(cast, 0);
    MlirType type = kw_result_type(cast, 0);
    kw_value_list sizes = {0};
    for (intptr_t axis = 0; axis < mlirShapedTypeGetRank(type); axis++)
        if (mlirShapedTypeIsDynamicDim(type, axis))
            kw_vec_push(&sizes, kw_build_dim(&b, view, axis));
    MlirValue dense = kw_allocate(&b, type, (kw_values){sizes.items, sizes.count});
    KW_BUILD(&b, "memref.copy", KW_VALUES(view, dense));
    kw_replace(cast, KW_VALUES(dense));
    kw_vec_destroy(&sizes);
}

/* Where a dense buffer is wanted, as by a call, MLIR copies a slice unless their strides look
 * alike. A dynamic stride looks like any other, so some of the casts that it makes are wrong. */
static kw_error *rewrite_with_true_layouts(kw_unit *unit) {
    kw_map from_source = {0};
    KW_EACH_UNDER (cast, unit->module, "memref.cast")
        kw_map_add(&from_source, cast->ptr);
    KW_TRY(rewrite_operations(unit));
    KW_EACH_UNDER (cast, unit->module, "memref.cast")
        if (kw_map_add(&from_source, cast->ptr) && assumes_dense_rows(*cast))
            copy_instead(*cast);
    kw_map_destroy(&from_source);
    return NULL;
}

kw_error *kw_bufferize(kw_unit *unit) {
    KW_TRY(refuse_unsupported(unit));
    kw_census census = {0};
    kw_census_take(unit->module, &census);
    bool sparse = census.traits & KW_HAS_SPARSE_TENSORS;
    kw_vec_destroy(&census.samples);
    static const char *const dialects[] = {"bufferization", "memref", "tensor", "arith", "scf"};
    for (size_t i = 0; i < KW_COUNT(dialects); i++)
        mlirContextGetOrLoadDialect(unit->context, kw_ref(dialects[i]));

    if (sparse)
        KW_TRY(kw_prepare_sparse_tensors(unit));
    kw_sink_buffer_reads(unit->module);
    if (!sparse && !unit->options->plain_loops)
        kw_update_buffers_in_place(unit->module);
    /* A device would have to be awaited for each element that the host reads. */
    if (!sparse && !unit->on_vulkan && !unit->options->plain_loops)
        kw_simplify_carried_tensors(unit->module);
    if (!sparse)
        kw_forward_destinations(unit->module);
    KW_TRY(kw_insert_tensor_copies(unit));
    if (sparse)
        KW_TRY(kw_lower_sparse_tensors(unit));
    KW_TRY(rewrite_with_true_layouts(unit));
    return sparse ? kw_run_passes(unit, unit->module, "sparse-storage-specifier-to-llvm, simplify")
                  : NULL;
}
