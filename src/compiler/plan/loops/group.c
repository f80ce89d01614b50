#include "compiler/plan/loops/group.h"

kw_dims kw_open_dims(const kw_part *part) {
    kw_dims dims = 0;
    for (int i = 0; i < part->statement->scope->depth; i++)
        dims |= part->values[i] ? 0 : KW_DIM(i);
    return dims;
}

kw_dims kw_formula_dims(const kw_part *part, isl_pw_aff *formula) {
    kw_dims dims = 0, open = kw_open_dims(part);
    KW_EACH_DIM (dim, open)
        dims |= kw_coefficient(formula, kw_part_loop(part, dim)->counter) ? KW_DIM(dim) : 0;
    return dims;
}

double kw_part_work(const kw_part *part) {
    double work = part->statement->cost;
    KW_EACH_DIM (dim, kw_open_dims(part))
        work *= part->trips[dim];
    return work;
}

double kw_group_work(const kw_loop_group *g) {
    double work = 0;
    KW_EACH (part, &g->parts)
        work += kw_part_work(part);
    return work;
}

const kw_part *kw_heaviest_part(const kw_loop_group *g) {
    const kw_part *heaviest = g->parts.items;
    for (size_t i = 1; i < g->parts.count; i++)
        if (kw_part_work(&g->parts.items[i]) > kw_part_work(heaviest))
            heaviest = &g->parts.items[i];
    return heaviest;
}

int kw_group_depth(const kw_loop_group *g) {
    int depth = KW_MAX_DEPTH;
    KW_EACH (part, &g->parts)
        depth = KW_MIN(depth, kw_shared_depth(g->parts.items->statement, part->statement));
    return depth;
}

bool kw_is_perfect(const kw_loop_group *g) {
    int depth = kw_group_depth(g);
    kw_dims open = kw_open_dims(g->parts.items);
    KW_EACH (part, &g->parts)
        if (part->statement->scope->depth != depth || kw_open_dims(part) != open)
            return false;
    for (int i = 0; i < depth; i++)
        if (!(open & KW_DIM(i)) && !kw_is_parallel(g, i))
            return false;
    return true;
}

kw_row kw_source_row(const kw_loop_group *g, int depth) {
    kw_row row = {0};
    for (size_t i = 0; i < g->parts.count; i++)
        row.of[i] = kw_formula_variable(kw_part_loop(&g->parts.items[i], depth)->counter);
    return row;
}

static isl_map *row_as_map(const kw_loop_group *g, const kw_row *row, int part) {
    return isl_set_unbind_params_insert_domain(isl_set_from_pw_aff(KW_SHARE(row->of[part])),
                                               KW_SHARE(g->parts.items[part].statement->counters));
}

isl_set *kw_distances(const kw_loop_group *g, const kw_loop_dependence *edge, const kw_row *row) {
    isl_map *pairs = isl_map_apply_range(KW_SHARE(edge->pairs), row_as_map(g, row, edge->to));
    return isl_map_deltas(isl_map_apply_domain(pairs, row_as_map(g, row, edge->from)));
}

static unsigned sign_if_any(isl_set *set, unsigned sign) {
    bool none = kw_is_void(set);
    isl_set_free(set);
    return none ? 0 : sign;
}

unsigned kw_signs_of(isl_set *d) {
    return sign_if_any(isl_set_upper_bound_si(KW_SHARE(d), isl_dim_set, 0, -1), KW_NEGATIVE) |
           sign_if_any(isl_set_fix_si(KW_SHARE(d), isl_dim_set, 0, 0), KW_ZERO) |
           sign_if_any(isl_set_lower_bound_si(KW_SHARE(d), isl_dim_set, 0, 1), KW_POSITIVE);
}

unsigned kw_edge_signs(kw_loop_dependence *edge, int depth) {
    isl_map *(*const orders[])(isl_map *, enum isl_dim_type, int, enum isl_dim_type,
                               int) = {isl_map_order_gt, isl_map_equate, isl_map_order_lt};
    for (size_t i = 0, known = edge->signs[depth]; !known && i < KW_COUNT(orders); i++) {
        isl_map *pairs = orders[i](KW_SHARE(edge->pairs), isl_dim_in, depth, isl_dim_out, depth);
        edge->signs[depth] |= sign_if_any(isl_map_wrap(pairs), KW_NEGATIVE << i);
    }
    return edge->signs[depth];
}

unsigned kw_signs_along(const kw_loop_group *g, int depth) {
    unsigned signs = 0;
    KW_EACH (edge, &g->edges)
        signs |= kw_edge_signs(edge, depth);
    return signs;
}

static kw_loop_group with_room(const kw_loop_group *g, size_t parts, size_t edges) {
    kw_loop_group empty = *g;
    empty.parts.items = kw_arena_alloc(g->plan->model->arena, parts, sizeof(kw_part));
    empty.edges.items = kw_arena_alloc(g->plan->model->arena, edges, sizeof(kw_loop_dependence));
    empty.parts.count = empty.edges.count = 0;
    return empty;
}

