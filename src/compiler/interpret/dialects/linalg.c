/* Linalg. Every structured operation, named or generic, is its indexing maps and its body, run at
 * each point of its loops in order. */
#include "compiler/interpret/accumulator.h"
#include "compiler/interpret/array.h"
#include "compiler/interpret/interval.h"

#include <mlir-c/Dialect/Linalg.h>

#include <float.h>

/* An operand's place at the point that is running. */
typedef struct cursor {
    const kwi_array *array; /* NULL for a scalar */
    const kwi_attribute *map;
    bool is_linear;
    int64_t position, step;
} cursor;

/* An output whose body only adds a term to it, or multiplies it by one. */
typedef struct plain_reduction {
    kwi_reduction how;
    const kwi_value *term;
    const kwi_instr *product; /* that gives the term, if its factors may be rounded to bf16 */
    bool negates;
    kwi_array *dense; /* the output's shape, over the accumulators */
    cursor at;
    kwi_accumulator *accumulators; /* NULL for any other output */
} plain_reduction;

typedef struct nest {
    const kwi_instr *in;
    kwi_block *body;
    int rank;
    int64_t *sizes, *point;
    cursor *cursors;
    size_t input_count, output_count;
    plain_reduction *reductions;
} nest;

static bool is_linear(const kwi_expr *expr) {
    return !expr->lhs || ((expr->kind == KWI_ADD || expr->kind == KWI_MUL) &&
                          is_linear(expr->lhs) && is_linear(expr->rhs));
}

static cursor cursor_for(const kwi_array *array, const kwi_attribute *map) {
    cursor c = {array, map, true};
    for (size_t i = 0; i < map->count; i++)
        c.is_linear &= is_linear(map->results[i]);
    return c;
}

static int64_t position_at(const nest *n, const cursor *c) {
    int64_t index[c->map->count + 1];
    for (size_t i = 0; i < c->map->count; i++)
        index[i] = kwi_evaluate(n->in, c->map->results[i], n->point);
    return kwi_position(n->in, c->array, index);
}

/* Along the innermost loop a linear index moves evenly, and is in bounds if both its ends are. */
static void move_cursor(const nest *n, cursor *c) {
    int64_t *inner = &n->point[n->rank - 1];
    if (c->is_linear && n->rank && *inner) {
        c->position += c->step;
        return;
    }
    c->position = position_at(n, c);
    if (c->is_linear && n->rank && n->sizes[n->rank - 1] > 1) {
        *inner = n->sizes[n->rank - 1] - 1;
        c->step = (position_at(n, c) - c->position) / *inner;
        *inner = 0;
    }
}

/* A loop has the size of each dimension that it alone indexes. */
static void find_loop_sizes(const nest *n) {
    for (int i = 0; i < n->rank; i++)
        n->sizes[i] = -1;
    for (size_t operand = 0; operand < n->in->operand_count; operand++) {
        const cursor *c = &n->cursors[operand];
        for (int i = 0; c->array && i < c->array->rank; i++) {
            const kwi_expr *index = c->map->results[i];
            int64_t *size = index->kind == KWI_INPUT ? &n->sizes[index->number] : NULL;
            if (size && *size >= 0 && *size != c->array->sizes[i])
                kwi_require_size(n->in,
                                 kw_arena_format(&n->in->run->arena, "dimension %d of operand %zu",
                                                 i, operand + 1),
                                 c->array->sizes[i], *size);
            if (size)
                *size = c->array->sizes[i];
        }
    }
}

static bool covers_every_loop(const nest *n, const kwi_attribute *map) {
    int covered = 0;
    for (size_t i = 0; i < map->count; i++)
        covered += map->results[i]->kind == KWI_INPUT;
    return covered == n->rank;
}

static bool has_one_use(MlirValue value) {
    MlirOpOperand use = mlirValueGetFirstUse(value);
    return use.ptr && !mlirOpOperandGetNextUse(use).ptr;
}

/* The instruction that gives an output its next value from its last and one term, or NULL. */
static const kwi_instr *find_step(const nest *n, size_t output, size_t *term) {
    size_t argument = n->input_count + output;
    if (argument >= n->body->argument_count || covers_every_loop(n, n->cursors[argument].map))
        return NULL;
    const kwi_instr *yield = &n->body->instrs[n->body->count - 1];
    for (const kwi_instr *step = n->body->instrs; step < yield; step++) {
        if (step->operand_count != 2 || step->result_count != 1 ||
            step->results[0] != yield->operands[output] ||
            step->results[0]->type->kind != KWI_SCALAR)
            continue;
        *term = step->operands[0] == n->body->arguments[argument];
        bool is_plain = step->operands[!*term] == n->body->arguments[argument] &&
                        has_one_use(kw_operand(step->op, !*term)) &&
                        has_one_use(mlirOperationGetResult(step->op, 0));
        return is_plain && (kw_op_is(step->op, "arith.addf arith.mulf") ||
                            (*term == 1 && kw_op_is(step->op, "arith.subf")))
                   ? step
                   : NULL;
    }
    return NULL;
}

