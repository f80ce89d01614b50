/* Samples tell how long a loop took, but not how often it went round. So the last instructions of a
 * block that every iteration passes are moved to a detour, which adds one to a counter:
 *
 *     loop:  ...                    detour:  iterations++
 *            jmp detour      --->            cmp rax, rcx
 *     after:                                 jne loop
 *                                            exits++
 *                                            jmp after
 */
#include "explain/run/counters.h"

#include <sys/mman.h>
#include <unistd.h>

enum { JUMP_SIZE = 5, DETOUR_SIZE = 192, JUMP = 0xe9, SHORT_BRANCH = 0x70, NEAR_BRANCH = 0x80 };

static uint8_t *put(uint8_t *at, const void *bytes, size_t size) {
    return mempcpy(at, bytes, size);
}

/* Touches no flag, and keeps clear of the red zone below the stack. */
static uint8_t *put_increment(uint8_t *at, uint64_t *counter) {
    static const uint8_t enter[] = {0x48, 0x8d, 0x64, 0x24, 0x80, /* lea rsp, [rsp - 128] */
                                    0x50,                         /* push rax */
                                    0x48, 0xa1};                  /* mov rax, [counter] */
    static const uint8_t add[] = {0x48, 0x8d, 0x40, 0x01,         /* lea rax, [rax + 1] */
                                  0x48, 0xa3};                    /* mov [counter], rax */
    static const uint8_t leave[] = {0x58,                         /* pop rax */
                                    0x48, 0x8d, 0xa4, 0x24,
                                    0x80, 0,    0,    0}; /* lea rsp, [rsp + 128] */
    at = put(put(at, enter, sizeof enter), &counter, sizeof counter);
    at = put(put(at, add, sizeof add), &counter, sizeof counter);
    return put(at, leave, sizeof leave);
}

static uint8_t *put_distance(uint8_t *at, uintptr_t target) {
    int32_t distance = (int32_t)(target - ((uintptr_t)at + sizeof distance));
    return put(at, &distance, sizeof distance);
}

static uint8_t *put_jump(uint8_t *at, uintptr_t target) {
    *at = JUMP;
    return put_distance(at + 1, target);
}

/* The low four bits of a conditional jump's opcode, or -1 for an odd one such as `loop`. */
static int condition_of(const kw_code_step *branch) {
    const uint8_t *bytes = (const uint8_t *)branch->bytes.data;
    if ((bytes[0] & 0xf0) == SHORT_BRANCH)
        return bytes[0] & 0xf;
    return bytes[0] == 0x0f && (bytes[1] & 0xf0) == NEAR_BRANCH ? bytes[1] & 0xf : -1;
}

static bool can_move(const kw_code_step *step) {
    if (step->transfer == KW_BRANCHES)
        return condition_of(step) >= 0;
    return (step->transfer == KW_GOES_ON || step->transfer == KW_JUMPS) && *step->text &&
           !strstr(step->text, "[rip");
}

/* The first of the node's last steps that together leave room for a jump, or NULL. */
static const kw_code_step *find_room(const kw_basic_block *node) {
    size_t size = 0;
    for (size_t i = node->count; i > 0 && can_move(&node->items[i - 1]); i--)
        if ((size += node->items[i - 1].bytes.size) >= JUMP_SIZE)
            return &node->items[i - 1];
    return NULL;
}

/* Whether it ends in a branch of which one way leaves the loop. */
static bool can_exit(const kw_cycle *cycle, const kw_basic_block *node) {
    const kw_basic_blocks *ways = &node->successors;
    return node->items[node->count - 1].transfer == KW_BRANCHES &&
           (ways->count < 2 || !kw_cycle_holds(cycle, ways->items[0]) ||
            !kw_cycle_holds(cycle, ways->items[1]));
}

