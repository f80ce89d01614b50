/* Integer arithmetic, read as monomials. What is none becomes an unknown, and the same operation on
 * equal operands becomes the same unknown. */
#include "compiler/ir/ops.h"
#include "compiler/ir/require.h"
#include "compiler/shapes/sizes.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

enum { LARGEST_FACTOR = 1 << 20, MOST_OPERANDS = 3 };

bool kw_is_size_type(MlirType type) {
    return mlirTypeIsAIndex(type) || (mlirTypeIsAInteger(type) && mlirIntegerTypeIsSignless(type) &&
                                      (kw_bits_of(type) == 64 || kw_bits_of(type) == 1));
}

static bool is_boolean(MlirType type) {
    return kw_bits_of(type) == 1;
}

/* MLIR keeps one copy of each string, so its address serves as a key for any bytes. */
static const void *key_of(const kw_sizes *s, const void *bytes, size_t size) {
    return mlirStringAttrGet(s->unit->context, (MlirStringRef){bytes, size}).ptr;
}

static void set_integer(kw_sizes *s, MlirValue integer, kw_monomial x) {
    kw_map_put(&s->integers, integer.ptr, kw_arena_copy(&s->unit->arena, &x, 1, sizeof x));
}

kw_monomial kw_new_unknown(kw_sizes *s, MlirValue value, intptr_t axis, int64_t least) {
    kw_unknown unknown = {value, axis, s->age++, least};
    return (kw_monomial){1, 1, {kw_arena_copy(&s->unit->arena, &unknown, 1, sizeof unknown)}};
}

kw_monomial kw_integer_of(kw_sizes *s, MlirValue integer) {
    int64_t constant;
    if (kw_constant_int(integer, &constant))
        return kw_monomial_of(is_boolean(mlirValueGetType(integer)) ? constant & 1 : constant);
    if (!kw_map_get(&s->integers, integer.ptr))
        set_integer(s, integer, kw_new_unknown(s, integer, -1, INT64_MIN));
    return kw_monomial_update(*(kw_monomial *)kw_map_get(&s->integers, integer.ptr));
}

static MlirValue build_anew(kw_sizes *s, kw_monomial x, MlirType type) {
    const kw_unknown *sole = kw_sole_unknown(x);
    MlirType index = mlirIndexTypeGet(s->b.context);
    if (x.degree == 0)
        return kw_build_int(&s->b, type, x.factor);
    if (sole && sole->axis < 0)
        return kw_convert(&s->b, "arith.index_cast", type, sole->value);
    if (!mlirTypeIsAIndex(type))
        return kw_convert(&s->b, "arith.index_cast", type, kw_build_monomial(s, x, index));
    if (sole)
        return kw_build_dim(&s->b, sole->value, sole->axis);
    kw_monomial part =
        x.factor != 1 ? kw_monomial_of(x.factor) : (kw_monomial){1, 1, {*x.unknowns}};
    kw_monomial rest = x;
    rest.factor = 1;
    if (x.factor == 1)
        kw_monomial_divide(x, part, &rest);
    return kw_apply(&s->b, "arith.muli", kw_build_monomial(s, rest, index),
                    kw_build_monomial(s, part, index));
}

MlirValue kw_build_monomial(kw_sizes *s, kw_monomial x, MlirType type) {
    const struct {
        kw_monomial x;
        MlirType type;
    } wanted = {x, type};
    const void *key = key_of(s, &wanted, sizeof wanted);
    MlirValue value = {kw_map_get(&s->built, key)};
    if (!value.ptr) {
        value = build_anew(s, x, type);
        kw_map_put(&s->built, key, (void *)value.ptr);
        set_integer(s, value, x);
    }
    return value;
}

/* A small multiple of some of a tensor's sizes overflows only beside a size of 0, or in a tensor
 * that no machine could hold. The call then ends. Any other product may be meant to wrap. */
