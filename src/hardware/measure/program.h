/* A block, made into machine code that can be run a given number of times.
 *
 * No byte of it leads anywhere else: what could leave it is refused, and each branch is aimed at
 * the next instruction or at the top of the loop. Nothing here runs it; see sandbox.h. */
#ifndef KW_HARDWARE_MEASURE_PROGRAM_H
#define KW_HARDWARE_MEASURE_PROGRAM_H

#include "base/arena.h"

#include <kernwright/measure.h>

/* The child's addresses. They are below 2^31, so that 32-bit arithmetic and absolute operands work.
 */
enum {
    KW_CODE_AT = 0x68000000,
    KW_CODE_SIZE = 16 << 20,
    KW_SCRATCH_AT = KW_CODE_AT + KW_CODE_SIZE, /* a count of trips */
    KW_TAKEN_AT = KW_SCRATCH_AT + 64,          /* where a probe notes a byte for each piece */
    KW_SCRATCH_SIZE = 1 << 17,
    KW_STATICS_AT = 0x6c000800, /* what the block addresses from rip */
    KW_HEAP_AT = 0x6e000400,    /* where the words of its memory point */
    KW_POINTERS_AT = 0x70000000,
};

enum { KW_GENERAL_REGISTERS = 16, KW_NO_COUNTER = KW_GENERAL_REGISTERS };

typedef enum kw_program_shape {
    KW_SHAPE_CLOSED,   /* one copy, with a branch of its own */
    KW_SHAPE_OPEN,     /* several copies inside a loop of ours */
    KW_SHAPE_UNROLLED, /* copies with no loop */
} kw_program_shape;

/* One instruction. */
typedef struct kw_piece {
    uint8_t bytes[15], size;
    uint8_t condition_at;    /* the opcode of a conditional branch, counting from 1; or 0 */
    uint8_t displacement_at; /* from rip; or 0 */
    uint32_t target;         /* of that displacement */
} kw_piece;

/* What the registers and the memory hold when a run starts. */
typedef struct kw_setup {
    uint64_t registers[KW_GENERAL_REGISTERS];
    bool small_words;    /* memory holds small numbers, and not pointers */
    uint8_t varied_size; /* those numbers are random bytes, in elements of this size; or 0 */
} kw_setup;

typedef struct kw_timed_program {
    kw_program_shape shape;
    kw_piece *pieces;
    size_t count, size; /* in pieces and in bytes */
    uint8_t place;      /* of its first byte in a cache line */
    kw_setup pointers;  /* in everything */

    /* Masks of registers: those that are read, those that addresses start from, those of them that
     * an index does not always join, those of masked accesses, those that are added to others, and
     * indexes. */
    uint16_t read, bases, sole_bases, masked_bases, addends, indexes;
    bool loads, stores, uses_masks;
    bool scatters; /* it stores, and the address of some access may come from data */

    /* The register that reaches 0 after the last trip; with none, trips are counted in memory. */
    uint8_t counter;
    int64_t step;
    bool steps_itself; /* the block's last instruction adds `step` to it */
} kw_timed_program;

kw_error *kw_program_make(const kw_block *block, kw_measure_options options, kw_arena *arena,
                          kw_timed_program *program);

/* Writes code that is entered at `code` and jumps to `leave`, and returns where its first copy is.
 * A probe also notes which way each conditional branch goes. */
uint8_t *kw_program_emit(const kw_timed_program *program, size_t copies, bool probe,
                         uintptr_t leave, uint8_t *code);

/* After a probe has run, reverses the branches that it saw taken. */
void kw_program_straighten(kw_timed_program *program, const uint8_t *taken);

#endif
