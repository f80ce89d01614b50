#include "hardware/tables/hardware.h"

#include "assembly/model.h"
#include "base/bits.h"
#include "base/error.h"
#include "base/memory.h"
#include "hardware/tables/pattern.h"

#include <string.h>

enum { MOST_OPCODES = 1 << 16 };

static uint8_t add_group(kw_hardware *hardware, uint64_t members, const char *name) {
    kw_cpu *cpu = &hardware->cpu;
    if ((hardware->overflows |= cpu->resource_count == KW_MAX_RESOURCES))
        return 0;
    uint8_t *units = kw_arena_alloc(&hardware->arena, KW_MAX_PORTS, 1);
    uint32_t ports = 0, number = cpu->resource_count++;
    const char *joined = NULL;
    KW_EACH_BIT (unit, members) {
        const kw_resource *member = &cpu->resources[unit];
        memset(units + ports, (int)unit, member->port_count);
        ports += member->port_count;
        joined = joined ? kw_arena_format(&hardware->arena, "%s/%s", joined, member->name)
                        : member->name;
    }
    cpu->resources[number] = (kw_resource){name ? name : joined, ports, -1, units, members};
    hardware->roles[number] = hardware->roles[kw_lowest_bit(members)];
    return cpu->listed[number] = number;
}

static uint8_t resource_for(kw_hardware *hardware, uint64_t units) {
    if (kw_count_bits(units) < 2)
        return units ? kw_lowest_bit(units) : KW_NO_RESOURCE;
    for (uint32_t i = hardware->cpu.unit_count; i < hardware->cpu.resource_count; i++)
        if (hardware->cpu.resources[i].members == units)
            return i;
    return add_group(hardware, units, NULL);
}

static void add_units(kw_hardware *hardware) {
    kw_cpu *cpu = &hardware->cpu;
    for (const kw_execution_unit *unit = hardware->family->units; unit->name; unit++) {
        cpu->listed[cpu->unit_count] = cpu->unit_count;
        hardware->roles[cpu->unit_count] = unit->role;
        cpu->resources[cpu->unit_count++] = (kw_resource){unit->name, KW_MAX(unit->ports, 1), -1};
    }
    cpu->resource_count = cpu->unit_count;
}

static void translate(kw_hardware *hardware, const kw_cpu *llvm) {
    uint64_t ours[KW_MAX_RESOURCES] = {0};
    for (uint32_t i = 0; i < llvm->resource_count; i++) {
        const kw_resource *theirs = &llvm->resources[i];
        KW_EACH_BIT (unit, theirs->members)
            ours[i] |= ours[unit];
        for (uint32_t unit = 0; unit < hardware->cpu.unit_count && !theirs->members; unit++)
            if (kw_pattern_matches(hardware->family->units[unit].in_llvm, theirs->name))
                ours[i] |= kw_bit(unit);
        bool is_scheduler =
            theirs->members && theirs->buffer_size > 0 && kw_count_bits(ours[i]) > 4;
        hardware->translated[i] = is_scheduler ? KW_NO_RESOURCE : resource_for(hardware, ours[i]);
    }
}

static uint64_t units_lettered(const kw_cpu_family *family, const char *letters, size_t count) {
    if (*letters == '=' || *letters == '^') {
        letters = *letters == '=' ? family->arithmetic : family->taken_branch;
        count = strlen(letters);
    }
    uint64_t units = 0;
    for (unsigned i = 0; family->units[i].name; i++)
        units |= memchr(letters, family->units[i].letter, count) ? kw_bit(i) : 0;
    return units;
}

static kw_work parse_work(kw_hardware *hardware, const char *text) {
    kw_work work = {0};
    while (text && *(text += strspn(text, " ")) && work.count < KW_MOST_WORK) {
        work.joined |= (*text == '+') << work.count;
        text += *text == '+';
        size_t letters = strcspn(text, "* ");
        uint8_t resource = resource_for(hardware, units_lettered(hardware->family, text, letters));
        if (resource == KW_NO_RESOURCE)
            abort(); /* a misspelled row, likewise */
        uint32_t cycles = text[letters] == '*' ? strtoul(text + letters + 1, NULL, 10) : 1;
        work.uses[work.count++] = (kw_resource_use){resource, 1, .cycles = cycles};
        text += strcspn(text, " ");
    }
    return work;
}

