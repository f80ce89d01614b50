/* PyTorch asserts that an embedding's index is in range at every element of the row that it names.
 * The condition is instead computed over just the loops that it depends on, and reduced. */
#include "compiler/checks/loops.h"
#include "compiler/idioms/idioms.h"
#include "compiler/idioms/linalg.h"
#include "compiler/import/scalarize.h"
#include "compiler/ir/control.h"
#include "compiler/ir/map.h"

#define COPYABLE "arith. math. complex. linalg.index tensor.extract tensor.dim"

/* What a condition is computed from. */
typedef struct slice {
    MlirOperation linalg;
    kw_linalg source;
    kw_map values; /* of the body: a set, and then from each to its copy */
    kw_dims loops;
} slice;

static bool is_in_body(const slice *s, MlirValue value) {
    return kw_is_inside(value, s->linalg);
}

/* False if the value depends on an output. */
static bool trace(slice *s, MlirValue value) {
    if (!is_in_body(s, value) || !kw_map_add(&s->values, value.ptr))
        return true;
    MlirOperation op = kw_definer(value);
    if (!op.ptr) {
        size_t operand = mlirBlockArgumentGetArgNumber(value);
        s->loops |= kw_loops_of(s->source.operands.items[operand].map);
        return operand < s->source.inputs;
    }
    if (kw_op_is(op, "linalg.index"))
        s->loops |= KW_DIM(kw_int_attribute(op, "dim"));
    bool is_free = mlirOperationGetNumResults(op) == 1;
    for (intptr_t i = 0; is_free && i < mlirOperationGetNumOperands(op); i++)
        is_free = trace(s, kw_operand(op, i));
    return is_free;
}

static MlirValue extent_of(kw_builder *b, const slice *s, size_t loop) {
    MlirValue shaped;
    intptr_t dimension;
    kw_find_loop_extent(s->linalg, loop, &shaped, &dimension);
    return kw_build_dim(b, shaped, dimension);
}

static MlirValue copy_of(const slice *s, MlirValue value) {
    return is_in_body(s, value) ? (MlirValue){kw_map_get(&s->values, value.ptr)} : value;
}

static void copy_steps(slice *s, kw_builder *body, const MlirAffineExpr *renamed) {
    KW_EACH_OP (op, kw_body(s->linalg)) {
        if (mlirOperationGetNumResults(op) != 1 || !copy_of(s, mlirOperationGetResult(op, 0)).ptr)
            continue;
        MlirOperation copy = mlirOperationClone(op);
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            mlirOperationSetOperand(copy, i, copy_of(s, kw_operand(op, i)));
        if (kw_op_is(op, "linalg.index")) {
            intptr_t loop = mlirAffineDimExprGetPosition(renamed[kw_int_attribute(op, "dim")]);
            kw_set_attribute(copy, "dim", kw_integer(body, 64, loop));
        }
        kw_build_insert(body, copy);
        kw_map_put(&s->values, mlirOperationGetResult(op, 0).ptr,
                   (void *)mlirOperationGetResult(copy, 0).ptr);
    }
}

/* An unwritten tensor with the sizes of the slice's loops.
 * `renamed` gets each loop's name among them. */
static MlirValue shape_of_loops(kw_builder *b, const slice *s, MlirAffineExpr *renamed) {
    size_t loops = kw_loop_count(&s->source), rank = 0;
    int64_t shape[loops + 1];
    kw_value_list dynamic = {0};
    for (size_t i = 0; i < loops; i++) {
        renamed[i] = (s->loops & KW_DIM(i)) ? mlirAffineDimExprGet(b->context, rank)
                                            : mlirAffineConstantExprGet(b->context, 0);
        MlirValue extent = extent_of(b, s, i);
        if ((s->loops & KW_DIM(i)) && !kw_constant_int(extent, &shape[rank++])) {
            shape[rank - 1] = KW_DYNAMIC;
            kw_vec_push(&dynamic, extent);
        }
    }
    MlirType type = mlirRankedTensorTypeGet(rank, shape, kw_int_type(b, 8), mlirAttributeGetNull());
    MlirValue empty =
        kw_build_typed(b, "tensor.empty", type, (kw_values){dynamic.items, dynamic.count});
    kw_vec_destroy(&dynamic);
    return empty;
}

