/* Scheduler statistics: how many micro-ops issued in each cycle, and how full the queues were. */
#include "sim/views/views.h"

typedef struct counts {
    const kw_cpu *cpu;
    uint64_t buffers;       /* that the block uses */
    uint64_t memory_queues; /* whose entries count from dispatch to the end of execution */
    kw_tally histogram;
    size_t in_this_cycle;
    kw_occupancy_meter entries[KW_MAX_RESOURCES];
} counts;

static uint64_t bit_of(uint8_t resource) {
    return resource == KW_NO_RESOURCE ? 0 : kw_bit(resource);
}

static uint64_t memory_queues_of(const kw_cpu *cpu, const kw_instruction *instruction) {
    return (instruction->loads ? bit_of(cpu->load_queue) : 0) |
           (instruction->stores ? bit_of(cpu->store_queue) : 0);
}

static void change(counts *seen, uint64_t buffers, int64_t step) {
    KW_EACH_BIT (buffer, buffers)
        seen->entries[buffer].level += step;
}

static void on_event(void *context, const kw_sim_event *event) {
    counts *seen = context;
    switch (event->kind) {
    case KW_SIM_DISPATCHED:
        change(seen, memory_queues_of(seen->cpu, event->instruction), !event->dispatched.continued);
        break;
    case KW_SIM_ISSUED:
        seen->in_this_cycle += event->instruction->micro_ops;
        break;
    case KW_SIM_EXECUTED:
        change(seen, memory_queues_of(seen->cpu, event->instruction), -1);
        break;
    case KW_SIM_BUFFERS_RESERVED:
    case KW_SIM_BUFFERS_RELEASED:
        change(seen, event->buffers & ~seen->memory_queues,
               event->kind == KW_SIM_BUFFERS_RESERVED ? 1 : -1);
        break;
    case KW_SIM_CYCLE_END:
        kw_tally_add(&seen->histogram, seen->in_this_cycle, 1);
        seen->in_this_cycle = 0;
        KW_EACH_BIT (buffer, seen->buffers)
            kw_occupancy_meter_sample(&seen->entries[buffer]);
        break;
    default:
        kw_tally_repeat(&seen->histogram, event);
        KW_EACH_BIT (buffer, seen->buffers)
            kw_occupancy_meter_repeat(&seen->entries[buffer], event);
    }
}

static kw_sim_listener listen(const kw_analysis *analysis, kw_arena *arena) {
    const kw_block *block = analysis->block;
    counts *seen = kw_arena_alloc(arena, 1, sizeof *seen);
    seen->cpu = block->cpu;
    seen->buffers = seen->memory_queues =
        bit_of(block->cpu->load_queue) | bit_of(block->cpu->store_queue);
    for (size_t i = 0; i < block->count; i++)
        seen->buffers |= block->instructions[i].buffers;
    seen->histogram = kw_tally_create(arena, block->cpu->port_count + 1);
    uint32_t kinds = KW_SIM_ISSUED | KW_SIM_BUFFERS_RESERVED | KW_SIM_BUFFERS_RELEASED |
                     KW_SIM_CYCLE_END | KW_SIM_REPEATS;
    return (kw_sim_listener){
        on_event, seen, kinds | (seen->memory_queues ? KW_SIM_DISPATCHED | KW_SIM_EXECUTED : 0)};
}

static void conclude(void *context, kw_analysis *analysis, kw_arena *arena) {
    const counts *seen = context;
    kw_scheduler_statistics *statistics = kw_arena_alloc(arena, 1, sizeof *statistics);
    statistics->micro_ops = kw_tally_histogram(&seen->histogram);
    KW_EACH_BIT (buffer, seen->buffers)
        statistics->buffers[buffer] =
            kw_occupancy_meter_read(&seen->entries[buffer], analysis->cycles);
    analysis->scheduler = statistics;
}

static void print_queues(const kw_cpu *cpu, const kw_occupancy *buffers, kw_page *page) {
    bool used = false;
    for (uint32_t i = 0; i < cpu->resource_count; i++)
        used |= buffers[i].peak > 0;
    kw_put(page, "\nScheduler's queue usage:\n");
    if (!used) {
        kw_put_lines(page, "No scheduler resources used.\n");
        return;
    }
    kw_put_lines(page, "[1] Resource name.\n"
                       "[2] Average number of used buffer entries.\n"
                       "[3] Maximum number of used buffer entries.\n"
                       "[4] Total number of buffer entries.\n\n"
                       " [1]            [2]        [3]        [4]\n");
    for (uint32_t i = 0; i < cpu->resource_count; i++) {
        const kw_resource *resource = &cpu->resources[cpu->listed[i]];
        kw_occupancy entries = buffers[cpu->listed[i]];
        if (resource->buffer_size <= 0)
            continue;
        kw_put(page, resource->name);
        kw_pad(page, 17);
        // NOLINTNEXTLINE(bugprone-incorrect-roundings): llvm-mca rounds to tenths, then drops them
        kw_put_count(page, (uint64_t)(entries.average * 10 + 0.5) / 10);
        kw_pad(page, 28);
        kw_put_count(page, entries.peak);
        kw_pad(page, 39);
        kw_put_count(page, resource->buffer_size);
        kw_put_lines(page, "\n");
    }
}

static void print(const kw_analysis *analysis, kw_page *page) {
    kw_put(page, "\n\nSchedulers - number of cycles where we saw N micro opcodes issued:\n"
                 "[# issued], [# cycles]\n");
    kw_put_histogram(page, kw_put_fixed, analysis->scheduler->micro_ops, analysis->cycles, 10,
                     false);
    print_queues(analysis->block->cpu, analysis->scheduler->buffers, page);
}

const kw_view_kind kw_scheduler_view = {KW_VIEW_SCHEDULER, listen, conclude, print};
