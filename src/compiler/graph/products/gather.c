/* Finding attention among operations on tensors, and giving it the form of attention.h. */
#include "compiler/graph/products/attention.h"

#include "compiler/graph/products/expression.h"
#include "compiler/graph/runs.h"
#include "compiler/ir/map.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

enum {
    LONGEST_CHAIN = 40,  /* operations from the one product to the other */
    CHEAP = 4,           /* instructions, in an operation that is done again rather than stored */
    FEWEST_QUERIES = 16, /* that fill enough of a vector; fewer have few scores to store */
    FEWEST_KEYS = 16,
};

typedef struct gatherer {
    kw_loop_space space;
    MlirOperation first; /* the product of queries and keys */
    kw_op_list chain;    /* it, and all that leads from it to the root */
    kw_map seen;
    bool has_exp;
    int q, k, d, e;
    int products, scores, result; /* expressions */
    int statistics[KW_MAX_STATISTICS], statistic_count;
} gatherer;

static bool is_in_chain(const gatherer *g, MlirOperation op) {
    KW_EACH (each, &g->chain)
        if (each->ptr == op.ptr)
            return true;
    return false;
}

/* Whether the tensor is computed from the first product, which is the first that this meets. */
static bool trace(gatherer *g, MlirValue tensor, int reach) {
    MlirOperation op = kw_definer(tensor);
    if (!op.ptr || !kw_map_add(&g->seen, op.ptr))
        return is_in_chain(g, op);
    bool linalg = kw_is_pure_linalg(op), found = false;
    if (reach == 0 || !(linalg || kw_is_transparent(op)) ||
        mlirOperationGetBlock(op).ptr != mlirOperationGetBlock(g->space.root).ptr)
        return false;
    if (linalg && kw_sums_products(op)) {
        found = !g->first.ptr;
        g->first = found ? op : g->first;
    } else {
        for (intptr_t i = 0; i < kw_count_inputs(op); i++)
            found |= trace(g, kw_operand(op, i), reach - 1);
    }
    if (found) {
        kw_vec_push(&g->chain, op);
        g->has_exp |= kw_contains(op, "math.exp");
    }
    return found;
}

/* Scores that something else reads must be stored after all. */
static bool is_private(const gatherer *g) {
    KW_EACH (op, &g->chain)
        for (intptr_t i = 0; i < mlirOperationGetNumResults(*op); i++)
            KW_EACH_USE (use, mlirOperationGetResult(*op, i)) {
                MlirOperation user = mlirOpOperandGetOwner(use);
                if (user.ptr != g->space.root.ptr && !is_in_chain(g, user) && !kw_asks_size(user))
                    return false;
            }
    return true;
}

static int convert(kw_loop_space *space, const char *cast, MlirType type, int number) {
    return number == KW_NONE || mlirTypeEqual(kw_expression_at(space, number)->type, type)
               ? number
               : kw_add_operation(space, cast, type, number, KW_NONE);
}

/* Halves are summed in f32, in which their products are exact. */
static int widen_term(kw_loop_space *space, int term, MlirType f32) {
    kw_expression product = *kw_expression_at(space, term);
    if (product.kind != KW_EXPRESSION_APPLY || strcmp(product.name, "arith.mulf") != 0)
        return convert(space, "arith.extf", f32, term);
    int lhs = convert(space, "arith.extf", f32, product.operands[0]);
    int rhs = convert(space, "arith.extf", f32, product.operands[1]);
    return kw_add_operation(space, "arith.mulf", f32, lhs, rhs);
}

static MlirValue start_of(MlirValue result) {
    MlirOperation op = kw_definer(result);
    return kw_operand(op, kw_count_inputs(op) + mlirOpResultGetResultNumber(result));
}

