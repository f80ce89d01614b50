/* Loops and branches in lockstep. One that all lanes take alike stays as it is. Any other runs for
 * as long as some lane is on it, under a mask. A lane that is off may hold poison, so masks are
 * combined by selection, which ignores that. */
#include "compiler/cpu/loops/lockstep.h"

/* Values in a row: a scalar for each that is uniform, and all the vectors of each other one. */
typedef kw_value_list packet;

/* Adds `source`, in the form that `target` has. */
static void pack(const kw_lockstep *l, packet *p, MlirValue source, MlirValue target) {
    for (int i = 0; i < (kw_varies(l, target) ? l->vectors : 1); i++) {
        MlirValue value =
            kw_varies(l, target) ? kw_vector_value(l, source, i) : kw_uniform_value(l, source);
        kw_vec_push(p, value);
    }
}

/* Gives `target` the values at `*from`, and steps past them. */
static void unpack(const kw_lockstep *l, MlirValue target, const MlirValue **from) {
    kw_wide_value wide = {0};
    for (int i = 0; kw_varies(l, target) && i < l->vectors; i++)
        wide.parts[i] = *(*from)++;
    if (kw_varies(l, target))
        kw_define_wide(l, target, wide);
    else
        kw_map_put(l->uniform, target.ptr, (void *)(*from)++->ptr);
}

/* Packs the operands of `op` from `first` on, as a block's last arguments. */
static packet pack_arguments(const kw_lockstep *l, MlirOperation op, intptr_t first,
                             MlirBlock block) {
    packet p = {0};
    kw_vec_reserve(&p, 1);
    intptr_t gap = mlirBlockGetNumArguments(block) - mlirOperationGetNumOperands(op);
    for (intptr_t i = first; i < mlirOperationGetNumOperands(op); i++)
        pack(l, &p, kw_operand(op, i), mlirBlockGetArgument(block, i + gap));
    return p;
}

static const MlirValue *unpack_arguments(const kw_lockstep *l, MlirBlock block, intptr_t first,
                                         const MlirValue *from) {
    for (intptr_t i = first; i < mlirBlockGetNumArguments(block); i++)
        unpack(l, mlirBlockGetArgument(block, i), &from);
    return from;
}

static void unpack_results(const kw_lockstep *l, MlirOperation op, const MlirValue *from) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        unpack(l, mlirOperationGetResult(op, i), &from);
}

/* Zeros, in the form that the results of `op` have. */
static void pack_blanks(const kw_lockstep *l, packet *p, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        bool varies = kw_varies(l, mlirOperationGetResult(op, i));
        MlirValue zeros =
            kw_zeros(l->b, kw_vector_of(kw_result_type(op, i), varies ? l->lanes.width : 0));
        for (int part = 0; part < (varies ? l->vectors : 1); part++)
            kw_vec_push(p, zeros);
    }
}

static kw_types types_of(const kw_lockstep *l, const packet *p) {
    MlirType *types = kw_arena_alloc(l->e->model->arena, p->count, sizeof *types);
    for (size_t i = 0; i < p->count; i++)
        types[i] = mlirValueGetType(p->items[i]);
    return (kw_types){types, p->count};
}

/* Ends a block with the packet, which it uses up. */
static void end_block(const kw_lockstep *l, const char *terminator, packet p) {
    KW_BUILD(l->b, terminator, {p.items, p.count});
    kw_vec_destroy(&p);
}

/* Moves into a new block of `op`, and gives its arguments. */
static const MlirValue *enter(const kw_lockstep *l, MlirOperation op, int region, kw_types types) {
    *l->b = kw_build_at_end(kw_add_block(op, region, types), l->b->location);
    MlirValue *arguments = kw_arena_alloc(l->e->model->arena, types.count, sizeof *arguments);
    for (size_t i = 0; i < types.count; i++)
        arguments[i] = mlirBlockGetArgument(l->b->block, (intptr_t)i);
    return arguments;
}

