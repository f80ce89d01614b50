/* The hardware model's data: families of x86 CPUs, and corrections to LLVM's tables for them.
 *
 * Each unit of a family has a letter, and work is written in those letters. A word is one micro-op
 * with the units that can take it, and `*N` after it holds the unit for N cycles. A word that
 * starts with `+` is no micro-op, but something more that the one before it holds:
 *
 *     "06 0156"     two micro-ops          "0 +d*4"     one, and the divider for 4 cycles
 *
 * `=` stands for the family's arithmetic units, and `^` for those that take a branch. */
#ifndef KW_HARDWARE_TABLES_FAMILY_H
#define KW_HARDWARE_TABLES_FAMILY_H

#include <kernwright/block.h>

/* Bits, so that a correction can name several. */
enum {
    KW_IVY_BRIDGE = 1 << 0,
    KW_HASWELL = 1 << 1,
    KW_BROADWELL = 1 << 2,
    KW_SKYLAKE = 1 << 3,
    KW_ICE_LAKE = 1 << 4,
    KW_GOLDEN_COVE = 1 << 5,
    KW_REDWOOD_COVE = 1 << 6,
    KW_ZEN = 1 << 7,
    KW_ZEN_2 = 1 << 8,
    KW_ZEN_3 = 1 << 9,
    KW_ZEN_4 = 1 << 10,
    KW_ZEN_5 = 1 << 11,
    KW_SECOND_FMA_UNIT = 1 << 12, /* no family, but something that some CPUs of several have */
};

typedef enum kw_unit_role {
    KW_UNIT_INTEGER, /* or any kind of work, where there is one scheduler */
    KW_UNIT_VECTOR,
    KW_UNIT_MEMORY, /* the model itself says what a load or store takes of these */
    KW_UNIT_SIDE,   /* such as a divider, which is reached through another unit */
} kw_unit_role;

typedef struct kw_execution_unit {
    char letter;
    const char *name;
    const char *in_llvm; /* a pattern for the units of LLVM's whose work it shares; or NULL */
    kw_unit_role role;
    uint8_t ports; /* 0 for 1 */
} kw_execution_unit;

typedef struct kw_front_end {
    uint8_t window;       /* bytes that are scanned for instructions in a cycle */
    uint8_t window_holds; /* instructions that can be found in them; 0 for any number */
    uint8_t prefix_stall; /* cycles, when a prefix changes an instruction's length */
    uint8_t decoders;
    uint8_t decoded;          /* micro-ops from all of them in a cycle */
    bool one_complex_decoder; /* the others take only instructions of one micro-op */
    bool defers_fusible;     /* the last decoder leaves what might fuse with the next instruction */
    bool pops_r12_alone;     /* in a cycle of the decoders */
    uint8_t longest_decoded; /* micro-ops; more come from microcode */
    uint8_t microcode_switch; /* cycles */
    uint8_t cache_width;
    uint16_t cache_size;    /* in micro-ops */
    uint8_t loop_buffer;    /* likewise; 0 if there is none */
    uint8_t fetch_holds;    /* micro-ops of one line, where the cache is read by fetches; or 0 */
    bool takes_two_jumps;   /* in a cycle */
    bool whole_cycle_loops; /* the loop buffer starts each iteration in a new cycle */
    bool jump_erratum;      /* no jump that touches a 32-byte boundary is cached */
    bool cache_by_lines;    /* a cycle's micro-ops come from one 64-byte line */
} kw_front_end;

typedef struct kw_renamer {
    uint8_t width;
    uint32_t eliminates;      /* traits */
    uint32_t fuses;           /* traits of what fuses with a conditional branch */
    bool fuses_any;           /* whatever the condition and the operands */
    bool macro_ops;           /* an operation takes its load and its store along in its own slot */
    bool unfuses_all_indexed; /* and not only those with a destination of their own */
    bool fuses_moves;         /* with an operation on their destination */
    uint8_t splitters; /* the first places in a cycle, where micro-ops can be unfused; 0 for all */
} kw_renamer;

typedef struct kw_memory_pipe {
    const char *load, *vector_load, *wide_load;  /* work; a wide access is of `wide_bytes` */
    const char *store_address, *indexed_address; /* the latter where there is an index */
    const char *store, *vector_store, *wide_store;
    const char *commit;    /* work, for each run of stores to one granule; or NULL */
    uint8_t granule;       /* in bytes */
    uint8_t longest_run;   /* the stores that can be committed together; 0 for any number */
    const char *bank;      /* work, for the loads that meet at one word of a line; or NULL */
    uint8_t narrow_commit; /* cycles, where the cache must first read the word around a store */
    uint8_t wide_bytes;
    uint8_t load_latency, scaled_load_latency, vector_load_latency, wide_load_latency;
    uint8_t
        chased_load_latency; /* through a base that was itself loaded, and a small offset; or 0 */

    /* From a store's data to that of a load which it covers. */
    uint8_t forwarding, vector_forwarding, wide_forwarding;
    enum {
        KW_RENAMES_NO_MEMORY,
        KW_RENAMES_STACK,
        KW_RENAMES_MEMORY,
        KW_RENAMES_UPDATES, /* too, of any size and through an index */
    } renames;
    uint8_t renamed_forwarding;
    uint8_t failed_forwarding; /* when the load needs more than the store has */
    uint8_t drain;             /* of the store buffer */
} kw_memory_pipe;

