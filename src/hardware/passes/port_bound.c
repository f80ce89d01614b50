/* A set of units must serve every use that cannot go elsewhere. The busiest set is a union of sets
 * that uses ask for, joined by shared units, so only those unions are tried. */
#include "hardware/passes/bounds.h"

#include "base/bits.h"
#include "base/memory.h"

enum { MOST_SETS = 128 };

typedef struct demands {
    uint64_t units[KW_MAX_RESOURCES];
    double cycles[KW_MAX_RESOURCES];
    size_t count;
} demands;

static void gather(const kw_block *block, uint64_t ignored, demands *all) {
    uint64_t cycles[KW_MAX_RESOURCES], used = 0;
    for (size_t i = 0; i < block->count; i++) {
        const kw_instruction *instruction = &block->instructions[i];
        for (uint32_t j = 0; j < instruction->use_count; j++) {
            const kw_resource_use *use = &instruction->uses[j];
            uint64_t before = used & kw_bit(use->resource) ? cycles[use->resource] : 0;
            cycles[use->resource] = before + use->cycles;
            used |= kw_bit(use->resource);
        }
    }
    all->count = 0;
    KW_EACH_BIT (resource, used) {
        uint64_t members = block->cpu->resources[resource].members;
        all->units[all->count] = members ? members : kw_bit(resource);
        all->cycles[all->count] = (double)cycles[resource];
        all->count += (all->units[all->count] & ~ignored) != 0;
    }
}

static double load_on(const kw_cpu *cpu, const demands *all, uint64_t units) {
    double cycles = 0;
    uint32_t ports = 0;
    for (size_t i = 0; i < all->count; i++)
        cycles += all->units[i] & ~units ? 0 : all->cycles[i];
    KW_EACH_BIT (unit, units)
        ports += cpu->resources[unit].port_count;
    return cycles / KW_MAX(ports, 1);
}

static size_t add_set(uint64_t *sets, size_t count, uint64_t units) {
    for (size_t i = 0; i < count; i++)
        if (sets[i] == units)
            return count;
    if (count < MOST_SETS)
        sets[count++] = units;
    return count;
}

kw_port_bound kw_bound_ports(const kw_block *block, uint64_t ignored) {
    demands all;
    gather(block, ignored, &all);
    uint64_t sets[MOST_SETS];
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        count = add_set(sets, count, all.units[i]);

    kw_port_bound bound = {0};
    for (size_t i = 0; i < count; i++) {
        double cycles = load_on(block->cpu, &all, sets[i]);
        if (cycles > bound.cycles ||
            (cycles == bound.cycles && kw_count_bits(sets[i]) < kw_count_bits(bound.units)))
            bound = (kw_port_bound){cycles, sets[i]};
        for (size_t j = 0; j < all.count; j++)
            if (all.units[j] & sets[i] && all.units[j] & ~sets[i])
                count = add_set(sets, count, sets[i] | all.units[j]);
    }
    return bound;
}
