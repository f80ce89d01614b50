/* Finds where each block of a region runs and what each load and store touches. A check whose
 * condition is affine leaves the loops, and becomes a condition on the whole call. */
#include "compiler/graph/loops/model.h"

#include "compiler/ir/flow.h"
#include "compiler/ir/require.h"

enum { DYNAMIC_TRIPS = 1000, DYNAMIC_SIZE = 1000, WHILE_TRIPS = 16, LONGEST_STATIC = 1 << 30 };

static void read_block(kw_loop_model *model, MlirBlock block, kw_loop_scope scope);

static kw_source_loop *describe_loop(kw_loop_model *model, MlirOperation op, int depth,
                                     const kw_affine_form *lower, const kw_affine_form *upper,
                                     int64_t step) {
    kw_source_loop *loop = kw_arena_alloc(model->arena, 1, sizeof *loop);
    isl_id *counter = isl_id_alloc(model->isl, kw_arena_format(model->arena, "i%d", depth), loop);
    isl_pw_aff *variable = kw_formula_variable(counter);
    int64_t constant;
    isl_pw_aff *span = kw_formula_sum(upper->formula, -1, lower->formula);
    double most =
        kw_is_constant_formula(span, &constant) ? (double)constant : upper->most - lower->least;
    *loop = (kw_source_loop){op,
                             counter,
                             step == 1 ? variable : kw_formula_sum(lower->formula, step, variable),
                             span,
                             .bounded = most < LONGEST_STATIC,
                             .independent = kw_attribute(op, KW_INDEPENDENT).ptr};
    loop->trips = loop->bounded ? KW_MAX(most / (double)step, 1) : DYNAMIC_TRIPS;
    return loop;
}

static kw_loop_scope enter_loop(kw_loop_model *model, MlirOperation op, kw_loop_scope scope) {
    const kw_affine_form *lower = kw_read_form(model, kw_operand(op, 0)),
                         *upper = kw_read_form(model, kw_operand(op, 1));
    int64_t step;
    if (!lower || !upper || !kw_constant_int(kw_operand(op, 2), &step) || step < 1 ||
        step > LONGEST_STATIC || scope.depth == KW_MAX_DEPTH) {
        scope.rounds *= WHILE_TRIPS;
        return scope;
    }
    const kw_source_loop *loop = describe_loop(model, op, scope.depth, lower, upper, step);
    kw_affine_form form = {loop->variable, lower->least, KW_MAX(lower->least, upper->most - 1)};
    kw_map_put(&model->forms, mlirBlockGetArgument(kw_body(op), 0).ptr,
               kw_arena_copy(model->arena, &form, 1, sizeof form));
    isl_set *range =
        kw_meet(kw_where_at_most(lower->formula, loop->variable),
                kw_where_at_most(kw_formula_offset(loop->variable, 1), upper->formula));
    scope.points = isl_set_coalesce(kw_meet(scope.points, range));
    scope.rounds *= loop->trips;
    scope.loops[scope.depth++] = loop;
    return scope;
}

static void read_regions(kw_loop_model *model, MlirOperation op, kw_loop_scope scope) {
    isl_set *taken = kw_op_is(op, "scf.if") ? kw_read_condition(model, kw_operand(op, 0)) : NULL;
    if (kw_op_is(op, "scf.for"))
        scope = enter_loop(model, op, scope);
    else if (kw_op_is(op, "scf.while"))
        scope.rounds *= WHILE_TRIPS;
    KW_EACH_BLOCK (block, op) {
        kw_loop_scope inner = scope;
        if (taken)
            inner.points =
                (block.ptr == kw_body(op).ptr ? kw_meet : kw_without)(scope.points, taken);
        read_block(model, block, inner);
    }
}

