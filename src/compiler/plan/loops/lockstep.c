/* Chooses a loop whose rounds run side by side, one in each lane of a vector, and makes it the
 * innermost. Whatever loops and branches its statements hold then run in lockstep. */
#include "compiler/plan/loops/cost.h"

#include <math.h>

enum { STRIP_VECTORS = 32, FEWEST_STRIPS = 4, SHORTEST_LOOP = 4, LONG_ROW = 128 };

/* How many of the lanes' rounds to take through all the other loops at a time, or 0 for all. That
 * keeps what they touch in cache, or else gives threads something to share. */
static int64_t choose_strip(const kw_loop_group *g, const kw_lockstep_cost *e, int vectors) {
    const kw_part *part = kw_heaviest_part(g);
    kw_dims others = kw_open_dims(part) & ~KW_DIM(e->dim);
    int64_t group = (int64_t)e->lanes * vectors;
    if (g->tiled || !kw_is_parallel(g, e->dim) || part->trips[e->dim] <= (double)group)
        return 0;
    if (part->statement->has_long_loop || (others && e->scatters) || e->streams.count)
        return group;
    if ((others && kw_is_parallel(g, __builtin_ctz(others))) || !kw_could_use_threads(g))
        return 0;
    if (!others && !kw_part_loop(part, e->dim)->bounded)
        return group * 4 * STRIP_VECTORS;
    double groups = ceil(part->trips[e->dim] / (double)(FEWEST_STRIPS * group));
    return group * (int64_t)fmin(groups, others ? STRIP_VECTORS : 4 * STRIP_VECTORS);
}

/* Where each step of an inner loop waits for the last, several vectors fill each other's waits. In
 * a stencil, one vector's loads hold the start of the next one's. */
static int count_vectors(const kw_loop_group *g, const kw_lockstep_cost *e) {
    const kw_part *part = kw_heaviest_part(g);
    if (!part->statement->has_long_loop || e->scatters || e->streams.count) {
        kw_shifted_loads shifted = kw_find_shifted_loads(part->statement, e);
        int vectors = shifted.count && part->trips[e->dim] >= LONG_ROW ? 2 : 1;
        kw_vec_destroy(&shifted);
        return vectors;
    }
    bool crowded = 4 * KW_MAX_LOCKSTEP_VECTORS * e->carried > g->plan->machine->registers;
    return crowded ? 2 : KW_MAX_LOCKSTEP_VECTORS;
}

static void put_in_lockstep(const kw_loop_group *g, kw_loop_plan *loop, int lanes, int vectors) {
    loop->lanes = lanes;
    loop->vectors = vectors;
    g->plan->gains = true;
    if (!g->tiled)
        kw_note_loop(g, loop->location, "this loop runs %d rounds at a time, in vectors",
                     lanes * vectors);
}

/* In a tile, a vector that is loaded lane by lane is better kept while another loop goes round. */
static kw_loop_plan *keep_scattered_loads(const kw_loop_group *g, const kw_lockstep_cost *e) {
    const kw_part *part = g->parts.items;
    kw_dims others = kw_open_dims(part) & ~KW_DIM(e->dim);
    if (!g->tiled || g->parts.count != 1 || g->edges.count || !part->statement->store ||
        __builtin_popcount(others) != 1)
        return NULL;
    bool repeated = false;
    KW_EACH (r, &part->statement->references)
        repeated |= llabs((*r)->steps[e->dim]) > 1 && !(*r)->steps[__builtin_ctz(others)];
    if (!repeated)
        return NULL;
    kw_opened_loop lanes = kw_scan_source(g, e->dim);
    if (isl_set_is_subset(lanes.inside.context, kw_where_it_runs(lanes.inside.parts.items)) !=
        isl_bool_true)
        return NULL;
    kw_opened_loop inner =
        kw_scan_uniformly(&lanes.inside, __builtin_ctz(others), lanes.loop->counter);
    lanes.loop->body = inner.loop;
    lanes.loop->loads_once = true;
    inner.loop->body = kw_plan_statement(&inner.inside, inner.inside.parts.items);
    put_in_lockstep(g, lanes.loop, e->lanes, 1);
    return lanes.loop;
}

