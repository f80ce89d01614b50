/* Puts a requirement before every access and view that cannot be proved to stay in bounds.
 *
 * This runs on the source as it was written, so that each failure has the user's line, and no
 * folder has yet removed a bad access or drawn conclusions from one. It runs again after a step
 * that makes accesses of its own; what was required before is then proved, and not repeated. */
#include "compiler/checks/checker.h"
#include "compiler/checks/checks.h"
#include "compiler/import/in_bounds.h"

static const struct {
    const char *names;
    void (*check)(kw_checker *c);
} checks[] = {
    {"memref.load memref.store memref.atomic_rmw memref.generic_atomic_rmw affine.load "
     "affine.store tensor.extract tensor.insert",
     kw_check_scalar_access},
    {"vector.load vector.store affine.vector_load affine.vector_store vector.maskedload "
     "vector.maskedstore vector.expandload vector.compressstore",
     kw_check_vector_access},
    {"vector.transfer_read vector.transfer_write", kw_check_transfer},
    {"vector.gather vector.scatter", kw_check_gather},
    {"memref.subview tensor.extract_slice tensor.insert_slice tensor.parallel_insert_slice",
     kw_check_slice},
    {"memref.dim tensor.dim", kw_check_dim},
    {"tensor.empty tensor.generate tensor.splat", kw_check_new_sizes},
    {"memref.expand_shape tensor.expand_shape", kw_check_expansion},
    {"memref.reshape tensor.reshape", kw_check_reshape},
    {"tensor.pad", kw_check_pad},
    {"tensor.concat", kw_check_concat},
    {"linalg.pack linalg.unpack", kw_check_pack},
    {"memref.reinterpret_cast", kw_check_reinterpretation},
    {"memref.view", kw_check_byte_view},
    {"memref.get_global", kw_check_constant_global},
    {"memref.cast", kw_check_layout_cast},
    {"memref.collapse_shape", kw_check_collapse},
    {"memref.assume_alignment", kw_check_alignment},
};

static MlirWalkResult list_op(MlirOperation op, void *list) {
    kw_vec_push((kw_op_list *)list, op);
    return MlirWalkResultAdvance;
}

static bool is_unused(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (mlirValueGetFirstUse(mlirOperationGetResult(op, i)).ptr)
            return false;
    return mlirOperationGetNumResults(op) > 0;
}

/* Erases what was computed for conditions that turned out to be proved. */
static void erase_unused(MlirOperation module, const kw_map *original) {
    kw_op_list ops = kw_collect(module, NULL);
    while (ops.count) {
        MlirOperation op = ops.items[--ops.count];
        if (!kw_map_get(original, op.ptr) && !mlirOperationGetNumRegions(op) && is_unused(op))
            mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
}

static void check_op(kw_checker *c, MlirOperation op) {
    if (kw_is_requirement(op) || kw_op_is(op, "cf.assert"))
        kw_prover_note_requirement(&c->prover, kw_operand(op, 0), mlirOperationGetBlock(op));
    if (!kw_op_is(op, "memref. tensor. affine. vector. linalg.") ||
        kw_attribute(op, KW_IN_BOUNDS).ptr)
        return;
    size_t i = 0;
    while (i < KW_COUNT(checks) && !kw_op_is(op, checks[i].names))
        i++;
    if (i == KW_COUNT(checks) || (!c->unit->on_vulkan && kw_runs_on_device(op)))
        return;
    c->op = op;
    c->b = kw_build_before_statement(op);
    checks[i].check(c);
}

kw_error *kw_check_bounds(kw_unit *unit) {
    if (unit->options->unchecked)
        return NULL;
    kw_op_list ops = {0};
    kw_map original = {0}, backings = {0};
    kw_checker c = {unit, &backings, mlirSymbolTableCreate(unit->module)};
    mlirOperationWalk(unit->module, list_op, &ops, MlirWalkPreOrder);
    KW_EACH (op, &ops) {
        kw_map_add(&original, op->ptr);
        check_op(&c, *op);
    }
    kw_map_destroy(&backings);
    mlirSymbolTableDestroy(c.symbols);
    kw_prover_destroy(&c.prover);
    erase_unused(unit->module, &original);
    kw_map_destroy(&original);
    kw_vec_destroy(&ops);
    return NULL;
}
