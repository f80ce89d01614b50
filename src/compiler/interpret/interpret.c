/* Calls from outside: arguments become values, and results become bytes with their bounds. */
#include "compiler/interpret/interpret.h"

#include "compiler/interpret/array.h"

#include <stdio.h>

/* An optional call gets twice the operations of the longest so far, and some more. After the first
 * few, none starts once the calls have taken some seconds together. */
enum { SPARE_OPERATIONS = 20000000, ALL_OPERATIONS = 500000000, CALLS_ALWAYS_TRIED = 3 };

typedef struct outside_call {
    const kwi_instr *in; /* stands for the function */
    const kw_signature *entry;
    const kw_requested_call *request;
} outside_call;

static void read_argument(const outside_call *c, const kw_dense *dense, kwi_value *value) {
    const kwi_type *type = value->type;
    kwi_cell *cells = value->cells;
    int64_t count = type->parts;
    if (type->kind != KWI_SCALAR) {
        value->array = kwi_array_create(c->in, type->element, dense->rank, dense->shape);
        cells = value->array->buffer->cells;
        count = value->array->buffer->count;
    }
    size_t size = kwi_format_bytes(&type->format);
    if (!type->format.bits || count * size != dense->bytes.size)
        kwi_stop(c->in, KW_NOT_INTERPRETED,
                 "the interpreter cannot pass this function's arguments");
    for (int64_t i = 0; i < count; i++) {
        const char *bytes = dense->bytes.data + i * size;
        cells[i] = type->format.bits == 1 ? (kwi_cell){.integer = *bytes != 0}
                                          : kwi_decode_bytes(&type->format, bytes, size);
        cells[i].origin = c->in->id;
    }
    if (type->kind == KWI_MEMREF) {
        kwi_array *elements = value->array;
        value->array = kwi_array_lay_out(c->in, type, dense->rank, dense->shape, KWI_OF_CALLER);
        kwi_copy(c->in, elements, value->array);
        kwi_release(elements);
    }
}

static kw_dense write_cells(const kwi_instr *in, kw_element element, const kwi_format *format,
                            const kwi_cell *cells, int64_t count) {
    kwi_run *run = in->run;
    size_t size = kwi_format_bytes(format), bound_count = run->allowed.reorders ? count : 0;
    char *bytes = kw_arena_alloc(&run->arena, count, size);
    kw_tolerance *bounds = kw_arena_alloc(&run->arena, bound_count, sizeof *bounds);
    for (int64_t i = 0; i < count; i++) {
        const kwi_cell *cell = &cells[i];
        kwi_uint bits = kwi_encode(format, cell);
        memcpy(bytes + i * size, &bits, size);
        if (!bound_count) {
            kwi_require_defined(in, cell, "leaves the function");
            continue;
        }
        bounds[i] = (kw_tolerance){cell->low, cell->high,
                                   (cell->state & KWI_LOOSE ? KW_BOUND_LOOSE : 0) |
                                       (cell->state & KWI_MAY_BE_NAN ? KW_BOUND_NAN : 0) |
                                       (cell->state & KWI_UNDEFINED ? KW_BOUND_UNKNOWN : 0),
                                   cell->origin};
    }
    return (kw_dense){element, .bytes = {bytes, count * size},
                      .bounds = {(char *)bounds, bound_count * sizeof *bounds}};
}

static kw_dense write_output(const outside_call *c, kw_element element, const kwi_value *value) {
    const kwi_format *format = &value->type->format;
    if (!value->array)
        return write_cells(c->in, element, format, value->cells, value->type->parts);
    if (value->array->rank > KW_MAX_RANK)
        kwi_stop(c->in, KW_FAILED_CHECK, "a result has more than %d dimensions", KW_MAX_RANK);
    kwi_array *array = kwi_array_clone(c->in, value->array);
    kw_dense dense =
        write_cells(c->in, element, format, array->buffer->cells, array->buffer->count);
    dense.rank = array->rank;
    memcpy(dense.shape, array->sizes, array->rank * sizeof *array->sizes);
    kwi_release(array);
    return dense;
}

