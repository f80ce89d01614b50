/* The scheduler: its queues' entries, the calendar of instructions that wait for a known cycle, and
 * the instructions that are ready.
 *
 * Of the ready instructions whose ports are free, the oldest issues first, where each reader that
 * waits on an instruction makes it one instruction older. Each lane keeps its ready instructions in
 * that order, so a choice looks only at the head of each lane that is not blocked. */
#ifndef KW_SIM_UNITS_SCHEDULER_H
#define KW_SIM_UNITS_SCHEDULER_H

#include "sim/units/ports.h"

/* A key is (sequence - readers) * KW_KEY_STEP + readers: a tie goes to the earlier instruction. */
enum { KW_KEY_STEP = 1 << 16 };

typedef struct kw_scheduler {
    kw_list_link **calendar; /* a ring of lists, one for each coming cycle */
    int64_t calendar_mask;
    kw_list_link *ready; /* a circular list for each lane */
    uint64_t wanted;     /* the lanes that have ready instructions */
    uint64_t doubtful;   /* the lanes that must ask kw_ports_obstacles even when not blocked */
    uint64_t full;       /* the resources whose queues have no entry left */
    int32_t entries_left[KW_MAX_RESOURCES];
} kw_scheduler;

static inline void kw_scheduler_init(kw_scheduler *scheduler, const kw_sim_plan *plan,
                                     kw_arena *arena) {
    size_t days = kw_power_of_two_above(plan->longest_wait + plan->latest_read + 1);
    scheduler->calendar = kw_arena_alloc(arena, days, sizeof *scheduler->calendar);
    scheduler->calendar_mask = days - 1;
    size_t lanes = KW_MIN(plan->demand_count, KW_LANE_COUNT);
    scheduler->ready = kw_arena_alloc(arena, lanes, sizeof *scheduler->ready);
    for (size_t i = 0; i < lanes; i++) {
        scheduler->ready[i] = (kw_list_link){&scheduler->ready[i], &scheduler->ready[i], INT64_MIN};
        scheduler->doubtful |= plan->demands[i]->doubtful ? kw_bit(i) : 0;
    }
    for (uint32_t i = 0; i < plan->cpu->resource_count; i++)
        scheduler->entries_left[i] = plan->cpu->resources[i].buffer_size;
}

static inline void kw_scheduler_reserve(kw_scheduler *scheduler, uint64_t queues) {
    KW_EACH_BIT (queue, queues)
        scheduler->full |= (uint64_t)(--scheduler->entries_left[queue] == 0) << queue;
}

static inline void kw_scheduler_release(kw_scheduler *scheduler, uint64_t queues) {
    scheduler->full &= ~queues;
    KW_EACH_BIT (queue, queues)
        scheduler->entries_left[queue]++;
}

static inline void kw_calendar_add(kw_scheduler *scheduler, kw_inflight *inst, int64_t cycle) {
    kw_list_link **day = &scheduler->calendar[cycle & scheduler->calendar_mask];
    inst->link.next = *day;
    *day = &inst->link;
}

/* Removes and returns the list of the instructions that are due. */
static inline kw_list_link *kw_calendar_take(kw_scheduler *scheduler, int64_t now) {
    kw_list_link **day = &scheduler->calendar[now & scheduler->calendar_mask], *due = *day;
    *day = NULL;
    return due;
}

/* Puts `link` after the nearest link from `after` backwards whose key is lower. */
static inline void kw_link_insert(kw_list_link *link, kw_list_link *after) {
    while (after->key > link->key)
        after = after->previous;
    link->previous = after;
    link->next = after->next;
    after->next = link->next->previous = link;
}

static inline void kw_link_remove(const kw_list_link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

static inline void kw_scheduler_add_ready(kw_scheduler *scheduler, kw_inflight *inst) {
    kw_list_link *queue = &scheduler->ready[inst->op->lane];
    scheduler->wanted |= kw_bit(inst->op->lane);
    kw_link_insert(&inst->link, inst->link.key < queue->next->key ? queue : queue->previous);
}

static inline void kw_scheduler_add_reader(kw_inflight *writer) {
    kw_list_link *link = &writer->link;
    link->key -= KW_KEY_STEP - 1;
    if (writer->state == KW_READY && link->previous->key > link->key) {
        kw_link_remove(link);
        kw_link_insert(link, link->previous);
    }
}

/* The first instruction of a doubtful lane that could issue, if it would go before `best_key`. */
static inline kw_list_link *kw_lane_search(kw_list_link *queue, const kw_ports *ports,
                                           int64_t best_key) {
    for (kw_list_link *link = queue->next; link != queue && link->key < best_key;
         link = link->next) {
        const kw_demand *demand = kw_inflight_of(link)->op->demand;
        if (!kw_ports_obstacles(ports, demand))
            return link;
        if (demand->lane != KW_SHARED_LANE)
            break;
    }
    return NULL;
}

/* Removes and returns the instruction that issues next, or NULL. */
static inline kw_inflight *kw_scheduler_choose(kw_scheduler *scheduler, const kw_ports *ports) {
    uint64_t lanes = scheduler->wanted & ~ports->blocked;
    kw_list_link *best = NULL;
    int64_t best_key = INT64_MAX;
    KW_EACH_BIT (lane, lanes & ~scheduler->doubtful) {
        kw_list_link *head = scheduler->ready[lane].next;
        best = head->key < best_key ? head : best;
        best_key = KW_MIN(head->key, best_key);
    }
    KW_EACH_BIT (lane, lanes & scheduler->doubtful) {
        kw_list_link *found = kw_lane_search(&scheduler->ready[lane], ports, best_key);
        if (found)
            best_key = (best = found)->key;
    }
    if (!best)
        return NULL;
    kw_link_remove(best);
    scheduler->wanted ^= (uint64_t)(best->next == best->previous) << kw_inflight_of(best)->op->lane;
    return kw_inflight_of(best);
}

#endif
