/* What instructions do, which LLVM's tables do not say: how many lanes and how much arithmetic, how
 * many bytes, and whether those are in the stack frame. It is read from their text, by one file for
 * each instruction set. */
#ifndef KW_EXPLAIN_ISA_H
#define KW_EXPLAIN_ISA_H

#include "explain/code/listing.h"

typedef struct kw_effect {
    uint32_t vector_bits;  /* 0 if it is scalar, or is of a kind that scalar code uses too */
    uint32_t element_bits; /* if it has `flops` */
    uint32_t flops;
    uint32_t bytes; /* of memory that it names */
    bool in_frame;  /* at a fixed place in the stack frame */
} kw_effect;

/* What earlier instructions have set up. */
typedef struct kw_isa_state {
    uint32_t register_bits; /* of a scalable vector */
    bool has_frame_pointer;
    const kw_code_step *vector_setup; /* RISC-V's latest vsetvli */
} kw_isa_state;

/* Assembly that keeps one kind of unit busy, and the work of one copy of it. */
typedef struct kw_probe {
    const char *text;
    uint32_t amount;
} kw_probe;

typedef struct kw_probes {
    const char *setup;
    kw_probe flops, loaded_bytes;
} kw_probes;

typedef struct kw_isa {
    const char *architecture, *triple;
    uint16_t elf_machine;
    const char *usual_cpu;    /* where none is named, and the host is of another architecture */
    const char *other_syntax; /* a directive that assembly may have been cut loose from; or NULL */

    /* Hints that LLVM's models lack, and the no-op that stands in for them; or NULL. */
    const char *hints;
    kw_span nop;

    void (*follow)(const kw_code_step *step, kw_isa_state *state);
    kw_effect (*read)(const kw_code_step *step, const kw_isa_state *state);
    kw_probes (*probes)(const kw_target *target);
} kw_isa;

extern const kw_isa kw_isa_x86, kw_isa_aarch64, kw_isa_riscv;

enum { KW_ISA_COUNT = 3 };
extern const kw_isa *const kw_isas[KW_ISA_COUNT];

/* NULL for any other. */
const kw_isa *kw_isa_of(uint16_t elf_machine);

#endif