static const kwi_instr *find_product(const nest *n, const kwi_value *term) {
    for (const kwi_instr *in = n->body->instrs; in < n->body->instrs + n->body->count; in++)
        if (kw_op_is(in->op, "arith.mulf") && in->results[0] == term)
            return in;
    return NULL;
}

/* The manual: with `--precision bf16` each factor may be off by 2^-8 of itself, and a subnormal
 * factor, product or sum may be taken for zero. */
static kwi_cell rounded_product(const plain_reduction *r) {
    kwi_cell factors[2];
    for (int i = 0; i < 2; i++) {
        kwi_cell *x = &factors[i];
        *x = r->product->operands[i]->cells[0];
        if (x->state & KWI_UNDEFINED)
            return *x;
        double size = kwi_magnitude(x);
        if (size > 0 && isfinite(size))
            kwi_widen(r->how.format, x, ldexp(size, -8));
        if (size > 0 && kwi_low(x) < FLT_MIN && kwi_high(x) > -FLT_MIN)
            kwi_admit(x, 0);
    }
    kwi_cell term =
        kwi_compute(r->product, r->product->operation, r->how.format, &factors[0], &factors[1]);
    if (!(term.state & KWI_UNDEFINED) && isfinite(kwi_magnitude(&term)))
        kwi_widen(r->how.format, &term, 2 * FLT_MIN);
    return term;
}

/* The manual: a sum of f16 or bf16 is taken in f32, and rounded once. */
static void find_reduction(const nest *n, size_t output) {
    plain_reduction *r = &n->reductions[output];
    const cursor *c = &n->cursors[n->input_count + output];
    size_t term;
    const kwi_instr *step = find_step(n, output, &term);
    *r = (plain_reduction){.negates = step && kw_op_is(step->op, "arith.subf")};
    if (!step)
        return;
    r->how = kwi_reduction_by(step, r->negates ? "arith.addf" : step->operation->name,
                              &c->array->element->format);
    r->how.is_widened = r->how.is_sum && r->how.format->bits == 16;
    if (!r->how.is_widened && !n->in->run->allowed.reorders)
        return;
    r->term = step->operands[term];
    if (n->in->run->allowed.bf16_products && r->how.is_sum && !r->negates &&
        r->how.format->bits <= 32)
        r->product = find_product(n, r->term);
    r->accumulators = kw_alloc(kwi_count(c->array), sizeof *r->accumulators);
    r->dense = kwi_array_view(c->array, c->array->rank, c->array->sizes);
    r->dense->offset = 0;
    r->at = cursor_for(r->dense, c->map);
}

static void accumulate(const nest *n, plain_reduction *r, const kwi_value *old) {
    move_cursor(n, &r->at);
    kwi_accumulator *accumulator = &r->accumulators[r->at.position];
    if (accumulator->count == 0)
        kwi_accumulate(&r->how, accumulator, old->cells);
    kwi_cell term = r->product ? rounded_product(r) : r->term->cells[0];
    if (r->negates && !(term.state & KWI_UNDEFINED))
        term = (kwi_cell){.real = -term.real, .low = -term.high, .high = -term.low, term.state};
    kwi_accumulate(&r->how, accumulator, &term);
}

static void finish_reduction(const nest *n, const plain_reduction *r, const kwi_array *output) {
    KWI_EACH_INDEX (i, index, output->rank, output->sizes) {
        kwi_cell total = kwi_total(&r->how, &r->accumulators[i]);
        if (r->accumulators[i].count)
            kwi_write(n->in, output, kwi_position(n->in, output, index), &total);
    }
    free(r->accumulators);
    kwi_release(r->dense);
}

static void run_point(const nest *n, const bool *is_read) {
    const kwi_instr *in = n->in;
    for (size_t i = 0; i < in->operand_count; i++) {
        cursor *c = &n->cursors[i];
        if (c->array)
            move_cursor(n, c);
        if (c->array && is_read[i])
            kwi_load(in, c->array, c->position, n->body->arguments[i]);
    }
    const kwi_instr *yield = kwi_run_region(n->body);
    for (size_t i = 0; i < n->output_count; i++) {
        const cursor *c = &n->cursors[n->input_count + i];
        kwi_store(in, c->array, c->position, yield->operands[i]);
        if (n->reductions[i].accumulators)
            accumulate(n, &n->reductions[i], n->body->arguments[n->input_count + i]);
    }
}

/* The manual: a product with an absent entry is 0, even of infinity or NaN. */
static void allow_for_skipped_entries(const nest *n) {
    bool has_sparse = false;
    for (size_t i = 0; i < n->in->operand_count; i++)
        has_sparse |= kw_is_sparse(n->in->operands[i]->type->mlir);
    for (size_t i = 0; has_sparse && i < n->in->result_count; i++) {
        const kwi_array *result = n->in->results[i]->array;
        for (int64_t j = 0; result->element->format.precision && j < result->buffer->count; j++) {
            kwi_cell *cell = &result->buffer->cells[j];
            if (kwi_may_be_nan(cell))
                kwi_admit_anything(cell);
            else if (cell->real == 0)
                kwi_admit(cell, 0);
        }
    }
}

