#include "sim/units/ports.h"

static bool is_demand_of(const kw_demand *demand, const kw_instruction *instruction) {
    if (demand->groups != instruction->groups || demand->use_count != instruction->use_count)
        return false;
    for (uint32_t i = 0; i < demand->use_count; i++) {
        const kw_resource_use *a = &demand->uses[i], *b = &instruction->uses[i];
        if (a->resource != b->resource || a->cycles != b->cycles ||
            a->free_units != b->free_units || a->exclusive != b->exclusive)
            return false;
    }
    return true;
}

static kw_demand make_demand(const kw_cpu *cpu, const kw_instruction *instruction, size_t number) {
    kw_demand demand = {instruction->uses, instruction->use_count, KW_MIN(number, KW_SHARED_LANE),
                        instruction->groups};
    uint64_t grouped = 0;
    for (const kw_resource_use *use = demand.uses; use < demand.uses + demand.use_count; use++) {
        uint64_t members = cpu->resources[use->resource].members;
        demand.overlapping |= (grouped & members) != 0;
        demand.doubtful |= use->free_units > 1 && !use->exclusive;
        grouped |= members;
    }
    demand.doubtful |= demand.overlapping || demand.lane == KW_SHARED_LANE;
    return demand;
}

void kw_plan_demands(kw_sim_plan *plan, kw_arena *arena) {
    kw_demand **demands = plan->demands = kw_arena_alloc(arena, plan->count, sizeof *demands);
    for (kw_sim_op *op = plan->ops; op < plan->ops + plan->count; op++) {
        size_t i = 0;
        while (i < plan->demand_count && !is_demand_of(demands[i], op->instruction))
            i++;
        if (i == plan->demand_count) {
            demands[plan->demand_count++] = kw_arena_alloc(arena, 1, sizeof **demands);
            *demands[i] = make_demand(plan->cpu, op->instruction, i);
        }
        op->demand = demands[i];
        op->lane = demands[i]->lane;
    }
}

static void start_pool(kw_ports *ports, unsigned number) {
    const kw_resource *resource = &ports->resources[number];
    kw_port_pool *pool = &ports->pools[number];
    pool->is_group = resource->members;
    pool->is_single = !pool->is_group && resource->port_count == 1;
    pool->due = pool->all = pool->is_group ? resource->members : resource->ports;
    ports->rotating |= pool->is_single ? 0 : kw_bit(number);
    KW_EACH_BIT (unit, resource->members)
        ports->pools[unit].groups |= kw_bit(number);
    KW_EACH_BIT (port, pool->is_group ? 0 : resource->ports)
        ports->unit_of[port] = number;
}

/* Returns the resources from which the demand may take a port. */
static uint64_t enter_lane(kw_ports *ports, const kw_demand *demand) {
    uint64_t lane = demand->lane == KW_SHARED_LANE ? 0 : kw_bit(demand->lane), used = 0;
    KW_EACH_BIT (group, demand->groups)
        ports->pools[group].closed_lanes |= lane;
    for (const kw_resource_use *use = demand->uses; use < demand->uses + demand->use_count; use++) {
        if (!use->exclusive) {
            ports->pools[use->resource].lanes |= lane;
            used |= kw_bit(use->resource) | ports->resources[use->resource].members;
        }
    }
    return used;
}

void kw_ports_init(kw_ports *ports, const kw_sim_plan *plan, kw_arena *arena) {
    ports->open = ports->free = UINT64_MAX;
    ports->resources = plan->cpu->resources;
    ports->pools = kw_arena_alloc(arena, plan->cpu->resource_count, sizeof *ports->pools);
    for (uint32_t i = 0; i < plan->count && plan->cpu->out_of_order; i++)
        ports->unqueued |= plan->ops[i].unqueued;

    uint64_t used = 0;
    size_t most_uses = 0;
    for (size_t i = 0; i < plan->demand_count; i++) {
        used |= enter_lane(ports, plan->demands[i]);
        most_uses = KW_MAX(most_uses, plan->demands[i]->use_count);
    }
    ports->taken = kw_arena_alloc(arena, most_uses, sizeof *ports->taken);
    KW_EACH_BIT (resource, used)
        start_pool(ports, resource);
}