/* A sum is given in f32 if it is of halves. */
static int read_reduction(kw_loop_space *space, MlirValue result, const kw_position *loops,
                          int reduced, MlirAttribute start) {
    kw_expression e = {KW_EXPRESSION_REDUCE, kw_lane_type(result), .reduced = KW_DIM(reduced),
                       start, .operand_count = 1};
    e.operands[0] = kw_read_term(space, result, loops, &e.name);
    if (e.operands[0] == KW_NONE || !start.ptr ||
        !mlirTypeEqual(mlirAttributeGetType(start), e.type) ||
        !kw_is_listed(kw_span_of(e.name),
                      "arith.addf arith.maximumf arith.maxnumf arith.ori arith.andi"))
        return KW_NONE;
    if (kw_is_half(e.type) && strcmp(e.name, "arith.addf") == 0) {
        e.type = mlirF32TypeGet(mlirTypeGetContext(e.type));
        e.operands[0] = widen_term(space, e.operands[0], e.type);
        e.constant = mlirFloatAttrDoubleGet(mlirTypeGetContext(e.type), e.type,
                                            mlirFloatAttrGetValueDouble(start));
    }
    return kw_add_expression(space, e);
}

static bool is_zero(MlirAttribute constant) {
    return constant.ptr && mlirAttributeIsAFloat(constant) &&
           mlirFloatAttrGetValueDouble(constant) == 0;
}

/* A mask may come as what the first product adds to. */
static int read_products(gatherer *g, MlirValue tensor, const kw_position *at,
                         const kw_position *loops) {
    kw_loop_space *space = &g->space;
    MlirType type = kw_lane_type(tensor);
    MlirAttribute zero = mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type, 0);
    int sum = read_reduction(space, tensor, loops, g->d, zero);
    if (sum == KW_NONE || (g->products != KW_NONE && g->products != sum))
        return KW_NONE;
    g->products = sum;
    if (!is_zero(kw_filling_of(start_of(tensor)))) {
        MlirType wide = kw_expression_at(space, sum)->type;
        int start =
            convert(space, "arith.extf", wide, kw_read_element(space, start_of(tensor), at));
        sum = kw_add_operation(space, "arith.addf", wide, start, sum);
    }
    return convert(space, "arith.truncf", type, sum);
}

static bool depends_on(const kw_loop_space *space, int number, int other) {
    bool *needed = kw_alloc(space->expressions.count, sizeof *needed);
    kw_mark_expression(space, number, needed);
    bool depends = other != KW_NONE && needed[other];
    free(needed);
    return depends;
}

static int read_chained_reduction(gatherer *g, MlirValue tensor, const kw_position *at) {
    kw_loop_space *space = &g->space;
    kw_position loops;
    kw_dims open;
    bool first = kw_definer(tensor).ptr == g->first.ptr;
    if (!kw_result_loops(tensor, at, &loops, &open) || __builtin_popcount(open) != 1 ||
        first != ((kw_position_loops(at) & KW_DIM(g->k)) != 0))
        return KW_NONE;
    loops.axes[__builtin_ctz(open)] = (kw_loop_list){1, {first ? g->d : g->k}};
    if (first)
        return read_products(g, tensor, at, &loops);
    /* Its loop is as long as the keys' only if both run through the same products. */
    int statistic = read_reduction(space, tensor, &loops, g->k, kw_filling_of(start_of(tensor)));
    if (statistic == KW_NONE || !depends_on(space, statistic, g->products) ||
        !(kw_expression_at(space, kw_expression_at(space, statistic)->operands[0])->loops &
          KW_DIM(g->k)))
        return KW_NONE;
    return convert(space, "arith.truncf", kw_lane_type(tensor), statistic);
}

static bool is_scalar_or_filled(MlirValue value) {
    return !mlirTypeIsATensor(mlirValueGetType(value)) || kw_rank_of(value) == 0 ||
           kw_filling_of(value).ptr;
}

/* Moves and scalings cost nothing while an operand is packed, and a mask is as large as scores. */
static bool is_worth_repeating(const gatherer *g, MlirValue tensor, const kw_position *at) {
    MlirOperation op = kw_definer(tensor);
    if (!kw_is_transparent(op) || kw_element_cost(op) > CHEAP)
        return false;
    int inputs = 0;
    for (intptr_t i = 0; i < kw_count_inputs(op); i++)
        inputs += !is_scalar_or_filled(kw_operand(op, i));
    kw_dims loops = kw_position_loops(at);
    bool square = (loops & KW_DIM(g->k)) && !(loops & KW_DIM(g->d)) && kw_rank_of(tensor) > 1;
    return inputs <= 1 || (square && !(g->e != KW_NONE && (loops & KW_DIM(g->e))));
}

