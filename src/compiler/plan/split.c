/* How several threads share one long reduction. */
#include "compiler/plan/cpu.h"

enum {
    PARTS = 32,
    FEW_RESULTS = 255,     /* more than this give the threads enough to share */
    LONG_ENOUGH = 1 << 17, /* points */
    PART_GRAIN = 64,
    PART_POINTS = LONG_ENOUGH / PARTS,
};

static bool gains_from_parts(const kw_machine *machine, const kw_nest *nest) {
    kw_dims dims = kw_nest_dims(nest);
    if (!nest->reductions || dims == KW_ALL_DIMS || kw_has_epilogue(nest) ||
        kw_is_gemm(nest, machine->narrow_bytes))
        return false;
    for (int i = 0; i < nest->output_count; i++)
        if (nest->outputs[i].start != KW_NONE && !nest->outputs[i].combiner)
            return false;

    /* Rows that are apart in memory need not be many to go round. */
    bool dynamic = !kw_nest_is_static(nest, nest->reductions), side_by_side = true;
    KW_EACH (node, &nest->nodes)
        if (node->access && node->dims == dims && kw_access_last_dim(node->access) != KW_NONE)
            side_by_side &= !(nest->reductions & KW_DIM(kw_access_last_dim(node->access)));
    return kw_nest_volume(nest, ~nest->reductions) <= (side_by_side ? FEW_RESULTS : 7) &&
           (dynamic || kw_nest_volume(nest, dims) >= LONG_ENOUGH);
}

/* A new buffer like the result's, with a first axis along which `part` runs. */
static const kw_access *partial_results(kw_arena *arena, kw_builder *b, const kw_nest *nest,
                                        const kw_access *result, int part) {
    int order[KW_MAX_DIMS] = {part}, rank = result->view->rank;
    for (int axis = 0; axis < rank; axis++)
        order[axis + 1] = result->subscripts[axis].whole;
    return kw_nest_allocate(arena, b, nest, result->view->element, order, rank + 1);
}

static int copy_start(const kw_nest *from, kw_nest *to, int number) {
    kw_node node = from->nodes.items[number];
    for (int i = 0; i < node.operand_count; i++)
        node.operands[i] = copy_start(from, to, node.operands[i]);
    return kw_nest_add(to, node);
}

/* A dynamic reduction that turns out to be short has fewer. */
static kw_index count_parts(kw_builder *b, const kw_nest *nest) {
    kw_index points = kw_known(1);
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        points = kw_multiply(b, points, kw_as_i64(b, nest->extents[dim]));
    kw_index parts = kw_divide(b, points, kw_known(PART_POINTS));
    parts = kw_max(b, kw_min(b, parts, kw_known(PARTS)), kw_known(1));
    return kw_is_known(parts) ? parts : (kw_index){.value = kw_as_index(b, parts)};
}

/* Makes `nest` give partial results, and returns the nest that joins them. */
static kw_nest *split(kw_arena *arena, kw_builder *b, kw_nest *nest) {
    int part = __builtin_ctz(~kw_nest_dims(nest));
    nest->extents[part] = count_parts(b, nest);
    nest->parts = KW_DIM(part);
    kw_nest *join = kw_arena_alloc(arena, 1, sizeof *join);
    *join = (kw_nest){nest->location, .reductions = nest->parts};
    KW_EACH_DIM (dim, KW_ALL_DIMS)
        join->extents[dim] = nest->reductions & KW_DIM(dim) ? kw_known(1) : nest->extents[dim];

    for (int i = 0; i < nest->output_count && nest->outputs[i].start != KW_NONE; i++) {
        kw_output *output = &nest->outputs[i];
        const kw_access *partial = partial_results(arena, b, nest, output->access, part);
        kw_node step = nest->nodes.items[output->value];
        step.operands[0] = kw_nest_add(join, (kw_node){KW_NODE_RUNNING, step.type, .which = i});
        step.operands[1] = kw_nest_add_load(join, partial);
        int start = copy_start(nest, join, output->start);
        join->outputs[join->output_count++] =
            (kw_output){output->access, kw_nest_add(join, step), start};

        const kw_combiner *combiner = nest->outputs[i].combiner;
        output->access = partial;
        if (!combiner->idempotent)
            output->start =
                kw_nest_add(nest, (kw_node){KW_NODE_CONSTANT, step.type,
                                            .constant = kw_identity(combiner, step.type)});
    }
    kw_nest_prune(nest);
    return join;
}

kw_nest *kw_split_reduction(kw_arena *arena, const kw_machine *machine, kw_builder *b,
                            kw_nest *nest) {
    bool has_room = nest->nodes.count + KW_MAX_OUTPUTS <= KW_MAX_NODES;
    return has_room && gains_from_parts(machine, nest) ? split(arena, b, nest) : NULL;
}

kw_split kw_plan_split(const kw_nest *nest) {
    int longest = KW_NONE;
    KW_EACH_DIM (dim, nest->reductions)
        if (longest == KW_NONE ||
            kw_estimate_of(nest->extents[dim]) > kw_estimate_of(nest->extents[longest]))
            longest = dim;
    int64_t grain = 1;
    KW_EACH (node, &nest->nodes)
        if (node->access && kw_access_stride(node->access, longest, NULL) == 1)
            grain = PART_GRAIN;
    return (kw_split){longest, grain};
}

void kw_narrow_to_part(kw_builder *b, const kw_nest *nest, kw_split split, kw_loop_range *ranges) {
    int part = __builtin_ctz(nest->parts);
    kw_index all = ranges[split.dim].count;
    kw_index size = kw_align_up(b, kw_divide_up(b, all, nest->extents[part]), split.grain);
    kw_index start = kw_min(b, kw_multiply(b, ranges[part].start, size), all);
    ranges[split.dim] = (kw_loop_range){start, kw_min(b, size, kw_subtract(b, all, start)),
                                        split.grain, kw_estimate_of(size)};
}
