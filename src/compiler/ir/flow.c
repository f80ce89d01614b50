#include "compiler/ir/flow.h"

#include "bridge/mlir.h"

#define ALLOCATIONS "memref.alloc memref.alloca"
#define CALLS "func.call async.call"
#define COUNTED_LOOPS "scf.for affine.for"
#define BRANCHES "scf.if scf.index_switch scf.execute_region affine.if memref.alloca_scope"

typedef struct node {
    MlirOperation function;
    kw_op_list calls;
} node;

/* MLIR keeps one copy of each string, so a name's address serves as its key. */
static node *node_named(const kw_call_graph *graph, MlirOperation op, const char *attribute) {
    return kw_map_get(&graph->functions, kw_string_attribute(op, attribute).data);
}

kw_call_graph kw_call_graph_of(MlirOperation module) {
    kw_call_graph graph = {0};
    KW_EACH_OP (op, kw_body(module)) {
        if (kw_op_is(op, "func.func async.func") && kw_body(op).ptr) {
            node *added = kw_alloc(1, sizeof *added);
            added->function = op;
            kw_map_put(&graph.functions, kw_string_attribute(op, "sym_name").data, added);
        }
    }
    kw_op_list calls = kw_collect(module, CALLS);
    KW_EACH (call, &calls) {
        node *callee = node_named(&graph, *call, "callee");
        if (callee)
            kw_vec_push(&callee->calls, *call);
    }
    kw_vec_destroy(&calls);
    return graph;
}

MlirOperation kw_callee(const kw_call_graph *graph, MlirOperation call) {
    const node *callee = node_named(graph, call, "callee");
    return callee ? callee->function : (MlirOperation){0};
}

const kw_op_list *kw_callers(const kw_call_graph *graph, MlirOperation function) {
    static const kw_op_list none;
    const node *own = node_named(graph, function, "sym_name");
    return own ? &own->calls : &none;
}

static bool calls_runtime(MlirOperation op) {
    kw_span name = kw_string_attribute(op, "callee");
    return kw_span_starts_with(name, "printMemref") || kw_span_starts_with(name, "kw_rt_") ||
           kw_span_is(name, "kw_require");
}

bool kw_is_foreign_call(const kw_call_graph *graph, MlirOperation op) {
    return kw_op_is(op, "func.call_indirect") ||
           (kw_op_is(op, CALLS) && !kw_callee(graph, op).ptr && !calls_runtime(op));
}

bool kw_is_view(MlirOperation op) {
    return kw_op_is(op, "memref.subview memref.cast memref.expand_shape memref.collapse_shape "
                        "memref.reinterpret_cast memref.reshape memref.transpose "
                        "memref.assume_alignment memref.extract_strided_metadata");
}

MlirValue kw_view_root(MlirValue value) {
    while (kw_is_view(kw_definer(value)))
        value = kw_operand(kw_definer(value), 0);
    return value;
}

bool kw_is_argument(MlirValue value) {
    return !kw_definer(value).ptr && kw_op_is(kw_owner(value), "func.func") &&
           !mlirBlockGetNumPredecessors(mlirBlockArgumentGetOwner(value));
}

bool kw_is_same_buffer(MlirValue x, MlirValue y) {
    MlirOperation one = kw_definer(x), other = kw_definer(y);
    return mlirValueEqual(x, y) ||
           (kw_op_is(one, "memref.get_global") && kw_op_is(other, "memref.get_global") &&
            mlirAttributeEqual(kw_attribute(one, "name"), kw_attribute(other, "name")));
}

bool kw_may_overlap(MlirValue x, MlirValue y) {
    static const char known[] = ALLOCATIONS " memref.get_global";
    MlirOperation one = kw_definer(x), other = kw_definer(y);
    if (kw_op_is(one, known) && kw_op_is(other, known))
        return kw_is_same_buffer(x, y);
    return !(kw_op_is(one, ALLOCATIONS) && kw_is_argument(y)) &&
           !(kw_op_is(other, ALLOCATIONS) && kw_is_argument(x));
}

bool kw_takes_address(MlirOperation op) {
    if (!kw_op_is(op, "memref.extract_aligned_pointer_as_index"))
        return kw_op_is(op, "ptr. builtin.unrealized_conversion_cast");
    KW_EACH_USE (use, mlirOperationGetResult(op, 0)) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (!kw_op_is(user, "arith.cmpi") && !(kw_op_is(user, "func.call") && calls_runtime(user)))
            return true;
    }
    return false;
}

