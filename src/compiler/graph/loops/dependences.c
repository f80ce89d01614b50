/* Two instances depend on each other if they touch one element, and either writes it. Each pair of
 * references has a dependence for each loop that may be the outermost to tell those two apart. */
#include "compiler/graph/loops/model.h"

#include "compiler/graph/dependence.h"

/* A reference, as a relation from its statement's instances to elements. */
typedef struct relation {
    int statement;
    const kw_array_ref *reference;
    isl_map *elements;
} relation;

int kw_shared_depth(const kw_statement *x, const kw_statement *y) {
    int depth = 0;
    while (depth < KW_MIN(x->scope->depth, y->scope->depth) &&
           x->scope->loops[depth] == y->scope->loops[depth])
        depth++;
    return depth;
}

static void add_dependences(kw_loop_model *model, const relation *x, const relation *y) {
    const kw_statement *first = model->statements.items[x->statement];
    int shared = kw_shared_depth(first, model->statements.items[y->statement]);
    kw_loop_dependence d = {x->statement, y->statement, x->reference, y->reference};
    isl_map *level =
        isl_map_apply_range(KW_SHARE(x->elements), isl_map_reverse(KW_SHARE(y->elements)));
    for (int i = 0; isl_map_is_empty(level) == isl_bool_false; i++) {
        if (i == shared) {
            d.pairs = level;
            if (x->statement < y->statement)
                kw_vec_push(&model->dependences, d);
            return;
        }
        d.pairs = isl_map_order_lt(KW_SHARE(level), isl_dim_in, i, isl_dim_out, i);
        d.signs[i] = KW_POSITIVE;
        if (!first->scope->loops[i]->independent && isl_map_is_empty(d.pairs) == isl_bool_false)
            kw_vec_push(&model->dependences, d);
        d.signs[i] = KW_ZERO;
        level = isl_map_equate(level, isl_dim_in, i, isl_dim_out, i);
    }
}

void kw_find_dependences(kw_loop_model *model) {
    KW_VEC(relation) all = {0};
    KW_EACH (statement, &model->statements) {
        const kw_statement *s = *statement;
        KW_EACH (r, &s->references) {
            /* The store meets all that a load of its own element does. */
            if (!(*r)->array->written ||
                (s->store && *r != s->store && kw_same_element(*r, s->store)))
                continue;
            isl_set *elements = isl_set_intersect_params(kw_touched_elements(*r, s->scope->depth),
                                                         KW_SHARE(s->scope->points));
            kw_vec_push(&all, (relation){(int)(statement - model->statements.items), *r,
                                         isl_set_unbind_params_insert_domain(
                                             elements, KW_SHARE(s->counters))});
        }
    }
    KW_EACH (x, &all)
        KW_EACH (y, &all)
            if (x->reference->array == y->reference->array &&
                (x->reference->writes || y->reference->writes))
                add_dependences(model, x, y);
    kw_vec_destroy(&all);
}

/* Whether different subscripts name different elements: each stride goes beyond all that the
 * smaller ones reach together. */
static kw_predicate is_one_to_one(kw_builder *b, const kw_memref_view *view) {
    kw_predicate all = kw_known(1);
    if (view->dense)
        return all;
    kw_layout layout = kw_view_layout(b, view, view->memref);
    kw_index strides[KW_MAX_DIMS], last[KW_MAX_DIMS], zero = kw_known(0);
    for (int i = 0; i < view->rank; i++) {
        strides[i] = kw_max(b, layout.strides[i], kw_subtract(b, zero, layout.strides[i]));
        last[i] = kw_subtract(b, kw_as_i64(b, view->axes[i].size), kw_known(1));
    }
    for (int i = 0; i < view->rank; i++) {
        kw_index reach = zero;
        for (int j = 0; j < view->rank; j++)
            if (j != i)
                reach = kw_add(b, reach,
                               kw_choose(b, kw_less(b, strides[i], strides[j]), zero,
                                         kw_multiply(b, last[j], strides[j])));
        all = kw_both(
            b, all, kw_either(b, kw_less(b, last[i], kw_known(1)), kw_less(b, reach, strides[i])));
    }
    return all;
}

/* To the test, the region is a nest for each array that it writes, which reduces all the others. */
kw_predicate kw_build_arrays_apart(const kw_loop_model *model, kw_builder *b) {
    size_t count = model->arrays.count;
    kw_access *accesses = kw_arena_alloc(model->arena, count, sizeof *accesses);
    for (size_t i = 0; i < count; i++)
        accesses[i].view = &model->arrays.items[i]->view;
    kw_nests nests = {0};
    kw_predicate apart = kw_known(1);
    for (size_t i = 0; i < count; i++) {
        if (!model->arrays.items[i]->written)
            continue;
        kw_nest *nest = kw_arena_alloc(model->arena, 1, sizeof *nest);
        *nest =
            (kw_nest){.reductions = KW_ALL_DIMS, .output_count = 1, .outputs = {{&accesses[i]}}};
        for (size_t j = 0; j < count; j++)
            kw_nest_add_load(nest, &accesses[j]);
        kw_vec_push(&nests, nest);
        apart = kw_both(b, apart, is_one_to_one(b, accesses[i].view));
    }
    apart = kw_both(b, apart, kw_build_apart(b, &nests));
    kw_vec_destroy(&nests);
    return apart;
}
