/* Parallel loops, of `scf` and `affine`. Their rounds run in order, and races.c watches them. */
#include "compiler/interpret/accumulator.h"
#include "compiler/interpret/array.h"

typedef struct grid {
    const kwi_instr *in;
    int rank;
    const int64_t *lower, *upper, *steps;
    void (*after_round)(const struct grid *grid, const kwi_instr *end);
    kwi_reduction *reductions; /* for each result; with no step unless it is a plain one */
    kwi_accumulator *accumulators;
} grid;

static void run_rounds(const grid *g) {
    const kwi_instr *in = g->in;
    KWI_INDEX(counts, g->rank);
    for (int i = 0; i < g->rank; i++) {
        if (g->steps[i] <= 0)
            kwi_stop(in, KW_UNDEFINED, "the step of a loop must be positive");
        kwi_int span = (kwi_int)g->upper[i] - g->lower[i];
        counts[i] = span > 0 ? (int64_t)KW_MIN((span - 1) / g->steps[i] + 1, INT64_MAX) : 0;
    }
    kwi_run *run = in->run;
    kwi_parallel_loop loop = {run->parallel, in, run->clock + 1};
    run->parallel = &loop;
    KWI_EACH_INDEX (n, index, g->rank, counts) {
        loop.round_start = ++run->clock;
        for (int i = 0; i < g->rank; i++)
            kwi_set_integer(in, in->regions[0]->arguments[i],
                            g->lower[i] + (kwi_int)index[i] * g->steps[i]);
        size_t height = run->stack.count;
        const kwi_instr *end = kwi_run_region(in->regions[0]);
        g->after_round(g, end);
        kwi_pop_stack(end, height);
    }
    run->parallel = loop.outer;
}

static void run_reducing(const grid *g) {
    run_rounds(g);
    for (size_t i = 0; i < g->in->result_count; i++)
        if (g->reductions[i].step)
            g->in->results[i]->cells[0] = kwi_total(&g->reductions[i], &g->accumulators[i]);
}

/* The one sum or product of its two arguments that a region of `scf.reduce` may be; or NULL. */
static const char *plain_step(const kwi_block *region) {
    const kwi_instr *step = region->instrs;
    bool is_plain = region->count == 2 && kw_op_is(step->op, "arith.addf arith.mulf") &&
                    step->results[0]->type->kind == KWI_SCALAR &&
                    step[1].operands[0] == step->results[0] &&
                    step->operands[0] != step->operands[1];
    for (size_t i = 0; is_plain && i < 2; i++)
        is_plain =
            step->operands[i] == region->arguments[0] || step->operands[i] == region->arguments[1];
    return is_plain ? step->operation->name : NULL;
}

static void reduce_by_regions(const grid *g, const kwi_instr *end) {
    for (size_t i = 0; i < end->operand_count; i++) {
        if (g->reductions[i].step) {
            kwi_accumulate(&g->reductions[i], &g->accumulators[i], end->operands[i]->cells);
            continue;
        }
        kwi_block *region = end->regions[i];
        kwi_move(region->arguments[0], g->in->results[i]);
        kwi_assign(region->arguments[1], end->operands[i]);
        kwi_forward(kwi_run_region(region), 0, 1, &g->in->results[i]);
    }
}

static void scf_parallel(const kwi_instr *in) {
    const kwi_block *body = in->regions[0];
    size_t rank = body->argument_count, count = in->result_count;
    KWI_INDEX(bounds, 3 * rank);
    kwi_indices(in, 0, 3 * rank, bounds);
    kwi_forward(in, 3 * rank, count, in->results);
    kwi_reduction reductions[count + 1];
    kwi_accumulator accumulators[count + 1];
    for (size_t i = 0; i < count; i++) {
        const char *step = plain_step(body->instrs[body->count - 1].regions[i]);
        reductions[i] =
            step ? kwi_reduction_by(in, step, &in->results[i]->type->format) : (kwi_reduction){0};
        accumulators[i] = (kwi_accumulator){0};
        if (step)
            kwi_accumulate(&reductions[i], &accumulators[i], in->results[i]->cells);
    }
    run_reducing(&(grid){in, (int)rank, bounds, bounds + rank, bounds + 2 * rank, reduce_by_regions,
                         reductions, accumulators});
}

