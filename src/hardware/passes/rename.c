/* The second pass: what the decoders and renaming save, or add, before anything is executed. */
#include "hardware/passes/steps.h"

#include "base/memory.h"
#include "hardware/tables/pattern.h"

/* Conditions, as bits by their codes. */
enum {
    ANY_CONDITION = 0xffff,
    ON_CARRY = 0x00cc,  /* b, ae, be, a */
    ON_RESULT = 0xf030, /* e, ne, l, ge, le, g */
};

static void eliminate(kw_model_step *step) {
    step->work.count = step->latency = 0;
    step->decoded = 1;
    step->eliminated = true;
}

static void see_through_idiom(const kw_model_steps *steps, kw_model_step *step) {
    uint32_t count = step->instruction->operand_count;
    if (kw_step_operand(steps, step, count - 1).whole !=
        kw_step_operand(steps, step, count - 2).whole)
        return;
    step->independent = true;
    if (step->traits & KW_TRAIT_ZEROES)
        eliminate(step);
}

/* Intel's cores do not eliminate a move of a register to itself. */
static void eliminate_move(const kw_model_steps *steps, kw_model_step *step) {
    kw_x86_register target = kw_step_operand(steps, step, 0),
                    source = kw_step_operand(steps, step, 1);
    if (!source.high &&
        (target.whole != source.whole || steps->hardware->family->renamer.macro_ops))
        eliminate(step);
}

/* A load or store shares a slot with an operation that can spare the room for its address. */
static void fuse_accesses(const kw_model_steps *steps, kw_model_step *step) {
    const kw_renamer *renamer = &steps->hardware->family->renamer;
    uint32_t operations = step->decoded;
    if (step->slots || renamer->macro_ops) {
        step->decoded = step->slots = step->slots ? step->slots : KW_MAX(operations, 1);
        if (step->cost->measured) /* its slots already hold the time that microcode takes */
            step->decoded =
                KW_MIN(step->decoded, steps->hardware->family->front_end.longest_decoded);
        return;
    }
    bool crowded = step->has_immediate && (step->address.base == KW_X86_RIP || step->vector_bytes);
    bool load_fuses = step->loads && operations && !crowded;
    step->decoded = operations + (step->loads && !load_fuses) + step->stores * (1 + crowded);
    step->slots = step->decoded = KW_MAX(step->decoded, 1);
    if (!step->address.index || crowded)
        return;
    const kw_instruction *instruction = step->instruction;
    bool two_operands = instruction->operand_count == 7 && !step->has_immediate &&
                        instruction->opcode_name[0] != 'V' && operations == 1 && !step->stores;
    if (renamer->unfuses_all_indexed)
        step->slots += load_fuses + step->stores;
    else
        step->slots += load_fuses && !two_operands;
}

static uint32_t fusing_conditions(const kw_renamer *renamer, const kw_model_step *first) {
    bool in_memory = first->loads || first->stores;
    if (!(first->traits & renamer->fuses) || first->stores ||
        (in_memory && (first->has_immediate || first->address.base == KW_X86_RIP)))
        return 0;
    if (renamer->fuses_any || first->traits & (KW_TRAIT_TEST | KW_TRAIT_AND))
        return ANY_CONDITION;
    return first->traits & KW_TRAIT_STEP ? ON_RESULT : ON_RESULT | ON_CARRY;
}

static void place_branch(const kw_model_steps *steps, kw_model_step *branch) {
    const kw_hardware *hardware = steps->hardware;
    bool conditional = branch->traits & KW_TRAIT_CONDITIONAL;
    bool taken = !conditional || (steps->closed && branch == &steps->items[steps->count - 1]);
    if (branch->decoded == 1)
        branch->work = taken ? hardware->taken_branch : hardware->branch;
    if (!conditional || branch == steps->items || branch[-1].eliminated ||
        !(fusing_conditions(&hardware->family->renamer, branch - 1) >> (branch->immediate & 15) &
          1))
        return;
    branch[-1].work = branch->work;
    eliminate(branch);
    branch->decoded = branch->slots = 0;
    branch->fused = true;
}

/* An addition that carries out a branch has to run. */
static void fold_constant(const kw_model_steps *steps, kw_model_step *step) {
    enum { LARGEST = 1023 };
    int64_t constant = step->has_address     ? step->address.offset
                       : step->has_immediate ? step->immediate
                                             : 1;
    bool is_plain = !step->has_address || (kw_x86_is_general(step->address.base) &&
                                           !step->address.index && !step->address.symbolic);
    bool branches = step + 1 < steps->items + steps->count && step[1].fused;
    if (is_plain && !branches && constant >= -LARGEST - 1 && constant <= LARGEST)
        eliminate(step);
    else
        step->traits &= ~KW_TRAIT_FOLDS;
}

