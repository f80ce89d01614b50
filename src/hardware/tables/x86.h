/* What x86's instruction set says of an instruction, whichever CPU runs it. */
#ifndef KW_HARDWARE_TABLES_X86_H
#define KW_HARDWARE_TABLES_X86_H

#include <kernwright/block.h>

/* Whole registers, so that none overlaps another. General ones are in the order of their codes. */
enum {
    KW_X86_NONE,
    KW_X86_GENERAL,
    KW_X86_RSP = KW_X86_GENERAL + 4,
    KW_X86_VECTOR = KW_X86_GENERAL + 32,
    KW_X86_MMX = KW_X86_VECTOR + 32,
    KW_X86_MASK = KW_X86_MMX + 8,
    KW_X86_TILE = KW_X86_MASK + 8,
    KW_X86_FLAGS = KW_X86_TILE + 8,
    KW_X86_CARRY, /* hardware renames it apart from the other flags */
    KW_X86_RIP,
    KW_X86_WHOLES
};

typedef struct kw_x86_register {
    uint8_t whole; /* KW_X86_NONE for those that are not renamed, such as segments */
    uint8_t bytes;
    bool high; /* ah, bh, ch or dh */
} kw_x86_register;

static inline bool kw_x86_is_general(uint8_t whole) {
    return whole >= KW_X86_GENERAL && whole < KW_X86_VECTOR;
}

static inline bool kw_x86_is_vector(uint8_t whole) {
    return whole >= KW_X86_VECTOR && whole < KW_X86_MASK;
}

/* One entry for each of the CPU's registers, for free(). */
kw_x86_register *kw_x86_registers(const kw_cpu *cpu);

/* The registers have LLVM's numbers. */
typedef struct kw_x86_address {
    uint16_t base, index, segment;
    uint8_t scale;
    bool symbolic; /* the offset is from a symbol */
    int64_t offset;
} kw_x86_address;

/* False if the instruction spells out no address. That of `lea` counts. */
bool kw_x86_find_address(const kw_instruction *instruction, kw_x86_address *address);

/* Places in an instruction's `encoding`. */
typedef struct kw_x86_layout {
    uint8_t prefixes;  /* the bytes before the opcode and its escapes, REX included */
    uint8_t opcode_at; /* of the opcode's last byte, which any ModRM byte follows */
    bool locked, evex; /* it has that prefix */
} kw_x86_layout;

kw_x86_layout kw_x86_layout_of(kw_span encoding);

/* The last operand, if it is a number. */
static inline bool kw_x86_find_immediate(const kw_instruction *instruction, int64_t *value) {
    uint32_t count = instruction->operand_count;
    *value = count ? instruction->operands[count - 1].value : 0;
    return count && instruction->operands[count - 1].kind == KW_MC_IMMEDIATE;
}

#endif