static void reduce_by_kinds(const grid *g, const kwi_instr *end) {
    for (size_t i = 0; i < end->operand_count; i++) {
        if (g->reductions[i].step)
            kwi_accumulate(&g->reductions[i], &g->accumulators[i], end->operands[i]->cells);
        else
            kwi_assign(g->in->results[i], end->operands[i]);
    }
}

/* Each bound is the greatest, or the least, of a group of the map's results. */
static void group_bounds(const kwi_instr *in, size_t attribute, size_t first, int64_t *bounds) {
    const kwi_attribute *map = in->attributes[attribute], *groups = in->attributes[attribute + 1];
    KWI_INDEX(all, map->count);
    kwi_apply_map(in, map, first, all);
    const int64_t *next = all;
    for (size_t i = 0; i < groups->count; i++) {
        bounds[i] = *next;
        for (int64_t j = 0; j < groups->items[i]; j++, next++)
            bounds[i] = attribute ? KW_MIN(bounds[i], *next) : KW_MAX(bounds[i], *next);
    }
}

static void affine_parallel(const kwi_instr *in) {
    size_t rank = in->regions[0]->argument_count, count = in->result_count;
    KWI_INDEX(bounds, 2 * rank);
    group_bounds(in, 0, 0, bounds);
    group_bounds(in, 2, in->attributes[0]->inputs, bounds + rank);
    kwi_reduction reductions[count + 1];
    kwi_accumulator accumulators[count + 1];
    for (size_t i = 0; i < count; i++) {
        const char *step = kwi_atomic_step(in->attributes[5]->items[i]);
        if (in->results[i]->type->kind != KWI_SCALAR)
            kwi_stop(in, KW_NOT_INTERPRETED,
                     "the interpreter reduces only scalars in affine.parallel");
        reductions[i] =
            step ? kwi_reduction_by(in, step, &in->results[i]->type->format) : (kwi_reduction){0};
        accumulators[i] = (kwi_accumulator){0};
        in->results[i]->cells[0] = (kwi_cell){.state = KWI_POISON, .origin = in->id};
    }
    run_reducing(&(grid){in, (int)rank, bounds, bounds + rank, in->attributes[4]->items,
                         reduce_by_kinds, reductions, accumulators});
}

/* Each round sees the shared tensors as they were at the start, and writes into the results. */
static void insert_slices(const grid *g, const kwi_instr *end) {
    const kwi_block *inserts = end->regions[0];
    for (const kwi_instr *in = inserts->instrs; in < inserts->instrs + inserts->count; in++) {
        if (!kw_op_is(in->op, "tensor.parallel_insert_slice"))
            kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter has no %s here", kw_op_name(in->op));
        size_t result = 0;
        while (g->in->regions[0]->arguments[g->rank + result] != in->operands[1])
            result++;
        kwi_array *whole = g->in->results[result]->array;
        kwi_array *slice = kwi_slice(in, whole, 2, in->operands[0]->type);
        whole->buffer->storage = KWI_ON_HEAP; /* so that it is watched for races */
        kwi_copy(in, kwi_array_of(in, 0), slice);
        whole->buffer->storage = KWI_OF_VALUE;
        kwi_release(slice);
    }
}

static void forall(const kwi_instr *in) {
    size_t rank = in->attributes[0]->count, next = 0;
    KWI_INDEX(bounds, 3 * rank);
    for (size_t i = 0; i < 3; i++)
        kwi_mixed(in, in->attributes[i], &next, bounds + i * rank);
    for (size_t i = 0; i < in->result_count; i++)
        kwi_give(in, i, kwi_array_clone(in, kwi_array_of(in, next + i)));
    for (size_t i = 0; i < in->result_count; i++)
        kwi_assign(in->regions[0]->arguments[rank + i], in->operands[next + i]);
    run_rounds(&(grid){in, (int)rank, bounds, bounds + rank, bounds + 2 * rank, insert_slices});
}

const kwi_operation kwi_parallel_operations[] = {
    {"scf.parallel", scf_parallel},
    {"scf.reduce", kwi_do_nothing},
    {"scf.reduce.return", kwi_do_nothing},
    {"scf.forall", forall, "staticLowerBound staticUpperBound staticStep"},
    {"scf.forall.in_parallel", kwi_do_nothing},
    {"tensor.parallel_insert_slice", kwi_do_nothing, KWI_SLICE_ATTRIBUTES},
    {"affine.parallel", affine_parallel,
     "lowerBoundsMap lowerBoundsGroups upperBoundsMap upperBoundsGroups steps reductions"},
    {0},
};
