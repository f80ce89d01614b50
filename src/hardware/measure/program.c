#include "hardware/measure/program.h"

#include "assembly/block_errors.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "hardware/tables/pattern.h"
#include "hardware/tables/x86.h"

enum { LINE = 64, PAGE = 4096, MOST_STATICS = 256 };

static const struct {
    const char *opcodes, *reason;
} refusals[] = {
    {"SYSCALL SYSENTER INT{,O,3} {VM,VMM,TD}CALL VMFUNC VMGEXIT ENCLU SENDUIPI",
     "is a system call"},
    {"*CALL* *RET* JMP*[rm]* FARJMP* JMPABS* XBEGIN* SYSEXIT*", "leaves the block"},
};

typedef struct register_use {
    uint32_t readers, writers;
    bool base, sole_base, masked_base, addend, index;
    bool computed; /* written by more than a step */
    bool aligned;
    uint8_t misalignment; /* of the first access through it that must be aligned */
} register_use;

typedef struct maker {
    const kw_block *block;
    kw_timed_program *program;
    kw_x86_register *registers;
    register_use uses[KW_GENERAL_REGISTERS + 1]; /* the last stands for all other registers */
    int64_t statics[MOST_STATICS];
    size_t static_count;
} maker;

static bool is(const kw_instruction *instruction, const char *opcodes) {
    return kw_pattern_matches(opcodes, instruction->opcode_name);
}

static register_use *use_of(maker *m, int64_t number) {
    unsigned code = m->registers[number].whole - KW_X86_GENERAL;
    return &m->uses[KW_MIN(code, KW_GENERAL_REGISTERS)];
}

static kw_error *check(const kw_instruction *instruction) {
    if (instruction->encoding.size == 0)
        return kw_error_create(KW_ERROR_USAGE, "measuring needs a reader with `encode` set");
    const char *reason = NULL;
    if (instruction->encoding.size > sizeof((kw_piece){0}.bytes))
        reason = "is longer than 15 bytes";
    for (size_t i = 0; i < KW_COUNT(refusals) && !reason; i++)
        reason = is(instruction, refusals[i].opcodes) ? refusals[i].reason : NULL;
    return reason
               ? kw_error_about(KW_ERROR_UNSUPPORTED, instruction, "%s, so it is not run", reason)
               : NULL;
}

static void note_registers(maker *m, const kw_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->read_count; i++) {
        uint8_t whole = m->registers[instruction->reads[i].number].whole;
        use_of(m, instruction->reads[i].number)->readers++;
        m->program->uses_masks |= whole >= KW_X86_MASK && whole < KW_X86_TILE;
    }
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        register_use *use = use_of(m, instruction->writes[i].number);
        use->writers++;
        use->computed |= !is(instruction, "{INC,DEC}#r {ADD,SUB}#ri* PUSH* POP*");
    }
    if (is(instruction, "{ADD,SUB}{32,64}rr{,_REV}"))
        use_of(m, instruction->operands[2].value)->addend = true;
    m->program->loads |= instruction->loads;
    m->program->stores |= instruction->stores;
}

/* The alignment of what rip addresses is unknown, so each place gets a line of its own. */
static uint32_t place_static(maker *m, int64_t place) {
    size_t i = 0;
    while (i < m->static_count && m->statics[i] != place)
        i++;
    if (i == m->static_count && i < MOST_STATICS)
        m->statics[m->static_count++] = place;
    return KW_STATICS_AT + i * LINE;
}

static void note_address(maker *m, const kw_instruction *instruction, kw_piece *piece) {
    kw_x86_address address;
    if (!kw_x86_find_address(instruction, &address))
        return;
    if (m->registers[address.base].whole == KW_X86_RIP) {
        int64_t end = (int64_t)(m->program->size + piece->size);
        piece->displacement_at = kw_x86_layout_of(instruction->encoding).opcode_at + 2;
        piece->target = place_static(m, address.offset + (address.symbolic ? 0 : end));
    }
    register_use *base = use_of(m, address.base);
    if (!instruction->loads && !instruction->stores)
        return;
    base->base = use_of(m, address.index)->index = true;
    base->masked_base |= is(instruction, "*MASK* *k{,z}");
    base->sole_base |= !address.index || base->masked_base || is(instruction, "PREFETCH* *GATHER*");
    if (!base->aligned && is(instruction, "*MOV{AP,DQA,NT}*")) {
        base->aligned = true;
        base->misalignment = address.offset & (LINE - 1);
    }
}