kw_loop_group kw_subgroup(const kw_loop_group *g, kw_part_set parts) {
    kw_loop_group some = with_room(g, g->parts.count, g->edges.count);
    for (size_t i = 0; i < g->parts.count; i++)
        if (parts & KW_PART(i))
            some.parts.items[some.parts.count++] = g->parts.items[i];
    KW_EACH (edge, &g->edges) {
        if (!(parts & KW_PART(edge->from)) || !(parts & KW_PART(edge->to)))
            continue;
        kw_loop_dependence *kept = &some.edges.items[some.edges.count++];
        *kept = *edge;
        kept->from = __builtin_popcountll(parts & (KW_PART(edge->from) - 1));
        kept->to = __builtin_popcountll(parts & (KW_PART(edge->to) - 1));
    }
    return some;
}

/* Adds what is left of a dependence between two of the group's parts. */
static void add_edge(kw_loop_group *g, kw_loop_dependence edge, isl_set *const *instances) {
    edge.pairs = isl_map_intersect_domain(KW_SHARE(edge.pairs), KW_SHARE(instances[edge.from]));
    edge.pairs = isl_map_intersect_range(edge.pairs, KW_SHARE(instances[edge.to]));
    for (int i = 0; i < KW_MAX_DEPTH; i++)
        edge.signs[i] = __builtin_popcount(edge.signs[i]) == 1 ? edge.signs[i] : 0;
    if (isl_map_is_empty(edge.pairs) != isl_bool_true)
        g->edges.items[g->edges.count++] = edge;
}

kw_loop_group kw_regroup(const kw_loop_group *g, const kw_part *parts, const int *origins,
                         size_t count) {
    size_t pieces[KW_MAX_STATEMENTS] = {0}, room = 0;
    isl_set *instances[KW_MAX_STATEMENTS];
    for (size_t i = 0; i < count; i++) {
        pieces[origins[i]]++;
        instances[i] = isl_set_unbind_params(KW_SHARE(parts[i].points),
                                             KW_SHARE(parts[i].statement->counters));
    }
    KW_EACH (edge, &g->edges)
        room += pieces[edge->from] * pieces[edge->to];
    kw_loop_group other = with_room(g, count, room);
    for (size_t i = 0; i < count; i++)
        other.parts.items[other.parts.count++] = parts[i];
    KW_EACH (edge, &g->edges) {
        kw_loop_dependence piece = *edge;
        for (piece.from = 0; piece.from < (int)count; piece.from++)
            for (piece.to = 0; piece.to < (int)count; piece.to++)
                if (origins[piece.from] == edge->from && origins[piece.to] == edge->to)
                    add_edge(&other, piece, instances);
    }
    return other;
}

void kw_settle(kw_part *part, isl_pw_aff *formula, isl_pw_aff *value) {
    part->points = kw_meet(part->points, kw_where_equal(formula, value));
    kw_dims dims = kw_formula_dims(part, formula);
    if (__builtin_popcount(dims) != 1)
        return;
    int dim = __builtin_ctz(dims);
    isl_id *counter = kw_part_loop(part, dim)->counter;
    int64_t factor = kw_coefficient(formula, counter);
    if (llabs(factor) != 1)
        return;
    for (int i = 0; i < part->statement->scope->depth; i++)
        if (part->values[i])
            formula = kw_substitute(formula, kw_part_loop(part, i)->counter, part->values[i]);
    isl_pw_aff *rest = kw_formula_sum(formula, -factor, kw_formula_variable(counter));
    part->values[dim] = kw_formula_scale(kw_formula_sum(value, -1, rest), factor);
}

kw_loop_group kw_confine(const kw_loop_group *g, const kw_row *row, int64_t size,
                         isl_pw_aff *index) {
    kw_part parts[KW_MAX_STATEMENTS];
    int origins[KW_MAX_STATEMENTS];
    isl_pw_aff *first = kw_formula_scale(index, size), *last = kw_formula_offset(first, size - 1);
    for (size_t i = 0; i < g->parts.count; i++) {
        kw_part *part = &parts[i];
        *part = g->parts.items[i];
        origins[i] = (int)i;
        KW_EACH_DIM (dim, kw_formula_dims(part, row->of[i]))
            part->trips[dim] = size > 1 ? KW_MIN(part->trips[dim], (double)size) : part->trips[dim];
        if (size == 1)
            kw_settle(part, row->of[i], index);
        else
            part->points = kw_meet(part->points, kw_meet(kw_where_at_most(first, row->of[i]),
                                                         kw_where_at_most(row->of[i], last)));
    }
    return kw_regroup(g, parts, origins, g->parts.count);
}

size_t kw_find_components(const kw_loop_group *g, kw_part_set *components) {
    size_t parts = g->parts.count, count = 0;
    kw_part_set needs[KW_MAX_STATEMENTS] = {0}, placed = 0;
    for (size_t i = 0; i < parts; i++)
        needs[i] = KW_PART(i);
    KW_EACH (edge, &g->edges)
        needs[edge->to] |= KW_PART(edge->from);
    for (size_t via = 0; via < parts; via++)
        for (size_t i = 0; i < parts; i++)
            needs[i] |= needs[i] & KW_PART(via) ? needs[via] : 0;
    for (size_t i = 0; i < parts;) {
        kw_part_set cycle = 0;
        for (size_t j = 0; j < parts; j++)
            cycle |= needs[j] == needs[i] ? KW_PART(j) : 0;
        bool ready = (needs[i] & ~placed) == cycle;
        if (ready)
            placed |= components[count++] = cycle;
        i = ready ? 0 : i + 1;
    }
    return count;
}
