/* In `stp q0, q1, [x0], #32`, the new x0 needs only the old one. LLVM's tables make it wait with
 * the rest of the instruction for the data, which ties a loop's iterations into a false chain. */
#include "hardware/passes/micro_ops.h"

#include "base/memory.h"
#include "hardware/tables/pattern.h"

/* The register that the instruction both reads and updates, or NULL. */
static const kw_register_write *find_base(const kw_cpu *cpu, const kw_instruction *instruction) {
    if (!cpu->out_of_order || !(instruction->loads || instruction->stores) ||
        !kw_pattern_matches("*{pre,post} *_{PRE,POST,UPD}*", instruction->opcode_name))
        return NULL;
    for (uint32_t i = 0; i < instruction->write_count; i++)
        for (uint32_t j = 0; j < instruction->read_count; j++)
            if (instruction->reads[j].number == instruction->writes[i].number)
                return &instruction->writes[i];
    return NULL;
}

/* Makes `parts[1]` the update, and leaves the rest in `parts[0]`. */
static void part(const kw_register_write *base, kw_instruction *parts, kw_arena *arena) {
    kw_register_write *writes =
        kw_arena_copy(arena, parts->writes, parts->write_count, sizeof *writes);
    kw_register_write *last = &writes[--parts->write_count];
    writes[base - parts->writes] = *last;
    *last = *base;
    parts->writes = writes;
    parts[1] = (kw_instruction){parts->text,
                                parts->opcode_name,
                                .line = parts->line,
                                .latency = base->latency,
                                .reads = kw_arena_copy(arena, &(kw_register_read){base->number}, 1,
                                                       sizeof(kw_register_read)),
                                .writes = last,
                                .read_count = 1,
                                .write_count = 1};
}

kw_micro_ops kw_split_write_backs(const kw_block *block, kw_arena *arena) {
    size_t count = block->count;
    for (size_t i = 0; i < block->count; i++)
        count += find_base(block->cpu, &block->instructions[i]) != NULL;
    if (count == block->count)
        return (kw_micro_ops){*block};

    kw_instruction *parts = kw_arena_alloc(arena, count, sizeof *parts);
    uint32_t *origins = kw_arena_alloc(arena, count, sizeof *origins);
    for (size_t i = 0, next = 0; i < block->count; i++) {
        const kw_register_write *base = find_base(block->cpu, &block->instructions[i]);
        parts[next] = block->instructions[i];
        origins[next++] = i;
        if (base) {
            part(base, &parts[next - 1], arena);
            origins[next++] = i;
        }
    }
    return (kw_micro_ops){{block->cpu, block->name, parts, count}, origins};
}