/* A kind of access that the family does not describe is like the next narrower one. */
static void parse_accesses(kw_hardware *hardware, const char *const texts[KW_ACCESS_KINDS],
                           kw_work *works) {
    for (kw_memory_access kind = 0; kind < KW_ACCESS_KINDS; kind++)
        works[kind] = texts[kind] || !kind ? parse_work(hardware, texts[kind]) : works[kind - 1];
}

static uint16_t find_correction(const kw_hardware *hardware, const char *name) {
    for (size_t i = 0; i < kw_correction_count; i++)
        if (kw_corrections[i].families & hardware->bits &&
            kw_pattern_matches(kw_corrections[i].opcodes, name))
            return i + 1;
    return 0;
}

static kw_form_cost cost_of_row(kw_hardware *hardware, const kw_measured_form *row) {
    kw_form_cost cost = {.has_work = true,
                         .measured = true,
                         .latency = kw_measured_latency(row),
                         .quirks = row->false_dependency ? KW_QUIRK_FALSE_DEPENDENCY : 0,
                         .slots = row->slots,
                         .throughput = row->throughput,
                         .hidden_limit = row->hidden_limit};
    /* The last micro-op gives the result, so it should be the one that limits the others. */
    for (size_t i = KW_MOST_PORT_USES; i-- > 0;)
        if (row->ports[i].cycles)
            cost.work.uses[cost.work.count++] = (kw_resource_use){
                resource_for(hardware, row->ports[i].units), 1, .cycles = row->ports[i].cycles};
    for (size_t i = 0; i < KW_MOST_SOURCES && row->latencies[i]; i++)
        cost.sources[i].cycles = cost.latency - row->latencies[i];
    cost.destination.cycles = cost.latency ? cost.latency - row->false_dependency : 0;
    return cost;
}

static void find_costs(kw_hardware *hardware) {
    kw_form_cost *cost = hardware->costs = kw_arena_alloc(
        &hardware->arena, 1 + kw_correction_count + hardware->table->rows.count, sizeof *cost);
    for (const kw_correction *row = kw_corrections; row < kw_corrections + kw_correction_count;
         row++) {
        cost++;
        if (row->families & hardware->bits)
            *cost =
                (kw_form_cost){parse_work(hardware, row->work), row->work != NULL,
                               .latency = row->latency, .quirks = row->quirks, .slots = row->slots};
    }
    KW_EACH (row, &hardware->table->rows)
        *++cost = cost_of_row(hardware, row);
}

static void parse_tables(kw_hardware *hardware) {
    const kw_cpu_family *family = hardware->family;
    const kw_memory_pipe *memory = &family->memory;
    hardware->arithmetic = parse_work(hardware, family->arithmetic);
    hardware->branch = parse_work(hardware, family->branch);
    hardware->taken_branch = parse_work(hardware, family->taken_branch);
    hardware->commit = parse_work(hardware, memory->commit);
    hardware->store_address = parse_work(hardware, memory->store_address);
    hardware->indexed_address = memory->indexed_address
                                    ? parse_work(hardware, memory->indexed_address)
                                    : hardware->store_address;
    parse_accesses(hardware, (const char *[]){memory->load, memory->vector_load, memory->wide_load},
                   hardware->loads);
    parse_accesses(hardware,
                   (const char *[]){memory->store, memory->vector_store, memory->wide_store},
                   hardware->stores);
    hardware->bank = parse_work(hardware, memory->bank);
    for (kw_form form = 0; form < KW_FORMS; form++)
        hardware->forms[form] = find_correction(hardware, kw_form_names[form]);
    find_costs(hardware);
}

/* The vector half of one port joins another's to make a 512-bit unit. */
static void lend_to_wide(kw_hardware *hardware) {
    const char *letter = hardware->family->lent_to_wide;
    uint64_t lent = hardware->lent_to_wide =
        letter ? units_lettered(hardware->family, letter, 1) : 0;
    for (uint32_t i = 0; i < hardware->cpu.resource_count; i++) {
        uint64_t members = hardware->cpu.resources[i].members;
        hardware->beside_wide[i] = members & lent ? resource_for(hardware, members & ~lent) : i;
    }
}