/* A jump to itself is the one that is left as it is: it cannot leave the block, and it hangs. */
static bool spins(const kw_instruction *instruction) {
    int64_t distance;
    return is(instruction, "JMP_?") && kw_x86_find_immediate(instruction, &distance) &&
           distance == -(int64_t)instruction->encoding.size;
}

static bool is_direct_branch(const kw_instruction *instruction) {
    return is(instruction, "JCC_? JMP_? J*CXZ LOOP*") && !spins(instruction);
}

/* Vendors disagree on the length of a branch with the prefix 66, so that prefix is replaced. */
static void aim_at_next(const kw_instruction *branch, kw_piece *piece) {
    kw_x86_layout layout = kw_x86_layout_of(branch->encoding);
    memset(piece->bytes + layout.opcode_at + 1, 0, piece->size - layout.opcode_at - 1);
    memset(piece->bytes, 0x3e, layout.prefixes);
    piece->condition_at = is(branch, "JCC_?") ? layout.opcode_at + 1 : 0;
    if (is(branch, "J??_2"))
        piece->size += 2;
}

static kw_error *add_piece(maker *m, const kw_instruction *instruction) {
    KW_TRY(check(instruction));
    kw_piece *piece = &m->program->pieces[m->program->count++];
    piece->size = instruction->encoding.size;
    memcpy(piece->bytes, instruction->encoding.data, piece->size);
    if (is_direct_branch(instruction)) {
        if (piece->size > 8)
            return kw_error_about(KW_ERROR_UNSUPPORTED, instruction, "has too many prefixes");
        aim_at_next(instruction, piece);
    }
    note_registers(m, instruction);
    note_address(m, instruction, piece);
    m->program->size += piece->size;
    return NULL;
}

static void drop_piece(kw_timed_program *program) {
    program->size -= program->pieces[--program->count].size;
}

/* What the instruction adds to its register, or 0. */
static int64_t step_of(const kw_instruction *instruction) {
    int64_t step = 1;
    bool is_step =
        is(instruction, "{INC,DEC}{32,64}r") ||
        (is(instruction, "{ADD,SUB}{32,64}ri{,8,32}") && kw_x86_find_immediate(instruction, &step));
    return !is_step ? 0 : is(instruction, "DEC* SUB*") ? -step : step;
}

/* A step and a branch of ours take the one micro-op that the block's own pair would. */
static void choose_counter(maker *m) {
    kw_timed_program *program = m->program;
    const kw_instruction *last = &m->block->instructions[program->count - 1];
    if (step_of(last)) {
        register_use *use = use_of(m, last->operands[0].value);
        if (use->writers == 1 && !use->base && use - m->uses < KW_GENERAL_REGISTERS) {
            program->counter = use - m->uses;
            program->step = step_of(last);
            program->steps_itself = true;
            return;
        }
    }
    if (is(last, "{CMP,TEST}#{r[ri],i}*"))
        drop_piece(program);
    for (unsigned code = 0; code < KW_GENERAL_REGISTERS; code++)
        if (!m->uses[code].readers && !m->uses[code].writers)
            program->counter = code;
}

/* Bases are spread over a page, since a load waits for a store that has the same offset in one. */
static void choose_values(maker *m) {
    size_t bases = 0, placed = 0;
    for (size_t code = 0; code < KW_GENERAL_REGISTERS; code++)
        bases += m->uses[code].base;
    for (size_t code = 0; code < KW_GENERAL_REGISTERS; code++) {
        const register_use *use = &m->uses[code];
        size_t offset = use->base ? placed++ * PAGE / bases : (code * 5 + 3) * LINE % PAGE;
        m->program->pointers.registers[code] =
            KW_POINTERS_AT + (code << 20) + offset / LINE * LINE - use->misalignment;
        m->program->read |= (use->readers > 0) << code;
        m->program->bases |= use->base << code;
        m->program->sole_bases |= use->sole_base << code;
        m->program->masked_bases |= use->masked_base << code;
        m->program->addends |= use->addend << code;
        m->program->indexes |= use->index << code;
        m->program->scatters |=
            m->program->loads && m->program->stores && use->computed && (use->base || use->index);
    }
}

