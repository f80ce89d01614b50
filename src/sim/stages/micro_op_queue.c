/* The queue between the decoders and dispatch. An instruction can pass through in one cycle, but
 * its entries are free again only in the next. */
#include "sim/stages/stages.h"

static uint32_t entries_for(const kw_sim_op *op, uint32_t size) {
    return KW_MAX(KW_MIN(op->micro_ops, size), 1);
}

int64_t kw_micro_op_queue_fill(kw_sim_state *machine) {
    kw_micro_op_queue *queue = &machine->queue;
    uint32_t size = machine->plan.options.micro_op_queue_size;
    for (; queue->counted.sequence < machine->next.sequence; kw_entry_advance(&queue->counted))
        queue->used -= entries_for(queue->counted.op, size);

    int64_t end = machine->total, throughput = machine->plan.options.decoder_throughput;
    if (throughput)
        end = KW_MIN(end, queue->end.sequence + throughput);
    for (; queue->end.sequence < end; kw_entry_advance(&queue->end)) {
        uint32_t entries = entries_for(queue->end.op, size);
        if (entries > size - queue->used)
            break;
        queue->used += entries;
    }
    return queue->end.sequence;
}
