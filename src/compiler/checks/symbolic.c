#include "compiler/checks/symbolic.h"

#include "compiler/checks/loops.h"
#include "compiler/ir/ops.h"

enum { DEEPEST = 48 };

/* No array that has memory behind it is longer. */
#define LARGEST_SIZE ((kw_int128)1 << 62)

#define CANNOT_FAIL                                                                                \
    "arith.constant arith.addi arith.subi arith.muli arith.mulsi_extended arith.andi arith.ori "   \
    "arith.xori arith.shli arith.shrsi arith.shrui arith.minsi arith.maxsi arith.minui "           \
    "arith.maxui arith.cmpi arith.select arith.extsi arith.extui arith.trunci arith.index_cast "   \
    "arith.index_castui index.constant vector.vscale memref.get_global"

static const kw_interval index_window = {INT64_MIN, INT64_MAX};

void kw_symbolic_destroy(kw_symbolic *s) {
    kw_atoms_destroy(&s->atoms);
    kw_map_destroy(&s->forms);
    kw_map_destroy(&s->invariance);
}

static bool is_size_query(MlirOperation op, int64_t *dimension) {
    return kw_op_is(op, "memref.dim tensor.dim") && mlirShapedTypeHasRank(kw_operand_type(op, 0)) &&
           kw_constant_int(kw_operand(op, 1), dimension) && *dimension >= 0 &&
           *dimension < mlirShapedTypeGetRank(kw_operand_type(op, 0));
}

bool kw_symbolic_is_invariant(kw_symbolic *s, MlirValue value) {
    if (!s->loop.ptr || !kw_is_inside(value, s->loop))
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

kw_interval kw_signed_range(MlirValue value) {
    int bits = bits_of(value);
    kw_int128 half = (kw_int128)1 << (KW_MAX(bits, 1) - 1);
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
    return bits_of(value) ? wrap(s, kw_symbolic_congruent(s, value), kw_signed_range(value))
                          : KW_LINEAR_UNKNOWN;
}

/* The operand that gives a new array's, or a slice's, dynamic dimension; null if there is none. */
static MlirValue size_operand(MlirValue shaped, intptr_t dimension) {
    MlirOperation op = kw_definer(shaped);
    intptr_t position = 0, dynamic = 0;
    for (intptr_t i = 0; i < kw_rank_of(shaped); i++) {
        dynamic += mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), i);
        position += i < dimension && mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), i);
    }
    if (kw_op_is(op, "memref.alloc memref.alloca tensor.empty tensor.generate"))
        return kw_operand(op, position);
    if (!kw_op_is(op, "memref.subview memref.reinterpret_cast tensor.extract_slice"))
        return (MlirValue){0};
    if (kw_segment_size(op, 2) != dynamic)
        return (MlirValue){0};
    return kw_operand(op, 1 + kw_segment_size(op, 1) + position);
}

kw_linear kw_symbolic_size(kw_symbolic *s, MlirValue shaped, intptr_t dimension) {
    if (mlirShapedTypeIsDynamicDim(mlirValueGetType(shaped), dimension))
        shaped = kw_trace_shape(shaped);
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
    if (limits.least < 1 || !kw_linear_is_natural(proviso))
        range = value.ptr ? kw_signed_range(value) : index_window;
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
        return kw_symbolic_congruent(
            s, kw_operand(from.op, from.first + mlirAffineDimExprGetPosition(e)));
    if (mlirAffineExprIsASymbol(e))
        return kw_symbolic_congruent(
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

kw_linear kw_symbolic_extreme(kw_symbolic *s, MlirOperation op, intptr_t first, MlirAffineMap map,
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
    if (kw_linear_is_natural(x) && kw_linear_range(y).least > 0)
        return kw_linear_quotient(&s->atoms, x, y, false);
    return kw_linear_atom(&s->atoms, &(kw_atom){KW_ATOM_QUOTIENT, kw_signed_range(value), value,
                                                .x = x, .y = y, .provisos = {x}});
}

static kw_linear read_shift(kw_symbolic *s, MlirValue value, kw_linear x, kw_linear y) {
    MlirOperation op = kw_definer(value);
    kw_linear scale = kw_linear_power(&s->atoms, y, bits_of(value) - 2, false);
    if (kw_op_is(op, "arith.shli index.shl"))
        return kw_linear_product(&s->atoms, x, scale, kw_signed_range(value), false);
    if (kw_op_is(op, "arith.shrsi index.shrs"))
        return kw_linear_quotient(&s->atoms, x, scale, false);
    if (!kw_linear_is_constant(scale) || bits_of(value) == 64)
        return divide_natural(s, value, x, scale);
    x = wrap(s, x, (kw_interval){0, 2 * kw_signed_range(value).most + 1});
    return kw_linear_quotient(&s->atoms, x, scale, false);
}

static kw_linear read_binary(kw_symbolic *s, MlirValue value, MlirOperation op) {
    kw_atoms *atoms = &s->atoms;
    if (kw_op_is(op, "arith.addi index.add arith.subi index.sub")) {
        kw_linear left = kw_symbolic_congruent(s, kw_operand(op, 0));
        return kw_linear_add(left, kw_op_is(op, "arith.addi index.add") ? 1 : -1,
                             kw_symbolic_congruent(s, kw_operand(op, 1)));
    }
    kw_linear x = kw_symbolic_value(s, kw_operand(op, 0)), none = {0},
              y = kw_symbolic_value(s, kw_operand(op, 1));
    bool natural = kw_linear_is_natural(x) && kw_linear_is_natural(y);
    if (kw_op_is(op, "arith.muli index.mul"))
        return kw_linear_product(atoms, x, y, kw_signed_range(value), false);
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
        return kw_symbolic_congruent(s, source);
    kw_interval window = kw_signed_range(source);
    return wrap(s, kw_symbolic_congruent(s, source),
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
    intptr_t count = kw_segment_size(op, 0);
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
        return kw_symbolic_extreme(s, op, 0, kw_map_attribute(op, "map"), 0, 0,
                                   kw_op_is(op, "affine.min"));
    if (kw_op_is(op, "affine.delinearize_index"))
        return read_delinearized(s, value, op);
    if (kw_op_is(op, "affine.linearize_index"))
        return read_linearized(s, op);
    if (kw_op_is(op, "arith.select"))
        return read_select(s, op);
    if (kw_op_is(op, "linalg.index"))
        return kw_read_linalg_index(s, value, op);
    if (kw_op_is(op, "gpu.thread_id gpu.block_id gpu.block_dim gpu.grid_dim gpu.global_id"))
        return opaque(s, value, (kw_interval){0, UINT32_MAX});
    if (kw_op_is(op, "vector.vscale"))
        return opaque(s, value, (kw_interval){1, UINT16_MAX});
    if (kw_op_is(op, "arith. index.") && mlirOperationGetNumOperands(op) == 2 &&
        mlirOperationGetNumResults(op) == 1 && bits_of(value) > 1)
        return read_binary(s, value, op);
    return KW_LINEAR_UNKNOWN;
}

kw_linear kw_symbolic_congruent(kw_symbolic *s, MlirValue value) {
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
            form = kw_symbolic_size(s, kw_operand(op, 0), number);
        else if (!kw_symbolic_is_invariant(s, value))
            form = op.ptr ? read_result(s, value, op) : kw_read_loop_variable(s, value);
    }
    s->depth--;
    if (form.unknown)
        form = opaque(s, value, kw_signed_range(value));
    kw_map_put(&s->forms, value.ptr, kw_arena_copy(&s->atoms.arena, &form, 1, sizeof form));
    return form;
}
