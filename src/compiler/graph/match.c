#include "compiler/graph/match.h"

#include "bridge/enums.h"

enum { SHORTEST_K = 3, MOST_TAPS = 11, FEWEST_CHANNELS = 4 };

static const kw_combiner combiners[] = {
    {"arith.addf", .identity = -0.0},
    {"arith.addi", .identity = 0},
    {"arith.xori", .identity = 0},
    {"arith.mulf", .identity = 1},
    {"arith.muli", .identity = 1},
    {"arith.andi", true},
    {"arith.ori", true},
    {"arith.maximumf", true},
    {"arith.minimumf", true},
    {"arith.maxnumf", true},
    {"arith.minnumf", true},
    {"arith.maxsi", true},
    {"arith.minsi", true},
    {"arith.maxui", true},
    {"arith.minui", true},
};

static bool uses_running(const kw_nest *nest, int number) {
    bool needed[KW_MAX_NODES] = {0}, uses = false;
    kw_nest_mark(nest, number, needed);
    KW_EACH (node, &nest->nodes)
        uses |= needed[node - nest->nodes.items] && node->kind == KW_NODE_RUNNING;
    return uses;
}

static const kw_combiner *match_combiner(const kw_nest *nest, int output) {
    int value = nest->outputs[output].value;
    const int *operands = nest->nodes.items[value].operands;
    for (const kw_combiner *c = combiners; c < combiners + KW_COUNT(combiners); c++) {
        int term = kw_nest_term(nest, value, c->name);
        if (term != KW_NONE && !uses_running(nest, term) &&
            nest->nodes.items[operands[operands[0] == term]].which == output)
            return c;
    }
    return NULL;
}

MlirAttribute kw_identity(const kw_combiner *combiner, MlirType type) {
    if (mlirTypeIsAFloat(type))
        return mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type, combiner->identity);
    return mlirIntegerAttrGet(type, (int64_t)combiner->identity);
}

/* Rows that hold a NaN run in order, so unordered predicates are as good as the ordered. */
static const struct kw_ordering orderings[] = {
    {"arith.cmpf", KW_F_OGT, KW_F_OLT, "ogt", "arith.maxnumf", "arith.maximumf"},
    {"arith.cmpf", KW_F_UGT, KW_F_ULT, "ogt", "arith.maxnumf", "arith.maximumf"},
    {"arith.cmpf", KW_F_OGE, KW_F_OLE, "oge", "arith.maxnumf", "arith.maximumf", true},
    {"arith.cmpf", KW_F_OLT, KW_F_OGT, "olt", "arith.minnumf", "arith.minimumf"},
    {"arith.cmpf", KW_F_ULT, KW_F_UGT, "olt", "arith.minnumf", "arith.minimumf"},
    {"arith.cmpf", KW_F_OLE, KW_F_OGE, "ole", "arith.minnumf", "arith.minimumf", true},
    {"arith.cmpi", KW_SGT, KW_SLT, "sgt", "arith.maxsi", ""},
    {"arith.cmpi", KW_SGE, KW_SLE, "sge", "arith.maxsi", "", true},
    {"arith.cmpi", KW_SLT, KW_SGT, "slt", "arith.minsi", ""},
    {"arith.cmpi", KW_SLE, KW_SGE, "sle", "arith.minsi", "", true},
    {"arith.cmpi", KW_UGT, KW_ULT, "ugt", "arith.maxui", ""},
    {"arith.cmpi", KW_ULT, KW_UGT, "ult", "arith.minui", ""},
};

static bool is_running(const kw_nest *nest, int number, int output) {
    const kw_node *node = &nest->nodes.items[number];
    return node->kind == KW_NODE_RUNNING && node->which == output;
}

static int predicate_of(const kw_node *node) {
    return (int)kw_int_attribute(node->op, "predicate");
}

