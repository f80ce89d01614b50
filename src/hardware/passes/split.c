/* The last pass turns steps into the simulator's own descriptors, one for each micro-op:
 *
 *     stack sync ──> load ──KW_LOADED──> operation ──KW_COMPUTED──> store data ──> slots
 *                    store address                                                  │
 *                                 a later load's operation <────────────────────────┘
 *
 * Memory that the block both writes and reads becomes registers, the slots, so the simulator needs
 * to know nothing of addresses. A store has a slot for each age at which it is loaded. */
#include "hardware/passes/steps.h"

#include "base/bits.h"
#include "base/memory.h"

#include <string.h>

enum { MOST_REGISTERS = UINT16_MAX - UINT8_MAX };

/* Conditions, as bits by their codes. */
enum { READS_CARRY = 0x00cc, READS_ONLY_CARRY = 0x000c };

typedef struct splitter {
    const kw_model_steps *steps;
    const kw_model_step *step;
    const kw_bypass *bypass; /* of the step's reads, or NULL */
    uint32_t write_kind;
    kw_micro_ops result;
    kw_instruction *part;    /* the latest */
    kw_register_read *reads; /* the next free one of each */
    kw_register_write *writes;
    kw_resource_use *uses;
    uint16_t *slots; /* the first of each step's; 0 if it has none */
} splitter;

static void start_part(splitter *s, uint32_t latency) {
    const kw_instruction *whole = s->step->instruction;
    s->result.origins[s->result.block.count] = s->step - s->steps->items;
    kw_instruction *part = s->part = &s->result.block.instructions[s->result.block.count++];
    part->text = whole->text;
    part->opcode_name = whole->opcode_name;
    part->line = whole->line;
    part->latency = latency;
    part->reads = s->reads;
    part->writes = s->writes;
    part->uses = s->uses;
}

static const kw_bypass *find_bypass(const splitter *s) {
    const kw_shortcut *shortcut = s->steps->hardware->family->shortcuts;
    for (; shortcut && shortcut->reader; shortcut++)
        if (s->step->traits & shortcut->reader && !s->step->eliminated)
            return &shortcut->bypass;
    return NULL;
}

static uint32_t find_write_kind(const splitter *s) {
    const kw_shortcut *shortcut = s->steps->hardware->family->shortcuts;
    uint32_t traits = s->step->traits & (s->step->eliminated ? KW_TRAIT_FOLDS : UINT32_MAX);
    for (; shortcut && shortcut->reader; shortcut++)
        if (traits & shortcut->bypass.write_kind)
            return shortcut->bypass.write_kind;
    return 0;
}

static void add_read_through(splitter *s, uint16_t number, const kw_bypass *bypass) {
    if (!number || number == KW_X86_RIP)
        return;
    *s->reads++ = (kw_register_read){number, .bypass_count = bypass != NULL, bypass};
    s->part->read_count++;
}

static void add_read(splitter *s, uint16_t number) {
    add_read_through(s, number, s->bypass);
}

static void add_write(splitter *s, uint16_t number, const char *name) {
    if (!number || number == KW_X86_RIP)
        return;
    *s->writes++ = (kw_register_write){number, true, s->part->latency,
                                       number < KW_X86_FLAGS ? s->write_kind : 0, name};
    s->part->write_count++;
}

/* The simulator wants units before groups, and our units have the lower numbers. */
static void add_use(splitter *s, kw_resource_use use) {
    kw_resource_use *at = s->uses++;
    for (; at > s->part->uses && at[-1].resource > use.resource; at--)
        *at = at[-1];
    *at = use;
    if (s->part->use_count++ == 0)
        s->part->buffers = s->steps->hardware->schedulers[use.resource];
}

static void add_uses(splitter *s, const kw_work *work, uint32_t times) {
    for (uint32_t i = 0; i < work->count; i++)
        add_use(s, (kw_resource_use){work->uses[i].resource, 1,
                                     .cycles = work->uses[i].cycles * times});
}

static void read_address(splitter *s) {
    add_read(s, s->step->address.base);
    add_read(s, s->step->address.index);
}

static bool is_stack_engines(const kw_model_step *step, uint8_t whole) {
    return whole == KW_X86_RSP && step->traits & (KW_TRAIT_PUSH | KW_TRAIT_POP);
}

static bool merges(kw_x86_register written) {
    return kw_x86_is_general(written.whole) && written.bytes < 4;
}