static int read_element(kw_loop_space *space, MlirValue tensor, const kw_position *at) {
    gatherer *g = (gatherer *)space;
    MlirOperation op = kw_definer(tensor);
    if (is_in_chain(g, op))
        return kw_is_transparent(op) ? kw_read_producer(space, tensor, at)
                                     : read_chained_reduction(g, tensor, at);
    int computed =
        is_worth_repeating(g, tensor, at) ? kw_read_producer(space, tensor, at) : KW_NONE;
    return computed != KW_NONE ? computed : kw_read_stored(space, tensor, at);
}

static int only_loop(kw_dims loops) {
    return __builtin_popcount(loops) == 1 ? __builtin_ctz(loops) : KW_NONE;
}

/* The loops of the keys, of the first product's terms, and of the values' columns. */
static bool find_loops(gatherer *g) {
    kw_loop_space *space = &g->space;
    MlirOperation root = space->root;
    kw_position at, loops;
    kw_dims open, weights = 0;
    if (!kw_result_loops(mlirOperationGetResult(g->first, 0), &(kw_position){0}, &loops, &open) ||
        only_loop(open) == KW_NONE ||
        !kw_operand_position(space, root, kw_count_inputs(root), &space->root_loops, &at))
        return false;
    kw_dims results = kw_position_loops(&at);
    for (intptr_t i = 0; i < kw_count_inputs(root); i++)
        if (is_in_chain(g, kw_definer(kw_operand(root, i))) &&
            kw_operand_position(space, root, i, &space->root_loops, &at))
            weights |= kw_position_loops(&at);
    g->k = only_loop(kw_position_loops(&space->root_loops) & ~results);
    g->e = only_loop(results & ~weights);
    g->d = kw_space_add_loop(space, g->first, only_loop(open));
    if (g->k == KW_NONE || g->e == KW_NONE || g->d == KW_NONE)
        return false;
    space->whole = KW_DIM(g->k) | KW_DIM(g->e) | KW_DIM(g->d);
    return true;
}

static bool may_reach(const kw_loop_space *space, int loop, int64_t size) {
    return space->loops[loop].size >= size || mlirShapedTypeIsDynamicSize(space->loops[loop].size);
}

/* The two factors of a sum of products. The second is the one that changes along `loop`. */
static bool split_factors(const kw_loop_space *space, int sum, int loop, kw_dims *factors) {
    const kw_expression *term = kw_expression_at(space, kw_expression_at(space, sum)->operands[0]);
    if (term->kind != KW_EXPRESSION_APPLY || strcmp(term->name, "arith.mulf") != 0)
        return false;
    bool swapped = kw_expression_at(space, term->operands[0])->loops & KW_DIM(loop);
    for (int i = 0; i < 2; i++)
        factors[i] = kw_expression_at(space, term->operands[i ^ swapped])->loops;
    return !(factors[0] & KW_DIM(loop));
}

static bool is_maximum(const kw_loop_space *space, int reduction) {
    return kw_is_listed(kw_span_of(kw_expression_at(space, reduction)->name),
                        "arith.maximumf arith.maxnumf");
}

