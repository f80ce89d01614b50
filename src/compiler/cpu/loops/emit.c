#include "compiler/cpu/loops/emit.h"

#include "compiler/cpu/launch/parallel.h"

enum { FEWEST_ELEMENTS = 36, RUNNING_UNROLL = 4 };

static void emit_plan(kw_region_emitter *e, const kw_loop_plan *plan, bool in_lockstep);

static void bind_counters(kw_region_emitter *e, const kw_loop_plan *plan) {
    const kw_loop_scope *scope = plan->statement->scope;
    for (int i = 0; i < scope->depth; i++)
        kw_bind_variable(e, scope->loops[i]->counter, kw_emit_formula(e, plan->values[i]));
}

kw_map kw_emit_source_variables(const kw_region_emitter *e, const kw_loop_scope *scope) {
    kw_map clones = {0};
    for (int i = 0; i < scope->depth; i++) {
        MlirValue variable = mlirBlockGetArgument(kw_body(scope->loops[i]->op), 0);
        MlirValue value = kw_value_of(e->b, kw_emit_formula(e, scope->loops[i]->variable));
        kw_map_put(&clones, variable.ptr,
                   (void *)kw_cast_integer(e->b, value, mlirValueGetType(variable)).ptr);
    }
    return clones;
}

/* An index that the source computes in a narrower type is known not to wrap. LLVM does not know
 * that, so the clones of such casts give way to their formulas. */
static MlirValue emit_index(const kw_region_emitter *e, MlirOperation op) {
    bool casts = kw_op_is(op, "arith.index_cast") && mlirTypeIsAIndex(kw_result_type(op, 0));
    const kw_affine_form *form =
        casts ? kw_map_get(&e->model->forms, mlirOperationGetResult(op, 0).ptr) : NULL;
    if (!form || !form->formula || !kw_is_linear(form->formula))
        return (MlirValue){0};
    return kw_as_index(e->b, kw_emit_formula(e, form->formula));
}

/* Null if the operation has such a formula. */
static MlirOperation emit_operation(const kw_region_emitter *e, MlirOperation op, kw_map *clones) {
    MlirValue index = emit_index(e, op);
    if (index.ptr) {
        kw_map_put(clones, mlirOperationGetResult(op, 0).ptr, (void *)index.ptr);
        return (MlirOperation){0};
    }
    MlirOperation clone = kw_clone_with(e->b, op, clones);
    if (!kw_op_is(op, "scf.if"))
        return clone;
    kw_op_list casts = kw_collect(op, "arith.index_cast"),
               copies = kw_collect(clone, "arith.index_cast");
    kw_builder before = kw_build_before(clone);
    kw_region_emitter outside = *e;
    outside.b = &before;
    for (size_t i = 0; i < casts.count; i++)
        if (kw_scope_of(e->model, casts.items[i])->depth == kw_scope_of(e->model, op)->depth &&
            (index = emit_index(&outside, casts.items[i])).ptr)
            kw_replace(copies.items[i], KW_VALUES(index));
    kw_vec_destroy(&casts);
    kw_vec_destroy(&copies);
    return clone;
}

static void emit_statement(kw_region_emitter *e, const kw_loop_plan *plan, bool in_lockstep) {
    bind_counters(e, plan);
    kw_map clones = kw_emit_source_variables(e, plan->statement->scope);
    KW_EACH (op, &plan->statement->ops) {
        MlirOperation clone = emit_operation(e, *op, &clones);
        KW_EACH (load, &plan->shifted)
            if (load->op.ptr == op->ptr)
                kw_mark_shifted(clone, load);
        if (mlirOperationGetNumRegions(*op) && !in_lockstep)
            kw_vec_push(&e->carried, clone);
    }
    kw_map_destroy(&clones);
}

