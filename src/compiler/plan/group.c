/* Gathering nests into the groups that become a GPU's kernels. */
#include "compiler/plan/gpu.h"

#include "compiler/graph/dependence.h"
#include "compiler/ir/map.h"
#include "compiler/plan/band.h"

enum { MOST_VIEWS = 14 }; /* the software device binds 16 buffers, and a kernel may need 2 more */

static void add_phases(kw_group *group, kw_nest *nest) {
    int own = 0;
    while (own < nest->output_count && !nest->outputs[own].epilogue)
        own++;
    group->phases[group->phase_count++] =
        (kw_group_phase){nest, nest->outputs, own, (kw_nest_dims(nest) & group->columns) != 0};
    if (own < nest->output_count)
        group->phases[group->phase_count++] =
            (kw_group_phase){nest, nest->outputs + own, nest->output_count - own};
}

/* Names the nest's dimensions after the group's. False unless all have such a name, and the two
 * meet only pointwise. */
static bool align(const kw_group *group, const kw_nest *nest, int *renamed) {
    int counterparts[KW_MAX_DIMS];
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        counterparts[dim] = renamed[dim] = KW_NONE;
    kw_dims dims = group->rows | group->columns, taken = 0;
    bool aligned = true;
    for (int i = 0; i < group->phase_count; i++)
        aligned &= kw_align_nests(group->phases[i].nest, dims, nest, counterparts).pointwise;
    KW_EACH_DIM (dim, dims)
        if (counterparts[dim] != KW_NONE)
            taken |= KW_DIM(renamed[counterparts[dim]] = dim);
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        if (renamed[dim] == KW_NONE) {
            aligned &= kw_is(nest->extents[dim], 1);
            renamed[dim] = __builtin_ctz(~taken);
            taken |= KW_DIM(renamed[dim]);
        }
    return aligned;
}

static size_t count_views(const kw_group *group) {
    kw_map seen = {0};
    size_t count = 0;
    for (int i = 0; i < group->phase_count; i++)
        KW_EACH_ACCESS (access, group->phases[i].nest)
            count += kw_map_add(&seen, (*access)->view);
    kw_map_destroy(&seen);
    return count;
}

static kw_nest *rename_nest(kw_arena *arena, const kw_nest *nest, const int *renamed) {
    kw_nest *copy = kw_arena_alloc(arena, 1, sizeof *copy);
    copy->location = nest->location;
    copy->argmax = nest->argmax;
    copy->argmax.dim = renamed[nest->argmax.dim];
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
        if (node.table)
            node.table = kw_access_rename(arena, node.table, renamed);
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

static bool join(kw_arena *arena, kw_group *group, const kw_nest *original, bool rows_only) {
    int renamed[KW_MAX_DIMS];
    /* Values along the columns may be computed again, so their inputs must still be there. */
    if (group->phase_count + 2 > KW_MAX_PHASES || overwrites_inputs(group, false) ||
        overwrites_inputs(group, true) || !align(group, original, renamed))
        return false;
    kw_nest *nest = rename_nest(arena, original, renamed);
    kw_dims dims = kw_nest_dims(nest);
    if (!(dims == group->rows || (dims == (group->rows | group->columns) && !rows_only)) ||
        (nest->reductions && nest->reductions != group->columns))
        return false;

    /* All of a row's threads load what it has no columns of, and one of them stores it. */
    kw_group longer = *group;
    add_phases(&longer, nest);
    if (overwrites_inputs(&longer, true) || count_views(&longer) > MOST_VIEWS)
        return false;
    *group = longer;
    return true;
}

static bool is_needed_after(const kw_group *group, int phase, const kw_memref_view *view,
                            const kw_nests *nests, size_t next) {
    for (const kw_group_phase *later = group->phases + phase + 1;
         later < group->phases + group->phase_count; later++)
        for (int i = 0; i < later->output_count; i++)
            if (later->outputs[i].access->view == view)
                return false;
    bool needed = !view->temporary;
    for (; next < nests->count; next++)
        needed |= kw_nest_reads(nests->items[next], view);
    return needed;
}

static void collapse(kw_builder *b, kw_group *group, int outer, int inner) {
    kw_dims pair = KW_DIM(outer) | KW_DIM(inner);
    if ((group->rows & pair) != pair && (group->columns & pair) != pair)
        return;
    const kw_group_phase *end = group->phases + group->phase_count;
    for (const kw_group_phase *phase = group->phases; phase < end; phase++)
        if ((kw_nest_dims(phase->nest) & pair) && !kw_can_collapse(phase->nest, outer, inner))
            return;
    kw_index extent = kw_multiply(b, group->first->extents[outer], group->first->extents[inner]);
    for (const kw_group_phase *phase = group->phases; phase < end; phase++) {
        if (!(kw_nest_dims(phase->nest) & pair))
            continue;
        phase->nest->extents[inner] = extent;
        phase->nest->extents[outer] = kw_known(1);
    }
    group->rows &= ~KW_DIM(outer);
    group->columns &= ~KW_DIM(outer);
}

kw_group kw_gather_group(const kw_nest_run *run, kw_builder *b, size_t *next, bool extend,
                         bool rows_only) {
    kw_arena *arena = &run->unit->arena;
    const kw_nests *nests = run->nests;
    kw_nest *first = nests->items[(*next)++];
    kw_group group = {first, kw_nest_dims(first) & ~first->reductions, first->reductions};
    add_phases(&group, first);
    while (extend && *next < nests->count && join(arena, &group, nests->items[*next], rows_only))
        ++*next;
    for (int i = 0; i < group.phase_count; i++) {
        kw_group_phase *phase = &group.phases[i];
        for (int j = 0; j < phase->output_count; j++)
            phase->stored[j] =
                is_needed_after(&group, i, phase->outputs[j].access->view, nests, *next);
    }
    KW_EACH_DIM (outer, KW_ALL_DIMS)
        KW_EACH_DIM (inner, KW_ALL_DIMS & ~KW_DIM(outer))
            collapse(b, &group, outer, inner);
    return group;
}

bool kw_moves_quads(const kw_group *group, const kw_flat_dims *line, const kw_access *access) {
    const kw_memref_view *view = access->view;
    if (!line->count || !view->rank || mlirTypeIsAIndex(view->element) ||
        kw_bits_of(view->element) == 1)
        return false;
    int along = line->dims[line->count - 1], last = view->rank - 1;
    bool suits = view->axes[last].position == kw_rank_of(view->memref) - 1 &&
                 view->axes[last].stride == 1 && access->subscripts[last].steps[along] == 1;
    for (int axis = 0; axis <= last; axis++) {
        const kw_subscript *subscript = &access->subscripts[axis];
        int64_t stride = view->axes[axis].stride;
        suits &=
            (axis == last || !subscript->steps[along]) && stride * subscript->offset % KW_QUAD == 0;
        KW_EACH_DIM (dim, (group->rows | group->columns) & ~KW_DIM(along))
            suits &= stride * subscript->steps[dim] % KW_QUAD == 0;
    }
    return suits;
}
