/* Reading tensors' elements as expressions. */
#include "compiler/graph/products/expression.h"

#include "compiler/graph/read.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

#include <math.h>

enum { MOST_ELEMENTS = 256 }; /* that one space reads */

#define CASTS "arith.extf arith.extsi arith.extui arith.sitofp arith.uitofp arith.index_cast"

static bool is_unsuitable(MlirType type) {
    return !kw_is_scalar(type) &&
           !(mlirTypeIsARankedTensor(type) && mlirShapedTypeGetRank(type) <= KW_MAX_DIMS &&
             kw_is_scalar(kw_element_of(type)) && !mlirRankedTensorTypeGetEncoding(type).ptr);
}

static bool is_not_scalar(MlirType type) {
    return !kw_is_scalar(type);
}

static bool is_pure_step(MlirOperation op) {
    int64_t divisor = 0;
    return kw_op_is(op, "arith. math. linalg.index") && mlirOperationGetNumResults(op) == 1 &&
           mlirOperationGetNumOperands(op) <= 3 && !kw_any_operand(op, is_not_scalar) &&
           !kw_any_result(op, is_not_scalar) &&
           (!kw_op_is(op, KW_DIVISIONS) ||
            (kw_constant_int(kw_operand(op, 1), &divisor) && divisor > 0));
}

bool kw_is_pure_linalg(MlirOperation op) {
    if (!kw_op_is(op, "linalg.") || mlirOperationGetNumRegions(op) != 1 ||
        mlirOperationGetNumResults(op) == 0 || !mlirLinalgGetIndexingMapsAttribute(op).ptr ||
        kw_any_operand(op, is_unsuitable) ||
        mlirAffineMapGetNumDims(kw_indexing_map(op, 0)) > KW_MAX_DIMS)
        return false;
    KW_EACH_OP (step, kw_body(op))
        if (!is_pure_step(step) && !kw_op_is(step, "linalg.yield"))
            return false;
    return true;
}

intptr_t kw_count_inputs(MlirOperation op) {
    return kw_op_is(op, "linalg.")
               ? mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op)
           : kw_op_is(op, "tensor.concat") ? mlirOperationGetNumOperands(op)
                                           : 1;
}

bool kw_has_reductions(MlirOperation op) {
    kw_position loops;
    kw_dims open;
    return !kw_result_loops(mlirOperationGetResult(op, 0), &(kw_position){0}, &loops, &open) ||
           open;
}

/* Two halves, as the low and the high bits of packed numbers are. */
static bool joins_halves(MlirOperation concat) {
    return mlirOperationGetNumOperands(concat) == 2 &&
           mlirShapedTypeHasStaticShape(kw_operand_type(concat, 0)) &&
           mlirShapedTypeHasStaticShape(kw_result_type(concat, 0)) &&
           mlirTypeEqual(kw_operand_type(concat, 0), kw_operand_type(concat, 1));
}

bool kw_is_transparent(MlirOperation op) {
    if (kw_op_is(op, "tensor.expand_shape tensor.collapse_shape tensor.cast tensor.concat"))
        return !kw_any_operand(op, is_unsuitable) && !kw_any_result(op, is_unsuitable) &&
               (!kw_op_is(op, "tensor.concat") || joins_halves(op));
    return kw_is_pure_linalg(op) && !kw_has_reductions(op);
}

int kw_element_cost(MlirOperation op) {
    if (!kw_op_is(op, "linalg."))
        return kw_op_is(op, "tensor.concat");
    int cost = 0;
    KW_EACH_OP (step, kw_body(op))
        if (!kw_op_is(step, "linalg. arith.constant " CASTS))
            cost += kw_op_is(step, KW_DIVISIONS)
                        ? 1
                        : kw_node_cost(&(kw_node){KW_NODE_APPLY, .op = step});
    return cost;
}

