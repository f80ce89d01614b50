#include "compiler/cpu/vector/argmax.h"

enum { SHORTEST_ROW = 48, LONG_ROW = 512 };

/* How a term must compare with the best so far to replace it. */
typedef struct contest {
    const char *comparison;
    int code, mirrored; /* in `arith`, with the term as the first operand and as the second */
    const char *predicate;
    const char *join, *other_join; /* operations that keep the winner */
    bool last;                     /* of equal terms */
} contest;

/* Rows that hold a NaN run in order, so unordered predicates are as good as the ordered. */
static const contest contests[] = {
    {"arith.cmpf", 2, 4, "ogt", "arith.maxnumf", "arith.maximumf"},
    {"arith.cmpf", 9, 11, "ogt", "arith.maxnumf", "arith.maximumf"},
    {"arith.cmpf", 3, 5, "oge", "arith.maxnumf", "arith.maximumf", true},
    {"arith.cmpf", 4, 2, "olt", "arith.minnumf", "arith.minimumf"},
    {"arith.cmpf", 11, 9, "olt", "arith.minnumf", "arith.minimumf"},
    {"arith.cmpf", 5, 3, "ole", "arith.minnumf", "arith.minimumf", true},
    {"arith.cmpi", 4, 2, "sgt", "arith.maxsi", ""},
    {"arith.cmpi", 5, 3, "sge", "arith.maxsi", "", true},
    {"arith.cmpi", 2, 4, "slt", "arith.minsi", ""},
    {"arith.cmpi", 3, 5, "sle", "arith.minsi", "", true},
    {"arith.cmpi", 8, 6, "ugt", "arith.maxui", ""},
    {"arith.cmpi", 6, 8, "ult", "arith.minui", ""},
};

typedef struct search {
    const contest *contest;
    int dim, term;
    int best;         /* the output that keeps the term */
    bool tells_zeros; /* which that does by an operation that puts -0 below +0 */
} search;

static bool uses_running(const kw_nest *nest, int number) {
    bool needed[KW_MAX_NODES] = {0}, uses = false;
    kw_nest_mark(nest, number, needed);
    KW_EACH (node, &nest->nodes)
        uses |= needed[node - nest->nodes.items] && node->kind == KW_NODE_RUNNING;
    return uses;
}

static bool is_running(const kw_nest *nest, int number, int output) {
    const kw_node *node = &nest->nodes.items[number];
    return node->kind == KW_NODE_RUNNING && node->which == output;
}

static int predicate_of(const kw_node *node) {
    return (int)mlirIntegerAttrGetValueInt(kw_attribute(node->op, "predicate"));
}

/* The condition may also ask that the best so far is no NaN. */
static bool read_condition(const kw_nest *nest, int condition, search *s) {
    enum { ORDERED = 7 };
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
        (guard && !(kw_op_is(guard->op, "arith.cmpf") && predicate_of(guard) == ORDERED &&
                    guard->operands[0] == best && guard->operands[1] == best)))
        return false;
    for (const contest *c = contests; c < contests + KW_COUNT(contests); c++)
        if (kw_op_is(test->op, c->comparison) &&
            predicate_of(test) == (mirrored ? c->mirrored : c->code))
            s->contest = c;
    return s->contest != NULL;
}

/* Whether the output takes a new value where the condition holds, and else keeps its own. */
static bool follows(const kw_nest *nest, int output, int condition, search *s) {
    int value = nest->outputs[output].value;
    const kw_node *node = &nest->nodes.items[value];
    if (output == s->best && (kw_nest_term(nest, value, s->contest->join) == s->term ||
                              kw_nest_term(nest, value, s->contest->other_join) == s->term)) {
        s->tells_zeros = mlirTypeIsAFloat(node->type);
        return is_running(nest, node->operands[node->operands[0] == s->term], output);
    }
    return kw_op_is(node->op, "arith.select") && node->operands[0] == condition &&
           is_running(nest, node->operands[2], output) &&
           (output == s->best ? node->operands[1] == s->term
                              : !uses_running(nest, node->operands[1]));
}

static bool find_search(const kw_frame *frame, search *s) {
    const kw_nest *nest = frame->nest;
    kw_dims reductions = nest->reductions & kw_nest_dims(nest);
    int condition = KW_NONE;
    for (int i = 0; i < nest->output_count; i++)
        if (kw_op_is(nest->nodes.items[nest->outputs[i].value].op, "arith.select"))
            condition = nest->nodes.items[nest->outputs[i].value].operands[0];
    if (__builtin_popcount(reductions) != 1 || condition == KW_NONE ||
        !read_condition(nest, condition, s))
        return false;
    s->dim = __builtin_ctz(reductions);
    bool suits = frame->ranges[s->dim].likely >= SHORTEST_ROW;
    for (int i = 0; i < nest->output_count; i++)
        suits &= follows(nest, i, condition, s);
    KW_EACH (node, &nest->nodes)
        suits &= !node->access || llabs(frame->loads[node - nest->nodes.items].likely[s->dim]) <= 1;
    return suits;
}

/* Each lane's best term so far and its position, and a NaN if the lane has had one. */
enum { BEST, POSITION, UNORDERED, STANDINGS };

static MlirValue choose(kw_builder *b, MlirValue condition, MlirValue yes, MlirValue no) {
    return kw_build_same(b, "arith.select", KW_VALUES(condition, yes, no));
}

