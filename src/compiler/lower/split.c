/* LLVM's analyses of a loop look back over all the code before it, so a function of many loops
 * takes time as their square. Runs of such a function's loops move to functions of their own. */
#include "compiler/cpu/launch/functions.h"
#include "compiler/graph/read.h"
#include "compiler/lower/steps.h"

/* Weights of a loop, of the loops in a function that is split, and of those in one part. */
enum {
    SHORT_LOOP = 1,
    LONG_LOOP = 4,
    MANY_LOOPS = 128 * LONG_LOOP,
    LOOPS_IN_PART = 32 * LONG_LOOP
};
enum { FEW_TRIPS = 64 };

/* LLVM unrolls a short loop away, and keeps its data in registers, which a call would prevent. */
static size_t weight_of(MlirOperation op) {
    size_t arms = 0;
    for (intptr_t i = 0; kw_op_is(op, "scf.if") && i < 2; i++) {
        MlirBlock arm = kw_first_block(op, i);
        if (arm.ptr)
            KW_EACH_OP (inner, arm)
                arms += weight_of(inner);
    }
    int64_t start, end, step;
    if (!kw_op_is(op, "scf.for"))
        return kw_op_is(op, "scf.while") ? LONG_LOOP : arms;
    bool is_short = kw_constant_int(kw_operand(op, 0), &start) &&
                    kw_constant_int(kw_operand(op, 1), &end) &&
                    kw_constant_int(kw_operand(op, 2), &step) &&
                    (double)end - (double)start <= (double)step * FEW_TRIPS;
    return is_short ? SHORT_LOOP : LONG_LOOP;
}

static bool may_give_stack_memory(MlirOperation op) {
    return mlirOperationGetNumResults(op) &&
           (kw_op_is(op, KW_STACK_ALLOCATIONS) || kw_contains(op, KW_STACK_ALLOCATIONS));
}

/* Stack memory must stay with its function. Where it takes no operands, a run can pass over it. */
static void split_block(MlirSymbolTable symbols, MlirBlock block) {
    kw_op_list run = {0};
    size_t loops = 0;
    KW_EACH_OP (op, block) {
        if (!mlirOperationGetNumOperands(op) && kw_op_is(op, KW_CONSTANTS " memref.alloca"))
            continue;
        bool stays = op.ptr == mlirBlockGetTerminator(block).ptr || may_give_stack_memory(op);
        if (!stays)
            kw_vec_push(&run, op);
        loops += weight_of(op);
        if (stays || loops >= LOOPS_IN_PART) {
            if (loops && run.count)
                kw_move_to_function(symbols, &run);
            run.count = loops = 0;
        }
    }
    kw_vec_destroy(&run);
}

kw_error *kw_split_functions(kw_unit *unit) {
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    KW_EACH_UNDER (holder, unit->module, "func.func scf.for") {
        size_t loops = 0;
        if (kw_body(*holder).ptr)
            KW_EACH_OP (op, kw_body(*holder))
                loops += weight_of(op);
        if (loops >= MANY_LOOPS && !kw_enclosing(*holder, "omp.").ptr &&
            kw_can_outline(unit->module, mlirBlockGetTerminator(kw_body(*holder))))
            split_block(symbols, kw_body(*holder));
    }
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
