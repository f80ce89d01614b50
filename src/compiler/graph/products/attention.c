/* Recognizing the nests of an attention, and that its weights are those of a softmax. */
#include "compiler/graph/products/attention.h"

#include "bridge/enums.h"
#include "compiler/ir/require.h"

#include <float.h>
#include <math.h>

typedef enum truth { IS_FALSE, IS_TRUE, IS_UNKNOWN } truth;

/* The graph of one of the attention's nests, in an ordinary row. */
typedef struct row_graph {
    const kw_attention *attention;
    const kw_nest *nest;
    bool at_greatest; /* and at its greatest score, rather than at any */
} row_graph;

static const kw_node *operand_of(const kw_nest *nest, const kw_node *node, int which) {
    return &nest->nodes.items[node->operands[which]];
}

static bool loads(const kw_node *node, const kw_nest *producer) {
    return node->access && kw_access_equal(node->access, producer->outputs[0].access);
}

static const kw_node *term_of(const kw_nest *nest) {
    const kw_output *output = nest->outputs;
    return &nest->nodes.items[kw_nest_term(nest, output->value, output->combiner->name)];
}

static bool joins_by(const kw_nest *nest, const char *names) {
    return kw_is_listed(kw_span_of(nest->outputs[0].combiner->name), names);
}

/* The number of the statistic that a node loads, or KW_NONE. */
static int statistic_of(const kw_attention *a, const kw_node *node) {
    for (int i = 0; i < a->statistic_count; i++)
        if (loads(node, a->statistics[i]))
            return i;
    return KW_NONE;
}

/* NaN for a node that is no constant float. */
static double constant_of(const kw_nest *nest, const kw_node *node) {
    if (kw_op_is(node->op, "arith.extf arith.truncf")) {
        double before = constant_of(nest, operand_of(nest, node, 0));
        return isinf(before) || before == 0 || before == 1 ? before : NAN;
    }
    return node->kind == KW_NODE_CONSTANT && mlirAttributeIsAFloat(node->constant)
               ? mlirFloatAttrGetValueDouble(node->constant)
               : NAN;
}

static truth decide(row_graph g, const kw_node *node);

/* Looks through what changes nothing in an ordinary row. */
static const kw_node *settle(row_graph g, const kw_node *node) {
    if (kw_op_is(node->op, "arith.select")) {
        truth taken = decide(g, operand_of(g.nest, node, 0));
        return taken == IS_UNKNOWN ? node : settle(g, operand_of(g.nest, node, 2 - (int)taken));
    }
    for (int side = 0; side < 2 && kw_op_is(node->op, "arith.maximumf arith.maxnumf"); side++)
        if (constant_of(g.nest, operand_of(g.nest, node, side)) == -INFINITY)
            return settle(g, operand_of(g.nest, node, 1 - side));
    return node;
}

static const kw_node *settled_operand(row_graph g, const kw_node *node, int which) {
    return settle(g, operand_of(g.nest, node, which));
}

static bool is_exponential(row_graph g, const kw_node *node) {
    if (!kw_op_is(node->op, "math.exp"))
        return false;
    const kw_node *difference = settled_operand(g, node, 0);
    return kw_op_is(difference->op, "arith.subf") &&
           loads(settled_operand(g, difference, 0), g.attention->scores) &&
           statistic_of(g.attention, settled_operand(g, difference, 1)) == 0;
}

static bool is_total(row_graph g, const kw_node *node) {
    int i = statistic_of(g.attention, node);
    if (i == KW_NONE)
        return false;
    row_graph own = {g.attention, g.attention->statistics[i]};
    return joins_by(own.nest, "arith.addf") &&
           mlirFloatAttrGetValueDouble(g.attention->starts[i]) == 0 &&
           is_exponential(own, settle(own, term_of(own.nest)));
}

static bool is_softmax(row_graph g, const kw_node *node) {
    if (kw_op_is(node->op, "arith.divf"))
        return is_exponential(g, settled_operand(g, node, 0)) &&
               is_total(g, settled_operand(g, node, 1));
    for (int side = 0; side < 2 && kw_op_is(node->op, "arith.mulf"); side++) {
        const kw_node *inverse = settled_operand(g, node, side);
        if (kw_op_is(inverse->op, "arith.divf") &&
            constant_of(g.nest, operand_of(g.nest, inverse, 0)) == 1)
            return is_total(g, settled_operand(g, inverse, 1)) &&
                   is_exponential(g, settled_operand(g, node, 1 - side));
    }
    return false;
}

static bool is_finite(row_graph g, const kw_node *node) {
    if (kw_op_is(node->op, "math.absf arith.extf"))
        return is_finite(g, settled_operand(g, node, 0));
    return statistic_of(g.attention, node) == 0 || is_total(g, node) || is_exponential(g, node) ||
           is_softmax(g, node) || (g.at_greatest && loads(node, g.attention->scores));
}