/* The operand of the operation that gives a result's next value, beside its value so far. */
static MlirValue term_of(MlirValue result, MlirOperation *join) {
    MlirOperation op = kw_definer(result);
    intptr_t number = mlirOpResultGetResultNumber(result);
    MlirValue running = mlirBlockGetArgument(kw_body(op), kw_count_inputs(op) + number);
    *join = kw_definer(kw_operand(mlirBlockGetTerminator(kw_body(op)), number));
    if (!join->ptr || mlirOperationGetNumOperands(*join) != 2 ||
        kw_attribute(*join, KW_IN_ORDER).ptr)
        return (MlirValue){0};
    for (int side = 0; side < 2; side++)
        if (kw_operand(*join, side).ptr == running.ptr)
            return kw_operand(*join, 1 - side);
    return (MlirValue){0};
}

bool kw_sums_products(MlirOperation op) {
    if (mlirOperationGetNumResults(op) != 1 || kw_count_inputs(op) < 2 || !kw_has_reductions(op))
        return false;
    MlirOperation join;
    MlirValue term = term_of(mlirOperationGetResult(op, 0), &join);
    return term.ptr && kw_op_is(join, "arith.addf") && kw_op_is(kw_definer(term), "arith.mulf");
}

MlirAttribute kw_filling_of(MlirValue tensor) {
    tensor = kw_look_through(tensor, "tensor.expand_shape tensor.collapse_shape tensor.cast "
                                     "linalg.fill linalg.broadcast");
    MlirAttribute constant = kw_constant_element(tensor);
    return constant.ptr && (mlirAttributeIsAFloat(constant) || mlirAttributeIsAInteger(constant))
               ? constant
               : (MlirAttribute){0};
}

static bool have_same_attributes(MlirOperation x, MlirOperation y) {
    if (!x.ptr || !y.ptr)
        return x.ptr == y.ptr;
    bool same = mlirOperationGetNumAttributes(x) == mlirOperationGetNumAttributes(y);
    for (intptr_t i = 0; same && i < mlirOperationGetNumAttributes(x); i++)
        same = mlirAttributeEqual(mlirOperationGetAttribute(x, i).attribute,
                                  mlirOperationGetAttribute(y, i).attribute);
    return same;
}

static bool are_alike(const kw_expression *x, const kw_expression *y) {
    return x->kind == y->kind && mlirTypeEqual(x->type, y->type) && x->reduced == y->reduced &&
           x->constant.ptr == y->constant.ptr && x->value.ptr == y->value.ptr &&
           memcmp(x->operands, y->operands, sizeof x->operands) == 0 &&
           memcmp(&x->at, &y->at, sizeof x->at) == 0 &&
           (!x->name || !y->name || strcmp(x->name, y->name) == 0) &&
           have_same_attributes(x->op, y->op);
}

int kw_add_expression(kw_loop_space *space, kw_expression expression) {
    expression.loops = kw_position_loops(&expression.at);
    for (int i = 0; i < expression.operand_count; i++) {
        if (expression.operands[i] == KW_NONE)
            return KW_NONE;
        expression.loops |= kw_expression_at(space, expression.operands[i])->loops;
    }
    expression.loops &= ~expression.reduced;
    KW_EACH (other, &space->expressions)
        if (are_alike(other, &expression))
            return (int)(other - space->expressions.items);
    kw_vec_push(&space->expressions, expression);
    return (int)space->expressions.count - 1;
}

int kw_add_operation(kw_loop_space *space, const char *name, MlirType type, int first, int second) {
    bool binary = second != KW_NONE;
    return kw_add_expression(space, (kw_expression){KW_EXPRESSION_APPLY, type, .name = name,
                                                    .operand_count = 1 + binary,
                                                    .operands = {first, binary ? second : 0}});
}

void kw_mark_expression(const kw_loop_space *space, int number, bool *needed) {
    if (needed[number])
        return;
    needed[number] = true;
    for (int i = 0; i < kw_expression_at(space, number)->operand_count; i++)
        kw_mark_expression(space, kw_expression_at(space, number)->operands[i], needed);
}

static int add_constant(kw_loop_space *space, MlirAttribute constant) {
    return kw_add_expression(space,
                             (kw_expression){KW_EXPRESSION_CONSTANT, mlirAttributeGetType(constant),
                                             .constant = constant});
}

static int add_index(kw_loop_space *space, MlirType type, kw_loop_list list) {
    for (int i = 1; i < list.count; i++)
        if (mlirShapedTypeIsDynamicSize(space->loops[list.items[i]].size))
            return KW_NONE;
    return kw_add_expression(space, (kw_expression){KW_EXPRESSION_INDEX, type, .at = {{list}}});
}