static kw_loop_array *find_array(kw_loop_model *model, MlirValue memref) {
    KW_EACH (array, &model->arrays)
        if ((*array)->view.memref.ptr == memref.ptr)
            return *array;
    const kw_loop_region *region = model->region;
    kw_loop_array *array = kw_arena_alloc(model->arena, 1, sizeof *array);
    kw_builder b = kw_definer(memref).ptr
                       ? kw_build_after(kw_definer(memref))
                       : kw_build_at_start(kw_body(region->function),
                                           mlirOperationGetLocation(region->function));
    kw_view_describe(&b, region->symbols, memref, &array->view);
    MlirValue source = region->imports.items[mlirBlockArgumentGetArgNumber(array->view.root)];
    array->view.root = kw_look_through(source, KW_VIEW_OPS);
    kw_vec_push(&model->arrays, array);
    return array;
}

/* Dynamic strides are taken to be those of a row-major array. */
static void estimate_steps(kw_array_ref *r) {
    const kw_memref_view *view = &r->array->view;
    double steps[KW_MAX_DEPTH] = {0}, stride = 1;
    for (int axis = KW_MIN(view->rank, KW_MAX_DIMS); axis-- > 0;) {
        kw_index size = view->axes[axis].size;
        stride = view->axes[axis].stride ? (double)view->axes[axis].stride : stride;
        for (int i = 0; i < r->scope->depth; i++)
            steps[i] +=
                stride * (double)kw_coefficient(r->subscripts[axis], r->scope->loops[i]->counter);
        stride *= kw_is_known(size) ? (double)size.constant : DYNAMIC_SIZE;
    }
    for (int i = 0; i < r->scope->depth; i++)
        r->steps[i] = (int64_t)KW_MAX(KW_MIN(steps[i], 0x1p60), -0x1p60);
}

static void read_reference(kw_loop_model *model, MlirOperation op) {
    bool writes = kw_op_is(op, "memref.store");
    kw_array_ref *r = kw_arena_alloc(model->arena, 1, sizeof *r);
    *r = (kw_array_ref){op, find_array(model, kw_operand(op, writes)), writes, true,
                        kw_scope_of(model, op)};
    r->array->written |= writes;
    for (int axis = 0; axis < r->array->view.rank; axis++) {
        const kw_affine_form *form =
            kw_read_form(model, kw_operand(op, writes + 1 + r->array->view.axes[axis].position));
        r->subscripts[axis] = form ? form->formula : NULL;
        r->linear &= form && kw_is_linear(form->formula);
    }
    if (r->linear)
        estimate_steps(r);
    kw_vec_push(&model->references, r);
    kw_map_put(&model->accesses, op.ptr, r);
}

static void read_check(kw_loop_model *model, MlirOperation op) {
    isl_set *condition = NULL;
    bool divides = kw_op_is(op, KW_DIVISIONS);
    const kw_affine_form *divisor = divides ? kw_read_form(model, kw_operand(op, 1)) : NULL;
    if (divisor)
        condition = kw_where_at_most(kw_formula_constant(model->isl, 1), divisor->formula);
    else if (!divides)
        condition = kw_read_condition(model, kw_operand(op, 0));
    if (condition)
        kw_assume(model, op, condition);
    else if (!model->may_fail.ptr)
        model->may_fail = op;
}

static void read_block(kw_loop_model *model, MlirBlock block, kw_loop_scope scope) {
    kw_map_put(&model->scopes, block.ptr, kw_arena_copy(model->arena, &scope, 1, sizeof scope));
    KW_EACH_OP (op, block) {
        if (model->may_fail.ptr || kw_isl_gave_up(model->isl))
            return;
        if (mlirOperationGetNumRegions(op))
            read_regions(model, op, scope);
        else if (kw_op_is(op, "memref.load memref.store"))
            read_reference(model, op);
        else if (kw_op_is(op, "func.call cf.assert " KW_DIVISIONS) && !kw_is_speculable(op))
            read_check(model, op);
    }
}

/* One that always holds is there to keep a loop that may never end. */
static void erase_checks(MlirOperation function) {
    int64_t holds;
    KW_EACH_UNDER (check, function, "func.call cf.assert")
        if (!kw_constant_int(kw_operand(*check, 0), &holds) || !holds)
            mlirOperationDestroy(*check);
}