static void read_flags(splitter *s) {
    uint32_t traits = s->step->traits;
    uint32_t condition = traits & KW_TRAIT_CONDITIONAL ? 1 << (s->step->immediate & 15) : 0;
    const kw_cpu_family *family = s->steps->hardware->family;
    bool is_cmov = traits & KW_TRAIT_SELECTS && s->step->instruction->opcode_name[0] == 'C';
    const kw_bypass *bypass =
        is_cmov && condition & family->late_conditions ? &family->flags_to_cmov : s->bypass;
    if (traits & KW_TRAIT_READS_CARRY || condition & READS_CARRY)
        add_read_through(s, KW_X86_CARRY, bypass);
    if (!(traits & KW_TRAIT_READS_CARRY || condition & READS_ONLY_CARRY))
        add_read_through(s, KW_X86_FLAGS, bypass);
}

/* The registers of an address are the load's and the store's business. Each is skipped once. */
static void read_sources(splitter *s) {
    const kw_model_step *step = s->step;
    const kw_instruction *whole = step->instruction;
    bool accesses = step->loads || step->stores ||
                    (step->traits & KW_TRAIT_NO_ACCESS && !(step->traits & KW_TRAIT_LEA));
    uint16_t base = accesses ? step->address.base : 0, index = accesses ? step->address.index : 0;
    const kw_bypass *source = step->cost->sources, *end = source + KW_MOST_SOURCES;
    for (uint32_t i = 0; i < whole->read_count && !step->independent; i++) {
        uint8_t number = kw_step_register(s->steps, whole->reads[i].number).whole;
        if (number == base || number == index) {
            *(number == base ? &base : &index) = 0;
        } else if (number == KW_X86_FLAGS) {
            read_flags(s);
        } else if (!whole->reads[i].independent) {
            add_read_through(s, number, source < end && source->cycles ? source : s->bypass);
            source += source < end;
        }
    }
    for (uint32_t i = 0; i < whole->write_count; i++) {
        kw_x86_register written = kw_step_register(s->steps, whole->writes[i].number);
        if (merges(written))
            add_read(s, written.whole);
        else if (step->quirks & KW_QUIRK_FALSE_DEPENDENCY && i == 0)
            add_read_through(s, written.whole,
                             step->cost->measured ? &step->cost->destination : s->bypass);
    }
}

static void write_results(splitter *s) {
    const kw_model_step *step = s->step;
    for (uint32_t i = 0; i < step->instruction->write_count; i++) {
        const kw_register_write *write = &step->instruction->writes[i];
        uint8_t number = kw_step_register(s->steps, write->number).whole;
        if (number == KW_X86_FLAGS && !(step->traits & KW_TRAIT_IGNORES_CARRY))
            add_write(s, KW_X86_CARRY, write->name);
        if (!is_stack_engines(step, number) &&
            !(number == KW_X86_FLAGS && step->traits & KW_TRAIT_WRITES_CARRY))
            add_write(s, number, write->name);
    }
}

static uint32_t load_latency(const kw_memory_pipe *memory, const kw_model_step *step) {
    if (step->access == KW_ACCESS_GENERAL && step->chases && memory->chased_load_latency)
        return memory->chased_load_latency;
    if (step->access == KW_ACCESS_GENERAL)
        return step->address.scale > 1 ? KW_MAX(memory->scaled_load_latency, memory->load_latency)
                                       : memory->load_latency;
    return KW_MAX(memory->vector_load_latency,
                  step->access == KW_ACCESS_WIDE ? memory->wide_load_latency : 0);
}

static bool is_renamed(const kw_memory_pipe *memory, const kw_model_step *step) {
    if (step->access != KW_ACCESS_GENERAL || step->address.base == KW_X86_RIP)
        return false;
    if (memory->renames == KW_RENAMES_UPDATES)
        return step->access_size >= 4 || (step->loads && step->stores);
    if (step->address.index)
        return false;
    if (memory->renames == KW_RENAMES_STACK)
        return step->access_size >= 4 && step->address.base == KW_X86_RSP;
    bool counts = step->traits & KW_TRAIT_STEP ||
                  (step->traits & (KW_TRAIT_ADD | KW_TRAIT_SUBTRACT) && step->has_immediate);
    bool updates = step->loads && step->stores && !counts;
    return memory->renames == KW_RENAMES_MEMORY && step->access_size != 2 && !updates &&
           !(step->traits & KW_TRAIT_SIGN_EXTENDS);
}

