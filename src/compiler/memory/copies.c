/* Adds the copies after which every operation on tensors can write its destination in place.
 *
 * One pass in program order decides each write: it stays in place if its buffer is writable and no
 * tensor in that buffer is needed again (aliases.h). Loops and recursive functions, which one pass
 * cannot see round, keep a rule instead: each tensor that they carry has a writable buffer that no
 * other shares. */
#include "compiler/ir/flow.h"
#include "compiler/ir/ops.h"
#include "compiler/memory/bufferize.h"
#include "compiler/memory/snapshots.h"

#define BRANCHES "scf.if scf.index_switch scf.execute_region vector.mask memref.alloca_scope"

#define ESCAPES                                                                                    \
    "bufferization.to_buffer sparse_tensor.positions sparse_tensor.values "                        \
    "sparse_tensor.coordinates sparse_tensor.coordinates_buffer sparse_tensor.iterate "            \
    "sparse_tensor.coiterate sparse_tensor.extract_iteration_space sparse_tensor.yield "           \
    "builtin.unrealized_conversion_cast"

typedef enum progress { UNSEEN, STARTED, RECURSIVE, DONE } progress;

typedef struct analysis {
    kw_aliases aliases;
    MlirSymbolTable symbols;
    kw_map progress;  /* of each function */
    bool has_escapes; /* some tensor of the module may escape */
    kw_error *error;
} analysis;

/* A place in a function. */
typedef struct scope {
    analysis *all;
    kw_aliases *aliases;
    kw_op_list *shared; /* the function's tensors that share a memref's buffer */
    size_t floor;       /* sets born before this are not to be written here */
    size_t task_floor;  /* and those born before this may be used while other code runs */
} scope;

static kw_alias_set *set_of(const scope *s, MlirValue tensor) {
    return kw_alias_set_of(s->aliases, tensor);
}

static bool is_writable(const scope *s, MlirValue tensor, size_t floor) {
    const kw_alias_set *set = set_of(s, tensor);
    return !set->read_only && !set->escaped && set->birth >= floor;
}

/* Some regions hold only operations of one kind. */
static kw_builder build_before(MlirOperation op) {
    MlirOperation parent = mlirOperationGetParentOperation(op);
    return kw_build_before(kw_op_is(parent, "vector.mask scf.forall.in_parallel") ? parent : op);
}

/* Gives an operand a buffer of its own. */
static void separate(const scope *s, MlirOperation op, intptr_t operand, bool needs_elements) {
    MlirValue old = kw_operand(op, operand), own;
    MlirType type = mlirValueGetType(old);
    kw_builder b = build_before(op);
    needs_elements &= !kw_tensor_info_of(s->aliases, old)->undefined;
    if (kw_is_allocation(kw_definer(old))) {
        MlirOperation again = mlirOperationClone(kw_definer(old));
        kw_build_insert(&b, again);
        own = mlirOperationGetResult(again, 0);
    } else if (!needs_elements && mlirTypeIsARankedTensor(type) && !kw_is_sparse(type)) {
        own = kw_build_empty(&b, type, old);
    } else if (!(own = kw_build_tensor_copy(&b, old)).ptr) {
        if (!s->all->error)
            s->all->error = kw_error_create_at(
                KW_ERROR_INPUT, kw_op_location(op),
                "%s needs a copy of a tensor of unknown rank; cast it to a ranked type first",
                kw_op_name(op));
        return;
    }
    mlirOperationSetOperand(op, operand, own);
    kw_aliases_add(s->aliases, own);
}

static bool is_slice(const scope *s, MlirValue tensor) {
    MlirValue storage = kw_tensor_info_of(s->aliases, tensor)->storage;
    return kw_op_is(kw_definer(storage), "tensor.extract_slice");
}

