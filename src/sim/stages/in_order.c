/* The pipeline of an in-order CPU. The next instruction issues when nothing stands in its way, and
 * until then holds up all the rest. Each retires as soon as it is done. */
#include "sim/stages/stages.h"

/* What keeps an instruction from issuing, and when to ask again. */
typedef struct hazard {
    int64_t cycles;
    kw_stall stall; /* KW_STALL_COUNT for one that is not reported */
} hazard;

static inline int64_t wait_for_operands(const kw_sim_state *machine, const kw_sim_op *op) {
    int64_t horizon = kw_oldest_relevant_writer(machine), wait = 0;
    for (const kw_op_read *read = op->reads; read < op->reads + op->read_count && !wait; read++) {
        for (size_t i = 0; i < read->writers->count; i++) {
            const kw_last_writer *last = read->writers->items[i];
            if (last->sequence >= horizon) {
                int64_t cycles =
                    kw_last_writer_wait(last, kw_read_advance(op, read, last->write), machine->now);
                wait = KW_MAX(wait, cycles);
            }
        }
    }
    return wait;
}

/* Until the next change in a counter that is over its limit. */
static int64_t wait_for_counters(const kw_sim_state *machine, const uint8_t *limits) {
    int64_t soonest = KW_NEVER;
    for (unsigned counter = 0; counter < KW_WAIT_COUNTERS; counter++) {
        int64_t count = 0, first_done = KW_NEVER;
        for (int64_t i = machine->oldest; i < machine->next.sequence; i++) {
            const kw_inflight *inst = kw_inflight_at(machine, i);
            if (inst->state == KW_ISSUED && inst->op->instruction->counters & kw_bit(counter)) {
                count++;
                first_done = KW_MIN(first_done, inst->done_at);
            }
        }
        if (count > limits[counter])
            soonest = KW_MIN(soonest, first_done);
    }
    return soonest == KW_NEVER ? 0 : soonest - machine->now;
}

static inline hazard find_hazard(const kw_sim_state *machine, const kw_inflight *inst) {
    const kw_sim_op *op = inst->op;
    const kw_instruction *instruction = op->instruction;
    int64_t cycles = wait_for_operands(machine, op);
    if (cycles)
        return (hazard){cycles, KW_STALL_REGISTERS};
    if (!kw_ports_can_meet(&machine->ports, op->demand))
        return (hazard){1, KW_STALL_GROUP};
    if (inst->group && inst->group->ready_at > machine->now)
        return (hazard){1, KW_STALL_COUNT};
    if (KW_RARELY(instruction->awaits_counters) &&
        (cycles = wait_for_counters(machine, instruction->counter_limits)))
        return (hazard){cycles, KW_STALL_COUNTERS};
    if (!instruction->retires_out_of_order)
        cycles = machine->in_order.last_write_back - (machine->now + op->first_result);
    return (hazard){cycles, KW_STALL_COUNT};
}

static void report_stall(const kw_sim_state *machine) {
    kw_stall stall = machine->in_order.stall;
    if (stall == KW_STALL_COUNT)
        return;
    KW_NOTIFY(machine, machine->next, KW_SIM_STALL, .stall = stall);
    uint64_t sequence = machine->next.sequence + machine->skipped_instructions;
    kw_cause cause = stall == KW_STALL_REGISTERS ? KW_CAUSE_REGISTER : KW_CAUSE_RESOURCE;
    if (stall != KW_STALL_COUNTERS)
        KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_PRESSURE, .pressure = {cause, 1, &sequence});
}

static inline void retire(kw_sim_state *machine, kw_inflight *inst) {
    inst->state = KW_RETIRED;
    inst->done_at = machine->now;
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_EXECUTED);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_RETIRED,
              .retired = {inst->op->registers_taken.counts});
}

/* While a wide instruction is still issuing, llvm-mca loses any other that finishes: no event tells
 * of its end, and no late read waits for it. Its reports count on that. */
static inline void finish_due(kw_sim_state *machine) {
    kw_list_link *link = kw_calendar_take(&machine->scheduler, machine->now);
    for (; link; link = link->next) {
        kw_inflight *inst = kw_inflight_of(link);
        if (!KW_RARELY(machine->overflow.micro_ops)) {
            retire(machine, inst);
        } else if (inst->sequence != machine->next.sequence - 1) {
            inst->state = KW_RETIRED;
            inst->done_at = KW_LONG_AGO;
        }
    }
}

