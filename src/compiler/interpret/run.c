/* The loop that runs instructions, and what all operations need of it. */
#include "compiler/interpret/array.h"

#include <inttypes.h>

void kwi_stop(const kwi_instr *in, kw_ending ending, const char *format, ...) {
    kw_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    kw_text_vprintf(&message, format, arguments);
    va_end(arguments);
    kw_outcome *outcome = in->run->outcome;
    outcome->ending = ending;
    outcome->message = message.data;
    outcome->location = kw_op_location(in->op);
    longjmp(in->run->escape, 1);
}

/* Undefined values are harmless until something depends on them. The error is at their source. */
void kwi_require_defined(const kwi_instr *in, const kwi_cell *cell, const char *use) {
    if (!(cell->state & KWI_UNDEFINED))
        return;
    const kwi_instr *source = in->run->instrs.items[cell->origin - 1];
    const char *what = cell->state & KWI_POISON    ? "gives poison"
                       : cell->state & KWI_GARBAGE ? "reads uninitialised memory"
                                                   : "leaves an element uninitialised";
    kwi_stop(source, cell->state & KWI_POISON ? KW_UNDEFINED : KW_MISUSED_MEMORY,
             "%s %s, which %s at line %u", kw_op_name(source->op), what, use,
             kw_op_location(in->op).line);
}

void kwi_note_fork(const kwi_instr *in) {
    if (!in->run->outcome->fork.file)
        in->run->outcome->fork = kw_op_location(in->op);
}

void kwi_commit(const kwi_instr *in, const kwi_cell *cell, const char *use) {
    kwi_require_defined(in, cell, use);
    if (cell->state & KWI_LOOSE)
        kwi_note_fork(in);
}

bool kwi_condition(const kwi_instr *in, const kwi_cell *cell) {
    if (cell->state)
        kwi_commit(in, cell, "decides a condition");
    return cell->integer != 0;
}

void kwi_require_size(const kwi_instr *in, const char *what, int64_t size, int64_t wanted) {
    if (size == wanted)
        return;
    in->run->outcome->mismatch[0] = size;
    in->run->outcome->mismatch[1] = wanted;
    kwi_stop(in, KW_FAILED_CHECK, "in %s, %s is %" PRId64 ", but must be %" PRId64,
             kw_op_name(in->op), what, size, wanted);
}

void kwi_spend(const kwi_instr *in, int64_t operations) {
    if (operations > in->run->budget)
        kwi_stop(in, KW_OVER_BUDGET, "the run is too long for the interpreter");
    in->run->budget -= operations;
}

const kwi_instr *kwi_run_region(kwi_block *block) {
    for (;;) {
        const kwi_instr *in = block->instrs, *last = in + block->count - 1;
        kwi_spend(in, (int64_t)block->count);
        for (; in < last; in++) {
            in->execute(in);
            for (size_t i = 0; i < in->snapshots.count; i++)
                in->snapshots.items[i]->execute(in->snapshots.items[i]);
            for (size_t i = 0; i < in->dying.count; i++) {
                kwi_release(in->dying.items[i]->array);
                in->dying.items[i]->array = NULL;
            }
        }
        last->execute(last);
        if (!(block = last->run->next_block))
            return last;
        last->run->next_block = NULL;
    }
}

void kwi_move(kwi_value *to, kwi_value *from) {
    kwi_release(to->array);
    to->array = from->array;
    from->array = NULL;
    memcpy(to->cells, from->cells, sizeof to->cells);
}

void kwi_assign(kwi_value *to, const kwi_value *from) {
    kwi_value copy = *from;
    kwi_retain(copy.array);
    kwi_move(to, &copy);
}

