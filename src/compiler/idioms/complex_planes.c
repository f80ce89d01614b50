/* An operation on complex tensors becomes one on planes of their real and imaginary parts, between
 * operations that split and join those. Where one's join meets the next one's split, both go; the
 * rest mostly fuse. A product of matrices becomes four real ones. */
#include "compiler/idioms/complex.h"

#include "compiler/idioms/idioms.h"
#include "compiler/ir/map.h"
#include "compiler/ir/types.h"

#define VIEWS "tensor.expand_shape tensor.collapse_shape tensor.extract_slice tensor.cast"

typedef struct planes {
    MlirValue of[2];
} planes;

static MlirType plane_type(MlirValue tensor) {
    return kw_tensor_like(mlirValueGetType(tensor), kw_part_type(tensor), mlirAttributeGetNull());
}

static MlirOperation build_elementwise(kw_builder *b, kw_values operands, size_t inputs,
                                       kw_builder *body) {
    kw_linalg linalg = {.inputs = inputs};
    KW_EACH (operand, &operands)
        kw_vec_push(&linalg.operands, (kw_mapped){*operand, mlirAffineMapMultiDimIdentityGet(
                                                                b->context, kw_rank_of(*operand))});
    return kw_build_linalg(b, &linalg, body);
}

static bool is_joined(const kw_map *joins, MlirValue tensor) {
    MlirOperation op = kw_definer(kw_look_through(tensor, VIEWS));
    return op.ptr && kw_map_get(joins, op.ptr);
}

static MlirValue retyped_copy(kw_builder *b, MlirValue result, MlirValue source) {
    MlirOperation copy = mlirOperationClone(kw_definer(result));
    if (source.ptr)
        mlirOperationSetOperand(copy, 0, source);
    mlirValueSetType(mlirOperationGetResult(copy, 0), plane_type(result));
    kw_build_insert(b, copy);
    return mlirOperationGetResult(copy, 0);
}

static planes split(const kw_map *joins, kw_builder *b, MlirValue x) {
    MlirOperation op = kw_definer(x);
    if (!mlirTypeIsATensor(mlirValueGetType(x)))
        return (planes){{kw_complex_part(b, x, KW_REAL), kw_complex_part(b, x, KW_IMAGINARY)}};
    if (op.ptr && kw_map_get(joins, op.ptr))
        return (planes){{kw_operand(op, 0), kw_operand(op, 1)}};
    bool is_view = kw_op_is(op, VIEWS) && is_joined(joins, x) &&
                   mlirTypeIsARankedTensor(kw_operand_type(op, 0));
    if (is_view || kw_op_is(op, "tensor.empty")) {
        planes p = is_view ? split(joins, b, kw_operand(op, 0)) : (planes){0};
        for (int part = 0; part < 2; part++)
            p.of[part] = retyped_copy(b, x, p.of[part]);
        return p;
    }
    kw_builder body;
    MlirValue real = kw_build_empty(b, plane_type(x), x);
    op = build_elementwise(b, KW_VALUES(x, real, kw_build_empty(b, plane_type(x), x)), 1, &body);
    real = kw_complex_part(&body, kw_body_argument(&body, 0), KW_REAL);
    KW_BUILD(&body, "linalg.yield",
             KW_VALUES(real, kw_complex_part(&body, kw_body_argument(&body, 0), KW_IMAGINARY)));
    return (planes){{mlirOperationGetResult(op, 0), mlirOperationGetResult(op, 1)}};
}

static void join(kw_map *joins, kw_builder *b, planes p, MlirValue old) {
    kw_builder body;
    MlirValue empty = kw_build_empty(b, mlirValueGetType(old), p.of[KW_REAL]);
    MlirOperation op = build_elementwise(b, KW_VALUES(p.of[0], p.of[1], empty), 2, &body);
    KW_BUILD(
        &body, "linalg.yield",
        KW_VALUES(kw_build_complex(&body, kw_body_argument(&body, 0), kw_body_argument(&body, 1))));
    kw_map_add(joins, op.ptr);
    mlirValueReplaceAllUsesOfWith(old, mlirOperationGetResult(op, 0));
}

