#include "sim/units/blame.h"

#include "sim/units/memory.h"

static kw_delay_record *case_of(const kw_blame *blame, const kw_inflight *inst) {
    return &blame->records[inst->sequence & blame->ring_mask];
}

kw_blame *kw_blame_create(const kw_sim_plan *plan, int64_t ring_mask, kw_arena *arena) {
    kw_blame *blame = kw_arena_alloc(arena, 1, sizeof *blame);
    blame->cpu = plan->cpu;
    blame->records = kw_arena_alloc(arena, ring_mask + 1, sizeof *blame->records);
    blame->ring_mask = ring_mask;
    blame->sequences = kw_arena_alloc(arena, plan->window, sizeof *blame->sequences);
    for (size_t i = 0; i < KW_COUNT(blame->lists); i++)
        blame->lists[i].items = kw_arena_alloc(arena, plan->window, sizeof(kw_inflight *));
    return blame;
}

void kw_blame_open(kw_blame *blame, const kw_inflight *inst) {
    *case_of(blame, inst) = (kw_delay_record){0};
}

void kw_blame_list(kw_blame *blame, kw_inflight *inst) {
    kw_inflight_list *list = &blame->lists[inst->state];
    list->items[list->count++] = inst;
    case_of(blame, inst)->is_listed = true;
    blame->newly_pending += inst->state == KW_PENDING;
}

/* The last operand that is late takes the blame, even if an earlier one is later still. Among the
 * writes that it waits for, the slowest does; in a tie, the first to issue. Writes that have all
 * issued before dispatch tie in llvm-mca by their addresses on its heap, and here by their age. */
void kw_blame_operand(kw_blame *blame, const kw_inflight *reader, int32_t operand,
                      const kw_inflight *writer, const kw_register_write *write, int64_t cycles,
                      int64_t now) {
    kw_delay_record *known = case_of(blame, reader);
    if (cycles <= 0 || (known->write && operand < known->operand))
        return;
    if (known->write && operand == known->operand) {
        int64_t later = now + cycles - (known->heard_at + known->cycles);
        bool first = writer->sequence == known->culprit_sequence
                         ? write < known->write
                         : !known->is_listed && writer->sequence < known->culprit_sequence;
        if (later < 0 || (later == 0 && !first))
            return;
    }
    known->write = write;
    known->operand = operand;
    known->culprit = writer->op->index;
    known->culprit_sequence = writer->sequence;
    known->cycles = cycles;
    known->heard_at = now;
}

bool kw_blame_advance(kw_blame *blame, kw_inflight_state state) {
    kw_inflight_list *from = &blame->lists[state], *to = from + 1;
    size_t before = from->count;
    for (size_t i = 0; i < from->count;) {
        if (from->items[i]->state == state) {
            i++;
        } else {
            to->items[to->count++] = from->items[i];
            from->items[i] = from->items[--from->count];
        }
    }
    return from->count < before;
}

void kw_blame_scan(kw_blame *blame, const kw_ports *ports) {
    kw_inflight_list *ready = &blame->lists[KW_READY];
    kw_inflight **best = NULL;
    const kw_demand *asked = NULL;
    uint64_t obstacles = 0;
    KW_EACH (inst, ready) {
        if (best && (*inst)->link.key > (*best)->link.key)
            continue;
        if ((*inst)->op->demand != asked)
            obstacles = kw_ports_obstacles(ports, asked = (*inst)->op->demand);
        blame->obstacles |= obstacles;
        if (obstacles)
            case_of(blame, *inst)->obstacles = obstacles;
        else
            best = inst;
    }
    if (best)
        *best = ready->items[--ready->count];
}