void kwi_forward(const kwi_instr *in, size_t first, size_t count, kwi_value *const *to) {
    kwi_value moving[count + 1];
    for (size_t i = 0; i < count; i++) {
        moving[i] = *in->operands[first + i];
        if (in->is_last_use[first + i])
            in->operands[first + i]->array = NULL;
        else
            kwi_retain(moving[i].array);
    }
    for (size_t i = 0; i < count; i++)
        kwi_move(to[i], &moving[i]);
}

void kwi_mixed(const kwi_instr *in, const kwi_attribute *list, size_t *next, int64_t *numbers) {
    for (size_t i = 0; i < list->count; i++)
        numbers[i] = list->items[i] == KW_DYNAMIC ? kwi_index(in, (*next)++) : list->items[i];
}

void kwi_do_nothing(const kwi_instr *in) {
    (void)in;
}

/* The results have room for `parts` cells each, and `widths` tells the same of the operands. */
static inline void evaluate(const kwi_lane *lane, const int64_t *widths, int64_t parts) {
    kwi_cell start = {.origin = lane->in->id};
    for (int i = 0; i < lane->arity && !lane->operation->sees_undefined; i++)
        for (int64_t part = 0; part < widths[i]; part++)
            if (lane->x[i][part].state & KWI_UNDEFINED)
                start = lane->x[i][part];
    if (start.state & KWI_UNWRITTEN)
        start = (kwi_cell){.state = KWI_GARBAGE, .origin = lane->in->id};
    lane->result[0] = lane->result[parts - 1] = *lane->second = start;
    if (!start.state)
        lane->operation->formula(lane);
}

static kwi_lane lane_of(const kwi_instr *in) {
    return (kwi_lane){in, in->operation, &in->operands[0]->type->format,
                      &in->results[0]->type->format, (int)in->operand_count};
}

void kwi_execute_scalar(const kwi_instr *in) {
    kwi_lane lane = lane_of(in);
    int64_t widths[KW_COUNT(lane.x)];
    for (int i = 0; i < lane.arity; i++) {
        lane.x[i] = in->operands[i]->cells;
        widths[i] = in->operands[i]->type->parts;
    }
    lane.result = in->results[0]->cells;
    lane.second = in->results[in->result_count - 1]->cells;
    evaluate(&lane, widths, in->results[0]->type->parts);
}

void kwi_execute_elementwise(const kwi_instr *in) {
    kwi_lane lane = lane_of(in);
    const kwi_array *shape = kwi_array_of(in, in->operand_count - 1);
    shape = shape ? shape : kwi_array_of(in, 0);
    int64_t widths[KW_COUNT(lane.x)], steps[KW_COUNT(lane.x)];
    for (int i = 0; i < lane.arity; i++) {
        const kwi_array *array = kwi_array_of(in, i);
        if (array)
            kwi_require_same_sizes(in, array, shape);
        lane.x[i] = kwi_cells_of(in->operands[i]);
        widths[i] = kwi_scalar_parts(in->operands[i]->type);
        steps[i] = array ? widths[i] : 0;
    }
    for (size_t i = 0; i < in->result_count; i++)
        kwi_give(in, i,
                 kwi_array_create(in, in->results[i]->type->element, shape->rank, shape->sizes));
    const kwi_buffer *first = in->results[0]->array->buffer;
    int64_t parts = kwi_scalar_parts(in->results[0]->type);
    for (int64_t at = 0; at < first->count; at += parts) {
        lane.result = first->cells + at;
        lane.second = in->results[in->result_count - 1]->array->buffer->cells + at;
        evaluate(&lane, widths, parts);
        for (int i = 0; i < lane.arity; i++)
            lane.x[i] += steps[i];
    }
}

kwi_cell kwi_compute(const kwi_instr *in, const kwi_operation *operation, const kwi_format *format,
                     const kwi_cell *a, const kwi_cell *b) {
    kwi_cell result;
    evaluate(&(kwi_lane){in, operation, format, format, b ? 2 : 1, {a, b}, &result, &result},
             (const int64_t[]){1, 1}, 1);
    return result;
}
