#include "compiler/cpu/vector/frame.h"

kw_stretches kw_split_range(const kw_frame *frame, int dim, int wide, int narrow) {
    kw_builder *b = frame->b;
    kw_index start = frame->ranges[dim].start, rest = frame->ranges[dim].count;
    kw_stretches all = {0};
    int64_t left = -1;
    for (int step = wide; left != 0; step = narrow) {
        if (left < 0 || left >= step) {
            left = kw_leftover(&frame->ranges[dim], frame->nest->extents[dim], step);
            kw_index covered = left == 0 ? rest : kw_align_down(b, rest, step);
            if (!kw_is(covered, 0))
                all.items[all.count++] = (kw_stretch){start, covered, step, kw_known(step)};
            start = kw_add(b, start, covered);
            rest = kw_subtract(b, rest, covered);
        }
        if (step == narrow)
            break;
    }
    if (left != 0)
        all.items[all.count++] =
            (kw_stretch){start, rest, narrow, left > 0 ? kw_known(left) : rest};
    return all;
}

kw_scope kw_open_stretch(const kw_frame *frame, const kw_stretch *stretch, kw_carried carried) {
    return kw_open_loop(frame->b, stretch->start, stretch->count, kw_known(stretch->step), carried);
}

static kw_index end_of(kw_builder *b, kw_loop_range range) {
    return kw_add(b, range.start, range.count);
}

kw_scope kw_open_blocks(kw_frame *frame, int dim, kw_index size, int64_t grain,
                        bool at_least_once) {
    kw_builder *b = frame->b;
    kw_loop_range *range = &frame->ranges[dim];
    kw_index span = at_least_once ? kw_max(b, range->count, kw_known(1)) : range->count;
    kw_scope loop = kw_open_loop(b, range->start, span, size, KW_NOTHING);
    kw_narrow_to_block(b, range, frame->nest->extents[dim], loop.index, size, grain, at_least_once);
    return loop;
}

kw_scope kw_open_each(kw_frame *frame, int dim) {
    kw_loop_range *range = &frame->ranges[dim];
    kw_scope loop = kw_open_loop(frame->b, range->start, range->count, kw_known(1), KW_NOTHING);
    *range = kw_one_index(loop.index);
    return loop;
}

int kw_open_all(kw_frame *frame, kw_dims dims, kw_scope *loops) {
    int count = 0;
    KW_EACH_DIM (dim, dims)
        loops[count++] = kw_open_each(frame, dim);
    return count;
}

kw_predicate kw_is_first(kw_builder *b, kw_loop_range part, kw_loop_range whole) {
    return kw_equal(b, part.start, whole.start);
}

kw_predicate kw_is_last(kw_builder *b, kw_loop_range part, kw_loop_range whole) {
    return kw_equal(b, end_of(b, part), end_of(b, whole));
}

kw_point kw_corner(const kw_frame *frame) {
    kw_point point = {0};
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        point.at[dim] = frame->ranges[dim].start;
    return point;
}

void kw_move(const kw_frame *frame, kw_point *point, int dim, kw_index index) {
    point->at[dim] = index;
    for (size_t i = 0; i < frame->nest->nodes.count; i++)
        if (frame->nest->nodes.items[i].dims & KW_DIM(dim))
            point->scalars[i] = point->vectors[i] = (MlirValue){0};
}

void kw_spread(const kw_frame *frame, kw_point *point, kw_lane_span lanes) {
    point->lanes = lanes;
    memset(point->vectors, 0, frame->nest->nodes.count * sizeof *point->vectors);
}

MlirValue kw_load_at(const kw_frame *frame, const kw_point *point, const kw_place *place) {
    return kw_load(frame->b, place, kw_address(frame->b, place, point->at), point->lanes);
}

void kw_store_at(const kw_frame *frame, const kw_point *point, const kw_place *place,
                 MlirValue value) {
    kw_store(frame->b, place, kw_address(frame->b, place, point->at), point->lanes, value);
}

static MlirValue compute(const kw_frame *frame, kw_point *point, int number, kw_lane_span lanes);

static MlirValue compute_index(kw_builder *b, kw_index first, MlirType type, int width) {
    MlirValue index = kw_splat(b, kw_value_of(b, first), width);
    if (width) {
        MlirValue steps = kw_lane_numbers(b, kw_int_type(b, 64), width);
        index = kw_apply(b, "arith.addi", index, steps);
    }
    return kw_convert(b, "arith.index_cast", kw_vector_of(type, width), index);
}

/* A reduction may be reordered, which voids promises of no overflow, and may fuse its products. */
static MlirValue accumulate(const kw_frame *frame, kw_point *point, const kw_node *node, int term,
                            kw_lane_span lanes) {
    const kw_node *product = &frame->nest->nodes.items[term];
    MlirValue sum = compute(frame, point, node->operands[node->operands[0] == term], lanes);
    if (!kw_op_is(node->op, "arith.addf") || !kw_op_is(product->op, "arith.mulf") ||
        kw_attribute(node->op, KW_UNFUSED).ptr)
        return kw_apply(frame->b, kw_op_name(node->op), sum, compute(frame, point, term, lanes));
    MlirValue x = compute(frame, point, product->operands[0], lanes);
    MlirValue y = compute(frame, point, product->operands[1], lanes);
    return kw_build_same(frame->b, "llvm.intr.fmuladd", KW_VALUES(x, y, sum));
}

