/* A box as a `linalg.generic`. Each reference gets a view of its own, with an axis for each of the
 * box's loops that moves it, so that any linear subscripts become a plain indexing map. */
#include "compiler/cpu/loops/emit.h"

#include "compiler/graph/generic.h"
#include "compiler/graph/loops/window.h"

#include <mlir-c/AffineExpr.h>

typedef struct box_emitter {
    kw_region_emitter *e;
    const kw_loop_plan *plan;
    const kw_loop_scope *scope;
    kw_dims dims;
    kw_index first[KW_MAX_DEPTH], counts[KW_MAX_DEPTH];
} box_emitter;

static int loop_number(const box_emitter *x, int dim) {
    return __builtin_popcount(x->dims & (KW_DIM(dim) - 1));
}

static int64_t factor_of(const box_emitter *x, const kw_array_ref *r, int axis, int dim) {
    return kw_coefficient(r->subscripts[axis], x->scope->loops[dim]->counter);
}

/* Sets `dims` to the loop along each of its axes, the longest stride first. */
static kw_strided_window find_window(const box_emitter *x, const kw_array_ref *r, int *dims) {
    kw_builder *b = x->e->b;
    const kw_memref_view *view = &r->array->view;
    const kw_layout *layout = kw_map_get(&x->e->layouts, view->memref.ptr);
    kw_strided_window w = {0};
    KW_EACH_DIM (dim, x->dims) {
        bool moves = false;
        for (int axis = 0; axis < view->rank; axis++)
            moves |= factor_of(x, r, axis, dim) != 0;
        int place = w.rank;
        for (; moves && place && llabs(r->steps[dims[place - 1]]) < llabs(r->steps[dim]); place--)
            dims[place] = dims[place - 1];
        dims[place] = dim;
        w.rank += moves;
    }
    if (!view->dense)
        w.offset = kw_index_from(b, mlirOperationGetResult(kw_build_metadata(b, view->memref), 1));
    for (int axis = 0; axis < view->rank; axis++) {
        kw_index stride = layout->strides[axis];
        w.offset =
            kw_add(b, w.offset, kw_multiply(b, kw_emit_formula(x->e, r->subscripts[axis]), stride));
        for (int i = 0; i < w.rank; i++)
            w.strides[i] = kw_add(b, w.strides[i],
                                  kw_multiply(b, kw_known(factor_of(x, r, axis, dims[i])), stride));
    }
    for (int i = 0; i < w.rank; i++)
        w.sizes[i] = x->counts[dims[i]];
    return w;
}

static MlirValue build_operand(const box_emitter *x, const kw_array_ref *r, MlirAffineMap *map) {
    kw_builder *b = x->e->b;
    int dims[KW_MAX_DEPTH];
    kw_strided_window w = find_window(x, r, dims);
    MlirAffineExpr loops[KW_MAX_DEPTH];
    for (int i = 0; i < w.rank; i++)
        loops[i] = mlirAffineDimExprGet(b->context, loop_number(x, dims[i]));
    *map = mlirAffineMapGet(b->context, __builtin_popcount(x->dims), 0, w.rank, loops);
    return kw_build_window(b, r->array->view.memref, &w);
}

/* The source's loop variables, in the body. */
static kw_map define_variables(const box_emitter *x, kw_builder *body) {
    KW_EACH_DIM (i, x->dims) {
        MlirValue index = KW_BUILD_VALUE(
            body, "linalg.index", .results = KW_TYPES(mlirIndexTypeGet(body->context)),
            .attributes = {{"dim", kw_integer(body, 64, loop_number(x, i))}});
        kw_bind_variable(x->e, x->scope->loops[i]->counter,
                         kw_add(body, x->first[i], kw_index_from(body, index)));
    }
    kw_region_emitter inside = *x->e;
    inside.b = body;
    return kw_emit_source_variables(&inside, x->scope);
}

/* s - x * y has the bits of s + x * -y, which is a GEMM's step. The negated factor is the one that
 * moves along the result's rows, since that is packed anyway. */
static MlirValue subtract_by_adding(const box_emitter *x, kw_builder *b, MlirOperation difference) {
    const kw_array_ref *store = x->plan->statement->store;
    MlirOperation source = kw_definer(kw_operand(kw_definer(kw_operand(store->op, 0)), 1));
    const kw_array_ref *load =
        kw_map_get(&x->e->model->accesses, kw_owner(kw_operand(source, 0)).ptr);
    int negated = 1;
    KW_EACH_DIM (dim, load ? x->dims : 0)
        negated &= !(llabs(store->steps[dim]) == 1 && load->steps[dim]);
    MlirOperation product = kw_definer(kw_operand(difference, 1));
    MlirValue factors[] = {kw_operand(product, 0), kw_operand(product, 1)};
    factors[negated] = kw_build_same(b, "arith.negf", KW_VALUES(factors[negated]));
    MlirValue term = kw_apply(b, "arith.mulf", factors[0], factors[1]);
    MlirValue sum = kw_apply(b, "arith.addf", kw_operand(difference, 0), term);
    kw_set_attribute(kw_definer(term), "fastmath", kw_attribute(product, "fastmath"));
    kw_set_attribute(kw_definer(sum), "fastmath", kw_attribute(difference, "fastmath"));
    return sum;
}