static void emit_on_threads(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first,
                            kw_index count) {
    kw_builder *b = e->b, outside = *b;
    MlirOperation op =
        KW_BUILD(b, "scf.parallel",
                 KW_VALUES(kw_build_index(b, 0), kw_as_index(b, count), kw_build_index(b, 1)),
                 .attributes = {KW_SEGMENTS(b, 1, 1, 1, 0),
                                {KW_PLANNED, kw_integer(b, 64, loop->worker_cycles)}},
                 .regions = 1);
    MlirBlock body = kw_add_block(op, 0, KW_TYPES(mlirIndexTypeGet(b->context)));
    *b = kw_build_at_end(body, b->location);
    kw_index round = kw_index_from(b, mlirBlockGetArgument(body, 0));
    if (loop->backwards)
        round = kw_subtract(b, kw_subtract(b, count, kw_known(1)), round);
    kw_bind_variable(e, loop->counter, kw_add(b, first, round));
    emit_plan(e, loop->body, false);
    KW_BUILD(b, "scf.reduce");
    *b = outside;
}

static void hoist_loads(MlirOperation loop) {
    KW_EACH_UNDER (load, loop, "memref.load") {
        MlirOperation inner = kw_ancestor_in(*load, kw_body(loop));
        bool moves = inner.ptr != load->ptr;
        for (intptr_t i = 1; moves && i < mlirOperationGetNumOperands(*load); i++)
            moves = kw_move_before(kw_operand(*load, i), inner);
        if (moves)
            mlirOperationMoveBefore(*load, inner);
    }
}

/* Of the statement's store, in the loop's round `first`. */
static void emit_indexes(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first,
                         const kw_loop_plan *statement, kw_index *indexes) {
    const kw_array_ref *store = statement->statement->store;
    kw_bind_variable(e, loop->counter, first);
    bind_counters(e, statement);
    for (int axis = 0; axis < store->array->view.rank; axis++)
        indexes[axis] = kw_emit_formula(e, store->subscripts[axis]);
}

static MlirValue emit_step(kw_region_emitter *e, const kw_loop_plan *plan, MlirValue total) {
    const kw_statement *s = plan->statement;
    bind_counters(e, plan);
    kw_map clones = kw_emit_source_variables(e, s->scope);
    KW_EACH (op, &s->ops) {
        const kw_array_ref *r = kw_map_get(&e->model->accesses, op->ptr);
        if (!r || !kw_same_element(r, s->store))
            emit_operation(e, *op, &clones);
        else if (r != s->store)
            kw_map_put(&clones, mlirOperationGetResult(*op, 0).ptr, (void *)total.ptr);
    }
    MlirValue stored = kw_operand(s->store->op, 0), clone = {kw_map_get(&clones, stored.ptr)};
    kw_map_destroy(&clones);
    return clone.ptr ? clone : stored;
}

static void emit_running(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first,
                         kw_index count) {
    kw_builder *b = e->b;
    const kw_memref_view *view = &loop->running->statement->store->array->view;
    kw_scope any = kw_open_if(b, kw_less(b, kw_known(0), count));
    kw_index indexes[KW_MAX_DIMS];
    emit_indexes(e, loop, first, loop->running, indexes);
    MlirValue operands[2 + KW_MAX_DIMS] = {[1] = view->memref};
    size_t rank = kw_rank_of(view->memref);
    for (size_t i = 0; i < rank; i++)
        operands[2 + i] = kw_build_index(b, 0);
    for (int axis = 0; axis < view->rank; axis++)
        operands[2 + view->axes[axis].position] = kw_as_index(b, indexes[axis]);
    MlirValue *total = operands;
    *total = kw_build_typed(b, "memref.load", view->element, (kw_values){operands + 1, 1 + rank});
    kw_scope steps = kw_open_loop(b, first, count, kw_known(1), (kw_carried){total, 1});
    if (!loop->compact)
        kw_unroll(&steps, RUNNING_UNROLL);
    kw_bind_variable(e, loop->counter, steps.index);
    *total = emit_step(e, loop->running, *total);
    kw_close(b, &steps);
    KW_BUILD(b, "memref.store", {operands, 2 + rank});
    kw_close(b, &any);
}

/* How many rounds come before the first whose store begins a vector's worth of aligned bytes. */
static kw_index count_unaligned(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first) {
    kw_builder *b = e->b;
    const kw_memref_view *view = &loop->aligned->statement->store->array->view;
    const kw_layout *layout = kw_map_get(&e->layouts, view->memref.ptr);
    kw_index indexes[KW_MAX_DIMS];
    emit_indexes(e, loop, first, loop->aligned, indexes);
    kw_index element = kw_divide(b, layout->address, kw_known(kw_bytes_of(view->element)));
    for (int axis = 0; axis < view->rank; axis++)
        element = kw_add(b, element, kw_multiply(b, indexes[axis], layout->strides[axis]));
    MlirValue behind = kw_subtract(b, kw_known(0), element).value;
    return (kw_index){.value = kw_with_number(b, "arith.andi", behind, loop->lanes - 1)};
}