static MlirBlock block_of(MlirOperation op, intptr_t region) {
    return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

/* An operation's forwarded operands come last, and so do the values that receive them. So places
 * are counted from the end. */
static void add_argument(kw_value_list *receivers, MlirBlock block, intptr_t from_end) {
    kw_vec_push(receivers, mlirBlockGetArgument(block, mlirBlockGetNumArguments(block) - from_end));
}

static void add_result(kw_value_list *receivers, MlirOperation op, intptr_t from_end) {
    kw_vec_push(receivers, mlirOperationGetResult(op, mlirOperationGetNumResults(op) - from_end));
}

static void add_successor_argument(kw_value_list *receivers, MlirOperation branch,
                                   intptr_t from_end) {
    for (intptr_t i = mlirOperationGetNumSuccessors(branch) - 1;; i--) {
        MlirBlock successor = mlirOperationGetSuccessor(branch, i);
        if (from_end <= mlirBlockGetNumArguments(successor)) {
            add_argument(receivers, successor, from_end);
            return;
        }
        from_end -= mlirBlockGetNumArguments(successor);
    }
}

static bool find_yield_receivers(const kw_call_graph *graph, MlirOperation yield, intptr_t from_end,
                                 kw_value_list *receivers) {
    MlirOperation parent = mlirOperationGetParentOperation(yield);
    if (kw_op_is(yield, "func.return async.return")) {
        KW_EACH (call, kw_callers(graph, parent))
            add_result(receivers, *call, from_end);
    } else if (kw_op_is(yield, "scf.condition")) {
        add_argument(receivers, block_of(parent, 1), from_end);
        add_result(receivers, parent, from_end);
    } else if (kw_op_is(parent, "scf.while")) {
        add_argument(receivers, kw_body(parent), from_end);
    } else if (kw_op_is(parent, COUNTED_LOOPS)) {
        add_argument(receivers, kw_body(parent), from_end);
        add_result(receivers, parent, from_end);
    } else if (kw_op_is(parent, BRANCHES " async.execute")) {
        add_result(receivers, parent, from_end);
    } else {
        return false;
    }
    return true;
}

bool kw_find_receivers(const kw_call_graph *graph, MlirOperation op, intptr_t operand,
                       kw_value_list *receivers) {
    intptr_t from_end = mlirOperationGetNumOperands(op) - operand;
    if (kw_op_is(op, "cf.br cf.cond_br cf.switch")) {
        add_successor_argument(receivers, op, from_end);
    } else if (kw_is_terminator(op)) {
        return find_yield_receivers(graph, op, from_end, receivers);
    } else if (kw_op_is(op, COUNTED_LOOPS)) {
        add_argument(receivers, kw_body(op), from_end);
        add_result(receivers, op, from_end);
    } else if (kw_op_is(op, "scf.while async.execute")) {
        add_argument(receivers, kw_body(op), from_end);
    } else if (kw_op_is(op, "async.await")) {
        add_result(receivers, op, from_end);
    } else if (kw_op_is(op, "async.call") && kw_callee(graph, op).ptr) {
        add_argument(receivers, kw_body(kw_callee(graph, op)), from_end);
    } else {
        return false;
    }
    return true;
}

typedef struct search {
    const kw_call_graph *graph;
    kw_flow flow;
    kw_map seen;
    kw_value_list receivers;
} search;

static void reach(search *s, MlirValue alias) {
    if (kw_map_add(&s->seen, alias.ptr))
        kw_vec_push(&s->flow.aliases, alias);
}

/* For an operation that is not known to be a view, but may be. */
static void reach_results(search *s, MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        if (kw_is_memref(kw_result_type(op, i))) {
            reach(s, mlirOperationGetResult(op, i));
            s->flow.rebased = true;
        }
    }
}

/* For control flow of an unknown kind, which can hand a value only to those of its type. */
static void reach_arguments(search *s, MlirOperation op, MlirType type) {
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++) {
        MlirBlock entry = block_of(op, i);
        for (intptr_t j = 0; entry.ptr && j < mlirBlockGetNumArguments(entry); j++) {
            if (mlirTypeEqual(mlirValueGetType(mlirBlockGetArgument(entry, j)), type)) {
                reach(s, mlirBlockGetArgument(entry, j));
                s->flow.lost = true;
            }
        }
    }
}

static void follow_call(search *s, MlirOperation call, intptr_t position) {
    MlirOperation callee = kw_callee(s->graph, call);
    if (kw_is_foreign_call(s->graph, call)) {
        s->flow.written = true;
        s->flow.lost |= kw_op_is(call, "async.call");
        reach_results(s, call);
    } else if (callee.ptr && kw_attribute(callee, KW_BORROWS).ptr) {
        s->flow.written = true;
    } else if (callee.ptr) {
        reach(s, mlirBlockGetArgument(kw_body(callee), position));
    }
}

/* Appends what a use of an address makes of it. False if that cannot be told. */
static bool find_derived_addresses(const kw_call_graph *graph, MlirOpOperand use,
                                   kw_value_list *derived) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    intptr_t position = mlirOpOperandGetOperandNumber(use);
    MlirOperation callee =
        kw_op_is(user, "func.call") ? kw_callee(graph, user) : (MlirOperation){0};
    if (callee.ptr) {
        kw_vec_push(derived, mlirBlockGetArgument(kw_body(callee), position));
    } else if (kw_op_is(user, "arith. index. llvm.inttoptr llvm.ptrtoint llvm.getelementptr "
                              "func.call")) {
        for (intptr_t i = 0; i < mlirOperationGetNumResults(user); i++)
            kw_vec_push(derived, mlirOperationGetResult(user, i));
    } else if (kw_op_is(user, "llvm.store llvm.atomicrmw")) {
        return position == kw_op_is(user, "llvm.store");
    } else if (!kw_op_is(user, "llvm.load llvm.icmp llvm.intr.memcpy llvm.intr.memmove "
                               "llvm.intr.memset llvm.intr.prefetch")) {
        bool is_bound =
            kw_op_is(user, COUNTED_LOOPS) &&
            position < mlirOperationGetNumOperands(user) - mlirOperationGetNumResults(user);
        return kw_op_is(user, "func.return scf.yield affine.yield scf.while " COUNTED_LOOPS) &&
               !is_bound && kw_find_receivers(graph, user, position, derived);
    }
    return true;
}

