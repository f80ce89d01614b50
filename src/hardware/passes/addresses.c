/* The third pass: which accesses touch the same memory.
 *
 * The block is run for a few iterations on made-up values. Registers start far apart, each at the
 * start of a cache line. What is linear (copies, sums, `lea`, the stack) is computed, and any other
 * result is a hash of its inputs, so two addresses meet only if the code makes them meet whatever
 * the registers hold. */
#include "hardware/passes/steps.h"

#include "base/bits.h"
#include "base/memory.h"

enum { ITERATIONS = 5, REMEMBERED = 128, LINE = 64, BANK = 4 };

typedef struct store {
    kw_model_step *step;
    uint64_t address, value, granule;
    uint32_t iteration;
    bool reads_first;
} store;

typedef struct run {
    const kw_model_steps *steps;
    uint64_t values[KW_X86_WHOLES];
    store *stores; /* a ring */
    size_t store_count, ring_size;
    uint32_t iteration;
    uint64_t granule; /* of the latest store */
    bool narrow;      /* one of the stores in a row to it was */
    uint32_t run_length;
    uint32_t bank_cycles[LINE / BANK];
    uint32_t commits, narrow_visits;
} run;

static uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t mixed = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15) + b + 1;
    return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) & -(uint64_t)LINE;
}

static uint64_t address_of(const run *r, const kw_model_step *step) {
    const kw_x86_address *address = &step->address;
    if (!step->has_address && address->base != KW_X86_RSP)
        return mix(r->iteration, step - r->steps->items);
    if (!step->has_address)
        return r->values[KW_X86_RSP] - (step->traits & KW_TRAIT_PUSH ? 8 : 0);
    uint64_t base = address->base == KW_X86_RIP && address->symbolic ? 0 : r->values[address->base];
    return base + r->values[address->index] * address->scale + address->offset +
           ((uint64_t)address->segment << 56);
}

static uint64_t load(run *r, kw_model_step *step, uint64_t address) {
    step->source = NULL;
    for (size_t back = 1; back <= KW_MIN(r->store_count, r->ring_size); back++) {
        const store *earlier = &r->stores[(r->store_count - back) % r->ring_size];
        uint64_t size = earlier->step->access_size, inside = address - earlier->address;
        if (inside >= size && -inside >= step->access_size)
            continue;
        step->source = earlier->step;
        step->age = r->iteration - earlier->iteration - (earlier->step >= step);
        step->blocked = inside >= size || inside + step->access_size > size;
        return inside ? mix(earlier->value, inside) : earlier->value;
    }
    return mix(address, 0);
}

/* How often in one iteration, up to its latest store, a run of narrow stores came to the granule.
 */
static uint32_t count_narrow_visits(const run *r) {
    const store *latest = &r->stores[(r->store_count - 1) % r->ring_size];
    uint32_t visits = 1;
    for (size_t back = 2; back <= KW_MIN(r->store_count, r->ring_size); back++) {
        const store *earlier = &r->stores[(r->store_count - back) % r->ring_size];
        if (earlier->step == latest->step)
            return earlier->granule == latest->granule ? visits : 0;
        visits += earlier->reads_first && earlier->granule == latest->granule;
    }
    return 0;
}

/* Stores in a row to one granule reach the cache together. For a narrow one the cache first reads
 * the word around it, and so waits for the last write there. The first iteration only finds the
 * state that the others start in. */
static void note_store(run *r, kw_model_step *step, uint64_t address, uint64_t value) {
    const kw_memory_pipe *memory = &r->steps->hardware->family->memory;
    uint64_t granule = address / KW_MAX(memory->granule, 1);
    bool starts = granule != r->granule || step->access == KW_ACCESS_WIDE ||
                  r->run_length == memory->longest_run;
    uint64_t last_granule = (address + step->access_size - 1) / KW_MAX(memory->granule, 1);
    bool splits = memory->longest_run && last_granule != granule;
    r->run_length = splits ? memory->longest_run : starts ? 1 : r->run_length + 1;
    bool reads_first = memory->narrow_commit && step->access_size < 4 && (starts || !r->narrow);
    r->granule = granule;
    r->narrow = reads_first || (r->narrow && !starts);
    r->stores[r->store_count++ % r->ring_size] =
        (store){step, address, value, granule, r->iteration, reads_first};
    r->commits += r->iteration ? (starts || splits) + splits : 0;
    if (r->iteration && reads_first)
        r->narrow_visits = KW_MAX(r->narrow_visits, count_narrow_visits(r));
}

/* Shares an average iteration's cycles of committing among its stores. The unit's ports
 * are fractions of a cycle, for stores that share a commit with those of the next iteration. */
static void share_commits(const run *r, uint32_t stores) {
    const kw_hardware *hardware = r->steps->hardware;
    uint32_t ports = hardware->commit.count
                         ? hardware->cpu.resources[hardware->commit.uses[0].resource].port_count
                         : 1;
    uint32_t rounds = ITERATIONS - 1, left = (ports * r->commits + rounds / 2) / rounds;
    left = KW_MAX(left, r->narrow_visits * hardware->family->memory.narrow_commit);
    for (kw_model_step *step = r->steps->items; left; step++) {
        if (!step->stores)
            continue;
        step->commit_cycles = (left + stores - 1) / stores;
        left -= step->commit_cycles;
        stores--;
    }
}

/* A load that straddles lines is made twice. */
static void note_banks(run *r, kw_model_step *step, uint64_t address, bool straddles) {
    uint64_t first = address % LINE / BANK, last = (address % LINE + step->access_size - 1) / BANK;
    step->banks = straddles ? UINT16_MAX : (UINT64_C(2) << last) - (1 << first);
    KW_EACH_BIT (bank, step->banks)
        r->bank_cycles[bank] += 1 + straddles;
}

