/* Loops that the source wrote, or that linalg became for want of a plan. */
#include "compiler/gpu/kernels/kernels.h"

#include "compiler/gpu/indexes.h"
#include "compiler/ir/require.h"

#define FOR_THE_DEVICE                                                                             \
    "arith. math. index. complex. affine. ub.poison cf.assert scf.for scf.while scf.condition "    \
    "scf.if scf.index_switch scf.parallel scf.reduce scf.reduce.return scf.yield "                 \
    "vector.load vector.store vector.transfer_read vector.transfer_write vector.broadcast "        \
    "vector.extract vector.insert vector.from_elements vector.to_elements vector.shuffle "         \
    "vector.extract_strided_slice vector.insert_strided_slice vector.interleave "                  \
    "vector.deinterleave vector.bitcast vector.step vector.fma vector.reduction "                  \
    "memref.load memref.store memref.dim memref.subview memref.cast memref.expand_shape "          \
    "memref.collapse_shape memref.extract_strided_metadata memref.reinterpret_cast "               \
    "memref.atomic_rmw memref.get_global memref.alloca"

static bool suits_a_kernel(MlirType type) {
    kw_extents extents;
    if (kw_is_memref(type))
        return kw_extents_of(type, &extents) && kw_stored_size(kw_element_of(type));
    MlirType part;
    return kw_stored_size(kw_parts_of(type, &part) ? part : type);
}

static bool is_kernel_material(MlirOperation loop) {
    bool suitable = true;
    KW_EACH_UNDER (op, loop, NULL) {
        suitable &= kw_op_is(*op, FOR_THE_DEVICE) || kw_is_requirement(*op);
        suitable &= !kw_is_partial_transfer(*op);
        suitable &=
            !kw_op_is(*op, "memref.atomic_rmw") ||
            (kw_bits_of(kw_result_type(*op, 0)) >= 32 && !mlirTypeIsAIndex(kw_result_type(*op, 0)));
        suitable &= !kw_op_is(*op, "memref.alloca") || !mlirOperationGetNumOperands(*op);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            suitable &= suits_a_kernel(kw_operand_type(*op, i));
    }
    return suitable && mlirOperationGetNumResults(loop) == 0;
}

static kw_index count_rounds(kw_builder *b, MlirValue low, MlirValue high, MlirValue step) {
    int64_t from, to, by;
    if (kw_constant_int(low, &from) && kw_constant_int(high, &to) && kw_constant_int(step, &by))
        return kw_known(to > from ? (to - from - 1) / by + 1 : 0);
    MlirValue span = kw_minus(b, kw_apply(b, "arith.maxsi", high, low), low);
    return (kw_index){.value = kw_over(b, kw_plus(b, span, kw_shifted(b, step, -1)), step)};
}

/* How often the loops in `block` repeat for one point of `loop`, as far as their bounds are known
 * before it begins. */
static kw_index count_repeats(kw_builder *b, MlirOperation loop, MlirBlock block) {
    MlirValue sum = {0};
    KW_EACH_OP (op, block) {
        bool counts = kw_op_is(op, "scf.for") && mlirTypeIsAIndex(kw_operand_type(op, 0));
        for (intptr_t i = 0; counts && i < 3; i++)
            counts = !kw_is_inside(kw_operand(op, i), loop);
        int64_t step;
        if (!counts || !kw_constant_int(kw_operand(op, 2), &step) || step <= 0)
            continue;
        kw_index rounds = count_rounds(b, kw_operand(op, 0), kw_operand(op, 1), kw_operand(op, 2));
        MlirValue inner = kw_as_index(b, count_repeats(b, loop, kw_body(op)));
        MlirValue all =
            kw_times(b, kw_shifted(b, kw_as_index(b, rounds), 1), kw_shifted(b, inner, 1));
        sum = sum.ptr ? kw_plus(b, sum, all) : all;
    }
    return sum.ptr ? (kw_index){.value = sum} : kw_known(0);
}

