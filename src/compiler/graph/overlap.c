/* Arrays that may overlap, though nothing in the source says so: two arguments, or two windows on
 * one buffer. Scheduled code assumes that they do not, and so must test that as it runs. */
#include "compiler/graph/dependence.h"
#include "compiler/ir/flow.h"

typedef struct footprint {
    const kw_access *access; /* the first to its view */
    bool written, one_way;   /* `one_way`: all accesses to the view are alike */
    bool measured;
    kw_layout layout;
    kw_index low, high; /* addresses: the first in use, and the one after the last */
} footprint;

typedef KW_VEC(footprint) footprints;

static void note(footprints *all, const kw_access *access, bool written) {
    KW_EACH (known, all)
        if (known->access->view == access->view) {
            known->written |= written;
            known->one_way &= kw_access_equal(known->access, access);
            return;
        }
    kw_vec_push(all, (footprint){access, written, true});
}

static void measure(kw_builder *b, footprint *f) {
    const kw_memref_view *view = f->access->view;
    if (f->measured)
        return;
    f->measured = true;
    f->layout = kw_view_layout(b, view, view->memref);
    kw_index bytes = kw_known(kw_bytes_of(view->element)), zero = kw_known(0);
    f->low = f->layout.address;
    f->high = kw_add(b, f->low, bytes);
    for (int i = 0; i < view->rank; i++) {
        kw_index size = kw_as_i64(b, view->axes[i].size);
        kw_index reach = kw_multiply(b, kw_subtract(b, size, kw_known(1)),
                                     kw_multiply(b, f->layout.strides[i], bytes));
        f->low = kw_add(b, f->low, kw_min(b, reach, zero));
        f->high = kw_add(b, f->high, kw_max(b, reach, zero));
    }
}

/* Whether each point of an elementwise nest writes just the element that it has read. */
static kw_predicate in_place(kw_builder *b, const footprint *x, const footprint *y) {
    kw_access other = *y->access;
    other.view = x->access->view;
    if (!x->one_way || !y->one_way || x->written == y->written ||
        other.view->rank != y->access->view->rank ||
        kw_bytes_of(other.view->element) != kw_bytes_of(y->access->view->element) ||
        !kw_access_equal(x->access, &other))
        return kw_known(0);
    kw_predicate same = kw_equal(b, x->layout.address, y->layout.address);
    for (int i = 0; i < other.view->rank; i++)
        same = kw_both(b, same, kw_equal(b, x->layout.strides[i], y->layout.strides[i]));
    return same;
}

/* Appends what a loop or a branch may hand on as `value`. False if it is no such value. Carried
 * values come last in every list, so their places are counted from the end. */
static bool find_senders(MlirValue value, kw_value_list *senders) {
    MlirOperation owner = kw_owner(value);
    if (!kw_op_is(owner, "scf.for scf.while scf.if scf.index_switch"))
        return false;
    bool is_result = kw_definer(value).ptr, is_while = kw_op_is(owner, "scf.while");
    MlirBlock block = is_result ? (MlirBlock){0} : mlirBlockArgumentGetOwner(value);
    intptr_t from_end =
        is_result ? mlirOperationGetNumResults(owner) - mlirOpResultGetResultNumber(value)
                  : mlirBlockGetNumArguments(block) - mlirBlockArgumentGetArgNumber(value);
    bool is_tested = is_while && block.ptr == kw_body(owner).ptr;
    if (is_tested || kw_op_is(owner, "scf.for"))
        kw_vec_push(senders, kw_operand(owner, mlirOperationGetNumOperands(owner) - from_end));
    KW_EACH_BLOCK (each, owner) {
        MlirOperation end = mlirBlockGetTerminator(each);
        if (!is_while || is_tested == kw_op_is(end, "scf.yield"))
            kw_vec_push(senders, kw_operand(end, mlirOperationGetNumOperands(end) - from_end));
    }
    return true;
}

/* Whether `root` is an allocation that no loop or branch can have handed on as `other`. */
static bool never_becomes(MlirValue root, MlirValue other) {
    bool never = kw_op_is(kw_definer(root), "memref.alloc memref.alloca");
    kw_value_list pending = {0};
    kw_map seen = {0};
    kw_vec_push(&pending, other);
    while (never && pending.count > 0) {
        MlirValue value = kw_look_through(pending.items[--pending.count], KW_VIEW_OPS);
        if (kw_map_add(&seen, value.ptr) && !find_senders(value, &pending))
            never = !kw_may_overlap(root, value);
    }
    kw_vec_destroy(&pending);
    kw_map_destroy(&seen);
    return never;
}

/* Between nests, fusion and bands respect all that share a root. Within one, nothing does. */
static bool needs_test(const kw_nests *nests, const kw_memref_view *x, const kw_memref_view *y) {
    if (x->root.ptr != y->root.ptr)
        return kw_views_may_alias(x, y) && !never_becomes(x->root, y->root) &&
               !never_becomes(y->root, x->root);
    bool together = false;
    KW_EACH (nest, nests) {
        bool has_x = false, has_y = false;
        KW_EACH_ACCESS (access, *nest) {
            has_x |= (*access)->view == x;
            has_y |= (*access)->view == y;
        }
        together |= has_x && has_y && kw_nest_writes(*nest, x);
    }
    return together;
}

kw_predicate kw_build_apart(kw_builder *b, const kw_nests *nests) {
    footprints all = {0};
    KW_EACH (nest, nests) {
        kw_accesses accesses = kw_nest_accesses(*nest);
        for (size_t i = 0; i < accesses.count; i++)
            note(&all, accesses.items[i], (int)i < (*nest)->output_count);
    }
    bool elementwise = nests->count == 1 && !nests->items[0]->reductions;
    kw_predicate apart = kw_known(1);
    KW_EACH (x, &all)
        for (footprint *y = all.items; y < x; y++) {
            if (!(x->written || y->written) || !needs_test(nests, x->access->view, y->access->view))
                continue;
            measure(b, x);
            measure(b, y);
            kw_predicate meet =
                kw_both(b, kw_less(b, x->low, y->high), kw_less(b, y->low, x->high));
            apart = kw_both(
                b, apart,
                kw_either(b, kw_not(b, meet), elementwise ? in_place(b, x, y) : kw_known(0)));
        }
    kw_vec_destroy(&all);
    return apart;
}