static void make_call(const outside_call *c) {
    kwi_run *run = c->in->run;
    const kw_signature *entry = c->entry;
    if (!kw_op_is(c->in->op, "func.func"))
        kwi_stop(c->in, KW_NOT_INTERPRETED, "the interpreter has no %s", kw_op_name(c->in->op));
    kwi_function *function = kwi_load_function(run, c->in->op);
    size_t count = entry->argument_count;
    MlirType type = mlirTypeAttrGetValue(kw_attribute(function->op, "function_type"));
    if (function->body->argument_count != count ||
        (size_t)mlirFunctionTypeGetNumResults(type) != entry->result_count)
        kwi_stop(c->in, KW_NOT_INTERPRETED, "the function's signature has changed");

    kwi_value *passed =
        kw_arena_alloc(&run->arena, 2 * count + entry->result_count, sizeof *passed);
    kwi_value *kept = passed + count, *results = kept + count;
    for (size_t i = 0; i < count; i++) {
        passed[i].type = kept[i].type = function->body->arguments[i]->type;
        read_argument(c, &c->request->arguments.items[i], &passed[i]);
        if (entry->arguments[i].kind == KW_TYPE_MEMREF)
            kwi_assign(&kept[i], &passed[i]);
    }
    kwi_call(c->in, function, passed, results);

    kw_dense *outputs = kw_arena_alloc(&run->arena, entry->result_count + count, sizeof *outputs);
    size_t written = 0;
    for (; written < entry->result_count; written++)
        outputs[written] = write_output(c, entry->results[written].element, &results[written]);
    for (size_t i = 0; i < count; i++)
        if (kept[i].array)
            outputs[written++] = write_output(c, entry->arguments[i].element, &kept[i]);
    for (kwi_value *value = kept; value < results + entry->result_count; value++)
        kwi_release(value->array);
    kw_outcome *outcome = run->outcome;
    outcome->outputs = (kw_dense_list){outputs, written};
    outcome->printed_numbers =
        write_cells(c->in, KW_F64, &kwi_f64, run->printed.items, (int64_t)run->printed.count);
    outcome->printed_numbers.rank = 1;
    outcome->printed_numbers.shape[0] = (int64_t)run->printed.count;
}

static MlirOperation find_function(const kw_unit *unit, const kw_signature *entry) {
    KW_EACH_OP (op, kw_body(unit->module))
        if (kw_find_entry(unit, kw_string_attribute(op, "sym_name")) == entry)
            return op;
    return unit->module;
}

/* A call that stopped has left functions half run, and the globals in doubt. */
static void start_afresh(kwi_run *run) {
    kw_map_destroy(&run->globals);
    run->wrote_global = run->is_atomic = false;
    run->depth = 0;
    run->parallel = NULL;
    run->mask = NULL;
    run->stack.count = 0;
}

static void try_call(kwi_run *run, const kw_requested_call *request, kw_outcome *outcome) {
    const kw_signature *entry = kw_find_entry(run->unit, kw_span_of(request->entry));
    outside_call call = {kwi_stand_in(run, find_function(run->unit, entry)), entry, request};
    run->outcome = outcome;
    run->printed.count = 0;
    FILE *job_output = stdout;
    stdout = open_memstream((char **)&outcome->printed.data, &outcome->printed.size);
    if (!setjmp(run->escape))
        make_call(&call);
    fclose(stdout);
    stdout = job_output;

    outcome->used_globals = run->wrote_global;
    if (outcome->ending != KW_RETURNED || outcome->fork.file) {
        outcome->resets_globals = true;
        start_afresh(run);
    }
}

static kwi_allowance allowance_of(const kw_unit *unit) {
    const kw_compile_options *options = unit->options;
    bool has_own_lowering =
        options->plain_loops || options->passes || kw_contains(unit->module, "transform.");
    return (kwi_allowance){true, has_own_lowering, options->fast_math, unit->on_vulkan,
                           unit->allows_bf16 && !unit->on_vulkan};
}

void kw_interpret(const kw_unit *unit, const kw_interpreter_request *request,
                  kw_interpreter_answer *answer) {
    kwi_run *run = kw_alloc(1, sizeof *run);
    *run = (kwi_run){unit, request->with_bounds ? allowance_of(unit) : (kwi_allowance){0}};
    answer->outcomes.count = request->calls.count;
    answer->outcomes.items = kw_arena_alloc(&run->arena, request->calls.count, sizeof(kw_outcome));
    int64_t longest = 0, spent = 0;
    for (size_t i = 0, tried = 0; i < request->calls.count; i++, tried++) {
        const kw_requested_call *call = &request->calls.items[i];
        int64_t budget = 2 * longest + SPARE_OPERATIONS;
        if (!call->is_optional) {
            budget = INT64_MAX;
            tried = spent = longest = 0;
        }
        run->budget = budget = spent > ALL_OPERATIONS && tried >= CALLS_ALWAYS_TRIED ? 0 : budget;
        try_call(run, call, &answer->outcomes.items[i]);
        spent += budget - run->budget;
        if (answer->outcomes.items[i].ending == KW_RETURNED)
            longest = KW_MAX(longest, budget - run->budget);
    }

    answer->origins.count = request->with_bounds ? run->instrs.count + 1 : 0;
    answer->origins.items = kw_arena_alloc(&run->arena, answer->origins.count, sizeof(kw_location));
    for (size_t i = 1; i < answer->origins.count; i++)
        answer->origins.items[i] = kw_op_location(run->instrs.items[i - 1]->op);
}