kw_error *kw_program_make(const kw_block *block, kw_measure_options options, kw_arena *arena,
                          kw_timed_program *program) {
    bool unrolled = options.unrolled;
    *program =
        (kw_timed_program){unrolled ? KW_SHAPE_UNROLLED : KW_SHAPE_OPEN,
                           kw_arena_alloc(arena, block->count, sizeof(kw_piece)),
                           .place = options.address % LINE, .counter = KW_NO_COUNTER, .step = -1};
    maker m = {block, program, kw_x86_registers(block->cpu)};
    kw_error *error = NULL;
    for (size_t i = 0; i < block->count && !error; i++)
        error = add_piece(&m, &block->instructions[i]);
    if (!error && !unrolled && is_direct_branch(&block->instructions[block->count - 1])) {
        program->shape = KW_SHAPE_CLOSED;
        drop_piece(program);
        if (program->count)
            choose_counter(&m);
        else
            program->counter = 0;
    }
    choose_values(&m);
    free(m.registers);
    return error;
}

#define PUT(at, ...)                                                                               \
    ((uint8_t *)mempcpy((at), (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})))

static uint8_t *put_word(uint8_t *at, uint32_t word) {
    return mempcpy(at, &word, sizeof word);
}

static uint8_t *put_copy(const kw_timed_program *program, bool probe, uint8_t *at) {
    for (size_t i = 0; i < program->count; i++) {
        const kw_piece *piece = &program->pieces[i];
        if (probe && piece->condition_at) { /* setcc */
            uint8_t condition = piece->bytes[piece->condition_at - 1] & 15;
            at = put_word(PUT(at, 0x0f, 0x90 | condition, 0x04, 0x25), KW_TAKEN_AT + i);
        }
        memcpy(at, piece->bytes, piece->size);
        if (piece->displacement_at)
            put_word(at + piece->displacement_at, piece->target - (uintptr_t)(at + piece->size));
        at += piece->size;
    }
    return at;
}

static uint8_t *close_loop(const kw_timed_program *program, const uint8_t *top, uint8_t *at) {
    uint8_t code = program->counter;
    if (code == KW_NO_COUNTER)
        at = put_word(PUT(at, 0xff, 0x0c, 0x25), KW_SCRATCH_AT); /* decl */
    else if (!program->steps_itself)
        at = PUT(at, 0x48 | code >> 3, 0xff, 0xc8 | (code & 7)); /* decq */
    if (top - (at + 2) >= INT8_MIN)
        return PUT(at, 0x75, (uint8_t)(top - (at + 2))); /* jnz */
    return put_word(PUT(at, 0x0f, 0x85), top - (at + 6));
}

uint8_t *kw_program_emit(const kw_timed_program *program, size_t copies, bool probe,
                         uintptr_t leave, uint8_t *code) {
    uint8_t *at = code;
    for (uint8_t mask = 0; mask < 8 && program->uses_masks; mask++)
        at = PUT(at, 0xc5, 0xfc, 0x46, 0xc0 | mask << 3); /* kxnorw */
    if (program->place % 2)
        at = PUT(at, 0x90);
    while ((at - code) % LINE != program->place)
        at = PUT(at, 0x66, 0x90);

    uint8_t *top = at;
    for (size_t copy = 0; copy < copies; copy++)
        at = put_copy(program, probe, at);
    if (program->shape != KW_SHAPE_UNROLLED)
        at = close_loop(program, top, at);
    at = put_word(PUT(at, 0xff, 0x25), 0); /* jmp, to the address that follows */
    memcpy(at, &leave, sizeof leave);
    return top;
}

void kw_program_straighten(kw_timed_program *program, const uint8_t *taken) {
    for (size_t i = 0; i < program->count; i++) {
        kw_piece *piece = &program->pieces[i];
        if (piece->condition_at)
            piece->bytes[piece->condition_at - 1] ^= taken[i] & 1;
    }
}
