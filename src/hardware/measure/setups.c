/* A pointer is safe anywhere, since memory appears where it leads. But as an index or a stride it
 * sends each iteration to a new page, and the time is then that of the caches. So everything starts
 * as a pointer, and whatever can become a small number without a fault does. */
#include "hardware/measure/setups.h"

#include "base/bits.h"
#include "hardware/measure/sandbox.h"

enum { RDX = 2, LINE = 64, TRIAL_ITERATIONS = 4 };

typedef struct trial {
    const kw_timed_program *program;
    kw_setup setup;
} trial;

static void run_trial(void *context) {
    const trial *t = context;
    kw_sandbox_reset(t->program, &t->setup);
    kw_sandbox_run(0, t->program, t->program->shape == KW_SHAPE_CLOSED ? TRIAL_ITERATIONS : 1);
}

static bool runs(trial t) {
    kw_sandbox_stop stop;
    return kw_sandbox_try(run_trial, &t, &stop);
}

/* Indices differ, so that accesses from one base do not meet. */
static void shrink(trial *best, uint16_t registers) {
    for (uint64_t code = 0; code < KW_GENERAL_REGISTERS; code++) {
        trial next = *best;
        next.setup.registers[code] =
            best->program->addends >> code & 1 ? LINE : (3 * code + 1) * LINE;
        if (registers >> code & 1 && runs(next))
            *best = next;
    }
}

size_t kw_find_setups(const kw_timed_program *program, kw_setup setups[KW_MOST_SETUPS]) {
    trial best = {program, program->pointers}, dividing = best;
    dividing.setup.registers[RDX] = 0;
    kw_sandbox_load(0, program, program->shape == KW_SHAPE_CLOSED ? 1 : TRIAL_ITERATIONS, false);
    if (!runs(best) && runs(dividing))
        best = dividing;
    kw_setup safest = best.setup;

    shrink(&best, program->read & ~program->bases);
    shrink(&best, program->bases & ~program->sole_bases);
    size_t count = 0;
    trial small = best;
    small.setup.small_words = true;
    if (runs(small))
        setups[count++] = small.setup;
    setups[count++] = best.setup;
    setups[count++] = safest;
    return count;
}

/* As a mask it keeps eight bits of a hash, and as the count of a shift, ten. */
static const uint64_t mask_or_count = 0x3f6;

void kw_vary_setup(const kw_timed_program *program, const kw_setup *plain,
                   kw_setup varied[KW_VARIED_SETUPS]) {
    static const uint8_t sizes[KW_VARIED_SETUPS / 2] = {1, 4, 8};
    uint16_t numbers = program->read & ~(program->bases | program->indexes | program->addends);
    for (size_t i = 0; i < KW_VARIED_SETUPS; i++) {
        varied[i] = *plain;
        varied[i].varied_size = sizes[i / 2];
        KW_EACH_BIT (code, i % 2 ? numbers : 0)
            varied[i].registers[code] = mask_or_count;
    }
}
