/* Lanes that each walk along a row of their own would move their elements one by one. Instead, a
 * square of them is moved at a time, and transposed in registers. Meanwhile a row's loads must see
 * its stores, so all references to a written array have to be in one stream. */
#include "compiler/plan/loops/cost.h"

typedef KW_VEC(const kw_array_ref *) references;

/* 1 or -1 if each round of `inner` moves the reference to the next element of its row; else 0. */
static int direction_of(const kw_array_ref *r, int lane_dim, const kw_source_loop *inner) {
    const kw_memref_view *view = &r->array->view;
    int last = view->rank - 1;
    if (!r->linear || last < 0 || view->axes[last].stride != 1 ||
        llabs(r->steps[lane_dim]) < KW_STREAM_LANES ||
        mlirOperationGetParentOperation(r->op).ptr != inner->op.ptr)
        return 0;
    for (int axis = 0; axis < last; axis++)
        if (kw_coefficient(r->subscripts[axis], inner->counter))
            return 0;
    int64_t factor = kw_coefficient(r->subscripts[last], inner->counter);
    return llabs(factor) == 1 ? (int)factor : 0;
}

/* Whether `y` is in the same row as `x`, and how many elements further along. */
static bool find_gap(const kw_array_ref *x, const kw_array_ref *y, int64_t *gap) {
    if (x->array != y->array || !y->linear)
        return false;
    for (int axis = 0; axis < x->array->view.rank; axis++)
        if (!kw_is_constant_formula(kw_formula_sum(y->subscripts[axis], -1, x->subscripts[axis]),
                                    gap) ||
            llabs(*gap) > (axis == x->array->view.rank - 1 ? KW_STREAM_LANES / 2 : 0))
            return false;
    return true;
}

static bool is_in_stream(const kw_streams *streams, const kw_array_ref *r) {
    KW_EACH (member, streams)
        if (member->op.ptr == r->op.ptr)
            return true;
    return false;
}

/* Adds the stream that holds `first`, which is a store if the loop has any to its array. */
static void add_stream(const references *all, const kw_array_ref *first, int lane_dim,
                       const kw_source_loop *inner, kw_streams *streams) {
    size_t start = streams->count;
    int number = start ? streams->items[start - 1].stream + 1 : 0, lead = -KW_STREAM_LANES;
    int direction = direction_of(first, lane_dim, inner);
    KW_EACH (r, all) {
        int64_t gap = 0;
        bool joins = direction_of(*r, lane_dim, inner) && find_gap(first, *r, &gap) &&
                     !((*r)->writes && gap) && !is_in_stream(streams, *r);
        if (joins) {
            kw_vec_push(streams,
                        (kw_stream_member){(*r)->op, number, direction, direction * (int)gap});
            lead = (*r)->writes ? lead : KW_MAX(lead, direction * (int)gap);
        } else if ((*r)->array == first->array && first->writes) {
            streams->count = start;
            return;
        }
    }
    for (size_t i = start; i < streams->count; i++)
        streams->items[i].leads = streams->items[i].ahead == lead;
}

void kw_find_streams(const kw_loop_group *g, int lane_dim, const kw_source_loop *inner,
                     kw_streams *streams) {
    int64_t step;
    if (!kw_constant_int(kw_operand(inner->op, 2), &step) || step != 1 ||
        inner->trips < KW_STREAM_LANES || kw_contains(inner->op, "scf.for scf.while"))
        return;
    references all = {0};
    kw_map seen = {0};
    KW_EACH (part, &g->parts) {
        bool holds_loop = kw_part_loop(part, part->statement->scope->depth - 1) != inner;
        KW_EACH (r, &part->statement->references)
            if ((!holds_loop || kw_ancestor_in((*r)->op, kw_body(inner->op)).ptr) &&
                kw_map_add(&seen, *r))
                kw_vec_push(&all, *r);
    }
    KW_EACH (r, &all) {
        const kw_array_ref *first = *r;
        KW_EACH (other, &all)
            first = (*other)->array == first->array && (*other)->writes ? *other : first;
        if (direction_of(first, lane_dim, inner) && !is_in_stream(streams, first) &&
            (!streams->count || streams->items[streams->count - 1].stream + 1 < KW_MAX_STREAMS))
            add_stream(&all, first, lane_dim, inner, streams);
    }
    kw_map_destroy(&seen);
    kw_vec_destroy(&all);
}

/* Whether a vector of the load fills a line of the cache, and so mostly lies across two. */
static bool straddles_lines(const kw_array_ref *r, const kw_lockstep_cost *e) {
    const kw_memref_view *view = &r->array->view;
    return !r->writes && r->linear && r->steps[e->dim] == 1 &&
           view->axes[view->rank - 1].stride == 1 &&
           e->lanes * kw_bytes_of(view->element) == KW_LINE;
}

/* Such a load costs two. A stencil's neighbours in a row are loaded once, and then shuffled. */
kw_shifted_loads kw_find_shifted_loads(const kw_statement *s, const kw_lockstep_cost *e) {
    kw_shifted_loads all = {0};
    if (!s->store || e->scatters || e->streams.count)
        return all;
    kw_map taken = {0};
    int rows = 0;
    KW_EACH (first, &s->references) {
        if (rows == KW_MAX_SHIFTED_ROWS || !straddles_lines(*first, e) ||
            kw_map_get(&taken, *first))
            continue;
        size_t start = all.count;
        int64_t gap = 0, least = 0, most = 0;
        KW_EACH (r, &s->references)
            if (straddles_lines(*r, e) && find_gap(*first, *r, &gap) &&
                KW_MAX(most, gap) - KW_MIN(least, gap) < e->lanes && kw_map_add(&taken, *r)) {
                kw_vec_push(&all, (kw_shifted_load){(*r)->op, rows, (int)gap});
                least = KW_MIN(least, gap);
                most = KW_MAX(most, gap);
            }
        for (size_t i = start; i < all.count; i++) {
            all.items[i].ahead -= (int)least;
            all.items[i].reach = (int)(most - least);
        }
        all.count = least < most ? all.count : start;
        rows += least < most;
    }
    kw_map_destroy(&taken);
    return all;
}
