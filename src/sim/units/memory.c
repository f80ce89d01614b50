#include "sim/units/memory.h"

static uint32_t entries(uint32_t size) {
    return size ? size : UINT32_MAX;
}

bool kw_memory_init(kw_memory *memory, const kw_sim_plan *plan) {
    size_t size = kw_power_of_two_above(plan->window);
    *memory = (kw_memory){.groups = malloc(size * sizeof *memory->groups),
                          .ring_mask = size - 1,
                          .loads_left = entries(plan->options.load_queue_size),
                          .stores_left = entries(plan->options.store_queue_size),
                          .aliasing = plan->options.aliasing};
    return memory->groups;
}

void kw_memory_destroy(kw_memory *memory) {
    free(memory->groups);
}

/* NULL once it is done. */
static inline kw_memory_group *latest(const kw_memory *memory, kw_latest_group kind, int64_t now) {
    int64_t number = memory->latest[kind];
    kw_memory_group *group = &memory->groups[number & memory->ring_mask];
    return number && group->number == number && (group->unissued || group->done_at > now) ? group
                                                                                          : NULL;
}

static inline void await_data(kw_memory_group *group, const kw_memory_group *earlier) {
    if (earlier->done_at > group->ready_at) {
        group->ready_at = earlier->done_at;
        group->culprit = earlier->slowest;
    }
}

static inline void follow(kw_memory_group *group, kw_memory_group *earlier, bool needs_data) {
    if (earlier && earlier->unissued) {
        kw_memory_edge *edge = &group->follows[group->blockers++];
        *edge = (kw_memory_edge){earlier->followers, group, needs_data};
        earlier->followers = edge;
    } else if (earlier && needs_data) {
        await_data(group, earlier);
    }
}

static inline kw_memory_group *start_group(kw_memory *memory, int64_t now) {
    kw_memory_group *group = &memory->groups[++memory->newest & memory->ring_mask];
    group->number = memory->newest;
    group->unissued = group->blockers = group->slowest = group->culprit = 0;
    group->ready_at = group->done_at = now;
    group->waiting = NULL;
    group->followers = NULL;
    return group;
}

static inline kw_memory_group *find_group(kw_memory *memory, const kw_sim_op *op, int64_t now) {
    const kw_instruction *instruction = op->instruction;
    kw_memory_group *store = latest(memory, KW_LATEST_STORE, now);
    kw_memory_group *load_barrier = latest(memory, KW_LATEST_LOAD_BARRIER, now);
    kw_memory_group *load = latest(memory, KW_LATEST_LOAD, now);
    load = load ? load : load_barrier;
    if (!op->stores && !instruction->load_barrier && load && load != load_barrier &&
        load->unissued && (!store || store->number < load->number))
        return load;

    kw_memory_group *store_barrier = latest(memory, KW_LATEST_STORE_BARRIER, now);
    kw_memory_group *group = start_group(memory, now);
    if (op->stores) {
        follow(group, load, memory->aliasing);
        follow(group, store_barrier, true);
        follow(group, store == store_barrier ? NULL : store, memory->aliasing);
        memory->latest[KW_LATEST_STORE] = group->number;
        if (instruction->store_barrier)
            memory->latest[KW_LATEST_STORE_BARRIER] = group->number;
    } else {
        follow(group, memory->aliasing ? store : NULL, true);
        follow(group, instruction->load_barrier ? load : load_barrier, true);
    }
    if (op->loads)
        memory->latest[KW_LATEST_LOAD] = group->number;
    if (op->loads && instruction->load_barrier)
        memory->latest[KW_LATEST_LOAD_BARRIER] = group->number;
    group->delay = group->ready_at - now;
    return group;
}

void kw_memory_join(kw_memory *memory, kw_inflight *inst, int64_t now) {
    kw_memory_group *group = inst->group = find_group(memory, inst->op, now);
    group->unissued++;
    if (group->blockers) {
        inst->blockers++;
        inst->link.next = group->waiting;
        group->waiting = &inst->link;
    }
}

kw_list_link *kw_memory_issue(const kw_inflight *inst, int64_t now) {
    kw_memory_group *group = inst->group;
    if (inst->done_at > group->done_at) {
        group->done_at = inst->done_at;
        group->slowest = inst->op->index;
    }
    if (--group->unissued)
        return NULL;

    kw_list_link *unblocked = NULL;
    for (const kw_memory_edge *edge = group->followers; edge; edge = edge->next) {
        kw_memory_group *follower = edge->follower;
        if (edge->needs_data)
            await_data(follower, group);
        if (--follower->blockers)
            continue;
        follower->delay = KW_MAX(follower->ready_at - now, 0);
        for (kw_list_link *member = follower->waiting, *next; member; member = next) {
            next = member->next;
            member->next = unblocked;
            unblocked = member;
        }
    }
    return unblocked;
}

void kw_memory_note_group(const kw_memory *memory, const kw_memory_group *group, bool with_blame,
                          kw_snapshot *snapshot) {
    kw_snapshot_add(snapshot, memory->newest - group->number);
    kw_snapshot_add(snapshot, (uint64_t)group->unissued << 32 | group->blockers);
    kw_snapshot_add_time(snapshot, group->ready_at);
    kw_snapshot_add_time(snapshot, group->done_at);
    for (const kw_memory_edge *edge = group->followers; edge && group->unissued; edge = edge->next)
        kw_snapshot_add(snapshot, (edge->follower->number - group->number) * 2 + edge->needs_data);
    kw_snapshot_add(snapshot, 0);
    if (with_blame) {
        kw_snapshot_add(snapshot, (uint64_t)group->slowest << 32 | group->culprit);
        kw_snapshot_add(snapshot, group->delay);
    }
}

void kw_memory_note(const kw_memory *memory, bool with_blame, kw_snapshot *snapshot) {
    for (kw_latest_group kind = 0; kind < KW_LATEST_COUNT; kind++) {
        const kw_memory_group *group = latest(memory, kind, snapshot->now);
        kw_snapshot_add(snapshot, group != NULL);
        if (group)
            kw_memory_note_group(memory, group, with_blame, snapshot);
    }
}