static void add_scheduler(kw_hardware *hardware, bool for_vectors, uint32_t size,
                          const char *name) {
    uint64_t served = 0;
    for (uint32_t i = 0; i < hardware->cpu.resource_count; i++) {
        kw_unit_role role = hardware->roles[i];
        if (role != KW_UNIT_SIDE && (role == KW_UNIT_VECTOR) == for_vectors &&
            hardware->cpu.resources[i].buffer_size < 0)
            served |= kw_bit(i);
    }
    if (!served)
        return;
    uint8_t scheduler = add_group(hardware, served & (kw_bit(hardware->cpu.unit_count) - 1), name);
    hardware->cpu.resources[scheduler].buffer_size = (int32_t)size;
    KW_EACH_BIT (resource, served)
        hardware->schedulers[resource] = kw_bit(scheduler);
}

kw_error *kw_hardware_init(const kw_cpu_family *family, kw_variant variant, const kw_cpu *llvm,
                           const kw_calibration *table, kw_hardware *hardware) {
    *hardware = (kw_hardware){
        family,
        table,
        .bits = family->bit | (variant.second_fma_unit ? KW_SECOND_FMA_UNIT : 0),
        .eliminates = family->renamer.eliminates | (variant.eliminates_moves ? KW_TRAIT_MOVE : 0),
        .cpu = {llvm->name, llvm->triple, llvm->architecture, .out_of_order = true,
                .width = family->renamer.width, .reorder_buffer_size = family->reorder_buffer,
                .load_queue = KW_NO_RESOURCE, .store_queue = KW_NO_RESOURCE, .file_count = 1},
        .registers = kw_x86_registers(llvm),
        .opcodes = kw_alloc(MOST_OPCODES, sizeof *hardware->opcodes),
    };
    add_units(hardware);
    translate(hardware, llvm);
    parse_tables(hardware);
    lend_to_wide(hardware);
    add_scheduler(hardware, false, family->scheduler, "scheduler");
    add_scheduler(hardware, true, family->vector_scheduler, "fp-scheduler");
    if (hardware->overflows)
        return kw_error_create(KW_ERROR_LIMIT, "the table has too many different sets of ports");
    return kw_cpu_number_ports(&hardware->cpu);
}

uint64_t kw_hardware_units(const kw_hardware *hardware, uint8_t resource) {
    uint64_t members = hardware->cpu.resources[resource].members;
    return members ? members : kw_bit(resource);
}

uint32_t kw_hardware_count_ports(const kw_hardware *hardware, uint64_t units) {
    uint32_t ports = 0;
    KW_EACH_BIT (unit, units)
        ports += hardware->cpu.resources[unit].port_count;
    return ports;
}

void kw_hardware_destroy(kw_hardware *hardware) {
    free(hardware->registers);
    free((void *)hardware->opcodes);
    kw_arena_destroy(&hardware->arena);
}

static kw_opcode look_up(const kw_hardware *hardware, const kw_instruction *instruction) {
    const char *name = instruction->opcode_name;
    bool accesses =
        instruction->loads || instruction->stores || instruction->is_call || instruction->is_return;
    kw_opcode opcode = {kw_traits_of(name), .access_size = accesses ? kw_access_size_of(name) : 0,
                        .known = true};
    uint32_t row = kw_calibration_find(hardware->table, name);
    opcode.cost = row ? kw_correction_count + row : find_correction(hardware, name);
    return opcode;
}

/* Threads that look one opcode up at once store the same word. */
kw_opcode kw_hardware_opcode(const kw_hardware *hardware, const kw_instruction *instruction) {
    if (instruction->opcode >= MOST_OPCODES)
        return look_up(hardware, instruction);
    _Atomic uint64_t *memo = &hardware->opcodes[instruction->opcode];
    union {
        uint64_t word;
        kw_opcode opcode;
    } found = {atomic_load_explicit(memo, memory_order_relaxed)};
    if (!found.opcode.known) {
        found.opcode = look_up(hardware, instruction);
        atomic_store_explicit(memo, found.word, memory_order_relaxed);
    }
    return found.opcode;
}
