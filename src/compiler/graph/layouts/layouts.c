/* The layouts of a function's tensors. Frameworks put an image's channels before its rows, but
 * convolutions and pools fill their vectors best along the channels. So such an operation gives its
 * result with the channels last, and whatever follows keeps that order for as long as it can.
 *
 * One pass goes forwards, and builds a permuted twin beside each operation that it changes. A
 * transposition in the source only renames its operand's axes. A second pass erases the originals,
 * and transposes back the few tensors that something still wants in the source's order. */
#include "compiler/graph/graph.h"

#include "compiler/graph/generic.h"
#include "compiler/graph/layouts/permute.h"
#include "compiler/ir/map.h"
#include "compiler/weights/once.h"

enum {
    FEWEST_CHANNELS = 8, /* half of the widest vector */
    LONG_SUM = 256,      /* terms, beside which transposing a result costs little */
    LOOKAHEAD = 12,      /* operations, from one window to the next */
};

#define BOXES "tensor.pad tensor.concat tensor.extract_slice tensor.insert_slice"
#define RESHAPES "tensor.expand_shape tensor.collapse_shape"

typedef struct planner {
    kw_unit *unit;
    kw_map twins;       /* a kw_permuted for some of the source's tensors */
    kw_op_list changed; /* the operations that give those, in order */
} planner;

static const kw_permuted *twin_of(const planner *p, MlirValue tensor) {
    return kw_map_get(&p->twins, tensor.ptr);
}

static kw_permuted as_it_is(const planner *p, MlirValue tensor) {
    return twin_of(p, tensor) ? *twin_of(p, tensor)
                              : (kw_permuted){tensor, kw_source_order(tensor)};
}

static void note_twin(planner *p, MlirOperation op, intptr_t result, kw_permuted twin) {
    kw_map_put(&p->twins, mlirOperationGetResult(op, result).ptr,
               kw_arena_copy(&p->unit->arena, &twin, 1, sizeof twin));
    if (result == 0)
        kw_vec_push(&p->changed, op);
}

/* Whether kw_permute_linalg, kw_permute_box or kw_permute_reshape takes it. */
static bool can_permute(MlirOperation op) {
    if (!kw_op_is(op, BOXES " " RESHAPES))
        return kw_is_plain_linalg(op);
    if (kw_any_operand(op, kw_is_unusual_tensor) || kw_any_result(op, kw_is_unusual_tensor))
        return false;
    for (intptr_t i = 0; kw_op_is(op, "tensor.pad") && i < mlirBlockGetNumArguments(kw_body(op));)
        if (mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(op), i++)).ptr)
            return false;
    return kw_op_is(op, RESHAPES) ||
           kw_rank_of(kw_operand(op, 0)) == mlirShapedTypeGetRank(kw_result_type(op, 0));
}

static intptr_t first_output(MlirOperation op) {
    return mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op);
}

static kw_dims loops_along(MlirOperation op, intptr_t operand, int axis) {
    return kw_loops_in(mlirAffineMapGetResult(kw_indexing_map(op, operand), axis));
}

static int64_t size_along(MlirOperation op, intptr_t operand, int axis) {
    MlirType type = kw_operand_type(op, operand);
    return mlirShapedTypeIsDynamicDim(type, axis) ? kw_estimate_of(kw_dynamic())
                                                  : mlirShapedTypeGetDimSize(type, axis);
}

/* An operand's axes, with those along any of `loops` moved to the end. */
static kw_axis_order with_last(MlirOperation op, intptr_t operand, kw_dims loops) {
    kw_axis_order order = {0};
    for (int last = 0; last < 2; last++)
        for (int axis = 0; axis < kw_rank_of(kw_operand(op, operand)); axis++)
            if (((loops_along(op, operand, axis) & loops) != 0) == last)
                order.axes[order.rank++] = axis;
    return order;
}

/* A convolution or a pool, over an image whose channels come before its rows and columns. */
typedef struct window {
    kw_dims inputs, outputs; /* the loops along the channels of each */
    int64_t channels;        /* of the result's innermost */
    int64_t terms;
    bool multiplies, mixes; /* it is no pool; and it is not depthwise either */
} window;

/* The loops between an operand's batch and its first axis along any of `sliding`. */
static kw_dims channels_of(MlirOperation op, intptr_t operand, kw_dims sliding, int *last) {
    int rank = (int)kw_rank_of(kw_operand(op, operand)), first = 0;
    while (first < rank && !(loops_along(op, operand, first) & sliding))
        first++;
    kw_dims loops = 0;
    for (int axis = first > 1; axis < rank; axis++) {
        if (axis >= first && !(loops_along(op, operand, axis) & sliding))
            return 0;
        loops |= axis < first ? loops_along(op, operand, axis) : 0;
    }
    *last = first - 1;
    return first < rank ? loops : 0;
}

