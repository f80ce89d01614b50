/* Tells a reduction, whose terms may be taken in any order, from a recurrence, whose may not.
 *
 * In a reduction, each link of the chain applies one associative operation to the value, and
 * nothing else in the loop reads it. So a running sum that is stored is a recurrence, as is x = a *
 * x + b. */
#include "explain/verdict/verdict.h"

#include "assembly/model.h"
#include "hardware/tables/pattern.h"

typedef enum operation { OTHER, COPY, SUM, PRODUCT, EXTREME, BITS } operation;

enum { ANY = 0xff };

/* By LLVM's names, of which the first that matches counts. `places` has a bit for each operand that
 * may carry the value. */
static const struct {
    const char *opcodes;
    operation operation;
    uint8_t places;
} operations[] = {
    {"{V,}MOV{AP,UP,DQ}* MOV#rr* FMOV?r ORRv16i8 FSGNJ_* VMV?R_V", COPY, ANY},
    {"VF{MADD,NMADD}231* FML[AS]v* VF{MACC,NMSAC}* VPDP* VDPBF*", SUM, 1 << 1},
    {"VF{MADD,NMADD}132*", SUM, 1 << 2},
    {"VF{MADD,NMADD}213* FM{ADD,SUB}?rrr F{MADD,NMSUB}_* M{ADD,SUB}?rrr", SUM, 1 << 3},
    {"{V,}ADDSUB* {V,}PADD{,U}S*", OTHER},
    {"{V,}{ADD,PADD,FADD}*", SUM, ANY},
    {"{V,}{SUB,FSUB}* {V,}PSUB[BWDQ]*", SUM, 1 << 1},
    {"{V,}{MUL,PMULL,FMUL}* IMUL#r[rm]", PRODUCT, ANY},
    {"{V,}{,P,F}{MIN,MAX}*", EXTREME, ANY},
    {"{V,}{,P}XOR*", BITS, ANY},
};

static bool overlap(const kw_cpu *cpu, uint16_t a, uint16_t b, uint16_t *room) {
    bool found = a == b;
    for (int side = 0; side < 2 && a && b; side++)
        for (size_t i = kw_cpu_related(cpu, side ? a : b, KW_MC_PARTS, room); i-- > 0;)
            found |= room[i] == (side ? b : a);
    return found;
}

/* What the instruction does to the value in that register, which it must read once. */
static operation operation_of(const kw_cpu *cpu, const kw_instruction *instruction, uint16_t value,
                              uint16_t *room) {
    unsigned places = 0;
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == KW_MC_REGISTER &&
            overlap(cpu, (uint16_t)instruction->operands[i].value, value, room))
            places |= instruction->operands[i].in_address ? ~0U : 1U << i;
    for (size_t i = 0; i < KW_COUNT(operations); i++) {
        if (!kw_pattern_matches(operations[i].opcodes, instruction->opcode_name))
            continue;
        bool fits = !(places & (places - 1)) && places & operations[i].places;
        return fits || operations[i].operation == COPY ? operations[i].operation : OTHER;
    }
    return OTHER;
}

/* Whether anything but the next link reads the link's result. */
static bool has_other_reader(const kw_block *block, size_t link, size_t next, uint16_t *room) {
    uint16_t value = block->instructions[link].writes->number;
    for (size_t step = 1; step <= block->count; step++) {
        size_t at = (link + step) % block->count;
        const kw_instruction *instruction = &block->instructions[at];
        for (uint32_t i = 0; i < instruction->read_count && at != next; i++)
            if (!instruction->reads[i].independent &&
                overlap(block->cpu, instruction->reads[i].number, value, room))
                return true;
        for (uint32_t i = 0; i < instruction->write_count; i++)
            if (overlap(block->cpu, instruction->writes[i].number, value, room))
                return false;
    }
    return false;
}

bool kw_is_reduction(const kw_block *block, const kw_prediction *p) {
    uint16_t *room = kw_alloc(block->cpu->register_count, sizeof *room);
    operation shared = COPY;
    for (size_t i = 0; i < p->chain_length && shared != OTHER; i++) {
        size_t link = p->chain[i].index, next = p->chain[(i + 1) % p->chain_length].index;
        const kw_instruction *writer = &block->instructions[link];
        operation own = p->chain[i].in_memory || !writer->write_count ||
                                has_other_reader(block, link, next, room)
                            ? OTHER
                            : operation_of(block->cpu, &block->instructions[next],
                                           writer->writes->number, room);
        shared = own == COPY ? shared : shared == COPY || shared == own ? own : OTHER;
    }
    free(room);
    return shared > COPY;
}
