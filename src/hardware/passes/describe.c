/* The first pass. LLVM's tables give an instruction's work with its load and store mixed in; this
 * takes those out, since the model has its own account of them, and applies the corrections. */
#include "hardware/passes/steps.h"

#include "base/memory.h"

enum { LONGEST_PLAIN = 4 }; /* micro-ops; a longer instruction may access memory many times */

static void read_operands(const kw_model_steps *steps, kw_model_step *step) {
    const kw_instruction *instruction = step->instruction;
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        kw_x86_register named = kw_step_operand(steps, step, i);
        if (kw_x86_is_vector(named.whole))
            step->vector_bytes = KW_MAX(step->vector_bytes, named.bytes);
    }
    step->has_address = kw_x86_find_address(instruction, &step->address);
    step->address.base = kw_step_register(steps, step->address.base).whole;
    step->address.index = kw_step_register(steps, step->address.index).whole;
    if (step->traits & (KW_TRAIT_PUSH | KW_TRAIT_POP) && !step->has_address)
        step->address.base = KW_X86_RSP;
    step->has_immediate = kw_x86_find_immediate(instruction, &step->immediate) &&
                          !(step->traits & KW_TRAIT_CONDITIONAL);
}

static void read_access(const kw_model_steps *steps, kw_model_step *step, uint8_t size) {
    const kw_instruction *instruction = step->instruction;
    bool accesses = !(step->traits & KW_TRAIT_NO_ACCESS);
    step->loads = accesses && (instruction->loads || step->traits & KW_TRAIT_POP);
    step->stores = accesses && (instruction->stores || step->traits & KW_TRAIT_PUSH) &&
                   !(step->traits & KW_TRAIT_PREFETCH);
    step->access_size = size ? size : step->vector_bytes ? step->vector_bytes : 8;
    bool wide = step->access_size >= steps->hardware->family->memory.wide_bytes;
    step->access = wide                 ? KW_ACCESS_WIDE
                   : step->vector_bytes ? KW_ACCESS_VECTOR
                                        : KW_ACCESS_GENERAL;
}

static void add_use(kw_work *work, uint8_t resource, uint32_t cycles, bool joined) {
    if (work->count == KW_MOST_WORK || !cycles)
        return;
    work->joined |= (joined && work->count) << work->count;
    work->uses[work->count++] = (kw_resource_use){resource, 1, .cycles = cycles};
}

/* The cycles of a use of LLVM's that are not the one load or store. */
static uint32_t cycles_beside_access(const kw_hardware *hardware, const kw_model_step *step,
                                     uint8_t resource, uint32_t cycles) {
    const kw_work *store = &hardware->stores[KW_ACCESS_VECTOR];
    bool accesses = step->loads || step->stores;
    if (hardware->roles[resource] == KW_UNIT_MEMORY && accesses)
        return step->instruction->micro_ops > LONGEST_PLAIN && !step->stores ? cycles - 1 : 0;
    /* LLVM sends the vector loads of the later Zens through their stores' pipe too. */
    if (resource == store->uses[0].resource && accesses && hardware->family->memory.vector_load)
        return 0;
    bool halved = hardware->family->halves_wide_work && step->vector_bytes == 64;
    return halved ? (cycles + 1) / 2 : cycles;
}

static void translate_work(const kw_hardware *hardware, kw_model_step *step) {
    const kw_instruction *instruction = step->instruction;
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < instruction->use_count; i++) {
            uint8_t resource = hardware->translated[instruction->uses[i].resource];
            if (resource != KW_NO_RESOURCE && (hardware->roles[resource] == KW_UNIT_SIDE) == side)
                add_use(&step->work, resource,
                        cycles_beside_access(hardware, step, resource, instruction->uses[i].cycles),
                        side);
        }
    }
}

/* LLVM tells how long its load takes by how late the other operands may come. */
static uint32_t latency_beside_access(const kw_cpu_family *family, const kw_model_step *step) {
    const kw_instruction *instruction = step->instruction;
    int32_t latency = (int32_t)instruction->latency, load = 0;
    for (uint32_t i = 0; i < instruction->read_count; i++)
        if (instruction->reads[i].bypass_count)
            load = KW_MAX(load, instruction->reads[i].bypasses[0].cycles);
    if (step->loads && !load)
        load = family->memory.load_latency + (step->vector_bytes ? 2 : 0);
    if (step->vector_bytes && family->listed_loads[0])
        load = family->listed_loads[step->access_size > 16];
    latency -= (step->loads ? load : 0) + step->stores;
    return step->stores && instruction->micro_ops <= LONGEST_PLAIN ? 1 : KW_MAX(latency, 1);
}

/* A correction spells each micro-op out. In LLVM's tables, one of Intel's takes a port for a cycle,
 * and AMD's are counted as slots already. */
static uint32_t count_operations(const kw_hardware *hardware, const kw_model_step *step,
                                 bool corrected) {
    uint32_t words = 0, cycles = 0, listed = step->instruction->micro_ops;
    for (uint32_t i = 0; i < step->work.count; i++) {
        bool joined = step->work.joined >> i & 1;
        words += !joined;
        cycles += joined ? 0 : step->work.uses[i].cycles;
    }
    if (corrected)
        return words;
    if (hardware->family->renamer.macro_ops)
        return listed;
    return listed <= LONGEST_PLAIN ? KW_MIN(cycles, KW_MAX(listed, 1))
                                   : listed - step->loads - 2 * step->stores;
}

