#include "compiler/checks/symbolic.h"

#include "compiler/ir/require.h"

#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

enum { DEEPEST = 48 };

/* No array that has memory behind it is longer. */
#define LARGEST_SIZE ((kw_int128)1 << 62)

#define CANNOT_FAIL                                                                                \
    "arith.constant arith.addi arith.subi arith.muli arith.mulsi_extended arith.andi arith.ori "   \
    "arith.xori arith.shli arith.shrsi arith.shrui arith.minsi arith.maxsi arith.minui "           \
    "arith.maxui arith.cmpi arith.select arith.extsi arith.extui arith.trunci arith.index_cast "   \
    "arith.index_castui index.constant vector.vscale memref.get_global"

static const kw_interval index_window = {INT64_MIN, INT64_MAX};

static kw_linear congruent(kw_symbolic *s, MlirValue value);

void kw_symbolic_destroy(kw_symbolic *s) {
    kw_atoms_destroy(&s->atoms);
    kw_map_destroy(&s->forms);
    kw_map_destroy(&s->invariance);
}

static bool is_outside(MlirValue value, MlirOperation loop) {
    return kw_ancestor_in(kw_owner(value), mlirOperationGetBlock(loop)).ptr != loop.ptr;
}

static bool is_size_query(MlirOperation op, int64_t *dimension) {
    return kw_op_is(op, "memref.dim tensor.dim") && mlirShapedTypeHasRank(kw_operand_type(op, 0)) &&
           kw_constant_int(kw_operand(op, 1), dimension) && *dimension >= 0 &&
           *dimension < mlirShapedTypeGetRank(kw_operand_type(op, 0));
}

bool kw_symbolic_is_invariant(kw_symbolic *s, MlirValue value) {
    if (!s->loop.ptr || is_outside(value, s->loop))
        return s->loop.ptr;
    const bool *known = kw_map_get(&s->invariance, value.ptr);
    if (known)
        return *known;
    MlirOperation op = kw_definer(value);
    int64_t dimension;
    bool invariant =
        s->depth < DEEPEST && (kw_op_is(op, CANNOT_FAIL) || is_size_query(op, &dimension));
    s->depth++;
    for (intptr_t i = 0; invariant && i < mlirOperationGetNumOperands(op); i++)
        invariant = kw_symbolic_is_invariant(s, kw_operand(op, i));
    s->depth--;
    kw_map_put(&s->invariance, value.ptr,
               kw_arena_copy(&s->atoms.arena, &invariant, 1, sizeof invariant));
    return invariant;
}

/* 0 for what cannot be read. */
static int bits_of(MlirValue value) {
    MlirType type = mlirValueGetType(value);
    if (mlirTypeIsAIndex(type))
        return 64;
    bool fits = mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type) &&
                mlirIntegerTypeGetWidth(type) <= 64;
    return fits ? (int)mlirIntegerTypeGetWidth(type) : 0;
}

static kw_interval window_of(MlirValue value) {
    kw_int128 half = (kw_int128)1 << (bits_of(value) - 1);
    return (kw_interval){-half, half - 1};
}

static kw_linear opaque(kw_symbolic *s, MlirValue value, kw_interval range) {
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_VALUE, range, value,
                                                .invariant = kw_symbolic_is_invariant(s, value)});
}

static kw_linear wrap(kw_symbolic *s, kw_linear x, kw_interval window) {
    if (kw_interval_within(kw_linear_range(x), window))
        return x;
    if (!kw_linear_is_constant(x))
        return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_WRAPPED, window, .x = x});
    kw_int128 period = window.most - window.least + 1;
    return kw_linear_offset(x, -period * kw_floor_divide(x.constant - window.least, period));
}

kw_linear kw_symbolic_value(kw_symbolic *s, MlirValue value) {
    return bits_of(value) ? wrap(s, congruent(s, value), window_of(value)) : KW_LINEAR_UNKNOWN;
}

static bool is_natural(kw_linear x) {
    return kw_linear_range(x).least >= 0;
}