/* Where only slices of the destination are in the way, it is cheaper to copy those. */
static bool try_copying_slices(const scope *s, MlirOperation op, intptr_t operand,
                               const kw_value_list *conflicts) {
    MlirBlock block = mlirOperationGetBlock(op);
    if (!kw_op_is(op, "tensor.insert tensor.insert_slice bufferization.materialize_in_destination "
                      "scf.for scf.while"))
        return false;
    KW_EACH (tensor, conflicts) {
        MlirOperation definer = kw_definer(*tensor);
        if (!definer.ptr || mlirOperationGetBlock(definer).ptr != block.ptr ||
            !is_slice(s, *tensor) ||
            kw_same_storage(s->aliases, *tensor, kw_operand(op, operand)) ||
            !mlirTypeIsARankedTensor(mlirValueGetType(*tensor)) ||
            (is_slice(s, kw_operand(op, operand)) && !mlirValueEqual(*tensor, kw_operand(op, 0))))
            return false;
    }
    KW_EACH (tensor, conflicts) {
        kw_builder b = kw_build_before(op);
        MlirValue copy = kw_build_tensor_copy(&b, *tensor);
        kw_op_list earlier = {0};
        KW_EACH_USE (use, *tensor) {
            MlirOperation user = kw_ancestor_in(mlirOpOperandGetOwner(use), block);
            if (user.ptr && mlirOperationIsBeforeInBlock(user, op))
                kw_vec_push(&earlier, mlirOpOperandGetOwner(use));
        }
        mlirValueReplaceAllUsesExcept(*tensor, copy, earlier.count, earlier.items);
        kw_aliases_add(s->aliases, copy);
        kw_vec_destroy(&earlier);
    }
    return true;
}

/* Makes it safe for `op` to overwrite an operand. */
static void prepare_write(const scope *s, MlirOperation op, intptr_t operand, bool needs_elements) {
    bool safe = is_writable(s, kw_operand(op, operand), s->floor);
    if (safe) {
        kw_value_list conflicts = kw_find_conflicts(s->aliases, op, operand);
        safe = !conflicts.count || try_copying_slices(s, op, operand, &conflicts);
        kw_vec_destroy(&conflicts);
    }
    if (!safe)
        separate(s, op, operand, needs_elements);
    set_of(s, kw_operand(op, operand))->written = true;
}

/* Whether an insertion's source was computed in the very place where it is to go. */
static bool is_in_place(const scope *s, MlirOperation insertion) {
    MlirValue storage = kw_tensor_info_of(s->aliases, kw_operand(insertion, 0))->storage;
    return kw_restores_slice(insertion, kw_definer(storage));
}

/* Holds the tensors that `end` hands on to the rule of loops. */
static void make_exclusive(const scope *s, MlirOperation end, size_t floor) {
    kw_map taken = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++) {
        MlirValue tensor = kw_operand(end, i);
        if (kw_is_tensor(tensor) &&
            (!is_writable(s, tensor, floor) || !kw_map_add(&taken, set_of(s, tensor))))
            separate(s, end, i, true);
    }
    kw_map_destroy(&taken);
}

static void visit_block(scope s, MlirBlock block);

/* The blocks of a control-flow graph may run in any order, so each writes only its own tensors. */
static void visit_regions(scope s, MlirOperation op) {
    KW_EACH_BLOCK (block, op) {
        visit_block(s, block);
        if (mlirBlockGetNextInRegion(block).ptr)
            s.floor = s.aliases->set_count;
    }
}

/* Operands that are handed on come last, and so do the arguments and results that receive them. */
static MlirValue last_operand(MlirOperation op, intptr_t from_end) {
    return kw_operand(op, mlirOperationGetNumOperands(op) - from_end);
}

static MlirValue last_argument(MlirBlock block, intptr_t from_end) {
    return mlirBlockGetArgument(block, mlirBlockGetNumArguments(block) - from_end);
}

/* Gives the terminator, which is made to keep the rule of loops. */
static MlirOperation visit_loop_body(scope s, MlirBlock body) {
    size_t floor = s.aliases->set_count;
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
        if (kw_is_tensor(mlirBlockGetArgument(body, i)))
            kw_aliases_add(s.aliases, mlirBlockGetArgument(body, i));
    /* A tensor that escapes from one round would be overwritten by the next. */
    if (kw_op_is(mlirBlockGetParentOperation(body), "scf.forall") || s.all->has_escapes)
        s.floor = floor;
    visit_block(s, body);
    make_exclusive(&s, mlirBlockGetTerminator(body), floor);
    return mlirBlockGetTerminator(body);
}

