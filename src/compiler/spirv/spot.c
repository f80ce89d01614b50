/* Computing a group's nodes at one point of its box. */
#include "compiler/spirv/group.h"
#include "compiler/spirv/layout.h"

/* A dimension that the access does not depend on counts as the slowest. */
static uint64_t stride_along(const kw_access *access, int dim) {
    bool exact;
    return (uint64_t)(access ? llabs(kw_access_stride(access, dim, &exact)) : 0) - 1;
}

kw_line kw_line_along(kw_builder *b, const kw_nest *nest, kw_dims dims, const kw_access *guide) {
    kw_line line = {nest, .length = kw_known(1)};
    KW_EACH_DIM (dim, dims) {
        int slot = line.count++;
        for (; slot && stride_along(guide, line.dims[slot - 1]) < stride_along(guide, dim); slot--)
            line.dims[slot] = line.dims[slot - 1];
        line.dims[slot] = dim;
        line.length = kw_product_of(b, line.length, nest->extents[dim]);
    }
    return line;
}

int kw_fastest_dim(const kw_access *access) {
    int fastest = 0;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        if (stride_along(access, dim) < stride_along(access, fastest))
            fastest = dim;
    return fastest;
}

const kw_access *kw_largest_load(const kw_nest *nest, int node) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, node, needed);
    const kw_node *largest = NULL;
    KW_EACH (load, &nest->nodes)
        if (load->access && needed[load - nest->nodes.items] &&
            (!largest || kw_nest_volume(nest, load->dims) > kw_nest_volume(nest, largest->dims)))
            largest = load;
    return largest ? largest->access : NULL;
}

kw_spot *kw_spot_like(kw_arena *arena, const kw_spot *from) {
    kw_spot *spot = kw_arena_alloc(arena, 1, sizeof *spot);
    spot->inside = from ? from->inside : kw_known(1);
    if (from)
        memcpy(spot->at, from->at, sizeof spot->at);
    return spot;
}

void kw_spot_move(kw_builder *b, kw_spot *spot, const kw_line *line, kw_bounded position) {
    spot->inside = kw_both(b, spot->inside, position.inside);
    MlirValue rest = position.index;
    for (int i = line->count - 1; i > 0; i--) {
        MlirValue extent = kw_index_of(b, line->nest->extents[line->dims[i]]);
        MlirValue outer = kw_over(b, rest, extent);
        spot->at[line->dims[i]] = kw_minus(b, rest, kw_times(b, outer, extent));
        rest = outer;
    }
    if (line->count)
        spot->at[line->dims[0]] = rest;
}

/* Fills in the memref and its indexes, and returns how many those are in all. */
static size_t locate(kw_builder *b, const kw_spot *spot, const kw_access *access,
                     MlirValue *operands) {
    const kw_memref_view *view = access->view;
    size_t count = 1 + mlirShapedTypeGetRank(mlirValueGetType(view->memref));
    operands[0] = view->memref;
    for (size_t i = 1; i < count; i++)
        operands[i] = kw_build_index(b, 0);
    for (int axis = 0; axis < view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        MlirValue index = kw_build_index(b, subscript->offset);
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            if (subscript->steps[dim])
                index = kw_plus(b, index, kw_scaled(b, spot->at[dim], subscript->steps[dim]));
        operands[1 + view->axes[axis].position] = index;
    }
    return count;
}

void kw_spot_store(kw_builder *b, const kw_spot *spot, const kw_access *access, MlirValue value) {
    MlirValue operands[2 + KW_MAX_DIMS] = {value};
    kw_scope guard = kw_open_if(b, spot->inside);
    size_t count = 1 + locate(b, spot, access, operands + 1);
    KW_BUILD(b, "memref.store", .operands = {operands, count});
    kw_close(b, &guard);
}

static MlirValue load(kw_builder *b, const kw_group *group, kw_spot *spot, int phase,
                      const kw_access *access) {
    for (int earlier = phase - 1; earlier >= 0; earlier--) {
        const kw_phase *writer = &group->phases[earlier];
        for (int i = 0; i < writer->output_count; i++) {
            if (writer->outputs[i].access->view != access->view)
                continue;
            MlirValue finished = (spot->row ? spot->row : spot)->finished[earlier][i];
            return finished.ptr ? finished
                                : kw_spot_value(b, group, spot, earlier, writer->outputs[i].value);
        }
    }
    for (int earlier = phase - 1; earlier >= 0; earlier--) {
        const kw_nest *reader = group->phases[earlier].nest;
        for (size_t i = 0; i < reader->nodes.count; i++)
            if (spot->nodes[earlier][i].ptr && reader->nodes.items[i].access &&
                kw_access_equal(reader->nodes.items[i].access, access))
                return spot->nodes[earlier][i];
    }
    MlirValue operands[1 + KW_MAX_DIMS];
    size_t count = locate(b, spot, access, operands);
    return kw_build_typed(b, "memref.load", access->view->element, (kw_values){operands, count});
}

static MlirValue apply(kw_builder *b, const kw_group *group, kw_spot *spot, int phase,
                       const kw_node *node) {
    MlirValue operands[KW_COUNT(node->operands)] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = kw_spot_value(b, group, spot, phase, node->operands[i]);
    /* Past the end of the box, a divisor may be a zero that the source never divides by. */
    if (kw_op_is(node->op, KW_DIVISIONS) && !kw_is_known(spot->inside) &&
        !kw_op_is(kw_definer(operands[1]), "arith.constant"))
        operands[1] = kw_select(b, spot->inside.value, operands[1], kw_build_int(b, node->type, 1));
    MlirOperation op = mlirOperationClone(node->op);
    mlirOperationSetOperands(op, node->operand_count, operands);
    kw_build_insert(b, op);
    return mlirOperationGetResult(op, node->which);
}

MlirValue kw_spot_value(kw_builder *b, const kw_group *group, kw_spot *spot, int phase,
                        int number) {
    const kw_node *node = &group->phases[phase].nest->nodes.items[number];
    MlirValue *value = &spot->nodes[phase][number];
    if (value->ptr)
        return *value;
    switch (node->kind) {
    case KW_NODE_CONSTANT:
        return *value = KW_BUILD_VALUE(b, "arith.constant", .results = KW_TYPES(node->type),
                                       .attributes = {{"value", node->constant}});
    case KW_NODE_SCALAR:
        return node->scalar;
    case KW_NODE_INDEX:
        return spot->at[node->which];
    case KW_NODE_RUNNING:
        return spot->running[node->which];
    case KW_NODE_LOAD:
        return *value = load(b, group, spot, phase, node->access);
    default:
        return *value = apply(b, group, spot, phase, node);
    }
}

void kw_finish_phase(kw_builder *b, const kw_group *group, kw_spot *row, int phase) {
    for (int i = 0; i < group->phases[phase].output_count; i++)
        row->finished[phase][i] =
            kw_spot_value(b, group, row, phase, group->phases[phase].outputs[i].value);
}

void kw_store_row(kw_builder *b, const kw_group *group, const kw_spot *row) {
    for (int i = 0; i < group->phase_count; i++)
        for (int j = 0; j < group->phases[i].output_count; j++)
            if (row->finished[i][j].ptr && group->phases[i].stored[j])
                kw_spot_store(b, row, group->phases[i].outputs[j].access, row->finished[i][j]);
}
