/* Nests that run better on a CPU in another form. */
#include "compiler/plan/cpu.h"

#include "compiler/graph/fuse.h"

#include <math.h>

enum { TRANSPOSITION = 8 /* cycles for each vector */, SMALL_OPERAND = 4096 /* elements */ };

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

/* Cycles for each product, were the vectors to lie along `column` of this operand. */
static double cost_along(const kw_nest *nest, const kw_gemm *g, int operand, int column) {
    double length = kw_nest_volume(nest, KW_DIM(column));
    double reuse = kw_nest_volume(nest, ~nest->reductions & ~nest->nodes.items[operand].dims);
    int64_t stride = kw_node_stride(nest, operand, column);
    kw_accesses loads = kw_node_loads(nest, operand);
    double packing = 0; /* of constants */
    KW_EACH (load, &loads)
        if (!(*load)->view->constant.ptr)
            packing = stride <= 2 ? 2 * (double)stride : TRANSPOSITION;
    return ceil(length / g->lanes) / length * (0.5 / kw_k_unit(g) + packing / reuse);
}

/* The RHS would be read an element at a time, so it must be small or lie along K. */
static bool can_transpose(const kw_nest *nest, const kw_gemm *g) {
    bool suits = kw_nest_volume(nest, nest->reductions | KW_DIM(g->column)) <= SMALL_OPERAND;
    KW_EACH_DIM (dim, nest->reductions & kw_nest_dims(nest))
        suits |= kw_node_stride(nest, g->rhs, dim) == 1;
    return suits && (nest->nodes.items[g->lhs].dims & KW_DIM(g->row)) &&
           kw_nest_volume(nest, KW_DIM(g->column)) >= KW_FEWEST_ROWS;
}

/* A GEMM whose rows make better vectors than its columns gives its result transposed, and a nest
 * after it transposes that back. */
static kw_nest *transpose_result(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                                 kw_nest *nest) {
    const kw_gemm *g = kw_plan_gemm(arena, machine, nest);
    if (!g || !can_transpose(nest, g) || kw_repays_winograd(machine, nest))
        return NULL;
    double extra = 2.0 * TRANSPOSITION / g->lanes / kw_nest_volume(nest, nest->reductions);
    if (cost_along(nest, g, g->lhs, g->row) + extra > 0.85 * cost_along(nest, g, g->rhs, g->column))
        return NULL;
    return divert_sums(arena, b, nest, g->row);
}

/* A contraction with so few columns that a tile's vectors would be mostly empty runs as dot
 * products, for which a nest before it makes the RHS contiguous along K. */
static kw_nest *transpose_narrow_rhs(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                                     kw_nest *nest) {
    if (!nest->contraction.found || kw_is_gemm(nest, machine->narrow_bytes))
        return NULL;
    const kw_access **rhs = &nest->nodes.items[nest->contraction.rhs].access;
    int k = __builtin_ctz(nest->reductions);
    if (kw_access_last_dim(*rhs) == k)
        return NULL;

    kw_dims used = kw_access_dims(*rhs) & kw_nest_dims(nest);
    int order[KW_MAX_DIMS], rank = 0;
    KW_EACH_DIM (dim, used & ~nest->reductions)
        order[rank++] = dim;
    order[rank++] = k;

    kw_nest *copy = nest_over(arena, nest, used);
    int element = kw_nest_add_load(copy, *rhs);
    *rhs = kw_nest_allocate(arena, b, nest, (*rhs)->view->element, order, rank);
    copy->outputs[copy->output_count++] = (kw_output){*rhs, element, KW_NONE};
    return copy;
}

typedef enum order { BEFORE, AFTER } order;

/* Puts what the rewrite adds next to each nest. Returns whether it added any. */
static bool rewrite_each(const kw_nest_run *run, const kw_machine *machine, kw_rewrite *rewrite,
                         order place) {
    kw_nests all = {0};
    KW_EACH (nest, run->nests) {
        kw_nest *added = rewrite(&run->unit->arena, machine, run->site, *nest);
        kw_vec_push(&all, added && place == BEFORE ? added : *nest);
        if (!added)
            continue;
        kw_vec_push(&all, place == BEFORE ? *nest : added);
        kw_match(*nest);
        kw_match(added);
    }
    bool changed = all.count > run->nests->count;
    kw_vec_destroy(run->nests);
    *run->nests = all;
    return changed;
}

/* A GEMM reads its windows in place, but Winograd's algorithm transforms them anyway. */
static bool wants_padded_copy(const void *context, const kw_nest *reader) {
    const kw_machine *machine = context;
    return kw_is_gemm(reader, machine->narrow_bytes) && !kw_repays_winograd(machine, reader);
}

void kw_fuse_for_cpu(const kw_nest_run *run, const kw_machine *machine) {
    kw_arena *arena = &run->unit->arena;
    rewrite_each(run, machine, kw_round_image, BEFORE);
    kw_forward_padding(
        arena, &(kw_padding_rules){machine->masked_bytes, wants_padded_copy, machine}, run->nests);
    kw_fuse_elementwise(arena, machine->narrow_bytes, run->nests);
    if (rewrite_each(run, machine, transpose_result, AFTER))
        kw_fuse_elementwise(arena, machine->narrow_bytes, run->nests);
    kw_attach_epilogues(arena, machine->narrow_bytes, run->nests);
    kw_attach_window_epilogues(arena, machine->narrow_bytes, run->nests);
    kw_place_parts(arena, run->nests);
    rewrite_each(run, machine, transpose_narrow_rhs, BEFORE);
    rewrite_each(run, machine, kw_split_reduction, AFTER);
}