/* A move and an operation of two operands on its destination make one of three. */
static void fuse_move(const kw_model_steps *steps, kw_model_step *step) {
    kw_model_step *move = step - 1;
    uint8_t target = kw_step_operand(steps, step, 0).whole;
    if (move->eliminated && move->traits & (KW_TRAIT_MOVE | KW_TRAIT_VECTOR_MOVE) &&
        step->slots == 1 && !step->has_address && step->instruction->opcode_name[0] != 'V' &&
        target == kw_step_operand(steps, move, 0).whole &&
        target == kw_step_operand(steps, step, 1).whole && step->instruction->write_count &&
        !(step->traits & (KW_TRAIT_CONDITIONAL | KW_TRAIT_COMPARE | KW_TRAIT_TEST))) {
        move->slots = 0;
        if (steps->hardware->family->renamer.macro_ops)
            move->decoded = 0;
    }
}

static bool names_stack_pointer(const kw_model_steps *steps, const kw_model_step *step) {
    for (uint32_t i = 0; i < step->instruction->operand_count; i++)
        if (kw_step_operand(steps, step, i).whole == KW_X86_RSP)
            return true;
    return false;
}

/* Pushes and pops only move an offset that the front end keeps. It is added to rsp when something
 * else names that register. The first round finds the offset that an iteration starts with. */
static void run_stack_engine(const kw_model_steps *steps) {
    int32_t offset = 0;
    for (int round = 0; round < 2; round++) {
        for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
            step->syncs_stack = offset && names_stack_pointer(steps, step);
            offset = step->syncs_stack ? 0 : offset;
            offset += !!(step->traits & KW_TRAIT_POP) - !!(step->traits & KW_TRAIT_PUSH);
        }
    }
}

/* A load can start early on the guess that its offset stays within the base's page, if that base
 * comes from another load. An eliminated move passes the load's result on as it is. */
static void find_chases(const kw_model_steps *steps) {
    enum { NEAR = 2048 };
    bool loaded[KW_X86_WHOLES] = {0};
    for (int round = 0; round < 2; round++) {
        for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
            const kw_instruction *instruction = step->instruction;
            step->chases = loaded[step->address.base] && !step->address.index &&
                           (uint64_t)step->address.offset < NEAR;
            bool is_load = step->eliminated && step->traits & KW_TRAIT_MOVE
                               ? loaded[kw_step_operand(steps, step, 1).whole]
                               : step->loads && !step->work.count;
            for (uint32_t i = 0; i < instruction->write_count; i++)
                loaded[kw_step_register(steps, instruction->writes[i].number).whole] =
                    is_load && i == 0;
        }
    }
}

void kw_steps_rename(kw_model_steps *steps) {
    for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->traits & (KW_TRAIT_ZEROES | KW_TRAIT_FILLS))
            see_through_idiom(steps, step);
        if (step->traits & steps->hardware->eliminates & ~KW_TRAIT_FOLDS)
            eliminate_move(steps, step);
        fuse_accesses(steps, step);
        step->may_fuse = fusing_conditions(&steps->hardware->family->renamer, step);
        if (step->instruction->is_branch)
            place_branch(steps, step);
    }
    for (kw_model_step *step = steps->items; step < steps->items + steps->count; step++)
        if (step->traits & steps->hardware->eliminates & KW_TRAIT_FOLDS)
            fold_constant(steps, step);
    const kw_renamer *renamer = &steps->hardware->family->renamer;
    bool fuses_moves = renamer->fuses_moves && (steps->closed || renamer->macro_ops);
    for (size_t i = 1; i < steps->count && fuses_moves; i++)
        fuse_move(steps, &steps->items[i]);
    run_stack_engine(steps);
    if (steps->hardware->family->memory.chased_load_latency)
        find_chases(steps);
}

typedef struct group {
    uint32_t places, slots; /* that are taken in the latest cycle */
    uint64_t cycles;
} group;

static void enter(const kw_renamer *renamer, uint32_t slots, bool splits, group *g) {
    if (splits && (g->places >= renamer->splitters || g->slots + slots > renamer->width))
        *g = (group){.cycles = g->cycles + 1};
    g->places += slots - splits;
    g->slots += slots;
    if (g->slots >= renamer->width)
        *g = (group){g->slots % renamer->width, g->slots % renamer->width,
                     g->cycles + g->slots / renamer->width};
}

