/* The execution ports: which are free, which one an instruction gets, and when it comes free.
 *
 * Instructions that use the same resources share a demand, and each demand has a lane: one bit of a
 * mask. Whenever a unit or group runs out, the lanes that need it are blocked all at once. So
 * nothing has to ask each waiting instruction whether it could issue. */
#ifndef KW_SIM_UNITS_PORTS_H
#define KW_SIM_UNITS_PORTS_H

#include "sim/inflight.h"
#include "sim/snapshot.h"

/* The demands of a very varied block share the last lane, which is never blocked. */
enum { KW_LANE_COUNT = 64, KW_SHARED_LANE = KW_LANE_COUNT - 1 };

typedef struct kw_demand {
    const kw_resource_use *uses;
    uint32_t use_count, lane;
    uint64_t groups;
    bool doubtful;    /* it may not be met even though its lane is not blocked */
    bool overlapping; /* some of its groups share units */
} kw_demand;

/* A resource, as one block sees it. It hands out its units, or else its ports, in turn from the
 * highest down. */
typedef struct kw_port_pool {
    uint64_t all;
    uint64_t due;          /* those that have not had their turn in this round */
    uint64_t served;       /* those that were taken out of turn, and so sit out the next */
    uint64_t lanes;        /* that are blocked when it has none free */
    uint64_t closed_lanes; /* of a group, those that an exclusive use of it bars */
    uint64_t groups;       /* of a unit, those that hold it and that the block uses */
    int64_t opens_at;      /* after an exclusive use */
    bool is_group, is_single;
} kw_port_pool;

typedef struct kw_ports {
    uint64_t open;    /* units that have a free port, and groups that no exclusive use holds */
    uint64_t free;    /* ports */
    uint64_t blocked; /* lanes */

    /* Most uses last one cycle, and need no clock. */
    uint64_t brief_ports, brief_units;
    uint64_t held_ports, held_groups;

    uint64_t unqueued; /* resources that hold up dispatch from when it names them until freed */
    uint64_t blocking; /* those that now do */

    kw_port_use *taken; /* by the last issue */
    uint32_t taken_count;

    const kw_resource *resources;
    kw_port_pool *pools;
    uint64_t rotating; /* the pools whose turns this block can observe */
    int64_t port_free_at[KW_MAX_PORTS];
    uint8_t unit_of[KW_MAX_PORTS];
} kw_ports;

/* Gives each op its demand. */
void kw_plan_demands(kw_sim_plan *plan, kw_arena *arena);

void kw_ports_init(kw_ports *ports, const kw_sim_plan *plan, kw_arena *arena);

/* The resources that keep the demand from being met now. */
uint64_t kw_ports_obstacles(const kw_ports *ports, const kw_demand *demand);

/* Takes ports for a demand that can be met, and lists them in `taken`. */
void kw_ports_take(kw_ports *ports, const kw_demand *demand, int64_t now);

/* The slow part of kw_ports_release. */
uint64_t kw_ports_release_held(kw_ports *ports, int64_t now);

void kw_ports_note(const kw_ports *ports, kw_snapshot *snapshot);

static inline bool kw_ports_can_meet(const kw_ports *ports, const kw_demand *demand) {
    return !(ports->blocked & kw_bit(demand->lane)) &&
           !(KW_RARELY(demand->doubtful) && kw_ports_obstacles(ports, demand));
}

/* At the start of a cycle, frees the ports whose time has come, and returns them. */
static inline uint64_t kw_ports_release(kw_ports *ports, int64_t now) {
    uint64_t freed = ports->brief_ports;
    ports->open |= ports->brief_units;
    ports->brief_ports = ports->brief_units = ports->blocked = 0;
    if (ports->held_ports | ports->held_groups)
        freed |= kw_ports_release_held(ports, now);
    ports->free |= freed;

    /* llvm-mca flips the state, so a port that was taken through a group starts to block. */
    if (KW_RARELY(ports->unqueued))
        KW_EACH_BIT (port, freed)
            ports->blocking ^= ports->unqueued & kw_bit(ports->unit_of[port]);
    return freed;
}

#endif
