/* What each stage does in one cycle. The back of the pipeline goes first, to make room. */
#ifndef KW_SIM_STAGES_H
#define KW_SIM_STAGES_H

#include "sim/machine.h"

void kw_retire(kw_sim_state *machine);

/* In either pipeline, before anything issues. */
static inline void kw_free_ports(kw_sim_state *machine) {
    uint64_t freed = kw_ports_release(&machine->ports, machine->now);
    if (KW_RARELY(machine->heard & KW_SIM_PORTS_FREED) && freed)
        KW_NOTIFY(machine, KW_NO_INSTRUCTION, KW_SIM_PORTS_FREED, .ports = freed);
}

/* Wakes the instructions whose cycle has come, and issues all that the ports allow. */
void kw_execute(kw_sim_state *machine);

/* Takes an instruction from dispatch. */
void kw_execute_accept(kw_sim_state *machine, kw_inflight *inst);

/* After dispatch, tells whether the scheduler's backlog grew and why. Needs the blame unit. */
void kw_execute_report_pressure(kw_sim_state *machine);

/* Fills the queue, and returns the sequence number up to which dispatch may go. */
int64_t kw_micro_op_queue_fill(kw_sim_state *machine);

/* The same, for a front end that is known only by its pace. */
int64_t kw_front_end_fill(kw_sim_state *machine);

void kw_dispatch(kw_sim_state *machine, int64_t limit);

/* The whole of an in-order pipeline. False if more is in flight than the ring holds. */
bool kw_issue_in_order(kw_sim_state *machine);

/* In place of a pipeline: one ISSUED event for each instruction, whose uses cover every port that
 * could serve it. Their cycles are to be divided by kw_tables_scale. */
void kw_tabulate(const kw_block *block, const kw_sim_listener *listeners, size_t listener_count);
uint32_t kw_tables_scale(const kw_cpu *cpu);

#endif