/* Whether the address that `taker` gives, or one made from it, may be used after its block. Code
 * that is out of sight only borrows it. */
static bool may_outlive_block(const kw_call_graph *graph, MlirOperation taker) {
    MlirBlock block = mlirOperationGetBlock(taker);
    MlirOperation function = kw_enclosing(taker, KW_FUNCTIONS);
    kw_value_list addresses = kw_defined_values(taker);
    kw_map seen = {0};
    bool outlives = !addresses.count;
    for (size_t i = 0; i < addresses.count && !outlives; i++) {
        if (!kw_map_add(&seen, addresses.items[i].ptr))
            continue;
        KW_EACH_USE (use, addresses.items[i]) {
            MlirOperation user = mlirOpOperandGetOwner(use), step = kw_ancestor_in(user, block);
            bool is_in_callee = kw_enclosing(user, KW_FUNCTIONS).ptr != function.ptr;
            outlives |= !(is_in_callee || (step.ptr && !kw_is_terminator(step))) ||
                        kw_enclosing(user, KW_TASKS).ptr ||
                        !find_derived_addresses(graph, use, &addresses);
        }
    }
    kw_vec_destroy(&addresses);
    kw_map_destroy(&seen);
    return outlives;
}

static void follow_other_use(search *s, MlirValue value, MlirOperation op, intptr_t position) {
    kw_flow *flow = &s->flow;
    if (kw_op_is(op, CALLS " func.call_indirect")) {
        follow_call(s, op, position);
    } else if (kw_op_is(op, "memref.dealloc memref.realloc bufferization.dealloc gpu.dealloc")) {
        flow->freed = true;
    } else if (kw_takes_address(op)) {
        flow->written = true;
        flow->addressed |= may_outlive_block(s->graph, op);
        reach_results(s, op);
    } else if (position == 0 && kw_op_is(op, "memref.store affine.store")) {
        flow->stored = flow->written = true;
    } else if (kw_op_is(op, "bufferization.to_tensor")) {
        flow->written |= kw_attribute(op, "writable").ptr != NULL;
        KW_EACH_USE (use, mlirOperationGetResult(op, 0))
            if (kw_op_is(mlirOpOperandGetOwner(use), "bufferization.to_buffer"))
                reach_results(s, mlirOpOperandGetOwner(use));
    } else if (kw_op_is(op, "async.") || kw_is_terminator(op)) {
        flow->lost = flow->written = true;
        reach_results(s, mlirOperationGetParentOperation(op));
    } else if (kw_is_view(op) || kw_op_is(op, "arith.select")) {
        if (position == 0 || kw_op_is(op, "arith.select"))
            reach(s, mlirOperationGetResult(op, 0));
    } else if (kw_op_is(op, "memref.view")) {
        flow->shifted = true;
        reach(s, mlirOperationGetResult(op, 0));
    } else if (!kw_op_is(op, "memref.load affine.load bufferization.clone")) {
        flow->written |= kw_bridge_may_write(op, value);
        reach_arguments(s, op, mlirValueGetType(value));
        reach_results(s, op);
    }
}

static void follow_use(search *s, MlirValue value, MlirOpOperand use) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    intptr_t position = mlirOpOperandGetOperandNumber(use);
    kw_flow *flow = &s->flow;
    kw_vec_push(&flow->uses, use);
    /* The fields of an unranked one are on the stack of the task that yields it. */
    flow->lost |= kw_op_is(op, "async.yield async.return") &&
                  mlirTypeIsAUnrankedMemRef(mlirValueGetType(value));

    s->receivers.count = 0;
    if (!kw_find_receivers(s->graph, op, position, &s->receivers)) {
        follow_other_use(s, value, op, position);
        return;
    }
    flow->forwarded = true;
    flow->lost |= kw_enclosing(op, "gpu.launch").ptr != NULL;
    KW_EACH (receiver, &s->receivers)
        reach(s, *receiver);
}

kw_flow kw_follow(const kw_call_graph *graph, MlirValue buffer) {
    search s = {graph};
    reach(&s, buffer);
    for (size_t i = 0; i < s.flow.aliases.count; i++) {
        MlirValue value = s.flow.aliases.items[i];
        KW_EACH_USE (use, value)
            follow_use(&s, value, use);
    }
    kw_map_destroy(&s.seen);
    kw_vec_destroy(&s.receivers);
    return s.flow;
}

void kw_flow_destroy(kw_flow *flow) {
    kw_vec_destroy(&flow->aliases);
    kw_vec_destroy(&flow->uses);
}
