/* Functions and calls. A function has one set of slots, which a recursive call sets aside. */
#include "compiler/interpret/array.h"

enum { DEEPEST = 20000 };

void kwi_pop_stack(const kwi_instr *in, size_t height) {
    while (in->run->stack.count > height) {
        kwi_buffer *buffer = in->run->stack.items[--in->run->stack.count];
        kwi_free_buffer(in, buffer);
        kwi_release_buffer(buffer);
    }
}

static kwi_value *set_aside(kwi_function *function) {
    kwi_value *saved = kw_alloc(function->slots.count, sizeof *saved);
    for (size_t i = 0; i < function->slots.count; i++)
        kwi_move(&saved[i], function->slots.items[i]);
    return saved;
}

size_t kwi_call(const kwi_instr *in, kwi_function *function, kwi_value *arguments,
                kwi_value *results) {
    kwi_run *run = in->run;
    if (++run->depth > DEEPEST)
        kwi_stop(in, KW_OVER_BUDGET, "calls nest more than the interpreter's limit of %d deep",
                 DEEPEST);
    kwi_value *saved = function->running_for == run->outcome ? set_aside(function) : NULL;
    function->running_for = run->outcome;
    for (size_t i = 0; i < function->body->argument_count; i++)
        kwi_move(function->body->arguments[i], &arguments[i]);

    size_t height = run->stack.count;
    const kwi_instr *end = kwi_run_region(function->body);
    kwi_pop_stack(end, height);
    for (size_t i = 0; i < end->operand_count; i++) {
        kwi_assign(&results[i], end->operands[i]);
        results[i].type = end->operands[i]->type;
    }
    for (size_t i = 0; i < function->slots.count; i++)
        kwi_move(function->slots.items[i], saved ? &saved[i] : &(kwi_value){0});
    function->running_for = saved ? run->outcome : NULL;
    free(saved);
    run->depth--;
    return end->operand_count;
}

static void call_symbol(const kwi_instr *in, const char *name, size_t first) {
    kwi_function *function = kwi_load_function(in->run, kwi_find_symbol(in->run, in->op, name));
    if (!function->body) {
        if (first)
            kwi_stop(in, KW_NOT_INTERPRETED, "the interpreter cannot call @%s by address", name);
        kwi_call_external(in, name);
        return;
    }
    size_t count = in->operand_count - first;
    kwi_value values[count + in->result_count + 1], *results = values + count;
    memset(values, 0, sizeof values);
    for (size_t i = 0; i < count; i++)
        kwi_forward(in, first + i, 1, &(kwi_value *){&values[i]});
    size_t returned = kwi_call(in, function, values, results);
    /* The results of an `async.call` may begin with a token, which nothing returns. */
    for (size_t i = 0; i < returned; i++)
        kwi_move(in->results[in->result_count - returned + i], &results[i]);
}

static void call(const kwi_instr *in) {
    call_symbol(in, in->attributes[0]->text, 0);
}

/* A function's value is its name. */
static void take_address(const kwi_instr *in) {
    in->results[0]->cells[0] = (kwi_cell){.pointer = (void *)in->attributes[0]->text};
}

static void call_indirect(const kwi_instr *in) {
    kwi_require_defined(in, in->operands[0]->cells, "is called");
    call_symbol(in, in->operands[0]->cells->pointer, 1);
}

const kwi_operation kwi_call_operations[] = {
    {"func.call", call, "callee"},         {"func.constant", take_address, "value"},
    {"func.call_indirect", call_indirect}, {"func.return", kwi_do_nothing},
    {"ml_program.return", kwi_do_nothing}, {"async.call", call, "callee"},
    {"async.return", kwi_do_nothing},      {0},
};
