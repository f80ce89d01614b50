#include "sim/plan.h"

#include "base/bits.h"
#include "base/error.h"
#include "base/memory.h"
#include "sim/units/last_writers.h"
#include "sim/units/ports.h"

#include <inttypes.h>

enum { DEFAULT_ITERATIONS = 100, LARGEST_WINDOW = 1 << 20 };

/* A scheduler's key holds a sequence number in its upper 47 bits. */
static const uint64_t longest_run = UINT64_C(1) << 46;

static uint32_t queue_size(const kw_cpu *cpu, uint8_t resource) {
    return resource == KW_NO_RESOURCE ? 0 : KW_MAX(cpu->resources[resource].buffer_size, 0);
}

static kw_sim_options with_defaults(const kw_cpu *cpu, const kw_sim_options *given) {
    kw_sim_options options = given ? *given : (kw_sim_options){0};
    if (!options.dispatch_width || !cpu->out_of_order)
        options.dispatch_width = cpu->width;
    if (!options.load_queue_size)
        options.load_queue_size = queue_size(cpu, cpu->load_queue);
    if (!options.store_queue_size)
        options.store_queue_size = queue_size(cpu, cpu->store_queue);
    return options;
}

static uint32_t longest_wait(const kw_instruction *instruction) {
    uint32_t longest = KW_MAX(instruction->latency, instruction->micro_ops);
    for (uint32_t i = 0; i < instruction->write_count; i++)
        longest = KW_MAX(longest, instruction->writes[i].latency);
    for (uint32_t i = 0; i < instruction->use_count; i++)
        longest = KW_MAX(longest, instruction->uses[i].cycles);
    return longest;
}

static kw_sim_op plan_op(const kw_sim_plan *plan, const kw_instruction *instruction,
                         uint32_t index) {
    uint32_t width = plan->options.dispatch_width;
    kw_sim_op op = {
        .next = &plan->ops[index + 1 == plan->count ? 0 : index + 1],
        .instruction = instruction,
        .index = index,
        .micro_ops = instruction->micro_ops,
        .latency = instruction->latency,
        .width_needed =
            instruction->begins_group ? width : KW_MAX(KW_MIN(instruction->micro_ops, width), 1),
        .reorder_entries =
            KW_MAX(KW_MIN(instruction->micro_ops, plan->cpu->reorder_buffer_size), 1),
        .first_result = instruction->latency,
        .loads = instruction->loads,
        .stores = instruction->stores,
        .accesses_memory = instruction->loads || instruction->stores,
        .ends_group = instruction->ends_group,
        .issues_at_dispatch = instruction->issues_at_dispatch,
    };
    for (uint32_t i = 0; i < instruction->write_count; i++)
        op.first_result = KW_MIN(op.first_result, instruction->writes[i].latency);
    KW_EACH_BIT (buffer, instruction->buffers) {
        int32_t size = plan->cpu->resources[buffer].buffer_size;
        op.queues |= size > 0 ? kw_bit(buffer) : 0;
        op.unqueued |= size == 0 ? kw_bit(buffer) : 0;
    }
    return op;
}

/* The most instructions that start in one cycle. Those with no micro-ops use up no width. */
static uint64_t largest_burst(const kw_sim_plan *plan) {
    uint64_t weightless = 0;
    for (uint32_t i = 0; i < plan->count; i++)
        weightless += plan->ops[i].micro_ops == 0;
    if (weightless == plan->count)
        return LARGEST_WINDOW;
    return KW_MIN((plan->options.dispatch_width + UINT64_C(2)) * (weightless + 1), LARGEST_WINDOW);
}

static void size_window(kw_sim_plan *plan) {
    uint64_t total = plan->options.iterations * plan->count, burst = largest_burst(plan);
    plan->window =
        plan->cpu->out_of_order ? plan->cpu->reorder_buffer_size : burst * (plan->longest_wait + 2);
    plan->window = KW_MIN(KW_MIN(plan->window, LARGEST_WINDOW), total);
    if (plan->latest_read)
        plan->memory =
            KW_MIN(plan->window + plan->latest_read * KW_MIN(burst, plan->window), total);
}

kw_error *kw_plan_count_iterations(const kw_block *block, const kw_sim_options *options,
                                   uint64_t *iterations) {
    *iterations = options->iterations ? options->iterations : DEFAULT_ITERATIONS;
    if (block->count == 0)
        return kw_error_create(KW_ERROR_INPUT, "the block has no instructions");
    if (block->count > INT32_MAX / 3 || *iterations > longest_run / block->count)
        return kw_error_create(KW_ERROR_LIMIT, "a run is limited to %" PRIu64 " instructions",
                               longest_run);
    return NULL;
}

kw_error *kw_plan_make(const kw_block *block, const kw_sim_options *options, kw_arena *arena,
                       kw_sim_plan *plan) {
    *plan = (kw_sim_plan){block->cpu, with_defaults(block->cpu, options), .count = block->count};
    KW_TRY(kw_plan_count_iterations(block, &plan->options, &plan->options.iterations));
    plan->ops = kw_arena_alloc(arena, plan->count, sizeof *plan->ops);
    for (uint32_t i = 0; i < plan->count; i++) {
        const kw_instruction *instruction = &block->instructions[i];
        plan->ops[i] = plan_op(plan, instruction, i);
        plan->longest_wait = KW_MAX(plan->longest_wait, longest_wait(instruction));
        if (plan->longest_wait > KW_MAX_LATENCY)
            return kw_error_create(KW_ERROR_LIMIT, "'%s' takes %u cycles; the limit is %d",
                                   instruction->text, plan->longest_wait, KW_MAX_LATENCY);
    }
    kw_plan_demands(plan, arena);
    kw_plan_last_writers(plan, arena);
    size_window(plan);
    return NULL;
}