static bool takes_both(MlirOperation op, const char *name, MlirValue x, MlirValue y) {
    if (!kw_op_is(op, name))
        return false;
    MlirValue first = kw_operand(op, 0), second = kw_operand(op, 1);
    return (first.ptr == x.ptr && second.ptr == y.ptr) ||
           (first.ptr == y.ptr && second.ptr == x.ptr);
}

/* Whether it sums products, and uses each element of either factor for several results. */
static bool is_matrix_product(MlirOperation op) {
    MlirBlock body = kw_body(op);
    MlirOperation product = mlirBlockGetFirstOperation(body);
    if (mlirOperationGetNumOperands(op) != 3 || mlirOperationGetNumResults(op) != 1 ||
        !takes_both(product, "complex.mul", mlirBlockGetArgument(body, 0),
                    mlirBlockGetArgument(body, 1)))
        return false;
    MlirOperation sum = mlirOperationGetNextInBlock(product), yield = mlirBlockGetTerminator(body);
    if (!takes_both(sum, "complex.add", mlirBlockGetArgument(body, 2),
                    mlirOperationGetResult(product, 0)) ||
        mlirOperationGetNextInBlock(sum).ptr != yield.ptr ||
        kw_definer(kw_operand(yield, 0)).ptr != sum.ptr)
        return false;
    kw_dims lhs = kw_loops_of(kw_indexing_map(op, 0)), rhs = kw_loops_of(kw_indexing_map(op, 1)),
            result = kw_loops_of(kw_indexing_map(op, 2));
    return (result & ~lhs) && (result & ~rhs) && (lhs & rhs & ~result);
}

static void multiply_planes(kw_map *joins, MlirOperation op) {
    kw_builder b = kw_build_before(op), body;
    planes x[3];
    for (int i = 0; i < 3; i++)
        x[i] = split(joins, &b, kw_operand(op, i));
    for (int term = 0; term < 4; term++) {
        int left = term / 2, right = term % 2;
        MlirValue *sum = &x[2].of[left ^ right];
        kw_linalg real = kw_linalg_of(op);
        real.operands.items[0].value = x[0].of[left];
        real.operands.items[1].value = x[1].of[right];
        real.operands.items[2].value = *sum;
        *sum = mlirOperationGetResult(kw_build_linalg(&b, &real, &body), 0);
        MlirValue factor = kw_body_argument(&body, 1);
        if (left && right)
            factor = kw_build_same(&body, "arith.negf", KW_VALUES(factor));
        MlirValue product = kw_apply(&body, "arith.mulf", kw_body_argument(&body, 0), factor);
        KW_BUILD(&body, "linalg.yield",
                 KW_VALUES(kw_apply(&body, "arith.addf", kw_body_argument(&body, 2), product)));
    }
    join(joins, &b, x[2], mlirOperationGetResult(op, 0));
    mlirOperationDestroy(op);
}

static kw_linalg split_operands(const kw_map *joins, kw_builder *b, MlirOperation op) {
    kw_linalg old = kw_linalg_of(op), real = {0};
    for (size_t i = 0; i < old.operands.count; i++) {
        kw_mapped operand = old.operands.items[i];
        if (i == old.inputs)
            real.inputs = real.operands.count;
        if (!kw_has_complex_elements(mlirValueGetType(operand.value))) {
            kw_vec_push(&real.operands, operand);
            continue;
        }
        bool is_dead = i >= old.inputs && kw_linalg_overwrites(op, i);
        planes p = split(joins, b,
                         is_dead ? kw_build_empty(b, mlirValueGetType(operand.value), operand.value)
                                 : operand.value);
        for (int part = 0; part < 2; part++)
            kw_vec_push(&real.operands, (kw_mapped){p.of[part], operand.map});
    }
    kw_vec_destroy(&old.operands);
    return real;
}

