/* The path runs through three copies of the block. An edge within an iteration joins two places in
 * the middle copy; one that the loop carries leads into that copy, and again out of it. Every edge
 * then points forwards, so one pass finds the costliest way to each place. */
#include "sim/views/critical_path.h"

#include "base/bits.h"

typedef struct kw_delay_edge {
    struct kw_delay_edge *next;
    kw_critical_link link; /* between indices in the block */
    size_t number;
} kw_delay_edge;

typedef struct arc {
    kw_critical_link link; /* between places */
    uint64_t cost;
} arc;

typedef struct place {
    arc *arcs;
    size_t arc_count, unvisited_predecessors;
    uint64_t cost; /* of the costliest way here */
    size_t depth;
    const arc *way;
} place;

kw_delay_graph kw_delay_graph_create(kw_arena *arena, size_t block_size) {
    return (kw_delay_graph){kw_arena_alloc(arena, block_size, sizeof(kw_delay_edge *)), block_size,
                            0, kw_tally_create(arena, 4 * block_size)};
}

uint64_t kw_critical_link_subject(const kw_critical_link *link) {
    if (link->cause == KW_CAUSE_RESOURCE)
        return kw_bit(link->resource);
    return link->write ? link->write->number : 0;
}

/* Cycles under pressure weigh double. */
void kw_delay_graph_add(kw_delay_graph *graph, const kw_delay *delay, uint32_t victim) {
    kw_critical_link link = {delay->culprit, victim, delay->cause, delay->write, delay->resource};
    uint64_t subject = kw_critical_link_subject(&link);
    kw_delay_edge **edge = &graph->edges[delay->culprit];
    while (*edge &&
           ((*edge)->link.to != victim || kw_critical_link_subject(&(*edge)->link) != subject))
        edge = &(*edge)->next;
    if (!*edge) {
        *edge = kw_arena_alloc(graph->totals.arena, 1, sizeof **edge);
        **edge = (kw_delay_edge){NULL, link, graph->edge_count++};
    }
    kw_tally_add(&graph->totals, 2 * (*edge)->number, delay->cycles + 2 * delay->pressure_cycles);
    kw_tally_add(&graph->totals, 2 * (*edge)->number + 1, 1);
}

/* Drops the arcs that occur in a tenth of the iterations or fewer. As in llvm-mca, the one that
 * takes a dropped arc's place stays, however rare it is. */
static void prune(place *from, uint64_t iterations) {
    for (size_t i = 0; i < from->arc_count; i++)
        if ((double)from->arcs[i].link.occurrences / iterations <= 0.1)
            from->arcs[i] = from->arcs[--from->arc_count];
}

static place *lay_out(const kw_delay_graph *graph, uint64_t iterations) {
    size_t size = graph->block_size;
    place *places = kw_arena_alloc(graph->totals.arena, 3 * size, sizeof *places);
    arc *free_arc = kw_arena_alloc(graph->totals.arena, 2 * graph->edge_count, sizeof *free_arc);
    for (size_t at = 0; at < 2 * size; at++) {
        place *from = &places[at];
        from->arcs = free_arc;
        for (const kw_delay_edge *edge = graph->edges[at % size]; edge; edge = edge->next) {
            bool carried = edge->link.from >= edge->link.to;
            if (!carried && at < size)
                continue;
            const uint64_t *totals = &graph->totals.counts[2 * edge->number];
            *free_arc = (arc){edge->link, totals[0]};
            free_arc->link.from = at;
            free_arc->link.to += (at / size + carried) * size;
            free_arc++->link.occurrences = totals[1];
        }
        from->arc_count = free_arc - from->arcs;
        prune(from, iterations);
        for (size_t i = 0; i < from->arc_count; i++)
            places[from->arcs[i].link.to].unvisited_predecessors++;
    }
    return places;
}

/* Breadth first, which decides between ways of equal cost. */
static void find_longest_paths(place *places, size_t count, kw_arena *arena) {
    place **queue = kw_arena_alloc(arena, count, sizeof *queue), **end = queue;
    for (size_t i = 0; i < count; i++)
        if (!places[i].unvisited_predecessors)
            *end++ = &places[i];
    for (; queue < end; queue++) {
        const place *from = *queue;
        for (const arc *way = from->arcs; way && way < from->arcs + from->arc_count; way++) {
            place *to = &places[way->link.to];
            if (from->cost + way->cost > to->cost) {
                to->cost = from->cost + way->cost;
                to->depth = from->depth + 1;
                to->way = way;
            }
            if (--to->unvisited_predecessors == 0)
                *end++ = to;
        }
    }
}

void kw_delay_graph_trace(const kw_delay_graph *graph, uint64_t iterations,
                          kw_bottlenecks *result) {
    size_t count = 3 * graph->block_size;
    place *places = lay_out(graph, iterations);
    find_longest_paths(places, count, graph->totals.arena);
    const place *last = places;
    for (size_t i = 1; i < count; i++)
        last = places[i].cost > last->cost ? &places[i] : last;

    kw_critical_link *links = kw_arena_alloc(graph->totals.arena, last->depth, sizeof *links);
    result->sequence = links;
    result->link_count = last->depth;
    for (; last->way; last = &places[last->way->link.from])
        links[last->depth - 1] = last->way->link;
}
