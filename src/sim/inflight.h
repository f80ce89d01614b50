/* An instruction in flight. Nothing counts down: it holds the cycles at which things
 * happen, and whoever changes those wakes it. These live in a ring, in program order. */
#ifndef KW_SIM_INFLIGHT_H
#define KW_SIM_INFLIGHT_H

#include "base/bits.h"
#include "sim/plan.h"

/* Far from the ends of the type, so that a latency can be added to either. */
#define KW_NEVER (INT64_MAX / 2)
#define KW_LONG_AGO (INT64_MIN / 2)

/* A place in a list. An instruction is in at most one: a memory group's, the calendar or a ready
 * queue.
 */
typedef struct kw_list_link {
    struct kw_list_link *next, *previous;
    int64_t key; /* by which ready queues are sorted */
} kw_list_link;

typedef enum kw_inflight_state {
    KW_WAITING, /* for an instruction that has not issued */
    KW_PENDING, /* for a cycle that is known */
    KW_READY,
    KW_ISSUED,
    KW_RETIRED,
} kw_inflight_state;

typedef struct kw_inflight {
    kw_list_link link; /* first, so that a link is its instruction */
    const kw_sim_op *op;
    int64_t sequence;
    int64_t operands_at; /* as far as is known */
    int64_t done_at;     /* KW_NEVER until it issues */
    struct kw_edge *readers;
    struct kw_memory_group *group;
    uint32_t blockers; /* the writes and memory groups that it waits for */
    kw_inflight_state state;
    bool eliminated;
    uint16_t zero_moves;
} kw_inflight;

static inline kw_inflight *kw_inflight_of(kw_list_link *link) {
    return (kw_inflight *)link;
}

#endif
