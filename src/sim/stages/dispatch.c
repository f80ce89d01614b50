/* The dispatch stage. In program order, and as far as its width allows, it finds room for each
 * instruction, renames its registers and hands it to the execute stage. */
#include "sim/stages/stages.h"

#include <string.h>

/* A merging write's operand number. Reads come after writes, and so outrank them in blame. */
enum { FIRST_WRITE = -(1 << 16) };

/* The first of the scheduler's queues that has no room, or KW_STALL_COUNT. */
static inline kw_stall find_full_queue(const kw_sim_state *machine, const kw_sim_op *op) {
    if (op->unqueued & machine->ports.blocking)
        return KW_STALL_GROUP;
    if (op->queues & machine->scheduler.full)
        return KW_STALL_SCHEDULER;
    if (op->loads > machine->memory.loads_left)
        return KW_STALL_LOAD_QUEUE;
    return op->stores > machine->memory.stores_left ? KW_STALL_STORE_QUEUE : KW_STALL_COUNT;
}

static inline bool has_room(kw_sim_state *machine, const kw_sim_op *op) {
    bool in_buffer = op->reorder_entries <= machine->reorder_entries_left;
    bool in_files = kw_registers_suffice(&machine->registers, op);
    kw_stall queue = find_full_queue(machine, op);
    if (KW_RARELY(machine->blame))
        machine->blame->dispatch_blocked = queue != KW_STALL_COUNT;
    if (in_buffer & in_files & (queue == KW_STALL_COUNT))
        return true;
    if (!(machine->heard & KW_SIM_STALL))
        return false;

    if (!in_buffer)
        KW_NOTIFY(machine, machine->next, KW_SIM_STALL, .stall = KW_STALL_REORDER_BUFFER);
    if (!in_files)
        KW_NOTIFY(machine, machine->next, KW_SIM_STALL, .stall = KW_STALL_REGISTERS);
    if (queue != KW_STALL_COUNT)
        KW_NOTIFY(machine, machine->next, KW_SIM_STALL, .stall = queue);
    return false;
}

/* Makes an operand wait for the write in `last`, which it may take `advance` cycles early. */
KW_INLINE void depend(kw_sim_state *machine, kw_inflight *inst, int32_t operand,
                      const kw_last_writer *last, int32_t advance) {
    kw_inflight *writer = last->writer;
    if (writer->state >= KW_ISSUED) {
        int64_t wait = kw_last_writer_wait(last, advance, machine->now);
        inst->operands_at = KW_MAX(inst->operands_at, machine->now + wait);
        if (KW_RARELY(machine->blame))
            kw_blame_operand(machine->blame, inst, operand, writer, last->write,
                             operand < 0 ? wait + advance : wait, machine->now);
        return;
    }
    kw_edge *edge = machine->registers.spare_edges;
    if (KW_RARELY(!edge))
        edge = kw_edges_create(&machine->arena);
    machine->registers.spare_edges = edge->next;
    *edge = (kw_edge){writer->readers, inst, last->write, (int32_t)last->write->latency - advance,
                      operand};
    writer->readers = edge;
    inst->blockers++;
    kw_scheduler_add_reader(writer);
}

static bool repeats_a_write(kw_last_writer *const *writers, size_t last) {
    for (size_t i = 0; i < last; i++)
        if (writers[i]->sequence == writers[last]->sequence &&
            writers[i]->write == writers[last]->write)
            return true;
    return false;
}

static void rename_any_read(kw_sim_state *machine, kw_inflight *inst, const kw_op_read *read) {
    const kw_last_writers *writers = read->own->alias ? read->own->alias : read->writers;
    for (size_t i = 0; i < writers->count; i++) {
        const kw_last_writer *last = writers->items[i];
        if (last->sequence >= kw_oldest_relevant_writer(machine) &&
            !repeats_a_write(writers->items, i))
            depend(machine, inst, read->number, last, kw_read_advance(inst->op, read, last->write));
    }
}

static inline void rename_reads(kw_sim_state *machine, kw_inflight *inst) {
    int64_t horizon = kw_oldest_relevant_writer(machine);
    const kw_op_read *read = inst->op->reads, *end = read + inst->op->read_count;
    for (; read < end; read++) {
        if (!read->is_plain || read->own->alias)
            rename_any_read(machine, inst, read);
        else if (read->own->sequence >= horizon)
            depend(machine, inst, read->number, read->own, read->advance);
    }
}

/* A write to part of a register need only finish after the write that it merges with. */
static void rename_merges(kw_sim_state *machine, kw_inflight *inst) {
    for (uint32_t i = 0; i < inst->op->merge_count; i++) {
        const kw_op_write *merge = &inst->op->merges[i];
        if (merge->last->sequence >= machine->oldest)
            depend(machine, inst, FIRST_WRITE + i, merge->last,
                   KW_MAX(merge->write->latency, 1) - 1);
    }
}

/* Returns the physical registers that it takes. */
static inline kw_packed_counts rename_registers(kw_sim_state *machine, kw_inflight *inst) {
    const kw_sim_op *op = inst->op;
    if (op->move && kw_registers_eliminate(&machine->registers, machine->plan.cpu, inst))
        return (kw_packed_counts){0};
    if (KW_RARELY(machine->blame))
        kw_blame_open(machine->blame, inst);
    rename_reads(machine, inst);
    if (KW_RARELY(op->merge_count))
        rename_merges(machine, inst);
    kw_registers_define(inst);
    machine->registers.headroom.packed -= op->registers_taken.packed;
    return op->registers_taken;
}

/* Goes on with an instruction wider than dispatch, and returns the width that it uses. */
static uint32_t continue_overflow(kw_sim_state *machine, uint32_t width) {
    kw_overflow *overflow = &machine->overflow;
    kw_cursor about = {overflow->op, machine->next.sequence - 1};
    uint32_t micro_ops = KW_MIN(overflow->micro_ops, width);
    overflow->micro_ops -= micro_ops;
    if (machine->blame)
        kw_blame_continue(machine->blame, about.sequence, machine->now);
    KW_NOTIFY(machine, about, KW_SIM_DISPATCHED,
              .dispatched = {micro_ops, true, overflow->eliminated, overflow->zero_moves});
    return micro_ops;
}

void kw_dispatch(kw_sim_state *machine, int64_t limit) {
    uint32_t width = machine->plan.options.dispatch_width, left = width;
    if (KW_RARELY(machine->overflow.micro_ops))
        left -= continue_overflow(machine, width);
    memset(machine->registers.moves_eliminated, 0, sizeof machine->registers.moves_eliminated);

    while (machine->next.sequence < limit) {
        const kw_sim_op *op = machine->next.op;
        if (op->width_needed > left || !has_room(machine, op))
            break;
        kw_inflight *inst = kw_inflight_start(machine);
        kw_entry_advance(&machine->next);
        machine->reorder_entries_left -= op->reorder_entries;
        kw_packed_counts taken = rename_registers(machine, inst);

        uint32_t micro_ops = KW_MIN(op->micro_ops, width);
        left = op->ends_group ? 0 : left - micro_ops;
        if (KW_RARELY(op->micro_ops > width))
            machine->overflow =
                (kw_overflow){op->micro_ops - width, op, inst->eliminated, inst->zero_moves};
        KW_NOTIFY(
            machine, kw_cursor_of(inst), KW_SIM_DISPATCHED,
            .dispatched = {micro_ops, false, inst->eliminated, inst->zero_moves, taken.counts});
        kw_execute_accept(machine, inst);
    }
}
