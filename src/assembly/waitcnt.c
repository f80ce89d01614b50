#include "assembly/waitcnt.h"

#include "base/bits.h"
#include "base/memory.h"
#include "base/text.h"

enum { VECTOR_MEMORY, EXPORT, LOCAL, VECTOR_STORE };

/* Bits of an instruction's `target_flags`. LLVM does not install the header that names them. */
enum {
    UNTYPED_BUFFER = 17,
    TYPED_BUFFER = 18,
    SCALAR_MEMORY = 19,
    IMAGE = 20,
    EXPORTS = 23,
    FLAT = 24,
    DATA_SHARE = 25,
    COUNTED_AS_LOCAL = 34,
    ATOMIC_WITHOUT_RESULT = 57,
    ATOMIC_WITH_RESULT = 58,
    WAVE_SYNC = 62,
};

static bool is(const kw_instruction *instruction, unsigned flag) {
    return instruction->target_flags & kw_bit(flag);
}

static unsigned memory_counter(const kw_mc_details *gpu, const kw_instruction *instruction) {
    bool returns = instruction->loads && !is(instruction, ATOMIC_WITHOUT_RESULT);
    bool queries = is(instruction, IMAGE) && !instruction->loads && !instruction->stores;
    if (!gpu->counts_stores_apart || returns || queries)
        return kw_bit(VECTOR_MEMORY);
    return instruction->stores || is(instruction, FLAT) ? kw_bit(VECTOR_STORE) : 0;
}

static unsigned counters_of(const kw_mc_details *gpu, const kw_instruction *instruction) {
    if (is(instruction, DATA_SHARE) && is(instruction, COUNTED_AS_LOCAL))
        return kw_bit(LOCAL) | (is(instruction, WAVE_SYNC) ? kw_bit(EXPORT) : 0);
    if (is(instruction, FLAT))
        return kw_bit(LOCAL) | memory_counter(gpu, instruction);
    if (is(instruction, UNTYPED_BUFFER) || is(instruction, TYPED_BUFFER) ||
        is(instruction, IMAGE)) {
        /* The first generation of GCN sends a store's data down the export path. */
        bool sends = instruction->stores || is(instruction, ATOMIC_WITH_RESULT);
        return memory_counter(gpu, instruction) |
               (gpu->gpu_generation < 7 && sends ? kw_bit(EXPORT) : 0);
    }
    if (is(instruction, SCALAR_MEMORY))
        return kw_bit(LOCAL);
    return is(instruction, EXPORTS) ? kw_bit(EXPORT) : 0;
}

/* The waits that llvm-mca models: it has none for GFX11 and later. */
enum { ALL_IN_ONE = -1 };
static const struct {
    const char *opcode_name;
    int counter;
} waits[] = {
    {"S_WAITCNT_gfx6_gfx7", ALL_IN_ONE},     {"S_WAITCNT_vi", ALL_IN_ONE},
    {"S_WAITCNT_gfx10", ALL_IN_ONE},         {"S_WAITCNT_VMCNT_gfx10", VECTOR_MEMORY},
    {"S_WAITCNT_EXPCNT_gfx10", EXPORT},      {"S_WAITCNT_LGKMCNT_gfx10", LOCAL},
    {"S_WAITCNT_VSCNT_gfx10", VECTOR_STORE},
};

static void read_limits(unsigned generation, int counter, kw_instruction *wait) {
    uint8_t *limits = wait->counter_limits;
    memcpy(limits, (uint8_t[KW_WAIT_COUNTERS]){63, 7, 31, 63}, KW_WAIT_COUNTERS);
    uint64_t field = wait->operands[wait->operand_count - 1].value;
    if (counter != ALL_IN_ONE) {
        limits[counter] = KW_MIN(field, UINT8_MAX);
        return;
    }
    limits[VECTOR_MEMORY] = (field & 15) | (generation >= 9 ? (field >> 14 & 3) << 4 : 0);
    limits[EXPORT] = field >> 4 & 7;
    limits[LOCAL] = field >> 8 & (generation >= 10 ? 63 : 15);
}

void kw_waitcnt_describe(const kw_mc_details *gpu, kw_instruction *instruction) {
    instruction->counters = counters_of(gpu, instruction);
    for (size_t i = 0; i < KW_COUNT(waits); i++) {
        if (strcmp(instruction->opcode_name, waits[i].opcode_name) == 0) {
            instruction->awaits_counters = true;
            read_limits(gpu->gpu_generation, waits[i].counter, instruction);
        }
    }
}
