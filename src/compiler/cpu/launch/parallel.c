/* Parallel loops, the source's own or a plan's. One moves whole into a task, with one of its
 * dimensions narrowed to the task's tiles. Its body stays as it was written, and so does every bit
 * that it computes. */
#include "compiler/cpu/launch/parallel.h"

#include "compiler/cpu/cpu.h"
#include "compiler/cpu/launch/outline.h"
#include "compiler/graph/loops/region.h"
#include "compiler/ir/flow.h"
#include "compiler/ir/require.h"
#include "compiler/plan/band.h"

enum {
    UNKNOWN_TRIPS = 64,
    WHILE_TRIPS = 16,
    LAUNCH_OPERATIONS = 4 * KW_CYCLES_PER_WORKER,
    OPERATIONS_PER_CYCLE = 8, /* if LLVM vectorizes the body, as it may */
    ENOUGH_TRIPS = 8,
};

/* What is cheaper to make again than to pass, and tells LLVM more. */
#define REMADE "arith.constant index.constant memref.get_global"

/* The number of dimensions of a loop, whose operands begin with its lower bounds, its upper bounds
 * and its steps. */
static intptr_t rank_of(MlirOperation loop) {
    return kw_op_is(loop, "scf.for") ? 1 : mlirBlockGetNumArguments(kw_body(loop));
}

/* The bounds of inner loops are estimated from the middle round of each loop around them. */
typedef struct estimator {
    kw_builder *b;
    MlirOperation outer;
    kw_map samples; /* from a value inside `outer` to what it is in those rounds */
} estimator;

/* Null for a value that cannot be computed before `outer` begins. */
static MlirValue sample(estimator *e, MlirValue value) {
    MlirOperation op = kw_definer(value);
    if (!kw_is_inside(value, e->outer))
        return value;
    if (!kw_map_get(&e->samples, value.ptr) && kw_op_is(op, "arith.") && kw_is_speculable(op)) {
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            if (!sample(e, kw_operand(op, i)).ptr)
                return (MlirValue){0};
        kw_clone_with(e->b, op, &e->samples);
    }
    return (MlirValue){kw_map_get(&e->samples, value.ptr)};
}

/* Those rounds may never run, and a value in them may be poison. */
static kw_index freeze(kw_builder *b, kw_index x) {
    return kw_is_known(x)
               ? x
               : (kw_index){.value = kw_build_same(b, "llvm.freeze", KW_VALUES(x.value))};
}

static kw_index count_trips(estimator *e, MlirOperation loop, intptr_t dim) {
    kw_builder *b = e->b;
    MlirValue variable = mlirBlockGetArgument(kw_body(loop), dim);
    MlirType type = mlirValueGetType(variable);
    kw_index bounds[3];
    for (intptr_t i = 0; i < 3; i++) {
        MlirValue bound = sample(e, kw_operand(loop, i * rank_of(loop) + dim));
        if (!bound.ptr || kw_bits_of(type) != 64)
            return kw_known(UNKNOWN_TRIPS);
        bounds[i] = freeze(b, kw_index_from(b, bound));
    }
    kw_index span = kw_max(b, kw_subtract(b, bounds[1], bounds[0]), kw_known(0));
    kw_index middle = kw_add(b, bounds[0], kw_divide(b, span, kw_known(2)));
    kw_map_put(&e->samples, variable.ptr,
               (void *)(mlirTypeIsAIndex(type) ? kw_as_index : kw_value_of)(b, middle).ptr);
    return kw_divide_up(b, span, kw_max(b, bounds[2], kw_known(1)));
}

/* About how many operations `op` runs, as far as that can be told before `outer` begins. */
static kw_index count_operations(estimator *e, MlirOperation op) {
    kw_builder *b = e->b;
    kw_index trips = kw_known(kw_op_is(op, "scf.while") ? WHILE_TRIPS : 1),
             most = kw_known(INT32_MAX);
    for (intptr_t dim = 0; kw_op_is(op, "scf.for scf.parallel") && dim < rank_of(op); dim++)
        trips = kw_min(b, kw_multiply(b, trips, kw_min(b, count_trips(e, op, dim), most)), most);
    bool launches = kw_op_is(op, "func.call") && !kw_is_requirement(op);
    int64_t simple = launches ? LAUNCH_OPERATIONS : KW_MAX(kw_op_cost(op), 1);
    kw_index nested = kw_known(0);
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block) {
            kw_index count = count_operations(e, inner);
            simple += count.constant;
            nested = kw_is_known(count) ? nested : kw_add(b, nested, count);
        }
    kw_index total = kw_min(b, kw_add(b, nested, kw_known(simple)), most);
    return kw_min(b, kw_multiply(b, total, trips), most);
}