static uint32_t forwarding_latency(const kw_memory_pipe *memory, const kw_model_step *load) {
    if (load->blocked)
        return memory->failed_forwarding;
    if (is_renamed(memory, load) && is_renamed(memory, load->source))
        return memory->renamed_forwarding;
    kw_memory_access access = KW_MAX(load->access, load->source->access);
    return access == KW_ACCESS_WIDE     ? memory->wide_forwarding
           : access == KW_ACCESS_VECTOR ? memory->vector_forwarding
                                        : memory->forwarding;
}

static uint16_t slot_loaded(const splitter *s) {
    uint16_t first = s->step->source ? s->slots[s->step->source - s->steps->items] : 0;
    return first ? first + s->step->age : 0;
}

static bool merges_any(const splitter *s) {
    const kw_instruction *whole = s->step->instruction;
    return whole->write_count && merges(kw_step_register(s->steps, whole->writes[0].number));
}

/* A load that fails to be forwarded is tried again once the store is in the cache, and no other
 * such load passes it. KW_COMPUTED carries a forwarded value, since nothing else needs it yet. */
static void add_load(splitter *s, bool finishes) {
    const kw_hardware *hardware = s->steps->hardware;
    const kw_memory_pipe *memory = &hardware->family->memory;
    start_part(s, load_latency(memory, s->step));
    add_uses(s, &hardware->loads[s->step->access], 1 + s->step->straddles);
    if (s->step->bank_cycles)
        add_uses(s, &hardware->bank, s->step->bank_cycles);
    read_address(s);
    if (finishes)
        write_results(s);
    else
        add_write(s, KW_LOADED, NULL);
    if (!slot_loaded(s))
        return;
    start_part(s, forwarding_latency(memory, s->step));
    add_read(s, slot_loaded(s));
    add_write(s, KW_COMPUTED, NULL);
    if (s->step->blocked) {
        add_read(s, KW_BLOCKED);
        add_write(s, KW_BLOCKED, NULL);
    }
}

static void read_inputs(splitter *s) {
    read_sources(s);
    add_read(s, s->step->loads ? KW_LOADED : 0);
    add_read(s, slot_loaded(s) ? KW_COMPUTED : 0);
}

/* The last micro-op stands for the whole operation's latency; the others only take their ports. */
static void add_operation(splitter *s, const kw_work *work, uint32_t latency) {
    uint32_t i = 0;
    do {
        start_part(s, 1);
        read_inputs(s);
        for (uint32_t first = i; i < work->count && (i == first || work->joined >> i & 1); i++)
            add_use(s, work->uses[i]);
    } while (i < work->count);
    s->part->latency = latency;
    write_results(s);
    add_write(s, s->step->stores ? KW_COMPUTED : 0, NULL);
}

static void add_store(splitter *s, bool computed) {
    const kw_hardware *hardware = s->steps->hardware;
    const kw_model_step *step = s->step;
    uint16_t slot = s->slots[step - s->steps->items];
    start_part(s, 1);
    add_uses(s, step->address.index ? &hardware->indexed_address : &hardware->store_address, 1);
    read_address(s);
    for (uint16_t age = slot ? step->ages_wanted - 1 : 0; age > 0; age--) {
        start_part(s, 0);
        add_read(s, slot + age - 1);
        add_write(s, slot + age, NULL);
    }
    start_part(s, 0);
    add_uses(s, &hardware->stores[step->access], 1 + step->straddles);
    if (hardware->commit.count && step->commit_cycles)
        add_use(s, (kw_resource_use){hardware->commit.uses[0].resource, 1,
                                     .cycles = step->commit_cycles});
    if (computed)
        add_read(s, KW_COMPUTED);
    else
        read_inputs(s);
    add_write(s, slot, NULL);
}

/* A micro-op with no slot is dispatched with the next that has one, so slots go to the last. */
static void share_slots(const splitter *s, kw_instruction *first) {
    uint32_t left = s->step->slots;
    for (kw_instruction *part = s->part; part >= first; part--) {
        part->micro_ops = part == first ? left : KW_MIN(left, 1);
        left -= part->micro_ops;
    }
}

