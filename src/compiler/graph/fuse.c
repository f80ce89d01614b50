/* Fusion. Each of its three steps clones one nest's graph into another's, in place of a load.
 *
 * - A nest that only moves values (a fill, broadcast, transpose or conversion) is forwarded to all
 *   its readers, since doing it again costs no more than reading its result.
 * - Any other elementwise nest sinks into its first reader, if that reads each element once. Its
 *   store goes with it, and is dropped if there is no other reader.
 * - An elementwise nest on the result of a contraction or a window becomes its epilogue. */
#include "compiler/graph/fuse.h"

#include "compiler/graph/dependence.h"

typedef struct fusion {
    kw_arena *arena;
    int narrow_bytes;
    kw_nest **nests; /* one with no outputs has been merged away */
    size_t count;
} fusion;

/* The copying of nodes from one nest to another, whose dimensions have other numbers. */
typedef struct cloner {
    kw_arena *arena;
    const kw_nest *from;
    kw_nest *to;
    int renamed[KW_MAX_DIMS];
    int copies[KW_MAX_NODES]; /* each node's number in `to`, plus 1; 0 until it is there */
} cloner;

static cloner start_cloning(const fusion *f, const kw_nest *from, kw_nest *to) {
    cloner g = {f->arena, from, to};
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        g.renamed[dim] = dim;
    return g;
}

static int copy_node(cloner *g, int number) {
    if (number == KW_NONE)
        return KW_NONE;
    if (!g->copies[number]) {
        kw_node node = g->from->nodes.items[number];
        for (int i = 0; i < node.operand_count; i++)
            node.operands[i] = copy_node(g, node.operands[i]);
        if (node.kind == KW_NODE_INDEX)
            node.which = g->renamed[node.which];
        if (node.access)
            node.access = kw_access_rename(g->arena, node.access, g->renamed);
        if (node.table)
            node.table = kw_access_rename(g->arena, node.table, g->renamed);
        g->copies[number] = kw_nest_add(g->to, node) + 1;
    }
    return g->copies[number] - 1;
}

static kw_output copy_output(cloner *g, kw_output output) {
    output.access = kw_access_rename(g->arena, output.access, g->renamed);
    output.value = copy_node(g, output.value);
    output.start = copy_node(g, output.start);
    return output;
}

/* Finds what each dimension of `known` is called in `other`, an access to the same view. False
 * unless `other` too runs through each axis with a dimension of its own. */
static bool match_dims(const kw_access *known, const kw_access *other, int *renamed) {
    if (known->view != other->view)
        return false;
    for (int axis = 0; axis < known->view->rank; axis++) {
        int from = known->subscripts[axis].whole, to = other->subscripts[axis].whole;
        if (from == KW_NONE || to == KW_NONE)
            return false;
        renamed[from] = to;
    }
    return __builtin_popcount(kw_access_dims(other)) == other->view->rank;
}

static bool has_room(const kw_nest *x, const kw_nest *y) {
    return x->nodes.count + y->nodes.count <= KW_MAX_NODES &&
           x->output_count + y->output_count <= KW_MAX_OUTPUTS;
}

static bool touches(const kw_nest *nest, const kw_memref_view *view) {
    return kw_nest_reads(nest, view) || kw_nest_writes(nest, view);
}

/* The first later nest that this one cannot be moved past, or NULL. */
static kw_nest *first_dependent(const fusion *f, size_t position) {
    const kw_nest *nest = f->nests[position];
    for (size_t later = position + 1; later < f->count; later++) {
        bool depends = kw_overwrites_inputs(f->nests[later], nest);
        for (int i = 0; i < nest->output_count; i++)
            depends |= touches(f->nests[later], nest->outputs[i].access->view);
        if (depends)
            return f->nests[later];
    }
    return NULL;
}

static const kw_output *output_to(const kw_nest *nest, const kw_memref_view *view) {
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].access->view == view)
            return &nest->outputs[i];
    return NULL;
}

