#include "explain/code/strides.h"

#include "base/memory.h"
#include "explain/code/isa.h"
#include "hardware/tables/x86.h"

enum { LINE_BYTES = 64 };

/* How a register changes in an iteration. */
typedef struct drift {
    int64_t step;
    bool irregular;
} drift;

static void add_drift(const kw_instruction *instruction, drift *drifts) {
    const char *name = instruction->opcode_name;
    int sign = kw_is_among(name, "ADD64ri* ADD64i32 INC64r") -
               kw_is_among(name, "SUB64ri* SUB64i32 DEC64r");
    int64_t amount;
    if (!kw_x86_find_immediate(instruction, &amount))
        amount = 1;
    for (uint32_t i = 0; i < instruction->write_count; i++) {
        drift *changed = &drifts[instruction->writes[i].number];
        changed->irregular |= !sign;
        changed->step += sign ? sign * amount : 0;
    }
}

static bool find_access(const kw_instruction *instruction, kw_x86_address *address) {
    return (instruction->loads || instruction->stores) && kw_x86_find_address(instruction, address);
}

kw_walk kw_walk_of(const kw_block *block) {
    drift *drifts = kw_alloc(block->cpu->register_count, sizeof *drifts);
    uint32_t *accesses = kw_alloc(block->cpu->register_count, sizeof *accesses); /* by base */
    kw_x86_address address;
    for (size_t i = 0; i < block->count; i++) {
        add_drift(&block->instructions[i], drifts);
        if (find_access(&block->instructions[i], &address))
            accesses[address.base]++;
    }
    drifts[0] = (drift){0};

    kw_walk walk = {0};
    for (size_t i = 0; i < block->count; i++) {
        if (!find_access(&block->instructions[i], &address))
            continue;
        drift base = drifts[address.base], index = drifts[address.index];
        walk.irregular |= base.irregular || index.irregular;

        /* An unrolled loop shares its step among several accesses. */
        int64_t step = (base.step + address.scale * index.step) / accesses[address.base];
        if (!base.irregular && !index.irregular &&
            llabs(step) > KW_MAX(LINE_BYTES, llabs(walk.stride)))
            walk.stride = step;
    }
    free(drifts);
    free(accesses);
    return walk;
}