/* Runs until an iteration ends with a group as full as an earlier one did. */
double kw_steps_bound_width(const kw_model_steps *steps) {
    enum { WIDEST = 8 };
    const kw_renamer *renamer = &steps->hardware->family->renamer;
    group g = {0}, ends[WIDEST * WIDEST];
    for (size_t iteration = 0; renamer->splitters; iteration++) {
        for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
            enter(renamer, step->syncs_stack, false, &g);
            enter(renamer, step->slots,
                  step->slots > step->decoded && step->slots <= renamer->width, &g);
        }
        for (size_t earlier = 0; earlier < iteration; earlier++)
            if (ends[earlier].places == g.places && ends[earlier].slots == g.slots)
                return (double)(g.cycles - ends[earlier].cycles) / (double)(iteration - earlier);
        ends[iteration] = g;
    }
    return 0;
}

static bool divides(const kw_model_step *step) {
    return kw_pattern_matches("{V,}{DIV,SQRT}*", step->instruction->opcode_name);
}

static bool writes_mask(const kw_model_steps *steps, const kw_model_step *step) {
    uint8_t whole = kw_step_operand(steps, step, 0).whole;
    return step->instruction->write_count && whole >= KW_X86_MASK && whole < KW_X86_TILE;
}

static bool is_microcoded(const kw_model_step *step) {
    enum { MOST_DIRECT = 4 }; /* slots */
    return step->cost->measured && step->slots > MOST_DIRECT && !divides(step);
}

double kw_steps_bound_microcode(const kw_model_steps *steps) {
    double cycles = 0;
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++)
        cycles += is_microcoded(step) ? step->cost->throughput : 0;
    return cycles;
}

kw_port_bound kw_steps_bound_hidden(const kw_model_steps *steps) {
    const kw_hardware *hardware = steps->hardware;
    float cycles[KW_MAX_RESOURCES] = {0}, divider = 0, masks = 0;
    kw_port_bound bound = {0};
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        if (!step->cost->hidden_limit || step->eliminated || is_microcoded(step))
            continue;
        const kw_work *work = step->work.count ? &step->work
                              : step->stores   ? &hardware->stores[step->access]
                                               : &hardware->loads[step->access];
        uint8_t resource = work->uses[work->count - 1].resource;
        float *held = divides(step)              ? &divider
                      : writes_mask(steps, step) ? &masks
                                                 : &cycles[resource];
        if ((*held += step->cost->throughput) > bound.cycles)
            bound = (kw_port_bound){*held, kw_hardware_units(hardware, resource)};
    }
    return bound;
}

/* An operation that must be woken by another's result cannot always have the first free port. */
static double bound_chained_arithmetic(const kw_model_steps *steps) {
    const kw_hardware *hardware = steps->hardware;
    uint64_t units = kw_hardware_units(hardware, hardware->arithmetic.uses->resource);
    double ready = 1.0 / kw_hardware_count_ports(hardware, units), cycles = 0;
    bool written[KW_X86_WHOLES] = {0};
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++)
        for (uint32_t i = 0; i < step->instruction->write_count; i++)
            written[kw_step_register(steps, step->instruction->writes[i].number).whole] = true;
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        if (!step->work.count || step->vector_bytes)
            continue;
        bool waits = step->loads;
        for (uint32_t i = 0; i < step->instruction->read_count; i++)
            waits |= written[kw_step_register(steps, step->instruction->reads[i].number).whole];
        cycles += waits ? hardware->table->chained_arithmetic : ready;
    }
    return cycles;
}

double kw_steps_bound_crowding(const kw_model_steps *steps) {
    if (steps->hardware->table->cpu)
        return steps->hardware->table->chained_arithmetic > 0 ? bound_chained_arithmetic(steps) : 0;
    const kw_crowding *crowding = &steps->hardware->family->crowding;
    double as_loop = crowding->per_loop, cycles = 0;
    for (const kw_model_step *step = steps->items; step < steps->items + steps->count; step++) {
        as_loop += (double)crowding->per_slot * step->slots +
                   (double)crowding->per_load * (step->loads + step->straddles);
        cycles +=
            step->vector_bytes ? 0 : (double)crowding->per_integer_operation * step->work.count;
    }
    return cycles + (steps->closed ? as_loop : 0);
}
