#include "compiler/graph/contraction.h"

#include <math.h>

enum {
    LEAST_DEPTH = 3,
    AMX_AREA = 256,       /* elements in use in a tile of the left factor */
    AMX_VOLUME = 1 << 14, /* products */
};

typedef struct interval {
    int64_t low, high;
} interval;

static interval all_of(MlirType integer, bool is_signed) {
    int64_t count = (int64_t)1 << KW_MIN(mlirIntegerTypeGetWidth(integer), 32);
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

/* The narrow types that hold every value of a factor of 32 bits. */
static unsigned narrow_types(const kw_nest *nest, int factor) {
    const kw_node *node = &nest->nodes.items[factor];
    if (mlirTypeIsAFloat(node->type)) {
        MlirType source = nest->nodes.items[node->operands[0]].type;
        return !kw_op_is(node->op, "arith.extf") ? 0
               : mlirTypeIsABF16(source)         ? KW_AS_BF16
                                                 : KW_AS_F16;
    }
    interval values = values_of(nest, factor);
    return (values.low >= INT8_MIN && values.high <= INT8_MAX ? KW_AS_S8 : 0) |
           (values.low >= 0 && values.high <= UINT8_MAX ? KW_AS_U8 : 0) |
           (values.low >= INT16_MIN && values.high <= INT16_MAX ? KW_AS_S16 : 0);
}

/* AMX always multiplies whole tiles, and takes a moment to set up. */
static bool repays_amx(const kw_nest *nest, const kw_contraction *c) {
    double rows = kw_nest_volume(nest, KW_DIM(c->row)),
           columns = kw_nest_volume(nest, KW_DIM(c->column)),
           depth = kw_nest_volume(nest, nest->reductions);
    return fmin(rows, KW_AMX_SIDE) * fmin(depth, 4 * KW_AMX_SIDE) >= AMX_AREA &&
           rows * columns * depth >= AMX_VOLUME;
}

static void choose_packing(const kw_machine *machine, const kw_nest *nest, kw_contraction *c) {
    c->packed_type = c->type;
    c->group = 1;
    c->lanes = machine->vector_bits / 8 / kw_bytes_of(c->type);
    if (kw_bytes_of(c->type) != 4 ||
        (mlirTypeIsAInteger(c->type) && mlirIntegerTypeGetWidth(c->type) != 32))
        return;
    unsigned left = narrow_types(nest, c->left), right = narrow_types(nest, c->right);
    if (!(c->dot = kw_find_dot(machine, left, right, repays_amx(nest, c))))
        return;
    c->flips_right = !(right & c->dot->right);
    c->group = c->dot->left & KW_AS_BYTES ? 4 : 2;
    c->packed_type = mlirTypeIsAFloat(c->type)
                         ? nest->nodes.items[nest->nodes.items[c->left].operands[0]].type
                         : mlirIntegerTypeGet(mlirTypeGetContext(c->type), 32 / c->group);
}

/* Cycles for one step of a tile, on a core that starts two multiply-adds and two loads in each,
 * with a latency of four. Loads cost a little even when hidden, and most when they stream. */
static double step_cycles(int64_t rows, int64_t vectors) {
    if (rows == 0 || vectors == 0)
        return 0;
    double busiest = fmax((double)(rows * vectors), (double)(rows + vectors)) / 2;
    return fmax(busiest, 4) + 0.05 * (double)rows + 0.15 * (double)vectors;
}

static void choose_tile(const kw_machine *machine, const kw_nest *nest, kw_contraction *c) {
    /* A dynamic extent is taken to suit every tile. */
    kw_index height = nest->extents[c->row], width = nest->extents[c->column];
    int64_t all_rows = kw_is_known(height) ? height.constant : 840;
    int64_t all_vectors = kw_is_known(width) ? (width.constant - 1) / c->lanes + 1 : 840;
    if (kw_uses_amx(c)) {
        c->rows = all_rows > KW_AMX_SIDE ? 2 * KW_AMX_SIDE : KW_AMX_SIDE;
        c->vectors = all_vectors > 1 ? 2 : 1;
        return;
    }
    int spare = c->dot && c->dot->form == KW_DOT_ALONE ? 2 : 1;
    double best = INFINITY;
    for (int vectors = 1; vectors <= KW_MIN(KW_MAX_VECTORS, all_vectors); vectors++) {
        int most = KW_MIN((machine->registers - vectors - spare) / vectors, KW_MAX_ROWS);
        for (int rows = 1; rows <= KW_MIN(most, all_rows); rows++) {
            int64_t strips = all_rows / rows, last_rows = all_rows % rows;
            int64_t panels = all_vectors / vectors, last_vectors = all_vectors % vectors;
            double cycles = (double)panels * ((double)strips * step_cycles(rows, vectors) +
                                              step_cycles(last_rows, vectors)) +
                            (double)strips * step_cycles(rows, last_vectors) +
                            step_cycles(last_rows, last_vectors);
            if (cycles < best) {
                best = cycles;
                c->rows = rows;
                c->vectors = vectors;
            }
        }
    }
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

bool kw_find_factors(const kw_nest *nest, kw_contraction *c) {
    for (int i = 1; i < nest->output_count; i++)
        if (!nest->outputs[i].epilogue)
            return false;
    int term = kw_nest_term(nest, nest->outputs[0].value, "arith.addf arith.addi");
    if (term == KW_NONE || !kw_op_is(nest->nodes.items[term].op, "arith.mulf arith.muli"))
        return false;
    const int *factors = nest->nodes.items[term].operands;
    bool first_is_right = nest->nodes.items[factors[0]].dims & KW_DIM(c->column);
    c->left = factors[first_is_right];
    c->right = factors[!first_is_right];
    return !(nest->nodes.items[c->left].dims & KW_DIM(c->column));
}

/* Factors that are both contiguous in a long depth sweep as dot products, with no transposition. */
static int fewest_rows(const kw_nest *nest, const kw_contraction *c) {
    const kw_access *left = nest->nodes.items[c->left].access,
                    *right = nest->nodes.items[c->right].access;
    int depth = left && right ? kw_access_last_dim(right) : KW_NONE;
    bool dots = depth != KW_NONE && depth == kw_access_last_dim(left) &&
                (nest->reductions & KW_DIM(depth)) && !right->view->constant.ptr &&
                kw_estimate_of(nest->extents[depth]) >= KW_LONG_DEPTH;
    return dots ? 2 * KW_FEWEST_ROWS + 1 : KW_FEWEST_ROWS;
}

static bool is_narrow(const kw_machine *machine, const kw_nest *nest, const kw_contraction *c) {
    const kw_access *left = nest->nodes.items[c->left].access,
                    *right = nest->nodes.items[c->right].access;
    int depth = __builtin_ctz(nest->reductions);
    kw_index columns = nest->extents[c->column];
    return left && right && mlirTypeIsAFloat(c->type) && nest->reductions == KW_DIM(depth) &&
           kw_access_last_dim(left) == depth && (kw_access_dims(right) & KW_DIM(depth)) &&
           kw_estimate_of(nest->extents[depth]) >= 2 * KW_LONG_DEPTH && kw_is_known(columns) &&
           columns.constant <= machine->vector_bits / 8 / kw_bytes_of(c->type) / 2;
}

static bool has_vector_sums(MlirType type) {
    return !mlirTypeIsABF16(type) && !mlirTypeIsAIndex(type) &&
           !(mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 1);
}

bool kw_as_contraction(const kw_machine *machine, const kw_nest *nest, kw_contraction *found) {
    const kw_access *result = nest->outputs[0].access;
    *found = (kw_contraction){.column = kw_access_last_dim(result), .type = result->view->element};
    if (nest->parts || kw_nest_volume(nest, nest->reductions) < LEAST_DEPTH ||
        found->column == KW_NONE || !has_vector_sums(found->type) || !kw_find_factors(nest, found))
        return false;
    kw_dims right = nest->nodes.items[found->right].dims;
    found->row_dims = kw_nest_dims(nest) & ~nest->reductions & ~right;
    found->row = choose_row(nest, found->row_dims);
    if (!(right & KW_DIM(found->column)) || found->row == KW_NONE)
        return false;
    /* One that has been given an epilogue must stay one, however its loops have since been joined.
     */
    if (nest->output_count == 1 && kw_nest_volume(nest, found->row_dims) < fewest_rows(nest, found))
        return false;
    found->narrow = nest->output_count == 1 && is_narrow(machine, nest, found);
    if (found->narrow)
        return false;
    choose_packing(machine, nest, found);
    choose_tile(machine, nest, found);
    return true;
}