static bool match_window(MlirOperation op, window *w) {
    if (!kw_op_is(op, "linalg.") || mlirOperationGetNumResults(op) != 1 || !can_permute(op) ||
        first_output(op) < 2 || !mlirTypeIsAShaped(kw_operand_type(op, 0)) ||
        !mlirTypeIsAShaped(kw_operand_type(op, 1)))
        return false;
    kw_dims parallel = kw_loops_of(kw_indexing_map(op, first_output(op))), sliding = 0;
    for (int axis = 0; axis < kw_rank_of(kw_operand(op, 0)); axis++) {
        kw_dims loops = loops_along(op, 0, axis);
        sliding |= (loops & parallel) && (loops & ~parallel) ? loops : 0;
    }
    int last;
    *w = (window){channels_of(op, 0, sliding, &last), .terms = 1};
    if (!w->inputs || !(w->outputs = channels_of(op, first_output(op), sliding, &last)))
        return false;
    w->channels = size_along(op, first_output(op), last);
    w->multiplies = mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(op), 1)).ptr;
    w->mixes = w->inputs & ~parallel;
    for (int axis = 0; axis < kw_rank_of(kw_operand(op, 1)) && w->terms < LONG_SUM; axis++)
        w->terms *= loops_along(op, 1, axis) & ~parallel ? size_along(op, 1, axis) : 1;
    return true;
}

/* `budget` counts the operations that may still be looked at. */
static bool leads_to_window(MlirValue tensor, int *budget) {
    KW_EACH_USE (use, tensor) {
        MlirOperation user = mlirOpOperandGetOwner(use);
        window w;
        if (match_window(user, &w) ? w.channels >= FEWEST_CHANNELS
                                   : can_permute(user) && --*budget > 0 &&
                                         leads_to_window(mlirOperationGetResult(user, 0), budget))
            return true;
    }
    return false;
}

static bool gains_from_channels_last(const planner *p, MlirOperation op, const window *w) {
    if (w->channels < FEWEST_CHANNELS || twin_of(p, kw_operand(op, 0)))
        return w->channels >= FEWEST_CHANNELS;
    bool heavy =
        w->mixes && w->terms >= LONG_SUM &&
        kw_op_is(kw_definer(kw_look_through(kw_operand(op, 1), RESHAPES)), "arith.constant");
    return w->multiplies &&
           (heavy || leads_to_window(mlirOperationGetResult(op, 0), &(int){LOOKAHEAD}));
}

static kw_permuted in_order(planner *p, kw_builder *b, MlirValue tensor, kw_axis_order order);

static kw_permuted permute_box(planner *p, kw_builder *b, MlirOperation op, kw_axis_order order) {
    kw_value_list tensors = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
        if (mlirTypeIsAShaped(kw_operand_type(op, i)))
            kw_vec_push(&tensors, in_order(p, b, kw_operand(op, i), order).value);
    MlirValue result = kw_permute_box(b, op, (kw_values){tensors.items, tensors.count}, &order);
    kw_vec_destroy(&tensors);
    return (kw_permuted){result, order};
}

/* Takes the inputs as they are, and gives the results in `order`, or for NULL in the source's. */
static kw_permuted *operands_of(planner *p, kw_builder *b, MlirOperation op,
                                const kw_axis_order *order) {
    intptr_t count = mlirOperationGetNumOperands(op);
    kw_permuted *operands = kw_arena_alloc(&p->unit->arena, count, sizeof *operands);
    for (intptr_t i = 0; i < count; i++) {
        MlirValue operand = kw_operand(op, i);
        kw_axis_order wanted = order ? *order : kw_source_order(operand);
        operands[i] = i < first_output(op)          ? as_it_is(p, operand)
                      : kw_linalg_overwrites(op, i) ? kw_permute_empty(b, operand, wanted)
                                                    : in_order(p, b, operand, wanted);
    }
    return operands;
}

