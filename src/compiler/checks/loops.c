#include "compiler/checks/loops.h"

#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"

#include <mlir-c/Dialect/Linalg.h>

enum { LONGEST_TRACE = 48 };

static MlirOperation last_op(MlirOperation op, intptr_t region) {
    return mlirBlockGetTerminator(kw_first_block(op, region));
}

/* What a `for` loop carries in position `which`: before it, within it, and to the next round. */
typedef struct carried {
    MlirValue first, current, next;
} carried;

static carried carried_by(MlirOperation loop, intptr_t which) {
    intptr_t first = mlirOperationGetNumOperands(loop) - mlirOperationGetNumResults(loop);
    return (carried){kw_operand(loop, first + which),
                     mlirBlockGetArgument(kw_body(loop), 1 + which),
                     kw_operand(last_op(loop, 0), which)};
}

/* Looks no further back than `stop`. */
static MlirValue trace_shape(MlirValue shaped, MlirValue stop, int *steps) {
    while (shaped.ptr != stop.ptr && --*steps > 0) {
        MlirOperation op = kw_owner(shaped);
        if (kw_op_is(op, "tensor.insert tensor.insert_slice vector.transfer_write")) {
            shaped = kw_operand(op, 1);
        } else if (kw_op_is(op, "memref.cast tensor.cast memref.assume_alignment") &&
                   mlirShapedTypeHasRank(kw_operand_type(op, 0))) {
            shaped = kw_operand(op, 0);
        } else if (kw_op_is(op, "scf.for affine.for")) {
            carried c = carried_by(op, mlirValueIsAOpResult(shaped)
                                           ? mlirOpResultGetResultNumber(shaped)
                                           : mlirBlockArgumentGetArgNumber(shaped) - 1);
            if (trace_shape(c.next, c.current, steps).ptr != c.current.ptr)
                break;
            shaped = c.first;
        } else {
            break;
        }
    }
    return shaped;
}

MlirValue kw_trace_shape(MlirValue shaped) {
    return trace_shape(shaped, (MlirValue){0}, &(int){LONGEST_TRACE});
}

/* The variable of a loop from `lower` to just below `upper`. It stays above `lower` only if no step
 * overflows or goes back. */
static kw_linear induction(kw_symbolic *s, MlirValue value, kw_linear lower, kw_linear upper,
                           kw_linear step) {
    kw_interval window = kw_signed_range(value);
    kw_linear last = kw_linear_offset(upper, -1);
    kw_linear room =
        kw_linear_add(kw_linear_constant(window.most), -1, kw_linear_add(last, 1, step));
    kw_interval range = {window.least, kw_linear_range(last).most};
    if (kw_linear_is_constant(step) && step.constant > 1) {
        kw_linear steps =
            kw_linear_quotient(&s->atoms, kw_linear_add(last, -1, lower), step, false);
        last = kw_linear_add(lower, step.constant, steps);
    }
    if (kw_linear_is_natural(step) && kw_linear_is_natural(room)) {
        range.least = kw_linear_range(lower).least;
        range.most = KW_MAX(range.least, KW_MIN(range.most, kw_linear_range(last).most));
    }
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_INDUCTION, range, value, .x = lower,
                                                .y = last, .provisos = {step, room}});
}

static kw_linear count_up_to(kw_symbolic *s, MlirValue value, kw_linear count) {
    return induction(s, value, (kw_linear){0}, count, kw_linear_constant(1));
}

static kw_linear read_scf_loop(kw_symbolic *s, MlirValue value, MlirOperation loop, intptr_t which,
                               intptr_t rank) {
    kw_linear bounds[3];
    for (intptr_t i = 0; i < 3; i++)
        bounds[i] = kw_symbolic_value(s, kw_operand(loop, i * rank + which));
    if (kw_attribute(loop, "unsignedCmp").ptr &&
        !(kw_linear_is_natural(bounds[0]) && kw_linear_is_natural(bounds[1]) &&
          kw_linear_range(bounds[2]).most == 1))
        return KW_LINEAR_UNKNOWN;
    return induction(s, value, bounds[0], bounds[1], bounds[2]);
}

