/* The front end's limits. Queues stand between its stages and after them, so in the steady state
 * each stage can be timed alone, and the slowest sets the pace.
 *
 *     bytes ──> predecoder ──> decoders ──┬──────────────────────┬──> loop buffer ──> renaming
 *                                         └──> micro-op cache ───┘
 *
 * A loop is fed from the last of these that can hold it. */
#include "hardware/passes/steps.h"

#include "base/bits.h"
#include "base/memory.h"

#include <math.h>

enum { LINE = 64, ERRATUM_BOUNDARY = 32, MICROCODE_WIDTH = 4, MOST_DECODERS = 8 };

typedef struct shape {
    const kw_model_steps *steps;
    const kw_front_end *front;
    uint64_t bytes, micro_ops, slots;
} shape;

static uint64_t size_of(const kw_model_step *step) {
    return step->instruction->encoding.size;
}

static uint64_t divide_up(uint64_t count, uint64_t width) {
    return (count + width - 1) / width;
}

/* Copies that stand end to end fall differently on the windows, until they come back into step. */
static uint64_t copies_in_period(const shape *s, uint64_t window) {
    return s->steps->closed ? 1 : window >> kw_lowest_bit(s->bytes | window);
}

typedef struct window {
    uint64_t number, instructions, stalls;
    uint64_t cycles, overlap; /* so far; and those of the last window that hide a stall */
} window;

static void reach_window(const kw_front_end *front, window *w, uint64_t number) {
    if (number == w->number)
        return;
    uint64_t scan = front->window_holds && w->instructions > front->window_holds
                        ? divide_up(w->instructions, front->window_holds)
                        : 1;
    w->cycles += scan + w->stalls - KW_MIN(w->stalls, w->overlap);
    *w = (window){number, .cycles = w->cycles, .overlap = scan - 1};
}

/* An instruction is found in the window where it ends, but takes a place in that of its opcode too.
 * Gives the place after it. */
static uint64_t scan_step(const kw_front_end *front, const kw_model_step *step, uint64_t at,
                          window *w) {
    unsigned shift = kw_lowest_bit(front->window);
    uint64_t opcode = (at + step->layout.opcode_at) >> shift;
    uint64_t last = (at + size_of(step) - 1) >> shift;
    reach_window(front, w, KW_MIN(opcode, last));
    w->instructions += opcode < last;
    w->stalls += step->traits & KW_TRAIT_WORD_IMMEDIATE ? front->prefix_stall : 0;
    reach_window(front, w, last);
    w->instructions++;
    return at + size_of(step);
}

static double predecode_loop(const shape *s) {
    uint64_t at = s->steps->options.address % s->front->window;
    window w = {0};
    for (size_t i = 0; i < s->steps->count; i++)
        at = scan_step(s->front, &s->steps->items[i], at, &w);
    reach_window(s->front, &w, UINT64_MAX);
    return (double)w.cycles;
}

/* The cycles of so many windows of copies. The first window is not full, so it does not count. */
static uint64_t scan_copies(const shape *s, uint64_t at, uint64_t windows) {
    window w = {0};
    uint64_t first = 0;
    for (size_t i = 0; w.number <= windows; i = i + 1 < s->steps->count ? i + 1 : 0) {
        at = scan_step(s->front, &s->steps->items[i], at, &w);
        first = w.number == 1 ? w.cycles : first;
    }
    return w.cycles - first;
}

/* Straight code is not aligned, so this is the mean over every place in a window. */
static double predecode_copies(const shape *s) {
    uint64_t size = s->front->window, copies = copies_in_period(s, size), cycles = 0;
    for (uint64_t start = 0; start < size / copies; start++)
        cycles += scan_copies(s, start, copies * s->bytes / size);
    return (double)cycles / (double)size;
}

typedef struct group {
    uint32_t instructions, micro_ops;
    uint64_t cycles;
} group;

