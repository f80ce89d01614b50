#include "compiler/plan/products/matvec.h"

enum {
    SHORTEST_ROW = 128, /* elements, which repay the joining of lanes */
    LONG_ROW = 8 << 10, /* bytes; several such rows can each be a stream */
    FEWEST_ROWS = 16,
    LONGEST_VECTOR = 1 << 16,
    UNROLLED_VECTORS = 8,
    MOST_PIECES = 8,
    FEWEST_SCALES = 4,
};

/* KW_NONE for none, and false for several. */
static bool take_only(kw_dims dims, int *dim) {
    *dim = dims ? __builtin_ctz(dims) : KW_NONE;
    return __builtin_popcount(dims) <= 1;
}

static int largest_load(const kw_nest *nest, int node) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, node, needed);
    int largest = KW_NONE;
    KW_EACH (load, &nest->nodes)
        if (needed[load - nest->nodes.items] && load->access &&
            (largest == KW_NONE || kw_nest_volume(nest, load->dims) >
                                       kw_nest_volume(nest, nest->nodes.items[largest].dims)))
            largest = (int)(load - nest->nodes.items);
    return largest;
}

static bool find_operands(const kw_nest *nest, kw_matvec *m) {
    const kw_output *sum = nest->outputs;
    if (nest->output_count != 1 || !sum->combiner || nest->parts || !nest->reductions)
        return false;
    int term = kw_nest_term(nest, sum->value, "arith.addf");
    if (term == KW_NONE || !kw_op_is(nest->nodes.items[term].op, "arith.mulf") ||
        (m->stream = largest_load(nest, term)) == KW_NONE)
        return false;
    KW_EACH (node, &nest->nodes)
        if (node->table || kw_node_divides(node))
            return false;
    const int *factors = nest->nodes.items[term].operands;
    bool first = largest_load(nest, factors[0]) == m->stream;
    m->matrix = factors[!first];
    m->vector = factors[first];
    return mlirTypeIsAF32(nest->nodes.items[term].type);
}

static bool find_dims(const kw_nest *nest, kw_matvec *m) {
    const kw_node *nodes = nest->nodes.items;
    kw_dims reductions = nest->reductions & kw_nest_dims(nest);
    kw_dims parallel = kw_nest_dims(nest) & ~reductions, stream = nodes[m->stream].dims;
    m->along = KW_NONE;
    KW_EACH_DIM (dim, reductions) {
        bool exact;
        if (kw_access_stride(nodes[m->stream].access, dim, &exact) == 1 && exact)
            m->along = dim;
    }
    m->rows = parallel & ~nodes[m->vector].dims;
    return m->along != KW_NONE && take_only(reductions & ~stream, &m->pieces) &&
           take_only(reductions & stream & ~KW_DIM(m->along), &m->groups) &&
           take_only(parallel & ~m->rows & ~nodes[m->matrix].dims, &m->vectors) &&
           kw_nest_is_static(nest, reductions | (m->vectors == KW_NONE ? 0 : KW_DIM(m->vectors)));
}

/* The least of the sixteen values that an integer node can take; or 1, if it may take more. */
static int least_of_sixteen(const kw_nest *nest, int number) {
    const kw_node *node = &nest->nodes.items[number];
    const kw_node *second = &nest->nodes.items[node->operands[1]];
    int bits = (int)kw_bits_of(node->type);
    if (!mlirTypeIsAInteger(node->type) || bits < 4)
        return 1;
    if (bits == 4)
        return 0;
    if (kw_op_is(node->op, "arith.select")) {
        int least = least_of_sixteen(nest, node->operands[1]);
        return least == least_of_sixteen(nest, node->operands[2]) ? least : 1;
    }
    if (node->operand_count != 2 || second->kind != KW_NODE_CONSTANT)
        return 1;
    int64_t constant = mlirIntegerAttrGetValueInt(second->constant);
    if (kw_op_is(node->op, "arith.andi"))
        return constant != 15;
    if (constant != bits - 4 || !kw_op_is(node->op, "arith.shrui arith.shrsi"))
        return 1;
    return kw_op_is(node->op, "arith.shrsi") ? -8 : 0;
}

