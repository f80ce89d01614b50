#include "compiler/memory/ownership.h"

#include "compiler/ir/build.h"

typedef KW_VEC(MlirOpOperand) use_list;

typedef struct planner {
    const kw_call_graph *graph;
    bool (*is_of_kind)(MlirType);
    kw_ownership plan;
    kw_map wanted;         /* the uses that still need a reference */
    kw_map shared;         /* values that are retained, or receive a buffer that was */
    kw_map contained;      /* the plan's containers */
    kw_map split;          /* regions whose edges have their blocks */
    kw_value_list scratch; /* for kw_find_receivers */
} planner;

/* The uses of one reference: those of its holder, and of all that borrows from that. */
typedef struct lifetime {
    MlirValue holder;
    use_list uses;
    bool addressed; /* a pointer to it may be in use until the end of the block */
} lifetime;

static MlirBlock block_of(MlirValue value) {
    return mlirValueIsAOpResult(value) ? mlirOperationGetBlock(kw_definer(value))
                                       : mlirBlockArgumentGetOwner(value);
}

static bool is_managed(const planner *p, MlirValue value) {
    return kw_map_get(&p->plan.managed, value.ptr);
}

static bool borrows_from_operands(const planner *p, MlirOperation op) {
    return !mlirOperationGetNumRegions(op) &&
           !kw_op_is(op, "memref.alloc async.await async.create_group") &&
           !(kw_op_is(op, "func.call async.call") && kw_callee(p->graph, op).ptr);
}

bool kw_returns_reference(const kw_ownership *plan, MlirOperation function, intptr_t position) {
    MlirBlock block = kw_body(function);
    for (; block.ptr; block = mlirBlockGetNextInRegion(block)) {
        MlirOperation end = mlirBlockGetTerminator(block);
        if (kw_op_is(end, "func.return") &&
            kw_map_get(&plan->managed, kw_operand(end, position).ptr))
            return true;
    }
    return false;
}

/* Whether a use must hand over a reference. It leaves the receivers in `scratch`. */
static bool wants_reference(planner *p, MlirOperation op, intptr_t position) {
    p->scratch.count = 0;
    if (mlirOperationGetNumSuccessors(op) > 1 ||
        !kw_find_receivers(p->graph, op, position, &p->scratch))
        return false;
    if (kw_op_is(op, "func.return"))
        return kw_returns_reference(&p->plan, mlirOperationGetParentOperation(op), position);
    return p->scratch.count && is_managed(p, p->scratch.items[0]);
}

static void retain(planner *p, MlirValue buffer, MlirOperation before) {
    kw_vec_push(&p->plan.retains, (kw_count_change){buffer, before});
    kw_map_add(&p->shared, buffer.ptr);
}

static void release(planner *p, const lifetime *life, MlirOperation before) {
    kw_vec_push(&p->plan.releases, (kw_count_change){life->holder, before});
}

static void collect_uses(const planner *p, lifetime *life) {
    kw_map seen = {0};
    kw_value_list pending = {0};
    kw_vec_push(&pending, life->holder);
    while (pending.count) {
        MlirValue value = pending.items[--pending.count];
        KW_EACH_USE (use, value) {
            MlirOperation user = mlirOpOperandGetOwner(use);
            kw_vec_push(&life->uses, use);
            life->addressed |= kw_takes_address(user) && kw_is_memref(mlirValueGetType(value));
            for (intptr_t i = 0; i < mlirOperationGetNumResults(user); i++) {
                MlirValue result = mlirOperationGetResult(user, i);
                if (is_managed(p, result) && p->is_of_kind(mlirValueGetType(result)) &&
                    borrows_from_operands(p, user) && kw_map_add(&seen, result.ptr))
                    kw_vec_push(&pending, result);
            }
        }
    }
    kw_map_destroy(&seen);
    kw_vec_destroy(&pending);
}

