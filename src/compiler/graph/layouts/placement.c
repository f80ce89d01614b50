/* A part of a concatenation that has other readers too, such as a skip connection, is a temporary
 * and then a copy. It can live in its place from the start, and be read from there. So can the
 * middle of a padded array. Fusion may have made the copy a second output of the same value. */
#include "compiler/graph/fuse.h"

static int64_t entry_of(MlirOperation subview, const char *list, intptr_t axis) {
    return mlirDenseI64ArrayGetElement(kw_attribute(subview, list), axis);
}

/* Whether one ends before the other begins, along some axis of the array that both are cut from. */
static bool are_disjoint(const kw_memref_view *x, const kw_memref_view *y) {
    MlirOperation pair[] = {kw_definer(x->memref), kw_definer(y->memref)};
    if (!kw_op_is(pair[0], "memref.subview") || !kw_op_is(pair[1], "memref.subview") ||
        kw_operand(pair[0], 0).ptr != kw_operand(pair[1], 0).ptr)
        return false;
    for (intptr_t axis = 0; axis < kw_rank_of(kw_operand(pair[0], 0)); axis++)
        for (int i = 0; i < 2; i++) {
            int64_t first = entry_of(pair[i], "static_offsets", axis),
                    size = entry_of(pair[i], "static_sizes", axis),
                    next = entry_of(pair[!i], "static_offsets", axis);
            if (first >= 0 && size >= 0 && next >= first && next - first >= size &&
                entry_of(pair[0], "static_strides", axis) == 1 &&
                entry_of(pair[1], "static_strides", axis) == 1)
                return true;
        }
    return false;
}

static bool has_long_rows(const kw_memref_view *view) {
    const kw_axis *last = view->rank ? &view->axes[view->rank - 1] : NULL;
    return last && last->stride == 1 &&
           kw_estimate_of(last->size) * kw_bytes_of(view->element) >= KW_LINE;
}

/* While the temporary is in use, only the copy may write either, and none may read the place
 * before that. */
static bool can_share(const kw_nests *nests, size_t copy, const kw_memref_view *temporary,
                      const kw_memref_view *place) {
    size_t first = copy, last = copy;
    for (size_t i = 0; i < nests->count; i++) {
        bool writes = kw_nest_writes(nests->items[i], temporary);
        if (writes && i > copy)
            return false;
        if (writes || kw_nest_reads(nests->items[i], temporary)) {
            first = KW_MIN(first, i);
            last = KW_MAX(last, i);
        }
    }
    for (size_t i = first; i <= last; i++) {
        const kw_nest *nest = nests->items[i];
        kw_accesses accesses = kw_nest_accesses(nest);
        size_t count = i < copy ? accesses.count : i > copy ? (size_t)nest->output_count : 0;
        for (size_t j = 0; j < count; j++)
            if (accesses.items[j]->view->root.ptr == place->root.ptr &&
                !are_disjoint(accesses.items[j]->view, place))
                return false;
    }
    return true;
}

static void move(kw_arena *arena, const kw_access **access, const kw_memref_view *from,
                 const kw_memref_view *to) {
    if (!*access || (*access)->view != from)
        return;
    kw_access *moved = kw_arena_copy(arena, *access, 1, sizeof *moved);
    moved->view = to;
    *access = moved;
}

static bool place(kw_arena *arena, const kw_nests *nests, size_t copy, const kw_memref_view *from,
                  const kw_memref_view *to) {
    if (!from->temporary || !kw_op_is(kw_definer(to->memref), "memref.subview") ||
        !kw_op_is(kw_definer(to->root), "memref.alloc") || !has_long_rows(to) ||
        !can_share(nests, copy, from, to))
        return false;
    KW_EACH (nest, nests) {
        for (int i = 0; i < (*nest)->output_count; i++)
            move(arena, &(*nest)->outputs[i].access, from, to);
        KW_EACH (node, &(*nest)->nodes)
            move(arena, node->table ? &node->table : &node->access, from, to);
    }
    return true;
}

/* Whether the two outputs end equal, and the nest has no other use for the first. */
static bool are_twins(const kw_nest *nest, const kw_output *x, const kw_output *y) {
    kw_access moved = *x->access;
    moved.view = y->access->view;
    bool twins = x != y && x->value == y->value && x->start == KW_NONE && y->start == KW_NONE &&
                 x->access->view->rank == moved.view->rank && kw_access_equal(&moved, y->access) &&
                 !kw_nest_reads(nest, x->access->view);
    for (int i = 0; i < nest->output_count; i++) {
        const kw_output *other = &nest->outputs[i];
        const void *root = other->access->view->root.ptr;
        bool holds_sums = i == 0 && y->epilogue && kw_access_equal(other->access, y->access);
        twins &= (other == x || root != x->access->view->root.ptr) &&
                 (other == y || holds_sums || root != moved.view->root.ptr);
    }
    return twins;
}

static void merge_twins(kw_arena *arena, const kw_nests *nests, size_t position) {
    kw_nest *nest = nests->items[position];
    kw_output *end = nest->outputs + nest->output_count;
    kw_nests rest = {nests->items + position, nests->count - position};
    for (kw_output *x = nest->outputs; x < end; x++)
        for (const kw_output *y = nest->outputs; y < end; y++)
            if (are_twins(nest, x, y) && place(arena, &rest, 0, x->access->view, y->access->view)) {
                memmove(x, x + 1, (end - x - 1) * sizeof *x);
                nest->output_count--;
                KW_EACH (node, &nest->nodes)
                    node->which -= node->kind == KW_NODE_RUNNING && node->which > x - nest->outputs;
                kw_match(nest);
                return;
            }
}

void kw_place_parts(kw_arena *arena, kw_nests *nests) {
    for (size_t copy = 0; copy < nests->count;) {
        const kw_access *source = kw_copied_by(nests->items[copy]);
        if (!source ||
            !place(arena, nests, copy, source->view, nests->items[copy]->outputs[0].access->view)) {
            merge_twins(arena, nests, copy);
            copy++;
            continue;
        }
        nests->count--;
        memmove(&nests->items[copy], &nests->items[copy + 1],
                (nests->count - copy) * sizeof(kw_nest *));
    }
}