static void compute_on_planes(kw_map *joins, MlirOperation op) {
    kw_builder b = kw_build_before(op), body;
    kw_linalg linalg = split_operands(joins, &b, op);
    MlirOperation real = kw_build_linalg(&b, &linalg, &body);
    kw_value_list values = {0};
    for (intptr_t i = 0, next = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue x = kw_body_argument(&body, next++);
        if (kw_has_complex_elements(kw_operand_type(op, i)))
            x = kw_build_complex(&body, x, kw_body_argument(&body, next++));
        kw_vec_push(&values, x);
    }
    MlirOperation yield =
        kw_inline_block(&body, kw_body(op), (kw_values){values.items, values.count});

    values.count = 0;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
        MlirValue x = kw_operand(yield, i), old = mlirOperationGetResult(op, i),
                  first = mlirOperationGetResult(real, values.count);
        if (!mlirTypeIsAComplex(mlirValueGetType(x))) {
            kw_vec_push(&values, x);
            mlirValueReplaceAllUsesOfWith(old, first);
            continue;
        }
        join(joins, &b, (planes){{first, mlirOperationGetResult(real, values.count + 1)}}, old);
        for (int part = 0; part < 2; part++)
            kw_vec_push(&values, kw_complex_part(&body, x, part));
    }
    KW_BUILD(&body, "linalg.yield", {values.items, values.count});
    kw_vec_destroy(&values);
    mlirOperationDestroy(op);
}

static bool has_other_parts(MlirType type) {
    if (!kw_has_complex_elements(type))
        return false;
    MlirType part = mlirComplexTypeGetElementType(kw_element_of(type));
    return !mlirTypeIsAF32(part) && !mlirTypeIsAF64(part);
}

static bool is_double(MlirType type) {
    return kw_has_complex_elements(type) &&
           mlirTypeIsAF64(mlirComplexTypeGetElementType(kw_element_of(type)));
}

/* No schedule splits or joins `complex<f64>`, so those take passes of their own, which a little
 * arithmetic on its own does not repay. */
static bool repays_planes(const kw_map *joins, MlirOperation op) {
    kw_linalg linalg = kw_linalg_of(op);
    bool repays = !kw_any_operand(op, is_double) || kw_op_is(op, "linalg.fill") ||
                  kw_contains(op, "math. complex.abs complex.angle complex.div complex.exp "
                                  "complex.expm1 complex.pow complex.sign complex.sqrt "
                                  "complex.rsqrt complex.tan complex.tanh");
    repays |= !mlirAffineMapIsPermutation(linalg.operands.items[linalg.inputs].map);
    for (size_t i = 0; i < linalg.inputs; i++)
        repays |= is_joined(joins, linalg.operands.items[i].value);
    kw_vec_destroy(&linalg.operands);
    return repays;
}

static void erase_unused(const kw_map *joins, MlirOperation module) {
    kw_op_list ops = kw_collect(module, "linalg.generic tensor.empty " VIEWS);
    while (ops.count) {
        MlirOperation op = ops.items[--ops.count];
        if ((!kw_op_is(op, "linalg.generic") || kw_map_get(joins, op.ptr)) &&
            kw_has_complex_elements(kw_result_type(op, 0)) &&
            !mlirValueGetFirstUse(mlirOperationGetResult(op, 0)).ptr)
            mlirOperationDestroy(op);
    }
    kw_vec_destroy(&ops);
}

kw_error *kw_split_complex_tensors(kw_unit *unit) {
    kw_map joins = {0}; /* the set of those made here */
    KW_EACH_UNDER (op, unit->module, "linalg.") {
        if (!mlirOperationGetNumResults(*op) || !kw_any_operand(*op, kw_has_complex_elements) ||
            kw_any_operand(*op, has_other_parts) || kw_any_operand(*op, kw_is_memref) ||
            !kw_has_plain_body(*op))
            continue;
        if (is_matrix_product(*op))
            multiply_planes(&joins, *op);
        else if (repays_planes(&joins, *op))
            compute_on_planes(&joins, *op);
    }
    erase_unused(&joins, unit->module);
    kw_map_destroy(&joins);
    return NULL;
}
