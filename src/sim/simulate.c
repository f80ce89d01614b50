/* One run: it sets the machine up, turns the clock, and between cycles sees to the listeners, to
 * fast-forwarding and to a machine that has stopped. */
#include "base/error.h"
#include "sim/fast_forward.h"
#include "sim/stages/stages.h"

#include <inttypes.h>

static inline void run_out_of_order(kw_sim_state *machine) {
    kw_retire(machine);
    kw_execute(machine);
    const kw_sim_options *options = &machine->plan.options;
    kw_dispatch(machine, options->front_end_cycles > 0  ? kw_front_end_fill(machine)
                         : options->micro_op_queue_size ? kw_micro_op_queue_fill(machine)
                                                        : machine->total);
    if (KW_RARELY(machine->blame))
        kw_execute_report_pressure(machine);
}

/* Drops the listeners that have heard enough. True if the rest can all do without some periods. */
static bool review_listeners(kw_sim_state *machine) {
    size_t kept = 0;
    bool can_skip = true;
    uint64_t retired = machine->oldest + machine->skipped_instructions;
    machine->heard = 0;
    for (size_t i = 0; i < machine->listener_count; i++) {
        kw_sim_listener listener = machine->listeners[i];
        if (listener.iterations && retired &&
            (retired - 1) / machine->plan.count >= listener.iterations)
            continue;
        machine->listeners[kept++] = listener;
        machine->heard |= listener.kinds;
        can_skip &= (listener.kinds & KW_SIM_SKIP) && !listener.iterations;
    }
    machine->listener_count = kept;
    return can_skip;
}

static kw_error *stopped(const kw_sim_state *machine) {
    const kw_sim_op *op = machine->next.op;
    if (machine->oldest < machine->next.sequence)
        op = kw_inflight_at(machine, machine->oldest)->op;
    return kw_error_create(KW_ERROR_UNSUPPORTED, "%s's model stalls for good at '%s'",
                           machine->plan.cpu->name, op->instruction->text);
}

static inline bool is_finished(const kw_sim_state *machine) {
    return machine->oldest == machine->total;
}

static kw_error *run(kw_sim_state *machine, kw_fast_forward *search) {
    const kw_sim_plan *plan = &machine->plan;
    bool can_skip = review_listeners(machine);
    int64_t patience = 2 * (int64_t)(plan->longest_wait + plan->latest_read) + 64;
    int64_t next_iteration = plan->count, deadline = patience, progress = 0;
    for (; !is_finished(machine); machine->now++) {
        KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_CYCLE_BEGIN);
        if (plan->cpu->out_of_order)
            run_out_of_order(machine);
        else if (!kw_issue_in_order(machine))
            return kw_error_create(KW_ERROR_LIMIT,
                                   "more than %" PRIu64 " instructions are in "
                                   "flight at once",
                                   plan->window);
        KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_CYCLE_END);

        if (machine->next.sequence >= next_iteration) {
            next_iteration = machine->next.sequence - machine->next.op->index + plan->count;
            can_skip = can_skip || review_listeners(machine);
            if (can_skip && !plan->options.no_fast_forward)
                kw_fast_forward_try(search, machine);
        }
        if (KW_RARELY(machine->now == deadline)) {
            int64_t before = progress;
            progress = machine->oldest + machine->issues + machine->next.sequence;
            if (progress == before)
                return stopped(machine);
            deadline += patience;
        }
    }
    return NULL;
}

static kw_error *set_up(kw_sim_state *machine, const kw_block *block,
                        const kw_sim_options *options) {
    kw_sim_plan *plan = &machine->plan;
    kw_arena *arena = &machine->arena;
    KW_TRY(kw_plan_make(block, options, arena, plan));
    machine->total = plan->options.iterations * plan->count;
    machine->next = machine->queue.end = machine->queue.counted = kw_entry_start(plan);
    machine->reorder_entries_left = plan->cpu->reorder_buffer_size;
    machine->ring_mask = kw_power_of_two_above(plan->window + plan->memory) - 1;
    machine->ring = malloc((machine->ring_mask + 1) * sizeof *machine->ring);
    if (!machine->ring || !kw_memory_init(&machine->memory, plan))
        return kw_error_create(KW_ERROR_LIMIT, "out of memory for the simulation");
    kw_registers_init(&machine->registers, plan);
    kw_scheduler_init(&machine->scheduler, plan, arena);
    kw_ports_init(&machine->ports, plan, arena);

    for (size_t i = 0; i < machine->listener_count && !machine->blame; i++)
        if (plan->cpu->out_of_order && machine->listeners[i].kinds & KW_SIM_PRESSURE)
            machine->blame = kw_blame_create(plan, machine->ring_mask, arena);
    return NULL;
}

kw_error *kw_simulate(const kw_block *block, const kw_sim_options *options,
                      const kw_sim_listener *listeners, size_t listener_count, uint64_t *cycles) {
    kw_sim_state machine = {.listener_count = listener_count};
    machine.listeners = kw_arena_copy(&machine.arena, listeners, listener_count, sizeof *listeners);
    kw_fast_forward search = {0};
    kw_error *error = set_up(&machine, block, options);
    if (!error)
        error = run(&machine, &search);
    if (cycles)
        *cycles = machine.now + machine.skipped_cycles;

    kw_fast_forward_destroy(&search);
    kw_memory_destroy(&machine.memory);
    free(machine.ring);
    kw_arena_destroy(&machine.arena);
    return error;
}