static void decode_step(const kw_front_end *front, const kw_model_step *step, group *g) {
    bool microcoded = step->decoded > front->longest_decoded;
    bool deferred = front->defers_fusible && step->may_fuse;
    bool fits = g->instructions && g->instructions + deferred < front->decoders && !microcoded &&
                g->micro_ops + step->decoded <= front->decoded &&
                ((step->decoded == 1 && !(step->quirks & KW_QUIRK_FIRST_DECODER)) ||
                 !front->one_complex_decoder);
    if (!fits)
        *g = (group){.cycles = g->cycles + 1};
    g->instructions++;
    g->micro_ops += step->decoded;
    if (microcoded)
        *g = (group){.cycles = g->cycles - 1 + divide_up(step->decoded, MICROCODE_WIDTH) +
                               front->microcode_switch};
    else if (step->quirks & KW_QUIRK_ENDS_GROUP)
        *g = (group){.cycles = g->cycles};
}

/* Runs until an iteration ends with a group as full as an earlier one did. */
static double decode(const shape *s) {
    group g = {0}, ends[MOST_DECODERS * MOST_DECODERS];
    for (size_t iteration = 0;; iteration++) {
        for (size_t i = 0; i < s->steps->count; i++)
            if (!s->steps->items[i].fused)
                decode_step(s->front, &s->steps->items[i], &g);
        if (s->steps->closed)
            return (double)g.cycles;
        for (size_t earlier = 0; earlier < iteration; earlier++)
            if (ends[earlier].instructions == g.instructions &&
                ends[earlier].micro_ops == g.micro_ops)
                return (double)(g.cycles - ends[earlier].cycles) / (double)(iteration - earlier);
        ends[iteration] = g;
    }
}

static bool meets_erratum(const shape *s) {
    uint64_t at = s->steps->options.address, start = at;
    for (const kw_model_step *step = s->steps->items; step < s->steps->items + s->steps->count;
         step++) {
        start = step->fused ? start : at;
        at += size_of(step);
        if (step->instruction->is_branch && start / ERRATUM_BOUNDARY != at / ERRATUM_BOUNDARY)
            return true;
    }
    return false;
}

/* A taken branch ends a cycle's delivery, and on some CPUs so does the end of a line. */
static double read_cache(const shape *s) {
    const kw_front_end *front = s->front;
    uint64_t copies = front->cache_by_lines ? copies_in_period(s, LINE) : 1;
    uint64_t at = s->steps->options.address % LINE, line = 0, waiting = 0, cycles = 0;
    for (uint64_t copy = 0; copy < copies; copy++) {
        for (const kw_model_step *step = s->steps->items; step < s->steps->items + s->steps->count;
             step++) {
            bool microcoded = step->decoded > front->longest_decoded;
            if (microcoded || (front->cache_by_lines && at / LINE != line)) {
                cycles += divide_up(waiting, front->cache_width);
                waiting = 0;
            }
            line = at / LINE;
            at += size_of(step);
            if (microcoded)
                cycles += divide_up(step->decoded, MICROCODE_WIDTH) + front->microcode_switch;
            else
                waiting += step->decoded;
        }
    }
    double rest = (double)waiting / front->cache_width;
    return ((double)cycles + (s->steps->closed ? ceil(rest) : rest)) / (double)copies;
}

static bool is_taken(const kw_model_steps *steps, const kw_model_step *step) {
    const kw_instruction *instruction = step->instruction;
    return instruction->is_call || instruction->is_return ||
           (instruction->is_branch && !(step->traits & KW_TRAIT_CONDITIONAL)) ||
           (steps->closed && step + 1 == steps->items + steps->count);
}

typedef struct fetcher {
    uint64_t at, line;
    uint32_t waiting;            /* micro-ops of the latest line */
    bool refetched;              /* the line before it needed more than one fetch */
    double cycles, first_cycles; /* so far, and of the first line */
} fetcher;

/* A line takes a cycle, or half of one if a jump ends it within the first of a fetch's two entries.
 * Each further fetch of it takes two. Where the line before needed one too, they overlap, and a
 * short last fetch costs only its part. */
