/* Writing expressions as linalg. */
#include "compiler/graph/products/expression.h"

#include "compiler/graph/generic.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

enum { MOST_INPUTS = 24, MOST_STEPS = 96 };

static MlirValue size_of(kw_builder *b, MlirValue tensor, intptr_t axis);

static MlirValue size_after_reshape(kw_builder *b, MlirOperation reshape, intptr_t axis) {
    if (kw_op_is(reshape, "tensor.expand_shape")) {
        kw_arena arena = {0};
        MlirValue size =
            kw_build_mixed(b, &arena, reshape, "static_output_shape", &(intptr_t){1})[axis];
        kw_arena_destroy(&arena);
        return size;
    }
    MlirAttribute group = mlirArrayAttrGetElement(kw_attribute(reshape, "reassociation"), axis);
    MlirValue size = kw_build_index(b, 1);
    for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(group); i++) {
        int64_t piece = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(group, i));
        size = kw_apply(b, "arith.muli", size, size_of(b, kw_operand(reshape, 0), piece));
    }
    return size;
}

/* Asking a tensor itself would keep it from being erased. */
static MlirValue size_of(kw_builder *b, MlirValue tensor, intptr_t axis) {
    MlirOperation op = kw_definer(tensor);
    MlirType type = mlirValueGetType(tensor);
    if (!mlirShapedTypeHasRank(type) || mlirShapedTypeIsStaticDim(type, axis))
        return kw_build_dim(b, tensor, axis);
    if (kw_op_is(op, "tensor.expand_shape tensor.collapse_shape"))
        return size_after_reshape(b, op, axis);
    if (kw_op_is(op, "tensor.cast"))
        return size_of(b, kw_operand(op, 0), axis);
    if (kw_is_pure_linalg(op))
        return size_of(b, kw_operand(op, kw_count_inputs(op) + mlirOpResultGetResultNumber(tensor)),
                       axis);
    if (!kw_op_is(op, "tensor.empty"))
        return kw_build_dim(b, tensor, axis);
    intptr_t operand = 0;
    while (axis-- > 0)
        operand += mlirShapedTypeIsDynamicDim(type, axis);
    return kw_operand(op, operand);
}

/* A tensor with an axis for each loop of a placement, and one of size 1 where that has none. */
typedef struct expansion {
    intptr_t rank;
    int loops[KW_MAX_DIMS];
    int64_t sizes[KW_MAX_DIMS];
    MlirType type, joined; /* the latter has the placement's own axes */
    MlirAttribute groups;
} expansion;

static expansion expansion_of(const kw_loop_space *space, MlirType element,
                              const kw_result_layout *of) {
    MlirContext context = mlirTypeGetContext(element);
    expansion e = {0};
    int64_t joined[KW_MAX_DIMS];
    MlirAttribute groups[KW_MAX_DIMS], members[KW_MAX_DIMS];
    for (intptr_t axis = 0; axis < of->rank; axis++) {
        const kw_loop_list *list = &of->at.axes[axis];
        int count = KW_MAX(list->count, 1);
        for (int i = 0; i < count; i++, e.rank++) {
            members[i] = mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), e.rank);
            e.loops[e.rank] = list->count ? list->items[i] : KW_NONE;
            e.sizes[e.rank] = list->count ? space->loops[list->items[i]].size : 1;
        }
        groups[axis] = mlirArrayAttrGet(context, count, members);
        joined[axis] = kw_list_size(space, list);
    }
    e.type = mlirRankedTensorTypeGet(e.rank, e.sizes, element, (MlirAttribute){0});
    e.joined = mlirRankedTensorTypeGet(of->rank, joined, element, (MlirAttribute){0});
    e.groups = mlirArrayAttrGet(context, of->rank, groups);
    return e;
}

static size_t list_dynamic_sizes(kw_builder *b, const kw_loop_space *space, const expansion *e,
                                 MlirValue *sizes) {
    size_t count = 0;
    for (intptr_t axis = 0; axis < e->rank; axis++) {
        if (!mlirShapedTypeIsDynamicSize(e->sizes[axis]))
            continue;
        const struct kw_space_loop *loop = &space->loops[e->loops[axis]];
        sizes[count++] =
            kw_with_number(b, "arith.divui", size_of(b, loop->tensor, loop->axis), loop->divisor);
    }
    return count;
}