/* A linalg reduction may reorder its terms and fuse its products; the source's only by its flags.
 */
static void forbid_liberties(MlirBlock body) {
    MlirAttribute mark =
        mlirUnitAttrGet(mlirOperationGetContext(mlirBlockGetParentOperation(body)));
    KW_EACH_OP (op, body) {
        if (!kw_attribute(op, "fastmath").ptr)
            continue;
        bool fuses = kw_has_fastmath(op, "contract");
        for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
            if (kw_op_is(kw_definer(kw_operand(op, i)), "arith.mulf"))
                fuses &= kw_has_fastmath(kw_definer(kw_operand(op, i)), "contract");
        if (!fuses)
            kw_set_attribute(op, KW_UNFUSED, mark);
        if (!kw_has_fastmath(op, "reassoc"))
            kw_set_attribute(op, KW_IN_ORDER, mark);
    }
}

/* From the last to the first, as each may free those before it. */
static void erase_unused(MlirOperation op) {
    if (!op.ptr)
        return;
    erase_unused(mlirOperationGetNextInBlock(op));
    if (mlirOperationGetNumResults(op) == 1 &&
        !mlirValueGetFirstUse(mlirOperationGetResult(op, 0)).ptr)
        mlirOperationDestroy(op);
}

static void build_body(const box_emitter *x, MlirOperation generic, bool reduces) {
    const kw_statement *s = x->plan->statement;
    kw_builder body = kw_build_in_generic(generic);
    kw_map clones = define_variables(x, &body);
    intptr_t input = 0, output = mlirOperationGetNumOperands(generic) - 1;
    KW_EACH (op, &s->ops) {
        const kw_array_ref *r = kw_map_get(&x->e->model->accesses, op->ptr);
        if (!r)
            kw_clone_with(&body, *op, &clones);
        else if (r != s->store)
            kw_map_put(&clones, mlirOperationGetResult(*op, 0).ptr,
                       (void *)mlirBlockGetArgument(body.block,
                                                    kw_same_element(r, s->store) ? output : input++)
                           .ptr);
    }
    MlirValue stored = kw_operand(s->store->op, 0), value = {kw_map_get(&clones, stored.ptr)};
    MlirOperation step = kw_definer(stored);
    if (value.ptr && reduces && kw_op_is(step, "arith.subf") &&
        kw_op_is(kw_definer(kw_operand(step, 1)), "arith.mulf"))
        value = subtract_by_adding(x, &body, kw_definer(value));
    KW_BUILD(&body, "linalg.yield", KW_VALUES(value.ptr ? value : stored));
    erase_unused(mlirBlockGetFirstOperation(body.block));
    if (reduces && !x->e->model->region->unit->options->fast_math)
        forbid_liberties(body.block);
    kw_map_destroy(&clones);
}

void kw_emit_box(kw_region_emitter *e, const kw_loop_plan *box) {
    const kw_statement *s = box->statement;
    box_emitter x = {e, box, s->scope};
    /* Profiles and `explain` then know its code by the line of the innermost loop. */
    for (int i = 0; i < s->scope->depth; i++)
        if (!box->values[i])
            e->b->location = mlirOperationGetLocation(s->scope->loops[i]->op);
    mlirContextGetOrLoadDialect(e->b->context, kw_ref("linalg"));
    for (int i = 0; i < s->scope->depth; i++) {
        x.first[i] =
            box->values[i] ? kw_emit_formula(e, box->values[i]) : kw_emit_first(e, &box->sides[i]);
        if (!box->values[i]) {
            x.dims |= KW_DIM(i);
            x.counts[i] = kw_emit_count(e, &box->sides[i]);
        }
        kw_bind_variable(e, s->scope->loops[i]->counter, x.first[i]);
    }
    MlirValue *operands = kw_arena_alloc(e->model->arena, s->references.count, sizeof *operands);
    MlirAffineMap *maps = kw_arena_alloc(e->model->arena, s->references.count, sizeof *maps);
    size_t count = 0;
    KW_EACH (r, &s->references)
        if (*r == s->store || !kw_same_element(*r, s->store)) {
            operands[count] = build_operand(&x, *r, &maps[count]);
            count++;
        }
    MlirOperation generic = kw_build_generic(e->b, (kw_values){operands, count}, maps, 1);
    kw_set_attribute(generic, KW_APART, mlirUnitAttrGet(e->b->context));
    build_body(&x, generic, !mlirAffineMapIsPermutation(maps[count - 1]));
}