static MlirAffineMap rename_loops(MlirAffineMap map, MlirAffineMap renaming) {
    intptr_t count = mlirAffineMapGetNumResults(map);
    MlirAffineExpr results[count + 1];
    for (intptr_t i = 0; i < count; i++)
        results[i] = mlirAffineExprCompose(mlirAffineMapGetResult(map, i), renaming);
    return mlirAffineMapGet(mlirAffineMapGetContext(map), mlirAffineMapGetNumDims(renaming), 0,
                            count, results);
}

/* Whether the condition holds at every point. */
static MlirValue reduce_condition(kw_builder *b, slice *s, MlirValue condition) {
    size_t loops = kw_loop_count(&s->source);
    MlirAffineExpr renamed[loops + 1];
    MlirValue shape = shape_of_loops(b, s, renamed);
    intptr_t rank = kw_rank_of(shape);
    MlirAffineMap renaming = mlirAffineMapGet(b->context, rank, 0, loops, renamed);

    kw_linalg test = {0};
    kw_value_list arguments = {0};
    for (size_t i = 0; i < s->source.inputs; i++) {
        MlirValue argument = mlirBlockGetArgument(kw_body(s->linalg), i);
        const kw_mapped *input = &s->source.operands.items[i];
        if (!copy_of(s, argument).ptr)
            continue;
        kw_vec_push(&arguments, argument);
        kw_vec_push(&test.operands, (kw_mapped){input->value, rename_loops(input->map, renaming)});
    }
    kw_vec_push(&test.operands,
                (kw_mapped){shape, mlirAffineMapMultiDimIdentityGet(b->context, rank)});
    test.inputs = test.operands.count;
    MlirValue all = kw_wrap_scalar(b, kw_build_int(b, kw_int_type(b, 1), true));
    kw_vec_push(&test.operands, (kw_mapped){all, mlirAffineMapZeroResultGet(b->context, rank, 0)});

    kw_builder body;
    all = mlirOperationGetResult(kw_build_linalg(b, &test, &body), 0);
    for (size_t i = 0; i < arguments.count; i++)
        kw_map_put(&s->values, arguments.items[i].ptr, (void *)kw_body_argument(&body, i).ptr);
    copy_steps(s, &body, renamed);
    MlirValue so_far = kw_body_argument(&body, arguments.count + 1);
    KW_BUILD(&body, "linalg.yield",
             KW_VALUES(kw_apply(&body, "arith.andi", so_far, copy_of(s, condition))));
    kw_vec_destroy(&arguments);
    return kw_unwrap_scalar(b, all);
}

/* The loops that the condition does not depend on may yet have no rounds. */
static kw_predicate has_points(kw_builder *b, const slice *s) {
    kw_predicate all = kw_known(1);
    for (size_t i = 0; i < kw_loop_count(&s->source); i++)
        if (!(s->loops & KW_DIM(i)))
            all = kw_both(b, all, kw_less(b, kw_known(0), kw_index_from(b, extent_of(b, s, i))));
    return all;
}

static bool hoist(MlirOperation linalg, MlirOperation assertion) {
    slice s = {linalg, kw_linalg_of(linalg)};
    bool is_free = trace(&s, kw_operand(assertion, 0));
    if (is_free) {
        kw_builder b = kw_build_before(linalg);
        kw_scope branch = kw_open_if(&b, has_points(&b, &s));
        mlirOperationSetOperand(assertion, 0, reduce_condition(&b, &s, kw_operand(assertion, 0)));
        mlirOperationRemoveFromParent(assertion);
        kw_build_insert(&b, assertion);
        kw_close(&b, &branch);
    }
    kw_map_destroy(&s.values);
    kw_vec_destroy(&s.source.operands);
    return is_free;
}

kw_error *kw_hoist_assertions(kw_unit *unit) {
    KW_EACH_UNDER (linalg, unit->module, "linalg.generic linalg.map linalg.reduce") {
        if (!mlirOperationGetNumResults(*linalg) || !kw_contains(*linalg, "cf.assert") ||
            !kw_has_plain_body(*linalg))
            continue;
        /* An assertion stays behind whatever came before it and has an effect. */
        KW_EACH_OP (op, kw_body(*linalg))
            if (kw_op_is(op, "cf.assert") ? !hoist(*linalg, op) : !kw_op_is(op, COPYABLE))
                break;
        kw_prune_body(*linalg);
    }
    return NULL;
}