/* Groups that share units can each have one free and still not have enough together. This tries
 * to serve them in order, each from its highest unit, as llvm-mca does before it really chooses. */
static uint64_t overlap_obstacles(const kw_ports *ports, const kw_demand *demand) {
    uint64_t open = ports->open, free = ports->free, obstacles = 0;
    for (const kw_resource_use *use = demand->uses; use < demand->uses + demand->use_count; use++) {
        uint64_t members = ports->resources[use->resource].members;
        if (use->exclusive)
            continue;
        if (members && !(members & open)) {
            obstacles |= members & ports->open;
            continue;
        }
        unsigned unit = members ? kw_highest_bit(members & open) : use->resource;
        uint64_t left = free & ports->resources[unit].ports;
        free ^= left & -left;
        open &= left & (left - 1) ? UINT64_MAX : ~kw_bit(unit);
    }
    return obstacles;
}

uint64_t kw_ports_obstacles(const kw_ports *ports, const kw_demand *demand) {
    uint64_t obstacles = 0;
    for (const kw_resource_use *use = demand->uses; use < demand->uses + demand->use_count; use++) {
        const kw_resource *resource = &ports->resources[use->resource];
        uint64_t closed = kw_bit(use->resource) & ~ports->open, members = resource->members;
        if (!members)
            obstacles |= closed;
        else if ((closed && resource->buffer_size != 0) ||
                 (!use->exclusive && kw_count_bits(members & ports->open) < use->free_units))
            obstacles |= members;
    }
    if (!obstacles)
        obstacles = demand->groups & ~ports->open;
    return obstacles || !demand->overlapping ? obstacles : overlap_obstacles(ports, demand);
}

static inline void start_round(kw_port_pool *pool) {
    pool->due = pool->all ^ pool->served;
    pool->served = 0;
}

static inline unsigned choose(kw_port_pool *pool, uint64_t free) {
    if (!(pool->due & free)) {
        start_round(pool);
        if (!(pool->due & free))
            pool->due = pool->all;
    }
    unsigned chosen = kw_highest_bit(pool->due & free);
    pool->due &= (UINT64_C(2) << chosen) - 1;
    return chosen;
}

static inline void pass_turn(kw_port_pool *pool, uint64_t taken) {
    if (taken > pool->due)
        pool->served |= taken;
    else if (!(pool->due &= ~taken))
        start_round(pool);
}

/* The lanes to block because this unit has no port free. */
static inline uint64_t lanes_without(kw_ports *ports, unsigned unit, bool takes_turn) {
    uint64_t lanes = ports->pools[unit].lanes, open = ports->open;
    KW_EACH_BIT (number, ports->pools[unit].groups) {
        kw_port_pool *group = &ports->pools[number];
        lanes |= group->all & open ? 0 : group->lanes;
        if (takes_turn)
            pass_turn(group, kw_bit(unit));
    }
    return lanes;
}

/* A model can ask for more than kw_ports_obstacles foresees. That use then takes nothing. */
KW_INLINE void take_port(kw_ports *ports, const kw_resource_use *use, int64_t now) {
    unsigned unit = use->resource;
    kw_port_pool *pool = &ports->pools[unit];
    if (pool->is_group) {
        if (KW_RARELY(!(pool->all & ports->open)))
            return;
        pool = &ports->pools[unit = choose(pool, pool->all & ports->open)];
    }
    uint64_t free = pool->all & ports->free, port = free;
    if (KW_RARELY(!free))
        return;
    if (!pool->is_single)
        pass_turn(pool, port = kw_bit(choose(pool, free)));
    ports->free ^= port;
    if (port == free) {
        ports->open ^= kw_bit(unit);
        ports->blocked |= lanes_without(ports, unit, true);
    }

    if (use->cycles <= 1) {
        ports->brief_ports |= port;
        ports->brief_units |= kw_bit(unit);
    } else {
        ports->held_ports |= port;
        ports->port_free_at[kw_lowest_bit(port)] = now + use->cycles;
    }
    ports->taken[ports->taken_count++] = (kw_port_use){kw_lowest_bit(port), use->cycles};
}

