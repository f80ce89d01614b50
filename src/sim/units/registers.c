#include "sim/units/registers.h"

enum { EDGES_AT_ONCE = 48 };

void kw_registers_init(kw_registers *registers, const kw_sim_plan *plan) {
    for (uint32_t i = 0; i < KW_MAX_REGISTER_FILES; i++)
        registers->headroom.counts.in_file[i] = KW_LANE_TOP + kw_plan_file_size(plan, i);
}

kw_edge *kw_edges_create(kw_arena *arena) {
    kw_edge *edges = kw_arena_alloc(arena, EDGES_AT_ONCE, sizeof *edges);
    for (size_t i = 1; i < EDGES_AT_ONCE; i++)
        edges[i - 1].next = &edges[i];
    return edges;
}

bool kw_registers_eliminate(kw_registers *registers, const kw_cpu *cpu, kw_inflight *inst) {
    const kw_op_move *move = inst->op->move;
    const kw_register_file *file = &cpu->files[move->file];
    uint16_t *eliminated = &registers->moves_eliminated[move->file];
    if (file->moves_per_cycle && *eliminated + move->count > file->moves_per_cycle)
        return false;
    bool zero[KW_COUNT(move->to)] = {0};
    for (uint32_t i = 0; i < move->count; i++) {
        zero[i] = move->to[i].zero->zero;
        if (file->zero_moves_only && !zero[i])
            return false;
    }

    for (uint32_t i = move->count; i-- > 0;) {
        const kw_last_writers *source = move->to[i].source;
        source = source->own->alias ? source->own->alias : source;
        KW_EACH (last, move->to[i].aliases)
            (*last)->alias = source;
    }
    for (uint32_t i = 0; i < move->count; i++) {
        KW_EACH (last, move->to[i].zeros)
            (*last)->zero = zero[i];
        inst->zero_moves += zero[i];
    }
    *eliminated += move->count;
    return inst->eliminated = true;
}

void kw_registers_note(const kw_sim_plan *plan, int64_t horizon, kw_snapshot *snapshot) {
    for (const kw_last_writer *last = plan->writers; last && !snapshot->differs;
         last = last->next) {
        kw_snapshot_add(snapshot, (uintptr_t)last->alias | last->zero);
        bool matters = last->sequence >= horizon &&
                       (last->writer->state != KW_RETIRED ||
                        last->writer->done_at + plan->latest_read > snapshot->now);
        kw_snapshot_add(snapshot, matters ? (uintptr_t)last->write : 0);
        if (!matters)
            continue;
        kw_snapshot_add_sequence(snapshot, last->sequence);
        if (last->writer->state == KW_RETIRED)
            kw_snapshot_add(snapshot, snapshot->now - last->writer->done_at);
    }
}
