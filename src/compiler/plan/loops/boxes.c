/* Finds the boxes in a group. A statement may be one as it stands. A triangular product, or a
 * factorization, is cut into tiles of its result, and most of each tile's terms then make a box. */
#include "compiler/plan/loops/cost.h"

#include <isl/constraint.h>

enum {
    FEWEST_POINTS = 2048,
    FEWEST_TERMS = 32,
    MOST_REFERENCES = 24,
    MOST_OPERATIONS = 160,
    MOST_BLOCKED_PARTS = 8,
    MOST_ROWS = 3,
    MOST_FRINGES = 3,
};

/* The axes of the result along which a counter moves the store, as a set. */
static unsigned axes_moved(const kw_part *part, int dim) {
    const kw_array_ref *store = part->statement->store;
    unsigned axes = 0;
    for (int axis = 0; store && store->linear && axis < store->array->view.rank; axis++)
        axes |= kw_coefficient(store->subscripts[axis], kw_part_loop(part, dim)->counter)
                    ? 1U << axis
                    : 0;
    return axes;
}

static kw_dims reductions_of(const kw_part *part) {
    kw_dims dims = 0;
    KW_EACH_DIM (dim, kw_open_dims(part))
        dims |= axes_moved(part, dim) ? 0 : KW_DIM(dim);
    return dims;
}

static bool has_nest_body(const kw_part *part) {
    const kw_statement *s = part->statement;
    bool fits =
        s->store && s->references.count <= MOST_REFERENCES && s->ops.count <= MOST_OPERATIONS;
    kw_dims measured = 0; /* linalg takes each loop's extent from an operand */
    KW_EACH (r, &s->references) {
        fits &= (*r)->linear;
        for (int axis = 0; fits && axis < (*r)->array->view.rank; axis++)
            measured |= kw_formula_dims(part, (*r)->subscripts[axis]);
    }
    return fits && measured == kw_open_dims(part) && (s->accumulates || !reductions_of(part));
}

static isl_set *touched_by(const kw_part *part, const kw_array_ref *reference) {
    const kw_loop_scope *scope = part->statement->scope;
    isl_set *elements = isl_set_intersect_params(kw_touched_elements(reference, scope->depth),
                                                 KW_SHARE(part->points));
    for (int i = scope->depth - 1; i >= 0; i--)
        elements = kw_forget(elements, scope->loops[i]->counter);
    return elements;
}

/* Whether each element of the result has one point of the parallel loops, and no other reader. */
static bool has_private_results(const kw_loop_group *g) {
    const kw_part *part = g->parts.items;
    const kw_array_ref *store = part->statement->store;
    if (!g->edges.count && !reductions_of(part))
        return true;
    KW_EACH_DIM (dim, kw_open_dims(part) & ~reductions_of(part))
        if (!kw_is_parallel(g, dim))
            return false;
    KW_EACH (load, &part->statement->references)
        if ((*load)->array == store->array && !kw_same_element(*load, store) &&
            !kw_is_void(kw_meet(touched_by(part, store), touched_by(part, *load))))
            return false;
    return true;
}

static kw_loop_plan *make_box(const kw_loop_group *g) {
    const kw_part *part = g->parts.items;
    if (!has_nest_body(part) || !has_private_results(g))
        return NULL;
    isl_set *runs = kw_where_it_runs(part), *box = kw_meet(g->context, runs);
    kw_loop_plan *plan = kw_new_node(g, KW_PLAN_BOX, runs);
    isl_set *outside = box;
    KW_EACH_DIM (dim, kw_open_dims(part)) {
        isl_set *side = outside;
        plan->sides[dim] = kw_find_bounds(g, isl_set_remove_divs(kw_project(part, KW_DIM(dim))),
                                          kw_part_loop(part, dim)->counter, &side);
        box = kw_meet(box, side);
    }
    if (isl_set_is_subset(box, kw_project(part, kw_open_dims(part))) != isl_bool_true)
        return NULL;
    plan->statement = part->statement;
    memcpy(plan->values, part->values, sizeof plan->values);
    g->plan->gains = true;
    return plan;
}

static MlirLocation outermost_open_loop(const kw_part *part) {
    return mlirOperationGetLocation(kw_part_loop(part, __builtin_ctz(kw_open_dims(part)))->op);
}