static MlirValue expand(kw_builder *b, const kw_loop_space *space, MlirValue tensor,
                        const expansion *e) {
    if (e->rank == kw_rank_of(tensor))
        return tensor;
    MlirValue operands[1 + KW_MAX_DIMS] = {kw_convert(b, "tensor.cast", e->joined, tensor)};
    size_t count = 1 + list_dynamic_sizes(b, space, e, operands + 1);
    return KW_BUILD_VALUE(
        b, "tensor.expand_shape", {operands, count}, {&e->type, 1},
        {{"reassociation", e->groups},
         {"static_output_shape", mlirDenseI64ArrayGet(b->context, e->rank, e->sizes)}});
}

static bool *needed_by(const kw_loop_space *space, int number) {
    bool *needed = kw_alloc(space->expressions.count, sizeof *needed);
    kw_mark_expression(space, number, needed);
    return needed;
}

/* Other reductions are taken to have been written by then. */
bool kw_can_write(const kw_loop_space *space, int number) {
    bool *needed = needed_by(space, number);
    int inputs = 0, steps = 0;
    kw_dims read = 0;
    KW_EACH (e, &space->expressions) {
        if (!needed[e - space->expressions.items])
            continue;
        inputs += e->kind == KW_EXPRESSION_ELEMENT || e->kind == KW_EXPRESSION_REDUCE;
        read |= e->kind == KW_EXPRESSION_ELEMENT ? e->loops : 0;
        steps += e->kind == KW_EXPRESSION_INDEX ? 4 * e->at.axes[0].count + 1 : 1;
    }
    free(needed);
    return inputs <= MOST_INPUTS && steps <= MOST_STEPS &&
           !(kw_expression_at(space, number)->reduced & ~read);
}

typedef struct writer {
    const kw_loop_space *space;
    kw_builder body;
    int dims[KW_MAX_DIMS], dim_count; /* the operation's number for each of the space's loops */
    MlirValue *values;                /* by expression */
    int count;
    MlirValue operands[MOST_INPUTS + 1];
    MlirAffineMap maps[MOST_INPUTS + 1];
} writer;

static void add_operand(writer *w, MlirValue tensor, const expansion *e) {
    MlirContext context = mlirTypeGetContext(e->type);
    MlirAffineExpr subscripts[KW_MAX_DIMS];
    for (intptr_t axis = 0; axis < e->rank; axis++)
        subscripts[axis] = e->loops[axis] == KW_NONE
                               ? mlirAffineConstantExprGet(context, 0)
                               : mlirAffineDimExprGet(context, w->dims[e->loops[axis]]);
    w->operands[w->count] = tensor;
    w->maps[w->count++] = mlirAffineMapGet(context, w->dim_count, 0, e->rank, subscripts);
}

static MlirValue write_index(writer *w, const kw_expression *e) {
    kw_builder *b = &w->body;
    MlirValue index = kw_build_int(b, e->type, 0);
    KW_EACH (loop, &e->at.axes[0]) {
        MlirValue own =
            KW_BUILD_VALUE(b, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(b->context)),
                           .attributes = {{"dim", kw_integer(b, 64, w->dims[*loop])}});
        own = kw_convert(b, "arith.index_cast", e->type, own);
        index = loop == e->at.axes[0].items
                    ? own
                    : kw_apply(b, "arith.addi", own,
                               kw_with_number(b, "arith.muli", index, w->space->loops[*loop].size));
    }
    return index;
}

static MlirValue write_step(writer *w, const kw_expression *e) {
    MlirValue operands[3] = {0};
    for (int i = 0; i < e->operand_count; i++)
        operands[i] = w->values[e->operands[i]];
    if (e->kind == KW_EXPRESSION_CONSTANT)
        return kw_constant(&w->body, e->constant);
    if (e->kind == KW_EXPRESSION_SCALAR)
        return e->value;
    if (e->kind == KW_EXPRESSION_INDEX)
        return write_index(w, e);
    if (e->kind == KW_EXPRESSION_REDUCE)
        return kw_apply(&w->body, e->name, mlirBlockGetArgument(w->body.block, w->count - 1),
                        operands[0]);
    if (!e->op.ptr)
        return kw_build_typed(&w->body, e->name, e->type, (kw_values){operands, e->operand_count});
    MlirOperation clone = mlirOperationClone(e->op);
    mlirOperationSetOperands(clone, e->operand_count, operands);
    kw_build_insert(&w->body, clone);
    return mlirOperationGetResult(clone, 0);
}