static bool rule_out_overflow(kw_sizes *s, kw_monomial x) {
    bool is_count = false;
    kw_monomial bare = x;
    bare.factor = 1;
    KW_EACH (count, &s->counts)
        is_count |= kw_monomial_divide(kw_monomial_update(*count), bare, &(kw_monomial){0});
    if (!s->may_require || !is_count || x.factor > LARGEST_FACTOR)
        return false;
    if (!kw_map_add(&s->unknowns, key_of(s, &x, sizeof x)))
        return true;
    kw_builder *b = &s->b;
    MlirType f64 = mlirF64TypeGet(b->context);
    MlirValue product = kw_build_float(b, f64, (double)x.factor);
    for (int i = 0; i < x.degree; i++) {
        MlirValue size =
            kw_build_monomial(s, (kw_monomial){1, 1, {x.unknowns[i]}}, kw_int_type(b, 64));
        product = kw_apply(b, "arith.mulf", product, kw_convert(b, "arith.uitofp", f64, size));
    }
    kw_build_require(s->unit, b,
                     kw_build_compare(b, "olt", product, kw_build_float(b, f64, 0x1p62)),
                     KW_RT_ASSERTION, "a product of an array's sizes overflows", (kw_values){0});
    return true;
}

int64_t kw_least_of(kw_sizes *s, kw_monomial x) {
    if (x.degree == 0 || kw_sole_unknown(x))
        return x.degree ? x.unknowns[0]->least : x.factor;
    int64_t least = x.factor;
    for (int i = 0; i < x.degree; i++)
        least = x.unknowns[i]->least > 0 ? least : KW_MIN(least, x.unknowns[i]->least);
    return least >= 0 && rule_out_overflow(s, x) ? least : INT64_MIN;
}

/* Of `x`, which is not 0. */
static void note_nonzero(kw_monomial x) {
    for (int i = 0; i < x.degree; i++)
        if (x.unknowns[i]->least == 0)
            x.unknowns[i]->least = 1;
}

void kw_note_equal(kw_sizes *s, kw_monomial x, kw_monomial y) {
    kw_unknown *newer = kw_sole_unknown(x), *other = kw_sole_unknown(y);
    if (other && (!newer || other->age > newer->age)) {
        kw_note_equal(s, y, x);
        return;
    }
    if (!newer || newer->found_as || (y.degree && y.unknowns[y.degree - 1]->age >= newer->age))
        return;
    newer->found_as = kw_arena_copy(&s->unit->arena, &y, 1, sizeof y);
    if (other)
        other->least = KW_MAX(other->least, newer->least);
}

void kw_note_true(kw_sizes *s, MlirValue condition) {
    MlirOperation op = kw_definer(condition);
    if (kw_op_is(op, "arith.andi")) {
        kw_note_true(s, kw_operand(op, 0));
        kw_note_true(s, kw_operand(op, 1));
    } else if (kw_op_is(op, "arith.cmpi") && kw_is_size_type(kw_operand_type(op, 0)) &&
               !is_boolean(kw_operand_type(op, 0))) {
        kw_monomial x = kw_integer_of(s, kw_operand(op, 0)),
                    y = kw_integer_of(s, kw_operand(op, 1));
        kw_cmpi_predicate predicate = kw_cmpi_predicate_of(op);
        kw_unknown *sole = kw_sole_unknown(x);
        bool is_bound = y.degree == 0 && y.factor < INT64_MAX;
        if (predicate == KW_EQ)
            kw_note_equal(s, x, y);
        else if ((predicate == KW_SGT || predicate == KW_SGE) && sole && is_bound)
            sole->least = KW_MAX(sole->least, y.factor + (predicate == KW_SGT));
    }
    kw_note_equal(s, kw_integer_of(s, condition), kw_monomial_of(1));
}

/* How `x` can stand to `y`, as a set. */
enum { BELOW = 1, SAME = 2, ABOVE = 4, ANY_ORDER = BELOW | SAME | ABOVE };

static unsigned order_of(kw_sizes *s, kw_monomial x, kw_monomial y, bool is_signed) {
    if (kw_monomials_equal(x, y))
        return SAME;
    if (x.degree && y.degree)
        return ANY_ORDER;
    if (y.degree) {
        unsigned reverse = order_of(s, y, x, is_signed);
        return (reverse & SAME) | (reverse & BELOW ? ABOVE : 0) | (reverse & ABOVE ? BELOW : 0);
    }
    int64_t least = kw_least_of(s, x);
    if (!is_signed && (least < 0 || y.factor < 0))
        return ANY_ORDER;
    return least > y.factor    ? ABOVE
           : !x.degree         ? BELOW
           : least == y.factor ? SAME | ABOVE
                               : ANY_ORDER;
}