/* Moves to after `op`, and gives its results. */
static MlirValue *leave(const kw_lockstep *l, MlirOperation op) {
    *l->b = kw_build_after(op);
    intptr_t count = mlirOperationGetNumResults(op);
    MlirValue *results = kw_arena_alloc(l->e->model->arena, count, sizeof *results);
    for (intptr_t i = 0; i < count; i++)
        results[i] = mlirOperationGetResult(op, i);
    return results;
}

/* Turns off the lanes of one vector in which `condition` is false. */
static void narrow(kw_lockstep *l, int part, MlirValue condition) {
    l->masks[part] = kw_select(l->b, kw_active_lanes(l, part), condition,
                               kw_build_int(l->b, mlirValueGetType(condition), 0));
}

static MlirValue any_lane(const kw_lockstep *l) {
    MlirValue any = l->masks[0];
    for (int i = 1; i < l->vectors; i++)
        any = kw_apply(l->b, "arith.ori", any, l->masks[i]);
    return kw_build_typed(l->b, "llvm.intr.vector.reduce.or", kw_lane_type(any), KW_VALUES(any));
}

/* Takes `fresh` in the active lanes, for a packet that is all vectors. */
static void blend(const kw_lockstep *l, MlirValue *fresh, const MlirValue *stale, size_t count) {
    for (size_t i = 0; i < count; i++)
        fresh[i] = kw_select(l->b, l->masks[i % l->vectors], fresh[i], stale[i]);
}

/* Runs the arms, either of which may be null, and gives what they yield as the results of `op`. */
static MlirValue *branch(const kw_lockstep *l, MlirOperation op, MlirValue condition,
                         const MlirBlock arms[2]) {
    packet blanks = {0};
    pack_blanks(l, &blanks, op);
    MlirOperation choice =
        KW_BUILD(l->b, "scf.if", KW_VALUES(condition), types_of(l, &blanks), .regions = 2);
    for (int arm = 0; arm < 2; arm++) {
        enter(l, choice, arm, (kw_types){0});
        packet yielded = {0};
        if (arms[arm].ptr)
            kw_widen_block(l, arms[arm]);
        for (intptr_t i = 0; arms[arm].ptr && i < mlirOperationGetNumResults(op); i++)
            pack(l, &yielded, kw_operand(mlirBlockGetTerminator(arms[arm]), i),
                 mlirOperationGetResult(op, i));
        KW_BUILD(l->b, "scf.yield", {arms[arm].ptr ? yielded.items : blanks.items, blanks.count});
        kw_vec_destroy(&yielded);
    }
    kw_vec_destroy(&blanks);
    return leave(l, choice);
}

static void widen_if(const kw_lockstep *l, MlirOperation op) {
    const MlirBlock arms[] = {kw_first_block(op, 0), kw_first_block(op, 1)};
    if (!kw_diverges(op, l->varying)) {
        unpack_results(l, op, branch(l, op, kw_uniform_value(l, kw_operand(op, 0)), arms));
        return;
    }
    MlirValue *results = NULL;
    for (int arm = 0; arm < (arms[1].ptr ? 2 : 1); arm++) {
        kw_lockstep taken = *l;
        for (int i = 0; i < l->vectors; i++) {
            MlirValue condition = kw_vector_value(l, kw_operand(op, 0), i);
            narrow(&taken, i, arm ? kw_with_number(l->b, "arith.xori", condition, -1) : condition);
        }
        MlirValue *yielded = branch(&taken, op, any_lane(&taken), (MlirBlock[]){arms[arm], {0}});
        if (results)
            blend(&taken, yielded, results, mlirOperationGetNumResults(op) * l->vectors);
        results = yielded;
    }
    unpack_results(l, op, results);
}

/* One round of a uniform loop, which replaces what is carried. */
static void widen_round(const kw_lockstep *l, MlirBlock body, MlirValue counter, packet *carried) {
    kw_map_put(l->uniform, mlirBlockGetArgument(body, 0).ptr, (void *)counter.ptr);
    unpack_arguments(l, body, 1, carried->items);
    kw_widen_block(l, body);
    packet next = pack_arguments(l, mlirBlockGetTerminator(body), 0, body);
    KW_EACH (value, &next)
        carried->items[value - next.items] = *value;
    kw_vec_destroy(&next);
}