/* Every iteration passes the header, and a sole latch. One that also sees the exits is best. */
static const kw_basic_block *choose_node(const kw_cycle *cycle) {
    const kw_basic_block *latch = cycle->latches.count == 1 ? cycle->latches.items[0] : NULL;
    const kw_basic_block *const candidates[] = {latch, cycle->header}, *chosen = NULL;
    for (size_t i = 0; i < KW_COUNT(candidates); i++) {
        const kw_basic_block *node = candidates[i];
        if (node && node->cycle == cycle && find_room(node) &&
            (!chosen || !can_exit(cycle, chosen)))
            chosen = node;
    }
    return chosen;
}

static void add_detour(const kw_cycle *cycle, const kw_basic_block *node, uintptr_t base,
                       uint8_t *detour, kw_loop_counts *tally) {
    const kw_code_step *first = find_room(node), *last = &node->items[node->count - 1];
    uintptr_t after = base + last->address + last->bytes.size, target = base + last->target;

    uint8_t *at = put_increment(detour, &tally->iterations);
    for (const kw_code_step *step = first; step <= last && step->transfer == KW_GOES_ON; step++)
        at = put(at, step->bytes.data, step->bytes.size);
    if (last->transfer == KW_BRANCHES) {
        const kw_basic_blocks *ways = &node->successors;
        bool stays_if_taken = ways->count && kw_cycle_holds(cycle, ways->items[ways->count - 1]) &&
                              ways->items[ways->count - 1]->items->address == last->target;
        *at++ = 0x0f;
        *at++ = NEAR_BRANCH | (condition_of(last) ^ !stays_if_taken);
        at = put_distance(at, stays_if_taken ? target : after);
        at = can_exit(cycle, node) ? put_increment(at, &tally->exits) : at;
        put_jump(at, stays_if_taken ? after : target);
    } else {
        put_jump(at, last->transfer == KW_JUMPS ? target : after);
    }
    put_jump((uint8_t *)(base + first->address), (uintptr_t)detour);
}

static bool protect(uintptr_t start, size_t size, int access) {
    uintptr_t page = start - start % (uintptr_t)sysconf(_SC_PAGESIZE);
    return mprotect((void *)page, start + size - page, access) == 0;
}

/* Within the reach of a 32-bit jump from all of the code. NULL if there is no such room. */
static uint8_t *map_near(const kw_code *code, size_t size) {
    const uintptr_t stride = 1 << 20, reach = 1 << 30;
    for (uintptr_t gap = stride; gap < reach && code->size < reach; gap += stride) {
        const uintptr_t sides[] = {code->base - size - gap, code->base + code->size + gap};
        for (size_t i = 0; i < KW_COUNT(sides); i++) {
            void *wanted = (void *)(sides[i] / stride * stride);
            if (mmap(wanted, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == wanted)
                return wanted;
        }
    }
    return NULL;
}

static void count_in(const kw_function_body *body, uintptr_t base, uint8_t *detour,
                     kw_loop_counts *tally) {
    uintptr_t start = base + body->routine->address;
    if (!protect(start, body->routine->code.size, PROT_READ | PROT_WRITE))
        return;
    KW_EACH (cycle, &body->graph.cycles) {
        const kw_basic_block *node = choose_node(cycle);
        if (node)
            add_detour(cycle, node, base, detour, tally);
        detour += DETOUR_SIZE;
        tally++;
    }
    protect(start, body->routine->code.size, PROT_READ | PROT_EXEC);
}

void kw_count_loops(const kw_disassembly *disassembly, const kw_code *code,
                    kw_loop_counts *tallies) {
    size_t size = disassembly->cycle_count * DETOUR_SIZE, done = 0;
    uint8_t *detours = map_near(code, size);
    if (!detours)
        return;
    KW_EACH (body, &disassembly->bodies) {
        if (body->graph.cycles.count)
            count_in(body, code->base, detours + done * DETOUR_SIZE, tallies + done);
        done += body->graph.cycles.count;
    }
    protect((uintptr_t)detours, size, PROT_READ | PROT_EXEC);
}
