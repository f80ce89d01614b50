/* Takes requirements out of linalg bodies, so that the schedules can read them. A body runs at
 * every point of a box, so a test of the box's corner is exact, and needs no second version.
 *
 * What stays is `index < limit`, with a limit from outside that is the largest unsigned number when
 * the box is empty. A schedule may therefore lift it out of any loop. */
#include "compiler/checks/checks.h"
#include "compiler/checks/loops.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

#include <mlir-c/AffineMap.h>

static MlirValue extent_of(kw_builder *b, MlirOperation linalg, intptr_t loop) {
    MlirValue shaped;
    intptr_t dimension;
    kw_find_loop_extent(linalg, loop, &shaped, &dimension);
    return kw_build_dim(b, shaped, dimension);
}

/* Null where the box is known to have points. */
static MlirValue is_empty(kw_builder *b, MlirOperation linalg) {
    MlirAffineMap first = kw_indexing_map(linalg, 0);
    MlirValue least = {0};
    for (intptr_t i = 0; i < mlirAffineMapGetNumDims(first); i++) {
        MlirValue extent = extent_of(b, linalg, i);
        int64_t known;
        if (!kw_constant_int(extent, &known) || known == 0)
            least = least.ptr ? kw_apply(b, "arith.minsi", least, extent) : extent;
    }
    return least.ptr ? kw_build_compare(b, "sle", least, kw_build_index(b, 0)) : least;
}

/* Moves an invariant computation out of the body. */
static void lift(MlirOperation linalg, MlirValue value) {
    MlirOperation op = kw_definer(value);
    if (!op.ptr || mlirOperationGetParentOperation(op).ptr != linalg.ptr)
        return;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        lift(linalg, kw_operand(op, i));
    mlirOperationMoveBefore(op, linalg);
}

static void move_out(kw_builder *b, MlirOperation requirement, MlirValue holds) {
    MlirValue empty = is_empty(b, b->before);
    if (empty.ptr)
        holds = kw_apply(b, "arith.ori", holds, empty);
    mlirOperationSetOperand(requirement, KW_REQUIRE_CONDITION, holds);
    mlirOperationMoveBefore(requirement, b->before);
}

static void hoist(kw_symbolic *s, MlirOperation requirement) {
    MlirOperation linalg = s->loop;
    kw_builder b = kw_build_before(linalg);
    bool invariant = true;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(requirement); i++) {
        if (kw_symbolic_is_invariant(s, kw_operand(requirement, i)))
            lift(linalg, kw_operand(requirement, i));
        else
            invariant = false;
    }
    MlirValue index = kw_operand(requirement, KW_REQUIRE_A),
              size = kw_operand(requirement, KW_REQUIRE_B);
    if (invariant) {
        move_out(&b, requirement, kw_operand(requirement, KW_REQUIRE_CONDITION));
        return;
    }
    if (!kw_is_index_check(requirement) || !kw_symbolic_is_invariant(s, size))
        return;
    if (kw_op_is(kw_definer(index), "linalg.index")) {
        intptr_t loop = kw_int_attribute(kw_definer(index), "dim");
        mlirOperationSetOperand(requirement, KW_REQUIRE_A, size);
        move_out(&b, requirement, kw_build_compare(&b, "ule", extent_of(&b, linalg, loop), size));
        return;
    }
    MlirValue empty = is_empty(&b, linalg);
    if (!empty.ptr)
        return;
    MlirValue limit = kw_select(&b, empty, kw_build_index(&b, -1), size);
    b = kw_build_before(requirement);
    mlirOperationSetOperand(requirement, KW_REQUIRE_B, limit);
    mlirOperationSetOperand(requirement, KW_REQUIRE_CONDITION,
                            kw_build_compare(&b, "ult", index, limit));
}

kw_error *kw_hoist_checks_from_linalg(kw_unit *unit) {
    KW_EACH_UNDER (linalg, unit->module, "linalg.generic linalg.map linalg.reduce") {
        kw_symbolic s = {*linalg};
        KW_EACH_OP (op, kw_body(*linalg))
            if (kw_is_requirement(op))
                hoist(&s, op);
        kw_symbolic_destroy(&s);
    }
    return NULL;
}