/* Joins `block`'s arguments with the operands of `from` that become them. */
static void merge_arguments(const scope *s, MlirBlock block, MlirOperation from) {
    intptr_t count = KW_MIN(mlirBlockGetNumArguments(block), mlirOperationGetNumOperands(from));
    for (intptr_t i = 1; i <= count; i++)
        if (kw_is_tensor(last_argument(block, i)))
            kw_aliases_merge(s->aliases, last_argument(block, i), last_operand(from, i));
}

static bool keeps_place(const scope *s, MlirBlock block, MlirOperation end, intptr_t from_end) {
    return kw_op_is(end, "scf.forall.in_parallel") ||
           (from_end <= KW_MIN(mlirBlockGetNumArguments(block), mlirOperationGetNumOperands(end)) &&
            kw_is_tensor(last_argument(block, from_end)) &&
            kw_is_tensor(last_operand(end, from_end)) &&
            kw_same_storage(s->aliases, last_argument(block, from_end),
                            last_operand(end, from_end)));
}

static void visit_loop(const scope *s, MlirOperation loop) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(loop); i++)
        if (kw_is_tensor(kw_operand(loop, i)))
            prepare_write(s, loop, i, true);
    MlirBlock first = kw_body(loop),
              last = kw_first_block(loop, mlirOperationGetNumRegions(loop) - 1);
    MlirOperation test = visit_loop_body(*s, first), back = test;
    if (last.ptr != first.ptr) {
        back = visit_loop_body(*s, last);
        merge_arguments(s, last, test);
    }
    merge_arguments(s, first, back);
    merge_arguments(s, first, loop);

    intptr_t count = mlirOperationGetNumResults(loop);
    for (intptr_t i = 1; i <= count; i++) {
        MlirValue result = mlirOperationGetResult(loop, count - i);
        if (!kw_is_tensor(result))
            continue;
        if (keeps_place(s, first, test, i) && keeps_place(s, last, back, i))
            kw_aliases_add_same(s->aliases, result, last_operand(loop, i));
        else
            kw_aliases_add_same(s->aliases, result, last_argument(last, i))->storage = result;
    }
}

/* Notes that `result` may be `choice`. */
static void add_choice(const scope *s, MlirValue result, MlirValue choice) {
    if (!kw_map_get(&s->aliases->tensors, result.ptr)) {
        kw_aliases_add_same(s->aliases, result, choice);
        return;
    }
    if (!kw_same_storage(s->aliases, result, choice))
        kw_tensor_info_of(s->aliases, result)->storage = result;
    kw_aliases_merge(s->aliases, result, choice);
}

/* The operations that leave `op`'s regions. For kw_vec_destroy. */
static kw_op_list exits_of(MlirOperation op) {
    kw_op_list exits = {0};
    KW_EACH_BLOCK (block, op)
        if (kw_op_is(mlirBlockGetTerminator(block),
                     "scf.yield vector.yield memref.alloca_scope.return func.return"))
            kw_vec_push(&exits, mlirBlockGetTerminator(block));
    return exits;
}

static void visit_branch(const scope *s, MlirOperation op) {
    visit_regions(*s, op);
    kw_op_list exits = exits_of(op);
    KW_EACH (exit, &exits)
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            if (kw_is_tensor(mlirOperationGetResult(op, i)))
                add_choice(s, mlirOperationGetResult(op, i), kw_operand(*exit, i));
    kw_vec_destroy(&exits);
}

static MlirAttribute argument_attribute(MlirOperation function, intptr_t position,
                                        const char *name) {
    MlirAttribute all = kw_attribute(function, "arg_attrs");
    return all.ptr ? mlirDictionaryAttrGetElementByName(mlirArrayAttrGetElement(all, position),
                                                        kw_ref(name))
                   : all;
}