/* The software device is a CPU too, so the host takes over a loop that it would cut short. */
static void spare_software_device(MlirOperation loop) {
    kw_builder b = kw_build_before(loop);
    kw_index repeats = count_repeats(&b, loop, kw_body(loop));
    if (kw_is_known(repeats))
        return;
    MlirValue is_long = kw_compare_to(&b, "ugt", repeats.value, KW_SAFE_REPEATS);
    kw_scope choice = kw_open_if(&b, kw_both(&b, kw_when(is_long), kw_is_software(&b)));
    MlirOperation copy = mlirOperationClone(loop);
    kw_set_attribute(copy, KW_STAND_IN, mlirUnitAttrGet(b.context));
    kw_build_insert(&b, copy);
    kw_otherwise(&b, &choice);
    mlirOperationRemoveFromParent(loop);
    kw_build_insert(&b, loop);
    kw_close(&b, &choice);
}

static void launch_loop(kw_arena *arena, MlirOperation loop) {
    spare_software_device(loop);
    kw_mark_wide_indexes(loop, NULL);
    kw_builder b = kw_build_before(loop);
    MlirBlock body = kw_body(loop);
    intptr_t rank = mlirBlockGetNumArguments(body);
    kw_index *rounds = kw_arena_alloc(arena, rank, sizeof *rounds), points = kw_known(1);
    for (intptr_t i = 0; i < rank; i++) {
        rounds[i] = count_rounds(&b, kw_operand(loop, i), kw_operand(loop, rank + i),
                                 kw_operand(loop, 2 * rank + i));
        points = kw_multiply(&b, points, rounds[i]);
    }

    kw_grid grid = kw_open_grid(&b, KW_LOOPS_MODULE, kw_ceil_divide(&b, points, KW_GROUP_THREADS),
                                KW_GROUP_THREADS);
    MlirValue rest = kw_plus(&b, kw_scaled(&b, grid.group, KW_GROUP_THREADS), grid.thread);
    kw_scope guard = kw_open_if(&b, kw_clamp_index(&b, rest, points, KW_GROUP_THREADS).inside);
    for (intptr_t i = rank - 1; i >= 0; i--) {
        MlirValue count = kw_as_index(&b, rounds[i]);
        MlirValue round = i ? kw_modulo(&b, rest, count) : rest;
        MlirValue distance = kw_times(&b, round, kw_operand(loop, 2 * rank + i));
        mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(body, i),
                                      kw_plus(&b, kw_operand(loop, i), distance));
        rest = kw_over(&b, rest, count);
    }
    kw_inline_block(&b, body, (kw_values){0});
    kw_close(&b, &guard);
    kw_close_grid(&b, &grid);
    mlirOperationDestroy(loop);
}

void kw_launch_parallel_loops(kw_unit *unit) {
    kw_op_list loops = kw_collect(unit->module, "scf.parallel");
    while (loops.count) {
        MlirOperation loop = loops.items[--loops.count];
        if (kw_runs_on_device(loop) || !is_kernel_material(loop))
            continue;
        if (kw_stops_at(unit, "plan"))
            kw_remark(unit, kw_op_location(loop),
                      "a kernel with a thread for each of this loop's points");
        launch_loop(&unit->arena, loop);
    }
    kw_vec_destroy(&loops);
}

#define LOOPS "scf.for scf.while scf.parallel"

void kw_report_host_loops(kw_unit *unit) {
    KW_EACH_UNDER (loop, unit->module, LOOPS) {
        MlirOperation outer = kw_enclosing(*loop, LOOPS);
        if (kw_runs_on_device(*loop) || kw_contains(*loop, "gpu.launch") ||
            kw_attribute(*loop, KW_STAND_IN).ptr ||
            (outer.ptr && !kw_contains(outer, "gpu.launch")))
            continue;
        if (kw_contains(*loop, "memref.load memref.store vector."))
            kw_warn(unit, kw_op_location(*loop),
                    kw_op_is(*loop, "scf.parallel")
                        ? "this loop runs on the CPU: it reduces, or holds what no kernel can"
                        : "this loop runs on the CPU: it is not known to be parallel");
    }
}
