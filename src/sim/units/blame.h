/* Finds out what holds instructions up. It runs only while some listener hears KW_SIM_PRESSURE.
 *
 * llvm-mca blames only the busy resources that its scheduler happens to meet as it scans an
 * unsorted list of ready instructions. To give the same answers, this unit keeps the waiting,
 * pending and ready instructions in three such lists, beside the scheduler's own sorted queues. */
#ifndef KW_SIM_UNITS_BLAME_H
#define KW_SIM_UNITS_BLAME_H

#include "sim/units/ports.h"

/* What is known about the delays of one instruction. */
typedef struct kw_delay_record {
    const kw_register_write
        *write; /* that its last late operand waited for; NULL if none was late */
    int32_t operand;
    uint32_t culprit, cycles;
    int64_t culprit_sequence, heard_at;
    uint64_t obstacles; /* the resources that it last found busy */
    uint32_t pressure_cycles[KW_CAUSE_COUNT];
    bool is_listed;
} kw_delay_record;

typedef struct kw_port_user {
    int64_t sequence, until;
    uint32_t index, cycles;
} kw_port_user;

typedef struct kw_inflight_list {
    kw_inflight **items;
    size_t count;
} kw_inflight_list;

typedef struct kw_blame {
    const kw_cpu *cpu;
    kw_delay_record *records; /* a ring, like that of the instructions */
    int64_t ring_mask;
    kw_inflight_list lists[KW_READY + 1]; /* by state */
    kw_port_user users[KW_MAX_PORTS];     /* the latest of each port */
    bool dispatch_blocked;                /* by a queue, when it last asked */

    /* In this cycle. */
    uint64_t obstacles;
    size_t newly_pending;
    int64_t backlog_growth; /* in micro-ops */

    kw_delay delays[KW_MAX_PORTS + 2];
    uint64_t *sequences;
} kw_blame;

kw_blame *kw_blame_create(const kw_sim_plan *plan, int64_t ring_mask, kw_arena *arena);

/* An instruction's record opens before its operands are looked up, and it is listed when they have
 * been. */
void kw_blame_open(kw_blame *blame, const kw_inflight *inst);
void kw_blame_list(kw_blame *blame, kw_inflight *inst);

/* An operand of `reader` has learnt that it will be there in `cycles`. */
void kw_blame_operand(kw_blame *blame, const kw_inflight *reader, int32_t operand,
                      const kw_inflight *writer, const kw_register_write *write, int64_t cycles,
                      int64_t now);

/* Moves instructions that have left `state` on to the next list. False if there were none. */
bool kw_blame_advance(kw_blame *blame, kw_inflight_state state);

/* Scans the ready instructions for one to issue, and drops that one from the list. */
void kw_blame_scan(kw_blame *blame, const kw_ports *ports);

/* Fills `delays` for an instruction that has just taken its ports, and returns how many there are.
 */
uint32_t kw_blame_close(kw_blame *blame, const kw_inflight *inst, const kw_ports *ports,
                        int64_t now);

/* Dispatch is still at work on a wide instruction. */
void kw_blame_continue(kw_blame *blame, int64_t sequence, int64_t now);

/* At the end of a cycle, fills `sequences` with the instructions under pressure for this cause. */
uint32_t kw_blame_pressure(kw_blame *blame, kw_cause cause, const kw_ports *ports, int64_t now);

void kw_blame_note(const kw_blame *blame, kw_snapshot *snapshot);

#endif