static const kwi_attribute *indexing_maps(const kwi_instr *in) {
    const kwi_attribute *maps = kw_map_get(&in->run->constants, in);
    if (!maps) {
        maps = kwi_load_attribute(in->run, mlirLinalgGetIndexingMapsAttribute(in->op));
        kw_map_put(&in->run->constants, in, (void *)maps);
    }
    return maps;
}

static void structured(const kwi_instr *in) {
    const kwi_attribute *maps = indexing_maps(in);
    kwi_block *body = in->regions[0];
    size_t outputs = body->instrs[body->count - 1].operand_count,
           inputs = in->operand_count - outputs;
    int rank = (int)maps->children[0]->inputs;
    KWI_INDEX(sizes, rank);
    KWI_INDEX(point, rank);
    cursor cursors[in->operand_count];
    bool is_read[in->operand_count];
    plain_reduction reductions[outputs + 1];
    nest n = {in, body, rank, sizes, point, cursors, inputs, outputs, reductions};
    for (size_t i = 0; i < in->operand_count; i++) {
        bool is_array = in->operands[i]->type->kind >= KWI_TENSOR;
        cursors[i] = cursor_for(!is_array    ? NULL
                                : i < inputs ? kwi_array_of(in, i)
                                             : kwi_destination(in, i, i - inputs),
                                maps->children[i]);
        is_read[i] = i < body->argument_count &&
                     mlirValueGetFirstUse(mlirBlockGetArgument(kw_body(in->op), i)).ptr;
        if (!is_array)
            kwi_assign(body->arguments[i], in->operands[i]);
    }
    find_loop_sizes(&n);
    for (size_t i = 0; i < outputs; i++)
        find_reduction(&n, i);

    const int64_t *outer_point = in->run->point;
    in->run->point = point;
    for (bool more = kwi_product(rank, sizes) > 0; more; more = kwi_advance(point, rank, sizes))
        run_point(&n, is_read);
    in->run->point = outer_point;
    for (size_t i = 0; i < outputs; i++)
        if (reductions[i].accumulators)
            finish_reduction(&n, &reductions[i], cursors[inputs + i].array);
    if (in->run->allowed.reorders)
        allow_for_skipped_entries(&n);
}

static void loop_index(const kwi_instr *in) {
    kwi_set_integer(in, in->results[0], in->run->point[in->attributes[0]->items[0]]);
}

/* exp(x - max x) over the sum of those. */
static void softmax_of_row(const kwi_instr *in, kwi_cell *row, int64_t count) {
    const kwi_format *format = &in->operands[0]->type->format;
    const kwi_operation *subtract = kwi_find_operation("arith.subf"),
                        *exponential = kwi_find_operation("math.exp"),
                        *divide = kwi_find_operation("arith.divf");
    kwi_reduction largest = kwi_reduction_by(in, "arith.maxnumf", format);
    kwi_reduction sum = kwi_reduction_by(in, "arith.addf", format);
    sum.is_widened = format->bits == 16;
    kwi_accumulator max = {0}, all = {0};
    for (int64_t i = 0; i < count; i++)
        kwi_accumulate(&largest, &max, &row[i]);
    for (int64_t i = 0; i < count; i++) {
        kwi_cell difference = kwi_compute(in, subtract, format, &row[i], &max.value);
        row[i] = kwi_compute(in, exponential, format, &difference, NULL);
        kwi_accumulate(&sum, &all, &row[i]);
    }
    kwi_cell total = kwi_total(&sum, &all);
    for (int64_t i = 0; i < count; i++)
        row[i] = kwi_compute(in, divide, format, &row[i], &total);
}

static void softmax(const kwi_instr *in) {
    const kwi_array *input = kwi_array_of(in, 0), *output = kwi_destination(in, 1, 0);
    kwi_require_same_sizes(in, output, input);
    int64_t axis = in->attributes[0]->items[0], count = input->sizes[axis];
    KWI_INDEX(rows, input->rank);
    memcpy(rows, input->sizes, input->rank * sizeof *rows);
    rows[axis] = count > 0;
    kwi_spend(in, kwi_count(input));
    kwi_array *row = kwi_array_create(in, input->element, 1, &count);
    KWI_EACH_INDEX (n, index, input->rank, rows) {
        int64_t from = kwi_position(in, input, index), to = kwi_position(in, output, index);
        for (int64_t i = 0; i < count; i++)
            kwi_read(in, input, from + i * input->strides[axis], kwi_at(row, i));
        softmax_of_row(in, kwi_at(row, 0), count);
        for (int64_t i = 0; i < count; i++)
            kwi_write(in, output, to + i * output->strides[axis], kwi_at(row, i));
    }
    kwi_release(row);
}

/* The named structured operations run as linalg.generic. */
const kwi_operation kwi_linalg_operations[] = {
    {"linalg.generic", structured},
    {"linalg.index", loop_index, "dim"},
    {"linalg.yield", kwi_do_nothing},
    {"linalg.softmax", softmax, "dimension"},
    {0},
};
