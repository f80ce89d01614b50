/* Branches and sequential loops, of `cf` and `scf`. The operation that holds a region reads the
 * operands of the terminator that left it. */
#include "compiler/interpret/array.h"

static void branch_to(const kwi_instr *in, size_t successor, size_t first) {
    kwi_block *block = in->successors[successor];
    kwi_forward(in, first, block->argument_count, block->arguments);
    in->run->next_block = block;
}

static void branch(const kwi_instr *in) {
    branch_to(in, 0, 0);
}

static void conditional_branch(const kwi_instr *in) {
    if (kwi_condition(in, in->operands[0]->cells))
        branch_to(in, 0, 1);
    else
        branch_to(in, 1, 1 + in->successors[0]->argument_count);
}

/* The place of the first operand among the cases; their count if it is none of them. */
static size_t find_case(const kwi_instr *in) {
    const kwi_attribute *cases = in->attributes[0];
    int64_t value = kwi_index(in, 0);
    size_t i = 0;
    while (i < cases->count && cases->items[i] != value)
        i++;
    return i;
}

static void switch_branch(const kwi_instr *in) {
    size_t successor = (find_case(in) + 1) % (in->attributes[0]->count + 1), first = 1;
    for (size_t i = 0; i < successor; i++)
        first += in->successors[i]->argument_count;
    branch_to(in, successor, first);
}

static void assertion(const kwi_instr *in) {
    if (!kwi_condition(in, in->operands[0]->cells))
        kwi_stop(in, KW_FAILED_CHECK, "%s", in->attributes[0]->text);
}

static void unreachable(const kwi_instr *in) {
    kwi_stop(in, KW_UNDEFINED, "the run has reached ub.unreachable");
}

void kwi_run_for_results(const kwi_instr *in, size_t region) {
    if (in->regions[region])
        kwi_forward(kwi_run_region(in->regions[region]), 0, in->result_count, in->results);
}

static void execute_region(const kwi_instr *in) {
    kwi_run_for_results(in, 0);
}

static void if_else(const kwi_instr *in) {
    kwi_run_for_results(in, !kwi_condition(in, in->operands[0]->cells));
}

static void index_switch(const kwi_instr *in) {
    kwi_run_for_results(in, (find_case(in) + 1) % (in->attributes[0]->count + 1));
}

void kwi_run_counted_loop(const kwi_instr *in, kwi_int lower, kwi_int upper, kwi_int step) {
    kwi_block *body = in->regions[0];
    size_t count = in->result_count;
    if (step <= 0 && lower < upper)
        kwi_stop(in, KW_UNDEFINED, "the step of a loop must be positive");
    kwi_forward(in, in->operand_count - count, count, body->arguments + 1);
    for (kwi_int i = lower; i < upper; i += step) {
        kwi_set_integer(in, body->arguments[0], i);
        kwi_forward(kwi_run_region(body), 0, count, body->arguments + 1);
    }
    for (size_t i = 0; i < count; i++)
        kwi_move(in->results[i], body->arguments[1 + i]);
}

static void for_loop(const kwi_instr *in) {
    kwi_int bounds[3];
    for (size_t i = 0; i < KW_COUNT(bounds); i++) {
        const kwi_value *bound = in->operands[i];
        kwi_commit(in, bound->cells, "bounds a loop");
        bounds[i] = in->attributes[0]->mlir.ptr
                        ? (kwi_int)bound->cells->integer
                        : kwi_signed(&bound->type->format, bound->cells->integer);
    }
    kwi_run_counted_loop(in, bounds[0], bounds[1], bounds[2]);
}

static void while_loop(const kwi_instr *in) {
    kwi_block *before = in->regions[0], *after = in->regions[1];
    for (const kwi_instr *from = in;; from = kwi_run_region(after)) {
        kwi_forward(from, 0, before->argument_count, before->arguments);
        const kwi_instr *condition = kwi_run_region(before);
        bool goes_on = kwi_condition(condition, condition->operands[0]->cells);
        kwi_forward(condition, 1, in->result_count, goes_on ? after->arguments : in->results);
        if (!goes_on)
            return;
    }
}

const kwi_operation kwi_control_operations[] = {
    {"cf.br", branch},
    {"cf.cond_br", conditional_branch},
    {"cf.switch", switch_branch, "case_values"},
    {"cf.assert", assertion, "msg"},
    {"ub.unreachable", unreachable},
    {"scf.execute_region", execute_region},
    {"scf.if", if_else},
    {"scf.index_switch", index_switch, "cases"},
    {"scf.for", for_loop, "unsignedCmp"},
    {"scf.while", while_loop},
    {"scf.condition", kwi_do_nothing},
    {"scf.yield", kwi_do_nothing},
    {0},
};