static MlirValue apply(const kw_frame *frame, kw_point *point, int number, kw_lane_span lanes) {
    const kw_node *node = &frame->nest->nodes.items[number];
    MlirValue operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = compute(frame, point, node->operands[i], lanes);
    if (kw_op_is(node->op, "arith.divf") &&
        kw_repays_reciprocal(frame->machine, node->type, lanes) &&
        !(frame->nest->nodes.items[node->operands[1]].dims & KW_DIM(lanes.dim)))
        return kw_divide_by_scalar(frame->b, operands[0],
                                   compute(frame, point, node->operands[1], (kw_lane_span){0}));
    int term = kw_nest_term(frame->nest, number, "arith.maximumf arith.minimumf");
    if (term == KW_NONE || !lanes.width || !frame->machine->lopsided_maximum ||
        kw_bytes_of(node->type) < 4)
        return kw_apply_node(frame->b, node, operands, lanes);
    bool term_first = node->operands[0] == term;
    return kw_keep_extreme(frame->b, kw_op_is(node->op, "arith.maximumf"), operands[term_first],
                           operands[!term_first]);
}

static MlirValue read_table(const kw_frame *frame, kw_point *point, int number,
                            kw_lane_span lanes) {
    const kw_node *node = &frame->nest->nodes.items[number];
    MlirValue operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        bool varies = frame->nest->nodes.items[node->operands[i]].dims & KW_DIM(lanes.dim);
        operands[i] = compute(frame, point, node->operands[i], varies ? lanes : (kw_lane_span){0});
    }
    kw_lookup lookup = {frame->b, node, &frame->loads[number], point->at, lanes};
    return node->kind == KW_NODE_GATHER ? kw_gather(&lookup, operands)
                                        : kw_load_padded(&lookup, node->padded_axes, operands[0]);
}

static MlirValue compute_afresh(const kw_frame *frame, kw_point *point, int number,
                                kw_lane_span lanes) {
    kw_builder *b = frame->b;
    const kw_node *node = &frame->nest->nodes.items[number];
    if (lanes.width && !(node->dims & KW_DIM(lanes.dim)))
        return kw_splat(b, compute(frame, point, number, (kw_lane_span){0}), lanes.width);
    switch (node->kind) {
    case KW_NODE_CONSTANT:
        return kw_constant(b, node->constant);
    case KW_NODE_SCALAR:
        return frame->scalars[number];
    case KW_NODE_INDEX:
        return compute_index(b, point->at[node->which], node->type, lanes.width);
    case KW_NODE_LOAD:
        return kw_load(b, &frame->loads[number], kw_address(b, &frame->loads[number], point->at),
                       lanes);
    case KW_NODE_RUNNING:
        return point->running[node->which];
    case KW_NODE_GATHER:
    case KW_NODE_PADDED:
        return read_table(frame, point, number, lanes);
    case KW_NODE_APPLY:
        break;
    }
    int term = kw_nest_term(frame->nest, number, "arith.addf arith.addi arith.muli");
    return term == KW_NONE || mlirTypeIsABF16(node->type)
               ? apply(frame, point, number, lanes)
               : accumulate(frame, point, node, term, lanes);
}

static MlirValue compute(const kw_frame *frame, kw_point *point, int number, kw_lane_span lanes) {
    MlirValue *known = lanes.width ? &point->vectors[number] : &point->scalars[number];
    if (!known->ptr)
        *known = compute_afresh(frame, point, number, lanes);
    return *known;
}

MlirValue kw_evaluate(const kw_frame *frame, kw_point *point, int node) {
    return compute(frame, point, node, point->lanes);
}

void kw_share_values(const kw_frame *frame, const kw_point *from, kw_point *to, kw_dims apart) {
    for (size_t i = 0; i < frame->nest->nodes.count; i++)
        if (!(frame->nest->nodes.items[i].dims & apart) && !to->vectors[i].ptr)
            to->vectors[i] = from->vectors[i];
}

static void compute_epilogue(const kw_frame *frame, kw_point *point, MlirValue result) {
    const kw_nest *nest = frame->nest;
    KW_EACH (node, &nest->nodes)
        if (node->access && kw_access_equal(node->access, nest->outputs[0].access))
            (point->lanes.width ? point->vectors : point->scalars)[node - nest->nodes.items] =
                result;
    for (int i = 1; i < nest->output_count; i++)
        kw_evaluate(frame, point, nest->outputs[i].value);
}

void kw_store_finished(const kw_frame *frame, kw_point *points, const MlirValue *results,
                       size_t count) {
    const kw_nest *nest = frame->nest;
    bool overwritten = false;
    for (int i = 1; i < nest->output_count; i++)
        overwritten |= kw_access_equal(nest->outputs[i].access, nest->outputs[0].access);
    for (size_t i = 0; i < count; i++)
        compute_epilogue(frame, &points[i], results[i]);
    for (size_t i = 0; i < count; i++)
        for (int j = overwritten; j < nest->output_count; j++)
            kw_store_at(frame, &points[i], &frame->stores[j],
                        j ? kw_evaluate(frame, &points[i], nest->outputs[j].value) : results[i]);
}

void kw_hoist(const kw_frame *frame, kw_point *point, const bool *needed, kw_dims inner) {
    for (size_t i = 0; i < frame->nest->nodes.count; i++)
        if (needed[i] && !(frame->nest->nodes.items[i].dims & inner))
            compute(frame, point, i, (kw_lane_span){0});
}
