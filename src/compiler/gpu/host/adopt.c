/* The `gpu` dialect's own memory is ordinary memory here: the runtime gives every array a mirror on
 * the device, and never touches the host's side of one that only kernels use. */
#include "compiler/gpu/gpu.h"
#include "compiler/ir/ops.h"

static bool is_token(MlirValue value) {
    MlirType type = mlirValueGetType(value);
    return mlirTypeEqual(type, kw_parse_type(mlirTypeGetContext(type), "!gpu.async.token"));
}

static kw_value_list without_tokens(MlirOperation op) {
    kw_value_list operands = {0};
    kw_vec_reserve(&operands, 2);
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (!is_token(kw_operand(op, i)))
            kw_vec_push(&operands, kw_operand(op, i));
    return operands;
}

static MlirValue allocate(kw_builder *b, MlirOperation op, kw_values operands) {
    return KW_BUILD_VALUE(b, "memref.alloc", operands, KW_TYPES(kw_result_type(op, 0)),
                          {KW_SEGMENTS(b, kw_segment_size(op, 1), kw_segment_size(op, 2))});
}

static void fill(kw_builder *b, MlirValue buffer, MlirValue value) {
    MlirType type = mlirValueGetType(value);
    MlirOperation op = KW_BUILD(b, "linalg.fill", KW_VALUES(value, buffer), .regions = 1,
                                .attributes = {KW_SEGMENTS(b, 1, 1)});
    MlirBlock body = kw_add_block(op, 0, KW_TYPES(type, type));
    kw_builder inside = kw_build_at_end(body, b->location);
    KW_BUILD(&inside, "linalg.yield", KW_VALUES(mlirBlockGetArgument(body, 0)));
}

static void adopt(MlirOperation op) {
    kw_builder b = kw_build_before(op);
    kw_value_list operands = without_tokens(op), results = {0};
    if (kw_op_is(op, "gpu.alloc"))
        kw_vec_push(&results, allocate(&b, op, (kw_values){operands.items, operands.count}));
    else if (kw_op_is(op, "gpu.dealloc"))
        KW_BUILD(&b, "memref.dealloc", KW_VALUES(operands.items[0]));
    else if (kw_op_is(op, "gpu.memcpy"))
        KW_BUILD(&b, "memref.copy", KW_VALUES(operands.items[1], operands.items[0]));
    else if (kw_op_is(op, "gpu.memset"))
        fill(&b, operands.items[0], operands.items[1]);

    /* Everything happens in the order that it is written in, so any token will do. */
    if ((intptr_t)results.count < mlirOperationGetNumResults(op))
        kw_vec_push(&results, kw_build_typed(&b, "gpu.wait", kw_result_type(op, results.count),
                                             (kw_values){0}));
    kw_replace(op, (kw_values){results.items, results.count});
    kw_vec_destroy(&operands);
    kw_vec_destroy(&results);
}

kw_error *kw_adopt_gpu_memory(kw_unit *unit) {
    KW_EACH_UNDER (op, unit->module,
                   "gpu.alloc gpu.dealloc gpu.memcpy gpu.memset "
                   "gpu.host_register gpu.host_unregister")
        adopt(*op);
    return NULL;
}