/* Whether what `view` holds after the nest at `position` is never seen. */
static bool is_dead(const fusion *f, size_t position, const kw_memref_view *view) {
    for (size_t later = position + 1; later < f->count; later++) {
        if (kw_nest_reads(f->nests[later], view))
            return false;
        if (output_to(f->nests[later], view))
            return true;
    }
    return view->temporary;
}

/* A reduction that nothing reads must stay if another goes by it, as an argmax does by its maximum,
 * and also to lead the outputs that are left. */
static bool is_needed_within(const kw_nest *nest, int output) {
    bool needed[KW_MAX_NODES] = {0};
    for (int i = 0; i < nest->output_count; i++)
        if (i != output)
            kw_nest_mark(nest, nest->outputs[i].value, needed);
    KW_EACH (node, &nest->nodes)
        if (node->kind == KW_NODE_RUNNING && node->which == output &&
            needed[node - nest->nodes.items])
            return true;
    return nest->reductions && output == 0 && nest->output_count > 1 &&
           nest->outputs[1].start == KW_NONE;
}

static void drop_dead_stores(const fusion *f, size_t position) {
    kw_nest *nest = f->nests[position];
    for (int i = nest->output_count - 1; i >= 0; i--) {
        if (!is_dead(f, position, nest->outputs[i].access->view) || is_needed_within(nest, i))
            continue;
        nest->output_count--;
        memmove(&nest->outputs[i], &nest->outputs[i + 1],
                (nest->output_count - i) * sizeof(kw_output));
        kw_nest_prune(nest);
        KW_EACH (node, &nest->nodes)
            node->which -= node->kind == KW_NODE_RUNNING && node->which > i;
    }
    kw_nest_prune(nest);
    kw_match(nest);
}

/* Rebuilds `reader` with its nodes after those that `own` has already been given. */
static void append_reader(cloner *own, kw_nest *reader) {
    for (int i = 0; i < reader->output_count; i++)
        own->to->outputs[i] = copy_output(own, reader->outputs[i]);
    kw_vec_destroy(&reader->nodes);
    *reader = *own->to;
    kw_match(reader);
}

static kw_nest without_nodes(const kw_nest *nest) {
    kw_nest copy = *nest;
    copy.nodes = (__typeof__(copy.nodes)){0};
    return copy;
}

static bool only_moves(const kw_nest *nest) {
    KW_EACH (node, &nest->nodes)
        if ((node->op.ptr || node->table) &&
            !kw_op_is(node->op, "arith.extf arith.extsi arith.extui arith.sitofp arith.uitofp"))
            return false;
    return nest->output_count == 1 && !kw_overwrites_inputs(nest, nest);
}

/* Whether a reduction's vectors could lie along `dim` in everything that it loads but `load`. */
static bool can_vectorize_along(const kw_nest *reader, const kw_node *load, int dim) {
    bool suits =
        reader->reductions && (reader->outputs[0].combiner || !(reader->reductions & KW_DIM(dim)));
    KW_EACH (node, &reader->nodes)
        if (node != load && (node->access || node->padded_axes) && (node->dims & KW_DIM(dim)))
            suits &= kw_access_last_dim(kw_node_source(node)) == dim;
    return suits;
}

/* A transposition is slow enough to be done only once, or where packing absorbs it, or where the
 * reader can be transposed with it. */
static bool repeats_transposition(const fusion *f, const cloner *g, const kw_nest *reader,
                                  const kw_node *load) {
    int last = kw_access_last_dim(g->from->outputs[0].access);
    KW_EACH (node, &g->from->nodes) {
        int own = node->access ? kw_access_last_dim(node->access) : last;
        if (last == KW_NONE || !(node->dims & KW_DIM(last)) || own == last)
            continue;
        return (load->dims != kw_nest_dims(reader) || reader->reductions) &&
               !kw_is_gemm(reader, f->narrow_bytes) &&
               !(own != KW_NONE && can_vectorize_along(reader, load, g->renamed[own]));
    }
    return false;
}