/* What a fill, broadcast or pad would give is made in that order, and not transposed afterwards. */
static kw_permuted in_order(planner *p, kw_builder *b, MlirValue tensor, kw_axis_order order) {
    MlirOperation op = kw_definer(tensor);
    if (twin_of(p, tensor) || kw_is_source_order(&order))
        return kw_permute_copy(b, as_it_is(p, tensor), order);
    if (kw_op_is(op, "tensor.empty"))
        return kw_permute_empty(b, tensor, order);
    if (kw_op_is(op, "tensor.pad") && can_permute(op))
        return permute_box(p, b, op, order);
    if (!kw_op_is(op, "linalg.fill linalg.broadcast") || !can_permute(op))
        return kw_permute_copy(b, as_it_is(p, tensor), order);
    MlirOperation twin = kw_permute_linalg(b, op, operands_of(p, b, op, &order));
    return (kw_permuted){mlirOperationGetResult(twin, 0), order};
}

static void permute_linalg(planner *p, kw_builder *b, MlirOperation op,
                           const kw_permuted *operands) {
    MlirOperation twin = kw_permute_linalg(b, op, operands);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        note_twin(
            p, op, i,
            (kw_permuted){mlirOperationGetResult(twin, i), operands[first_output(op) + i].order});
}

/* A filter that mixes channels is packed from any order, and a few channels are read from any. */
static void put_channels_last(planner *p, kw_builder *b, MlirOperation op, const window *w) {
    kw_axis_order order = with_last(op, first_output(op), w->outputs);
    kw_permuted *operands = operands_of(p, b, op, &order);
    kw_axis_order image = with_last(op, 0, w->inputs);
    if (!w->mixes || size_along(op, 0, image.axes[image.rank - 1]) >= FEWEST_CHANNELS)
        operands[0] = in_order(p, b, kw_operand(op, 0), image);
    if (w->multiplies && !w->mixes) {
        operands[1] = in_order(p, b, kw_operand(op, 1), with_last(op, 1, w->outputs));
        if (!twin_of(p, kw_operand(op, 1)) && !kw_is_source_order(&operands[1].order) &&
            kw_depends_only_on_constants(operands[1].value))
            operands[1].value = kw_compute_once(p->unit, operands[1].value);
    }
    permute_linalg(p, b, op, operands);
    if (kw_stops_at(p->unit, "plan"))
        kw_remark(p->unit, kw_op_location(op), "%s has its channels last", kw_op_name(op));
}

static const kw_permuted *permuted_operand(const planner *p, MlirOperation op, intptr_t operand) {
    const kw_permuted *twin = twin_of(p, kw_operand(op, operand));
    return twin && !kw_is_source_order(&twin->order) ? twin : NULL;
}

/* The result's axes in the order of the same loops in an operand, if that has them all. An axis of
 * size 1 that it lacks stays where it is. */
static bool follow_operand(MlirOperation op, intptr_t operand, const kw_axis_order *guide,
                           kw_axis_order *order) {
    intptr_t output = first_output(op);
    int sorted[KW_MAX_DIMS] = {0}, count = 0;
    *order = kw_source_order(kw_operand(op, output));
    kw_dims all = KW_DIM(order->rank) - 1, followed = 0;
    for (int i = 0; i < guide->rank; i++)
        KW_EACH_DIM (axis, all & ~followed)
            if (loops_along(op, operand, guide->axes[i]) & loops_along(op, output, axis))
                followed |= KW_DIM(sorted[count++] = axis);
    count = 0;
    KW_EACH_DIM (axis, all) {
        if (followed & KW_DIM(axis))
            order->axes[axis] = sorted[count++];
        else if (size_along(op, output, axis) != 1)
            return false;
    }
    return true;
}

/* A resize, say, reads its image with `tensor.extract`. */
static const kw_permuted *table_like_result(const planner *p, MlirOperation op) {
    KW_EACH_OP (step, kw_body(op))
        if (kw_op_is(step, "tensor.extract") && permuted_operand(p, step, 0) &&
            kw_rank_of(kw_operand(step, 0)) == mlirShapedTypeGetRank(kw_result_type(op, 0)))
            return permuted_operand(p, step, 0);
    return NULL;
}

static bool has_results_alike(MlirOperation op) {
    for (intptr_t i = first_output(op); i < mlirOperationGetNumOperands(op); i++)
        if (!mlirAffineMapEqual(kw_indexing_map(op, i), kw_indexing_map(op, first_output(op))))
            return false;
    return true;
}

static void follow_inputs(planner *p, kw_builder *b, MlirOperation op) {
    const kw_permuted *table = table_like_result(p, op);
    kw_axis_order order = table ? table->order : (kw_axis_order){0};
    bool touched = table, guided = table;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        const kw_permuted *twin = permuted_operand(p, op, i);
        if (!twin || (i >= first_output(op) && kw_linalg_overwrites(op, i)))
            continue;
        touched = true;
        guided = guided || follow_operand(op, i, &twin->order, &order);
    }
    if (touched)
        permute_linalg(p, b, op,
                       operands_of(p, b, op, guided && has_results_alike(op) ? &order : NULL));
}

