#include "sim/fast_forward.h"

/* A record costs about as much as running a few dozen instructions. */
enum { LEAST_SPACING = 48 };

static void note_inflight(const kw_sim_state *machine, const kw_inflight *inst,
                          kw_snapshot *snapshot) {
    kw_snapshot_add(snapshot, inst->state | inst->eliminated << 8 | (uint64_t)inst->blockers << 32);
    if (inst->state >= KW_ISSUED) {
        kw_snapshot_add_time(snapshot, inst->done_at + machine->plan.latest_read);
        return;
    }
    kw_snapshot_add_time(snapshot, inst->operands_at);
    for (const kw_edge *edge = inst->readers; edge; edge = edge->next) {
        kw_snapshot_add(snapshot, (uintptr_t)edge->write);
        kw_snapshot_add_sequence(snapshot, edge->reader->sequence);
        kw_snapshot_add(snapshot, (uint64_t)edge->operand << 32 | (uint32_t)edge->delay);
    }
    kw_snapshot_add(snapshot, 0);
    if (inst->group)
        kw_memory_note_group(&machine->memory, inst->group, machine->blame, snapshot);
}

static void note_front(const kw_sim_state *machine, kw_snapshot *snapshot) {
    const kw_overflow *overflow = &machine->overflow;
    const kw_in_order *in_order = &machine->in_order;
    kw_snapshot_add(snapshot, overflow->micro_ops);
    if (overflow->micro_ops)
        kw_snapshot_add(snapshot, overflow->eliminated | overflow->zero_moves << 1);
    if (machine->plan.options.micro_op_queue_size || machine->plan.options.front_end_cycles > 0) {
        kw_snapshot_add_sequence(snapshot, machine->queue.end.sequence);
        kw_snapshot_add(snapshot, machine->queue.credit);
    }
    kw_snapshot_add_time(snapshot, in_order->last_write_back);
    kw_snapshot_add(snapshot, in_order->stalled ? in_order->stall + 1 : 0);
    if (!in_order->stalled)
        return;
    kw_snapshot_add_time(snapshot, in_order->retry_at);
    note_inflight(machine, kw_inflight_at(machine, machine->next.sequence), snapshot);
}

/* Counts of free entries are left out, as are the calendar and the ready queues: the instructions
 * determine them. */
static void note_machine(const kw_sim_state *machine, kw_snapshot *snapshot) {
    snapshot->now = machine->now;
    snapshot->next = machine->next.sequence;
    kw_snapshot_add(snapshot, machine->next.op->index);
    kw_snapshot_add_sequence(snapshot, machine->oldest);
    kw_snapshot_add_sequence(snapshot, machine->issues);
    if (snapshot->differs)
        return;
    kw_ports_note(&machine->ports, snapshot);
    if (snapshot->differs)
        return;
    note_front(machine, snapshot);
    kw_memory_note(&machine->memory, machine->blame, snapshot);
    for (int64_t i = machine->oldest; i < machine->next.sequence && !snapshot->differs; i++)
        note_inflight(machine, kw_inflight_at(machine, i), snapshot);
    kw_registers_note(&machine->plan, kw_oldest_relevant_writer(machine), snapshot);
    if (machine->blame && !snapshot->differs)
        kw_blame_note(machine->blame, snapshot);
}

static bool repeats(kw_fast_forward *search, const kw_sim_state *machine) {
    kw_snapshot *snapshot = &search->snapshot;
    if (snapshot->words.count == 0)
        return false;
    snapshot->recording = snapshot->differs = false;
    snapshot->cursor = 0;
    note_machine(machine, snapshot);
    return !snapshot->differs && snapshot->cursor == snapshot->words.count;
}

static void record(kw_fast_forward *search, kw_sim_state *machine) {
    kw_snapshot *snapshot = &search->snapshot;
    snapshot->recording = true;
    snapshot->differs = false;
    snapshot->words.count = 0;
    note_machine(machine, snapshot);
    search->cycle = machine->now;
    search->sequence = machine->next.sequence;
    search->spacing = KW_MAX(2 * search->spacing, search->most_in_flight / 2 + LEAST_SPACING);
    KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_MARK);
}

/* At least one instruction stays to enter, so no skipped cycle would have seen the stream end. */
static void skip(kw_fast_forward *search, kw_sim_state *machine, int64_t left) {
    uint64_t instructions = machine->next.sequence - search->sequence;
    uint64_t cycles = machine->now - search->cycle, periods = (left - 1) / instructions;
    search->done = true;
    if (!periods)
        return;
    KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_SKIP, .skip = {periods, cycles, instructions});
    machine->skipped_cycles = periods * cycles;
    machine->skipped_instructions = periods * instructions;
    machine->total -= machine->skipped_instructions;
}

void kw_fast_forward_try(kw_fast_forward *search, kw_sim_state *machine) {
    int64_t left = machine->total - KW_MAX(machine->next.sequence, machine->queue.end.sequence);
    if (search->done || left <= LEAST_SPACING)
        return;
    int64_t in_flight = machine->next.sequence - machine->oldest;
    if (in_flight > search->most_in_flight)
        search->most_in_flight = in_flight; /* the window is still filling, so this state is new */
    else if (repeats(search, machine))
        skip(search, machine, left);
    else if (machine->next.sequence >= search->sequence + search->spacing)
        record(search, machine);
}

void kw_fast_forward_destroy(kw_fast_forward *search) {
    kw_vec_destroy(&search->snapshot.words);
}