/* The condition may also ask that the best so far is no NaN. */
static bool read_condition(const kw_nest *nest, int condition, kw_argmax *s) {
    const kw_node *nodes = nest->nodes.items, *test = &nodes[condition], *guard = NULL;
    if (kw_op_is(test->op, "arith.andi")) {
        guard = &nodes[test->operands[1]];
        test = &nodes[test->operands[0]];
    }
    if (!kw_op_is(test->op, "arith.cmpf arith.cmpi"))
        return false;
    bool mirrored = nodes[test->operands[0]].kind == KW_NODE_RUNNING;
    int best = test->operands[!mirrored];
    s->term = test->operands[mirrored];
    s->best = nodes[best].which;
    if (nodes[best].kind != KW_NODE_RUNNING || uses_running(nest, s->term) ||
        (guard && !(kw_op_is(guard->op, "arith.cmpf") && predicate_of(guard) == KW_F_ORD &&
                    guard->operands[0] == best && guard->operands[1] == best)))
        return false;
    for (const struct kw_ordering *c = orderings; c < orderings + KW_COUNT(orderings); c++)
        if (kw_op_is(test->op, c->comparison) &&
            predicate_of(test) == (mirrored ? c->mirrored : c->code))
            s->ordering = c;
    return s->ordering != NULL;
}

/* Whether the output takes a new value where the condition holds, and else keeps its own. */
static bool follows(const kw_nest *nest, int output, int condition, kw_argmax *s) {
    int value = nest->outputs[output].value;
    const kw_node *node = &nest->nodes.items[value];
    if (output == s->best && (kw_nest_term(nest, value, s->ordering->join) == s->term ||
                              kw_nest_term(nest, value, s->ordering->other_join) == s->term)) {
        s->tells_zeros = mlirTypeIsAFloat(node->type);
        return is_running(nest, node->operands[node->operands[0] == s->term], output);
    }
    return kw_op_is(node->op, "arith.select") && node->operands[0] == condition &&
           is_running(nest, node->operands[2], output) &&
           (output == s->best ? node->operands[1] == s->term
                              : !uses_running(nest, node->operands[1]));
}

/* Whether the node is `name` of these two, and for a comparison by that predicate. */
static bool applies(const kw_node *node, const char *name, int predicate, int x, int y) {
    return kw_op_is(node->op, name) && node->operands[0] == x && node->operands[1] == y &&
           predicate_of(node) == predicate;
}

/* Whether the node counts along `dim`, in a type that no searched row outgrows. */
static bool is_position(const kw_nest *nest, const kw_node *node, int dim) {
    const kw_node *index = &nest->nodes.items[node->operands[0]];
    return kw_op_is(node->op, "arith.index_cast") && kw_bits_of(node->type) >= 32 &&
           index->kind == KW_NODE_INDEX && index->which == dim;
}

/* JAX's is symmetric in two pairs of a value and its position, (a, i) and (b, j):
 *
 *     wins = a > b || a != a;    value = wins ? a : b;    place = wins || (a == b && i < j) ? i : j
 *
 * Where the place starts as 0, that is the first greatest term's. */
static bool match_paired_argmax(const kw_nest *nest, kw_argmax *s) {
    const kw_node *nodes = nest->nodes.items;
    const kw_node *value = &nodes[nest->outputs[0].value], *place = &nodes[nest->outputs[1].value];
    if (!kw_op_is(value->op, "arith.select") || !kw_op_is(place->op, "arith.select"))
        return false;
    int a = value->operands[1], b = value->operands[2];
    int i = place->operands[1], j = place->operands[2];
    const kw_node *wins = &nodes[value->operands[0]], *goes = &nodes[place->operands[0]];
    if (kw_op_is(wins->op, "arith.ori") &&
        applies(&nodes[wins->operands[1]], "arith.cmpf", KW_F_UNE, a, a))
        wins = &nodes[wins->operands[0]];
    if (!kw_op_is(goes->op, "arith.ori") || goes->operands[0] != value->operands[0])
        return false;
    const kw_node *tie = &nodes[goes->operands[1]];
    bool is_float = mlirTypeIsAFloat(value->type);
    if (!kw_op_is(tie->op, "arith.andi") ||
        !applies(&nodes[tie->operands[0]], "arith.cmpf arith.cmpi", is_float ? KW_F_OEQ : KW_EQ, a,
                 b) ||
        !applies(&nodes[tie->operands[1]], "arith.cmpi", KW_SLT, i, j))
        return false;

    bool term_first = is_running(nest, b, 0);
    s->term = term_first ? a : b;
    s->keeps_last_zero = is_float && !term_first;
    const kw_node *start = &nodes[nest->outputs[1].start];
    if (!is_running(nest, term_first ? b : a, 0) || !is_running(nest, term_first ? j : i, 1) ||
        uses_running(nest, s->term) || !is_position(nest, &nodes[term_first ? i : j], s->dim) ||
        start->kind != KW_NODE_CONSTANT || mlirIntegerAttrGetValueInt(start->constant))
        return false;
    for (const struct kw_ordering *c = orderings; c < orderings + KW_COUNT(orderings); c++)
        if (!c->last && applies(wins, c->comparison, c->code, a, b))
            s->ordering = c;
    return s->ordering != NULL;
}