static void forward_into(const fusion *f, const kw_nest *producer, kw_nest *reader) {
    const kw_output *moved = &producer->outputs[0];
    bool uniform = !producer->nodes.items[moved->value].dims;
    kw_nest merged = without_nodes(reader);
    cloner own = start_cloning(f, reader, &merged);
    size_t room = KW_MAX_NODES - reader->nodes.count;
    KW_EACH (node, &reader->nodes) {
        if (!node->access || node->access->view != moved->access->view ||
            producer->nodes.count > room)
            continue;
        cloner source = start_cloning(f, producer, &merged);
        if (uniform || (match_dims(moved->access, node->access, source.renamed) &&
                        !repeats_transposition(f, &source, reader, node))) {
            own.copies[node - reader->nodes.items] = copy_node(&source, moved->value) + 1;
            room -= producer->nodes.count;
        }
    }
    append_reader(&own, reader);
}

static void forward(const fusion *f, size_t position) {
    const kw_nest *producer = f->nests[position];
    const kw_memref_view *view = producer->outputs[0].access->view;
    for (size_t later = position + 1; later < f->count; later++) {
        kw_nest *reader = f->nests[later];
        if (kw_overwrites_inputs(reader, producer))
            return;
        if (kw_nest_reads(reader, view))
            forward_into(f, producer, reader);
        if (kw_nest_writes(reader, view))
            return;
    }
}

/* Whether `first` and `second` meet only element by element, and in which of `second`'s
 * dimensions `first`'s lie. Each must have all of the other's, `first`'s reductions aside. */
static bool meet_pointwise(const fusion *f, const kw_nest *first, const kw_nest *second,
                           int *renamed) {
    bool matched = false;
    for (int i = 0; i < first->output_count; i++)
        KW_EACH (node, &second->nodes)
            matched = matched || (node->access && node->dims == kw_nest_dims(second) &&
                                  match_dims(first->outputs[i].access, node->access, renamed));
    kw_accesses firsts = kw_nest_accesses(first), seconds = kw_nest_accesses(second);
    for (size_t i = 0; matched && i < firsts.count; i++)
        for (size_t j = 0; matched && j < seconds.count; j++) {
            const kw_access *x = firsts.items[i], *y = seconds.items[j];
            bool written = (int)i < first->output_count || (int)j < second->output_count;
            if (written && x->view->root.ptr == y->view->root.ptr)
                matched = !(kw_access_dims(x) & first->reductions) &&
                          kw_access_dims(y) == kw_nest_dims(second) &&
                          kw_access_equal(kw_access_rename(f->arena, x, renamed), y);
        }
    return matched;
}

static void sink(const fusion *f, size_t position) {
    kw_nest *producer = f->nests[position], *reader = first_dependent(f, position);
    if (!reader || !has_room(producer, reader) || kw_is_gemm(reader, f->narrow_bytes))
        return;
    kw_nest merged = without_nodes(reader);
    cloner source = start_cloning(f, producer, &merged), own = start_cloning(f, reader, &merged);
    if (!meet_pointwise(f, producer, reader, source.renamed))
        return;
    for (int i = 0; i < producer->output_count; i++) {
        kw_output output = copy_output(&source, producer->outputs[i]);
        KW_EACH (node, &reader->nodes)
            if (node->access && node->access->view == output.access->view)
                own.copies[node - reader->nodes.items] = output.value + 1;
        if (!output_to(reader, output.access->view))
            merged.outputs[merged.output_count++] = output;
    }
    append_reader(&own, reader);
    producer->output_count = 0;
    kw_vec_destroy(&producer->nodes);
    for (size_t later = position; later < f->count; later++)
        if (f->nests[later] == reader)
            drop_dead_stores(f, later);
}

/* Sums that only the epilogue reads can gather in the array that it then overwrites. */
static void sum_in_place(kw_nest *nest) {
    const kw_access *sums = nest->outputs[0].access;
    for (int i = 1; i < nest->output_count; i++) {
        const kw_access *result = nest->outputs[i].access;
        if (!mlirTypeEqual(result->view->element, sums->view->element) ||
            kw_access_last_dim(result) != kw_access_last_dim(sums) ||
            kw_nest_reads(nest, result->view))
            continue;
        KW_EACH (node, &nest->nodes)
            if (node->access && node->access->view == sums->view)
                node->access = result;
        nest->outputs[0].access = result;
        return;
    }
}

