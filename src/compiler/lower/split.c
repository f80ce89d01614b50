/* LLVM's analyses of a loop look back over all the code before it, so a function of many loops
 * takes time as their square. Runs of such a function's loops move to functions of their own. */
#include "compiler/cpu/launch/outline.h"
#include "compiler/graph/read.h"
#include "compiler/ir/build.h"
#include "compiler/ir/map.h"
#include "compiler/lower/steps.h"

/* Weights of a loop, of the loops in a function that is split, and of those in one part. */
enum {
    SHORT_LOOP = 1,
    LONG_LOOP = 4,
    MANY_LOOPS = 128 * LONG_LOOP,
    LOOPS_IN_PART = 32 * LONG_LOOP
};
enum { FEW_TRIPS = 64 };

#define STACK "memref.alloca llvm.alloca"
#define CONSTANTS "arith.constant llvm.mlir.constant memref.get_global"

/* Operations that follow each other in a block, and the function that they move to. */
typedef struct part {
    MlirOperation function;
    MlirBlock body;
    kw_value_list arguments, results;
    kw_map imports; /* from a value outside to what stands for it inside */
} part;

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

static bool is_inside(const part *p, MlirOperation op) {
    return op.ptr == p->function.ptr || kw_ancestor_in(op, p->body).ptr;
}

/* Constants are copied, so that they stay constants. */
static MlirValue import(part *p, MlirValue value) {
    MlirValue inner = {kw_map_get(&p->imports, value.ptr)};
    if (inner.ptr)
        return inner;
    if (kw_op_is(kw_definer(value), CONSTANTS)) {
        MlirOperation copy = mlirOperationClone(kw_definer(value));
        mlirBlockInsertOwnedOperation(p->body, 0, copy);
        inner = mlirOperationGetResult(copy, 0);
    } else {
        kw_vec_push(&p->arguments, value);
        inner = mlirBlockAddArgument(p->body, mlirValueGetType(value),
                                     mlirOperationGetLocation(p->function));
    }
    kw_map_put(&p->imports, value.ptr, (void *)inner.ptr);
    return inner;
}

static void find_arguments_and_results(part *p) {
    KW_EACH_UNDER (op, p->function, NULL) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            if (!is_inside(p, kw_owner(kw_operand(*op, i))))
                mlirOperationSetOperand(*op, i, import(p, kw_operand(*op, i)));
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++) {
            bool leaves = false;
            KW_EACH_USE (use, mlirOperationGetResult(*op, i))
                leaves |= !is_inside(p, mlirOpOperandGetOwner(use));
            if (leaves)
                kw_vec_push(&p->results, mlirOperationGetResult(*op, i));
        }
    }
}

static kw_types types_of(kw_unit *unit, const kw_value_list *values) {
    MlirType *types = kw_arena_alloc(&unit->arena, values->count, sizeof *types);
    for (size_t i = 0; i < values->count; i++)
        types[i] = mlirValueGetType(values->items[i]);
    return (kw_types){types, values->count};
}

static void call_part(kw_unit *unit, const part *p, kw_builder *site) {
    kw_types given = types_of(unit, &p->arguments), got = types_of(unit, &p->results);
    MlirType type =
        mlirFunctionTypeGet(site->context, given.count, given.items, got.count, got.items);
    kw_set_attribute(p->function, "function_type", mlirTypeAttrGet(type));
    MlirStringRef name = mlirStringAttrGetValue(kw_attribute(p->function, "sym_name"));
    MlirOperation call = KW_BUILD(site, "func.call", {p->arguments.items, p->arguments.count}, got,
                                  {{"callee", mlirFlatSymbolRefAttrGet(site->context, name)}});
    for (size_t i = 0; i < p->results.count; i++) {
        kw_op_list inner = {0};
        KW_EACH_USE (use, p->results.items[i])
            if (is_inside(p, mlirOpOperandGetOwner(use)))
                kw_vec_push(&inner, mlirOpOperandGetOwner(use));
        mlirValueReplaceAllUsesExcept(p->results.items[i], mlirOperationGetResult(call, i),
                                      inner.count, inner.items);
        kw_vec_destroy(&inner);
    }
    kw_builder end = kw_build_at_end(p->body, site->location);
    KW_BUILD(&end, "func.return", {p->results.items, p->results.count});
}

static void move_out(kw_unit *unit, MlirSymbolTable symbols, const kw_op_list *ops) {
    kw_builder site = kw_build_after(ops->items[ops->count - 1]);
    part p = {kw_add_function(symbols, &site, "part", (kw_types){0})};
    p.body = kw_body(p.function);
    kw_set_attribute(p.function, "passthrough", kw_parse_attribute(site.context, "[\"noinline\"]"));
    KW_EACH (op, ops) {
        mlirOperationRemoveFromParent(*op);
        mlirBlockAppendOwnedOperation(p.body, *op);
    }
    find_arguments_and_results(&p);
    call_part(unit, &p, &site);
    kw_vec_destroy(&p.arguments);
    kw_vec_destroy(&p.results);
    kw_map_destroy(&p.imports);
}

static bool may_give_stack_memory(MlirOperation op) {
    return mlirOperationGetNumResults(op) && (kw_op_is(op, STACK) || kw_contains(op, STACK));
}

/* Stack memory must stay with its function. Where it takes no operands, a run can pass over it. */
static void split_block(kw_unit *unit, MlirSymbolTable symbols, MlirBlock block) {
    kw_op_list run = {0};
    size_t loops = 0;
    KW_EACH_OP (op, block) {
        if (!mlirOperationGetNumOperands(op) && kw_op_is(op, CONSTANTS " memref.alloca"))
            continue;
        bool stays = op.ptr == mlirBlockGetTerminator(block).ptr || may_give_stack_memory(op);
        if (!stays)
            kw_vec_push(&run, op);
        loops += weight_of(op);
        if (stays || loops >= LOOPS_IN_PART) {
            if (loops && run.count)
                move_out(unit, symbols, &run);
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
            split_block(unit, symbols, kw_body(*holder));
    }
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
