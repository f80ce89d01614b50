/* Computing a group's nodes at one point of its box. */
#include "compiler/gpu/kernels/kernels.h"

typedef struct kw_point_quad {
    const kw_flat_dims *line;
    kw_gpu_point *points[KW_QUAD];
} kw_point_quad;

kw_gpu_point *kw_point_like(const kw_gpu_point *from) {
    kw_gpu_point *point = kw_arena_alloc(from->arena, 1, sizeof *point);
    memcpy(point, from, offsetof(kw_gpu_point, running));
    return point;
}

kw_gpu_point *kw_point_in_row(const kw_gpu_point *row) {
    kw_gpu_point *point = kw_point_like(row);
    point->row = row;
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

static MlirValue is_aligned(kw_builder *b) {
    return kw_compare_to(b, "ne", kw_build_specialization(b, KW_ALIGNED), 0);
}

/* Puts the points at `lead` and its neighbours: always, or else where the launch is aligned. */
static void follow_lead(kw_builder *b, const kw_gpu_point *lead, const kw_point_quad *quad,
                        bool always) {
    const kw_flat_dims *line = quad->line;
    MlirValue aligned = always ? (MlirValue){0} : is_aligned(b);
    for (int lane = 0; lane < KW_QUAD; lane++) {
        kw_gpu_point *point = quad->points[lane];
        point->quad = quad;
        point->inside = always ? lead->inside
                               : kw_when(kw_select(b, aligned, kw_predicate_value(b, lead->inside),
                                                   kw_predicate_value(b, point->inside)));
        for (const int *dim = line->dims; dim < line->dims + line->count; dim++) {
            MlirValue at =
                kw_shifted(b, lead->at[*dim], dim == &line->dims[line->count - 1] ? lane : 0);
            point->at[*dim] = always ? at : kw_select(b, aligned, at, point->at[*dim]);
        }
    }
}

void kw_take_share(kw_builder *b, const kw_gpu_point *from, const kw_flat_dims *line,
                   kw_line_share share, kw_gpu_points points) {
    bool always =
        line->in_quads && kw_is_known(from->group->first->extents[line->dims[line->count - 1]]);
    for (size_t i = 0; i < points.count; i++) {
        points.items[i] = kw_point_like(from);
        if (always)
            continue;
        MlirValue apart = kw_as_index(b, kw_multiply(b, share.threads, kw_known((int64_t)i)));
        MlirValue index = kw_plus(b, share.base, kw_plus(b, share.thread, apart));
        kw_point_move(b, points.items[i], line, kw_clamp_index(b, index, line->length, share.step));
    }
    if (!line->in_quads)
        return;
    MlirValue index = kw_plus(b, share.base, kw_scaled(b, share.thread, KW_QUAD));
    kw_bounded first = kw_clamp_index(b, index, line->length, share.step);
    if (!kw_is_known(first.inside))
        first.index = kw_with_number(b, "arith.andi", first.index, -KW_QUAD);
    kw_gpu_point *lead = kw_point_like(from);
    kw_point_move(b, lead, line, first);

    kw_point_quad *quad = kw_arena_alloc(from->arena, 1, sizeof *quad);
    quad->line = line;
    memcpy(quad->points, points.items, sizeof quad->points);
    follow_lead(b, lead, quad, always);
}

static void note_stride(kw_builder *b, MlirValue elements) {
    kw_build_call(b, "kw_vk_note_stride", KW_VALUES(elements), (kw_types){0});
}

static void note_strides_of(kw_builder *b, const kw_group *group, const kw_access *access) {
    const kw_memref_view *view = access->view;
    for (int axis = 0; axis < view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        bool moves = kw_subscript_dims(subscript) & (group->rows | group->columns);
        intptr_t result = 2 + kw_rank_of(view->memref) + view->axes[axis].position;
        if (!view->axes[axis].stride && (moves || subscript->offset))
            note_stride(b, mlirOperationGetResult(kw_build_metadata(b, view->memref), result));
    }
}

void kw_note_strides(kw_builder *b, const kw_group *group, const kw_flat_dims *line) {
    if (!line->in_quads)
        return;
    kw_index extent = group->first->extents[line->dims[line->count - 1]];
    if (!kw_is_known(extent))
        note_stride(b, extent.value);
    for (int i = 0; i < group->phase_count; i++)
        KW_EACH_ACCESS (access, group->phases[i].nest)
            if (kw_moves_quads(group, line, *access))
                note_strides_of(b, group, *access);
}

/* An element of an array, as the operands of a store. Those of a load follow the value. */
typedef struct element {
    MlirValue value, memref, indexes[KW_MAX_RANK];
    size_t rank;
    kw_predicate exists;
} element;

/* Where an index along the `padded` axes leaves the array, its first element stands in. */
static element locate(kw_builder *b, const kw_gpu_point *point, const kw_access *access,
                      kw_dims padded) {
    const kw_memref_view *view = access->view;
    element e = {.memref = view->memref, .rank = kw_rank_of(view->memref), .exists = {1}};
    MlirValue zero = kw_build_index(b, 0);
    for (size_t i = 0; i < e.rank; i++)
        e.indexes[i] = zero;
    for (int axis = 0; axis < view->rank; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        MlirValue index = kw_build_index(b, subscript->offset);
        KW_EACH_DIM (dim,
                     kw_subscript_dims(subscript) & (point->group->rows | point->group->columns))
            index = kw_plus(b, index, kw_scaled(b, point->at[dim], subscript->steps[dim]));
        e.indexes[view->axes[axis].position] = index;
        if (padded & KW_DIM(axis))
            e.exists = kw_both(
                b, e.exists,
                kw_when(kw_build_compare(b, "ult", index, kw_as_index(b, view->axes[axis].size))));
    }
    for (size_t i = 0; i < e.rank && padded; i++)
        e.indexes[i] = kw_select(b, e.exists.value, e.indexes[i], zero);
    return e;
}

/* A load of `type`, or with a null one a store. */
static MlirValue move(kw_builder *b, const element *e, MlirType type) {
    MlirValue operands[2 + KW_MAX_RANK] = {e->value, e->memref};
    memcpy(operands + 2, e->indexes, e->rank * sizeof *operands);
    bool loads = type.ptr, whole = mlirTypeIsAVector(loads ? type : mlirValueGetType(e->value));
    static const char *const names[2][2] = {{"memref.store", "memref.load"},
                                            {"vector.store", "vector.load"}};
    MlirOperation op =
        KW_BUILD(b, names[whole][loads], {operands + loads, 2 + e->rank - loads}, {&type, loads},
                 {{whole ? KW_WHOLE_QUAD : NULL, mlirUnitAttrGet(b->context)}});
    return loads ? mlirOperationGetResult(op, 0) : (MlirValue){0};
}

static bool moves_quads(const kw_gpu_point *point, const kw_access *access) {
    return point->quad && kw_moves_quads(point->group, point->quad->line, access);
}

static void store_one(kw_builder *b, const kw_gpu_point *point, const kw_access *access,
                      MlirValue value) {
    kw_scope guard = kw_open_if(b, point->inside);
    element e = locate(b, point, access, 0);
    e.value = value;
    move(b, &e, (MlirType){0});
    kw_close(b, &guard);
}

/* The points of a quad are together, and in order. */
static void store(kw_builder *b, kw_gpu_points points, const kw_access *access,
                  const MlirValue *values) {
    for (size_t i = 0; i < points.count;) {
        size_t end = i + 1;
        kw_scope choice = {0};
        if (i + KW_QUAD <= points.count && moves_quads(points.items[i], access)) {
            end = i + KW_QUAD;
            choice = kw_open_if(b, kw_when(is_aligned(b)));
            store_one(b, points.items[i], access, kw_build_quad(b, values + i));
            kw_otherwise(b, &choice);
        }
        for (; i < end; i++)
            store_one(b, points.items[i], access, values[i]);
        kw_close(b, &choice);
    }
}

/* One element, or a quad from there on. */
static MlirValue load_as(kw_builder *b, const kw_gpu_point *point, const kw_node *node,
                         MlirType type) {
    element e = locate(b, point, kw_node_source(node), node->padded_axes);
    return move(b, &e, type);
}

static MlirValue pad(kw_builder *b, kw_gpu_point *point, int phase, const kw_node *node,
                     MlirValue loaded) {
    if (!node->padded_axes)
        return loaded;
    return kw_select(b, locate(b, point, node->table, node->padded_axes).exists.value, loaded,
                     kw_point_value(b, point, phase, node->operands[0]));
}

/* Gives all the quad's points their values of the node. */
static void load_quad(kw_builder *b, const kw_point_quad *quad, int phase, int number) {
    const kw_node *node = &quad->points[0]->group->phases[phase].nest->nodes.items[number];
    MlirType type = kw_vector_of(node->type, KW_QUAD);
    MlirValue whole, lanes[KW_QUAD];
    kw_scope choice = kw_open_choice(b, kw_when(is_aligned(b)), type, (kw_carried){&whole, 1});
    whole = load_as(b, quad->points[0], node, type);
    kw_otherwise(b, &choice);
    for (int lane = 0; lane < KW_QUAD; lane++)
        lanes[lane] = load_as(b, quad->points[lane], node, node->type);
    whole = kw_build_quad(b, lanes);
    kw_close(b, &choice);
    for (int lane = 0; lane < KW_QUAD; lane++)
        quad->points[lane]->nodes[phase][number] =
            pad(b, quad->points[lane], phase, node, kw_lane(b, whole, lane));
}

/* What an earlier phase has written there, or has loaded; or null. */
static MlirValue recall(kw_builder *b, kw_gpu_point *point, int phase, const kw_access *access) {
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
    return (MlirValue){0};
}

static MlirValue load(kw_builder *b, kw_gpu_point *point, int phase, int number) {
    const kw_node *node = &point->group->phases[phase].nest->nodes.items[number];
    MlirValue known = node->access ? recall(b, point, phase, node->access) : (MlirValue){0};
    if (known.ptr)
        return known;
    const kw_access *source = kw_node_source(node);
    if (!moves_quads(point, source) || (node->padded_axes & KW_DIM(source->view->rank - 1)))
        return pad(b, point, phase, node, load_as(b, point, node, node->type));
    load_quad(b, point->quad, phase, number);
    return point->nodes[phase][number];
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
    case KW_NODE_PADDED:
        return *value = load(b, point, phase, number);
    default:
        return *value = apply(b, point, phase, node);
    }
}

