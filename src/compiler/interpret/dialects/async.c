/* Tasks, in one of the orders that are allowed: each runs to its end as soon as it is made. So
 * every future is ready, and its slot holds its content. */
#include "compiler/interpret/array.h"

/* Its operands end with the values that it unwraps, and its results begin with a token. */
static void execute(const kwi_instr *in) {
    kwi_block *body = in->regions[0];
    kwi_forward(in, in->operand_count - body->argument_count, body->argument_count,
                body->arguments);
    size_t height = in->run->stack.count;
    const kwi_instr *end = kwi_run_region(body);
    kwi_pop_stack(end, height);
    kwi_forward(end, 0, end->operand_count, in->results + 1);
}

static void await(const kwi_instr *in) {
    kwi_forward(in, 0, in->result_count, in->results);
}

/* A group is the count of its members, which every copy of it shares. */
static void create_group(const kwi_instr *in) {
    in->results[0]->cells[0] = (kwi_cell){.pointer = KWI_NEW(in->run, 1, int64_t)};
}

static void add_to_group(const kwi_instr *in) {
    int64_t *members = in->operands[1]->cells->pointer;
    kwi_set_integer(in, in->results[0], (*members)++);
}

const kwi_operation kwi_async_operations[] = {
    {"async.execute", execute},
    {"async.yield", kwi_do_nothing},
    {"async.await", await},
    {"async.create_group", create_group},
    {"async.add_to_group", add_to_group},
    {"async.await_all", kwi_do_nothing},
    {0},
};
