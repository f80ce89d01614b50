/* The load and store queues, and the order that accesses keep.
 *
 * Accesses form groups: each store or barrier is one, and the loads between them share one. A group
 * follows up to three earlier ones. Where it only keeps their order, it may issue as soon as they
 * have; where it may depend on their data, it waits until they are done. */
#ifndef KW_SIM_UNITS_MEMORY_H
#define KW_SIM_UNITS_MEMORY_H

#include "sim/inflight.h"
#include "sim/snapshot.h"

typedef struct kw_memory_edge {
    struct kw_memory_edge *next;
    struct kw_memory_group *follower;
    bool needs_data;
} kw_memory_edge;

typedef struct kw_memory_group {
    int64_t number; /* counting from 1 */
    uint32_t unissued, blockers;
    int64_t ready_at, done_at; /* as far as is known */
    kw_list_link *waiting;     /* its members, while it has blockers */
    kw_memory_edge *followers;
    kw_memory_edge follows[3]; /* its own places in others' lists */

    /* For blame, by index in the block. */
    uint32_t slowest, culprit;
    uint32_t delay; /* that the culprit still caused when the last blocker issued */
} kw_memory_group;

typedef enum kw_latest_group {
    KW_LATEST_LOAD,
    KW_LATEST_LOAD_BARRIER,
    KW_LATEST_STORE,
    KW_LATEST_STORE_BARRIER,
    KW_LATEST_COUNT
} kw_latest_group;

typedef struct kw_memory {
    kw_memory_group *groups; /* a ring */
    int64_t ring_mask, newest;
    int64_t latest[KW_LATEST_COUNT];  /* numbers; those groups may be done or gone */
    uint32_t loads_left, stores_left; /* entries of the queues */
    bool aliasing;
} kw_memory;

/* False if there is no memory for it. */
bool kw_memory_init(kw_memory *memory, const kw_sim_plan *plan);
void kw_memory_destroy(kw_memory *memory);

/* Puts the instruction in a group, and counts that among its blockers if it has any itself. */
void kw_memory_join(kw_memory *memory, kw_inflight *inst, int64_t now);

/* Returns a list of the instructions whose group no longer has blockers. */
kw_list_link *kw_memory_issue(const kw_inflight *inst, int64_t now);

void kw_memory_note(const kw_memory *memory, bool with_blame, kw_snapshot *snapshot);
void kw_memory_note_group(const kw_memory *memory, const kw_memory_group *group, bool with_blame,
                          kw_snapshot *snapshot);

#endif