/* Names the parts of what has been read. */
static bool find_parts(gatherer *g) {
    const kw_loop_space *space = &g->space;
    kw_dims first[2], second[2];
    if (g->result == KW_NONE || g->products == KW_NONE || !kw_can_write(space, g->result) ||
        !kw_can_write(space, g->products) || !split_factors(space, g->products, g->k, first) ||
        !split_factors(space, g->result, g->e, second))
        return false;
    for (int i = 0; i < g->result; i++) {
        if (!kw_expression_at(space, i)->reduced || i == g->products ||
            !depends_on(space, g->result, i))
            continue;
        if (g->statistic_count == KW_MAX_STATISTICS)
            return false;
        g->statistics[g->statistic_count++] = i;
    }
    /* Whether a row is fully masked may have been read first. */
    if (g->statistic_count > 1 && !depends_on(space, g->statistics[1], g->statistics[0])) {
        int other = g->statistics[0];
        g->statistics[0] = g->statistics[is_maximum(space, other) ? 0 : 1];
        g->statistics[is_maximum(space, other) ? 0 : 1] = other;
    }
    g->q = KW_NONE;
    kw_loop_list all = kw_flatten_position(&space->root_loops);
    KW_EACH (loop, &all)
        if ((first[0] & ~first[1] & ~second[1] & KW_DIM(*loop)) &&
            may_reach(space, *loop, FEWEST_QUERIES) &&
            (g->q == KW_NONE || may_reach(space, *loop, space->loops[g->q].size)))
            g->q = *loop;
    if (g->statistic_count < 2 || g->q == KW_NONE || !may_reach(space, g->k, FEWEST_KEYS))
        return false;
    g->scores = kw_expression_at(space, g->statistics[0])->operands[0];
    return is_maximum(space, g->statistics[0]);
}

/* The one operation that reads a tensor, or null. */
static MlirOperation only_reader(MlirValue tensor) {
    MlirOperation reader = {0};
    KW_EACH_USE (use, tensor) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        if (kw_asks_size(user))
            continue;
        if (reader.ptr || mlirOpOperandGetOperandNumber(use) != 0)
            return (MlirOperation){0};
        reader = user;
    }
    return reader;
}

/* Whether `op` only puts the axes of its input in another order, and where `at` then is. */
static bool cross_transpose(MlirOperation op, const kw_position *at, kw_position *after) {
    if (!kw_is_pure_linalg(op) || mlirOperationGetNumOperands(op) != 2 ||
        !mlirAffineMapIsPermutation(kw_indexing_map(op, 0)) ||
        !mlirAffineMapIsPermutation(kw_indexing_map(op, 1)) ||
        kw_operand(mlirBlockGetTerminator(kw_body(op)), 0).ptr !=
            mlirBlockGetArgument(kw_body(op), 0).ptr)
        return false;
    kw_position loops = {0};
    for (intptr_t axis = 0; axis < kw_rank_of(kw_operand(op, 0)); axis++)
        loops.axes[mlirAffineDimExprGetPosition(
            mlirAffineMapGetResult(kw_indexing_map(op, 0), axis))] = at->axes[axis];
    return kw_operand_position(NULL, op, 1, &loops, after);
}

/* Heads are mostly transposed afterwards, and can as well be stored so. Gives what is replaced. */
static MlirValue place_result(gatherer *g, kw_result_layout *to) {
    kw_loop_space *space = &g->space;
    MlirValue result = mlirOperationGetResult(space->root, 0), next = result;
    kw_operand_position(space, space->root, kw_count_inputs(space->root), &space->root_loops,
                        &to->at);
    kw_position at = to->at, after;
    space->whole = KW_ALL_DIMS;
    for (MlirOperation op; (op = only_reader(next)).ptr && kw_is_transparent(op); at = after) {
        if (kw_op_is(op, "tensor.concat") ||
            !(kw_op_is(op, "tensor.") ? kw_cross_reshape(space, op, false, &at, &after)
                                      : cross_transpose(op, &at, &after)))
            break;
        next = mlirOperationGetResult(op, 0);
        if (kw_op_is(op, "linalg.") && kw_read_stored(space, next, &after) != KW_NONE) {
            result = next;
            to->at = after;
        }
    }
    to->rank = kw_rank_of(result);
    return result;
}

/* Marks an operation of the run, and the fill that it starts from. */
static MlirValue add_to_run(MlirOperation op, MlirAttribute mark) {
    MlirOperation fill = kw_definer(start_of(mlirOperationGetResult(op, 0)));
    kw_set_attribute(op, KW_OWN_RUN, mark);
    if (kw_op_is(fill, "linalg.fill"))
        kw_set_attribute(fill, KW_OWN_RUN, mark);
    return mlirOperationGetResult(op, 0);
}