/* The body is first written for one round, in a loop that then makes way for the vectors. */
static void emit_in_lockstep(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first,
                             kw_index count) {
    kw_index head = loop->aligned ? count_unaligned(e, loop, first) : kw_known(0);
    MlirValue one = kw_value_of(e->b, kw_known(1));
    kw_scope round = kw_open_for(e->b, one, one, KW_NOTHING);
    kw_bind_variable(e, loop->counter, round.index);
    kw_mark_streams(&loop->streams, true);
    emit_plan(e, loop->body, true);
    kw_mark_streams(&loop->streams, false);
    kw_close(e->b, &round);
    if (loop->loads_once)
        hoist_loads(round.op);
    kw_emit_lockstep(e, loop, kw_body(round.op), first, count, head);
    mlirOperationDestroy(round.op);
}

static void emit_in_order(kw_region_emitter *e, const kw_loop_plan *loop, kw_index first,
                          kw_index count, bool in_lockstep) {
    kw_builder *b = e->b;
    kw_scope scope = loop->compact ? kw_open_steps(b, count, 1, KW_NOTHING)
                                   : kw_open_for(b, kw_value_of(b, count),
                                                 kw_value_of(b, kw_known(1)), KW_NOTHING);
    if (loop->usual_rounds && kw_is(count, loop->usual_rounds))
        kw_unroll(&scope, loop->usual_rounds);
    kw_bind_variable(e, loop->counter, kw_add(b, first, scope.index));
    emit_plan(e, loop->body, in_lockstep);
    kw_close(b, &scope);
}

static void emit_loop(kw_region_emitter *e, const kw_loop_plan *loop, bool in_lockstep) {
    kw_builder *b = e->b;
    b->location = loop->location;
    kw_index first = kw_emit_first(e, &loop->bounds), count = kw_emit_count(e, &loop->bounds);
    if (loop->threads || loop->lanes || loop->running) {
        (loop->threads ? emit_on_threads
         : loop->lanes ? emit_in_lockstep
                       : emit_running)(e, loop, first, count);
        return;
    }
    if (!loop->usual_rounds || kw_is_known(count)) {
        emit_in_order(e, loop, first, count, in_lockstep);
        return;
    }
    kw_scope usual = kw_open_if(b, kw_equal(b, count, kw_known(loop->usual_rounds)));
    emit_in_order(e, loop, first, kw_known(loop->usual_rounds), in_lockstep);
    kw_otherwise(b, &usual);
    emit_in_order(e, loop, first, count, in_lockstep);
    kw_close(b, &usual);
}

/* Neighbours with one guard share its branch, within which their boxes may fuse. */
static void emit_plan(kw_region_emitter *e, const kw_loop_plan *plan, bool in_lockstep) {
    while (plan && !kw_isl_gave_up(e->model->isl)) {
        isl_set *guard = plan->guard;
        kw_scope branch = kw_open_if(e->b, guard ? kw_emit_membership(e, guard) : kw_known(1));
        do {
            if (plan->kind == KW_PLAN_SEQUENCE)
                emit_plan(e, plan->body, in_lockstep);
            else if (plan->kind == KW_PLAN_LOOP)
                emit_loop(e, plan, in_lockstep);
            else if (plan->kind == KW_PLAN_BOX)
                kw_emit_box(e, plan);
            else
                emit_statement(e, plan, in_lockstep);
            plan = plan->next;
        } while (plan && guard && plan->guard &&
                 isl_set_is_equal(guard, plan->guard) == isl_bool_true);
        kw_close(e->b, &branch);
    }
}