static void fetch_line(const kw_front_end *front, bool jumps, fetcher *f) {
    if (!f->waiting)
        return;
    uint32_t further = (f->waiting - 1) / front->fetch_holds, entry = front->fetch_holds / 2;
    uint32_t last = f->waiting - further * front->fetch_holds;
    f->cycles += (jumps && f->waiting <= entry ? 0.5 : 1) + 2 * further;
    if (further && f->refetched && last < entry)
        f->cycles -= 2 * (1 - (double)last / entry);
    f->refetched = further && !jumps;
    f->waiting = 0;
}

/* An instruction is in the line where it starts, though a jump waits for the one where it ends. */
static void fetch_step(const shape *s, const kw_model_step *step, fetcher *f) {
    bool jumps = is_taken(s->steps, step);
    uint64_t line = (jumps ? f->at + size_of(step) - 1 : f->at) / LINE;
    if (line != f->line)
        fetch_line(s->front, false, f);
    if (line == 1 && f->line == 0)
        f->first_cycles = f->cycles;
    f->line = line;
    f->at += size_of(step);
    if (step->decoded > s->front->longest_decoded)
        f->cycles += (double)divide_up(step->decoded, MICROCODE_WIDTH);
    else
        f->waiting += step->decoded;
    if (jumps) {
        f->waiting = KW_MAX(f->waiting, 1);
        fetch_line(s->front, true, f);
    }
}

/* Of copies that stand end to end, the first line only sets the state, and a few more are timed. */
static double fetch_from_cache(const shape *s) {
    enum { FEWEST_LINES = 4 };
    const kw_model_steps *steps = s->steps;
    fetcher f = {.at = steps->options.address % LINE};
    if (steps->closed) {
        for (size_t i = 0; i < steps->count; i++)
            fetch_step(s, &steps->items[i], &f);
        return f.line ? ceil(f.cycles) : f.cycles;
    }
    uint64_t lines = KW_MAX(FEWEST_LINES, divide_up(s->bytes, LINE));
    for (size_t i = 0; f.line <= lines; i = i + 1 < steps->count ? i + 1 : 0)
        fetch_step(s, &steps->items[i], &f);
    return (f.cycles - f.first_cycles) * (double)s->bytes / (double)(lines * LINE);
}

void kw_steps_bound_front_end(const kw_model_steps *steps, double limits[KW_LIMIT_COUNT]) {
    const kw_cpu_family *family = steps->hardware->family;
    shape s = {steps, &family->front_end};
    uint32_t jumps = 0;
    for (size_t i = 0; i < steps->count; i++) {
        const kw_model_step *step = &steps->items[i];
        s.bytes += size_of(step);
        s.micro_ops += step->decoded;
        s.slots += step->slots;
        jumps += is_taken(steps, step);
    }
    limits[KW_LIMIT_TAKEN_BRANCH] =
        s.front->takes_two_jumps ? fmax(jumps / 2.0, steps->closed) : jumps;
    if (steps->options.unrolled || s.micro_ops > s.front->cache_size ||
        (s.front->jump_erratum && steps->closed && meets_erratum(&s))) {
        limits[KW_LIMIT_PREDECODER] = steps->closed ? predecode_loop(&s) : predecode_copies(&s);
        limits[KW_LIMIT_DECODERS] = decode(&s);
    } else if (s.front->fetch_holds) {
        limits[KW_LIMIT_MICRO_OP_CACHE] = fetch_from_cache(&s);
    } else if (!steps->closed || s.slots > s.front->loop_buffer) {
        limits[KW_LIMIT_MICRO_OP_CACHE] = read_cache(&s);
    } else if (s.front->whole_cycle_loops) {
        limits[KW_LIMIT_TAKEN_BRANCH] =
            (double)KW_MAX(divide_up(s.slots, family->renamer.width), jumps);
    }
}
