#include "explain/program/nests.h"

/* Shares of the whole run. */
static const double small_share = 0.1, least_outer_share = 0.03, least_straight_share = 0.005;

/* Of a loop's time. */
static const double most_setup = 0.25;

typedef struct tally {
    double body;      /* the time outside its cycles */
    double inclusive; /* and with them */
    size_t entries;   /* the outermost inside it */
    size_t latest;    /* of those */
} tally;

typedef struct nests {
    const kw_cfg *graph;
    kw_sampled_nest *items;
    tally *tallies;
} nests;

static size_t index_of(const kw_cfg *graph, const kw_cycle *cycle) {
    return cycle ? (size_t)(cycle - graph->cycles.items) : graph->cycles.count;
}

/* Code that does little but start one loop is a part of that loop's cost. Code that does little but
 * start several is no place to look, though a function may be needed to sum them up. */
static void settle(const nests *all, const kw_cycle *cycle) {
    kw_sampled_nest *nest = &all->items[index_of(all->graph, cycle)];
    tally *t = &all->tallies[index_of(all->graph, cycle)];
    double least = t->entries ? least_outer_share : cycle ? 0 : least_straight_share;
    if (t->entries == 1 && t->inclusive <= (1 + most_setup) * all->tallies[t->latest].inclusive) {
        all->items[t->latest].extent = cycle;
        all->items[t->latest].share = t->inclusive;
        *nest = (kw_sampled_nest){0};
    } else if (nest->own_share > least || (!cycle && t->entries)) {
        nest->has_entry = true;
        nest->is_sum = nest->own_share <= least;
        nest->extent = cycle;
        nest->share = t->inclusive;
        t->entries = 1;
        t->latest = nest - all->items;
    }
}

/* The long loop of a decoder or an interpreter is strewn with short ones, and its time with them.
 * So a loop with little time, and less than the code around it, counts as a part of that code. */
static void add_cycle(const nests *all, const kw_cycle *cycle) {
    size_t index = index_of(all->graph, cycle), around = index_of(all->graph, cycle->parent);
    kw_sampled_nest *inner = &all->items[index], *outer = &all->items[around];
    tally *from = &all->tallies[index], *to = &all->tallies[around];
    if (from->entries || from->inclusive >= KW_MIN(small_share, to->body))
        settle(all, cycle);
    to->inclusive += from->inclusive;
    to->entries += from->entries;
    to->latest = from->entries ? from->latest : to->latest;
    if (!inner->has_entry && inner->own_share > 0) {
        outer->own_share += inner->own_share;
        outer->small_loops += 1 + inner->small_loops;
    }
}

kw_sampled_nest *kw_find_sampled_nests(const kw_cfg *graph) {
    size_t count = graph->cycles.count + 1;
    nests all = {graph, kw_alloc(count, sizeof(kw_sampled_nest)), kw_alloc(count, sizeof(tally))};
    KW_EACH (node, &graph->nodes)
        all.tallies[index_of(graph, node->cycle)].body += kw_node_share(node);
    for (size_t i = 0; i < count; i++)
        all.items[i].own_share = all.tallies[i].inclusive = all.tallies[i].body;
    KW_EACH (cycle, &graph->cycles)
        add_cycle(&all, cycle);
    settle(&all, NULL);
    free(all.tallies);
    return all.items;
}
