#include "compiler/spirv/loops.h"

#include "compiler/ir/require.h"
#include "compiler/spirv/grid.h"
#include "compiler/spirv/indexes.h"
#include "compiler/spirv/spirv.h"

#define FOR_THE_DEVICE                                                                             \
    "arith. math. index. complex. ub. vector. scf. affine. cf.assert memref.load memref.store "    \
    "memref.dim memref.subview memref.cast memref.expand_shape memref.collapse_shape "             \
    "memref.atomic_rmw memref.get_global memref.alloca"

static bool is_kernel_material(MlirOperation loop) {
    kw_op_list ops = kw_collect(loop, NULL);
    bool suitable = mlirOperationGetNumResults(loop) == 0;
    KW_EACH (op, &ops)
        suitable &= (kw_op_is(*op, FOR_THE_DEVICE) || kw_is_requirement(*op)) &&
                    !kw_op_is(*op, "vector.print");
    kw_vec_destroy(&ops);
    return suitable;
}

static kw_number count_rounds(kw_builder *b, MlirValue low, MlirValue high, MlirValue step) {
    int64_t from, to, by;
    if (kw_constant_int(low, &from) && kw_constant_int(high, &to) && kw_constant_int(step, &by))
        return kw_known(to > from ? (to - from - 1) / by + 1 : 0);
    MlirValue span = kw_minus(b, kw_build_same(b, "arith.maxsi", KW_VALUES(high, low)), low);
    return (kw_number){.value = kw_over(b, kw_plus(b, span, kw_shifted(b, step, -1)), step)};
}

static void launch_loop(kw_arena *arena, MlirOperation loop) {
    kw_mark_wide_indexes(loop, NULL);
    kw_builder b = kw_build_before(loop);
    MlirBlock body = kw_body(loop);
    intptr_t rank = mlirBlockGetNumArguments(body);
    kw_number *rounds = kw_arena_alloc(arena, rank, sizeof *rounds), points = kw_known(1);
    for (intptr_t i = 0; i < rank; i++) {
        rounds[i] = count_rounds(&b, mlirOperationGetOperand(loop, i),
                                 mlirOperationGetOperand(loop, rank + i),
                                 mlirOperationGetOperand(loop, 2 * rank + i));
        points = kw_product_of(&b, points, rounds[i]);
    }

    kw_grid grid = kw_open_grid(&b, KW_LOOPS_MODULE, kw_pieces_of(&b, points, KW_GROUP_THREADS),
                                KW_GROUP_THREADS);
    MlirValue rest = kw_plus(&b, kw_scaled(&b, grid.group, KW_GROUP_THREADS), grid.thread);
    kw_scope guard = kw_open_if(&b, kw_bound(&b, rest, points, KW_GROUP_THREADS).inside);
    for (intptr_t i = rank - 1; i >= 0; i--) {
        MlirValue count = kw_index_of(&b, rounds[i]);
        MlirValue round = i ? kw_modulo(&b, rest, count) : rest;
        MlirValue distance = kw_times(&b, round, mlirOperationGetOperand(loop, 2 * rank + i));
        mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(body, i),
                                      kw_plus(&b, mlirOperationGetOperand(loop, i), distance));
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
        if (!kw_runs_on_device(loop) && is_kernel_material(loop))
            launch_loop(&unit->arena, loop);
    }
    kw_vec_destroy(&loops);
}

#define LOOPS "scf.for scf.while scf.parallel"

void kw_report_host_loops(kw_unit *unit) {
    kw_op_list loops = kw_collect(unit->module, LOOPS);
    KW_EACH (loop, &loops) {
        MlirOperation outer = kw_enclosing(*loop, LOOPS);
        if (kw_runs_on_device(*loop) || kw_contains(*loop, "gpu.launch") ||
            (outer.ptr && !kw_contains(outer, "gpu.launch")))
            continue;
        if (kw_contains(*loop, "memref.load memref.store vector."))
            kw_warn(unit, kw_op_location(*loop),
                    kw_op_is(*loop, "scf.parallel")
                        ? "this loop runs on the CPU: it reduces, or holds what no kernel can"
                        : "this loop runs on the CPU: it is not known to be parallel");
    }
    kw_vec_destroy(&loops);
}