static bool is_lent(MlirOperation function, intptr_t position) {
    MlirAttribute writable = argument_attribute(function, position, "bufferization.writable");
    return writable.ptr && !mlirBoolAttrGetValue(writable);
}

static progress progress_of(const analysis *a, MlirOperation function) {
    return (uintptr_t)kw_map_get(&a->progress, function.ptr);
}

static void set_progress(analysis *a, MlirOperation function, progress now) {
    kw_map_put(&a->progress, function.ptr, (void *)(uintptr_t)now);
}

static void visit_function(analysis *a, MlirOperation function) {
    if (progress_of(a, function) != UNSEEN)
        return;
    set_progress(a, function, STARTED);
    kw_op_list shared = {0};
    scope s = {a, &a->aliases, &shared};
    MlirBlock body = kw_body(function);
    for (intptr_t i = 0; kw_op_is(function, "func.func") && i < mlirBlockGetNumArguments(body); i++)
        if (kw_is_tensor(mlirBlockGetArgument(body, i)))
            kw_aliases_add(s.aliases, mlirBlockGetArgument(body, i))->set->read_only =
                is_lent(function, i);
    visit_regions(s, function);

    kw_op_list exits = exits_of(function);
    KW_EACH (exit, &exits)
        if (progress_of(a, function) == RECURSIVE)
            make_exclusive(&s, *exit, 0);
    set_progress(a, function, DONE);
    kw_vec_destroy(&exits);
    kw_vec_destroy(&shared);
}

/* Gives a call's results the aliases that the operands of one of the callee's returns have. */
static void follow_return(const scope *s, MlirOperation call, MlirOperation ret, bool is_only) {
    MlirBlock body = kw_body(mlirOperationGetParentOperation(ret));
    for (intptr_t i = 0; i < mlirOperationGetNumResults(call); i++) {
        MlirValue result = mlirOperationGetResult(call, i), returned = kw_operand(ret, i);
        if (!kw_is_tensor(result))
            continue;
        kw_alias_set *inner = set_of(s, returned);
        set_of(s, result)->read_only |= inner->read_only || inner->escaped;
        for (intptr_t j = 0; j < i; j++)
            if (kw_is_tensor(kw_operand(ret, j)) && set_of(s, kw_operand(ret, j)) == inner)
                kw_aliases_merge(s->aliases, result, mlirOperationGetResult(call, j));
        for (intptr_t j = 0; j < mlirOperationGetNumOperands(call); j++) {
            MlirValue parameter = mlirBlockGetArgument(body, j), given = kw_operand(call, j);
            if (!kw_is_tensor(parameter) || set_of(s, parameter) != inner)
                continue;
            kw_aliases_merge(s->aliases, result, given);
            if (is_only && kw_same_storage(s->aliases, returned, parameter))
                kw_tensor_info_of(s->aliases, result)->storage =
                    kw_tensor_info_of(s->aliases, given)->storage;
        }
    }
}

static void add_results(const scope *s, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (kw_is_tensor(mlirOperationGetResult(op, i)))
            kw_aliases_add(s->aliases, mlirOperationGetResult(op, i));
}

static void visit_known_call(const scope *s, MlirOperation call, MlirOperation callee) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(call); i++) {
        MlirValue parameter = mlirBlockGetArgument(kw_body(callee), i);
        if (!kw_is_tensor(parameter))
            continue;
        if (set_of(s, parameter)->written && !is_lent(callee, i))
            prepare_write(s, call, i, kw_has_reader(parameter));
        set_of(s, kw_operand(call, i))->escaped |= set_of(s, parameter)->escaped;
    }
    add_results(s, call);
    kw_op_list exits = exits_of(callee);
    KW_EACH (exit, &exits)
        follow_return(s, call, *exit, exits.count == 1);
    kw_vec_destroy(&exits);
}