/* The operand that gives a new array's, or a slice's, dynamic dimension; null if there is none. */
static MlirValue size_operand(MlirValue shaped, intptr_t dimension) {
    MlirOperation op = kw_definer(shaped);
    intptr_t position = 0, dynamic = 0;
    for (intptr_t i = 0; i < mlirShapedTypeGetRank(mlirValueGetType(shaped)); i++) {
        dynamic += mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), i);
        position += i < dimension && mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), i);
    }
    if (kw_op_is(op, "memref.alloc memref.alloca tensor.empty tensor.generate"))
        return kw_operand(op, position);
    if (!kw_op_is(op, "memref.subview memref.reinterpret_cast tensor.extract_slice"))
        return (MlirValue){0};
    MlirAttribute segments = kw_attribute(op, "operandSegmentSizes");
    if (mlirDenseI32ArrayGetElement(segments, 2) != dynamic)
        return (MlirValue){0};
    return kw_operand(op, 1 + mlirDenseI32ArrayGetElement(segments, 1) + position);
}

static MlirOperation last_op(MlirOperation op, intptr_t region) {
    return mlirBlockGetTerminator(mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region)));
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

/* The earliest array that is known to have the same sizes, looking no further back than `stop`. */
static MlirValue same_shape(kw_symbolic *s, MlirValue shaped, MlirValue stop) {
    while (shaped.ptr != stop.ptr && --s->shape_steps > 0) {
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
            if (same_shape(s, c.next, c.current).ptr != c.current.ptr)
                break;
            shaped = c.first;
        } else {
            break;
        }
    }
    return shaped;
}

static kw_linear size_of(kw_symbolic *s, MlirValue shaped, intptr_t dimension) {
    s->shape_steps = DEEPEST;
    if (mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), dimension))
        shaped = same_shape(s, shaped, (MlirValue){0});
    if (mlirShapedTypeIsStaticDim(mlirValueGetType(shaped), dimension))
        return kw_linear_constant(mlirShapedTypeGetDimSize(mlirValueGetType(shaped), dimension));
    bool invariant = kw_symbolic_is_invariant(s, shaped);
    MlirValue given = invariant ? (MlirValue){0} : size_operand(shaped, dimension);
    if (given.ptr)
        return kw_symbolic_value(s, given);
    return kw_linear_atom(
        &s->atoms,
        &(kw_atom){KW_ATOM_SIZE, {0, LARGEST_SIZE}, shaped, dimension, .invariant = invariant});
}

/* Something from 0 to `limit` - 1, of which `x` tells one from another. */
static kw_linear below(kw_symbolic *s, MlirValue value, kw_linear x, kw_linear limit,
                       kw_linear proviso) {
    kw_interval limits = kw_linear_range(limit), range = {0, limits.most - 1};
    if (limits.least < 1 || !is_natural(proviso))
        range = value.ptr ? window_of(value) : index_window;
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_REMAINDER, range, value, .x = x, .y = limit,
                                                .provisos = {proviso}});
}

static kw_linear modulo(kw_symbolic *s, kw_linear x, kw_linear y) {
    if (!x.unknown && kw_linear_is_constant(y) &&
        kw_interval_within(kw_linear_range(x), (kw_interval){0, y.constant - 1}))
        return x;
    return below(s, (MlirValue){0}, x, y, (kw_linear){0});
}

static kw_linear divide_up(kw_symbolic *s, kw_linear x, kw_linear y) {
    return kw_linear_scale(-1, kw_linear_quotient(&s->atoms, kw_linear_scale(-1, x), y, false));
}