/* Returns the width that is left in this cycle. */
static uint32_t continue_overflow(kw_sim_state *machine, uint32_t width) {
    uint32_t micro_ops = KW_MIN(machine->overflow.micro_ops, width);
    if ((machine->overflow.micro_ops -= micro_ops))
        return 0;
    kw_inflight *inst = kw_inflight_at(machine, machine->next.sequence - 1);
    if (inst->done_at <= machine->now)
        retire(machine, inst);
    return inst->op->ends_group ? 0 : width - micro_ops;
}

static inline void issue(kw_sim_state *machine, kw_inflight *inst, uint32_t left) {
    const kw_sim_op *op = inst->op;
    kw_ports *ports = &machine->ports;
    kw_entry_advance(&machine->next);
    machine->issues++;
    inst->state = KW_ISSUED;
    inst->done_at = machine->now + op->latency;
    kw_registers_define(inst);
    kw_ports_take(ports, op->demand, machine->now);
    if (inst->group)
        kw_memory_issue(inst, machine->now);

    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_DISPATCHED,
              .dispatched = {op->micro_ops, .registers = op->registers_taken.counts});
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_READY);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_ISSUED,
              .issued = {ports->taken, .use_count = ports->taken_count});

    if (KW_RARELY(op->micro_ops > left))
        machine->overflow = (kw_overflow){op->micro_ops - left, op};
    if (op->latency)
        kw_calendar_add(&machine->scheduler, inst, inst->done_at);
    else if (!machine->overflow.micro_ops)
        retire(machine, inst);
    if (inst->state == KW_ISSUED && !op->instruction->retires_out_of_order)
        machine->in_order.last_write_back = inst->done_at;
}

static inline void forget_retired(kw_sim_state *machine) {
    while (machine->oldest < machine->next.sequence &&
           kw_inflight_at(machine, machine->oldest)->state == KW_RETIRED)
        machine->oldest++;
}

/* The next instruction, if it is its turn. One that is wider than the CPU starts with
 * whatever width is left, even none. */
static inline kw_inflight *take_turn(kw_sim_state *machine, uint32_t left, bool is_first) {
    const kw_sim_op *op = machine->next.op;
    if (machine->in_order.stalled)
        return kw_inflight_at(machine, machine->next.sequence);
    if (machine->next.sequence == machine->total || machine->overflow.micro_ops ||
        (op->micro_ops > left && op->micro_ops <= machine->plan.options.dispatch_width) ||
        (op->instruction->begins_group && !is_first))
        return NULL;
    kw_inflight *inst = kw_inflight_start(machine);
    if (op->accesses_memory)
        kw_memory_join(&machine->memory, inst, machine->now);
    return inst;
}

bool kw_issue_in_order(kw_sim_state *machine) {
    kw_in_order *state = &machine->in_order;
    kw_free_ports(machine);
    finish_due(machine);
    uint32_t left = machine->plan.options.dispatch_width;
    if (KW_RARELY(machine->overflow.micro_ops))
        left = continue_overflow(machine, left);

    for (bool is_first = true; !state->stalled || state->retry_at <= machine->now;) {
        forget_retired(machine);
        kw_inflight *inst = take_turn(machine, left, is_first);
        if (!inst)
            break;
        if (KW_RARELY((uint64_t)(inst->sequence - machine->oldest) >= machine->plan.window))
            return false;
        hazard found = find_hazard(machine, inst);
        if ((state->stalled = found.cycles > 0)) {
            state->retry_at = machine->now + found.cycles;
            state->stall = found.stall;
            break;
        }
        const kw_sim_op *op = inst->op;
        issue(machine, inst, left);
        is_first &= op->micro_ops == 0;
        left = op->ends_group || op->micro_ops > left ? 0 : left - op->micro_ops;
    }
    if (state->stalled && KW_RARELY(machine->heard & (KW_SIM_STALL | KW_SIM_PRESSURE)))
        report_stall(machine);
    return true;
}
