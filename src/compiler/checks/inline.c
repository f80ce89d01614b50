/* A check in a small function that a loop calls can leave the loop only once it is in it. LLVM
 * would inline such a function too, but too late for that. */
#include "compiler/checks/checks.h"
#include "compiler/checks/loops.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

enum { LONGEST_CALLEE = 200 };

/* Stack memory would pile up in the caller's loop. */
static bool repays_inlining(MlirOperation function) {
    if (!kw_op_is(function, "func.func") || !kw_body(function).ptr ||
        mlirBlockGetNextInRegion(kw_body(function)).ptr ||
        kw_attribute(function, "no_inline").ptr || kw_attribute(function, "passthrough").ptr)
        return false;
    kw_op_list ops = kw_collect(function, NULL);
    bool suits = ops.count <= LONGEST_CALLEE, checks = false;
    KW_EACH (op, &ops) {
        checks |= kw_is_requirement(*op);
        suits &= kw_is_requirement(*op) || kw_op_is(*op, "func.return") ||
                 (kw_op_is(*op, "arith. math. index. memref. affine. scf. vector.") &&
                  !kw_op_is(*op, "memref.alloca scf.parallel scf.forall affine.parallel"));
    }
    kw_vec_destroy(&ops);
    return suits && checks;
}

kw_error *kw_inline_checked_calls(kw_unit *unit) {
    if (unit->options->unchecked || unit->options->level == KW_O0)
        return NULL;
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_UNDER (call, unit->module, "func.call") {
        if (kw_is_requirement(*call) || kw_attribute(*call, "no_inline").ptr ||
            !kw_enclosing(*call, KW_LOOPS).ptr)
            continue;
        MlirOperation callee = kw_named_by(symbols, *call, "callee");
        if (repays_inlining(callee))
            kw_inline_call(*call, mlirOperationClone(callee));
    }
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
