/* Loops are found by one depth-first search. An edge to a node that the search has not yet left is
 * a back edge, and its loop is all that reaches it from beneath that node. This needs no
 * dominators, and a loop with a second entry is still found. */
#include "explain/code/graph.h"

static const kw_code_step *last_step(const kw_basic_block *node) {
    return &node->items[node->count - 1];
}

static const kw_code_step *local_target(const kw_listing *listing, const kw_code_step *step) {
    if (step->transfer != KW_BRANCHES && step->transfer != KW_JUMPS)
        return NULL;
    const kw_code_step *target = kw_listing_find(listing, step->target);
    return target && target->address == step->target ? target : NULL;
}

/* Also notes, for each step that starts a node, that node's number. */
static void cut_nodes(const kw_listing *listing, kw_cfg *graph, size_t *numbers) {
    KW_EACH (step, listing) {
        const kw_code_step *target = local_target(listing, step);
        if (target)
            numbers[target - listing->items] = 1;
        for (size_t i = 0; i < step->case_count; i++)
            numbers[kw_listing_find(listing, step->cases[i]) - listing->items] = 1;
        if (step->transfer != KW_GOES_ON && step->transfer != KW_CALLS)
            numbers[step - listing->items + 1] = 1;
    }
    for (size_t i = 0; i < listing->count; i++) {
        if (i == 0 || numbers[i])
            kw_vec_push(&graph->nodes, (kw_basic_block){&listing->items[i]});
        numbers[i] = graph->nodes.count - 1;
        graph->nodes.items[numbers[i]].count++;
    }
}

static void connect(kw_basic_block *from, kw_basic_block *to) {
    kw_vec_push(&from->successors, to);
    kw_vec_push(&to->predecessors, from);
}

static void add_edges(const kw_listing *listing, kw_cfg *graph, const size_t *numbers) {
    kw_basic_block *nodes = graph->nodes.items, *end = nodes + graph->nodes.count;
    for (kw_basic_block *node = nodes; node < end; node++) {
        const kw_code_step *last = last_step(node), *target = local_target(listing, last);
        if (last->transfer <= KW_BRANCHES && node + 1 < end)
            connect(node, node + 1);
        if (target)
            connect(node, &nodes[numbers[target - listing->items]]);
        for (size_t i = 0; i < last->case_count; i++) {
            kw_basic_block *to =
                &nodes[numbers[kw_listing_find(listing, last->cases[i]) - listing->items]];
            if (!to->predecessors.count ||
                to->predecessors.items[to->predecessors.count - 1] != node)
                connect(node, to);
        }
    }
}

/* Where a jump has no table that was read, its cases are the nodes after it to which nothing else
 * leads, unless it be padding. */
static void add_cases(kw_cfg *graph) {
    kw_basic_block *latest_switch = NULL;
    KW_EACH (node, &graph->nodes) {
        if (latest_switch && node->predecessors.count == 0) {
            bool pads = true;
            KW_EACH (step, node)
                pads &= kw_step_is_padding(step);
            if (!pads)
                connect(latest_switch, node);
        }
        if (last_step(node)->transfer == KW_SWITCHES)
            latest_switch = last_step(node)->case_count ? NULL : node;
    }
}

/* Appends nodes to `entered` as it enters them, and to the graph's order as it leaves them. */
static void search(kw_cfg *graph, kw_basic_block *root, kw_basic_blocks *entered) {
    typedef struct visit {
        kw_basic_block *node;
        size_t edge;
    } visit;
    KW_VEC(visit) stack = {0};
    for (kw_basic_block *next = root; next || stack.count;) {
        if (next && !next->entered) {
            kw_vec_push(entered, next);
            next->entered = entered->count;
            kw_vec_push(&stack, (visit){next});
        }
        next = NULL;
        visit *top = stack.count ? &stack.items[stack.count - 1] : NULL;
        if (top && top->edge < top->node->successors.count) {
            next = top->node->successors.items[top->edge++];
        } else if (top) {
            kw_vec_push(&graph->order, top->node);
            top->node->left = graph->order.count;
            stack.count--;
        }
    }
    kw_vec_destroy(&stack);
}

static bool is_beneath(const kw_basic_block *node, const kw_basic_block *ancestor) {
    return node->entered >= ancestor->entered && node->left <= ancestor->left;
}

/* Walks back from the latches. An inner cycle is adopted whole, and left through its header. */
static void gather(kw_cycle *cycle) {
    kw_basic_blocks pending = {0};
    cycle->header->cycle = cycle;
    KW_EACH (latch, &cycle->latches)
        kw_vec_push(&pending, *latch);
    while (pending.count) {
        kw_basic_block *node = pending.items[--pending.count];
        kw_cycle *inner = node->cycle;
        while (inner && inner->parent)
            inner = inner->parent;
        if (inner == cycle || !is_beneath(node, cycle->header))
            continue;
        if (inner) {
            inner->parent = cycle;
            cycle->inner_count += 1 + inner->inner_count;
            node = inner->header;
        } else {
            node->cycle = cycle;
        }
        KW_EACH (predecessor, &node->predecessors)
            kw_vec_push(&pending, *predecessor);
    }
    kw_vec_destroy(&pending);
}

static void find_cycles(kw_cfg *graph, const kw_basic_blocks *entered) {
    for (size_t i = entered->count; i-- > 0;) {
        kw_cycle cycle = {entered->items[i]};
        KW_EACH (predecessor, &cycle.header->predecessors)
            if (is_beneath(*predecessor, cycle.header))
                kw_vec_push(&cycle.latches, *predecessor);
        if (cycle.latches.count)
            kw_vec_push(&graph->cycles, cycle);
    }
    KW_EACH (cycle, &graph->cycles)
        gather(cycle);

    size_t numbered = 0;
    for (size_t i = graph->cycles.count; i-- > 0;) {
        kw_cycle *cycle = &graph->cycles.items[i];
        cycle->depth = cycle->parent ? cycle->parent->depth + 1 : 1;
        size_t *last = cycle->parent ? &cycle->parent->last_number : &numbered;
        cycle->number = cycle->last_number = *last + 1;
        *last += 1 + cycle->inner_count;
    }
}