/* Follows the one operand that changes from lane to lane. */
static void find_code(const kw_nest *nest, kw_matvec *m) {
    for (int number = m->matrix, next; number != KW_NONE; number = next) {
        const kw_node *node = &nest->nodes.items[number];
        int least = least_of_sixteen(nest, number);
        if (least <= 0) {
            m->code = number;
            m->signed_code = least < 0;
            return;
        }
        next = KW_NONE;
        for (int i = 0; i < node->operand_count; i++) {
            if (!(nest->nodes.items[node->operands[i]].dims & KW_DIM(m->along)))
                continue;
            if (next != KW_NONE)
                return;
            next = node->operands[i];
        }
    }
}

static void find_scales(const kw_nest *nest, kw_matvec *m, int number) {
    const kw_node *node = &nest->nodes.items[number];
    if (node->dims & ~KW_DIM(m->groups) & nest->reductions) {
        for (int i = 0; i < node->operand_count; i++)
            find_scales(nest, m, node->operands[i]);
        return;
    }
    if (!node->operand_count || !(node->dims & KW_DIM(m->groups)) || !mlirTypeIsAF32(node->type) ||
        m->scale_count == KW_MOST_SCALES || (m->scale_count && m->scale_nodes[0] == number))
        return;
    kw_packing *packing = &m->scales[m->scale_count];
    *packing = (kw_packing){KW_DIM(m->groups), {node->type, .padded = true}};
    packing->to.likely[m->groups] = 1;
    m->scale_nodes[m->scale_count++] = number;
    m->scale_bytes =
        kw_round_up(nest->extents[m->groups].constant * (int64_t)sizeof(float), KW_LINE);
}

/* A matrix that stays in cache, and needs no widening, goes faster several rows at a time. */
static bool pays(const kw_machine *machine, const kw_nest *nest, const kw_matvec *m) {
    double row = kw_nest_volume(nest, nest->reductions);
    bool plain = m->matrix == m->stream;
    return row >= (plain ? KW_SHORTEST_PLAIN_ROW : SHORTEST_ROW) && row <= LONGEST_VECTOR &&
           (!plain || (machine->outgrows_caches && row * sizeof(float) <= LONG_ROW &&
                       m->vectors == KW_NONE)) &&
           kw_nest_volume(nest, m->rows) >= FEWEST_ROWS &&
           2 * kw_extent_or_one(nest, m->along) >= m->lanes &&
           kw_extent_or_one(nest, m->pieces) <= MOST_PIECES &&
           kw_extent_or_one(nest, m->vectors) <= KW_MOST_MATVEC_VECTORS;
}

kw_matvec *kw_plan_matvec(kw_arena *arena, const kw_machine *machine, const kw_nest *nest) {
    kw_matvec m = {.lanes = machine->vector_bits / 32, .code = KW_NONE, .groups_at_once = 1};
    if (!find_operands(nest, &m) || !find_dims(nest, &m) || !pays(machine, nest, &m))
        return NULL;
    int length = (kw_extent_or_one(nest, m.along) - 1) / m.lanes + 1;
    m.unrolls = length <= UNROLLED_VECTORS;
    int steps = length * kw_extent_or_one(nest, m.pieces) * kw_extent_or_one(nest, m.vectors);
    if (m.groups != KW_NONE && m.unrolls)
        m.groups_at_once = KW_MAX(KW_MATVEC_SUMS / steps, 1);
    if (machine->table_lookup)
        find_code(nest, &m);
    if (kw_extent_or_one(nest, m.groups) >= FEWEST_SCALES)
        find_scales(nest, &m, m.matrix);

    const int order[] = {m.along, m.pieces, m.groups, m.vectors};
    int64_t size = 1;
    m.packing.to.element = nest->nodes.items[m.vector].type;
    for (size_t i = 0; i < KW_COUNT(order); i++)
        if (order[i] != KW_NONE) {
            m.packing.dims |= KW_DIM(order[i]);
            m.packing.to.likely[order[i]] = size;
            size *= kw_extent_or_one(nest, order[i]);
        }
    m.sums_start =
        m.scale_count * m.scale_bytes + kw_round_up(size * (int64_t)sizeof(float), KW_LINE);
    m.scratch_bytes = m.sums_start + (int64_t)KW_MATVEC_ROWS * kw_extent_or_one(nest, m.vectors) *
                                         machine->vector_bits / 8;
    return kw_arena_copy(arena, &m, 1, sizeof m);
}

void kw_plan_matvec_loops(kw_domain domain, kw_matvec *m) {
    kw_plan_packing(&domain, m->vector, 0, &m->packing);
    for (int i = 0; i < m->scale_count; i++)
        kw_plan_packing(&domain, m->scale_nodes[i], 0, &m->scales[i]);
}