static MlirOperation last_user_in(const lifetime *life, MlirBlock block) {
    MlirOperation last = {0};
    KW_EACH (use, &life->uses) {
        MlirOperation user = kw_ancestor_in(mlirOpOperandGetOwner(*use), block);
        if (user.ptr && (!last.ptr || mlirOperationIsBeforeInBlock(last, user)))
            last = user;
    }
    return last;
}

static bool is_nested_in(MlirOperation inner, MlirOperation outer) {
    return inner.ptr != outer.ptr &&
           kw_ancestor_in(inner, mlirOperationGetBlock(outer)).ptr == outer.ptr;
}

/* Gives the reference to `last`, if that wants one and has no further need of the holder. */
static bool try_move(planner *p, const lifetime *life, MlirOperation last) {
    MlirOpOperand taker = {0};
    KW_EACH (use, &life->uses) {
        MlirOperation user = mlirOpOperandGetOwner(*use);
        if (is_nested_in(user, last))
            return false;
        if (user.ptr == last.ptr && kw_map_get(&p->wanted, use->ptr) &&
            mlirValueEqual(kw_view_root(mlirOpOperandGetValue(*use)), life->holder))
            taker = *use;
    }
    if (!taker.ptr || (life->addressed && mlirOperationGetNumRegions(last)))
        return false;
    kw_map_put(&p->wanted, taker.ptr, NULL);
    return true;
}

/* Whether exactly one of `op`'s regions runs, once, and may hand the buffer on. */
static bool may_move_inside(const planner *p, const lifetime *life, MlirOperation op) {
    if (!kw_op_is(op, "scf.if scf.index_switch scf.execute_region affine.if") ||
        !mlirOperationGetNumResults(op) || life->addressed)
        return false;
    KW_EACH (use, &life->uses)
        if (kw_map_get(&p->wanted, use->ptr) && is_nested_in(mlirOpOperandGetOwner(*use), op))
            return true;
    return false;
}

static void end_in_region(planner *p, const lifetime *life, MlirBlock start);

static void end_in_block(planner *p, const lifetime *life, MlirBlock block) {
    MlirOperation last = last_user_in(life, block), end = mlirBlockGetTerminator(block);
    if (!last.ptr && block_of(life->holder).ptr == block.ptr)
        last = kw_definer(life->holder);
    if (!last.ptr) {
        release(p, life, life->addressed ? end : mlirBlockGetFirstOperation(block));
    } else if (try_move(p, life, last)) {
        /* Its receiver releases it. */
    } else if (may_move_inside(p, life, last)) {
        for (intptr_t i = 0; i < mlirOperationGetNumRegions(last); i++)
            end_in_region(p, life, kw_first_block(last, i));
    } else if (last.ptr != end.ptr) {
        release(p, life, life->addressed ? end : mlirOperationGetNextInBlock(last));
    } else if (!mlirOperationGetNumRegions(end)) {
        release(p, life, end);
    }
}

/* The blocks, other than `start`, at whose beginning a use is still to come. */
static kw_map find_live_blocks(const lifetime *life, MlirBlock start) {
    MlirRegion region = mlirBlockGetParentRegion(start);
    KW_VEC(MlirBlock) pending = {0};
    KW_EACH (use, &life->uses) {
        MlirOperation user = mlirOpOperandGetOwner(*use);
        for (; user.ptr; user = mlirOperationGetParentOperation(user)) {
            MlirBlock block = mlirOperationGetBlock(user);
            if (block.ptr && mlirBlockGetParentRegion(block).ptr == region.ptr)
                kw_vec_push(&pending, block);
        }
    }
    kw_map live = {0};
    while (pending.count) {
        MlirBlock block = pending.items[--pending.count];
        if (block.ptr != start.ptr && kw_map_add(&live, block.ptr))
            for (intptr_t i = 0; i < mlirBlockGetNumPredecessors(block); i++)
                kw_vec_push(&pending, mlirBlockGetPredecessor(block, i));
    }
    kw_vec_destroy(&pending);
    return live;
}