static kw_linear affine_congruent(kw_symbolic *s, MlirAffineExpr e, kw_affine_operands from) {
    if (mlirAffineExprIsAConstant(e))
        return kw_linear_constant(mlirAffineConstantExprGetValue(e));
    if (mlirAffineExprIsADim(e))
        return congruent(s, kw_operand(from.op, from.first + mlirAffineDimExprGetPosition(e)));
    if (mlirAffineExprIsASymbol(e))
        return congruent(
            s, kw_operand(from.op, from.first + from.dims + mlirAffineSymbolExprGetPosition(e)));
    kw_linear x = affine_congruent(s, mlirAffineBinaryOpExprGetLHS(e), from),
              y = affine_congruent(s, mlirAffineBinaryOpExprGetRHS(e), from);
    if (mlirAffineExprIsAAdd(e))
        return kw_linear_add(x, 1, y);
    if (mlirAffineExprIsAMul(e))
        return kw_linear_product(&s->atoms, x, y, index_window, false);
    x = wrap(s, x, index_window);
    y = wrap(s, y, index_window);
    if (mlirAffineExprIsAMod(e))
        return modulo(s, x, y);
    return mlirAffineExprIsAFloorDiv(e) ? kw_linear_quotient(&s->atoms, x, y, false)
                                        : divide_up(s, x, y);
}

kw_linear kw_symbolic_affine(kw_symbolic *s, MlirAffineExpr expression, kw_affine_operands from) {
    return wrap(s, affine_congruent(s, expression, from), index_window);
}

static MlirAffineMap map_of(MlirOperation op, const char *name) {
    return mlirAffineMapAttrGetValue(kw_attribute(op, name));
}

/* The least or greatest of a map's results from `begin` to `end`, or to the last if that is 0. */
static kw_linear affine_extreme(kw_symbolic *s, MlirOperation op, intptr_t first, MlirAffineMap map,
                                intptr_t begin, intptr_t end, bool least) {
    kw_affine_operands from = {op, first, mlirAffineMapGetNumDims(map)};
    kw_linear best = KW_LINEAR_UNKNOWN;
    for (intptr_t i = begin; i < (end ? end : mlirAffineMapGetNumResults(map)); i++) {
        kw_linear next = kw_symbolic_affine(s, mlirAffineMapGetResult(map, i), from);
        best = i == begin ? next
                          : (least ? kw_linear_min : kw_linear_max)(&s->atoms, best, next, false);
    }
    return best;
}

/* The variable of a loop from `lower` to just below `upper`. It stays above `lower` only if no step
 * overflows or goes back. */
static kw_linear induction(kw_symbolic *s, MlirValue value, kw_linear lower, kw_linear upper,
                           kw_linear step) {
    kw_interval window = window_of(value);
    kw_linear last = kw_linear_offset(upper, -1);
    kw_linear room =
        kw_linear_add(kw_linear_constant(window.most), -1, kw_linear_add(last, 1, step));
    kw_interval range = {window.least, kw_linear_range(last).most};
    if (kw_linear_is_constant(step) && step.constant > 1) {
        kw_linear steps =
            kw_linear_quotient(&s->atoms, kw_linear_add(last, -1, lower), step, false);
        last = kw_linear_add(lower, step.constant, steps);
    }
    if (is_natural(step) && is_natural(room)) {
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
        !(is_natural(bounds[0]) && is_natural(bounds[1]) && kw_linear_range(bounds[2]).most == 1))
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
    return affine_extreme(s, loop, first, map, begin, end, upper);
}

static kw_linear read_affine_loop(kw_symbolic *s, MlirValue value, MlirOperation loop,
                                  intptr_t which) {
    bool parallel = kw_op_is(loop, "affine.parallel");
    MlirAffineMap lower = map_of(loop, parallel ? "lowerBoundsMap" : "lowerBoundMap"),
                  upper = map_of(loop, parallel ? "upperBoundsMap" : "upperBoundMap");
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
    kw_linear variable = congruent(s, mlirBlockGetArgument(kw_body(loop), 0));
    const kw_atom *own = variable.count == 1 ? variable.terms[0].atom : NULL;
    int64_t step;
    if (!is_increment(c.next, c.current, &step) || !own || own->kind != KW_ATOM_INDUCTION ||
        !kw_linear_is_constant(own->provisos[0]) || own->provisos[0].constant != 1)
        return KW_LINEAR_UNKNOWN;
    return kw_linear_add(congruent(s, c.first), step, kw_linear_add(variable, -1, own->x));
}

