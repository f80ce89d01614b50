/* The kinds of x86 opcode that the model's mechanisms tell apart. They are facts of the instruction
 * set; a family of CPUs says what it does with each. */
#ifndef KW_HARDWARE_TABLES_TRAITS_H
#define KW_HARDWARE_TABLES_TRAITS_H

#include <stdint.h>

typedef enum kw_opcode_trait {
    /* Renaming may do all the work. */
    KW_TRAIT_MOVE = 1 << 0, /* of 32 or 64 bits */
    KW_TRAIT_VECTOR_MOVE = 1 << 1,
    KW_TRAIT_BYTE_MOVE = 1 << 2, /* with zero extension */
    KW_TRAIT_ZEROES = 1 << 3,    /* if its sources are one register */
    KW_TRAIT_FILLS = 1 << 4,     /* the same, with ones */

    /* It may fuse with a conditional branch. */
    KW_TRAIT_TEST = 1 << 5,
    KW_TRAIT_COMPARE = 1 << 6,
    KW_TRAIT_AND = 1 << 7,
    KW_TRAIT_OR = 1 << 8, /* or exclusive or */
    KW_TRAIT_ADD = 1 << 9,
    KW_TRAIT_SUBTRACT = 1 << 10,
    KW_TRAIT_STEP = 1 << 11, /* inc and dec, which leave the carry alone */

    KW_TRAIT_CONDITIONAL = 1 << 12, /* its last operand is a condition */
    KW_TRAIT_READS_CARRY = 1 << 13, /* and no other flag */
    KW_TRAIT_WRITES_CARRY = 1 << 14,
    KW_TRAIT_IGNORES_CARRY = 1 << 15,
    KW_TRAIT_COUNTED_SHIFT = 1 << 16, /* by cl: a count of 0 leaves the flags as they were */

    KW_TRAIT_PUSH = 1 << 17,
    KW_TRAIT_POP = 1 << 18,
    KW_TRAIT_LEA = 1 << 19,
    KW_TRAIT_COPY = 1 << 20, /* its result is its source, as far as addresses go */
    KW_TRAIT_NO_ACCESS = 1 << 21,
    KW_TRAIT_PREFETCH = 1 << 22,
    KW_TRAIT_WORD_IMMEDIATE = 1 << 23, /* whose length the prefix 66 changes */

    /* Vector units of these two kinds may take a cycle longer to hear from each other. */
    KW_TRAIT_FLOATING = 1 << 24,
    KW_TRAIT_INTEGRAL = 1 << 25, /* shuffles too */
    KW_TRAIT_FLOAT_SUM = 1 << 26,

    /* Renaming may keep a small constant beside the register, for its readers to add. */
    KW_TRAIT_FOLDS = 1 << 27,
    KW_TRAIT_WHOLE_SHIFT = 1 << 28, /* of 64 bits, whose unit has no adder for that constant */
    KW_TRAIT_SIGN_EXTENDS = 1 << 29,
    KW_TRAIT_SELECTS = 1 << 30, /* by a condition, and is no branch */
} kw_opcode_trait;

uint32_t kw_traits_of(const char *opcode_name);

/* The bytes of memory that it touches; 0 if that is the width of its widest vector register. */
uint8_t kw_access_size_of(const char *opcode_name);

#endif
