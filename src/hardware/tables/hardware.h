/* A family's data, made ready for one CPU: its own units in place of LLVM's, the work that the
 * tables spell in letters, and what is known of each opcode. Safe from any thread. */
#ifndef KW_HARDWARE_TABLES_HARDWARE_H
#define KW_HARDWARE_TABLES_HARDWARE_H

#include "base/arena.h"
#include "hardware/tables/calibration.h"
#include "hardware/tables/traits.h"
#include "hardware/tables/x86.h"

#include <stdatomic.h>

enum { KW_MOST_WORK = 12 };

/* Each use is a micro-op of its own, unless its bit in `joined` puts it with the one before. */
typedef struct kw_work {
    kw_resource_use uses[KW_MOST_WORK];
    uint16_t count, joined;
} kw_work;

typedef enum kw_memory_access {
    KW_ACCESS_GENERAL,
    KW_ACCESS_VECTOR,
    KW_ACCESS_WIDE,
    KW_ACCESS_KINDS
} kw_memory_access;

/* A correction, or a row of measurements, made ready. */
typedef struct kw_form_cost {
    kw_work work;
    bool has_work; /* or else LLVM's stands */
    bool measured;
    uint8_t latency, quirks; /* as in a kw_correction */
    uint16_t slots;
    float throughput; /* this and the rest are as in a kw_measured_form */
    bool hidden_limit;
    kw_bypass sources[KW_MOST_SOURCES]; /* how much later than the others each may come */
    kw_bypass destination;              /* the same, for a false dependency */
} kw_form_cost;

typedef struct kw_hardware {
    const kw_cpu_family *family;
    const kw_calibration *table;
    uint32_t bits;       /* the corrections that apply */
    uint32_t eliminates; /* traits */

    kw_cpu cpu;
    uint8_t translated[KW_MAX_RESOURCES]; /* ours for each of LLVM's, or KW_NO_RESOURCE */
    uint8_t
        beside_wide[KW_MAX_RESOURCES]; /* what is left of each, for vectors beside 512-bit ones */
    kw_unit_role roles[KW_MAX_RESOURCES];
    uint64_t schedulers[KW_MAX_RESOURCES]; /* in which a micro-op for that resource waits */

    kw_work arithmetic, branch, taken_branch, commit, bank;
    kw_work loads[KW_ACCESS_KINDS], stores[KW_ACCESS_KINDS], store_address, indexed_address;
    uint64_t lent_to_wide;    /* a mask of units */
    uint16_t forms[KW_FORMS]; /* their corrections, counting from 1; or 0 */
    kw_form_cost *costs;      /* one that changes nothing, each correction's, then each row's */
    bool overflows;           /* more resources were asked for than there is room for */

    kw_x86_register *registers;
    _Atomic uint64_t *opcodes; /* what has been looked up */
    kw_arena arena;
} kw_hardware;

/* `llvm` is the CPU as LLVM describes it. The result needs the table, which may be a zeroed one.
 * Destroy the result even after an error. */
kw_error *kw_hardware_init(const kw_cpu_family *family, kw_variant variant, const kw_cpu *llvm,
                           const kw_calibration *table, kw_hardware *hardware);
void kw_hardware_destroy(kw_hardware *hardware);

/* The mask of the units that can serve a resource, and the ports of such a mask. */
uint64_t kw_hardware_units(const kw_hardware *hardware, uint8_t resource);
uint32_t kw_hardware_count_ports(const kw_hardware *hardware, uint64_t units);

typedef struct kw_opcode {
    uint32_t traits;
    uint16_t cost; /* in the hardware's `costs` */
    uint8_t access_size;
    bool known;
} kw_opcode;

kw_opcode kw_hardware_opcode(const kw_hardware *hardware, const kw_instruction *instruction);

#endif