const char *kw_read_loop_model(const kw_loop_region *region, isl_ctx *isl, kw_loop_model *model) {
    kw_arena *arena = &region->unit->arena;
    isl_ctx_reset_error(isl);
    isl_ctx_reset_operations(isl);
    *model = (kw_loop_model){region, arena, isl, .invalid = kw_nowhere(isl)};
    for (bool changed = true; changed;) {
        model->references.count = 0;
        kw_map_destroy(&model->accesses);
        read_block(model, kw_body(region->function),
                   (kw_loop_scope){.points = kw_everywhere(isl), .rounds = 1});
        if (model->may_fail.ptr)
            return kw_arena_format(arena, "the check at line %u depends on what they compute",
                                   kw_op_location(model->may_fail).line);
        erase_checks(region->function);
        changed =
            !kw_isl_gave_up(isl) &&
            (kw_reload_stored(model) || kw_store_accumulators(model) || kw_advance_extremes(model));
        if (changed)
            kw_map_destroy(&model->forms);
    }
    if (isl_set_plain_is_universe(model->invalid) == isl_bool_true)
        return "a check could fail in some round, or an index wrap";
    if (!kw_isl_gave_up(isl))
        kw_form_statements(model);
    if (model->arrays.count > KW_MAX_ARRAYS || model->statements.count > KW_MAX_STATEMENTS)
        return "they hold too many arrays or stores";
    kw_find_dependences(model);
    return NULL;
}

isl_set *kw_touched_elements(const kw_array_ref *reference, int depth) {
    const kw_loop_scope *scope = reference->scope;
    isl_set *elements = isl_set_from_params(KW_SHARE(scope->points));
    for (int axis = 0; axis < reference->array->view.rank; axis++) {
        isl_pw_aff *subscript = reference->subscripts[axis];
        elements = subscript
                       ? isl_set_flat_product(elements, isl_set_from_pw_aff(KW_SHARE(subscript)))
                       : isl_set_add_dims(elements, isl_dim_set, 1);
    }
    for (int i = scope->depth - 1; i >= depth; i--)
        elements = kw_forget(elements, scope->loops[i]->counter);
    return elements;
}

bool kw_may_collide(const kw_array_ref *x, const kw_array_ref *y, int depth) {
    return x->array == y->array &&
           !kw_is_void(kw_meet(kw_touched_elements(x, depth), kw_touched_elements(y, depth)));
}

bool kw_is_overwritten(const kw_loop_model *model, const kw_array_ref *r, MlirOperation last) {
    KW_EACH (store, &model->references) {
        if (!(*store)->writes || (*store)->array != r->array || (*store)->op.ptr == last.ptr)
            continue;
        MlirOperation at = kw_ancestor_in((*store)->op, mlirOperationGetBlock(r->op));
        if (at.ptr && mlirOperationIsBeforeInBlock(r->op, at) &&
            !mlirOperationIsBeforeInBlock(last, at) && kw_may_collide(r, *store, r->scope->depth))
            return true;
    }
    return false;
}

bool kw_moves_along(const kw_array_ref *r, int depth) {
    bool moves = !r->linear;
    for (int axis = 0; !moves && axis < r->array->view.rank; axis++)
        moves = kw_coefficient(r->subscripts[axis], r->scope->loops[depth]->counter);
    return moves;
}

bool kw_same_element(const kw_array_ref *x, const kw_array_ref *y) {
    bool same = x->array == y->array;
    for (int axis = 0; same && axis < x->array->view.rank; axis++) {
        int64_t gap;
        same = x->subscripts[axis] && y->subscripts[axis] &&
               (x->subscripts[axis] == y->subscripts[axis] ||
                (kw_is_constant_formula(
                     kw_formula_sum(x->subscripts[axis], -1, y->subscripts[axis]), &gap) &&
                 gap == 0));
    }
    return same;
}
