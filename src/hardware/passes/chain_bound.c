/* The slowest chain is the cycle of the dependency graph with the most latency for each iteration
 * that it spans. Howard's policy iteration finds it: each instruction follows one of its inputs,
 * which leads it into some cycle, and changes to another input while that leads to a slower cycle,
 * or to the same by a longer way. A few rounds settle it. */
#include "hardware/passes/bounds.h"

#include "assembly/model.h"
#include "base/vec.h"

static const double slack = 1e-9;

typedef struct edge {
    uint32_t from, to;
    uint32_t cycles;
    bool carried;
    const char *via;
} edge;

typedef struct node {
    edge input;   /* the one that it follows; at first, itself an iteration ago at no cost */
    double rate;  /* the cycles an iteration of the cycle that this leads to */
    double start; /* relative to that cycle's anchor */
    uint32_t visit, depth;
    bool anchors;
} node;

typedef struct writer {
    const kw_register_write *write;
    uint32_t index;
} writer;

typedef struct graph {
    const kw_block *block;
    KW_VEC(edge) edges; /* in the order of their readers */
    node *nodes;
    uint32_t *path;
    writer *writers; /* the latest of each register */
    uint16_t *parts;
} graph;

/* Two registers overlap if they share a part, counting each as a part of itself. */
static size_t find_parts(graph *g, uint16_t number) {
    g->parts[0] = number;
    return number ? 1 + kw_cpu_related(g->block->cpu, number, KW_MC_REAL_PARTS, g->parts + 1) : 0;
}

static void note_writes(graph *g, uint32_t index) {
    const kw_instruction *instruction = &g->block->instructions[index];
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        const kw_register_write *write = &instruction->writes[i];
        size_t count = find_parts(g, write->number);
        if (count && write->clears_whole)
            count += kw_cpu_related(g->block->cpu, write->number, KW_MC_WHOLES, g->parts + count);
        while (count--)
            g->writers[g->parts[count]] = (writer){write, index};
    }
}

static uint32_t delay(const kw_register_write *write, const kw_register_read *read) {
    for (uint32_t i = 0; i < read->bypass_count; i++)
        if (!read->bypasses[i].write_kind || read->bypasses[i].write_kind == write->kind)
            return KW_MAX((int32_t)write->latency - read->bypasses[i].cycles, 0);
    return write->latency;
}

static void note_reads(graph *g, uint32_t index) {
    const kw_instruction *instruction = &g->block->instructions[index];
    for (uint32_t i = 0; i < instruction->read_count; i++) {
        const kw_register_read *read = &instruction->reads[i];
        if (read->independent && g->block->cpu->out_of_order)
            continue;
        const kw_register_write *seen = NULL;
        for (size_t j = find_parts(g, read->number); j-- > 0;) {
            writer last = g->writers[g->parts[j]];
            if (!last.write || last.write == seen)
                continue;
            seen = last.write;
            kw_vec_push(&g->edges, (edge){last.index, index, delay(seen, read), last.index >= index,
                                          seen->name});
        }
    }
}

static double start_by(const graph *g, const edge *input) {
    const node *from = &g->nodes[input->from];
    return from->start + input->cycles - (input->carried ? from->rate : 0);
}

static void anchor_cycle(graph *g, uint32_t anchor) {
    uint64_t cycles = 0, iterations = 0;
    uint32_t at = anchor;
    do {
        const edge *input = &g->nodes[at].input;
        cycles += input->cycles;
        iterations += input->carried;
        at = input->from;
    } while (at != anchor);
    g->nodes[anchor].rate = (double)cycles / (double)iterations;
    g->nodes[anchor].anchors = true;
}

/* Works out each node's rate and start from the inputs that are followed now. */
static void evaluate(graph *g) {
    for (size_t i = 0; i < g->block->count; i++)
        g->nodes[i].visit = g->nodes[i].anchors = 0;
    for (uint32_t first = 0; first < g->block->count; first++) {
        size_t length = 0;
        uint32_t at = first;
        for (; !g->nodes[at].visit; at = g->nodes[at].input.from) {
            g->nodes[at].visit = first + 1;
            g->path[length++] = at;
        }
        if (g->nodes[at].visit == first + 1)
            anchor_cycle(g, at);
        while (length--) {
            node *next = &g->nodes[g->path[length]];
            if (next->anchors)
                continue;
            next->rate = g->nodes[next->input.from].rate;
            next->start = start_by(g, &next->input);
        }
    }
}

static bool improve(graph *g) {
    bool changed = false;
    KW_EACH (input, &g->edges) {
        node *to = &g->nodes[input->to];
        double rate = g->nodes[input->from].rate, start = start_by(g, input);
        if (rate > to->rate + slack || (rate > to->rate - slack && start > to->start + 1e-6)) {
            to->input = *input;
            to->rate = rate;
            to->start = start;
            changed = true;
        }
    }
    return changed;
}

static void trace(const graph *g, uint32_t anchor, kw_arena *arena, kw_chain_bound *bound) {
    uint32_t at = anchor, first = anchor;
    do {
        at = g->nodes[at].input.from;
        first = KW_MIN(first, at);
        bound->length++;
    } while (at != anchor);
    bound->links = kw_arena_alloc(arena, bound->length, sizeof *bound->links);
    at = first;
    for (size_t i = bound->length; i-- > 0; at = g->nodes[at].input.from) {
        const edge *input = &g->nodes[at].input;
        bound->links[i] =
            (kw_chain_link){input->from, input->cycles, input->carried, .via = input->via};
    }
}

static uint32_t find_depth(graph *g) {
    uint32_t deepest = 0;
    KW_EACH (input, &g->edges) {
        node *to = &g->nodes[input->to];
        if (!input->carried)
            to->depth = KW_MAX(to->depth, g->nodes[input->from].depth + input->cycles);
        deepest = KW_MAX(deepest, to->depth);
    }
    return deepest;
}

kw_chain_bound kw_bound_chain(const kw_block *block, kw_arena *arena) {
    enum { MOST_ROUNDS = 200 };
    size_t registers = block->cpu->register_count;
    graph g = {block, .nodes = kw_arena_alloc(arena, block->count, sizeof *g.nodes),
               .path = kw_arena_alloc(arena, block->count, sizeof *g.path),
               .writers = kw_arena_alloc(arena, registers, sizeof *g.writers),
               .parts = kw_arena_alloc(arena, registers, sizeof *g.parts)};
    kw_vec_reserve(&g.edges, 2 * block->count);
    for (uint32_t i = 0; i < block->count; i++) {
        g.nodes[i].input = (edge){i, i, .carried = true};
        note_writes(&g, i);
    }
    for (uint32_t i = 0; i < block->count; i++) {
        note_reads(&g, i);
        note_writes(&g, i);
    }
    for (int round = 0; round < MOST_ROUNDS && improve(&g); round++)
        evaluate(&g);

    kw_chain_bound bound = {.depth = find_depth(&g)};
    uint32_t slowest = 0;
    for (uint32_t i = 0; i < block->count; i++) {
        if (g.nodes[i].anchors && g.nodes[i].rate > bound.cycles) {
            bound.cycles = g.nodes[i].rate;
            slowest = i;
        }
    }
    if (bound.cycles > 0)
        trace(&g, slowest, arena, &bound);
    kw_vec_destroy(&g.edges);
    return bound;
}
