/* LLVM's MC layer for the simulator: it parses and decodes instructions, and describes them as
 * plain data. LLVM's fatal errors come back as errors. */
#ifndef KW_BRIDGE_ASSEMBLER_H
#define KW_BRIDGE_ASSEMBLER_H

#include <kernwright/block.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/arena.h"

/* One CPU's tables. Safe from any thread. */
typedef struct kw_mc_cpu kw_mc_cpu;

/* Holds the instructions that it last parsed or decoded, numbered from 0. For one thread. */
typedef struct kw_mc_reader kw_mc_reader;

/* LLVM itself prints a warning for a CPU or feature that it does not know. */
typedef struct kw_mc_spec {
    const char *triple;       /* NULL for LLVM's default */
    const char *architecture; /* a back end's name, which overrides the triple's; may be NULL */
    const char *cpu;          /* may be "native" */
    const char *features;     /* "+a,-b" */
    kw_names llvm_options;    /* the words that `set_option` has taken, for another process */
} kw_mc_spec;

/* A class of registers that one file renames. */
typedef struct kw_mc_register_class {
    const uint16_t *registers;
    uint32_t count, file, cost;
    bool eliminates_moves;
} kw_mc_register_class;

/* What a kw_cpu does not tell. */
typedef struct kw_mc_details {
    const kw_mc_register_class *classes;
    size_t class_count;
    unsigned gpu_generation;  /* of an AMD GPU; otherwise 0 */
    bool counts_stores_apart; /* that GPU has a counter for vector stores */
} kw_mc_details;

typedef enum kw_mc_relation {
    KW_MC_PARTS,      /* the registers inside one */
    KW_MC_REAL_PARTS, /* those of them that an instruction can name */
    KW_MC_WHOLES,     /* the registers around it */
} kw_mc_relation;

/* A note adds to the message before it. */
typedef enum kw_mc_severity { KW_MC_ERROR, KW_MC_WARNING, KW_MC_NOTE } kw_mc_severity;

/* `at` points into the source, or into the expansion of a macro, or is NULL. Those texts last until
 * the next parse. An instrument, such as RISC-V's vector length, has a number of its own. */
typedef struct kw_mc_visitor {
    void (*on_instruction)(void *context, const char *at);
    void (*on_comment)(void *context, const char *at, kw_span text);
    void (*on_instrument)(void *context, kw_span kind, uint32_t instrument);
    void (*on_message)(void *context, kw_mc_severity severity, kw_location location,
                       const char *message);
    void *context;
} kw_mc_visitor;

enum { KW_MC_MOST_OPERANDS = 12 };

/* What may stand in one place of an opcode. */
typedef struct kw_mc_slot {
    const uint16_t *registers; /* NULL if it takes a number */
    uint32_t register_count;
    bool in_address;
    int8_t tied_to; /* the result that must be the same register; or -1 */
} kw_mc_slot;

/* The results come first. An opcode with more operands than fit has none here. */
typedef struct kw_mc_opcode {
    const char *name;
    uint64_t target_flags;
    bool is_pseudo, transfers_control;
    uint32_t result_count, slot_count;
    kw_mc_slot slots[KW_MC_MOST_OPERANDS];
} kw_mc_opcode;

typedef struct kw_assembler {
    /* Leaves `ports`, `port_count`, `renamings` and `model` to the caller. */
    kw_error *(*cpu_create)(const kw_mc_spec *spec, kw_arena *arena, kw_cpu *plain,
                            kw_mc_details *details, kw_mc_cpu **cpu);
    void (*cpu_destroy)(kw_mc_cpu *cpu);

    /* Stores the registers so related to `number`, and returns how many there are. */
    size_t (*related)(const kw_mc_cpu *cpu, uint16_t number, kw_mc_relation relation,
                      uint16_t *registers);

    /* LLVM's own name for a register: "RAX". */
    const char *(*register_name)(const kw_mc_cpu *cpu, uint16_t number);

    kw_error *(*reader_create)(const kw_mc_cpu *cpu, const kw_reader_options *options,
                               kw_mc_reader **reader);
    void (*reader_destroy)(kw_mc_reader *reader);

    /* The source ends in a NUL, and outlives its instructions. Faults in it go to `on_message`. */
    kw_error *(*parse)(kw_mc_reader *reader, kw_source source, const kw_mc_visitor *visitor);

    /* The same for machine code, up to the first bytes that are no instruction. */
    kw_error *(*decode)(kw_mc_reader *reader, kw_span code, const kw_mc_visitor *visitor,
                        size_t *decoded_size);

    kw_error *(*add_instrument)(kw_mc_reader *reader, kw_span kind, kw_span data,
                                uint32_t *instrument);

    /* Within a block, the first instruction of an opcode shapes the description of the others. */
    void (*begin_block)(kw_mc_reader *reader);

    /* An instruction that the model lacks is a KW_ERROR_UNSUPPORTED. */
    kw_error *(*describe)(kw_mc_reader *reader, size_t number, const uint32_t *instruments,
                          size_t instrument_count, kw_arena *arena, kw_instruction *instruction);

    /* Sets one of LLVM's global options, such as "-x86-asm-syntax=intel", from the first words of
     * a command line. It uses none if there is no option of that name. For a program's start only.
     * LLVM itself prints what is wrong with a value. */
    kw_error *(*set_option)(const char *const *words, size_t *used);

    /* False past the last opcode. */
    bool (*read_opcode)(const kw_mc_cpu *cpu, uint32_t number, kw_mc_opcode *opcode);

    /* The reader must have parsed or decoded something, and the operands must suit the opcode. */
    kw_error *(*encode)(kw_mc_reader *reader, uint32_t opcode, const kw_mc_operand *operands,
                        size_t count, kw_arena *arena, kw_span *bytes);
} kw_assembler;

/* The name under which libkernwright-mc exports its `const kw_assembler`. */
#define KW_ASSEMBLER_SYMBOL "kw_llvm_assembler"

#ifdef __cplusplus
}
#endif

#endif