static bool match_argmax(const kw_nest *nest, kw_argmax *s) {
    kw_dims reductions = nest->reductions & kw_nest_dims(nest);
    if (__builtin_popcount(reductions) != 1)
        return false;
    kw_argmax paired = {.dim = s->dim = __builtin_ctz(reductions)};
    if (nest->output_count == 2 && match_paired_argmax(nest, &paired)) {
        *s = paired;
        return true;
    }
    int condition = KW_NONE;
    for (int i = 0; i < nest->output_count; i++)
        if (kw_op_is(nest->nodes.items[nest->outputs[i].value].op, "arith.select"))
            condition = nest->nodes.items[nest->outputs[i].value].operands[0];
    if (condition == KW_NONE || !read_condition(nest, condition, s))
        return false;
    for (int i = 0; i < nest->output_count; i++)
        if (!follows(nest, i, condition, s))
            return false;
    return true;
}

/* The last axis of the result that will do, unless it is short and an earlier one is longer. */
static int choose_row(const kw_nest *nest, kw_dims candidates) {
    const kw_access *result = nest->outputs[0].access;
    int row = KW_NONE;
    for (int axis = result->view->rank - 1; axis >= 0; axis--) {
        int dim = result->subscripts[axis].whole;
        int64_t length = row == KW_NONE ? 0 : kw_estimate_of(nest->extents[row]);
        if ((candidates & KW_DIM(dim)) && length < KW_FEWEST_ROWS &&
            kw_estimate_of(nest->extents[dim]) > length)
            row = dim;
    }
    return row;
}

/* Operands that are both contiguous in a long K run as dot products, with no transposition. */
static int fewest_rows(const kw_nest *nest, const kw_contraction *c) {
    const kw_access *lhs = nest->nodes.items[c->lhs].access,
                    *rhs = nest->nodes.items[c->rhs].access;
    int k = lhs && rhs ? kw_access_last_dim(rhs) : KW_NONE;
    bool dots = k != KW_NONE && k == kw_access_last_dim(lhs) && (nest->reductions & KW_DIM(k)) &&
                !rhs->view->constant.ptr && kw_estimate_of(nest->extents[k]) >= KW_LONG_K;
    return dots ? 2 * KW_FEWEST_ROWS + 1 : KW_FEWEST_ROWS;
}

static bool has_vector_sums(MlirType type) {
    return !mlirTypeIsABF16(type) && !mlirTypeIsAIndex(type) && kw_bits_of(type) != 1;
}

static bool has_one_reduction(const kw_nest *nest) {
    return nest->output_count == 1 || nest->outputs[1].epilogue;
}

static bool find_operands(const kw_nest *nest, kw_contraction *c) {
    int term = kw_nest_term(nest, nest->outputs[0].value, "arith.addf arith.addi");
    if (!has_one_reduction(nest) || term == KW_NONE ||
        !kw_op_is(nest->nodes.items[term].op, "arith.mulf arith.muli"))
        return false;
    const int *operands = nest->nodes.items[term].operands;
    bool rhs_is_first = nest->nodes.items[operands[0]].dims & KW_DIM(c->column);
    c->lhs = operands[rhs_is_first];
    c->rhs = operands[!rhs_is_first];
    return !(nest->nodes.items[c->lhs].dims & KW_DIM(c->column));
}

