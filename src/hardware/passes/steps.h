/* What the hardware does with each instruction of a block, and the passes that work it out.
 *
 *     describe ──> rename ──> follow memory ──┬──> front end      its limits
 *                                             └──> split          a block for the simulator */
#ifndef KW_HARDWARE_PASSES_STEPS_H
#define KW_HARDWARE_PASSES_STEPS_H

#include "hardware/passes/bounds.h"
#include "hardware/passes/micro_ops.h"
#include "hardware/tables/hardware.h"

#include <kernwright/predict.h>

typedef struct kw_model_step {
    const kw_instruction *instruction;
    uint32_t traits;
    kw_x86_layout layout;
    uint8_t vector_bytes; /* of its widest vector register; or 0 */
    bool has_immediate;   /* other than a condition */
    int64_t immediate;    /* or the condition */

    /* Its operation, apart from any load and store. */
    const kw_form_cost *cost;
    kw_work work;
    uint32_t latency;
    bool eliminated;  /* renaming does it all */
    bool independent; /* of its sources */
    uint8_t quirks;
    bool syncs_stack; /* a micro-op first brings rsp up to date */
    bool may_fuse;    /* with a branch, if one should follow */
    bool fused;       /* a branch that the instruction before it carries out */

    uint32_t decoded; /* micro-ops, as the decoders and their cache count them */
    uint32_t slots;   /* as renaming does */

    bool has_address, loads, stores;
    kw_x86_address address; /* whose base and index are whole registers here */
    kw_memory_access access;
    uint8_t access_size;
    bool chases;         /* its address is a base straight from another load, and a small offset */
    uint8_t crossings;   /* of a cache line, in the iterations that were followed */
    bool straddles;      /* two lines, and so is made twice */
    uint16_t banks;      /* of the cache: the words of a line that it last read */
    uint8_t bank_cycles; /* for which it holds a port of the busiest one */
    uint8_t commit_cycles; /* of a store; 0 if it goes to the cache with the one before */

    /* A load of what a store wrote, `age` runs of that store ago. */
    const struct kw_model_step *source;
    uint8_t age;
    bool blocked;        /* the store does not cover it, so nothing can be forwarded */
    uint8_t ages_wanted; /* of a store: one more than the greatest `age` that asks for it */
} kw_model_step;

typedef struct kw_model_steps {
    const kw_hardware *hardware;
    kw_predict_options options;
    kw_model_step *items;
    size_t count;
    bool closed; /* by a taken branch at its end */
} kw_model_steps;

/* From LLVM's tables and the corrections. */
void kw_steps_describe(kw_model_steps *steps, const kw_block *block, kw_arena *arena);

/* Idioms, move elimination, the stack engine, and both kinds of fusion. */
void kw_steps_rename(kw_model_steps *steps);

/* Finds the loads that read the block's own stores, and the stores that share cache lines. */
void kw_steps_follow_memory(kw_model_steps *steps, kw_arena *arena);

/* Fills in the front end's part of `limits`. */
void kw_steps_bound_front_end(const kw_model_steps *steps, double limits[KW_LIMIT_COUNT]);

/* The cycles that renaming takes, with the slots that it has to leave empty; or 0 if it has none.
 */
double kw_steps_bound_width(const kw_model_steps *steps);

/* The cycles of the forms that were measured to come from microcode, which runs one at a time. */
double kw_steps_bound_microcode(const kw_model_steps *steps);

/* The cycles that forms with a hidden limit need, and the units through which they reach it. Those
 * that have the same ports are taken to share one. So are divisions and square roots, and so are
 * the writers of masks. */
kw_port_bound kw_steps_bound_hidden(const kw_model_steps *steps);

/* What the measured rate of chained arithmetic allows, or with no table the family's `crowding`. */
double kw_steps_bound_crowding(const kw_model_steps *steps);

/* The result's registers do not overlap. Those after the architecture's carry values between the
 * micro-ops of an instruction, and those from KW_FIRST_MEMORY_SLOT on stand for memory. */
kw_micro_ops kw_steps_split(const kw_model_steps *steps, kw_arena *arena);
enum { KW_LOADED = KW_X86_WHOLES, KW_COMPUTED, KW_BLOCKED, KW_FIRST_MEMORY_SLOT };

static inline kw_x86_register kw_step_register(const kw_model_steps *steps, int64_t number) {
    return steps->hardware->registers[number];
}

/* The register that the operand names; none if there is no such operand. */
static inline kw_x86_register kw_step_operand(const kw_model_steps *steps,
                                              const kw_model_step *step, uint32_t index) {
    const kw_instruction *instruction = step->instruction;
    bool named =
        index < instruction->operand_count && instruction->operands[index].kind == KW_MC_REGISTER;
    return kw_step_register(steps, named ? instruction->operands[index].value : 0);
}

#endif
