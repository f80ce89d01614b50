#include "compiler/plan/rewrite.h"

#include "compiler/cpu/gemm/gemm.h"

#include <math.h>

enum { TRANSPOSITION = 8 /* cycles for each vector */, SMALL_FACTOR = 4096 /* elements */ };

/* A nest over some of another's dimensions, with no nodes yet. */
static kw_nest *nest_over(kw_arena *arena, const kw_nest *nest, kw_dims dims) {
    kw_nest *part = kw_arena_alloc(arena, 1, sizeof *part);
    part->location = nest->location;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        part->extents[dim] = dims & KW_DIM(dim) ? nest->extents[dim] : kw_known(1);
    return part;
}

/* Sends the sums to a temporary whose last axis is `last`. Returns the nest that moves them on to
 * the result. */
static kw_nest *divert_sums(kw_arena *arena, kw_builder *b, kw_nest *nest, int last) {
    const kw_access *result = nest->outputs[0].access;
    int order[KW_MAX_DIMS], rank = 0;
    for (int axis = 0; axis < result->view->rank; axis++)
        if (result->subscripts[axis].whole != last)
            order[rank++] = result->subscripts[axis].whole;
    order[rank++] = last;
    nest->outputs[0].access = kw_nest_allocate(arena, b, nest, result->view->element, order, rank);

    kw_nest *move = nest_over(arena, nest, ~nest->reductions);
    int value = kw_nest_add_load(move, nest->outputs[0].access);
    move->outputs[move->output_count++] = (kw_output){result, value, KW_NONE};
    return move;
}

static bool is_constant(const kw_nest *nest, int factor) {
    bool needed[KW_MAX_NODES] = {0}, constant = true;
    kw_nest_mark(nest, factor, needed);
    KW_EACH (node, &nest->nodes)
        if (node->access && needed[node - nest->nodes.items])
            constant &= node->access->view->constant.ptr != NULL;
    return constant;
}

/* Cycles for each product, were the vectors to lie along `column` of this factor. */
static double cost_along(const kw_nest *nest, const kw_contraction *c, int factor, int column) {
    double length = kw_nest_volume(nest, KW_DIM(column));
    double reuse = kw_nest_volume(nest, ~nest->reductions & ~nest->nodes.items[factor].dims);
    int64_t stride = kw_factor_stride(nest, factor, column);
    double packing = is_constant(nest, factor) ? 0
                     : stride <= 2             ? 2 * (double)stride
                                               : TRANSPOSITION;
    return ceil(length / c->lanes) / length * (0.5 / kw_depth_unit(c) + packing / reuse);
}

/* The right factor would be read an element at a time, so it must be small or lie along the depth.
 */
static bool can_turn(const kw_nest *nest, const kw_contraction *c) {
    bool suits = kw_nest_volume(nest, nest->reductions | KW_DIM(c->column)) <= SMALL_FACTOR;
    KW_EACH_DIM (dim, nest->reductions & kw_nest_dims(nest))
        suits |= kw_factor_stride(nest, c->right, dim) == 1;
    return suits && (nest->nodes.items[c->left].dims & KW_DIM(c->row)) &&
           kw_nest_volume(nest, KW_DIM(c->column)) >= KW_FEWEST_ROWS;
}

kw_nest *kw_turn_result(kw_arena *arena, const kw_machine *machine, kw_builder *b, kw_nest *nest) {
    kw_contraction c;
    if (!kw_as_contraction(machine, nest, &c) || !can_turn(nest, &c))
        return NULL;
    double turning = 2.0 * TRANSPOSITION / c.lanes / kw_nest_volume(nest, nest->reductions);
    if (cost_along(nest, &c, c.left, c.row) + turning >
        0.85 * cost_along(nest, &c, c.right, c.column))
        return NULL;
    return divert_sums(arena, b, nest, c.row);
}

kw_nest *kw_turn_narrow_factor(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                               kw_nest *nest) {
    kw_contraction c;
    if (kw_as_contraction(machine, nest, &c) || !c.narrow)
        return NULL;
    const kw_access **right = &nest->nodes.items[c.right].access;
    int depth = __builtin_ctz(nest->reductions);
    if (kw_access_last_dim(*right) == depth)
        return NULL;

    kw_dims used = kw_access_dims(*right) & kw_nest_dims(nest);
    int order[KW_MAX_DIMS], rank = 0;
    KW_EACH_DIM (dim, used & ~nest->reductions)
        order[rank++] = dim;
    order[rank++] = depth;

    kw_nest *copy = nest_over(arena, nest, used);
    int element = kw_nest_add_load(copy, *right);
    *right = kw_nest_allocate(arena, b, nest, (*right)->view->element, order, rank);
    copy->outputs[copy->output_count++] = (kw_output){*right, element, KW_NONE};
    return copy;
}