static void attach_epilogue(const fusion *f, size_t position, kw_nest *reader) {
    kw_nest *nest = f->nests[position];
    cloner g = start_cloning(f, reader, nest);
    int renamed[KW_MAX_DIMS] = {0};
    if (reader->reductions || !has_room(nest, reader) || !meet_pointwise(f, nest, reader, renamed))
        return;
    const kw_memref_view *sums = nest->outputs[0].access->view;
    bool starts_afresh = !kw_nest_reads(nest, sums);
    for (int i = 0; i < reader->output_count; i++)
        if (reader->outputs[i].access->view != sums &&
            kw_nest_reads(nest, reader->outputs[i].access->view))
            return;

    KW_EACH_DIM (dim, kw_nest_dims(nest) & ~nest->reductions)
        g.renamed[renamed[dim]] = dim;
    for (int i = 0; i < reader->output_count; i++) {
        nest->outputs[nest->output_count] = copy_output(&g, reader->outputs[i]);
        nest->outputs[nest->output_count++].epilogue = true;
    }
    bool overwritten = output_to(reader, sums);
    kw_vec_destroy(&reader->nodes);
    *reader = *nest;
    *nest = (kw_nest){0};
    while (f->nests[position] != reader)
        position++;
    if (starts_afresh && !overwritten && sums->temporary && is_dead(f, position, sums))
        sum_in_place(reader);
    kw_match(reader);
}

static void drop_empty_nests(kw_nests *nests) {
    size_t kept = 0;
    KW_EACH (nest, nests)
        if ((*nest)->output_count)
            nests->items[kept++] = *nest;
    nests->count = kept;
}

void kw_fuse_elementwise(kw_arena *arena, int narrow_bytes, kw_nests *nests) {
    const fusion f = {arena, narrow_bytes, nests->items, nests->count};

    /* Backwards, so that a value's several readers have become one by the time it is reached. */
    for (size_t position = f.count; position-- > 0;) {
        const kw_nest *nest = f.nests[position];
        if (!nest->reductions && only_moves(nest))
            forward(&f, position);
        drop_dead_stores(&f, position);
        if (nest->output_count && !nest->reductions && !only_moves(nest))
            sink(&f, position);
    }
    drop_empty_nests(nests);
}

void kw_attach_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests) {
    const fusion f = {arena, narrow_bytes, nests->items, nests->count};
    for (size_t position = 0; position < f.count; position++) {
        const kw_nest *nest = nests->items[position];
        if (nest->output_count != 1 || !kw_is_gemm(nest, narrow_bytes))
            continue;
        kw_nest *reader = first_dependent(&f, position);
        if (reader)
            attach_epilogue(&f, position, reader);
    }
    drop_empty_nests(nests);
}

/* Whether no array of a nest is transposed with respect to `result`, which it reads. */
static bool runs_along(const kw_nest *nest, const kw_memref_view *result) {
    int lanes = KW_NONE;
    KW_EACH (node, &nest->nodes)
        if (node->access && node->access->view == result)
            lanes = kw_access_last_dim(node->access);
    KW_EACH_ACCESS (access, nest)
        if (lanes == KW_NONE ||
            ((kw_access_dims(*access) & KW_DIM(lanes)) && kw_access_last_dim(*access) != lanes))
            return false;
    return true;
}

void kw_attach_window_epilogues(kw_arena *arena, int narrow_bytes, kw_nests *nests) {
    const fusion f = {arena, narrow_bytes, nests->items, nests->count};
    for (size_t position = 0; position < f.count; position++) {
        const kw_nest *nest = nests->items[position];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no nest of a run is null */
        if (nest->output_count != 1 || !nest->window.found)
            continue;
        kw_nest *reader = first_dependent(&f, position);
        if (reader && runs_along(reader, nest->outputs[0].access->view))
            attach_epilogue(&f, position, reader);
    }
    drop_empty_nests(nests);
}