/* Runs as many whole squares as fit, and gives where they end. */
static MlirValue widen_squares(const kw_lockstep *l, MlirBlock body, MlirValue first, MlirValue end,
                               packet *carried) {
    kw_builder *b = l->b;
    int side = l->lanes.width;
    MlirValue span = kw_apply(b, "arith.subi", kw_apply(b, "arith.maxsi", end, first), first);
    end = kw_apply(b, "arith.addi", first, kw_with_number(b, "arith.andi", span, -side));
    kw_scope loop = kw_open_for(b, end, kw_build_int(b, mlirValueGetType(end), side),
                                (kw_carried){carried->items, carried->count});
    mlirOperationSetOperand(loop.op, 0, first);
    kw_unroll(&loop, 1);
    kw_lockstep inside = *l;
    kw_square *square = inside.square = kw_arena_alloc(l->e->model->arena, 1, sizeof *square);
    for (; square->round < side; square->round++)
        widen_round(&inside, body, kw_with_number(b, "arith.addi", loop.index.value, square->round),
                    carried);
    kw_flush_square(&inside);
    kw_close(b, &loop);
    return end;
}

static void widen_uniform_for(const kw_lockstep *l, MlirOperation op) {
    MlirBlock body = kw_body(op);
    MlirValue first = kw_uniform_value(l, kw_operand(op, 0)),
              end = kw_uniform_value(l, kw_operand(op, 1));
    packet carried = pack_arguments(l, op, 3, body);
    bool streams = kw_has_streams(body);
    if (streams && kw_is_full(l->lanes) && !l->masks[0].ptr)
        first = widen_squares(l, body, first, end, &carried);
    kw_scope loop = kw_open_for(l->b, end, kw_uniform_value(l, kw_operand(op, 2)),
                                (kw_carried){carried.items, carried.count});
    mlirOperationSetOperand(loop.op, 0, first);
    if (streams || kw_attribute(op, "loop_annotation").ptr)
        kw_unroll(&loop, 1);
    widen_round(l, body, loop.index.value, &carried);
    kw_close(l->b, &loop);
    unpack_results(l, op, carried.items);
    kw_vec_destroy(&carried);
}

static void pack_masks(const kw_lockstep *l, packet *p) {
    for (int i = 0; i < l->vectors; i++) {
        MlirValue mask = kw_active_lanes(l, i);
        kw_vec_push(p, mask);
    }
}

static void pack_copies(packet *p, const MlirValue *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        kw_vec_push(p, values[i]);
}

/* Its step is 1. It carries its counter and its arguments, and passes the masks on after those. */
static void widen_divergent_for(const kw_lockstep *l, MlirOperation op) {
    MlirBlock body = kw_body(op);
    MlirValue counter = mlirBlockGetArgument(body, 0);
    packet first = {0}, passed = {0}, next = {0};
    pack(l, &first, kw_operand(op, 0), counter);
    size_t counters = first.count, count;
    KW_EACH_OF (value, pack_arguments(l, op, 3, body))
        kw_vec_push(&first, *value);
    count = first.count;
    pack_masks(l, &first);
    kw_types types = types_of(l, &first);
    MlirOperation loop = KW_BUILD(l->b, "scf.while", {first.items, count}, types, .regions = 2);
    kw_vec_destroy(&first);

    kw_lockstep active = *l;
    const MlirValue *current = enter(l, loop, 0, (kw_types){types.items, count});
    unpack_arguments(l, body, 0, current);
    for (int i = 0; i < l->vectors; i++)
        narrow(&active, i,
               kw_build_compare(l->b, "slt", kw_vector_value(l, counter, i),
                                kw_vector_value(l, kw_operand(op, 1), i)));
    kw_vec_push(&passed, any_lane(&active));
    pack_copies(&passed, current, count);
    pack_masks(&active, &passed);
    end_block(l, "scf.condition", passed);

    current = enter(l, loop, 1, types);
    memcpy(active.masks, unpack_arguments(l, body, 0, current), l->vectors * sizeof(MlirValue));
    kw_widen_block(&active, body);
    for (size_t i = 0; i < counters; i++)
        kw_vec_push(&next, kw_with_number(l->b, "arith.addi", current[i], 1));
    KW_EACH_OF (value, pack_arguments(l, mlirBlockGetTerminator(body), 0, body))
        kw_vec_push(&next, *value);
    size_t uniform = kw_varies(l, counter) ? 0 : 1;
    blend(&active, next.items + uniform, current + uniform, count - uniform);
    end_block(l, "scf.yield", next);
    unpack_results(l, op, leave(l, loop) + counters);
}