/* Whether some of these loops walks along each array that they move. */
static bool walks_all(const kw_statement *s, kw_dims dims) {
    KW_EACH (r, &s->references) {
        bool moves = false, walks = false;
        KW_EACH_DIM (dim, dims) {
            moves |= (*r)->steps[dim] != 0;
            walks |= (*r)->steps[dim] == 1;
        }
        if (moves && !walks)
            return false;
    }
    return dims;
}

/* Whether a nest's vector loop would move some array lane by lane: one that no loop walks along, or
 * only a sum that must keep its order. A GEMM packs those. */
static bool would_scatter(const kw_loop_group *g, const kw_part *part) {
    const kw_statement *s = part->statement;
    kw_dims open = kw_open_dims(part), parallel = open & ~reductions_of(part);
    if ((open != parallel && __builtin_popcount(parallel) > 1) || walks_all(s, parallel))
        return false;
    return kw_keeps_order(g->plan->model->region->unit, kw_definer(kw_operand(s->store->op, 0))) ||
           !walks_all(s, open);
}

kw_loop_plan *kw_plan_box(const kw_loop_group *g) {
    const kw_part *part = g->parts.items;
    if (g->parts.count != 1 || g->tiled || !has_nest_body(part) || would_scatter(g, part))
        return NULL;
    /* Lockstep does as well for a single loop, unless that is a sum. */
    double points = kw_part_work(part) / part->statement->cost;
    bool pays = __builtin_popcount(kw_open_dims(part)) > 1
                    ? points >= FEWEST_POINTS
                    : reductions_of(part) && points >= FEWEST_TERMS;
    kw_loop_plan *plan = pays ? make_box(g) : NULL;
    if (!plan)
        return NULL;
    KW_EACH_DIM (dim, kw_open_dims(part))
        if (part->statement->store->steps[dim] == 1)
            kw_expect_long(g, part, dim, KW_FEW_ROUNDS);
    kw_note_loop(g, outermost_open_loop(part),
                 "these loops are scheduled as a linalg operation, for the store at line %u",
                 kw_op_location(part->statement->store->op).line);
    return plan;
}

/* Rows along which no distance is negative, so that they may be tiled and taken in any order. They
 * are the heaviest part's loops, with its reduction last. */
typedef struct permutable_band {
    int count;
    kw_row rows[MOST_ROWS];
    int dims[MOST_ROWS][MOST_BLOCKED_PARTS]; /* the counter that each row is in each part */
    bool parallel[MOST_ROWS];
    int64_t sizes[MOST_ROWS];
    isl_pw_aff *tiles[MOST_ROWS];
} permutable_band;

static int terms_row(const permutable_band *band) {
    return band->count == MOST_ROWS ? 2 : 1;
}

/* The signs of a row's distances between a part and those that already have their place in it. */
static unsigned signs_with(const kw_loop_group *g, const kw_row *row, int part) {
    unsigned signs = 0;
    KW_EACH (edge, &g->edges)
        if (!(signs & KW_NEGATIVE) && KW_MAX(edge->from, edge->to) == part)
            signs |= kw_signs_of(kw_distances(g, edge, row));
    return signs;
}

/* Gives each part from `number` on a counter for the last row: first any that moves its store as
 * the heaviest part's does, and then the others from the innermost. */
static bool complete_row(const kw_loop_group *g, permutable_band *band, int heaviest_dim,
                         int number, unsigned signs) {
    kw_row *row = &band->rows[band->count];
    if (number == (int)g->parts.count) {
        band->parallel[band->count] = !(signs & ~KW_ZERO);
        return true;
    }
    const kw_part *part = &g->parts.items[number], *heaviest = kw_heaviest_part(g);
    unsigned wanted = axes_moved(heaviest, heaviest_dim);
    kw_dims open = part == heaviest ? KW_DIM(heaviest_dim) : kw_open_dims(part);
    for (int alike = 1; alike >= 0; alike--)
        for (int dim = KW_MAX_DEPTH - 1; dim >= 0; dim--) {
            if (!(open & KW_DIM(dim)) ||
                alike != (wanted ? !!(axes_moved(part, dim) & wanted) : !axes_moved(part, dim)))
                continue;
            band->dims[band->count][number] = dim;
            row->of[number] = kw_formula_variable(kw_part_loop(part, dim)->counter);
            unsigned more = signs_with(g, row, number), axes = axes_moved(part, dim);
            /* The terms may count by the index, where the counter is only an offset from that. */
            if (more & KW_NEGATIVE && !wanted && __builtin_popcount(axes) == 1) {
                isl_pw_aff *index = part->statement->store->subscripts[__builtin_ctz(axes)];
                if (kw_formula_dims(part, index) == KW_DIM(dim) &&
                    kw_coefficient(index, kw_part_loop(part, dim)->counter) == 1) {
                    row->of[number] = index;
                    more = signs_with(g, row, number);
                }
            }
            if (!(more & KW_NEGATIVE) &&
                complete_row(g, band, heaviest_dim, number + 1, signs | more))
                return true;
        }
    return false;
}