static bool could_be_dots(const kw_nest *nest, const kw_contraction *c) {
    const kw_access *lhs = nest->nodes.items[c->lhs].access,
                    *rhs = nest->nodes.items[c->rhs].access;
    int k = __builtin_ctz(nest->reductions);
    return lhs && rhs && mlirTypeIsAFloat(c->type) && nest->reductions == KW_DIM(k) &&
           nest->outputs[0].combiner && kw_access_last_dim(lhs) == k &&
           (kw_access_dims(rhs) & KW_DIM(k)) && kw_estimate_of(nest->extents[k]) >= 2 * KW_LONG_K &&
           kw_is_known(nest->extents[c->column]);
}

/* False also for one that reuses too little to repay packing. */
static bool match_contraction(const kw_nest *nest, kw_contraction *c) {
    const kw_access *result = nest->outputs[0].access;
    *c = (kw_contraction){.column = kw_access_last_dim(result), .type = result->view->element};
    if (nest->parts || kw_nest_volume(nest, nest->reductions) < SHORTEST_K ||
        c->column == KW_NONE || !has_vector_sums(c->type) || !find_operands(nest, c))
        return false;
    kw_dims rhs = nest->nodes.items[c->rhs].dims;
    c->row_dims = kw_nest_dims(nest) & ~nest->reductions & ~rhs;
    c->row = choose_row(nest, c->row_dims);
    if (!(rhs & KW_DIM(c->column)) || c->row == KW_NONE)
        return false;
    /* One that has an epilogue must stay a GEMM, however its loops have since been joined. */
    if (nest->output_count > 1)
        return true;
    if (could_be_dots(nest, c))
        c->row_bytes = nest->extents[c->column].constant * kw_bytes_of(c->type);
    return kw_nest_volume(nest, c->row_dims) >= fewest_rows(nest, c);
}

/* The taps become the innermost loop, which the order of the terms must allow. */
static bool slides_along(const kw_nest *nest, const kw_access *image, int axis, kw_window *w) {
    const kw_subscript *subscript = &image->subscripts[axis];
    kw_dims reductions = nest->reductions & kw_nest_dims(nest);
    kw_dims taps = kw_subscript_dims(subscript) & reductions;
    if (__builtin_popcount(taps) != 1 || (w->slide = kw_sliding_dim(nest, subscript)) == KW_NONE)
        return false;
    w->tap = __builtin_ctz(taps);
    w->stride = subscript->steps[w->slide];
    w->dilation = subscript->steps[w->tap];
    for (int other = 0; other < image->view->rank; other++)
        if (other != axis &&
            (kw_subscript_dims(&image->subscripts[other]) & (taps | KW_DIM(w->slide))))
            return false;
    return kw_estimate_of(nest->extents[w->tap]) <= MOST_TAPS &&
           (nest->outputs[0].combiner || reductions >> w->tap == 1);
}

static bool match_window(const kw_nest *nest, kw_window *w) {
    int channel = kw_access_last_dim(nest->outputs[0].access);
    if (nest->parts || !has_one_reduction(nest) || channel == KW_NONE ||
        kw_estimate_of(nest->extents[channel]) < FEWEST_CHANNELS)
        return false;
    KW_EACH (node, &nest->nodes) {
        const kw_access *image = kw_node_source(node);
        if (!image || node->kind == KW_NODE_GATHER || kw_access_last_dim(image) != channel ||
            (kw_nest_dims(nest) & ~node->dims))
            continue;
        w->image = (int)(node - nest->nodes.items);
        for (int axis = image->view->rank - 1; axis >= 0; axis--)
            if (slides_along(nest, image, axis, w))
                return true;
    }
    return false;
}

void kw_match(kw_nest *nest) {
    if (!nest->reductions || !nest->output_count)
        return;
    for (int i = 0; i < nest->output_count; i++)
        nest->outputs[i].combiner =
            kw_output_is(nest, i, KW_IN_ORDER) ? NULL : match_combiner(nest, i);
    /* A GEMM keeps the order along one reduction, but chooses its own among several. */
    nest->contraction.found =
        match_contraction(nest, &nest->contraction) &&
        (!kw_output_is(nest, 0, KW_IN_ORDER) || __builtin_popcount(nest->reductions) == 1);
    nest->window.found = match_window(nest, &nest->window);
    kw_argmax argmax = {0};
    nest->argmax = match_argmax(nest, &argmax) ? argmax : (kw_argmax){0};
}
