/* Cuts each block into the smallest statements that pass values to each other only through memory.
 *
 * Arithmetic is repeated wherever its value is used, and so is a load whose element stays the same
 * until then. Any other value ties all from its definition to its last use into one statement. */
#include "compiler/graph/loops/model.h"

enum { LONG_LOOP = 12, SLOW_INSTRUCTION = 8 };

/* An operation of the block at hand. Roots are stores, and operations with regions. */
typedef struct position {
    MlirOperation op;
    bool root;
    int first, last; /* the roots that need its value, or KW_NONE */
    int end;         /* of the statement that it ties together */
} position;

static bool ties(const kw_loop_model *model, const position *all, const position *p) {
    if (p->root || p->last == KW_NONE)
        return p->root;
    if (kw_op_is(p->op, "memref.load"))
        return kw_is_overwritten(model, kw_map_get(&model->accesses, p->op.ptr), all[p->last].op);
    const kw_affine_form *form = kw_map_get(&model->forms, mlirOperationGetResult(p->op, 0).ptr);
    if (form && form->formula)
        return false;
    return p->first != p->last ||
           (mlirOperationGetNumRegions(all[p->last].op) && kw_op_cost(p->op) >= SLOW_INSTRUCTION);
}

static void find_users(const kw_map *positions, const position *all, position *p) {
    p->first = p->last = KW_NONE;
    for (intptr_t i = 0; i < mlirOperationGetNumResults(p->op); i++)
        KW_EACH_USE (use, mlirOperationGetResult(p->op, i)) {
            MlirOperation op =
                kw_ancestor_in(mlirOpOperandGetOwner(use), mlirOperationGetBlock(p->op));
            const position *user = kw_map_get(positions, op.ptr);
            if (!user || (!user->root && user->last == KW_NONE))
                continue;
            int first = user->root ? (int)(user - all) : user->first;
            p->first = p->first == KW_NONE ? first : KW_MIN(p->first, first);
            p->last = KW_MAX(p->last, user->root ? first : user->last);
        }
}

/* Adds to `needed` the operations that `op`, which `root` is or holds, takes values from. */
static void mark_sources(MlirOperation op, MlirOperation root, kw_map *needed) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
        MlirValue value = kw_operand(op, i);
        MlirOperation source = kw_definer(value);
        if (source.ptr && !kw_is_invariant(value) && !kw_is_inside(value, root) &&
            kw_map_add(needed, source.ptr))
            mark_sources(source, source, needed);
    }
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            mark_sources(inner, root, needed);
}

/* Lists the needed operations of a block and of those around it, in the source's order. */
static void list_needed(MlirBlock block, const kw_map *needed, kw_op_list *ops) {
    MlirOperation parent = mlirBlockGetParentOperation(block);
    if (!kw_op_is(parent, "func.func"))
        list_needed(mlirOperationGetBlock(parent), needed, ops);
    KW_EACH_OP (op, block)
        if (kw_map_get(needed, op.ptr))
            kw_vec_push(ops, op);
}

static void measure(const kw_loop_model *model, kw_statement *s, MlirOperation op) {
    double rounds = KW_MAX(kw_scope_of(model, op)->rounds / s->scope->rounds, 1);
    const kw_array_ref *reference = kw_map_get(&model->accesses, op.ptr);
    if (reference)
        kw_vec_push(&s->references, reference);
    s->cost += rounds * (reference ? 1 : kw_op_cost(op));
    s->has_long_loop |= rounds >= LONG_LOOP;
    KW_EACH_BLOCK (block, op)
        KW_EACH_OP (inner, block)
            measure(model, s, inner);
}

static void find_single_store(kw_statement *s) {
    int stores = 0;
    KW_EACH (op, &s->ops)
        stores += mlirOperationGetNumRegions(*op) ? 2 : kw_op_is(*op, "memref.store");
    if (stores != 1)
        return;
    s->store = s->references.items[s->references.count - 1];
    KW_EACH (load, &s->references)
        s->accumulates |= *load != s->store && kw_same_element(*load, s->store);
}

static void add_statement(kw_loop_model *model, const position *first, const position *last) {
    kw_statement *s = kw_arena_alloc(model->arena, 1, sizeof *s);
    s->scope = kw_scope_of(model, first->op);
    kw_map needed = {0};
    for (const position *p = first; p <= last; p++)
        if (p->root && kw_map_add(&needed, p->op.ptr))
            mark_sources(p->op, p->op, &needed);
    list_needed(mlirOperationGetBlock(first->op), &needed, &s->ops);
    kw_map_destroy(&needed);
    KW_EACH (op, &s->ops)
        measure(model, s, *op);
    find_single_store(s);

    isl_id_list *counters = isl_id_list_alloc(model->isl, s->scope->depth);
    for (int i = 0; i < s->scope->depth; i++)
        counters = isl_id_list_add(counters, KW_SHARE(s->scope->loops[i]->counter));
    s->counters =
        isl_multi_id_from_id_list(isl_space_set_alloc(model->isl, 0, s->scope->depth), counters);
    if (!kw_is_void(s->scope->points))
        kw_vec_push(&model->statements, s);
}

/* Whether the scopes inside `op` say exactly when its blocks run. */
static bool is_affine_control(kw_loop_model *model, MlirOperation op) {
    if (!kw_op_is(op, "scf.for scf.if") || mlirOperationGetNumResults(op))
        return false;
    if (kw_op_is(op, "scf.if"))
        return kw_read_condition(model, kw_operand(op, 0));
    const kw_loop_scope *inside = kw_map_get(&model->scopes, kw_body(op).ptr);
    return inside->depth > kw_scope_of(model, op)->depth;
}

static void cut_block(kw_loop_model *model, MlirBlock block) {
    bool outermost = block.ptr == kw_body(model->region->function).ptr;
    KW_VEC(position) all = {0};
    KW_EACH_OP (op, block) {
        bool root = mlirOperationGetNumRegions(op) || kw_op_is(op, "memref.store");
        if (root || (!outermost && mlirOperationGetNumResults(op)))
            kw_vec_push(&all, (position){op, root});
    }
    kw_map positions = {0};
    for (int i = (int)all.count - 1; i >= 0; i--) {
        position *p = &all.items[i];
        find_users(&positions, all.items, p);
        p->end = ties(model, all.items, p) ? KW_MAX(p->last, i) : KW_NONE;
        kw_map_put(&positions, p->op.ptr, p);
    }
    for (int i = 0; i < (int)all.count; i++) {
        int first = i, end = all.items[i].end;
        while (i < end)
            i++, end = KW_MAX(end, all.items[i].end);
        if (end == first && is_affine_control(model, all.items[first].op))
            KW_EACH_BLOCK (inner, all.items[first].op)
                cut_block(model, inner);
        else if (end != KW_NONE)
            add_statement(model, &all.items[first], &all.items[end]);
    }
    kw_map_destroy(&positions);
    kw_vec_destroy(&all);
}

void kw_form_statements(kw_loop_model *model) {
    cut_block(model, kw_body(model->region->function));
}