uint32_t kw_blame_close(kw_blame *blame, const kw_inflight *inst, const kw_ports *ports,
                        int64_t now) {
    const kw_delay_record *known = case_of(blame, inst);
    const uint32_t *pressure = known->pressure_cycles;
    kw_delay *delay = blame->delays;
    KW_EACH_BIT (unit, known->obstacles) {
        const kw_resource *resource = &blame->cpu->resources[unit];
        KW_EACH_BIT (port, resource->members ? 0 : resource->ports)
            if (blame->users[port].until > now)
                *delay++ =
                    (kw_delay){KW_CAUSE_RESOURCE,         blame->users[port].index,   NULL, unit,
                               blame->users[port].cycles, pressure[KW_CAUSE_RESOURCE]};
    }
    if (known->write)
        *delay++ =
            (kw_delay){KW_CAUSE_REGISTER,          known->culprit, known->write, 0, known->cycles,
                       pressure[KW_CAUSE_REGISTER]};
    if (inst->group && inst->group->delay)
        *delay++ = (kw_delay){KW_CAUSE_MEMORY,    inst->group->culprit,     NULL, 0,
                              inst->group->delay, pressure[KW_CAUSE_MEMORY]};

    for (uint32_t i = 0; i < ports->taken_count; i++)
        blame->users[ports->taken[i].port] =
            (kw_port_user){inst->sequence, inst->done_at, inst->op->index, ports->taken[i].cycles};
    blame->backlog_growth -= inst->op->micro_ops;
    return delay - blame->delays;
}

/* llvm-mca takes this for a new start, so if the instruction is done it never ends again. */
void kw_blame_continue(kw_blame *blame, int64_t sequence, int64_t now) {
    for (kw_port_user *user = blame->users; user < blame->users + blame->cpu->port_count; user++)
        if (user->cycles && user->sequence == sequence && user->until <= now)
            user->until = KW_NEVER;
}

static bool is_under_pressure(const kw_inflight *inst, kw_cause cause, const kw_ports *ports,
                              int64_t now) {
    if (cause == KW_CAUSE_RESOURCE)
        return true;
    bool late = cause == KW_CAUSE_REGISTER ? inst->operands_at > now
                                           : inst->group && inst->group->ready_at > now;
    return late && kw_ports_can_meet(ports, inst->op->demand);
}

uint32_t kw_blame_pressure(kw_blame *blame, kw_cause cause, const kw_ports *ports, int64_t now) {
    bool resources = cause == KW_CAUSE_RESOURCE;
    const kw_inflight_list *list = &blame->lists[resources ? KW_READY : KW_PENDING];
    size_t old_enough = list->count - (resources ? 0 : blame->newly_pending);
    uint32_t count = 0;
    for (size_t i = 0; i < old_enough; i++) {
        const kw_inflight *inst = list->items[i];
        if (!is_under_pressure(inst, cause, ports, now))
            continue;
        kw_delay_record *known = case_of(blame, inst);
        known->pressure_cycles[cause] += !resources || (known->obstacles & blame->obstacles);
        blame->sequences[count++] = inst->sequence;
    }
    return count;
}

static void note_case(const kw_delay_record *known, kw_snapshot *snapshot) {
    kw_snapshot_add(snapshot, known->obstacles);
    for (kw_cause cause = 0; cause < KW_CAUSE_COUNT; cause++)
        kw_snapshot_add(snapshot, known->pressure_cycles[cause]);
    kw_snapshot_add(snapshot, (uintptr_t)known->write);
    if (!known->write)
        return;
    kw_snapshot_add(snapshot, (uint64_t)known->operand << 32 | known->cycles);
    kw_snapshot_add_sequence(snapshot, known->culprit_sequence);
    kw_snapshot_add_time(snapshot, known->heard_at + known->cycles);
}

void kw_blame_note(const kw_blame *blame, kw_snapshot *snapshot) {
    kw_snapshot_add(snapshot, blame->dispatch_blocked);
    for (size_t state = 0; state < KW_COUNT(blame->lists); state++) {
        const kw_inflight_list *list = &blame->lists[state];
        kw_snapshot_add(snapshot, list->count);
        for (size_t i = 0; i < list->count && !snapshot->differs; i++) {
            kw_snapshot_add_sequence(snapshot, list->items[i]->sequence);
            note_case(case_of(blame, list->items[i]), snapshot);
        }
    }
    /* The user that dispatch may yet bring back is the one before the next. */
    for (uint32_t port = 0; port < blame->cpu->port_count; port++) {
        const kw_port_user *user = &blame->users[port];
        kw_snapshot_add(snapshot, (uint64_t)user->index << 32 | user->cycles);
        kw_snapshot_add(snapshot, user->sequence == snapshot->next - 1);
        kw_snapshot_add_time(snapshot,
                             user->until == KW_NEVER ? snapshot->now + KW_NEVER : user->until);
    }
}