/* A long row is stored fastest at whole lines, after a first vector that is only partly used. */
static const kw_loop_plan *find_aligned(const kw_loop_group *g, const kw_lockstep_cost *e,
                                        const kw_loop_plan *body) {
    const kw_loop_plan *first = body->body;
    const kw_array_ref *store = first->statement->store;
    bool pays = store && store->linear && store->steps[e->dim] == 1 && !first->guard &&
                g->plan->machine->masks_stores && g->parts.items->trips[e->dim] >= LONG_ROW;
    return pays ? first : NULL;
}

/* Gives the body of the lanes' loop, or NULL if streams were to follow a loop that is not uniform.
 */
static kw_loop_plan *plan_body(const kw_loop_group *inside, const kw_lockstep_cost *e,
                               kw_loop_plan *lanes) {
    kw_opened_loop along = {.inside = *inside};
    if (e->stream_dim != KW_NONE)
        along = kw_scan_uniformly(inside, e->stream_dim, lanes->counter);
    kw_loop_plan *body = NULL;
    KW_EACH (part, &along.inside.parts) {
        kw_loop_plan *statement = kw_plan_statement(&along.inside, part);
        if (along.loop && statement->guard)
            return NULL;
        statement->shifted = kw_find_shifted_loads(part->statement, e);
        body = kw_append_plan(inside, body, statement);
    }
    if (!along.loop)
        return body;
    along.loop->body = body;
    along.loop->compact = true;
    return along.loop;
}

static kw_loop_plan *make_loops(const kw_loop_group *g, const kw_lockstep_cost *e) {
    int vectors = count_vectors(g, e);
    kw_loop_plan *plan = NULL, **slot = &plan;
    kw_loop_group inside = *g;
    int64_t strip = choose_strip(g, e, vectors);
    if (strip) {
        kw_row row = kw_source_row(g, e->dim);
        kw_opened_loop strips = kw_scan_tiles(g, &row, strip, NULL);
        kw_offer_to_threads(g, &strips);
        inside = strips.inside;
        slot = &(*slot = strips.loop)->body;
    }
    KW_EACH_DIM (dim, kw_open_dims(g->parts.items) & ~KW_DIM(e->dim)) {
        if (dim == e->stream_dim)
            continue;
        kw_opened_loop outer = kw_scan_source(&inside, dim);
        if (kw_is_parallel(&inside, dim))
            kw_offer_to_threads(&inside, &outer);
        outer.loop->compact = true;
        inside = outer.inside;
        slot = &(*slot = outer.loop)->body;
    }
    kw_opened_loop lanes = kw_scan_source(&inside, e->dim);
    *slot = lanes.loop;
    put_in_lockstep(g, lanes.loop, e->lanes, vectors);
    kw_expect_long(g, kw_heaviest_part(g), e->dim, KW_FEW_ROUNDS);
    lanes.loop->streams = e->streams;
    if (!(lanes.loop->body = plan_body(&lanes.inside, e, lanes.loop)))
        return NULL;
    if (e->stream_dim == KW_NONE && !e->scatters && (!strip || strip >= LONG_ROW))
        lanes.loop->aligned = find_aligned(g, e, lanes.loop->body);
    return plan;
}

kw_loop_plan *kw_plan_lockstep(const kw_loop_group *g) {
    int lanes = kw_is_perfect(g) ? kw_count_lanes(g) : 0;
    if (lanes < 2)
        return NULL;
    kw_lockstep_cost best = {.dim = KW_NONE, .cycles = kw_cost_as_written(g, lanes)};
    KW_EACH_DIM (dim, kw_open_dims(g->parts.items)) {
        if (g->parts.items->trips[dim] < SHORTEST_LOOP || !kw_can_be_innermost(g, dim))
            continue;
        kw_lockstep_cost e = kw_cost_in_lockstep(g, dim, lanes);
        /* Rows a power of two apart evict each other, which no estimate foresees. */
        e.cycles *= e.scatters && !g->tiled ? 1.5 : 1;
        best = e.cycles <= best.cycles ? e : best;
    }
    if (best.dim == KW_NONE)
        return NULL;
    kw_loop_plan *plan = keep_scattered_loads(g, &best);
    return plan ? plan : make_loops(g, &best);
}