static kw_linear read_forall(kw_symbolic *s, MlirValue value, MlirOperation loop, intptr_t which) {
    static const char *const lists[] = {"staticLowerBound", "staticUpperBound", "staticStep"};
    kw_linear bounds[3] = {KW_LINEAR_UNKNOWN, KW_LINEAR_UNKNOWN, KW_LINEAR_UNKNOWN};
    for (intptr_t i = 0, operand = 0; i < 3; i++) {
        MlirAttribute list = kw_attribute(loop, lists[i]);
        for (intptr_t j = 0; j < mlirDenseArrayGetNumElements(list); j++) {
            int64_t bound = mlirDenseI64ArrayGetElement(list, j);
            bool dynamic = mlirShapedTypeIsDynamicSize(bound);
            if (j == which)
                bounds[i] = dynamic ? kw_symbolic_value(s, kw_operand(loop, operand))
                                    : kw_linear_constant(bound);
            operand += dynamic;
        }
    }
    return induction(s, value, bounds[0], bounds[1], bounds[2]);
}

/* `groups` may be null, for a loop of one dimension. */
static kw_linear affine_bound(kw_symbolic *s, MlirOperation loop, intptr_t first, MlirAffineMap map,
                              MlirAttribute groups, intptr_t which, bool upper) {
    intptr_t begin = 0, end = 0;
    for (intptr_t i = 0; groups.ptr && i <= which; i++) {
        begin = end;
        end += mlirDenseElementsAttrGetInt32Value(groups, i);
    }
    return kw_symbolic_extreme(s, loop, first, map, begin, end, upper);
}

static kw_linear read_affine_loop(kw_symbolic *s, MlirValue value, MlirOperation loop,
                                  intptr_t which) {
    bool parallel = kw_op_is(loop, "affine.parallel");
    MlirAffineMap lower = kw_map_attribute(loop, parallel ? "lowerBoundsMap" : "lowerBoundMap"),
                  upper = kw_map_attribute(loop, parallel ? "upperBoundsMap" : "upperBoundMap");
    MlirAttribute step = parallel ? mlirArrayAttrGetElement(kw_attribute(loop, "steps"), which)
                                  : kw_attribute(loop, "step");
    kw_linear from =
        affine_bound(s, loop, 0, lower, kw_attribute(loop, "lowerBoundsGroups"), which, false);
    kw_linear to = affine_bound(s, loop, mlirAffineMapGetNumInputs(lower), upper,
                                kw_attribute(loop, "upperBoundsGroups"), which, true);
    return induction(s, value, from, to, kw_linear_constant(mlirIntegerAttrGetValueInt(step)));
}

/* Whether `next` is `current` plus a constant. */
static bool is_increment(MlirValue next, MlirValue current, int64_t *step) {
    MlirOperation sum = kw_definer(next);
    for (intptr_t side = 0; side < 2 && kw_op_is(sum, "arith.addi index.add"); side++)
        if (kw_operand(sum, side).ptr == current.ptr &&
            kw_constant_int(kw_operand(sum, !side), step))
            return true;
    return false;
}

/* A counter that a loop carries beside its own variable, which must go up by 1. */
static kw_linear read_counter(kw_symbolic *s, MlirOperation loop, intptr_t which) {
    carried c = carried_by(loop, which);
    kw_linear variable = kw_symbolic_congruent(s, mlirBlockGetArgument(kw_body(loop), 0));
    const kw_atom *own = variable.count == 1 ? variable.terms[0].atom : NULL;
    int64_t step;
    if (!is_increment(c.next, c.current, &step) || !own || own->kind != KW_ATOM_INDUCTION ||
        !kw_linear_is_constant(own->provisos[0]) || own->provisos[0].constant != 1)
        return KW_LINEAR_UNKNOWN;
    return kw_linear_add(kw_symbolic_congruent(s, c.first), step,
                         kw_linear_add(variable, -1, own->x));
}

