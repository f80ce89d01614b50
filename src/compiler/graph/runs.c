/* Finds the runs of linalg operations in each block, and replaces each with generated code.
 *
 * A run goes on through whatever neither reads nor writes elements, such as allocations and checks
 * of sizes. All its code goes where its last operation was, and so after all its checks. */
#include "compiler/graph/runs.h"

#include "compiler/graph/dependence.h"
#include "compiler/ir/map.h"
#include "compiler/ir/require.h"

#define INERT                                                                                      \
    "arith. math. index. ub. affine.apply affine.min affine.max cf.assert memref.alloc "           \
    "memref.alloca memref.dim memref.get_global " KW_VIEW_OPS

typedef struct scheduler {
    kw_unit *unit;
    const kw_run_consumer *consumer;
    kw_nest_reader reader;
    kw_op_list ops; /* the run so far */
    kw_nests nests;
} scheduler;

static bool is_one_block(const kw_access *access) {
    const kw_memref_view *view = access->view;
    return view->dense || (view->rank == 1 && view->axes[0].stride == 1);
}

/* LLVM and libc do these as well as a schedule would, and with far less code to compile. */
static bool is_block_move(MlirOperation op, const kw_nest *nest) {
    const kw_access *source = nest->nodes.items[nest->outputs[0].value].access;
    return kw_op_is(op, "memref.copy linalg.fill") && is_one_block(nest->outputs[0].access) &&
           (!source || is_one_block(source));
}

static bool is_negligible(const scheduler *s) {
    for (size_t i = 0; i < s->nests.count; i++)
        if (kw_nest_volume(s->nests.items[i], KW_ALL_DIMS) > s->consumer->fewest_points &&
            !(s->consumer->leaves_block_moves && is_block_move(s->ops.items[i], s->nests.items[i])))
            return false;
    return true;
}

/* Tells the plan's reader of each operation that is none of the first `kept` nests. */
static void remark_on_removed(const scheduler *s, const char *outcome, size_t kept) {
    KW_EACH (op, &s->ops) {
        bool shown = !kw_stops_at(s->unit, "plan");
        for (size_t i = 0; i < kept && !shown; i++)
            shown = mlirLocationEqual(s->nests.items[i]->location, mlirOperationGetLocation(*op));
        if (!shown)
            kw_remark(s->unit, kw_op_location(*op), "%s %s", kw_op_name(*op), outcome);
    }
}

/* The operations themselves remain for the calls in which their arrays turn out to overlap. */
static void replace_run(scheduler *s) {
    kw_builder b = kw_build_after(s->ops.items[s->ops.count - 1]);
    bool proved = true;
    KW_EACH (op, &s->ops)
        proved &= kw_attribute(*op, KW_APART).ptr != NULL;
    kw_predicate apart = proved ? kw_known(1) : kw_build_apart(&b, &s->nests);
    if (s->consumer->refuses_overlap && s->ops.count == 1 && !kw_is(apart, 1)) {
        kw_build_require(s->unit, &b, kw_predicate_value(&b, apart), KW_RT_ASSERTION,
                         "the array that this writes must not overlap another", (kw_values){0});
        apart = kw_known(1);
    }
    kw_scope choice = kw_open_if(&b, apart);
    KW_EACH (view, &s->reader.views)
        kw_view_note_users(*view, &s->ops);
    s->consumer->replace(&(kw_nest_run){s->unit, s->reader.symbols, &b, &s->nests});
    remark_on_removed(s, "is fused away", s->nests.count);
    if (choice.op.ptr)
        kw_otherwise(&b, &choice);
    KW_EACH (op, &s->ops) {
        mlirOperationRemoveFromParent(*op);
        if (choice.op.ptr)
            kw_build_insert(&b, *op);
        else
            mlirOperationDestroy(*op);
    }
    kw_close(&b, &choice);
}