static int add_scalar(kw_loop_space *space, MlirValue scalar) {
    MlirAttribute constant = kw_constant_element(scalar);
    return constant.ptr ? add_constant(space, constant)
                        : kw_add_expression(space, (kw_expression){KW_EXPRESSION_SCALAR,
                                                                   mlirValueGetType(scalar),
                                                                   .value = scalar});
}

/* A quotient or a remainder of an index is the index of some of its loops, and so stays the same
 * along the others. */
static int simplify_index(kw_loop_space *space, const kw_expression *step) {
    const kw_expression *index = kw_expression_at(space, step->operands[0]);
    kw_loop_list outer = index->at.axes[0], inner;
    int64_t size = kw_list_size(space, &outer), divisor;
    if (index->kind != KW_EXPRESSION_INDEX || size < 0 || size > INT32_MAX ||
        kw_bits_of(step->type) < 32)
        return KW_NONE;
    if (kw_op_is(step->op, "arith.index_cast arith.index_castui"))
        return add_index(space, step->type, outer);
    bool masks = kw_op_is(step->op, "arith.andi");
    if (!(masks || kw_op_is(step->op, "arith.remui arith.remsi arith.divui arith.divsi")) ||
        !kw_constant_int(kw_operand(step->op, 1), &divisor) || divisor < 1 || divisor >= size ||
        (masks && (divisor & (divisor + 1))) ||
        !kw_take_inner(space, &outer, divisor + masks, &inner))
        return KW_NONE;
    return add_index(space, step->type,
                     kw_op_is(step->op, "arith.divui arith.divsi") ? outer : inner);
}

/* A division by a power of two is an exact multiplication, which is much faster. */
static int simplify_division(kw_loop_space *space, const kw_expression *step) {
    MlirAttribute divisor = kw_expression_at(space, step->operands[1])->constant;
    int exponent;
    if (!kw_op_is(step->op, "arith.divf") ||
        kw_expression_at(space, step->operands[1])->kind != KW_EXPRESSION_CONSTANT ||
        frexp(mlirFloatAttrGetValueDouble(divisor), &exponent) != 0.5 || abs(exponent) > 12)
        return KW_NONE;
    MlirAttribute inverse = mlirFloatAttrDoubleGet(mlirTypeGetContext(step->type), step->type,
                                                   1 / mlirFloatAttrGetValueDouble(divisor));
    return kw_add_operation(space, "arith.mulf", step->type, step->operands[0],
                            add_constant(space, inverse));
}

typedef struct body_reader {
    kw_loop_space *space;
    MlirOperation op;
    const kw_position *loops;
    int steps;
} body_reader;

static int read_value(body_reader *r, MlirValue value) {
    enum { MOST_STEPS = 512 };
    MlirOperation step = kw_definer(value);
    if (!kw_is_inside(value, r->op) || kw_op_is(step, "arith.constant"))
        return add_scalar(r->space, value);
    if (++r->steps > MOST_STEPS)
        return KW_NONE;
    if (!step.ptr) {
        intptr_t operand = mlirBlockArgumentGetArgNumber(value);
        kw_position at;
        if (operand >= kw_count_inputs(r->op) ||
            !kw_operand_position(r->space, r->op, operand, r->loops, &at))
            return KW_NONE;
        return kw_is_scalar(kw_operand_type(r->op, operand))
                   ? add_scalar(r->space, kw_operand(r->op, operand))
                   : kw_read_element(r->space, kw_operand(r->op, operand), &at);
    }
    if (kw_op_is(step, "linalg.index"))
        return add_index(r->space, mlirValueGetType(value),
                         r->loops->axes[kw_int_attribute(step, "dim")]);
    kw_expression applied = {KW_EXPRESSION_APPLY, mlirValueGetType(value), .name = kw_op_name(step),
                             step, (int)mlirOperationGetNumOperands(step)};
    for (int i = 0; i < applied.operand_count; i++)
        if ((applied.operands[i] = read_value(r, kw_operand(step, i))) == KW_NONE)
            return KW_NONE;
    int simpler = mlirTypeIsAFloat(applied.type) ? simplify_division(r->space, &applied)
                                                 : simplify_index(r->space, &applied);
    return simpler != KW_NONE ? simpler : kw_add_expression(r->space, applied);
}