/* The variable of `while (i < n) { ...; i += constant; }`, within the body. */
static kw_linear read_while(kw_symbolic *s, MlirValue value, MlirOperation loop, intptr_t which) {
    MlirOperation exit = last_op(loop, 0), test = kw_definer(kw_operand(exit, 0));
    if (mlirBlockArgumentGetOwner(value).ptr == kw_body(loop).ptr)
        return KW_LINEAR_UNKNOWN;
    MlirValue tested = kw_operand(exit, 1 + which);
    if (!kw_op_is(test, "arith.cmpi") || kw_cmpi_predicate_of(test) != KW_SLT ||
        kw_operand(test, 0).ptr != tested.ptr || kw_definer(tested).ptr ||
        kw_owner(tested).ptr != loop.ptr)
        return KW_LINEAR_UNKNOWN;
    intptr_t position = mlirBlockArgumentGetArgNumber(tested);
    int64_t step;
    if (!is_increment(kw_operand(last_op(loop, 1), position), value, &step))
        return KW_LINEAR_UNKNOWN;
    kw_linear first = kw_symbolic_value(s, kw_operand(loop, position));
    /* A limit that changes might have let an earlier step overflow. */
    if (step != 1 && kw_is_inside(kw_operand(test, 1), loop))
        return KW_LINEAR_UNKNOWN;
    return induction(s, value, first, kw_symbolic_value(s, kw_operand(test, 1)),
                     kw_linear_constant(step));
}

kw_linear kw_read_loop_variable(kw_symbolic *s, MlirValue value) {
    MlirOperation op = kw_owner(value);
    intptr_t which = mlirBlockArgumentGetArgNumber(value);
    if (kw_op_is(op, "scf.for") && which == 0)
        return read_scf_loop(s, value, op, 0, 1);
    if (kw_op_is(op, "scf.parallel"))
        return read_scf_loop(s, value, op, which, mlirBlockGetNumArguments(kw_body(op)));
    if (kw_op_is(op, "scf.forall"))
        return read_forall(s, value, op, which);
    if (kw_op_is(op, "affine.parallel") || (kw_op_is(op, "affine.for") && which == 0))
        return read_affine_loop(s, value, op, which);
    /* A loop that a check is still building has no end to read. */
    if (kw_op_is(op, "scf.for affine.for") && last_op(op, 0).ptr)
        return read_counter(s, op, which - 1);
    if (kw_op_is(op, "scf.while"))
        return read_while(s, value, op, which);
    if (kw_op_is(op, "tensor.generate"))
        return count_up_to(s, value, kw_symbolic_size(s, mlirOperationGetResult(op, 0), which));
    return KW_LINEAR_UNKNOWN;
}

bool kw_find_loop_extent(MlirOperation linalg, intptr_t loop, MlirValue *shaped,
                         intptr_t *dimension) {
    MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(linalg);
    for (intptr_t i = 0; maps.ptr && i < mlirArrayAttrGetNumElements(maps); i++) {
        MlirAffineMap map = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
        *shaped = kw_operand(linalg, i);
        for (*dimension = 0; *dimension < mlirAffineMapGetNumResults(map); ++*dimension) {
            MlirAffineExpr index = mlirAffineMapGetResult(map, *dimension);
            if (mlirAffineExprIsADim(index) && mlirAffineDimExprGetPosition(index) == loop)
                return true;
        }
    }
    return false;
}

kw_linear kw_read_linalg_index(kw_symbolic *s, MlirValue value, MlirOperation op) {
    MlirValue shaped;
    intptr_t dimension, loop = kw_int_attribute(op, "dim");
    if (!kw_find_loop_extent(mlirOperationGetParentOperation(op), loop, &shaped, &dimension))
        return KW_LINEAR_UNKNOWN;
    return count_up_to(s, value, kw_symbolic_size(s, shaped, dimension));
}