static void split_step(splitter *s) {
    const kw_model_step *step = s->step;
    const kw_hardware *hardware = s->steps->hardware;
    s->bypass = find_bypass(s);
    s->write_kind = find_write_kind(s);
    if (step->syncs_stack) {
        bool folds = hardware->eliminates & KW_TRAIT_FOLDS;
        start_part(s, !folds);
        s->part->micro_ops = 1;
        if (!folds)
            add_uses(s, &hardware->arithmetic, 1);
        add_read(s, KW_X86_RSP);
        add_write(s, KW_X86_RSP, "rsp");
    }
    kw_instruction *first = s->result.block.instructions + s->result.block.count;
    const kw_work *work =
        !step->work.count && step->loads && merges_any(s) ? &hardware->arithmetic : &step->work;
    bool operates = work->count || (!step->stores && (!step->loads || slot_loaded(s)));
    if (step->loads)
        add_load(s, !operates && !step->stores);
    if (operates)
        add_operation(s, work,
                      work->count || (!step->loads && !step->eliminated) ? step->latency : 0);
    if (step->stores)
        add_store(s, operates);
    if (step->quirks & KW_QUIRK_DRAINS) {
        start_part(s, KW_MAX(hardware->family->memory.drain, step->latency));
        add_read(s, KW_BLOCKED);
        add_write(s, KW_BLOCKED, NULL);
    }
    share_slots(s, first);
}

/* Returns the number of registers. */
static uint32_t reserve(splitter *s, kw_arena *arena) {
    size_t parts = 0, reads = 0, writes = 0;
    uint32_t registers = KW_FIRST_MEMORY_SLOT;
    s->slots = kw_arena_alloc(arena, s->steps->count, sizeof *s->slots);
    for (size_t i = 0; i < s->steps->count; i++) {
        const kw_model_step *step = &s->steps->items[i];
        const kw_instruction *whole = step->instruction;
        size_t operations = KW_MAX(step->work.count, 1);
        size_t own = step->syncs_stack + step->loads + !!step->source + operations +
                     2 * step->stores + step->ages_wanted + !!step->quirks;
        parts += own;
        reads +=
            2 * own + (operations + step->stores) * (whole->read_count + whole->write_count + 1);
        writes += own + whole->write_count + 2;
        if (step->ages_wanted && registers < MOST_REGISTERS) {
            s->slots[i] = registers;
            registers += step->ages_wanted;
        }
    }
    s->result.block.instructions = kw_arena_alloc(arena, parts, sizeof(kw_instruction));
    s->result.origins = kw_arena_alloc(arena, parts, sizeof *s->result.origins);
    s->reads = kw_arena_alloc(arena, reads, sizeof *s->reads);
    s->writes = kw_arena_alloc(arena, writes, sizeof *s->writes);
    s->uses = kw_arena_alloc(arena, 4 * parts, sizeof *s->uses);
    return registers;
}

/* The simulator gives every micro-op an entry in the reorder buffer, where hardware gives one to
 * each slot, so the buffer grows to match. */
static const kw_cpu *fit_cpu(const splitter *s, uint32_t registers, kw_arena *arena) {
    const kw_cpu_family *family = s->steps->hardware->family;
    kw_cpu *cpu = kw_arena_copy(arena, &s->steps->hardware->cpu, 1, sizeof *cpu);
    uint64_t entries = 0, slots = 0;
    for (size_t i = 0; i < s->result.block.count; i++) {
        entries += KW_MAX(s->result.block.instructions[i].micro_ops, 1);
        slots += s->result.block.instructions[i].micro_ops;
    }
    cpu->reorder_buffer_size = family->reorder_buffer * entries / KW_MAX(slots, 1);
    cpu->register_count = registers;
    if (!family->vector_registers)
        return cpu;
    kw_renaming *renamings = kw_arena_alloc(arena, registers, sizeof *renamings);
    for (uint32_t number = KW_X86_VECTOR; number < KW_X86_MASK; number++)
        renamings[number] = (kw_renaming){.file = 1, .cost = 1};
    cpu->renamings = renamings;
    cpu->files[cpu->file_count++] = (kw_register_file){"vector", family->vector_registers};
    return cpu;
}

kw_micro_ops kw_steps_split(const kw_model_steps *steps, kw_arena *arena) {
    splitter s = {steps};
    uint32_t registers = reserve(&s, arena);
    for (s.step = steps->items; s.step < steps->items + steps->count; s.step++)
        split_step(&s);
    s.result.block.cpu = fit_cpu(&s, registers, arena);
    return s.result;
}