static void compete(const kw_frame *frame, const search *s, const kw_stretch *stretch,
                    MlirValue *standings) {
    kw_builder *b = frame->b;
    kw_scope loop = kw_open_stretch(frame, stretch, (kw_carried){standings, STANDINGS});
    kw_point point = kw_corner(frame);
    kw_move(frame, &point, s->dim, loop.index);
    kw_spread(frame, &point, (kw_lane_span){s->dim, stretch->step, stretch->used});
    MlirValue term = kw_evaluate(frame, &point, s->term), used = kw_lane_mask(b, point.lanes);
    MlirValue wins = kw_build_compare(b, s->contest->predicate, term, standings[BEST]);
    wins = kw_build_same(b, "arith.andi", KW_VALUES(wins, used));
    MlirValue here = kw_build_typed(b, "arith.trunci", mlirIntegerTypeGet(b->context, 32),
                                    KW_VALUES(kw_value_of(b, loop.index)));
    standings[BEST] = choose(b, wins, term, standings[BEST]);
    standings[POSITION] = choose(b, wins, kw_splat(b, here, stretch->step), standings[POSITION]);
    if (mlirTypeIsAFloat(frame->nest->nodes.items[s->term].type)) {
        MlirValue is_nan = kw_build_compare(b, "uno", term, term);
        is_nan = kw_build_same(b, "arith.andi", KW_VALUES(is_nan, used));
        standings[UNORDERED] = choose(b, is_nan, term, standings[UNORDERED]);
    }
    kw_close(b, &loop);
}

/* The winning term's position, or else that of any term if none beat the start. */
static kw_index position_of(kw_builder *b, const search *s, const MlirValue *standings,
                            MlirValue top, int width) {
    MlirType i32 = mlirIntegerTypeGet(b->context, 32);
    MlirValue ties = kw_build_compare(b, mlirTypeIsAFloat(mlirValueGetType(top)) ? "oeq" : "eq",
                                      standings[BEST], kw_splat(b, top, width));
    MlirValue places = kw_build_same(
        b, "arith.addi", KW_VALUES(standings[POSITION], kw_lane_numbers(b, i32, width)));
    bool last = s->contest->last;
    places =
        choose(b, ties, places, kw_build_int(b, kw_vector_of(i32, width), last ? 0 : INT32_MAX));
    MlirValue place = kw_reduce_lanes(b, last ? "arith.maxsi" : "arith.minsi", places);
    place = kw_build_typed(b, "arith.extsi", mlirIntegerTypeGet(b->context, 64), KW_VALUES(place));
    return kw_max(b, (kw_index){.value = place}, kw_known(0));
}

static kw_predicate needs_order(kw_builder *b, const search *s, const MlirValue *standings,
                                MlirValue top) {
    if (!mlirTypeIsAFloat(mlirValueGetType(top)))
        return kw_known(0);
    MlirValue ordered = kw_build_compare(b, "ord", standings[UNORDERED], standings[UNORDERED]);
    kw_predicate any = kw_not(b, kw_all_lanes(b, ordered));
    kw_predicate zero = {.value =
                             kw_build_compare(b, "oeq", top, kw_zeros(b, mlirValueGetType(top)))};
    return kw_either(b, any, s->tells_zeros ? zero : kw_known(0));
}

/* Narrows the frame, which is one row, to the terms that the body must see. */
static void narrow_to_winner(kw_frame *frame, const search *s) {
    kw_builder *b = frame->b;
    kw_loop_range *row = &frame->ranges[s->dim];
    int bytes = KW_MAX(kw_bytes_of(frame->nest->nodes.items[s->term].type), 4);
    int width = frame->machine->vector_bits / 8 / bytes * (row->likely >= LONG_ROW ? 4 : 2);
    kw_point corner = kw_corner(frame);
    MlirValue start =
        kw_splat(b, kw_evaluate(frame, &corner, frame->nest->outputs[s->best].start), width);
    MlirType i32s = kw_vector_of(mlirIntegerTypeGet(b->context, 32), width);
    MlirValue standings[STANDINGS] = {start, kw_build_int(b, i32s, -width), start};
    kw_stretch stretches[3];
    int count = kw_split_range(frame, s->dim, width, width, stretches);
    for (int i = 0; i < count; i++)
        compete(frame, s, &stretches[i], standings);

    MlirValue top = kw_reduce_lanes(b, s->contest->join, standings[BEST]);
    kw_predicate uncounted = kw_either(b, kw_equal(b, row->count, kw_known(0)),
                                       kw_less(b, kw_known(INT32_MAX - width), row->count));
    kw_predicate whole = kw_either(b, uncounted, needs_order(b, s, standings, top));
    *row =
        (kw_loop_range){kw_choose(b, whole, row->start, position_of(b, s, standings, top, width)),
                        kw_choose(b, whole, row->count, kw_known(1)), 1, 1};
}

bool kw_emit_argmax(const kw_sweep *sweep) {
    search s = {0};
    if (!find_search(&sweep->frame, &s))
        return false;
    kw_sweep row = *sweep;
    kw_scope loops[KW_MAX_DIMS];
    int depth = 0;
    KW_EACH_DIM (dim, kw_nest_dims(row.frame.nest) & ~KW_DIM(s.dim))
        loops[depth++] = kw_open_each(&row.frame, dim);
    narrow_to_winner(&row.frame, &s);
    kw_emit_sweep(&row);
    kw_close_all(row.frame.b, loops, depth);
    return true;
}