int kw_reduction_count(const kw_group_phase *phase) {
    int count = 0;
    while (count < phase->output_count && phase->outputs[count].start != KW_NONE)
        count++;
    return count;
}

void kw_reduce_column(kw_builder *b, kw_gpu_point *column, int phase, MlirValue *running) {
    const kw_group_phase *own = &column->group->phases[phase];
    int count = kw_reduction_count(own);
    memcpy(column->running, running, count * sizeof *running);
    for (int i = 0; i < count; i++) {
        MlirValue next = kw_point_value(b, column, phase, own->outputs[i].value);
        running[i] = kw_select(b, kw_predicate_value(b, column->inside), next, running[i]);
    }
}

void kw_store_columns(kw_builder *b, kw_gpu_points columns, int phase) {
    const kw_group_phase *own = &columns.items[0]->group->phases[phase];
    MlirValue values[KW_MAX_OUTPUTS][KW_MOST_HELD];
    for (int i = kw_reduction_count(own); i < own->output_count; i++)
        for (size_t j = 0; j < columns.count; j++)
            values[i][j] = kw_point_value(b, columns.items[j], phase, own->outputs[i].value);
    for (int i = kw_reduction_count(own); i < own->output_count; i++)
        if (own->stored[i])
            store(b, columns, own->outputs[i].access, values[i]);
}

void kw_finish_phase(kw_builder *b, kw_gpu_point *row, int phase) {
    for (int i = 0; i < row->group->phases[phase].output_count; i++)
        row->finished[phase][i] =
            kw_point_value(b, row, phase, row->group->phases[phase].outputs[i].value);
}

void kw_store_rows(kw_builder *b, kw_gpu_points rows) {
    const kw_group *group = rows.items[0]->group;
    for (int i = 0; i < group->phase_count; i++) {
        for (int j = 0; j < group->phases[i].output_count; j++) {
            MlirValue values[rows.count];
            for (size_t row = 0; row < rows.count; row++)
                values[row] = rows.items[row]->finished[i][j];
            if (rows.items[0]->finished[i][j].ptr && group->phases[i].stored[j])
                store(b, rows, group->phases[i].outputs[j].access, values);
        }
    }
}