/* The variable of `while (i < n) { ...; i += constant; }`, within the body. */
static kw_linear read_while(kw_symbolic *s, MlirValue value, MlirOperation loop, intptr_t which) {
    MlirOperation exit = last_op(loop, 0), test = kw_definer(kw_operand(exit, 0));
    if (mlirBlockArgumentGetOwner(value).ptr == kw_body(loop).ptr)
        return KW_LINEAR_UNKNOWN;
    MlirValue tested = kw_operand(exit, 1 + which);
    if (!kw_op_is(test, "arith.cmpi") || kw_predicate_of(test) != KW_SLT ||
        kw_operand(test, 0).ptr != tested.ptr || kw_definer(tested).ptr ||
        kw_owner(tested).ptr != loop.ptr)
        return KW_LINEAR_UNKNOWN;
    intptr_t position = mlirBlockArgumentGetArgNumber(tested);
    int64_t step;
    if (!is_increment(kw_operand(last_op(loop, 1), position), value, &step))
        return KW_LINEAR_UNKNOWN;
    kw_linear first = kw_symbolic_value(s, kw_operand(loop, position));
    /* A limit that changes might have let an earlier step overflow. */
    if (step != 1 && !is_outside(kw_operand(test, 1), loop))
        return KW_LINEAR_UNKNOWN;
    return induction(s, value, first, kw_symbolic_value(s, kw_operand(test, 1)),
                     kw_linear_constant(step));
}

static kw_linear read_argument(kw_symbolic *s, MlirValue value) {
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
    if (kw_op_is(op, "scf.for affine.for"))
        return read_counter(s, op, which - 1);
    if (kw_op_is(op, "scf.while"))
        return read_while(s, value, op, which);
    if (kw_op_is(op, "tensor.generate"))
        return count_up_to(s, value, size_of(s, mlirOperationGetResult(op, 0), which));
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

static kw_linear read_linalg_index(kw_symbolic *s, MlirValue value, MlirOperation op) {
    MlirValue shaped;
    intptr_t dimension, loop = mlirIntegerAttrGetValueInt(kw_attribute(op, "dim"));
    if (!kw_find_loop_extent(mlirOperationGetParentOperation(op), loop, &shaped, &dimension))
        return KW_LINEAR_UNKNOWN;
    return count_up_to(s, value, size_of(s, shaped, dimension));
}

static kw_linear read_select(kw_symbolic *s, MlirOperation op) {
    kw_linear x = kw_symbolic_value(s, kw_operand(op, 1)),
              y = kw_symbolic_value(s, kw_operand(op, 2));
    kw_interval a = kw_linear_range(x), b = kw_linear_range(y);
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_SELECT,
                                                {KW_MIN(a.least, b.least), KW_MAX(a.most, b.most)},
                                                kw_operand(op, 0),
                                                .x = x,
                                                .y = y});
}

/* Division that rounds toward zero, or takes `x` as unsigned, rounds down if `x` is not negative.
 */
static kw_linear divide_natural(kw_symbolic *s, MlirValue value, kw_linear x, kw_linear y) {
    if (is_natural(x) && kw_linear_range(y).least > 0)
        return kw_linear_quotient(&s->atoms, x, y, false);
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_QUOTIENT, window_of(value), value, .x = x,
                                                .y = y, .provisos = {x}});
}

static kw_linear read_shift(kw_symbolic *s, MlirValue value, kw_linear x, kw_linear y) {
    MlirOperation op = kw_definer(value);
    kw_linear scale = kw_linear_power(&s->atoms, y, bits_of(value) - 2, false);
    if (kw_op_is(op, "arith.shli index.shl"))
        return kw_linear_product(&s->atoms, x, scale, window_of(value), false);
    if (kw_op_is(op, "arith.shrsi index.shrs"))
        return kw_linear_quotient(&s->atoms, x, scale, false);
    if (!kw_linear_is_constant(scale) || bits_of(value) == 64)
        return divide_natural(s, value, x, scale);
    x = wrap(s, x, (kw_interval){0, 2 * window_of(value).most + 1});
    return kw_linear_quotient(&s->atoms, x, scale, false);
}