/* Charges an average iteration's use of the busiest bank to loads that read it. */
static void share_bank(const run *r) {
    uint32_t busiest = 0;
    for (uint32_t bank = 0; bank < KW_COUNT(r->bank_cycles); bank++)
        busiest = r->bank_cycles[bank] > r->bank_cycles[busiest] ? bank : busiest;
    uint32_t left = r->bank_cycles[busiest] / (ITERATIONS - 1);
    for (kw_model_step *step = r->steps->items; step < r->steps->items + r->steps->count; step++) {
        step->bank_cycles = step->banks >> busiest & 1 ? KW_MIN(left, 1U + step->straddles) : 0;
        left -= step->bank_cycles;
    }
}

/* Where rip points is unknown, and a scalar is taken to be aligned. */
static void note_place(run *r, kw_model_step *step, uint64_t address) {
    bool straddles = step->vector_bytes && step->has_address && step->address.base != KW_X86_RIP &&
                     address % LINE + step->access_size > LINE;
    step->crossings += straddles;
    if (step->loads && r->steps->hardware->bank.count)
        note_banks(r, step, address, straddles);
}

static uint64_t value_of(const run *r, const kw_model_step *step, uint32_t operand) {
    return r->values[kw_step_operand(r->steps, step, operand).whole];
}

static uint64_t hash_inputs(const run *r, const kw_model_step *step, uint64_t loaded) {
    const kw_instruction *instruction = step->instruction;
    uint64_t hash = mix(mix(instruction->opcode, step->immediate), loaded);
    for (uint32_t i = 0; i < instruction->read_count && !step->independent; i++)
        hash = mix(hash, r->values[kw_step_register(r->steps, instruction->reads[i].number).whole]);
    return hash;
}

static uint64_t compute(const run *r, const kw_model_step *step, uint64_t address,
                        uint64_t loaded) {
    const kw_instruction *instruction = step->instruction;
    uint64_t last = step->has_immediate            ? (uint64_t)step->immediate
                    : step->loads && !step->stores ? loaded
                    : instruction->operand_count ? value_of(r, step, instruction->operand_count - 1)
                                                 : r->values[KW_X86_GENERAL];
    uint64_t first = step->stores                     ? loaded
                     : instruction->operand_count > 1 ? value_of(r, step, 0)
                                                      : r->values[KW_X86_GENERAL];
    if (step->independent && step->traits & KW_TRAIT_ZEROES)
        return 0;
    if (step->traits & KW_TRAIT_LEA)
        return address;
    if (step->traits & KW_TRAIT_COPY)
        return last;
    if (step->traits & (KW_TRAIT_ADD | KW_TRAIT_SUBTRACT))
        return step->traits & KW_TRAIT_ADD ? first + last : first - last;
    if (step->traits & KW_TRAIT_STEP)
        return instruction->opcode_name[0] == 'I' ? first + 1 : first - 1;
    return hash_inputs(r, step, loaded);
}

static void execute(run *r, kw_model_step *step) {
    const kw_instruction *instruction = step->instruction;
    bool pushes = step->traits & KW_TRAIT_PUSH, pops = step->traits & KW_TRAIT_POP;
    r->values[KW_X86_RIP] += instruction->encoding.size;
    uint64_t address = address_of(r, step);
    uint64_t loaded =
        step->loads && !(step->traits & KW_TRAIT_PREFETCH) ? load(r, step, address) : 0;
    if (r->iteration && (step->loads || step->stores))
        note_place(r, step, address);
    uint64_t result = compute(r, step, address, loaded);
    r->values[KW_X86_RSP] += 8 * (int64_t)(pops - pushes);
    if (step->stores)
        note_store(r, step, pushes ? r->values[KW_X86_RSP] : address, result);
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        uint8_t whole = kw_step_register(r->steps, instruction->writes[i].number).whole;
        if (whole && whole != KW_X86_RIP && !(whole == KW_X86_RSP && (pushes || pops)))
            r->values[whole] = i ? mix(result, i) : result;
    }
}

/* An access that crosses a line in every other iteration stands for every other such access. */
static void share_crossings(const kw_model_steps *steps) {
    uint32_t owed = (ITERATIONS - 1) / 2;
    for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        owed += step->crossings;
        step->straddles = owed >= ITERATIONS - 1;
        owed %= ITERATIONS - 1;
    }
}

void kw_steps_follow_memory(kw_model_steps *steps, kw_arena *arena) {
    size_t stores = 0, placed_loads = 0; /* whose place in a line matters */
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        stores += step->stores;
        placed_loads +=
            step->loads && (steps->hardware->bank.count ||
                            (step->vector_bytes && step->address.offset % step->access_size));
    }
    if (!stores && !placed_loads)
        return;
    run r = {steps, .ring_size = KW_MIN(stores * ITERATIONS, REMEMBERED)};
    r.stores = kw_arena_alloc(arena, r.ring_size, sizeof *r.stores);
    for (unsigned whole = 1; whole < KW_X86_WHOLES; whole++)
        r.values[whole] = mix(whole, whole);
    uint64_t top = r.values[KW_X86_RIP];
    for (; r.iteration < ITERATIONS; r.iteration++) {
        r.values[KW_X86_RIP] = steps->options.unrolled ? r.values[KW_X86_RIP] : top;
        for (size_t i = 0; i < steps->count; i++)
            execute(&r, &steps->items[i]);
    }
    share_commits(&r, stores);
    share_crossings(steps);
    share_bank(&r);
    for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        if (!step->source)
            continue;
        kw_model_step *source = &steps->items[step->source - steps->items];
        source->ages_wanted = KW_MAX(source->ages_wanted, step->age + 1);
    }
}