/* An operation with a `reader` trait gets the results of those with the trait `bypass.write_kind`
 * early, or late. */
typedef struct kw_shortcut {
    uint32_t reader;
    kw_bypass bypass;
} kw_shortcut;

/* A loop that is close to several limits at once was measured to reach none of them. This is the
 * least that it took, in cycles: no mechanism, but a line fitted to loops that compilers made. Only
 * its last term holds for a block with no closing branch. */
typedef struct kw_crowding {
    float per_loop, per_slot, per_load, per_integer_operation;
} kw_crowding;

typedef struct kw_cpu_family {
    uint32_t bit;
    const char *name;
    const char *cpus;            /* a pattern */
    const char *with_second_fma; /* those of them that usually have one; or NULL */
    bool varies;                 /* in ways that a name does not tell, so a host is probed */
    bool checked;
    const char *evidence;

    const kw_execution_unit *units;                 /* ends with a zeroed row */
    const char *arithmetic, *branch, *taken_branch; /* work */
    uint16_t reorder_buffer, vector_scheduler, vector_registers;
    uint16_t
        scheduler; /* where accesses have their own, only that of arithmetic, which fills first */
    kw_front_end front_end;
    kw_renamer renamer;
    kw_memory_pipe memory;
    kw_crowding crowding;
    /* What LLVM's latencies hold for a vector load of up to 16 bytes, and of more. Given where its
     * bypasses say otherwise. */
    uint8_t listed_loads[2];
    const kw_shortcut *shortcuts; /* ends with a zeroed row; or NULL */
    const char *lent_to_wide;     /* a unit that does no vector work beside 512-bit work; or NULL */
    uint8_t least_vector_latency;
    kw_bypass flags_to_cmov;
    uint16_t late_conditions; /* of a cmov whose flags come that way, as bits by their codes */
    bool halves_wide_work;    /* LLVM's table is of a CPU whose vector units are half as wide */
} kw_cpu_family;

/* NULL for a CPU that has none. */
const kw_cpu_family *kw_family_of(const char *cpu);
const kw_cpu_family *kw_family_named(kw_span name);

/* What the CPUs of one name may or may not have. */
typedef struct kw_variant {
    bool second_fma_unit;
    bool eliminates_moves; /* of general registers, which Ice Lake's later microcode does not */
} kw_variant;

kw_variant kw_variant_usual(const kw_cpu_family *family, const char *cpu);

typedef enum kw_correction_source {
    KW_FROM_BHIVE,  /* fitted on the tuning part of BHive */
    KW_FROM_EPYC,   /* `kernwright measure` on Zen 3 */
    KW_FROM_TURIN,  /* the same on Zen 5 */
    KW_FROM_XEON,   /* the same on Granite Rapids */
    KW_FROM_REPORT, /* the cycles of tests/cli/inputs/reports, measured on an Ice Lake Xeon */
    KW_FROM_LLVM,   /* LLVM's table of a neighbouring CPU, which has the same unit */
    KW_FROM_KIN,    /* carried over from another row's family; not checked on this one */
} kw_correction_source;

enum {
    KW_QUIRK_FALSE_DEPENDENCY = 1 << 0, /* it waits for what its destination held */
    KW_QUIRK_FIRST_DECODER = 1 << 1,    /* though it is one micro-op */
    KW_QUIRK_DRAINS = 1 << 2,           /* the store buffer, as does any locked instruction */
    KW_QUIRK_ENDS_GROUP = 1 << 3,       /* of those that are decoded in one cycle */
};

/* What an instruction does besides its load and its store. */
typedef struct kw_correction {
    uint32_t families; /* any of these */
    const char *opcodes;
    kw_correction_source source;
    const char *work; /* NULL keeps LLVM's */
    uint8_t latency;  /* 0 keeps LLVM's */
    uint8_t slots;    /* of renaming, load and store included; 0 lets the model work them out */
    uint8_t quirks;
} kw_correction;

/* Forms of an instruction that LLVM's names do not tell apart. An instruction of one of them goes
 * by its name in `kw_form_names`, and by its own only if no row has that. */
typedef enum kw_form {
    KW_FORM_PLAIN,
    KW_FORM_RELATIVE_LEA,
    KW_FORM_SCALED_LEA,
    KW_FORM_LEA_OF_THREE, /* a base, an index and an offset */
    KW_FORM_ON_TWO_FLAGS, /* cmov or set, on the carry and the zero flag */
    KW_FORM_AFTER_LOGIC,  /* the same, on the flags of a logical operation */
    KW_FORMS
} kw_form;

extern const char *const kw_form_names[KW_FORMS];

/* The first row that matches counts. */
extern const kw_correction kw_corrections[];
extern const size_t kw_correction_count;

#endif