static truth compare(row_graph g, const kw_node *node) {
    enum { EQUAL = 1, GREATER = 2, LESS = 4 };
    const kw_node *x = settled_operand(g, node, 0), *y = settled_operand(g, node, 1);
    double limit = constant_of(g.nest, y);
    while (kw_op_is(x->op, "arith.extf") && limit == 0)
        x = settled_operand(g, x, 0);
    int order = !is_finite(g, x)                                       ? 0
                : x == y                                               ? EQUAL
                : limit == INFINITY                                    ? LESS
                : limit == -INFINITY || (limit == 0 && is_total(g, x)) ? GREATER
                                                                       : 0;
    static const int holds[] = {[KW_F_OEQ] = EQUAL,
                                [KW_F_UEQ] = EQUAL,
                                [KW_F_OGT] = GREATER,
                                [KW_F_UGT] = GREATER,
                                [KW_F_OGE] = GREATER | EQUAL,
                                [KW_F_UGE] = GREATER | EQUAL,
                                [KW_F_OLT] = LESS,
                                [KW_F_ULT] = LESS,
                                [KW_F_OLE] = LESS | EQUAL,
                                [KW_F_ULE] = LESS | EQUAL,
                                [KW_F_ONE] = LESS | GREATER,
                                [KW_F_UNE] = LESS | GREATER,
                                [KW_F_ORD] = ~0,
                                [KW_F_TRUE] = ~0};
    return order ? (holds[kw_int_attribute(node->op, "predicate")] & order) != 0 : IS_UNKNOWN;
}

/* One term settles an `or` that it makes true, or an `and` that it makes false. */
static truth decide_statistic(const kw_attention *a, int number) {
    row_graph own = {a, a->statistics[number], true};
    truth term = decide(own, term_of(own.nest));
    return joins_by(own.nest, term == IS_TRUE ? "arith.ori" : "arith.andi") ? term : IS_UNKNOWN;
}

static truth decide(row_graph g, const kw_node *node) {
    if (kw_bits_of(node->type) != 1)
        return IS_UNKNOWN;
    if (node->kind == KW_NODE_CONSTANT)
        return mlirIntegerAttrGetValueInt(node->constant) != 0;
    if (statistic_of(g.attention, node) != KW_NONE)
        return decide_statistic(g.attention, statistic_of(g.attention, node));
    if (kw_op_is(node->op, "arith.cmpf"))
        return compare(g, node);
    int predicate = kw_op_is(node->op, "arith.cmpi") ? (int)kw_int_attribute(node->op, "predicate")
                    : kw_op_is(node->op, "arith.xori") ? KW_NE
                                                       : KW_NONE;
    if (predicate != KW_EQ && predicate != KW_NE)
        return IS_UNKNOWN;
    truth x = decide(g, operand_of(g.nest, node, 0)), y = decide(g, operand_of(g.nest, node, 1));
    return x == IS_UNKNOWN || y == IS_UNKNOWN ? IS_UNKNOWN : (x == y) == (predicate == KW_EQ);
}

static bool depends_on(const kw_nest *nest, int node, int other) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, node, needed);
    return needed[other];
}

static bool is_monotone(const kw_nest *nest, int number, int product) {
    const kw_node *node = &nest->nodes.items[number];
    int paths = 0, side = 0;
    for (int i = 0; i < node->operand_count; i++)
        if (depends_on(nest, node->operands[i], product)) {
            paths++;
            side = i;
        }
    if (paths != 1)
        return paths == 0;
    return (kw_op_is(node->op, "arith.addf arith.subf arith.mulf arith.extf arith.truncf") ||
            kw_op_is(node->op, side == 0 ? "arith.divf" : "arith.select")) &&
           is_monotone(nest, node->operands[side], product);
}

/* Takes the reduction at `*next`, after the fill that gives it its start. */
static kw_nest *take_reduction(const kw_nests *nests, size_t *next, MlirAttribute *start) {
    if (*next + 1 >= nests->count)
        return NULL;
    kw_nest *fill = nests->items[(*next)++], *nest = nests->items[(*next)++];
    *start = fill->nodes.items[fill->outputs[0].value].constant;
    return start->ptr && nest->outputs[0].combiner && __builtin_popcount(nest->reductions) == 1 &&
                   fill->outputs[0].access->view == nest->outputs[0].access->view
               ? nest
               : NULL;
}

static kw_nest *take_product(const kw_nests *nests, size_t *next) {
    MlirAttribute start;
    kw_nest *nest = take_reduction(nests, next, &start);
    return nest && joins_by(nest, "arith.addf") && mlirFloatAttrGetValueDouble(start) == 0 &&
                   kw_op_is(term_of(nest)->op, "arith.mulf")
               ? nest
               : NULL;
}

static bool take_nests(const kw_nests *nests, kw_attention *a) {
    size_t next = 0;
    if (!(a->products = take_product(nests, &next)) || next == nests->count)
        return false;
    a->scores = nests->items[next++];
    for (; next + 2 < nests->count; a->statistic_count++)
        if (a->statistic_count == KW_MAX_STATISTICS ||
            !(a->statistics[a->statistic_count] =
                  take_reduction(nests, &next, &a->starts[a->statistic_count])))
            return false;
    return a->statistic_count > 1 && (a->result = take_product(nests, &next));
}

