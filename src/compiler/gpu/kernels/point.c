/* Computing a group's nodes at one point of its box. */
#include "compiler/gpu/kernels/kernels.h"

kw_gpu_point *kw_point_like(const kw_gpu_point *from) {
    kw_gpu_point *point = kw_arena_alloc(from->arena, 1, sizeof *point);
    memcpy(point, from, offsetof(kw_gpu_point, running));
    point->row = NULL;
    return point;
}

void kw_point_move(kw_builder *b, kw_gpu_point *point, const kw_flat_dims *line,
                   kw_bounded position) {
    point->inside = kw_both(b, point->inside, position.inside);
    MlirValue rest = position.index;
    for (int i = line->count - 1; i > 0; i--) {
        MlirValue extent = kw_as_index(b, point->group->first->extents[line->dims[i]]);
        MlirValue outer = kw_over(b, rest, extent);
        point->at[line->dims[i]] = kw_minus(b, rest, kw_times(b, outer, extent));
        rest = outer;
    }
    if (line->count)
        point->at[line->dims[0]] = rest;
}

/* Fills in the memref and its indexes, and returns how many those are in all. */
static size_t locate(kw_builder *b, const kw_gpu_point *point, const kw_access *access,
                     MlirValue *operands) {
    const kw_memref_view *view = access->view;
    size_t count = 1 + kw_rank_of(view->memref);
    operands[0] = view->memref;
    for (size_t i = 1; i < count; i++)
        operands[i] = kw_build_index(b, 0);
    for (int axis = 0; axis < view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        MlirValue index = kw_build_index(b, subscript->offset);
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            if (subscript->steps[dim])
                index = kw_plus(b, index, kw_scaled(b, point->at[dim], subscript->steps[dim]));
        operands[1 + view->axes[axis].position] = index;
    }
    return count;
}

void kw_point_store(kw_builder *b, const kw_gpu_point *point, const kw_access *access,
                    MlirValue value) {
    MlirValue operands[2 + KW_MAX_DIMS] = {value};
    kw_scope guard = kw_open_if(b, point->inside);
    size_t count = 1 + locate(b, point, access, operands + 1);
    KW_BUILD(b, "memref.store", {operands, count});
    kw_close(b, &guard);
}

static MlirValue load(kw_builder *b, kw_gpu_point *point, int phase, const kw_access *access) {
    for (int earlier = phase - 1; earlier >= 0; earlier--) {
        const kw_group_phase *writer = &point->group->phases[earlier];
        for (int i = 0; i < writer->output_count; i++) {
            if (writer->outputs[i].access->view != access->view)
                continue;
            MlirValue finished = (point->row ? point->row : point)->finished[earlier][i];
            return finished.ptr ? finished
                                : kw_point_value(b, point, earlier, writer->outputs[i].value);
        }
    }
    for (int earlier = phase - 1; earlier >= 0; earlier--) {
        const kw_nest *reader = point->group->phases[earlier].nest;
        for (size_t i = 0; i < reader->nodes.count; i++)
            if (point->nodes[earlier][i].ptr && reader->nodes.items[i].access &&
                kw_access_equal(reader->nodes.items[i].access, access))
                return point->nodes[earlier][i];
    }
    MlirValue operands[1 + KW_MAX_DIMS];
    size_t count = locate(b, point, access, operands);
    return kw_build_typed(b, "memref.load", access->view->element, (kw_values){operands, count});
}

static MlirValue apply(kw_builder *b, kw_gpu_point *point, int phase, const kw_node *node) {
    MlirValue operands[KW_COUNT(node->operands)] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = kw_point_value(b, point, phase, node->operands[i]);
    /* Past the end of the box, a divisor may be a zero that the source never divides by. */
    if (kw_op_is(node->op, KW_DIVISIONS) && !kw_is_known(point->inside) &&
        !kw_op_is(kw_definer(operands[1]), "arith.constant"))
        operands[1] =
            kw_select(b, point->inside.value, operands[1], kw_build_int(b, node->type, 1));
    MlirOperation op = mlirOperationClone(node->op);
    mlirOperationSetOperands(op, node->operand_count, operands);
    kw_build_insert(b, op);
    return mlirOperationGetResult(op, node->which);
}

MlirValue kw_point_value(kw_builder *b, kw_gpu_point *point, int phase, int number) {
    const kw_node *node = &point->group->phases[phase].nest->nodes.items[number];
    MlirValue *value = &point->nodes[phase][number];
    if (value->ptr)
        return *value;
    switch (node->kind) {
    case KW_NODE_CONSTANT:
        return *value = kw_constant(b, node->constant);
    case KW_NODE_SCALAR:
        return node->scalar;
    case KW_NODE_INDEX:
        return point->at[node->which];
    case KW_NODE_RUNNING:
        return point->running[node->which];
    case KW_NODE_LOAD:
        return *value = load(b, point, phase, node->access);
    default:
        return *value = apply(b, point, phase, node);
    }
}

void kw_finish_phase(kw_builder *b, kw_gpu_point *row, int phase) {
    for (int i = 0; i < row->group->phases[phase].output_count; i++)
        row->finished[phase][i] =
            kw_point_value(b, row, phase, row->group->phases[phase].outputs[i].value);
}

void kw_store_row(kw_builder *b, const kw_gpu_point *row) {
    for (int i = 0; i < row->group->phase_count; i++)
        for (int j = 0; j < row->group->phases[i].output_count; j++)
            if (row->finished[i][j].ptr && row->group->phases[i].stored[j])
                kw_point_store(b, row, row->group->phases[i].outputs[j].access,
                               row->finished[i][j]);
}
