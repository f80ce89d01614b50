/* To MLIR, a loop with no effects is dead code even if it never ends, so a kernel that should run
 * until it is stopped would return some value instead. Each loop with no trip count gets a
 * requirement that always holds: an effect to MLIR, and nothing at all to LLVM, which keeps such
 * loops by itself. */
#include "compiler/lower/steps.h"

#include "compiler/ir/map.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

/* A linalg body is pure by definition, and on a device a requirement is not free. */
static bool is_exempt(const kw_unit *unit, MlirOperation op) {
    return kw_runs_on_device(op) || kw_enclosing(op, "linalg. tensor. sparse_tensor.").ptr ||
           (unit->on_vulkan && kw_enclosing(op, "scf.parallel scf.forall affine.parallel").ptr);
}

static void add_effect(kw_unit *unit, MlirOperation terminator) {
    if (is_exempt(unit, terminator))
        return;
    kw_builder b = kw_build_before(terminator);
    MlirValue holds = kw_build_int(&b, kw_int_type(&b, 1), 1);
    kw_build_require(unit, &b, holds, KW_RT_OTHER, NULL, (kw_values){0});
}

kw_error *kw_keep_endless_loops(kw_unit *unit) {
    kw_map visited = {0};
    KW_EACH_UNDER (terminator, unit->module, "scf.condition cf.br cf.cond_br cf.switch") {
        /* Blocks come in order, and every cycle has an edge that does not lead forward. */
        MlirBlock block = mlirOperationGetBlock(*terminator);
        kw_map_put(&visited, block.ptr, block.ptr);
        bool repeats = kw_op_is(*terminator, "scf.condition");
        for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(*terminator); i++)
            repeats |= kw_map_get(&visited, mlirOperationGetSuccessor(*terminator, i).ptr) != NULL;
        if (repeats)
            add_effect(unit, *terminator);
    }
    kw_map_destroy(&visited);
    return NULL;
}