static bool find_band(const kw_loop_group *g, permutable_band *band) {
    const kw_part *heaviest = kw_heaviest_part(g);
    kw_dims open = kw_open_dims(heaviest), reductions = reductions_of(heaviest);
    int count = __builtin_popcount(open);
    if (!has_nest_body(heaviest) || __builtin_popcount(reductions) != 1 || count < 2 ||
        count > MOST_ROWS)
        return false;
    int64_t size = count == MOST_ROWS ? 32 : 16;
    KW_EACH_DIM (dim, open)
        if (heaviest->trips[dim] < (double)(2 * size))
            return false;
    /* A box that was turned down gains nothing from being cut up. */
    if (g->parts.count == 1 && make_box(g))
        return false;
    const kw_dims kinds[] = {open & ~reductions, reductions};
    for (size_t kind = 0; kind < KW_COUNT(kinds); kind++)
        KW_EACH_DIM (dim, kinds[kind]) {
            if (!complete_row(g, band, dim, 0, 0))
                return false;
            band->sizes[band->count++] = size;
        }
    return true;
}

/* The points of a part that lie in a box of a whole tile. Each constraint between its counters is
 * tightened to hold for all of the tile. NULL if it has none. */
static isl_set *find_core(const permutable_band *band, const kw_part *part, int number) {
    kw_dims dims = 0;
    for (int i = 0; i < band->count; i++)
        dims |= KW_DIM(band->dims[i][number]);
    if (dims != kw_open_dims(part) || __builtin_popcount(dims) != band->count ||
        !has_nest_body(part) || reductions_of(part) != KW_DIM(band->dims[terms_row(band)][number]))
        return NULL;
    isl_ctx *isl = isl_set_get_ctx(part->points);
    isl_constraint_list *all = isl_basic_set_get_constraint_list(
        isl_basic_set_remove_divs(isl_set_simple_hull(KW_SHARE(part->points))));
    isl_set *core = kw_everywhere(isl);
    for (int i = 0; i < isl_constraint_list_size(all); i++) {
        isl_pw_aff *excess =
            isl_pw_aff_from_aff(isl_constraint_get_aff(isl_constraint_list_get_at(all, i)));
        if (__builtin_popcount(kw_formula_dims(part, excess)) < 2)
            continue;
        for (int row = 0; row < terms_row(band); row++) {
            isl_id *counter = kw_part_loop(part, band->dims[row][number])->counter;
            int64_t size = band->sizes[row],
                    worst = kw_coefficient(excess, counter) < 0 ? size - 1 : 0;
            excess =
                kw_substitute(excess, counter,
                              kw_formula_offset(kw_formula_scale(band->tiles[row], size), worst));
        }
        core = kw_meet(core, kw_where_at_most(kw_formula_constant(isl, 0), excess));
    }
    return core;
}

/* What is left of a tile goes one term at a time, which leaves its elements independent. */
static kw_loop_plan *plan_fringe(const kw_loop_group *split, kw_part_set fringe,
                                 const kw_row *terms) {
    kw_loop_group some = kw_subgroup(split, fringe);
    if (!some.parts.count)
        return kw_plan_group(&some);
    kw_opened_loop opened = kw_scan_tiles(&some, terms, 1, NULL);
    opened.loop->body = kw_plan_group(&opened.inside);
    return opened.loop;
}

/* A tile's parts, cut into cores and convex pieces of fringe. */
typedef struct cut_tile {
    kw_part parts[KW_MAX_STATEMENTS];
    int origins[KW_MAX_STATEMENTS];
    size_t count;
    kw_part_set cores;
} cut_tile;

