/* The retire stage, with its control: instructions leave in order, the cycle after they are done at
 * the soonest, and give back their registers and their entries in the reorder buffer and queues. */
#include "sim/stages/stages.h"

void kw_retire(kw_sim_state *machine) {
    int64_t end = machine->next.sequence, width = machine->plan.cpu->retire_width;
    if (width)
        end = KW_MIN(end, machine->oldest + width);
    for (; machine->oldest < end; machine->oldest++) {
        kw_inflight *inst = kw_inflight_at(machine, machine->oldest);
        if (inst->done_at >= machine->now)
            break;
        const kw_sim_op *op = inst->op;
        kw_packed_counts freed = {inst->eliminated ? 0 : op->registers_taken.packed};
        inst->state = KW_RETIRED;
        machine->registers.headroom.packed += freed.packed;
        machine->reorder_entries_left += op->reorder_entries;
        machine->memory.loads_left += op->loads;
        machine->memory.stores_left += op->stores;
        KW_NOTIFY(machine, kw_cursor_of(inst), KW_SIM_RETIRED, .retired = {freed.counts});
    }
}
