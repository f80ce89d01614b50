#include "compiler/graph/nest.h"

#include "compiler/ir/require.h"

kw_dims kw_nest_dims(const kw_nest *nest) {
    kw_dims dims = 0;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        dims |= kw_is(nest->extents[dim], 1) ? 0 : KW_DIM(dim);
    return dims;
}

double kw_nest_volume(const kw_nest *nest, kw_dims dims) {
    double volume = 1;
    KW_EACH_DIM (dim, dims)
        volume *= (double)kw_estimate_of(nest->extents[dim]);
    return volume;
}

bool kw_nest_is_static(const kw_nest *nest, kw_dims dims) {
    KW_EACH_DIM (dim, dims)
        if (!kw_is_known(nest->extents[dim]))
            return false;
    return true;
}

bool kw_nest_may_exceed(const kw_nest *nest, kw_dims dims, double points) {
    return !kw_nest_is_static(nest, dims) || kw_nest_volume(nest, dims) >= points;
}

kw_accesses kw_node_loads(const kw_nest *nest, int node) {
    bool needed[KW_MAX_NODES] = {0};
    kw_nest_mark(nest, node, needed);
    kw_accesses loads = {0};
    for (size_t i = 0; i < nest->nodes.count; i++)
        if (needed[i] && nest->nodes.items[i].kind != KW_NODE_GATHER &&
            kw_node_source(&nest->nodes.items[i]))
            loads.items[loads.count++] = kw_node_source(&nest->nodes.items[i]);
    return loads;
}

int64_t kw_node_stride(const kw_nest *nest, int node, int dim) {
    kw_accesses loads = kw_node_loads(nest, node);
    int64_t least = 0;
    KW_EACH (load, &loads) {
        int64_t stride = llabs(kw_access_stride(*load, dim, NULL));
        least = stride && (!least || stride < least) ? stride : least;
    }
    return least;
}

bool kw_node_divides(const kw_node *node) {
    return kw_op_is(node->op, KW_DIVISIONS);
}

int kw_node_cost(const kw_node *node) {
    if (node->kind != KW_NODE_APPLY)
        return kw_node_source(node) != NULL;
    if (kw_op_is(node->op, "arith.divf math.sqrt math.rsqrt"))
        return 8;
    bool simple = kw_op_is(node->op, "arith. math.absf math.absi math.fma math.floor math.ceil") ||
                  kw_is_requirement(node->op);
    return simple && !kw_node_divides(node) ? 1 : 20;
}

int kw_nest_term(const kw_nest *nest, int node, const char *names) {
    const kw_node *join = &nest->nodes.items[node];
    for (int side = 0; side < 2 && kw_op_is(join->op, names); side++)
        if (nest->nodes.items[join->operands[side]].kind == KW_NODE_RUNNING)
            return join->operands[1 - side];
    return KW_NONE;
}

static kw_dims dims_of(const kw_nest *nest, const kw_node *node) {
    if (node->kind == KW_NODE_LOAD || node->kind == KW_NODE_PADDED)
        return kw_access_dims(kw_node_source(node));
    if (node->kind == KW_NODE_INDEX)
        return KW_DIM(node->which);
    /* What may fail must not be lifted out of a loop, which might have run no times. */
    if (node->kind == KW_NODE_RUNNING || node->kind == KW_NODE_GATHER || kw_node_divides(node))
        return KW_ALL_DIMS;
    kw_dims dims = 0;
    for (int i = 0; i < node->operand_count; i++)
        dims |= nest->nodes.items[node->operands[i]].dims;
    return dims;
}

int kw_nest_add(kw_nest *nest, kw_node node) {
    KW_EACH (other, &nest->nodes)
        if (node.access && other->access && kw_access_equal(node.access, other->access))
            return other - nest->nodes.items;
    node.dims = dims_of(nest, &node);
    kw_vec_push(&nest->nodes, node);
    return nest->nodes.count - 1;
}

int kw_nest_add_load(kw_nest *nest, const kw_access *access) {
    return kw_nest_add(nest, (kw_node){KW_NODE_LOAD, access->view->element, .access = access});
}

void kw_nest_prepend(kw_nest *nest, kw_node leaf) {
    KW_EACH (node, &nest->nodes)
        for (int i = 0; i < node->operand_count; i++)
            node->operands[i]++;
    for (kw_output *output = nest->outputs; output < nest->outputs + nest->output_count; output++) {
        output->value++;
        output->start += output->start != KW_NONE;
    }
    kw_vec_push(&nest->nodes, leaf);
    memmove(nest->nodes.items + 1, nest->nodes.items, (nest->nodes.count - 1) * sizeof leaf);
    nest->nodes.items[0] = leaf;
}

void kw_nest_mark(const kw_nest *nest, int node, bool *needed) {
    if (node == KW_NONE || needed[node])
        return;
    needed[node] = true;
    for (int i = 0; i < nest->nodes.items[node].operand_count; i++)
        kw_nest_mark(nest, nest->nodes.items[node].operands[i], needed);
}

static int number_after(const int *moved, int node) {
    return node == KW_NONE ? KW_NONE : moved[node];
}

void kw_nest_prune(kw_nest *nest) {
    bool needed[KW_MAX_NODES] = {0};
    for (int i = 0; i < nest->output_count; i++) {
        kw_nest_mark(nest, nest->outputs[i].value, needed);
        kw_nest_mark(nest, nest->outputs[i].start, needed);
    }
    int moved[KW_MAX_NODES] = {0}, kept = 0;
    for (size_t i = 0; i < nest->nodes.count; i++) {
        if (!needed[i])
            continue;
        kw_node node = nest->nodes.items[i];
        for (int j = 0; j < node.operand_count; j++)
            node.operands[j] = moved[node.operands[j]];
        moved[i] = kept;
        nest->nodes.items[kept++] = node;
    }
    nest->nodes.count = kept;
    for (kw_output *output = nest->outputs; output < nest->outputs + nest->output_count; output++) {
        output->value = number_after(moved, output->value);
        output->start = number_after(moved, output->start);
    }
}