static bool declares_no_write(MlirOperation callee, intptr_t position) {
    MlirAttribute access = argument_attribute(callee, position, "bufferization.access");
    return is_lent(callee, position) ||
           kw_span_starts_with(kw_string_attribute(callee, "sym_name"), "printMemref") ||
           (access.ptr && !kw_body(callee).ptr &&
            kw_is_listed(kw_span_of_ref(mlirStringAttrGetValue(access)), "read none"));
}

/* Of a function that is declared, or is not yet analysed since it is recursive: it may write each
 * argument, and return any. What a declared one returns may be anything. */
static void visit_unknown_call(const scope *s, MlirOperation call, MlirOperation callee) {
    bool declared = !kw_body(callee).ptr;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(call); i++)
        if (kw_is_tensor(kw_operand(call, i)) && !declares_no_write(callee, i))
            prepare_write(s, call, i, true);
    add_results(s, call);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(call); i++) {
        MlirValue result = mlirOperationGetResult(call, i);
        if (!kw_is_tensor(result))
            continue;
        set_of(s, result)->read_only |= declared;
        for (intptr_t j = 0; j < mlirOperationGetNumOperands(call); j++)
            if (kw_is_tensor(kw_operand(call, j)) && (declared || !is_lent(callee, j)))
                kw_aliases_merge(s->aliases, result, kw_operand(call, j));
    }
}

static void visit_call(const scope *s, MlirOperation call) {
    MlirOperation callee = kw_named_by(s->all->symbols, call, "callee");
    if (!callee.ptr)
        return;
    if (kw_body(callee).ptr)
        visit_function(s->all, callee);
    if (progress_of(s->all, callee) == DONE) {
        visit_known_call(s, call, callee);
        return;
    }
    if (kw_body(callee).ptr)
        set_progress(s->all, callee, RECURSIVE);
    visit_unknown_call(s, call, callee);
}

/* Gives false if `op` is no view, and none of the others whose result is an operand's buffer. */
static bool visit_alias(const scope *s, MlirOperation op) {
    if (!mlirOperationGetNumResults(op) || !kw_is_tensor(mlirOperationGetResult(op, 0)))
        return false;
    MlirValue result = mlirOperationGetResult(op, 0);
    if (kw_is_reshape(op) || kw_op_is(op, "tensor.extract_slice")) {
        kw_tensor_info *view = kw_aliases_add_same(s->aliases, result, kw_operand(op, 0));
        view->undefined = kw_tensor_info_of(s->aliases, kw_operand(op, 0))->undefined;
        if (!kw_is_reshape(op))
            view->storage = result;
        set_of(s, result)->read_only |= kw_may_repeat_elements(op);
    } else if (kw_op_is(op, "arith.select")) {
        add_choice(s, result, kw_operand(op, 1));
        add_choice(s, result, kw_operand(op, 2));
    } else if (kw_op_is(op, "sparse_tensor.assemble") ||
               (kw_op_is(op, "sparse_tensor.convert") &&
                kw_is_sparse(kw_operand_type(op, 0)) == kw_is_sparse(mlirValueGetType(result)))) {
        kw_aliases_add(s->aliases, result);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            kw_aliases_merge(s->aliases, result, kw_operand(op, i));
    } else {
        return false;
    }
    return true;
}

/* Whether something that is no tensor, and so is not followed, may hold `op`'s tensors after it. */
static bool lets_escape(MlirOperation op) {
    return mlirOperationGetNumSuccessors(op) || kw_op_is(op, ESCAPES) ||
           (kw_op_is(op, "sparse_tensor.foreach") && mlirOperationGetNumResults(op));
}

