/* Choosing what the innermost loop of a GEMM multiplies with, and the tile that it sums. */
#include "compiler/plan/gemm.h"

#include <math.h>

enum {
    AMX_AREA = 256,       /* elements in use in a tile of the LHS */
    AMX_VOLUME = 1 << 14, /* products */
    SHORTEST_ROUNDED_RUN = 16,
    SHORTEST_ROUNDED_K = 32, /* under which storing to a lasting array takes the time */
};

typedef struct interval {
    int64_t low, high;
} interval;

static interval all_of(MlirType integer, bool is_signed) {
    int64_t count = (int64_t)1 << KW_MIN(kw_bits_of(integer), 32);
    return is_signed ? (interval){-count / 2, count / 2 - 1} : (interval){0, count - 1};
}

/* The values of an integer node of up to 32 bits, taken as signed. */
static interval values_of(const kw_nest *nest, int number) {
    const kw_node *node = &nest->nodes.items[number];
    const kw_node *first = &nest->nodes.items[node->operands[0]],
                  *second = &nest->nodes.items[node->operands[1]];
    interval any = all_of(node->type, true);
    if (kw_op_is(node->op, "arith.extsi"))
        return values_of(nest, node->operands[0]);
    if (kw_op_is(node->op, "arith.extui"))
        return all_of(first->type, false);
    if (!kw_op_is(node->op, "arith.addi arith.subi") || second->kind != KW_NODE_CONSTANT)
        return any;
    int64_t zero_point = mlirIntegerAttrGetValueInt(second->constant);
    int64_t shift = kw_op_is(node->op, "arith.addi") ? zero_point : -zero_point;
    interval before = values_of(nest, node->operands[0]);
    interval after = {before.low + shift, before.high + shift};
    return after.low >= any.low && after.high <= any.high ? after : any;
}

/* The narrow types that hold every value of an operand of 32 bits. */
static unsigned narrow_types(const kw_nest *nest, int operand) {
    const kw_node *node = &nest->nodes.items[operand];
    if (mlirTypeIsAFloat(node->type)) {
        MlirType source = nest->nodes.items[node->operands[0]].type;
        return !kw_op_is(node->op, "arith.extf") ? 0
               : mlirTypeIsABF16(source)         ? KW_AS_BF16
                                                 : KW_AS_F16;
    }
    interval values = values_of(nest, operand);
    return (values.low >= INT8_MIN && values.high <= INT8_MAX ? KW_AS_S8 : 0) |
           (values.low >= 0 && values.high <= UINT8_MAX ? KW_AS_U8 : 0) |
           (values.low >= INT16_MIN && values.high <= INT16_MAX ? KW_AS_S16 : 0);
}

/* AMX always multiplies whole tiles, and takes a moment to set up. */
static bool repays_amx(const kw_nest *nest) {
    double rows = kw_nest_volume(nest, KW_DIM(nest->contraction.row)),
           columns = kw_nest_volume(nest, KW_DIM(nest->contraction.column)),
           k = kw_nest_volume(nest, nest->reductions);
    return fmin(rows, KW_AMX_SIDE) * fmin(k, 4 * KW_AMX_SIDE) >= AMX_AREA &&
           rows * columns * k >= AMX_VOLUME;
}

/* How many steps of K lie side by side in the LHS, at most. A window on few channels has few. */
static double longest_run(const kw_nest *nest) {
    double longest = 0;
    KW_EACH_DIM (dim, nest->reductions)
        longest = fmax(longest, kw_nest_volume(nest, KW_DIM(dim)));
    return longest;
}

/* Rounding the LHS takes about as long as multiplying it with one vector. */
bool kw_gains_from_bf16(const kw_machine *machine, const kw_nest *nest) {
    return machine->allows_bf16 && kw_is_gemm(nest, machine->narrow_bytes) &&
           mlirTypeIsAF32(nest->contraction.type) && nest->outputs[0].combiner &&
           longest_run(nest) >= SHORTEST_ROUNDED_RUN &&
           (kw_nest_volume(nest, nest->reductions) >= SHORTEST_ROUNDED_K ||
            nest->outputs[0].access->view->temporary) &&
           kw_nest_volume(nest, KW_DIM(nest->contraction.column)) > machine->vector_bits / 32.0 &&
           kw_find_dot(machine, KW_AS_BF16, KW_AS_BF16, repays_amx(nest));
}