static kw_linear read_binary(kw_symbolic *s, MlirValue value, MlirOperation op) {
    kw_atoms *atoms = &s->atoms;
    if (kw_op_is(op, "arith.addi index.add arith.subi index.sub")) {
        kw_linear left = congruent(s, kw_operand(op, 0));
        return kw_linear_add(left, kw_op_is(op, "arith.addi index.add") ? 1 : -1,
                             congruent(s, kw_operand(op, 1)));
    }
    kw_linear x = kw_symbolic_value(s, kw_operand(op, 0)), none = {0},
              y = kw_symbolic_value(s, kw_operand(op, 1));
    bool natural = is_natural(x) && is_natural(y);
    if (kw_op_is(op, "arith.muli index.mul"))
        return kw_linear_product(atoms, x, y, window_of(value), false);
    if (kw_op_is(op, "arith.minsi index.mins") ||
        (natural && kw_op_is(op, "arith.minui index.minu")))
        return kw_linear_min(atoms, x, y, false);
    if (kw_op_is(op, "arith.maxsi index.maxs") ||
        (natural && kw_op_is(op, "arith.maxui index.maxu")))
        return kw_linear_max(atoms, x, y, false);
    if (kw_op_is(op, "arith.andi index.and arith.minui index.minu"))
        return below(s, value, none, kw_linear_offset(kw_linear_is_constant(x) ? x : y, 1), none);
    if (kw_op_is(op, "arith.remui index.remu arith.remsi index.rems"))
        return natural
                   ? modulo(s, x, y)
                   : below(s, value, none, y, kw_op_is(op, "arith.remsi index.rems") ? x : none);
    if (kw_op_is(op, "arith.divsi arith.divui index.divs index.divu"))
        return divide_natural(s, value, x, y);
    if (kw_op_is(op, "arith.floordivsi index.floordivs"))
        return kw_linear_quotient(atoms, x, y, false);
    if (kw_op_is(op, "arith.ceildivsi index.ceildivs") ||
        (natural && kw_op_is(op, "arith.ceildivui index.ceildivu")))
        return divide_up(s, x, y);
    if (kw_op_is(op, "arith.shli arith.shrsi arith.shrui index.shl index.shrs index.shru"))
        return read_shift(s, value, x, y);
    if (!natural || !kw_op_is(op, "arith.ori arith.xori index.or index.xor"))
        return KW_LINEAR_UNKNOWN;
    kw_int128 ones = 0;
    while (ones < KW_MAX(kw_linear_range(x).most, kw_linear_range(y).most))
        ones = 2 * ones + 1;
    return opaque(s, value, (kw_interval){0, ones});
}

static kw_linear read_cast(kw_symbolic *s, MlirValue value, MlirValue source, bool is_signed) {
    if (!bits_of(source))
        return KW_LINEAR_UNKNOWN;
    if (bits_of(source) >= bits_of(value))
        return congruent(s, source);
    kw_interval window = window_of(source);
    return wrap(s, congruent(s, source),
                is_signed ? window : (kw_interval){0, 2 * window.most + 1});
}

/* The product of `count` entries of an operation's basis, before the last `skipped`. */
static kw_linear span_of_basis(kw_symbolic *s, MlirOperation op, intptr_t skipped, intptr_t count) {
    MlirAttribute basis = kw_attribute(op, "static_basis");
    intptr_t entry = mlirDenseArrayGetNumElements(basis), operand = mlirOperationGetNumOperands(op);
    kw_linear span = kw_linear_constant(1);
    for (intptr_t i = 0; i < skipped + count; i++) {
        int64_t size = mlirDenseI64ArrayGetElement(basis, --entry);
        kw_linear factor = mlirShapedTypeIsDynamicSize(size)
                               ? kw_symbolic_value(s, kw_operand(op, --operand))
                               : kw_linear_constant(size);
        if (i >= skipped)
            span = wrap(s, kw_linear_product(&s->atoms, span, factor, index_window, false),
                        index_window);
    }
    return span;
}