/* Why threads could change what the loop does, or cannot be given it; or NULL. */
static const char *find_obstacle(kw_unit *unit, MlirSymbolTable symbols, MlirOperation loop,
                                 const kw_op_list *body) {
    if (mlirOperationGetNumResults(loop))
        return "it reduces";
    KW_EACH (op, body) {
        if (kw_op_is(*op, "func.call") && !kw_is_requirement(*op)) {
            kw_span name = kw_string_attribute(*op, "callee");
            MlirOperation callee = kw_named_by(symbols, *op, "callee");
            if (!callee.ptr || !kw_attribute(callee, KW_BORROWS).ptr)
                return kw_arena_format(&unit->arena, "it calls @%.*s", KW_SPAN_ARGS(name));
        }
        if (!kw_op_is(*op, "arith. math. complex. index. ub. scf. cf. vector. memref. func.call "
                           "llvm.freeze llvm.intr.expect") ||
            kw_op_is(*op, "vector.print memref.atomic_rmw memref.generic_atomic_rmw"))
            return kw_arena_format(&unit->arena, "it holds %s", kw_op_name(*op));
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++) {
            MlirValue value = kw_operand(*op, i);
            if (!kw_is_inside(value, loop) && !kw_op_is(kw_definer(value), REMADE) &&
                !kw_can_reach_task(mlirValueGetType(value)))
                return "it uses a value of a type that cannot be passed to a thread";
        }
    }
    return NULL;
}

static MlirValue capture(kw_outline *outline, MlirValue value) {
    if (!kw_op_is(kw_definer(value), REMADE))
        return kw_to_task(outline, kw_to_launcher(outline, value));
    MlirOperation again = mlirOperationClone(kw_definer(value));
    kw_build_insert(&outline->task, again);
    return mlirOperationGetResult(again, 0);
}

static void narrow_to_tiles(kw_outline *outline, MlirOperation loop, intptr_t dim) {
    kw_builder *b = &outline->task;
    intptr_t rank = rank_of(loop);
    MlirValue lower = kw_operand(loop, dim);
    kw_index first = kw_index_from(b, lower),
             step = kw_index_from(b, kw_operand(loop, 2 * rank + dim));
    const kw_index tiles[] = {outline->begin, outline->end};
    for (intptr_t i = 0; i < 2; i++) {
        kw_index bound = kw_add(b, first, kw_multiply(b, tiles[i], step));
        mlirOperationSetOperand(loop, i * rank + dim, kw_as_index(b, bound));
    }
}

static void distribute(MlirSymbolTable symbols, MlirOperation loop, kw_op_list *users,
                       kw_index cycles) {
    kw_builder site = kw_build_after(loop);
    intptr_t dim = 0;
    estimator e = {&site, loop};
    kw_index trips = count_trips(&e, loop, 0);
    for (intptr_t next = 1; next < rank_of(loop) && kw_estimate_of(trips) < ENOUGH_TRIPS; next++) {
        kw_index more = count_trips(&e, loop, next);
        if (kw_estimate_of(more) > kw_estimate_of(trips)) {
            trips = more;
            dim = next;
        }
    }
    kw_map_destroy(&e.samples);

    kw_outline outline = kw_outline_begin(symbols, &site);
    kw_vec_push(users, loop);
    KW_EACH (op, users)
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(*op); i++)
            if (!kw_is_inside(kw_operand(*op, i), loop))
                mlirOperationSetOperand(*op, i, capture(&outline, kw_operand(*op, i)));
    narrow_to_tiles(&outline, loop, dim);
    mlirOperationRemoveFromParent(loop);
    kw_build_insert(&outline.task, loop);

    kw_index workers = kw_count_workers(&outline.launcher, kw_index_to_launcher(&outline, cycles));
    kw_outline_launch(&outline, kw_index_to_launcher(&outline, trips), workers);
    kw_outline_end(&outline);
}

static void schedule_loop(kw_unit *unit, MlirSymbolTable symbols, MlirOperation loop) {
    kw_builder b = kw_build_before(loop);
    estimator e = {&b, loop};
    bool planned = kw_attribute(loop, KW_PLANNED).ptr;
    int64_t least = planned ? kw_int_attribute(loop, KW_PLANNED) : KW_CYCLES_PER_WORKER,
            divisor = OPERATIONS_PER_CYCLE * least / KW_CYCLES_PER_WORKER;
    kw_index cycles = kw_divide(&b, count_operations(&e, loop), kw_known(divisor));
    kw_map_destroy(&e.samples);
    bool small = kw_is_known(cycles) && cycles.constant < 2 * KW_CYCLES_PER_WORKER;
    kw_op_list body = small ? (kw_op_list){0} : kw_collect(loop, NULL);
    const char *obstacle = small || planned ? NULL : find_obstacle(unit, symbols, loop, &body);
    if (!obstacle && !planned && kw_stops_at(unit, "plan"))
        kw_remark(unit, kw_op_location(loop), "this parallel loop runs on %s",
                  small ? "one thread: it is small" : "threads");
    if (obstacle)
        kw_remark(unit, kw_op_location(loop), "this parallel loop runs on one thread: %s",
                  obstacle);
    else if (!small)
        distribute(symbols, loop, &body, cycles);
    kw_vec_destroy(&body);
}

kw_error *kw_schedule_parallel_loops(kw_unit *unit) {
    MlirSymbolTable symbols = mlirSymbolTableCreate(unit->module);
    mlirContextGetOrLoadDialect(unit->context, kw_ref("llvm"));
    KW_EACH_UNDER (reduce, unit->module, "scf.reduce")
        KW_EACH_BLOCK (combiner, *reduce)
            kw_allow_any_order(combiner);
    KW_EACH_UNDER (loop, unit->module, "scf.parallel")
        if (kw_can_outline(unit->module, *loop) && !kw_enclosing(*loop, "scf.parallel omp.").ptr)
            schedule_loop(unit, symbols, *loop);
    mlirSymbolTableDestroy(symbols);
    return NULL;
}