void kw_cfg_build(const kw_listing *listing, kw_cfg *graph) {
    *graph = (kw_cfg){0};
    size_t *numbers = kw_alloc(listing->count + 1, sizeof *numbers);
    cut_nodes(listing, graph, numbers);
    add_edges(listing, graph, numbers);
    add_cases(graph);
    free(numbers);

    kw_basic_blocks entered = {0};
    KW_EACH (node, &graph->nodes)
        search(graph, node, &entered);
    find_cycles(graph, &entered);
    kw_vec_destroy(&entered);
}

void kw_cfg_destroy(kw_cfg *graph) {
    KW_EACH (node, &graph->nodes) {
        kw_vec_destroy(&node->successors);
        kw_vec_destroy(&node->predecessors);
    }
    KW_EACH (cycle, &graph->cycles)
        kw_vec_destroy(&cycle->latches);
    kw_vec_destroy(&graph->nodes);
    kw_vec_destroy(&graph->cycles);
    kw_vec_destroy(&graph->order);
}

bool kw_cycle_holds(const kw_cycle *cycle, const kw_basic_block *node) {
    return node->cycle && node->cycle->number >= cycle->number &&
           node->cycle->number <= cycle->last_number;
}

double kw_node_share(const kw_basic_block *node) {
    double share = 0;
    KW_EACH (step, node)
        share += step->share + step->callee_share;
    return share;
}

/* In a profile, a node is worth taking if it is not much colder than the loop as a whole. */
static double worth_of(const kw_basic_block *node, double share_per_step) {
    enum { COST_OF_A_CALL = 1000 };
    if (share_per_step > 0)
        return kw_node_share(node) - share_per_step * (double)node->count / 4;
    double worth = 0;
    KW_EACH (step, node)
        worth += step->transfer == KW_CALLS ? -COST_OF_A_CALL : 1;
    return worth;
}

/* The nodes on the ways to its latches, each after all that lead to it by a forward edge. */
static kw_basic_blocks members_of(const kw_cfg *graph, const kw_cycle *cycle) {
    kw_basic_blocks members = {0};
    uint32_t last = cycle->header->left;
    KW_EACH (latch, &cycle->latches)
        last = KW_MIN(last, (*latch)->left);
    for (size_t left = cycle->header->left; left >= last; left--)
        if (kw_cycle_holds(cycle, graph->order.items[left - 1]))
            kw_vec_push(&members, graph->order.items[left - 1]);
    return members;
}

static void find_best_paths(const kw_cycle *cycle, const kw_basic_blocks *members,
                            double share_per_step) {
    KW_EACH (member, members) {
        kw_basic_block *node = *member;
        node->previous = NULL;
        KW_EACH (before, &node->predecessors)
            if (node != cycle->header && (*before)->left > node->left &&
                (*before)->left <= cycle->header->left && kw_cycle_holds(cycle, *before) &&
                (!node->previous || (*before)->best > node->previous->best))
                node->previous = *before;
        node->best = node->previous ? node->previous->best : 0;
        if (node->cycle == cycle)
            node->best += worth_of(node, share_per_step);
    }
}

static bool forks_within(const kw_cycle *cycle, const kw_basic_block *node) {
    size_t ways = 0;
    KW_EACH (successor, &node->successors)
        ways += kw_cycle_holds(cycle, *successor);
    return ways > 1;
}

kw_path kw_cycle_path(const kw_cfg *graph, const kw_cycle *cycle) {
    kw_path path = {0};
    kw_basic_blocks members = members_of(graph, cycle);
    size_t step_count = 0;
    KW_EACH (member, &members) {
        if ((*member)->cycle != cycle)
            continue;
        path.share += kw_node_share(*member);
        path.has_rivals |= forks_within(cycle, *member);
        step_count += (*member)->count;
    }
    find_best_paths(cycle, &members, path.share / (double)step_count);

    kw_basic_block *end = cycle->latches.items[0];
    KW_EACH (latch, &cycle->latches)
        end = (*latch)->best > end->best ? *latch : end;
    members.count = 0;
    for (kw_basic_block *node = end; node; node = node->previous)
        if (node->cycle == cycle)
            kw_vec_push(&members, node);
    while (members.count) {
        const kw_basic_block *node = members.items[--members.count];
        KW_EACH (step, node)
            kw_vec_push(&path.steps, step);
    }

    kw_vec_destroy(&members);
    return path;
}

kw_path kw_straight_path(const kw_cfg *graph) {
    enum { LONGEST = 4096 };
    kw_path path = {0};
    size_t step_count = 0;
    KW_EACH (node, &graph->nodes) {
        double share = node->cycle ? 0 : kw_node_share(node);
        path.share += share;
        step_count += share > 0 ? node->count : 0;
    }
    KW_EACH (node, &graph->nodes) {
        if (node->cycle || path.share == 0 || worth_of(node, path.share / (double)step_count) <= 0)
            continue;
        path.has_rivals |= node->successors.count > 1;
        KW_EACH (step, node)
            if (path.steps.count < LONGEST && (step->transfer != KW_STOPS || !path.steps.count))
                kw_vec_push(&path.steps, step);
    }
    if (!path.steps.count)
        kw_vec_push(&path.steps, graph->nodes.items->items);
    return path;
}