static void choose_packing(const kw_machine *machine, const kw_nest *nest, kw_gemm *g) {
    g->packed_type = g->type;
    g->group = 1;
    g->lanes = machine->vector_bits / 8 / kw_bytes_of(g->type);
    g->unfused = kw_output_is(nest, 0, KW_UNFUSED);
    if (kw_bits_of(g->type) != 32 || g->unfused || kw_output_is(nest, 0, KW_IN_ORDER))
        return;
    unsigned lhs = narrow_types(nest, g->lhs), rhs = narrow_types(nest, g->rhs);
    if (!(g->dot = kw_find_dot(machine, lhs, rhs, repays_amx(nest))))
        return;
    g->may_flush = machine->allows_bf16;
    g->flips_rhs = !(rhs & g->dot->rhs);
    g->group = g->dot->lhs & KW_AS_BYTES ? 4 : 2;
    g->packed_type = mlirTypeIsAFloat(g->type)
                         ? nest->nodes.items[nest->nodes.items[g->lhs].operands[0]].type
                         : mlirIntegerTypeGet(mlirTypeGetContext(g->type), 32 / g->group);
}

/* Cycles for one step of a tile, on a core that starts two multiply-adds and two loads in each,
 * with a latency of four. Loads cost a little even when hidden, and most when they stream. */
static double step_cycles(int64_t rows, int64_t vectors) {
    if (rows == 0 || vectors == 0)
        return 0;
    double busiest = fmax((double)(rows * vectors), (double)(rows + vectors)) / 2;
    return fmax(busiest, 4) + 0.05 * (double)rows + 0.15 * (double)vectors;
}

/* What a rule for the tile goes by. A dynamic extent is given as 840, which every tile divides. */
typedef struct shape {
    const kw_machine *machine;
    int64_t rows, vectors; /* of the whole result */
} shape;

static bool amx_tile(const shape *all, kw_gemm *g) {
    g->rows = all->rows > KW_AMX_SIDE ? 2 * KW_AMX_SIDE : KW_AMX_SIDE;
    g->vectors = all->vectors > 1 ? 2 : 1;
    return kw_uses_amx(g);
}

static bool cheapest_tile(const shape *all, kw_gemm *g) {
    int spare = g->dot && g->dot->form == KW_DOT_ALONE ? 2 : 1;
    double best = INFINITY;
    for (int vectors = 1; vectors <= KW_MIN(KW_MAX_VECTORS, all->vectors); vectors++) {
        int most = KW_MIN((all->machine->registers - vectors - spare) / vectors, KW_MAX_ROWS);
        for (int rows = 1; rows <= KW_MIN(most, all->rows); rows++) {
            int64_t strips = all->rows / rows, last_rows = all->rows % rows;
            int64_t panels = all->vectors / vectors, last_vectors = all->vectors % vectors;
            double cycles = (double)panels * ((double)strips * step_cycles(rows, vectors) +
                                              step_cycles(last_rows, vectors)) +
                            (double)strips * step_cycles(rows, last_vectors) +
                            step_cycles(last_rows, last_vectors);
            if (cycles < best) {
                best = cycles;
                g->rows = rows;
                g->vectors = vectors;
            }
        }
    }
    return true;
}

/* The first that returns true has set `rows`, to at most KW_MAX_ROWS unless for AMX, and `vectors`,
 * to at most KW_MAX_VECTORS. */
static bool (*const tile_rules[])(const shape *all, kw_gemm *g) = {amx_tile, cheapest_tile};

void kw_plan_microkernel(const kw_machine *machine, const kw_nest *nest, kw_gemm *g) {
    enum { SUITS_ALL = 840 };
    choose_packing(machine, nest, g);
    kw_index height = nest->extents[g->row], width = nest->extents[g->column];
    shape all = {machine, kw_is_known(height) ? height.constant : SUITS_ALL,
                 kw_is_known(width) ? (width.constant - 1) / g->lanes + 1 : SUITS_ALL};
    for (size_t i = 0; i < KW_COUNT(tile_rules); i++)
        if (tile_rules[i](&all, g))
            break;
}