static void add_piece(cut_tile *cut, const kw_loop_group *tile, int origin, isl_set *points) {
    cut->origins[cut->count] = origin;
    cut->parts[cut->count] = tile->parts.items[origin];
    cut->parts[cut->count++].points = points;
}

static void cut_part(cut_tile *cut, const kw_loop_group *tile, int origin, isl_set *core) {
    isl_set *fringe = tile->parts.items[origin].points;
    if (core && !kw_is_void(kw_meet(fringe, core))) {
        cut->cores |= KW_PART(cut->count);
        add_piece(cut, tile, origin, kw_meet(fringe, core));
        fringe = kw_without(fringe, core);
    }
    isl_basic_set_list *pieces =
        isl_set_get_basic_set_list(isl_set_make_disjoint(KW_SHARE(fringe)));
    int count = isl_basic_set_list_size(pieces);
    if (count > MOST_FRINGES)
        add_piece(cut, tile, origin, fringe);
    for (int i = 0; count <= MOST_FRINGES && i < count; i++)
        add_piece(cut, tile, origin, isl_set_from_basic_set(isl_basic_set_list_get_at(pieces, i)));
}

static kw_loop_plan *plan_tile(const kw_loop_group *whole, const kw_loop_group *tile,
                               const permutable_band *band) {
    cut_tile cut = {0};
    for (int i = 0; i < (int)tile->parts.count; i++)
        cut_part(&cut, tile, i, find_core(band, &whole->parts.items[i], i));
    kw_part_set cores = cut.cores;
    kw_row terms = {0};
    for (size_t i = 0, fringes = 0; i < cut.count; i++)
        if (!(cores & KW_PART(i)))
            terms.of[fringes++] = band->rows[terms_row(band)].of[cut.origins[i]];
    kw_loop_group split = kw_regroup(tile, cut.parts, cut.origins, cut.count);
    bool needs[2][2] = {0}; /* by whether the source, and the sink, is a core */
    KW_EACH (edge, &split.edges)
        needs[cores >> edge->from & 1][cores >> edge->to & 1] |= edge->from != edge->to;
    if (!cores || needs[1][1] || (needs[0][1] && needs[1][0]))
        return NULL;

    kw_loop_plan *boxes = NULL;
    for (size_t i = 0; i < cut.count; i++) {
        kw_loop_group core = kw_subgroup(&split, cores & KW_PART(i));
        kw_loop_plan *box = core.parts.count ? make_box(&core) : NULL;
        if (core.parts.count && !box)
            return NULL;
        boxes = kw_append_plan(tile, boxes, box);
    }
    kw_loop_plan *fringe = plan_fringe(&split, ~cores, &terms);
    return kw_append_plan(tile, kw_append_plan(tile, NULL, needs[0][1] ? fringe : boxes),
                          needs[0][1] ? boxes : fringe);
}

kw_loop_plan *kw_plan_blocks(const kw_loop_group *g) {
    permutable_band band = {0};
    if (g->tiled || g->parts.count > MOST_BLOCKED_PARTS || !find_band(g, &band))
        return NULL;
    kw_opened_loop outer, inner;
    if (band.count == MOST_ROWS && !band.parallel[0] && !band.parallel[1]) {
        outer = kw_scan_wavefronts(g, band.rows, band.sizes, band.tiles);
        inner = (kw_opened_loop){outer.loop->body, outer.inside};
    } else {
        int first = band.count == MOST_ROWS && !band.parallel[0];
        outer = kw_scan_tiles(g, &band.rows[first], band.sizes[first], &band.tiles[first]);
        if (band.parallel[first])
            kw_offer_to_threads(g, &outer);
        inner = outer;
        if (band.count == MOST_ROWS) {
            inner = kw_scan_tiles(&outer.inside, &band.rows[!first], band.sizes[!first],
                                  &band.tiles[!first]);
            outer.loop->body = inner.loop;
        }
    }
    inner.inside.tiled = true;
    if (!(inner.loop->body = plan_tile(g, &inner.inside, &band)))
        return NULL;
    const kw_part *heaviest = kw_heaviest_part(g);
    kw_note_loop(g, outermost_open_loop(heaviest),
                 "these loops are cut into tiles of %d, and most of each is scheduled as a linalg "
                 "operation, for the store at line %u",
                 (int)band.sizes[0], kw_op_location(heaviest->statement->store->op).line);
    return outer.loop;
}