kw_accesses kw_nest_accesses(const kw_nest *nest) {
    kw_accesses accesses = {0};
    for (int i = 0; i < nest->output_count; i++)
        accesses.items[accesses.count++] = nest->outputs[i].access;
    KW_EACH (node, &nest->nodes)
        if (kw_node_source(node))
            accesses.items[accesses.count++] = kw_node_source(node);
    return accesses;
}

const kw_access *kw_copied_by(const kw_nest *nest) {
    if (nest->nodes.count != 1 || nest->output_count != 1 || nest->reductions)
        return NULL;
    const kw_access *from = nest->nodes.items->access, *to = nest->outputs[0].access;
    bool same = from && from->view->rank == to->view->rank;
    for (int axis = 0; same && axis < to->view->rank; axis++)
        same = from->subscripts[axis].whole == to->subscripts[axis].whole;
    return same ? from : NULL;
}

bool kw_nest_reads(const kw_nest *nest, const kw_memref_view *view) {
    KW_EACH (node, &nest->nodes)
        if (kw_node_source(node) && kw_node_source(node)->view->root.ptr == view->root.ptr)
            return true;
    return false;
}

bool kw_nest_writes(const kw_nest *nest, const kw_memref_view *view) {
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].access->view->root.ptr == view->root.ptr)
            return true;
    return false;
}

const kw_access *kw_nest_allocate(kw_arena *arena, kw_builder *b, const kw_nest *nest,
                                  MlirType element, const int *order, int rank) {
    kw_access *access = kw_arena_alloc(arena, 1, sizeof *access);
    int64_t shape[KW_MAX_DIMS];
    MlirValue sizes[KW_MAX_DIMS];
    size_t dynamic = 0;
    for (int axis = 0; axis < rank; axis++) {
        kw_index extent = nest->extents[order[axis]];
        access->subscripts[axis].whole = order[axis];
        access->subscripts[axis].steps[order[axis]] = 1;
        shape[axis] = kw_is_known(extent) ? extent.constant : mlirShapedTypeGetDynamicSize();
        if (!kw_is_known(extent))
            sizes[dynamic++] = extent.value;
    }
    MlirType type = mlirMemRefTypeContiguousGet(element, rank, shape, (MlirAttribute){0});
    kw_memref_view *view = kw_arena_alloc(arena, 1, sizeof *view);
    kw_builder here = *b;
    here.location = nest->location;
    kw_view_describe(b, (MlirSymbolTable){0}, kw_allocate(&here, type, (kw_values){sizes, dynamic}),
                     view);
    view->temporary = true;
    access->view = view;
    return access;
}

kw_dims kw_subscript_dims(const kw_subscript *subscript) {
    kw_dims dims = 0;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        dims |= subscript->steps[dim] ? KW_DIM(dim) : 0;
    return dims;
}

kw_dims kw_access_dims(const kw_access *access) {
    kw_dims dims = 0;
    for (int axis = 0; axis < access->view->rank; axis++)
        dims |= kw_subscript_dims(&access->subscripts[axis]);
    return dims;
}

int kw_sliding_dim(const kw_nest *nest, const kw_subscript *subscript) {
    kw_dims dims = kw_subscript_dims(subscript) & kw_nest_dims(nest) & ~nest->reductions;
    int dim = __builtin_popcount(dims) == 1 ? __builtin_ctz(dims) : KW_NONE;
    return dim != KW_NONE && subscript->steps[dim] > 0 ? dim : KW_NONE;
}

bool kw_access_equal(const kw_access *x, const kw_access *y) {
    return x->view == y->view &&
           memcmp(x->subscripts, y->subscripts, x->view->rank * sizeof *x->subscripts) == 0;
}

int kw_access_last_dim(const kw_access *access) {
    return access->view->rank ? access->subscripts[access->view->rank - 1].whole : KW_NONE;
}

int64_t kw_access_stride(const kw_access *access, int dim, bool *exact) {
    /* Unsigned, since estimates of many dynamic sizes may wrap. */
    uint64_t total = 0, row_major = 1;
    bool known = true;
    for (int i = access->view->rank - 1; i >= 0; i--) {
        const kw_axis *axis = &access->view->axes[i];
        int32_t step = access->subscripts[i].steps[dim];
        known &= !step || axis->stride;
        total += step * (axis->stride ? (uint64_t)axis->stride : row_major);
        row_major = KW_MIN(row_major * kw_estimate_of(axis->size), (uint64_t)1 << 40);
    }
    if (exact)
        *exact = known;
    return (int64_t)total;
}

const kw_access *kw_access_rename(kw_arena *arena, const kw_access *access, const int *renamed) {
    kw_access *result = kw_arena_alloc(arena, 1, sizeof *result);
    result->view = access->view;
    for (int axis = 0; axis < access->view->rank; axis++) {
        const kw_subscript *from = &access->subscripts[axis];
        kw_subscript *to = &result->subscripts[axis];
        to->offset = from->offset;
        to->whole = from->whole == KW_NONE ? KW_NONE : renamed[from->whole];
        KW_EACH_DIM (dim, KW_ALL_DIMS)
            if (from->steps[dim])
                to->steps[renamed[dim]] += from->steps[dim];
    }
    return result;
}