static bool compare(kw_sizes *s, MlirOperation op, const kw_monomial *x, kw_monomial *result) {
    static const unsigned holds[] = {
        [KW_EQ] = SAME,   [KW_NE] = BELOW | ABOVE, [KW_SLT] = BELOW, [KW_SLE] = BELOW | SAME,
        [KW_SGT] = ABOVE, [KW_SGE] = SAME | ABOVE, [KW_ULT] = BELOW, [KW_ULE] = BELOW | SAME,
        [KW_UGT] = ABOVE, [KW_UGE] = SAME | ABOVE};
    kw_cmpi_predicate predicate = kw_cmpi_predicate_of(op);
    unsigned order = order_of(s, x[0], x[1], kw_predicate_name(op)[0] != 'u');
    *result = kw_monomial_of((order & holds[predicate]) != 0);
    return !(order & holds[predicate]) || !(order & ~holds[predicate]);
}

static bool choose_extreme(kw_sizes *s, MlirOperation op, const kw_monomial *x,
                           kw_monomial *result) {
    unsigned order = order_of(s, x[0], x[1], kw_op_is(op, "arith.minsi arith.maxsi"));
    *result = x[!(order & BELOW) == kw_op_is(op, "arith.minsi arith.minui")];
    return !(order & BELOW) || !(order & ABOVE);
}

static bool add(kw_monomial x, kw_monomial y, kw_monomial *sum) {
    *sum = x.factor ? x : y;
    sum->factor = (int64_t)((uint64_t)x.factor + (uint64_t)y.factor);
    if (sum->factor == 0)
        *sum = kw_monomial_of(0);
    return !x.factor || !y.factor || kw_same_unknowns(x, y);
}

/* The division goes, but its failure on a zero stays. */
static bool divide(kw_sizes *s, kw_monomial x, kw_monomial y, kw_monomial *quotient) {
    if (!kw_monomial_divide(x, y, quotient) || kw_least_of(s, x) < 0 || kw_least_of(s, y) < 0)
        return false;
    if (kw_least_of(s, y) > 0)
        return true;
    if (!s->may_require)
        return false;
    MlirValue divisor = kw_build_monomial(s, y, mlirIndexTypeGet(s->b.context));
    kw_build_require(s->unit, &s->b, kw_compare_to(&s->b, "ne", divisor, 0), KW_RT_DIVISION_BY_ZERO,
                     "", (kw_values){0});
    note_nonzero(y);
    return true;
}

static bool evaluate_affine(kw_sizes *s, MlirOperation op, MlirAffineExpr e, kw_monomial *result) {
    intptr_t dims = mlirAffineMapGetNumDims(kw_map_attribute(op, "map"));
    kw_monomial x, y;
    if (mlirAffineExprIsAConstant(e))
        *result = kw_monomial_of(mlirAffineConstantExprGetValue(e));
    else if (mlirAffineExprIsADim(e))
        *result = kw_integer_of(s, kw_operand(op, mlirAffineDimExprGetPosition(e)));
    else if (mlirAffineExprIsASymbol(e))
        *result = kw_integer_of(s, kw_operand(op, dims + mlirAffineSymbolExprGetPosition(e)));
    else
        return evaluate_affine(s, op, mlirAffineBinaryOpExprGetLHS(e), &x) &&
               evaluate_affine(s, op, mlirAffineBinaryOpExprGetRHS(e), &y) &&
               (mlirAffineExprIsAAdd(e)   ? add(x, y, result)
                : mlirAffineExprIsAMul(e) ? kw_monomial_multiply(x, y, result)
                                          : !mlirAffineExprIsAMod(e) && divide(s, x, y, result));
    return true;
}

static bool evaluate_booleans(MlirOperation op, const kw_monomial *x, kw_monomial *result) {
    int known = x[0].degree != 0; /* the operand that is a constant, if either is */
    if (x[known].degree)
        return false;
    if (kw_op_is(op, "arith.andi arith.ori")) {
        *result = x[x[known].factor == kw_op_is(op, "arith.ori") ? known : !known];
        return true;
    }
    *result = kw_monomial_of(x[0].factor ^ x[1].factor);
    return kw_op_is(op, "arith.extui arith.xori") && !x[0].degree && !x[1].degree;
}