static void close_group(kw_ports *ports, const kw_resource_use *use, int64_t now) {
    kw_port_pool *group = &ports->pools[use->resource];
    ports->open &= ~kw_bit(use->resource);
    ports->held_groups |= kw_bit(use->resource);
    ports->blocked |= group->closed_lanes;
    group->opens_at = now + use->cycles;
}

static unsigned count_choices(const kw_ports *ports, const kw_resource_use *use) {
    return kw_count_bits(ports->resources[use->resource].members & ports->open);
}

/* Groups with the fewest choices go first, so that the others do not take their last unit. */
static void take_scarcest_first(kw_ports *ports, const kw_resource_use **uses, size_t count,
                                int64_t now) {
    while (count) {
        unsigned ranks[KW_MAX_RESOURCES];
        for (size_t i = 0; i < count; i++) {
            const kw_resource_use *use = uses[i];
            unsigned rank = count_choices(ports, use) * KW_MAX_RESOURCES + use->resource;
            size_t j = i;
            for (; j > 0 && ranks[j - 1] > rank; j--)
                uses[j] = uses[j - 1], ranks[j] = ranks[j - 1];
            uses[j] = use, ranks[j] = rank;
        }
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            if (i == 0 || count_choices(ports, uses[i]) == 1)
                take_port(ports, uses[i], now);
            else
                uses[left++] = uses[i];
        }
        count = left;
    }
}

static void take_overlapping(kw_ports *ports, const kw_demand *demand, int64_t now) {
    const kw_resource_use *later[KW_MAX_RESOURCES];
    size_t count = 0;
    for (const kw_resource_use *use = demand->uses; use < demand->uses + demand->use_count; use++) {
        if (use->exclusive)
            close_group(ports, use, now);
        else if (count < KW_COUNT(later) && count_choices(ports, use) > 1)
            later[count++] = use;
        else
            take_port(ports, use, now);
    }
    take_scarcest_first(ports, later, count, now);
}

void kw_ports_take(kw_ports *ports, const kw_demand *demand, int64_t now) {
    ports->taken_count = 0;
    if (KW_RARELY(demand->overlapping)) {
        take_overlapping(ports, demand, now);
        return;
    }
    for (const kw_resource_use *use = demand->uses; use < demand->uses + demand->use_count; use++) {
        if (KW_RARELY(use->exclusive))
            close_group(ports, use, now);
        else
            take_port(ports, use, now);
    }
}

uint64_t kw_ports_release_held(kw_ports *ports, int64_t now) {
    uint64_t freed = 0, held_units = 0;
    KW_EACH_BIT (port, ports->held_ports) {
        uint64_t unit = kw_bit(ports->unit_of[port]);
        bool due = ports->port_free_at[port] <= now;
        freed |= due ? kw_bit(port) : 0;
        ports->open |= due ? unit : 0;
        held_units |= unit;
    }
    ports->held_ports ^= freed;
    KW_EACH_BIT (unit, held_units & ~ports->open)
        ports->blocked |= lanes_without(ports, unit, false);

    KW_EACH_BIT (group, ports->held_groups) {
        if (ports->pools[group].opens_at > now) {
            ports->blocked |= ports->pools[group].closed_lanes;
        } else {
            ports->held_groups ^= kw_bit(group);
            ports->open |= kw_bit(group);
            ports->blocking ^= kw_bit(group) & ports->unqueued;
        }
    }
    return freed;
}

void kw_ports_note(const kw_ports *ports, kw_snapshot *snapshot) {
    kw_snapshot_add(snapshot, ports->brief_ports);
    if (snapshot->differs)
        return;
    KW_EACH_BIT (resource, ports->rotating) {
        kw_snapshot_add(snapshot, ports->pools[resource].due);
        kw_snapshot_add(snapshot, ports->pools[resource].served);
    }
    kw_snapshot_add(snapshot, ports->blocking);
    kw_snapshot_add(snapshot, ports->held_ports);
    kw_snapshot_add(snapshot, ports->held_groups);
    KW_EACH_BIT (port, ports->held_ports)
        kw_snapshot_add_time(snapshot, ports->port_free_at[port]);
    KW_EACH_BIT (group, ports->held_groups)
        kw_snapshot_add_time(snapshot, ports->pools[group].opens_at);
}
