#include "compiler/spirv/group.h"

enum { MOST_VIEWS = 14 }; /* the software device binds 16 buffers, and a kernel may need 2 more */

static void add_phases(kw_group *group, const kw_nest *nest) {
    int own = 0;
    while (own < nest->output_count && !nest->outputs[own].epilogue)
        own++;
    group->phases[group->phase_count++] =
        (kw_phase){nest, nest->outputs, own, (kw_nest_dims(nest) & group->columns) != 0};
    if (own < nest->output_count)
        group->phases[group->phase_count++] =
            (kw_phase){nest, nest->outputs + own, nest->output_count - own};
}

typedef KW_VEC(const kw_access *) access_list;

/* The accesses of all the phases' nests, with repeats. */
static access_list accesses_of(const kw_group *group) {
    access_list all = {0};
    for (int i = 0; i < group->phase_count; i++) {
        kw_accesses own = kw_nest_accesses(group->phases[i].nest);
        KW_EACH (access, &own)
            kw_vec_push(&all, *access);
    }
    return all;
}

static bool group_does(const kw_group *group, bool (*does)(const kw_nest *, const kw_memref_view *),
                       const kw_memref_view *view) {
    for (int i = 0; i < group->phase_count; i++)
        if (does(group->phases[i].nest, view))
            return true;
    return false;
}

/* Names the nest's dimensions after those that run through the same axes in the group. */
static bool match_dims(const kw_group *group, const kw_nest *nest, int *renamed) {
    kw_dims matched = 0, taken = 0;
    access_list olds = accesses_of(group);
    kw_accesses news = kw_nest_accesses(nest);
    KW_EACH (old, &olds)
        KW_EACH (new, &news)
            for (int axis = 0; (*old)->view == (*new)->view && axis < (*old)->view->rank; axis++) {
                int from = (*new)->subscripts[axis].whole, to = (*old)->subscripts[axis].whole;
                if (from == KW_NONE || to == KW_NONE || (matched & KW_DIM(from)) ||
                    (taken & KW_DIM(to)))
                    continue;
                renamed[from] = to;
                matched |= KW_DIM(from);
                taken |= KW_DIM(to);
            }
    kw_vec_destroy(&olds);
    bool complete = matched == kw_nest_dims(nest);
    KW_EACH_DIM (dim, KW_ALL_DIMS & ~matched) {
        renamed[dim] = __builtin_ctz(~taken);
        taken |= KW_DIM(renamed[dim]);
    }
    return complete;
}

static kw_nest *rename_nest(kw_arena *arena, const kw_nest *nest, const int *renamed) {
    kw_nest *copy = kw_arena_alloc(arena, 1, sizeof *copy);
    copy->location = nest->location;
    KW_EACH_DIM (dim, KW_ALL_DIMS) {
        copy->extents[renamed[dim]] = nest->extents[dim];
        copy->reductions |= nest->reductions & KW_DIM(dim) ? KW_DIM(renamed[dim]) : 0;
    }
    KW_EACH (original, &nest->nodes) {
        kw_node node = *original;
        if (node.kind == KW_NODE_INDEX)
            node.which = renamed[node.which];
        if (node.access)
            node.access = kw_access_rename(arena, node.access, renamed);
        node.dims = 0;
        KW_EACH_DIM (dim, original->dims)
            node.dims |= KW_DIM(renamed[dim]);
        kw_vec_push(&copy->nodes, node);
    }
    for (int i = 0; i < nest->output_count; i++) {
        copy->outputs[copy->output_count++] = nest->outputs[i];
        copy->outputs[i].access = kw_access_rename(arena, nest->outputs[i].access, renamed);
    }
    return copy;
}

/* Whether every array that either side writes is met by both at the same elements. */
static bool meets_pointwise(const kw_group *group, const kw_nest *nest) {
    access_list olds = accesses_of(group);
    kw_accesses news = kw_nest_accesses(nest);
    bool pointwise = true;
    KW_EACH (old, &olds)
        KW_EACH (new, &news)
            if ((*old)->view->root.ptr == (*new)->view->root.ptr &&
                (group_does(group, kw_nest_writes, (*old)->view) ||
                 kw_nest_writes(nest, (*new)->view)))
                pointwise &= kw_access_equal(*old, *new);
    KW_EACH (new, &news)
        kw_vec_push(&olds, *new);
    size_t views = 0;
    KW_EACH (access, &olds) {
        const kw_access **first = olds.items;
        while ((*first)->view != (*access)->view)
            first++;
        views += first == access;
    }
    kw_vec_destroy(&olds);
    return pointwise && views <= MOST_VIEWS;
}

/* Whether the group's last nest writes over an array that the group loads. With `of_rows`, only
 * one that has no columns counts, and that it does not load just to start a reduction. */
static bool overwrites_inputs(const kw_group *group, bool of_rows) {
    const kw_nest *nest = group->phases[group->phase_count - 1].nest;
    for (int i = 0; i < nest->output_count; i++) {
        const kw_access *access = nest->outputs[i].access;
        if (of_rows == ((kw_access_dims(access) & group->columns) != 0))
            continue;
        for (int j = 0; j < group->phase_count; j++) {
            const kw_nest *earlier = group->phases[j].nest;
            bool starts = earlier == nest && nest->outputs[i].start != KW_NONE;
            if (!starts && kw_nest_reads(earlier, access->view))
                return true;
            if (kw_nest_writes(earlier, access->view))
                break;
        }
    }
    return false;
}

static bool join(kw_arena *arena, kw_group *group, const kw_nest *original) {
    int renamed[KW_MAX_DIMS];
    /* Values along the columns may be computed again, so their inputs must still be there. */
    if (group->phase_count + 2 > KW_MAX_PHASES || overwrites_inputs(group, false) ||
        !match_dims(group, original, renamed))
        return false;
    const kw_nest *nest = rename_nest(arena, original, renamed);
    kw_dims dims = kw_nest_dims(nest);
    bool sweeps = dims == (group->rows | group->columns);
    if (!(dims == group->rows || (sweeps && !kw_needs_splitting(group->first))) ||
        (nest->reductions && nest->reductions != group->columns) || !meets_pointwise(group, nest))
        return false;

    /* All of a row's threads load what it has no columns of, and one of them stores it. */
    kw_group longer = *group;
    add_phases(&longer, nest);
    if (overwrites_inputs(&longer, true))
        return false;
    *group = longer;
    return true;
}

static bool is_needed_after(const kw_group *group, int phase, const kw_memref_view *view,
                            const kw_nests *nests, size_t next) {
    for (const kw_phase *later = group->phases + phase + 1;
         later < group->phases + group->phase_count; later++)
        for (int i = 0; i < later->output_count; i++)
            if (later->outputs[i].access->view == view)
                return false;
    bool needed = !view->temporary;
    for (; next < nests->count; next++)
        needed |= kw_nest_reads(nests->items[next], view);
    return needed;
}

kw_group kw_gather_group(kw_arena *arena, const kw_nests *nests, size_t *next, bool extend) {
    const kw_nest *first = nests->items[(*next)++];
    kw_group group = {first, kw_nest_dims(first) & ~first->reductions, first->reductions};
    add_phases(&group, first);
    while (extend && *next < nests->count && join(arena, &group, nests->items[*next]))
        ++*next;
    for (int i = 0; i < group.phase_count; i++) {
        kw_phase *phase = &group.phases[i];
        for (int j = 0; j < phase->output_count; j++)
            phase->stored[j] =
                is_needed_after(&group, i, phase->outputs[j].access->view, nests, *next);
    }
    return group;
}