static kw_permuted rename_axes(MlirOperation transpose, kw_permuted source) {
    MlirAttribute permutation = kw_attribute(transpose, "permutation");
    kw_permuted result = source;
    for (int axis = 0; axis < source.order.rank; axis++) {
        int from = (int)mlirDenseI64ArrayGetElement(permutation, axis);
        result.order.axes[kw_position_of(&source.order, from)] = axis;
    }
    return result;
}

static void visit(planner *p, MlirOperation op) {
    kw_builder b = kw_build_before(op);
    const kw_permuted *source = NULL;
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op) && !source; i++)
        source = permuted_operand(p, op, i);
    window w;
    if (match_window(op, &w) && gains_from_channels_last(p, op, &w)) {
        put_channels_last(p, &b, op, &w);
    } else if (!p->changed.count || !can_permute(op)) {
        return;
    } else if (kw_op_is(op, "linalg.transpose") && permuted_operand(p, op, 0)) {
        note_twin(p, op, 0, rename_axes(op, *source));
    } else if (kw_op_is(op, "linalg.")) {
        follow_inputs(p, &b, op);
    } else if (source) {
        note_twin(p, op, 0,
                  kw_op_is(op, BOXES) ? permute_box(p, &b, op, source->order)
                                      : kw_permute_reshape(&b, op, *source));
    }
}

/* Sends a question about one size, or one element, to the twin. */
static void redirect(MlirOperation user, const kw_permuted *twin) {
    int64_t axis;
    if (kw_op_is(user, "tensor.extract")) {
        MlirValue operands[KW_MAX_DIMS + 1] = {twin->value};
        for (int i = 0; i < twin->order.rank; i++)
            operands[i + 1] = kw_operand(user, twin->order.axes[i] + 1);
        mlirOperationSetOperands(user, twin->order.rank + 1, operands);
    } else if (kw_op_is(user, "tensor.dim") && kw_constant_int(kw_operand(user, 1), &axis) &&
               axis >= 0 && axis < twin->order.rank) {
        kw_builder b = kw_build_before(user);
        mlirOperationSetOperand(user, 0, twin->value);
        mlirOperationSetOperand(user, 1,
                                kw_build_index(&b, kw_position_of(&twin->order, (int)axis)));
    }
}

static void restore(MlirValue tensor, const kw_permuted *twin) {
    kw_op_list users = {0};
    KW_EACH_USE (use, tensor)
        kw_vec_push(&users, mlirOpOperandGetOwner(use));
    KW_EACH (user, &users)
        redirect(*user, twin);
    kw_vec_destroy(&users);
    if (!mlirValueGetFirstUse(tensor).ptr)
        return;
    kw_builder b = kw_build_before(kw_definer(tensor));
    MlirValue copy = kw_permute_copy(&b, *twin, kw_source_order(tensor)).value;
    mlirValueReplaceAllUsesOfWith(tensor,
                                  kw_convert(&b, "tensor.cast", mlirValueGetType(tensor), copy));
}

/* Erases the operation, and those that only made its operands and have been made again. */
static void erase(const planner *p, MlirOperation op) {
    kw_op_list sources = {0};
    kw_map seen = {0};
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue operand = kw_operand(op, i);
        if (!twin_of(p, operand) && kw_has_one_use(operand) && kw_map_add(&seen, operand.ptr) &&
            kw_op_is(kw_definer(operand), "linalg.fill linalg.broadcast tensor.pad") &&
            !kw_contains(kw_definer(operand), "func.call cf.assert"))
            kw_vec_push(&sources, kw_definer(operand));
    }
    mlirOperationDestroy(op);
    KW_EACH (source, &sources)
        mlirOperationDestroy(*source);
    kw_map_destroy(&seen);
    kw_vec_destroy(&sources);
}

kw_error *kw_choose_layouts(kw_unit *unit) {
    planner p = {unit};
    KW_EACH_UNDER (op, unit->module, "linalg. " BOXES " " RESHAPES)
        if (!kw_enclosing(*op, "linalg. tensor.").ptr)
            visit(&p, *op);
    while (p.changed.count) {
        MlirOperation op = p.changed.items[--p.changed.count];
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            restore(mlirOperationGetResult(op, i), twin_of(&p, mlirOperationGetResult(op, i)));
        erase(&p, op);
    }
    kw_vec_destroy(&p.changed);
    kw_map_destroy(&p.twins);
    return NULL;
}
