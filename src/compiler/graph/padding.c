#include "compiler/graph/fuse.h"

typedef struct padding {
    const kw_padding_rules *rules;
    const kw_nest *fill;
    const kw_memref_view *padded, *original;
    int32_t margins[KW_MAX_DIMS]; /* before the original, along each axis */
    kw_dims axes;                 /* those with a margin at either end */
} padding;

static const kw_node *only_node(const kw_nest *nest) {
    return nest->nodes.count == 1 && nest->output_count == 1 && !nest->reductions
               ? nest->nodes.items
               : NULL;
}

static bool is_same_size(kw_index size, int64_t constant, MlirValue value) {
    return kw_is_known(size) ? size.constant == constant : size.value.ptr == value.ptr;
}

static bool read_margins(MlirOperation subview, padding *p) {
    enum { WIDEST = 1 << 20 };
    MlirAttribute offsets = kw_attribute(subview, "static_offsets"),
                  sizes = kw_attribute(subview, "static_sizes"),
                  strides = kw_attribute(subview, "static_strides");
    int axis = 0, operand = 1;
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(sizes); i++) {
        int64_t offset = mlirDenseI64ArrayGetElement(offsets, i),
                size = mlirDenseI64ArrayGetElement(sizes, i);
        bool is_axis = axis < p->padded->rank && p->padded->axes[axis].position == i;
        if (offset < 0 || offset > WIDEST || mlirDenseI64ArrayGetElement(strides, i) != 1 ||
            is_axis != (size != 1))
            return false;
        if (!is_axis)
            continue;
        MlirValue dynamic =
            mlirShapedTypeIsDynamicSize(size) ? kw_operand(subview, operand++) : (MlirValue){0};
        p->margins[axis] = (int32_t)offset;
        if (offset || !is_same_size(p->padded->axes[axis].size, size, dynamic))
            p->axes |= KW_DIM(axis);
        axis++;
    }
    return true;
}

static bool find_padding(const kw_nest *fill, const kw_nest *copy, padding *p) {
    const kw_node *value = only_node(fill);
    const kw_access *original = kw_copied_by(copy);
    if (!value || value->dims || kw_node_source(value) || !original)
        return false;
    p->fill = fill;
    p->padded = fill->outputs[0].access->view;
    p->original = original->view;
    MlirOperation subview = kw_definer(copy->outputs[0].access->view->memref);
    return p->padded->confined && p->original->root.ptr != p->padded->root.ptr &&
           p->original->rank == p->padded->rank && kw_op_is(subview, "memref.subview") &&
           kw_operand(subview, 0).ptr == p->padded->memref.ptr && read_margins(subview, p);
}

/* A margin along the last axis cuts through vectors, which takes masks and contiguous lanes. */
static bool can_test(const padding *p, const kw_access *access) {
    int last = p->padded->rank - 1;
    int masked_bytes = p->rules->masked_bytes;
    bool suits = masked_bytes && kw_bytes_of(p->padded->element) >= masked_bytes &&
                 p->original->axes[last].stride == 1;
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        suits &=
            access->subscripts[last].steps[dim] == 0 || access->subscripts[last].steps[dim] == 1;
    return suits || p->rules->tests_each_element || !(p->axes & KW_DIM(last));
}

static bool can_do_without(const padding *p, const kw_nest *nest) {
    if (kw_nest_writes(nest, p->padded) || kw_nest_writes(nest, p->original))
        return false;
    if (!kw_nest_reads(nest, p->padded))
        return true;
    KW_EACH (node, &nest->nodes)
        if (kw_node_source(node) && kw_node_source(node)->view->root.ptr == p->padded->root.ptr &&
            (!node->access || node->access->view != p->padded || !can_test(p, node->access)))
            return false;
    return nest->nodes.count < KW_MAX_NODES && !p->rules->wants_copy(p->rules->context, nest);
}

static void read_original(kw_arena *arena, const padding *p, kw_nest *nest) {
    kw_nest_prepend(nest, *only_node(p->fill));
    KW_EACH (node, &nest->nodes) {
        if (!node->access || node->access->view != p->padded)
            continue;
        kw_access *table = kw_arena_copy(arena, node->access, 1, sizeof *table);
        table->view = p->original;
        KW_EACH_DIM (axis, p->axes) {
            table->subscripts[axis].offset -= p->margins[axis];
            table->subscripts[axis].whole = KW_NONE;
        }
        *node = (kw_node){KW_NODE_PADDED,         node->type,        node->dims, .table = table,
                          .padded_axes = p->axes, .operand_count = 1};
    }
    kw_match(nest);
}

static bool forward(kw_arena *arena, padding p, const kw_nests *nests, size_t first) {
    if (!find_padding(nests->items[first], nests->items[first + 1], &p) || !p.padded->rank)
        return false;
    for (size_t i = 0; i < nests->count; i++)
        if (i < first ? kw_nest_reads(nests->items[i], p.padded)
                      : i > first + 1 && !can_do_without(&p, nests->items[i]))
            return false;
    for (size_t i = first + 2; i < nests->count; i++)
        if (kw_nest_reads(nests->items[i], p.padded))
            read_original(arena, &p, nests->items[i]);
    return true;
}

void kw_forward_padding(kw_arena *arena, const kw_padding_rules *rules, kw_nests *nests) {
    for (size_t first = 0; first + 1 < nests->count;) {
        if (!forward(arena, (padding){rules}, nests, first)) {
            first++;
            continue;
        }
        nests->count -= 2;
        memmove(&nests->items[first], &nests->items[first + 2],
                (nests->count - first) * sizeof(kw_nest *));
    }
}