/* Ends, on every path through its region, a reference that is held from `start` on. */
static void end_in_region(planner *p, const lifetime *life, MlirBlock start) {
    if (!mlirOperationGetNumSuccessors(mlirBlockGetTerminator(start))) {
        end_in_block(p, life, start);
        return;
    }
    kw_map live = find_live_blocks(life, start);
    MlirBlock block = mlirRegionGetFirstBlock(mlirBlockGetParentRegion(start));
    for (; block.ptr; block = mlirBlockGetNextInRegion(block)) {
        if (block.ptr != start.ptr && !kw_map_get(&live, block.ptr))
            continue;
        MlirOperation end = mlirBlockGetTerminator(block);
        intptr_t successors = mlirOperationGetNumSuccessors(end), needing = 0;
        for (intptr_t i = 0; i < successors; i++)
            needing += kw_map_get(&live, mlirOperationGetSuccessor(end, i).ptr) != NULL;
        if (!needing)
            end_in_block(p, life, block);
        for (intptr_t i = 0; needing && i < successors; i++)
            if (!kw_map_get(&live, mlirOperationGetSuccessor(end, i).ptr))
                end_in_block(p, life, mlirOperationGetSuccessor(end, i));
    }
    kw_map_destroy(&live);
}

/* A task may run at any later time, so it holds a reference to each buffer that it captures. */
static void share_with_tasks(planner *p, const lifetime *life) {
    kw_map tasks = {0};
    KW_EACH (use, &life->uses) {
        MlirOperation task = mlirOpOperandGetOwner(*use);
        while ((task = kw_enclosing(task, "async.execute omp.task")).ptr) {
            MlirOperation holder = kw_owner(life->holder);
            bool is_own =
                block_of(life->holder).ptr == kw_body(task).ptr || is_nested_in(holder, task);
            if (is_own || !kw_map_add(&tasks, task.ptr))
                break;
            retain(p, life->holder, task);
            end_in_region(p, life, kw_body(task));
        }
    }
    kw_map_destroy(&tasks);
}

static void plan_value(planner *p, MlirValue value) {
    MlirOperation definer = kw_definer(value);
    if (!p->is_of_kind(mlirValueGetType(value)) ||
        (definer.ptr && borrows_from_operands(p, definer)))
        return;
    if (kw_op_is(definer, "async.await"))
        retain(p, value, mlirOperationGetNextInBlock(definer));
    lifetime life = {value};
    collect_uses(p, &life);
    share_with_tasks(p, &life);
    MlirOperation holder = kw_owner(value);
    if (!kw_op_is(holder, "func.func") || block_of(value).ptr != kw_body(holder).ptr)
        end_in_region(p, &life, block_of(value));
    kw_vec_destroy(&life.uses);
}

/* Gives each edge of a conditional branch a block. That ignores its arguments and forwards the
 * branch's own operands, so that only an unconditional branch ever hands a buffer on. */
static void split_edges(MlirOperation branch) {
    MlirRegion region = mlirBlockGetParentRegion(mlirOperationGetBlock(branch));
    intptr_t end = mlirOperationGetNumOperands(branch);
    for (intptr_t i = mlirOperationGetNumSuccessors(branch) - 1; i >= 0; i--) {
        MlirBlock target = mlirOperationGetSuccessor(branch, i);
        MlirBlock edge = mlirBlockCreate(0, NULL, NULL);
        mlirRegionInsertOwnedBlockAfter(region, mlirOperationGetBlock(branch), edge);
        kw_builder b = kw_build_at_end(edge, mlirOperationGetLocation(branch));
        kw_value_list operands = {0};
        for (intptr_t j = end - mlirBlockGetNumArguments(target); j < end; j++) {
            mlirBlockAddArgument(edge, kw_operand_type(branch, j), b.location);
            kw_vec_push(&operands, kw_operand(branch, j));
        }
        end -= operands.count;

        mlirContextGetOrLoadDialect(b.context, kw_ref("cf"));
        MlirOperationState jump = mlirOperationStateGet(kw_ref("cf.br"), b.location);
        mlirOperationStateAddOperands(&jump, operands.count, operands.items);
        mlirOperationStateAddSuccessors(&jump, 1, &target);
        kw_build_insert(&b, mlirOperationCreate(&jump));
        mlirOperationSetSuccessor(branch, i, edge);
        kw_vec_destroy(&operands);
    }
}