/* It is the encoding that counts: a base of rbp or r13 has an offset even if that is 0. */
static bool has_three_parts(const kw_model_step *step) {
    kw_span bytes = step->instruction->encoding;
    size_t mode_at = step->layout.opcode_at + 1;
    return step->address.base && step->address.index && mode_at < bytes.size &&
           bytes.data[mode_at] & 0xc0;
}

static bool follows_logic(const kw_model_steps *steps, const kw_model_step *step) {
    enum { REACH = 16 };
    for (int left = REACH; left > 0 && step-- > steps->items; left--)
        for (uint32_t i = 0; i < step->instruction->write_count; i++)
            if (kw_step_register(steps, step->instruction->writes[i].number).whole == KW_X86_FLAGS)
                return step->traits & (KW_TRAIT_TEST | KW_TRAIT_AND | KW_TRAIT_OR);
    return false;
}

static kw_form form_of(const kw_model_steps *steps, const kw_model_step *step) {
    enum { BELOW_OR_EQUAL = 6, ABOVE };
    if (step->traits & KW_TRAIT_SELECTS &&
        (step->immediate == BELOW_OR_EQUAL || step->immediate == ABOVE))
        return KW_FORM_ON_TWO_FLAGS;
    if (step->traits & KW_TRAIT_SELECTS && follows_logic(steps, step))
        return KW_FORM_AFTER_LOGIC;
    if (!(step->traits & KW_TRAIT_LEA))
        return KW_FORM_PLAIN;
    if (step->address.base == KW_X86_RIP)
        return KW_FORM_RELATIVE_LEA;
    if (step->address.scale > 1 && steps->hardware->forms[KW_FORM_SCALED_LEA])
        return KW_FORM_SCALED_LEA;
    return has_three_parts(step) ? KW_FORM_LEA_OF_THREE : KW_FORM_PLAIN;
}

/* The cycles that a chain of such operations saves on each, which a measured latency leaves out. */
static int32_t own_shortcut(const kw_cpu_family *family, uint32_t traits) {
    for (const kw_shortcut *shortcut = family->shortcuts; shortcut && shortcut->reader; shortcut++)
        if (traits & shortcut->reader && traits & shortcut->bypass.write_kind)
            return shortcut->bypass.cycles;
    return 0;
}

/* Leaves the number of operations in `decoded`, and in `slots` any that a correction dictates. */
static void describe(const kw_model_steps *steps, kw_model_step *step) {
    const kw_hardware *hardware = steps->hardware;
    kw_opcode opcode = kw_hardware_opcode(hardware, step->instruction);
    step->traits = opcode.traits;
    step->layout = kw_x86_layout_of(step->instruction->encoding);
    read_operands(steps, step);
    read_access(steps, step, opcode.access_size);
    uint16_t of_form = hardware->forms[form_of(steps, step)];
    const kw_form_cost *cost = step->cost = &hardware->costs[of_form ? of_form : opcode.cost];
    if (cost->has_work)
        step->work = cost->work;
    else
        translate_work(hardware, step);
    step->latency = cost->latency ? cost->latency : latency_beside_access(hardware->family, step);
    if (cost->measured && cost->latency)
        step->latency += own_shortcut(hardware->family, step->traits);
    else if (step->vector_bytes)
        step->latency = KW_MAX(step->latency, hardware->family->least_vector_latency);
    step->decoded = count_operations(hardware, step, cost->has_work);
    step->slots = cost->slots;
    step->quirks = cost->quirks;
    bool locked =
        step->layout.locked || (step > steps->items && step[-1].layout.locked && !step[-1].stores);
    if (locked && step->stores)
        step->quirks |= KW_QUIRK_DRAINS;
    /* The short form of `pop r12` has the code of `pop rsp`, which the simple decoders refuse. */
    if (step->traits & KW_TRAIT_POP && kw_step_operand(steps, step, 0).whole == KW_X86_RSP + 8)
        step->quirks |= KW_QUIRK_FIRST_DECODER |
                        (hardware->family->front_end.pops_r12_alone ? KW_QUIRK_ENDS_GROUP : 0);
}

static void make_room_for_wide(const kw_model_steps *steps) {
    for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++)
        for (uint32_t i = 0; i < step->work.count && step->vector_bytes; i++)
            step->work.uses[i].resource = steps->hardware->beside_wide[step->work.uses[i].resource];
}

void kw_steps_describe(kw_model_steps *steps, const kw_block *block, kw_arena *arena) {
    steps->items = kw_arena_alloc(arena, block->count, sizeof *steps->items);
    steps->count = block->count;
    steps->closed = !steps->options.unrolled && block->instructions[block->count - 1].is_branch;
    bool has_wide_work = false;
    for (size_t i = 0; i < block->count; i++) {
        steps->items[i].instruction = &block->instructions[i];
        describe(steps, &steps->items[i]);
        has_wide_work |= steps->items[i].vector_bytes == 64 && steps->items[i].work.count;
    }
    if (has_wide_work)
        make_room_for_wide(steps);
}
