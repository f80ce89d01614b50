/* The state of one run, which the stages share.
 *
 *     entry ──> micro-op queue ──> dispatch ──> execute ──> retire      out of order
 *     entry ──> in-order issue                                          in order
 *
 * Instructions pass the front of either pipeline in program order, so a cursor is all that a stage
 * needs there. Those from `oldest` up to `next` are in flight. */
#ifndef KW_SIM_MACHINE_H
#define KW_SIM_MACHINE_H

#include "sim/stages/entry.h"
#include "sim/units/blame.h"
#include "sim/units/memory.h"
#include "sim/units/registers.h"
#include "sim/units/scheduler.h"

/* An instruction with more micro-ops than one cycle takes. */
typedef struct kw_overflow {
    uint32_t micro_ops;  /* that are left; 0 if there is none */
    const kw_sim_op *op; /* it is the last one dispatched */
    bool eliminated;
    uint8_t zero_moves;
} kw_overflow;

typedef struct kw_micro_op_queue {
    kw_cursor end;     /* the next to enter */
    uint32_t used;     /* entries */
    kw_cursor counted; /* the first whose entries `used` includes */
    uint64_t credit;   /* the front end's work towards the next */
} kw_micro_op_queue;

typedef struct kw_in_order {
    int64_t retry_at;        /* for the next instruction, if `stalled` */
    int64_t last_write_back; /* which no later result may come before */
    bool stalled;
    uint8_t stall; /* a kw_stall, or KW_STALL_COUNT for one that is not reported */
} kw_in_order;

typedef struct kw_sim_state {
    int64_t now;
    int64_t oldest, total;
    kw_cursor next;
    kw_inflight *ring;
    int64_t ring_mask;
    uint32_t heard; /* the kinds that some listener hears */
    uint32_t reorder_entries_left;
    uint64_t issues; /* so far */
    kw_blame *blame; /* NULL unless it is wanted */

    kw_overflow overflow;
    kw_micro_op_queue queue;
    kw_in_order in_order;

    kw_sim_listener *listeners;
    size_t listener_count;
    uint64_t skipped_cycles, skipped_instructions; /* which `now` and sequences leave out */

    kw_arena arena;
    kw_sim_plan plan;
    kw_registers registers;
    kw_memory memory;
    kw_scheduler scheduler;
    kw_ports ports;
} kw_sim_state;

static inline kw_inflight *kw_inflight_at(const kw_sim_state *machine, int64_t sequence) {
    return &machine->ring[sequence & machine->ring_mask];
}

/* A writer that is older than this can hold up no read. */
static inline int64_t kw_oldest_relevant_writer(const kw_sim_state *machine) {
    return machine->oldest - (int64_t)machine->plan.memory;
}

/* Gives the next instruction its place in the ring. */
static inline kw_inflight *kw_inflight_start(const kw_sim_state *machine) {
    kw_inflight *inst = kw_inflight_at(machine, machine->next.sequence);
    inst->link.key = machine->next.sequence * KW_KEY_STEP;
    inst->op = machine->next.op;
    inst->sequence = machine->next.sequence;
    inst->operands_at = machine->now;
    inst->done_at = KW_NEVER;
    inst->readers = NULL;
    inst->group = NULL;
    inst->blockers = inst->zero_moves = 0;
    inst->state = KW_WAITING;
    inst->eliminated = false;
    return inst;
}

static inline void kw_broadcast(const kw_sim_listener *listeners, size_t count,
                                const kw_sim_event *event) {
    for (size_t i = 0; i < count; i++)
        if (listeners[i].kinds & event->kind)
            listeners[i].on_event(listeners[i].context, event);
}

/* Every stage reports through here. `about` has a null op for an event that is about no
 * instruction. */
static inline void kw_notify(const kw_sim_state *machine, kw_cursor about, kw_sim_event *event) {
    event->cycle = machine->now + machine->skipped_cycles;
    if (about.op) {
        event->index = about.op->index;
        event->instruction = about.op->instruction;
        event->sequence = about.sequence + machine->skipped_instructions;
    }
    kw_broadcast(machine->listeners, machine->listener_count, event);
}

static inline kw_cursor kw_cursor_of(const kw_inflight *inst) {
    return (kw_cursor){inst->op, inst->sequence};
}

#define KW_NO_INSTRUCTION ((kw_cursor){0})

/* The arguments after `about` start the event: its kind, then fields. Unless someone hears that
 * kind, none of them is even evaluated. */
#define KW_NOTIFY(machine, about, kind, ...)                                                       \
    do {                                                                                           \
        if (KW_RARELY((machine)->heard & (kind)))                                                  \
            kw_notify((machine), (about), &(kw_sim_event){(kind), __VA_ARGS__});                   \
    } while (0)

#endif