/* Whether each nest has the dimensions that attention.h shows, and writes a temporary that the
 * later ones read at the same point and in no other way. */
static bool fit_together(const kw_nests *nests, const kw_attention *a) {
    kw_dims rows = KW_DIM(a->k) - 1, square = rows | KW_DIM(a->k), all = square | KW_DIM(a->inner);
    bool fit = a->inner == a->k + 1 && a->q >= 0 && kw_nest_dims(a->products) == all &&
               kw_nest_dims(a->result) == all && kw_nest_dims(a->scores) == square &&
               !a->scores->reductions && a->result->reductions == KW_DIM(a->k);
    for (int i = 0; i < a->statistic_count; i++)
        fit &= kw_nest_dims(a->statistics[i]) == square &&
               a->statistics[i]->reductions == KW_DIM(a->k);
    for (size_t i = 0; i < nests->count; i++) {
        const kw_nest *nest = nests->items[i];
        const kw_access *stored = nest->outputs[0].access;
        fit &= nest->output_count == 1;
        if (!nest->reductions && nest != a->scores)
            continue;
        fit &= nest == a->result || stored->view->temporary;
        for (size_t j = 0; j < nests->count; j++)
            KW_EACH (node, &nests->items[j]->nodes)
                if (kw_node_source(node) &&
                    kw_node_source(node)->view->root.ptr == stored->view->root.ptr)
                    fit &=
                        loads(node, nest) &&
                        (j == i ? node == &nest->nodes.items[nest->outputs[0].start]
                                : j > i && (nest == a->products) == (nests->items[j] == a->scores));
    }
    return fit;
}

static void find_factors(const kw_nest *nest, int dim, int *without, int *with) {
    const int *factors = term_of(nest)->operands;
    bool swapped = nest->nodes.items[factors[0]].dims & KW_DIM(dim);
    *without = factors[swapped];
    *with = factors[!swapped];
}

/* Queries past the last are computed too. So nothing may fail, and only the scores may load what
 * belongs to a query, which is packed for them. */
static bool allows_spare_queries(const kw_attention *a, const kw_nest *nest, int root) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, root, needed);
    KW_EACH (node, &nest->nodes) {
        bool foreign = node->access && (node->dims & KW_DIM(a->q)) && nest != a->scores &&
                       !loads(node, a->scores) && statistic_of(a, node) == KW_NONE;
        if (needed[node - nest->nodes.items] &&
            (foreign || node->table || kw_is_requirement(node->op) ||
             (kw_node_divides(node) && operand_of(nest, node, 1)->kind != KW_NODE_CONSTANT)))
            return false;
    }
    return true;
}

static bool weighs_by_softmax(kw_attention *a) {
    const kw_node *firsts = a->products->nodes.items, *seconds = a->result->nodes.items;
    const kw_nest *greatest = a->statistics[0];
    MlirType type = seconds[a->weight].type;
    if (a->product == KW_NONE || (firsts[a->query].dims & KW_DIM(a->k)) ||
        ((firsts[a->key].dims | seconds[a->value].dims) & KW_DIM(a->q)) ||
        (seconds[a->weight].dims & KW_DIM(a->inner)) || kw_is_half(type) ||
        !mlirTypeEqual(firsts[a->key].type, type) ||
        !joins_by(greatest, "arith.maximumf arith.maxnumf") || !loads(term_of(greatest), a->scores))
        return false;
    /* The greatest score must be the statistic itself, in an ordinary row. */
    double start = mlirFloatAttrGetValueDouble(a->starts[0]);
    if (isnan(start) ? !joins_by(greatest, "arith.maxnumf")
                     : start > (mlirTypeIsAF32(type) ? -FLT_MAX : -DBL_MAX))
        return false;
    a->monotone = is_monotone(a->scores, a->scores->outputs[0].value, a->product);
    row_graph weights = {a, a->result};
    return is_softmax(weights, settle(weights, &seconds[a->weight]));
}

bool kw_match_attention(const kw_nests *nests, kw_attention *a) {
    *a = (kw_attention){.product = KW_NONE};
    if (!take_nests(nests, a))
        return false;
    a->inner = __builtin_ctz(a->products->reductions);
    a->k = __builtin_ctz(a->result->reductions);
    a->q = a->k - 1;
    if (!fit_together(nests, a))
        return false;
    find_factors(a->products, a->k, &a->query, &a->key);
    find_factors(a->result, a->inner, &a->weight, &a->value);
    KW_EACH (node, &a->scores->nodes)
        if (loads(node, a->products))
            a->product = (int)(node - a->scores->nodes.items);
    bool allows = allows_spare_queries(a, a->scores, a->scores->outputs[0].value) &&
                  allows_spare_queries(a, a->result, a->weight);
    for (int i = 0; i < a->statistic_count; i++)
        allows &= allows_spare_queries(a, a->statistics[i], a->statistics[i]->outputs[0].value);
    return allows && weighs_by_softmax(a);
}