static void end_run(scheduler *s) {
    if (is_negligible(s))
        remark_on_removed(s, "is left to LLVM: it is small, or moves one block of memory", 0);
    else
        replace_run(s);
    s->ops.count = s->nests.count = s->reader.views.count = 0;
}

/* A run that is nearly full is best cut before a fill, which begins a sum or a padded copy. */
static bool begins_new_run(const scheduler *s, MlirOperation op) {
    bool is_good_cut = s->consumer->cuts_after_products
                           ? s->nests.items[s->nests.count - 1]->contraction.found
                           : kw_op_is(op, "linalg.fill");
    return kw_attribute(op, KW_OWN_RUN).ptr != kw_attribute(s->ops.items[0], KW_OWN_RUN).ptr ||
           (s->ops.count > KW_LONGEST_RUN * 7 / 8 && is_good_cut);
}

static void add_to_run(scheduler *s, MlirOperation op) {
    if (s->ops.count > 0 && begins_new_run(s, op))
        end_run(s);
    kw_nest *nest;
    const char *obstacle = kw_read_nest(&s->reader, op, &nest);
    if (obstacle && !kw_op_is(op, "memref.copy"))
        kw_remark(s->unit, kw_op_location(op), "%s runs as plain loops: %s", kw_op_name(op),
                  obstacle);
    bool readable = !obstacle && kw_nest_volume(nest, KW_ALL_DIMS) > 0;
    if (readable) {
        kw_vec_push(&s->ops, op);
        kw_vec_push(&s->nests, nest);
    }
    if (!readable || s->ops.count == s->consumer->longest_run)
        end_run(s);
}

/* Moves each allocation down to its first use, so that it can take the memory of one that has been
 * freed by then, and erases those that fusion has left unused. */
static void delay_allocations(MlirBlock block) {
    kw_op_list movable = {0};
    KW_EACH_OP (op, block)
        if (kw_op_is(op, "memref.alloc memref.get_global " KW_VIEW_OPS) &&
            mlirOperationGetNumResults(op) == 1)
            kw_vec_push(&movable, op);
    while (movable.count > 0) {
        MlirOperation op = movable.items[--movable.count], first = {0};
        bool stays_inside = true;
        KW_EACH_USE (use, mlirOperationGetResult(op, 0)) {
            MlirOperation user = kw_ancestor_in(mlirOpOperandGetOwner(use), block);
            stays_inside &= user.ptr != NULL;
            if (user.ptr && (!first.ptr || mlirOperationIsBeforeInBlock(user, first)))
                first = user;
        }
        if (stays_inside && first.ptr)
            mlirOperationMoveBefore(op, first);
        else if (stays_inside)
            mlirOperationDestroy(op);
    }
    kw_vec_destroy(&movable);
}

static void schedule_block(scheduler *s, MlirBlock block) {
    KW_EACH_OP (op, block) {
        if (kw_is_nest_op(op))
            add_to_run(s, op);
        else if (!kw_op_is(op, INERT) && !kw_is_requirement(op))
            end_run(s);
    }
    end_run(s);
    delay_allocations(block);
}

void kw_replace_runs(kw_unit *unit, const kw_run_consumer *consumer) {
    scheduler s = {unit, consumer, {&unit->arena, mlirSymbolTableCreate(unit->module)}};
    s.reader.reads_tables = consumer->reads_tables;
    KW_VEC(MlirBlock) blocks = {0};
    kw_map seen = {0};
    KW_EACH_UNDER (op, unit->module, "linalg. memref.copy")
        if (kw_is_nest_op(*op) && kw_can_outline(unit->module, *op) &&
            kw_map_add(&seen, mlirOperationGetBlock(*op).ptr))
            kw_vec_push(&blocks, mlirOperationGetBlock(*op));
    KW_EACH (block, &blocks)
        schedule_block(&s, *block);
    mlirSymbolTableDestroy(s.reader.symbols);
    kw_vec_destroy(&blocks);
}