static kw_linear read_delinearized(kw_symbolic *s, MlirValue value, MlirOperation op) {
    intptr_t which = mlirOpResultGetResultNumber(value),
             later = mlirOperationGetNumResults(op) - 1 - which;
    kw_linear whole = kw_symbolic_value(s, kw_operand(op, 0));
    if (which == 0)
        return kw_linear_quotient(&s->atoms, whole, span_of_basis(s, op, 0, later), false);
    return below(s, value, whole, span_of_basis(s, op, later, 1), whole);
}

static kw_linear read_linearized(kw_symbolic *s, MlirOperation op) {
    intptr_t count = mlirDenseI32ArrayGetElement(kw_attribute(op, "operandSegmentSizes"), 0);
    kw_linear sum = {0};
    for (intptr_t i = 0; i < count; i++) {
        kw_linear index = kw_symbolic_value(s, kw_operand(op, i));
        sum = kw_linear_add(sum, 1,
                            kw_linear_product(&s->atoms, index,
                                              span_of_basis(s, op, 0, count - 1 - i), index_window,
                                              false));
    }
    return sum;
}

static kw_linear read_result(kw_symbolic *s, MlirValue value, MlirOperation op) {
    if (kw_op_is(op, "arith.extsi arith.trunci arith.index_cast index.casts"))
        return read_cast(s, value, kw_operand(op, 0), true);
    if (kw_op_is(op, "arith.extui arith.index_castui index.castu"))
        return read_cast(s, value, kw_operand(op, 0), false);
    if (kw_op_is(op, "affine.apply affine.min affine.max"))
        return affine_extreme(s, op, 0, map_of(op, "map"), 0, 0, kw_op_is(op, "affine.min"));
    if (kw_op_is(op, "affine.delinearize_index"))
        return read_delinearized(s, value, op);
    if (kw_op_is(op, "affine.linearize_index"))
        return read_linearized(s, op);
    if (kw_op_is(op, "arith.select"))
        return read_select(s, op);
    if (kw_op_is(op, "linalg.index"))
        return read_linalg_index(s, value, op);
    if (kw_op_is(op, "gpu.thread_id gpu.block_id gpu.block_dim gpu.grid_dim gpu.global_id"))
        return opaque(s, value, (kw_interval){0, UINT32_MAX});
    if (kw_op_is(op, "vector.vscale"))
        return opaque(s, value, (kw_interval){1, UINT16_MAX});
    if (kw_op_is(op, "arith. index.") && mlirOperationGetNumOperands(op) == 2 &&
        mlirOperationGetNumResults(op) == 1 && bits_of(value) > 1)
        return read_binary(s, value, op);
    return KW_LINEAR_UNKNOWN;
}

/* A form that has the value's low bits. */
static kw_linear congruent(kw_symbolic *s, MlirValue value) {
    int64_t number;
    if (kw_constant_int(value, &number))
        return kw_linear_constant(number);
    const kw_linear *known = kw_map_get(&s->forms, value.ptr);
    if (known)
        return *known;
    MlirOperation op = kw_definer(value);
    kw_linear form = KW_LINEAR_UNKNOWN;
    if (++s->depth < DEEPEST) {
        if (is_size_query(op, &number))
            form = size_of(s, kw_operand(op, 0), number);
        else if (!kw_symbolic_is_invariant(s, value))
            form = op.ptr ? read_result(s, value, op) : read_argument(s, value);
    }
    s->depth--;
    if (form.unknown)
        form = opaque(s, value, window_of(value));
    kw_map_put(&s->forms, value.ptr, kw_arena_copy(&s->atoms.arena, &form, 1, sizeof form));
    return form;
}