static bool evaluate(kw_sizes *s, MlirOperation op, kw_monomial *x, kw_monomial *result) {
    if (kw_op_is(op, "arith.select")) {
        *result = x[x[0].factor ? 1 : 2];
        return x[0].degree == 0 || kw_monomials_equal(x[1], x[2]);
    }
    if (kw_op_is(op, "affine.apply"))
        return evaluate_affine(s, op, mlirAffineMapGetResult(kw_map_attribute(op, "map"), 0),
                               result);
    if (kw_any_operand(op, is_boolean))
        return evaluate_booleans(op, x, result);
    if (kw_op_is(op, "arith.index_cast")) {
        *result = x[0];
        return !is_boolean(kw_result_type(op, 0));
    }
    if (kw_op_is(op, "arith.subi"))
        kw_monomial_multiply(x[1], kw_monomial_of(-1), &x[1]);
    if (kw_op_is(op, "arith.addi arith.subi"))
        return add(x[0], x[1], result);
    if (kw_op_is(op, "arith.muli"))
        return kw_monomial_multiply(x[0], x[1], result);
    if (kw_op_is(op, "arith.divsi arith.divui arith.floordivsi arith.ceildivsi"))
        return divide(s, x[0], x[1], result);
    if (kw_op_is(op, "arith.minsi arith.maxsi arith.minui arith.maxui"))
        return choose_extreme(s, op, x, result);
    return kw_op_is(op, "arith.cmpi") && compare(s, op, x, result);
}

static int64_t least_result(kw_sizes *s, MlirOperation op, const kw_monomial *x) {
    if (is_boolean(kw_result_type(op, 0)) || !kw_op_is(op, "arith.minsi arith.maxsi arith.select"))
        return INT64_MIN;
    x += kw_op_is(op, "arith.select");
    int64_t one = kw_least_of(s, x[0]), other = kw_least_of(s, x[1]);
    return kw_op_is(op, "arith.maxsi") ? KW_MAX(one, other) : KW_MIN(one, other);
}

static bool is_other_type(MlirType type) {
    return !kw_is_size_type(type);
}

void kw_read_integer(kw_sizes *s, MlirOperation op) {
    intptr_t count = mlirOperationGetNumOperands(op);
    int64_t axis;
    if (kw_op_is(op, "tensor.dim memref.dim") && mlirShapedTypeHasRank(kw_operand_type(op, 0)) &&
        kw_constant_int(kw_operand(op, 1), &axis) && axis >= 0 &&
        axis < kw_rank_of(kw_operand(op, 0)))
        set_integer(s, mlirOperationGetResult(op, 0), kw_size_of(s, kw_operand(op, 0), axis));
    if (!kw_op_is(op, "arith. affine.apply") || count == 0 || count > MOST_OPERANDS ||
        mlirOperationGetNumResults(op) != 1 || kw_any_operand(op, is_other_type) ||
        kw_any_result(op, is_other_type))
        return;
    struct {
        const char *name;
        MlirAttribute attribute;
        MlirType type;
        kw_monomial operands[MOST_OPERANDS];
    } form = {kw_op_name(op), {0}, kw_result_type(op, 0)};
    if (mlirOperationGetNumAttributes(op)) /* a predicate, a map or flags */
        form.attribute = mlirOperationGetAttribute(op, 0).attribute;
    for (intptr_t i = 0; i < count; i++)
        form.operands[i] = kw_integer_of(s, kw_operand(op, i));
    const void *key = key_of(s, &form, sizeof form);
    MlirValue value = mlirOperationGetResult(op, 0), twin = {kw_map_get(&s->unknowns, key)};
    kw_monomial result;
    if (evaluate(s, op, form.operands, &result)) {
        set_integer(s, value, result);
    } else if (twin.ptr) {
        set_integer(s, value, kw_integer_of(s, twin));
    } else {
        set_integer(s, value, kw_new_unknown(s, value, -1, least_result(s, op, form.operands)));
        kw_map_put(&s->unknowns, key, (void *)value.ptr);
    }
}