/* Computes an expression along the first `rank` loops, and makes it an element of the result. */
static void store(kw_builder *b, kw_loop_space *space, int number, const kw_loop_list *order,
                  int rank, MlirAttribute mark) {
    kw_result_layout to = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        to.at.axes[axis] = (kw_loop_list){1, {order->items[axis]}};
    MlirValue tensor =
        add_to_run(kw_write_expression(b, space, number, order, &to, (MlirValue){0}), mark);
    kw_expression *e = kw_expression_at(space, number);
    *e = (kw_expression){KW_EXPRESSION_ELEMENT, e->type, e->loops, .value = tensor, to.at};
}

static void rewrite(gatherer *g, MlirAttribute mark) {
    kw_loop_space *space = &g->space;
    kw_loop_list all = kw_flatten_position(&space->root_loops), order = {0};
    KW_EACH (loop, &all)
        if (*loop != g->q && *loop != g->k && *loop != g->e)
            order.items[order.count++] = *loop;
    int rows = order.count + 1;
    kw_loop_list inner = {4, {g->q, g->k, g->d, g->e}};
    KW_EACH (loop, &inner)
        order.items[order.count++] = *loop;

    kw_result_layout to;
    MlirValue old = place_result(g, &to);
    kw_builder b = kw_build_before(space->root);
    b.location = mlirOperationGetLocation(g->first);
    store(&b, space, g->products, &order, rows + 1, mark);
    b.location = mlirOperationGetLocation(space->root);
    store(&b, space, g->scores, &order, rows + 1, mark);
    for (int i = 0; i < g->statistic_count; i++)
        store(&b, space, g->statistics[i], &order, rows, mark);
    MlirValue result =
        add_to_run(kw_write_expression(&b, space, g->result, &order, &to, (MlirValue){0}), mark);
    if (kw_is_half(kw_lane_type(old))) {
        kw_position at = {0};
        for (intptr_t axis = 0, next = 0; axis < to.rank; axis++) {
            next += !to.at.axes[axis].count;
            KW_EACH (loop, &to.at.axes[axis])
                at.axes[next++] = (kw_loop_list){1, {*loop}};
        }
        int rounded =
            convert(space, "arith.truncf", kw_lane_type(old), kw_read_stored(space, result, &at));
        result = mlirOperationGetResult(
            kw_write_expression(&b, space, rounded, &order, &to, (MlirValue){0}), 0);
    }
    kw_replace_placed(&b, space, old, result, &to);
}

static bool read_all(gatherer *g) {
    kw_loop_space *space = &g->space;
    MlirValue result = mlirOperationGetResult(space->root, 0);
    do {
        kw_space_restart(space);
        g->products = KW_NONE;
        kw_position loops = space->root_loops;
        g->result = read_reduction(space, result, &loops, g->k, kw_filling_of(start_of(result)));
    } while (space->stale);
    return find_parts(g) && kw_can_place_root(space);
}

bool kw_gather_attention(MlirOperation product, int number) {
    gatherer g = {0};
    bool found = kw_space_create(product, read_element, &g.space) &&
                 is_zero(kw_filling_of(start_of(mlirOperationGetResult(product, 0))));
    for (intptr_t i = 0; found && i < kw_count_inputs(product) && !g.has_exp; i++) {
        kw_map_destroy(&g.seen);
        g.first = (MlirOperation){0};
        g.chain.count = 0;
        trace(&g, kw_operand(product, i), LONGEST_CHAIN);
    }
    found = found && g.has_exp && is_private(&g) && find_loops(&g) && read_all(&g);
    if (found)
        rewrite(&g, mlirIntegerAttrGet(mlirIndexTypeGet(mlirOperationGetContext(product)), number));
    kw_space_destroy(&g.space);
    kw_vec_destroy(&g.chain);
    kw_map_destroy(&g.seen);
    return found;
}