static void split_region(planner *p, MlirRegion region) {
    if (!kw_map_add(&p->split, region.ptr))
        return;
    MlirBlock block = mlirRegionGetFirstBlock(region);
    for (; block.ptr; block = mlirBlockGetNextInRegion(block))
        if (mlirOperationGetNumSuccessors(mlirBlockGetTerminator(block)) > 1)
            split_edges(mlirBlockGetTerminator(block));
}

static bool may_forward(MlirOperation op) {
    return mlirOperationGetNumRegions(op) || kw_op_is(op, "async.call") || kw_is_terminator(op);
}

static MlirOpOperand use_of(MlirOperation op, intptr_t position) {
    MlirOpOperand use = mlirValueGetFirstUse(kw_operand(op, position));
    while (mlirOpOperandGetOwner(use).ptr != op.ptr ||
           mlirOpOperandGetOperandNumber(use) != position)
        use = mlirOpOperandGetNextUse(use);
    return use;
}

/* An owner always holds a reference, so it needs one of a buffer that is not managed too. */
static use_list find_handovers(planner *p, MlirOperation module) {
    use_list handovers = {0};
    KW_EACH_UNDER (op, module, NULL) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++) {
            if (!p->is_of_kind(kw_operand_type(*op, i)) || !may_forward(*op) ||
                !wants_reference(p, *op, i))
                continue;
            if (kw_op_is(*op, "async.yield async.return"))
                KW_EACH (receiver, &p->scratch)
                    if (kw_map_add(&p->contained, receiver->ptr))
                        kw_vec_push(&p->plan.containers, *receiver);
            MlirOpOperand use = use_of(*op, i);
            kw_map_add(&p->wanted, use.ptr);
            kw_vec_push(&handovers, use);
        }
    }
    return handovers;
}

static void retain_for(planner *p, MlirOpOperand use) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    if (!kw_map_get(&p->wanted, use.ptr))
        return;
    retain(p, mlirOpOperandGetValue(use), op);
    if (wants_reference(p, op, mlirOpOperandGetOperandNumber(use)))
        KW_EACH (receiver, &p->scratch)
            kw_map_add(&p->shared, receiver->ptr);
}

static void find_counted(planner *p, const kw_flow_list *managed) {
    KW_EACH (flow, managed) {
        bool shared = false;
        p->plan.has_shifted_views |= flow->shifted && flow->forwarded;
        KW_EACH (alias, &flow->aliases)
            shared |= kw_map_get(&p->shared, alias->ptr) != NULL;
        for (size_t i = 0; shared && i < flow->aliases.count; i++)
            kw_map_add(&p->plan.counted, flow->aliases.items[i].ptr);
    }
    KW_EACH (retained, &p->plan.retains)
        kw_map_add(&p->plan.counted, retained->object.ptr);
}

kw_ownership kw_plan_ownership(MlirOperation module, const kw_call_graph *graph,
                               const kw_flow_list *managed, bool (*is_of_kind)(MlirType)) {
    planner p = {graph, is_of_kind};
    kw_value_list values = {0};
    KW_EACH (flow, managed)
        KW_EACH (alias, &flow->aliases)
            if (kw_map_add(&p.plan.managed, alias->ptr))
                kw_vec_push(&values, *alias);
    KW_EACH_UNDER (op, module, "scf.execute_region")
        split_region(&p, mlirOperationGetRegion(*op, 0));
    KW_EACH (value, &values)
        split_region(&p, mlirBlockGetParentRegion(block_of(*value)));

    use_list handovers = find_handovers(&p, module);
    KW_EACH (value, &values)
        plan_value(&p, *value);
    KW_EACH (use, &handovers)
        retain_for(&p, *use);
    find_counted(&p, managed);
    kw_vec_destroy(&handovers);
    kw_vec_destroy(&values);
    return p.plan;
}