int kw_read_term(kw_loop_space *space, MlirValue result, const kw_position *loops,
                 const char **combiner) {
    MlirOperation join;
    MlirValue term = term_of(result, &join);
    if (!term.ptr)
        return KW_NONE;
    *combiner = kw_op_name(join);
    return read_value(&(body_reader){space, kw_definer(result), loops}, term);
}

static int read_halves(kw_loop_space *space, MlirOperation concat, kw_position at) {
    int64_t axis = kw_int_attribute(concat, "dim");
    kw_loop_list which = at.axes[axis];
    if (!kw_take_inner(space, &which, mlirShapedTypeGetDimSize(kw_operand_type(concat, 0), axis),
                       &at.axes[axis]))
        return KW_NONE;
    MlirContext context = mlirOperationGetContext(concat);
    int index = add_index(space, mlirIntegerTypeGet(context, 32), which);
    kw_expression choice = {KW_EXPRESSION_APPLY, kw_element_of(kw_result_type(concat, 0)),
                            .name = "arith.select", .operand_count = 3};
    choice.operands[0] =
        kw_add_operation(space, "arith.trunci", mlirIntegerTypeGet(context, 1), index, KW_NONE);
    choice.operands[1] = kw_read_element(space, kw_operand(concat, 1), &at);
    choice.operands[2] = kw_read_element(space, kw_operand(concat, 0), &at);
    return kw_add_expression(space, choice);
}

int kw_read_producer(kw_loop_space *space, MlirValue tensor, const kw_position *at) {
    MlirOperation op = kw_definer(tensor);
    kw_position before;
    kw_dims open;
    if (kw_op_is(op, "tensor.concat"))
        return read_halves(space, op, *at);
    if (kw_op_is(op, "tensor."))
        return kw_cross_reshape(space, op, true, at, &before)
                   ? kw_read_element(space, kw_operand(op, 0), &before)
                   : KW_NONE;
    if (!kw_result_loops(tensor, at, &before, &open) || open)
        return KW_NONE;
    MlirOperation yield = mlirBlockGetTerminator(kw_body(op));
    return read_value(&(body_reader){space, op, &before},
                      kw_operand(yield, mlirOpResultGetResultNumber(tensor)));
}

int kw_read_stored(kw_loop_space *space, MlirValue tensor, const kw_position *at) {
    MlirAttribute filling = kw_filling_of(tensor);
    if (filling.ptr && mlirTypeEqual(mlirAttributeGetType(filling), kw_lane_type(tensor)))
        return add_constant(space, filling);
    int rank = 0;
    KW_EACH_DIM (axis, KW_DIM(kw_rank_of(tensor)) - 1)
        rank += KW_MAX(at->axes[axis].count, 1);
    if (rank > KW_MAX_DIMS || !kw_is_storable(kw_lane_type(tensor)))
        return KW_NONE;
    return kw_add_expression(
        space, (kw_expression){KW_EXPRESSION_ELEMENT, kw_lane_type(tensor), .value = tensor, *at});
}

int kw_read_element(kw_loop_space *space, MlirValue tensor, const kw_position *at) {
    KW_EACH (known, &space->known)
        if (known->tensor.ptr == tensor.ptr && memcmp(&known->at, at, sizeof *at) == 0)
            return known->expression;
    if (space->stale || space->known.count >= MOST_ELEMENTS)
        return KW_NONE;
    size_t slot = space->known.count;
    kw_vec_push(&space->known, (struct kw_known_element){tensor, *at});
    int expression = space->reader(space, tensor, at);
    return space->known.items[slot].expression = expression;
}

bool kw_can_place_root(kw_loop_space *space) {
    MlirValue result = mlirOperationGetResult(space->root, 0);
    kw_position at, loops;
    kw_dims open;
    return kw_result_loops(result, &(kw_position){0}, &loops, &open) &&
           kw_operand_position(space, space->root, kw_count_inputs(space->root), &space->root_loops,
                               &at) &&
           kw_read_stored(space, result, &at) != KW_NONE;
}