/* Gives whether all are small enough. One that the source never uses may be poison. */
static kw_predicate bind_symbols(kw_region_emitter *e) {
    kw_builder *b = e->b;
    kw_predicate small = kw_known(1);
    KW_EACH (symbol, &e->model->symbols) {
        MlirValue value = {isl_id_get_user(*symbol)};
        bool wide = kw_bits_of(mlirValueGetType(value)) > 32;
        value = kw_cast_integer(b, value, kw_int_type(b, 64));
        value = kw_build_same(b, "llvm.freeze", KW_VALUES(value));
        kw_bind_variable(e, *symbol, (kw_index){.value = value});
        if (wide)
            small = kw_both(b, small,
                            kw_when(kw_compare_to(
                                b, "ule", kw_with_number(b, "arith.addi", value, KW_LARGEST_SYMBOL),
                                2 * KW_LARGEST_SYMBOL)));
    }
    return small;
}

/* On arrays of a few elements, the source's own loops are done before tiles could be counted. */
static kw_predicate is_large_enough(const kw_region_emitter *e) {
    kw_predicate large = kw_known(0);
    KW_EACH (array, &e->model->arrays) {
        const kw_memref_view *view = &(*array)->view;
        kw_index elements = kw_known(1);
        for (int axis = 0; axis < view->rank; axis++)
            elements = kw_multiply(e->b, elements, kw_as_i64(e->b, view->axes[axis].size));
        large = kw_either(e->b, large, kw_less(e->b, kw_known(FEWEST_ELEMENTS), elements));
    }
    return large;
}

/* A load that has left its loops comes before its checks. It gives 0 where those would fail. */
static void guard_load(MlirOperation load) {
    kw_builder b = kw_build_before(load);
    kw_predicate inside = kw_known(1);
    for (intptr_t i = 1; i < mlirOperationGetNumOperands(load); i++) {
        MlirValue index = kw_value_of(&b, kw_index_from(&b, kw_operand(load, i)));
        index = kw_as_index(
            &b, (kw_index){.value = kw_build_same(&b, "llvm.freeze", KW_VALUES(index))});
        mlirOperationSetOperand(load, i, index);
        inside = kw_both(&b, inside,
                         kw_when(kw_build_compare(&b, "ult", index,
                                                  kw_build_dim(&b, kw_operand(load, 0), i - 1))));
    }
    MlirType type = kw_result_type(load, 0);
    MlirValue value;
    kw_scope choice = kw_open_choice(&b, inside, type, (kw_carried){&value, 1});
    MlirOperation clone = mlirOperationClone(load);
    kw_build_insert(&b, clone);
    value = mlirOperationGetResult(clone, 0);
    kw_otherwise(&b, &choice);
    value = kw_zeros(&b, type);
    kw_close(&b, &choice);
    kw_replace(load, KW_VALUES(value));
}

kw_op_list kw_emit_region(const kw_region_plan *plan) {
    const kw_loop_model *model = plan->model;
    MlirBlock body = kw_body(model->region->function);
    MlirOperation end = mlirBlockGetTerminator(body);
    kw_op_list sources = {0};
    KW_EACH_OP (op, body)
        if (mlirOperationGetNumRegions(op))
            kw_vec_push(&sources, op);

    kw_builder b = kw_build_before(end);
    mlirContextGetOrLoadDialect(b.context, kw_ref("llvm"));
    kw_region_emitter e = {model, plan->machine, &b};
    KW_EACH (array, &model->arrays) {
        const kw_memref_view *view = &(*array)->view;
        kw_layout layout = kw_view_layout(&b, view, view->memref);
        kw_map_put(&e.layouts, view->memref.ptr,
                   kw_arena_copy(model->arena, &layout, 1, sizeof layout));
    }
    kw_predicate valid = bind_symbols(&e);
    valid = kw_both(&b, valid,
                    kw_not(&b, kw_emit_membership(&e, kw_join(model->invalid, plan->too_short))));
    valid = kw_both(&b, valid, kw_both(&b, is_large_enough(&e), kw_build_arrays_apart(model, &b)));
    mlirOperationSetOperand(end, 0, kw_predicate_value(&b, valid));
    kw_scope branch = kw_open_if(&b, valid);
    emit_plan(&e, plan->root, false);
    kw_close(&b, &branch);

    KW_EACH (loop, &sources)
        mlirOperationDestroy(*loop);
    KW_EACH_OP (op, body)
        if (kw_op_is(op, "memref.load"))
            guard_load(op);
    kw_vec_destroy(&sources);
    kw_map_destroy(&e.variables);
    kw_map_destroy(&e.layouts);
    return e.carried;
}
