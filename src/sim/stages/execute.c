/* The execute stage. An instruction waits until all its blockers have issued, and then knows the
 * cycle in which it will be ready. It sleeps in the calendar until then, and issues when its ports
 * are free. Nothing looks at it in between. */
#include "sim/stages/stages.h"

static inline int64_t ready_at(const kw_inflight *inst) {
    return inst->group ? KW_MAX(inst->operands_at, inst->group->ready_at) : inst->operands_at;
}

static inline void make_ready(kw_sim_state *machine, kw_inflight *inst) {
    inst->state = KW_READY;
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_READY);
    kw_scheduler_add_ready(&machine->scheduler, inst);
}

/* For an instruction that has no blockers left. */
static inline void schedule(kw_sim_state *machine, kw_inflight *inst) {
    int64_t cycle = ready_at(inst);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_PENDING);
    if (cycle <= machine->now) {
        make_ready(machine, inst);
    } else {
        inst->state = KW_PENDING;
        kw_calendar_add(&machine->scheduler, inst, cycle);
    }
}

static inline void unblock(kw_sim_state *machine, kw_inflight *inst) {
    if (--inst->blockers == 0)
        schedule(machine, inst);
}

static inline void wake_readers(kw_sim_state *machine, const kw_inflight *inst) {
    for (kw_edge *edge = inst->readers, *next; edge; edge = next) {
        kw_inflight *reader = edge->reader;
        reader->operands_at = KW_MAX(reader->operands_at, machine->now + edge->delay);
        if (KW_RARELY(machine->blame))
            kw_blame_operand(machine->blame, reader, edge->operand, inst, edge->write,
                             edge->operand < 0 ? (int32_t)edge->write->latency : edge->delay,
                             machine->now);
        unblock(machine, reader);
        next = edge->next;
        edge->next = machine->registers.spare_edges;
        machine->registers.spare_edges = edge;
    }
}

static inline void wake_accesses(kw_sim_state *machine, const kw_inflight *inst) {
    for (kw_list_link *link = kw_memory_issue(inst, machine->now), *next; link; link = next) {
        next = link->next;
        unblock(machine, kw_inflight_of(link));
    }
}

/* Retirement only compares cycles, so the end of execution is in the calendar only if it is heard.
 */
static void schedule_end(kw_sim_state *machine, kw_inflight *inst) {
    if (inst->done_at == machine->now)
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_EXECUTED);
    else
        kw_calendar_add(&machine->scheduler, inst, inst->done_at);
}

static void issue(kw_sim_state *machine, kw_inflight *inst) {
    const kw_sim_op *op = inst->op;
    kw_ports *ports = &machine->ports;
    kw_blame *blame = machine->blame;
    inst->state = KW_ISSUED;
    inst->done_at = machine->now + op->latency;
    machine->issues++;
    kw_scheduler_release(&machine->scheduler, op->queues);
    kw_ports_take(ports, op->demand, machine->now);

    uint32_t delay_count = KW_RARELY(blame) ? kw_blame_close(blame, inst, ports, machine->now) : 0;
    if (KW_RARELY(machine->heard & KW_SIM_BUFFERS_RELEASED) && op->instruction->buffers)
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_BUFFERS_RELEASED,
                  .buffers = op->instruction->buffers);
    KW_NOTIFY(
        machine, kw_cursor_of(inst), KW_SIM_ISSUED,
        .issued = {ports->taken, blame ? blame->delays : NULL, ports->taken_count, delay_count});
    if (KW_RARELY(machine->heard & KW_SIM_EXECUTED))
        schedule_end(machine, inst);

    wake_readers(machine, inst);
    if (inst->group)
        wake_accesses(machine, inst);
    if (KW_RARELY(blame) && (inst->readers || inst->group) && kw_blame_advance(blame, KW_WAITING))
        kw_blame_advance(blame, KW_PENDING);
}

void kw_execute(kw_sim_state *machine) {
    kw_blame *blame = machine->blame;
    kw_free_ports(machine);

    kw_list_link *due = kw_calendar_take(&machine->scheduler, machine->now);
    for (kw_list_link *link = due, *next; link; link = next) {
        kw_inflight *inst = kw_inflight_of(link);
        next = link->next;
        if (KW_RARELY(inst->state == KW_ISSUED))
            KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_EXECUTED);
        else
            make_ready(machine, inst);
    }
    if (KW_RARELY(blame) && due)
        kw_blame_advance(blame, KW_PENDING);

    for (;;) {
        if (KW_RARELY(blame))
            kw_blame_scan(blame, &machine->ports);
        kw_inflight *inst = kw_scheduler_choose(&machine->scheduler, &machine->ports);
        if (!inst)
            break;
        issue(machine, inst);
    }
}

static void pass_eliminated(kw_sim_state *machine, kw_inflight *inst) {
    inst->state = KW_ISSUED;
    inst->done_at = machine->now;
    machine->issues++;
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_PENDING);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_READY);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_ISSUED);
    KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_EXECUTED);
}

void kw_execute_accept(kw_sim_state *machine, kw_inflight *inst) {
    const kw_sim_op *op = inst->op;
    if (inst->eliminated) {
        pass_eliminated(machine, inst);
        return;
    }
    kw_scheduler_reserve(&machine->scheduler, op->queues);
    machine->ports.blocking ^= op->unqueued;
    if (op->accesses_memory) {
        machine->memory.loads_left -= op->loads;
        machine->memory.stores_left -= op->stores;
        kw_memory_join(&machine->memory, inst, machine->now);
    }
    if (KW_RARELY(machine->heard & KW_SIM_BUFFERS_RESERVED) && op->instruction->buffers)
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_BUFFERS_RESERVED,
                  .buffers = op->instruction->buffers);
    if (KW_RARELY(machine->blame))
        machine->blame->backlog_growth += op->micro_ops;

    if (KW_RARELY(op->issues_at_dispatch) && !inst->blockers && ready_at(inst) <= machine->now) {
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_PENDING);
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_READY);
        issue(machine, inst);
        return;
    }
    if (!inst->blockers)
        schedule(machine, inst);
    if (KW_RARELY(machine->blame))
        kw_blame_list(machine->blame, inst);
}

static void report_cause(kw_sim_state *machine, kw_cause cause, uint64_t resources) {
    kw_blame *blame = machine->blame;
    uint32_t count = kw_blame_pressure(blame, cause, &machine->ports, machine->now);
    for (uint32_t i = 0; i < count; i++)
        blame->sequences[i] += machine->skipped_instructions;
    if (count || resources)
        KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_PRESSURE,
                  .pressure = {cause, count, blame->sequences, resources});
}

void kw_execute_report_pressure(kw_sim_state *machine) {
    kw_blame *blame = machine->blame;
    if (blame->dispatch_blocked || blame->backlog_growth > 0) {
        if (blame->obstacles)
            report_cause(machine, KW_CAUSE_RESOURCE, blame->obstacles);
        report_cause(machine, KW_CAUSE_REGISTER, 0);
        report_cause(machine, KW_CAUSE_MEMORY, 0);
    }
    blame->obstacles = blame->newly_pending = blame->backlog_growth = 0;
}
