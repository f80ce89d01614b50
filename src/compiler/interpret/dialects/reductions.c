/* The `vector` operations that combine lanes. The first attribute of each is its kind. */
#include "compiler/interpret/accumulator.h"
#include "compiler/interpret/array.h"
#include "compiler/interpret/dialects/conversions.h"

#include <stdio.h>

static kwi_reduction reduction_of(const kwi_instr *in) {
    const kwi_format *format = &in->results[0]->type->format;
    const char *text = in->attributes[0]->text, *kind = text ? strchr(text, '<') + 1 : "add>";
    int length = (int)strcspn(kind, ">");
    char step[32];
    snprintf(step, sizeof step, "arith.%.*s%s", length, kind,
             length > 3          ? ""
             : format->precision ? "f"
                                 : "i");
    return kwi_reduction_by(in, step, format);
}

/* One for each lane of the result, which start from `initial` unless that is NULL. */
static kwi_accumulator *start(const kwi_reduction *r, const kwi_value *initial) {
    int64_t count = r->in->results[0]->type->parts;
    kwi_accumulator *accumulators = kw_alloc(count, sizeof *accumulators);
    for (int64_t i = 0; initial && i < count; i++)
        kwi_accumulate(r, &accumulators[i], &kwi_cells_of(initial)[i]);
    return accumulators;
}

static void finish(const kwi_reduction *r, kwi_accumulator *accumulators) {
    kwi_cell *cells = kwi_make_cells(r->in, 0);
    for (int64_t i = 0; i < r->in->results[0]->type->parts; i++)
        cells[i] = kwi_total(r, &accumulators[i]);
    free(accumulators);
}

static bool is_reduced(const kwi_instr *in, int dimension) {
    const kwi_attribute *reduced = in->attributes[1];
    for (size_t i = 0; reduced && i < reduced->count; i++)
        if (reduced->items[i] == dimension)
            return true;
    return !reduced;
}

static void reduce(const kwi_instr *in) {
    const kwi_array *source = kwi_array_of(in, 0);
    kwi_reduction r = reduction_of(in);
    kwi_accumulator *accumulators = start(&r, in->operand_count > 1 ? in->operands[1] : NULL);
    KWI_EACH_INDEX (n, index, source->rank, source->sizes) {
        int64_t lane = 0;
        for (int i = 0; i < source->rank; i++)
            lane = is_reduced(in, i) ? lane : lane * source->sizes[i] + index[i];
        if (kwi_is_on(in, in->run->mask, n))
            kwi_accumulate(&r, &accumulators[lane], kwi_at(source, n));
    }
    finish(&r, accumulators);
}

static int64_t lane_at(const kwi_instr *in, size_t operand, const int64_t *point) {
    const kwi_attribute *map = in->attributes[1]->children[operand];
    int64_t lane = 0;
    for (size_t i = 0; i < map->count; i++)
        lane += point[map->results[i]->number] * kwi_array_of(in, operand)->strides[i];
    return lane;
}

/* The factors are first widened to the result's type. */
static void contract(const kwi_instr *in) {
    kwi_reduction r = reduction_of(in);
    const kwi_operation *multiply =
        kwi_find_operation(r.format->precision ? "arith.mulf" : "arith.muli");
    int rank = (int)in->attributes[1]->children[0]->inputs;
    KWI_INDEX(sizes, rank);
    for (size_t operand = 0; operand < 2; operand++) {
        const kwi_attribute *map = in->attributes[1]->children[operand];
        for (size_t i = 0; i < map->count; i++)
            sizes[map->results[i]->number] = kwi_array_of(in, operand)->sizes[i];
    }
    kwi_spend(in, kwi_product(rank, sizes));
    kwi_accumulator *accumulators = start(&r, in->operands[2]);
    KWI_EACH_INDEX (n, point, rank, sizes) {
        if (!kwi_is_on(in, in->run->mask, n))
            continue;
        kwi_cell factors[2];
        for (size_t i = 0; i < 2; i++)
            factors[i] = kwi_convert(in, &in->operands[i]->type->format, r.format,
                                     kwi_at(kwi_array_of(in, i), lane_at(in, i, point)));
        kwi_cell product = kwi_compute(in, multiply, r.format, &factors[0], &factors[1]);
        kwi_accumulate(&r, &accumulators[lane_at(in, 2, point)], &product);
    }
    finish(&r, accumulators);
}

/* A sum with floating point is promised to be fused. */
static void outer_product(const kwi_instr *in) {
    kwi_reduction r = reduction_of(in);
    const kwi_operation *multiply =
        kwi_find_operation(r.format->precision ? "arith.mulf" : "arith.muli");
    const kwi_operation *fused = kwi_find_operation("math.fma");
    const kwi_cell *sums = in->operand_count > 2 ? kwi_cells_of(in->operands[2]) : NULL;
    int64_t columns = in->operands[1]->type->parts;
    kwi_cell *result = kwi_make_cells(in, 0);
    for (int64_t n = 0; n < in->results[0]->type->parts; n++) {
        const kwi_cell *a = &kwi_cells_of(in->operands[0])[n / columns];
        const kwi_cell *b = &kwi_cells_of(in->operands[1])[n % columns];
        kwi_cell product = kwi_compute(in, multiply, r.format, a, b);
        if (!kwi_is_on(in, in->run->mask, n)) {
            result[n] = sums ? sums[n] : (kwi_cell){.state = KWI_POISON, .origin = in->id};
        } else if (sums && r.is_sum && !((product.state | sums[n].state) & KWI_UNDEFINED)) {
            result[n] = (kwi_cell){.origin = in->id};
            fused->formula(
                &(kwi_lane){in, fused, r.format, r.format, 3, {a, b, &sums[n]}, &result[n]});
        } else {
            result[n] = sums ? kwi_compute(in, r.step, r.format, &product, &sums[n]) : product;
        }
    }
}

/* An exclusive scan starts with the initial value, and an inclusive one with the first element. */
static void scan(const kwi_instr *in) {
    kwi_reduction r = reduction_of(in);
    const kwi_array *source = kwi_array_of(in, 0);
    int64_t axis = in->attributes[1]->items[0], stride = source->strides[axis],
            length = source->sizes[axis];
    bool inclusive = in->attributes[2]->items[0];
    kwi_cell *result = kwi_make_cells(in, 0), *last = kwi_make_cells(in, 1);
    for (int64_t n = 0; n < source->buffer->count; n++) {
        int64_t row = n / (stride * length) * stride + n % stride;
        if (n / stride % length == 0)
            result[n] = inclusive ? *kwi_at(source, n) : *kwi_at(kwi_array_of(in, 1), row);
        else
            result[n] = kwi_compute(in, r.step, r.format, &result[n - stride],
                                    kwi_at(source, inclusive ? n : n - stride));
        last[row] = result[n];
    }
}

const kwi_operation kwi_reduction_operations[] = {
    {"vector.reduction", reduce, "kind"},
    {"vector.multi_reduction", reduce, "kind reduction_dims"},
    {"vector.contract", contract, "kind indexing_maps"},
    {"vector.outerproduct", outer_product, "kind"},
    {"vector.scan", scan, "kind reduction_dim inclusive"},
    {0},
};
