/* A front end that delivers instructions at an even pace, into a queue that lets it run ahead while
 * dispatch is stalled. hardware/passes/front_end.c works that pace out from the block's bytes. */
#include "sim/stages/stages.h"

/* Parts of a cycle. The usual paces are whole numbers of them, so that runs turn periodic. */
enum { PARTS = 16 * 3 * 5, QUEUE_SIZE = 64 };

int64_t kw_front_end_fill(kw_sim_state *machine) {
    kw_micro_op_queue *queue = &machine->queue;
    double cycles = KW_MIN(machine->plan.options.front_end_cycles, KW_MAX_LATENCY);
    uint64_t cost = KW_MAX((uint64_t)(cycles * PARTS + 0.5), 1);
    int64_t full = KW_MIN(machine->next.sequence + QUEUE_SIZE, machine->total);
    queue->credit += (uint64_t)machine->plan.count * PARTS;
    queue->end.sequence += (int64_t)(queue->credit / cost);
    queue->credit %= cost;
    if (queue->end.sequence >= full) {
        queue->end.sequence = full;
        queue->credit = 0;
    }
    return queue->end.sequence;
}
