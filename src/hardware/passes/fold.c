/* The simulator ran micro-ops, but a reader of its views thinks in instructions. */
#include "hardware/passes/micro_ops.h"

#include "hardware/passes/bounds.h"
#include "sim/views/views.h"

/* An instruction's micro-ops are neighbours, and so are their uses. */
static const kw_block *fold_block(const kw_micro_ops *parts, const kw_block *whole,
                                  kw_arena *arena) {
    kw_block *block = kw_arena_copy(arena, whole, 1, sizeof *block);
    block->cpu = parts->block.cpu;
    block->instructions =
        kw_arena_copy(arena, whole->instructions, whole->count, sizeof(kw_instruction));
    for (size_t i = 0; i < parts->block.count; i++) {
        const kw_instruction *part = &parts->block.instructions[i];
        kw_instruction *instruction = &block->instructions[parts->origins[i]];
        if (i == 0 || parts->origins[i] != parts->origins[i - 1]) {
            instruction->uses = part->uses;
            instruction->micro_ops = instruction->use_count = instruction->latency = 0;
            instruction->table.use_count = 0;
            instruction->groups = instruction->buffers = 0;
        }
        instruction->micro_ops += part->micro_ops;
        instruction->table.micro_ops = instruction->micro_ops;
        instruction->use_count += part->use_count;
        instruction->latency += part->write_count && part->use_count ? part->latency : 0;
        instruction->table.latency = instruction->table.bypass_latency =
            (int32_t)instruction->latency;
        instruction->table.reciprocal_throughput =
            kw_bound_ports(&(kw_block){block->cpu, NULL, instruction, 1}, 0).cycles;
    }
    return block;
}

static const double *fold_pressure(const kw_micro_ops *parts, size_t count, const double *pressure,
                                   kw_arena *arena) {
    size_t ports = parts->block.cpu->port_count;
    double *folded = kw_arena_alloc(arena, (count + 1) * ports, sizeof *folded);
    for (size_t i = 0; i <= parts->block.count; i++)
        for (size_t port = 0; port < ports; port++)
            folded[(i < parts->block.count ? parts->origins[i] : count) * ports + port] +=
                pressure[i * ports + port];
    return folded;
}

/* An instruction starts with its first micro-op, and ends with its last. */
static const kw_timeline *fold_timeline(const kw_micro_ops *parts, size_t count,
                                        const kw_timeline *timeline, kw_arena *arena) {
    kw_timeline_row *rows = kw_arena_alloc(arena, timeline->iterations * count, sizeof *rows);
    kw_wait_times *waits = kw_arena_alloc(arena, count, sizeof *waits);
    for (size_t i = 0; i < timeline->iterations * parts->block.count; i++) {
        size_t part = i % parts->block.count, origin = parts->origins[part];
        kw_timeline_row next = timeline->rows[i],
                        *row = &rows[i / parts->block.count * count + origin];
        if (part == 0 || origin != parts->origins[part - 1]) {
            *row = next;
            waits[origin] = timeline->waits[part];
        }
        row->executed = KW_MAX(row->executed, next.executed);
        row->retired = next.retired;
        waits[origin].before_retiring = timeline->waits[part].before_retiring;
    }
    return kw_arena_copy(arena,
                         &(kw_timeline){timeline->iterations, timeline->last_cycle, rows, waits}, 1,
                         sizeof *timeline);
}

static const kw_bottlenecks *fold_bottlenecks(const kw_micro_ops *parts, size_t count,
                                              const kw_bottlenecks *found, kw_arena *arena) {
    kw_bottlenecks *folded = kw_arena_copy(arena, found, 1, sizeof *found);
    kw_critical_link *links = kw_arena_alloc(arena, found->link_count, sizeof *links);
    size_t size = parts->block.count;
    folded->sequence = links;
    folded->link_count = 0;
    for (size_t i = 0; i < found->link_count; i++) {
        kw_critical_link link = found->sequence[i];
        link.from = link.from / size * count + parts->origins[link.from % size];
        link.to = link.to / size * count + parts->origins[link.to % size];
        if (link.cause == KW_CAUSE_REGISTER && !link.write->name)
            link.cause = KW_CAUSE_MEMORY;
        if (link.from != link.to)
            links[folded->link_count++] = link;
    }
    return folded;
}

void kw_micro_ops_fold(const kw_micro_ops *parts, const kw_block *whole, kw_analysis *analysis) {
    kw_arena *arena = kw_analysis_arena(analysis);
    analysis->block = fold_block(parts, whole, arena);
    if (analysis->summary) {
        kw_summary *summary = kw_arena_copy(arena, analysis->summary, 1, sizeof *summary);
        summary->instructions = whole->count * analysis->iterations;
        summary->instructions_per_cycle = (double)summary->instructions / (double)analysis->cycles;
        analysis->summary = summary;
    }
    if (analysis->pressure)
        analysis->pressure = fold_pressure(parts, whole->count, analysis->pressure, arena);
    if (analysis->timeline)
        analysis->timeline = fold_timeline(parts, whole->count, analysis->timeline, arena);
    if (analysis->bottlenecks)
        analysis->bottlenecks = fold_bottlenecks(parts, whole->count, analysis->bottlenecks, arena);
}

size_t kw_micro_ops_fold_chain(const kw_micro_ops *parts, kw_chain_link *links, size_t length) {
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        kw_chain_link link = links[i];
        link.index = parts->origins[link.index];
        link.in_memory = !link.via;
        if (kept && links[kept - 1].index == link.index && !links[kept - 1].carried)
            link.cycles += links[--kept].cycles;
        links[kept++] = link;
    }
    return kept;
}
