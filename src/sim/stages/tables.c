/* Instruction tables. A use is shared evenly among the ports that could serve it. So that the
 * shares are whole numbers, and their sums exact, cycles are counted in small parts. */
#include "sim/stages/stages.h"

uint32_t kw_tables_scale(const kw_cpu *cpu) {
    uint32_t scale = 1;
    for (uint32_t i = 0; i < cpu->resource_count; i++) {
        uint32_t step = scale, ports = KW_MAX(kw_count_bits(cpu->resources[i].ports), 1);
        while (scale % ports)
            scale += step;
    }
    return scale;
}

void kw_tabulate(const kw_block *block, const kw_sim_listener *listeners, size_t listener_count) {
    uint32_t scale = kw_tables_scale(block->cpu);
    KW_VEC(kw_port_use) shares = {0};
    for (uint32_t i = 0; i < block->count; i++) {
        const kw_instruction *instruction = &block->instructions[i];
        shares.count = 0;
        for (uint32_t j = 0; j < instruction->use_count; j++) {
            uint64_t ports = block->cpu->resources[instruction->uses[j].resource].ports;
            uint32_t share = scale / KW_MAX(kw_count_bits(ports), 1);
            KW_EACH_BIT (port, ports)
                kw_vec_push(&shares, (kw_port_use){port, instruction->uses[j].cycles * share});
        }
        kw_sim_event event = {
            KW_SIM_ISSUED, i, 0,
            instruction,   i, .issued = {shares.items, .use_count = shares.count}};
        kw_broadcast(listeners, listener_count, &event);
    }
    kw_vec_destroy(&shares);
}