static void visit_operand(const scope *s, MlirOperation op, intptr_t i) {
    MlirValue result = kw_result_over(op, i);
    if (result.ptr) {
        const kw_alias_set *set = set_of(s, kw_operand(op, i));
        if (!is_in_place(s, op) || !set->written || !is_writable(s, kw_operand(op, i), s->floor))
            prepare_write(s, op, i, kw_reads_elements(op, i));
    } else if (kw_op_is(op, "bufferization.to_buffer") && !kw_attribute(op, "read_only").ptr) {
        prepare_write(s, op, i, true);
    } else if (kw_op_is(op, "tensor.parallel_insert_slice") && i == 0 && !is_in_place(s, op)) {
        /* The insertions of one round happen at once. */
        MlirBlock body = kw_body(kw_enclosing(op, "scf.forall"));
        for (intptr_t j = 0; j < mlirBlockGetNumArguments(body); j++)
            if (kw_is_tensor(mlirBlockGetArgument(body, j)) &&
                set_of(s, mlirBlockGetArgument(body, j)) == set_of(s, kw_operand(op, 0)))
                separate(s, op, 0, true);
    }
    set_of(s, kw_operand(op, i))->escaped |= lets_escape(op);
}

static bool is_constant_global(const scope *s, MlirValue buffer) {
    MlirOperation origin = kw_definer(kw_view_root(buffer));
    MlirOperation global = kw_op_is(origin, "memref.get_global")
                               ? kw_named_by(s->all->symbols, origin, "name")
                               : (MlirOperation){0};
    return global.ptr && kw_attribute(global, "constant").ptr;
}

static void visit_result(const scope *s, MlirOperation op, MlirValue result) {
    intptr_t destination = kw_destination_of(result);
    if (destination >= 0) {
        kw_aliases_add_same(s->aliases, result, kw_operand(op, destination));
        return;
    }
    kw_tensor_info *info = kw_aliases_add(s->aliases, result);
    info->undefined = kw_is_allocation(op) && !kw_is_sparse(mlirValueGetType(result));
    if (kw_op_is(op, "bufferization.to_tensor")) {
        info->set->read_only =
            !kw_attribute(op, "writable").ptr || is_constant_global(s, kw_operand(op, 0));
        kw_vec_push(s->shared, op);
    } else {
        info->set->read_only =
            !kw_op_is(op, "tensor. bufferization. sparse_tensor.") || lets_escape(op);
    }
}

/* The regions of any other operation may run many times at once. */
static void visit_plain(const scope *s, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (kw_is_tensor(kw_operand(op, i)))
            visit_operand(s, op, i);
    if (mlirOperationGetNumRegions(op)) {
        scope inner = *s;
        if (!kw_op_is(op, "scf.forall.in_parallel"))
            inner.floor = s->aliases->set_count;
        if (kw_op_is(op, KW_TASKS))
            inner.task_floor = inner.floor;
        visit_regions(inner, op);
    }
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        if (kw_is_tensor(mlirOperationGetResult(op, i)))
            visit_result(s, op, mlirOperationGetResult(op, i));
}

static void visit_block(scope s, MlirBlock block) {
    KW_EACH_OP (op, block) {
        for (intptr_t i = 0; s.task_floor && i < mlirOperationGetNumOperands(op); i++)
            if (kw_is_tensor(kw_operand(op, i)) &&
                set_of(&s, kw_operand(op, i))->birth < s.task_floor)
                set_of(&s, kw_operand(op, i))->escaped = true;
        kw_snapshot_before_write(s.aliases, s.shared, op);
        if (kw_op_is(op, KW_TENSOR_LOOPS))
            visit_loop(&s, op);
        else if (kw_op_is(op, BRANCHES))
            visit_branch(&s, op);
        else if (kw_op_is(op, "func.call"))
            visit_call(&s, op);
        else if (!visit_alias(&s, op))
            visit_plain(&s, op);
    }
}

kw_error *kw_insert_tensor_copies(kw_unit *unit) {
    analysis a = {{&unit->arena}, .symbols = mlirSymbolTableCreate(unit->module)};
    a.has_escapes = kw_contains(unit->module, KW_TASKS " " ESCAPES);
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_op_is(op, KW_FUNCTIONS) && kw_body(op).ptr)
            visit_function(&a, op);
    mlirSymbolTableDestroy(a.symbols);
    kw_map_destroy(&a.aliases.tensors);
    kw_map_destroy(&a.progress);
    return a.error;
}