static MlirValue new_destination(kw_builder *b, const kw_loop_space *space, const expansion *e,
                                 MlirAttribute filling) {
    MlirValue sizes[KW_MAX_DIMS];
    size_t count = list_dynamic_sizes(b, space, e, sizes);
    MlirValue empty = kw_build_typed(b, "tensor.empty", e->type, (kw_values){sizes, count});
    if (!filling.ptr)
        return empty;
    MlirValue scalar = kw_constant(b, filling);
    MlirOperation fill = KW_BUILD(b, "linalg.fill", KW_VALUES(scalar, empty), {&e->type, 1},
                                  {KW_SEGMENTS(b, 1, 1)}, .regions = 1);
    mlirLinalgFillBuiltinNamedOpRegion(fill);
    return mlirOperationGetResult(fill, 0);
}

MlirOperation kw_write_expression(kw_builder *b, const kw_loop_space *space, int number,
                                  const kw_loop_list *order, const kw_result_layout *to,
                                  MlirValue start) {
    const kw_expression *all = space->expressions.items, *root = &all[number];
    writer w = {space, .values = kw_alloc(space->expressions.count, sizeof *w.values)};
    KW_EACH (loop, order)
        if ((kw_position_loops(&to->at) | root->reduced) & KW_DIM(*loop))
            w.dims[*loop] = w.dim_count++;
    bool *needed = needed_by(space, number);
    for (const kw_expression *e = all; e <= root; e++)
        if (needed[e - all] && e->kind == KW_EXPRESSION_ELEMENT) {
            expansion input =
                expansion_of(space, e->type, &(kw_result_layout){e->at, kw_rank_of(e->value)});
            add_operand(&w, expand(b, space, e->value, &input), &input);
        }
    expansion result = expansion_of(space, root->type, to);
    MlirAttribute filling = root->reduced ? root->constant : (MlirAttribute){0};
    start = start.ptr && !filling.ptr ? expand(b, space, start, &result)
                                      : new_destination(b, space, &result, filling);
    add_operand(&w, start, &result);
    MlirOperation generic = kw_build_generic(b, (kw_values){w.operands, w.count}, w.maps, 1);
    w.body = kw_build_in_generic(generic);
    for (int i = 0, input = 0; i <= number; i++)
        if (needed[i])
            w.values[i] = all[i].kind == KW_EXPRESSION_ELEMENT
                              ? mlirBlockGetArgument(w.body.block, input++)
                              : write_step(&w, &all[i]);
    KW_BUILD(&w.body, "linalg.yield", KW_VALUES(w.values[number]));
    free(needed);
    free(w.values);
    return generic;
}

static bool is_unused(MlirOperation op) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        KW_EACH_USE (use, mlirOperationGetResult(op, i))
            if (!kw_asks_size(mlirOpOperandGetOwner(use)))
                return false;
    return true;
}

bool kw_asks_size(MlirOperation op) {
    int64_t axis;
    return kw_op_is(op, "tensor.dim") && kw_constant_int(kw_operand(op, 1), &axis) && axis >= 0 &&
           mlirShapedTypeHasRank(kw_operand_type(op, 0)) && axis < kw_rank_of(kw_operand(op, 0));
}

static void answer_sizes(MlirValue tensor) {
    for (MlirOpOperand use; (use = mlirValueGetFirstUse(tensor)).ptr;) {
        MlirOperation dim = mlirOpOperandGetOwner(use);
        kw_builder b = kw_build_before(dim);
        int64_t axis;
        kw_constant_int(kw_operand(dim, 1), &axis);
        kw_replace(dim, KW_VALUES(size_of(&b, tensor, axis)));
    }
}

void kw_erase_unused(MlirOperation root) {
    kw_op_list ops = {0};
    KW_EACH_UNDER (op, root, "linalg. tensor.")
        if (kw_is_pure_linalg(*op) || kw_is_transparent(*op) || kw_op_is(*op, "tensor.empty"))
            kw_vec_push(&ops, *op);
    while (ops.count > 0) {
        MlirOperation op = ops.items[--ops.count];
        if (!is_unused(op))
            continue;
        for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
            answer_sizes(mlirOperationGetResult(op, i));
        mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
}

void kw_replace_placed(kw_builder *b, const kw_loop_space *space, MlirValue old, MlirValue result,
                       const kw_result_layout *to) {
    expansion e = expansion_of(space, kw_lane_type(old), to);
    if (e.rank != to->rank)
        result = KW_BUILD_VALUE(b, "tensor.collapse_shape",
                                KW_VALUES(kw_convert(b, "tensor.cast", e.type, result)),
                                {&e.joined, 1}, {{"reassociation", e.groups}});
    mlirValueReplaceAllUsesOfWith(old, kw_convert(b, "tensor.cast", mlirValueGetType(old), result));
}
