/* With `--check`, requires of each access and each free that the source has not freed the buffer
 * already. The runtime knows which it has (runtime/quarantine.h). */
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/memory/memory.h"

#define FREES "memref.dealloc memref.realloc"

typedef struct query {
    MlirValue buffer, allocated;
    MlirOperation before;
} query;

typedef struct checker {
    kw_unit *unit;
    kw_call_graph graph;
    kw_map suspects; /* values that may be a buffer which the source frees */
    kw_map freeing;  /* operations inside which a buffer may be freed */
    KW_VEC(query) queries;
} checker;

/* A buffer that is loaded from memory, or comes from foreign code, may be any. */
static void find_suspects(checker *c, MlirOperation op) {
    bool allocates = kw_op_is(op, "memref.alloc memref.realloc bufferization.clone");
    if (!allocates && !kw_op_is(op, "memref.load affine.load") &&
        !kw_is_foreign_call(&c->graph, op))
        return;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        if (!kw_is_memref(kw_result_type(op, i)))
            continue;
        kw_flow flow = kw_follow(&c->graph, mlirOperationGetResult(op, i));
        if (!allocates || flow.freed || flow.stored)
            KW_EACH (alias, &flow.aliases)
                kw_map_add(&c->suspects, alias->ptr);
        kw_flow_destroy(&flow);
    }
}

static bool accesses(checker *c, MlirOperation op, intptr_t position) {
    if (kw_op_is(op, "func.return"))
        return kw_find_entry(c->unit,
                             kw_string_attribute(mlirOperationGetParentOperation(op), "sym_name"));
    if (kw_op_is(op, "memref.store affine.store"))
        return position > 0;
    return !kw_is_view(op) && !kw_runs_on_device(op) &&
           !kw_op_is(op, "memref.dim memref.rank memref.extract_aligned_pointer_as_index "
                         "memref.view memref.alloca_scope.return arith.select scf. cf. async. "
                         "affine.for affine.yield") &&
           !(kw_op_is(op, "func.call") && kw_callee(&c->graph, op).ptr);
}

/* The runtime is asked once for all the rounds of a loop that frees nothing. */
static MlirValue build_is_allocated(checker *c, MlirOperation op, MlirValue buffer) {
    MlirOperation definer = kw_definer(buffer), before = op;
    MlirBlock home =
        definer.ptr ? mlirOperationGetBlock(definer) : mlirBlockArgumentGetOwner(buffer);
    while (mlirOperationGetBlock(before).ptr != home.ptr) {
        MlirOperation outer = mlirOperationGetParentOperation(before);
        if (!kw_op_is(outer, "scf. affine. linalg.") || kw_map_get(&c->freeing, outer.ptr) ||
            outer.ptr == mlirBlockGetParentOperation(home).ptr)
            break;
        before = outer;
    }
    for (size_t i = c->queries.count; i > 0 && c->queries.items[i - 1].before.ptr == before.ptr;
         i--)
        if (mlirValueEqual(c->queries.items[i - 1].buffer, buffer))
            return c->queries.items[i - 1].allocated;

    kw_builder b = kw_build_before(before);
    MlirValue address = kw_build_typed(&b, "memref.extract_aligned_pointer_as_index",
                                       mlirIndexTypeGet(b.context), KW_VALUES(buffer));
    MlirOperation call =
        kw_build_call(&b, "kw_rt_is_allocated", KW_VALUES(address), KW_TYPES(kw_int_type(&b, 1)));
    kw_vec_push(&c->queries, (query){buffer, mlirOperationGetResult(call, 0), before});
    return mlirOperationGetResult(call, 0);
}

static void check_operands(checker *c, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue buffer = kw_operand(op, i);
        if (!kw_map_get(&c->suspects, buffer.ptr) || !accesses(c, op, i))
            continue;
        MlirValue allocated = build_is_allocated(c, op, kw_view_root(buffer));
        kw_builder b = kw_build_before(op);
        const char *text = kw_arena_format(&c->unit->arena, "%s %s memory that was already freed",
                                           kw_op_name(op), kw_op_is(op, FREES) ? "frees" : "uses");
        kw_build_require(c->unit, &b, allocated, KW_RT_OTHER, text, (kw_values){0});
    }
}

kw_error *kw_check_freed_memory(kw_unit *unit) {
    if (!unit->options->check)
        return NULL;
    checker c = {unit, kw_call_graph_of(unit->module)};
    kw_op_list ops = kw_collect(unit->module, NULL);
    KW_EACH (op, &ops) {
        find_suspects(&c, *op);
        if (kw_op_is(*op, FREES " func.call func.call_indirect async.") ||
            kw_map_get(&c.freeing, op->ptr))
            kw_map_add(&c.freeing, mlirOperationGetParentOperation(*op).ptr);
    }
    KW_EACH (op, &ops)
        check_operands(&c, *op);
    kw_vec_destroy(&ops);
    return NULL;
}