/* Leaves on the lanes in which `condition` holds, and gives whether there are any. A part of it
 * that is uniform, such as a limit on the rounds, stays out of the masks. */
static MlirValue keep_going(kw_lockstep *l, MlirValue condition) {
    MlirOperation both = kw_definer(condition);
    for (intptr_t side = 0; side < 2 && kw_op_is(both, "arith.andi"); side++)
        if (!kw_varies(l, kw_operand(both, side)))
            return kw_apply(l->b, "arith.andi", kw_uniform_value(l, kw_operand(both, side)),
                            keep_going(l, kw_operand(both, !side)));
    for (int i = 0; i < l->vectors; i++)
        narrow(l, i, kw_vector_value(l, condition, i));
    return any_lane(l);
}

/* One that diverges also carries the results of the lanes that have left, and the masks. */
static void widen_while(const kw_lockstep *l, MlirOperation op) {
    MlirBlock before = kw_first_block(op, 0), after = kw_first_block(op, 1);
    MlirOperation test = mlirBlockGetTerminator(before);
    bool diverges = kw_diverges(op, l->varying);
    packet first = pack_arguments(l, op, 0, before), passed = {0};
    size_t own = first.count;
    if (diverges) {
        pack_blanks(l, &first, op);
        pack_masks(l, &first);
    }
    size_t extra = first.count - own, kept = diverges ? extra - l->vectors : 0;
    kw_types types = types_of(l, &first);
    MlirOperation draft = KW_BUILD(l->b, "scf.execute_region", .regions = 1);

    kw_lockstep active = *l;
    const MlirValue *state = unpack_arguments(l, before, 0, enter(l, draft, 0, types));
    if (diverges)
        memcpy(active.masks, state + kept, l->vectors * sizeof(MlirValue));
    kw_widen_block(&active, before);
    kw_vec_push(&passed, kw_uniform_value(l, kw_operand(test, 0)));
    KW_EACH_OF (value, pack_arguments(l, test, 1, after))
        kw_vec_push(&passed, *value);
    if (diverges) {
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            pack(l, &passed, kw_operand(test, 1 + i), mlirOperationGetResult(op, i));
        blend(&active, passed.items + passed.count - kept, state, kept);
        passed.items[0] = keep_going(&active, kw_operand(test, 0));
        pack_masks(&active, &passed);
    }
    kw_types results = types_of(l, &(packet){passed.items + 1, passed.count - 1});
    end_block(l, "scf.condition", passed);

    /* The types of its results are known only now. */
    leave(l, draft);
    MlirOperation loop =
        KW_BUILD(l->b, "scf.while", {first.items, first.count}, results, .regions = 2);
    mlirRegionTakeBody(mlirOperationGetRegion(loop, 0), mlirOperationGetRegion(draft, 0));
    mlirOperationDestroy(draft);
    kw_vec_destroy(&first);

    state = unpack_arguments(l, after, 0, enter(l, loop, 1, results));
    if (diverges)
        memcpy(active.masks, state + kept, l->vectors * sizeof(MlirValue));
    kw_widen_block(&active, after);
    packet next = pack_arguments(l, mlirBlockGetTerminator(after), 0, before);
    pack_copies(&next, state, extra);
    end_block(l, "scf.yield", next);
    unpack_results(l, op, leave(l, loop) + (diverges ? results.count - extra : 0));
}

void kw_widen_control(const kw_lockstep *l, MlirOperation op) {
    if (kw_op_is(op, "scf.if"))
        widen_if(l, op);
    else if (kw_op_is(op, "scf.while"))
        widen_while(l, op);
    else if (kw_diverges(op, l->varying))
        widen_divergent_for(l, op);
    else
        widen_uniform_for(l, op);
}
